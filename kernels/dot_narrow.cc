// The kernels for 8-bit and bfloat16 products, whose instructions only newer CPUs have.

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/lane.h"

// In place of targets.h: plain AVX-512 gives way to the two sets that add those instructions.
#define HWY_DISABLED_TARGETS                                                               \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON | \
   HWY_NEON_BF16 | HWY_RVV)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dot_narrow.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"
#include "phasor/kernels/dot_outer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

template <typename Self, typename T>
struct NarrowFamily {
  using Sum = T;
  static constexpr bool kSharesTails = false;
  static constexpr size_t kMostWidth = kWidestBlock;

  template <size_t kWidth, size_t kMostRows>
  static constexpr DotBlockKernel Fitting() {
    constexpr size_t kRows = OuterRows(kWidth, kMostRows, /*fine=*/false);
    return {&Outer<Self, kRows, kWidth>, kRows};
  }
};

struct Bytes : NarrowFamily<Bytes, int32_t> {
  static HWY_INLINE Vector<Sum> MulAdd(Vector<Sum> left, Vector<Sum> right, Vector<Sum> sum) {
    sum = hn::SumOfMulQuadAccumulate(hn::ScalableTag<Sum>(),
                                     hn::BitCast(hn::ScalableTag<uint8_t>(), left),
                                     hn::BitCast(hn::ScalableTag<int8_t>(), right), sum);
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86
    // g++ 12 would keep each sum twice, once for each vector type of the intrinsic, and spill.
    asm("" : "+v"(sum.raw));
#endif
    return sum;
  }
};

#if HWY_NATIVE_DOT_BF16
struct Halves : NarrowFamily<Halves, float> {
  static HWY_INLINE Vector<Sum> MulAdd(Vector<Sum> left, Vector<Sum> right, Vector<Sum> sum) {
    const hn::ScalableTag<Sum> d;
    const hn::ScalableTag<hwy::bfloat16_t> halves;
    Vector<Sum> unused = hn::Zero(d);  // Only an emulation adds to it.
    return hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, left), hn::BitCast(halves, right),
                                         sum, unused);
  }
};
#endif

}  // namespace

const DotBlockKernels* NarrowBlockKernelsOfTarget(Lane lane) {
#if HWY_NATIVE_DOT_BF16
  if (lane == Lane::kBF16) return &kKernelsOf<Halves>;
#endif
  return lane == Lane::kU8 ? &kKernelsOf<Bytes> : nullptr;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(NarrowBlockKernelsOfTarget);

const DotBlockKernels* FindNarrowBlockKernels(Lane lane) {
  return HWY_DYNAMIC_DISPATCH(NarrowBlockKernelsOfTarget)(lane);
}

}  // namespace phasor::kernels
#endif
