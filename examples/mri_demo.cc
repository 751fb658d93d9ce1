// Builds an MRI reconstruction, saves it, loads it, runs it and draws the image.
//
//   ./dev demo [KSPACE.npy]

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/examples/mri.h"
#include "phasor/examples/picture.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::examples {
namespace {

constexpr char kModelPath[] = "mri_demo.pb";
constexpr char kPicturePath[] = "mri_demo.png";
constexpr int kTimedRuns = 21;

// The saved graph takes any number of coils and any size of image.
absl::Status BuildAndSave(DType dtype) {
  const Scope root = Scope::NewRootScope();
  auto kspace = ops::Placeholder(root.WithOpName("kspace"), dtype, {-1, -1, -1});
  Reconstruct(root, kspace);
  return SaveGraph(root, kModelPath);
}

absl::Status Demo(const Tensor& kspace) {
  if (!IsComplex(kspace.dtype()) || kspace.rank() != 3) {
    return absl::InvalidArgumentError(absl::StrCat(
        "k-space must be complex [coils, rows, columns], not ", kspace.dtype(), kspace.shape()));
  }
  PHASOR_RETURN_IF_ERROR(BuildAndSave(kspace.dtype()));
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(kModelPath));
  absl::PrintF("Saved the graph as %s, and loaded it.\n\n", kModelPath);

  const Session session(model);
  PHASOR_ASSIGN_OR_RETURN(Callable reconstruct,
                          session.Prepare({{"kspace", kspace.dims()}}, {"image"}));
  absl::PrintF("%s\n", reconstruct.Describe());

  Tensor image;  // the first run allocates it, and the others write into it
  std::vector<std::chrono::duration<double, std::milli>> times;
  for (int run = 0; run < kTimedRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    PHASOR_RETURN_IF_ERROR(reconstruct.Run({kspace}, absl::MakeSpan(&image, 1)));
    times.emplace_back(std::chrono::steady_clock::now() - start);
  }
  std::sort(times.begin(), times.end());
  absl::PrintF("Reconstructed %v%v in %.2f ms, the median of %d runs.\n", kspace.dtype(),
               kspace.shape(), times[kTimedRuns / 2].count(), kTimedRuns);

  PHASOR_RETURN_IF_ERROR(WriteGrayPng(kPicturePath, image));
  absl::PrintF("Wrote %s.\n", kPicturePath);
  return absl::OkStatus();
}

}  // namespace

int Main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    absl::FPrintF(stderr, "Usage: ./dev demo [KSPACE.npy]\n");
    return 2;
  }
  const absl::StatusOr<Tensor> kspace =
      argc == 2 ? ReadNpy(argv[1]) : SimulateScan(Phantom(/*size=*/256), /*coils=*/8);
  const absl::Status status = kspace.ok() ? Demo(*kspace) : kspace.status();
  if (!status.ok()) absl::FPrintF(stderr, "demo: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace phasor::examples

int main(int argc, char** argv) { return phasor::examples::Main(argc, argv); }
