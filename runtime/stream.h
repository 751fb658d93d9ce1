// A prepared run that remembers: some of each step's outputs are inputs of the next step.
//
//   absl::StatusOr<Stream> left = Stream::Create(session, {{"samples", {256}}}, {"clean"},
//                                                {{.input = "cache", .output = "cache_out"}});
//   absl::StatusOr<Stream> right = left->NewStream();
//   absl::Status status = left->Step(inputs, outputs);

#ifndef PHASOR_RUNTIME_STREAM_H_
#define PHASOR_RUNTIME_STREAM_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/tensor.h"
#include "phasor/runtime/callable.h"
#include "phasor/runtime/session.h"

namespace phasor {

// One value that a stream carries from step to step. Its type and shape never change.
struct StreamState {
  Port input;
  Port output;
  // Left out, it is zeros, and the graph must know the whole shape of `input`.
  std::optional<Tensor> initial;
};

// It serves one thread at a time, and may outlive its Session.
class Stream {
 public:
  // `feeds` and `fetches` are what each step takes and gives besides the states.
  static absl::StatusOr<Stream> Create(const Session& session, absl::Span<const FeedShape> feeds,
                                       const Ports& fetches, absl::Span<const StreamState> states);

  // Another stream, at the initial states. It shares this one's plan and weights, and has only its
  // states and working memory to itself.
  absl::StatusOr<Stream> NewStream() const;

  // As Callable::Run. A step that fails or is cancelled leaves the states as they were.
  absl::Status Step(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                    const RunOptions& options = {});
  absl::StatusOr<std::vector<Tensor>> Step(absl::Span<const Tensor> inputs);

  // Goes back to the initial states, with no allocation.
  void Reset();

  // What the next step will read. Later steps reuse the storage, so Clone a state to keep it.
  absl::Span<const Tensor> states() const {
    return absl::MakeConstSpan(inputs_).last(initial_.size());
  }

  absl::Span<const TensorType> input_types() const {
    return callable_.input_types().first(num_inputs());
  }
  absl::Span<const TensorType> output_types() const {
    return callable_.output_types().first(num_outputs());
  }
  // As Callable::real_time, for a step into the caller's buffers.
  absl::Status real_time() const { return callable_.real_time(); }

 private:
  static absl::StatusOr<Stream> Start(Callable callable, std::vector<Tensor> initial);
  Stream(Callable callable, std::vector<Tensor> initial);

  size_t num_inputs() const { return callable_.input_types().size() - initial_.size(); }
  size_t num_outputs() const { return callable_.output_types().size() - initial_.size(); }

  Callable callable_;
  std::vector<Tensor> initial_;
  // The callable's operands: room for the caller's tensors, and then one buffer for each state. A
  // state's two buffers change places after each step.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  // Fills that room between steps, so that the stream keeps none of the caller's storage alive.
  Tensor vacant_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STREAM_H_
