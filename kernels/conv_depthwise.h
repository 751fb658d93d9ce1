// Convolutions whose groups are too small to fill a vector, so that a matrix product for each would
// waste most of it. A vector here holds the features of several groups. Only conv.cc uses this.

#ifndef PHASOR_KERNELS_CONV_DEPTHWISE_H_
#define PHASOR_KERNELS_CONV_DEPTHWISE_H_

#include <array>
#include <cstddef>

#include "phasor/kernels/conv_line.h"
#include "phasor/kernels/conv_shape.h"

namespace phasor::kernels {

// The methods mean what they do in DotKernel.
class DepthwiseKernel {
 public:
  static bool Suits(const ConvShape& shape);

  explicit DepthwiseKernel(const ConvShape& shape);

  size_t scratch_bytes() const { return shape_.packed ? 0 : packed_bytes(); }
  static std::array<size_t, 4> packing() { return {}; }
  size_t packed_bytes() const;
  void Pack(const void* filter, void* packed) const;
  void Unpack(const void* packed, void* filter) const;
  void Run(const ConvTile& tile) const;

 private:
  // The first output of a line.
  struct Place {
    ptrdiff_t image;
    ptrdiff_t plane;
    ptrdiff_t across;
    ptrdiff_t along;
  };

  template <typename Visitor>
  void ForEachCopy(Interval features, const Visitor& visit) const;
  void PackFeatures(const void* filter, Interval features, void* packed) const;
  void RunLines(const ConvTile& tile, const char* weights, Place place, bool pair,
                SlidingLine& line) const;

  ConvShape shape_;
  bool slides_down_;  // The loops' lines are the image's columns.
  SlidingLoop slide_;
  SlidingLoop slide_pair_ = nullptr;
  size_t row_bytes_;  // The filter is packed as [taps, channels / groups] rows of features.
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_DEPTHWISE_H_
