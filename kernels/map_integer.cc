// Kernels on integers, bools and the bits of floats. Where the sign makes no difference to the
// bits, signed types use the unsigned kernel.

#include <cstdint>
#include <string_view>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_integer.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_arithmetic-inl.h"
#include "phasor/kernels/map_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

template <class V>
constexpr bool kIsSigned = hwy::IsSigned<TFromV<V>>();

template <class V>
HWY_INLINE V Filled(int value) {
  return hn::Set(DFromV<V>(), static_cast<TFromV<V>>(value));
}

template <class V>
HWY_INLINE V Same(V x) {
  return x;
}

template <class V>
HWY_INLINE V Complement(V x) {
  return hn::Not(x);
}

template <class V>
HWY_INLINE V BitAnd(V a, V b) {
  return hn::And(a, b);
}

template <class V>
HWY_INLINE V BitOr(V a, V b) {
  return hn::Or(a, b);
}

template <class V>
HWY_INLINE V BitXor(V a, V b) {
  return hn::Xor(a, b);
}

template <class V>
HWY_INLINE V Clamped(V x, V low, V high) {
  return hn::Min(hn::Max(x, low), high);
}

template <class V>
HWY_INLINE V Sign(V x) {
  return Clamped(x, Filled<V>(kIsSigned<V> ? -1 : 0), Filled<V>(1));
}

template <class V>
HWY_INLINE V Select(Bools<V> condition, V a, V b) {
  if constexpr (sizeof(TFromV<V>) == 1) {
    return hn::IfThenElse(condition == Filled<V>(0), b, a);
  } else if constexpr (kHasMaskedMemory) {
    const auto is_false = condition == Filled<Bools<V>>(0);
    return hn::IfThenElse(hn::PromoteMaskTo(DFromV<V>(), DFromV<Bools<V>>(), is_false), b, a);
  } else {
    return hn::IfThenElse(hn::PromoteTo(DFromV<V>(), condition) == Filled<V>(0), b, a);
  }
}

// Only AVX-512 has the conversions and products that make 64-bit lanes faster than a scalar loop.
template <class V>
HWY_INLINE V PlainQuotient(V a, V b) {
  if constexpr (sizeof(TFromV<V>) < 8 || kHasMaskedMemory) {
    return hn::Div(a, b);
  } else {
    const DFromV<V> tag;
    HWY_ALIGN TFromV<V> dividends[hn::MaxLanes(tag)];
    HWY_ALIGN TFromV<V> divisors[hn::MaxLanes(tag)];
    hn::Store(a, tag, dividends);
    hn::Store(b, tag, divisors);
    // Lane by lane, as a vector load would have to wait for scalar stores to reach the cache.
    for (size_t i = 0; i < hn::MaxLanes(tag); ++i)
      a = hn::InsertLane(a, i, dividends[i] / divisors[i]);
    return a;
  }
}

// Highway leaves a / 0 and MIN / -1 open, so it sees neither divisor.
template <class V>
HWY_INLINE V Quotient(V a, V b) {
  const auto by_zero = b == Filled<V>(0);
  auto trivial = by_zero;
  if constexpr (kIsSigned<V>) {
    const auto negates = b == Filled<V>(-1);
    a = hn::IfThenElse(negates, hn::Neg(a), a);
    trivial = hn::Or(trivial, negates);
  }
  return hn::IfThenZeroElse(by_zero, PlainQuotient(a, hn::IfThenElse(trivial, Filled<V>(1), b)));
}

template <class V>
HWY_INLINE V Remainder(V a, V b) {
  return hn::IfThenZeroElse(b == Filled<V>(0), a - Quotient(a, b) * b);
}

template <class V>
HWY_INLINE V FlooredQuotient(V a, V b) {
  const V quotient = Quotient(a, b);
  if constexpr (kIsSigned<V>) {
    const auto is_exact = hn::Or(quotient * b == a, b == Filled<V>(0));
    return quotient + hn::IfThenZeroElse(is_exact, hn::BroadcastSignBit(a ^ b));
  }
  return quotient;
}

template <class V>
HWY_INLINE V Power(V base, V exponent) {
  const V one = Filled<V>(1);
  V result = one;
  if constexpr (kIsSigned<V>) {
    // Only 1 and -1 have whole reciprocals, and for them only the exponent's parity counts.
    const auto inverts = hn::IsNegative(exponent);
    result = hn::IfThenZeroElse(hn::And(inverts, hn::Abs(base) != one), one);
    exponent = hn::IfThenElse(inverts, hn::And(exponent, one), exponent);
  }
  while (!hn::AllTrue(DFromV<V>(), exponent == Filled<V>(0))) {
    result = hn::IfThenElse(hn::TestBit(exponent, one), result * base, result);
    base = base * base;
    exponent = hn::ShiftRight<1>(exponent);
  }
  return result;
}

template <class V>
HWY_INLINE V LongestShift() {
  return Filled<V>(8 * sizeof(TFromV<V>) - 1);
}

// As an unsigned number, a negative count is too long as well.
template <class V>
HWY_INLINE V ShiftedLeft(V x, V count) {
  return hn::IfThenZeroElse(count > LongestShift<V>(), hn::Shl(x, count & LongestShift<V>()));
}

template <class V>
HWY_INLINE V ShiftedRight(V x, V count) {
  const auto in_range = hn::AndNot(LongestShift<V>(), count) == Filled<V>(0);
  const V shifted = hn::Shr(x, hn::IfThenElse(in_range, count, LongestShift<V>()));
  return kIsSigned<V> ? shifted : hn::IfThenElseZero(in_range, shifted);
}

template <class T>
MapKernel FindFor(std::string_view opcode) {
  using V = Full<T>;
  using Bits = Full<hwy::MakeUnsigned<T>>;
  static constexpr NamedMap kTable[] = {
      {"add", kLight<Sum<Bits>>},
      {"sub", kLight<Difference<Bits>>},
      {"mul", kLight<Product<Bits>>},
      {"div", kCompact<Quotient<V>>},
      {"floor_div", kCompact<FlooredQuotient<V>>},
      {"rem", kCompact<Remainder<V>>},
      {"pow", kCompact<Power<V>>},
      {"neg", kCompact<Negative<Full<hwy::MakeSigned<T>>>>},
      {"sign", kCompact<Sign<V>>},
      {"min", kCompact<LeastInteger<V>>},
      {"max", kCompact<GreatestInteger<V>>},
      {"clamp", kCompact<Clamped<V>>},
      {"not", kCompact<Complement<Bits>>},
      {"and", kCompact<BitAnd<Bits>>},
      {"or", kCompact<BitOr<Bits>>},
      {"xor", kCompact<BitXor<Bits>>},
      {"shl", kCompact<ShiftedLeft<Bits>>},
      {"shr", kCompact<ShiftedRight<V>>},
      {"eq", kToBools<Equal<Bits>>},
      {"ne", kToBools<Unequal<Bits>>},
      {"lt", kToBools<Less<V>>},
      {"le", kToBools<LessOrEqual<V>>},
      {"select", kLight<Select<Bits>>},
  };
  if (opcode != "abs") return FindInTable(kTable, opcode);
  if constexpr (kIsSigned<V>) {
    return kCompact<Magnitude<V>>;
  } else {
    return kCompact<Same<V>>;
  }
}

using Bytes = Full<uint8_t>;

HWY_INLINE Bytes Opposite(Bytes bools) { return Truth(bools) ^ Filled<Bytes>(1); }

template <auto kFunction>
HWY_INLINE auto OnTruths(Bytes a, Bytes b) {
  return kFunction(Truth(a), Truth(b));
}

MapKernel FindForBool(std::string_view opcode) {
  static constexpr NamedMap kTable[] = {
      {"not", kLight<Opposite>},
      {"and", kLight<OnTruths<BitAnd<Bytes>>>},
      {"min", kLight<OnTruths<BitAnd<Bytes>>>},
      {"or", kLight<OnTruths<BitOr<Bytes>>>},
      {"max", kLight<OnTruths<BitOr<Bytes>>>},
      {"xor", kLight<OnTruths<BitXor<Bytes>>>},
      {"ne", kLight<OnTruths<BitXor<Bytes>>>},
      {"eq", kToBools<OnTruths<Equal<Bytes>>>},
      {"lt", kToBools<OnTruths<Less<Bytes>>>},
      {"le", kToBools<OnTruths<LessOrEqual<Bytes>>>},
      {"select", kLight<Select<Bytes>>},
  };
  return FindInTable(kTable, opcode);
}

using HalfBits = Full<uint16_t>;

HWY_INLINE HalfBits NegativeHalf(HalfBits x) { return x ^ Filled<HalfBits>(0x8000); }
HWY_INLINE HalfBits MagnitudeOfHalf(HalfBits x) { return x & Filled<HalfBits>(0x7FFF); }

MapKernel FindForHalf(std::string_view opcode) {
  static constexpr NamedMap kTable[] = {
      {"neg", kCompact<NegativeHalf>},
      {"abs", kCompact<MagnitudeOfHalf>},
      {"select", kLight<Select<HalfBits>>},
  };
  return FindInTable(kTable, opcode);
}

MapKernel Find(std::string_view opcode, Lane lane) {
  switch (lane) {
    case Lane::kBool:
      return FindForBool(opcode);
    case Lane::kI8:
      return FindFor<int8_t>(opcode);
    case Lane::kI16:
      return FindFor<int16_t>(opcode);
    case Lane::kI32:
      return FindFor<int32_t>(opcode);
    case Lane::kI64:
      return FindFor<int64_t>(opcode);
    case Lane::kU8:
      return FindFor<uint8_t>(opcode);
    case Lane::kU16:
      return FindFor<uint16_t>(opcode);
    case Lane::kU32:
      return FindFor<uint32_t>(opcode);
    case Lane::kU64:
      return FindFor<uint64_t>(opcode);
    case Lane::kF16:
    case Lane::kBF16:
      return FindForHalf(opcode);
    case Lane::kF32:
      return opcode == "select" ? FindFor<uint32_t>(opcode) : nullptr;
    case Lane::kF64:
      return opcode == "select" ? FindFor<uint64_t>(opcode) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace map

MapKernel FindIntegerMapForTarget(std::string_view opcode, Lane lane) {
  return map::Find(opcode, lane);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindIntegerMapForTarget);

MapKernel FindIntegerMap(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindIntegerMapForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
