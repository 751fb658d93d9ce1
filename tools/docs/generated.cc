#include "phasor/tools/docs/generated.h"

#include <memory>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "phasor/ops/op_table.h"
#include "phasor/proto/onnx/importer.h"
#include "phasor/proto/tensorflow/import.h"

namespace phasor {
namespace {

using absl::StrAppend;
using absl::StrCat;

// Empty for a tensor or a subgraph, which have no default.
std::string DefaultText(const AttrValue& standard) {
  return std::visit(
      absl::Overload{[](const Tensor&) { return std::string(); },
                     [](const std::shared_ptr<const Subgraph>&) { return std::string(); },
                     [](bool value) { return std::string(value ? "=true" : "=false"); },
                     [](const std::string& value) { return StrCat("=\"", value, "\""); },
                     []<typename T>(const std::vector<T>& list) {
                       return StrCat("=[", absl::StrJoin(list, ","), "]");
                     },
                     [](const auto& value) { return StrCat("=", value); }},
      standard);
}

std::string OpRow(const OpDef& op) {
  std::string operands;
  for (const OperandSpec& operand : ParseOperands(op)) {
    StrAppend(&operands, " `", operand.name, operand.optional ? "?" : "",
              operand.is_list ? "..." : "", "`");
  }
  std::string attributes;
  for (const auto& [name, standard] : op.attributes) {
    StrAppend(&attributes, " `", name, DefaultText(standard), "`");
  }
  const std::string summary =
      absl::StrReplaceAll(op.summary, {{"|", "\\|"}, {"*", "\\*"}, {"<", "\\<"}});
  return StrCat("| ", op.name, " |", operands, " |", attributes, " | ", summary, " |\n");
}

std::string OpReference() {
  std::string text;
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    StrAppend(&text, "\n## ", family.title,
              "\n\n| Op | Operands | Attributes | What it gives |\n|---|---|---|---|\n");
    for (const OpDef* op : family.ops) text += OpRow(*op);
  }
  return text;
}

std::string NameList(const std::vector<std::string_view>& names) {
  constexpr size_t kColumns = 100;
  std::string text = StrCat("\nThese ", names.size(), " ops are translated:\n");
  size_t column = kColumns;
  for (const std::string_view& name : names) {
    const std::string entry = StrCat(name, &name == &names.back() ? "." : ",");
    const bool fits = column + 1 + entry.size() <= kColumns;
    StrAppend(&text, fits ? " " : "\n", entry);
    column = entry.size() + (fits ? column + 1 : 0);
  }
  return text + "\n";
}

absl::StatusOr<std::string> Part(std::string_view name) {
  if (name == "ops") return OpReference();
  if (name == "onnx") return NameList(onnx::SupportedOps());
  if (name == "tensorflow") return NameList(proto::tensorflow::SupportedOps());
  return absl::NotFoundError(StrCat("there is no generated part named '", name, "'"));
}

}  // namespace

absl::StatusOr<std::string> Regenerate(std::string_view page) {
  constexpr std::string_view kOpen = "<!-- generated: ";
  constexpr std::string_view kClose = " -->\n";
  std::string fresh;
  for (size_t open = page.find(kOpen); open != page.npos; open = page.find(kOpen)) {
    const size_t name = open + kOpen.size();
    const size_t close = page.find(kClose, name);
    const size_t end = page.find("<!-- end -->", close);
    if (end == page.npos) return absl::InvalidArgumentError("a generated part has no end");
    const absl::StatusOr<std::string> part = Part(page.substr(name, close - name));
    if (!part.ok()) return part.status();
    StrAppend(&fresh, page.substr(0, close + kClose.size()), *part, "\n");
    page.remove_prefix(end);
  }
  if (fresh.empty()) return absl::InvalidArgumentError("the page has no generated part");
  return StrCat(fresh, page);
}

}  // namespace phasor
