#include "phasor/ops/op.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/ops/op_table.h"

namespace phasor::ops {

Output Build(Site site, std::string_view op, absl::Span<const Input> inputs,
             const Attributes& attributes) {
  if (const OpDef* definition = FindOp(op)) return AddNode(site, *definition, inputs, attributes);
  site.scope.UpdateStatus(
      absl::NotFoundError(absl::StrCat("there is no op named '", absl::CHexEscape(op), "'")));
  return {site.scope, {}};
}

Output Build(Site site, std::string_view op, absl::Span<const Input> inputs, const InputList& list,
             const Attributes& attributes) {
  std::vector<Input> all(inputs.begin(), inputs.end());
  all.insert(all.end(), list.begin(), list.end());
  return Build(site, op, all, attributes);
}

}  // namespace phasor::ops
