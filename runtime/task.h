// A task is a stage that has been bound to kernels, for tiles of one size in known layouts.

#ifndef PHASOR_RUNTIME_TASK_H_
#define PHASOR_RUNTIME_TASK_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "phasor/graph/primitive.h"
#include "phasor/kernels/lane.h"
#include "phasor/runtime/session_options.h"
#include "phasor/runtime/stage.h"

namespace phasor {

class Lookahead;
class ThreadPool;

// Where the elements of a read or a write lie, relative to the first one of a tile.
struct Operand {
  DType dtype = DType::kFloat32;
  Dims strides;  // as in Access, in elements, but for the layout that was chosen
  Dims inner;
  // If not 0, complex values lie in two planes this many bytes apart, and strides count reals.
  int64_t plane_distance = 0;
  // If the value is a constant, its tensor. The Access says which elements the whole stage uses.
  const Tensor* constant = nullptr;
  bool in_scratch = false;  // and so in the cache
};

// All that a task is made from. None of it outlives the call to `bind`.
struct Binding {
  const Program& program;
  const Stage& stage;
  Dims extents;                   // of a tile, for each free axis
  std::vector<Operand> operands;  // the reads, and then the writes
  int num_threads;                // for the memory of nested plans; it must change no result

  const Primitive& primitive() const { return program[stage.value]; }
  const Operand& result() const { return operands[stage.reads.size()]; }
};

// What all the steps and threads of one run share.
class RunState {
 public:
  RunState(ThreadPool* pool, const RunOptions& options, uint64_t run_count)
      : pool(pool), run_count(run_count), options_(options) {}

  // The first failure wins. The run stops soon, but later stages may still see what was left unset.
  void Fail(const absl::Status& status) {
    if (!failed_.exchange(true)) status_ = status;
  }
  // Also notices a cancellation or a deadline.
  bool ShouldStop() {
    if (options_.cancelled != nullptr || options_.deadline) CheckOptions();
    return failed_.load(std::memory_order_relaxed);
  }
  // To be read only when no other thread is at work.
  const absl::Status& status() const { return status_; }
  const RunOptions& options() const { return options_; }

  ThreadPool* const pool;  // null for one thread
  uint64_t run_count;

 private:
  void CheckOptions();

  const RunOptions& options_;
  std::atomic<bool> failed_ = false;
  absl::Status status_;
};

struct Tile {
  // Where the tile starts along a free axis of the stage.
  int64_t origin(int axis) const { return region_axes[axis] < 0 ? 0 : corner[region_axes[axis]]; }

  std::byte* const* data;  // the tile's first element in each operand
  std::byte* workspace;    // aligned, and this thread's until the task returns
  RunState& run;
  const int* region_axes;
  const int64_t* corner;
  Lookahead* lookahead = nullptr;  // null if the step does not prefetch
};

class Task {
 public:
  virtual ~Task() = default;

  // Many threads may be here at once. It must not allocate, lock or call the system.
  virtual void Run(const Tile& tile) const = 0;

  size_t workspace_bytes = 0;
  int64_t pauses = 0;  // how often it calls Lookahead::Advance for a tile, at even intervals
  bool streams_result = false;     // past the caches
  size_t own_bytes = 256;          // roughly what it holds, apart from what is shared between plans
  std::string_view not_real_time;  // if it cannot keep the promise above, why not
  // Reads of constants that it holds in another form, and that so need not stay in memory.
  std::vector<int> unused_reads;
};

// For `StageKind::bind`, where binding cannot fail.
template <typename TaskType>
absl::StatusOr<std::unique_ptr<Task>> BindAs(const Binding& binding) {
  return std::make_unique<TaskType>(binding);
}

// For each of the `count` Results of a Loop or a Call, the operand that receives it, or -1 if
// nothing uses it.
std::vector<int> ResultOperands(const Binding& binding, size_t count);

kernels::Lane LaneOf(DType dtype);

// An axis of a tile, with its stride in each operand.
struct LoopAxis {
  int64_t size = 1;
  absl::InlinedVector<int64_t, 4> strides;
};

// Drops axes of size 1, and merges neighbours that every operand walks as one.
std::vector<LoopAxis> MergeAxes(std::vector<LoopAxis> axes);

// Removes and gives the last axis, or one of size 1 if there is none.
LoopAxis TakeLast(std::vector<LoopAxis>& axes, size_t num_operands);

// Calls `visit(offsets)` at each index of `axes`, with the offset in elements in each operand.
template <size_t kOperands, typename Visit>
void ForEachOffset(absl::Span<const LoopAxis> axes, const Visit& visit,
                   std::array<int64_t, kOperands> offsets = {}) {
  if (axes.empty()) return visit(offsets);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    ForEachOffset<kOperands>(axes.subspan(1), visit, offsets);
    for (size_t k = 0; k < kOperands; ++k) offsets[k] += axes[0].strides[k];
  }
}

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

}  // namespace phasor

#endif  // PHASOR_RUNTIME_TASK_H_
