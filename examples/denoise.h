// Speech enhancement as one graph: an STFT, the imported network GTCRN on each frame, and an ISTFT.
//
//   absl::StatusOr<Scope> gtcrn = LoadGraph("gtcrn.onnx");
//   Output clean = Denoise(root, *gtcrn, samples);

#ifndef PHASOR_EXAMPLES_DENOISE_H_
#define PHASOR_EXAMPLES_DENOISE_H_

#include <optional>

#include "phasor/phasor.h"

namespace phasor::examples {

inline constexpr int kDenoiseSampleRate = 16000;

// `samples` is float32 [time], and so is the result.
Output Denoise(const Scope& scope, const Scope& gtcrn, const Output& samples);

inline constexpr int kDenoiseBlock = 256;

// For live sound. Each step takes a block of samples, and gives the block before it, clean.
// `past` is the block before the first, and by default silence.
absl::StatusOr<Stream> DenoisingStream(const Scope& gtcrn, const std::optional<Tensor>& past = {});

}  // namespace phasor::examples

#endif  // PHASOR_EXAMPLES_DENOISE_H_
