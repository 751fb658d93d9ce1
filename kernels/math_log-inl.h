// The logarithm, and the real functions that are built on it. Bounds are in ulp, for every input,
// precision and instruction set.

#if defined(PHASOR_KERNELS_MATH_LOG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_LOG_INL_H_
#undef PHASOR_KERNELS_MATH_LOG_INL_H_
#else
#define PHASOR_KERNELS_MATH_LOG_INL_H_
#endif

#include <numbers>

#include "hwy/highway.h"
#include "phasor/kernels/math_base-inl.h"
#include "phasor/kernels/math_coefficients.h"
#include "phasor/kernels/math_exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

// The number mantissa 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
template <class V>
struct Factored {
  V mantissa;
  V exponent;
};

// For a positive, normal x.
template <class V>
HWY_INLINE Factored<V> FactorNormal(V x) {
  const auto least = BitsOf(Splat<V>(std::numbers::sqrt2 / 2));
  const auto biased = hn::ShiftRight<kMantissaBits<V>>(BitsOf(x) + (BitsOf(Splat<V>(1)) - least));
  const V exponent =
      FromBits<V>(biased | BitsOf(Splat<V>(kRounder<V>))) - (kRounder<V> + kExponentBias<V>);
  const auto fraction =
      (BitsOf(x) - least) & Set(DFromV<decltype(BitsOf(x))>(), hwy::MantissaMask<TFromV<V>>());
  return {FromBits<V>(fraction + least), exponent};
}

// For any x. Where the logarithm is not finite, the exponent is that logarithm.
template <class V>
HWY_INLINE Factored<V> Factor(V x) {
  if (HWY_LIKELY(All<V>(IsFiniteFrom(kSmallestNormal<V>, x)))) return FactorNormal(x);
  const auto tiny = x < kSmallestNormal<V>;
  const Factored<V> parts = FactorNormal(IfThenElse(tiny, x * (1 / kEpsilon<V>), x));
  V exponent = IfThenElse(tiny, parts.exponent - kMantissaBits<V>, parts.exponent);
  exponent = IfThenElse(x < kInfinity, exponent, x);
  exponent = IfThenElse(x == 0.0, Splat<V>(-kInfinity), exponent);
  return {parts.mantissa, IfThenElse(x < 0.0, Splat<V>(kNaN), exponent)};
}

// log(mantissa) = 2 atanh(s) for s = f / (f + 2), rearranged so that s only corrects the exact f.
template <class V>
HWY_INLINE V LogOfMantissa(V mantissa) {
  const V f = mantissa - 1.0;
  const V s = f / (mantissa + 1.0);
  const V square = s * s;
  return Fma(s, MulSub(square, Polynomial(square, Coefficients<TFromV<V>>::kLog), f), f);
}

// 2 ulp.
template <class V>
HWY_INLINE V Log(V x) {
  const Factored<V> parts = Factor(x);
  return Fma(parts.exponent, std::numbers::ln2, LogOfMantissa(parts.mantissa));
}

// log(x + lost), where `lost` is what rounding took from x.
template <class V>
HWY_INLINE V LogOfSum(V x, V lost) {
  const Factored<V> parts = Factor(x);
  const V correction = IfThenElseZero(IsFinite(parts.exponent), lost / x);
  return Fma(parts.exponent, std::numbers::ln2, LogOfMantissa(parts.mantissa) + correction);
}

// 2 ulp.
template <class V>
HWY_INLINE V Log1p(V x) {
  const V sum = x + 1.0;
  return CopySign(LogOfSum(sum, x - (sum - 1.0)), x);
}

// Each inverse hyperbolic function is log(1 + excess), to 3 ulp. These give the excess.

template <class V>
HWY_INLINE V AsinhExcess(V x) {
  return Abs(x) + x * x / (Sqrt(Fma(x, x, 1.0)) + 1.0);
}

template <class V>
HWY_INLINE V AcoshExcess(V x) {
  const V t = IfThenElse(x < 1.0, Splat<V>(kNaN), x - 1.0);
  return t + Sqrt(Fma(t, t, t + t));
}

template <class V>
HWY_INLINE V AtanhExcess(V x) {
  const V size = IfThenElse(Abs(x) > 1.0, Splat<V>(kNaN), Abs(x));
  return (size + size) / (1.0 - size);
}

// Where x is so large that the result is log(2x), the excess may have overflowed.
template <class V>
HWY_INLINE V AcoshFrom(V excess, V x) {
  const auto large = x > 1 / kEpsilon<V>;
  return Log1p(IfThenElse(large, x, excess)) + IfThenElseZero(large, Splat<V>(std::numbers::ln2));
}

template <class V>
HWY_INLINE V AsinhFrom(V excess, V x) {
  return CopySign(AcoshFrom(excess, Abs(x)), x);
}

template <class V>
HWY_INLINE V AtanhFrom(V excess, V x) {
  return CopySign(Log1p(excess) * 0.5, x);
}

// The logarithm of a double to about 64 bits. The low part is NaN where the high is not finite.
template <class V>
HWY_INLINE Pair<V> LongLog(Factored<V> x) {
  constexpr double kTwoThirds = 0x1.5555555555555p-1;
  constexpr double kTwoThirdsLow = 0x1.5555555555555p-55;
  const V f = x.mantissa - 1.0;
  const Pair<V> divisor = OrderedSum(Splat<V>(2), f);
  const V inverse = 1.0 / divisor.high;
  const V s = f * inverse;
  const Pair<V> back = ExactProduct(s, divisor.high);
  const V s_low = (f - back.high - back.low - s * divisor.low) * inverse;

  // 2 atanh(s) = 2s + 2s^3 / 3 + s^5 tail(s^2), and its slope is 2 / (1 - s^2).
  const Pair<V> square = ExactProduct(s, s);
  const Pair<V> cube = ExactProduct(square.high, s);
  const V tail = square.high * Polynomial(square.high, Coefficients<double>::kLogTail);
  const Pair<V> factor = OrderedSum(Splat<V>(kTwoThirds), tail);
  const Pair<V> odd = ExactProduct(cube.high, factor.high);
  V low = Fma(cube.high, factor.low + kTwoThirdsLow, odd.low);
  low = Fma(Fma(square.low, s, cube.low), factor.high, low);
  low = Fma(s_low + s_low, Fma(square.high, square.high + 1.0, 1.0), low);

  const Pair<V> series = OrderedSum(s + s, odd.high);
  const Pair<V> total = OrderedSum(x.exponent * kLn2High<V>, series.high);
  return {total.high, Fma(x.exponent, kLn2Low<V>, low + series.low + total.low)};
}

// A power is found in two steps: y log |x|, and then its exponential. Floats are computed as
// doubles, with series that stop well below a float's last bit. So V must have no more lanes than a
// vector of doubles.
template <class V>
HWY_INLINE auto LogOfPower(V x, V y) {
  if constexpr (kIsSingle<V>) {
    constexpr double kTwiceAtanh[] = {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13};
    const hn::Rebind<double, DFromV<V>> wide;
    const auto parts = Factor(PromoteTo(wide, Abs(x)));
    const auto s = (parts.mantissa - 1.0) / (parts.mantissa + 1.0);
    return PromoteTo(wide, y) *
           Fma(s, Polynomial(s * s, kTwiceAtanh), parts.exponent * std::numbers::ln2);
  } else {
    const Pair<V> logarithm = LongLog(Factor(Abs(x)));
    const Pair<V> t = ExactProduct(y, logarithm.high);
    return Pair<V>{t.high, Fma(y, logarithm.low, t.low)};
  }
}

// The error before the last rounding is under half an ulp, so that a power such as 10^2 is exact.
template <class V>
HWY_INLINE V ExpOfPair(Pair<V> t) {
  const V low = IfThenElseZero(Abs(t.high) < kExpLimit<V>, t.low);
  const V high = AtMost(AtLeast(t.high, -kExpLimit<V>), kExpLimit<V>);
  const V exponent = NearestExponent(high);
  const Pair<V> r = ExactSum(Fma(exponent, -kLn2High<V>, high), Fma(exponent, -kLn2Low<V>, low));
  const Pair<V> linear = OrderedSum(Splat<V>(1), r.high);
  const V curve = r.high * r.high * Polynomial(r.high, Coefficients<double>::kExpm1);
  return Scaled(linear.high + (curve + Fma(r.low, linear.high, linear.low)), exponent);
}

template <class V>
HWY_INLINE V ExpForFloat(V t) {
  constexpr double kExp[] = {1,        1,        1. / 2,    1. / 6,    1. / 24,
                             1. / 120, 1. / 720, 1. / 5040, 1. / 40320};
  t = AtMost(AtLeast(t, -kExpLimit<Full<float>>), kExpLimit<Full<float>>);
  const V exponent = NearestExponent(t);
  return Polynomial(Fma(exponent, -std::numbers::ln2, t), kExp) * PowerOfTwo(exponent);
}

// C's pow, given the power of |x|.
template <class V>
HWY_INLINE V WithPowCases(V x, V y, V power) {
  // Near the end of the range, ExactProduct may make NaN of y log(1).
  constexpr double kLargeExponent = 1e30;
  const auto plain = And(IsFiniteFrom(kSmallestNormal<V>, x), Abs(y) < kLargeExponent);
  if (HWY_LIKELY(All<V>(plain))) return power;
  const auto whole = Trunc(y) == y;
  const auto odd = AndNot(Trunc(y * 0.5) == y * 0.5, whole);
  power = IfThenElse(Or(y == 0.0, Abs(x) == 1.0), Splat<V>(1), power);
  power = Xor(power, IfThenElseZero(odd, SignOf(x)));
  return IfThenElse(AndNot(whole, And(x < 0.0, IsFinite(x))), Splat<V>(kNaN), power);
}

// 1 ulp.
template <class V>
HWY_INLINE V PowFrom(decltype(LogOfPower(V(), V())) logarithm, V x, V y) {
  if constexpr (kIsSingle<V>) {
    return WithPowCases(x, y, DemoteTo(DFromV<V>(), ExpForFloat(logarithm)));
  } else {
    return WithPowCases(x, y, ExpOfPair(logarithm));
  }
}

template <class T, class V = Like<T, Full<double>>>
inline constexpr MapKernel kPowKernel = kInTwoSteps<LogOfPower<V>, PowFrom<V>>;

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_LOG_INL_H_
