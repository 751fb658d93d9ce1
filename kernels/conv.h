// Convolutions with the channels last, by whichever direct method suits the shape.
//
//   const ConvKernel conv(shape);
//   conv.Pack(filter, packed);  // of conv.packed_bytes(), if shape.packed
//   conv.Run({.input = x, .filter = packed, .out = y, .out_step = shape.features,
//             .pixels = {0, pixels}, .features = {0, shape.features}, .scratch = scratch});

#ifndef PHASOR_KERNELS_CONV_H_
#define PHASOR_KERNELS_CONV_H_

#include <array>
#include <cstddef>
#include <variant>

#include "phasor/kernels/conv_depthwise.h"
#include "phasor/kernels/conv_fir.h"
#include "phasor/kernels/conv_indirect.h"
#include "phasor/kernels/conv_shape.h"

namespace phasor::kernels {

// The methods mean what they do in DotKernel.
class ConvKernel {
 public:
  explicit ConvKernel(const ConvShape& shape);

  size_t scratch_bytes() const;
  std::array<size_t, 4> packing() const;
  size_t packed_bytes() const;
  void Pack(const void* filter, void* packed) const;
  void Unpack(const void* packed, void* filter) const;
  void Run(const ConvTile& tile) const;

 private:
  using Method = std::variant<FirKernel, DepthwiseKernel, IndirectKernel>;

  Method method_;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_H_
