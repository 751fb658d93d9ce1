// What passes over a program have in common.

#ifndef PHASOR_RUNTIME_REWRITE_H_
#define PHASOR_RUNTIME_REWRITE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "phasor/graph/primitive.h"

namespace phasor {

// For each value, how often the results, the effects and the values that they need use it.
std::vector<int> CountUses(const Program& program);

// Makes a new program of the values that are used. `rewrite` is given each of them in turn, with
// its old id and with operands that refer to `output`. It adds what is to stand for that value, and
// gives the new id.
using Rewriter = absl::FunctionRef<ValueId(Program& output, Primitive primitive, ValueId old_id)>;
Program Rewrite(const Program& program, Rewriter rewrite);

// The part of a program that `results` and `effects` need, in time that grows with that part alone.
// `replace` may change a copy of each primitive before its operands are followed. `origins`, if
// given, receives the old id of each new value.
Program Extract(const Program& program, absl::Span<const ValueId> results,
                absl::Span<const ValueId> effects,
                absl::FunctionRef<void(ValueId id, Primitive& primitive)> replace,
                std::vector<ValueId>* origins = nullptr);

Primitive ConstantOf(const Tensor& value, const Node* origin = nullptr);

// A View of all of `id`, in order, under these sizes.
Primitive ReshapeOf(const Program& program, ValueId id, DimSpan dims);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_REWRITE_H_
