#ifndef PHASOR_RUNTIME_RUNNER_H_
#define PHASOR_RUNTIME_RUNNER_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "phasor/runtime/engine.h"
#include "phasor/runtime/phase_planner.h"

namespace phasor {

// Makes runs, one at a time. It owns their memory, and remembers the phases of the last one, so
// that a run like it neither locks nor allocates.
class Runner final : private PhaseHistory {
 public:
  explicit Runner(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const Signature& signature() const { return signature_; }
  void SetSignature(Signature signature);

  // Plans as far as is possible without the feeds' values, and makes the memory ready.
  absl::Status Prepare();
  absl::Span<const TensorType> output_types() const { return output_types_; }
  // Those of the last run, or those that are prepared.
  std::vector<const Phase*> phases() const;

  // `tensor` must be as the signature says, and live until the run ends.
  void SetInput(size_t index, const Tensor& tensor) {
    bases_[Plan::kFirstParameterBase + index] = const_cast<std::byte*>(tensor.data());
    input_bytes_[index] = tensor.byte_size();
  }
  // `outputs` is as for Callable::Run.
  absl::Status Run(absl::Span<Tensor> outputs, const RunOptions& options,
                   std::vector<StepProfile>* profile = nullptr);
  // To be called after each run. Frees a workspace that has long been far larger than runs need.
  void TrimWorkspace();

 private:
  struct Visit {
    std::shared_ptr<const Phase> phase;
    std::vector<Tensor> results;  // unless it is the last
    std::string guard;            // the bytes that led to the next visit
  };

  // A buffer of the caller's.
  struct Given {
    const std::byte* data;
    size_t size;
    size_t index;  // of its fetch
  };

  size_t num_phases() const override { return visits_.size(); }
  const Phase& phase(size_t index) const override { return *visits_[index].phase; }
  absl::StatusOr<Tensor> GuardOf(size_t index) override;
  void Append(std::shared_ptr<const Phase> phase) override;

  std::string NextKey() const;
  absl::Status FindNextPhase();
  absl::Status MakeRoom(const Phase& phase);
  absl::Status RunGuardPhase();
  absl::Status ReachLastPhase();
  absl::Status CheckOverlaps(const Phase& phase);
  absl::Status AllocateOrRefuse(const TensorType& type, size_t index, Tensor& output);
  absl::Status BindOutputs(const Phase& phase, absl::Span<Tensor> outputs);
  absl::Status RunPhase(const Phase& phase);
  absl::Status RunPhases(absl::Span<Tensor> outputs);

  std::shared_ptr<Engine> engine_;
  const Tensor unset_;
  Signature signature_;
  std::vector<TensorType> output_types_;
  std::vector<Visit> visits_;

  std::vector<std::byte*> bases_;
  std::vector<size_t> input_bytes_;
  std::shared_ptr<std::byte> workspace_;
  size_t workspace_bytes_ = 0;
  int small_runs_ = 0;     // in a row, that used little of the workspace
  bool is_ready_ = false;  // there is one phase, which is planned and has its memory

  // During a run only.
  RunState* run_ = nullptr;
  std::vector<StepProfile>* profile_ = nullptr;
  size_t phases_done_ = 0;
  bool is_counted_ = false;
  std::vector<Given> given_outputs_;
};

// Says how a tensor differs from the type that is wanted for a feed or a fetch, if it does.
absl::Status CheckTensor(std::string_view role, Endpoint endpoint, const TensorType& wanted,
                         const Tensor& tensor);

// Whether CheckTensor would pass, for a type that is fully known. A small run is mostly checks.
inline bool HasType(const Tensor& tensor, const TensorType& type) {
  const DimSpan dims = tensor.dims();
  const DimSpan wanted = type.shape.dims();
  if (!tensor.ok() || tensor.dtype() != type.dtype || dims.size() != wanted.size()) return false;
  for (size_t i = 0; i < dims.size(); ++i) {  // std::equal would call memcmp
    if (dims[i] != wanted[i]) return false;
  }
  return true;
}

}  // namespace phasor

#endif  // PHASOR_RUNTIME_RUNNER_H_
