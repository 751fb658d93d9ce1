#include "phasor/proto/tensorflow/wiring.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/reading.h"

namespace phasor::proto::tensorflow {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<NodeDef>;

// Within a function, results go by name. These are the names of all but the first, among the ops
// that we translate.
constexpr struct {
  std::string_view op_prefix;
  std::string_view name;
  int index;
} kLaterResults[] = {
    {"TopK", "indices", 1},
    {"Unique", "idx", 1},
    {"UniqueWithCounts", "count", 2},
    {"MaxPoolWithArgmax", "argmax", 1},
    {"NonMaxSuppressionV4", "valid_outputs", 1},
    {"TensorArrayV3", "flow", 1},
    {"Switch", "output_true", 1},
    {"Merge", "value_index", 1},
    {"FusedBatchNorm", "batch_mean", 1},
    {"FusedBatchNorm", "batch_variance", 2},
    {"FusedBatchNorm", "reserve_space_1", 3},
    {"FusedBatchNorm", "reserve_space_2", 4},
    {"FusedBatchNorm", "reserve_space_3", 5},
};

class Wirer {
 public:
  absl::Status Declare(std::string_view name, const NodeDef* node) {
    if (name.empty()) return Invalid("a node has no name");
    if (!by_name_.emplace(name, wiring_.steps.size()).second) {
      return Invalid("two nodes are named ", Quoted(name));
    }
    wiring_.steps.push_back({.node = node, .role = node == nullptr ? Role::kArgument : Role::kOp});
    wiring_.num_arguments += node == nullptr ? 1 : 0;
    return absl::OkStatus();
  }

  absl::Status Connect(const Nodes& nodes) {
    for (const NodeDef& node : nodes) PHASOR_RETURN_IF_ERROR(Declare(node.name(), &node));
    for (Step& step : wiring_.steps) {
      if (step.node == nullptr) continue;
      for (std::string_view input : step.node->input()) {
        const bool is_control = absl::ConsumePrefix(&input, "^");
        const absl::StatusOr<Port> port = Find(input);
        if (!port.ok()) return Within(Quoted(step.node->name()), port.status());
        step.needs.push_back(port->step);
        if (is_control) {
          step.controls.push_back(port->step);
        } else {
          step.inputs.push_back(*port);
        }
      }
    }
    FindLoops();
    return AssignLevels();
  }

  // "node", "node:1" or, in a function, "node:result:1".
  absl::StatusOr<Port> Find(std::string_view name) const {
    if (name.empty()) return Invalid("an input or a result has no name");
    const std::vector<std::string_view> parts = absl::StrSplit(name, absl::MaxSplits(':', 2));
    const auto found = by_name_.find(parts[0]);
    constexpr uint32_t kMostResults = 1 << 20;
    uint32_t index = 0;
    if (found == by_name_.end() || (parts.size() > 1 && !absl::SimpleAtoi(parts.back(), &index)) ||
        index > kMostResults) {
      return Invalid("there is no value named ", Quoted(name));
    }
    Port port = {found->second, static_cast<int>(index)};
    for (const auto& later : kLaterResults) {
      if (parts.size() == 3 && parts[1] == later.name && OpOf(port).starts_with(later.op_prefix)) {
        port.index += later.index;
      }
    }
    return port;
  }

  Wiring& wiring() { return wiring_; }

 private:
  // A branch or a loop, within which some values exist.
  struct Context {
    int parent = 0;
    int level = 0;
    Port condition;  // of a branch
    bool taken_if = false;
  };

  std::string_view OpOf(Port port) const {
    const NodeDef* node = wiring_.steps[port.step].node;
    return node == nullptr ? std::string_view() : node->op();
  }

  // Whether the step is this op, with these many inputs.
  bool Is(int step, std::string_view op, size_t inputs) const {
    return OpOf({step}) == op && wiring_.steps[step].inputs.size() == inputs;
  }

  bool IsLoopSwitch(int step) const {
    return Is(step, "Switch", 2) && Is(wiring_.steps[step].inputs[1].step, "LoopCond", 1);
  }

  // Cuts each loop's cycles, and makes its results need all that enters it.
  void FindLoops() {
    std::vector<Step>& steps = wiring_.steps;
    absl::flat_hash_map<std::string_view, int> frame_named;
    std::vector<std::vector<int>> entries;
    for (int i = 0; i < std::ssize(steps); ++i) {
      const AttrValue* name = Is(i, "Enter", 1) ? FindAttr(*steps[i].node, "frame_name") : nullptr;
      if (name == nullptr) continue;
      steps[i].frame = frame_named.emplace(name->s(), frame_named.size()).first->second;
      entries.resize(frame_named.size());
      entries[steps[i].frame].push_back(i);
    }
    wiring_.frames.resize(entries.size());
    for (int i = 0; i < std::ssize(steps); ++i) {
      if (!Is(i, "Merge", 2)) continue;
      std::vector<Port>& inputs = steps[i].inputs;
      if (OpOf(inputs[1]) == "Enter") std::swap(inputs[0], inputs[1]);
      const int frame = OpOf(inputs[0]) == "Enter" ? steps[inputs[0].step].frame : -1;
      if (frame < 0 || OpOf(inputs[1]) != "NextIteration") continue;
      steps[i].role = Role::kVariable;
      steps[i].needs = {inputs[0].step};
      steps[i].frame = frame;
      steps[i].variable = static_cast<int>(wiring_.frames[frame].variables.size());
      wiring_.frames[frame].variables.push_back(i);
    }
    for (int i = 0; i < std::ssize(steps); ++i) {
      if (!Is(i, "Exit", 1) || !IsLoopSwitch(steps[i].inputs[0].step)) continue;
      const Step& gate = steps[steps[i].inputs[0].step];
      const Step& variable = steps[gate.inputs[0].step];
      if (variable.role != Role::kVariable) continue;
      Frame& frame = wiring_.frames[variable.frame];
      steps[i].role = Role::kLoopResult;
      steps[i].frame = variable.frame;
      steps[i].variable = variable.variable;
      if (frame.first_result >= 0) {
        steps[i].needs.push_back(frame.first_result);
        continue;
      }
      frame.first_result = i;
      frame.condition = gate.inputs[1];
      const std::vector<int>& entering = entries[variable.frame];
      steps[i].needs.insert(steps[i].needs.end(), entering.begin(), entering.end());
    }
  }

  absl::Status AssignLevels() {
    std::vector<Step>& steps = wiring_.steps;
    std::vector<std::vector<int>> needs;
    needs.reserve(steps.size());
    for (const Step& step : steps) needs.push_back(step.needs);
    PHASOR_ASSIGN_OR_RETURN(const std::vector<int> order,
                            DependencyOrder(needs, [&](int i) { return steps[i].node->name(); }));
    context_of_.resize(steps.size());
    int position = 0;
    for (const int i : order) {
      context_of_[i] = PlaceInContext(i);
      steps[i].level = contexts_[context_of_[i]].level;
      steps[i].position = position++;
    }
    return absl::OkStatus();
  }

  // The true side of a conditional's Switch has the context after that of its false side.
  int ContextOf(Port port) const {
    const bool forks = Is(port.step, "Switch", 2) && !IsLoopSwitch(port.step);
    return context_of_[port.step] + (forks && port.index > 0 ? 1 : 0);
  }

  int NewContext(int parent, Port condition = {}, bool taken_if = false) {
    contexts_.push_back({parent, contexts_[parent].level + 1, condition, taken_if});
    return static_cast<int>(contexts_.size()) - 1;
  }

  // Also gives the step its role, if it is part of a well-formed conditional or loop.
  int PlaceInContext(int i) {
    Step& step = wiring_.steps[i];
    if (step.role == Role::kVariable) return ContextOf(step.inputs[0]);
    if (step.role == Role::kLoopResult) return contexts_[ContextOf(step.inputs[0])].parent;
    int innermost = 0;
    const auto consider = [&](Port port) {
      if (contexts_[ContextOf(port)].level > contexts_[innermost].level)
        innermost = ContextOf(port);
    };
    for (const Port input : step.inputs) consider(input);
    for (const int control : step.controls) consider({control});

    if (Is(i, "Merge", 2)) {
      if (contexts_[ContextOf(step.inputs[0])].taken_if) std::swap(step.inputs[0], step.inputs[1]);
      const Context& no = contexts_[ContextOf(step.inputs[0])];
      const Context& yes = contexts_[ContextOf(step.inputs[1])];
      if (no.condition.step >= 0 && !no.taken_if && yes.taken_if && no.level == yes.level) {
        step.role = Role::kJoin;
        step.condition = yes.condition;
      }
      return contexts_[innermost].parent;
    }
    if (Is(i, "Switch", 2) || Is(i, "Enter", 1) || Is(i, "NextIteration", 1) ||
        Is(i, "LoopCond", 1)) {
      step.role = Role::kForward;
    }
    if (Is(i, "Enter", 1)) return NewContext(innermost);
    if (Is(i, "Switch", 2) && !IsLoopSwitch(i)) {
      NewContext(innermost, step.inputs[1], false);
      return NewContext(innermost, step.inputs[1], true) - 1;
    }
    // Other ways out of a branch or a loop are not supported, and are reported outside it.
    const bool leaves = OpOf({i}).ends_with("Merge") || OpOf({i}).ends_with("Exit");
    return leaves ? contexts_[innermost].parent : innermost;
  }

  Wiring wiring_;
  absl::flat_hash_map<std::string_view, int> by_name_;
  std::vector<Context> contexts_ = {Context()};
  std::vector<int> context_of_;  // each step
};

}  // namespace

absl::StatusOr<Wiring> WireGraph(const GraphDef& graph) {
  Wirer wirer;
  PHASOR_RETURN_IF_ERROR(wirer.Connect(graph.node()));
  return std::move(wirer.wiring());
}

absl::StatusOr<Wiring> WireFunction(const FunctionDef& function) {
  Wirer wirer;
  for (const FunctionDef::Argument& argument : function.signature().input_arg()) {
    PHASOR_RETURN_IF_ERROR(wirer.Declare(argument.name(), nullptr));
  }
  PHASOR_RETURN_IF_ERROR(wirer.Connect(function.node_def()));
  absl::flat_hash_map<std::string_view, std::string_view> returned;
  for (const FunctionDef::Entry& entry : function.ret()) returned[entry.key()] = entry.value();
  for (const FunctionDef::Argument& result : function.signature().output_arg()) {
    PHASOR_ASSIGN_OR_RETURN(const Port port, wirer.Find(returned[result.name()]));
    wirer.wiring().results.push_back(port);
  }
  for (const FunctionDef::Entry& entry : function.control_ret()) {
    PHASOR_ASSIGN_OR_RETURN(const Port port, wirer.Find(entry.value()));
    wirer.wiring().effects.push_back(port.step);
  }
  return std::move(wirer.wiring());
}

const AttrValue* FindAttr(const NodeDef& node, std::string_view name) {
  for (const AttrEntry& entry : node.attr()) {
    if (entry.key() == name) return &entry.value();
  }
  return nullptr;
}

}  // namespace phasor::proto::tensorflow
