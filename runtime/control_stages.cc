// The stages of Check, RunCount and Call.

#include <cstring>
#include <string>
#include <vector>

#include "phasor/runtime/failures.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

class CheckTask final : public Task {
 public:
  explicit CheckTask(const Binding& binding)
      : origin_(binding.primitive().origin),
        message_(binding.primitive().As<prim::Check>()->message) {}

  void Run(const Tile& tile) const override {
    if (*tile.data[0] == std::byte{0}) tile.run.Fail(FailureAt(origin_, message_));
    *tile.data[1] = std::byte{1};
  }

 private:
  const Node* origin_;
  std::string message_;
};

class RunCountTask final : public Task {
 public:
  explicit RunCountTask(const Binding& /*binding*/) {}

  void Run(const Tile& tile) const override {
    std::memcpy(tile.data[0], &tile.run.run_count, sizeof(uint64_t));
  }
};

class CallTask final : public Task {
 public:
  explicit CallTask(const Binding& binding)
      : origin_(binding.primitive().origin), kernel_(binding.primitive().As<prim::Call>()->kernel) {
    not_real_time = "it calls a custom kernel";
    for (const ValueId operand : binding.primitive().operands) {
      inputs_.push_back(
          {binding.program[operand].dtype, binding.program[operand].dims, std::ssize(inputs_)});
    }
    const auto& outputs = binding.primitive().As<prim::Call>()->outputs;
    const std::vector<int> operands = ResultOperands(binding, outputs.size());
    for (const auto& [dtype, dims] : outputs) {
      outputs_.push_back({dtype, dims, operands[outputs_.size()]});
    }
  }

  void Run(const Tile& tile) const override {
    // After a failure in the same region, its inputs may hold anything.
    if (tile.run.ShouldStop()) return;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    for (const auto& [dtype, dims, operand] : inputs_) {
      inputs.push_back(Tensor::Wrap(dtype, dims, tile.data[operand], Tensor::Storage::kReadOnly));
    }
    for (const auto& [dtype, dims, operand] : outputs_) {
      absl::StatusOr<Tensor> output =
          operand < 0 ? Tensor::Allocate(dtype, dims)
                      : Tensor::Wrap(dtype, dims, tile.data[operand], Tensor::Storage::kMutable);
      if (!output.ok()) return tile.run.Fail(output.status());
      outputs.push_back(*std::move(output));
    }
    const absl::Status status = RunCustomKernel(origin_, *kernel_, inputs, outputs);
    if (!status.ok()) tile.run.Fail(status);
  }

 private:
  struct Argument {
    DType dtype;
    Dims dims;
    int64_t operand;
  };

  const Node* origin_;
  const CustomKernel* kernel_;
  std::vector<Argument> inputs_;
  std::vector<Argument> outputs_;
};

}  // namespace

const StageKind kCheckStage = {.describe = UntiledStage, .bind = BindAs<CheckTask>};

const StageKind kRunCountStage = {.describe = UntiledStage, .bind = BindAs<RunCountTask>};

const StageKind kCallStage = {
    .describe = UntiledStage, .accepts = HasDenseInnerAxes, .bind = BindAs<CallTask>};

}  // namespace phasor
