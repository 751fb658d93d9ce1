#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "phasor/graph/status_macros.h"
#include "phasor/runtime/plan.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// Runs a plan of the body once for each trip. Its workspace holds the body's bases, the trip's
// number and flag, two buffers for each carried value, which swap roles, and the body's own
// workspace.
class LoopTask final : public Task {
 public:
  LoopTask(const Binding& binding, Plan body)
      : body_(std::move(body)), num_operands_(binding.stage.reads.size()) {
    const prim::Loop& loop = *binding.primitive().As<prim::Loop>();
    const Program& program = *loop.body;
    capacity_ = loop.capacity;
    Reserve((Plan::kFirstParameterBase + num_operands_ + program.results.size()) *
            sizeof(std::byte*));
    counters_ = Reserve(2 * sizeof(int64_t));
    const std::vector<int> operands = ResultOperands(binding, program.results.size() - 1);
    for (int i = 0; i < std::ssize(operands); ++i) {
      Result result{.bytes = static_cast<size_t>(program[program.results[i + 1]].byte_size()),
                    .operand = operands[i]};
      const bool is_carried = i < loop.num_carried;
      if (is_carried || result.operand < 0) result.buffers[0] = Reserve(result.bytes);
      if (is_carried) result.buffers[1] = Reserve(result.bytes);
      (is_carried ? carried_ : emitted_).push_back(result);
    }
    body_workspace_ = Reserve(body_.workspace_bytes());
    own_bytes += body_.own_bytes();
    not_real_time = body_.not_real_time();
  }

  void Run(const Tile& tile) const override {
    auto** const bases = reinterpret_cast<std::byte**>(tile.workspace);
    std::byte** const parameters = bases + Plan::kFirstParameterBase;
    std::byte** const results = parameters + num_operands_;
    auto* const trip = reinterpret_cast<int64_t*>(tile.workspace + counters_);
    auto* const go_on = reinterpret_cast<std::byte*>(trip + 1);
    bases[Plan::kWorkspaceBase] = tile.workspace + body_workspace_;
    std::copy_n(tile.data, num_operands_, parameters);
    parameters[0] = reinterpret_cast<std::byte*>(trip);
    results[0] = go_on;

    // The body's steps may share the threads, as a stage with no free axes runs on the caller's.
    RunState& run = tile.run;
    const uint64_t run_count = run.run_count;
    const int64_t most = std::min(*reinterpret_cast<const int64_t*>(tile.data[0]), capacity_);
    for (*trip = 0, *go_on = std::byte{1}; *trip < most && *go_on != std::byte{0}; ++*trip) {
      std::byte** result = results + 1;
      for (const Result& value : carried_) *result++ = tile.workspace + value.buffers[*trip & 1];
      for (const Result& value : emitted_) {
        *result++ = value.operand < 0 ? tile.workspace + value.buffers[0]
                                      : tile.data[value.operand] + *trip * value.bytes;
      }
      run.run_count = prim::RunCount::ForTrip(run_count, *trip);
      body_.Run(bases, run);
      if (run.ShouldStop()) return;
      std::copy_n(results + 1, carried_.size(), parameters + 1);
    }
    run.run_count = run_count;

    std::memcpy(tile.data[num_operands_], trip, sizeof(int64_t));
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Result& value = carried_[i];
      if (value.operand >= 0) std::memcpy(tile.data[value.operand], parameters[1 + i], value.bytes);
    }
    for (const Result& value : emitted_) {
      if (value.operand < 0) continue;
      std::memset(tile.data[value.operand] + *trip * value.bytes, 0,
                  (capacity_ - *trip) * value.bytes);
    }
  }

 private:
  struct Result {
    size_t bytes;
    int operand;  // -1 if nothing uses it
    size_t buffers[2] = {};
  };

  size_t Reserve(size_t bytes) {
    constexpr size_t kHopeless = size_t{1} << 60;  // keeps the sum from wrapping
    const size_t offset = workspace_bytes;
    workspace_bytes =
        std::min<size_t>(offset + RoundUp(static_cast<int64_t>(bytes), kAlignment), kHopeless);
    return offset;
  }

  Plan body_;
  size_t num_operands_;
  int64_t capacity_;
  size_t counters_;
  size_t body_workspace_;
  std::vector<Result> carried_;
  std::vector<Result> emitted_;
};

absl::StatusOr<std::unique_ptr<Task>> Bind(const Binding& binding) {
  const Primitive& primitive = binding.primitive();
  const prim::Loop& loop = *primitive.As<prim::Loop>();
  // Captured constants go into the body, where they can be folded and packed.
  Program body = *loop.body;
  std::vector<int> moved;
  for (Primitive& value : body.primitives) {
    const auto* parameter = value.As<prim::Parameter>();
    if (parameter == nullptr || parameter->index <= loop.num_carried) continue;
    const Primitive& captured = binding.program[primitive.operands[parameter->index]];
    if (!captured.Is<prim::Constant>()) continue;
    moved.push_back(parameter->index);
    value = captured;
  }
  PHASOR_ASSIGN_OR_RETURN(
      Plan plan, Plan::Compile(std::move(body), static_cast<int>(primitive.operands.size()),
                               binding.num_threads));
  auto task = std::make_unique<LoopTask>(binding, std::move(plan));
  task->unused_reads = std::move(moved);
  return task;
}

}  // namespace

const StageKind kLoopStage = {.describe = UntiledStage, .accepts = HasDenseInnerAxes, .bind = Bind};

}  // namespace phasor
