// The ops that pick, place and order elements by index.

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

Attributes Reduction(Call& n) {
  return {
      {"reduction",
       n.Choice(
           "reduction",
           {{"none", "update"}, {"add", "add"}, {"mul", "mul"}, {"min", "min"}, {"max", "max"}})}};
}

Results ScatterElements(Call& n) {
  return n.Last("ScatterElements", {n.in(0), n.in(1), n.in(2), n.Int("axis", 0)}, Reduction(n));
}

Results TensorScatter(Call& n) {
  const Output cache = n.in(0);
  const Output update = n.in(1);
  const int64_t axis = n.Int("axis", -2);
  Output places = Along(n, Count(n, SizeOn(n, update, axis)), update, axis);
  if (n.has(2)) places = n.Op("Add", {places, Along(n, n.in(2), update, 0)});
  if (n.Choice("mode", {{"linear", "linear"}, {"circular", "circular"}}) == "circular") {
    places = n.Op("Mod", {places, SizeOn(n, cache, axis)});
  }
  places = n.Op("BroadcastTo", {places, ShapeOf(n, update)});
  return n.Last("ScatterElements", {cache, places, update, axis});
}

Results ReverseSequence(Call& n) {
  const Output x = n.in(0);
  const int64_t time = n.Int("time_axis", 0);
  const Output steps = Along(n, Count(n, SizeOn(n, x, time)), x, time);
  const Output last = n.Op("Sub", {Along(n, n.in(1), x, n.Int("batch_axis", 1)), 1});
  const Output places =
      n.Op("Select", {n.Op("LessEqual", {steps, last}), n.Op("Sub", {last, steps}), steps});
  return n.Last("GatherElements", {x, n.Op("BroadcastTo", {places, ShapeOf(n, x)}), time});
}

Results Compress(Call& n) {
  const Output kept = ReshapeTo(n, n.Op("Where", {n.in(1)}), {-1});
  if (n.has("axis")) return n.Last("Gather", {n.in(0), kept, n.Int("axis")});
  return n.Last("Gather", {ReshapeTo(n, n.in(0), {-1}), kept});
}

Results OneHot(Call& n) {
  const Output depth = ReshapeTo(n, CastTo(n, n.in(1), DType::kInt64), {});
  return n.Last(
      "OneHot",
      {CastTo(n, n.in(0), DType::kInt64), depth, n.Op("Gather", {n.in(2), 1}),
       n.Op("Gather", {n.in(2), 0})},
      {{"axis", n.Int("axis", -1)}, {"check_range", false}, {"wrap_negative", n.opset() >= 11}});
}

Results TopK(Call& n) {
  n.Accept("sorted");  // without it, any order will do
  const Input k = n.opset() < 10 ? Input(n.Int("k")) : Input(n.in(1));
  return n.Last("TopK", {n.in(0), k},
                {{"axis", n.Int("axis", -1)},
                 {"largest", n.Flag("largest", true)},
                 {"index_type", DType::kInt64}});
}

Results Unique(Call& n) {
  const Operation unique =
      n.Op("Unique", {ReshapeTo(n, n.in(0), {-1})}, {{"sorted", n.Flag("sorted", true)}});
  return {unique.output(0), unique.output(3), unique.output(1), unique.output(2)};
}

}  // namespace

Rules IndexRules() {
  return {
      {"Compress", Compress},
      {"Gather",
       [](Call& n) {
         return n.Last("Gather", {n.in(0), n.in(1), n.Int("axis", 0)});
       }},
      {"GatherElements",
       [](Call& n) {
         return n.Last("GatherElements", {n.in(0), n.in(1), n.Int("axis", 0)});
       }},
      {"GatherND",
       [](Call& n) {
         return n.Last("GatherND", {n.in(0), n.in(1)}, {{"batch_dims", n.Int("batch_dims", 0)}});
       }},
      {"NonZero", [](Call& n) { return n.Last("Transpose", {n.Op("Where", {n.in(0)})}); }},
      {"OneHot", OneHot},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND",
       [](Call& n) {
         return n.Last("TensorScatter", {n.in(0), n.in(1), n.in(2)}, Reduction(n));
       }},
      {"TensorScatter", TensorScatter},
      {"TopK", TopK},
      {"Unique", Unique},
  };
}

}  // namespace phasor::onnx
