// An op of your own, as a C++ kernel that is given to the session by name. This one is a recursive
// filter, in which each output depends on the one before.

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <vector>

#include "phasor/phasor.h"

namespace {

namespace ops = phasor::ops;
using phasor::Dims;
using phasor::DType;
using phasor::Tensor;

absl::StatusOr<std::vector<Dims>> EnvelopeShapes(absl::Span<const Dims> inputs) {
  if (inputs.size() != 1 || inputs[0].size() != 1) {
    return absl::InvalidArgumentError("Envelope takes one vector");
  }
  return std::vector<Dims>{inputs[0]};
}

// Follows a rise at once, and halves at each step otherwise.
absl::Status Envelope(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs) {
  if (inputs[0].dtype() != DType::kFloat32 || outputs[0].dtype() != DType::kFloat32) {
    return absl::InvalidArgumentError("Envelope works in float32");
  }
  const absl::Span<const float> levels = inputs[0].values<float>();
  const absl::Span<float> envelope = outputs[0].mutable_values<float>();
  float held = 0;
  for (size_t i = 0; i < levels.size(); ++i) envelope[i] = held = std::max(levels[i], held / 2);
  return absl::OkStatus();
}

}  // namespace

int main() {
  const auto root = phasor::Scope::NewRootScope();
  const auto x = ops::Placeholder(root, DType::kFloat32, {-1});
  const auto envelope = ops::Custom(root, "Envelope", {ops::Abs(root, x)}, {DType::kFloat32});

  phasor::SessionOptions options;
  options.kernels["Envelope"] = {.shapes = EnvelopeShapes, .run = Envelope};
  const Tensor input = Tensor::Of<float>({5}, {-8, 0, 1, 6, 0});
  const auto results = phasor::Session(root, options).Run({{x, input}}, {envelope});
  if (!results.ok()) {
    std::fprintf(stderr, "%s\n", results.status().ToString().c_str());
    return 1;
  }
  std::puts(results->front().ToString().c_str());  // 8, 4, 2, 6 and 3
}
