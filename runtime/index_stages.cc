// The stages of Gather and Scatter.

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/index.h"
#include "phasor/kernels/map.h"
#include "phasor/runtime/failures.h"
#include "phasor/runtime/kernel_fold.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// Each index is a cache miss waiting to happen, and costs what this many multiplications do.
constexpr double kFlopsPerIndex = 32;
// Rows this long are combined faster by a call of a vector kernel than an element at a time.
constexpr int64_t kLongRow = 8;

// Either the indices have the inner axis too, or one of them picks a whole row.
bool HasIndexPerElement(const Stage& stage) {
  return stage.reads[1].inner.size() == stage.writes[0].inner.size();
}

// An axis of the plain side, with its strides in this order. Those of the indices count elements,
// and the others bytes.
enum : uint8_t { kIndices, kTable, kPlain };

// Runs an index kernel over some axes.
class IndexWalk {
 public:
  IndexWalk() = default;
  IndexWalk(const Binding& binding, std::vector<LoopAxis> axes, int64_t indexed_step,
            int64_t element_bytes, kernels::IndexKernel kernel)
      : origin_(binding.primitive().origin), kernel_(kernel), outer_(MergeAxes(std::move(axes))) {
    const LoopAxis columns = TakeLast(outer_, 3);
    const LoopAxis rows = TakeLast(outer_, 3);
    block_ = {.rows = static_cast<size_t>(rows.size),
              .columns = static_cast<size_t>(columns.size),
              .indices = {rows.strides[kIndices], columns.strides[kIndices]},
              .plain = {rows.strides[kPlain], columns.strides[kPlain]},
              .table = {rows.strides[kTable], columns.strides[kTable]},
              .size = binding.operands[0].inner[0],
              .indexed_step = indexed_step,
              .element_bytes = static_cast<size_t>(element_bytes)};
  }

  // Fails the run at an index that is out of range.
  void Run(const Tile& tile, std::byte* table, std::byte* plain) const {
    const auto* indices = reinterpret_cast<const int64_t*>(tile.data[1]);
    ForEachOffset<3>(outer_, [&](std::array<int64_t, 3> at) {
      const int64_t* outside =
          kernel_(block_, indices + at[kIndices], table + at[kTable], plain + at[kPlain]);
      if (outside != nullptr) Fail(tile, *outside);
    });
  }

  void Fail(const Tile& tile, int64_t index) const {
    tile.run.Fail(IndexOutOfRange(origin_, index, block_.size));
  }

 private:
  const Node* origin_ = nullptr;
  kernels::IndexKernel kernel_ = nullptr;
  std::vector<LoopAxis> outer_;
  kernels::IndexedBlock block_;
};

// Its free axes are `outer` and `m`, or parts of those.
class GatherTask final : public Task {
 public:
  explicit GatherTask(const Binding& binding) {
    const Operand& table = binding.operands[0];
    const Dims& indices = binding.operands[1].strides;
    const Dims& result = binding.result().strides;
    const auto size = static_cast<int64_t>(SizeOf(table.dtype));
    const size_t num_free = binding.extents.size();
    std::vector<LoopAxis> axes;
    for (size_t i = 0; i < num_free; ++i) {
      axes.push_back({binding.extents[i], {indices[i], table.strides[i] * size, result[i] * size}});
    }
    int64_t element_bytes = size;
    if (HasIndexPerElement(binding.stage)) {
      axes.push_back(
          {table.inner[1], {indices.back(), table.strides.back() * size, result.back() * size}});
    } else {
      element_bytes *= table.inner[1];
    }
    walk_ = {binding, std::move(axes), table.strides[num_free] * size, element_bytes,
             kernels::FindGather(element_bytes)};
  }

  void Run(const Tile& tile) const override { walk_.Run(tile, tile.data[0], tile.data[2]); }

 private:
  IndexWalk walk_;
};

// The strides of an operand of a Scatter along [outer, m or n, inner].
std::array<int64_t, 3> StridesOf(const Operand& operand) {
  const Dims& strides = operand.strides;
  if (strides.size() == 3) return {strides[0], strides[1], strides[2]};
  return {0, strides[0], strides.size() == 2 ? strides[1] : 0};
}

// With an index for each element its free axis is `outer`, and otherwise it has none.
class ScatterTask final : public Task {
 public:
  explicit ScatterTask(const Binding& binding)
      : size_(static_cast<int64_t>(SizeOf(binding.result().dtype))) {
    const DType dtype = binding.result().dtype;
    const std::optional<Opcode> combiner = binding.primitive().As<prim::Scatter>()->combiner;
    const bool by_rows = !HasIndexPerElement(binding.stage);
    const int64_t outer = by_rows ? 1 : binding.extents[0];
    const int64_t count = binding.operands[1].inner[0];
    const int64_t length = binding.result().inner[0];
    const int64_t inner = binding.result().inner[1];
    const auto table = StridesOf(binding.operands[0]);
    const auto indices = StridesOf(binding.operands[1]);
    const auto updates = StridesOf(binding.operands[2]);
    const auto result = StridesOf(binding.result());

    PrepareCopy({{outer, {table[0], result[0]}},
                 {length, {table[1], result[1]}},
                 {inner, {table[2], result[2]}}});
    const int64_t together = by_rows && !combiner ? inner : 1;
    walk_ = {binding,
             {{outer, {indices[0], result[0] * size_, updates[0] * size_}},
              {count, {indices[1], 0, updates[1] * size_}},
              {inner / together, {indices[2], result[2] * size_, updates[2] * size_}}},
             result[1] * size_,
             together * size_,
             combiner ? kernels::FindScatter(KernelFoldOf(*combiner), LaneOf(dtype))
                      : kernels::FindScatter(together * size_)};
    // Sums treat the parts of complex numbers as so many reals.
    if (by_rows && combiner && inner >= kLongRow &&
        (!IsComplex(dtype) || InfoOf(*combiner).by_parts)) {
      rows_ = {.combine = kernels::FindMap(InfoOf(*combiner).name, LaneOf(RealType(dtype))),
               .reals = static_cast<size_t>(inner * (IsComplex(dtype) ? 2 : 1)),
               .count = count,
               .length = length,
               .index_step = indices[1],
               .update_step = updates[1] * size_,
               .result_step = result[1] * size_};
    }
  }

  void Run(const Tile& tile) const override {
    ForEachOffset<2>(copy_outer_, [&](std::array<int64_t, 2> at) {
      copy_(copy_block_, tile.data[0] + at[0] * size_, tile.data[3] + at[1] * size_);
    });
    if (rows_.combine == nullptr) return walk_.Run(tile, tile.data[3], tile.data[2]);
    for (int64_t i = 0; i < rows_.count; ++i) {
      const int64_t index = reinterpret_cast<const int64_t*>(tile.data[1])[i * rows_.index_step];
      if (index < -rows_.length || index >= rows_.length) return walk_.Fail(tile, index);
      void* const planes[] = {
          tile.data[3] + (index < 0 ? index + rows_.length : index) * rows_.result_step,
          tile.data[2] + i * rows_.update_step};
      constexpr uint16_t kSlots[] = {0, 1, 0};
      rows_.combine(planes, kSlots, rows_.reals);
    }
  }

 private:
  struct LongRows {
    kernels::MapKernel combine = nullptr;
    size_t reals;
    int64_t count;
    int64_t length;
    int64_t index_step;
    int64_t update_step;
    int64_t result_step;
  };

  // Of the table into the result. The table may be any view, and is often one value repeated.
  void PrepareCopy(std::vector<LoopAxis> axes) {
    copy_outer_ = MergeAxes(std::move(axes));
    const LoopAxis columns = TakeLast(copy_outer_, 2);
    const LoopAxis rows = TakeLast(copy_outer_, 2);
    copy_block_ = {static_cast<size_t>(rows.size),
                   static_cast<size_t>(columns.size),
                   {rows.strides[0], columns.strides[0]},
                   {rows.strides[1], columns.size == 1 ? 1 : columns.strides[1]}};
    copy_ = kernels::FindCopy(size_, copy_block_);
  }

  const int64_t size_;  // of an element
  std::vector<LoopAxis> copy_outer_;
  kernels::Block copy_block_;
  kernels::CopyKernel copy_;
  IndexWalk walk_;
  LongRows rows_{};
};

// One index picks a whole row, whose elements must then be adjacent.
bool HasWholeRows(const Stage& stage, const Access& access) {
  return HasIndexPerElement(stage) || access.strides.back() == 1 || access.inner.back() == 1;
}

double IndexFlops(const Program& /*program*/, const Stage& stage) {
  return kFlopsPerIndex *
         static_cast<double>(NumElements(stage.extents) * NumElements(stage.reads[1].inner));
}

}  // namespace

const StageKind kGatherStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      const Primitive& gather = program[id];
      const ValueId indices = gather.operands[1];
      return {
          .extents = {gather.dims[0], gather.dims[1]},
          .reads = {WholeValue(program, gather.operands[0], {0, kNoAxis}),
                    program[indices].dims.size() == 3 ? WholeValue(program, indices, {0, 1})
                                                      : WholeValue(program, indices, {kNoAxis, 0})},
          .writes = {WholeValue(program, id, {0, 1})}};
    },
    .accepts = [](const Stage& stage, int read,
                  const Access& access) { return read != 0 || HasWholeRows(stage, access); },
    .flops = IndexFlops,
    .bind = BindAs<GatherTask>};

const StageKind kScatterStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      if (program[id].dims.size() == 2) return UntiledStage(program, id);
      Stage stage = {.extents = {program[id].dims[0]}, .writes = {WholeValue(program, id, {0})}};
      for (const ValueId operand : program[id].operands) {
        stage.reads.push_back(WholeValue(program, operand, {0}));
      }
      return stage;
    },
    .accepts = [](const Stage& stage, int read,
                  const Access& access) { return read != 2 || HasWholeRows(stage, access); },
    .flops = IndexFlops,
    .bind = BindAs<ScatterTask>,
    .splits_axes = false};

}  // namespace phasor
