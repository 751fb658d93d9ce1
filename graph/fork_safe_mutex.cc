#include "phasor/graph/fork_safe_mutex.h"

#include <pthread.h>

#include <iterator>

#include "absl/base/optimization.h"
#include "absl/hash/hash.h"

namespace phasor {
namespace {

struct alignas(ABSL_CACHELINE_SIZE) Stripe {
  std::mutex mutex;
};

// Enough that busy objects seldom meet. TSan can follow only 64 locks that are held at once.
constinit Stripe stripes[32];

void LockAll() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void UnlockAll() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(LockAll, UnlockAll, UnlockAll);

}  // namespace

std::mutex& ForkSafeMutex(const void* object) {
  return stripes[absl::HashOf(object) % std::size(stripes)].mutex;
}

}  // namespace phasor
