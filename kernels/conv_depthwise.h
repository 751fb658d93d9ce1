// Filters that do not mix channels, and so gain nothing from a matrix product. The common depthwise
// ones slide along a line with their weights in registers, loading each input once. Those of a
// single channel put neighbouring outputs in a vector's lanes. Only conv.cc calls them.

#ifndef PHASOR_KERNELS_CONV_DEPTHWISE_H_
#define PHASOR_KERNELS_CONV_DEPTHWISE_H_

#include <cstddef>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {

inline constexpr size_t kMaxSlidingTaps = 5;

// Adjacent outputs of one line, which may be a column of the image, in float32. Steps count
// elements.
struct SlidingLine {
  const float* lines[kMaxSlidingTaps];  // Pixel 0 of each input line; null in the padding.
  ptrdiff_t input_step;
  ptrdiff_t width;  // Pixels of an input line. Others are padding.
  ptrdiff_t first;  // The input pixel under the first output's first tap.
  const float* weights;
  Steps tap_steps;  // A row of taps lies along one input line.
  float* out;
  ptrdiff_t out_step;
  ptrdiff_t outputs;
  size_t channels;
  DotFinish finish;
};

using SlidingKernel = void (*)(const SlidingLine& line);

// For a filter of `taps` x `taps` with this stride along the line, or null.
SlidingKernel FindSlidingKernel(ptrdiff_t taps, ptrdiff_t stride);

// Eight of the widest vectors, whose sums hide each other's latency.
inline constexpr size_t kFirOutputs = 128;

// Up to kFirOutputs adjacent outputs of a single channel, in float32.
struct FirStretch {
  // For each line of the filter, the input under the first output's first tap. Each is readable
  // for all kFirOutputs.
  const float* const* lines;
  size_t line_count;
  ptrdiff_t taps;  // In each line.
  ptrdiff_t dilation;
  const float* weights;
  ptrdiff_t tap_step;
  float* out;
  size_t outputs;
  DotFinish finish;
};

using FirKernel = void (*)(const FirStretch& stretch);
FirKernel FindFirKernel();

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_DEPTHWISE_H_
