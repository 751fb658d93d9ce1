// Takes the noise out of speech, with the streaming ONNX model of github.com/Xiaobin-Rong/gtcrn.
//
//   ./dev bazel run //examples:denoise_wav -- "$PWD/gtcrn.onnx" "$PWD/mix.wav" "$PWD/clean.wav"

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

absl::Status Run(const std::string& model, const std::string& noisy, const std::string& clean) {
  PHASOR_ASSIGN_OR_RETURN(const Scope gtcrn, LoadGraph(model));
  PHASOR_ASSIGN_OR_RETURN(const Sound sound, ReadSound(noisy));
  if (sound.sample_rate != kDenoiseSampleRate) {
    return absl::InvalidArgumentError(absl::StrCat(noisy, " is sampled at ", sound.sample_rate,
                                                   " Hz, and the model takes ",
                                                   kDenoiseSampleRate));
  }
  const Scope root = Scope::NewRootScope();
  auto channels = ops::Placeholder(root, DType::kFloat32, {-1, -1});
  const Output speech = Denoise(root, gtcrn, ops::Mean(root, channels, {1}));
  PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                          Session(root).Run({{channels, sound.samples}}, {speech}));
  return WriteWav(clean, {results[0], sound.sample_rate});
}

}  // namespace
}  // namespace phasor::examples

int main(int argc, char** argv) {
  if (argc != 4) {
    absl::FPrintF(stderr, "Usage: denoise_wav GTCRN.onnx NOISY.wav CLEAN.wav\n");
    return 2;
  }
  const absl::Status status = phasor::examples::Run(argv[1], argv[2], argv[3]);
  if (!status.ok()) absl::FPrintF(stderr, "denoise_wav: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
