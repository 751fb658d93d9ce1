#ifndef PHASOR_RUNTIME_FOLD_CONSTANTS_H_
#define PHASOR_RUNTIME_FOLD_CONSTANTS_H_

#include "absl/status/statusor.h"
#include "phasor/graph/primitive.h"

namespace phasor {

// Computes now, with the kernels that a run would use, what follows from constants alone, unless it
// is far larger than they are. Large results are shared with other plans that need the same.
// Adds to `grown_bytes` the results that are not weights but tables, which may differ for each
// shape.
absl::StatusOr<Program> FoldConstants(Program program, size_t& grown_bytes);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FOLD_CONSTANTS_H_
