#include <map>
#include <type_traits>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "phasor/tests/random/random_graph.h"

namespace phasor::testing {
namespace {

std::string Describe(std::vector<Endpoint> wanted, const std::string& indent);

bool IsConst(const Node& node) { return node.op->name == "Const"; }

std::string OperandString(Endpoint operand) {
  if (!operand) return "-";
  return IsConst(*operand.node) ? operand.node->literal->ToString() : operand.name();
}

std::string AttributeString(const AttrValue& attribute, const std::string& indent) {
  const auto print = [&]<typename T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, std::shared_ptr<const Subgraph>>) {
      std::string text =
          absl::StrCat("{\n", Describe(value->outputs, indent + "  "), indent, "  ->");
      for (const Endpoint output : value->outputs) text += " " + OperandString(output);
      return text + "}";
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return value.ToString();
    } else if constexpr (requires { value.capacity(); } && !std::is_same_v<T, std::string>) {
      return absl::StrCat("[", absl::StrJoin(value, ","), "]");
    } else {
      return absl::StrCat(value);
    }
  };
  return std::visit(print, attribute);
}

std::string Describe(std::vector<Endpoint> wanted, const std::string& indent) {
  std::map<int64_t, const Node*> nodes;
  while (!wanted.empty()) {
    const Node* node = wanted.back().node;
    wanted.pop_back();
    if (node == nullptr || IsConst(*node) || !nodes.emplace(node->id, node).second) continue;
    wanted.insert(wanted.end(), node->inputs.begin(), node->inputs.end());
  }
  std::string text;
  for (const auto& [id, node] : nodes) {
    std::vector<std::string> arguments;
    for (const Endpoint input : node->inputs) arguments.push_back(OperandString(input));
    for (const auto& [name, value] : node->attributes) {
      if (node->inputs.empty()) break;  // they only repeat its type
      arguments.push_back(absl::StrCat(name, "=", AttributeString(value, indent)));
    }
    absl::StrAppend(&text, indent, node->name, ": ", node->outputs[0].dtype, node->outputs[0].shape,
                    " = ", node->op->name, "(", absl::StrJoin(arguments, ", "), ")\n");
  }
  return text;
}

}  // namespace

std::string DescribeGraph(const OutputList& fetches) {
  std::vector<Endpoint> wanted;
  for (const Output& fetch : fetches) wanted.push_back(fetch.endpoint());
  return Describe(wanted, "  ");
}

}  // namespace phasor::testing
