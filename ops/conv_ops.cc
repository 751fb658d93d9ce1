#include "phasor/ops/conv_ops.h"

#include <algorithm>
#include <numeric>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/sampling.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;
using Slides = std::vector<Slide>;

// The filter as [spatial..., channels / groups, filters].
Value FilterOf(Lowering& op) {
  const Value filter = op.operand(1);
  if (op.Choice("filter_format", {"HWIO", "OIHW"}) == 0) return filter;
  return ir::MoveAxis(ir::MoveAxis(filter, 1, filter.rank() - 1), 0, filter.rank() - 1);
}

// The slides of the spatial axes alone. Both shapes have their channels last.
absl::StatusOr<Slides> SpatialSlides(const Attributes& attributes, DimSpan input, DimSpan filter) {
  if (input.size() < 3 || input.size() > 5 || filter.size() != input.size()) {
    return absl::InvalidArgumentError("the input and the filter must have one rank, from 3 to 5");
  }
  PHASOR_ASSIGN_OR_RETURN(const Slides all,
                          ReadSlides(attributes, input, filter.first(filter.size() - 2)));
  if (!all.front().is_trivial() || !all.back().is_trivial()) {
    return absl::InvalidArgumentError("only the spatial axes can have strides or padding");
  }
  return Slides(all.begin() + 1, all.end() - 1);
}

// Adds the bias, and returns to the op's data format.
Value Finish(Lowering& op, Value y) {
  if (!op.has(2)) return FromChannelsLast(op, y);
  if (op.operand(2).dims() != Dims{y.dim(-1)}) {
    return op.Fail("the bias must have shape [", y.dim(-1), "]");
  }
  return FromChannelsLast(op, y + op.operand(2));
}

int64_t GroupsOf(Lowering& op, Value x, Value filter) {
  const int64_t given = op.attr<int64_t>("groups");
  if (given != 0) return given;
  return std::max<int64_t>(x.dim(-1) / std::max<int64_t>(filter.dim(-2), 1), 1);
}

Value Correlate(Lowering& op, Value x, Value filter, bool exact = false) {
  const absl::StatusOr<Slides> slides =
      SpatialSlides(op.node().attributes, x.dims(), filter.dims());
  if (!slides.ok()) return op.builder().Fail(slides.status());
  prim::Conv conv{.groups = GroupsOf(op, x, filter), .exact = exact};
  Dims after;
  for (const Slide& slide : *slides) {
    conv.strides.push_back(slide.stride);
    conv.dilations.push_back(slide.dilation);
    conv.padding.push_back(slide.before);
    after.push_back(slide.after);
  }
  return ir::Conv(x, filter, conv, after);
}

Values LowerConv(Lowering& op) {
  return Finish(op, Correlate(op, ToChannelsLast(op, op.operand(0)), FilterOf(op)));
}

Values LowerDepthwiseConv(Lowering& op) {
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value filter = op.operand(1);
  Dims dims = filter.dims();
  if (dims.size() < 2 || filter.dim(-2) != x.dim(-1)) {
    return op.Fail("the filter must be [spatial..., ", x.dim(-1), ", filters for each channel]");
  }
  dims.back() *= std::exchange(dims[dims.size() - 2], 1);
  return Finish(op, Correlate(op, x, ir::Reshape(filter, dims)));
}

Values LowerConvInteger(Lowering& op) {
  Value centred[] = {ToChannelsLast(op, op.operand(0)), FilterOf(op)};
  const int64_t terms = centred[1].num_elements() / std::max<int64_t>(centred[1].dim(-1), 1);
  const DType exact = terms <= kExactByteProducts ? DType::kFloat32 : DType::kFloat64;
  for (int i = 0; i < 2; ++i) {
    const DType dtype = centred[i].dtype();
    if (!IsInteger(dtype) || SizeOf(dtype) != 1) return op.Fail("it takes 8-bit integers");
    centred[i] = ir::Cast(centred[i], exact);
    if (!op.has(2 + i)) continue;
    const Value zero = op.operand(2 + i);
    const int64_t count = zero.num_elements();
    if (zero.dtype() != dtype || (count != 1 && count != centred[i].dim(-1))) {
      return op.Fail("a zero point must be of its operand's type, and one or one for each filter");
    }
    centred[i] = centred[i] - ir::Cast(ir::Reshape(zero, {count}), exact);
  }
  const Value sums = Correlate(op, centred[0], centred[1], /*exact=*/true);
  return FromChannelsLast(op, ir::Cast(sums, DType::kInt32));
}

// Samples every window's taps, and then correlates each such list of taps with the filter's.
Values LowerDeformConv(Lowering& op) {
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value filter = FilterOf(op);
  const Value offsets = ToChannelsLast(op, op.operand(3));
  const absl::StatusOr<Slides> slides =
      SpatialSlides(op.node().attributes, x.dims(), filter.dims());
  if (!slides.ok()) return op.builder().Fail(slides.status());
  const int spatial = x.rank() - 2;
  const DimSpan tap_dims = DimSpan(filter.dims()).first(spatial);
  const int64_t taps = NumElements(tap_dims);
  const int64_t groups = offsets.dim(-1) / (taps * spatial);
  Dims windows = {x.dim(0)};
  for (const Slide& slide : *slides) windows.push_back(slide.count);
  const auto has_channels = [&](Value value, int64_t count) {
    return value.dims() == Splice(windows, spatial + 1, 0, {count});
  };
  const Value mask = op.has(4) ? ToChannelsLast(op, op.operand(4)) : Value();
  if (groups == 0 || x.dim(-1) % groups != 0 || !has_channels(offsets, groups * taps * spatial) ||
      !IsFloat(offsets.dtype()) || (mask.exists() && !has_channels(mask, groups * taps))) {
    return op.Fail("the offsets or the mask do not suit ", taps, " taps in windows ",
                   DimsString(windows));
  }

  // Points are [batch, windows..., taps..., offset groups], and each group is an item to sample.
  const int rank = 2 * spatial + 2;
  const auto by_point = [&](Value channels) {
    const Dims dims = Splice(Splice(windows, spatial + 1, 0, {groups}), spatial + 2, 0, tap_dims);
    return ir::MoveAxis(ir::Reshape(channels, dims), spatial + 1, rank - 1);
  };
  const auto count = [&](DType dtype, int64_t size, int axis) {
    return Along(op.builder().Iota(dtype, size), axis, rank);
  };
  Values points;
  for (int i = 0; i < spatial; ++i) {
    const Slide& slide = (*slides)[i];
    points.push_back(count(offsets.dtype(), slide.count, 1 + i) * slide.stride - slide.before +
                     count(offsets.dtype(), slide.size, 1 + spatial + i) * slide.dilation +
                     by_point(ir::Slice(offsets, spatial + 1, i, groups * taps, spatial)));
  }
  const Value split =
      ir::Reshape(x, Splice(x.dims(), spatial + 1, 1, {groups, x.dim(-1) / groups}));
  const Value moved = ir::MoveAxis(split, spatial + 1, 1);
  Value samples =
      SampleAt(ir::Reshape(moved, Splice(moved.dims(), 0, 2, {x.dim(0) * groups})),
               count(DType::kInt64, x.dim(0), 0) * groups + count(DType::kInt64, groups, rank - 1),
               points, {});
  if (mask.exists()) samples = samples * WithChannelAxis(by_point(mask));
  const Value y = ir::Conv(
      ir::Reshape(samples, {NumElements(windows), taps, x.dim(-1)}),
      ir::Reshape(filter, {taps, filter.dim(-2), filter.dim(-1)}),
      {.strides = {1}, .dilations = {1}, .padding = {0}, .groups = GroupsOf(op, x, filter)}, {0});
  return Finish(op, ir::Reshape(y, Splice(windows, spatial + 1, 0, {filter.dim(-1)})));
}

// ConvTranspose

// Sets each slide's `count` to the length of the result, and its `before` to what is cropped.
// `sizes` is the operand output_sizes.
absl::Status FitTransposed(const Attributes& attributes, DimSpan input, DimSpan sizes,
                           Slides& slides) {
  const int rank = static_cast<int>(input.size());
  PHASOR_ASSIGN_OR_RETURN(const Dims wanted,
                          ForEveryAxis(attributes, "output_sizes", sizes, rank, 0));
  PHASOR_ASSIGN_OR_RETURN(
      const Dims extra,
      ForEveryAxis(attributes, "output_padding",
                   attributes.Get<std::vector<int64_t>>("output_padding"), rank, 0));
  for (int axis = 1; axis + 1 < rank; ++axis) {
    Slide& slide = slides[axis - 1];
    const int64_t length = input[axis];
    if (length > kMaxElements / slide.stride || slide.reach() > kMaxElements) {
      return absl::InvalidArgumentError("the result would be too large");
    }
    const int64_t whole = (length - 1) * slide.stride + slide.reach() + extra[axis];
    if (!sizes.empty()) {
      slide.count = wanted[axis];
    } else if (length != kUnknownSize) {
      slide.count = slide.is_same() ? length * slide.stride : whole - slide.before - slide.after;
      if (slide.count < 0) return absl::InvalidArgumentError("the padding is more than the result");
    }
    if (slide.is_same()) slide.before = slide.SameBefore(std::max<int64_t>(whole - slide.count, 0));
  }
  return absl::OkStatus();
}

// Tap k of input i lands on place i * stride + k * dilation of the uncropped result. Seen as rows
// of `stride` places, each column of that result is an ordinary convolution with some of the taps.
// Neighbouring columns with equally many taps form a band, which is one convolution with the
// columns as further filters. Without dilation, an axis has at most two bands.
struct Band {
  int64_t first_column;
  int64_t columns;
  int64_t first_tap;  // of the first column; those of the others follow it
  int64_t taps;       // for each column
  int64_t tap_step;
  int64_t first_row;  // where the first tap of the first input lands
  int64_t row_step;
};

std::vector<Band> BandsOf(const Slide& slide) {
  const int64_t common = std::gcd(slide.stride, slide.dilation);
  const int64_t tap_step = slide.stride / common;
  const int64_t end = std::min(slide.size, tap_step);
  std::vector<Band> bands;
  for (int64_t tap = 0; tap < end; tap += bands.back().columns) {
    const int64_t longer = slide.size % tap_step;  // this many columns have one tap more
    const int64_t place = tap * slide.dilation;
    bands.push_back({.first_column = place % slide.stride,
                     .columns = slide.dilation > 1 ? 1 : (tap < longer ? longer : end) - tap,
                     .first_tap = tap,
                     .taps = (slide.size - tap - 1) / tap_step + 1,
                     .tap_step = tap_step,
                     .first_row = place / slide.stride,
                     .row_step = slide.dilation / common});
  }
  std::sort(bands.begin(), bands.end(),
            [](const Band& a, const Band& b) { return a.first_column < b.first_column; });
  return bands;
}

class TransposedConv {
 public:
  TransposedConv(Value input, Value filter, int64_t groups, Slides slides)
      : input_(input), filter_(filter), groups_(groups), slides_(std::move(slides)) {}

  Value Lower() {
    Value y = JoinBands();
    Dims dims = {input_.dim(0)};
    for (const Slide& slide : slides_) dims.push_back(Rows(slide) * slide.stride);
    dims.push_back(groups_ * filter_.dim(-2));
    y = ir::Reshape(y, dims);
    for (int i = 0; i < std::ssize(slides_); ++i) {
      y = ir::Slice(y, i + 1, slides_[i].before % slides_[i].stride, slides_[i].count);
    }
    return y;
  }

 private:
  // The rows that hold the cropped result.
  static int64_t Rows(const Slide& slide) {
    return std::max<int64_t>(slide.before % slide.stride + slide.count - 1, 0) / slide.stride + 1;
  }

  // [batch, rows, columns, rows, columns, ..., groups, filters], for the bands chosen so far and
  // all those of later axes.
  Value JoinBands() {
    const int axis = static_cast<int>(chosen_.size());
    if (axis == std::ssize(slides_)) return Convolve();
    const int column_axis = 2 * axis + 2;
    Values pieces;
    int64_t columns = 0;
    for (const Band& band : BandsOf(slides_[axis])) {
      chosen_.push_back(band);
      const Value piece = JoinBands();
      chosen_.pop_back();
      if (!piece.builder().ok()) return piece;
      Dims gap = piece.dims();
      gap[column_axis] = band.first_column - columns;
      pieces.insert(pieces.end(), {piece.builder().Fill(piece.dtype(), gap, 0), piece});
      columns = band.first_column + band.columns;
    }
    return ir::Resize(ir::Concat(pieces, column_axis), column_axis, slides_[axis].stride);
  }

  // The chosen taps, last first: [taps..., channels / groups, groups * columns... * filters].
  Value ChosenFilter() const {
    const int spatial = static_cast<int>(slides_.size());
    const Dims dense = DenseStrides(filter_.dims());
    const int64_t channels = input_.dim(-1) / groups_;
    Dims dims(2 * spatial + 3);
    Dims strides(dims.size());
    int64_t offset = 0;
    const auto set = [&](int axis, int64_t size, int64_t stride) {
      dims[axis] = size;
      strides[axis] = stride;
    };
    for (int i = 0; i < spatial; ++i) {
      const Band& band = chosen_[i];
      set(i, band.taps, band.taps > 1 ? -band.tap_step * dense[i] : 0);
      set(spatial + 2 + i, band.columns, dense[i]);
      offset += (band.first_tap + (band.taps - 1) * band.tap_step) * dense[i];
    }
    set(spatial, channels, 1);
    set(spatial + 1, groups_, channels);
    set(2 * spatial + 2, filter_.dim(-2), filter_.dim(-1));
    const Value taps = ir::Strided(filter_, dims, strides, offset);
    dims[spatial + 1] = NumElements(DimSpan(dims).subspan(spatial + 1));
    return ir::Reshape(taps, DimSpan(dims).first(spatial + 2));
  }

  Value Convolve() const {
    const int spatial = static_cast<int>(slides_.size());
    Value x = input_;
    prim::Conv conv{.strides = prim::Conv::ByAxis(spatial, 1), .groups = groups_};
    Dims after;
    Dims dims = {x.dim(0)};  // as the convolution gives them
    Dims order = {0};
    for (int i = 0; i < spatial; ++i) {
      const Band& band = chosen_[i];
      const int64_t lead = (band.taps - 1) * band.row_step;
      const int64_t first = slides_[i].before / slides_[i].stride - band.first_row - lead;
      const int64_t length = Rows(slides_[i]) + lead;
      const int64_t start = std::clamp<int64_t>(first, 0, x.dim(i + 1));
      const int64_t kept = std::clamp(first + length, start, x.dim(i + 1)) - start;
      x = ir::Slice(x, i + 1, start, kept);
      conv.dilations.push_back(band.row_step);
      conv.padding.push_back(kept > 0 ? start - first : 0);
      after.push_back(length - kept - conv.padding.back());
      dims.push_back(Rows(slides_[i]));
      order.insert(order.end(), {i + 1, spatial + 2 + i});
    }
    dims.push_back(groups_);
    for (const Band& band : chosen_) dims.push_back(band.columns);
    dims.push_back(filter_.dim(-2));
    order.insert(order.end(), {spatial + 1, 2 * spatial + 2});
    return ir::Transpose(ir::Reshape(ir::Conv(x, ChosenFilter(), conv, after), dims), order);
  }

  const Value input_;
  const Value filter_;
  const int64_t groups_;
  const Slides slides_;
  std::vector<Band> chosen_;  // one for each of the first few axes
};

Values LowerConvTranspose(Lowering& op) {
  const Attributes& attributes = op.node().attributes;
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value filter = FilterOf(op);
  const Dims sizes = ToChannelsLast(attributes, op.Ints(3));
  absl::StatusOr<Slides> slides = SpatialSlides(attributes, x.dims(), filter.dims());
  const absl::Status fitted =
      slides.ok() ? FitTransposed(attributes, x.dims(), op.Ints(3), *slides) : slides.status();
  if (!fitted.ok() || !op.ok()) return op.builder().Fail(fitted);

  const bool all_sizes = std::ssize(sizes) == x.rank();
  int64_t groups = op.attr<int64_t>("groups");
  if (groups == 0) groups = all_sizes && filter.dim(-2) > 0 ? sizes.back() / filter.dim(-2) : 1;
  if (groups < 1 || groups > x.dim(-1) || x.dim(-1) % groups != 0 || x.dim(-1) != filter.dim(-1)) {
    return op.Fail(x.dim(-1), " input channels in ", groups, " groups do not suit ", filter.dim(-1),
                   " filters");
  }
  if (all_sizes && (sizes.front() != x.dim(0) || sizes.back() != groups * filter.dim(-2))) {
    return op.Fail("output_sizes has the wrong batch or channels");
  }
  // Real filters make a handful. The limit keeps a plan small whatever a file claims.
  constexpr int64_t kMostBands = 4096;
  int64_t bands = 1;
  for (const Slide& slide : *slides) {
    if (slide.dilation > 1) bands *= std::min(slide.size, slide.stride);
  }
  if (bands > kMostBands) {
    return op.Fail("a filter with strides and dilations is past the limit of ", kMostBands,
                   " taps");
  }
  return Finish(op, TransposedConv(x, filter, groups, *std::move(slides)).Lower());
}

// Shape rules

enum class ConvKind : uint8_t { kPlain, kDepthwise, kInteger, kTransposed };

TensorTypes InferConv(Inference& op, ConvKind kind) {
  const Attributes& attributes = op.node().attributes;
  DType dtype = op.dtype(0);
  for (int i = 1; i < 3; ++i) {
    if (op.has(i) && IsComplex(op.dtype(i))) dtype = op.dtype(i);
  }
  if (kind == ConvKind::kInteger) dtype = DType::kInt32;
  const int rank = std::max(op.shape(0).rank(), op.shape(1).rank());
  if (rank < 0) return TensorType{dtype};
  if (rank < 3 || !op.shape(1).IsFullyKnown()) return TensorType{dtype, TensorShape::OfRank(rank)};

  Dims dims = ToChannelsLast(
      attributes, op.shape(0).has_rank() ? op.shape(0).dims() : Dims(rank, kUnknownSize));
  Dims filter = op.shape(1).dims();
  if (op.attr<std::string>("filter_format") == "OIHW" && filter.size() > 2) {
    std::swap(filter[0], filter[1]);
    std::rotate(filter.begin(), filter.begin() + 2, filter.end());
  }
  absl::StatusOr<Slides> slides = SpatialSlides(attributes, dims, filter);
  if (!slides.ok()) return op.Fail(slides.status().message());
  dims.back() = filter[rank - 1] * (kind == ConvKind::kDepthwise ? filter[rank - 2] : 1);
  if (kind == ConvKind::kTransposed) {
    const std::optional<Dims> sizes = op.Ints(3);
    const absl::Status fitted =
        FitTransposed(attributes, dims, sizes ? *sizes : DimSpan(), *slides);
    if (sizes && !fitted.ok()) return op.Fail(fitted.message());
    for (Slide& slide : *slides) slide.count = sizes ? slide.count : kUnknownSize;
    const int64_t groups = op.attr<int64_t>("groups");
    const bool is_plain = groups == 0 ? !op.has(3) : groups > 0 && groups <= filter[rank - 1];
    dims.back() = is_plain ? std::max<int64_t>(groups, 1) * filter[rank - 2] : kUnknownSize;
  }
  for (int i = 0; i + 2 < rank; ++i) dims[i + 1] = (*slides)[i].count;
  return TensorType{dtype, FromChannelsLast(attributes, dims)};
}

}  // namespace

OpDefs ConvOps() {
  const Attributes attributes = WindowAttributes({{"filter_format", "HWIO"}, {"groups", 0}});
  return {
      {.name = "Conv",
       .operands = "input:T filter:T bias:T?",
       .attributes = attributes,
       .summary = "Correlates 1 to 3 spatial axes with a filter.",
       .lower = LowerConv,
       .infer = [](Inference& op) { return InferConv(op, ConvKind::kPlain); },
       .widens_halves = true},
      {.name = "DepthwiseConv",
       .operands = "input:T filter:T bias:T?",
       .attributes = WindowAttributes({}),
       .summary = "Correlates each channel with filters of its own.",
       .lower = LowerDepthwiseConv,
       .infer = [](Inference& op) { return InferConv(op, ConvKind::kDepthwise); },
       .widens_halves = true},
      {.name = "ConvTranspose",
       .operands = "input:T filter:T bias:T? output_sizes?",
       .attributes = Attributes(attributes).Set("output_padding", std::vector<int64_t>()),
       .summary = "The transpose of a Conv, whose strides make the input larger.",
       .lower = LowerConvTranspose,
       .infer = [](Inference& op) { return InferConv(op, ConvKind::kTransposed); },
       .widens_halves = true},
      {.name = "DeformConv",
       .operands = "input:T filter:T bias:T? offsets:T mask:T?",
       .attributes = attributes,
       .summary = "A Conv whose taps are moved by given offsets.",
       .lower = LowerDeformConv,
       .infer = [](Inference& op) { return InferConv(op, ConvKind::kPlain); },
       .widens_halves = true},
      {.name = "ConvInteger",
       .operands = "input filter input_zero_point? filter_zero_point?",
       .attributes = attributes,
       .summary = "The int32 Conv of 8-bit integers, less their zero points.",
       .lower = LowerConvInteger,
       .infer = [](Inference& op) { return InferConv(op, ConvKind::kInteger); }},
  };
}

}  // namespace phasor::ops
