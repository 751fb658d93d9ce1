// Integers that stand for real numbers: x = (q - zero_point) * scale. ConvInteger is in conv_ops.h.
//
//   auto q = ops::DynamicQuantizeLinear(scope, x);  // with its scale and zero point
//   auto sums = ops::MatMulInteger(scope, q[0], weights, q[2]);
//   auto y = ops::DequantizeLinear(scope, sums, q[1] * weight_scale);

#ifndef PHASOR_OPS_QUANTIZE_OPS_H_
#define PHASOR_OPS_QUANTIZE_OPS_H_

#include <cstdint>
#include <optional>

#include "phasor/ops/op.h"

namespace phasor::ops {

// The scale and the zero point are of one element, or lists along an axis, or have the shape of x
// with one element for each block of that axis.
template <OpName kName>
class QuantizationOp : public Op<QuantizationOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // 1 by default.
    Attrs Axis(int64_t axis) const { return this->With("axis", axis); }
    Attrs BlockSize(int64_t size) const { return this->With("block_size", size); }
    // For QuantizeLinear with no zero point. uint8 by default.
    Attrs OutputType(DType dtype) const { return this->With("dtype", dtype); }
  };

  using Op<QuantizationOp>::Op;
  QuantizationOp(Site site, const Input& x, const Input& scale,
                 const Input& zero_point = std::nullopt, const Attrs& attrs = {})
      : Op<QuantizationOp>(Build(site, kName.text, {x, scale, zero_point}, attrs)) {}
};

// Rounds ties to even and saturates, in the type of the zero point.
using QuantizeLinear = QuantizationOp<"QuantizeLinear">;
// In the type of the scale.
using DequantizeLinear = QuantizationOp<"DequantizeLinear">;
// To uint8, over the range that holds all of x and 0. Also gives that scale and zero point.
using DynamicQuantizeLinear = UnaryOp<"DynamicQuantizeLinear">;

// The int32 product of matrices of 8-bit integers, less their zero points. A list of zero points
// runs down the rows of `a` or along the columns of `b`, and any other shape broadcasts.
class MatMulInteger : public Op<MatMulInteger> {
 public:
  using Op::Op;
  MatMulInteger(Site site, const Input& a, const Input& b, const Input& a_zero_point = std::nullopt,
                const Input& b_zero_point = std::nullopt)
      : Op(Build(site, "MatMulInteger", {a, b, a_zero_point, b_zero_point})) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_QUANTIZE_OPS_H_
