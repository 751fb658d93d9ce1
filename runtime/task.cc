#include "phasor/runtime/task.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace phasor {

void RunState::CheckOptions() {
  if (options_.cancelled != nullptr && options_.cancelled->load(std::memory_order_relaxed)) {
    Fail(absl::CancelledError("the run was cancelled"));
  } else if (options_.deadline && std::chrono::steady_clock::now() > *options_.deadline) {
    Fail(absl::DeadlineExceededError("the run passed its deadline"));
  }
}

std::vector<int> ResultOperands(const Binding& binding, size_t count) {
  const Stage& stage = binding.stage;
  std::vector<int> operands(count, -1);
  for (size_t i = 0; i < stage.writes.size(); ++i) {
    if (const auto* result = binding.program[stage.writes[i].value].As<prim::Result>()) {
      operands[result->index] = static_cast<int>(stage.reads.size() + i);
    }
  }
  return operands;
}

kernels::Lane LaneOf(DType dtype) {
  using kernels::Lane;
  constexpr Lane kLanes[kNumDTypes] = {Lane::kBool, Lane::kI8,  Lane::kI16,  Lane::kI32,
                                       Lane::kI64,  Lane::kU8,  Lane::kU16,  Lane::kU32,
                                       Lane::kU64,  Lane::kF16, Lane::kBF16, Lane::kF32,
                                       Lane::kF64,  Lane::kC64, Lane::kC128};
  return kLanes[static_cast<int>(dtype)];
}

std::vector<LoopAxis> MergeAxes(std::vector<LoopAxis> axes) {
  size_t kept = 0;
  for (LoopAxis& axis : axes) {
    if (axis.size == 1) continue;
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (kept > 0 && std::equal(axes[kept - 1].strides.begin(), axes[kept - 1].strides.end(),
                               axis.strides.begin(), continues)) {
      axis.size *= axes[--kept].size;
    }
    std::swap(axes[kept++], axis);
  }
  axes.resize(kept);
  return axes;
}

LoopAxis TakeLast(std::vector<LoopAxis>& axes, size_t num_operands) {
  LoopAxis last;
  if (axes.empty()) {
    last.strides.resize(num_operands);
  } else {
    last = std::move(axes.back());
    axes.pop_back();
  }
  return last;
}

}  // namespace phasor
