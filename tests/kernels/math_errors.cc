#include "phasor/tests/kernels/math_errors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <numbers>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/map.h"

namespace phasor::kernels {
namespace {

using Real = long double;
constexpr Real kPi = std::numbers::pi_v<Real>;
constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();
constexpr double kWrong = std::numeric_limits<double>::infinity();

Real Sign(Real x) { return x == 0 ? 0 : std::isnan(x) ? x : std::copysign(1.0L, x); }
Real Sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
Real Gate(Real x, Real share) { return share == 0 ? -0.0L : x * share; }
Real Silu(Real x) { return Gate(x, Sigmoid(x)); }
Real Gelu(Real x) { return Gate(x, std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2); }
Real GeluTanh(Real x) { return Gate(x, Sigmoid(std::sqrt(8 / kPi) * (x + 0.044715L * x * x * x))); }

bool IsFinite(Exact z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

Exact Product(Exact z, Exact w) {
  return {z.real() * w.real() - z.imag() * w.imag(), z.real() * w.imag() + z.imag() * w.real()};
}

Exact Expm1(Exact z) {
  return std::abs(z.real()) < 1 ? 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L)
                                : std::exp(z) - 1.0L;
}

Exact Log1p(Exact z) {
  return std::abs(z) < 0.5 ? 2.0L * std::atanh(z / (z + 2.0L)) : std::log(z + 1.0L);
}

Exact ComplexSigmoid(Exact z) {
  if (z.real() < -1) return std::exp(z) / (std::exp(z) + 1.0L);
  return (std::tanh(z / 2.0L) + 1.0L) / 2.0L;
}

Exact Power(Exact z, Exact p) {
  if (p == 0.0L) return 1;
  if (z == 0.0L) return p.real() > 0 ? Exact(0) : Exact(kNaN, kNaN);
  return std::exp(Product(p, std::log(z)));
}

#define REAL(opcode, operands, bound, formula)             \
  {                                                        \
    opcode, false, operands, bound, [](Exact z, Exact w) { \
      [[maybe_unused]] const Real x = z.real();            \
      [[maybe_unused]] const Real y = w.real();            \
      return Exact(formula);                               \
    }                                                      \
  }
#define COMPLEX(opcode, operands, formula)                                                      \
  {                                                                                             \
    opcode, true, operands, 8, [](Exact z, [[maybe_unused]] Exact w) { return Exact(formula); } \
  }

constexpr MathFunction kFunctions[] = {
    REAL("neg", 1, 0, -x),
    REAL("abs", 1, 0, std::abs(x)),
    REAL("sign", 1, 0, Sign(x)),
    REAL("floor", 1, 0, std::floor(x)),
    REAL("ceil", 1, 0, std::ceil(x)),
    REAL("round", 1, 0, std::nearbyint(x)),
    REAL("trunc", 1, 0, std::trunc(x)),
    REAL("copysign", 2, 0, std::copysign(x, y)),
    REAL("rem", 2, 0, std::fmod(x, y)),
    REAL("add", 2, 0.5, x + y),
    REAL("sub", 2, 0.5, x - y),
    REAL("mul", 2, 0.5, x* y),
    REAL("div", 2, 0.5, x / y),
    REAL("sqrt", 1, 0.5, std::sqrt(x)),
    REAL("exp", 1, 4, std::exp(x)),
    REAL("expm1", 1, 4, std::expm1(x)),
    REAL("log", 1, 4, std::log(x)),
    REAL("log1p", 1, 4, std::log1p(x)),
    REAL("pow", 2, 4, std::pow(x, y)),
    REAL("hypot", 2, 4, std::hypot(x, y)),
    REAL("sin", 1, 4, std::sin(x)),
    REAL("cos", 1, 4, std::cos(x)),
    REAL("tan", 1, 4, std::tan(x)),
    REAL("asin", 1, 4, std::asin(x)),
    REAL("acos", 1, 4, std::acos(x)),
    REAL("atan", 1, 4, std::atan(x)),
    REAL("atan2", 2, 4, std::atan2(x, y)),
    REAL("sinh", 1, 4, std::sinh(x)),
    REAL("cosh", 1, 4, std::cosh(x)),
    REAL("tanh", 1, 4, std::tanh(x)),
    REAL("asinh", 1, 4, std::asinh(x)),
    REAL("acosh", 1, 4, std::acosh(x)),
    REAL("atanh", 1, 4, std::atanh(x)),
    REAL("erf", 1, 4, std::erf(x)),
    REAL("erfc", 1, 4, std::erfc(x)),
    REAL("sigmoid", 1, 4, Sigmoid(x)),
    REAL("silu", 1, 4, Silu(x)),
    REAL("gelu", 1, 4, Gelu(x)),
    REAL("gelu_tanh", 1, 4, GeluTanh(x)),
    COMPLEX("mul", 2, Product(z, w)),
    COMPLEX("div", 2, z / w),
    COMPLEX("abs", 1, std::abs(z)),
    COMPLEX("sqrt", 1, std::sqrt(z)),
    COMPLEX("exp", 1, std::exp(z)),
    COMPLEX("expm1", 1, Expm1(z)),
    COMPLEX("log", 1, std::log(z)),
    COMPLEX("log1p", 1, Log1p(z)),
    COMPLEX("pow", 2, Power(z, w)),
    COMPLEX("sin", 1, std::sin(z)),
    COMPLEX("cos", 1, std::cos(z)),
    COMPLEX("tan", 1, std::tan(z)),
    COMPLEX("asin", 1, std::asin(z)),
    COMPLEX("acos", 1, std::acos(z)),
    COMPLEX("atan", 1, std::atan(z)),
    COMPLEX("sinh", 1, std::sinh(z)),
    COMPLEX("cosh", 1, std::cosh(z)),
    COMPLEX("tanh", 1, std::tanh(z)),
    COMPLEX("asinh", 1, std::asinh(z)),
    COMPLEX("acosh", 1, std::acosh(z)),
    COMPLEX("atanh", 1, std::atanh(z)),
    COMPLEX("sigmoid", 1, ComplexSigmoid(z)),
};

#undef REAL
#undef COMPLEX

template <class T>
std::vector<T> SpecialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {Limits::quiet_NaN()};
  for (const T size : {T{0}, Limits::denorm_min(), Limits::min(), T{0.5}, T{1}, T{2}, T{2.5}, T{3},
                       T{200}, 1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

template <class T>
T DrawValue(std::mt19937_64& random) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const Real unit = static_cast<Real>(static_cast<int64_t>(random())) * 0x1p-63L;
  const Real nudge = std::ldexp(unit, -below(64));
  switch (below(8)) {
    case 0:
    case 1: {
      // Signalling NaNs are left out: the C library treats them unlike quiet ones.
      const T value = std::bit_cast<T>(static_cast<Bits>(random()));
      return std::isnan(value) ? 0 : value;
    }
    case 2:
      return static_cast<T>(below(5) - 2 + nudge);
    case 3:
      return static_cast<T>(std::round(std::ldexp(unit, below(42))) * kPi / 2 + nudge);
    default:
      return static_cast<T>(std::ldexp(unit, below(13) - 2));
  }
}

// The distance between neighbouring values of T at this size.
template <class T>
Real Ulp(Real size) {
  using Limits = std::numeric_limits<T>;
  return std::ldexp(Real{Limits::epsilon()},
                    std::ilogb(std::clamp<Real>(size, Limits::min(), Limits::max())));
}

template <class T>
double PartError(T got, Real want, Real ulp, bool signed_zero) {
  if (std::isnan(want) || std::isnan(got)) return std::isnan(want) == std::isnan(got) ? 0 : kWrong;
  if (std::isinf(got) && got == static_cast<T>(want)) return 0;
  if (signed_zero && want == 0 && got == 0 && std::signbit(want) != std::signbit(got))
    return kWrong;
  // An infinity counts as one step past the largest number.
  const Real past_largest = std::ldexp(1.0L, std::numeric_limits<T>::max_exponent);
  return static_cast<double>(std::abs(std::clamp<Real>(got, -past_largest, past_largest) - want) /
                             ulp);
}

template <class T>
double ComplexError(std::string_view opcode, Exact z, Exact w, std::complex<T> got, Exact want) {
  const Real modulus = std::abs(want);
  const Real largest = std::numeric_limits<T>::max();
  Real ulp = Ulp<T>(IsFinite(want) ? modulus : 1);
  if (opcode == "pow" && z != 0.0L && w != 0.0L) {
    // Both precisions work in doubles, whose rounding p log z magnifies. Where that leaves few
    // digits, there is nothing to check.
    const Real sensitivity = std::abs(w * std::log(z)) * std::numeric_limits<double>::epsilon();
    if (!(sensitivity < 1e-3)) return 0;
    ulp *= 1 + sensitivity / std::numeric_limits<T>::epsilon();
  }
  if (IsFinite(z) && IsFinite(w) && modulus > largest) {
    return std::abs(Exact(got)) < largest - 8 * ulp ? kWrong : 0;
  }
  if (opcode == "mul" && !IsFinite(want)) return IsFinite(got) ? kWrong : 0;
  // C99 gives the signs of zeros only for the functions that it has.
  const bool signed_zero = opcode != "div" && opcode != "mul" && opcode != "pow" &&
                           opcode != "expm1" && opcode != "log1p" && opcode != "sigmoid";
  return std::hypot(PartError(got.real(), want.real(), ulp, signed_zero),
                    PartError(got.imag(), want.imag(), ulp, signed_zero));
}

}  // namespace

std::span<const MathFunction> MathFunctions() { return kFunctions; }

template <class T>
MathSamples<T> DrawSamples(const MathFunction& function, size_t count, uint64_t seed) {
  MathSamples<T> samples;
  const auto add = [&](std::array<T, 4> parts) {
    if (!function.is_complex) parts[1] = parts[3] = 0;
    if (function.operands == 1) parts[2] = parts[3] = 0;
    for (size_t i = 0; i < parts.size(); ++i) samples.planes[i].push_back(parts[i]);
    samples.answers.push_back(function.exact({parts[0], parts[1]}, {parts[2], parts[3]}));
  };
  const std::vector<T> specials = SpecialValues<T>();
  std::mt19937_64 random(seed);
  const auto special = [&] { return specials[random() % specials.size()]; };
  for (const T first : specials) {
    for (const T second : specials) {
      add({first, second, function.is_complex ? special() : second, special()});
    }
  }
  for (size_t i = 0; i < count; ++i) {
    std::array<T, 4> parts{};
    for (T& part : parts) part = DrawValue<T>(random);
    if (function.is_complex && i % 8 == 0) {
      // On the unit circle, where the real part of log z cancels.
      const Exact point = std::polar<Real>(1, parts[1]);
      parts[0] = static_cast<T>(point.real());
      parts[1] = static_cast<T>(point.imag());
    }
    add(parts);
  }
  return samples;
}

template <class T>
MathError WorstError(const MathFunction& function, const MathSamples<T>& samples) {
  const size_t count = samples.answers.size();
  std::array<std::vector<T>, 4> inputs = samples.planes;
  std::vector<T> real(count);
  std::vector<T> imag(count);
  void* const planes[] = {inputs[0].data(), inputs[1].data(), inputs[2].data(),
                          inputs[3].data(), real.data(),      imag.data()};
  std::vector<uint16_t> slots;
  for (uint16_t slot = 0; slot < 6; slot += function.is_complex ? 1 : 2) {
    if (function.operands == 2 || slot / 2 != 1) slots.push_back(slot);
  }
  const Lane lane = function.is_complex ? (sizeof(T) == 4 ? Lane::kC64 : Lane::kC128)
                                        : (sizeof(T) == 4 ? Lane::kF32 : Lane::kF64);
  FindMap(function.opcode, lane)(planes, slots.data(), count);

  MathError worst;
  for (size_t i = 0; i < count; ++i) {
    const Exact z(inputs[0][i], inputs[1][i]);
    const Exact w(inputs[2][i], inputs[3][i]);
    const Exact want = samples.answers[i];
    const double ulps =
        function.is_complex
            ? ComplexError<T>(function.opcode, z, w, {real[i], imag[i]}, want)
            : PartError(real[i], want.real(), Ulp<T>(std::abs(want.real())), /*signed_zero=*/true);
    if (ulps <= worst.ulps) continue;
    char text[256];
    std::snprintf(text, sizeof(text),
                  "(%.17Lg, %.17Lg), (%.17Lg, %.17Lg) gave (%.9g, %.9g) for (%.9Lg, %.9Lg)",
                  z.real(), z.imag(), w.real(), w.imag(), real[i], imag[i], want.real(),
                  want.imag());
    worst = {std::isnan(ulps) ? kWrong : ulps, text};
  }
  return worst;
}

template MathSamples<float> DrawSamples(const MathFunction&, size_t, uint64_t);
template MathSamples<double> DrawSamples(const MathFunction&, size_t, uint64_t);
template MathError WorstError(const MathFunction&, const MathSamples<float>&);
template MathError WorstError(const MathFunction&, const MathSamples<double>&);

}  // namespace phasor::kernels
