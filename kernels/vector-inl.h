// What several families of kernels need beyond Highway's own operations.

// Highway compiles this once for each instruction set, so the guard toggles.
#if defined(PHASOR_KERNELS_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_VECTOR_INL_H_
#undef PHASOR_KERNELS_VECTOR_INL_H_
#else
#define PHASOR_KERNELS_VECTOR_INL_H_
#endif

#include <type_traits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {

// Has a value in a register here and now. Left to itself, g++ repeats a load for each use, and puts
// off arithmetic until its operands have to be spilled.
template <class V>
HWY_INLINE V Pinned(V v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm("" : "+v"(v.raw));
#endif
  return v;
}

// Narrower values as floats, exactly. Those of the type itself are pinned.
template <class D, class V>
HWY_INLINE auto Widened(D d, V stored) {
  namespace hn = hwy::HWY_NAMESPACE;
  using Stored = hn::TFromV<V>;
  if constexpr (std::is_same_v<Stored, hn::TFromD<D>>) {
    return Pinned(stored);
  } else if constexpr (std::is_integral_v<Stored>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
  } else if constexpr (HWY_TARGET == HWY_SSE2 && std::is_same_v<Stored, hwy::float16_t>) {
    // Highway's emulation reads the exponent of infinity and NaN as an ordinary one.
    const auto x = hn::PromoteTo(d, stored);
    return hn::IfThenElse(hn::Abs(x) >= hn::Set(d, 0x1p16F), x | hn::Inf(d), x);
  } else {
    return hn::PromoteTo(d, stored);
  }
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_VECTOR_INL_H_
