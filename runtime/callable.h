// A run whose feeds, shapes and fetches are fixed, so that little but the arithmetic is left.
//
//   absl::StatusOr<Callable> gain = session.Prepare({{x, {512}}}, {y});
//   Tensor inputs[] = {Tensor::Borrow(samples, {512})};
//   Tensor outputs[] = {Tensor::Borrow(louder, {512})};
//   absl::Status status = gain->Run(inputs, outputs);

#ifndef PHASOR_RUNTIME_CALLABLE_H_
#define PHASOR_RUNTIME_CALLABLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/node.h"
#include "phasor/graph/tensor.h"
#include "phasor/runtime/session_options.h"

namespace phasor {

class Runner;

// One step of a plan: a region of fused stages.
struct StepProfile {
  std::string stages;              // such as "conj > fft > sigmoid"
  std::vector<std::string> nodes;  // the names of the nodes that it comes from
  double flops = 0;
  double bytes = 0;  // read from and written to memory outside its scratch
  double microseconds = 0;
};

// It has working memory of its own, so it serves one thread at a time. It may outlive its Session.
class Callable {
 public:
  explicit Callable(std::unique_ptr<Runner> runner);
  Callable(Callable&&) noexcept;
  Callable& operator=(Callable&&) noexcept;
  ~Callable();

  // Another one, for another thread, that shares this one's plan.
  absl::StatusOr<Callable> Clone() const;

  // In the order of the feeds and of the fetches. An output's shape is fully known unless it
  // depends on the values that are fed.
  absl::Span<const TensorType> input_types() const;
  absl::Span<const TensorType> output_types() const;

  // Writes into the caller's `outputs`, which must be mutable, of the right types and sizes, and
  // must overlap neither each other nor an input. Any that is a default Tensor is allocated. As an
  // exception, the output of a plan that is one elementwise pass may be the very tensor that it
  // reads.
  absl::Status Run(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                   const RunOptions& options = {});
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs);

  // OK if a run into the caller's buffers makes no allocation, lock or system call unless it fails,
  // the first run included. Otherwise, why it cannot be promised.
  absl::Status real_time() const;

  // The plan as text: its regions, their memory, and why each edge between them did not fuse. Where
  // fed values decide the plan, it is that of the last run.
  std::string Describe() const;
  // The largest intermediate value that the plan holds in memory, and all its working memory.
  int64_t largest_buffer_bytes() const;
  int64_t workspace_bytes() const;

  // Makes a run, and times each of its steps.
  absl::StatusOr<std::vector<StepProfile>> Profile(absl::Span<const Tensor> inputs);

 private:
  std::unique_ptr<Runner> runner_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_CALLABLE_H_
