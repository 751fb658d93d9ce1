#ifndef PHASOR_RUNTIME_FORM_STAGES_H_
#define PHASOR_RUNTIME_FORM_STAGES_H_

#include <vector>

#include "phasor/graph/primitive.h"
#include "phasor/runtime/stage.h"

namespace phasor {

// Decides which values exist in memory, and gives the stages that write them, each after those that
// it reads from. Views become strides, a stage is repeated for each piece of a concatenation that
// it reads, and a map joins the expression that uses it unless that would repeat real work.
//
// Each of the program's results becomes a value of its own, which stages write. For that, the
// program gains primitives.
std::vector<Stage> FormStages(Program& program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FORM_STAGES_H_
