#include "phasor/runtime/runner.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/float_mode.h"
#include "phasor/runtime/planning_watch.h"
#include "phasor/runtime/shared_cache.h"

namespace phasor {
namespace {

bool EndsBy(const std::byte* start, size_t size, const std::byte* place) {
  return std::less_equal<>()(start + size, place);
}

[[gnu::cold]] absl::Status OutputError(Endpoint fetch, std::string_view problem) {
  return absl::InvalidArgumentError(
      absl::StrCat("the output '", absl::Utf8SafeCHexEscape(fetch.name()), "' ", problem));
}

}  // namespace

absl::Status CheckTensor(std::string_view role, Endpoint endpoint, const TensorType& wanted,
                         const Tensor& tensor) {
  if (tensor.ok() && tensor.dtype() == wanted.dtype && wanted.shape.Accepts(tensor.dims())) {
    return absl::OkStatus();
  }
  const std::string subject =
      absl::StrCat("the ", role, " '", absl::Utf8SafeCHexEscape(endpoint.name()), "'");
  if (!tensor.ok()) {
    return {tensor.status().code(), absl::StrCat(subject, ": ", tensor.status().message())};
  }
  return absl::InvalidArgumentError(absl::StrCat(subject, " must be ", wanted.dtype, wanted.shape,
                                                 ", not ", tensor.dtype(), tensor.shape()));
}

void Runner::SetSignature(Signature signature) {
  signature_ = std::move(signature);
  visits_.clear();
  is_ready_ = false;
  bases_.resize(Plan::kFirstParameterBase + signature_.feeds.size());
  input_bytes_.resize(signature_.feeds.size());
}

absl::Status Runner::Prepare() {
  absl::Status status = FindNextPhase();
  if (visits_.empty()) return status;  // otherwise it can only be waiting for a guard
  const Phase& first = *visits_[0].phase;
  given_outputs_.reserve(signature_.fetches.size());
  output_types_.clear();
  for (size_t i = 0; i < signature_.fetches.size(); ++i) {
    // Only the type is certain, as a fed constant can change the shapes that follow from it.
    output_types_.push_back(first.is_last() ? first.results[i]
                                            : TensorType{signature_.fetches[i].type().dtype});
  }
  PHASOR_RETURN_IF_ERROR(MakeRoom(first));
  // Touches each page now, so that the first run takes no faults.
  if (workspace_ != nullptr) std::memset(workspace_.get(), 0, workspace_bytes_);
  return absl::OkStatus();
}

std::vector<const Phase*> Runner::phases() const {
  std::vector<const Phase*> phases;
  phases.reserve(visits_.size());
  for (const Visit& visit : visits_) phases.push_back(visit.phase.get());
  return phases;
}

std::string Runner::NextKey() const {
  if (!visits_.empty()) return KeyOf("after", visits_.back().phase->serial) + visits_.back().guard;
  std::string key = KeyOf("first", signature_.feeds.size(), signature_.fetches.size());
  for (const auto* endpoints : {&signature_.feeds, &signature_.fetches}) {
    for (const Endpoint endpoint : *endpoints) key += KeyOf("", endpoint.node->id, endpoint.index);
  }
  for (const TensorType& type : signature_.feed_types) AppendToKey(key, type.shape.dims());
  return key;
}

absl::Status Runner::FindNextPhase() {
  if (std::shared_ptr<const Phase> phase = engine_->FindPhase(NextKey())) {
    visits_.push_back({std::move(phase)});
    return absl::OkStatus();
  }
  const PlanningWatch watch(run_ == nullptr ? RunOptions() : run_->options());
  return PlanPhases(*engine_, signature_, *this);
}

void Runner::Append(std::shared_ptr<const Phase> phase) {
  visits_.push_back({engine_->KeepPhase(NextKey(), std::move(phase))});
}

absl::StatusOr<Tensor> Runner::GuardOf(size_t index) {
  if (run_ == nullptr) return absl::UnavailableError("the plan depends on the values that are fed");
  if (index == phases_done_) PHASOR_RETURN_IF_ERROR(RunGuardPhase());
  return visits_[index].results[0];
}

absl::Status Runner::MakeRoom(const Phase& phase) {
  const size_t num_bases = Plan::kFirstParameterBase + phase.num_parameters + phase.results.size();
  if (bases_.size() < num_bases) bases_.resize(num_bases);
  if (phase.workspace_bytes() <= workspace_bytes_) return absl::OkStatus();
  workspace_ = nullptr;  // first, so that both are not held at once
  workspace_ = AllocateBytes(phase.workspace_bytes());
  workspace_bytes_ = workspace_ == nullptr ? 0 : phase.workspace_bytes();
  if (workspace_ != nullptr) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory: the run needs ", phase.workspace_bytes(), " bytes"));
}

void Runner::TrimWorkspace() {
  constexpr size_t kNegligibleBytes = size_t{1} << 20;
  constexpr size_t kMostExcess = 4;
  // Enough that inputs of mixed sizes seldom pay again for the page faults of a large one.
  constexpr int kMostSmallRuns = 64;
  if (workspace_bytes_ <= kNegligibleBytes) return;
  const bool is_small = std::all_of(visits_.begin(), visits_.end(), [&](const Visit& visit) {
    return visit.phase->workspace_bytes() < workspace_bytes_ / kMostExcess;
  });
  small_runs_ = is_small ? small_runs_ + 1 : 0;
  if (small_runs_ < kMostSmallRuns) return;
  workspace_ = nullptr;
  workspace_bytes_ = 0;
  small_runs_ = 0;
  is_ready_ = false;
}

[[gnu::always_inline]] inline absl::Status Runner::RunPhase(const Phase& phase) {
  // Other runs leave the count alone, as all the threads of a session would contend for it.
  if (phase.reads_run_count && !std::exchange(is_counted_, true)) {
    run_->run_count = engine_->NextRunCount();
  }
  bases_[Plan::kWorkspaceBase] = workspace_.get();
  const auto run = [&] {
    if (profile_ == nullptr || !phase.plan) return phase.Run(bases_.data(), *run_);
    phase.plan->Profile(bases_.data(), *run_, *profile_);
  };
  // Not while planning, as folded constants are shared with sessions that do not flush.
  if (engine_->options().flush_subnormals) {
    const ScopedFloatMode mode(FloatMode::Current().Flushing());
    run();
  } else {
    run();
  }
  return run_->status();
}

absl::Status Runner::RunGuardPhase() {
  Visit& visit = visits_[phases_done_];
  const Phase& phase = *visit.phase;
  PHASOR_RETURN_IF_ERROR(MakeRoom(phase));
  for (size_t i = 0; i < phase.results.size(); ++i) {
    if (i == visit.results.size()) {
      PHASOR_ASSIGN_OR_RETURN(
          Tensor result, Tensor::Allocate(phase.results[i].dtype, phase.results[i].shape.dims()));
      visit.results.push_back(std::move(result));
    }
    bases_[Plan::kFirstParameterBase + phase.num_parameters + i] = visit.results[i].mutable_data();
  }
  PHASOR_RETURN_IF_ERROR(RunPhase(phase));
  ++phases_done_;
  const std::string_view guard(reinterpret_cast<const char*>(visit.results[0].data()),
                               visit.results[0].byte_size());
  if (guard != visit.guard) {
    visit.guard = guard;
    visits_.resize(phases_done_);
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Runner::CheckOverlaps(const Phase& phase) {
  const auto is_lower = [](const Given& a, const Given& b) {
    return std::less<>()(a.data, b.data);
  };
  if (given_outputs_.size() > 1) std::sort(given_outputs_.begin(), given_outputs_.end(), is_lower);
  for (size_t i = 1; i < given_outputs_.size(); ++i) {
    if (EndsBy(given_outputs_[i - 1].data, given_outputs_[i - 1].size, given_outputs_[i].data)) {
      continue;
    }
    return OutputError(signature_.fetches[given_outputs_[i].index], "overlaps another output");
  }
  for (size_t k = 0; k < input_bytes_.size(); ++k) {
    const std::byte* input = bases_[Plan::kFirstParameterBase + k];
    const auto output = std::partition_point(
        given_outputs_.begin(), given_outputs_.end(),
        [&](const Given& given) { return EndsBy(given.data, given.size, input); });
    if (output == given_outputs_.end()) continue;
    const size_t size = input_bytes_[k];
    if (size == 0 || EndsBy(input, size, output->data)) continue;
    if (output->data != input || !phase.plan || !phase.plan->CanOverwrite(static_cast<int>(k))) {
      return OutputError(signature_.fetches[output->index],
                         "overlaps an input that this plan cannot overwrite");
    }
  }
  return absl::OkStatus();
}

// For an output that cannot be written as it is.
absl::Status Runner::AllocateOrRefuse(const TensorType& type, size_t index, Tensor& output) {
  if (!output.ok() && output.status() == unset_.status()) {
    PHASOR_ASSIGN_OR_RETURN(output, Tensor::Allocate(type.dtype, type.shape.dims()));
    return absl::OkStatus();
  }
  PHASOR_RETURN_IF_ERROR(CheckTensor("output", signature_.fetches[index], type, output));
  return OutputError(signature_.fetches[index], "is read-only");
}

[[gnu::always_inline]] inline absl::Status Runner::BindOutputs(const Phase& phase,
                                                               absl::Span<Tensor> outputs) {
  given_outputs_.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor& output = outputs[i];
    if (!HasType(output, phase.results[i]) || !output.is_mutable()) {
      PHASOR_RETURN_IF_ERROR(AllocateOrRefuse(phase.results[i], i, output));
    } else if (output.num_elements() > 0) {
      given_outputs_.emplace_back() = {output.data(), output.byte_size(), i};
    }
    bases_[Plan::kFirstParameterBase + phase.num_parameters + i] = output.mutable_data();
  }
  return given_outputs_.empty() ? absl::OkStatus() : CheckOverlaps(phase);
}

// Runs all the phases before it, and makes room for it.
absl::Status Runner::ReachLastPhase() try {
  while (true) {
    if (phases_done_ == visits_.size()) PHASOR_RETURN_IF_ERROR(FindNextPhase());
    if (visits_[phases_done_].phase->is_last()) break;
    PHASOR_RETURN_IF_ERROR(RunGuardPhase());
  }
  PHASOR_RETURN_IF_ERROR(MakeRoom(*visits_[phases_done_].phase));
  is_ready_ = phases_done_ == 0;
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory for the run");
}

[[gnu::always_inline]] inline absl::Status Runner::RunPhases(absl::Span<Tensor> outputs) {
  phases_done_ = 0;
  if (!is_ready_) PHASOR_RETURN_IF_ERROR(ReachLastPhase());
  const Phase& last = *visits_[phases_done_].phase;
  PHASOR_RETURN_IF_ERROR(BindOutputs(last, outputs));
  return RunPhase(last);
}

absl::Status Runner::Run(absl::Span<Tensor> outputs, const RunOptions& options,
                         std::vector<StepProfile>* profile) {
  RunState run(engine_->pool(), options, /*run_count=*/0);
  run_ = &run;
  profile_ = profile;
  is_counted_ = false;
  absl::Status status = RunPhases(outputs);
  run_ = nullptr;
  return status;
}

}  // namespace phasor
