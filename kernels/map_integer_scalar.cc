// Kernels on integers whose second operand is one value.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_integer_scalar.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_arithmetic-inl.h"
#include "phasor/kernels/map_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

// Divides by a number that is not 0, through a multiplication (Granlund and Montgomery, 1994).
template <class T>
class Divisor {
 public:
  using V = Full<T>;
  using Size = hwy::MakeUnsigned<T>;

  explicit Divisor(T value) : value_(value) {
    using Wide = std::conditional_t<sizeof(T) == 8, unsigned __int128, uint64_t>;
    const auto size = static_cast<Size>(value > 0 ? value : 0 - static_cast<Size>(value));
    const int bits = std::bit_width(static_cast<Size>(size - 1));
    factor_ = static_cast<Size>((((Wide{1} << bits) - size) << 8 * sizeof(T)) / size + 1);
    first_shift_ = std::min(bits, 1);
    second_shift_ = bits - first_shift_;
  }

  HWY_INLINE V Quotient(V x) const {
    const DFromV<V> tag;
    if constexpr (hwy::IsSigned<T>()) {
      const V sign = hn::BroadcastSignBit(x ^ hn::Set(tag, value_));
      const auto size = hn::BitCast(hn::ScalableTag<Size>(), hn::Abs(x));
      return (hn::BitCast(tag, QuotientOfSizes(size)) ^ sign) - sign;
    } else {
      return QuotientOfSizes(x);
    }
  }

  HWY_INLINE V FlooredQuotient(V x) const {
    if constexpr (hwy::IsSigned<T>()) {
      // The complement of a negative number is not negative, so its quotient rounds down. Both
      // signs change for a negative divisor, which leaves the size of the lowest x as it is.
      const DFromV<V> tag;
      const V sign = hn::VecFromMask(tag, value_ > 0 ? x < hn::Zero(tag) : x > hn::Zero(tag));
      const V size = (value_ > 0 ? x : hn::Neg(x)) ^ sign;
      return hn::BitCast(tag, QuotientOfSizes(hn::BitCast(hn::ScalableTag<Size>(), size))) ^ sign;
    } else {
      return QuotientOfSizes(x);
    }
  }

  HWY_INLINE V Remainder(V x) const { return x - Quotient(x) * hn::Set(DFromV<V>(), value_); }

 private:
  HWY_INLINE Full<Size> QuotientOfSizes(Full<Size> x) const {
    const auto high = hn::MulHigh(x, hn::Set(hn::ScalableTag<Size>(), factor_));
    return hn::ShiftRightSame(high + hn::ShiftRightSame(x - high, first_shift_), second_shift_);
  }

  T value_;
  Size factor_;
  int first_shift_;
  int second_shift_;
};

template <class T, class Function>
HWY_INLINE void Apply(void* const* planes, const uint16_t* slots, size_t count,
                      const Function& function) {
  using Vectors = Strip<Full<T>>;
  const Vectors in = Vectors::In(planes, slots);
  const Vectors out = Vectors::In(planes, slots + 2);
  size_t at = 0;
  for (; at + Vectors::kLanes <= count; at += Vectors::kLanes) out.Store(function(in.Load(at)), at);
  if (at < count) out.StoreFirst(function(in.LoadFirst(at, count - at)), at, count - at);
}

template <class T, auto kMethod>
void Divide(void* const* planes, const uint16_t* slots, size_t count) {
  const T value = *static_cast<const T*>(planes[slots[1]]);
  if (value == 0) return hwy::ZeroBytes(planes[slots[2]], count * sizeof(T));
  const Divisor<T> divisor(value);
  Apply<T>(planes, slots, count, [&](Full<T> x) HWY_ATTR { return (divisor.*kMethod)(x); });
}

// As an unsigned number, a negative count is too long as well.
template <class T, bool kLeft>
void Shift(void* const* planes, const uint16_t* slots, size_t count) {
  constexpr uint64_t kLongest = 8 * sizeof(T) - 1;
  const uint64_t wanted = *static_cast<const hwy::MakeUnsigned<T>*>(planes[slots[1]]);
  if (wanted > kLongest && !hwy::IsSigned<T>()) {
    return hwy::ZeroBytes(planes[slots[2]], count * sizeof(T));
  }
  const auto bits = static_cast<int>(std::min(wanted, kLongest));
  Apply<T>(planes, slots, count, [bits](Full<T> x) HWY_ATTR {
    return kLeft ? hn::ShiftLeftSame(x, bits) : hn::ShiftRightSame(x, bits);
  });
}

template <class T>
MapKernel FindFor(std::string_view opcode) {
  using Bits = hwy::MakeUnsigned<T>;
  static constexpr NamedMap kTable[] = {
      {"add", kWithScalars<Sum<Full<Bits>>, 0b10>},
      {"sub", kWithScalars<Difference<Full<Bits>>, 0b10>},
      {"mul", kWithScalars<Product<Full<Bits>>, 0b10>},
      {"min", kWithScalars<LeastInteger<Full<T>>, 0b10>},
      {"max", kWithScalars<GreatestInteger<Full<T>>, 0b10>},
      {"div", Divide<T, &Divisor<T>::Quotient>},
      {"floor_div", Divide<T, &Divisor<T>::FlooredQuotient>},
      {"rem", Divide<T, &Divisor<T>::Remainder>},
      {"shl", Shift<Bits, true>},
      {"shr", Shift<T, false>},
  };
  return FindInTable(kTable, opcode);
}

}  // namespace
}  // namespace map

MapKernel FindIntegerMapWithScalarForTarget([[maybe_unused]] std::string_view opcode,
                                            [[maybe_unused]] Lane lane) {
  // SSE2 has too few users to repay the build time.
#if HWY_TARGET != HWY_SSE2
  // In the order of Lane.
  constexpr MapKernel (*kFinders[])(std::string_view) = {
      map::FindFor<int8_t>,   map::FindFor<int16_t>, map::FindFor<int32_t>,
      map::FindFor<int64_t>,  map::FindFor<uint8_t>, map::FindFor<uint16_t>,
      map::FindFor<uint32_t>, map::FindFor<uint64_t>};
  if (lane != Lane::kBool && lane <= Lane::kU64)
    return kFinders[static_cast<size_t>(lane) - 1](opcode);
#endif
  return nullptr;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindIntegerMapWithScalarForTarget);

MapKernel FindIntegerMapWithScalar(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindIntegerMapWithScalarForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
