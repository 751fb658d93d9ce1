// Times warm eager calls on 16 floats. Each should take under a microsecond.

#include <vector>

#include "benchmark/benchmark.h"
#include "phasor/phasor.h"

namespace phasor::transforms {
namespace {

template <typename Function>
void Eager(benchmark::State& state, const Function& function) {
  const Tensor x = Tensor::Of<float>({4, 4}, std::vector<float>(16, 0.5));
  if (const auto first = function(x); !first.ok()) state.SkipWithError(first.status().ToString());
  for ([[maybe_unused]] const auto trial : state) benchmark::DoNotOptimize(function(x));
}

BENCHMARK_CAPTURE(Eager, Sigmoid, Sigmoid);
BENCHMARK_CAPTURE(Eager, SigmoidInPlace,
                  [](const Tensor& x) { return Sigmoid(x, Dup::kOverwrite); });
BENCHMARK_CAPTURE(Eager, Round, Round);
BENCHMARK_CAPTURE(Eager, Pow, [](const Tensor& x) { return Pow(x, 1.5); });
BENCHMARK_CAPTURE(Eager, Stabilize, [](const Tensor& x) { return Stabilize(x, 2); });
BENCHMARK_CAPTURE(Eager, MaxPool, [](const Tensor& x) { return MaxPool(x, {2, 2}, true); });
BENCHMARK_CAPTURE(Eager, Normalize, NormalizeZeroMeanAndUnitVariance);
BENCHMARK_CAPTURE(Eager, UnitVec, UnitVec);
BENCHMARK_CAPTURE(Eager, CosineSim, [](const Tensor& x) { return CosineSim(x, x); });

}  // namespace
}  // namespace phasor::transforms
