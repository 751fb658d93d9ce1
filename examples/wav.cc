#include "phasor/examples/wav.h"

#include <sndfile.h>

#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"

namespace phasor::examples {
namespace {

using File = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

absl::Status FileError(const std::string& path, const File& file) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", sf_strerror(file.get())));
}

}  // namespace

absl::StatusOr<Sound> ReadSound(const std::string& path) {
  SF_INFO info = {};
  const File file(sf_open(path.c_str(), SFM_READ, &info), sf_close);
  if (!file) return FileError(path, file);
  // In blocks, as the header of a streamed or damaged file may claim any length.
  constexpr sf_count_t kBlockFrames = 4096;
  std::vector<float> block(kBlockFrames * info.channels);
  std::vector<float> samples;
  while (const sf_count_t frames = sf_readf_float(file.get(), block.data(), kBlockFrames)) {
    samples.insert(samples.end(), block.begin(), block.begin() + frames * info.channels);
  }
  if (sf_error(file.get()) != SF_ERR_NO_ERROR) return FileError(path, file);
  return Sound{Tensor::Of<float>({std::ssize(samples) / info.channels, info.channels}, samples),
               info.samplerate};
}

absl::Status WriteWav(const std::string& path, const Sound& sound) {
  const Tensor& samples = sound.samples;
  if (samples.dtype() != DType::kFloat32 || samples.rank() < 1 || samples.rank() > 2) {
    return absl::InvalidArgumentError(absl::StrCat("sound must be float32 [time, channels], not ",
                                                   samples.dtype(), samples.shape()));
  }
  SF_INFO info = {.samplerate = sound.sample_rate,
                  .channels = samples.rank() == 1 ? 1 : static_cast<int>(samples.dims()[1]),
                  .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
  const File file(sf_open(path.c_str(), SFM_WRITE, &info), sf_close);
  const sf_count_t frames = samples.dims()[0];
  if (!file || sf_writef_float(file.get(), samples.values<float>().data(), frames) != frames) {
    return FileError(path, file);
  }
  return absl::OkStatus();
}

}  // namespace phasor::examples
