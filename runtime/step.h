#ifndef PHASOR_RUNTIME_STEP_H_
#define PHASOR_RUNTIME_STEP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "phasor/runtime/task.h"

namespace phasor {

// A region, ready to run: for each tile, each task in turn.
struct Step {
  // No region is cut along more axes than this.
  static constexpr int kMostAxes = 4;

  // Where an operand of a task starts, in the first tile.
  struct Address {
    static constexpr int kAbsolute = -1;  // a constant
    static constexpr int kScratch = -2;

    int base = kAbsolute;  // or an index into the run's bases
    int64_t offset = 0;
    int64_t strides[kMostAxes] = {};  // in bytes, for each element along an axis of the step
  };

  struct Call {
    // The last tile along an axis may be short, and has tasks of its own. They are indexed by the
    // sum of those axes' `short_bit`.
    absl::InlinedVector<std::unique_ptr<Task>, 2> tasks;
    absl::InlinedVector<Address, 3> operands;
    absl::InlinedVector<int, 6> region_axes;  // see Tile::origin
    int64_t workspace_offset = 0;
  };

  struct Axis {
    int64_t tiles = 1;
    int64_t tile_size = 1;
    int short_bit = 0;
  };

  // Memory that tiles go through in order, and that is fetched ahead of them.
  struct Stream {
    Address address;
    int64_t bytes_per_pause;
  };

  void Run(std::byte* const* bases, RunState& run) const;

  std::vector<Call> calls;
  absl::InlinedVector<Axis, kMostAxes> axes;
  std::vector<Stream> streams;
  int64_t num_tiles = 1;
  bool parallel = false;
  // Each thread's scratch lies in the workspace. It starts with room for a task's operand pointers.
  int64_t scratch_offset = 0;
  int64_t scratch_bytes = 0;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STEP_H_
