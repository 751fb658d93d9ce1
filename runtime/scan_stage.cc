#include <array>
#include <cstdlib>
#include <vector>

#include "phasor/kernels/scan.h"
#include "phasor/runtime/kernel_fold.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// The axes of [outer, n, inner], as an access has them.
constexpr int kOuter = 0;
constexpr int kInner = 1;
constexpr int kAlong = 2;

// The kernel takes four lines at once, or long runs of lines that lie side by side.
constexpr int64_t kLineGrain = 4;
constexpr int64_t kSideBySideGrain = 256;

class ScanTask final : public Task {
 public:
  explicit ScanTask(const Binding& binding) {
    const Operand& in = binding.operands[0];
    const Operand& out = binding.result();
    size_ = static_cast<int64_t>(SizeOf(in.dtype));
    outer_ = MergeAxes({{binding.extents[kOuter], {in.strides[kOuter], out.strides[kOuter]}},
                        {binding.extents[kInner], {in.strides[kInner], out.strides[kInner]}}});
    const LoopAxis lines = TakeLast(outer_, 2);
    block_ = {static_cast<size_t>(lines.size),
              static_cast<size_t>(in.inner[0]),
              {lines.strides[0], in.strides[kAlong]},
              {lines.strides[1], out.strides[kAlong]}};
    kernel_ = kernels::FindScan(KernelFoldOf(binding.primitive().As<prim::Scan>()->opcode),
                                LaneOf(in.dtype));
  }

  void Run(const Tile& tile) const override {
    ForEachOffset<2>(outer_, [&](std::array<int64_t, 2> at) {
      kernel_(block_, tile.data[0] + at[0] * size_, tile.data[1] + at[1] * size_);
    });
  }

 private:
  std::vector<LoopAxis> outer_;
  kernels::Block block_;
  kernels::ScanKernel kernel_;
  int64_t size_;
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
          if (stage.extents[kInner] > 1) return access.strides[kInner] == 1;
          return std::abs(access.strides[kAlong]) == 1;
        },
    .grain = [](const Program& /*program*/, const Stage& stage, int axis) -> int64_t {
      if (stage.extents[kInner] == 1) return kLineGrain;
      return axis == kInner ? kSideBySideGrain : 1;
    },
    .bind = BindAs<ScanTask>,
    .splits_axes = false};

}  // namespace phasor
