#ifndef PHASOR_GRAPH_OP_DEF_H_
#define PHASOR_GRAPH_OP_DEF_H_

#include <string_view>
#include <vector>

#include "phasor/graph/attributes.h"

namespace phasor {

class Inference;
class Lowering;
struct TensorTypes;
namespace ir {
struct Values;
}

struct OperandSpec {
  std::string_view name;
  bool shares_type = false;  // a literal here takes the type of the other operands so marked
  bool optional = false;
  bool is_list = false;  // takes all remaining operands, which may be none
};

// All that the engine knows about an op.
struct OpDef {
  std::string_view name;

  // Names, separated by spaces. Each may end in ":T" (see `shares_type`), and then in "?" if it is
  // optional or "..." if it is a list: "x:T y:T", "input axes?", "axis values:T...".
  std::string_view operands;

  // Every attribute with its default, which also fixes its type.
  Attributes attributes;

  // One sentence, for the reference.
  std::string_view summary;

  // The op in terms of primitives, on concrete shapes. It is also the check of types and shapes.
  ir::Values (*lower)(Lowering& op) = nullptr;

  // What can be said of the results when some size or value is unknown until the graph runs.
  TensorTypes (*infer)(Inference& op) = nullptr;

  // The lowering sees half operands as float32, and its float32 results are rounded back.
  bool widens_halves = false;

  // Only a run can lower it, so building it always goes through `infer`.
  bool lowers_late = false;
};

std::vector<OperandSpec> ParseOperands(const OpDef& op);

}  // namespace phasor

#endif  // PHASOR_GRAPH_OP_DEF_H_
