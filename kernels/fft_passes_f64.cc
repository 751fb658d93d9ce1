// Each precision has a file of its own, so that the two compile side by side.

#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft_passes_f64.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "phasor/kernels/fft_passes-inl.h"

#if HWY_ONCE
namespace phasor::kernels::fft {

template <>
const ButterflyLoops<double>& FindButterflyLoops() {
  HWY_EXPORT_T(Loops, GetButterflyLoops<double>);
  return *HWY_DYNAMIC_DISPATCH_T(Loops)();
}

}  // namespace phasor::kernels::fft
#endif
