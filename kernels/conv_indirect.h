// Convolutions as matrix products, one for each group, whose left rows are found through a small
// table of pointers. The input is never unfolded. Only conv.cc uses this.

#ifndef PHASOR_KERNELS_CONV_INDIRECT_H_
#define PHASOR_KERNELS_CONV_INDIRECT_H_

#include <array>
#include <cstddef>

#include "phasor/kernels/conv_shape.h"
#include "phasor/kernels/dot.h"

namespace phasor::kernels {

// The methods mean what they do in DotKernel.
class IndirectKernel {
 public:
  explicit IndirectKernel(const ConvShape& shape);

  size_t scratch_bytes() const;
  std::array<size_t, 4> packing() const { return dot_.packing(); }
  size_t packed_bytes() const { return shape_.groups * dot_.packed_bytes(); }
  void Pack(const void* filter, void* packed) const;
  void Unpack(const void* packed, void* filter) const;
  void Run(const ConvTile& tile) const;

 private:
  DotShape ProductShape() const;
  ptrdiff_t FilterOffset(size_t group) const;
  void PointAtInput(const char* input, Interval pixels, const char** table,
                    const char* zeros) const;
  void PointAtBand(const char* input, Interval pixels, const char** table, char* band) const;

  ConvShape shape_;
  size_t columns_;  // Of each product.
  bool pointwise_;  // The input is the left operand as it lies.
  bool banded_;     // Each pass reads a padded copy of the few lines that it needs.
  // The taps of the last axis that one run covers: one or, if they are adjacent in memory, all.
  ptrdiff_t run_taps_;
  size_t runs_;
  DotKernel dot_;
  size_t pass_pixels_ = 0;
  ptrdiff_t band_width_ = 0;  // In pixels.
  // The parts of the scratch, after the product's own.
  size_t table_bytes_ = 0;
  size_t padding_bytes_ = 0;  // The band, or else one run of zeros.
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_INDIRECT_H_
