#include "phasor/graph/source_ops.h"

#include "phasor/graph/inference.h"
#include "phasor/graph/lowering.h"

namespace phasor {
namespace {

const OpDef* NewInputOp(std::string_view name, std::string_view summary) {
  return new OpDef{.name = name,
                   .attributes = {{"dtype", DType::kFloat32}, {"shape", TensorShape::Unknown()}},
                   .summary = summary,
                   // A feed cuts the graph before lowering, so this is reached only without one.
                   .lower = [](Lowering& op) -> ir::Values {
                     return op.Fail("it needs to be fed a tensor of ", op.attr<DType>("dtype"),
                                    op.attr<TensorShape>("shape"));
                   },
                   .infer = [](Inference& op) -> TensorTypes {
                     return TensorType{op.attr<DType>("dtype"), op.attr<TensorShape>("shape")};
                   },
                   .lowers_late = true};
}

}  // namespace

const OpDef& PlaceholderOp() {
  static const OpDef* const kOp = NewInputOp("Placeholder", "A value that each run feeds.");
  return *kOp;
}

const OpDef& CaptureOp() {
  static const OpDef* const kOp =
      NewInputOp("Capture", "Within a subgraph, a value of the graph around it.");
  return *kOp;
}

const OpDef& ConstOp() {
  static const auto* const kOp = new OpDef{.name = "Const",
                                           .attributes = {{"value", Tensor()}},
                                           .summary = "A constant tensor.",
                                           .lower = [](Lowering& op) -> ir::Values {
                                             return op.builder().Constant(op.attr<Tensor>("value"));
                                           }};
  return *kOp;
}

}  // namespace phasor
