#include "phasor/graph/node.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace phasor {

std::string Endpoint::name() const {
  if (node == nullptr) return "";
  return index == 0 ? node->name : absl::StrCat(node->name, ":", index);
}

std::string DescribeNode(const Node& node, std::string_view operands) {
  std::string text = absl::StrCat(node.op->name, " '", absl::Utf8SafeCHexEscape(node.name), "'");
  // A long list of operands would bury the cause that follows it.
  constexpr size_t kLongestList = 200;
  if (operands.size() > kLongestList) {
    absl::StrAppend(&text, " of ", operands.substr(0, operands.rfind(", ", kLongestList)), ", ...");
  } else if (!operands.empty()) {
    absl::StrAppend(&text, " of ", operands);
  }
  if (node.location.file != nullptr) {
    absl::StrAppend(&text, " at ", node.location.file, ":", node.location.line);
  }
  return text;
}

}  // namespace phasor
