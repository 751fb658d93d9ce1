#include "phasor/ops/recurrent_ops.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"

namespace phasor::ops {
namespace {

using ir::Map;
using ir::Value;
using ir::Values;

enum Operand : uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

struct Activation {
  std::string_view name;
  Value (*apply)(Value x, double alpha, double beta);
  int num_parameters = 0;
  double alpha = 0;
  double beta = 0;

  bool operator==(const Activation&) const = default;
};

// The defaults are those of ONNX's ops of the same names.
constexpr Activation kActivations[] = {
    {"Sigmoid", [](Value x, double, double) { return Map(Opcode::kSigmoid, x); }},
    {"Tanh", [](Value x, double, double) { return Map(Opcode::kTanh, x); }},
    {"Relu", [](Value x, double, double) { return ir::Max(x, 0); }},
    {"Softsign", [](Value x, double, double) { return SoftsignOf(x); }},
    {"Softplus", [](Value x, double, double) { return SoftplusOf(x); }},
    {"LeakyRelu", [](Value x, double a, double) { return LeakyReluOf(x, a); }, 1, 0.01},
    {"ThresholdedRelu", [](Value x, double a, double) { return ir::Select(x <= a, 0, x); }, 1, 1},
    {"Elu", [](Value x, double a, double) { return EluOf(x, a); }, 1, 1},
    {"Affine", [](Value x, double a, double b) { return a * x + b; }, 2, 1, 0},
    {"ScaledTanh", [](Value x, double a, double b) { return a * Map(Opcode::kTanh, b * x); }, 2, 1,
     1},
    {"HardSigmoid", HardSigmoidOf, 2, 0.2, 0.5},
};

class Layer;

// What tells RNN, GRU and LSTM apart.
struct Cell {
  int num_gates;
  int num_states;
  int num_activations;
  std::string_view activations;
  // The next states from the last, and from the step's input times w, [D, batch, G * H].
  Values (Layer::*step)(Value projected, const Values& states) const;
};

// All directions advance together, along the first axis of each value within a step.
class Layer {
 public:
  Layer(Lowering& op, const Cell& cell)
      : op_(op),
        cell_(cell),
        direction_(op.Choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == kBidirectional ? 2 : 1),
        batch_first_(op.attr<bool>("batch_first")),
        x_(batch_first_ ? ir::MoveAxis(op.operand(kX), 0, 1) : op.operand(kX)),
        time_(x_.dim(0)),
        batch_(x_.dim(1)),
        hidden_(op.operand(kR).dim(2)) {}

  Values Lower() {
    CheckOperands();
    ReadActivations();
    if (!op_.ok()) return x_;
    recurrent_ = ir::Transpose(op_.operand(kR), {0, 2, 1});
    const Value projected = Project();
    const Value live = op_.has(kLengths) ? LiveSteps() : Value();
    const Value live_in_order = live.exists() ? InStepOrder(live) : Value();
    const auto advance = [&](const auto& of_step, const Values& last) {
      Values next = (this->*cell_.step)(of_step(projected), last);
      for (size_t i = 0; live.exists() && i < next.size(); ++i) {
        next[i] = ir::Select(of_step(live_in_order), next[i], last[i]);
      }
      return next;
    };

    Values states;
    for (int i = 0; i < cell_.num_states; ++i) states.push_back(InitialState(kInitialH + i));
    Value y = states[0];
    if (time_ == 1) {
      states = advance([](Value all) { return ir::Reshape(all, DimSpan(all.dims()).subspan(1)); },
                       states);
      y = states[0];
    } else if (time_ > 1) {
      const ir::LoopResult loop = ir::Loop(
          op_.builder().Scalar(DType::kInt64, time_), time_, states,
          [&](ir::Builder&, Value trip, const Values& last) {
            const Values next = advance([&](Value all) { return ir::Gather(all, trip, 0); }, last);
            return ir::Trip{next, next[0]};
          });
      states = loop.carried;
      y = InStepOrder(loop.emitted[0]);
    }
    y = ir::BroadcastTo(y, {time_, directions_, batch_, hidden_});
    if (live.exists()) y = ir::Select(live, y, 0);

    Values results = batch_first_ ? ir::MoveAxis(y, 2, 0) : y;
    for (const Value state : states) {
      results.push_back(batch_first_ ? ir::MoveAxis(state, 1, 0) : state);
    }
    return results;
  }

  Values RnnStep(Value projected, const Values& states) const {
    return Gate(0, ir::Dot(states[0], recurrent_) + projected);
  }

  Values GruStep(Value projected, const Values& states) const {
    const Value h = states[0];
    const bool linear_first = op_.attr<bool>("linear_before_reset");
    const Value product = ir::Dot(h, linear_first ? recurrent_ : Part(recurrent_, 0, 2));
    const Value gates = Gate(0, Part(product, 0, 2) + Part(projected, 0, 2));
    Value memory;
    if (linear_first) {
      memory = op_.has(kBias) ? Part(product, 2) + Part(Row(kBias), 5) : Part(product, 2);
      memory = Part(gates, 1) * memory;
    } else {
      memory = ir::Dot(Part(gates, 1) * h, Part(recurrent_, 2));
    }
    const Value candidate = Gate(1, memory + Part(projected, 2));
    return Part(gates, 0) * (h - candidate) + candidate;
  }

  Values LstmStep(Value projected, const Values& states) const {
    const Value sums = ir::Dot(states[0], recurrent_) + projected;
    // Without peepholes, one pass activates all three gates.
    const Value gates = op_.has(kPeepholes) ? Value() : Gate(0, Part(sums, 0, 3));
    const auto gate = [&](int index, Value c) {
      if (gates.exists()) return Part(gates, index);
      return Gate(0, Part(Row(kPeepholes), index) * c + Part(sums, index));
    };
    const Value input = gate(0, states[1]);
    const Value forget = op_.attr<bool>("input_forget") ? 1 - input : gate(2, states[1]);
    const Value c = forget * states[1] + input * Gate(1, Part(sums, 3));
    return {gate(1, c) * Activate(2, c), c};
  }

 private:
  static constexpr int kReverse = 1;
  static constexpr int kBidirectional = 2;

  void CheckOperands() const {
    if (!IsFloat(x_.dtype()) || x_.rank() != 3) op_.Fail("x must be floating-point, of rank 3");
    const int64_t width = cell_.num_gates * hidden_;
    const Dims state =
        batch_first_ ? Dims{batch_, directions_, hidden_} : Dims{directions_, batch_, hidden_};
    const Dims expected[] = {op_.operand(kX).dims(),
                             {directions_, width, x_.dim(2)},
                             {directions_, width, hidden_},
                             {directions_, 2 * width},
                             {batch_},
                             state,
                             state,
                             {directions_, 3 * hidden_}};
    for (int i = kW; i <= kPeepholes; ++i) {
      if (!op_.has(i)) continue;
      const Value given = op_.operand(i);
      const bool typed = i == kLengths ? IsInteger(given.dtype()) : given.dtype() == x_.dtype();
      const bool wanted = i < kInitialC || cell_.num_states == 2;
      if (wanted && typed && given.dims() == expected[i]) continue;
      const std::string_view name = ParseOperands(*op_.node().op)[i].name;
      if (!wanted) op_.Fail("only an LSTM takes ", name);
      op_.Fail(name, " must be ", i == kLengths ? DType::kInt32 : x_.dtype(),
               DimsString(expected[i]));
    }
  }

  void ReadActivations() {
    const std::string_view given = op_.attr<std::string>("activations");
    auto alphas = absl::MakeConstSpan(op_.attr<std::vector<double>>("alphas"));
    auto betas = absl::MakeConstSpan(op_.attr<std::vector<double>>("betas"));
    const auto take = [](absl::Span<const double>& list, double& parameter) {
      if (list.empty()) return;
      parameter = list.front();
      list.remove_prefix(1);
    };
    for (const std::string_view name :
         absl::StrSplit(given.empty() ? cell_.activations : given, ' ', absl::SkipEmpty())) {
      const auto* found = std::find_if(std::begin(kActivations), std::end(kActivations),
                                       [&](const Activation& known) { return known.name == name; });
      if (found == std::end(kActivations)) {
        op_.Fail("there is no activation named '", absl::CHexEscape(name), "'");
        return;
      }
      Activation& activation = activations_.emplace_back(*found);
      if (activation.num_parameters > 0) take(alphas, activation.alpha);
      if (activation.num_parameters > 1) take(betas, activation.beta);
    }
    const int64_t count = std::ssize(activations_);
    if (count != cell_.num_activations && count != directions_ * cell_.num_activations) {
      op_.Fail("it takes ", cell_.num_activations, " activations for each direction");
    }
  }

  Value Activate(int index, Value x) const {
    const Activation& first = activations_[index];
    const Activation& last = activations_[activations_.size() - cell_.num_activations + index];
    if (first == last) return first.apply(x, first.alpha, first.beta);
    return ir::Concat({first.apply(ir::Slice(x, 0, 0, 1), first.alpha, first.beta),
                       last.apply(ir::Slice(x, 0, 1, 1), last.alpha, last.beta)},
                      0);
  }

  Value Gate(int activation, Value sum) const {
    const double clip = op_.attr<double>("clip");
    return Activate(activation, clip > 0 ? Map(Opcode::kClamp, sum, -clip, clip) : sum);
  }

  // Some gates' share of the last axis of [D, any, gates * H].
  Value Part(Value x, int first, int count = 1) const {
    return ir::Slice(x, 2, first * hidden_, count * hidden_);
  }

  // An operand of [D, n] as [D, 1, n].
  Value Row(int operand) const {
    return ir::Reshape(op_.operand(operand), {directions_, 1, op_.operand(operand).dim(1)});
  }

  Value InitialState(int operand) const {
    if (!op_.has(operand)) return op_.builder().Fill(x_.dtype(), {directions_, batch_, hidden_}, 0);
    return batch_first_ ? ir::MoveAxis(op_.operand(operand), 0, 1) : op_.operand(operand);
  }

  // Turns [time, D, ...] from the order of time to that of the steps, or back.
  Value InStepOrder(Value x) const {
    if (direction_ == kReverse) return ir::Reverse(x, 0);
    if (direction_ != kBidirectional || time_ == 1) return x;
    return ir::Concat({ir::Slice(x, 1, 0, 1), ir::Reverse(ir::Slice(x, 1, 1, 1), 0)}, 1);
  }

  // All steps' inputs times w in one product, with every bias that can be added this early.
  Value Project() const {
    const int gates = cell_.num_gates;
    const int64_t width = directions_ * gates * hidden_;
    const Value weights = ir::Reshape(op_.operand(kW), {width, x_.dim(2)});
    Value sums =
        ir::Dot(ir::Reshape(x_, {time_ * batch_, x_.dim(2)}), ir::Transpose(weights, {1, 0}));
    if (op_.has(kBias)) {
      const int early = op_.attr<bool>("linear_before_reset") ? gates - 1 : gates;
      const Value of_r = ir::Resize(Part(Row(kBias), gates, early), 2, gates * hidden_);
      sums = sums + ir::Reshape(Part(Row(kBias), 0, gates) + of_r, {width});
    }
    sums = ir::Reshape(sums, {time_, batch_, directions_, gates * hidden_});
    return InStepOrder(ir::MoveAxis(sums, 2, 1));
  }

  // [time, D, batch, 1]: whether each step lies within its sequence.
  Value LiveSteps() const {
    const Value lengths = ir::Reshape(ir::Cast(op_.operand(kLengths), DType::kInt64), {batch_, 1});
    ir::Check((lengths >= 0) & (lengths <= time_), "a length is negative or past the sequence");
    const Value steps = ir::Reshape(op_.builder().Iota(DType::kInt64, time_), {time_, 1, 1, 1});
    return ir::BroadcastTo(steps < lengths, {time_, directions_, batch_, 1});
  }

  Lowering& op_;
  const Cell& cell_;
  const int direction_;
  const int64_t directions_;
  const bool batch_first_;
  const Value x_;  // [time, batch, inputs]
  const int64_t time_;
  const int64_t batch_;
  const int64_t hidden_;
  Value recurrent_;  // [D, H, G * H]
  std::vector<Activation> activations_;
};

constexpr Cell kRnn = {1, 1, 1, "Tanh", &Layer::RnnStep};
constexpr Cell kGru = {3, 1, 2, "Sigmoid Tanh", &Layer::GruStep};
constexpr Cell kLstm = {4, 2, 3, "Sigmoid Tanh Tanh", &Layer::LstmStep};

TensorTypes InferLayer(Inference& op, int num_states) {
  const int64_t directions = op.attr<std::string>("direction") == "bidirectional" ? 2 : 1;
  const int64_t outer = op.shape(kX).dim(0);
  const int64_t inner = op.shape(kX).dim(1);
  const int64_t hidden = op.shape(kR).dim(2);
  const bool batch_first = op.attr<bool>("batch_first");
  TensorTypes types =
      TensorType{op.dtype(kX), batch_first ? Dims{outer, inner, directions, hidden}
                                           : Dims{outer, directions, inner, hidden}};
  types.resize(1 + num_states, {op.dtype(kX), batch_first ? Dims{outer, directions, hidden}
                                                          : Dims{directions, inner, hidden}});
  return types;
}

template <const Cell& kCell>
OpDef LayerDef(std::string_view name, std::string_view summary, std::string_view flag = "") {
  Attributes attributes = {
      {"direction", "forward"},          {"batch_first", false},           {"activations", ""},
      {"alphas", std::vector<double>()}, {"betas", std::vector<double>()}, {"clip", 0.0}};
  if (!flag.empty()) attributes.Set(flag, false);
  return {.name = name,
          .operands = "x:T w:T r:T bias:T? lengths? initial_h:T? initial_c:T? peepholes:T?",
          .attributes = attributes,
          .summary = summary,
          .lower = [](Lowering& op) { return Layer(op, kCell).Lower(); },
          .infer = [](Inference& op) { return InferLayer(op, kCell.num_states); },
          .widens_halves = true};
}

}  // namespace

OpDefs RecurrentOps() {
  return {
      LayerDef<kRnn>("RNN", "A plain recurrent layer."),
      LayerDef<kGru>("GRU", "A layer of gated recurrent units.", "linear_before_reset"),
      LayerDef<kLstm>("LSTM", "A long short-term memory layer.", "input_forget"),
  };
}

}  // namespace phasor::ops
