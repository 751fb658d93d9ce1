// A complex sum lowers to the sums of its two parts, which would each make a strided pass. Summing
// the interleaved parts as an array of reals takes one dense pass.

#ifndef PHASOR_RUNTIME_COMPLEX_SUMS_H_
#define PHASOR_RUNTIME_COMPLEX_SUMS_H_

#include "phasor/graph/primitive.h"
#include "phasor/runtime/stage.h"

namespace phasor {

// Gives such pairs as one complex Reduce.
Program JoinComplexSums(Program program);

extern const StageKind kComplexSumStage;

}  // namespace phasor

#endif  // PHASOR_RUNTIME_COMPLEX_SUMS_H_
