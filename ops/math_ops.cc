#include "phasor/ops/math_ops.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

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

constexpr bool kKeepsHalves = true;  // for what rounds nothing

template <Value (*kFunction)(Value)>
OpDef Unary(std::string_view name, std::string_view summary, bool keeps_halves = false) {
  return {.name = name,
          .operands = "x",
          .summary = summary,
          .lower = [](Lowering& op) -> Values { return kFunction(op.operand(0)); },
          .infer = Elementwise,
          .widens_halves = !keeps_halves};
}

template <Value (*kFunction)(Value, Value)>
OpDef Binary(std::string_view name, std::string_view summary) {
  return {.name = name,
          .operands = "x:T y:T",
          .summary = summary,
          .lower = [](Lowering& op) -> Values { return kFunction(op.operand(0), op.operand(1)); },
          .infer = Elementwise};
}

// For a function of several steps, so that half types are rounded only once.
template <Value (*kFunction)(Value, Value)>
Value Widened(Value x, Value y) {
  const DType dtype = ir::Unify({x, y})[0].dtype();
  const Value result = kFunction(ir::Widen(x), ir::Widen(y));
  return IsHalf(dtype) && IsFloat(result.dtype()) ? ir::Cast(result, dtype) : result;
}

template <Opcode kOpcode>
Value Swapped(Value x, Value y) {
  return ir::Map(kOpcode, y, x);
}

template <Opcode kOpcode>
Value Logical(Value x, Value y) {
  return ir::Map(kOpcode, Bools(x), Bools(y));
}

Value NotOf(Value x) { return ~Bools(x); }
Value SquareOf(Value x) { return x * x; }
Value RsqrtOf(Value x) { return 1 / ir::Map(Opcode::kSqrt, x); }

Value ReciprocalOf(Value x) {
  return IsInteger(x.dtype()) ? ir::Select(ir::Equal(ir::Map(Opcode::kAbs, x), 1), x, 0) : 1 / x;
}

Value AngleOf(Value x) {
  if (!IsFloat(x.dtype())) return ir::Map(Opcode::kAtan2, ir::Imag(x), ir::Real(x));
  // Pi if the sign bit is set, and else 0. The clamp gives that, or NaN.
  constexpr double kQuarterTurn = std::numbers::pi / 2;
  const Value angle = kQuarterTurn - ir::Map(Opcode::kCopySign, kQuarterTurn, x);
  return ir::Map(Opcode::kClamp, x, angle, angle);
}

Value IsNanOf(Value x) {
  if (!IsFloat(RealType(x.dtype()))) return x.builder().Fill(DType::kBool, x.dims(), 0);
  return ir::NotEqual(x, x);
}

Value IsInfOf(Value x) {
  if (IsComplex(x.dtype())) return IsInfOf(ir::Real(x)) | IsInfOf(ir::Imag(x));
  if (!IsFloat(x.dtype())) return x.builder().Fill(DType::kBool, x.dims(), 0);
  return ir::Equal(ir::Map(Opcode::kAbs, x), INFINITY);
}

Value IsFiniteOf(Value x) {
  if (IsComplex(x.dtype())) return IsFiniteOf(ir::Real(x)) & IsFiniteOf(ir::Imag(x));
  if (!IsFloat(x.dtype())) return x.builder().Fill(DType::kBool, x.dims(), 1);
  return ir::Map(Opcode::kAbs, x) < INFINITY;
}

Value SignOf(Value x) {
  if (!IsComplex(x.dtype())) return ir::Map(Opcode::kSign, x);
  // Over the larger part first, as the modulus itself may overflow or be subnormal.
  const Value larger =
      ir::Max(ir::Map(Opcode::kAbs, ir::Real(x)), ir::Map(Opcode::kAbs, ir::Imag(x)));
  const auto scaled = [&](Value part) {
    return ir::Select(ir::Equal(ir::Map(Opcode::kAbs, part), larger), SignOf(part), part / larger);
  };
  const Value real = scaled(ir::Real(x));
  const Value imag = scaled(ir::Imag(x));
  // The modulus is now at least 1, unless it is 0.
  return ir::Complex(real, imag) / ir::Max(ir::Map(Opcode::kSqrt, real * real + imag * imag), 1);
}

Value PolarOf(Value modulus, Value angle) {
  return ir::Complex(modulus * ir::Map(Opcode::kCos, angle),
                     modulus * ir::Map(Opcode::kSin, angle));
}

Value SquaredDifferenceOf(Value x, Value y) {
  const Value difference = x - y;
  return ir::Conj(difference) * difference;
}

template <Opcode kOpcode>
Value Extreme(Value x, Value y) {
  if (!IsComplex(x.dtype()) && !IsComplex(y.dtype())) return ir::Map(kOpcode, x, y);
  const Value wins = (kOpcode == Opcode::kMin ? x <= y : x >= y) & ~IsNanOf(y);
  return ir::Select(wins | IsNanOf(x), x, y);
}

// Whether a truncating division, which left `rest`, went past the floor of the quotient.
Value RoundedUp(Value rest, Value divisor) {
  return ir::NotEqual(rest, 0) & ((rest < 0) ^ (divisor < 0));
}

Value ModOf(Value x, Value y) {
  const Value rest = ir::Map(Opcode::kRem, x, y);
  if (IsInteger(x.dtype()) && !IsSigned(x.dtype())) return rest;
  const Value floored = ir::Select(RoundedUp(rest, y), rest + y, rest);
  return IsFloat(x.dtype()) ? ir::Map(Opcode::kCopySign, floored, y) : floored;  // also on a zero
}

// The number that `y` is, if it is one constant.
std::optional<Number> ConstantNumber(Value y) {
  const std::optional<Tensor> constant = ir::ConstantOf(y);
  if (!constant || y.num_elements() != 1) return std::nullopt;
  return constant->at(0);
}

Value FloorDivOf(Value x, Value y) {
  if (IsInteger(x.dtype())) return ir::Map(Opcode::kFloorDiv, x, y);
  const Value quotient = x / y;
  const Value rest = ir::Map(Opcode::kRem, x, y);
  const Value excess = ir::Cast(RoundedUp(rest, y), x.dtype());
  // Not the floor of the quotient, which may have been rounded up to a whole number: 1 // 0.1 is 9.
  const Value nearly_whole = (x - rest) / y - excess;
  const Value below = ir::Map(Opcode::kFloor, nearly_whole);
  const Value whole = ir::Select(nearly_whole - below > 0.5, below + 1, below);
  return ir::Select(ir::Equal(y, 0), quotient, ir::Map(Opcode::kCopySign, whole, quotient));
}

// The exponent, if it is one constant for which a few products are as accurate as a general power.
std::optional<int> SmallExponent(Value y) {
  const std::optional<Number> constant = ConstantNumber(y);
  if (!constant || y.dtype() == DType::kBool) return {};
  const int least = IsFloat(y.dtype()) ? -2 : 0;
  for (int exponent = least; exponent <= 4; ++exponent) {
    if (*constant == Number(exponent)) return exponent;
  }
  return std::nullopt;
}

Value WholePower(Value x, int exponent) {
  if (exponent < 0) return WholePower(1 / x, -exponent);
  if (exponent == 0) return x.builder().Fill(x.dtype(), x.dims(), 1);
  if (exponent == 1) return x;
  const Value even = SquareOf(WholePower(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

// Unlike a square root, it gives 0 for -0 and infinity for minus infinity.
Value HalfPower(Value x) {
  return ir::Select(ir::Equal(x, -INFINITY), INFINITY, ir::Map(Opcode::kSqrt, x) + 0);
}

Value PowOf(Value x, Value y) {
  const std::optional<int> exponent = SmallExponent(y);
  const bool is_root = IsFloat(x.dtype()) && IsFloat(y.dtype()) && ConstantNumber(y) == Number(0.5);
  if (!is_root && (!exponent || (*exponent < 0 && IsComplex(x.dtype())))) {
    return ir::Map(Opcode::kPow, x, y);
  }
  const Value base = ir::Unify({x, y})[0];
  const Value wide = ir::Widen(base);
  const Value power =
      ir::Cast(is_root ? HalfPower(wide) : WholePower(wide, *exponent), base.dtype());
  Dims dims = x.dims();
  dims.insert(dims.begin(), std::max(y.rank() - x.rank(), 0), 1);  // as broadcasting would
  return ir::Reshape(power, dims);
}

Values LowerAddN(Lowering& op) {
  if (op.num_operands() == 0) return op.Fail("it needs at least one operand");
  const Values terms = ir::Unify(op.operands());
  Value sum = ir::Widen(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) sum = sum + ir::Widen(terms[i]);
  return ir::Cast(sum, terms[0].dtype());
}

}  // namespace

OpDefs MathOps() {
  return {
      Binary<Apply<Opcode::kAdd>>("Add", "x + y."),
      Binary<Apply<Opcode::kSub>>("Sub", "x - y."),
      Binary<Apply<Opcode::kMul>>("Mul", "x * y."),
      Binary<Apply<Opcode::kDiv>>("Div", "x / y. Integers truncate, and x / 0 is 0."),
      Binary<Widened<FloorDivOf>>("FloorDiv", "x / y, rounded down."),
      Binary<Widened<ModOf>>("Mod", "The remainder that has the sign of y."),
      Binary<Apply<Opcode::kRem>>("TruncateMod", "The remainder that has the sign of x."),
      Binary<PowOf>("Pow", "x to the y."),
      Binary<Widened<SquaredDifferenceOf>>("SquaredDifference", "conj(x - y) * (x - y)."),
      {.name = "AddN",
       .operands = "inputs:T...",
       .summary = "The sum of its operands.",
       .lower = LowerAddN,
       .infer = Elementwise},
      Unary<Apply<Opcode::kNeg>>("Neg", "-x.", kKeepsHalves),
      Unary<Apply<Opcode::kAbs>>("Abs", "The absolute value or modulus, as a real number.",
                                 kKeepsHalves),
      Unary<SignOf>("Sign", "x / abs(x), and 0 for 0."),
      Unary<ReciprocalOf>("Reciprocal", "1 / x."),
      Unary<SquareOf>("Square", "x * x."),
      Unary<Apply<Opcode::kSqrt>>("Sqrt", "The principal square root."),
      Unary<RsqrtOf>("Rsqrt", "1 / sqrt(x)."),
      Unary<Apply<Opcode::kExp>>("Exp", "e to the x."),
      Unary<Apply<Opcode::kExpm1>>("Expm1", "exp(x) - 1, accurate near 0."),
      Unary<Apply<Opcode::kLog>>("Log", "The principal natural logarithm."),
      Unary<Apply<Opcode::kLog1p>>("Log1p", "log(1 + x), accurate near 0."),
      Unary<Apply<Opcode::kSigmoid>>("Sigmoid", "1 / (1 + exp(-x))."),
      Unary<Apply<Opcode::kErf>>("Erf", "The error function."),
      Unary<Apply<Opcode::kErfc>>("Erfc", "1 - erf(x), accurate for large x."),
      Unary<Apply<Opcode::kSin>>("Sin", "The sine."),
      Unary<Apply<Opcode::kCos>>("Cos", "The cosine."),
      Unary<Apply<Opcode::kTan>>("Tan", "The tangent."),
      Unary<Apply<Opcode::kAsin>>("Asin", "The inverse sine."),
      Unary<Apply<Opcode::kAcos>>("Acos", "The inverse cosine."),
      Unary<Apply<Opcode::kAtan>>("Atan", "The inverse tangent."),
      Binary<Apply<Opcode::kAtan2>>(
          "Atan2", "The angle of a point, given its ordinate and then its abscissa."),
      Binary<Apply<Opcode::kHypot>>("Hypot", "sqrt(x * x + y * y), with no needless overflow."),
      Unary<Apply<Opcode::kSinh>>("Sinh", "The hyperbolic sine."),
      Unary<Apply<Opcode::kCosh>>("Cosh", "The hyperbolic cosine."),
      Unary<Apply<Opcode::kTanh>>("Tanh", "The hyperbolic tangent."),
      Unary<Apply<Opcode::kAsinh>>("Asinh", "The inverse hyperbolic sine."),
      Unary<Apply<Opcode::kAcosh>>("Acosh", "The inverse hyperbolic cosine."),
      Unary<Apply<Opcode::kAtanh>>("Atanh", "The inverse hyperbolic tangent."),
      Unary<Apply<Opcode::kFloor>>("Floor", "Rounds down."),
      Unary<Apply<Opcode::kCeil>>("Ceil", "Rounds up."),
      Unary<Apply<Opcode::kRound>>("Round",
                                   "Rounds to the nearest whole number, and ties to the even one."),
      Unary<Apply<Opcode::kTrunc>>("Trunc", "Rounds towards zero."),
      Binary<Extreme<Opcode::kMin>>("Minimum", "The smaller of x and y. NaN wins."),
      Binary<Extreme<Opcode::kMax>>("Maximum", "The larger of x and y. NaN wins."),
      {.name = "ClipByValue",
       .operands = "x:T low:T high:T",
       .summary = "min(max(x, low), high).",
       .lower = [](Lowering& op) -> Values {
         return ir::Map(Opcode::kClamp, op.operand(0), op.operand(1), op.operand(2));
       },
       .infer = Elementwise},
      Unary<Apply<Opcode::kConj>>("Conj", "The complex conjugate. Real input stays as it is.",
                                  kKeepsHalves),
      Unary<Apply<Opcode::kReal>>("Real", "The real part.", kKeepsHalves),
      Unary<Apply<Opcode::kImag>>("Imag", "The imaginary part.", kKeepsHalves),
      Unary<AngleOf>("Angle", "The argument, from -pi to pi."),
      Binary<Apply<Opcode::kComplex>>("Complex", "x + iy."),
      Binary<Widened<PolarOf>>("Polar", "x * exp(iy)."),
      Binary<Apply<Opcode::kEq>>("Equal", "x == y."),
      Binary<Apply<Opcode::kNe>>("NotEqual", "x != y."),
      Binary<Apply<Opcode::kLt>>("Less", "x < y."),
      Binary<Apply<Opcode::kLe>>("LessEqual", "x <= y."),
      Binary<Swapped<Opcode::kLt>>("Greater", "x > y."),
      Binary<Swapped<Opcode::kLe>>("GreaterEqual", "x >= y."),
      Unary<IsNanOf>("IsNan", "Whether x, or a part of it, is NaN."),
      Unary<IsInfOf>("IsInf", "Whether x, or a part of it, is infinite."),
      Unary<IsFiniteOf>("IsFinite", "Whether x is neither infinite nor NaN."),
      Binary<Logical<Opcode::kAnd>>("LogicalAnd", "x and y."),
      Binary<Logical<Opcode::kOr>>("LogicalOr", "x or y."),
      Binary<Logical<Opcode::kXor>>("LogicalXor", "x or y, but not both."),
      Unary<NotOf>("LogicalNot", "Not x."),
      {.name = "Select",
       .operands = "condition x:T y:T",
       .summary = "x where the condition holds, and y elsewhere.",
       .lower = [](Lowering& op) -> Values {
         return ir::Map(Opcode::kSelect, op.operand(0), op.operand(1), op.operand(2));
       },
       .infer = Elementwise},
      Binary<Apply<Opcode::kAnd>>("BitwiseAnd", "The bits set in both x and y."),
      Binary<Apply<Opcode::kOr>>("BitwiseOr", "The bits set in x or y."),
      Binary<Apply<Opcode::kXor>>("BitwiseXor", "The bits in which x and y differ."),
      Unary<Apply<Opcode::kNot>>("Invert", "Flips every bit."),
      Binary<Apply<Opcode::kShl>>("LeftShift", "x << y."),
      Binary<Apply<Opcode::kShr>>("RightShift", "x >> y, which keeps the sign."),
  };
}

}  // namespace phasor::ops
