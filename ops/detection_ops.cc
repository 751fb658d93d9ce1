#include "phasor/ops/detection_ops.h"

#include <algorithm>
#include <cmath>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/sampling.h"
#include "phasor/ops/type_checks.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Map;
using ir::Value;
using ir::Values;

// The operands of an op that cuts boxes out of images. Lists of boxes run along the first of
// `rank` axes.
class Crops {
 public:
  Crops(Lowering& op, int rank) : op_(op), rank_(rank), sizes_(op.Ints(3)) {
    const Value boxes = RealFloats(op.operand(1));
    if (op.operand(0).rank() != 4 || boxes.dims() != Dims{boxes.dim(0), 4} ||
        op.operand(2).dims() != Dims{boxes.dim(0)} || sizes_.size() != 2 ||
        std::min(sizes_[0], sizes_[1]) < 1) {
      op.Fail("it takes images of rank 4, boxes [n,4], n indices and two positive sizes");
      sizes_ = {1, 1};
    }
  }

  Value Coordinate(int index) const {
    return Along(ir::Widen(ir::Slice(op_.operand(1), 1, index, 1)), 0, rank_);
  }
  // The gather refuses one that is out of range.
  Value Items() const {
    const Value all = op_.builder().Iota(DType::kInt64, op_.operand(0).dim(0));
    return Along(ir::Gather(all, AsInt64(op_.operand(2), "box_indices"), 0), 0, rank_);
  }
  int64_t size(int axis) const { return sizes_[axis]; }

 private:
  Lowering& op_;
  const int rank_;
  Dims sizes_;
};

Values LowerCropAndResize(Lowering& op) {
  const Crops crops(op, 3);
  const Value image = ir::Cast(op.operand(0), DType::kFloat32);
  const bool nearest = op.Choice("method", {"bilinear", "nearest"}) == 1;
  Value inside = op.builder().Scalar(DType::kBool, 1);
  Values points;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t span = image.dim(axis + 1) - 1;
    const int64_t size = crops.size(axis);
    const Value first = crops.Coordinate(axis);
    const Value last = crops.Coordinate(axis + 2);
    const Value i = Along(op.builder().Iota(first.dtype(), size), axis + 1, 3);
    const Value at = size == 1 ? (first + last) / 2 * span
                               : first * span + i * ((last - first) * span / (size - 1));
    inside = inside & (at >= 0) & (at <= span);
    points.push_back(nearest ? Map(Opcode::kFloor, at + 0.5) : at);
  }
  const Value y = SampleAt(image, crops.Items(), points,
                           {nearest ? Sampling::kNearest : Sampling::kLinear, Sampling::kBorder});
  return ir::Select(WithChannelAxis(inside), y, op.attr<double>("extrapolation_value"));
}

Values LowerRoiAlign(Lowering& op) {
  constexpr int kRank = 5;  // [boxes, rows of bins, their samples, columns of bins, their samples]
  const Crops crops(op, kRank);
  const Value image = ir::Widen(ToChannelsLast(op, RealFloats(op.operand(0))));
  const bool takes_max = op.Choice("mode", {"avg", "max"}) == 1;
  const bool half_pixel = op.attr<bool>("half_pixel");
  const int64_t ratio = op.attr<int64_t>("sampling_ratio");
  const auto corner = [&](int index) {
    return crops.Coordinate(index) * op.attr<double>("spatial_scale") - (half_pixel ? 0.5 : 0);
  };

  // Every box gets as many samples as the largest needs, and those past its own count are unused.
  Value used = op.builder().Scalar(DType::kBool, 1);
  Value inside = used;
  Values counts;
  Values points;
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = corner(1 - axis);
    const Value extent = corner(3 - axis) - start;
    const Value bin = (half_pixel ? extent : ir::Max(extent, 1)) / crops.size(axis);
    Value count = op.builder().Scalar(bin.dtype(), ratio);
    int64_t most = ratio;
    if (ratio <= 0) {
      count = ir::Max(Map(Opcode::kCeil, bin), 0);
      const Value largest = ir::Max(ir::ReduceAll(Opcode::kMax, ir::Cast(count, DType::kInt64)), 1);
      const Tensor known = op.Known(largest);
      most = op.ok() ? IntsOf(known)[0] : 1;
    }
    const Value bins = Along(op.builder().Iota(bin.dtype(), crops.size(axis)), 2 * axis + 1, kRank);
    const Value samples = Along(op.builder().Iota(bin.dtype(), most), 2 * axis + 2, kRank);
    const Value at = start + bins * bin + (samples + 0.5) * bin / count;
    const int64_t length = image.dim(axis + 1);
    used = used & (samples < count);
    inside = inside & (at >= -1) & (at <= length);
    counts.push_back(count);
    points.push_back(Map(Opcode::kClamp, at, 0, length - 1));
  }
  const Opcode fold = takes_max ? Opcode::kMax : Opcode::kAdd;
  Value y = SampleAt(image, crops.Items(), points, {Sampling::kLinear, Sampling::kBorder, fold});
  y = ir::Select(WithChannelAxis(inside), y, 0);
  y = ir::Reduce(fold, ir::Select(WithChannelAxis(used), y, takes_max ? -INFINITY : 0), {2, 4});
  const Value total = WithChannelAxis(ir::Cast(counts[0] * counts[1], y.dtype()));
  y = takes_max ? ir::Select(total > 0, y, 0) : y / ir::Max(total, 1);
  y = ir::Reshape(y, {y.dim(0), crops.size(0), crops.size(1), image.dim(-1)});
  return FromChannelsLast(op, ir::Cast(y, op.operand(0).dtype()));
}

TensorShape ShapeOfCrops(const Inference& op) {
  const Attributes& attributes = op.node().attributes;
  const std::optional<Dims> sizes = op.Ints(3);
  Dims dims = {op.shape(1).dim(0), kUnknownSize, kUnknownSize,
               op.shape(0).dim(ChannelsFirst(attributes) ? 1 : -1)};
  if (sizes && sizes->size() == 2) dims = Splice(dims, 1, 2, *sizes);
  return FromChannelsLast(attributes, dims);
}

// The low ends of boxes along their two axes, and then the high ends: each [batch, 1, n].
Values EndsOfBoxes(Lowering& op) {
  const Value boxes = ir::Transpose(op.operand(0), {0, 2, 1});
  const Value a = ir::Slice(boxes, 1, 0, 2);
  const Value b = ir::Slice(boxes, 1, 2, 2);
  const bool centred = op.attr<bool>("centred");
  const Value low = centred ? a - b / 2 : ir::Min(a, b);
  const Value high = centred ? a + b / 2 : ir::Max(a, b);
  return {ir::Slice(low, 1, 0, 1), ir::Slice(low, 1, 1, 1), ir::Slice(high, 1, 0, 1),
          ir::Slice(high, 1, 1, 1)};
}

// NaN, which is above no threshold, for two empty boxes.
Value IntersectionOverUnion(const Values& a, const Values& b) {
  const auto shared = [&](int axis) {
    return ir::Max(ir::Min(a[axis + 2], b[axis + 2]) - ir::Max(a[axis], b[axis]), 0);
  };
  const auto area = [](const Values& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const Value both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both);
}

// Each trip takes the best box that is left in every class at once. Gives
// [batch, classes, most]: one more than the index of each box taken, and then zeros.
Value TakeBoxes(Lowering& op, int64_t most) {
  const Value scores = op.operand(1);
  const int64_t n = scores.dim(2);
  const Values ends = EndsOfBoxes(op);
  const auto scalar = [&](int i) {
    return ir::Reshape(ir::Cast(op.operand(i), scores.dtype()), {});
  };
  const Value threshold = ir::Cast(scalar(3), ends[0].dtype());
  const Value boxes = op.builder().Iota(DType::kInt64, n);
  const Value firsts = Along(op.builder().Iota(DType::kInt64, scores.dim(0)), 0, 3) * n;
  const Value eligible = op.has(4) ? scores > scalar(4) : ir::Equal(scores, scores);
  const auto take_one = [&](ir::Builder&, Value, const Values& last) {
    const Value left = last[0];
    const Value best = ir::Reduce(Opcode::kMax, ir::Select(left, scores, -INFINITY), {2});
    const Value index =
        ir::Reduce(Opcode::kMin, ir::Select(left & ir::Equal(scores, best), boxes, n), {2});
    Values taken;
    for (const Value end : ends) {
      const Value all = ir::Reshape(end, {end.num_elements()});
      taken.push_back(ir::Gather(all, firsts + ir::Min(index, n - 1), 0));
    }
    const Value still_left =
        left & ir::NotEqual(boxes, index) & ~(IntersectionOverUnion(ends, taken) > threshold);
    return ir::Trip{still_left, ir::Select(index < n, index + 1, 0),
                    ir::ReduceAll(Opcode::kMax, still_left)};
  };
  const Value trips = op.builder().Scalar(DType::kInt64, most);
  const Value stack = ir::Loop(trips, most, {eligible}, take_one).emitted[0];
  return ir::MoveAxis(ir::Reshape(stack, {most, scores.dim(0), scores.dim(1)}), 0, 2);
}

Values LowerNonMaxSuppression(Lowering& op) {
  const Value scores = RealFloats(op.operand(1));
  if (scores.rank() != 3 ||
      RealFloats(op.operand(0)).dims() != Dims{scores.dim(0), scores.dim(2), 4}) {
    return op.Fail("it takes boxes [batch,n,4] and scores [batch,classes,n]");
  }
  const int64_t most = std::clamp<int64_t>(op.Int(2), 0, scores.dim(2));
  if (most == 0 || scores.num_elements() == 0) return op.builder().Fill(DType::kInt64, {0, 3}, 0);
  const Value slots = TakeBoxes(op, most);
  const Value taken = ir::Reshape(slots, {slots.num_elements()});
  const Value is_filled = ir::Min(taken, 1);
  const Tensor count = op.Known(ir::ReduceAll(Opcode::kAdd, is_filled));
  if (!op.ok()) return taken;
  const Value filled = Along(ir::ArgSort(is_filled, 0, true, IntsOf(count)[0]), 0, 2);
  return ir::Concat(
      {filled / (most * scores.dim(1)), Map(Opcode::kRem, filled / most, scores.dim(1)),
       ir::Gather(taken, filled, 0) - 1},
      1);
}

}  // namespace

OpDefs DetectionOps() {
  return {
      {.name = "CropAndResize",
       .operands = "image boxes box_indices crop_size",
       .attributes = {{"method", "bilinear"}, {"extrapolation_value", 0.0}},
       .summary = "Resamples boxes of images to one size.",
       .lower = LowerCropAndResize,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{DType::kFloat32, ShapeOfCrops(op)};
       }},
      {.name = "RoiAlign",
       .operands = "image:T boxes:T box_indices size",
       .attributes = {{"mode", "avg"},
                      {"spatial_scale", 1.0},
                      {"sampling_ratio", 0},
                      {"half_pixel", true},
                      {"data_format", "NHWC"}},
       .summary = "Pools bilinear samples within the bins of boxes.",
       .lower = LowerRoiAlign,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(0), ShapeOfCrops(op)};
       }},
      {.name = "NonMaxSuppression",
       .operands = "boxes:T scores:T max_per_class iou_threshold:T score_threshold:T?",
       .attributes = {{"centred", false}},
       .summary = "The best boxes that do not overlap a better one by much.",
       .lower = LowerNonMaxSuppression,
       .infer = [](Inference& /*op*/) -> TensorTypes {
         return TensorType{DType::kInt64, {kUnknownSize, 3}};
       },
       .widens_halves = true},
  };
}

}  // namespace phasor::ops
