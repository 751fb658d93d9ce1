#include "phasor/examples/mri.h"

#include <vector>

#include "gtest/gtest.h"
#include "phasor/tests/support/shared_data.h"
#include "phasor/tests/tools/scratch_files.h"
#include "phasor/tools/difference.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::examples {
namespace {

// Through a saved graph, as in the demo.
Tensor Reconstructed(const absl::StatusOr<Tensor>& kspace) {
  EXPECT_TRUE(kspace.ok()) << kspace.status();
  const Scope root = Scope::NewRootScope();
  Reconstruct(root, ops::Placeholder(root.WithOpName("kspace"), DType::kComplex64, {-1, -1, -1}));
  EXPECT_EQ(SaveGraph(root, Scratch("mri.pb")), absl::OkStatus());
  const absl::StatusOr<std::vector<Tensor>> out =
      Session(LoadGraph(Scratch("mri.pb")).value()).Run({{"kspace", kspace.value()}}, {"image"});
  EXPECT_TRUE(out.ok()) << out.status();
  return out.value()[0];
}

TEST(MriTest, MatchesNumPyOnARealScan) {
  PHASOR_REQUIRE_SHARED("data/mri");
  const Tensor image = Reconstructed(ReadNpy(SharedPath("data/mri/kspace.npy")));
  const std::vector<double> pixels(image.values<float>().begin(), image.values<float>().end());
  const Tensor expected = ReadNpy(SharedPath("data/mri/expected_image.npy")).value();
  EXPECT_LE(Difference(Tensor::Of<double>(image.dims(), pixels), expected), 1e-5);
}

// An odd size tells a shift from its inverse.
TEST(MriTest, RecoversAPointFromASimulatedScan) {
  std::vector<float> pixels(15 * 15);
  pixels[7 * 15 + 7] = 3;
  const absl::StatusOr<Tensor> kspace = SimulateScan(Tensor::Of<float>({15, 15}, pixels), 4);
  // Each of the four coils is 1.5 from the centre, so sees 2.
  pixels[7 * 15 + 7] = 4;
  EXPECT_LE(Difference(Reconstructed(kspace), Tensor::Of<float>({15, 15}, pixels)), 1e-5);
}

}  // namespace
}  // namespace phasor::examples
