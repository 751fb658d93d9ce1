// Branches and loops.

#include "phasor/ops/control_ops.h"
#include "phasor/ops/core_ops.h"
#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

// Their shapes stay unknown, as a carried value may change its own from trip to trip.
OutputList PlaceholdersFor(const Scope& body, const OutputList& values) {
  OutputList placeholders;
  for (const Output& value : values) {
    placeholders.push_back(ops::Placeholder({body, Location()}, value.dtype()));
  }
  return placeholders;
}

Results If(Call& n) {
  const Scope& scope = n.site().scope;
  const auto branch = [&](std::string_view name) {
    const Scope body = scope.NewBodyScope();
    return FinishBody(scope, body, {}, n.Body(name, body, {}));
  };
  const FinishedBody then_branch = branch("then_branch");
  return ops::If(n.site(), n.in(0), then_branch, branch("else_branch")).outputs();
}

Results Loop(Call& n) {
  const Scope& scope = n.site().scope;
  const Scope body = scope.NewBodyScope();
  const OutputList initial = n.inputs(2);
  OutputList parameters = PlaceholdersFor(body, initial);
  parameters.insert(parameters.begin(), ops::Placeholder({body, Location()}, DType::kInt64, {}));
  // The body also takes the condition, which is true whenever it runs.
  const Output yes = ops::Const({body, Location()}, true);
  OutputList inputs = parameters;
  inputs.insert(inputs.begin() + 1, yes);
  OutputList outputs = n.Body("body", body, inputs);
  // With a count and no condition, the standard ignores the condition that the body gives.
  if (n.has(0) && !n.has(1) && !outputs.empty()) outputs[0] = yes;
  return ops::Loop(n.site(), n.optional(0), n.optional(1), initial,
                   FinishBody(scope, body, parameters, outputs))
      .outputs();
}

Results Scan(Call& n) {
  const auto attrs = ops::Scan::Attrs()
                         .InputAxes(n.Ints("scan_input_axes"))
                         .OutputAxes(n.Ints("scan_output_axes"))
                         .InputsReversed(n.Ints("scan_input_directions"))
                         .OutputsReversed(n.Ints("scan_output_directions"));
  if (n.opset() < 9) n.Refuse("its form of opset 8, with a batch axis, is not supported");
  const OutputList all = n.inputs(n.opset() < 9 ? 1 : 0);
  const int64_t sequences = n.Int("num_scan_inputs");
  const Scope& scope = n.site().scope;
  const Scope body = scope.NewBodyScope();
  const OutputList parameters = PlaceholdersFor(body, all);
  const FinishedBody finished =
      FinishBody(scope, body, parameters, n.Body("body", body, parameters));
  if (sequences < 1 || sequences > std::ssize(all))
    return n.Refuse("num_scan_inputs is out of range");
  const auto split = all.end() - sequences;
  return ops::Scan(n.site(), OutputList(all.begin(), split), OutputList(split, all.end()), finished,
                   attrs)
      .outputs();
}

// Only a tensor can get here, or nothing at all.
Results OptionalHasElement(Call& n) {
  return Scalar(n, n.optional(0).is_omitted() ? 0 : 1, DType::kBool);
}

}  // namespace

Rules ControlRules() {
  return {
      {"If", If},
      {"Loop", Loop},
      {"OptionalGetElement", "Identity"},
      {"OptionalHasElement", OptionalHasElement},
      {"Scan", Scan},
  };
}

}  // namespace phasor::onnx
