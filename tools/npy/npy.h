// NumPy's .npy files.
//
//   absl::StatusOr<Tensor> kspace = ReadNpy("kspace.npy");
//   absl::Status written = WriteNpy("image.npy", image);

#ifndef PHASOR_TOOLS_NPY_NPY_H_
#define PHASOR_TOOLS_NPY_NPY_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/tensor.h"

namespace phasor {

// Reads any numeric array: format versions 1 to 3, either byte order, C or Fortran order. A Tensor
// has no long double, so that is rounded to double.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);

// Replaces the file atomically. NumPy has no bfloat16, so that is widened to float32.
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

// The same for several, none of which is replaced until all are written.
absl::Status WriteNpyFiles(absl::Span<const std::pair<std::string, Tensor>> files);

}  // namespace phasor

#endif  // PHASOR_TOOLS_NPY_NPY_H_
