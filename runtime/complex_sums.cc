#include "phasor/runtime/complex_sums.h"

#include <cstdint>
#include <memory>

#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// Fewer terms are spelled out as maps. Shorter rows would each be a call, so their parts are better
// summed apart, many rows at once.
constexpr int64_t kFewestTerms = 10;
constexpr int64_t kShortestRow = 96;

// The value whose `part` is summed by `id`, or -1.
ValueId SummedValue(const Program& program, ValueId id, Opcode part) {
  const auto* reduce = program[id].As<prim::Reduce>();
  if (reduce == nullptr || reduce->opcode != Opcode::kAdd) return -1;
  const Primitive& terms = program[program[id].operands[0]];
  return terms.IsMap(part) ? terms.operands[0] : -1;
}

// Whether the last axes that are all summed, or all kept, make a long enough run.
bool HasLongRows(DimSpan terms, DimSpan totals) {
  int64_t summed = 1;
  int64_t kept = 1;
  for (size_t axis = terms.size(); axis-- > 0;) {
    if (terms[axis] == 1) continue;
    if (totals[axis] > 1 && summed > 1) break;
    (totals[axis] == 1 ? summed : kept) *= terms[axis];
  }
  return summed * kept >= kShortestRow;
}

Stage Describe(const Program& program, ValueId id) {
  Stage stage = kMapStage.describe(program, id);
  stage.terms = {{.value = stage.reads[0].value, .read = 0}};
  return stage;
}

int64_t Grain(const Program& program, const Stage& stage, int axis) {
  return kMapStage.grain(program, stage, axis);
}

double Flops(const Program& program, const Stage& stage) {
  return 2 * kMapStage.flops(program, stage);
}

// The two parts become one more free axis.
absl::StatusOr<std::unique_ptr<Task>> Bind(const Binding& binding) {
  Binding parts = binding;
  for (Operand& operand : parts.operands) {
    operand.dtype = RealType(operand.dtype);
    for (int64_t& stride : operand.strides) stride *= 2;
    operand.strides.insert(operand.strides.begin() + binding.stage.num_free(), 1);
  }
  parts.extents.push_back(2);
  return kMapStage.bind(parts);
}

}  // namespace

const StageKind kComplexSumStage = {
    .describe = Describe, .grain = Grain, .flops = Flops, .bind = Bind};

Program JoinComplexSums(Program program) {
  for (Primitive& primitive : program.primitives) {
    if (!primitive.IsMap(Opcode::kComplex)) continue;
    const ValueId terms = SummedValue(program, primitive.operands[0], Opcode::kReal);
    if (terms < 0 || terms != SummedValue(program, primitive.operands[1], Opcode::kImag)) continue;
    // A map leaves its parts in planes, which are dense already.
    if (program[terms].Is<prim::Map>() ||
        program[terms].num_elements() / primitive.num_elements() < kFewestTerms ||
        !HasLongRows(program[terms].dims, primitive.dims)) {
      continue;
    }
    primitive.kind = prim::Reduce{Opcode::kAdd};
    primitive.operands = {terms};
  }
  return program;
}

}  // namespace phasor
