// A transform over several axes passes whole arrays from region to region, and its time then goes
// to memory. These passes make that cheaper. None changes what a stage computes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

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
      : program_(program), stages_(stages), schedule_(schedule), is_result_(program.size()) {
    for (const ValueId result : program.results) is_result_[result] = true;
  }

  // Where a region is the last to read what a transform needs, and writes something of the same
  // layout, the two become one value. Going backwards lets a result's buffer hold a whole chain.
  void WorkInPlace() {
    FindUses();
    std::vector<ValueId> homes(uses_.size());
    for (ValueId id = 0; id < std::ssize(homes); ++id) homes[id] = id;
    std::vector<bool> taken(uses_.size());
    ForEachFftInput([&](ValueId id, const Region& region) {
      if (!IsIntermediate(id) || homes[id] != id || uses_[id].back().region != &region) return;
      // A Loop or a Call tells its writes apart by the Results that they name.
      if (program_[id].Is<prim::Result>()) return;
      for (const int index : region.stages) {
        const ValueId next = stages_[index].writes[0].value;
        if (taken[next] || !CanOverwrite(next, id)) continue;
        taken[next] = true;
        homes[id] = homes[next];
        return;
      }
    });
    for (ValueId id = 0; id < std::ssize(homes); ++id) {
      for (const Use& use : uses_[id]) use.access->value = homes[id];
    }
  }

  // Makes the rows of a value whole cache lines, if its columns are transformed. A real transform
  // leaves rows such as 513 values, in which nearly every vector would straddle two lines.
  void PadRows() {
    FindUses();
    std::vector<bool> tried(uses_.size());
    ForEachFftInput([&](ValueId id, const Region& /*region*/) {
      if (id >= std::ssize(tried) || tried[id]) return;
      tried[id] = true;
      PadRowsOf(id);
    });
  }

  // A map waits for memory and does little else, and a transform between maps is all arithmetic.
  // So the transform prefetches for them, on each side where it has nothing of its own to fetch.
  void GiveErrands() {
    FindUses();
    std::vector<std::pair<int, Access>> errands;
    for (const Region& region : schedule_.regions) {
      if (region.stages.size() > 1 && !region.axes.empty()) GiveErrandsIn(region, errands);
    }
    for (auto& [stage, errand] : errands) stages_[stage].reads.push_back(std::move(errand));
  }

 private:
  void FindUses() {
    uses_.assign(program_.size(), {});
    is_result_.resize(program_.size());
    for (const Region& region : schedule_.regions) {
      for (size_t position = 0; position < region.stages.size(); ++position) {
        Stage& stage = stages_[region.stages[position]];
        for (Access& read : stage.reads) {
          uses_[read.value].push_back({&region, position, &stage, &read, false});
        }
        for (Access& write : stage.writes) {
          uses_[write.value].push_back({&region, position, &stage, &write, true});
        }
      }
    }
  }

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
    const bool has_other_writer = uses_[next].size() > 1 && uses_[next][1].writes;
    if (has_other_writer || !(is_result_[next] || IsIntermediate(next)) ||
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

  // What a tile touches through an access of another stage, as a read for the stage at `position`:
  // this tile's share if that stage comes later, or else the next tile's.
  std::optional<Access> AsErrand(const Use& use, size_t position) const {
    const Region& region = *use.region;
    const Access& access = *use.access;
    const Dims extents = region.TileExtents(*use.stage, use.position);
    std::vector<LoopAxis> axes;
    for (size_t i = 0; i < access.strides.size(); ++i) {
      const int64_t size = i < extents.size() ? extents[i] : access.inner[i - extents.size()];
      if (access.strides[i] != 0) axes.push_back({size, {access.strides[i]}});
    }
    std::sort(axes.begin(), axes.end(),
              [](const LoopAxis& a, const LoopAxis& b) { return a.strides[0] > b.strides[0]; });
    axes = MergeAxes(std::move(axes));
    const LoopAxis run = TakeLast(axes, 1);
    const LoopAxis rows = TakeLast(axes, 1);
    if (!axes.empty() || run.strides[0] != 1) return std::nullopt;

    Access errand = {access.value,
                     access.offset,
                     Dims(stages_[region.stages[position]].num_free()),
                     {rows.size, run.size}};
    for (const TileAxis& axis : region.axes) {
      errand.strides[axis.stage_axes[position]] = access.strides[axis.stage_axes[use.position]];
    }
    const TileAxis& fastest = region.axes.back();
    if (use.position < position) {
      errand.offset += fastest.tile_size * errand.strides[fastest.stage_axes[position]];
    }
    errand.strides.insert(errand.strides.end(), {rows.strides[0], 1});
    return errand;
  }

  // Whether the value has its place in memory by the time the region starts.
  bool IsPlaced(ValueId id, const Region& region) const {
    return is_result_[id] || program_[id].Is<prim::Parameter>() ||
           program_[id].Is<prim::Constant>() ||
           (uses_[id].front().writes && uses_[id].front().region != &region);
  }

  void GiveErrandsIn(const Region& region, std::vector<std::pair<int, Access>>& errands) {
    std::vector<Use> wanted;
    for (size_t position = 0; position < region.stages.size(); ++position) {
      Stage& stage = stages_[region.stages[position]];
      const auto consider = [&](Access& access) {
        const bool fetches_itself = stage.kind == &kFftStage && access.strides.back() == 1;
        const auto same = [&](const Use& use) { return use.access->value == access.value; };
        if (IsPlaced(access.value, region) &&
            program_[access.value].byte_size() >= kMainMemoryBytes && !fetches_itself &&
            std::none_of(wanted.begin(), wanted.end(), same)) {
          wanted.push_back({&region, position, &stage, &access});
        }
      };
      std::for_each(stage.reads.begin(), stage.reads.end(), consider);
      std::for_each(stage.writes.begin(), stage.writes.end(), consider);
    }
    for (size_t position = 0; position < region.stages.size(); ++position) {
      const Stage& stage = stages_[region.stages[position]];
      if (stage.kind != &kFftStage) continue;
      int idle_sides =
          !IsPlaced(stage.reads[0].value, region) + !IsPlaced(stage.writes[0].value, region);
      for (auto use = wanted.begin(); use != wanted.end() && idle_sides > 0;) {
        std::optional<Access> errand =
            use->position == position ? std::nullopt : AsErrand(*use, position);
        use = errand ? wanted.erase(use) : use + 1;
        if (!errand) continue;
        errands.emplace_back(region.stages[position], *std::move(errand));
        --idle_sides;
      }
    }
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
  layout.GiveErrands();
}

}  // namespace phasor
