// What the lowerings of several families of network layers share.

#ifndef PHASOR_OPS_NETWORK_LOWERINGS_H_
#define PHASOR_OPS_NETWORK_LOWERINGS_H_

#include <cstdint>

#include "phasor/ops/array_lowerings.h"

namespace phasor::ops {

// A float32 sum of this many products of differences of bytes stays below 2^24, and so is exact.
inline constexpr int64_t kExactByteProducts = 256;

// NumPy's `repeat`, as a view.
inline ir::Value RepeatEach(ir::Value x, int axis, int64_t times) {
  const ir::Value once = ir::Reshape(x, Splice(x.dims(), axis + 1, 0, {1}));
  const ir::Value all = ir::BroadcastTo(once, Splice(x.dims(), axis + 1, 0, {times}));
  return ir::Reshape(all, Splice(x.dims(), axis, 1, {all.dim(axis) * all.dim(axis + 1)}));
}

inline ir::Value SoftmaxOf(ir::Value x, int axis) {
  const ir::Value weights = ir::Map(Opcode::kExp, x - ir::Reduce(Opcode::kMax, x, {axis}));
  return weights * (1 / ir::Reduce(Opcode::kAdd, weights, {axis}));
}

inline int64_t CountOver(ir::Value x, DimSpan axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.dim(static_cast<int>(axis));
  return count;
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
