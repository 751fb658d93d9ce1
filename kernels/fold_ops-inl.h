// The operations that folds and searches apply, and the choice of one for a Fold and a Lane.
//
// Values pass through Flip() on their way in, meet in Combine(), and pass through Flip() again on
// their way out. Identity() is a value that is already in.

// Highway compiles this once for each instruction set, so the guard toggles.
#if defined(PHASOR_KERNELS_FOLD_OPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_FOLD_OPS_INL_H_
#undef PHASOR_KERNELS_FOLD_OPS_INL_H_
#else
#define PHASOR_KERNELS_FOLD_OPS_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/fold.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"
// After targets.h, which chooses the instruction sets.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::folding {
namespace hn = hwy::HWY_NAMESPACE;

template <class Element>
struct Sum {
  using T = Element;
  static constexpr bool kHasFactors = false;
  static T Identity() { return 0; }
  template <class V>
  static HWY_INLINE V Flip(V v) {
    return v;
  }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return hn::Add(a, b);
  }
};

template <class Element>
struct SumOfProducts : Sum<Element> {
  static constexpr bool kHasFactors = true;
};

template <class Element>
struct Product {
  using T = Element;
  static constexpr bool kHasFactors = false;
  static T Identity() { return 1; }
  template <class V>
  static HWY_INLINE V Flip(V v) {
    return v;
  }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return hn::Mul(a, b);
  }
};

// Minimum and maximum, signed and unsigned, share this code: flipping the right bits turns each
// order into that of an unsigned or floating-point minimum.
template <class Element>
struct Least {
  using T = Element;
  static constexpr bool kHasFactors = false;
  static T Identity() { return hwy::PositiveInfOrHighestValue<T>(); }

  template <class V>
  HWY_INLINE V Flip(V v) const {
    return hn::Xor(v, hn::Set(hn::DFromV<V>(), hwy::BitCastScalar<T>(flipped_bits)));
  }

  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (!hwy::IsFloat<T>()) {
      return hn::Min(a, b);
    } else if constexpr (HWY_ARCH_X86) {
      // On a NaN or a tie x86 gives the second operand. A NaN's bits survive the Or, as do -0's.
      return hn::Or(hn::Min(a, b), hn::Min(b, a));
    } else {
      return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), hn::Min(a, b));
    }
  }

  hwy::MakeUnsigned<T> flipped_bits;
};

// A `Loop` names its `Block` type, says if it `kOnlyOrders`, and has a static `Run(op, block)`.
template <class Loop>
using Kernel = void (*)(const typename Loop::Block&);

template <class Loop, auto kOp>
void Enter(const typename Loop::Block& block) {
  Loop::Run(kOp, block);
}

template <class Loop, class T, bool kSigned>
Kernel<Loop> ChooseOp(Fold fold) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  constexpr Bits kForMin = kSigned && !hwy::IsFloat<T>() ? kSign : 0;
  constexpr Bits kForMax = hwy::IsFloat<T>() ? kSign : static_cast<Bits>(~kForMin);
  if (fold == Fold::kMin) return Enter<Loop, Least<T>{kForMin}>;
  if (fold == Fold::kMax) return Enter<Loop, Least<T>{kForMax}>;
  if constexpr (!Loop::kOnlyOrders) {
    if (fold == Fold::kSum) return Enter<Loop, Sum<T>{}>;
    if (fold == Fold::kProduct) return Enter<Loop, Product<T>{}>;
    if constexpr (hwy::IsFloat<T>()) return Enter<Loop, SumOfProducts<T>{}>;
  }
  return nullptr;
}

template <class Loop>
Kernel<Loop> Choose(Fold fold, Lane lane) {
  switch (lane) {
    case Lane::kBool:  // A sum of bools is "any", so that it stays 0 or 1.
      return ChooseOp<Loop, uint8_t, false>(fold == Fold::kSum ? Fold::kMax : fold);
    case Lane::kI8:
      return ChooseOp<Loop, uint8_t, true>(fold);
    case Lane::kI16:
      return ChooseOp<Loop, uint16_t, true>(fold);
    case Lane::kI32:
      return ChooseOp<Loop, uint32_t, true>(fold);
    case Lane::kI64:
      return ChooseOp<Loop, uint64_t, true>(fold);
    case Lane::kU8:
      return ChooseOp<Loop, uint8_t, false>(fold);
    case Lane::kU16:
      return ChooseOp<Loop, uint16_t, false>(fold);
    case Lane::kU32:
      return ChooseOp<Loop, uint32_t, false>(fold);
    case Lane::kU64:
      return ChooseOp<Loop, uint64_t, false>(fold);
    case Lane::kF32:
      return ChooseOp<Loop, float, true>(fold);
    case Lane::kF64:
      return ChooseOp<Loop, double, true>(fold);
    default:
      return nullptr;
  }
}

}  // namespace phasor::kernels::HWY_NAMESPACE::folding
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FOLD_OPS_INL_H_
