// What the planner needs of map stages beyond `kMapStage`. A stage that computes a Map or a View is
// described as reading that same value, which the planner then replaces by its definition.

#ifndef PHASOR_RUNTIME_MAP_STAGE_H_
#define PHASOR_RUNTIME_MAP_STAGE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "phasor/runtime/stage.h"

namespace phasor {

// The longest expression. Its registers must share the L1 cache.
inline constexpr size_t kMostTerms = 96;

// The stage that copies one operand of an Assemble to its place.
Stage DescribePiece(const Program& program, ValueId assemble, size_t piece);

// A stage for each piece that `read` touches of an Assemble, which reads that piece in its place.
// None if the pieces do not part along the stage's free axes, or would leave only short runs.
std::vector<Stage> CutAlongPieces(const Program& program, const Stage& stage, int read);

// As Stage::SplitAxis, for the inner axis of this number.
void SplitFoldedAxis(Stage& stage, int axis, int64_t size);

// The read that touches the most elements in a tile, whose layout the loops should follow.
size_t LeadingRead(const Stage& stage, DimSpan extents);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_MAP_STAGE_H_
