// Shorter forms of the most used float32 functions for AVX-512, where one instruction looks up a
// table of 32 entries. Their time goes with their number of instructions. Include this wherever
// those functions are used. Bounds are in ulp.

#if defined(PHASOR_KERNELS_MATH_AVX512_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MATH_AVX512_INL_H_
#undef PHASOR_KERNELS_MATH_AVX512_INL_H_
#else
#define PHASOR_KERNELS_MATH_AVX512_INL_H_
#endif

#include <cstddef>
#include <numbers>

#include "hwy/highway.h"
#include "phasor/kernels/math_base-inl.h"
#include "phasor/kernels/math_exp-inl.h"
#include "phasor/kernels/math_log-inl.h"
#include "phasor/kernels/math_tables.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

using Floats = Full<float>;

// Adding this rounds to a multiple of 1 / kSteps, and leaves their number in the sum's low bits.
template <int kSteps>
inline constexpr double kStepRounder = kRounder<Floats> / kSteps;

// The entry at the five low bits of `index`.
HWY_INLINE Floats LookUp(const tables::Table& table, Floats index) {
  return {_mm512_permutex2var_ps(_mm512_load_ps(table.entries), BitsOf(index).raw,
                                 _mm512_load_ps(table.entries + 16))};
}

template <size_t kCount>
HWY_INLINE Floats Piecewise(Floats r, const tables::Table (&terms)[kCount], Floats index) {
  Floats sum = LookUp(terms[kCount - 1], index);
#pragma GCC unroll 8
  for (size_t i = 2; i <= kCount; ++i) sum = MulAdd(sum, r, LookUp(terms[kCount - i], index));
  return sum;
}

// 2 ulp. Large arguments need no limit: the quadratic is positive for any r, and scaling by
// infinity gives infinity even from NaN.
template <>
HWY_INLINE Floats Exp(Floats x) {
  x = AtLeast(x, -kExpLimit<Floats>);
  const Floats index = Fma(x, std::numbers::log2e, kStepRounder<32>);
  const Floats exponent = index - kStepRounder<32>;
  const Floats r = Reduced(x, exponent);
  const Floats power = LookUp(tables::kPowersOfTwo, index);
  return MulByFloorPow2(MulAdd(Polynomial(r, tables::kExpTerms), power * r, power), exponent);
}

// 4 ulp. Both sides of 1 / (1 + e^-x) are scaled down, so that the power overflows only after the
// result has underflowed.
template <>
HWY_INLINE Floats Sigmoid(Floats x) {
  constexpr double kScale = 0x1p-32;
  static constexpr tables::Table kScaledPowers = [] {
    tables::Table scaled = tables::kPowersOfTwo;
    for (float& entry : scaled.entries) entry *= kScale;
    return scaled;
  }();
  x = AtMost(AtLeast(x, -kExpLimit<Floats>), kExpLimit<Floats>);
  const Floats index = Fma(x, -std::numbers::log2e, kStepRounder<32>);
  const Floats exponent = index - kStepRounder<32>;
  const Floats minus_r = Fma(exponent, kLn2Low<Floats>, Fma(exponent, kLn2High<Floats>, x));
  const Floats slope = Fma(minus_r, tables::kExpTerms[1], -tables::kExpTerms[0]);
  const Floats power = MulByFloorPow2(LookUp(kScaledPowers, index), exponent);
  return kScale / Fma(Fma(slope, minus_r, 1.0), power, kScale);
}

// tanh(a + r) = (tanh(a) r coth(r) + r) / (r coth(r) + tanh(a) r). 3 ulp.
template <>
HWY_INLINE Floats Tanh(Floats x) {
  constexpr double kLimit = 15 * tables::kTanhStep;  // the entry there is 1
  x = AtMost(AtLeast(x, -kLimit), kLimit);
  const Floats index = Fma(x, 1 / tables::kTanhStep, kStepRounder<1>);
  const Floats r = Fma(index - kStepRounder<1>, -tables::kTanhStep, x);
  const Floats tanh = LookUp(tables::kTanhs, index);
  const Floats r_coth = Fma(Polynomial(r * r, tables::kCothTerms), r * r, 1.0);
  return MulAdd(tanh, r_coth, r) / MulAdd(tanh, r, r_coth);
}

// The mantissa is from 1 to 2. The exponent is infinite for zero and infinity, and the mantissa NaN
// below zero.
HWY_INLINE Factored<Floats> FactorFromOne(Floats x) {
  // The masked forms spare a false warning from g++ 12.
  constexpr __mmask16 kAll = 0xFFFF;
  return {{_mm512_maskz_getmant_ps(kAll, x.raw, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_nan)},
          {_mm512_maskz_getexp_ps(kAll, x.raw)}};
}

// 2 ulp.
template <>
HWY_INLINE Floats Log(Floats x) {
  const auto [mantissa, exponent] = FactorFromOne(x);
  const Floats index = Fma(mantissa, 31.0, kStepRounder<1>);
  const Floats r = Fma(mantissa, LookUp(tables::kReciprocals, index), -1.0);
  const Floats coarse = Fma(exponent, std::numbers::ln2, LookUp(tables::kLogarithms, index));
  return MulAdd(Polynomial(r, tables::kLogTerms), r, coarse);
}

// y log |x|, to about 31 bits. It follows Log, and keeps what each step there loses.
HWY_INLINE Pair<Floats> LogOfPowerFromTable(Floats x, Floats y) {
  constexpr float kLn2 = std::numbers::ln2_v<float>;
  constexpr float kTail[] = {-1.0F / 2, 1.0F / 3, -1.0F / 4, 1.0F / 5};
  const auto [mantissa, exponent] = FactorFromOne(Abs(x));
  const Floats index = Fma(mantissa, 31.0, kStepRounder<1>);
  const Pair<Floats> ratio = ExactProduct(mantissa, LookUp(tables::kReciprocals, index));
  const Floats r = ratio.high - 1.0;
  const Floats entry = LookUp(tables::kLogarithms, index);
  const Floats coarse = Fma(exponent, kLn2, entry);
  const Pair<Floats> sum = OrderedSum(coarse, r);
  Floats low = Fma(exponent, std::numbers::ln2 - kLn2, LookUp(tables::kLogarithmsLow, index));
  low = low + ((Fma(exponent, kLn2, Neg(coarse)) + entry) + sum.low);
  low = Fma(r * r, Polynomial(r, kTail), low + NegMulAdd(r, ratio.low, ratio.low));
  const Pair<Floats> logarithm = OrderedSum(sum.high, IfThenElseZero(IsFinite(exponent), low));
  const Pair<Floats> t = ExactProduct(y, logarithm.high);
  return {t.high, Fma(y, logarithm.low, t.low)};
}

// 1 ulp, and exact for a power such as 10^2.
HWY_INLINE Floats PowFromTable(Pair<Floats> t, Floats x, Floats y) {
  constexpr float kTerms[] = {1.0F / 2, 1.0F / 6};
  const Floats high = AtMost(AtLeast(t.high, -kExpLimit<Floats>), kExpLimit<Floats>);
  const Floats index = Fma(high, std::numbers::log2e, kStepRounder<32>);
  const Floats exponent = index - kStepRounder<32>;
  const Floats r = Reduced(high, exponent) + IfThenElseZero(high == t.high, t.low);
  const Floats power = LookUp(tables::kPowersOfTwo, index);
  const Floats rest =
      MulAdd(power, Fma(r * r, Polynomial(r, kTerms), r), LookUp(tables::kPowersOfTwoLow, index));
  return WithPowCases(x, y, MulByFloorPow2(power + rest, exponent));
}

template <>
inline constexpr MapKernel kPowKernel<float> = kInTwoSteps<LogOfPowerFromTable, PowFromTable>;

// 2.5 ulp.
template <>
HWY_INLINE Floats Erf(Floats x) {
  const Floats size = AtMost(Abs(x), 3.93);  // where erf rounds to 1
  const Floats index = size + kStepRounder<8>;
  return CopySignToAbs(Piecewise(size - (index - kStepRounder<8>), tables::kErfPieces, index), x);
}

// 3 ulp.
HWY_INLINE Floats GeluFromTable(Floats x) {
  constexpr double kLimit = 7.3;  // of the table
  const Floats t = AtMost(Abs(x), kLimit);
  const Floats index = Fma(Fma(t, 5.0 / 16, 2.0), t, kStepRounder<1>);
  const Floats tail =
      Piecewise(t - LookUp(tables::kGeluCentres, index), tables::kGeluPieces, index);
  const Floats result = NegMulAdd(t, tail, AtLeast(x, 0.0));
  const auto beyond = x < -kLimit;
  if (HWY_LIKELY(AllFalse(DFromV<Floats>(), beyond))) return result;
  return IfThenElse(beyond, GeluFrom(GeluCorrection(x), x), result);
}

template <>
inline constexpr MapKernel kGeluKernel<Floats> = kCompact<GeluFromTable>;

#endif  // AVX-512

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MATH_AVX512_INL_H_
