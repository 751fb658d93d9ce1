// Finds the shift between two images by phase correlation, and undoes it. The picture shows the
// fixed image, the moved one, their correlation and the moved one put back.
//
//   ./dev bazel run //examples:registration -- "$PWD/aligned.png" [FIXED.npy MOVED.npy]

#include <cstdint>
#include <string>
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

// A shift turns the phase of each frequency and changes nothing else. So the phase differences
// alone transform back to one sharp peak, at the shift. The centre of the result stands for no
// shift.
Output PhaseCorrelation(const Scope& scope, const Output& fixed, const Output& moved) {
  auto cross = ops::RFFT2D(scope, moved) * ops::Conj(scope, ops::RFFT2D(scope, fixed));
  auto peak = ops::IRFFT2D(scope, ops::Sign(scope, cross), ops::Shape(scope, fixed));
  return ops::FFTShift(scope, peak);
}

// {rows, columns} from the centre of `image` to its largest element.
Output PeakOffset(const Scope& scope, const Output& image) {
  auto row = ops::ArgMax(scope, ops::Max(scope, image, {1}), 0);
  auto column = ops::ArgMax(scope, ops::Max(scope, image, {0}), 0);
  auto sizes = ops::Shape(scope, image, ops::Shape::OutType(DType::kInt64));
  return ops::Stack(scope, {row, column}) - sizes / 2;
}

Output SideBySide(const Scope& scope, OutputList panels) {
  for (Output& panel : panels) {
    panel = panel - ops::Min(scope, panel);
    panel = panel / ops::Max(scope, panel);
  }
  return ops::Concat(scope, panels, 1);
}

absl::Status Register(const std::vector<Tensor>& images, const std::string& picture_path) {
  if (images[0].rank() != 2 || images[0].num_elements() == 0 ||
      images[0].dims() != images[1].dims()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the images need one shape [rows, columns], not ", images[0].shape(), " and ",
                     images[1].shape()));
  }
  const Scope root = Scope::NewRootScope();
  auto first = ops::Placeholder(root, images[0].dtype(), {-1, -1});
  auto second = ops::Placeholder(root, images[1].dtype(), {-1, -1});
  auto fixed = ops::Cast(root, first, DType::kFloat32);
  auto moved = ops::Cast(root, second, DType::kFloat32);
  const Output correlation = PhaseCorrelation(root, fixed, moved);
  const Output shift = PeakOffset(root, correlation);
  auto aligned = ops::Roll(root, moved, -shift, {0, 1});
  const Output picture = SideBySide(root, {fixed, moved, correlation, aligned});

  PHASOR_ASSIGN_OR_RETURN(
      const std::vector<Tensor> results,
      Session(root).Run({{first, images[0]}, {second, images[1]}}, {shift, picture}));
  const absl::Span<const int64_t> found = results[0].values<int64_t>();
  absl::PrintF("The image has moved by %d rows and %d columns.\n", found[0], found[1]);
  return WriteGrayPng(picture_path, results[1]);
}

// A phantom, and the same with noise after a move of 23 rows down and 41 columns left.
absl::StatusOr<std::vector<Tensor>> MakeImages() {
  const Scope root = Scope::NewRootScope();
  auto fixed = ops::Const(root, Phantom(/*size=*/256));
  auto noise = ops::RandomNormal(root, ops::Shape(root, fixed), DType::kFloat32) * 0.05;
  const Output moved = ops::Pad(root, fixed, {{23, -23}, {-41, 41}}) + noise;
  return Session(root).Run({}, {fixed, moved});
}

absl::StatusOr<std::vector<Tensor>> ReadImages(const char* fixed_path, const char* moved_path) {
  PHASOR_ASSIGN_OR_RETURN(const Tensor fixed, ReadNpy(fixed_path));
  PHASOR_ASSIGN_OR_RETURN(const Tensor moved, ReadNpy(moved_path));
  return std::vector{fixed, moved};
}

}  // namespace

int Main(int argc, char** argv) {
  if ((argc != 2 && argc != 4) || argv[1][0] == '-') {
    absl::FPrintF(stderr, "Usage: registration PICTURE.png [FIXED.npy MOVED.npy]\n");
    return 2;
  }
  const auto images = argc == 4 ? ReadImages(argv[2], argv[3]) : MakeImages();
  const absl::Status status = images.ok() ? Register(*images, argv[1]) : images.status();
  if (!status.ok()) absl::FPrintF(stderr, "registration: %s\n", status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace phasor::examples

int main(int argc, char** argv) { return phasor::examples::Main(argc, argv); }
