#include "phasor/runtime/region.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "phasor/runtime/step.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// What one core does in a nanosecond, roughly, with its data in cache.
constexpr double kFlopsPerNanosecond = 100;
constexpr double kBytesPerNanosecond = 100;

// Large work is cut into at least this many tiles, whatever the thread count, to share it evenly.
constexpr double kTilesForThreads = 8;
// A lone stage reuses nothing, and needs tiles only for threads to share.
constexpr int64_t kLoneStageTileBytes = 256 << 10;
// Cutting a row makes runs in memory short, which is worse than leaving the L1 cache.
constexpr int64_t kShortRunTileBytes = 256 << 10;

// Maps alone do so little for each element that they live on long runs of memory.
constexpr int64_t kStreamingGrain = 256;
// A map stage this many times smaller than another may be left with part of a vector.
constexpr int64_t kMinorRatio = 16;

// Row folds, and the maps on their totals, do best on whole vectors of rows. Tiles of so many rows
// also start on cache lines.
constexpr int64_t kRowsTogether = 16;

struct Footprint {
  int64_t bytes = 0;
  bool cuts_rows = false;  // a tile takes a part of each of several rows
};

// What a tile touches of the values that move along an axis.
Footprint FootprintAlong(const Program& program, absl::Span<const Stage> stages,
                         const Region& region, const TileAxis& axis) {
  Footprint footprint;
  absl::InlinedVector<ValueId, 16> counted;
  for (size_t position = 0; position < region.stages.size(); ++position) {
    const Stage& stage = stages[region.stages[position]];
    const Dims extents = region.TileExtents(stage, position);
    const auto count = [&](const Access& access) {
      const int own = axis.stage_axes[position];
      if (access.strides[own] == 0 || std::count(counted.begin(), counted.end(), access.value) > 0)
        return;
      counted.push_back(access.value);
      const int64_t elements = ElementsTouched(access, extents);
      footprint.bytes += elements * static_cast<int64_t>(SizeOf(program[access.value].dtype));
      footprint.cuts_rows |= std::abs(access.strides[own]) == 1 && elements > extents[own];
    };
    for (const Access& read : stage.reads) count(read);
    for (const Access& write : stage.writes) count(write);
  }
  return footprint;
}

}  // namespace

Dims Region::TileExtents(const Stage& stage, size_t position) const {
  Dims extents = stage.extents;
  for (const TileAxis& axis : axes) extents[axis.stage_axes[position]] = axis.tile_size;
  return extents;
}

int64_t BytesMoved(const Program& program, const Stage& stage) {
  constexpr int64_t kMostBytes = INT64_MAX / 2;
  int64_t bytes = 0;
  const auto count = [&](const Access& access) {
    const Primitive& value = program[access.value];
    const int64_t elements = std::min(ElementsTouched(access, stage.extents), value.num_elements());
    bytes = std::min(bytes + elements * static_cast<int64_t>(SizeOf(value.dtype)), kMostBytes);
  };
  for (const Access& read : stage.reads) count(read);
  for (const Access& write : stage.writes) count(write);
  return bytes;
}

double CostOf(const Program& program, const Stage& stage) {
  const double flops = stage.kind->flops ? stage.kind->flops(program, stage) : 0;
  return flops / kFlopsPerNanosecond +
         static_cast<double>(BytesMoved(program, stage)) / kBytesPerNanosecond;
}

int64_t GrainOf(const Program& program, absl::Span<const Stage> stages, const Region& region,
                const TileAxis& axis) {
  const auto size_of = [](const Stage& stage) {
    return stage.reads.empty() ? 0 : NumElements(stage.extents) * NumElements(stage.reads[0].inner);
  };
  int64_t largest = 0;
  bool only_maps = true;
  for (const int index : region.stages) {
    const Stage& stage = stages[index];
    only_maps &= !stage.terms.empty();
    largest = std::max(largest, stage.kind == &kMapStage ? size_of(stage) : 0);
  }
  int64_t grain = 1;
  for (size_t position = 0; position < region.stages.size() && grain < axis.extent; ++position) {
    const Stage& stage = stages[region.stages[position]];
    const bool is_minor = stage.kind == &kMapStage && size_of(stage) * kMinorRatio < largest;
    if (stage.kind->grain == nullptr || is_minor) continue;
    grain = std::lcm(grain, stage.kind->grain(program, stage, axis.stage_axes[position]));
  }
  return only_maps && grain > 1 ? kStreamingGrain : grain;
}

void ChooseTiles(const Program& program, absl::Span<const Stage> stages, Region& region) {
  double cost = 0;
  const bool is_lone = region.stages.size() == 1;
  const bool is_lone_map = is_lone && stages[region.stages[0]].kind == &kMapStage;
  int64_t wanted_bytes = is_lone ? kLoneStageTileBytes : 0;
  for (const int index : region.stages) {
    cost += CostOf(program, stages[index]);
    wanted_bytes = std::max(wanted_bytes, stages[index].kind->tile_bytes);
  }
  const double wanted_tiles = std::min(kTilesForThreads, 2 * cost / kParallelCost);

  // Outer axes are cut first, and inner ones only while tiles are still too large or too few.
  for (TileAxis& axis : region.axes) axis.tile_size = axis.extent;
  int64_t tiles = 1;
  int num_cut = 0;
  for (TileAxis& axis : region.axes) {
    if (num_cut == Step::kMostAxes) break;
    const Footprint footprint = FootprintAlong(program, stages, region, axis);
    const int64_t limit = std::max(wanted_bytes, footprint.cuts_rows ? kShortRunTileBytes : 0);
    // The last cut was rounded up, which is no reason to shorten a map's runs by another.
    int64_t parts = CeilDiv(footprint.bytes, is_lone_map && num_cut > 0 ? 2 * limit : limit);
    if (cost >= kParallelCost && static_cast<double>(tiles) < wanted_tiles) {
      // An even count, as most machines have one of cores.
      parts = std::max(parts, RoundUp(CeilDiv(static_cast<int64_t>(wanted_tiles), tiles), 2));
    }
    if (parts <= 1) continue;
    int64_t grain = GrainOf(program, stages, region, axis);
    if (grain == 1 && (is_lone_map || wanted_bytes == kMapStage.tile_bytes) &&
        parts > 2 * kTilesForThreads && axis.extent / parts > kRowsTogether / 2)
      grain = kRowsTogether;
    axis.tile_size = std::min(RoundUp(CeilDiv(axis.extent, parts), grain), axis.extent);
    tiles *= CeilDiv(axis.extent, axis.tile_size);
    if (axis.tile_size < axis.extent) ++num_cut;
  }
  std::erase_if(region.axes, [](const TileAxis& axis) { return axis.tile_size == axis.extent; });
  region.parallel = cost >= kParallelCost && tiles > 1;
}

}  // namespace phasor
