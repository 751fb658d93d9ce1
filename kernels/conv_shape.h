// What the convolution kernels are told, and how they pad a line. Channels come last.

#ifndef PHASOR_KERNELS_CONV_SHAPE_H_
#define PHASOR_KERNELS_CONV_SHAPE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "phasor/kernels/copy.h"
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
  size_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  size_t element_size() const { return lane == Lane::kF32 ? sizeof(float) : sizeof(double); }

  Lane lane = Lane::kF32;  // Or kF64.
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

// Copies `count` pixels of `size` bytes, from pixel `first` on, with zeros for those outside.
inline void CopyPadded(const char* line, ptrdiff_t width, ptrdiff_t first, ptrdiff_t count,
                       ptrdiff_t size, char* to) {
  const ptrdiff_t before = std::clamp<ptrdiff_t>(-first, 0, count);
  const ptrdiff_t end = std::clamp(width - first, before, count);
  if (before > 0) std::memset(to, 0, before * size);
  if (end > before) {
    std::memcpy(to + before * size, line + (first + before) * size, (end - before) * size);
  }
  if (count > end) std::memset(to + end * size, 0, (count - end) * size);
}

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_SHAPE_H_
