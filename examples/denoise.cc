#include "phasor/examples/denoise.h"

#include <string>
#include <vector>

namespace phasor::examples {
namespace {

// As the network was trained.
constexpr int kFrameLength = 512;
constexpr int kHop = 256;
constexpr int kBins = kFrameLength / 2 + 1;

// What it remembers from frame to frame. Each is an input, and with "_out" an output.
constexpr const char* kCaches[] = {"conv_cache", "tra_cache", "inter_cache"};

ops::Trip DenoiseFrame(const Scope& body, const Scope& gtcrn, const OutputList& caches,
                       const Output& bins) {
  auto parts =
      ops::Stack(body, {ops::Real(body, bins), ops::Imag(body, bins)}, ops::Stack::Axis(1));
  std::vector<ops::Binding> bindings = {{"mix", ops::Reshape(body, parts, {1, kBins, 1, 2})}};
  std::vector<std::string> fetches = {"enh"};
  for (size_t i = 0; i < caches.size(); ++i) {
    bindings.push_back({kCaches[i], caches[i]});
    fetches.push_back(std::string(kCaches[i]) + "_out");
  }
  const OutputList results = ops::Inline(body.NewSubScope("gtcrn"), gtcrn, bindings, fetches);
  auto clean =
      ops::Unstack(body, ops::Reshape(body, results[0], {kBins, 2}), 2, ops::Unstack::Axis(1));
  return {.carried = {results.begin() + 1, results.end()},
          .emitted = {ops::Complex(body, clean[0], clean[1])}};
}

}  // namespace

Output Denoise(const Scope& scope, const Scope& gtcrn, const Output& samples) {
  OutputList silence;
  for (const char* name : kCaches) {
    const absl::StatusOr<Output> cache = gtcrn.Find(name);
    scope.UpdateStatus(cache.status());
    silence.push_back(ops::Fill(scope, cache.value_or(Output()).shape().dims(), 0.0F));
  }
  auto window = ops::Sqrt(scope, ops::HannWindow(scope, kFrameLength));
  auto frames = ops::Scan(scope, silence, {ops::STFT(scope, samples, kFrameLength, kHop, window)},
                          [&](const Scope& body, const OutputList& caches, const OutputList& bins) {
                            return DenoiseFrame(body, gtcrn, caches, bins[0]);
                          });
  return ops::ISTFT(scope, frames[std::size(kCaches)], kFrameLength, kHop, window,
                    ops::Size(scope, samples));
}

}  // namespace phasor::examples
