#include "phasor/runtime/lookahead.h"

#include <algorithm>

namespace phasor {
namespace {

// A lone stage goes through its tile once, and looks this far ahead. Others look one tile ahead.
constexpr int64_t kDistance = 4096;
// Longer bursts overflow the queue of cache misses, and then wait as a load would.
constexpr int64_t kLongestBurst = 16 << 10;

}  // namespace

void AddStreams(const Region& region, absl::Span<const Stage> stages, const Program& program,
                Step& step) {
  int64_t pauses = 0;
  for (const Step::Call& call : step.calls) pauses += call.tasks[0]->pauses;
  if (region.axes.empty() || pauses == 0) return;

  absl::InlinedVector<ValueId, Lookahead::kMostStreams> streamed;
  int64_t bytes_per_tile = 0;
  for (size_t position = 0; position < region.stages.size(); ++position) {
    const Stage& stage = stages[region.stages[position]];
    const Dims extents = region.TileExtents(stage, position);
    const Step::Address* address = step.calls[position].operands.data();
    const auto consider = [&](const Access& access) {
      Step::Stream stream{*address++};
      const Primitive& value = program[access.value];
      const int64_t bytes =
          ElementsTouched(access, extents) * static_cast<int64_t>(SizeOf(value.dtype));
      const bool tiles_adjoin =
          stream.address.strides[region.axes.size() - 1] * region.axes.back().tile_size == bytes;
      if (!tiles_adjoin || value.Is<prim::Iota>() || bytes < pauses ||
          streamed.size() == Lookahead::kMostStreams ||
          std::count(streamed.begin(), streamed.end(), access.value) > 0) {
        return;
      }
      stream.address.offset += region.stages.size() == 1 ? std::min(bytes, kDistance) : bytes;
      stream.bytes_per_pause = CeilDiv(bytes, pauses);
      step.streams.push_back(stream);
      streamed.push_back(access.value);
      bytes_per_tile += bytes;
    };
    for (const Access& read : stage.reads) consider(read);
    if (step.calls[position].tasks[0]->streams_result) continue;
    for (const Access& write : stage.writes) consider(write);
  }
  if (bytes_per_tile * step.num_tiles < kSmallestStreamedBytes ||
      bytes_per_tile / pauses > kLongestBurst) {
    step.streams.clear();
  }
}

}  // namespace phasor
