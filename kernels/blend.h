// Kernels that interpolate: each row of the result is a weighted sum of some rows of a table.
//
//   const float table[] = {10, 20};
//   const int64_t indices[] = {0, 1};
//   const float weights[] = {0.75, 0.25};
//   float result;
//   FindBlend(Lane::kF32)({.rows = 1, .width = 1, .taps = 2, .indices = {0, 1}, .weights = {0, 1},
//                          .size = 2, .table_step = 1}, table, indices, weights, &result);  // 12.5

#ifndef PHASOR_KERNELS_BLEND_H_
#define PHASOR_KERNELS_BLEND_H_

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// No size is zero. A row's elements are adjacent, and steps count elements.
struct BlendBlock {
  size_t rows = 0;
  size_t width = 0;
  size_t taps = 0;
  Steps indices;  // with a column for each tap, as the weights have
  Steps weights;
  int64_t size = 0;  // of the table; an index that is negative or past it finds zeros
  ptrdiff_t table_step = 0;
  ptrdiff_t result_step = 0;
  // Further tables and results, with the same indices and weights.
  size_t layers = 1;
  ptrdiff_t table_layer_step = 0;
  ptrdiff_t result_layer_step = 0;
};

using BlendKernel = void (*)(const BlendBlock& block, const void* table, const int64_t* indices,
                             const void* weights, void* result);

// For a table of float64, with weights and results of that type, or else of float32, float16 or
// uint8, with those of float32.
BlendKernel FindBlend(Lane table);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_BLEND_H_
