#include "phasor/examples/picture.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "png.h"

namespace phasor::examples {

absl::Status WriteGrayPng(const std::string& path, const Tensor& image) {
  if (image.rank() != 2 || image.num_elements() == 0 || IsComplex(image.dtype())) {
    return absl::InvalidArgumentError(absl::StrCat("cannot draw ", image.dtype(), image.shape()));
  }
  std::vector<double> pixels(image.num_elements());
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<double>(image.at(i).real());
  double black = std::numeric_limits<double>::infinity();
  double white = -black;
  for (const double value : pixels) {
    if (!std::isfinite(value)) continue;
    black = std::min(black, value);
    white = std::max(white, value);
  }
  std::vector<png_byte> grays(pixels.size());
  for (size_t i = 0; i < pixels.size(); ++i) {
    // fmax turns a NaN, from the data or from a flat picture, into black.
    const double brightness = std::fmin(std::fmax((pixels[i] - black) / (white - black), 0.0), 1.0);
    grays[i] = static_cast<png_byte>(std::lround(255 * brightness));
  }

  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.format = PNG_FORMAT_GRAY;
  png.width = image.dims()[1];
  png.height = image.dims()[0];
  if (png_image_write_to_file(&png, path.c_str(), /*convert_to_8bit=*/0, grays.data(),
                              /*row_stride=*/0, /*colormap=*/nullptr) == 0) {
    return absl::UnavailableError(absl::StrCat("cannot write ", path, ": ", png.message));
  }
  return absl::OkStatus();
}

}  // namespace phasor::examples
