// The lowerings of If, Loop and Scan.

#include <algorithm>
#include <memory>
#include <optional>

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/control_ops.h"
#include "phasor/ops/draft.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;
using SubgraphAttr = std::shared_ptr<const Subgraph>;
using IntList = std::vector<int64_t>;
using ValueSpan = absl::Span<const Value>;

int64_t EntryOrZero(const IntList& list, size_t i) { return i < list.size() ? list[i] : 0; }

Value AsFlag(Value condition) {
  if (condition.dtype() != DType::kBool || condition.num_elements() != 1) {
    return condition.builder().Fail("a condition must be one bool, not ", condition.dtype(),
                                    DimsString(condition.dims()));
  }
  return ir::Reshape(condition, {});
}

// Static shapes in a body rest on those that its captures declare, which a file may get wrong. A
// value that belies its own static shape, as after a constant is fed, is not the capture's fault.
void CheckCaptures(Lowering& op, const Subgraph& body, size_t first_operand) {
  for (size_t i = 0; i < body.captures.size(); ++i) {
    const Endpoint source = op.node().inputs[first_operand + i];
    if (!source) continue;
    const Dims& dims = op.operands()[first_operand + i].dims();
    const TensorShape& declared = body.captures[i].type().shape;
    if (declared.Accepts(dims) || !source.type().shape.Accepts(dims)) continue;
    op.Fail("its body captures shape ", declared, ", not ", DimsString(dims));
  }
}

// These ops lower late, so their shape rules always run, and their lowerings rely on those checks.

// If

TensorTypes InferIf(Inference& op) {
  const auto& yes = op.attr<SubgraphAttr>("then_branch");
  const auto& no = op.attr<SubgraphAttr>("else_branch");
  if (!yes || !no || !yes->inputs.empty() || !no->inputs.empty() ||
      op.node().inputs.size() != 1 + yes->captures.size() + no->captures.size()) {
    return op.Fail("it needs two branches without inputs, and an operand for each capture");
  }
  if (op.dtype(0) != DType::kBool) return op.Fail("a condition must be bool, not ", op.dtype(0));
  if (yes->outputs.size() != no->outputs.size()) {
    return op.Fail("its branches give ", yes->outputs.size(), " and ", no->outputs.size(),
                   " results");
  }
  TensorTypes types;
  for (size_t i = 0; i < yes->outputs.size(); ++i) {
    const TensorType& a = yes->outputs[i].type();
    const TensorType& b = no->outputs[i].type();
    if (a.dtype != b.dtype) return op.Fail("its branches give ", a.dtype, " and ", b.dtype);
    types.push_back({a.dtype, CommonShape(a.shape, b.shape)});
  }
  return types;
}

// The results of a branch as a loop of one trip or none. They are zeros if it is not taken.
Values RunOnlyIf(Lowering& op, Value taken, const Subgraph& branch, ValueSpan captures) {
  Draft draft(op);
  const Values drafted = LowerBody(draft.lowering(), branch, draft.Fixed(captures));
  if (!draft.status().ok()) return op.builder().Fail(draft.status());
  Values results = ir::Loop(taken, 1, {}, [&](ir::Builder& body, Value, const Values&) {
                     return ir::Trip{.emitted = draft.CopyInto(body, {}, drafted)};
                   }).emitted;
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = ir::Reshape(results[i], drafted[i].dims());
  }
  return results;
}

Values LowerIf(Lowering& op) {
  const Subgraph& yes = *op.attr<SubgraphAttr>("then_branch");
  const Subgraph& no = *op.attr<SubgraphAttr>("else_branch");
  const ValueSpan yes_captures = op.operands(1).first(yes.captures.size());
  const ValueSpan no_captures = op.operands(1).last(no.captures.size());
  const Value condition = AsFlag(op.operand(0));
  CheckCaptures(op, yes, 1);
  CheckCaptures(op, no, 1 + yes.captures.size());
  if (!op.ok()) return condition;

  const absl::StatusOr<Tensor> known = op.oracle().Evaluate(condition);
  if (known.ok()) {
    return known->at(0) != Number(0) ? LowerBody(op, yes, yes_captures)
                                     : LowerBody(op, no, no_captures);
  }
  if (!absl::IsAborted(known.status())) return op.builder().Fail(known.status());

  // This is the draft of a loop's body. If it fails, that loop plans each trip apart.
  Values results = RunOnlyIf(op, condition, yes, yes_captures);
  const Values others = RunOnlyIf(op, ~condition, no, no_captures);
  for (size_t i = 0; op.ok() && i < results.size(); ++i) {
    if (results[i].dims() != others[i].dims()) return op.Fail("its branches differ in shape");
    results[i] = ir::Select(condition, results[i], others[i]);
  }
  return results;
}

// Loop and Scan

// How a node's operands and its body's values divide.
struct Signature {
  const Subgraph* body = nullptr;
  bool is_scan = false;
  int first_carried = 0;  // among the operands
  int num_carried = 0;
  int num_sequences = 0;
  absl::Span<const Endpoint> carried_outputs;
  absl::Span<const Endpoint> emitted_outputs;
};

absl::StatusOr<Signature> SignatureOf(const Node& node) {
  const Subgraph* body = node.attributes.Get<SubgraphAttr>("body").get();
  if (body == nullptr) return absl::InvalidArgumentError("it needs a body");
  const bool is_scan = node.attributes.Find("num_sequences") != nullptr;
  const int64_t sequences = node.attributes.Get<int64_t>("num_sequences");
  const int first = is_scan ? 0 : 2;
  const int64_t extra = is_scan ? 0 : 1;  // the trip's number going in, and go_on coming out
  const int64_t values = std::max<int64_t>(std::ssize(node.inputs) - first, 0);
  const int64_t inputs = std::ssize(body->inputs) - extra;
  if (inputs < 0 || values != inputs + std::ssize(body->captures)) {
    return absl::InvalidArgumentError("its operands do not match the inputs of its body");
  }
  if (is_scan && (sequences < 1 || sequences > inputs)) {
    return absl::InvalidArgumentError("it needs a sequence, and a body input for each one");
  }
  const int64_t carried = inputs - sequences;
  if (std::ssize(body->outputs) < extra + carried) {
    return absl::InvalidArgumentError("its body does not give every carried value");
  }
  const auto outputs = absl::MakeConstSpan(body->outputs).subspan(extra);
  for (const auto& [name, count] : {std::pair<const char*, size_t>("input_axes", sequences),
                                    {"inputs_reversed", sequences},
                                    {"output_axes", outputs.size() - carried},
                                    {"outputs_reversed", outputs.size() - carried}}) {
    const size_t given = node.attributes.Get<IntList>(name).size();
    if (given == 0 || given == count) continue;
    return absl::InvalidArgumentError(absl::StrCat(name, " needs ", count, " entries"));
  }
  return Signature{body,
                   is_scan,
                   first,
                   static_cast<int>(carried),
                   static_cast<int>(sequences),
                   outputs.first(carried),
                   outputs.subspan(carried)};
}

TensorTypes InferRepetition(Inference& op) {
  const absl::StatusOr<Signature> signature = SignatureOf(op.node());
  if (!signature.ok()) return op.Fail(signature.status().message());
  TensorTypes types;
  for (const Endpoint output : signature->carried_outputs) {
    const TensorType& initial = op.type(signature->first_carried + static_cast<int>(types.size()));
    if (initial.dtype != output.type().dtype) {
      return op.Fail("a carried value changes from ", initial.dtype, " to ", output.type().dtype);
    }
    types.push_back({initial.dtype, CommonShape(initial.shape, output.type().shape)});
  }
  const int64_t trips =
      signature->is_scan
          ? op.shape(signature->num_carried).dim(EntryOrZero(op.attr<IntList>("input_axes"), 0))
          : kUnknownSize;
  for (size_t i = 0; i < signature->emitted_outputs.size(); ++i) {
    types.push_back(signature->emitted_outputs[i].type());
    TensorShape& shape = types.back().shape;
    const std::optional<int> axis = StaticAxis(TensorShape::OfRank(shape.rank() + 1),
                                               EntryOrZero(op.attr<IntList>("output_axes"), i));
    Dims dims = shape.dims();
    if (axis) dims.insert(dims.begin() + *axis, trips);
    shape = axis ? TensorShape(dims) : TensorShape::Unknown();
  }
  return types;
}

// Lowers a Loop, or a Scan whose sequences run along their first axes.
class Repetition {
 public:
  Repetition(Lowering& op, const Signature& signature, Value max_trips, Values sequences)
      : op_(op),
        signature_(signature),
        max_trips_(max_trips),
        initial_(op.operands(signature.first_carried).first(signature.num_carried)),
        fixed_(Join(std::move(sequences),
                    Values(op.operands().last(signature.body->captures.size())))) {}

  Values Lower() {
    const Subgraph& body = *signature_.body;
    CheckCaptures(op_, body, op_.operands().size() - body.captures.size());
    if (!op_.ok()) return max_trips_;
    if (DraftTrip(0)) return FromDraft();
    draft_.reset();
    // Unrolling lowers the body anew, which at every level of a nest would take exponential time.
    // Failing here unrolls the loop around this one first.
    constexpr int kDeepestUnrolledInDraft = 2;
    if (NumDraftsAround(op_) > kDeepestUnrolledInDraft) return op_.Fail("its trips differ");
    return Unrolled();
  }

 private:
  // `fixed` is the sequences and then the captures.
  ir::Trip LowerTrip(Lowering& op, Value number, ValueSpan carried, ValueSpan fixed,
                     int64_t copy = 0) const {
    Values arguments = Join(signature_.is_scan ? Values() : Values(number), Values(carried));
    for (int i = 0; i < std::ssize(fixed); ++i) {
      arguments.push_back(i < signature_.num_sequences ? ir::Gather(fixed[i], number, 0)
                                                       : fixed[i]);
    }
    // The results' static shapes rest on those that the body declares.
    for (size_t i = 0; i < signature_.body->inputs.size(); ++i) {
      const TensorShape& declared = signature_.body->inputs[i].type().shape;
      if (declared.Accepts(arguments[i].dims())) continue;
      op.Fail("its body takes shape ", declared, ", not ", DimsString(arguments[i].dims()));
    }
    const Values results = LowerBody(op, *signature_.body, arguments, copy);
    const ValueSpan values = ValueSpan(results).subspan(signature_.is_scan ? 0 : 1);
    return {values.first(carried.size()), values.subspan(carried.size()),
            signature_.is_scan ? op.builder().Scalar(DType::kBool, 1) : AsFlag(results[0])};
  }

  // Lowers the body for the trips from `first` on. False if they differ in their shapes.
  bool DraftTrip(int64_t first) {
    Draft& draft = draft_.emplace(op_);
    const Value number = draft.Varying(max_trips_);
    Values carried;
    for (const Value value : initial_) carried.push_back(draft.Varying(value));
    trip_ = LowerTrip(draft.lowering(), number, carried, draft.Fixed(fixed_), first);
    return draft.status().ok() && std::equal(carried.begin(), carried.end(), trip_.carried.begin(),
                                             [](Value a, Value b) { return a.dims() == b.dims(); });
  }

  Values FromDraft() {
    if (trip_.emitted.empty()) return Repeat(initial_, 0, INT64_MAX).carried;
    // The number of trips decides the shapes of the stacks.
    const absl::StatusOr<Tensor> go_on = draft_->Evaluate(trip_.go_on);
    if (!go_on.ok() || go_on->at(0) == Number(0)) return InRounds();
    const ir::LoopResult loop = Repeat(initial_, 0, Count(max_trips_));
    return Join(loop.carried, loop.emitted);
  }

  // Makes at most `capacity` of the drafted trips, numbered from `first`.
  ir::LoopResult Repeat(const Values& initial, int64_t first, int64_t capacity) const {
    const Values results = Join(Join(Values(trip_.go_on), trip_.carried), trip_.emitted);
    const auto body = [&](ir::Builder& builder, Value index, const Values& last) {
      const Values number = first == 0 ? index : index + first;
      const Values copied = draft_->CopyInto(builder, Join(number, last), results);
      const ValueSpan values = ValueSpan(copied).subspan(1);
      return ir::Trip{values.first(last.size()), values.subspan(last.size()), copied[0]};
    };
    return ir::Loop(first == 0 ? max_trips_ : max_trips_ - first, capacity, initial, body);
  }

  // A loop that emits values and may stop early. Each round is a phase, with room for as many trips
  // as all before it, so no trip is made twice and the room stays in proportion.
  Values InRounds() {
    // Clearing this much room costs little beside a phase.
    constexpr int64_t kFirstRoundBytes = 64 << 10;
    int64_t bytes = 1;
    for (const Value value : trip_.emitted) {
      bytes = std::min(bytes + value.primitive().byte_size(), kFirstRoundBytes);
    }
    Values carried = initial_;
    std::vector<Values> stacks(trip_.emitted.size());
    for (int64_t first = 0, room = kFirstRoundBytes / bytes;; room = first) {
      // Whether the last trip said to go on is carried too.
      trip_.carried.push_back(trip_.go_on);
      carried.push_back(op_.builder().Scalar(DType::kBool, 1));
      const ir::LoopResult loop = Repeat(carried, first, room);
      carried = ValueSpan(loop.carried).first(initial_.size());
      const Value has_more = loop.carried.back() & (max_trips_ > first + room);
      // The phase keeps only what something waits for.
      const Values results = Join(carried, loop.emitted);
      for (const Value result : results) op_.oracle().CountUses(result, 1);
      const int64_t count = Count(loop.trips + ir::Cast(has_more, DType::kInt64));
      for (const Value result : results) op_.oracle().CountUses(result, -1);
      for (size_t i = 0; i < stacks.size(); ++i) {
        stacks[i].push_back(ir::Slice(loop.emitted[i], 0, 0, std::min(count, room)));
      }
      if (count <= room) break;
      first += room;
      if (!DraftTrip(first)) return op_.builder().Fail(draft_->status());
    }
    for (const Values& stack : stacks) carried.push_back(ir::Concat(stack, 0));
    return carried;
  }

  Values Unrolled() {
    const int64_t most = Count(max_trips_);
    Values carried = initial_;
    std::vector<Values> stacks(signature_.emitted_outputs.size());
    bool go_on = true;
    // Loops within loops multiply their trips.
    constexpr int64_t kMostUnrolledSteps = 1 << 22;
    const int64_t steps_before = op_.builder().program().size();
    for (int64_t number = 0; number < most && go_on && op_.ok(); ++number) {
      if (number == kMaxUnrolledTrips) {
        return op_.Fail("a loop whose shapes change is past the limit of ", number, " trips");
      }
      if (op_.builder().program().size() - steps_before > kMostUnrolledSteps) {
        return op_.Fail("a loop whose shapes change is past the limit of ", kMostUnrolledSteps,
                        " steps in all");
      }
      const ir::Trip trip =
          LowerTrip(op_, op_.builder().Scalar(DType::kInt64, number), carried, fixed_, number);
      carried = trip.carried;
      for (size_t i = 0; i < stacks.size(); ++i) {
        stacks[i].push_back(ir::Reshape(trip.emitted[i], Join({1}, trip.emitted[i].dims())));
      }
      go_on = number + 1 < most && Count(trip.go_on) != 0;
    }
    for (size_t i = 0; i < stacks.size(); ++i) {
      carried.push_back(stacks[i].empty() ? EmptyStack(signature_.emitted_outputs[i].type())
                                          : ir::Concat(stacks[i], 0));
    }
    return carried;
  }

  Value EmptyStack(const TensorType& element) const {
    Dims dims = Join({0}, element.shape.dims());
    std::replace(dims.begin(), dims.end(), kUnknownSize, int64_t{0});
    return op_.builder().Fill(element.dtype, dims, 0);
  }

  int64_t Count(Value scalar) const {
    const Tensor known = op_.Known(scalar);
    return op_.ok() ? std::max<int64_t>(IntsOf(known)[0], 0) : 0;
  }

  Lowering& op_;
  const Signature& signature_;
  const Value max_trips_;
  const Values initial_;
  const Values fixed_;
  std::optional<Draft> draft_;
  ir::Trip trip_;  // in the draft
};

Values LowerLoop(Lowering& op) {
  const Signature signature = *SignatureOf(op.node());
  Value trips = op.has(0) ? op.operand(0) : op.builder().Scalar(DType::kInt64, INT64_MAX);
  if (!IsInteger(trips.dtype()) || trips.num_elements() != 1) {
    return op.Fail("max_trips must be one integer");
  }
  trips = ir::Max(ir::Reshape(AsInt64(trips, "max_trips"), {}), 0);
  if (op.has(1)) trips = ir::Select(AsFlag(op.operand(1)), trips, 0);
  return Repetition(op, signature, trips, {}).Lower();
}

Values LowerScan(Lowering& op) {
  const Signature signature = *SignatureOf(op.node());
  Values sequences;
  for (int i = 0; i < signature.num_sequences; ++i) {
    Value x = op.operand(signature.num_carried + i);
    x = ir::MoveAxis(x, op.Axis(EntryOrZero(op.attr<IntList>("input_axes"), i), x.rank()), 0);
    if (EntryOrZero(op.attr<IntList>("inputs_reversed"), i) != 0) x = ir::Reverse(x, 0);
    sequences.push_back(x);
    if (x.dim(0) == sequences[0].dim(0)) continue;
    return op.Fail("its sequences have lengths ", sequences[0].dim(0), " and ", x.dim(0));
  }
  const Value trips = op.builder().Scalar(DType::kInt64, sequences[0].dim(0));
  Values results = Repetition(op, signature, trips, sequences).Lower();
  for (size_t i = 0; op.ok() && i < signature.emitted_outputs.size(); ++i) {
    Value& y = results[signature.num_carried + i];
    if (EntryOrZero(op.attr<IntList>("outputs_reversed"), i) != 0) y = ir::Reverse(y, 0);
    y = ir::MoveAxis(y, 0, op.Axis(EntryOrZero(op.attr<IntList>("output_axes"), i), y.rank()));
  }
  return results;
}

}  // namespace

OpDefs ControlOps() {
  return {
      {.name = "If",
       .operands = "condition captures...",
       .attributes = {{"then_branch", SubgraphAttr()}, {"else_branch", SubgraphAttr()}},
       .summary = "The results of one of two subgraphs.",
       .lower = LowerIf,
       .infer = InferIf,
       .lowers_late = true},
      {.name = "Loop",
       .operands = "max_trips? condition? values...",
       .attributes = {{"body", SubgraphAttr()}},
       .summary = "Repeats a subgraph, which carries some values and emits others.",
       .lower = LowerLoop,
       .infer = InferRepetition,
       .lowers_late = true},
      {.name = "Scan",
       .operands = "values...",
       .attributes = {{"body", SubgraphAttr()},
                      {"num_sequences", 1},
                      {"input_axes", IntList()},
                      {"inputs_reversed", IntList()},
                      {"output_axes", IntList()},
                      {"outputs_reversed", IntList()}},
       .summary = "Runs a subgraph on each slice of some sequences, with carried values.",
       .lower = LowerScan,
       .infer = InferRepetition,
       .lowers_late = true},
  };
}

}  // namespace phasor::ops
