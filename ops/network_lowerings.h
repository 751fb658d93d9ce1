// What the lowerings of several families of folds and network layers share.

#ifndef PHASOR_OPS_NETWORK_LOWERINGS_H_
#define PHASOR_OPS_NETWORK_LOWERINGS_H_

#include <algorithm>
#include <cstdint>

#include "phasor/ops/array_lowerings.h"

namespace phasor::ops {

// MatMulInteger, but a vector becomes a matrix. A zero point that does not exist is 0.
ir::Value ByteProduct(ir::Value left, ir::Value left_zero, ir::Value right, ir::Value right_zero);

// NumPy's `repeat`, as a view.
inline ir::Value RepeatEach(ir::Value x, int axis, int64_t times) {
  const ir::Value once = ir::Reshape(x, Splice(x.dims(), axis + 1, 0, {1}));
  const ir::Value all = ir::BroadcastTo(once, Splice(x.dims(), axis + 1, 0, {times}));
  return ir::Reshape(all, Splice(x.dims(), axis, 1, {all.dim(axis) * all.dim(axis + 1)}));
}

// The activations that recurrent layers share with the ops of these names.
ir::Value LeakyReluOf(ir::Value x, double alpha);
ir::Value EluOf(ir::Value x, double alpha);
ir::Value SoftplusOf(ir::Value x);
ir::Value SoftsignOf(ir::Value x);
ir::Value HardSigmoidOf(ir::Value x, double alpha, double beta);

inline ir::Value SoftmaxOf(ir::Value x, int axis) {
  const ir::Value weights = ir::Map(Opcode::kExp, x - ir::Reduce(Opcode::kMax, x, {axis}));
  return weights * (1 / ir::Reduce(Opcode::kAdd, weights, {axis}));
}

inline Dims WithoutAxes(DimSpan dims, DimSpan axes) {
  Dims kept;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) kept.push_back(dims[axis]);
  }
  return kept;
}

inline int64_t CountOver(ir::Value x, DimSpan axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.dim(static_cast<int>(axis));
  return count;
}

// `x` in a type that holds its sums and their counts, which a narrow one need not.
inline ir::Value WideForSums(ir::Value x) {
  const bool is_narrow = IsInteger(x.dtype()) && SizeOf(x.dtype()) < sizeof(int64_t);
  return is_narrow ? ir::Cast(x, DType::kInt64) : ir::Widen(x);
}

inline ir::Value Average(ir::Value x, DimSpan axes) {
  return ir::Reduce(Opcode::kAdd, x, axes) / CountOver(x, axes);
}

inline ir::Value OverRootMeanSquare(ir::Value x, DimSpan axes, double epsilon) {
  return x * (1 / ir::Map(Opcode::kSqrt, Average(x * x, axes) + epsilon));
}

// Gives `axes` a mean of 0 and a variance of 1. Centring first keeps the variance from cancelling.
inline ir::Value Standardize(ir::Value x, DimSpan axes, double epsilon) {
  return OverRootMeanSquare(x - Average(x, axes), axes, epsilon);
}

}  // namespace phasor::ops

#endif  // PHASOR_OPS_NETWORK_LOWERINGS_H_
