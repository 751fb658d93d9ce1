// The operations that folds and searches apply, and the choice of one for a Fold and a Lane.
//
// Values pass through Flip() on their way in, meet in Combine(), and pass through Flip() again on
// their way out. Identity() is a real value that is already in.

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
#include "phasor/kernels/map_arithmetic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::folding {
namespace hn = hwy::HWY_NAMESPACE;

enum class Factors : uint8_t { kNone, kForEachValue, kForEachRow };

// A complex number is two parts of type T. `Stored` is the type in memory, which may be narrower.
template <class Element, int kPartsOfEach = 1, class StoredAs = Element>
struct Basis {
  using T = Element;
  using Stored = StoredAs;
  static constexpr int kParts = kPartsOfEach;
  static constexpr Factors kFactors = Factors::kNone;

  template <class V>
  static HWY_INLINE V Flip(V v) {
    return v;
  }
  template <class V>
  static HWY_INLINE V Times(V a, V b) {
    if constexpr (kParts == 2) {
      return map::ProductOfPairs(a, b);
    } else {
      return hn::Mul(a, b);
    }
  }
};

template <class Base, Factors kWith = Factors::kNone>
struct Sum : Base {
  static constexpr Factors kFactors = kWith;
  static typename Base::T Identity() { return 0; }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return hn::Add(a, b);
  }
};

template <class Base>
struct Product : Base {
  static typename Base::T Identity() { return 1; }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Base::Times(a, b);
  }
};

// Minimum and maximum, signed and unsigned, share this code: flipping the right bits turns each
// order into that of an unsigned or floating-point minimum.
template <class T>
struct Least : Basis<T> {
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

// A `Loop` names its `Block` type, has a static `Run(op, block)`, and says if it `kOnlyOrders`
// and if not, whether it `kScalesRows`.
template <class Loop>
using Kernel = void (*)(const typename Loop::Block&);

template <class Loop, auto kOp>
void Enter(const typename Loop::Block& block) {
  Loop::Run(kOp, block);
}

template <class Loop, class Base>
Kernel<Loop> ChooseArithmetic(Fold fold) {
  if constexpr (!Loop::kOnlyOrders) {
    if (fold == Fold::kSum) return Enter<Loop, Sum<Base>{}>;
    if (fold == Fold::kProduct) return Enter<Loop, Product<Base>{}>;
    if constexpr (hwy::IsFloat<typename Base::T>()) {
      if (fold == Fold::kSumOfProducts) return Enter<Loop, Sum<Base, Factors::kForEachValue>{}>;
    }
    if constexpr (Loop::kScalesRows) {
      if (fold == Fold::kSumOfScaledRows) return Enter<Loop, Sum<Base, Factors::kForEachRow>{}>;
    }
  }
  return nullptr;
}

template <class Loop, class T, class Stored>
Kernel<Loop> ChooseWide(Fold fold) {
  // SSE2 has too few users to repay the build time.
  if constexpr (!Loop::kOnlyOrders && HWY_TARGET != HWY_SSE2) {
    using Base = Basis<T, 1, Stored>;
    if (fold == Fold::kWideSum) return Enter<Loop, Sum<Base>{}>;
    if (fold == Fold::kWideSumOfProducts) return Enter<Loop, Sum<Base, Factors::kForEachValue>{}>;
  }
  return nullptr;
}

template <class Loop, class T, bool kSigned>
Kernel<Loop> ChooseOp(Fold fold) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  constexpr Bits kForMin = kSigned && !hwy::IsFloat<T>() ? kSign : 0;
  constexpr Bits kForMax = hwy::IsFloat<T>() ? kSign : static_cast<Bits>(~kForMin);
  if (fold == Fold::kMin) return Enter<Loop, Least<T>{{}, kForMin}>;
  if (fold == Fold::kMax) return Enter<Loop, Least<T>{{}, kForMax}>;
  return ChooseArithmetic<Loop, Basis<T>>(fold);
}

template <class Loop>
Kernel<Loop> Choose(Fold fold, Lane lane) {
  switch (lane) {
    case Lane::kBool:
      return fold == Fold::kMin || fold == Fold::kMax ? Choose<Loop>(fold, Lane::kU8) : nullptr;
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
    case Lane::kF16:
      return ChooseWide<Loop, float, hwy::float16_t>(fold);
    case Lane::kF32:
      if (const auto wide = ChooseWide<Loop, double, float>(fold)) return wide;
      return ChooseOp<Loop, float, true>(fold);
    case Lane::kF64:
      return ChooseOp<Loop, double, true>(fold);
    case Lane::kC64:
      return ChooseArithmetic<Loop, Basis<float, 2>>(fold);
    case Lane::kC128:
      return ChooseArithmetic<Loop, Basis<double, 2>>(fold);
    default:
      return nullptr;
  }
}

}  // namespace phasor::kernels::HWY_NAMESPACE::folding
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FOLD_OPS_INL_H_
