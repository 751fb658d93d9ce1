#include "phasor/tools/bench/fma_peak.h"

#include "benchmark/benchmark.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/fma_peak.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

int64_t MultiplyAdds() {
  // Enough independent chains to fill two units of latency 5, and few enough for 16 registers.
  constexpr int kChains = 12;
  constexpr int64_t kSteps = 1 << 15;
  const hn::ScalableTag<float> d;
  // Hidden from the compiler, which would otherwise merge the chains.
  float half = 0.5f;
  benchmark::DoNotOptimize(half);
  const auto factor = hn::Set(d, half);
  hn::Vec<decltype(d)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, half + static_cast<float>(i));
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (auto& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  float sum = 0;
  for (const auto& chain : chains) sum += hn::ReduceSum(d, chain);
  benchmark::DoNotOptimize(sum);
  return 2 * kSteps * kChains * hn::Lanes(d);
}

}  // namespace phasor::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::bench {

HWY_EXPORT(MultiplyAdds);

int64_t RunMultiplyAdds() { return HWY_DYNAMIC_DISPATCH(MultiplyAdds)(); }

}  // namespace phasor::bench
#endif
