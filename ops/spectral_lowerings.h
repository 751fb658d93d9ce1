// What the lowerings of the FFT, short-time and signal families share.

#ifndef PHASOR_OPS_SPECTRAL_LOWERINGS_H_
#define PHASOR_OPS_SPECTRAL_LOWERINGS_H_

#include <cstdint>
#include <string_view>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"

namespace phasor::ops {

// A transform over distinct `axes`, with one of `lengths` for each. The real axis of a real
// transform is the last one named, and there must be one.
ir::Value Transform(ir::Value x, prim::Fft::Kind kind, DimSpan axes, DimSpan lengths,
                    double scale = 1);

// The factor that the attribute `norm` puts on a transform of so many points.
double NormScale(Lowering& op, bool inverse, double points);

// A window of `length` in float64: the sum over k of weights[k] cos(2 pi k i / period).
ir::Value CosineSum(ir::Builder& builder, int64_t length, int64_t period,
                    absl::Span<const double> weights);
inline constexpr double kHann[] = {0.5, -0.5};

// An operand of one real number as a float64 scalar, without asking for its value.
ir::Value RealScalar(Lowering& op, int operand, std::string_view name, double omitted = 0);

// A table that was computed in float64, in the floating-point type of the attribute `dtype`.
ir::Value FinishTable(Lowering& op, ir::Value table);

// The shape rule of such a table, if it is a list as long as the first operand says.
TensorTypes InferList(Inference& op);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SPECTRAL_LOWERINGS_H_
