#include "phasor/runtime/callable.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/runner.h"

namespace phasor {
namespace {

[[gnu::cold]] absl::Status WrongCount(std::string_view what, size_t wanted, size_t given) {
  return absl::InvalidArgumentError(
      absl::StrCat("the run was prepared with ", wanted, " ", what, ", but is given ", given));
}

}  // namespace

Callable::Callable(std::unique_ptr<Runner> runner) : runner_(std::move(runner)) {}
Callable::Callable(Callable&&) noexcept = default;
Callable& Callable::operator=(Callable&&) noexcept = default;
Callable::~Callable() = default;

absl::StatusOr<Callable> Callable::Clone() const {
  auto runner = std::make_unique<Runner>(runner_->engine());
  runner->SetSignature(runner_->signature());
  PHASOR_RETURN_IF_ERROR(runner->Prepare());
  return Callable(std::move(runner));
}

absl::Span<const TensorType> Callable::input_types() const {
  return runner_->signature().feed_types;
}

absl::Span<const TensorType> Callable::output_types() const { return runner_->output_types(); }

absl::Status Callable::Run(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                           const RunOptions& options) {
  Runner& runner = *runner_;
  const Signature& signature = runner.signature();
  if (inputs.size() != signature.feeds.size()) {
    return WrongCount("inputs", signature.feeds.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!HasType(inputs[i], signature.feed_types[i])) {
      return CheckTensor("input", signature.feeds[i], signature.feed_types[i], inputs[i]);
    }
    runner.SetInput(i, inputs[i]);
  }
  if (outputs.size() != signature.fetches.size()) {
    return WrongCount("outputs", signature.fetches.size(), outputs.size());
  }
  return runner.Run(outputs, options);
}

absl::StatusOr<std::vector<Tensor>> Callable::Run(absl::Span<const Tensor> inputs) {
  std::vector<Tensor> outputs(output_types().size());
  PHASOR_RETURN_IF_ERROR(Run(inputs, absl::MakeSpan(outputs)));
  return outputs;
}

absl::Status Callable::real_time() const {
  const Phase& first = *runner_->phases().front();
  std::string_view reason =
      first.plan ? first.plan->not_real_time() : "it uses the reference evaluator";
  if (!first.is_last()) {
    reason = "a shape or a branch depends on the values that are fed, so new ones need new plans";
  }
  if (reason.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the run is not real-time: ", reason));
}

std::string Callable::Describe() const {
  const std::vector<const Phase*> phases = runner_->phases();
  std::string text;
  for (const Phase* phase : phases) {
    absl::StrAppend(&text, phase->plan ? phase->plan->Describe() : "the reference evaluator\n");
    if (!phase->is_last()) absl::StrAppend(&text, "a value computed here decides what follows\n");
  }
  return text;
}

int64_t Callable::largest_buffer_bytes() const {
  int64_t bytes = 0;
  for (const Phase* phase : runner_->phases()) {
    if (phase->plan) bytes = std::max(bytes, phase->plan->largest_buffer_bytes());
  }
  return bytes;
}

int64_t Callable::workspace_bytes() const {
  size_t bytes = 0;
  for (const Phase* phase : runner_->phases()) bytes = std::max(bytes, phase->workspace_bytes());
  return static_cast<int64_t>(bytes);
}

absl::StatusOr<std::vector<StepProfile>> Callable::Profile(absl::Span<const Tensor> inputs) {
  // A first run warms the outputs' pages, whose faults would be charged to the steps.
  PHASOR_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, Run(inputs));
  if (runner_->phases().size() > 1) outputs.assign(outputs.size(), Tensor());  // sizes may change
  std::vector<StepProfile> profile;
  PHASOR_RETURN_IF_ERROR(runner_->Run(absl::MakeSpan(outputs), {}, &profile));
  return profile;
}

}  // namespace phasor
