#include "phasor/graph/lowering.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"

namespace phasor {
namespace {

std::string_view OperandName(const Node& node, int operand) {
  const std::vector<OperandSpec> specs = ParseOperands(*node.op);
  return specs[std::min<size_t>(operand, specs.size() - 1)].name;
}

std::string OperandTypes(absl::Span<const ir::Value> operands) {
  std::string text;
  for (const ir::Value operand : operands) {
    if (!operand.exists()) continue;
    absl::StrAppend(&text, text.empty() ? "" : ", ", operand.dtype(), DimsString(operand.dims()));
  }
  return text;
}

// Lowers the part of a graph between some bound values and some targets.
class GraphLowering {
 public:
  GraphLowering(absl::Span<const std::pair<Endpoint, ir::Value>> bound, ir::Builder& builder,
                Oracle& oracle)
      : bound_(bound), builder_(builder), oracle_(oracle) {
    for (const auto& [endpoint, value] : bound) slots_[endpoint].value = value;
  }

  ir::Values Run(absl::Span<const Endpoint> targets) {
    FindNeededNodes(targets);
    for (const auto& [endpoint, value] : bound_) {
      oracle_.CountUses(value, slots_[endpoint].uses);
      // A body's control input may stand for a node outside it.
      if (controls_.contains(endpoint.node)) builder_.KeepEffect(value);
    }
    for (size_t i = 0; i < needed_.size() && builder_.ok(); ++i) Lower(*needed_[i]);
    ir::Values results;
    for (const Endpoint target : targets) {
      results.push_back(builder_.ok() ? slots_[target].value : builder_.Fail(builder_.status()));
    }
    return results;
  }

 private:
  struct Slot {
    ir::Value value;
    int uses = 0;
  };

  void FindNeededNodes(absl::Span<const Endpoint> targets) {
    absl::flat_hash_set<const Node*> seen;
    const auto use = [&](Endpoint endpoint) {
      Slot& slot = slots_[endpoint];
      ++slot.uses;
      if (!slot.value.exists() && seen.insert(endpoint.node).second)
        needed_.push_back(endpoint.node);
    };
    for (const Endpoint target : targets) use(target);
    for (size_t next = 0; next < needed_.size(); ++next) {
      const Node* node = needed_[next];
      for (const Endpoint input : node->inputs) {
        if (input) use(input);
      }
      for (const Node* control : node->control_inputs) {
        use({control});
        controls_.insert(control);
      }
    }
    std::sort(needed_.begin(), needed_.end(),
              [](const Node* a, const Node* b) { return a->id < b->id; });
  }

  void Lower(const Node& node) {
    ir::Values operands;
    for (const Endpoint input : node.inputs) {
      operands.push_back(input ? slots_[input].value : ir::Value());
    }
    const ir::Values results = LowerNode(node, operands, builder_, oracle_);
    if (builder_.ok() && results.size() != node.outputs.size()) {
      builder_.Fail("it gives ", results.size(), " results, but was built with ",
                    node.outputs.size());
    }
    for (size_t i = 0; builder_.ok() && i < results.size(); ++i) {
      if (results[i].dtype() != node.outputs[i].dtype) {
        builder_.Fail("it gives ", results[i].dtype(), ", but was built to give ",
                      node.outputs[i].dtype);
      }
      if (controls_.contains(&node)) builder_.KeepEffect(results[i]);
      const auto slot = slots_.find(Endpoint{&node, static_cast<int>(i)});
      if (slot == slots_.end() || slot->second.value.exists()) continue;
      slot->second.value = results[i];
      oracle_.CountUses(results[i], slot->second.uses);
    }
    if (!builder_.ok()) return builder_.ExplainError(DescribeNode(node, OperandTypes(operands)));
    for (const ir::Value operand : operands) {
      if (operand.exists()) oracle_.CountUses(operand, -1);
    }
  }

  absl::Span<const std::pair<Endpoint, ir::Value>> bound_;
  ir::Builder& builder_;
  Oracle& oracle_;
  absl::flat_hash_map<Endpoint, Slot> slots_;
  absl::flat_hash_set<const Node*> controls_;
  std::vector<const Node*> needed_;
};

}  // namespace

int Lowering::Choice(std::string_view name, absl::Span<const std::string_view> choices) {
  const auto& text = attr<std::string>(name);
  const auto* found = std::find(choices.begin(), choices.end(), text);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  Fail(name, " must be one of ", absl::StrJoin(choices, ", "), ", not '", absl::CHexEscape(text),
       "'");
  return 0;
}

Tensor Lowering::Known(ir::Value value) {
  if (!ok()) return {};
  absl::StatusOr<Tensor> tensor = oracle_.Evaluate(value);
  if (tensor.ok()) return *std::move(tensor);
  builder_.Fail(tensor.status());
  return {};
}

Dims Lowering::Ints(int operand) {
  if (!has(operand) || operands_[operand].num_elements() == 0) return {};
  // Lists that decide shapes are short. This is room for a split into very many parts.
  constexpr int64_t kLongestList = 1 << 20;
  const ir::Value list = operands_[operand];
  if (!IsInteger(list.dtype())) {
    Fail(OperandName(node_, operand), " must be integers, not ", list.dtype());
  } else if (list.num_elements() > kLongestList) {
    Fail(OperandName(node_, operand), " is past the limit of ", kLongestList, " elements");
  }
  return IntsOf(Known(list));
}

int64_t Lowering::Int(int operand, int64_t omitted) {
  if (has(operand) && operands_[operand].num_elements() != 1) {
    Fail(OperandName(node_, operand), " must be one integer");
  }
  const Dims values = Ints(operand);
  return values.empty() ? omitted : values[0];
}

int Lowering::Axis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  Fail("axis ", axis, " is out of range for rank ", rank);
  return 0;
}

Dims Lowering::Axes(DimSpan axes, int rank) {
  Dims resolved;
  for (const int64_t given : axes) {
    const int axis = Axis(given, rank);
    if (std::count(resolved.begin(), resolved.end(), axis) > 0) Fail("axis ", axis, " is repeated");
    if (!ok()) return {};
    resolved.push_back(axis);
  }
  return resolved;
}

ir::Values Lowering::Inline(const Subgraph& subgraph, absl::Span<const ir::Value> arguments,
                            ir::Builder& builder) {
  const size_t num_inputs = subgraph.inputs.size();
  const size_t expected = num_inputs + subgraph.captures.size();
  if (arguments.size() != expected) {
    Fail("its subgraph takes ", expected, " values, not ", arguments.size());
  }
  std::vector<std::pair<Endpoint, ir::Value>> bound;
  for (size_t i = 0; ok() && i < expected; ++i) {
    const Endpoint input = i < num_inputs ? subgraph.inputs[i] : subgraph.captures[i - num_inputs];
    bound.emplace_back(input, builder.Capture(arguments[i]));
    if (arguments[i].dtype() != input.type().dtype) {
      Fail("its subgraph takes ", input.type().dtype, ", not ", arguments[i].dtype());
    }
  }
  return LowerGraph(bound, subgraph.outputs, builder, oracle_);
}

ir::Values LowerNode(const Node& node, absl::Span<const ir::Value> operands, ir::Builder& builder,
                     Oracle& oracle) {
  const Node* outer_origin = builder.SetOrigin(&node);
  ir::Values given = operands;
  // The first floating operand decides, so that wider parameters do not widen the result.
  const auto leading = std::find_if(given.begin(), given.end(), [](ir::Value value) {
    return value.exists() && IsFloat(value.dtype());
  });
  const DType stored = leading == given.end() ? DType::kFloat32 : leading->dtype();
  if (node.op->widens_halves) {
    for (ir::Value& value : given) value = ir::Widen(value);
  }
  Lowering lowering(node, given, builder, oracle);
  ir::Values results = node.op->lower(lowering);
  if (node.op->widens_halves && IsHalf(stored)) {
    for (ir::Value& value : results) {
      if (value.exists() && value.dtype() == DType::kFloat32) value = ir::Cast(value, stored);
    }
  }
  builder.SetOrigin(outer_origin);
  return results;
}

ir::Values LowerGraph(absl::Span<const std::pair<Endpoint, ir::Value>> bound,
                      absl::Span<const Endpoint> targets, ir::Builder& builder, Oracle& oracle) {
  return GraphLowering(bound, builder, oracle).Run(targets);
}

}  // namespace phasor
