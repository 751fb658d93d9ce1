#include "phasor/tests/runtime/heap_watch.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace phasor::testing {

constinit HeapWatch heap_watch;

}  // namespace phasor::testing

using phasor::testing::heap_watch;

// NOLINTBEGIN: these names and signatures are glibc's.
extern "C" {

void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);

void* memalign(size_t alignment, size_t size) noexcept {
  ++heap_watch.calls;
  void* block = size > heap_watch.largest_granted ? nullptr : __libc_memalign(alignment, size);
  heap_watch.live_bytes += malloc_usable_size(block);
  return block;
}

void free(void* block) noexcept {
  if (block == nullptr) return;
  ++heap_watch.calls;
  heap_watch.live_bytes -= malloc_usable_size(block);
  __libc_free(block);
}

void* malloc(size_t size) noexcept { return memalign(alignof(max_align_t), size); }

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = memalign(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}

void* calloc(size_t count, size_t size) noexcept {
  void* block = memalign(alignof(max_align_t), count * size);
  return block == nullptr ? nullptr : std::memset(block, 0, count * size);
}

void* realloc(void* old, size_t size) noexcept {
  void* block = malloc(size);
  if (block == nullptr || old == nullptr) return block;
  std::memcpy(block, old, std::min(size, malloc_usable_size(old)));
  free(old);
  return block;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto kLock =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++heap_watch.locks;
  return kLock(mutex);
}

}  // extern "C"
// NOLINTEND
