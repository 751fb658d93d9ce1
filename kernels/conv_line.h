// The loops for filters that mix few channels or none, and so gain nothing from a matrix product.
// Each computes a stretch of one line of the output.

#ifndef PHASOR_KERNELS_CONV_LINE_H_
#define PHASOR_KERNELS_CONV_LINE_H_

#include <cstddef>

#include "phasor/kernels/dot.h"
#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Adjacent outputs of one line, which may be a column of the image. Steps count bytes.
struct SlidingLine {
  // A line of the input, and the line of the filter that slides along it.
  struct Source {
    const char* input;  // Channel 0 of pixel 0, or null in the padding.
    ptrdiff_t weights_offset;
  };

  const Source* sources;
  ptrdiff_t source_count;
  ptrdiff_t input_step;
  ptrdiff_t width;        // Pixels of an input line. Others are padding.
  ptrdiff_t first_input;  // The pixel under the first output's first tap.
  ptrdiff_t stride;
  ptrdiff_t dilation;

  const char* weights;  // Feature 0. Features are adjacent.
  ptrdiff_t taps;       // In each line.
  ptrdiff_t tap_step;
  ptrdiff_t channel_step;
  size_t group_channels;  // No more than a vector holds, like the group's features.
  size_t group_features;

  Interval features;
  char* out;  // The first of `features`, like `finish`.
  ptrdiff_t out_step;
  ptrdiff_t out_line_step;  // For a loop that computes two lines.
  ptrdiff_t outputs;
  bool accumulate;  // Add the sums to what `out` holds.
  DotFinish finish;
};

using SlidingLoop = void (*)(const SlidingLine& line);
// `lane` is kF32 or kF64.
SlidingLoop FindSlidingLoop(Lane lane);

// A faster loop, or null, for a depthwise float32 filter of `taps` x `taps` with no dilation. It
// computes 1 or 2 `lines`, the second from sources that start `stride` further on.
SlidingLoop FindSquareLoop(ptrdiff_t taps, ptrdiff_t stride, ptrdiff_t lines);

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

using FirLoop = void (*)(const FirStretch& stretch);
FirLoop FindFirLoop();

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_LINE_H_
