#include "phasor/ops/conv_ops.h"

#include <algorithm>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/conv_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/sampling.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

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
  return FinishConv(op, Correlate(op, ToChannelsLast(op, op.operand(0)), FilterOf(op)));
}

Values LowerDepthwiseConv(Lowering& op) {
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value filter = op.operand(1);
  Dims dims = filter.dims();
  if (dims.size() < 2 || filter.dim(-2) != x.dim(-1)) {
    return op.Fail("the filter must be [spatial..., ", x.dim(-1), ", filters for each channel]");
  }
  dims.back() *= std::exchange(dims[dims.size() - 2], 1);
  return FinishConv(op, Correlate(op, x, ir::Reshape(filter, dims)));
}

// As a product with the patches, for which processors have instructions on bytes.
Value CorrelateBytes(Lowering& op, Value x, Value filter, const Value (&zeros)[2]) {
  const absl::StatusOr<Slides> slides =
      ReadSlides(op.node().attributes, x.dims(), DimSpan(filter.dims()).first(x.rank() - 2));
  // Being a map, this is stored with its channels last, and patches are copied from it in long
  // runs.
  const auto as_unsigned = [](Value bytes) {
    return ir::Cast(bytes, DType::kUInt8) ^ (IsSigned(bytes.dtype()) ? -INT8_MIN : 0);
  };
  const Value zero = as_unsigned(zeros[0].exists() ? ir::Reshape(zeros[0], {})
                                                   : op.builder().Scalar(x.dtype(), 0));
  const Value patches = PatchesOf(as_unsigned(x), *slides, zero);
  if (!op.ok()) return patches;
  const int64_t depth = patches.dim(-1);
  const Value sums = ByteProduct(ir::Reshape(patches, {patches.num_elements() / depth, depth}),
                                 zero, ir::Reshape(filter, {depth, filter.dim(-1)}), zeros[1]);
  return ir::Reshape(sums, Splice(patches.dims(), patches.rank() - 1, 1, {filter.dim(-1)}));
}

Values LowerConvInteger(Lowering& op) {
  // A float32 sum of this many products of differences of bytes stays below 2^24, and so is exact.
  constexpr int64_t kMostTermsInFloat32 = 256;
  // With fewer, a patch is made of runs that are too short to copy well.
  constexpr int64_t kFewestChannelsInPatches = 8;
  const Value bytes[] = {ToChannelsLast(op, op.operand(0)), FilterOf(op)};
  const int64_t terms = bytes[1].num_elements() / std::max<int64_t>(bytes[1].dim(-1), 1);
  const DType exact = terms <= kMostTermsInFloat32 ? DType::kFloat32 : DType::kFloat64;
  Value zeros[2];
  Value centred[2];
  for (int i = 0; i < 2; ++i) {
    const DType dtype = bytes[i].dtype();
    if (!IsInteger(dtype) || SizeOf(dtype) != 1) return op.Fail("it takes 8-bit integers");
    centred[i] = ir::Cast(bytes[i], exact);
    if (!op.has(2 + i)) continue;
    const int64_t count = op.operand(2 + i).num_elements();
    if (op.operand(2 + i).dtype() != dtype || (count != 1 && count != bytes[i].dim(-1))) {
      return op.Fail("a zero point must be of its operand's type, and one or one for each filter");
    }
    zeros[i] = ir::Reshape(op.operand(2 + i), {count});
    centred[i] = centred[i] - ir::Cast(zeros[i], exact);
  }
  // This one checks the shapes, and serves for groups and for few channels.
  const Value sums = Correlate(op, centred[0], centred[1], /*exact=*/true);
  const int64_t channels = bytes[0].dim(-1);
  if (op.ok() && sums.num_elements() > 0 && channels >= kFewestChannelsInPatches &&
      channels == bytes[1].dim(-2) && (!zeros[0].exists() || zeros[0].num_elements() == 1)) {
    return FromChannelsLast(op, CorrelateBytes(op, bytes[0], bytes[1], zeros));
  }
  const Value whole = exact == DType::kFloat64 ? ir::Cast(sums, DType::kInt64) : sums;  // to wrap
  return FromChannelsLast(op, ir::Cast(whole, DType::kInt32));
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
  return FinishConv(op, ir::Reshape(y, Splice(windows, spatial + 1, 0, {filter.dim(-1)})));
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

Value FilterOf(Lowering& op) {
  const Value filter = op.operand(1);
  if (op.Choice("filter_format", {"HWIO", "OIHW"}) == 0) return filter;
  return ir::MoveAxis(ir::MoveAxis(filter, 1, filter.rank() - 1), 0, filter.rank() - 1);
}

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

Value FinishConv(Lowering& op, Value y) {
  if (!op.has(2)) return FromChannelsLast(op, y);
  if (op.operand(2).dims() != Dims{y.dim(-1)}) {
    return op.Fail("the bias must have shape [", y.dim(-1), "]");
  }
  return FromChannelsLast(op, y + op.operand(2));
}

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
