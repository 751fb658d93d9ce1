// The elementwise part of ir.h.

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "phasor/graph/ir.h"

namespace phasor::ir {
namespace {

using Operands = absl::InlinedVector<Value, 3>;

bool IsRounding(Opcode opcode) { return opcode >= Opcode::kFloor && opcode <= Opcode::kTrunc; }
bool IsComparison(Opcode opcode) { return InfoOf(opcode).result == OpcodeInfo::kBoolType; }

DType ResultType(Opcode opcode, DType operand) {
  switch (InfoOf(opcode).result) {
    case OpcodeInfo::kBoolType:
      return DType::kBool;
    case OpcodeInfo::kRealType:
      return RealType(operand);
    case OpcodeInfo::kComplexType:
      return ComplexType(operand);
    default:
      return operand;
  }
}

Value CompareComplex(Opcode opcode, Value x, Value y) {
  const Value by_imag = Map(opcode, Imag(x), Imag(y));
  if (opcode == Opcode::kNe) return NotEqual(Real(x), Real(y)) | by_imag;
  const Value tied = Equal(Real(x), Real(y)) & by_imag;
  return opcode == Opcode::kEq ? tied : (Real(x) < Real(y)) | tied;
}

// Turns numbers into constants of the type of the first Value at `first_typed` or after.
Operands ValuesOf(absl::Span<const Term> terms, size_t first_typed) {
  Operands values;
  for (const Term& term : terms) values.push_back(term.value);
  Builder& builder = BuilderOf(values);
  const auto typed = std::find_if(values.begin() + first_typed, values.end(),
                                  [](Value value) { return value.exists(); });
  const DType dtype = typed == values.end() ? DType::kFloat32 : typed->dtype();
  for (size_t i = 0; i < terms.size(); ++i) {
    if (values[i].exists()) continue;
    const Number number = terms[i].number;
    values[i] = builder.Scalar(number.imag() == 0 ? RealType(dtype) : ComplexType(dtype), number);
  }
  return values;
}

Value MapTerms(Opcode opcode, absl::Span<const Term> terms) {
  const size_t first_typed = opcode == Opcode::kSelect ? 1 : 0;
  Operands operands = ValuesOf(terms, first_typed);
  Builder& builder = BuilderOf(operands);
  if (!builder.ok()) return builder.Fail(builder.status());
  if (first_typed == 1 && operands[0].dtype() != DType::kBool) {
    return builder.Fail("a condition must be bool, not ", operands[0].dtype(), "; use Cast");
  }

  // A real factor or divisor scales each part, which is faster and exact.
  if (opcode == Opcode::kMul && IsComplex(operands[1].dtype())) {
    if (!IsComplex(operands[0].dtype())) std::swap(operands[0], operands[1]);
  }
  if ((opcode == Opcode::kMul || opcode == Opcode::kDiv) && IsComplex(operands[0].dtype()) &&
      operands[1].dtype() == RealType(operands[0].dtype())) {
    return Complex(Map(opcode, Real(operands[0]), operands[1]),
                   Map(opcode, Imag(operands[0]), operands[1]));
  }

  const Values unified = Unify(absl::MakeSpan(operands).subspan(first_typed));
  std::copy(unified.begin(), unified.end(), operands.begin() + first_typed);
  const DType dtype = operands.back().dtype();
  if (IsComplex(dtype) && IsComparison(opcode)) {
    return CompareComplex(opcode, operands[0], operands[1]);
  }
  if (!InfoOf(opcode).Accepts(dtype)) {
    return builder.Fail("", InfoOf(opcode).name, " is not defined for ", dtype, "; use Cast");
  }

  Dims dims;
  for (const Value operand : operands) {
    std::optional<Dims> common = BroadcastDims(dims, operand.dims());
    if (!common) {
      return builder.Fail("shapes ", DimsString(dims), " and ", DimsString(operand.dims()),
                          " do not broadcast");
    }
    dims = *std::move(common);
  }
  const bool widens = IsHalf(dtype) && opcode != Opcode::kSelect && opcode != Opcode::kNeg &&
                      opcode != Opcode::kAbs;
  for (Value& operand : operands) operand = BroadcastTo(widens ? Widen(operand) : operand, dims);
  const Value result =
      builder.Add(prim::Map{opcode}, ResultType(opcode, operands.back().dtype()), dims, operands);
  return Cast(result, ResultType(opcode, dtype));
}

}  // namespace

Value Map(Opcode opcode, Value x) {
  if (!IsComplex(x.dtype())) {
    if (opcode == Opcode::kReal || opcode == Opcode::kConj) return x;
    if (opcode == Opcode::kImag) return x.builder().Fill(x.dtype(), x.dims(), 0);
    if (IsRounding(opcode) && IsInteger(x.dtype())) return x;
  }
  return MapTerms(opcode, {x});
}

Value Map(Opcode opcode, Term x, Term y) { return MapTerms(opcode, {x, y}); }

Value Map(Opcode opcode, Term x, Term y, Term z) { return MapTerms(opcode, {x, y, z}); }

Value Cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (IsComplex(dtype) != IsComplex(x.dtype())) {
    if (IsComplex(dtype)) return Complex(Cast(x, RealType(dtype)), 0);
    return dtype == DType::kBool ? NotEqual(x, 0) : Cast(Real(x), dtype);
  }
  return x.builder().Add(prim::Map{Opcode::kCast}, dtype, x.dims(), {x});
}

Value AsInt64(Value value, std::string_view name) {
  if (!IsInteger(value.dtype())) {
    return value.builder().Fail("", name, " must be integers, not ", value.dtype(), "; use Cast");
  }
  if (value.dtype() == DType::kUInt64) value = Min(value, INT64_MAX);
  return Cast(value, DType::kInt64);
}

Value Widen(Value x) { return IsHalf(x.dtype()) ? Cast(x, DType::kFloat32) : x; }

Values Unify(absl::Span<const Value> values) {
  Values unified = values;
  if (values.empty()) return unified;
  DType dtype = values[0].dtype();
  for (const Value value : values) {
    if (RealType(value.dtype()) != RealType(dtype)) {
      const Value failed =
          BuilderOf(values).Fail("types ", dtype, " and ", value.dtype(), " do not mix; use Cast");
      std::fill(unified.begin(), unified.end(), failed);
      return unified;
    }
    dtype = std::max(dtype, value.dtype());
  }
  for (Value& value : unified) value = Cast(value, dtype);
  return unified;
}

}  // namespace phasor::ir
