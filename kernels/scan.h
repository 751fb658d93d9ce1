// Kernels for inclusive running sums, products, minima and maxima along one axis of a block.
//
//   const float values[] = {1, 2, 3};
//   float results[3];
//   FindRowScan(Fold::kSum, Lane::kF32)({.values = values, .results = results, .rows = 1,
//                                        .columns = 3});  // 1, 3, 6

#ifndef PHASOR_KERNELS_SCAN_H_
#define PHASOR_KERNELS_SCAN_H_

#include <cstddef>

#include "phasor/kernels/fold.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Rows of adjacent elements, at least one row of at least one. Steps count elements, and may be
// negative: that runs a column scan upwards. `results` may be `values`, with the same step.
struct ScanBlock {
  const void* values = nullptr;
  ptrdiff_t values_row_step = 0;
  void* results = nullptr;
  ptrdiff_t results_row_step = 0;
  size_t rows = 0;
  size_t columns = 0;
  // To continue a scan: the result that comes before each line. Null starts a new one.
  const void* carries = nullptr;
  ptrdiff_t carries_step = 1;
};

// Results are those of a plain loop, to the bit, however a scan is cut into blocks.
using ScanKernel = void (*)(const ScanBlock& block);

// Along each row. Like the next, null for half and complex types and for kSumOfProducts.
ScanKernel FindRowScan(Fold fold, Lane lane);

// Down each column. `carries_step` must be 1.
ScanKernel FindColumnScan(Fold fold, Lane lane);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_SCAN_H_
