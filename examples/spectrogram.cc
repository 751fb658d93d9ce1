// Draws the log-mel spectrogram of a sound file, with time to the right and pitch upwards.
//
//   ./dev bazel run //examples:spectrogram -- "$PWD/speech.wav" "$PWD/speech.png"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "phasor/examples/picture.h"
#include "phasor/examples/wav.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"

namespace phasor::examples {
namespace {

// The usual front end for speech: 80 bands, of frames of 25 ms that are 10 ms apart.
constexpr int kBands = 80;
constexpr int kFrameLengthsPerSecond = 40;
constexpr int kHopsPerSecond = 100;
// The picture spans 80 dB below its loudest point.
constexpr double kFloor = 1e-8;

// [time, channels] to [bands, frames], with the highest band first.
Output LogMelPicture(const Scope& scope, const Output& samples, int sample_rate) {
  const int frame_length = std::max(sample_rate / kFrameLengthsPerSecond, 1);
  const int hop = std::max(sample_rate / kHopsPerSecond, 1);
  auto bins = ops::STFT(scope, ops::Mean(scope, samples, {1}), frame_length, hop);
  auto power = ops::Square(scope, ops::Abs(scope, bins));
  auto mel =
      ops::MatMul(scope, power, ops::MelFilterBank(scope, kBands, frame_length, sample_rate));
  auto log_mel = ops::Log(scope, ops::Maximum(scope, mel, ops::Max(scope, mel) * kFloor));
  return ops::Reverse(scope, ops::Transpose(scope, log_mel), {0});
}

absl::Status Draw(const std::string& sound_path, const std::string& picture_path) {
  PHASOR_ASSIGN_OR_RETURN(const Sound sound, ReadSound(sound_path));
  if (sound.samples.num_elements() == 0) {
    return absl::InvalidArgumentError(sound_path + " has no samples");
  }
  const Scope root = Scope::NewRootScope();
  auto samples = ops::Placeholder(root, DType::kFloat32, {-1, -1});
  const Output picture = LogMelPicture(root, samples, sound.sample_rate);
  PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                          Session(root).Run({{samples, sound.samples}}, {picture}));
  PHASOR_RETURN_IF_ERROR(WriteGrayPng(picture_path, results[0]));
  absl::PrintF("Wrote %d bands by %d frames to %s.\n", kBands, results[0].dims()[1], picture_path);
  return absl::OkStatus();
}

}  // namespace
}  // namespace phasor::examples

int main(int argc, char** argv) {
  if (argc != 3) {
    absl::FPrintF(stderr, "Usage: spectrogram SOUND.wav PICTURE.png\n");
    return 2;
  }
  const absl::Status status = phasor::examples::Draw(argv[1], argv[2]);
  if (!status.ok()) absl::FPrintF(stderr, "spectrogram: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
