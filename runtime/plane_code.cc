#include "phasor/runtime/plane_code.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/kernels/copy.h"
#include "phasor/runtime/kernel_fold.h"

namespace phasor {
namespace {

using Planes = absl::InlinedVector<uint16_t, 2>;

template <size_t kPartSize>
void Interleave(void* const* planes, const uint16_t* slots, size_t count) {
  const kernels::Block row = {1, count, {0, 1}, {0, 1}};
  kernels::FindMerge(kPartSize, row)(row, planes[slots[0]], planes[slots[1]], planes[slots[2]]);
}

class Translator {
 public:
  Translator(const Program& program, bool whole) : program_(program), whole_(whole) {}

  Planes Load(DType dtype, int read) { return NewPlanes(dtype, read); }

  Planes Compute(const Primitive& map, absl::Span<const Planes> operands) {
    const Opcode opcode = map.As<prim::Map>()->opcode;
    const DType from = program_[map.operands.back()].dtype;
    if (whole_) return Emit(opcode, from, operands, map.dtype);
    switch (opcode) {
      case Opcode::kReal:
        return {operands[0][0]};
      case Opcode::kImag:
        return {operands[0][1]};
      case Opcode::kComplex:
        return {operands[0][0], operands[1][0]};
      case Opcode::kConj:
        return {operands[0][0], OnPart(Opcode::kNeg, from, operands, from, 1)};

      default:
        break;
    }
    if (IsComplex(from) && InfoOf(opcode).by_parts) {
      return {OnPart(opcode, from, operands, map.dtype, 0),
              OnPart(opcode, from, operands, map.dtype, 1)};
    }
    return Emit(opcode, from, operands, map.dtype);
  }

  // Makes the complex product that was computed last take a factor straight from its read.
  void TakeInterleaved(size_t factor, int read) {
    auto& planes = code.instructions.back().planes;
    const int element_size = code.planes[planes.back()].element_size;
    planes[2 * factor] = planes[2 * factor + 1] = code.planes.size();
    code.planes.push_back({.element_size = element_size, .read = read, .is_interleaved = true});
  }

  Planes Join(const Planes& parts, DType dtype) {
    const auto whole = static_cast<uint16_t>(code.planes.size());
    code.planes.push_back({static_cast<int>(SizeOf(dtype))});
    code.instructions.push_back({dtype == DType::kComplex64 ? Interleave<4> : Interleave<8>,
                                 {parts[0], parts[1], whole},
                                 1,
                                 Opcode::kComplex,
                                 RealType(dtype)});
    return {whole};
  }

  PlaneCode code;

 private:
  Planes NewPlanes(DType dtype, int read) {
    Planes planes;
    const int parts = IsComplex(dtype) && !whole_ ? 2 : 1;
    for (int part = 0; part < parts; ++part) {
      planes.push_back(code.planes.size());
      code.planes.push_back({static_cast<int>(SizeOf(dtype)) / parts, read, part});
    }
    return planes;
  }

  Planes Emit(Opcode opcode, DType from, absl::Span<const Planes> operands, DType to) {
    const std::string_view name = InfoOf(opcode).name;
    const kernels::MapKernel kernel =
        whole_ && IsComplex(from) ? kernels::FindInterleavedMap(name, LaneOf(from))
        : opcode == Opcode::kCast ? kernels::FindCast(LaneOf(from), LaneOf(to))
                                  : kernels::FindMap(name, LaneOf(from));
    Planes results = NewPlanes(to, -1);
    auto& planes = code.instructions
                       .emplace_back(PlaneCode::Instruction{
                           kernel, {}, static_cast<int>(results.size()), opcode, from})
                       .planes;
    for (const Planes& operand : operands)
      planes.insert(planes.end(), operand.begin(), operand.end());
    planes.insert(planes.end(), results.begin(), results.end());
    return results;
  }

  uint16_t OnPart(Opcode opcode, DType from, absl::Span<const Planes> operands, DType to,
                  int part) {
    absl::InlinedVector<Planes, 3> parts;
    for (const Planes& operand : operands)
      parts.push_back({part == 0 ? operand.front() : operand.back()});
    return Emit(opcode, RealType(from), parts, RealType(to))[0];
  }

  const Program& program_;
  const bool whole_;
};

// A product is the usual first use of a spectrum, so it has forms that split and conjugate on load.
void UseInterleavedFactors(const Binding& binding, const Term& product, const StripLoops& loops,
                           Translator& translator) {
  using kernels::FactorLayout;
  const std::vector<Term>& terms = binding.stage.terms;
  FactorLayout factors[2] = {};
  for (size_t i = 0; i < std::size(factors); ++i) {
    const Term& factor = terms[product.operands[i]];
    const bool conjugates = factor.read < 0 && binding.program[factor.value].IsMap(Opcode::kConj);
    const int read = conjugates ? terms[factor.operands[0]].read : factor.read;
    if (read < 0 || binding.operands[read].plane_distance != 0 || !loops.IsDense(read)) continue;
    factors[i] = conjugates ? FactorLayout::kInterleavedConjugate : FactorLayout::kInterleaved;
    translator.TakeInterleaved(i, read);
  }
  if (factors[0] == FactorLayout::kPlanes && factors[1] == FactorLayout::kPlanes) return;
  translator.code.instructions.back().kernel = kernels::FindComplexProduct(
      LaneOf(binding.program[product.value].dtype), factors[0], factors[1]);
}

// Finds the fold's kernel. A sum can also do the product and the widening that come before it.
void ChooseFold(const Binding& binding, const StripLoops& loops, PlaneCode& code) {
  using kernels::Fold;
  const auto find =
      StripLoops::IsFolded(loops.columns) ? kernels::FindRowFold : kernels::FindColumnFold;
  const auto take = [&](Fold fold, DType dtype, const Planes& operands) {
    const kernels::FoldKernel kernel = find(fold, LaneOf(dtype));
    if (kernel == nullptr) return false;
    code.fold = kernel;
    code.results = operands;
    return true;
  };
  const auto maker_of = [&](uint16_t plane, Opcode opcode) -> const PlaneCode::Instruction* {
    for (const PlaneCode::Instruction& made : code.instructions) {
      if (made.planes.back() == plane && made.num_results == 1 && made.opcode == opcode)
        return &made;
    }
    return nullptr;
  };
  const auto is_read_in_steps = [&](uint16_t plane, int64_t step) {
    const int read = code.planes[plane].read;
    return read >= 0 && loops.columns.strides[read] == step &&
           binding.operands[read].dtype == binding.result().dtype &&
           !binding.program[binding.stage.reads[read].value].Is<prim::Iota>();
  };

  const DType dtype = binding.result().dtype;
  const Opcode opcode = FoldOf(binding)->opcode;
  take(KernelFoldOf(opcode), dtype, Planes(code.results));
  if (opcode != Opcode::kAdd) return;
  if (const auto* product = maker_of(code.results[0], Opcode::kMul)) {
    Planes factors = {product->planes[0], product->planes[1]};
    if (is_read_in_steps(factors[0], 0)) std::swap(factors[0], factors[1]);
    code.scales_rows = static_cast<size_t>(loops.columns.size) >= kernels::kShortestScaledRow &&
                       is_read_in_steps(factors[0], 1) && is_read_in_steps(factors[1], 0) &&
                       take(Fold::kSumOfScaledRows, dtype, factors);
    if (!code.scales_rows) take(Fold::kSumOfProducts, dtype, factors);
  }
  // A cast of its own takes many short rows at once.
  constexpr int64_t kShortestWidenedRow = 8;
  if (loops.columns.size < kShortestWidenedRow) return;
  const DType narrow = dtype == DType::kFloat64 ? DType::kFloat32 : DType::kFloat16;
  Planes sources;
  for (const uint16_t plane : code.results) {
    const auto* cast = maker_of(plane, Opcode::kCast);
    if (cast == nullptr || cast->dtype != narrow || !IsFloat(dtype)) return;
    sources.push_back(cast->planes[0]);
  }
  take(sources.size() == 1 ? Fold::kWideSum : Fold::kWideSumOfProducts, narrow, sources);
}

// Drops the instructions whose results nothing needs, such as half of Real(a + b).
void FindLastUses(PlaneCode& code) {
  const auto is_dead = [&](const PlaneCode::Instruction& instruction) {
    return std::all_of(instruction.planes.end() - instruction.num_results, instruction.planes.end(),
                       [&](uint16_t plane) { return code.planes[plane].last_use < 0; });
  };
  for (const uint16_t plane : code.results) code.planes[plane].last_use = 0;
  for (auto it = code.instructions.rbegin(); it != code.instructions.rend(); ++it) {
    if (is_dead(*it)) continue;
    for (const uint16_t plane : it->planes) code.planes[plane].last_use = 0;
  }
  std::erase_if(code.instructions, is_dead);
  const int count = static_cast<int>(code.instructions.size());
  for (int i = 0; i < count; ++i) {
    for (const uint16_t plane : code.instructions[i].planes) code.planes[plane].last_use = i;
  }
  for (const uint16_t plane : code.results) code.planes[plane].last_use = count;
}

}  // namespace

void PlaneCode::UseScalarForms() {
  // The kernel for the operands that are scalars so far. Null if there is none, or there are none.
  const auto form_of = [&](Instruction& instruction) -> kernels::MapKernel {
    auto& operands = instruction.planes;
    const Opcode opcode = instruction.opcode;
    const bool is_complex = IsComplex(instruction.dtype);
    if (is_complex && !has_whole_numbers) return nullptr;
    const bool commutes = opcode == Opcode::kAdd || opcode == Opcode::kMul ||
                          opcode == Opcode::kMulAdd || opcode == Opcode::kMin ||
                          opcode == Opcode::kMax;
    if (commutes && planes[operands[0]].is_scalar) std::swap(operands[0], operands[1]);
    unsigned scalars = 0;
    for (size_t i = 0; i < operands.size(); ++i)
      scalars |= planes[operands[i]].is_scalar ? 1U << i : 0;
    const auto find = is_complex ? kernels::FindInterleavedMap : kernels::FindMapWithScalars;
    return scalars == 0 ? nullptr : find(InfoOf(opcode).name, LaneOf(instruction.dtype), scalars);
  };
  for (const uint16_t plane : results) planes[plane].is_scalar = false;
  for (bool changed = true; std::exchange(changed, false);) {
    for (Instruction& instruction : instructions) {
      if (form_of(instruction) != nullptr) continue;
      for (const uint16_t plane : instruction.planes)
        changed |= std::exchange(planes[plane].is_scalar, false);
    }
  }
  for (Instruction& instruction : instructions) {
    if (const kernels::MapKernel kernel = form_of(instruction)) instruction.kernel = kernel;
  }
}

const prim::Reduce* FoldOf(const Binding& binding) {
  // The last chunk of a long fold may have one element for each total, which is then only written.
  return NumElements(binding.operands[0].inner) > 1 ? binding.primitive().As<prim::Reduce>()
                                                    : nullptr;
}

bool PlaneCode::KeepsNumbersWhole(const Binding& binding) {
  const auto is_in_planes = [](const Operand& operand) { return operand.plane_distance != 0; };
  const auto needs_planes = [&](const Term& term) {
    if (term.read >= 0) return false;
    const Primitive& map = binding.program[term.value];
    const DType from = binding.program[map.operands.back()].dtype;
    return (IsComplex(from) || IsComplex(map.dtype)) &&
           kernels::FindInterleavedMap(map.name(), LaneOf(from)) == nullptr;
  };
  return IsComplex(binding.result().dtype) &&
         std::none_of(binding.operands.begin(), binding.operands.end(), is_in_planes) &&
         std::none_of(binding.stage.terms.begin(), binding.stage.terms.end(), needs_planes);
}

absl::StatusOr<PlaneCode> PlaneCode::Of(const Binding& binding, const StripLoops& loops, bool whole,
                                        bool joins_parts) {
  const std::vector<Term>& terms = binding.stage.terms;
  Translator translator(binding.program, whole);
  std::vector<Planes> values;
  values.reserve(terms.size());
  for (const Term& term : terms) {
    absl::InlinedVector<Planes, 3> operands;
    for (const int operand : term.operands) operands.push_back(values[operand]);
    if (term.read >= 0) {
      values.push_back(translator.Load(binding.operands[term.read].dtype, term.read));
    } else {
      const Primitive& map = binding.program[term.value];
      values.push_back(translator.Compute(map, operands));
      if (!whole && map.IsMap(Opcode::kMul) && IsComplex(map.dtype))
        UseInterleavedFactors(binding, term, loops, translator);
      if (translator.code.instructions.empty() || translator.code.instructions.back().kernel)
        continue;
      return absl::InternalError(
          absl::StrCat("no kernel computes ", map.name(), " for ", map.dtype));
    }
  }
  if (joins_parts && values.back().size() == 2)
    values.back() = translator.Join(values.back(), binding.result().dtype);
  PlaneCode code = std::move(translator.code);
  code.results = values.back();
  code.has_whole_numbers = whole;
  if (FoldOf(binding) != nullptr) ChooseFold(binding, loops, code);
  FindLastUses(code);
  return code;
}

}  // namespace phasor
