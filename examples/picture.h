// Pictures for the examples.
//
//   absl::Status written = WriteGrayPng("image.png", image);

#ifndef PHASOR_EXAMPLES_PICTURE_H_
#define PHASOR_EXAMPLES_PICTURE_H_

#include <string>

#include "absl/status/status.h"
#include "phasor/graph/tensor.h"

namespace phasor::examples {

// `image` is real, [rows, columns]. The least finite value is black and the greatest white.
absl::Status WriteGrayPng(const std::string& path, const Tensor& image);

}  // namespace phasor::examples

#endif  // PHASOR_EXAMPLES_PICTURE_H_
