// The ops of image_ops.h that interpolate, and sampling.h. Indices and weights are computed with
// primitives, so those that follow from shapes alone are folded when a run is planned.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/families.h"
#include "phasor/ops/image_ops.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/sampling.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Map;
using ir::Value;
using ir::Values;
using IntList = std::vector<int64_t>;
using Mode = Sampling::Mode;

Mode ModeOf(Lowering& op) {
  return static_cast<Mode>(op.Choice("mode", {"nearest", "linear", "cubic"}));
}

// Safe to gather at, whatever the places are.
Value ClampedIndices(Value places, int64_t length) {
  return Map(Opcode::kClamp, ir::Cast(places, DType::kInt64), 0, length - 1);
}

struct Taps {
  Value places;
  Value weights;
};

// The places around some points, along a new first axis. The cubic filter is Keys's, with the
// coefficient `a`. `stretch` widens the filter.
Taps TapsAt(Value points, Mode mode, double a, double stretch = 1) {
  const auto reach = static_cast<int64_t>(std::ceil(static_cast<int>(mode) * stretch));
  const Value offsets = points.builder().Iota(points.dtype(), 2 * reach) - (reach - 1);
  const Value places = Map(Opcode::kFloor, points) + Along(offsets, 0, points.rank() + 1);
  Value d = Map(Opcode::kAbs, places - points);
  if (stretch != 1) d = d / stretch;
  if (mode == Sampling::kLinear) return {places, ir::Max(1 - d, 0)};
  const Value near = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Value far = (((d - 5) * d + 8) * d - 4) * a;
  return {places, ir::Select(d <= 1, near, ir::Select(d >= 2, 0, far))};
}

// Integers and halves are interpolated as wider floats.
DType WeightType(DType values) {
  const bool is_wide =
      IsInteger(values) ? SizeOf(values) >= sizeof(int32_t) : RealType(values) == DType::kFloat64;
  return is_wide ? DType::kFloat64 : DType::kFloat32;
}

Value FromInexact(Value y, DType dtype) {
  return ir::Cast(IsInteger(dtype) ? Map(Opcode::kRound, y) : y, dtype);
}

// Resize

enum Coordinates : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPyTorchHalfPixel,
  kHalfPixelForNearest,
  kAsymmetric,
  kAlignCorners,
  kCropAndResize,
};
enum Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };

// One axis goes from `length` elements to `size`. The scale is a ratio, so that places that ought
// to be whole or half numbers are exactly that.
struct Stretch {
  double scale() const { return numerator / denominator; }
  double unrounded_size() const { return static_cast<double>(length) * numerator / denominator; }

  int axis;
  int64_t length;
  int64_t size = 0;
  double numerator = 1;
  double denominator = 1;
  Value roi_start;
  Value roi_end;
};

class Resizer {
 public:
  explicit Resizer(Lowering& op)
      : op_(op),
        mode_(ModeOf(op)),
        coordinates_(op.Choice(
            "coordinates",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
             "asymmetric", "align_corners", "tf_crop_and_resize"})),
        rounding_(op.Choice("nearest_mode",
                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  Value Lower() {
    const Value x = op_.operand(0);
    std::vector<Stretch> stretches = ReadStretches();
    Dims dims = x.dims();
    for (const Stretch& stretch : stretches) dims[stretch.axis] = stretch.size;
    const Value blank = op_.builder().Fill(x.dtype(), dims, 0);  // also checks the sizes
    if (!op_.ok() || blank.num_elements() == 0) return blank;
    if (x.num_elements() == 0) return op_.Fail("an empty input cannot grow");
    std::erase_if(stretches, [&](const Stretch& stretch) {
      return stretch.size == stretch.length && stretch.scale() == 1 && !stretch.roi_start.exists();
    });
    if (stretches.empty()) return x;

    // Gathering whole rows of channels is far faster than gathering single elements, and the
    // transposes cancel with those of convolutions.
    constexpr int64_t kFewestChannels = 8;
    const int last = x.rank() - 1;
    const bool moves_channels =
        dims.size() > 2 && x.dim(1) >= kFewestChannels && x.dim(last) != dims[last] &&
        std::all_of(stretches.begin(), stretches.end(), [](auto& s) { return s.axis > 1; });
    Value y = moves_channels ? ir::MoveAxis(x, 1, last) : x;
    // Axes that shrink go first, to leave less work. Among equals, the innermost is the slowest
    // to gather, so it goes while there is least of it.
    std::sort(stretches.begin(), stretches.end(), [](const Stretch& a, const Stretch& b) {
      const auto rank = [](const Stretch& s) {
        return std::pair(s.scale(), s.scale() < 1 ? s.axis : -s.axis);
      };
      return rank(a) < rank(b);
    });
    for (Stretch& stretch : stretches) {
      stretch.axis -= moves_channels ? 1 : 0;
      y = mode_ == Sampling::kNearest ? Nearest(y, stretch) : Interpolate(y, stretch);
    }
    for (const Stretch& stretch : stretches) y = Extrapolate(y, stretch);
    y = FromInexact(y, x.dtype());
    return moves_channels ? ir::MoveAxis(y, last, 1) : y;
  }

 private:
  std::vector<Stretch> ReadStretches() const {
    const Value x = op_.operand(0);
    Dims axes = op_.Axes(op_.attr<IntList>("axes"), x.rank());
    if (axes.empty()) axes = Counting(x.rank());
    const auto entries = [&](int i) { return op_.has(i) ? op_.operand(i).num_elements() : 0; };
    const int64_t count = std::ssize(axes);
    if (entries(1) + entries(2) != count || std::min(entries(1), entries(2)) != 0) {
      op_.Fail("it takes either sizes or scales, with an entry for each of ", count, " axes");
    }
    if (coordinates_ == kCropAndResize && entries(3) != 2 * count) {
      op_.Fail("roi needs ", 2 * count, " entries");
    }
    if (!op_.ok()) return {};
    std::vector<Stretch> stretches;
    for (const int64_t axis : axes) stretches.push_back({static_cast<int>(axis), x.dims()[axis]});
    if (entries(2) > 0) {
      ReadScales(stretches);
    } else {
      ReadSizes(stretches);
    }
    for (int64_t i = 0; coordinates_ == kCropAndResize && i < count; ++i) {
      const Value roi = ir::Reshape(ir::Cast(op_.operand(3), DType::kFloat64), {2 * count});
      stretches[i].roi_start = ir::Slice(roi, 0, i, 1);
      stretches[i].roi_end = ir::Slice(roi, 0, count + i, 1);
    }
    return stretches;
  }

  void SetSize(Stretch& stretch, double size) const {
    if (stretch.scale() > 0 && size <= static_cast<double>(kMaxElements)) {
      stretch.size = static_cast<int64_t>(size);
    } else {
      op_.Fail("axis ", stretch.axis, " cannot be scaled by ", stretch.scale());
    }
  }

  void ReadScales(std::vector<Stretch>& stretches) const {
    const Tensor scales = op_.Known(op_.operand(2));
    for (int64_t i = 0; op_.ok() && i < std::ssize(stretches); ++i) {
      stretches[i].numerator = static_cast<double>(scales.at(i).real());
      const double size = stretches[i].unrounded_size();
      // In the precision of the scale, so that 10 times 0.7f is 7. Floats are whole past 2^23.
      const bool is_single = scales.dtype() == DType::kFloat32 && size < (1 << 23);
      SetSize(stretches[i], is_single ? static_cast<float>(size) : size);
    }
  }

  void ReadSizes(std::vector<Stretch>& stretches) const {
    const Dims sizes = op_.Ints(1);
    for (size_t i = 0; i < sizes.size(); ++i) {
      stretches[i].size = sizes[i];
      stretches[i].numerator = static_cast<double>(sizes[i]);
      stretches[i].denominator = static_cast<double>(std::max<int64_t>(stretches[i].length, 1));
    }
    const int policy = op_.Choice("aspect_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == 0 || stretches.empty()) return;
    const auto ends = std::minmax_element(stretches.begin(), stretches.end(),
                                          [](auto& a, auto& b) { return a.scale() < b.scale(); });
    const Stretch chosen = policy == 1 ? *ends.first : *ends.second;
    for (Stretch& stretch : stretches) {
      stretch.numerator = chosen.numerator;
      stretch.denominator = chosen.denominator;
      SetSize(stretch, stretch.unrounded_size() + 0.5);
    }
  }

  // Where each element of the result lies in the input.
  Value Points(const Stretch& stretch) const {
    const Value i = op_.builder().Iota(DType::kFloat64, stretch.size);
    const auto unscale = [&](Value x) { return x * stretch.denominator / stretch.numerator; };
    const auto span = static_cast<double>(stretch.length - 1);
    const double steps = stretch.unrounded_size() - 1;
    switch (coordinates_) {
      case kAsymmetric:
        return unscale(i);
      case kHalfPixelForNearest:
        return unscale(i + 0.5);
      case kAlignCorners:
        return stretch.size == 1 ? i : i * span / steps;
      case kCropAndResize: {
        const Value fraction = stretch.size == 1 ? i + 0.5 : i / steps;
        return (fraction * (stretch.roi_end - stretch.roi_start) + stretch.roi_start) * span;
      }
      case kHalfPixelSymmetric: {
        const double kept = static_cast<double>(stretch.size) / stretch.unrounded_size();
        return unscale(i + 0.5) - 0.5 + (span + 1) / 2 * (1 - kept);
      }
      default:
        return coordinates_ == kPyTorchHalfPixel && stretch.size == 1 ? i : unscale(i + 0.5) - 0.5;
    }
  }

  Value Nearest(Value x, const Stretch& stretch) const {
    const int64_t factor = stretch.size / stretch.length;
    const bool rounds_down = coordinates_ == kAsymmetric || coordinates_ == kHalfPixelForNearest;
    const bool repeats = rounds_down ? rounding_ == kFloor
                                     : coordinates_ < kHalfPixelForNearest && rounding_ < kFloor;
    if (repeats && stretch.scale() == static_cast<double>(factor)) {
      return RepeatEach(x, stretch.axis, factor);
    }
    Value points = Points(stretch);
    if (rounding_ < kFloor) points = points + (rounding_ == kPreferFloor ? -0.5 : 0.5);
    const bool up = rounding_ == kPreferFloor || rounding_ == kCeil;
    points = Map(up ? Opcode::kCeil : Opcode::kFloor, points);
    return ir::Gather(x, ClampedIndices(points, stretch.length), stretch.axis);
  }

  Value Interpolate(Value x, const Stretch& stretch) const {
    const double width = op_.attr<bool>("antialias") ? std::max(1 / stretch.scale(), 1.0) : 1;
    auto [places, weights] =
        TapsAt(Points(stretch), mode_, op_.attr<double>("cubic_coefficient"), width);
    if (op_.attr<bool>("exclude_outside")) {
      weights = ir::Select((places >= 0) & (places < stretch.length), weights, 0);
    }
    weights = ir::Cast(weights / ir::Reduce(Opcode::kAdd, weights, {0}), WeightType(x.dtype()));
    return ir::Blend(x, ClampedIndices(places, stretch.length), weights, stretch.axis);
  }

  Value Extrapolate(Value y, const Stretch& stretch) const {
    if (coordinates_ != kCropAndResize) return y;
    const Value points = Along(Points(stretch), stretch.axis, y.rank());
    return ir::Select((points < 0) | (points > stretch.length - 1),
                      op_.attr<double>("extrapolation_value"), y);
  }

  Lowering& op_;
  const Mode mode_;
  const int coordinates_;
  const int rounding_;
};

TensorTypes InferResize(Inference& op) {
  const TensorShape& shape = op.shape(0);
  if (!shape.has_rank()) return op.type(0);
  const auto& listed = op.attr<IntList>("axes");
  const size_t count = listed.empty() ? shape.dims().size() : listed.size();
  const std::optional<Dims> sizes = op.Ints(1);
  const bool is_sized =
      sizes && sizes->size() == count && op.attr<std::string>("aspect_policy") == "stretch";
  const Tensor* scales = op.has(2) ? op.node().inputs[2].node->literal.get() : nullptr;
  const bool is_scaled = scales != nullptr && scales->num_elements() == static_cast<int64_t>(count);
  Dims dims = shape.dims();
  for (size_t i = 0; i < count; ++i) {
    const auto index = static_cast<int64_t>(i);
    const std::optional<int> axis = StaticAxis(shape, listed.empty() ? index : listed[i]);
    if (!axis) return op.Fail("axis ", listed[i], " is out of range for shape ", shape);
    if (is_scaled && scales->at(index) == Number(1)) continue;
    dims[*axis] = is_sized ? (*sizes)[i] : kUnknownSize;
  }
  return TensorType{op.dtype(0), dims};
}

// GridSample

// Folds whole-numbered places into an axis, about its outermost centres or about its edges.
Value Reflect(Value places, int64_t length, bool about_centres) {
  const double edge = about_centres ? 0 : 0.5;
  const double span = std::max(static_cast<double>(length - 1) + 2 * edge, 1.0);
  const Value turned = Map(Opcode::kRem, Map(Opcode::kAbs, places + edge), 2 * span);
  return ir::Min(turned, 2 * span - turned) - edge;
}

Values LowerGridSample(Lowering& op) {
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value grid = ir::Widen(op.operand(1));
  const bool align = op.attr<bool>("align_corners");
  Sampling sampling = {ModeOf(op), static_cast<Sampling::Outside>(op.Choice(
                                       "padding_mode", {"zeros", "border", "reflection"}))};
  if (align && sampling.outside == Sampling::kReflectEdges) {
    sampling.outside = Sampling::kReflectCentres;
  }
  const int spatial = x.rank() - 2;
  if (spatial < 1 || grid.rank() != x.rank() || grid.dim(0) != x.dim(0) ||
      grid.dim(-1) != spatial || !IsFloat(grid.dtype())) {
    return op.Fail("the grid must be floating-point [batch, spatial..., ", spatial, "]");
  }
  const DimSpan dims = DimSpan(grid.dims()).first(spatial + 1);
  Values points;
  for (int axis = 1; axis <= spatial; ++axis) {
    const int64_t length = x.dim(axis);
    const Value unit = ir::Reshape(ir::Slice(grid, spatial + 1, spatial - axis, 1), dims) + 1;
    points.push_back(align ? unit / 2 * (length - 1) : (unit * length - 1) / 2);
  }
  const Value items = Along(op.builder().Iota(DType::kInt64, x.dim(0)), 0, spatial + 1);
  return FromChannelsLast(op, SampleAt(x, items, points, sampling));
}

TensorTypes InferGridSample(Inference& op) {
  Dims dims = op.shape(1).dims();
  if (dims.empty()) return TensorType{op.dtype(0)};
  dims.back() = op.shape(0).dim(ChannelsFirst(op.node().attributes) ? 1 : -1);
  return TensorType{op.dtype(0), FromChannelsLast(op.node().attributes, dims)};
}

}  // namespace

Value SampleAt(Value x, Value items, absl::Span<const Value> points, const Sampling& sampling) {
  constexpr double kCubicCoefficient = -0.75;  // as in PyTorch and ONNX
  constexpr int64_t kMostCorners = 4096;       // their number is exponential in the axes
  if (!x.builder().ok()) return x;
  const bool is_nearest = sampling.mode == Sampling::kNearest;
  const int64_t num_rows = NumElements(DimSpan(x.dims()).first(x.rank() - 1));
  const Dims strides = DenseStrides(DimSpan(x.dims()).first(x.rank() - 1));
  const auto with_axis = [](Value value, int axis) {
    return ir::Reshape(value, Splice(value.dims(), axis, 0, {1}));
  };
  const auto as_corners = [](Value pairs) {
    return ir::Reshape(pairs, Splice(pairs.dims(), 0, 2, {pairs.dim(0) * pairs.dim(1)}));
  };
  // The neighbours of the points on the axes so far lie along a first axis. Those outside have
  // negative rows.
  Value rows = with_axis(items * strides[0], 0);
  Value weights;
  for (int axis = 1; axis <= std::ssize(points); ++axis) {
    const int64_t length = x.dim(axis);
    Taps taps = is_nearest ? Taps{Map(Opcode::kRound, points[axis - 1])}
                           : TapsAt(points[axis - 1], sampling.mode, kCubicCoefficient);
    if (sampling.outside >= Sampling::kReflectEdges) {
      taps.places = Reflect(taps.places, length, sampling.outside == Sampling::kReflectCentres);
    }
    Value steps = ClampedIndices(taps.places, length) * strides[axis];
    if (sampling.outside == Sampling::kZeros) {
      steps = ir::Select((taps.places >= 0) & (taps.places < length), steps, -num_rows);
    }
    rows = as_corners(with_axis(rows, 1) + steps);
    if (rows.dim(0) > kMostCorners) return x.builder().Fail("too many axes to interpolate along");
    if (is_nearest) continue;
    weights = axis == 1 ? taps.weights : as_corners(with_axis(weights, 1) * taps.weights);
  }

  const Value table = ir::Reshape(x, {num_rows, x.dim(-1)});
  const Dims dims = Splice(Splice(rows.dims(), rows.rank(), 0, {x.dim(-1)}), 0, 1, {});
  if (is_nearest) {
    const Value y = ir::Gather(table, ir::Max(rows, 0), 0);
    return ir::Reshape(
        sampling.outside == Sampling::kZeros ? ir::Select(WithChannelAxis(rows >= 0), y, 0) : y,
        dims);
  }
  weights = ir::BroadcastTo(ir::Cast(weights, WeightType(x.dtype())), rows.dims());
  if (sampling.fold == Opcode::kAdd)
    return FromInexact(ir::Blend(table, rows, weights, 0), x.dtype());
  const Value terms = ir::Blend(table, with_axis(rows, 0), with_axis(weights, 0), 0);
  return FromInexact(ir::Reshape(ir::Reduce(sampling.fold, terms, {0}), dims), x.dtype());
}

Output ResizeImages(Site site, const Input& images, const Input& size, const std::string& mode,
                    ResizeImagesAttrs attrs) {
  if (attrs.align_corners && attrs.half_pixel_centers) {
    site.scope.UpdateStatus(
        absl::InvalidArgumentError("a resize cannot have both AlignCorners and HalfPixelCenters"));
  }
  const bool nearest = mode == "nearest";
  const char* const centred = nearest ? "tf_half_pixel_for_nn" : "half_pixel";
  const char* const cornered = attrs.align_corners ? "align_corners" : "asymmetric";
  const Resize::Attrs settings =
      Resize::Attrs()
          .Axes({1, 2})
          .Mode(mode)
          .Coordinates(attrs.half_pixel_centers ? centred : cornered)
          .NearestMode(attrs.align_corners ? "round_prefer_ceil" : "floor")
          .CubicCoefficient(attrs.half_pixel_centers ? -0.5 : -0.75)
          .ExcludeOutside(attrs.half_pixel_centers);
  const Scope unnamed = site.scope.WithOpName("");
  return Resize(site, nearest ? images : Cast({unnamed, site.location}, images, DType::kFloat32),
                size, std::nullopt, std::nullopt, settings);
}

OpDefs ResampleOps() {
  return {
      {.name = "Resize",
       .operands = "input sizes? scales? roi?",
       .attributes = {{"axes", IntList()},
                      {"mode", "nearest"},
                      {"coordinates", "half_pixel"},
                      {"nearest_mode", "round_prefer_floor"},
                      {"aspect_policy", "stretch"},
                      {"cubic_coefficient", -0.75},
                      {"exclude_outside", false},
                      {"antialias", false},
                      {"extrapolation_value", 0.0}},
       .summary = "Resamples some axes to new sizes.",
       .lower = [](Lowering& op) -> Values { return Resizer(op).Lower(); },
       .infer = InferResize},
      {.name = "GridSample",
       .operands = "input grid",
       .attributes = {{"mode", "linear"},
                      {"padding_mode", "zeros"},
                      {"align_corners", false},
                      {"data_format", "NHWC"}},
       .summary = "Interpolates the input at given points.",
       .lower = LowerGridSample,
       .infer = InferGridSample},
  };
}

}  // namespace phasor::ops
