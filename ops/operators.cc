#include "phasor/ops/operators.h"

#include "phasor/graph/graph.h"
#include "phasor/ops/math_ops.h"

namespace phasor::ops {

Output BuildOperator(std::string_view op, absl::Span<const Input> operands) {
  const auto depth = [](const Input& operand) {
    return operand.output() == nullptr ? -1 : operand.output()->scope().graph()->depth();
  };
  const Input& host = depth(operands.back()) > depth(operands[0]) ? operands.back() : operands[0];
  if (host.output() != nullptr)
    return Build({host.output()->scope(), host.location()}, op, operands);
  const Scope failed = Scope::NewRootScope();
  failed.UpdateStatus(absl::InvalidArgumentError("an operator needs an Output on one side"));
  return {failed, {}};
}

}  // namespace phasor::ops

namespace phasor {

Output operator+(const Input& x, const Input& y) { return ops::BuildOperator("Add", {x, y}); }
Output operator-(const Input& x, const Input& y) { return ops::BuildOperator("Sub", {x, y}); }
Output operator*(const Input& x, const Input& y) { return ops::BuildOperator("Mul", {x, y}); }
Output operator/(const Input& x, const Input& y) { return ops::BuildOperator("Div", {x, y}); }
Output operator-(const Input& x) { return ops::BuildOperator("Neg", {x}); }

}  // namespace phasor
