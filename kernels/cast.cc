// Conversions between the real types. The half types convert directly only to and from float32,
// and reach the others through it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/map.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cast.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_arithmetic-inl.h"
#include "phasor/kernels/map_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

using hwy::bfloat16_t;
using hwy::float16_t;

// A vector of T in a kernel that also handles Other: the wider of the two fills a register.
template <class T, class Other>
using Beside = Like<T, Full<hwy::UnsignedFromSize<std::max(sizeof(T), sizeof(Other))>>>;

// Highway's conversion for this pair. From a float it saturates.
template <class To, class V>
HWY_INLINE Like<To, V> Resized(V x) {
  using From = TFromV<V>;
  const hn::Rebind<To, DFromV<V>> to;
  if constexpr (std::is_same_v<From, To>) {
    return x;
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(to, x);
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::ConvertTo(to, x);
  } else if constexpr (hwy::IsFloat<From>() || hwy::IsFloat<To>()) {
    return hn::DemoteTo(to, x);
  } else {
    return hn::TruncateTo(to, x);
  }
}

template <class To, class V>
HWY_INLINE Like<To, V> Converted(V x) {
  using From = TFromV<V>;
  if constexpr (hwy::IsFloat<From>() == hwy::IsFloat<To>()) {
    return Resized<To>(x);
  } else if constexpr (sizeof(From) < 4) {
    return Resized<To>(Resized<int32_t>(x));
  } else if constexpr (hwy::IsFloat<To>()) {
    return Resized<To>(x);
  } else if constexpr (sizeof(To) < 4) {
    return hn::DemoteTo(hn::Rebind<To, DFromV<V>>(), Converted<int32_t>(x));
  } else {
    return Resized<To>(hn::IfThenZeroElse(hn::IsNaN(x), x));
  }
}

template <class From, class To>
constexpr MapKernel kDirect = kCompact<Converted<To, Beside<From, To>>>;

// The sign of a float does not count, so that -0 is false.
template <class V, bool kIsFloat>
HWY_INLINE MaskOf<V> IsNonzero(V bits) {
  return Unequal(kIsFloat ? bits + bits : bits, hn::Zero(DFromV<V>()));
}

template <class To>
HWY_INLINE Beside<To, uint8_t> FromBool(Beside<uint8_t, To> bools) {
  return Converted<To>(Truth(bools));
}

using Floats = Full<float>;
using HalfBits = Like<uint16_t, Floats>;

template <class Half>
HWY_INLINE Floats FromHalf(HalfBits bits) {
  return Widened(DFromV<Floats>(), hn::BitCast(hn::Rebind<Half, DFromV<Floats>>(), bits));
}

template <class Half>
HWY_INLINE HalfBits ToHalf(Floats x) {
  return hn::BitCast(DFromV<HalfBits>(), hn::DemoteTo(hn::Rebind<Half, DFromV<Floats>>(), x));
}

// Drops the low bits, and sets the next one if any of them was set.
template <int kDropped, class V>
HWY_INLINE V RoundedToOdd(V bits) {
  const V dropped = hn::Set(DFromV<V>(), (TFromV<V>{1} << kDropped) - 1);
  return hn::AndNot(dropped, bits | ((bits & dropped) + dropped));
}

// Rounding this to a half type gives what rounding `x` would have. It keeps two more bits than
// those have, and few enough that a float holds them wherever a bfloat16 is not 0.
HWY_INLINE Beside<float, double> ToOddFloat(Full<double> x) {
  const auto odd = RoundedToOdd<40>(hn::BitCast(hn::ScalableTag<uint64_t>(), x));
  return Resized<float>(hn::BitCast(hn::ScalableTag<double>(), odd));
}

template <class T>
HWY_INLINE Beside<float, double> IntegerToOddFloat(Beside<T, double> x) {
  if constexpr (sizeof(T) == 8) {
    // A double drops up to 11 bits of a large value, so first round those to odd as well.
    const hn::ScalableTag<T> tag;
    const auto large = hn::Abs(Resized<double>(x)) > hn::Set(hn::ScalableTag<double>(), 0x1p52);
    x = hn::IfThenElse(hn::RebindMask(tag, large), RoundedToOdd<11>(x), x);
  }
  return ToOddFloat(Converted<double>(x));
}

HWY_NOINLINE void RunThroughFloats(void* const* planes, const uint16_t* slots, size_t count,
                                   MapKernel first, size_t from_size, MapKernel second,
                                   size_t to_size) {
  constexpr size_t kChunk = 256;
  HWY_ALIGN float floats[kChunk];
  for (size_t at = 0; at < count; at += kChunk) {
    void* const chunks[] = {static_cast<char*>(planes[slots[0]]) + at * from_size, floats,
                            static_cast<char*>(planes[slots[1]]) + at * to_size};
    first(chunks, kSlotsInOrder, std::min(kChunk, count - at));
    second(chunks, kSlotsInOrder + 1, std::min(kChunk, count - at));
  }
}

template <class From, class To>
void ThroughFloats(void* const* planes, const uint16_t* slots, size_t count);

template <class From, class To>
constexpr MapKernel Cast() {
  using FromBits = hwy::UnsignedFromSize<sizeof(From)>;
  constexpr bool kFromHalf = hwy::IsSpecialFloat<From>();
  constexpr bool kToHalf = hwy::IsSpecialFloat<To>();
  if constexpr (std::is_same_v<To, bool>) {
    return kToBools<IsNonzero<Full<FromBits>, !std::is_integral_v<From>>>;
  } else if constexpr (std::is_same_v<From, bool> && !kToHalf) {
    return kCompact<FromBool<std::conditional_t<hwy::IsFloat<To>(), To, hwy::MakeUnsigned<To>>>>;
  } else if constexpr (std::is_same_v<From, To>) {
    return kDirect<FromBits, FromBits>;
  } else if constexpr (kFromHalf && std::is_same_v<To, float>) {
    return kLight<FromHalf<From>>;
  } else if constexpr (kToHalf && std::is_same_v<From, float>) {
    return kLight<ToHalf<To>>;
  } else if constexpr (kFromHalf || kToHalf) {
    return ThroughFloats<From, To>;
  } else if constexpr (hwy::IsFloat<From>() && hwy::IsFloat<To>()) {
    return kLight<Converted<To, Beside<From, To>>>;
  } else if constexpr (hwy::IsFloat<From>() || hwy::IsFloat<To>()) {
    return kDirect<From, To>;
  } else if constexpr (sizeof(To) > sizeof(From) && hwy::IsSigned<From>()) {
    return kDirect<From, hwy::MakeSigned<To>>;
  } else {
    return kDirect<FromBits, hwy::MakeUnsigned<To>>;
  }
}

template <class From>
constexpr MapKernel ExactOrOddFloat() {
  if constexpr (sizeof(From) < 4) {
    return Cast<From, float>();
  } else if constexpr (std::is_integral_v<From>) {
    return kCompact<IntegerToOddFloat<From>>;
  } else {
    return kCompact<ToOddFloat>;
  }
}

template <class From, class To>
void ThroughFloats(void* const* planes, const uint16_t* slots, size_t count) {
  RunThroughFloats(planes, slots, count, ExactOrOddFloat<From>(), sizeof(From), Cast<float, To>(),
                   sizeof(To));
}

constexpr size_t kRealLanes = static_cast<size_t>(Lane::kF64) + 1;

// In the order of Lane.
template <class From>
constexpr MapKernel kCastsFrom[kRealLanes] = {
    Cast<From, bool>(),      Cast<From, int8_t>(),     Cast<From, int16_t>(),
    Cast<From, int32_t>(),   Cast<From, int64_t>(),    Cast<From, uint8_t>(),
    Cast<From, uint16_t>(),  Cast<From, uint32_t>(),   Cast<From, uint64_t>(),
    Cast<From, float16_t>(), Cast<From, bfloat16_t>(), Cast<From, float>(),
    Cast<From, double>()};

// Likewise.
constexpr const MapKernel* kCasts[kRealLanes] = {
    kCastsFrom<bool>,     kCastsFrom<int8_t>,    kCastsFrom<int16_t>,    kCastsFrom<int32_t>,
    kCastsFrom<int64_t>,  kCastsFrom<uint8_t>,   kCastsFrom<uint16_t>,   kCastsFrom<uint32_t>,
    kCastsFrom<uint64_t>, kCastsFrom<float16_t>, kCastsFrom<bfloat16_t>, kCastsFrom<float>,
    kCastsFrom<double>};

MapKernel Find(Lane from, Lane to) {
  if (from > Lane::kF64 || to > Lane::kF64) return nullptr;
  return kCasts[static_cast<size_t>(from)][static_cast<size_t>(to)];
}

}  // namespace
}  // namespace map

MapKernel FindCastForTarget(Lane from, Lane to) { return map::Find(from, to); }

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindCastForTarget);

MapKernel FindCast(Lane from, Lane to) { return HWY_DYNAMIC_DISPATCH(FindCastForTarget)(from, to); }

}  // namespace phasor::kernels
#endif  // HWY_ONCE
