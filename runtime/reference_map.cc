#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "phasor/runtime/reference.h"

namespace phasor {
namespace {

using Real = long double;
using Integer = __int128;

Real Wrap(Integer value, DType dtype) {
  const auto low_bytes = static_cast<uint64_t>(value);
  return ReadElement(dtype, &low_bytes).real();
}

Integer Power(Integer base, Integer exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) power *= square;
  }
  return power;
}

Integer OnIntegers(Opcode opcode, DType dtype, Integer x, Integer y) {
  const bool shifts_out = y < 0 || y >= 8 * static_cast<int>(SizeOf(dtype));
  switch (opcode) {
    case Opcode::kNeg:
      return -x;
    case Opcode::kAbs:
      return x < 0 ? -x : x;
    case Opcode::kSign:
      return std::clamp<Integer>(x, -1, 1);
    case Opcode::kNot:
      return dtype == DType::kBool ? x ^ 1 : ~x;
    case Opcode::kAdd:
      return x + y;
    case Opcode::kSub:
      return x - y;
    case Opcode::kMul:
      return Integer{static_cast<uint64_t>(x) * static_cast<uint64_t>(y)};
    case Opcode::kDiv:
      return y == 0 ? 0 : x / y;
    case Opcode::kFloorDiv:
      return y == 0 ? 0 : (x - (x % y + y) % y) / y;
    case Opcode::kRem:
      return y == 0 ? 0 : x % y;
    case Opcode::kPow:
      return Power(x, y);
    case Opcode::kAnd:
      return x & y;
    case Opcode::kOr:
      return x | y;
    case Opcode::kXor:
      return x ^ y;
    case Opcode::kShl:
      return shifts_out ? 0 : x << y;
    default:
      return x >> (shifts_out ? 127 : y);
  }
}

Real Sigmoid(Real x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }

// x times a weight that vanishes faster than x grows, so that -infinity gives -0.
Real Gated(Real x, Real weight) { return weight == 0 ? std::copysign(Real{0}, x) : x * weight; }

// The functions that the standard library has for both real and complex numbers.
template <typename T>
T Analytic(Opcode opcode, T x, T y) {
  switch (opcode) {
    case Opcode::kNeg:
      return -x;
    case Opcode::kAbs:
      return std::abs(x);
    case Opcode::kSqrt:
      return std::sqrt(x);
    case Opcode::kExp:
      return std::exp(x);
    case Opcode::kLog:
      return std::log(x);
    case Opcode::kSin:
      return std::sin(x);
    case Opcode::kCos:
      return std::cos(x);
    case Opcode::kTan:
      return std::tan(x);
    case Opcode::kAsin:
      return std::asin(x);
    case Opcode::kAcos:
      return std::acos(x);
    case Opcode::kAtan:
      return std::atan(x);
    case Opcode::kSinh:
      return std::sinh(x);
    case Opcode::kCosh:
      return std::cosh(x);
    case Opcode::kTanh:
      return std::tanh(x);
    case Opcode::kAsinh:
      return std::asinh(x);
    case Opcode::kAcosh:
      return std::acosh(x);
    case Opcode::kAtanh:
      return std::atanh(x);
    case Opcode::kAdd:
      return x + y;
    case Opcode::kSub:
      return x - y;
    case Opcode::kMul:
      return x * y;
    case Opcode::kDiv:
      return x / y;
    default:
      return std::pow(x, y);
  }
}

Real OnReals(Opcode opcode, Real x, Real y, Real z) {
  using std::numbers::inv_sqrtpi_v, std::numbers::sqrt2_v;
  switch (opcode) {
    case Opcode::kSign:
      return x == 0 || std::isnan(x) ? x + 0 : std::copysign(Real{1}, x);
    case Opcode::kFloor:
      return std::floor(x);
    case Opcode::kCeil:
      return std::ceil(x);
    case Opcode::kRound:
      return std::nearbyint(x);
    case Opcode::kTrunc:
      return std::trunc(x);
    case Opcode::kExpm1:
      return std::expm1(x);
    case Opcode::kLog1p:
      return std::log1p(x);
    case Opcode::kErf:
      return std::erf(x);
    case Opcode::kErfc:
      return std::erfc(x);
    case Opcode::kSigmoid:
      return Sigmoid(x);
    case Opcode::kSilu:
      return Gated(x, Sigmoid(x));
    case Opcode::kGelu:
      return Gated(x, std::erfc(-x / sqrt2_v<Real>) / 2);
    case Opcode::kGeluTanh:
      return Gated(x,
                   Sigmoid(2 * sqrt2_v<Real> * inv_sqrtpi_v<Real> * (x + 0.044715L * x * x * x)));
    case Opcode::kHardSwish:
      return Gated(x, std::clamp<Real>(x + 3, 0, 6) / 6);
    case Opcode::kPRelu:
      return x < 0 ? x * y : x;
    case Opcode::kRem:
      return std::fmod(x, y);
    case Opcode::kAtan2:
      return std::atan2(x, y);
    case Opcode::kHypot:
      return std::hypot(x, y);
    case Opcode::kCopySign:
      return std::copysign(x, y);
    case Opcode::kMulAdd:
      return x * y + z;
    default:
      return Analytic(opcode, x, y);
  }
}

Number OnComplexes(Opcode opcode, Number x, Number y) {
  const Real a = x.real();
  const Real b = x.imag();
  if (InfoOf(opcode).by_parts) {
    return {OnReals(opcode, a, y.real(), 0), OnReals(opcode, b, y.imag(), 0)};
  }
  switch (opcode) {
    case Opcode::kReal:
      return a;
    case Opcode::kImag:
      return b;
    case Opcode::kConj:
      return std::conj(x);
    case Opcode::kExpm1:
      return {std::expm1(a) * std::cos(b) - 2 * std::pow(std::sin(b / 2), 2), std::exp(x).imag()};
    case Opcode::kLog1p:
      if (!(std::abs(x) < 0.5)) return std::log(Real{1} + x);
      return {std::log1p(a * (2 + a) + b * b) / 2, std::atan2(b, 1 + a)};
    case Opcode::kSigmoid:
      return a < 0 ? std::exp(x) / (Real{1} + std::exp(x)) : Real{1} / (Real{1} + std::exp(-x));
    case Opcode::kPow:
      if (y == Real{0}) return 1;
      return x == Real{0} && y.real() > 0 ? 0 : std::pow(x, y);
    default:
      return Analytic(opcode, x, y);
  }
}

Real Least(Real x, Real y) { return std::isnan(y) ? y : std::min(x, y); }
Real Greatest(Real x, Real y) { return std::isnan(y) ? y : std::max(x, y); }

}  // namespace

Number ReferenceMap(Opcode opcode, DType from, DType to, absl::Span<const Number> operands) {
  const Number second = operands.size() > 1 ? operands[1] : 0;
  const Real x = operands[0].real();
  const Real y = second.real();
  const Real z = operands.back().real();
  switch (opcode) {
    case Opcode::kCast:
      return IsInteger(from) && IsInteger(to) ? Wrap(static_cast<Integer>(x), to) : operands[0];
    case Opcode::kComplex:
      return {x, y};
    case Opcode::kSelect:
      return operands[x != 0 ? 1 : 2];
    case Opcode::kMin:
      return Least(x, y);
    case Opcode::kMax:
      return Greatest(x, y);
    case Opcode::kClamp:
      return Least(Greatest(x, y), z);
    case Opcode::kEq:
      return x == y ? 1 : 0;
    case Opcode::kNe:
      return x != y ? 1 : 0;
    case Opcode::kLt:
      return x < y ? 1 : 0;
    case Opcode::kLe:
      return x <= y ? 1 : 0;
    default:
      break;
  }
  if (IsComplex(from)) return OnComplexes(opcode, operands[0], second);
  if (IsFloat(from)) return OnReals(opcode, x, y, z);
  return Wrap(OnIntegers(opcode, from, static_cast<Integer>(x), static_cast<Integer>(y)), to);
}

}  // namespace phasor
