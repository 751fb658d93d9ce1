#include "phasor/runtime/stream.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/runner.h"

namespace phasor {
namespace {

template <typename... Parts>
absl::Status StateError(const StreamState& state, const Parts&... problem) {
  const Port& port = state.input;
  const std::string name = port.by_name ? port.name : port.output.name();
  return absl::InvalidArgumentError(
      absl::StrCat("the state '", absl::Utf8SafeCHexEscape(name), "' ", problem...));
}

absl::StatusOr<Tensor> InitialValue(const Session& session, const StreamState& state) {
  PHASOR_ASSIGN_OR_RETURN(const Output input, session.Find(state.input));
  if (state.initial) {
    Tensor snapshot = state.initial->Snapshot();
    const Endpoint endpoint = input.endpoint();
    PHASOR_RETURN_IF_ERROR(CheckTensor("initial state", endpoint, endpoint.type(), snapshot));
    return snapshot;
  }
  if (!input.shape().IsFullyKnown()) {
    return StateError(state, "has the shape ", input.shape(), ", so it needs an initial value");
  }
  return Tensor::Zeros(input.dtype(), input.shape().dims());
}

}  // namespace

absl::StatusOr<Stream> Stream::Create(const Session& session, absl::Span<const FeedShape> feeds,
                                      const Ports& fetches, absl::Span<const StreamState> states) {
  std::vector<FeedShape> all_feeds(feeds.begin(), feeds.end());
  Ports all_fetches = fetches;
  std::vector<Tensor> initial;
  for (const StreamState& state : states) {
    PHASOR_ASSIGN_OR_RETURN(initial.emplace_back(), InitialValue(session, state));
    all_feeds.push_back({state.input, initial.back().dims()});
    all_fetches.push_back(state.output);
  }
  PHASOR_ASSIGN_OR_RETURN(Callable callable, session.Prepare(all_feeds, all_fetches));
  for (size_t i = 0; i < states.size(); ++i) {
    const TensorType& next = callable.output_types()[fetches.size() + i];
    if (next.dtype == initial[i].dtype() && next.shape.Accepts(initial[i].dims())) continue;
    return StateError(states[i], "is ", initial[i].dtype(), initial[i].shape(),
                      ", but a step turns it into ", next.dtype, next.shape);
  }
  return Start(std::move(callable), std::move(initial));
}

absl::StatusOr<Stream> Stream::NewStream() const {
  PHASOR_ASSIGN_OR_RETURN(Callable callable, callable_.Clone());
  return Start(std::move(callable), initial_);
}

absl::StatusOr<Stream> Stream::Start(Callable callable, std::vector<Tensor> initial) {
  Stream stream(std::move(callable), std::move(initial));
  for (const Tensor& state : stream.initial_) {
    // Both buffers are written now, so that no step takes a page fault.
    PHASOR_RETURN_IF_ERROR(stream.inputs_.emplace_back(state.Clone()).status());
    PHASOR_RETURN_IF_ERROR(stream.outputs_.emplace_back(state.Clone()).status());
  }
  return stream;
}

Stream::Stream(Callable callable, std::vector<Tensor> initial)
    : callable_(std::move(callable)), initial_(std::move(initial)) {
  // With the highest rank, its copies have room for the sizes of any input.
  int rank = 1;
  for (const TensorType& type : input_types()) rank = std::max(rank, type.shape.rank());
  vacant_ = Tensor::Wrap(DType::kBool, Dims(rank, 0), nullptr, Tensor::Storage::kReadOnly);
  inputs_.assign(num_inputs(), vacant_);
  outputs_.assign(num_outputs(), vacant_);
}

absl::Status Stream::Step(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                          const RunOptions& options) {
  if (inputs.size() != num_inputs() || outputs.size() != num_outputs()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the stream was prepared with ", num_inputs(), " inputs and ", num_outputs(),
                     " outputs, but is given ", inputs.size(), " and ", outputs.size()));
  }
  std::copy(inputs.begin(), inputs.end(), inputs_.begin());
  std::swap_ranges(outputs.begin(), outputs.end(), outputs_.begin());
  absl::Status status = callable_.Run(inputs_, absl::MakeSpan(outputs_), options);
  std::swap_ranges(outputs.begin(), outputs.end(), outputs_.begin());
  std::fill_n(inputs_.begin(), inputs.size(), vacant_);
  if (!status.ok()) return status;
  for (size_t i = 0; i < initial_.size(); ++i) {
    std::swap(inputs_[inputs.size() + i], outputs_[outputs.size() + i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Stream::Step(absl::Span<const Tensor> inputs) {
  std::vector<Tensor> outputs(num_outputs());
  PHASOR_RETURN_IF_ERROR(Step(inputs, absl::MakeSpan(outputs)));
  return outputs;
}

void Stream::Reset() {
  for (size_t i = 0; i < initial_.size(); ++i) {
    std::copy_n(initial_[i].data(), initial_[i].byte_size(),
                inputs_[num_inputs() + i].mutable_data());
  }
}

}  // namespace phasor
