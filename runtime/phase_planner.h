#ifndef PHASOR_RUNTIME_PHASE_PLANNER_H_
#define PHASOR_RUNTIME_PHASE_PLANNER_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "phasor/graph/node.h"
#include "phasor/runtime/engine.h"
#include "phasor/runtime/phase.h"

namespace phasor {

// What a run is given and what it gives.
struct Signature {
  std::vector<Endpoint> feeds;
  std::vector<TensorType> feed_types;  // fully known
  std::vector<Endpoint> fetches;
};

// The phases of one run, so far.
class PhaseHistory {
 public:
  virtual ~PhaseHistory() = default;

  virtual size_t num_phases() const = 0;
  virtual const Phase& phase(size_t index) const = 0;
  // An error if the phase cannot run, or if there are no feeds to run it on.
  virtual absl::StatusOr<Tensor> GuardOf(size_t index) = 0;
  virtual void Append(std::shared_ptr<const Phase> phase) = 0;
};

// Lowers the graph from the start, which always goes the same way for the same guards, and appends
// each phase that `history` lacks.
absl::Status PlanPhases(const Engine& engine, const Signature& signature, PhaseHistory& history);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PHASE_PLANNER_H_
