// Kernels that sort each row of a block.
//
//   const float values[] = {3, 1, 2};
//   float sorted[3];
//   FindSort(Lane::kF32)({.values = values, .results = sorted, .rows = 1, .columns = 3});

#ifndef PHASOR_KERNELS_SORT_H_
#define PHASOR_KERNELS_SORT_H_

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Rows of adjacent elements, at least one row of at least one. Steps count elements. NaN counts as
// the largest value.
struct SortBlock {
  const void* values = nullptr;
  ptrdiff_t values_row_step = 0;
  void* results = nullptr;
  ptrdiff_t results_row_step = 0;
  size_t rows = 0;
  size_t columns = 0;
  bool descending = false;
  // For indices only: how many of each row's, and memory of ArgSortWorkspaceBytes.
  size_t wanted = 0;
  void* workspace = nullptr;
};

using SortKernel = void (*)(const SortBlock& block);

// Gives the values, with -0 below 0 and no sign on a NaN. For real types of 4 and 8 bytes.
SortKernel FindSort(Lane lane);

// Gives the int64 indices of a stable sort, in which the two zeros are equal, as are all NaNs. For
// the same types, and bools.
SortKernel FindArgSort(Lane lane);
constexpr size_t ArgSortWorkspaceBytes(Lane lane, size_t columns) {
  return lane == Lane::kBool ? 0 : 3 * sizeof(uint64_t) * columns;
}

// Gives the first such index alone, with NaN first in either order, and needs no workspace. For all
// real types but the halves.
SortKernel FindExtreme(Lane lane, bool descending);
inline constexpr size_t kShortestExtremeRow = 64;  // the widest vector of bytes

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_SORT_H_
