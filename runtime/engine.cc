#include "phasor/runtime/engine.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "phasor/graph/fork_safe_mutex.h"
#include "phasor/runtime/shared_cache.h"

namespace phasor {
namespace {

// More than any machine has cores. Each thread needs scratch memory.
constexpr int kMostThreads = 1024;

std::shared_ptr<ThreadPool> PoolFor(const SessionOptions& options) {
  const bool by_default = options.num_threads <= 0;
  const int threads = by_default ? UsableCores() : std::min(options.num_threads, kMostThreads);
  if (threads == 1) return nullptr;
  const auto make = [&] { return std::make_shared<ThreadPool>(threads, options.parallel_for); };
  if (!by_default || options.parallel_for) return make();
  // Sessions that each want all the cores share one set of threads.
  return std::const_pointer_cast<ThreadPool>(Shared<ThreadPool>(KeyOf("pool", threads), make));
}

}  // namespace

Engine::Engine(const Scope& scope, SessionOptions options)
    : scope_(scope), options_(std::move(options)), pool_(PoolFor(options_)) {}

std::shared_ptr<const Phase> Engine::FindPhase(const std::string& key) {
  const std::lock_guard lock(ForkSafeMutex(this));
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->phase;
}

std::shared_ptr<const Phase> Engine::KeepPhase(const std::string& key,
                                               std::shared_ptr<const Phase> phase) {
  const size_t bytes = key.size() + sizeof(Phase) +
                       (phase->plan ? phase->plan->own_bytes()
                                    : phase->reference_program.size() * sizeof(Primitive));
  std::list<Entry> dropped;  // destroyed once the lock is free
  const std::lock_guard lock(ForkSafeMutex(this));
  if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second->phase;
  entries_.push_front({key, std::move(phase), bytes});
  by_key_.emplace(entries_.front().key, entries_.begin());
  cached_bytes_ += bytes;
  while (cached_bytes_ > options_.plan_cache_bytes && entries_.size() > 1) {
    cached_bytes_ -= entries_.back().bytes;
    by_key_.erase(entries_.back().key);
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  }
  return entries_.front().phase;
}

}  // namespace phasor
