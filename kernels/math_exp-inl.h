// The exponential, and the real functions that are built on it. Bounds are in ulp, for every
// input, precision and instruction set.

#if defined(PHASOR_KERNELS_MATH_EXP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_EXP_INL_H_
#undef PHASOR_KERNELS_MATH_EXP_INL_H_
#else
#define PHASOR_KERNELS_MATH_EXP_INL_H_
#endif

#include <numbers>

#include "hwy/highway.h"
#include "phasor/kernels/math_base-inl.h"
#include "phasor/kernels/math_coefficients.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
template <class V>
inline constexpr double kLn2High = ByPrecision<V>(0x1.62e4p-1, 0x1.62e42fefa4p-1);
template <class V>
inline constexpr double kLn2Low = ByPrecision<V>(0x1.7f7d1cp-20, -0x1.8432a1b0e2634p-43);

// Past this, e^x overflows and e^-x underflows even with any factor that is applied here.
template <class V>
inline constexpr double kExpLimit = ByPrecision<V>(120, 800);
// Below this, neither happens.
template <class V>
inline constexpr double kExpSafeLimit = ByPrecision<V>(87, 708);
// Past this, e^-2x is lost beside 1.
template <class V>
inline constexpr double kSaturation = ByPrecision<V>(10, 20);

// The number (1 + fraction) 2^exponent, which cannot yet have overflowed or underflowed.
template <class V>
struct Exponential {
  HWY_INLINE V Value() const { return Scaled(fraction + 1.0, exponent); }
  HWY_INLINE V Times(V factor) const { return Scaled(Fma(fraction, factor, factor), exponent); }

  V fraction;
  V exponent;
};

template <class V>
HWY_INLINE V NearestExponent(V x) {
  return Fma(x, std::numbers::log2e, kRounder<V>) - kRounder<V>;
}

template <class V>
HWY_INLINE V Reduced(V x, V exponent) {
  return Fma(exponent, -kLn2Low<V>, Fma(exponent, -kLn2High<V>, x));
}

template <class V>
HWY_INLINE V Expm1Reduced(V r) {
  return Fma(r * r, Polynomial(r, Coefficients<TFromV<V>>::kExpm1), r);
}

// For |x| within kExpLimit.
template <class V>
HWY_INLINE Exponential<V> ExpInParts(V x) {
  const V exponent = NearestExponent(x);
  return {Expm1Reduced(Reduced(x, exponent)), exponent};
}

// e^(high + low), where `low` is less than 1 and need not be small.
template <class V>
HWY_INLINE Exponential<V> ExpInParts(V high, V low) {
  const V exponent = NearestExponent(high + low);
  const V r = Fma(exponent, -kLn2High<V>, high) + Fma(exponent, -kLn2Low<V>, low);
  return {Expm1Reduced(r), exponent};
}

// e^r for a reduced argument. In float32 it gives up a little of ExpInParts' accuracy for speed.
template <class V>
HWY_INLINE V ExpReduced(V r) {
  if constexpr (kIsSingle<V> && HWY_NATIVE_FMA) {
    return Fma(Polynomial(r, Coefficients<float>::kExp), r, 1.0);
  } else {
    return Expm1Reduced(r) + 1.0;
  }
}

// 2.5 ulp. Both paths give the same bits, and the first needs fewer instructions.
template <class V>
HWY_INLINE V Exp(V x) {
  if (HWY_LIKELY(!kHasScaling && All<V>(Abs(x) < kExpSafeLimit<V>))) {
    const V rounded = Fma(x, std::numbers::log2e, kRounder<V>);
    const V mantissa = ExpReduced(Reduced(x, rounded - kRounder<V>));
    return FromBits<V>(BitsOf(mantissa) + hn::ShiftLeft<kMantissaBits<V>>(BitsOf(rounded)));
  }
  x = AtMost(AtLeast(x, -kExpLimit<V>), kExpLimit<V>);
  const V exponent = NearestExponent(x);
  return Scaled(ExpReduced(Reduced(x, exponent)), exponent);
}

// For |x| within kExpSafeLimit. Loses the sign of zero.
template <class V>
HWY_INLINE V Expm1InRange(V x) {
  const Exponential<V> power = ExpInParts(x);
  const V scale = PowerOfTwo(power.exponent);
  return Fma(power.fraction, scale, scale - 1.0);
}

// 2.5 ulp.
template <class V>
HWY_INLINE V Expm1(V x) {
  const Exponential<V> power = ExpInParts(AtMost(AtLeast(x, -kExpSafeLimit<V>), kExpLimit<V>));
  const V scale = PowerOfTwo(power.exponent);
  const V moderate = Fma(power.fraction, scale, scale - 1.0);
  return CopySign(IfThenElse(x < kExpSafeLimit<V>, moderate, power.Value()), x);
}

// 3 ulp.
template <class V>
HWY_INLINE V Sinh(V x) {
  const V size = AtMost(Abs(x), kExpLimit<V>);
  const Exponential<V> power = ExpInParts(size);
  const V scale = PowerOfTwo(power.exponent);
  const V excess = Fma(power.fraction, scale, scale - 1.0);
  const V moderate = (excess + excess / (excess + 1.0)) * 0.5;
  const V large = Scaled(power.fraction + 1.0, power.exponent - 1.0);
  return CopySign(IfThenElse(size < kSaturation<V>, moderate, large), x);
}

// 2 ulp.
template <class V>
HWY_INLINE V Cosh(V x) {
  const Exponential<V> power = ExpInParts(AtMost(Abs(x), kExpLimit<V>));
  const V half = Scaled(power.fraction + 1.0, power.exponent - 1.0);
  return half + 0.25 / half;
}

// 3 ulp, and never past 1.
template <class V>
HWY_INLINE V Tanh(V x) {
  const V size = AtMost(Abs(x), kSaturation<V>);
  const V excess = Expm1InRange(size + size);
  return CopySignToAbs(excess / (excess + 2.0), x);
}

// 4 ulp, and never outside [0, 1].
template <class V>
HWY_INLINE V Sigmoid(V x) {
  const V decay = Exp(NegativeAbs(x));
  return IfThenElse(x < 0.0, decay, Splat<V>(1)) / (decay + 1.0);
}

// x sigmoid(u), given decay = e^-|u| for a u of x's sign. Scaling comes last, as the product may be
// normal where the sigmoid is not.
template <class V>
HWY_INLINE V Gated(V x, Exponential<V> decay) {
  const auto negative = x < 0.0;
  const V top = IfThenElse(negative, Fma(decay.fraction, x, x), x);
  return Scaled(top / (decay.Value() + 1.0), IfThenElseZero(negative, decay.exponent));
}

// 4 ulp.
template <class V>
HWY_INLINE V Silu(V x) {
  return Gated(AtLeast(x, -kExpLimit<V>), ExpInParts(AtLeast(NegativeAbs(x), -kExpLimit<V>)));
}

// x sigmoid(u) for u = sqrt(8 / pi) (x + 0.044715 x^3). The negative tail magnifies an error in u a
// hundredfold, so u is found in twice the precision. 4 ulp.
template <class V>
HWY_INLINE V GeluTanh(V x) {
  constexpr double kLimit = ByPrecision<V>(11, 22);  // where the tail underflows
  constexpr double kLinear = ByPrecision<V>(0x1.988454p0, 0x1.9884533d43651p0);
  constexpr double kLinearLow = ByPrecision<V>(-0x1.857936p-25, -0x1.cbc0d30ebfd15p-54);
  constexpr double kCubic = ByPrecision<V>(0x1.2444f2p-4, 0x1.2444f2a4d8b4bp-4);
  constexpr double kCubicLow = ByPrecision<V>(0x1.49b16ap-29, -0x1.6c843a29d1c70p-61);
  const V t = AtLeast(NegativeAbs(x), -kLimit);
  const Pair<V> square = ExactProduct(t, t);
  const Pair<V> term = ExactProduct(square.high, Splat<V>(kCubic));
  const Pair<V> slope = ExactSum(term.high, Splat<V>(kLinear));
  const V slope_low =
      Fma(square.low, kCubic, Fma(square.high, kCubicLow, kLinearLow)) + (term.low + slope.low);
  const Pair<V> u = ExactProduct(t, slope.high);
  return Gated(AtLeast(x, -kLimit), ExpInParts(u.high, Fma(t, slope_low, u.low)));
}

// 3.5 ulp.
template <class V>
HWY_INLINE V Erf(V x) {
  const V size = AtMost(Abs(x), ByPrecision<V>(4, 6));  // where erf rounds to 1
  const V minus_log_erfc = Fma(Polynomial(size, Coefficients<TFromV<V>>::kErf), size, size);
  return CopySign(Expm1InRange(Neg(minus_log_erfc)), x);
}

// The tail of a Gaussian is e^-(rate t^2) / (t + offset), but for a factor near 1 whose logarithm
// is a polynomial. With this, 2 (t + offset) times that tail is e^(-rate t t + correction).
template <class V, class Terms>
HWY_INLINE V TailCorrection(V t, double rate, double offset, const Terms& terms) {
  // What the caller's t + offset loses to rounding, relative to that sum.
  const V sum = t + offset;
  const V lost = (t - (sum - offset)) / sum;
  return Polynomial((t - 2.0) / (t + 2.0), terms) + (ExactProduct(t, t * -rate).low - lost);
}

// Past these, erfc and the tail of gelu underflow.
template <class V>
inline constexpr double kErfcLimit = ByPrecision<V>(10.4, 27.5);
template <class V>
inline constexpr double kGeluLimit = ByPrecision<V>(14.9, 39);

template <class V>
HWY_INLINE V ErfcCorrection(V x) {
  return TailCorrection(AtMost(Abs(x), kErfcLimit<V>), 1, 0.5, Coefficients<TFromV<V>>::kErfc);
}

// 4 ulp.
template <class V>
HWY_INLINE V ErfcFrom(V correction, V x) {
  const V t = AtMost(Abs(x), kErfcLimit<V>);
  const Exponential<V> power = ExpInParts(t * Neg(t), correction);
  const V tail = Scaled((power.fraction + 1.0) / (t + 0.5), power.exponent - 1.0);
  return IfThenElse(x < 0.0, 2.0 - tail, tail);
}

template <class V>
HWY_INLINE V GeluCorrection(V x) {
  return TailCorrection(AtMost(Abs(x), kGeluLimit<V>), 0.5, 1, Coefficients<TFromV<V>>::kGelu);
}

// max(x, 0) - |x| Phi(-|x|). 4 ulp.
template <class V>
HWY_INLINE V GeluFrom(V correction, V x) {
  const V t = AtMost(Abs(x), kGeluLimit<V>);
  Exponential<V> power = ExpInParts(t * (t * -0.5), correction);
  power.exponent = power.exponent - 1.0;
  return CopySign(AtLeast(x, 0.0) - power.Times(t / (t + 1.0)), x);
}

template <class V>
inline constexpr MapKernel kGeluKernel = kInTwoSteps<GeluCorrection<V>, GeluFrom<V>>;

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_EXP_INL_H_
