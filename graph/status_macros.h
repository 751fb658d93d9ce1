// Early returns on errors, for Phasor's own sources. No public header includes this one.

#ifndef PHASOR_GRAPH_STATUS_MACROS_H_
#define PHASOR_GRAPH_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define PHASOR_RETURN_IF_ERROR(expression)                                                    \
  do {                                                                                        \
    if (absl::Status phasor_status = (expression); !phasor_status.ok()) return phasor_status; \
  } while (false)

// `target` may be a declaration.
#define PHASOR_ASSIGN_OR_RETURN(target, expression) \
  PHASOR_ASSIGN_THROUGH(PHASOR_JOIN(phasor_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define PHASOR_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                             \
  if (!result.ok()) return std::move(result).status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define PHASOR_JOIN(a, b) PHASOR_JOIN_TOKENS(a, b)
#define PHASOR_JOIN_TOKENS(a, b) a##b

#endif  // PHASOR_GRAPH_STATUS_MACROS_H_
