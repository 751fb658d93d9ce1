// Prints the module phasor.ops: a typed Python function for each op of the table.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "phasor/ops/op_table.h"

namespace phasor {
namespace {

using absl::StrCat;

constexpr std::string_view kPreamble =
    R"("""The ops. Each adds a node to a scope, and gives its first result: see Output.outputs.

Written from the op table by write_ops.cc.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from phasor import _core
from phasor._core import Const as Const
from phasor._core import If as If
from phasor._core import Inline as Inline
from phasor._core import Loop as Loop
from phasor._core import Output, Scope
from phasor._core import Scan as Scan

Input = Output | ArrayLike
)";

// Ops that _core defines, or that only C++ can build.
constexpr std::string_view kLeftOut[] = {"Const",   "If",     "Loop",  "Scan",
                                         "Capture", "Custom", "Opaque"};

std::string Quoted(std::string_view text) {
  return StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string Float(double value) {
  // A NaN or an infinity has no literal.
  if (!std::isfinite(value)) return StrCat("float(\"", value, "\")");
  const std::string brief = StrCat(value);
  return std::stod(brief) == value ? brief : absl::StrFormat("%.17g", value);
}

// An attribute's annotation and default, if Python can give it.
struct Declaration {
  using Text = std::optional<std::string>;
  Text operator()(bool value) const { return value ? "bool = True" : "bool = False"; }
  Text operator()(int64_t value) const { return StrCat("int = ", value); }
  Text operator()(double value) const { return StrCat("float = ", Float(value)); }
  Text operator()(const std::string& value) const { return StrCat("str = ", Quoted(value)); }
  Text operator()(DType value) const { return StrCat("DTypeLike = ", Quoted(DTypeName(value))); }
  Text operator()(const TensorShape& value) const {
    return StrCat("Sequence[int | None] | None = ",
                  value.has_rank() ? DimsString(value.dims()) : "None");
  }
  Text operator()(const std::vector<int64_t>& values) const {
    return StrCat("Sequence[int] = ", DimsString(values));
  }
  Text operator()(const std::vector<double>& values) const {
    const auto append = [](std::string* out, double value) { out->append(Float(value)); };
    return StrCat("Sequence[float] = [", absl::StrJoin(values, ", ", append), "]");
  }
  template <typename T>
  Text operator()(const T& /*value*/) const {
    return std::nullopt;
  }
};

std::optional<std::string> Function(const OpDef& op) {
  std::vector<std::string> parameters;
  std::vector<std::string> operands;
  const std::vector<OperandSpec> specs = ParseOperands(op);
  for (auto spec = specs.begin(); spec != specs.end(); ++spec) {
    operands.push_back(StrCat(spec->is_list ? "*" : "", spec->name));
    if (spec->is_list) {
      // First, as in C++: Concat(scope, values, axis).
      parameters.insert(parameters.begin(), StrCat(spec->name, ": Sequence[Input]"));
      continue;
    }
    const bool rest_optional =
        std::all_of(spec, specs.end(), [](const OperandSpec& later) { return later.optional; });
    parameters.push_back(StrCat(spec->name, ": Input", spec->optional ? " | None" : "",
                                rest_optional ? " = None" : ""));
  }
  std::vector<std::string> attributes;
  for (const auto& [name, standard] : op.attributes) {
    const std::optional<std::string> declaration = std::visit(Declaration(), standard);
    if (!declaration) return std::nullopt;
    attributes.push_back(name);
    parameters.push_back(StrCat(name, ": ", *declaration));
  }
  parameters.insert(parameters.begin(), "scope: Scope");
  return absl::StrFormat(
      "\n\ndef %s(%s, *, name: str | None = None) -> Output:\n    %s\n"
      "    return _core.build(scope, %s, [%s], [%s], name)\n",
      op.name, absl::StrJoin(parameters, ", "), Quoted(op.summary), Quoted(op.name),
      absl::StrJoin(operands, ", "), absl::StrJoin(attributes, ", "));
}

int WriteOps() {
  absl::PrintF("%s", kPreamble);
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    for (const OpDef* op : family.ops) {
      if (absl::c_linear_search(kLeftOut, op->name)) continue;
      const std::optional<std::string> function = Function(*op);
      if (!function) {
        absl::FPrintF(stderr, "%s has an attribute that Python cannot give\n", op->name);
        return 1;
      }
      absl::PrintF("%s", *function);
    }
  }
  return 0;
}

}  // namespace
}  // namespace phasor

int main() { return phasor::WriteOps(); }
