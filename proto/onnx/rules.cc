#include "phasor/proto/onnx/rules.h"

#include <numeric>

#include "phasor/graph/inference.h"
#include "phasor/ops/op.h"

namespace phasor::onnx {
namespace {

Output Constant(Call& n, const Tensor& value) { return n.Op("Const", {}, {{"value", value}}); }

}  // namespace

Output BodyOps::operator()(std::string_view op, absl::Span<const Input> inputs,
                           const Attributes& attributes) const {
  return ops::Build({body, Location()}, op, inputs, attributes);
}

Output CastTo(Call& n, const Output& x, DType dtype) {
  return x.dtype() == dtype ? x : n.Op("Cast", {x}, {{"dtype", dtype}});
}

Output Widen(Call& n, const Output& x) {
  return IsHalf(x.dtype()) ? CastTo(n, x, DType::kFloat32) : x;
}

DType WorkingType(Call& n, std::string_view attribute, DType dtype) {
  return n.Type(attribute, dtype) == DType::kFloat64 ? DType::kFloat64 : dtype;
}

Output Scalar(Call& n, double value, DType dtype) {
  return Constant(n, Tensor::FromNumbers(dtype, {}, {Number(value)}));
}

Output ReshapeTo(Call& n, const Input& x, const Input& shape) {
  return n.Op("Reshape", {x, shape});
}

Output Flatten(Call& n, const Output& x, int64_t axis) {
  const int rank = x.shape().rank();
  if (rank >= 0 && (axis < -rank || axis > rank)) n.Refuse("axis ", axis, " is out of range");
  const Output rows = n.Op("Prod", {SizesOn(n, x, 0, axis)});
  return ReshapeTo(n, x, Join(n, {rows, n.Op("Prod", {SizesOn(n, x, axis)})}));
}

Output Along(Call& n, const Output& list, const Output& like, int64_t axis) {
  return ReshapeTo(n, list, n.Op("OneHot", {axis, RankOf(n, like), int64_t{-1}, int64_t{1}}));
}

Output ShapeOf(Call& n, const Output& x) {
  return n.Op("Shape", {x}, {{"out_type", DType::kInt64}});
}

Output RankOf(Call& n, const Output& x) {
  if (x.shape().has_rank()) return Scalar(n, x.shape().rank(), DType::kInt64);
  return n.Op("Rank", {x}, {{"out_type", DType::kInt64}});
}

Output SizeOn(Call& n, const Output& x, int64_t axis) {
  const int64_t size = x.shape().dim(axis);
  return size == kUnknownSize ? n.Op("Gather", {ShapeOf(n, x), axis})
                              : Constant(n, Tensor::Scalar(size));
}

Output SizesOn(Call& n, const Output& x, int64_t begin, int64_t end) {
  return n.Op("SliceAxes", {ShapeOf(n, x), {begin}, {end}});
}

Output AxesFrom(Call& n, const Output& x, int64_t first) {
  if (const int rank = x.shape().rank(); first >= -rank && first < rank) {
    Dims axes(first < 0 ? -first : rank - first);
    std::iota(axes.begin(), axes.end(), first);
    return Constant(n, Tensor::Of<int64_t>({std::ssize(axes)}, axes));
  }
  if (first < 0) return n.Op("Range", {first, int64_t{0}});
  return n.Op("Range", {first, RankOf(n, x)});
}

Output Count(Call& n, const Input& count) { return n.Op("Range", {int64_t{0}, count}); }

Output Positions(Call& n, const Output& sizes) {
  const Output strides = n.Op("Cumprod", {sizes, 0}, {{"exclusive", true}, {"reverse", true}});
  const Output places = n.Op("ExpandDims", {Count(n, n.Op("Prod", {sizes})), 1});
  return n.Op("Mod", {n.Op("Div", {places, strides}), sizes});
}

Output Join(Call& n, absl::Span<const Input> parts) {
  InputList operands = {0};
  for (const Input& part : parts) {
    if (const Literal* literal = part.literal()) {
      operands.emplace_back(IntsOf(literal->ToTensor(DType::kInt64).value_or(Tensor())));
    } else {
      operands.emplace_back(ReshapeTo(n, CastTo(n, *part.output(), DType::kInt64), {-1}));
    }
  }
  return n.Op("Concat", operands);
}

Input OperandOrInts(Call& n, int input, std::string_view attribute, int64_t input_since) {
  if (n.opset() >= input_since) return n.optional(input);
  return n.has(attribute) ? Input(n.Ints(attribute)) : Input(std::nullopt);
}

}  // namespace phasor::onnx
