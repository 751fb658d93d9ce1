// What the lowerings and shape rules of the structural and spectral families share.

#ifndef PHASOR_OPS_ARRAY_LOWERINGS_H_
#define PHASOR_OPS_ARRAY_LOWERINGS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"

namespace phasor::ops {

// `count` numbers from `first` on.
Dims Counting(int64_t count, int64_t first = 0);

// `dims` with `sizes` in the place of the `count` axes from `axis` on, or of as many as there are.
Dims Splice(DimSpan dims, int axis, int count, DimSpan sizes);

// The list `line` as a tensor of `rank` axes, in which it runs along `axis`.
ir::Value Along(ir::Value line, int axis, int rank);

// An operand of any integer type as int64. Unsigned values saturate.
ir::Value AsInt64(ir::Value value, std::string_view name);

// Whether `value` plainly follows from constants, so that asking for it ties no plan to a feed.
bool IsFixed(ir::Value value);

// An operand of one real number as a float64 scalar, without asking for its value.
ir::Value RealScalar(Lowering& op, int operand, std::string_view name, double omitted = 0);

// A table that was computed in float64, in the floating-point type of the attribute `dtype`.
ir::Value FinishTable(Lowering& op, ir::Value table);

// The shape rule of such a table, if it is a list as long as the first operand says.
TensorTypes InferList(Inference& op);

// In the order of kPadModes.
enum class PadMode : uint8_t { kConstant, kReflect, kSymmetric, kEdge, kWrap };
inline constexpr std::string_view kPadModes[] = {"constant", "reflect", "symmetric", "edge",
                                                 "wrap"};

// As NumPy's `pad`, with zeros for a constant. Negative amounts crop first.
ir::Value PadAxis(ir::Value x, int axis, int64_t before, int64_t after,
                  PadMode mode = PadMode::kConstant);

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

// The operand's elements if it is a literal of integers, and else none.
Dims KnownInts(const Inference& op, int operand);

// The shape whose sizes are the elements of an operand.
TensorShape ShapeNamedBy(const Inference& op, int operand);

// Unknown sizes on `rank` axes, or an unknown rank if `rank` is not a possible one.
TensorShape AnyOfRank(int64_t rank);

// The axes that an operand names, counted from the start, if they are known, in range and distinct.
std::optional<Dims> KnownAxes(const Inference& op, int operand, int rank);

// The same for one axis, which is `omitted` if the operand is left out.
std::optional<int> KnownAxis(const Inference& op, int operand, int rank, int64_t omitted = 0);

// The operand's one integer if it is a literal and a possible size, and else kUnknownSize.
int64_t KnownSize(const Inference& op, int operand);

// The type that two operands take together, if they mix.
inline DType MixedType(DType a, DType b) { return IsComplex(b) ? b : a; }

}  // namespace phasor::ops

#endif  // PHASOR_OPS_ARRAY_LOWERINGS_H_
