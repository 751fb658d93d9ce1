// Kernels that gather from a table and scatter into one, and check each index as they go.
//
//   const float table[] = {5, 6, 7};
//   const int64_t indices[] = {2, -3};
//   float picked[2];
//   const IndexedBlock block = {.rows = 1, .columns = 2, .indices = {0, 1}, .plain = {0, 4},
//                               .size = 3, .indexed_step = 4, .element_bytes = 4};
//   FindGather(4)(block, indices, table, picked);  // 7, 5

#ifndef PHASOR_KERNELS_INDEX_H_
#define PHASOR_KERNELS_INDEX_H_

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/fold.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Pairs each element of a plain block with the one in a table that lies `index * indexed_step`
// past its own place there. Steps count bytes, but for those of the indices.
struct IndexedBlock {
  size_t rows = 0;
  size_t columns = 0;
  Steps indices;
  Steps plain;
  Steps table;
  int64_t size = 0;  // indices run from -size up to it, and a negative one counts from the end
  ptrdiff_t indexed_step = 0;
  size_t element_bytes = 0;
};

// Goes through the block in row-major order. It stops at an index that is out of range and gives
// its address, and otherwise null.
using IndexKernel = const int64_t* (*)(const IndexedBlock& block, const int64_t* indices,
                                       void* table, void* plain);

// An element may be of any size, such as a whole row.
IndexKernel FindGather(size_t element_bytes);
IndexKernel FindScatter(size_t element_bytes);

// Folds the plain elements into the table's. Null for half types, and for the least and the
// greatest of complex ones.
IndexKernel FindScatter(Fold fold, Lane lane);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_INDEX_H_
