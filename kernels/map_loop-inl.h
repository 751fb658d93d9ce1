// Turns a function of vectors into a MapKernel. The function's signature says how many planes
// there are, and of which types.
//
//   template <class V> V Twice(V x) { return x + x; }
//   MapKernel twice = kLight<Twice<Full<float>>>;

#if defined(PHASOR_KERNELS_MAP_LOOP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MAP_LOOP_INL_H_
#undef PHASOR_KERNELS_MAP_LOOP_INL_H_
#else
#define PHASOR_KERNELS_MAP_LOOP_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "hwy/highway.h"
#include "phasor/kernels/map.h"
#include "phasor/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

namespace hn = hwy::HWY_NAMESPACE;
using hn::DFromV;
using hn::TFromV;

template <class T>
using Full = hn::Vec<hn::ScalableTag<T>>;

// As many lanes as V has, of type T.
template <class T, class V>
using Like = hn::Vec<hn::Rebind<T, DFromV<V>>>;

template <class V>
using MaskOf = hn::Mask<DFromV<V>>;

template <class V>
struct Complex {
  V re;
  V im;
};

// The memory of one operand or result.
template <class V>
struct Strip {
  using T = TFromV<V>;
  static constexpr DFromV<V> kTag{};
  static constexpr size_t kLanes = hn::MaxLanes(kTag);
  static constexpr size_t kSlots = 1;

  static HWY_INLINE Strip In(void* const* planes, const uint16_t* slots) {
    return {static_cast<T*>(planes[*slots])};
  }
  HWY_INLINE V Load(size_t at) const { return Pinned(hn::LoadU(kTag, data + at)); }
  HWY_INLINE void Store(V v, size_t at) const { hn::StoreU(v, kTag, data + at); }
  // Pads with ones, which send no function down its slow path.
  HWY_INLINE V LoadFirst(size_t at, size_t count) const {
    return hn::LoadNOr(hn::Set(kTag, T{1}), kTag, data + at, count);
  }
  HWY_INLINE void StoreFirst(V v, size_t at, size_t count) const {
    hn::StoreN(v, kTag, data + at, count);
  }

  T* data;
};

template <class V>
struct Strip<Complex<V>> {
  static constexpr size_t kLanes = Strip<V>::kLanes;
  static constexpr size_t kSlots = 2;

  static HWY_INLINE Strip In(void* const* planes, const uint16_t* slots) {
    return {Strip<V>::In(planes, slots), Strip<V>::In(planes, slots + 1)};
  }
  HWY_INLINE Complex<V> Load(size_t at) const { return {re.Load(at), im.Load(at)}; }
  HWY_INLINE void Store(const Complex<V>& z, size_t at) const {
    re.Store(z.re, at);
    im.Store(z.im, at);
  }
  HWY_INLINE Complex<V> LoadFirst(size_t at, size_t count) const {
    return {re.LoadFirst(at, count), im.LoadFirst(at, count)};
  }
  HWY_INLINE void StoreFirst(const Complex<V>& z, size_t at, size_t count) const {
    re.StoreFirst(z.re, at, count);
    im.StoreFirst(z.im, at, count);
  }

  Strip<V> re;
  Strip<V> im;
};

// An operand that is one value for the whole strip.
template <class V>
struct Scalar {
  static HWY_INLINE Scalar In(void* const* planes, const uint16_t* slots) {
    return {hn::Set(DFromV<V>(), *static_cast<const TFromV<V>*>(planes[*slots]))};
  }
  HWY_INLINE V Load(size_t /*at*/) const { return value; }
  HWY_INLINE V LoadFirst(size_t /*at*/, size_t /*count*/) const { return value; }

  V value;
};

inline constexpr uint16_t kSlotsInOrder[] = {0, 1, 2, 3, 4, 5};

template <class Function, class Indices = void>
struct Loops;

template <class Result, class... Operands>
struct Loops<Result (*)(Operands...), void>
    : Loops<Result (*)(Operands...), std::index_sequence_for<Operands...>> {};

template <class Result, class... Operands, size_t... kIndex>
struct Loops<Result (*)(Operands...), std::index_sequence<kIndex...>> {
  static constexpr size_t kLanes = Strip<Result>::kLanes;
  // The operands are all real or all complex.
  static constexpr size_t kResultSlot = (Strip<Operands>::kSlots + ...);
  static constexpr size_t kSlotsEach = kResultSlot / sizeof...(Operands);

  template <auto kFunction, size_t kUnroll, bool kInlineTail>
  static HWY_NOINLINE void Run(void* const* planes, const uint16_t* slots, size_t count) {
    const size_t done = Sweep<kFunction, kUnroll, kInlineTail>(
        count, Strip<Result>::In(planes, slots + kResultSlot),
        Strip<Operands>::In(planes, slots + kIndex * kSlotsEach)...);
    if constexpr (!kInlineTail) {
      if (HWY_UNLIKELY(done != count)) {
        RunPadded(planes, slots, count, Run<kFunction, kUnroll, kInlineTail>);
      }
    }
  }

  template <auto kFirst, auto kSecond>
  static HWY_NOINLINE void RunInTwoSteps(void* const* planes, const uint16_t* slots, size_t count) {
    const auto run = [count](Strip<Result> out, auto... in) HWY_ATTR {
      constexpr size_t kVectors = 32;
      decltype(kFirst(in.Load(0)...)) middles[kVectors];
      for (size_t at = 0; at + kLanes <= count;) {
        const size_t vectors = HWY_MIN(kVectors, (count - at) / kLanes);
        for (size_t i = 0; i < vectors; ++i) middles[i] = kFirst(in.Load(at + i * kLanes)...);
        for (size_t i = 0; i < vectors; ++i, at += kLanes)
          out.Store(kSecond(middles[i], in.Load(at)...), at);
      }
    };
    run(Strip<Result>::In(planes, slots + kResultSlot),
        Strip<Operands>::In(planes, slots + kIndex * kSlotsEach)...);
    if (count % kLanes != 0) RunPadded(planes, slots, count, RunInTwoSteps<kFirst, kSecond>);
  }

  // Bit i of `kScalars` says that operand i is a Scalar.
  template <auto kFunction, size_t kUnroll, unsigned kScalars>
  static HWY_NOINLINE void RunWithScalars(void* const* planes, const uint16_t* slots,
                                          size_t count) {
    Sweep<kFunction, kUnroll, true>(
        count, Strip<Result>::In(planes, slots + kResultSlot),
        std::conditional_t<(kScalars >> kIndex & 1) != 0, Scalar<Operands>, Strip<Operands>>::In(
            planes, slots + kIndex)...);
  }

  template <auto kFunction, size_t kUnroll, bool kInlineTail, class... Inputs>
  static HWY_INLINE size_t Sweep(size_t count, Strip<Result> out, Inputs... in) {
    size_t at = 0;
    if constexpr (kUnroll > 1) {
      for (; at + kUnroll * kLanes <= count; at += kUnroll * kLanes) {
        // Each store follows its own loads. Were they grouped, the compiler would shuffle their
        // addresses, and streams from the last cache or memory would run up to a third slower.
#pragma GCC unroll 4
        for (size_t i = 0; i < kUnroll; ++i) {
          out.Store(kFunction(in.Load(at + i * kLanes)...), at + i * kLanes);
        }
      }
    }
    for (; at + kLanes <= count; at += kLanes) out.Store(kFunction(in.Load(at)...), at);
    if constexpr (kInlineTail) {
      const size_t rest = count % kLanes;
      if (rest != 0) out.StoreFirst(kFunction(in.LoadFirst(at, rest)...), at, rest);
    }
    return at;
  }

  // Runs `kernel` on a padded copy of the last, partial vector. All functions of one signature
  // share this.
  static HWY_NOINLINE void RunPadded(void* const* planes, const uint16_t* slots, size_t count,
                                     MapKernel kernel) {
    constexpr size_t kPlanes = kResultSlot + Strip<Result>::kSlots;
    const size_t rest = count % kLanes;
    const size_t at = count - rest;
    Full<uint8_t> storage[kPlanes];
    void* padded[kPlanes];
    for (size_t i = 0; i < kPlanes; ++i) padded[i] = &storage[i];
    (Strip<Operands>::In(padded, kSlotsInOrder + kIndex * kSlotsEach)
         .Store(Strip<Operands>::In(planes, slots + kIndex * kSlotsEach).LoadFirst(at, rest), 0),
     ...);
    kernel(padded, kSlotsInOrder, kLanes);
    const Result result = Strip<Result>::In(padded, kSlotsInOrder + kResultSlot).Load(0);
    Strip<Result>::In(planes, slots + kResultSlot).StoreFirst(result, at, rest);
  }
};

inline constexpr bool kHasMaskedMemory = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

// Unrolling costs build time, which SSE2 has too few users to repay.
inline constexpr size_t kLightUnroll = HWY_TARGET == HWY_SSE2 ? 1 : 4;
inline constexpr size_t kHotUnroll = kHasMaskedMemory ? 4 : 1;

// For a function of a few instructions, where the loop's own cost shows.
template <auto kFunction>
inline constexpr MapKernel kLight =
    Loops<decltype(kFunction)>::template Run<kFunction, kLightUnroll, kHasMaskedMemory>;

// The same, where the operands with a bit in `kScalars` are single values.
template <auto kFunction, unsigned kScalars>
inline constexpr MapKernel kWithScalars =
    Loops<decltype(kFunction)>::template RunWithScalars<kFunction, kLightUnroll, kScalars>;

// For a longer function that many graphs spend their time in.
template <auto kFunction>
inline constexpr MapKernel kHot =
    Loops<decltype(kFunction)>::template Run<kFunction, kHotUnroll, false>;

template <class Middle, class Result, class... Operands>
Loops<Result (*)(Operands...)> LoopsOfSteps(Result (*second)(Middle, Operands...));

// For kSecond(kFirst(operands), operands), where the whole is so long a chain that a processor
// could overlap too few vectors to keep busy.
template <auto kFirst, auto kSecond>
inline constexpr MapKernel kInTwoSteps =
    decltype(LoopsOfSteps(kSecond))::template RunInTwoSteps<kFirst, kSecond>;

// For all others: the function is compiled once.
template <auto kFunction>
inline constexpr MapKernel kCompact = Loops<decltype(kFunction)>::template Run<kFunction, 1, false>;

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MAP_LOOP_INL_H_
