// Stands between the whole test program and glibc's allocator and mutexes, to count their use. It
// cannot be linked with a sanitizer, which takes the same place.

#ifndef PHASOR_TESTS_RUNTIME_HEAP_WATCH_H_
#define PHASOR_TESTS_RUNTIME_HEAP_WATCH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace phasor::testing {

struct HeapWatch {
  std::atomic<int64_t> calls = 0;  // that allocate or free
  std::atomic<int64_t> locks = 0;
  std::atomic<int64_t> live_bytes = 0;
  std::atomic<size_t> largest_granted = SIZE_MAX;  // a larger allocation fails
};

extern HeapWatch heap_watch;

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_RUNTIME_HEAP_WATCH_H_
