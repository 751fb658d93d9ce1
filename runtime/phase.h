#ifndef PHASOR_RUNTIME_PHASE_H_
#define PHASOR_RUNTIME_PHASE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "phasor/graph/node.h"
#include "phasor/graph/primitive.h"
#include "phasor/runtime/plan.h"

namespace phasor {

// A run is one phase, unless a shape depends on a value that is fed or computed. A phase then ends
// by computing that value, its guard, and the guard's bytes choose the next phase.
//
// Its parameters are the feeds, and then the results of all the phases before it.
struct Phase {
  static absl::StatusOr<std::shared_ptr<Phase>> Of(Program program, int num_parameters,
                                                   int num_threads, bool reference);

  // `bases` is as for Plan::Run.
  void Run(std::byte* const* bases, RunState& run) const {
    if (plan) return plan->Run(bases, run);
    RunReference(bases, run);
  }
  size_t workspace_bytes() const { return plan ? plan->workspace_bytes() : 0; }

  uint64_t serial = 0;  // no other phase has it, so it stands for all that led to this one
  std::optional<Plan> plan;
  Program reference_program;  // if there is no plan
  int num_parameters = 0;
  bool reads_run_count = false;
  // Those of the last phase are the fetches. Any other gives its guard, and then the values that it
  // computed on the way and that later phases may want.
  std::vector<TensorType> results;
  // Unless it is the last, the id of each result in the whole lowered program.
  std::vector<ValueId> exports;

  bool is_last() const { return exports.empty(); }

 private:
  void RunReference(std::byte* const* bases, RunState& run) const;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PHASE_H_
