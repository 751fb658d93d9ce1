// One value at a time, through the C library, for the rare inputs that the vector code leaves out:
// huge angles, infinities, and the ends of the exponent range. Extended precision has the range to
// need no scaling.

#ifndef PHASOR_KERNELS_MATH_SCALAR_H_
#define PHASOR_KERNELS_MATH_SCALAR_H_

#include <cstddef>
#include <cstdint>

namespace phasor::kernels::scalar {

enum class Function : uint8_t {
  kRemainder,  // of the first operand's two parts
  kCosSin,     // of its real part
  kDiv,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSinh,
  kCosh,
  kTanh,
  kSigmoid,
  kAsin,
  kAcos,
  kAtanh,
};

// `planes` holds six runs of `lanes` values: the parts of two complex operands, then of the result.
// Overwrites the result in each lane whose bit in `keep` is clear.
void Redo(Function function, uint64_t keep, size_t lanes, float* planes);
void Redo(Function function, uint64_t keep, size_t lanes, double* planes);

}  // namespace phasor::kernels::scalar

#endif  // PHASOR_KERNELS_MATH_SCALAR_H_
