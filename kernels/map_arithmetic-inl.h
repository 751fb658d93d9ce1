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
HWY_INLINE Bools<V> Equal(V a, V b) {
  return ToBools<V>(hn::Eq(a, b));
}

// Highway's Ne is false for NaN on some targets.
template <class V>
HWY_INLINE Bools<V> Unequal(V a, V b) {
  return ToBools<V>(hn::Not(hn::Eq(a, b)));
}

template <class V>
HWY_INLINE Bools<V> Less(V a, V b) {
  return ToBools<V>(hn::Lt(a, b));
}

template <class V>
HWY_INLINE Bools<V> LessOrEqual(V a, V b) {
  return ToBools<V>(hn::Le(a, b));
}

}  // namespace phasor::kernels::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_MAP_ARITHMETIC_INL_H_
