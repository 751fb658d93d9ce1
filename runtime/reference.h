// The oracle for every fast path: plain loops over unsimplified primitives, each computed in long
// double and rounded to its type. Integers are exact.

#ifndef PHASOR_RUNTIME_REFERENCE_H_
#define PHASOR_RUNTIME_REFERENCE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/primitive.h"

namespace phasor {

// Gives the program's results, which may share storage with its parameters and constants. Gives up
// once `should_stop`, which it asks before each primitive, says so.
absl::StatusOr<std::vector<Tensor>> EvaluateReference(
    const Program& program, absl::Span<const Tensor> parameters, uint64_t run_count = 0,
    const std::function<bool()>& should_stop = nullptr);

// One element of a Map. `from` is the type of its last operand, and `to` that of its result.
Number ReferenceMap(Opcode opcode, DType from, DType to, absl::Span<const Number> operands);

// The unscaled transform of one line, on KissFFT.
std::vector<Number> ReferenceFft(const std::vector<Number>& line, bool inverse);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_REFERENCE_H_
