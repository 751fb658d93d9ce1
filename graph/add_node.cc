#include "phasor/graph/add_node.h"

#include <new>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/inference.h"
#include "phasor/graph/lowering.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/source_ops.h"
#include "phasor/graph/status_macros.h"

namespace phasor {
namespace {

using absl::InvalidArgumentError;
using absl::StrCat;

absl::StatusOr<Attributes> CompleteAttributes(const OpDef& op, const Attributes& given) {
  Attributes complete = op.attributes;
  for (const auto& [name, value] : given) {
    const AttrValue* standard = op.attributes.Find(name);
    if (standard == nullptr) {
      return InvalidArgumentError(StrCat("it has no attribute '", absl::CHexEscape(name), "'"));
    }
    if (std::holds_alternative<double>(*standard) && std::holds_alternative<int64_t>(value)) {
      complete.Set(name, static_cast<double>(std::get<int64_t>(value)));
    } else if (standard->index() != value.index()) {
      return InvalidArgumentError(StrCat("the attribute '", name, "' must be ",
                                         AttrKindName(*standard), ", not ", AttrKindName(value)));
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      const Tensor snapshot = tensor->Snapshot();
      PHASOR_RETURN_IF_ERROR(snapshot.status());
      complete.Set(name, snapshot);
    } else {
      if (const auto* shape = std::get_if<TensorShape>(&value))
        PHASOR_RETURN_IF_ERROR(shape->Check());
      complete.Set(name, value);
    }
  }
  return complete;
}

// One spec for each input, once it is certain that the op takes so many.
absl::StatusOr<std::vector<OperandSpec>> MatchOperands(const OpDef& op,
                                                       absl::Span<const Input> inputs) {
  std::vector<OperandSpec> specs = ParseOperands(op);
  if (!specs.empty() && specs.back().is_list) {
    const OperandSpec list = specs.back();
    specs.resize(std::max(inputs.size(), specs.size() - 1), list);
  }
  if (inputs.size() > specs.size()) {
    return InvalidArgumentError(
        StrCat("it takes at most ", specs.size(), " operands, not ", inputs.size()));
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].optional || (i < inputs.size() && !inputs[i].is_omitted())) continue;
    return InvalidArgumentError(StrCat("the operand '", specs[i].name, "' is missing"));
  }
  specs.resize(inputs.size());
  return specs;
}

// The type that literals take among the operands that share one.
DType SharedType(absl::Span<const OperandSpec> specs, absl::Span<const Input> inputs) {
  std::optional<DType> written;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!specs[i].shares_type) continue;
    if (const Output* output = inputs[i].output()) return output->dtype();
    if (const Tensor* tensor = inputs[i].tensor()) return tensor->dtype();
    if (const Literal* literal = inputs[i].literal()) {
      written = WiderLiteralType(written.value_or(literal->dtype()), literal->dtype());
    }
  }
  return written.value_or(DType::kFloat32);
}

absl::StatusOr<Endpoint> Import(const Scope& scope, const Output& output) {
  if (!output.ok()) {
    PHASOR_RETURN_IF_ERROR(output.scope().status());
    return InvalidArgumentError("an operand is an invalid Output");
  }
  const Endpoint endpoint = scope.graph()->Import(output.endpoint());
  if (!endpoint) return InvalidArgumentError(StrCat("'", output.name(), "' is of another graph"));
  return endpoint;
}

absl::Status ConnectInputs(Site site, absl::Span<const Input> inputs, Node& node) {
  PHASOR_ASSIGN_OR_RETURN(const std::vector<OperandSpec> specs, MatchOperands(*node.op, inputs));
  const DType shared = SharedType(specs, inputs);
  node.inputs.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_omitted()) continue;
    if (const Output* output = inputs[i].output()) {
      PHASOR_ASSIGN_OR_RETURN(node.inputs[i], Import(site.scope, *output));
      continue;
    }
    Tensor value;
    if (const Literal* literal = inputs[i].literal()) {
      DType dtype = specs[i].shares_type ? shared : literal->dtype();
      if (IsComplex(literal->dtype())) dtype = ComplexType(dtype);
      PHASOR_ASSIGN_OR_RETURN(value, literal->ToTensor(dtype));
      value = std::move(value).Freeze();
    } else {
      value = *inputs[i].tensor();
      PHASOR_RETURN_IF_ERROR(value.status());
    }
    const Scope unnamed = site.scope.WithOpName("").WithNoControlDependencies();
    node.inputs[i] =
        AddNode({unnamed, site.location}, ConstOp(), {}, {{"value", value}}).endpoint();
    if (!node.inputs[i]) return site.scope.status();
  }
  while (!node.inputs.empty() && !node.inputs.back()) node.inputs.pop_back();
  return absl::OkStatus();
}

// Knows the values that are constants already, and notes when it is asked for another.
class LiteralOracle final : public Oracle {
 public:
  absl::StatusOr<Tensor> Evaluate(ir::Value value) override {
    if (std::optional<Tensor> constant = ir::ConstantOf(value)) return *std::move(constant);
    stumped_ = true;
    return absl::UnavailableError("the value is unknown until the graph runs");
  }
  bool stumped() const { return stumped_; }

 private:
  bool stumped_ = false;
};

// Lowers the node for its results' types. False if that must wait for a run.
absl::StatusOr<bool> TypeByLowering(Node& node) {
  if (node.op->lowers_late) return false;
  ir::Builder builder;
  ir::Values operands;
  for (const Endpoint input : node.inputs) {
    if (!input) {
      operands.emplace_back();
    } else if (input.node->literal != nullptr) {
      operands.push_back(builder.Constant(*input.node->literal));
    } else if (input.type().shape.IsFullyKnown()) {
      operands.push_back(builder.Parameter(input.type().dtype, input.type().shape.dims()));
    } else {
      return false;
    }
  }
  LiteralOracle oracle;
  const ir::Values results = LowerNode(node, operands, builder, oracle);
  if (oracle.stumped()) return false;
  PHASOR_RETURN_IF_ERROR(builder.status());
  for (const ir::Value result : results) node.outputs.push_back({result.dtype(), result.dims()});
  if (results.size() == 1 && ir::ConstantOf(results[0])) {
    node.literal = std::make_unique<Tensor>(*oracle.Evaluate(results[0]));
  }
  return true;
}

size_t RoughBytes(const Node& node) {
  constexpr size_t kForTablesAndImporters = 512;
  return kForTablesAndImporters + sizeof(Node) + node.name.size() +
         node.outputs.size() * sizeof(TensorType) +
         (node.inputs.size() + node.control_inputs.size()) * sizeof(Endpoint) +
         (node.attributes.end() - node.attributes.begin()) * sizeof(Attribute);
}

absl::Status Complete(Site site, absl::Span<const Input> inputs, const Attributes& attributes,
                      Node& node) {
  PHASOR_RETURN_IF_ERROR(ConnectInputs(site, inputs, node));
  PHASOR_ASSIGN_OR_RETURN(node.attributes, CompleteAttributes(*node.op, attributes));
  PHASOR_ASSIGN_OR_RETURN(const bool typed, TypeByLowering(node));
  if (!typed) {
    Inference inference(node);
    node.outputs = node.op->infer(inference);
    PHASOR_RETURN_IF_ERROR(inference.status());
    for (const TensorType& type : node.outputs) PHASOR_RETURN_IF_ERROR(type.shape.Check());
  }
  if (node.outputs.empty()) return InvalidArgumentError("it has no results");
  return CheckRoomFor(RoughBytes(node), "the graph");
}

std::string OperandTypes(const Node& node) {
  std::string text;
  for (const Endpoint input : node.inputs) {
    if (input)
      absl::StrAppend(&text, text.empty() ? "" : ", ", input.type().dtype, input.type().shape);
  }
  return text;
}

}  // namespace

Output AddNode(Site site, const OpDef& op, absl::Span<const Input> inputs,
               const Attributes& attributes) try {
  const Scope& scope = site.scope;
  if (!scope.ok()) return {scope, {}};
  Node node{.name = scope.NameFor(op.name),
            .op = &op,
            .control_inputs = {scope.control_inputs().begin(), scope.control_inputs().end()},
            .location = site.location};
  if (const absl::Status status = Complete(site, inputs, attributes, node); !status.ok()) {
    scope.UpdateStatus(
        {status.code(), StrCat(DescribeNode(node, OperandTypes(node)), ": ", status.message())});
    return {scope, {}};
  }
  const Node* added = scope.graph()->Add(std::move(node));
  if (added->id < kMaxNodes) return {scope, {added}};
  scope.UpdateStatus(
      absl::ResourceExhaustedError(StrCat("the graph is past the limit of ", kMaxNodes, " nodes")));
  return {scope, {}};
} catch (const std::bad_alloc&) {
  site.scope.UpdateStatus(absl::ResourceExhaustedError("out of memory for the graph"));
  return {site.scope, {}};
}

FinishedBody FinishBody(const Scope& outer, const Scope& body, absl::Span<const Output> inputs,
                        absl::Span<const Output> outputs) {
  auto subgraph = std::make_shared<Subgraph>(Subgraph{.graph = body.graph()});
  for (const Output& input : inputs) {
    if (!input.ok() || input.node()->graph != body.graph().get() ||
        input.node()->op != &PlaceholderOp()) {
      outer.UpdateStatus(InvalidArgumentError("the inputs of a body must be its Placeholders"));
    }
    subgraph->inputs.push_back(input.endpoint());
  }
  for (const Output& output : outputs) {
    const absl::StatusOr<Endpoint> endpoint = Import(body, output);
    outer.UpdateStatus(endpoint.status());
    subgraph->outputs.push_back(endpoint.value_or(Endpoint()));
  }
  if (!outer.ok()) return {};
  OutputList captured;
  for (const auto& [inner, source] : body.graph()->captures()) {
    subgraph->captures.push_back(inner);
    captured.emplace_back(outer, source);
  }
  return {std::move(subgraph), std::move(captured)};
}

}  // namespace phasor
