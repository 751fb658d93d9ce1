#ifndef PHASOR_RUNTIME_PLAN_H_
#define PHASOR_RUNTIME_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/primitive.h"
#include "phasor/runtime/callable.h"
#include "phasor/runtime/step.h"

namespace phasor {

// A program, made ready to run: a flat list of steps over one arena. It never changes, so any
// number of threads may run it, each in a workspace of its own.
class Plan {
 public:
  // `num_threads` sizes the workspace, and changes nothing else.
  static absl::StatusOr<Plan> Compile(Program program, int num_parameters, int num_threads);
  // The same for a program that is simplified and folded already.
  static absl::StatusOr<Plan> Schedule(Program program, int num_parameters, int num_threads);

  // `bases` holds the workspace, each parameter and then each result. Failures go to `run`.
  void Run(std::byte* const* bases, RunState& run) const {
    for (const Step& step : steps_) {
      if (run.ShouldStop()) return;
      step.Run(bases, run);
    }
  }
  // The same, adding each step's time to `profile`.
  void Profile(std::byte* const* bases, RunState& run, std::vector<StepProfile>& profile) const;

  static constexpr int kWorkspaceBase = 0;
  static constexpr int kFirstParameterBase = 1;

  size_t workspace_bytes() const { return workspace_bytes_; }
  int64_t largest_buffer_bytes() const { return largest_buffer_bytes_; }
  // Roughly the memory that the plan itself holds, apart from weights.
  size_t own_bytes() const { return own_bytes_; }
  // Empty if a run neither allocates, locks nor calls the system.
  std::string_view not_real_time() const { return not_real_time_; }
  // Whether its only result may be written over this parameter.
  bool CanOverwrite(int parameter) const;

  std::string Describe() const;

 private:
  friend class PlanBuilder;

  struct StepNotes {
    std::string stages;
    std::vector<const Node*> nodes;
    double flops = 0;
    double bytes = 0;
    std::string layout;
  };

  std::vector<Step> steps_;
  std::vector<StepNotes> notes_;
  std::vector<Tensor> constants_;
  std::vector<int> overwritable_parameters_;
  size_t workspace_bytes_ = 0;
  int64_t largest_buffer_bytes_ = 0;
  size_t own_bytes_ = sizeof(Plan);
  std::string_view not_real_time_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PLAN_H_
