#include "phasor/ops/custom_op.h"

#include <exception>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "phasor/graph/custom_kernel.h"
#include "phasor/graph/inference.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"

namespace phasor::ops {
namespace {

absl::StatusOr<std::vector<Dims>> ShapesOf(const CustomKernel& kernel,
                                           absl::Span<const Dims> inputs) try {
  return kernel.shapes(inputs);
} catch (const std::exception& error) {
  return absl::UnknownError(absl::StrCat("its kernel's `shapes` threw: ", error.what()));
} catch (...) {
  return absl::UnknownError("its kernel's `shapes` threw an exception");
}

ir::Values LowerCustom(Lowering& op) {
  const auto& name = op.attr<std::string>("kernel");
  const CustomKernel* kernel = op.oracle().FindKernel(name);
  if (kernel == nullptr || !kernel->shapes || !kernel->run) {
    return op.Fail("SessionOptions::kernels needs a kernel named '", absl::CHexEscape(name),
                   "', with both `shapes` and `run`");
  }
  std::vector<Dims> inputs;
  for (const ir::Value operand : op.operands()) inputs.push_back(operand.dims());
  const absl::StatusOr<std::vector<Dims>> sizes = ShapesOf(*kernel, inputs);
  if (!sizes.ok()) return op.builder().Fail(sizes.status());

  const auto& dtypes = op.attr<std::vector<DType>>("dtypes");
  if (sizes->size() != dtypes.size()) {
    return op.Fail("its kernel gives ", sizes->size(), " shapes for ", dtypes.size(), " results");
  }
  prim::Call call = {.kernel = kernel};
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (const auto& shape = op.attr<TensorShape>("shape"); !shape.Accepts((*sizes)[i])) {
      return op.Fail("its kernel gives shape ", DimsString((*sizes)[i]), ", not ", shape);
    }
    call.outputs.emplace_back(dtypes[i], (*sizes)[i]);
  }

  const ir::Value called = op.builder().Add(call, DType::kBool, {}, op.operands());
  ir::Values results;
  for (const auto& [dtype, dims] : call.outputs) {
    const prim::Result result = {static_cast<int>(results.size())};
    results.push_back(op.builder().Add(result, dtype, dims, {called}));
  }
  return results;
}

TensorTypes InferCustom(Inference& op) {
  TensorTypes types;
  for (const DType dtype : op.attr<std::vector<DType>>("dtypes")) {
    types.push_back({dtype, op.attr<TensorShape>("shape")});
  }
  return types;
}

}  // namespace

OpDefs CustomOps() {
  return {{.name = "Custom",
           .operands = "inputs...",
           .attributes = {{"kernel", ""},
                          {"dtypes", std::vector<DType>()},
                          {"shape", TensorShape::Unknown()}},
           .summary = "Runs a kernel that is given to the session by name.",
           .lower = LowerCustom,
           .infer = InferCustom,
           .lowers_late = true}};
}

}  // namespace phasor::ops
