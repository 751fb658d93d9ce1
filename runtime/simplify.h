// Rewrites that keep every value. None reassociates, and constants compare by their bits.

#ifndef PHASOR_RUNTIME_SIMPLIFY_H_
#define PHASOR_RUNTIME_SIMPLIFY_H_

#include "phasor/graph/primitive.h"

namespace phasor {

// Drops what is unused, merges what is repeated, composes views, and turns indexing by regular
// constants into views.
Program Simplify(const Program& program);

// Spells out reductions of a few elements as maps, which fuse with what follows, contracts a sum
// with a product that has no other use, and weaves a few columns by stacking and transposing them.
// These hide structure from other passes, so they come last.
Program PrepareMaps(const Program& program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_SIMPLIFY_H_
