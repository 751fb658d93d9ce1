// An op of your own, as a function of public ops. It fuses with what surrounds it, and a graph that
// uses it loads anywhere.

#include <complex>
#include <cstdio>

#include "phasor/phasor.h"

namespace {

namespace ops = phasor::ops;
using phasor::Output;
using phasor::Scope;
using phasor::Tensor;

// Shrinks each modulus by `threshold`, down to zero, and keeps the phase.
Output SoftThreshold(const Scope& outer, const Output& z, double threshold) {
  const Scope scope = outer.NewSubScope("soft_threshold");
  return ops::Sign(scope, z) * ops::Relu(scope, ops::Abs(scope, z) - threshold);
}

}  // namespace

int main() {
  const Scope root = Scope::NewRootScope();
  const auto z = ops::Placeholder(root, phasor::DType::kComplex64, {-1});
  const Output shrunk = SoftThreshold(root, z, 2.5);

  const Tensor input = Tensor::Of<std::complex<float>>({2}, {{3, 4}, {1, -1}});
  const auto results = phasor::Session(root).Run({{z, input}}, {shrunk});
  if (!results.ok()) {
    std::fprintf(stderr, "%s\n", results.status().ToString().c_str());
    return 1;
  }
  std::puts(results->front().ToString().c_str());  // 1.5+2i and 0
}
