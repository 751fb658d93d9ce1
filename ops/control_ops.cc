#include "phasor/ops/control_ops.h"

#include <optional>
#include <vector>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using IntList = std::vector<int64_t>;

FinishedBody MakeBranch(const Scope& scope, If::Branch branch) {
  const Scope body = scope.NewBodyScope();
  return FinishBody(scope, body, {}, branch(body));
}

// Builds a body on Placeholders for the carried values, and again with vaguer shapes for as long
// as it gives back shapes that they do not allow. `build` gives the finished body.
FinishedBody MakeRepeatedBody(
    const Scope& scope, const OutputList& initial, size_t first_output,
    absl::FunctionRef<FinishedBody(const Scope& body, const OutputList& carried)> build) {
  std::vector<TensorShape> shapes;
  for (const Output& value : initial) shapes.push_back(value.shape());
  while (true) {
    const Scope body = scope.NewBodyScope();
    OutputList carried;
    for (size_t i = 0; i < initial.size(); ++i) {
      carried.push_back(Placeholder(body, initial[i].dtype(), shapes[i]));
    }
    FinishedBody finished = build(body, carried);
    const std::vector<TensorShape> assumed = shapes;
    for (size_t i = 0; scope.ok() && i < shapes.size(); ++i) {
      shapes[i] = CommonShape(shapes[i], finished.subgraph->outputs[first_output + i].type().shape);
    }
    if (shapes == assumed) return finished;
  }
}

OutputList ResultsOf(const Scope& scope, const Trip& trip, const OutputList& carried) {
  if (trip.carried.size() != carried.size()) {
    scope.UpdateStatus(absl::InvalidArgumentError(absl::StrCat(
        "a loop carries ", carried.size(), " values, but its body gives ", trip.carried.size())));
  }
  return Join(trip.carried, trip.emitted);
}

FinishedBody MakeLoopBody(const Scope& scope, const OutputList& initial, Loop::Body function) {
  return MakeRepeatedBody(scope, initial, 1, [&](const Scope& body, const OutputList& carried) {
    const Output number = Placeholder(body, DType::kInt64, {});
    const Trip trip = function(body, number, carried);
    const Output go_on = trip.go_on.ok() ? trip.go_on : Const(body, true).output();
    return FinishBody(scope, body, Join({number}, carried),
                      Join({go_on}, ResultsOf(scope, trip, carried)));
  });
}

FinishedBody MakeScanBody(const Scope& scope, const OutputList& initial,
                          const OutputList& sequences, const IntList& axes, Scan::Body function) {
  return MakeRepeatedBody(scope, initial, 0, [&](const Scope& body, const OutputList& carried) {
    OutputList slices;
    for (const Output& sequence : sequences) {
      const std::optional<int> axis =
          StaticAxis(sequence.shape(), slices.size() < axes.size() ? axes[slices.size()] : 0);
      Dims dims = sequence.shape().dims();
      if (axis) dims.erase(dims.begin() + *axis);
      slices.push_back(
          Placeholder(body, sequence.dtype(), axis ? TensorShape(dims) : TensorShape::Unknown()));
    }
    const Trip trip = function(body, carried, slices);
    if (trip.go_on.ok()) {
      scope.UpdateStatus(absl::InvalidArgumentError("a Scan cannot stop early; use a Loop"));
    }
    return FinishBody(scope, body, Join(carried, slices), ResultsOf(scope, trip, carried));
  });
}

}  // namespace

If::If(Site site, const Input& condition, Branch then_branch, Branch else_branch)
    : If(site, condition, MakeBranch(site.scope, then_branch),
         MakeBranch(site.scope, else_branch)) {}

If::If(Site site, const Input& condition, const FinishedBody& then_branch,
       const FinishedBody& else_branch)
    : Op(Build(site, "If", {condition}, Join(then_branch.captured, else_branch.captured),
               {{"then_branch", then_branch.subgraph}, {"else_branch", else_branch.subgraph}})) {}

Loop::Loop(Site site, const Input& max_trips, const OutputList& initial, Body body)
    : Loop(site, max_trips, std::nullopt, initial, MakeLoopBody(site.scope, initial, body)) {}

Loop::Loop(Site site, const Input& max_trips, const Input& condition, const InputList& initial,
           const FinishedBody& body)
    : Op(Build(site, "Loop", {max_trips, condition}, Join<InputList>(initial, body.captured),
               {{"body", body.subgraph}})) {}

Scan::Scan(Site site, const OutputList& initial, const OutputList& sequences, Body body,
           const Attrs& attrs)
    : Scan(site, initial, sequences,
           MakeScanBody(site.scope, initial, sequences, attrs.Get<IntList>("input_axes"), body),
           attrs) {}

Scan::Scan(Site site, const InputList& initial, const InputList& sequences,
           const FinishedBody& body, const Attrs& attrs)
    : Op(Build(site, "Scan", Join(initial, sequences), body.captured,
               Attributes(attrs)
                   .Set("body", body.subgraph)
                   .Set("num_sequences", static_cast<int64_t>(sequences.size())))) {}

}  // namespace phasor::ops
