// The definitions of each family's ops, for the op table.

#ifndef PHASOR_OPS_FAMILIES_H_
#define PHASOR_OPS_FAMILIES_H_

#include <vector>

#include "phasor/graph/op_def.h"

namespace phasor::ops {

using OpDefs = std::vector<OpDef>;

OpDefs ActivationOps();
OpDefs AssemblyOps();
OpDefs AttentionOps();
OpDefs BlockOps();
OpDefs ChannelNormOps();
OpDefs ControlOps();
OpDefs ConvOps();
OpDefs CoreOps();
OpDefs CustomOps();
OpDefs DetectionOps();
OpDefs FftOps();
OpDefs GraphOps();
OpDefs IndexOps();
OpDefs MathOps();
OpDefs MatrixOps();
OpDefs PoolOps();
OpDefs QuantizeOps();
OpDefs RandomOps();
OpDefs RecurrentOps();
OpDefs ReductionOps();
OpDefs ResampleOps();
OpDefs ShapeOps();
OpDefs SignalOps();
OpDefs SliceOps();
OpDefs StftOps();
OpDefs TilingOps();

}  // namespace phasor::ops

#endif  // PHASOR_OPS_FAMILIES_H_
