#include "phasor/examples/denoise.h"

#include <string>
#include <vector>

namespace phasor::examples {
namespace {

// As the network was trained.
constexpr int kFrameLength = 512;
constexpr int kHop = kDenoiseBlock;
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

absl::StatusOr<Stream> DenoisingStream(const Scope& gtcrn, const std::optional<Tensor>& past) {
  const Scope root = Scope::NewRootScope();
  OutputList caches;
  for (const char* name : kCaches) {
    const absl::StatusOr<Output> cache = gtcrn.Find(name);
    if (!cache.ok()) return cache.status();
    caches.push_back(ops::Placeholder(root, cache->dtype(), cache->shape()));
  }
  auto block = ops::Placeholder(root, DType::kFloat32, {kHop});
  auto heard = ops::Placeholder(root, DType::kFloat32, {kFrameLength - kHop});
  auto unfinished = ops::Placeholder(root, DType::kFloat32, {kFrameLength - kHop});

  auto window = ops::Sqrt(root, ops::HannWindow(root, kFrameLength));
  auto noisy = ops::StreamingSTFT(root, block, heard, kFrameLength, kHop, window);
  const ops::Trip frame = DenoiseFrame(root, gtcrn, caches, ops::Reshape(root, noisy, {kBins}));
  auto clean = ops::StreamingISTFT(root, ops::Reshape(root, frame.emitted[0], {1, kBins}),
                                   unfinished, kFrameLength, kHop, window);

  std::vector<StreamState> states = {{heard, noisy.next_state(), past},
                                     {unfinished, clean.next_state()}};
  for (size_t i = 0; i < caches.size(); ++i) states.push_back({caches[i], frame.carried[i]});
  return Stream::Create(Session(root, {.num_threads = 1}), {{block, {kHop}}}, {clean}, states);
}

}  // namespace phasor::examples
