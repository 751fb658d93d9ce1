// Planning computes constants, which may take long, so it must notice when its run is to stop.
//
//   const PlanningWatch watch(options);  // around the planning
//   ...
//   RunState run(nullptr, PlanningWatch::options(), 0);  // at any depth within it

#ifndef PHASOR_RUNTIME_PLANNING_WATCH_H_
#define PHASOR_RUNTIME_PLANNING_WATCH_H_

#include <utility>

#include "phasor/runtime/session_options.h"

namespace phasor {

class PlanningWatch {
 public:
  explicit PlanningWatch(const RunOptions& options) : outer_(std::exchange(current_, options)) {}
  ~PlanningWatch() { current_ = outer_; }
  PlanningWatch(const PlanningWatch&) = delete;
  PlanningWatch& operator=(const PlanningWatch&) = delete;

  // Those of this thread's innermost watch. Outside any, they never stop a run.
  static const RunOptions& options() { return current_; }

 private:
  static inline thread_local RunOptions current_;
  const RunOptions outer_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PLANNING_WATCH_H_
