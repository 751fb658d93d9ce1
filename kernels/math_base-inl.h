// What the math functions are written in: arithmetic between vectors and constants, polynomials,
// exact products and powers of two.

#if defined(PHASOR_KERNELS_MATH_BASE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_BASE_INL_H_
#undef PHASOR_KERNELS_MATH_BASE_INL_H_
#else
#define PHASOR_KERNELS_MATH_BASE_INL_H_
#endif

#include <cstddef>
#include <limits>

#include "hwy/highway.h"
#include "phasor/kernels/map_loop-inl.h"
#include "phasor/kernels/math_scalar.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

template <class V>
concept FloatVector = hwy::IsFloat<typename V::PrivateT>();

template <class V>
inline constexpr bool kIsSingle = sizeof(TFromV<V>) == 4;

template <class V>
constexpr double ByPrecision(double single, double twice) {
  return kIsSingle<V> ? single : twice;
}

template <class V>
inline constexpr double kEpsilon = std::numeric_limits<TFromV<V>>::epsilon();
template <class V>
inline constexpr double kSmallestNormal = std::numeric_limits<TFromV<V>>::min();
template <class V>
inline constexpr int kMantissaBits = hwy::MantissaBits<TFromV<V>>();
template <class V>
inline constexpr int kExponentBias = std::numeric_limits<TFromV<V>>::max_exponent - 1;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Adding this rounds a small number to a whole one, and leaves that in the sum's low bits.
template <class V>
inline constexpr double kRounder = 1.5 / kEpsilon<V>;

template <class V>
HWY_INLINE V Splat(double value) {
  return hn::Set(DFromV<V>(), static_cast<TFromV<V>>(value));
}

template <class V>
HWY_INLINE V Splat(V vector) {
  return vector;
}

// clang-format off
template <FloatVector V> HWY_INLINE V operator+(V a, double b) { return a + Splat<V>(b); }
template <FloatVector V> HWY_INLINE V operator-(V a, double b) { return a - Splat<V>(b); }
template <FloatVector V> HWY_INLINE V operator-(double a, V b) { return Splat<V>(a) - b; }
template <FloatVector V> HWY_INLINE V operator*(V a, double b) { return a * Splat<V>(b); }
template <FloatVector V> HWY_INLINE V operator/(double a, V b) { return Splat<V>(a) / b; }
template <FloatVector V> HWY_INLINE MaskOf<V> operator<(V a, double b) { return a < Splat<V>(b); }
template <FloatVector V> HWY_INLINE MaskOf<V> operator>(V a, double b) { return a > Splat<V>(b); }
template <FloatVector V> HWY_INLINE MaskOf<V> operator==(V a, double b) { return a == Splat<V>(b); }
// clang-format on

// a * b + c, rounded once where the hardware can. No bound relies on that.
template <class V, class B, class C>
HWY_INLINE V Fma(V a, B b, C c) {
  return hn::MulAdd(a, Splat<V>(b), Splat<V>(c));
}

template <class V>
HWY_INLINE auto BitsOf(V x) {
  return hn::BitCast(hn::RebindToUnsigned<DFromV<V>>(), x);
}

template <class V, class Bits>
HWY_INLINE V FromBits(Bits bits) {
  return hn::BitCast(DFromV<V>(), bits);
}

template <class V>
HWY_INLINE V SignOf(V x) {
  return And(x, Splat<V>(-0.0));
}

template <class V>
HWY_INLINE V NegativeAbs(V x) {
  return Or(x, Splat<V>(-0.0));
}

template <class V>
HWY_INLINE bool All(MaskOf<V> mask) {
  return hn::AllTrue(DFromV<V>(), mask);
}

// Whether least <= x < infinity, for a positive `least`, in one comparison.
template <class V>
HWY_INLINE MaskOf<V> IsFiniteFrom(double least, V x) {
  const auto start = BitsOf(Splat<V>(least));
  return RebindMask(DFromV<V>(), BitsOf(x) - start < BitsOf(Splat<V>(kInfinity)) - start);
}

// These two give `x` if either operand is NaN, which is what x86 does with its second operand.
template <class V, class Limit>
HWY_INLINE V AtLeast(V x, Limit low) {
  return HWY_ARCH_X86 ? hn::Max(Splat<V>(low), x) : IfThenElse(x < low, Splat<V>(low), x);
}

template <class V, class Limit>
HWY_INLINE V AtMost(V x, Limit high) {
  return HWY_ARCH_X86 ? hn::Min(Splat<V>(high), x) : IfThenElse(x > high, Splat<V>(high), x);
}

// The coefficients start with the constant term.
template <class V, size_t kCount>
HWY_INLINE V Polynomial(V x, const TFromV<V> (&coefficients)[kCount]) {
  const DFromV<V> tag;
  if constexpr (kCount > 20) {
    // One chain this long would leave the multipliers waiting, so split it in odd and even terms.
    // Shorter ones stay whole, as the arctangent's two halves would cancel.
    V sums[2] = {hn::Set(tag, coefficients[kCount - 2]), hn::Set(tag, coefficients[kCount - 1])};
#pragma GCC unroll 32
    for (size_t i = 3; i <= kCount; ++i) {
      sums[i % 2] = MulAdd(sums[i % 2], x * x, hn::Set(tag, coefficients[kCount - i]));
    }
    return MulAdd(sums[(kCount + 1) % 2], x, sums[kCount % 2]);
  }
  V sum = hn::Set(tag, coefficients[kCount - 1]);
#pragma GCC unroll 32
  for (size_t i = 2; i <= kCount; ++i) sum = MulAdd(sum, x, hn::Set(tag, coefficients[kCount - i]));
  return sum;
}

// A number in twice the precision, as a sum.
template <class V>
struct Pair {
  V high;
  V low;
};

template <class V>
HWY_INLINE Pair<V> ExactSum(V a, V b) {
  const V sum = a + b;
  const V b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

// The same, if `a` is the larger or is 0.
template <class V>
HWY_INLINE Pair<V> OrderedSum(V a, V b) {
  const V sum = a + b;
  return {sum, b - (sum - a)};
}

// Exact unless it nears overflow or underflow.
template <class V>
HWY_INLINE Pair<V> ExactProduct(V a, V b) {
  const V product = a * b;
  if constexpr (HWY_NATIVE_FMA) {
    return {product, MulSub(a, b, product)};
  } else {
    // Dekker's method: the products of half mantissas are exact.
    constexpr double kSplitter = ByPrecision<V>(0x1p12, 0x1p27) + 1;
    const V a_high = a * kSplitter - (a * kSplitter - a);
    const V b_high = b * kSplitter - (b * kSplitter - b);
    const V a_low = a - a_high;
    const V b_low = b - b_high;
    return {product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low};
  }
}

// 2^n for a whole n in the range of normal numbers.
template <class V>
HWY_INLINE V PowerOfTwo(V n) {
  return FromBits<V>(hn::ShiftLeft<kMantissaBits<V>>(BitsOf(n + (kRounder<V> + kExponentBias<V>))));
}

// Whether Scaled is one instruction.
inline constexpr bool kHasScaling = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

// x * 2^n for a whole n in twice that range, rounded once if x is near 1.
template <class V>
HWY_INLINE V Scaled(V x, V n) {
  if constexpr (kHasScaling) {
    return hn::MulByFloorPow2(x, n);
  } else {
    const auto half = BitsOf(Fma(n, 0.5, kRounder<V> + kExponentBias<V>));
    const auto rest = BitsOf(n + (kRounder<V> + 2 * kExponentBias<V>)) - half;
    return x * FromBits<V>(hn::ShiftLeft<kMantissaBits<V>>(half)) *
           FromBits<V>(hn::ShiftLeft<kMantissaBits<V>>(rest));
  }
}

// `result` in the lanes where it is `valid`, and the scalar `function` of z and w in the others.
template <class V>
HWY_INLINE Complex<V> OrScalar(MaskOf<V> valid, Complex<V> result, scalar::Function function,
                               Complex<V> z, Complex<V> w = {Splat<V>(0), Splat<V>(0)}) {
  if (HWY_LIKELY(All<V>(valid))) return result;
  constexpr size_t kLanes = Strip<V>::kLanes;
  TFromV<V> planes[6 * kLanes];
  const Strip<Complex<V>> strip = {{planes}, {planes + kLanes}};
  strip.Store(z, 0);
  strip.Store(w, 2 * kLanes);
  strip.Store(result, 4 * kLanes);
  scalar::Redo(function, hn::BitsFromMask(DFromV<V>(), valid), kLanes, planes);
  return strip.Load(4 * kLanes);
}

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_BASE_INL_H_
