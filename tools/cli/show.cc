#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/tools/cli/commands.h"
#include "phasor/tools/cli/request.h"
#include "phasor/tools/cli/text.h"

namespace phasor::cli {
namespace {

// Those in the bodies of Ifs and Loops too.
std::vector<const Node*> AllNodes(const Scope& model) {
  std::vector<const Node*> nodes = model.graph()->nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Attribute& attribute : nodes[i]->attributes) {
      const auto* body = std::get_if<std::shared_ptr<const Subgraph>>(&attribute.value);
      if (body == nullptr || *body == nullptr) continue;
      for (const Node* node : (*body)->graph->nodes()) nodes.push_back(node);
    }
  }
  return nodes;
}

void PrintValues(std::string_view heading, const OutputList& values) {
  absl::PrintF("%s\n", heading);
  for (const Output& value : values) absl::PrintF("  %s\n", Printable(value.ToString()));
}

void PrintSummary(const Scope& model) {
  PrintValues("inputs", model.inputs());
  PrintValues("outputs", model.outputs());
  const std::vector<const Node*> nodes = AllNodes(model);
  std::map<std::string_view, int64_t> counts;
  for (const Node* node : nodes) ++counts[node->op->name];
  absl::PrintF("ops, in %d nodes\n", nodes.size());
  for (const auto& [op, count] : counts) absl::PrintF("  %-24s %6d\n", Printable(op), count);
  const std::vector<std::string> unsupported = ops::ListUnsupported(model);
  if (!unsupported.empty()) absl::PrintF("unsupported, which fails only a run that needs them\n");
  for (const std::string& line : unsupported) absl::PrintF("  %s\n", Printable(line));
}

void PrintDot(const Scope& model) {
  absl::PrintF("digraph {\n  node [shape=box, style=rounded];\n");
  for (const Node* node : model.graph()->nodes()) {
    std::string label = absl::StrCat(DotEscape(node->name), "\\n", DotEscape(node->op->name));
    for (const TensorType& type : node->outputs) {
      absl::StrAppend(&label, " ", type.dtype, type.shape);
    }
    absl::PrintF("  n%d [label=\"%s\"];\n", node->id, label);
    for (const Endpoint& input : node->inputs) {
      if (!input) continue;
      absl::PrintF("  n%d -> n%d%s;\n", input.node->id, node->id,
                   input.index > 0 ? absl::StrCat(" [taillabel=", input.index, "]") : "");
    }
    for (const Node* control : node->control_inputs) {
      absl::PrintF("  n%d -> n%d [style=dashed];\n", control->id, node->id);
    }
  }
  for (const Output& output : model.outputs()) {
    absl::PrintF("  n%d [peripheries=2];\n", output.node()->id);
  }
  absl::PrintF("}\n");
}

// The plan's own line breaks stay, but not those within a name.
void PrintPlanText(const Scope& model, const std::string& plan) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const Node* node : AllNodes(model)) {
    if (node->name.find('\n') == std::string::npos) continue;
    names.emplace_back(node->name, Printable(node->name));
  }
  const std::string text = absl::StrReplaceAll(plan, names);
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    absl::PrintF("  %s\n", Printable(line));
  }
}

absl::Status PrintPlan(const Scope& model, const Arguments& arguments) {
  PHASOR_ASSIGN_OR_RETURN(const Request request, Request::Make(model, arguments));
  std::vector<FeedShape> shapes = request.shapes();
  for (const Output& input : model.inputs()) {
    const auto is_input = [&](const Feed& feed) { return feed.port.output == input; };
    if (!input.shape().has_rank() ||
        std::any_of(request.feeds.begin(), request.feeds.end(), is_input)) {
      continue;
    }
    Dims dims = input.shape().dims();
    std::replace(dims.begin(), dims.end(), kUnknownSize, int64_t{1});
    shapes.push_back({input, dims});
  }
  const bool all_given = shapes.size() == request.feeds.size();

  absl::PrintF("plan");
  for (const FeedShape& shape : shapes) {
    absl::PrintF("%s %s%s", &shape == shapes.data() ? " for" : ",",
                 Printable(shape.port.output.name()), DimsString(shape.dims));
  }
  absl::PrintF("\n");
  const Session session(model, arguments.session_options());
  absl::StatusOr<Callable> callable = session.Prepare(shapes, request.fetches);
  if (!callable.ok()) {
    return absl::Status(callable.status().code(),
                        absl::StrCat(callable.status().message(),
                                     "; --input NAME=FILE.npy gives an input its shape"));
  }
  // Where the values that are fed decide the plan, only a run makes it.
  const absl::Span<const TensorType> results = callable->output_types();
  if (all_given && !results.empty() && !results[0].shape.has_rank()) {
    PHASOR_RETURN_IF_ERROR(callable->Run(request.inputs()).status());
  }
  PrintPlanText(model, callable->Describe());
  return absl::OkStatus();
}

}  // namespace

absl::Status Show(const Arguments& arguments) {
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  if (arguments.dot) {
    PrintDot(model);
    return absl::OkStatus();
  }
  PrintSummary(model);
  return arguments.plan ? PrintPlan(model, arguments) : absl::OkStatus();
}

}  // namespace phasor::cli
