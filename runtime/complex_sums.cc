#include "phasor/runtime/complex_sums.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// Fewer terms are spelled out as maps. Shorter rows would each be a call, so their parts are better
// summed apart, many rows at once.
constexpr int64_t kFewestTerms = 10;
constexpr int64_t kShortestRow = 96;

// The value whose real or imaginary part is summed by `id`, or -1.
ValueId SummedValue(const Program& program, ValueId id) {
  const auto* reduce = program[id].As<prim::Reduce>();
  if (reduce == nullptr || reduce->opcode != Opcode::kAdd) return -1;
  const Primitive& terms = program[program[id].operands[0]];
  return terms.IsMap(Opcode::kReal) || terms.IsMap(Opcode::kImag) ? terms.operands[0] : -1;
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
  struct Sums {
    ValueId real = -1;
    ValueId imag = -1;
    ValueId joined = -1;  // in the new program
  };
  absl::flat_hash_map<std::pair<ValueId, Dims>, Sums> pairs;
  bool has_pair = false;
  for (ValueId id = 0; id < program.size(); ++id) {
    const ValueId terms = SummedValue(program, id);
    // A map leaves its parts in planes, which are dense already.
    if (terms < 0 || program[terms].Is<prim::Map>() ||
        program[terms].num_elements() / program[id].num_elements() < kFewestTerms ||
        !HasLongRows(program[terms].dims, program[id].dims)) {
      continue;
    }
    Sums& sums = pairs[{terms, program[id].dims}];
    (program[program[id].operands[0]].IsMap(Opcode::kReal) ? sums.real : sums.imag) = id;
    has_pair |= std::min(sums.real, sums.imag) >= 0;
  }
  if (!has_pair) return program;
  return Rewrite(program, [&](Program& output, Primitive primitive, ValueId old_id) {
    const auto found = pairs.find({SummedValue(program, old_id), primitive.dims});
    if (found == pairs.end() || std::min(found->second.real, found->second.imag) < 0) {
      return output.Add(std::move(primitive));
    }
    const Primitive& part = output[primitive.operands[0]];
    ValueId& joined = found->second.joined;
    if (joined < 0) {
      joined = output.Add({primitive.kind, ComplexType(primitive.dtype), primitive.dims,
                           part.operands, primitive.origin});
    }
    return output.Add({part.kind, primitive.dtype, primitive.dims, {joined}, primitive.origin});
  });
}

}  // namespace phasor
