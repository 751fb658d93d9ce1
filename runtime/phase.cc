#include "phasor/runtime/phase.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>

#include "phasor/graph/memory.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/reference.h"

namespace phasor {
namespace {

bool ReadsRunCount(const Program& program) {
  return std::any_of(
      program.primitives.begin(), program.primitives.end(), [](const Primitive& primitive) {
        const auto* loop = primitive.As<prim::Loop>();
        return loop != nullptr ? ReadsRunCount(*loop->body) : primitive.Is<prim::RunCount>();
      });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Phase>> Phase::Of(Program program, int num_parameters,
                                                 int num_threads, bool reference) {
  static std::atomic<uint64_t> serials = 0;
  auto phase = std::make_shared<Phase>();
  phase->serial = serials.fetch_add(1, std::memory_order_relaxed);
  phase->num_parameters = num_parameters;
  phase->reads_run_count = ReadsRunCount(program);
  for (const ValueId id : program.results) {
    phase->results.push_back({program[id].dtype, program[id].dims});
  }
  if (reference) {
    phase->reference_program = std::move(program);
  } else {
    constexpr size_t kPlanningBytesPerPrimitive = 1024;
    PHASOR_RETURN_IF_ERROR(CheckRoomFor(program.size() * kPlanningBytesPerPrimitive, "planning"));
    PHASOR_ASSIGN_OR_RETURN(phase->plan,
                            Plan::Compile(std::move(program), num_parameters, num_threads));
  }
  return phase;
}

void Phase::RunReference(std::byte* const* bases, RunState& run) const try {
  if (run.ShouldStop()) return;
  std::byte* const* const inputs = bases + Plan::kFirstParameterBase;
  std::vector<Tensor> parameters(num_parameters);
  for (const Primitive& primitive : reference_program.primitives) {
    if (const auto* parameter = primitive.As<prim::Parameter>()) {
      parameters[parameter->index] = Tensor::Wrap(
          primitive.dtype, primitive.dims, inputs[parameter->index], Tensor::Storage::kReadOnly);
    }
  }
  const auto values = EvaluateReference(reference_program, parameters, run.run_count,
                                        [&] { return run.ShouldStop(); });
  if (!values.ok()) return run.Fail(values.status());
  std::byte* const* output = inputs + num_parameters;
  for (const Tensor& value : *values) std::copy_n(value.data(), value.byte_size(), *output++);
} catch (const std::bad_alloc&) {
  run.Fail(absl::ResourceExhaustedError("out of memory in the reference evaluator"));
}

}  // namespace phasor
