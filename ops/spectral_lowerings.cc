#include "phasor/ops/spectral_lowerings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {

using ir::Value;

Value Transform(Value x, prim::Fft::Kind kind, DimSpan axes, DimSpan lengths, double scale) {
  using Fft = prim::Fft;
  const bool inverse = kind == Fft::kInverse || kind == Fft::kComplexToReal;
  const bool is_real = kind == Fft::kRealToComplex || kind == Fft::kComplexToReal;
  const int64_t real_place = is_real ? std::ssize(axes) - 1 : -1;

  // Cropping comes first and padding last, so that no line of waste or of zeros is transformed.
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t used = inverse && i == real_place ? lengths[i] / 2 + 1 : lengths[i];
    if (used < x.dim(axis)) x = ir::Resize(x, axis, used);
  }
  // An inverse transform undoes the axes in the opposite order. A product of spectra then lies
  // between two transforms along one axis, which fuse, and signals are read and written by rows.
  // A complex volume is faster with its planes first, which leaves the long steps to work in place.
  const bool last_axis_first = !inverse || (!is_real && axes.size() > 2);
  Dims order = Counting(std::ssize(axes) - (is_real ? 1 : 0));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return last_axis_first ? axes[a] > axes[b] : axes[a] < axes[b];
  });
  if (is_real) order.insert(inverse ? order.end() : order.begin(), real_place);
  const Fft::Kind complex_kind = inverse ? Fft::kInverse : Fft::kForward;
  for (const int64_t i : order) {
    x = ir::Fft(x,
                {.kind = i == real_place ? kind : complex_kind,
                 .axis = static_cast<int>(axes[i]),
                 .scale = i == order.back() ? scale : 1},
                lengths[i]);
  }
  return x;
}

double NormScale(Lowering& op, bool inverse, double points) {
  enum Norm : uint8_t { kBackward, kOrtho, kForward };
  const int norm = op.Choice("norm", {"backward", "ortho", "forward"});
  if (norm == kOrtho) return 1 / std::sqrt(points);
  return norm == (inverse ? kBackward : kForward) ? 1 / points : 1;
}

Value CosineSum(ir::Builder& builder, int64_t length, int64_t period,
                absl::Span<const double> weights) {
  if (length == 1) return builder.Fill(DType::kFloat64, {1}, 1);
  const Value angle =
      builder.Iota(DType::kFloat64, length) * (2 * std::numbers::pi / static_cast<double>(period));
  Value sum = builder.Scalar(DType::kFloat64, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) {
    sum = sum + ir::Map(Opcode::kCos, angle * k) * weights[k];
  }
  return sum;
}

Value RealScalar(Lowering& op, int operand, std::string_view name, double omitted) {
  if (!op.has(operand)) return op.builder().Scalar(DType::kFloat64, omitted);
  const Value value = op.operand(operand);
  if (value.num_elements() != 1 || IsComplex(value.dtype())) {
    return op.Fail(name, " must be one real number");
  }
  return ir::Cast(ir::Reshape(value, {}), DType::kFloat64);
}

Value FinishTable(Lowering& op, Value table) {
  const DType dtype = op.attr<DType>("dtype");
  return IsFloat(dtype) ? ir::Cast(table, dtype) : op.Fail("dtype must be a float, not ", dtype);
}

TensorTypes InferList(Inference& op) {
  return TensorType{op.attr<DType>("dtype"), {KnownSize(op, 0)}};
}

}  // namespace phasor::ops
