#ifndef PHASOR_RUNTIME_PREPARE_PRODUCTS_H_
#define PHASOR_RUNTIME_PREPARE_PRODUCTS_H_

#include "phasor/graph/primitive.h"

namespace phasor {

// Puts each Dot and Conv into its fastest form. `program` must have its constants folded.
// - Zeros padded around the input of a Conv become its own padding.
// - A Conv that only mixes channels becomes a Dot, whose tiles can share a region with its input's.
// - A very deep Dot becomes a sum of shorter ones, which threads can share and which drifts less.
// - The strided right operand of a tall Dot is copied once, rather than for each tile.
// - The batch norm, bias and clamp that follow one become its Epilogue.
Program PrepareProducts(Program program);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PREPARE_PRODUCTS_H_
