#ifndef PHASOR_RUNTIME_THREAD_POOL_H_
#define PHASOR_RUNTIME_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"

namespace phasor {

// The cores that this process may use, by its affinity mask and its cgroup's CPU quota.
int UsableCores();

// Spreads numbered items over the calling thread and some workers, which start on first use and
// sleep when idle. Workers compute in the caller's floating-point mode.
class ThreadPool {
 public:
  using HostPool = std::function<void(int count, const std::function<void(int)>& task)>;
  // `thread` is below `num_threads()`, and no two calls that overlap in time have the same one.
  using Work = absl::FunctionRef<void(int thread, int64_t item)>;

  // With a `host`, it borrows that pool's threads and starts none.
  explicit ThreadPool(int num_threads, HostPool host = nullptr);
  ~ThreadPool();

  int num_threads() const { return num_threads_; }

  // Does all the items. While another caller has the workers, it does them alone.
  void ForEach(int64_t count, Work work);

 private:
  class Job;
  class Workers;

  const int num_threads_;
  const HostPool host_;
  // Unless the workers are free, the forks behind the process of the caller that has them.
  static constexpr int kFree = -1;
  std::atomic<int> taken_at_depth_ = kFree;
  std::unique_ptr<Workers> workers_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_THREAD_POOL_H_
