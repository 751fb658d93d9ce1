// How the nodes of a graph or of a function connect, with the conditionals and loops that Switch,
// Merge, Enter and Exit nodes spell out.

#ifndef PHASOR_PROTO_TENSORFLOW_WIRING_H_
#define PHASOR_PROTO_TENSORFLOW_WIRING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/proto/tensorflow/graph_def.pb.h"

namespace phasor::proto::tensorflow {

// One result of a step.
struct Port {
  int step = -1;
  int index = 0;
};

enum class Role : uint8_t {
  kOp,
  kArgument,   // of a function
  kForward,    // passes its first input on, into a branch, a loop or the next trip
  kJoin,       // a Merge of two branches: its inputs are the false one and the true one
  kVariable,   // a Merge at the head of a loop: its inputs are the first value and the next
  kLoopResult  // an Exit
};

struct Step {
  const NodeDef* node = nullptr;
  Role role = Role::kOp;
  std::vector<Port> inputs;
  std::vector<int> controls;
  std::vector<int> needs;  // the steps that must be translated first
  int position = 0;        // in an order that respects those
  int level = 0;           // how many branches and loops it lies within
  Port condition;          // of a kJoin
  int frame = -1;          // of an Enter, a kVariable or a kLoopResult
  int variable = -1;       // of the last two: its place among the frame's variables
};

// One loop.
struct Frame {
  std::vector<int> variables;
  Port condition;
  int first_result = -1;
};

struct Wiring {
  // A function's arguments come first.
  std::vector<Step> steps;
  std::vector<Frame> frames;
  // Of a function: what it gives, and what it must also run.
  std::vector<Port> results;
  std::vector<int> effects;
  int num_arguments = 0;
};

absl::StatusOr<Wiring> WireGraph(const GraphDef& graph);
absl::StatusOr<Wiring> WireFunction(const FunctionDef& function);

// A node's attribute, or null.
const AttrValue* FindAttr(const NodeDef& node, std::string_view name);

}  // namespace phasor::proto::tensorflow

#endif  // PHASOR_PROTO_TENSORFLOW_WIRING_H_
