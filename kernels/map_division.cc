// Integer division by one divisor, as a multiplication (Granlund and Montgomery, 1994).

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_division.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

// A number that is not 0.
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

template <class T, bool kRemainder>
void Divide(void* const* planes, const uint16_t* slots, size_t count) {
  using Vectors = Strip<Full<T>>;
  const Vectors in = Vectors::In(planes, slots);
  const Vectors out = Vectors::In(planes, slots + 2);
  const T value = *static_cast<const T*>(planes[slots[1]]);
  if (value == 0) return hwy::ZeroBytes(out.data, count * sizeof(T));
  const Divisor<T> divisor(value);
  const auto divide = [&](Full<T> x) HWY_ATTR {
    return kRemainder ? divisor.Remainder(x) : divisor.Quotient(x);
  };
  size_t at = 0;
  for (; at + Vectors::kLanes <= count; at += Vectors::kLanes) out.Store(divide(in.Load(at)), at);
  if (at < count) out.StoreFirst(divide(in.LoadFirst(at, count - at)), at, count - at);
}

// In the order of Lane.
template <bool kRemainder>
constexpr MapKernel kDivisions[] = {nullptr,
                                    Divide<int8_t, kRemainder>,
                                    Divide<int16_t, kRemainder>,
                                    Divide<int32_t, kRemainder>,
                                    Divide<int64_t, kRemainder>,
                                    Divide<uint8_t, kRemainder>,
                                    Divide<uint16_t, kRemainder>,
                                    Divide<uint32_t, kRemainder>,
                                    Divide<uint64_t, kRemainder>};

}  // namespace
}  // namespace map

MapKernel FindDivisionForTarget(std::string_view opcode, Lane lane) {
  // SSE2 has too few users to repay the build time.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    if (lane > Lane::kU64) return nullptr;
    if (opcode == "div") return map::kDivisions<false>[static_cast<size_t>(lane)];
    if (opcode == "rem") return map::kDivisions<true>[static_cast<size_t>(lane)];
  }
  return nullptr;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindDivisionForTarget);

MapKernel FindDivisionByScalar(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindDivisionForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
