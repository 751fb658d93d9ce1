#include "phasor/runtime/step.h"

#include "phasor/runtime/lookahead.h"
#include "phasor/runtime/plan.h"
#include "phasor/runtime/thread_pool.h"

namespace phasor {
namespace {

// Small graphs are all overhead, so a step of one tile has a version without the arithmetic.
template <bool kTiled>
void RunTile(const Step& step, int64_t tile, std::byte* const* bases, std::byte* scratch,
             RunState& run) {
  int64_t corner[Step::kMostAxes] = {};
  int variant = 0;
  for (size_t i = kTiled ? step.axes.size() : 0; i-- > 0;) {
    const Step::Axis& axis = step.axes[i];
    const int64_t index = i == 0 ? tile : tile % axis.tiles;
    if (i > 0) tile /= axis.tiles;
    corner[i] = index * axis.tile_size;
    if (index == axis.tiles - 1) variant += axis.short_bit;
  }
  const auto locate = [&](const Step::Address& address) {
    const std::byte* base = address.base == Step::Address::kScratch ? scratch : nullptr;
    if (address.base >= 0) base = bases[address.base];
    intptr_t place = reinterpret_cast<intptr_t>(base) + address.offset;
    for (int i = 0; kTiled && i < Step::kMostAxes; ++i) place += corner[i] * address.strides[i];
    return reinterpret_cast<std::byte*>(place);  // NOLINT(performance-no-int-to-ptr)
  };

  Lookahead lookahead;
  for (size_t i = 0; kTiled && i < step.streams.size(); ++i) {
    lookahead.Add(locate(step.streams[i].address), step.streams[i].bytes_per_pause);
  }
  auto** const data = reinterpret_cast<std::byte**>(scratch);
  for (const Step::Call& call : step.calls) {
    std::byte** pointer = data;
    for (const Step::Address& address : call.operands) *pointer++ = locate(address);
    call.tasks[variant]->Run({data, scratch + call.workspace_offset, run, call.region_axes.data(),
                              corner, kTiled && !step.streams.empty() ? &lookahead : nullptr});
  }
}

}  // namespace

void Step::Run(std::byte* const* bases, RunState& run) const {
  std::byte* const scratch = bases[Plan::kWorkspaceBase] + scratch_offset;
  if (num_tiles == 1) return RunTile<false>(*this, 0, bases, scratch, run);
  if (parallel && run.pool != nullptr) {
    return run.pool->ForEach(num_tiles, [&](int thread, int64_t tile) {
      if (!run.ShouldStop())
        RunTile<true>(*this, tile, bases, scratch + thread * scratch_bytes, run);
    });
  }
  for (int64_t tile = 0; tile < num_tiles && !run.ShouldStop(); ++tile) {
    RunTile<true>(*this, tile, bases, scratch, run);
  }
}

}  // namespace phasor
