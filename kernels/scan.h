// Kernels for inclusive running sums and products along the rows of a block.
//
//   const float values[] = {1, 2, 3};
//   float results[3];
//   FindScan(Fold::kSum, Lane::kF32)({1, 3, {0, 1}, {0, 1}}, values, results);  // 1, 3, 6

#ifndef PHASOR_KERNELS_SCAN_H_
#define PHASOR_KERNELS_SCAN_H_

#include "phasor/kernels/copy.h"
#include "phasor/kernels/fold.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// The block has at least one element, and any steps. Results are those of a plain loop, to the bit.
using ScanKernel = void (*)(const Block& block, const void* values, void* results);

// Null for other folds than kSum and kProduct, and for bools and half types.
ScanKernel FindScan(Fold fold, Lane lane);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_SCAN_H_
