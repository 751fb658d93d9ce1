// The stages of an Fft primitive. Every axis but the transformed one is free.

#ifndef PHASOR_RUNTIME_FFT_STAGE_H_
#define PHASOR_RUNTIME_FFT_STAGE_H_

#include <cstdint>
#include <vector>

#include "phasor/graph/primitive.h"
#include "phasor/runtime/region.h"
#include "phasor/runtime/stage.h"

namespace phasor {

// A smaller value is probably in the last-level cache, with the others of its run.
inline constexpr int64_t kMainMemoryBytes = 8 << 20;

// The first half of a long transform. Its last free axis numbers the lines for their twiddles: see
// FftSpec::twisted.
extern const StageKind kTwistedFftStage;

// Turns each transform of lines that overflow the caches into two batches of short ones, by
// the four-step method, so that tiles and threads apply.
std::vector<Stage> SplitLongFfts(Program& program, std::vector<Stage> stages);

// Lets transforms work in place between regions, in a result's own buffer if they can, and aligns
// the rows of the values that they pass on. Also gives them errands: further reads, of two inner
// axes, which are only prefetched, for the other stages of their region.
void LayOutFftValues(Program& program, std::vector<Stage>& stages, const Schedule& schedule);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FFT_STAGE_H_
