// TensorFlow's conditionals, loops, function calls, assertions and lists.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "phasor/ops/ops.h"
#include "phasor/proto/tensorflow/call.h"
#include "phasor/proto/tensorflow/wiring.h"

namespace phasor::proto::tensorflow {
namespace {

Output AsCondition(const Scope& scope, const Output& value) {
  return value.dtype() == DType::kBool ? value : ops::Cast(scope, value, DType::kBool).output();
}

// `list` with `elements` at `places`.
Output Overwrite(const Scope& scope, const Output& list, const Output& places,
                 const Output& elements) {
  return ops::TensorScatter(scope, list, ops::ExpandDims(scope, places, -1), elements);
}

// What becomes of a loop's variable. Few need to be carried: weights only pass through, and
// a reserved list that each trip writes once is a stack of emitted values.
enum class Use : uint8_t { kCarried, kUnchanged, kCollected };

// Builds the body once, in a scope that is thrown away, to see what it does with each variable.
std::vector<Use> FindUses(const Scope& scope, const Values& initial, Subroutine body) {
  const Scope trial = scope.NewBodyScope();
  Values before = initial;
  for (Value& value : before) {
    if (!value.is_blank()) value = ops::Placeholder(trial, value.tensor.dtype()).output();
  }
  const Values after = body(trial, before);
  if (after.size() != before.size()) Refuse(scope, "the loop's body does not give each variable");
  std::vector<Use> uses;
  for (size_t i = 0; scope.ok() && i < before.size(); ++i) {
    if (after[i].length != before[i].length && before[i].is_blank()) {
      Refuse(scope, "a trip writes more than once to a list of unknown shape");
    }
    const Use changed = before[i].is_blank() ? Use::kCollected : Use::kCarried;
    uses.push_back(after[i].tensor == before[i].tensor ? Use::kUnchanged : changed);
  }
  return uses;
}

Values TranslateIf(const Call& call) {
  const Output condition = call[0];
  if (!call.scope.ok()) return {};
  Values arguments = call.inputs;
  arguments.erase(arguments.begin());
  return BuildIf(
      call.scope, condition, arguments,
      [&](const Scope& s, const Values& given) { return call.Invoke("then_branch", s, given); },
      [&](const Scope& s, const Values& given) { return call.Invoke("else_branch", s, given); });
}

Values TranslateWhile(const Call& call) {
  return BuildWhile(
      call.scope, call.inputs,
      [&](const Scope& s, const Values& given) { return call.Invoke("cond", s, given); },
      [&](const Scope& s, const Values& given) { return call.Invoke("body", s, given); });
}

// Its message is the start of those of its inputs that are constant strings.
Values TranslateAssert(const Call& call) {
  constexpr size_t kMostWords = 16;
  constexpr size_t kLongestWord = 256;
  std::vector<std::string_view> words;
  for (const NodeDef* producer : call.producers) {
    const AttrValue* value = producer == nullptr ? nullptr : FindAttr(*producer, "value");
    if (value == nullptr) continue;
    for (const std::string_view word : value->tensor().string_val()) {
      if (words.size() == kMostWords) break;
      words.push_back(word.substr(0, kLongestWord));
    }
  }
  return call.Build({call[0]}, {{"message", absl::StrJoin(words, " ")}});
}

Values PassIf(const Call& call, const Output& condition, const std::string& message) {
  const ops::Assert check(call.scope, condition, message);
  return ops::Identity(call.scope.WithControlDependencies({check}), call[0]);
}

Values TranslateEnsureShape(const Call& call) {
  const Scope& s = call.scope;
  const TensorShape shape = call.Shape("shape");
  if (!shape.has_rank()) return call[0];
  const ops::Shape actual(s, call[0], ops::Shape::OutType(DType::kInt64));
  const ops::Const wanted(s, shape.dims(), DType::kInt64);
  const ops::LogicalOr fits(s, ops::Less(s, wanted, 0),
                            ops::Equal(s, ops::Reshape(s, actual, {shape.rank()}), wanted));
  return PassIf(call, fits, absl::StrCat("the shape is not ", shape));
}

Value Reserved(const Output& length) {
  Value list;
  list.length = length;
  return list;
}

Values SetElement(const Call& call, const Value& list, const Output& place, const Output& element) {
  if (!list.is_blank()) return Overwrite(call.scope, Dense(call.scope, list), place, element);
  Value written = list;
  written.tensor = element;
  written.written_at = place;
  return {written};
}

Values LengthOf(const Call& call, const Value& list) {
  if (list.is_reserved()) return list.length;
  return ops::Gather(call.scope, ops::Shape(call.scope, list.tensor), 0);
}

// A TensorArray's elements travel with its flow, which is always the last input. Its handle is not
// used.
Values TranslateTensorArray(const Call& call) {
  if (call.Bool("dynamic_size")) return call.Refuse("an array that grows is not supported");
  return {Reserved(call[0]), Reserved(call[0])};
}

Values TranslateTensorArrayScatter(const Call& call) {
  const Value& list = call.value(3);
  if (list.is_blank()) return ListOf(call.scope, list.length, call[1], call[2]);
  return Overwrite(call.scope, call[3], call[1], call[2]);
}

constexpr Translation kTranslations[] = {
    {"Identity IdentityN StopGradient PreventGradient Snapshot", "", "message",
     [](const Call& c) { return c.inputs; }},
    {"NoOp", "", "", [](const Call& c) -> Values { return ops::Const(c.scope, true); }},
    {"Assert", "", "summarize", TranslateAssert},
    {"CheckNumerics CheckNumericsV2", "", "message",
     [](const Call& c) { return PassIf(c, ops::IsFinite(c.scope, c[0]), c.String("message")); }},
    {"EnsureShape", "", "shape", TranslateEnsureShape},
    {"If StatelessIf", "", "then_branch else_branch output_shapes", TranslateIf},
    {"While StatelessWhile", "", "cond body output_shapes parallel_iterations", TranslateWhile},
    {"PartitionedCall StatefulPartitionedCall", "", "f config config_proto executor_type",
     [](const Call& c) { return c.Invoke("f", c.scope, c.inputs); }},
    // The importer turns well-formed groups of these into If and Loop before it comes here.
    {"Switch Merge Enter Exit NextIteration LoopCond", "",
     "frame_name is_constant parallel_iterations",
     [](const Call& c) -> Values { return c.Refuse("it is not part of a conditional or a loop"); }},

    {"TensorListReserve", "", "", [](const Call& c) -> Values { return {Reserved(c[1])}; }},
    {"TensorListFromTensor TensorListStack", "", "num_elements",
     [](const Call& c) -> Values { return c[0]; }},
    {"TensorListGetItem TensorListGather", "Gather", "",
     [](const Call& c) {
       return c.Build({c[0], c[1]});
     }},
    {"TensorListSetItem", "", "resize_if_index_out_of_bounds",
     [](const Call& c) -> Values {
       if (c.Bool("resize_if_index_out_of_bounds")) c.Refuse("a list that grows is not supported");
       return SetElement(c, c.value(0), c[1], c[2]);
     }},
    {"TensorListLength", "", "", [](const Call& c) { return LengthOf(c, c.value(0)); }},
    {"TensorArrayV3", "",
     "element_shape dynamic_size clear_after_read identical_element_shapes tensor_array_name",
     TranslateTensorArray},
    {"TensorArrayReadV3 TensorArrayGatherV3", "Gather", "element_shape",
     [](const Call& c) {
       return c.Build({c[2], c[1]});
     }},
    {"TensorArrayWriteV3", "", "",
     [](const Call& c) { return SetElement(c, c.value(3), c[1], c[2]); }},
    {"TensorArrayScatterV3", "", "", TranslateTensorArrayScatter},
    {"TensorArraySizeV3", "", "", [](const Call& c) { return LengthOf(c, c.value(1)); }},
};

}  // namespace

Output ListOf(const Scope& scope, const Output& length, const Output& places,
              const Output& elements) {
  const ops::SliceAxes each(scope, ops::Shape(scope, elements), {1}, {INT32_MAX});
  const ops::Concat dims(scope, {ops::Reshape(scope, length, {1}), each}, 0);
  const ops::Fill zeros(scope, dims, ops::Const(scope, 0, elements.dtype()));
  return Overwrite(scope, zeros, places, elements);
}

Output Dense(const Scope& scope, const Value& value) {
  if (!value.is_reserved()) return value.tensor;
  if (value.lacks_earlier_trips)
    return Refuse(scope, "it reads a list within the loop that fills it");
  if (value.is_blank()) return Refuse(scope, "it reads a list that nothing has written");
  return ListOf(scope, value.length, ops::Reshape(scope, value.written_at, {1}),
                ops::ExpandDims(scope, value.tensor, 0));
}

Values BuildIf(const Scope& scope, const Output& condition, const Values& arguments,
               Subroutine then_branch, Subroutine else_branch) {
  const auto results = [&](const Scope& body, Subroutine branch) {
    OutputList tensors;
    for (const Value& value : branch(body, arguments)) tensors.push_back(Dense(body, value));
    return tensors;
  };
  return ops::If(
             scope, AsCondition(scope, condition),
             [&](const Scope& body) { return results(body, then_branch); },
             [&](const Scope& body) { return results(body, else_branch); })
      .outputs();
}

Values BuildWhile(const Scope& scope, const Values& initial, Subroutine condition,
                  Subroutine body) {
  const std::vector<Use> uses = FindUses(scope, initial, body);
  if (!scope.ok()) return {};
  const auto goes_on = [&](const Scope& where, const Values& variables) {
    const Values answer = condition(where, variables);
    return answer.empty() ? Refuse(where, "the loop has no condition")
                          : AsCondition(where, Dense(where, answer[0]));
  };
  const auto with_carried = [&](const OutputList& carried) {
    Values variables = initial;
    for (size_t i = 0, next = 0; i < uses.size(); ++i) {
      if (uses[i] == Use::kCarried) variables[i] = carried[next++];
      if (uses[i] == Use::kCollected) variables[i].lacks_earlier_trips = true;
    }
    return variables;
  };
  const auto one_trip = [&](const Scope& where, const Output&, const OutputList& carried) {
    const Values next = body(where, with_carried(carried));
    ops::Trip trip;
    for (size_t i = 0; where.ok() && i < uses.size(); ++i) {
      if (uses[i] == Use::kCarried) trip.carried.push_back(Dense(where, next[i]));
      if (uses[i] == Use::kCollected) {
        trip.emitted.insert(trip.emitted.end(), {next[i].written_at, next[i].tensor});
      }
    }
    if (where.ok()) trip.go_on = goes_on(where, with_carried(trip.carried));
    return trip;
  };

  OutputList carried;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == Use::kCarried) carried.push_back(Dense(scope, initial[i]));
  }
  const ops::Select trips(scope, goes_on(scope, initial), INT64_MAX, 0);
  const OutputList results = ops::Loop(scope, trips, carried, one_trip).outputs();
  if (!scope.ok()) return {};
  Values last = with_carried(results);
  for (size_t i = 0, next = carried.size(); i < uses.size(); ++i) {
    if (uses[i] != Use::kCollected) continue;
    last[i] = ListOf(scope, initial[i].length, results[next], results[next + 1]);
    next += 2;
  }
  return last;
}

absl::Span<const Translation> ControlTranslations() { return kTranslations; }

}  // namespace phasor::proto::tensorflow
