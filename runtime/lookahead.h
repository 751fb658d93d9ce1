// Fused stages take turns at loading and at computing, and the CPU's own prefetcher stops while
// they compute. So tasks pause at even intervals to fetch a little of what later strips and tiles
// need.

#ifndef PHASOR_RUNTIME_LOOKAHEAD_H_
#define PHASOR_RUNTIME_LOOKAHEAD_H_

#include <cstddef>
#include <cstdint>

#include "phasor/runtime/region.h"
#include "phasor/runtime/step.h"

namespace phasor {

// Less than this is likely to be in the last cache, from where prefetching costs as much as it
// saves.
inline constexpr int64_t kSmallestStreamedBytes = 24 << 20;

class Lookahead {
 public:
  static constexpr size_t kMostStreams = 6;

  void Add(const std::byte* start, int64_t bytes_per_pause) {
    const auto address = reinterpret_cast<intptr_t>(start);
    cursors_[count_++] = {address, address, bytes_per_pause};
  }

  // A prefetch never faults, so this may run past the end of a buffer.
  void Advance() {
    for (size_t i = 0; i < count_; ++i) {
      Cursor& cursor = cursors_[i];
      cursor.goal += cursor.step;
      intptr_t next = cursor.next;
      for (; next < cursor.goal; next += kAlignment) {
        __builtin_prefetch(reinterpret_cast<void*>(next));  // NOLINT(performance-no-int-to-ptr)
      }
      cursor.next = next;
    }
  }

 private:
  struct Cursor {
    intptr_t next;
    intptr_t goal;
    int64_t step;
  };

  Cursor cursors_[kMostStreams];
  size_t count_ = 0;
};

// Finds the streams of a step whose calls are bound, if it moves more than stays in cache.
void AddStreams(const Region& region, absl::Span<const Stage> stages, const Program& program,
                Step& step);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_LOOKAHEAD_H_
