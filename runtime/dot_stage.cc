// Matrix products. The free axes are those of the result, which the planner may have split.
// Operands of 8 or 16 bits have a last axis of neighbours along the depth, 32 bits in all, which
// the kernel takes as one element.

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "phasor/graph/status_macros.h"
#include "phasor/kernels/dot.h"
#include "phasor/runtime/epilogue.h"
#include "phasor/runtime/packed_weights.h"
#include "phasor/runtime/stage.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

using kernels::DotKernel;

// The strides of a LoopAxis: three operands as the kernel sees them, and then two counters.
enum Slot : uint8_t { kLeft, kRight, kOut, kColumn, kMatrix, kNumSlots };

Stage Describe(const Program& program, ValueId id) {
  const Primitive& dot = program[id];
  const int rank = static_cast<int>(dot.dims.size());
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<int> left = axes;
  std::vector<int> right = axes;
  left[rank - 1] = right[rank - 2] = kNoAxis;
  return {.extents = dot.dims,
          .reads = {WholeValue(program, dot.operands[0], left),
                    WholeValue(program, dot.operands[1], right)},
          .writes = {WholeValue(program, id, axes)}};
}

bool Accepts(const Stage& /*stage*/, int /*read*/, const Access& access) {
  if (access.inner.size() == 1) return true;
  const auto is_whole = [&](int64_t step) { return step % access.inner.back() == 0; };
  return access.strides.back() == 1 && is_whole(access.offset) &&
         std::all_of(access.strides.begin(), access.strides.end() - 1, is_whole);
}

// Grains are powers of two, so that those of a region's stages have a small common multiple.
int64_t Grain(const Program& program, const Stage& stage, int axis) {
  constexpr int64_t kWidestPanel = 64;
  constexpr int64_t kTileRows = 32;  // enough to hide the fetching of the right operand
  const int64_t columns = program[stage.value].dims.back();
  const Dims& places = stage.writes[0].strides;
  if (places[axis] < columns) return places[axis] == 1 ? kWidestPanel : 1;
  const Dims& right = stage.reads[1].strides;
  if (right[axis] != 0) return 1;
  int64_t rows = 1;
  int64_t rows_within = 1;
  for (int other = 0; other < stage.num_free(); ++other) {
    if (right[other] != 0 || places[other] < columns) continue;
    rows *= stage.extents[other];
    if (places[other] < places[axis]) rows_within *= stage.extents[other];
  }
  // With few rows, tiles of columns read the right operand just once.
  if (rows < 2 * kTileRows && columns > kWidestPanel) return stage.extents[axis];
  // Each tile of rows packs anew a right operand that is not constant, so a large one wants few.
  constexpr int64_t kRepackingTileRows = 256;
  const bool repacks = !program[stage.reads[1].value].Is<prim::Constant>() &&
                       std::min(columns, stage.reads[1].inner[0]) >= kRepackingTileRows;
  return std::bit_ceil<uint64_t>(CeilDiv(repacks ? kRepackingTileRows : kTileRows, rows_within));
}

double Flops(const Program& /*program*/, const Stage& stage) {
  return 2.0 * static_cast<double>(NumElements(stage.extents)) *
         static_cast<double>(NumElements(stage.reads[0].inner));
}

// One way to hand a stage to the kernel: as it stands, or as the transposed product of the
// transposed operands.
class Pose {
 public:
  Pose(const Binding& binding, bool swapped)
      : binding_(binding), left_(swapped ? 1 : 0), right_(1 - left_) {
    const Stage& stage = binding.stage;
    const Dims& dims = binding.primitive().dims;
    // The result's axis that becomes the kernel's columns: its size, and its dense stride.
    const int64_t size = dims[dims.size() - (swapped ? 2 : 1)];
    const int64_t unit = swapped ? dims.back() : 1;
    for (int axis = 0; axis < stage.num_free(); ++axis) {
      const int64_t place = stage.writes[0].strides[axis];
      const bool is_column = stage.extents[axis] > 1 && place >= unit && place < unit * size;
      axes_.push_back(
          {stage.extents[axis],
           {binding.operands[left_].strides[axis], binding.operands[right_].strides[axis],
            binding.result().strides[axis], is_column ? place / unit : 0, 0}});
    }
    whole_ = ShapeOf(MergeAxes(axes_), /*loops=*/nullptr);
    PlanPacking(size);

    std::vector<LoopAxis> tile = axes_;
    for (size_t axis = 0; axis < tile.size(); ++axis) tile[axis].size = binding.extents[axis];
    tile_ = ShapeOf(MergeAxes(std::move(tile)), &loops_);
  }

  double Cycles() const {
    const double each = DotKernel(tile_.shape).cycles();
    return std::accumulate(loops_.begin(), loops_.end(), each, [](double cycles, const auto& axis) {
      return cycles * static_cast<double>(axis.size);
    });
  }

 private:
  friend class DotTask;

  struct Matrices {
    kernels::DotShape shape;
    int64_t out_row_step = 0;
  };

  // Takes the longest axes that can be the kernel's rows and columns, and leaves the others.
  Matrices ShapeOf(std::vector<LoopAxis> axes, std::vector<LoopAxis>* loops) const {
    const auto take = [&](auto suits) {
      LoopAxis best{1, {0, 0, 0, 0, 0}};
      const auto length = [&](const LoopAxis& axis) { return suits(axis.strides) ? axis.size : 0; };
      const auto found = std::max_element(axes.begin(), axes.end(),
                                          [&](auto& a, auto& b) { return length(a) < length(b); });
      if (found != axes.end() && length(*found) > 0) {
        best = *found;
        axes.erase(found);
      }
      return best;
    };
    const LoopAxis columns = take([](const auto& strides) {
      return strides[kColumn] == 1 && strides[kOut] == 1 && strides[kLeft] == 0;
    });
    const LoopAxis rows =
        take([](const auto& strides) { return strides[kColumn] == 0 && strides[kRight] == 0; });
    if (loops != nullptr) *loops = std::move(axes);
    const Operand& left = binding_.operands[left_];
    return {{.lane = LaneOf(left.dtype),
             .rows = static_cast<size_t>(rows.size),
             .depth = static_cast<size_t>(left.inner[0]),
             .columns = static_cast<size_t>(columns.size),
             .left = {rows.strides[kLeft], left.strides.back()},
             .right = {binding_.operands[right_].strides.back(), columns.strides[kRight]},
             .packed = whole_.shape.packed},
            rows.strides[kOut]};
  }

  // Numbers the different matrices of a constant right operand, if its columns are evenly spaced.
  void PlanPacking(int64_t columns) {
    const Tensor* weights = binding_.operands[right_].constant;
    if (weights == nullptr) return;
    kernels::DotShape shape = whole_.shape;
    shape.packed = true;
    shape.columns = columns;
    std::vector<LoopAxis> axes = axes_;
    for (const LoopAxis& axis : axes) {
      if (axis.strides[kColumn] == 1) shape.right.column = axis.strides[kRight];
    }
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      if (axis->strides[kColumn] != 0) {
        if (axis->strides[kRight] != axis->strides[kColumn] * shape.right.column) return;
      } else if (axis->size > 1 && axis->strides[kRight] != 0) {
        axis->strides[kMatrix] = std::exchange(matrices_, matrices_ * axis->size);
      }
    }
    if (!IsWorthPacking(*weights, matrices_ * DotKernel(shape).packed_bytes())) return;
    whole_.shape = shape;
    axes_ = std::move(axes);
  }

  const Binding& binding_;
  int left_;
  int right_;
  std::vector<LoopAxis> axes_;  // the free axes of the whole stage
  std::vector<LoopAxis> loops_;
  Matrices whole_;
  Matrices tile_;
  int64_t matrices_ = 1;
};

class DotTask : public Task {
 public:
  // All tiles must agree on the packing, so then the kernel is chosen for the whole stage.
  explicit DotTask(const Pose& pose)
      : kernel_(pose.whole_.shape.packed ? PackedShape(pose) : pose.tile_.shape),
        left_(pose.left_),
        size_(static_cast<int64_t>(SizeOf(pose.binding_.result().dtype))),
        rows_(pose.tile_.shape.rows),
        columns_(pose.tile_.shape.columns),
        out_row_step_(pose.tile_.out_row_step),
        loops_(pose.loops_),
        epilogue_(pose.binding_.primitive().As<prim::Dot>()->epilogue),
        finish_(FinishOf(epilogue_)) {
    for (int axis = 0; axis < std::ssize(pose.axes_); ++axis) {
      const LoopAxis& whole = pose.axes_[axis];
      if (pose.binding_.extents[axis] == whole.size) continue;
      cuts_.push_back({axis, whole.strides[kColumn], whole.strides[kMatrix]});
    }
    workspace_bytes = kernel_.scratch_bytes();
    own_bytes = sizeof(*this);
  }

  absl::Status Pack(const Pose& pose) {
    const kernels::DotShape& shape = pose.whole_.shape;
    if (!shape.packed) return absl::OkStatus();
    Dims layout = {static_cast<int64_t>(shape.depth), static_cast<int64_t>(shape.columns),
                   shape.right.row, shape.right.column};
    matrix_bytes_ = static_cast<int64_t>(kernel_.packed_bytes());
    std::vector<LoopAxis> matrices;  // with steps in bytes
    for (const LoopAxis& axis : pose.axes_) {
      if (axis.strides[kMatrix] == 0) continue;
      matrices.push_back(
          {axis.size, {axis.strides[kRight] * size_, axis.strides[kMatrix] * matrix_bytes_}});
      layout.insert(layout.end(), {axis.size, axis.strides[kRight]});
    }
    const auto pack = [&](const std::byte* weights, std::byte* packed) {
      ForEachOffset<2>(matrices, [&](const std::array<int64_t, 2>& at) {
        kernel_.Pack(weights + at[0], packed + at[1]);
      });
    };
    const auto unpack = [matrices, kernel = kernel_](const std::byte* packed, std::byte* weights) {
      ForEachOffset<2>(matrices, [&](const std::array<int64_t, 2>& at) {
        kernel.Unpack(packed + at[1], weights + at[0]);
      });
    };
    PHASOR_ASSIGN_OR_RETURN(packed_,
                            PackedWeights(pose.binding_, pose.right_, layout, kernel_.packing(),
                                          pose.matrices_ * matrix_bytes_, pack, unpack));
    unused_reads = {pose.right_};
    return absl::OkStatus();
  }

  void Run(const Tile& tile) const override {
    std::array<int64_t, kNumSlots> first = {};
    for (const Cut& cut : cuts_) {
      first[kColumn] += tile.origin(cut.axis) * cut.columns;
      first[kMatrix] += tile.origin(cut.axis) * cut.matrices;
    }
    const auto multiply = [&](const std::array<int64_t, kNumSlots>& at) {
      const size_t column = packed_ != nullptr ? at[kColumn] : 0;
      kernel_.Run({.left = tile.data[left_] + at[kLeft] * size_,
                   .right = packed_ != nullptr ? packed_.get() + at[kMatrix] * matrix_bytes_
                                               : tile.data[1 - left_] + at[kRight] * size_,
                   .out = tile.data[2] + at[kOut] * size_,
                   .out_row_step = out_row_step_,
                   .rows = rows_,
                   .columns = {column, column + columns_},
                   .finish = finish_.After(at[kColumn] * size_),
                   .scratch = tile.workspace});
    };
    if (loops_.empty()) return multiply(first);
    ForEachOffset<kNumSlots>(loops_, multiply, first);
  }

 private:
  // A free axis along which there are several tiles, and what one step along it adds.
  struct Cut {
    int axis;
    int64_t columns;
    int64_t matrices;
  };

  static kernels::DotShape PackedShape(const Pose& pose) {
    kernels::DotShape shape = pose.whole_.shape;
    shape.left = pose.tile_.shape.left;
    return shape;
  }

  DotKernel kernel_;
  int left_;
  int64_t size_;
  size_t rows_;
  size_t columns_;
  int64_t out_row_step_;
  std::vector<LoopAxis> loops_;
  std::vector<Cut> cuts_;
  std::shared_ptr<const Epilogue> epilogue_;
  kernels::DotFinish finish_;
  std::shared_ptr<const std::byte> packed_;
  int64_t matrix_bytes_ = 0;
};

absl::StatusOr<std::unique_ptr<Task>> BindPose(const Pose& pose) {
  auto task = std::make_unique<DotTask>(pose);
  PHASOR_RETURN_IF_ERROR(task->Pack(pose));
  return task;
}

absl::StatusOr<std::unique_ptr<Task>> BindNarrow(Binding binding) {
  for (Operand& operand : absl::MakeSpan(binding.operands).first(2)) {
    operand.strides.pop_back();
    for (int64_t& stride : operand.strides) stride /= operand.inner.back();
    operand.inner.pop_back();
  }
  return BindPose(Pose(binding, /*swapped=*/false));
}

absl::StatusOr<std::unique_ptr<Task>> Bind(const Binding& binding) {
  if (binding.operands[0].inner.size() > 1) return BindNarrow(binding);
  const Pose plain(binding, /*swapped=*/false);
  // Swapping can pay only if the result's columns are no run to fill vectors with.
  const bool has_columns = binding.extents.back() > 1 && binding.result().strides.back() == 1;
  if (has_columns || binding.primitive().As<prim::Dot>()->epilogue) return BindPose(plain);
  const Pose swapped(binding, /*swapped=*/true);
  return BindPose(swapped.Cycles() < plain.Cycles() ? swapped : plain);
}

}  // namespace

const StageKind kDotStage = {.describe = Describe,
                             .accepts = Accepts,
                             .grain = Grain,
                             .flops = Flops,
                             .bind = Bind,
                             .tile_bytes = 768 << 10};  // most of an L2 cache

}  // namespace phasor
