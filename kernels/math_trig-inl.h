// The circular functions, their inverses, and hypot. Bounds are in ulp, for every input, precision
// and instruction set.

#if defined(PHASOR_KERNELS_MATH_TRIG_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_TRIG_INL_H_
#undef PHASOR_KERNELS_MATH_TRIG_INL_H_
#else
#define PHASOR_KERNELS_MATH_TRIG_INL_H_
#endif

#include <cstddef>
#include <iterator>
#include <numbers>

#include "hwy/highway.h"
#include "phasor/kernels/math_base-inl.h"
#include "phasor/kernels/math_coefficients.h"
#include "phasor/kernels/math_scalar.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

// pi / 2 as a sum, and the largest angle that it reduces well. Without a fused multiply-add, the
// parts are short enough for their products with the number of quarter turns to be exact.
template <class T>
struct QuarterTurn;

template <>
struct QuarterTurn<float> {
#if HWY_NATIVE_FMA
  static constexpr double kParts[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
  static constexpr double kLimit = 3e4;
#else
  static constexpr double kParts[] = {0x1.922p0, -0x1.2afp-18, 0x1.0b48p-34, -0x1.ee59dap-50};
  static constexpr double kLimit = 1500;
#endif
};

template <>
struct QuarterTurn<double> {
#if HWY_NATIVE_FMA
  static constexpr double kParts[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                      -0x1.f1976b7ed8fbcp-110};
  static constexpr double kLimit = 1e12;
#else
  static constexpr double kParts[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                      0x1.b839a252049c1p-104};
  static constexpr double kLimit = 1e6;
#endif
};

template <class V>
HWY_INLINE MaskOf<V> IsModerateAngle(V x) {
  return Abs(x) < QuarterTurn<TFromV<V>>::kLimit;
}

// An angle as a number of quarter turns, and the cosine and sine of what is left.
template <class V>
struct Rotation {
  // Whether the cosine and the sine change places.
  HWY_INLINE MaskOf<V> IsOdd() const {
    const auto bits = BitsOf(turns);
    return RebindMask(DFromV<V>(), TestBit(bits, Set(DFromV<decltype(bits)>(), 1)));
  }
  template <int kBit>
  HWY_INLINE V SignFromBit() const {
    return SignOf(FromBits<V>(hn::ShiftLeft<8 * sizeof(TFromV<V>) - 1 - kBit>(BitsOf(turns))));
  }

  V turns;  // in the low bits
  V cos;
  V sin;
};

// For a moderate angle.
template <class V>
HWY_INLINE Rotation<V> RotationBy(V x) {
  constexpr auto& kParts = QuarterTurn<TFromV<V>>::kParts;
  constexpr size_t kCount = std::size(kParts);
  const V rounded = Fma(x, 2 / std::numbers::pi, kRounder<V>);
  const V turns = rounded - kRounder<V>;
  V r = Fma(turns, -kParts[0], x);
  V lost = Splat<V>(0);
#pragma GCC unroll 4
  for (size_t i = 1; i < kCount; ++i) {
    const V next = Fma(turns, -kParts[i], r);
    lost = lost + Fma(turns, -kParts[i], r - next);
    r = next;
  }
  // Four parts would cost too many roundings.
  if constexpr (!HWY_NATIVE_FMA) r = r + lost;
  const V square = r * r;
  return {rounded, Fma(square, Polynomial(square, Coefficients<TFromV<V>>::kCos), 1.0),
          Fma(square * r, Polynomial(square, Coefficients<TFromV<V>>::kSin), r)};
}

// cos x + i sin x, for a moderate angle.
template <class V>
HWY_INLINE Complex<V> CosSinOfModerate(V x) {
  // Working on |x| keeps the sign of a zero.
  const Rotation<V> rotation = RotationBy(Abs(x));
  const V half_turn = rotation.template SignFromBit<1>();
  const V cos = IfThenElse(rotation.IsOdd(), Neg(rotation.sin), rotation.cos);
  const V sin = IfThenElse(rotation.IsOdd(), rotation.cos, rotation.sin);
  return {Xor(cos, half_turn), Xor(sin, Xor(half_turn, SignOf(x)))};
}

template <class V>
HWY_INLINE Complex<V> CosSin(V x) {
  return OrScalar<V>(IsModerateAngle(x), CosSinOfModerate(x), scalar::Function::kCosSin, {x, x});
}

// 2.5 ulp.
template <class V>
HWY_INLINE V Sin(V x) {
  return CosSin(x).im;
}

// 2.5 ulp.
template <class V>
HWY_INLINE V Cos(V x) {
  return CosSin(x).re;
}

// 4 ulp.
template <class V>
HWY_INLINE V Tan(V x) {
  const Complex<V> point = CosSin(x);
  return point.im / point.re;
}

// asin(size) up to 1/2. Past that, acos(size) / 2 = asin(sqrt((1 - size) / 2)).
template <class V>
HWY_INLINE V FoldedAsin(V size) {
  const auto folded = size > 0.5;
  const V square = IfThenElse(folded, Fma(size, -0.5, 0.5), size * size);
  const V sine = IfThenElse(folded, Sqrt(square), size);
  return Fma(sine * square, Polynomial(square, Coefficients<TFromV<V>>::kAsin), sine);
}

// 3 ulp.
template <class V>
HWY_INLINE V Asin(V x) {
  const V angle = FoldedAsin(Abs(x));
  return CopySign(IfThenElse(Abs(x) > 0.5, Fma(angle, -2.0, std::numbers::pi / 2), angle), x);
}

// 2 ulp.
template <class V>
HWY_INLINE V Acos(V x) {
  const V angle = CopySign(FoldedAsin(Abs(x)), x);
  const V folded = Fma(angle, 2.0, IfThenElseZero(x < 0.0, Splat<V>(std::numbers::pi)));
  return IfThenElse(Abs(x) > 0.5, folded, std::numbers::pi / 2 - angle);
}

// The angle of a point whose smaller coordinate is `ratio` times its larger, within a quadrant.
template <class V>
HWY_INLINE V AngleOfRatio(V ratio, MaskOf<V> steep) {
  const V square = ratio * ratio;
  const V angle = Fma(ratio * square, Polynomial(square, Coefficients<TFromV<V>>::kAtan), ratio);
  return IfThenElse(steep, std::numbers::pi / 2 - angle, angle);
}

// 3 ulp.
template <class V>
HWY_INLINE V Atan2(V y, V x) {
  const auto steep = Abs(y) > Abs(x);
  V ratio = IfThenElse(steep, Abs(x), Abs(y)) / IfThenElse(steep, Abs(y), Abs(x));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  ratio = IfThenElse(Abs(x) == Abs(y), IfThenZeroElse(y == 0.0, Splat<V>(1)), ratio);
  const V angle = AngleOfRatio(ratio, steep);
  return CopySign(IfNegativeThenElse(x, std::numbers::pi - angle, angle), y);
}

template <class V>
HWY_INLINE V AtanRatio(V x) {
  return AtMost(Abs(x), 1.0 / Abs(x));
}

// 3 ulp.
template <class V>
HWY_INLINE V AtanFrom(V ratio, V x) {
  return CopySign(AngleOfRatio(ratio, Abs(x) > 1.0), x);
}

// Whether a sum of two products, which is not negative, has lost nothing to the ends of the range.
template <class V>
HWY_INLINE MaskOf<V> IsWellScaled(V sum) {
  return IsFiniteFrom(kSmallestNormal<V> / kEpsilon<V>, sum);
}

// 1.5 ulp.
template <class V>
HWY_INLINE V Hypot(V x, V y) {
  const V norm = Fma(x, x, y * y);
  const auto plain = IsWellScaled(norm);
  if (HWY_LIKELY(All<V>(plain))) return Sqrt(norm);
  constexpr double kScale = ByPrecision<V>(0x1p100, 0x1p600);  // brings either end into range
  const V scale = IfThenElse(norm < 1.0, Splat<V>(kScale), Splat<V>(1 / kScale));
  const V scaled = Sqrt(Fma(x * scale, x * scale, (y * scale) * (y * scale))) / scale;
  return IfThenElse(Or(IsInf(x), IsInf(y)), Splat<V>(kInfinity),
                    IfThenElse(plain, Sqrt(norm), scaled));
}

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_TRIG_INL_H_
