// Kernels that reduce a two-dimensional block along one of its axes.

#ifndef PHASOR_KERNELS_FOLD_H_
#define PHASOR_KERNELS_FOLD_H_

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

enum class Fold : uint8_t {
  kSum,
  kProduct,
  kMin,  // NaN wins, as in kMax. On bools these two are "all" and "any".
  kMax,
  kSumOfProducts,    // of two blocks, element by element; for float32, float64 and complex types
  kSumOfScaledRows,  // the same with one factor for each row, and also for integers; see below
  kWideSum,          // of float16 or float32, with totals of twice the size; not on SSE2
  kWideSumOfProducts,
  kLength,  // the root of the sum of squares, with no needless overflow or underflow; for float64
};

// Rows of adjacent elements, at least one row of at least one. Steps count elements.
struct FoldBlock {
  const void* values = nullptr;
  ptrdiff_t values_row_step = 0;
  const void* factors = nullptr;  // for the folds that multiply
  ptrdiff_t factors_row_step = 0;
  size_t rows = 0;
  size_t columns = 0;
  void* totals = nullptr;
  ptrdiff_t totals_step = 1;
  bool accumulate = false;  // fold into what `totals` holds, rather than overwrite it
};

// The order of operations depends only on the length of what is folded and, for column folds of
// fewer columns than a vector holds, on their number; never on alignment.
using FoldKernel = void (*)(const FoldBlock& block);

// One total for each row. Like the next, null for a type that the fold does not take. The parts of
// complex numbers alternate.
FoldKernel FindRowFold(Fold fold, Lane lane);

// One total for each column. `totals_step` must be 1.
FoldKernel FindColumnFold(Fold fold, Lane lane);
// Only columns have kSumOfScaledRows, for rows of at least the widest vector of bytes.
inline constexpr size_t kShortestScaledRow = 64;

// The kernels for kLength, which are built on the others.
void FoldRowsToLengths(const FoldBlock& block);
void FoldColumnsToLengths(const FoldBlock& block);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_FOLD_H_
