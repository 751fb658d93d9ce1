// Constants, and the ops that reshape, slice and assemble.

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

Tensor ConstantValue(Call& n) {
  if (n.has("value_int")) return Tensor::Scalar(n.Int("value_int"));
  if (n.has("value_float")) return Tensor::Scalar(static_cast<float>(n.Float("value_float", 0)));
  if (n.has("value_ints")) {
    const IntList list = n.Ints("value_ints");
    return Tensor::Of<int64_t>({std::ssize(list)}, list);
  }
  if (n.has("value_floats")) {
    const std::vector<double> list = n.Floats("value_floats");
    return Tensor::Of<float>({std::ssize(list)}, std::vector<float>(list.begin(), list.end()));
  }
  return n.TensorValue("value");
}

Results ConstantOfShape(Call& n) {
  const Tensor value = n.has("value") ? n.TensorValue("value").Reshaped({}) : Tensor::Scalar(0.0F);
  return n.Last("Fill", {n.in(0), value});
}

Results EyeLike(Call& n) {
  const Output rows = n.Op("ExpandDims", {Count(n, SizeOn(n, n.in(0), 0)), 1});
  const Output diagonals = n.Op("Sub", {Count(n, SizeOn(n, n.in(0), 1)), rows});
  return CastTo(n, n.Op("Equal", {diagonals, n.Int("k", 0)}), n.Type("dtype", n.in(0).dtype()));
}

Results Range(Call& n) {
  const DType dtype = n.in(0).dtype();
  const DType stash = n.Type("stash_type", DType::kFloat32);
  InputList bounds;
  for (const Output& bound : n.inputs()) {
    bounds.emplace_back(ReshapeTo(n, CastTo(n, bound, IsHalf(dtype) ? stash : bound.dtype()), {}));
  }
  return CastTo(n, n.Op("Range", bounds), dtype);
}

Results Shape(Call& n) {
  if (n.has("start") || n.has("end")) {
    return SizesOn(n, n.in(0), n.Int("start", 0), n.Int("end", INT64_MAX));
  }
  return n.Last("Shape", {n.in(0)}, {{"out_type", DType::kInt64}});
}

Results Concat(Call& n) {
  InputList operands = n.inputs();
  operands.insert(operands.begin(), n.Int("axis"));
  return n.Last("Concat", operands);
}

Results Slice(Call& n) {
  return n.Last("SliceAxes",
                {n.in(0), OperandOrInts(n, 1, "starts", 10), OperandOrInts(n, 2, "ends", 10),
                 OperandOrInts(n, 3, "axes", 10), n.optional(4)});
}

Results Split(Call& n) {
  const int64_t axis = n.Int("axis", 0);
  const int64_t parts = n.num_outputs();
  const Input sizes = OperandOrInts(n, 1, "split", 13);
  if (n.Int("num_outputs", parts) != parts) n.Refuse("num_outputs must be ", parts);
  // Some exporters pass an empty list for no sizes.
  if (sizes.is_omitted() || (n.has(1) && n.in(1).shape().num_elements() == 0)) {
    return n.Last("Split", {axis, n.in(0)}, {{"num_split", parts}, {"uneven", n.opset() >= 18}});
  }
  return n.Last("SplitV", {n.in(0), sizes, axis}, {{"num_split", parts}});
}

Results Pad(Call& n) {
  const std::string mode = n.Choice(
      "mode",
      {{"constant", "constant"}, {"reflect", "reflect"}, {"edge", "edge"}, {"wrap", "wrap"}});
  // ONNX lists every amount before, and then every amount after.
  const Output amounts =
      n.Op("Transpose", {ReshapeTo(n, OperandOrInts(n, 1, "pads", 11), {2, -1})});
  Input fill = std::nullopt;
  if (n.has(2)) fill = ReshapeTo(n, n.in(2), {});
  if (n.opset() < 11) fill = n.Float("value", 0);
  return n.Last("Pad", {n.in(0), amounts, fill, n.optional(3)}, {{"mode", mode}});
}

Results CenterCropPad(Call& n) {
  const Output x = n.in(0);
  const Input axes = n.has("axes") ? Input(n.Ints("axes")) : Input(AxesFrom(n, x, 0));
  const Output growth =
      n.Op("Sub", {CastTo(n, n.in(1), DType::kInt64), n.Op("Gather", {ShapeOf(n, x), axes})});
  // Truncation leaves the odd element to the end, whether it is added or cropped.
  const Output before = n.Op("Div", {growth, 2});
  const Output amounts = n.Op("Stack", {before, n.Op("Sub", {growth, before})}, {{"axis", 1}});
  return n.Last("Pad", {x, amounts, std::nullopt, axes});
}

}  // namespace

Rules ShapeRules() {
  return {
      "Tile",
      {"CenterCropPad", CenterCropPad},
      {"Concat", Concat},
      {"Constant",
       [](Call& n) {
         return n.Last("Const", {}, {{"value", ConstantValue(n)}});
       }},
      {"ConstantOfShape", ConstantOfShape},
      {"Expand",
       [](Call& n) {
         return n.Last("BroadcastTo", {n.in(0), n.in(1)}, {{"two_way", true}});
       }},
      {"EyeLike", EyeLike},
      {"Flatten", [](Call& n) -> Results { return Flatten(n, n.in(0), n.Int("axis", 1)); }},
      {"Pad", Pad},
      {"Range", Range},
      {"Reshape",
       [](Call& n) {
         return n.Last("Reshape", {n.in(0), n.in(1)}, {{"zero_copies", !n.Flag("allowzero")}});
       }},
      {"Shape", Shape},
      {"Size",
       [](Call& n) {
         return n.Last("Size", {n.in(0)}, {{"out_type", DType::kInt64}});
       }},
      {"Slice", Slice},
      {"Split", Split},
      {"Squeeze",
       [](Call& n) {
         return n.Last("Squeeze", {n.in(0), OperandOrInts(n, 1, "axes", 13)});
       }},
      {"Transpose",
       [](Call& n) {
         return n.Last("Transpose",
                       {n.in(0), n.has("perm") ? Input(n.Ints("perm")) : std::nullopt});
       }},
      {"Trilu",
       [](Call& n) {
         const Input diagonal = n.has(1) ? Input(ReshapeTo(n, n.in(1), {})) : Input(0);
         return n.Last(n.Flag("upper", true) ? "Triu" : "Tril", {n.in(0), diagonal});
       }},
      {"Unsqueeze",
       [](Call& n) {
         return n.Last("ExpandDims", {n.in(0), OperandOrInts(n, 1, "axes", 13)});
       }},
  };
}

}  // namespace phasor::onnx
