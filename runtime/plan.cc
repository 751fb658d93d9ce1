#include "phasor/runtime/plan.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"

namespace phasor {

void Plan::Profile(std::byte* const* bases, RunState& run,
                   std::vector<StepProfile>& profile) const {
  // The notes are copied afterwards, so as not to disturb the caches between steps.
  std::vector<std::chrono::steady_clock::time_point> times;
  times.reserve(steps_.size() + 1);
  times.push_back(std::chrono::steady_clock::now());
  for (size_t i = 0; i < steps_.size() && !run.ShouldStop(); ++i) {
    steps_[i].Run(bases, run);
    times.push_back(std::chrono::steady_clock::now());
  }
  for (size_t i = 0; i + 1 < times.size(); ++i) {
    const StepNotes& notes = notes_[i];
    const std::chrono::duration<double, std::micro> time = times[i + 1] - times[i];
    profile.push_back({notes.stages, {}, notes.flops, notes.bytes, time.count()});
    for (const Node* node : notes.nodes) profile.back().nodes.push_back(node->name);
  }
}

bool Plan::CanOverwrite(int parameter) const {
  return std::count(overwritable_parameters_.begin(), overwritable_parameters_.end(), parameter) >
         0;
}

std::string Plan::Describe() const {
  std::string text = absl::StrCat(steps_.size(), steps_.size() == 1 ? " region, " : " regions, ",
                                  workspace_bytes_, " bytes of workspace\n");
  for (size_t i = 0; i < notes_.size(); ++i) {
    absl::StrAppend(&text, "region ", i + 1, ": ", notes_[i].stages, "\n", notes_[i].layout);
  }
  return text;
}

}  // namespace phasor
