// Complex functions, each within 8 ulp of its result's modulus. A formula covers the range in which
// no step of it can overflow or underflow, and leaves the other lanes to the scalar code.

#if defined(PHASOR_KERNELS_MATH_COMPLEX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_COMPLEX_INL_H_
#undef PHASOR_KERNELS_MATH_COMPLEX_INL_H_
#else
#define PHASOR_KERNELS_MATH_COMPLEX_INL_H_
#endif

#include "hwy/highway.h"
#include "phasor/kernels/math_avx512-inl.h"
#include "phasor/kernels/math_base-inl.h"
#include "phasor/kernels/math_exp-inl.h"
#include "phasor/kernels/math_log-inl.h"
#include "phasor/kernels/math_scalar.h"
#include "phasor/kernels/math_trig-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

using scalar::Function;

template <class V>
HWY_INLINE MaskOf<V> IsZero(Complex<V> z) {
  return Or(z.re, z.im) == 0.0;
}

template <class V>
HWY_INLINE V Norm(Complex<V> z) {
  return Fma(z.re, z.re, z.im * z.im);
}

// Not fused, so that z conj(z) is real and the order of the operands changes nothing.
template <class V>
HWY_INLINE Complex<V> ComplexMul(Complex<V> z, Complex<V> w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

// Not fused either, so that z / z is 1.
template <class V>
HWY_INLINE Complex<V> ComplexDiv(Complex<V> z, Complex<V> w) {
  const V norm = w.re * w.re + w.im * w.im;
  const Complex<V> top = {z.re * w.re + z.im * w.im, z.im * w.re - z.re * w.im};
  const auto top_valid = Or(IsWellScaled(Abs(top.re) + Abs(top.im)), IsZero(z));
  return OrScalar<V>(And(IsWellScaled(norm), top_valid), {top.re / norm, top.im / norm},
                     Function::kDiv, z, w);
}

template <class V>
HWY_INLINE V ComplexAbs(Complex<V> z) {
  return Hypot(z.re, z.im);
}

// For zero, or a well-scaled norm.
template <class V>
HWY_INLINE Complex<V> SqrtInRange(Complex<V> z) {
  const V larger = Sqrt((Sqrt(Norm(z)) + Abs(z.re)) * 0.5);
  const V smaller = IfThenZeroElse(larger == 0.0, Abs(z.im) / (larger + larger));
  const auto left = z.re < 0.0;
  return {IfThenElse(left, smaller, larger),
          CopySignToAbs(IfThenElse(left, larger, smaller), z.im)};
}

template <class V>
HWY_INLINE MaskOf<V> IsInSqrtRange(Complex<V> z) {
  return Or(IsWellScaled(Norm(z)), IsZero(z));
}

template <class V>
HWY_INLINE Complex<V> ComplexSqrt(Complex<V> z) {
  return OrScalar(IsInSqrtRange(z), SqrtInRange(z), Function::kSqrt, z);
}

// Whether the angle is moderate, and e^growth does not overflow.
template <class V>
HWY_INLINE MaskOf<V> IsInExpRange(V growth, V angle) {
  return And(growth < kExpSafeLimit<V>, IsModerateAngle(angle));
}

template <class V>
HWY_INLINE Complex<V> ComplexExp(Complex<V> z) {
  const V size = Exp(z.re);
  const Complex<V> point = CosSinOfModerate(z.im);
  return OrScalar<V>(IsInExpRange(z.re, z.im), {size * point.re, size * point.im}, Function::kExp,
                     z);
}

template <class V>
HWY_INLINE Complex<V> ComplexExpm1(Complex<V> z) {
  const V excess = Expm1(z.re);
  const auto [cos, sin] = CosSinOfModerate(z.im);
  const V versine = IfThenElse(cos > 0.5, sin * sin / (cos + 1.0), 1.0 - cos);
  return OrScalar<V>(IsInExpRange(z.re, z.im), {MulSub(excess, cos, versine), Exp(z.re) * sin},
                     Function::kExpm1, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexSinh(Complex<V> z) {
  const auto [cos, sin] = CosSinOfModerate(z.im);
  return OrScalar<V>(IsInExpRange(Abs(z.re), z.im), {Sinh(z.re) * cos, Cosh(z.re) * sin},
                     Function::kSinh, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexCosh(Complex<V> z) {
  const auto [cos, sin] = CosSinOfModerate(z.im);
  return OrScalar<V>(IsInExpRange(Abs(z.re), z.im), {Cosh(z.re) * cos, Sinh(z.re) * sin},
                     Function::kCosh, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexCos(Complex<V> z) {
  return ComplexCosh<V>({Neg(z.im), z.re});
}

// The terms of 1 + e^(-t + 2i angle), for t >= 0, in a form that does not cancel at its zeros.
template <class V>
struct NearPole {
  V decay;       // e^-t
  V gap;         // 1 - e^-t
  V cos_square;  // 2 cos^2 angle
  V sine;        // 2 cos angle sin angle
  V norm;        // the squared modulus: gap^2 + 2 decay cos_square
};

template <class V>
HWY_INLINE NearPole<V> NearPoleTerms(V minus_t, V angle) {
  const Exponential<V> power = ExpInParts(AtLeast(minus_t, -kExpLimit<V>));
  const V scale = Scaled(Splat<V>(1), power.exponent);
  const V decay = Fma(power.fraction, scale, scale);
  const V gap = NegMulAdd(power.fraction, scale, 1.0 - scale);
  const Rotation<V> rotation = RotationBy(Abs(angle));
  const V cos = IfThenElse(rotation.IsOdd(), rotation.sin, rotation.cos);
  const V cos_square = (cos + cos) * cos;
  const V sign = Xor(rotation.template SignFromBit<0>(), SignOf(angle));
  const V sine = Xor((rotation.sin + rotation.sin) * rotation.cos, sign);
  return {decay, gap, cos_square, sine, Fma(decay + decay, cos_square, gap * gap)};
}

template <class V>
HWY_INLINE Complex<V> ComplexSigmoid(Complex<V> z) {
  const V angle = z.im * 0.5;
  const NearPole<V> terms = NearPoleTerms(NegativeAbs(z.re), angle);
  const V left = terms.decay * (terms.cos_square - terms.gap);
  const V right = Fma(terms.decay, terms.cos_square, terms.gap);
  const Complex<V> result = {IfThenElse(z.re < 0.0, left, right) / terms.norm,
                             terms.decay * terms.sine / terms.norm};
  return OrScalar(AndNot(IsNaN(z.re), IsModerateAngle(angle)), result, Function::kSigmoid, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexTanh(Complex<V> z) {
  const NearPole<V> terms = NearPoleTerms(NegativeAbs(z.re + z.re), z.im);
  const Complex<V> result = {CopySign(Fma(terms.gap, terms.decay, terms.gap) / terms.norm, z.re),
                             (terms.decay + terms.decay) * terms.sine / terms.norm};
  return OrScalar(AndNot(IsNaN(z.re), IsModerateAngle(z.im)), result, Function::kTanh, z);
}

// log z. Near the unit circle it takes the norm from `excess`, which is the norm less 1.
template <class V>
HWY_INLINE Complex<V> LogInRange(Complex<V> z, V excess) {
  const V norm = Norm(z);
  const auto near = And(excess > -0.5, excess < 3.0);
  const V sum = excess + 1.0;
  const V twice = LogOfSum(IfThenElse(near, sum, norm), IfThenElseZero(near, excess - (sum - 1.0)));
  return {twice * 0.5, Atan2(z.im, z.re)};
}

template <class V>
HWY_INLINE Complex<V> ComplexLog(Complex<V> z) {
  const V larger = Max(Abs(z.re), Abs(z.im));
  const V smaller = Min(Abs(z.re), Abs(z.im));
  const V excess = Fma(larger - 1.0, larger + 1.0, smaller * smaller);
  return OrScalar(IsInSqrtRange(z), LogInRange(z, excess), Function::kLog, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexLog1p(Complex<V> z) {
  const Complex<V> sum = {z.re + 1.0, z.im};
  const V excess = Fma(z.re, z.re + 2.0, z.im * z.im);
  return OrScalar(IsInSqrtRange(sum), LogInRange(sum, excess), Function::kLog1p, z);
}

// The arcsine or the arccosine, by Kahan's formulas in sqrt(1 - z) and sqrt(1 + z).
template <Function kFunction, class V>
HWY_INLINE Complex<V> InverseCircular(Complex<V> z) {
  const Complex<V> below = {1.0 - z.re, Neg(z.im)};
  const Complex<V> above = {z.re + 1.0, z.im};
  const Complex<V> p = SqrtInRange(below);
  const Complex<V> q = SqrtInRange(above);
  const V sinh = MulSub(p.re, q.im, p.im * q.re);
  const V height = AsinhFrom(AsinhExcess(sinh), sinh);
  Complex<V> result;
  if constexpr (kFunction == Function::kAsin) {
    result = {Atan2(z.re, MulSub(p.re, q.re, p.im * q.im)), height};
  } else {
    result = {Atan2(p.re, q.re) * 2.0, Neg(height)};
  }
  // A tiny z would underflow on its way through the roots.
  const auto valid = And(And(IsInSqrtRange(below), IsInSqrtRange(above)), IsInSqrtRange(z));
  return OrScalar(valid, result, kFunction, z);
}

template <class V>
HWY_INLINE Complex<V> ComplexAcosh(Complex<V> z) {
  const Complex<V> angle = InverseCircular<Function::kAcos>(z);
  return {Abs(angle.im), CopySign(angle.re, z.im)};
}

template <class V>
HWY_INLINE Complex<V> ComplexAtanh(Complex<V> z) {
  const V size = Abs(z.re);
  const V norm = Norm<V>({1.0 - size, z.im});
  const V across = MulSub(1.0 - size, size + 1.0, z.im * z.im);
  const Complex<V> result = {CopySign(Log1p(size * 4.0 / norm) * 0.25, z.re),
                             Atan2(z.im + z.im, across) * 0.5};
  return OrScalar(IsWellScaled(norm), result, Function::kAtanh, z);
}

// The error grows with |p log z|, as the problem's own sensitivity does. Floats are computed as
// doubles, which hides that, so V must have no more lanes than a vector of those.
template <class V>
HWY_INLINE Complex<V> ComplexPow(Complex<V> z, Complex<V> p) {
  if constexpr (kIsSingle<V>) {
    const hn::Rebind<double, DFromV<V>> wide;
    const auto power = ComplexPow<Like<double, V>>({PromoteTo(wide, z.re), PromoteTo(wide, z.im)},
                                                   {PromoteTo(wide, p.re), PromoteTo(wide, p.im)});
    return {DemoteTo(DFromV<V>(), power.re), DemoteTo(DFromV<V>(), power.im)};
  } else {
    const auto zero = IsZero(z);
    const Complex<V> base = {IfThenElse(zero, Splat<V>(1), z.re), z.im};
    const Complex<V> power = ComplexExp(ComplexMul(p, ComplexLog(base)));
    const V of_zero = IfThenZeroElse(p.re > 0.0, Splat<V>(kNaN));
    return {IfThenElse(IsZero(p), Splat<V>(1), IfThenElse(zero, of_zero, power.re)),
            IfThenZeroElse(IsZero(p), IfThenElse(zero, of_zero, power.im))};
  }
}

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_COMPLEX_INL_H_
