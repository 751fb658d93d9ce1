#ifndef PHASOR_RUNTIME_ENGINE_H_
#define PHASOR_RUNTIME_ENGINE_H_

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "phasor/graph/scope.h"
#include "phasor/runtime/phase.h"
#include "phasor/runtime/session_options.h"
#include "phasor/runtime/thread_pool.h"

namespace phasor {

// What a Session and its Callables share: the graph, the threads and the cache of phases.
// Thread-safe.
class Engine {
 public:
  Engine(const Scope& scope, SessionOptions options);

  const Graph& graph() const { return *scope_.graph(); }
  const SessionOptions& options() const { return options_; }
  int num_threads() const { return pool_ ? pool_->num_threads() : 1; }
  ThreadPool* pool() const { return pool_.get(); }
  uint64_t NextRunCount() { return runs_.fetch_add(1, std::memory_order_relaxed); }

  // Null if absent.
  std::shared_ptr<const Phase> FindPhase(const std::string& key);
  // Gives `phase`, or the one that another thread has kept under this key meanwhile.
  std::shared_ptr<const Phase> KeepPhase(const std::string& key,
                                         std::shared_ptr<const Phase> phase);

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Phase> phase;
    size_t bytes;
  };

  const Scope scope_;
  const SessionOptions options_;
  const std::shared_ptr<ThreadPool> pool_;
  std::atomic<uint64_t> runs_ = 0;

  std::list<Entry> entries_;  // the most recently used first
  absl::flat_hash_map<std::string_view, std::list<Entry>::iterator> by_key_;
  size_t cached_bytes_ = 0;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_ENGINE_H_
