// Shape rules that several families share. See Inference for what a rule may claim.

#ifndef PHASOR_OPS_SHAPE_RULES_H_
#define PHASOR_OPS_SHAPE_RULES_H_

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

// `axis` counted from the start, if the rank is known and has such an axis.
std::optional<int> StaticAxis(const TensorShape& shape, int64_t axis);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SHAPE_RULES_H_
