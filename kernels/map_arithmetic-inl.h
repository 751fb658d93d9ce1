// The functions that read the same for integers and floats.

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
  const auto ones = hn::IfThenElseZero(hn::RebindMask(bits, mask), hn::Set(bits, 1));
  if constexpr (sizeof(TFromV<V>) == 1) {
    return ones;
  } else {
    return hn::TruncateTo(DFromV<Bools<V>>(), ones);
  }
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
