#include "phasor/graph/fork_safe_mutex.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <iterator>
#include <thread>

#include "absl/base/optimization.h"
#include "absl/hash/hash.h"

namespace phasor {
namespace {

struct alignas(ABSL_CACHELINE_SIZE) Stripe {
  std::mutex mutex;
};

// Enough that busy objects seldom meet. TSan can follow only 64 locks that are held at once.
constinit Stripe stripes[32];

constinit std::mutex gate;  // a fork shuts it, so that no more threads begin to delay it
std::atomic<int> delaying_threads = 0;
thread_local int own_delays = 0;

void LockAll() {
  gate.lock();
  // They are packing weights, which takes about this long for a megabyte.
  while (delaying_threads > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void UnlockAll() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
  gate.unlock();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(LockAll, UnlockAll, UnlockAll);

}  // namespace

std::mutex& ForkSafeMutex(const void* object) {
  return stripes[absl::HashOf(object) % std::size(stripes)].mutex;
}

void BeginDelayingForks() {
  if (own_delays++ > 0) return;
  const std::lock_guard lock(gate);
  ++delaying_threads;
}

void EndDelayingForks() {
  if (--own_delays == 0) --delaying_threads;
}

}  // namespace phasor
