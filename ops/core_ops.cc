#include "phasor/ops/core_ops.h"

#include "absl/strings/escaping.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

Output BuildConst(Site site, const Input& value, std::optional<DType> dtype) {
  absl::StatusOr<Tensor> tensor = absl::InvalidArgumentError(
      dtype ? "only a literal can be given a type; use Cast" : "it takes a literal or a Tensor");
  if (const Literal* literal = value.literal()) {
    const DType written = literal->dtype();
    if (IsComplex(dtype.value_or(written)) || !IsComplex(written)) {
      tensor = literal->ToTensor(dtype.value_or(written));
    } else {
      tensor = absl::InvalidArgumentError("a complex literal needs a complex type");
    }
  } else if (value.tensor() != nullptr && (!dtype || dtype == value.tensor()->dtype())) {
    tensor = *value.tensor();
  }
  if (!tensor.ok()) {
    site.scope.UpdateStatus(absl::InvalidArgumentError(absl::StrCat("Const at ", site.location.file,
                                                                    ":", site.location.line, ": ",
                                                                    tensor.status().message())));
  }
  return Build(site, "Const", {}, {{"value", tensor.value_or(Tensor())}});
}

}  // namespace

Placeholder::Placeholder(Site site, DType dtype, const TensorShape& shape)
    : Op(Build(site, "Placeholder", {}, {{"dtype", dtype}, {"shape", shape}})) {}

Const::Const(Site site, const Input& value) : Op(BuildConst(site, value, std::nullopt)) {}

Const::Const(Site site, const Input& value, DType dtype) : Op(BuildConst(site, value, dtype)) {}

Cast::Cast(Site site, const Input& x, DType dtype)
    : Op(Build(site, "Cast", {x}, {{"dtype", dtype}})) {}

Assert::Assert(Site site, const Input& condition, const std::string& message)
    : Op(Build(site, "Assert", {condition}, {{"message", message}})) {}

OpDefs CoreOps() {
  return {
      {.name = "Cast",
       .operands = "x",
       .attributes = {{"dtype", DType::kFloat32}},
       .summary = "Converts to another type.",
       .lower = [](Lowering& op) -> ir::Values {
         return ir::Cast(op.operand(0), op.attr<DType>("dtype"));
       },
       .infer = Elementwise},
      {.name = "Identity",
       .operands = "x",
       .summary = "Its operand, under a new name.",
       .lower = [](Lowering& op) -> ir::Values { return op.operand(0); },
       .infer = LikeFirstOperand},
      {.name = "Assert",
       .operands = "condition",
       .attributes = {{"message", ""}},
       .summary = "Fails the run unless all of the condition is true, and otherwise gives true.",
       .lower = [](Lowering& op) -> ir::Values {
         const std::string message = absl::Utf8SafeCHexEscape(op.attr<std::string>("message"));
         return ir::Check(op.operand(0), message.empty() ? "the condition is false" : message);
       },
       .infer = [](Inference& /*op*/) -> TensorTypes {
         return TensorType{DType::kBool, {}};
       }},
  };
}

}  // namespace phasor::ops
