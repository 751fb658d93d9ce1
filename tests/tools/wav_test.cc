#include "phasor/examples/wav.h"

#include <string>

#include "gtest/gtest.h"

namespace phasor::examples {
namespace {

TEST(WavTest, KeepsEverySample) {
  const std::string path = ::testing::TempDir() + "stereo.wav";
  const Sound sound = {Tensor::Of<float>({3, 2}, {0, 1, -1, 0.1F, 2.5F, -0.3F}), 8000};
  ASSERT_TRUE(WriteWav(path, sound).ok());
  const absl::StatusOr<Sound> read = ReadSound(path);
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_EQ(read->samples, sound.samples);
  EXPECT_EQ(read->sample_rate, sound.sample_rate);
}

TEST(WavTest, NamesAMissingFile) {
  const absl::Status status = ReadSound(::testing::TempDir() + "missing.wav").status();
  EXPECT_NE(status.message().find("missing.wav"), std::string::npos) << status;
}

}  // namespace
}  // namespace phasor::examples
