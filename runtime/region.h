// A region is a parallel loop over independent tiles, which runs a short list of stages on each.
// What only its own stages read stays in scratch of a tile's size. This one mechanism is all the
// fusion between stages: a stage joins its readers if they can be cut along the same axes, into
// tiles that fit the cache.

#ifndef PHASOR_RUNTIME_REGION_H_
#define PHASOR_RUNTIME_REGION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "phasor/graph/primitive.h"
#include "phasor/runtime/stage.h"

namespace phasor {

// An axis along which all the stages of a region move together.
struct TileAxis {
  int64_t extent = 1;
  int64_t tile_size = 1;
  absl::InlinedVector<int, 8> stage_axes;  // the free axis that it is, for each stage
};

struct Region {
  std::vector<int> stages;     // in the order in which they run
  std::vector<TileAxis> axes;  // outermost first; only those that are cut
  bool parallel = false;

  // The tile's extents for the stage at `position`.
  Dims TileExtents(const Stage& stage, size_t position) const;
};

struct Schedule {
  std::vector<Region> regions;
  // For each stage that did not join the first region to read from it, why not.
  std::vector<std::string_view> reasons;
};

// May split free axes of the stages.
Schedule FormRegions(const Program& program, std::vector<Stage>& stages);

// Chooses the size of a tile, drops the axes that are then left whole, and says if threads pay.
void ChooseTiles(const Program& program, absl::Span<const Stage> stages, Region& region);

// The multiple that all the stages of a region want their tiles to be of, along an axis.
int64_t GrainOf(const Program& program, absl::Span<const Stage> stages, const Region& region,
                const TileAxis& axis);

// What the whole stage reads and writes.
int64_t BytesMoved(const Program& program, const Stage& stage);

// A rough time for one core, in nanoseconds.
double CostOf(const Program& program, const Stage& stage);
// Below this cost, handing work to another thread takes longer than doing it.
inline constexpr double kParallelCost = 10e3;

}  // namespace phasor

#endif  // PHASOR_RUNTIME_REGION_H_
