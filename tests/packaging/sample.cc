// A user's first program: builds a graph, runs it, saves it, loads it and runs it again.

#include <cmath>
#include <complex>
#include <cstdio>
#include <vector>

#include "phasor/phasor.h"

using namespace phasor;

int main() {
  Scope root = Scope::NewRootScope();
  auto x = ops::Placeholder(root.WithOpName("x"), DType::kComplex64, {-1, 256, 256});
  auto y =
      ops::Sigmoid(root.WithOpName("y"), ops::IFFTND(root, ops::Conj(root, x), {256, 256}, {1, 2}));

  // A spectrum with only its mean, 1 + 2i, so that every pixel is sigmoid(1 - 2i).
  std::vector<std::complex<float>> spectrum(256 * 256);
  spectrum[0] = std::complex<float>(1, 2) * (256.0f * 256.0f);
  const Tensor input = Tensor::Borrow(spectrum.data(), {1, 256, 256});

  Session session(root);
  absl::StatusOr<std::vector<Tensor>> out = session.Run({{x, input}}, {y});
  absl::Status saved = SaveGraph(root, "model.pb");
  absl::StatusOr<Scope> loaded = LoadGraph("model.pb");
  for (const absl::Status& status : {out.status(), saved, loaded.status()}) {
    if (!status.ok()) {
      std::fprintf(stderr, "%s\n", status.ToString().c_str());
      return 1;
    }
  }
  absl::StatusOr<std::vector<Tensor>> again = Session(*loaded).Run({{"x", input}}, {"y"});

  const std::complex<float> expected = 1.0f / (1.0f + std::exp(std::complex<float>(-1, 2)));
  const bool right = std::abs((*out)[0].values<std::complex<float>>().back() - expected) < 1e-5 &&
                     again.ok() && *again == *out;
  std::puts(right ? "The answer is right." : "The answer is wrong.");
  return right ? 0 : 1;
}
