// Folds along axes, the softmaxes, norms over trailing axes, and losses.

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

// Phasor folds no axis for an empty list, where ONNX by default folds them all.
Input FoldedAxes(Call& n, int64_t input_since) {
  const bool none_if_empty = n.Flag("noop_with_empty_axes");
  if (n.opset() < input_since || !n.has(1)) {
    const IntList axes = n.opset() < input_since ? n.Ints("axes") : IntList();
    return axes.empty() && !none_if_empty ? Input(std::nullopt) : Input(axes);
  }
  const Output axes = n.in(1);
  if (none_if_empty || axes.shape().num_elements() > 0) return axes;
  const Output is_empty = n.Op("Equal", {n.Op("Size", {axes}), 0});
  return Join(n, {axes, Count(n, n.Op("Select", {is_empty, RankOf(n, n.in(0)), 0}))});
}

Attributes KeepDims(Call& n) { return {{"keep_dims", n.Flag("keepdims", true)}}; }

Results Reduce(Call& n, std::string_view op, int64_t input_since = 18) {
  return n.Last(op, {n.in(0), FoldedAxes(n, input_since)}, KeepDims(n));
}

// `after(op(before(x)))`, where either may be empty. Integers go through float64 if `in_floats`.
Results ReduceBetween(Call& n, std::string_view before, std::string_view op, std::string_view after,
                      bool in_floats) {
  const DType dtype = n.in(0).dtype();
  Output x =
      in_floats && IsInteger(dtype) ? CastTo(n, n.in(0), DType::kFloat64) : Widen(n, n.in(0));
  if (!before.empty()) x = n.Op(before, {x});
  x = n.Op(op, {x, FoldedAxes(n, 18)}, KeepDims(n));
  return CastTo(n, after.empty() ? x : n.Op(after, {x}), dtype);
}

Results ArgExtreme(Call& n, std::string_view op) {
  return n.Last(op, {n.in(0), n.Int("axis", 0)},
                KeepDims(n).Set("last_index", n.Flag("select_last_index")));
}

Results Cumulative(Call& n, std::string_view op) {
  return n.Last(op, {n.in(0), n.in(1)},
                {{"exclusive", n.Flag("exclusive")}, {"reverse", n.Flag("reverse")}});
}

Output Hardmax(Call& n, const Output& x, int64_t axis) {
  return n.Op("OneHot", {n.Op("ArgMax", {x, axis}), SizeOn(n, x, axis), Scalar(n, 1, x.dtype())},
              {{"axis", axis}});
}

// Before opset 13, these ops took all axes from `axis` on as one.
Results Softmax(Call& n, std::string_view op) {
  const Output x = n.in(0);
  const int64_t axis = n.Int("axis", n.opset() < 13 ? 1 : -1);
  const bool is_last = axis == -1 || (axis >= 0 && axis == x.shape().rank() - 1);
  if (n.opset() >= 13 || is_last) {
    return op == "Hardmax" ? Hardmax(n, x, axis) : n.Last(op, {x}, {{"axis", axis}});
  }
  const Output rows = Flatten(n, x, axis);
  return n.Last("Reshape",
                {op == "Hardmax" ? Hardmax(n, rows, 1) : n.Op(op, {rows}), ShapeOf(n, x)});
}

Results TrailingNorm(Call& n, std::string_view op) {
  const DType dtype = n.in(0).dtype();
  const DType stash = n.Type("stash_type", DType::kFloat32);
  const int64_t axis = n.Int("axis", -1);
  const double epsilon = n.Float("epsilon", 1e-5);
  const DType working = WorkingType(n, "stash_type", dtype);
  InputList operands;
  for (int i = 0; i < n.num_inputs(); ++i) {
    operands.push_back(n.has(i) ? Input(CastTo(n, n.in(i), working)) : Input(std::nullopt));
  }
  const Output y = n.Op(op, operands, {{"axis", axis}, {"epsilon", epsilon}});
  Results results = CastTo(n, y, n.in(1).dtype());
  if (!n.wants(1) && !n.wants(2)) return results;
  const Output x = CastTo(n, n.in(0), stash);
  const Output axes = AxesFrom(n, x, axis);
  const Output variance = n.Op("Variance", {x, axes}, {{"keep_dims", true}});
  return {results[0], n.Op("Mean", {x, axes}, {{"keep_dims", true}}),
          n.Op("Rsqrt", {n.Op("Add", {variance, epsilon})})};
}

Results LpNormalization(Call& n) {
  const Output x = n.in(0);
  const Output norm =
      n.Op("Norm", {x, n.Int("axis", -1)}, {{"keep_dims", true}, {"ord", n.Int("p", 2)}});
  return n.Last("Select", {n.Op("Equal", {norm, 0}), 0, n.Op("Div", {x, norm})});
}

Results MeanVarianceNormalization(Call& n) {
  constexpr double kEpsilon = 1e-9;  // of the op's definition
  const Output x = Widen(n, n.in(0));
  const IntList axes = n.has("axes") ? n.Ints("axes") : IntList{0, 2, 3};
  const Output centred = n.Op("Sub", {x, n.Op("Mean", {x, axes}, {{"keep_dims", true}})});
  const Output deviation = n.Op("Sqrt", {n.Op("Variance", {x, axes}, {{"keep_dims", true}})});
  return CastTo(n, n.Op("Div", {centred, n.Op("Add", {deviation, kEpsilon})}), n.in(0).dtype());
}

Output LikelihoodLoss(Call& n, const Output& log_odds) {
  const Output given = CastTo(n, n.in(1), DType::kInt64);
  const Output counts = n.has("ignore_index") ? n.Op("NotEqual", {given, n.Int("ignore_index")})
                                              : n.Op("Equal", {given, given});
  const Output labels = n.Op("Select", {counts, given, 0});
  const Output picked = n.Op("GatherElements", {log_odds, n.Op("ExpandDims", {labels, 1}), 1});
  const Output by_label =
      n.has(2) ? n.Op("Gather", {Widen(n, n.in(2)), labels}) : Scalar(n, 1, log_odds.dtype());
  const Output weights = n.Op("Select", {counts, by_label, 0});
  const Output weighted = n.Op("Mul", {n.Op("Neg", {n.Op("Squeeze", {picked, 1})}), weights});
  Output loss = n.Op("Select", {counts, weighted, 0});
  const std::string how =
      n.Choice("reduction", {{"mean", "mean"}, {"sum", "sum"}, {"none", "none"}});
  if (how != "none") loss = n.Op("Sum", {loss});
  if (how == "mean") loss = n.Op("Div", {loss, n.Op("Sum", {weights})});
  return CastTo(n, loss, n.in(0).dtype());
}

}  // namespace

Rules ReductionRules() {
  return {
      {"ArgMax", [](Call& n) { return ArgExtreme(n, "ArgMax"); }},
      {"ArgMin", [](Call& n) { return ArgExtreme(n, "ArgMin"); }},
      {"CumProd", [](Call& n) { return Cumulative(n, "Cumprod"); }},
      {"CumSum", [](Call& n) { return Cumulative(n, "Cumsum"); }},
      {"Hardmax", [](Call& n) { return Softmax(n, "Hardmax"); }},
      {"LayerNormalization", [](Call& n) { return TrailingNorm(n, "LayerNorm"); }},
      {"LogSoftmax", [](Call& n) { return Softmax(n, "LogSoftmax"); }},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"NegativeLogLikelihoodLoss",
       [](Call& n) -> Results { return LikelihoodLoss(n, Widen(n, n.in(0))); }},
      {"RMSNormalization", [](Call& n) { return TrailingNorm(n, "RMSNorm"); }},
      {"ReduceL1", [](Call& n) { return ReduceBetween(n, "Abs", "Sum", "", false); }},
      {"ReduceL2", [](Call& n) { return ReduceBetween(n, "Square", "Sum", "Sqrt", true); }},
      {"ReduceLogSum", [](Call& n) { return ReduceBetween(n, "", "Sum", "Log", true); }},
      {"ReduceLogSumExp", [](Call& n) { return ReduceBetween(n, "", "LogSumExp", "", true); }},
      {"ReduceMax", [](Call& n) { return Reduce(n, "Max"); }},
      {"ReduceMean",
       [](Call& n) {
         return IsInteger(n.in(0).dtype()) ? ReduceBetween(n, "", "Mean", "", true)
                                           : Reduce(n, "Mean");
       }},
      {"ReduceMin", [](Call& n) { return Reduce(n, "Min"); }},
      {"ReduceProd", [](Call& n) { return Reduce(n, "Prod"); }},
      {"ReduceSum", [](Call& n) { return Reduce(n, "Sum", 13); }},
      {"ReduceSumSquare", [](Call& n) { return ReduceBetween(n, "Square", "Sum", "", false); }},
      {"Softmax", [](Call& n) { return Softmax(n, "Softmax"); }},
      {"SoftmaxCrossEntropyLoss",
       [](Call& n) -> Results {
         const Output log_odds = n.Op("LogSoftmax", {Widen(n, n.in(0))}, {{"axis", 1}});
         return {LikelihoodLoss(n, log_odds), CastTo(n, log_odds, n.in(0).dtype())};
       }},
  };
}

}  // namespace phasor::onnx
