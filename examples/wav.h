// Sound files for the examples, through libsndfile.
//
//   absl::StatusOr<Sound> sound = ReadSound("speech.wav");
//   absl::Status written = WriteWav("copy.wav", *sound);

#ifndef PHASOR_EXAMPLES_WAV_H_
#define PHASOR_EXAMPLES_WAV_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "phasor/graph/tensor.h"

namespace phasor::examples {

struct Sound {
  Tensor samples;  // float32 [time, channels], with full scale at 1
  int sample_rate = 0;
};

// Reads WAV, FLAC and libsndfile's other formats.
absl::StatusOr<Sound> ReadSound(const std::string& path);

// Stores floats, so nothing is clipped. Samples of shape [time] are one channel.
absl::Status WriteWav(const std::string& path, const Sound& sound);

}  // namespace phasor::examples

#endif  // PHASOR_EXAMPLES_WAV_H_
