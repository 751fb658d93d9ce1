// The three transforms of Winograd's method, on one patch of many channels. Only conv_winograd.cc
// calls them. A patch of n x n outputs has (n + 2)^2 inputs, and as many transformed points.

#ifndef PHASOR_KERNELS_CONV_TRANSFORM_H_
#define PHASOR_KERNELS_CONV_TRANSFORM_H_

#include <cstddef>

#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {

// Points are `point_step` elements apart, and are read and written in whole vectors.
struct WinogradTransforms {
  size_t lanes;
  // From nine adjacent taps of `count` features each, a multiple of `lanes`.
  void (*filter)(const float* taps, size_t count, float* points, size_t point_step);
  void (*input)(const float* const* pixels, size_t count, float* points, size_t point_step);
  // Writes NaN for each sum that is not finite, and returns whether there may be one.
  bool (*output)(const float* points, size_t point_step, size_t count, const DotFinish& finish,
                 float* const* pixels);
};

// `patch` is 2 or 4.
const WinogradTransforms* FindWinogradTransforms(size_t patch);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_TRANSFORM_H_
