#include "phasor/ops/graph_ops.h"

#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/inference.h"
#include "phasor/graph/lowering.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/families.h"

namespace phasor::ops {
namespace {

// The copy of each value that has one.
using Copies = absl::flat_hash_map<Endpoint, Output>;

bool CouldBeEqual(const TensorShape& a, const TensorShape& b) {
  if (!a.has_rank() || !b.has_rank()) return true;
  return std::equal(
      a.dims().begin(), a.dims().end(), b.dims().begin(), b.dims().end(),
      [](int64_t x, int64_t y) { return x == y || x == kUnknownSize || y == kUnknownSize; });
}

absl::StatusOr<Copies> Bind(const Scope& graph, absl::Span<const Binding> bindings) {
  Copies copies;
  for (const auto& [name, value] : bindings) {
    PHASOR_ASSIGN_OR_RETURN(const Output bound, graph.Find(name));
    if (!value.ok() || value.dtype() != bound.dtype() ||
        !CouldBeEqual(value.shape(), bound.shape())) {
      return absl::InvalidArgumentError(absl::StrCat(value, " cannot be bound to ", bound));
    }
    if (!copies.emplace(bound.endpoint(), value).second) {
      return absl::InvalidArgumentError(absl::StrCat(bound, " is bound twice"));
    }
  }
  return copies;
}

void CopyNode(Site site, const Node& node, Copies& copies) {
  std::vector<Input> inputs;
  inputs.reserve(node.inputs.size());
  for (const Endpoint input : node.inputs) {
    inputs.push_back(input ? Input(copies[input]) : Input(std::nullopt));
  }
  std::vector<Operation> controls;
  controls.reserve(node.control_inputs.size());
  for (const Node* control : node.control_inputs) controls.emplace_back(copies[Endpoint{control}]);
  const Scope scope = site.scope.WithControlDependencies(controls).WithOpName(node.name);
  const Operation copy = AddNode({scope, site.location}, *node.op, inputs, node.attributes);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const int index = static_cast<int>(i);
    copies.emplace(Endpoint{&node, index}, Output(site.scope, copy.output(index).endpoint()));
  }
}

absl::StatusOr<OutputList> Copy(Site site, const Scope& graph, absl::Span<const Binding> bindings,
                                absl::Span<const std::string> fetches) {
  PHASOR_RETURN_IF_ERROR(graph.status());
  PHASOR_ASSIGN_OR_RETURN(Copies copies, Bind(graph, bindings));
  OutputList results = fetches.empty() ? graph.outputs() : OutputList();
  for (const std::string& name : fetches) {
    PHASOR_ASSIGN_OR_RETURN(results.emplace_back(), graph.Find(name));
  }
  const std::vector<const Node*> nodes = graph.graph()->nodes();
  std::vector<bool> needed(nodes.size());
  const auto need = [&](Endpoint value) {
    if (value && !copies.contains(value)) needed[value.node->id] = true;
  };
  for (const Output& result : results) need(result.endpoint());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!needed[(*node)->id]) continue;
    for (const Endpoint input : (*node)->inputs) need(input);
    for (const Node* control : (*node)->control_inputs) need({control});
  }
  for (const Node* node : nodes) {
    if (needed[node->id]) CopyNode(site, *node, copies);
  }
  for (Output& result : results) result = copies[result.endpoint()];
  return results;
}

std::string Printable(std::string_view text) {
  return absl::StrReplaceAll(absl::Utf8SafeCHexEscape(text), {{"\\'", "'"}});
}

void AppendUnsupported(const Graph& graph, std::vector<std::string>& lines) {
  for (const Node* node : graph.nodes()) {
    const auto& reason = node->attributes.Get<std::string>("reason");
    if (node->op->name == "Opaque" && !reason.empty()) {
      lines.push_back(Printable(absl::StrCat("'", node->name, "': ", reason)));
    }
    for (const Attribute& attribute : node->attributes) {
      const auto* body = std::get_if<std::shared_ptr<const Subgraph>>(&attribute.value);
      if (body != nullptr && *body != nullptr) AppendUnsupported(*(*body)->graph, lines);
    }
  }
}

ir::Values LowerOpaque(Lowering& op) {
  const Graph* root = op.node().graph;
  std::shared_ptr<const Graph> keep_alive;
  while (std::shared_ptr<const Graph> parent = root->parent()) root = (keep_alive = parent).get();
  std::vector<std::string> lines;
  AppendUnsupported(*root, lines);
  return op.builder().Fail(absl::UnimplementedError(
      absl::StrCat("the run needs this node, which is not supported. All such nodes:\n  ",
                   absl::StrJoin(lines, "\n  "))));
}

}  // namespace

OutputList Inline(Site site, const Scope& graph, absl::Span<const Binding> bindings,
                  absl::Span<const std::string> fetches) {
  absl::StatusOr<OutputList> results = Copy(site, graph, bindings, fetches);
  if (results.ok()) return *std::move(results);
  site.scope.UpdateStatus({results.status().code(),
                           absl::StrCat("Inline at ", site.location.file, ":", site.location.line,
                                        ": ", results.status().message())});
  return OutputList(fetches.empty() ? graph.outputs().size() : fetches.size(), {site.scope, {}});
}

Opaque::Opaque(Site site, const InputList& inputs, const std::vector<DType>& dtypes,
               const std::string& reason)
    : Op(Build(site, "Opaque", inputs, {{"dtypes", dtypes}, {"reason", reason}})) {}

std::vector<std::string> ListUnsupported(const Scope& graph) {
  std::vector<std::string> lines;
  AppendUnsupported(*graph.graph(), lines);
  return lines;
}

OpDefs GraphOps() {
  return {
      {.name = "Opaque",
       .operands = "inputs...",
       .attributes = {{"dtypes", std::vector<DType>()}, {"reason", ""}},
       .summary = "What an importer could not translate. It fails only a run that needs it.",
       .lower = LowerOpaque,
       .infer = [](Inference& op) -> TensorTypes {
         TensorTypes types;
         for (const DType dtype : op.attr<std::vector<DType>>("dtypes")) types.push_back({dtype});
         return types;
       },
       .lowers_late = true},
  };
}

}  // namespace phasor::ops
