// Convolutions of a single channel in float32, with neighbouring outputs in a vector's lanes. Only
// conv.cc uses this.

#ifndef PHASOR_KERNELS_CONV_FIR_H_
#define PHASOR_KERNELS_CONV_FIR_H_

#include <array>
#include <cstddef>

#include "phasor/kernels/conv_line.h"
#include "phasor/kernels/conv_shape.h"

namespace phasor::kernels {

// The methods mean what they do in DotKernel.
class FirKernel {
 public:
  static bool Suits(const ConvShape& shape);

  explicit FirKernel(const ConvShape& shape) : shape_(shape), loop_(FindFirLoop()) {}

  size_t scratch_bytes() const;
  static std::array<size_t, 4> packing() { return {0, 0, 0, 1}; }
  size_t packed_bytes() const { return WholeLines(shape_.taps() * sizeof(float)); }
  void Pack(const void* filter, void* packed) const;
  void Unpack(const void* packed, void* filter) const;
  void Run(const ConvTile& tile) const;

 private:
  ConvShape shape_;
  FirLoop loop_;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_FIR_H_
