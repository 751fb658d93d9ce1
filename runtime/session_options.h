#ifndef PHASOR_RUNTIME_SESSION_OPTIONS_H_
#define PHASOR_RUNTIME_SESSION_OPTIONS_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "phasor/graph/custom_kernel.h"

namespace phasor {

struct SessionOptions {
  // The most threads that one run uses, the caller's included. 0 means the cores that the process
  // may use. Threads start only once some work is large enough. The count changes no result's bits.
  int num_threads = 0;

  // A host's own pool, in place of Phasor's. It must call `task(i)` once for each i below `count`,
  // on any threads and in any order, and return when all are done.
  std::function<void(int count, const std::function<void(int)>& task)> parallel_for;

  // Runs the slow reference evaluator in place of plans.
  bool reference = false;

  // Treats subnormal floats as zero during a run, on every thread, which some CPUs do much faster.
  bool flush_subnormals = false;

  // Rounds both operands of all but small float32 matrix products to bfloat16, on CPUs that
  // multiply those faster. Sums stay float32. Results then have two or three correct digits.
  bool bfloat16_products = false;

  // Past this, the plans that were used longest ago are dropped. Weights do not count.
  size_t plan_cache_bytes = size_t{64} << 20;

  // The kernels of `ops::Custom` nodes, by name.
  std::map<std::string, CustomKernel, std::less<>> kernels;
};

// Ways to stop a run early. It notices between tiles of work.
struct RunOptions {
  const std::atomic<bool>* cancelled = nullptr;  // any thread may set it
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_SESSION_OPTIONS_H_
