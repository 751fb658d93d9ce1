#include "phasor/graph/op_def.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace phasor {

std::vector<OperandSpec> ParseOperands(const OpDef& op) {
  std::vector<OperandSpec> specs;
  for (const std::string_view word : absl::StrSplit(op.operands, ' ', absl::SkipEmpty())) {
    OperandSpec& spec = specs.emplace_back(OperandSpec{.name = word});
    spec.is_list = absl::ConsumeSuffix(&spec.name, "...");
    spec.optional = absl::ConsumeSuffix(&spec.name, "?");
    spec.shares_type = absl::ConsumeSuffix(&spec.name, ":T");
  }
  return specs;
}

}  // namespace phasor
