// Every op, by name. The table is explicit, as static linking would drop ops that registered
// themselves.

#ifndef PHASOR_OPS_OP_TABLE_H_
#define PHASOR_OPS_OP_TABLE_H_

#include <string_view>
#include <vector>

#include "phasor/graph/op_def.h"

namespace phasor::ops {

// Null if there is no such op.
const OpDef* FindOp(std::string_view name);

struct OpFamily {
  std::string_view title;
  std::vector<const OpDef*> ops;
};

const std::vector<OpFamily>& OpFamilies();

}  // namespace phasor::ops

#endif  // PHASOR_OPS_OP_TABLE_H_
