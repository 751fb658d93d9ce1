// What the overloaded operators of C++ and Python share.

#ifndef PHASOR_OPS_OPERATORS_H_
#define PHASOR_OPS_OPERATORS_H_

#include <string_view>

#include "absl/types/span.h"
#include "phasor/graph/input.h"

namespace phasor::ops {

// Of one or two operands. It builds in the scope of the first Output, or in that of the second if
// that lies deeper within the body of an If or a Loop.
Output BuildOperator(std::string_view op, absl::Span<const Input> operands);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_OPERATORS_H_
