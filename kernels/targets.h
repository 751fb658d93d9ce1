// The instruction sets that kernels are compiled for: AVX-512, AVX2 and the baseline on x86, NEON
// on Arm. Each one more costs build time and size. Include this before any Highway header.

#ifndef PHASOR_KERNELS_TARGETS_H_
#define PHASOR_KERNELS_TARGETS_H_

#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_NEON | HWY_NEON_BF16 | HWY_RVV)
#endif

#endif  // PHASOR_KERNELS_TARGETS_H_
