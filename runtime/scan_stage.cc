#include <utility>

#include "phasor/kernels/scan.h"
#include "phasor/runtime/kernel_fold.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// The free axes of [outer, n, inner].
constexpr int kOuter = 0;
constexpr int kInner = 1;
constexpr int kAlong = 2;  // in an access's strides

// Kernels take 16 rows at once, or a few vectors of columns.
constexpr int64_t kRowGrain = 16;
constexpr int64_t kColumnGrain = 64;

class ScanTask final : public Task {
 public:
  explicit ScanTask(const Binding& binding) {
    const Operand& in = binding.operands[0];
    const Operand& out = binding.result();
    const kernels::Fold fold = KernelFoldOf(binding.primitive().As<prim::Scan>()->opcode);
    const auto length = static_cast<size_t>(in.inner[0]);
    const bool along_rows = binding.stage.extents[kInner] == 1;
    const int row_axis = along_rows ? kOuter : kAlong;
    block_ = {.values_row_step = in.strides[row_axis],
              .results_row_step = out.strides[row_axis],
              .rows = along_rows ? static_cast<size_t>(binding.extents[kOuter]) : length,
              .columns = along_rows ? length : static_cast<size_t>(binding.extents[kInner])};
    kernel_ = (along_rows ? kernels::FindRowScan : kernels::FindColumnScan)(fold, LaneOf(in.dtype));
    blocks_ = along_rows ? 1 : binding.extents[kOuter];
    in_step_ = in.strides[kOuter] * static_cast<int64_t>(SizeOf(in.dtype));
    out_step_ = out.strides[kOuter] * static_cast<int64_t>(SizeOf(in.dtype));
  }

  void Run(const Tile& tile) const override {
    kernels::ScanBlock block = block_;
    for (int64_t i = 0; i < blocks_; ++i) {
      block.values = tile.data[0] + i * in_step_;
      block.results = tile.data[1] + i * out_step_;
      kernel_(block);
    }
  }

 private:
  kernels::ScanKernel kernel_;
  kernels::ScanBlock block_;
  int64_t blocks_, in_step_, out_step_;
};

}  // namespace

const StageKind kScanStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      const Primitive& scan = program[id];
      return {.extents = {scan.dims[0], scan.dims[2]},
              .reads = {WholeValue(program, scan.operands[0], {0, 2})},
              .writes = {WholeValue(program, id, {0, 2})}};
    },
    .accepts =
        [](const Stage& stage, int /*read*/, const Access& access) {
          return access.strides[stage.extents[kInner] == 1 ? kAlong : kInner] == 1;
        },
    .grain = [](const Program& /*program*/, const Stage& stage, int axis) -> int64_t {
      if (stage.extents[kInner] == 1) return kRowGrain;
      return axis == kInner ? kColumnGrain : 1;
    },
    .bind = BindAs<ScanTask>,
    .splits_axes = false};

}  // namespace phasor
