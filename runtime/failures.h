// The errors of a run, which the reference evaluator and the planned stages word alike.

#ifndef PHASOR_RUNTIME_FAILURES_H_
#define PHASOR_RUNTIME_FAILURES_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "phasor/graph/custom_kernel.h"
#include "phasor/graph/node.h"

namespace phasor {

absl::Status FailureAt(const Node* origin, std::string_view message,
                       absl::StatusCode code = absl::StatusCode::kInvalidArgument);

absl::Status IndexOutOfRange(const Node* origin, int64_t index, int64_t size);

// Lets a user's kernel fill the storage of `outputs`, and turns whatever it throws into an error.
absl::Status RunCustomKernel(const Node* origin, const CustomKernel& kernel,
                             absl::Span<const Tensor> inputs, absl::Span<const Tensor> outputs);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FAILURES_H_
