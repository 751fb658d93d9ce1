// Convolutions. The free axes are those of the result. A tile reads whole images, as the planner
// knows nothing of overlapping windows; a depthwise tile reads only its own channels of them.

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/graph/status_macros.h"
#include "phasor/kernels/conv.h"
#include "phasor/kernels/conv_winograd.h"
#include "phasor/runtime/epilogue.h"
#include "phasor/runtime/packed_weights.h"
#include "phasor/runtime/stage.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

using kernels::ConvKernel;
using kernels::WinogradKernel;

// The strides of a LoopAxis: the result's, and then two counters.
enum Slot : uint8_t { kOut, kPixel, kFeature, kNumSlots };

bool IsDepthwise(const Program& program, ValueId id) {
  const int64_t groups = program[id].As<prim::Conv>()->groups;
  return groups > 1 && groups == program[id].dims.back() &&
         groups == program[program[id].operands[0]].dims.back();
}

Stage Describe(const Program& program, ValueId id) {
  const Primitive& conv = program[id];
  const int last = static_cast<int>(conv.dims.size()) - 1;
  std::vector<int> axes(last + 1);
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<int> filter(last + 1, kNoAxis);
  filter[last] = last;
  std::vector<int> input(last + 1, kNoAxis);
  input[0] = 0;
  if (IsDepthwise(program, id)) input[last] = last;
  return {.extents = conv.dims,
          .reads = {WholeValue(program, conv.operands[0], input),
                    WholeValue(program, conv.operands[1], filter)},
          .writes = {WholeValue(program, id, axes)}};
}

// The stride from each tap of a filter to the next, if there is one for all of them.
std::optional<int64_t> TapStride(DimSpan inner, DimSpan strides) {
  std::vector<LoopAxis> axes;
  for (size_t i = 0; i + 1 < inner.size(); ++i) {
    axes.push_back({inner[i], {strides[strides.size() - inner.size() + i]}});
  }
  axes = MergeAxes(std::move(axes));
  if (axes.size() > 1) return std::nullopt;
  return axes.empty() ? 0 : axes[0].strides[0];
}

bool Accepts(const Stage& stage, int read, const Access& access) {
  if (read == 1) return TapStride(access.inner, access.strides).has_value();
  const int last = stage.num_free() - 1;
  if (std::ssize(access.inner) < last) return access.strides[last] == 1;  // depthwise
  return access.inner.back() == 1 || access.strides.back() == 1;
}

// `input` and `filter` are the strides of the stage's reads.
kernels::ConvShape ShapeOf(const Program& program, ValueId id, DimSpan input, DimSpan filter) {
  const Primitive& result = program[id];
  const prim::Conv& conv = *result.As<prim::Conv>();
  const Dims& input_dims = program[result.operands[0]].dims;
  const Dims& filter_dims = program[result.operands[1]].dims;
  const size_t rank = result.dims.size();
  kernels::ConvShape shape{
      .lane = LaneOf(result.dtype),
      .images = static_cast<size_t>(result.dims[0]),
      .image_step = input[0],
      .channels = static_cast<size_t>(input_dims.back()),
      .features = static_cast<size_t>(result.dims.back()),
      .groups = static_cast<size_t>(conv.groups),
      .filter_tap_step = TapStride(DimSpan(filter_dims).first(rank - 1), filter).value_or(0),
      .filter = {filter.back(), filter[rank - 1]}};
  for (size_t i = 0; i + 2 < rank; ++i) {
    shape.axes[shape.axes.size() + 2 - rank + i] = {
        input_dims[i + 1], result.dims[i + 1], filter_dims[i], conv.strides[i],
        conv.dilations[i], conv.padding[i],    input[rank + i]};
  }
  return shape;
}

size_t WinogradPatch(const Primitive& conv, const kernels::ConvShape& shape) {
  return conv.As<prim::Conv>()->exact ? 0 : WinogradKernel::BestPatch(shape);
}

int64_t Grain(const Program& program, const Stage& stage, int axis) {
  constexpr int64_t kWidestPanel = 64;
  constexpr int64_t kWidestVector = 16;
  const int last = stage.num_free() - 1;
  if (axis == 0) return 1;
  if (axis == last) return IsDepthwise(program, stage.value) ? kWidestVector : kWidestPanel;
  kernels::ConvShape shape =
      ShapeOf(program, stage.value, stage.reads[0].strides, stage.reads[1].strides);
  shape.packed = program[stage.reads[1].value].Is<prim::Constant>();
  if (const size_t patch = WinogradPatch(program[stage.value], shape); patch != 0) {
    if (axis == last - 1) return stage.extents[axis];
    return static_cast<int64_t>(WinogradKernel(shape, patch).line_grain());
  }
  // Enough pixels to repay a pass over the filter. Lines are cut only if they are long.
  constexpr int64_t kTilePixels = 48;
  constexpr int64_t kLinePixels = 2 * kernels::kFirOutputs;
  if (axis == last - 1) return kLinePixels;
  const int64_t line = NumElements(DimSpan(stage.extents).subspan(axis + 1, last - axis - 1));
  if (line * stage.extents[axis] < 2 * kTilePixels) return stage.extents[axis];
  const auto lines = static_cast<int64_t>(std::bit_ceil<uint64_t>(CeilDiv(kTilePixels, line)));
  // A depthwise filter is small, and asks only for the pair of lines that it computes at once.
  return IsDepthwise(program, stage.value) ? std::min<int64_t>(lines, 2) : lines;
}

double Flops(const Program& /*program*/, const Stage& stage) {
  return 2.0 * static_cast<double>(NumElements(stage.extents)) *
         static_cast<double>(NumElements(stage.reads[1].inner));
}

class ConvTask : public Task {
 public:
  ConvTask(const Binding& binding, const kernels::ConvShape& shape)
      : kernel_(shape),
        last_(binding.stage.num_free() - 1),
        size_(static_cast<int64_t>(SizeOf(binding.result().dtype))),
        input_step_(binding.operands[0].strides[last_]),
        filter_step_(binding.operands[1].strides[last_]),
        pixel_steps_(DenseStrides(DimSpan(binding.stage.extents).first(last_))),
        epilogue_(binding.primitive().As<prim::Conv>()->epilogue),
        finish_(FinishOf(epilogue_)) {
    const Dims& out = binding.result().strides;
    for (int axis = 0; axis < last_; ++axis) {
      loops_.push_back({binding.extents[axis], {out[axis], pixel_steps_[axis], 0}});
    }
    loops_ = MergeAxes(std::move(loops_));
    if (!loops_.empty() && loops_.back().strides[kPixel] == 1) {
      pixels_ = loops_.back().size;
      out_step_ = loops_.back().strides[kOut];
      loops_.pop_back();
    }
    if (out[last_] == 1) {
      features_ = binding.extents[last_];
    } else {
      loops_.push_back({binding.extents[last_], {out[last_], 0, 1}});
    }
    if (const size_t patch = WinogradPatch(binding.primitive(), shape); patch != 0) {
      winograd_.emplace(shape, patch);
    }
    workspace_bytes = winograd_ ? winograd_->scratch_bytes() : kernel_.scratch_bytes();
    own_bytes = sizeof(*this);
  }

  absl::Status Pack(const Binding& binding) {
    const Access& read = binding.stage.reads[1];
    Dims layout = {binding.primitive().As<prim::Conv>()->groups, binding.stage.extents.back()};
    layout.insert(layout.end(), read.strides.begin(), read.strides.end());
    layout.insert(layout.end(), read.inner.begin(), read.inner.end());
    const auto pack_for = [&](const auto& kernel, UnpackFunction unpack) {
      return PackedWeights(
          binding, 1, layout, kernel.packing(), kernel.packed_bytes(),
          [&](const std::byte* filter, std::byte* packed) { kernel.Pack(filter, packed); },
          std::move(unpack));
    };
    const auto unpack = [kernel = kernel_](const std::byte* packed, std::byte* filter) {
      kernel.Unpack(packed, filter);
    };
    PHASOR_ASSIGN_OR_RETURN(packed_,
                            winograd_ ? pack_for(*winograd_, nullptr) : pack_for(kernel_, unpack));
    if (!winograd_) unused_reads = {1};
    return absl::OkStatus();
  }

  void Run(const Tile& tile) const override {
    // Pixels count from the tile's first image, and features from the stage's first.
    std::array<int64_t, kNumSlots> first = {0, 0, tile.origin(last_)};
    for (int axis = 1; axis < last_; ++axis)
      first[kPixel] += tile.origin(axis) * pixel_steps_[axis];
    kernels::ConvTile part{.input = tile.data[0] - first[kFeature] * input_step_ * size_,
                           .filter = tile.data[1] - first[kFeature] * filter_step_ * size_,
                           .out_step = out_step_,
                           .scratch = tile.workspace};
    if (packed_ != nullptr && !winograd_) part.filter = packed_.get();
    const auto convolve = [&](const std::array<int64_t, kNumSlots>& at) {
      part.out = tile.data[2] + at[kOut] * size_;
      part.pixels = {static_cast<size_t>(at[kPixel]), at[kPixel] + pixels_};
      part.features = {static_cast<size_t>(at[kFeature]), at[kFeature] + features_};
      part.finish = finish_.After(at[kFeature] * size_);
      winograd_ ? winograd_->Run(part, packed_.get()) : kernel_.Run(part);
    };
    ForEachOffset<kNumSlots>(loops_, convolve, first);
  }

 private:
  ConvKernel kernel_;
  std::optional<WinogradKernel> winograd_;
  int last_;
  int64_t size_;
  // Between features.
  int64_t input_step_;
  int64_t filter_step_;
  Dims pixel_steps_;
  std::vector<LoopAxis> loops_;
  // Of one call.
  size_t pixels_ = 1;
  size_t features_ = 1;
  int64_t out_step_ = 1;
  std::shared_ptr<const Epilogue> epilogue_;
  kernels::DotFinish finish_;
  std::shared_ptr<const std::byte> packed_;
};

absl::StatusOr<std::unique_ptr<Task>> Bind(const Binding& binding) {
  const Operand& filter = binding.operands[1];
  kernels::ConvShape shape =
      ShapeOf(binding.program, binding.stage.value, binding.operands[0].strides, filter.strides);
  if (filter.constant != nullptr) {
    shape.packed = true;
    shape.packed = IsWorthPacking(*filter.constant, ConvKernel(shape).packed_bytes());
  }
  auto task = std::make_unique<ConvTask>(binding, shape);
  if (shape.packed) PHASOR_RETURN_IF_ERROR(task->Pack(binding));
  return task;
}

}  // namespace

const StageKind kConvStage = {.describe = Describe,
                              .accepts = Accepts,
                              .grain = Grain,
                              .flops = Flops,
                              .bind = Bind,
                              .tile_bytes = 768 << 10,  // most of an L2 cache
                              .splits_axes = false};

}  // namespace phasor
