// Convolutions with the channels last, as matrix products whose left rows are found through a small
// table of pointers. The input is neither unfolded nor padded.
//
//   const ConvKernel conv(shape);
//   conv.Pack(filter, packed);  // of conv.packed_bytes(), if shape.packed
//   conv.Run({.input = x, .filter = packed, .out = y, .out_step = shape.features,
//             .pixels = {0, pixels}, .features = {0, shape.features}, .scratch = scratch});

#ifndef PHASOR_KERNELS_CONV_H_
#define PHASOR_KERNELS_CONV_H_

#include <array>
#include <cstddef>

#include "phasor/kernels/conv_depthwise.h"
#include "phasor/kernels/dot.h"
#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Output i reads the inputs `i * stride + tap * dilation - padding`; those outside are zero.
struct ConvAxis {
  ptrdiff_t input = 1;
  ptrdiff_t output = 1;
  ptrdiff_t taps = 1;
  ptrdiff_t stride = 1;
  ptrdiff_t dilation = 1;
  ptrdiff_t padding = 0;
  ptrdiff_t step = 0;  // Between neighbours in the input.
};

inline bool IsUnused(const ConvAxis& axis) {
  return axis.input == 1 && axis.output == 1 && axis.taps == 1 && axis.padding == 0;
}

// Only an axis's input may be empty. Steps count elements, and the input's channels are adjacent.
struct ConvShape {
  Lane lane = Lane::kF32;  // A float or an integer of 32 or 64 bits.
  size_t images = 1;
  ptrdiff_t image_step = 0;
  std::array<ConvAxis, 3> axes;  // Unused ones come first.
  size_t channels = 1;           // Of all groups together, like the features.
  size_t features = 1;
  size_t groups = 1;
  // The filter is [taps in row-major order, channels / groups, features].
  ptrdiff_t filter_tap_step = 0;
  Steps filter;
  bool packed = false;  // Run() is given what Pack() wrote, in place of the filter.
};

struct ConvTile {
  const void* input = nullptr;   // The first pixel of image 0.
  const void* filter = nullptr;  // Feature 0.
  void* out = nullptr;           // The tile's first result. Features are adjacent.
  ptrdiff_t out_step = 0;        // Between pixels.
  Interval pixels;               // Of the output, counted across images.
  Interval features;
  DotFinish finish;         // From the tile's first feature on.
  void* scratch = nullptr;  // Aligned to a cache line.
};

// The methods mean what they do in DotKernel.
class ConvKernel {
 public:
  explicit ConvKernel(const ConvShape& shape);

  size_t feature_grain() const { return products_ == 1 ? dot_.column_grain() : columns_; }
  size_t scratch_bytes() const;
  std::array<size_t, 4> packing() const;
  size_t packed_bytes() const { return products_ * dot_.packed_bytes(); }
  void Pack(const void* filter, void* packed) const;
  void Unpack(const void* packed, void* filter) const;
  void Run(const ConvTile& tile) const;

 private:
  struct Table;

  DotShape ProductShape() const;
  Block PlainPacking() const;
  const char* Filter(const void* filter, size_t product) const;
  void PointAtLine(const char* line, ptrdiff_t first, ptrdiff_t count, Table& table) const;
  void FillTable(const void* input, Interval pixels, Table& table) const;
  void Slide(const ConvTile& tile) const;
  void RunFir(const ConvTile& tile) const;

  ConvShape shape_;
  size_t element_size_;
  bool depthwise_;
  size_t products_;  // One for each group, or one for all the groups of a depthwise filter.
  size_t columns_;   // Of each product.
  bool pointwise_;   // The input is the left operand as it lies.
  // The taps of the last axis that one run covers: one or, if they are adjacent in memory, all.
  ptrdiff_t run_taps_;
  size_t runs_;
  DotKernel dot_;
  // Either takes the place of `dot_`, on a filter that is packed as [taps, features].
  SlidingKernel slide_ = nullptr;
  FirKernel fir_ = nullptr;
  bool slides_down_ = false;
  size_t pass_pixels_ = 0;
  // The parts of the scratch, after the product's own.
  size_t table_bytes_ = 0;
  size_t zero_bytes_ = 0;
  size_t edge_bytes_ = 0;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_H_
