// Kernels on floats that take a few plain operations.

#include <string_view>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/math_scalar.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_float.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_arithmetic-inl.h"
#include "phasor/kernels/map_loop-inl.h"
#include "phasor/kernels/math_base-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

template <class V>
HWY_INLINE V Quotient(V a, V b) {
  return a / b;
}

template <class V>
HWY_INLINE V Root(V x) {
  return hn::Sqrt(x);
}

template <class V>
HWY_INLINE V ProductPlus(V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

template <class V>
HWY_INLINE V WithSignOf(V x, V sign) {
  return hn::CopySign(x, sign);
}

template <class V>
HWY_INLINE V Least(V a, V b) {
  return IfThenElse(IsNaN(b), b, AtMost(a, b));
}

template <class V>
HWY_INLINE V Greatest(V a, V b) {
  return IfThenElse(IsNaN(b), b, AtLeast(a, b));
}

template <class V>
HWY_INLINE V Clamped(V x, V low, V high) {
  return Least(Greatest(x, low), high);
}

template <class V>
HWY_INLINE V PRelu(V x, V slope) {
  return IfThenElse(x < 0.0, x * slope, x);
}

template <class V>
HWY_INLINE V HardSwish(V x) {
  x = AtLeast(x, -3.0);  // so that -infinity gives 0
  return x * AtMost((x + 3.0) * (1.0 / 6), 1.0);
}

template <class V>
HWY_INLINE V Sign(V x) {
  return IfThenElse(Abs(x) > 0.0, CopySignToAbs(Splat<V>(1), x), IfThenZeroElse(x == 0.0, x));
}

// Where Highway emulates rounding, a zero result may lose its sign.
template <class V>
HWY_INLINE V Signed(V whole, V x) {
  return HWY_TARGET == HWY_SSE2 ? CopySign(whole, x) : whole;
}

template <class V>
HWY_INLINE V RoundedDown(V x) {
  return Signed(hn::Floor(x), x);
}

template <class V>
HWY_INLINE V RoundedUp(V x) {
  return Signed(hn::Ceil(x), x);
}

template <class V>
HWY_INLINE V RoundedToEven(V x) {
  return Signed(hn::Round(x), x);
}

template <class V>
HWY_INLINE V Truncated(V x) {
  return Signed(hn::Trunc(x), x);
}

// C's fmod. While the quotient's whole part fits the mantissa it is at most one too large, and a
// fused multiply-add gives the rest exactly.
template <class V>
HWY_INLINE V Remainder(V a, V b) {
  const V divisor = Abs(b);
  const V quotient = hn::Trunc(Abs(a) / divisor);
  V rest = NegMulAdd(quotient, divisor, Abs(a));
  rest = IfThenElse(rest < 0.0, rest + divisor, rest);
  const auto exact = And(quotient < (HWY_NATIVE_FMA ? 1 / kEpsilon<V> : 2.0), IsFinite(b));
  return OrScalar<V>(exact, {CopySign(rest, a), a}, scalar::Function::kRemainder, {a, b}).re;
}

template <class T>
MapKernel FindFor(std::string_view opcode) {
  using V = Full<T>;
  static constexpr NamedMap kTable[] = {
      {"add", kLight<Sum<V>>},
      {"sub", kLight<Difference<V>>},
      {"mul", kLight<Product<V>>},
      {"div", kLight<Quotient<V>>},
      {"mul_add", kLight<ProductPlus<V>>},
      {"min", kLight<Least<V>>},
      {"max", kLight<Greatest<V>>},
      {"clamp", kLight<Clamped<V>>},
      {"prelu", kLight<PRelu<V>>},
      {"hard_swish", kLight<HardSwish<V>>},
      {"neg", kLight<Negative<V>>},
      {"abs", kLight<Magnitude<V>>},
      {"sqrt", kCompact<Root<V>>},
      {"sign", kCompact<Sign<V>>},
      {"copysign", kCompact<WithSignOf<V>>},
      {"floor", kCompact<RoundedDown<V>>},
      {"ceil", kCompact<RoundedUp<V>>},
      {"round", kCompact<RoundedToEven<V>>},
      {"trunc", kCompact<Truncated<V>>},
      {"rem", kCompact<Remainder<V>>},
      {"eq", kToBools<Equal<V>>},
      {"ne", kToBools<Unequal<V>>},
      {"lt", kToBools<Less<V>>},
      {"le", kToBools<LessOrEqual<V>>},
  };
  return FindInTable(kTable, opcode);
}

template <class T>
MapKernel FindWithScalarsFor(std::string_view opcode, unsigned scalars) {
  using V = Full<T>;
  static constexpr struct {
    std::string_view opcode;
    unsigned scalars;
    MapKernel kernel;
  } kTable[] = {
      {"add", 0b10, kWithScalars<Sum<V>, 0b10>},
      {"sub", 0b01, kWithScalars<Difference<V>, 0b01>},
      {"sub", 0b10, kWithScalars<Difference<V>, 0b10>},
      {"mul", 0b10, kWithScalars<Product<V>, 0b10>},
      {"div", 0b01, kWithScalars<Quotient<V>, 0b01>},
      {"div", 0b10, kWithScalars<Quotient<V>, 0b10>},
      {"min", 0b10, kWithScalars<Least<V>, 0b10>},
      {"max", 0b10, kWithScalars<Greatest<V>, 0b10>},
      {"prelu", 0b10, kWithScalars<PRelu<V>, 0b10>},
      {"mul_add", 0b010, kWithScalars<ProductPlus<V>, 0b010>},
      {"mul_add", 0b100, kWithScalars<ProductPlus<V>, 0b100>},
      {"mul_add", 0b110, kWithScalars<ProductPlus<V>, 0b110>},
      {"clamp", 0b110, kWithScalars<Clamped<V>, 0b110>},
  };
  for (const auto& entry : kTable) {
    if (entry.scalars == scalars && entry.opcode == opcode) return entry.kernel;
  }
  return nullptr;
}

MapKernel Find(std::string_view opcode, Lane lane) {
  if (lane == Lane::kF32) return FindFor<float>(opcode);
  return lane == Lane::kF64 ? FindFor<double>(opcode) : nullptr;
}

}  // namespace
}  // namespace map

MapKernel FindMapWithScalarsForTarget(std::string_view opcode, Lane lane, unsigned scalars) {
  if (lane == Lane::kF32) return map::FindWithScalarsFor<float>(opcode, scalars);
  return lane == Lane::kF64 ? map::FindWithScalarsFor<double>(opcode, scalars) : nullptr;
}

MapKernel FindFloatMapForTarget(std::string_view opcode, Lane lane) {
  return map::Find(opcode, lane);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindFloatMapForTarget);
HWY_EXPORT(FindMapWithScalarsForTarget);

MapKernel FindFloatMapWithScalars(std::string_view opcode, Lane lane, unsigned scalars) {
  return HWY_DYNAMIC_DISPATCH(FindMapWithScalarsForTarget)(opcode, lane, scalars);
}

MapKernel FindFloatMap(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindFloatMapForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
