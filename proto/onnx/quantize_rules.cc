// Integers that stand for real numbers, and their products.

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

Attributes Blocks(Call& n) {
  return {{"axis", n.Int("axis", 1)}, {"block_size", n.Int("block_size", 0)}};
}

Results QuantizeLinear(Call& n) {
  n.Accept("saturate");  // for the 8-bit floats
  const DType precision = n.Type("precision", n.in(1).dtype());
  const DType dtype = n.Type("output_dtype", n.has(2) ? n.in(2).dtype() : DType::kUInt8);
  return n.Last("QuantizeLinear",
                {CastTo(n, n.in(0), precision), CastTo(n, n.in(1), precision), n.optional(2)},
                Blocks(n).Set("dtype", dtype));
}

Results DequantizeLinear(Call& n) {
  const Output scale = CastTo(n, n.in(1), n.Type("output_dtype", n.in(1).dtype()));
  return n.Last("DequantizeLinear", {n.in(0), scale, n.optional(2)}, Blocks(n));
}

// The two QLinear ops take each of x, w and y with its scale and its zero point.
Results Requantize(Call& n, const Output& sums, const Output& x_scale, const Output& w_scale) {
  const Output product = n.Op("Mul", {Widen(n, x_scale), Widen(n, w_scale)});
  const Output scale = n.Op("Div", {product, Widen(n, n.in(6))});
  const Output y = n.Op("Mul", {CastTo(n, sums, scale.dtype()), scale});
  return n.Last("QuantizeLinear", {y, Scalar(n, 1, y.dtype()), n.in(7)});
}

Results QLinearConv(Call& n) {
  Output sums = n.Op("ConvInteger", {n.in(0), n.in(3), n.in(2), n.in(5)}, ConvAttributes(n));
  if (n.has(8)) sums = n.Op("Add", {sums, Along(n, n.in(8), sums, 1)});
  return Requantize(n, sums, n.in(1), Along(n, n.in(4), sums, 1));
}

Results QLinearMatMul(Call& n) {
  const Output sums = n.Op("MatMulInteger", {n.in(0), n.in(3), n.in(2), n.in(5)});
  Output row_scales = n.in(1);
  if (row_scales.shape().num_elements() != 1) {
    // A list runs down the rows. Any other shape ends in an axis of 1 already.
    row_scales = ReshapeTo(n, row_scales, Join(n, {SizesOn(n, row_scales, 0, -2), -1, 1}));
  }
  return Requantize(n, sums, row_scales, n.in(4));
}

}  // namespace

Rules QuantizeRules() {
  return {
      "DynamicQuantizeLinear",
      {"ConvInteger",
       [](Call& n) {
         return n.Last("ConvInteger", {n.in(0), n.in(1), n.optional(2), n.optional(3)},
                       ConvAttributes(n));
       }},
      {"DequantizeLinear", DequantizeLinear},
      {"MatMulInteger",
       [](Call& n) {
         return n.Last("MatMulInteger", {n.in(0), n.in(1), n.optional(2), n.optional(3)});
       }},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul", QLinearMatMul},
      {"QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace phasor::onnx
