#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "phasor/runtime/region.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// What a region's own values may take of an L2 cache of 1 MiB, beside what streams through it.
constexpr int64_t kCacheBytes = 768 << 10;
// Bounds the time that joining takes, which is quadratic in this.
constexpr size_t kMostStages = 24;
// Fusion must not leave large work in fewer tiles than this, or than it could have had.
constexpr int64_t kEnoughTiles = 4;
// A stage this many times cheaper than a region has no say in how that region walks memory.
constexpr double kMinorCostRatio = 8;

// The size of the inner part, if an axis can be split where element numbers pass `boundary`.
std::optional<int64_t> SplitAt(int64_t stride, int64_t extent, int64_t boundary) {
  if (stride <= 0 || boundary <= stride || boundary % stride != 0) return std::nullopt;
  const int64_t size = boundary / stride;
  return size < extent && extent % size == 0 ? std::optional(size) : std::nullopt;
}

// Works back from the last stage, so a stage's turn comes when all its readers have their regions.
// Until the end, regions and their stages are listed last first.
class RegionFormer {
 public:
  RegionFormer(const Program& program, std::vector<Stage>& stages)
      : program_(program), stages_(stages), first_reader_(program.size(), -1) {
    schedule_.reasons.resize(stages.size());
  }

  Schedule Run() && {
    for (int index = static_cast<int>(stages_.size()); index-- > 0;) Place(index);
    std::reverse(schedule_.regions.begin(), schedule_.regions.end());
    for (Region& region : schedule_.regions) {
      std::reverse(region.stages.begin(), region.stages.end());
      for (TileAxis& axis : region.axes)
        std::reverse(axis.stage_axes.begin(), axis.stage_axes.end());
      ChooseTiles(program_, stages_, region);
    }
    return std::move(schedule_);
  }

 private:
  // A read of the joining stage's value, by the stage at `position` in the region.
  struct Reader {
    size_t position;
    size_t read;
  };

  void Place(int index) {
    // Joining the first region that reads from it keeps it ahead of all the others.
    int home = -1;
    for (const Access& write : stages_[index].writes)
      home = std::max(home, first_reader_[write.value]);
    const double cost = CostOf(program_, stages_[index]);
    if (home >= 0) {
      schedule_.reasons[index] = MustKeepItsTurn(stages_[index], home)
                                     ? "it must run in its turn"
                                     : Join(schedule_.regions[home], costs_[home], index, cost);
    }
    if (home < 0 || !schedule_.reasons[index].empty()) {
      if (!JoinSibling(index, cost)) {
        schedule_.regions.push_back(Alone(index));
        costs_.push_back(0);
      }
      home = static_cast<int>(schedule_.regions.size()) - 1;
    }
    costs_[home] += cost;
    if (MayRunUsersCode(stages_[index]))
      first_with_users_code_ = std::max(first_with_users_code_, home);
    for (const Access& read : stages_[index].reads) {
      first_reader_[read.value] = std::max(first_reader_[read.value], home);
    }
  }

  static bool MayRunUsersCode(const Stage& stage) {
    return stage.kind == &kCallStage || stage.kind == &kLoopStage;
  }

  // Joining `home` would put it after stages that may have it as a control input.
  bool MustKeepItsTurn(const Stage& stage, int home) const {
    const bool may_fail =
        stage.kind == &kLoopStage || stage.kind == &kGatherStage || stage.kind == &kScatterStage;
    return stage.kind == &kCheckStage || stage.kind == &kCallStage ||
           (may_fail && home <= first_with_users_code_);
  }

  // Maps that read the same value, such as its real and imaginary parts or the pieces of its roll,
  // run side by side if they can be cut alike. That value's stage can then join them all.
  bool JoinSibling(int index, double cost) {
    const Stage& stage = stages_[index];
    const int last = static_cast<int>(schedule_.regions.size()) - 1;
    if (last < 0 || stage.kind != &kMapStage || first_reader_[stage.writes[0].value] == last) {
      return false;
    }
    Region& region = schedule_.regions[last];
    const Stage& sibling = stages_[region.stages.back()];
    if (sibling.kind != &kMapStage || region.stages.size() >= kMostStages / 2) return false;
    for (const Access& read : stage.reads) {
      const auto* shared =
          std::find_if(sibling.reads.begin(), sibling.reads.end(),
                       [&](const Access& other) { return other.value == read.value; });
      if (shared == sibling.reads.end() || program_[read.value].operands.empty() ||
          NumElements(stage.SizesOf(read)) > program_[read.value].num_elements()) {
        continue;
      }
      Region joined{region.stages};
      joined.stages.push_back(index);
      for (const TileAxis& axis : region.axes) {
        const int64_t stride = shared->strides[axis.stage_axes.back()];
        const int own = stage.FindAxis(read, axis.extent, stride);
        // Without its outer axes a region would walk memory in short runs.
        if (own < 0 || !OwnsDigit(stage, read, own)) break;
        joined.axes.push_back(axis);
        joined.axes.back().stage_axes.push_back(own);
      }
      if (!FitsCache(joined) || !KeepsEnoughTiles(joined, region, costs_[last], index, cost))
        continue;
      region = std::move(joined);
      return true;
    }
    return false;
  }

  Region Alone(int index) const {
    const Stage& stage = stages_[index];
    Region region{{index}};
    for (int axis = 0; axis < stage.num_free(); ++axis) {
      if (stage.extents[axis] > 1) region.axes.push_back({stage.extents[axis], 1, {axis}});
    }
    const Dims& strides = stage.writes[0].strides;
    std::sort(region.axes.begin(), region.axes.end(), [&](const TileAxis& a, const TileAxis& b) {
      return strides[a.stage_axes[0]] > strides[b.stage_axes[0]];
    });
    return region;
  }

  // Gives the reason if it cannot.
  std::string_view Join(Region& region, double region_cost, int index, double cost) {
    if (region.stages.size() == kMostStages) return "its reader's region is full";
    Stage& stage = stages_[index];
    std::vector<Reader> readers;
    for (size_t position = 0; position < region.stages.size(); ++position) {
      const auto& reads = stages_[region.stages[position]].reads;
      for (size_t read = 0; read < reads.size(); ++read) {
        if (reads[read].value == stage.writes[0].value) readers.push_back({position, read});
      }
    }
    while (!readers.empty() && AlignOnce(region, readers[0], stage)) {
    }

    Region joined{region.stages};
    joined.stages.push_back(index);
    bool loses_outer_axis = false;
    bool lost_axis = false;
    for (const TileAxis& axis : region.axes) {
      const int own = MatchingAxis(region, axis, readers, stage);
      lost_axis |= own < 0;
      if (own < 0) continue;
      loses_outer_axis |= lost_axis;
      joined.axes.push_back(axis);
      joined.axes.back().stage_axes.push_back(own);
    }

    // A piece is judged by the whole that it is a part of.
    const Access& write = stage.writes[0];
    const double whole_cost = cost * static_cast<double>(program_[write.value].num_elements()) /
                              static_cast<double>(ElementsTouched(write, stage.extents));
    if (loses_outer_axis && region_cost >= kParallelCost &&
        whole_cost * kMinorCostRatio < region_cost) {
      return "it is small, and each tile of its reader needs all of it";
    }
    if (LosesAxisOfLargerInput(joined, stage)) {
      return "its larger input fuses better along an axis that its reader lacks";
    }
    if (!FitsCache(joined)) {
      return joined.axes.empty() ? "it and its reader cannot be cut along the same axis"
                                 : "the axes that they need whole do not fit the cache";
    }
    if (!KeepsEnoughTiles(joined, region, region_cost, index, cost))
      return "threads would have too few tiles";
    region = std::move(joined);
    return "";
  }

  bool KeepsEnoughTiles(const Region& joined, const Region& region, double region_cost, int index,
                        double cost) const {
    const int64_t had = std::max(region_cost >= kParallelCost ? MostTiles(region) : 1,
                                 cost >= kParallelCost ? MostTiles(Alone(index)) : 1);
    return had == 1 || MostTiles(joined) >= std::min(had, kEnoughTiles);
  }

  // As when the product with attention's scores would give up the axis of the heads.
  bool LosesAxisOfLargerInput(const Region& joined, const Stage& stage) const {
    if (stage.kind != &kDotStage) return false;
    const Access& read = stage.reads[0];
    const Primitive& input = program_[read.value];
    if (input.operands.empty() || input.byte_size() < kCacheBytes / 4 ||
        input.byte_size() < 2 * program_[stage.value].byte_size()) {
      return false;
    }
    for (int own = 0; own < stage.num_free(); ++own) {
      const auto keeps = [&](const TileAxis& axis) { return axis.stage_axes.back() == own; };
      if (stage.extents[own] > 1 && read.strides[own] != 0 && stage.reads[1].strides[own] != 0 &&
          std::none_of(joined.axes.begin(), joined.axes.end(), keeps)) {
        return true;
      }
    }
    return false;
  }

  // A reshape leaves writer and reader with differently grouped axes. This splits one axis, of
  // either side, where the other side has a boundary.
  bool AlignOnce(Region& region, Reader reader, Stage& writer) {
    const Access& read = stages_[region.stages[reader.position]].reads[reader.read];
    for (size_t i = 0; i < region.axes.size(); ++i) {
      const int64_t stride = read.strides[region.axes[i].stage_axes[reader.position]];
      const int64_t extent = region.axes[i].extent;
      for (int own = 0; own < writer.num_free(); ++own) {
        const int64_t own_stride = writer.writes[0].strides[own];
        const int64_t own_extent = writer.extents[own];
        for (const int64_t boundary : {stride, stride * extent}) {
          const auto size = SplitAt(own_stride, own_extent, boundary);
          if (!size || !writer.kind->splits_axes) continue;
          writer.SplitAxis(own, *size);
          return true;
        }
        for (const int64_t boundary : {own_stride, own_stride * own_extent}) {
          const auto size = SplitAt(stride, extent, boundary);
          if (size && own_extent > 1 && SplitRegionAxis(region, i, *size)) return true;
        }
      }
    }
    return false;
  }

  bool SplitRegionAxis(Region& region, size_t which, int64_t size) {
    const auto splits = [&](int index) { return stages_[index].kind->splits_axes; };
    if (!std::all_of(region.stages.begin(), region.stages.end(), splits)) return false;
    TileAxis inner = region.axes[which];
    inner.extent = size;
    region.axes[which].extent /= size;
    for (size_t position = 0; position < region.stages.size(); ++position) {
      const int split = inner.stage_axes[position]++;
      stages_[region.stages[position]].SplitAxis(split, size);
      for (TileAxis& axis : region.axes) {
        if (axis.stage_axes[position] > split) ++axis.stage_axes[position];
      }
    }
    region.axes.insert(region.axes.begin() + static_cast<ptrdiff_t>(which) + 1, std::move(inner));
    return true;
  }

  // The free axis along which `writer` produces just what each tile along `axis` reads, or -1.
  int MatchingAxis(const Region& region, const TileAxis& axis, absl::Span<const Reader> readers,
                   const Stage& writer) const {
    const Access& write = writer.writes[0];
    for (int own = 0; own < writer.num_free(); ++own) {
      const auto agrees = [&](Reader reader) {
        const Stage& stage = stages_[region.stages[reader.position]];
        const Access& read = stage.reads[reader.read];
        const int theirs = axis.stage_axes[reader.position];
        return read.strides[theirs] == write.strides[own] && OwnsDigit(stage, read, theirs);
      };
      if (writer.extents[own] == axis.extent &&
          std::all_of(readers.begin(), readers.end(), agrees) && OwnsDigit(writer, write, own)) {
        return own;
      }
    }
    return -1;
  }

  // Whether what its stages pass to each other does, in the smallest tile that they allow.
  bool FitsCache(Region& region) const {
    const auto passed_bytes = [&] {
      int64_t bytes = 0;
      for (size_t position = 1; position < region.stages.size(); ++position) {
        const Stage& stage = stages_[region.stages[position]];
        const Dims extents = region.TileExtents(stage, position);
        for (const Access& write : stage.writes) {
          bytes += ElementsTouched(write, extents) *
                   static_cast<int64_t>(SizeOf(program_[write.value].dtype));
        }
      }
      return bytes;
    };
    for (TileAxis& axis : region.axes) axis.tile_size = axis.extent;
    if (passed_bytes() <= kCacheBytes) return true;
    for (TileAxis& axis : region.axes) {
      axis.tile_size = std::min(GrainOf(program_, stages_, region, axis), axis.extent);
    }
    return passed_bytes() <= kCacheBytes;
  }

  int64_t MostTiles(const Region& region) const {
    int64_t tiles = 1;
    for (const TileAxis& axis : region.axes) {
      tiles *= CeilDiv(axis.extent, GrainOf(program_, stages_, region, axis));
    }
    return tiles;
  }

  const Program& program_;
  std::vector<Stage>& stages_;
  Schedule schedule_;
  std::vector<double> costs_;      // of each region
  std::vector<int> first_reader_;  // for each value, the region
  int first_with_users_code_ = -1;
};

}  // namespace

Schedule FormRegions(const Program& program, std::vector<Stage>& stages) {
  return RegionFormer(program, stages).Run();
}

}  // namespace phasor
