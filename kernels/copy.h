// Kernels that move a two-dimensional block between layouts: the loads and stores of a strip, and
// every transpose, slice and broadcast. They know elements only by their size.

#ifndef PHASOR_KERNELS_COPY_H_
#define PHASOR_KERNELS_COPY_H_

#include <cstddef>

namespace phasor::kernels {

// Distances between a block's rows and between its columns, in elements. They may be negative, and
// on the side that is read, zero.
struct Steps {
  ptrdiff_t row = 0;
  ptrdiff_t column = 0;
};

struct Block {
  size_t rows = 0;
  size_t columns = 0;
  Steps from;
  Steps to;
};

// None of these touches memory before a block's first element or past its last, or writes between
// its elements. A lookup picks a loop that suits the steps of `block`. The kernel may then be given
// any block with the same column steps, in which a row step is 0 or 1 wherever it was in `block`,
// unless that block has one row.

using CopyKernel = void (*)(const Block& block, const void* from, void* to);
// `element_size` is 1, 2, 4, 8 or 16.
CopyKernel FindCopy(size_t element_size, const Block& block);

// The same for column steps of 1, but past the caches, which saves reading what is overwritten.
// Other threads are sure to see the values only after FinishStreaming().
CopyKernel FindStreamingCopy(size_t element_size);
void FinishStreaming();

// From interleaved complex values to two planes, whose column step is 1. `part_size` is 4 or 8.
using SplitKernel = void (*)(const Block& block, const void* from, void* real, void* imag);
SplitKernel FindSplit(size_t part_size, const Block& block);

// The reverse of a split.
using MergeKernel = void (*)(const Block& block, const void* real, const void* imag, void* to);
MergeKernel FindMerge(size_t part_size, const Block& block);

// Writes the integer `first + row * from.row + column * from.column` to each element of a block
// whose column step is 1. `element_size` is 4 or 8.
using IotaKernel = void (*)(const Block& block, ptrdiff_t first, void* to);
IotaKernel FindIota(size_t element_size);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_COPY_H_
