// Takes the noise out of speech block by block, as an audio callback would, and times each step.
//
//   ./dev bazel run //examples:denoise_live -- "$PWD/gtcrn.onnx" "$PWD/mix.wav" "$PWD/clean.wav"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/examples/denoise.h"
#include "phasor/examples/wav.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"

namespace phasor::examples {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

absl::Status Run(const std::string& model, const std::string& from, const std::string& to) {
  PHASOR_ASSIGN_OR_RETURN(const Scope gtcrn, LoadGraph(model));
  PHASOR_ASSIGN_OR_RETURN(Stream stream, DenoisingStream(gtcrn));
  PHASOR_RETURN_IF_ERROR(stream.real_time());
  PHASOR_ASSIGN_OR_RETURN(const Sound sound, ReadSound(from));
  if (sound.sample_rate != kDenoiseSampleRate || sound.samples.dims()[1] != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(from, " must have one channel at ", kDenoiseSampleRate, " Hz"));
  }

  // Silence fills up the last block, and one more pushes that out.
  const absl::Span<const float> samples = sound.samples.values<float>();
  std::vector<Microseconds> times((samples.size() + kDenoiseBlock - 1) / kDenoiseBlock + 1);
  std::vector<float> noisy(samples.begin(), samples.end());
  noisy.resize(times.size() * kDenoiseBlock);
  std::vector<float> clean(noisy.size());
  for (size_t i = 0; i < times.size(); ++i) {
    const Tensor inputs[] = {Tensor::Borrow(&noisy[i * kDenoiseBlock], {kDenoiseBlock})};
    Tensor outputs[] = {Tensor::Borrow(&clean[i * kDenoiseBlock], {kDenoiseBlock})};
    const auto start = std::chrono::steady_clock::now();
    PHASOR_RETURN_IF_ERROR(stream.Step(inputs, outputs));
    times[i] = std::chrono::steady_clock::now() - start;
  }

  std::sort(times.begin(), times.end());
  absl::PrintF("%d blocks of %.0f us: the median step took %.0f us, and the worst %.0f us\n",
               times.size(), 1e6 * kDenoiseBlock / kDenoiseSampleRate,
               times[times.size() / 2].count(), times.back().count());
  return WriteWav(
      to, {Tensor::Borrow(clean.data() + kDenoiseBlock, {std::ssize(samples)}), sound.sample_rate});
}

}  // namespace
}  // namespace phasor::examples

int main(int argc, char** argv) {
  if (argc != 4) {
    absl::FPrintF(stderr, "Usage: denoise_live GTCRN.onnx NOISY.wav CLEAN.wav\n");
    return 2;
  }
  const absl::Status status = phasor::examples::Run(argv[1], argv[2], argv[3]);
  if (!status.ok()) absl::FPrintF(stderr, "denoise_live: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
