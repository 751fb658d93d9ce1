#ifndef PHASOR_RUNTIME_SPLIT_FOLDS_H_
#define PHASOR_RUNTIME_SPLIT_FOLDS_H_

#include <vector>

#include "phasor/graph/primitive.h"
#include "phasor/runtime/stage.h"

namespace phasor {

// Makes each long reduction a fold of fixed chunks into partial totals, and a fold of those.
// Threads can then share it without changing a bit, and a float sum neither stalls nor drifts.
std::vector<Stage> SplitLongFolds(Program& program, std::vector<Stage> stages);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_SPLIT_FOLDS_H_
