// The stages of Gather and Scatter.

#include <algorithm>
#include <cstring>

#include "phasor/kernels/map.h"
#include "phasor/runtime/failures.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// Fails the run if not. One pass without branches, which the compiler vectorises.
[[gnu::optimize("tree-vectorize")]] bool InRange(const int64_t* indices, int64_t count,
                                                 int64_t size, const Node* origin, RunState& run) {
  uint64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto index = static_cast<uint64_t>(indices[i]);
    signs |= (index + size) | (size - 1 - index);
  }
  if (static_cast<int64_t>(signs) >= 0) return true;
  const auto outside = [&](int64_t index) { return index < -size || index >= size; };
  run.Fail(IndexOutOfRange(origin, *std::find_if(indices, indices + count, outside), size));
  return false;
}

int64_t FromStart(int64_t index, int64_t size) { return index + (size & index >> 63); }

// Rows of `bytes`, of which one side is picked by indices. Distances are in bytes.
struct IndexedRows {
  int64_t count;
  int64_t size;
  int64_t bytes;
  int64_t indexed_step;
  int64_t plain_step;
};

using RowMover = void (*)(IndexedRows rows, const int64_t* indices, std::byte* indexed,
                          std::byte* plain);

// A `kBytes` of 0 stands for any. Known sizes become single moves.
template <bool kGathers, size_t kBytes>
void MoveRows(IndexedRows rows, const int64_t* indices, std::byte* indexed, std::byte* plain) {
  for (int64_t i = 0; i < rows.count; ++i, plain += rows.plain_step) {
    std::byte* picked = indexed + FromStart(indices[i], rows.size) * rows.indexed_step;
    std::memcpy(kGathers ? plain : picked, kGathers ? picked : plain,
                kBytes == 0 ? rows.bytes : kBytes);
  }
}

template <bool kGathers>
RowMover FindRowMover(int64_t bytes) {
  switch (bytes) {
    case 1:
      return MoveRows<kGathers, 1>;
    case 2:
      return MoveRows<kGathers, 2>;
    case 4:
      return MoveRows<kGathers, 4>;
    case 8:
      return MoveRows<kGathers, 8>;
    case 12:
      return MoveRows<kGathers, 12>;
    case 16:
      return MoveRows<kGathers, 16>;
    default:
      return MoveRows<kGathers, 0>;
  }
}

// Its free axes are `outer` and `m`.
class GatherTask final : public Task {
 public:
  explicit GatherTask(const Binding& binding)
      : origin_(binding.primitive().origin), outer_(binding.extents[0]) {
    const Operand& table = binding.operands[0];
    const auto size = static_cast<int64_t>(SizeOf(table.dtype));
    rows_ = {binding.extents[1], table.inner[0], table.inner[1] * size, table.strides[2] * size,
             binding.result().strides[1] * size};
    move_ = FindRowMover<true>(rows_.bytes);
    table_step_ = table.strides[0] * size;
    result_step_ = binding.result().strides[0] * size;
  }

  void Run(const Tile& tile) const override {
    const auto* indices = reinterpret_cast<const int64_t*>(tile.data[1]);
    if (!InRange(indices, rows_.count, rows_.size, origin_, tile.run)) return;
    for (int64_t i = 0; i < outer_; ++i) {
      move_(rows_, indices, tile.data[0] + i * table_step_, tile.data[2] + i * result_step_);
    }
  }

 private:
  const Node* origin_;
  int64_t outer_, table_step_, result_step_;
  IndexedRows rows_;
  RowMover move_;
};

class ScatterTask final : public Task {
 public:
  explicit ScatterTask(const Binding& binding)
      : origin_(binding.primitive().origin), bytes_(binding.primitive().byte_size()) {
    const Primitive& scatter = binding.primitive();
    const int64_t row_bytes = bytes_ / scatter.dims[0];
    rows_ = {binding.operands[1].inner[0], scatter.dims[0], row_bytes, row_bytes, row_bytes};
    move_ = FindRowMover<false>(row_bytes);
    const std::optional<Opcode> combiner = scatter.As<prim::Scatter>()->combiner;
    if (!combiner) return;
    // Sums treat the parts of complex numbers as so many reals. Products take one number at a time.
    const bool whole_numbers = IsComplex(scatter.dtype) && !InfoOf(*combiner).by_parts;
    const DType dtype = whole_numbers ? scatter.dtype : RealType(scatter.dtype);
    combine_ = kernels::FindMap(InfoOf(*combiner).name, LaneOf(dtype));
    part_bytes_ = whole_numbers ? static_cast<int64_t>(SizeOf(dtype)) / 2 : 0;
    row_reals_ = row_bytes / SizeOf(RealType(dtype));
  }

  void Run(const Tile& tile) const override {
    const auto* indices = reinterpret_cast<const int64_t*>(tile.data[1]);
    if (!InRange(indices, rows_.count, rows_.size, origin_, tile.run)) return;
    std::byte* const result = tile.data[3];
    std::memcpy(result, tile.data[0], bytes_);
    if (combine_ == nullptr) return move_(rows_, indices, result, tile.data[2]);
    for (int64_t i = 0; i < rows_.count; ++i) {
      Combine(result + FromStart(indices[i], rows_.size) * rows_.bytes,
              tile.data[2] + i * rows_.bytes);
    }
  }

 private:
  void Combine(std::byte* row, std::byte* update) const {
    if (part_bytes_ == 0) {
      void* const planes[] = {row, update};
      constexpr uint16_t kSlots[] = {0, 1, 0};
      return combine_(planes, kSlots, row_reals_);
    }
    for (int64_t at = 0; at < rows_.bytes; at += 2 * part_bytes_) {
      void* const planes[] = {row + at, row + at + part_bytes_, update + at,
                              update + at + part_bytes_};
      constexpr uint16_t kSlots[] = {0, 1, 2, 3, 0, 1};
      combine_(planes, kSlots, 1);
    }
  }

  const Node* origin_;
  int64_t bytes_;
  IndexedRows rows_;
  RowMover move_;
  kernels::MapKernel combine_ = nullptr;
  int64_t part_bytes_ = 0;
  size_t row_reals_ = 0;
};

}  // namespace

const StageKind kGatherStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      const Primitive& gather = program[id];
      return {.extents = {gather.dims[0], gather.dims[1]},
              .reads = {WholeValue(program, gather.operands[0], {0, kNoAxis}),
                        WholeValue(program, gather.operands[1], {kNoAxis, 0})},
              .writes = {WholeValue(program, id, {0, 1})}};
    },
    .accepts =
        [](const Stage& stage, int read, const Access& access) {
          return access.strides.back() == 1 ||
                 (read == 0 ? access.inner[1] : stage.extents[1]) == 1;
        },
    // Each row is a cache miss waiting to happen, and costs what many multiplications do.
    .flops =
        [](const Program& /*program*/, const Stage& stage) {
          return 32 * static_cast<double>(NumElements(stage.extents));
        },
    .bind = BindAs<GatherTask>,
    .splits_axes = false};

const StageKind kScatterStage = {.describe = UntiledStage,
                                 .accepts = HasDenseInnerAxes,
                                 .bind = BindAs<ScatterTask>,
                                 .splits_axes = false};

}  // namespace phasor
