// The definitions of each family's ops, for the op table.

#ifndef PHASOR_OPS_FAMILIES_H_
#define PHASOR_OPS_FAMILIES_H_

#include <vector>

#include "phasor/graph/op_def.h"

namespace phasor::ops {

using OpDefs = std::vector<OpDef>;

OpDefs ControlOps();
OpDefs ConvOps();
OpDefs CoreOps();
<<<<<<< HEAD
OpDefs ShapeOps();
OpDefs SliceOps();
OpDefs AssemblyOps();
OpDefs IndexOps();
OpDefs FftOps();
=======
OpDefs GraphOps();
>>>>>>> 5de7c18 (Add the file format, Opaque nodes and Inline)
OpDefs MathOps();
OpDefs PoolOps();
OpDefs ActivationOps();
OpDefs ReductionOps();
OpDefs MatrixOps();
OpDefs RandomOps();
OpDefs CustomOps();

}  // namespace phasor::ops

#endif  // PHASOR_OPS_FAMILIES_H_
