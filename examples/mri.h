// Multi-coil MRI. A scanner records, for each of its coils, the Fourier transform of the image as
// that coil sees it: k-space, complex [coils, rows, columns], with frequency 0 in the middle.

#ifndef PHASOR_EXAMPLES_MRI_H_
#define PHASOR_EXAMPLES_MRI_H_

#include <cstdint>

#include "phasor/phasor.h"

namespace phasor::examples {

// The image, real [rows, columns]: the root of the sum of the squares of each coil's image.
Output Reconstruct(const Scope& scope, const Output& kspace);

// The Shepp-Logan head phantom, float32 [size, size].
Tensor Phantom(int64_t size);

// The complex64 k-space that a ring of coils would record from a square float32 image.
absl::StatusOr<Tensor> SimulateScan(const Tensor& image, int64_t coils);

}  // namespace phasor::examples

#endif  // PHASOR_EXAMPLES_MRI_H_
