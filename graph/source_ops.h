// The ops that graph/ itself makes nodes of. The op table lists them with all the others.

#ifndef PHASOR_GRAPH_SOURCE_OPS_H_
#define PHASOR_GRAPH_SOURCE_OPS_H_

#include "phasor/graph/op_def.h"

namespace phasor {

const OpDef& PlaceholderOp();
const OpDef& CaptureOp();
const OpDef& ConstOp();

}  // namespace phasor

#endif  // PHASOR_GRAPH_SOURCE_OPS_H_
