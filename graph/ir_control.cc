// The checks and loops of ir.h.

#include <memory>
#include <utility>

#include "phasor/graph/ir.h"

namespace phasor::ir {

Value Check(Value condition, std::string message) {
  Builder& builder = condition.builder();
  if (condition.dtype() != DType::kBool) {
    return builder.Fail("a condition must be bool, not ", condition.dtype(), "; use Cast");
  }
  const Value check = builder.Add(prim::Check{std::move(message)}, DType::kBool, {},
                                  {ReduceAll(Opcode::kMin, condition)});
  builder.KeepEffect(check);
  return check;
}

LoopResult Loop(Value trips, int64_t capacity, absl::Span<const Value> initial,
                absl::FunctionRef<Trip(Builder& body, Value trip, const Values& carried)> body) {
  Values operands = Reshape(Cast(trips, DType::kInt64), {});
  operands.insert(operands.end(), initial.begin(), initial.end());
  Builder& outer = BuilderOf(operands);

  Builder inner(&outer);
  const Value number = inner.Parameter(DType::kInt64, {});
  Values carried;
  for (const Value value : initial) carried.push_back(inner.Parameter(value.dtype(), value.dims()));
  const Trip trip = body(inner, number, carried);

  if (trip.carried.size() != initial.size()) {
    outer.Fail("the loop carries ", initial.size(), " values, but its body gives ",
               trip.carried.size());
  }
  for (size_t i = 0; outer.ok() && i < initial.size(); ++i) {
    const Value next = trip.carried[i];
    if (next.dtype() == initial[i].dtype() && next.dims() == initial[i].dims()) continue;
    outer.Fail("a carried value changes from ", initial[i].dtype(), DimsString(initial[i].dims()),
               " to ", next.dtype(), DimsString(next.dims()));
  }
  Values results = trip.go_on.exists() ? Reshape(Cast(trip.go_on, DType::kBool), {})
                                       : inner.Scalar(DType::kBool, 1);
  results.insert(results.end(), trip.carried.begin(), trip.carried.end());
  results.insert(results.end(), trip.emitted.begin(), trip.emitted.end());
  for (Value& result : results) result = inner.Capture(result);
  operands.insert(operands.end(), inner.captures().begin(), inner.captures().end());

  std::vector<std::pair<DType, Dims>> stacks;
  for (const Value value : trip.emitted) {
    Dims dims = value.dims();
    dims.insert(dims.begin(), capacity);
    stacks.emplace_back(value.dtype(), std::move(dims));
  }
  const auto program = std::make_shared<const Program>(std::move(inner).Finish(results));
  LoopResult loop;
  loop.trips = outer.Add(prim::Loop{program, static_cast<int>(initial.size()), capacity},
                         DType::kInt64, {}, operands);
  if (!program->effects.empty()) outer.KeepEffect(loop.trips);
  int index = 0;
  for (const Value value : initial) {
    loop.carried.push_back(
        outer.Add(prim::Result{index++}, value.dtype(), value.dims(), {loop.trips}));
  }
  for (const auto& [dtype, dims] : stacks) {
    loop.emitted.push_back(outer.Add(prim::Result{index++}, dtype, dims, {loop.trips}));
  }
  return loop;
}

}  // namespace phasor::ir
