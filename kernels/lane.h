#ifndef PHASOR_KERNELS_LANE_H_
#define PHASOR_KERNELS_LANE_H_

#include <cstdint>

namespace phasor::kernels {

// The element type that a kernel works on. A bool is one byte. Any but 0 is true, as in NumPy,
// and so a copy, a choice or a fold may give those too.
enum class Lane : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,
  kC128,
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_LANE_H_
