// Shape rules that several families share. See Inference for what a rule may claim.

#ifndef PHASOR_OPS_SHAPE_RULES_H_
#define PHASOR_OPS_SHAPE_RULES_H_

#include <cstdint>
#include <optional>

#include "phasor/graph/inference.h"

namespace phasor::ops {

// The type and shape of the first operand.
TensorTypes LikeFirstOperand(Inference& op);

// The broadcast of all operands. The type comes from the op's own lowering, tried on scalars, so
// that lowering must not ask for values.
TensorTypes Elementwise(Inference& op);

// Nothing if no sizes could make the two broadcast.
std::optional<TensorShape> BroadcastShapes(const TensorShape& a, const TensorShape& b);

// What is true of both shapes.
TensorShape CommonShape(const TensorShape& a, const TensorShape& b);

// `axis` counted from the start, if the rank is known and has such an axis.
std::optional<int> StaticAxis(const TensorShape& shape, int64_t axis);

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

#endif  // PHASOR_OPS_SHAPE_RULES_H_
