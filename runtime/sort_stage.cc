#include "phasor/kernels/sort.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// A sort takes a few nanoseconds an element, as this many multiplications do.
constexpr double kSortFlops = 128;

static_assert(prim::Sort::kShortestExtremeRow >= kernels::kShortestExtremeRow);

class SortTask final : public Task {
 public:
  explicit SortTask(const Binding& binding) {
    const prim::Sort& sort = *binding.primitive().As<prim::Sort>();
    const Operand& in = binding.operands[0];
    const kernels::Lane lane = LaneOf(in.dtype);
    block_ = {.values_row_step = in.strides[0],
              .results_row_step = binding.result().strides[0],
              .rows = static_cast<size_t>(binding.extents[0]),
              .columns = static_cast<size_t>(in.inner[0]),
              .descending = sort.descending,
              .wanted = static_cast<size_t>(binding.result().inner[0])};
    if (sort.kind == prim::Sort::kValues) {
      kernel_ = kernels::FindSort(lane);
    } else if (sort.kind == prim::Sort::kExtreme) {
      kernel_ = kernels::FindExtreme(lane, sort.descending);
    } else {
      kernel_ = kernels::FindArgSort(lane);
      workspace_bytes = kernels::ArgSortWorkspaceBytes(lane, block_.columns);
    }
  }

  void Run(const Tile& tile) const override {
    kernels::SortBlock block = block_;
    block.values = tile.data[0];
    block.results = tile.data[1];
    block.workspace = tile.workspace;
    kernel_(block);
  }

 private:
  kernels::SortBlock block_;
  kernels::SortKernel kernel_;
};

}  // namespace

const StageKind kSortStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      return {.extents = {program[id].dims[0]},
              .reads = {WholeValue(program, program[id].operands[0], {0})},
              .writes = {WholeValue(program, id, {0})}};
    },
    .accepts = HasDenseInnerAxes,
    .flops =
        [](const Program& program, const Stage& stage) {
          const bool searches = program[stage.value].As<prim::Sort>()->kind == prim::Sort::kExtreme;
          return (searches ? 1 : kSortFlops) *
                 static_cast<double>(stage.extents[0] * stage.reads[0].inner[0]);
        },
    .bind = BindAs<SortTask>,
    .splits_axes = false};

}  // namespace phasor
