// A transform over several axes passes whole arrays from region to region, and its time then goes
// to memory. These passes make that cheaper. They only rename values and change strides.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "phasor/graph/primitive.h"
#include "phasor/runtime/fft_stage.h"
#include "phasor/runtime/region.h"
#include "phasor/runtime/stage.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

struct Use {
  const Region* region;
  size_t position;  // in the region
  Stage* stage;
  Access* access;
  bool writes;
};

class Layout {
 public:
  Layout(Program& program, std::vector<Stage>& stages, const Schedule& schedule)
      : program_(program),
        stages_(stages),
        schedule_(schedule),
        uses_(program.size()),
        is_result_(program.size()) {
    for (const Region& region : schedule.regions) {
      for (size_t position = 0; position < region.stages.size(); ++position) {
        Stage& stage = stages[region.stages[position]];
        for (Access& read : stage.reads) {
          uses_[read.value].push_back({&region, position, &stage, &read, false});
        }
        for (Access& write : stage.writes) {
          uses_[write.value].push_back({&region, position, &stage, &write, true});
        }
      }
    }
    for (const ValueId result : program.results) is_result_[result] = true;
  }

  // Where a region is the last to read what a transform needs, and writes something of the same
  // layout, the two become one value. Going backwards lets a result's buffer hold a whole chain.
  void WorkInPlace() {
    std::vector<ValueId> homes(uses_.size());
    for (ValueId id = 0; id < std::ssize(homes); ++id) homes[id] = id;
    std::vector<bool> taken(uses_.size());
    ForEachFftInput([&](ValueId id, const Region& region) {
      if (!IsIntermediate(id) || homes[id] != id || uses_[id].back().region != &region) return;
      for (const int index : region.stages) {
        const ValueId next = stages_[index].writes[0].value;
        if (taken[next] || !CanOverwrite(next, id)) continue;
        taken[next] = true;
        homes[id] = homes[next];
        return;
      }
    });
    for (ValueId id = 0; id < std::ssize(homes); ++id) {
      if (homes[id] != id) Rename(id, homes[id]);
    }
  }

  // Makes the rows of a value whole cache lines, if its columns are transformed. A real transform
  // leaves rows such as 513 values, in which nearly every vector would straddle two lines.
  void PadRows() {
    ForEachFftInput([&](ValueId id, const Region& /*region*/) { PadRowsOf(id); });
  }

 private:
  template <typename Visit>
  void ForEachFftInput(const Visit& visit) {
    for (auto region = schedule_.regions.rbegin(); region != schedule_.regions.rend(); ++region) {
      for (const int index : region->stages) {
        if (stages_[index].kind == &kFftStage) visit(stages_[index].reads[0].value, *region);
      }
    }
  }

  // Whether one region writes it for another, and nobody else sees it.
  bool IsIntermediate(ValueId id) const {
    if (id >= std::ssize(uses_) || uses_[id].empty() || is_result_[id]) return false;
    return uses_[id].front().writes && uses_[id].front().region != uses_[id].back().region;
  }

  // Whether each tile writes `next` just where it has finished reading `old`.
  bool CanOverwrite(ValueId next, ValueId old) const {
    const Use& write = uses_[next].front();
    const auto writers = std::count_if(uses_[next].begin(), uses_[next].end(),
                                       [](const Use& use) { return use.writes; });
    if (writers != 1 || !(is_result_[next] || IsIntermediate(next)) ||
        program_[next].dtype != program_[old].dtype ||
        program_[next].num_elements() != program_[old].num_elements()) {
      return false;
    }
    return std::all_of(uses_[old].begin(), uses_[old].end(), [&](const Use& use) {
      if (use.region != uses_[old].back().region) return true;
      if (use.region != write.region || use.writes || use.position > write.position) return false;
      if (use.position == write.position) {
        return use.stage->kind == &kFftStage && use.access->offset == write.access->offset &&
               use.access->strides == write.access->strides;
      }
      return std::all_of(
          use.region->axes.begin(), use.region->axes.end(), [&](const TileAxis& axis) {
            const int read_axis = axis.stage_axes[use.position];
            const int write_axis = axis.stage_axes[write.position];
            return use.access->strides[read_axis] == write.access->strides[write_axis] &&
                   OwnsDigit(*use.stage, *use.access, read_axis) &&
                   OwnsDigit(*write.stage, *write.access, write_axis);
          });
    });
  }

  void Rename(ValueId from, ValueId to) {
    for (const Use& use : uses_[from]) use.access->value = to;
    uses_[to].insert(uses_[to].begin(), uses_[from].begin(), uses_[from].end());
    uses_[from].clear();
  }

  void PadRowsOf(ValueId id) {
    // Shorter rows would grow by too much, and are better merged into longer runs.
    constexpr int64_t kShortestRowBytes = 512;
    if (!IsIntermediate(id)) return;
    const auto size = static_cast<int64_t>(SizeOf(program_[id].dtype));
    const int64_t row = program_[id].dims.back();
    const int64_t pitch = RoundUp(row * size, kAlignment) / size;
    const auto crosses_rows = [](const Use& use) {
      return use.stage->kind == &kFftStage && use.access->strides.back() != 1;
    };
    const auto keeps_to_rows = [&](const Use& use) {
      const Dims sizes = use.stage->SizesOf(*use.access);
      int64_t last = use.access->offset % row;
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const int64_t stride = use.access->strides[axis];
        if (stride % row != 0) last += stride < 0 ? row : stride * (sizes[axis] - 1);
      }
      return last < row && (use.stage->kind == &kFftStage || use.stage->kind == &kMapStage);
    };
    if (pitch == row || row * size < kShortestRowBytes ||
        std::none_of(uses_[id].begin(), uses_[id].end(), crosses_rows) ||
        !std::all_of(uses_[id].begin(), uses_[id].end(), keeps_to_rows)) {
      return;
    }
    Primitive padded = program_[id];
    padded.dims.back() = pitch;
    const ValueId padded_id = program_.Add(std::move(padded));
    const auto widen = [&](int64_t& number) { number += number / row * (pitch - row); };
    for (const Use& use : uses_[id]) {
      use.access->value = padded_id;
      widen(use.access->offset);
      for (int64_t& stride : use.access->strides) widen(stride);
    }
  }

  Program& program_;
  std::vector<Stage>& stages_;
  const Schedule& schedule_;
  std::vector<std::vector<Use>> uses_;  // of each value, in the order of the run
  std::vector<bool> is_result_;
};

}  // namespace

void LayOutFftValues(Program& program, std::vector<Stage>& stages, const Schedule& schedule) {
  const auto is_fft = [](const Stage& stage) { return stage.kind == &kFftStage; };
  if (std::none_of(stages.begin(), stages.end(), is_fft)) return;
  Layout layout(program, stages, schedule);
  layout.WorkInPlace();
  layout.PadRows();
}

}  // namespace phasor
