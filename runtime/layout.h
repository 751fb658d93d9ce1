#ifndef PHASOR_RUNTIME_LAYOUT_H_
#define PHASOR_RUNTIME_LAYOUT_H_

#include "phasor/graph/primitive.h"

namespace phasor {

// A Conv has its channels last, so a network with them first has a transpose on each side of every
// one. This moves transposes down through the maps, reductions, paddings and concatenations that
// follow a Conv, until they cancel at the next. `program` must be simplified.
Program SinkTransposes(Program program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_LAYOUT_H_
