#include "phasor/ops/math_ops.h"

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

template <Opcode kOpcode>
Value Apply(Value x) {
  return ir::Map(kOpcode, x);
}

template <Opcode kOpcode>
Value Apply(Value x, Value y) {
  return ir::Map(kOpcode, x, y);
}

template <Value (*kFunction)(Value)>
OpDef Unary(std::string_view name, std::string_view summary) {
  return {.name = name,
          .operands = "x",
          .summary = summary,
          .lower = [](Lowering& op) -> Values { return kFunction(op.operand(0)); },
          .infer = Elementwise,
          .widens_halves = true};
}

template <Value (*kFunction)(Value, Value)>
OpDef Binary(std::string_view name, std::string_view summary) {
  return {.name = name,
          .operands = "x:T y:T",
          .summary = summary,
          .lower = [](Lowering& op) -> Values { return kFunction(op.operand(0), op.operand(1)); },
          .infer = Elementwise};
}

Value SquareOf(Value x) { return x * x; }

Output BuildOperator(std::string_view op, absl::Span<const Input> operands) {
  for (const Input& operand : operands) {
    if (operand.output() == nullptr) continue;
    return Build({operand.output()->scope(), operand.location()}, op, operands);
  }
  const Scope failed = Scope::NewRootScope();
  failed.UpdateStatus(absl::InvalidArgumentError("an operator needs an Output on one side"));
  return {failed, {}};
}

}  // namespace

OpDefs MathOps() {
  return {
      Binary<Apply<Opcode::kAdd>>("Add", "x + y."),
      Binary<Apply<Opcode::kSub>>("Sub", "x - y."),
      Binary<Apply<Opcode::kMul>>("Mul", "x * y."),
      Binary<Apply<Opcode::kDiv>>("Div", "x / y. Integers truncate, and x / 0 is 0."),
      Unary<Apply<Opcode::kNeg>>("Neg", "-x."),
      Unary<Apply<Opcode::kAbs>>("Abs", "The absolute value or modulus, as a real number."),
      Unary<SquareOf>("Square", "x * x."),
      Unary<Apply<Opcode::kSqrt>>("Sqrt", "The principal square root."),
      Unary<Apply<Opcode::kExp>>("Exp", "e to the x."),
      Unary<Apply<Opcode::kLog>>("Log", "The principal natural logarithm."),
      Unary<Apply<Opcode::kTanh>>("Tanh", "The hyperbolic tangent."),
      Unary<Apply<Opcode::kSigmoid>>("Sigmoid", "1 / (1 + exp(-x))."),
      {.name = "ClipByValue",
       .operands = "x:T low:T high:T",
       .summary = "min(max(x, low), high).",
       .lower = [](Lowering& op) -> Values {
         return ir::Map(Opcode::kClamp, op.operand(0), op.operand(1), op.operand(2));
       },
       .infer = Elementwise},
      Unary<Apply<Opcode::kConj>>("Conj", "The complex conjugate. Real input stays as it is."),
      Unary<Apply<Opcode::kReal>>("Real", "The real part."),
      Unary<Apply<Opcode::kImag>>("Imag", "The imaginary part."),
      Binary<Apply<Opcode::kComplex>>("Complex", "x + iy."),
  };
}

}  // namespace phasor::ops

namespace phasor {

Output operator+(const Input& x, const Input& y) { return ops::BuildOperator("Add", {x, y}); }
Output operator-(const Input& x, const Input& y) { return ops::BuildOperator("Sub", {x, y}); }
Output operator*(const Input& x, const Input& y) { return ops::BuildOperator("Mul", {x, y}); }
Output operator/(const Input& x, const Input& y) { return ops::BuildOperator("Div", {x, y}); }
Output operator-(const Input& x) { return ops::BuildOperator("Neg", {x}); }

}  // namespace phasor
