// The plain arithmetic that several families of kernels share.

#if defined(PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_
#undef PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_
#else
#define PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "phasor/kernels/map_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::map {

template <class V>
using Bools = Like<uint8_t, V>;

template <class V>
HWY_INLINE Bools<V> ToBools(MaskOf<V> mask) {
  const hn::RebindToUnsigned<DFromV<V>> bits;
  const DFromV<Bools<V>> bytes;
  const auto wide = hn::RebindMask(bits, mask);
  if constexpr (sizeof(TFromV<V>) == 1) {
    return hn::IfThenElseZero(wide, hn::Set(bytes, 1));
  } else if constexpr (kHasMaskedMemory) {
    return hn::IfThenElseZero(hn::DemoteMaskTo(bytes, bits, wide), hn::Set(bytes, 1));
  } else {
    return hn::TruncateTo(bytes, hn::IfThenElseZero(wide, hn::Set(bits, 1)));
  }
}

// Bools as 0 or 1.
template <class V>
HWY_INLINE V Truth(V bools) {
  return hn::Min(bools, hn::Set(DFromV<V>(), 1));
}

template <class V>
HWY_INLINE V Sum(V a, V b) {
  return hn::Add(a, b);
}

template <class V>
HWY_INLINE V Difference(V a, V b) {
  return hn::Sub(a, b);
}

template <class V>
HWY_INLINE V Product(V a, V b) {
  return hn::Mul(a, b);
}

// Of complex numbers whose parts alternate, with the bits of ComplexMul.
template <class V>
HWY_INLINE V ProductOfPairs(V z, V w) {
  return hn::AddSub(z * hn::DupEven(w), hn::Reverse2(DFromV<V>(), z) * hn::DupOdd(w));
}

// Two adjacent values, in turn.
template <class D>
HWY_INLINE hn::Vec<D> RepeatedPair(D d, const hn::TFromD<D>* pair) {
  return hn::OddEven(hn::Set(d, pair[1]), hn::Set(d, pair[0]));
}

// Not for floats, whose NaNs need more care.
template <class V>
HWY_INLINE V LeastInteger(V a, V b) {
  return hn::Min(a, b);
}

template <class V>
HWY_INLINE V GreatestInteger(V a, V b) {
  return hn::Max(a, b);
}

template <class V>
HWY_INLINE V Negative(V x) {
  return hn::Neg(x);
}

template <class V>
HWY_INLINE V Magnitude(V x) {
  return hn::Abs(x);
}

template <class V>
HWY_INLINE MaskOf<V> Equal(V a, V b) {
  return hn::Eq(a, b);
}

// Highway's Ne is false for NaN on some targets.
template <class V>
HWY_INLINE MaskOf<V> Unequal(V a, V b) {
  return hn::Not(hn::Eq(a, b));
}

template <class V>
HWY_INLINE MaskOf<V> Less(V a, V b) {
  return hn::Lt(a, b);
}

template <class V>
HWY_INLINE MaskOf<V> LessOrEqual(V a, V b) {
  return hn::Le(a, b);
}

template <auto kTest, class V, class... Others>
struct Tests {
  static HWY_INLINE Bools<V> AsBools(V first, Others... others) {
    return ToBools<V>(kTest(first, others...));
  }

  // Packs as many masks as fill a vector of T.
  template <class T>
  static HWY_INLINE auto Packed(size_t at, Strip<V> first, Strip<Others>... others) {
    const hn::ScalableTag<T> tag;
    if constexpr (sizeof(T) == sizeof(TFromV<V>)) {
      return hn::RebindMask(tag, kTest(first.Load(at), others.Load(at)...));
    } else {
      using Wide = hwy::MakeWide<T>;
      const hn::ScalableTag<Wide> wide;
      const auto lower = Packed<Wide>(at, first, others...);
      const auto upper = Packed<Wide>(at + hn::Lanes(wide), first, others...);
      if constexpr (sizeof(T) == 4 && !kHasMaskedMemory) {
        // No instruction narrows 64 bits, and either half will do.
        const auto halves = [&](auto mask)
                                HWY_ATTR { return hn::BitCast(tag, hn::VecFromMask(wide, mask)); };
        return hn::MaskFromVec(hn::ConcatEven(tag, halves(upper), halves(lower)));
      } else {
        return hn::OrderedDemote2MasksTo(tag, wide, lower, upper);
      }
    }
  }

  static void Run(void* const* planes, const uint16_t* slots, size_t count) {
    using Bytes = Strip<Full<int8_t>>;
    constexpr size_t kOperands = 1 + sizeof...(Others);
    const Strip<V> first = Strip<V>::In(planes, slots);
    const Strip<V> last = Strip<V>::In(planes, slots + kOperands - 1);
    const Bytes out = Bytes::In(planes, slots + kOperands);
    size_t at = 0;
    for (; at + Bytes::kLanes <= count; at += Bytes::kLanes) {
      out.Store(hn::IfThenElseZero(Packed<int8_t>(at, first, Strip<Others>(last)...),
                                   hn::Set(Bytes::kTag, 1)),
                at);
    }
    if (at == count) return;
    void* rest[] = {first.data + at, last.data + at, nullptr};
    rest[kOperands] = out.data + at;
    kCompact<AsBools>(rest, kSlotsInOrder, count - at);
  }
};

template <auto kTest, class Mask, class... Operands>
constexpr MapKernel KernelOfTest(Mask (* /*test*/)(Operands...)) {
  return Tests<kTest, Operands...>::Run;
}

// The kernel that gives bools for a function of one or two vectors that gives a mask.
template <auto kTest>
inline constexpr MapKernel kToBools = KernelOfTest<kTest>(kTest);

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_
