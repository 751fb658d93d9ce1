#include "phasor/ops/attention_ops.h"

#include <cmath>

#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

enum Operand : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyLengths };

// A sequence as [batch, heads, length, size].
Value SplitHeads(Lowering& op, int operand, std::string_view attribute) {
  const Value x = RealFloats(op.operand(operand));
  const int64_t heads = op.attr<int64_t>(attribute);
  if (x.rank() == 4 && (heads == 0 || heads == x.dim(1))) return x;
  if (x.rank() != 3 || heads < 1 || x.dim(2) % heads != 0) {
    return op.Fail("shape ", DimsString(x.dims()), " does not suit ", attribute, " = ", heads);
  }
  return ir::MoveAxis(ir::Reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 2, 1);
}

// Back to the form of the first operand.
Value JoinHeads(Lowering& op, Value x) {
  if (op.operand(0).rank() == 4) return x;
  return ir::Reshape(ir::MoveAxis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value WithPast(Lowering& op, Operand past, Operand present) {
  const Value x = SplitHeads(op, present, "key_heads");
  return op.has(past) ? ir::Concat({RealFloats(op.operand(past)), x}, 2) : x;
}

// [batch, heads, rows, n] times [batch, fewer heads, n, columns]. The heads that share a matrix
// become more rows of one product, so that it is not copied for each.
Value GroupedDot(Value a, Value b) {
  const int64_t rows = a.dim(1) / b.dim(1) * a.dim(2);
  const Value product = ir::Dot(ir::Reshape(a, {a.dim(0), b.dim(1), rows, a.dim(3)}), b);
  return ir::Reshape(product, {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

Value Masked(Lowering& op, Value scores) {
  const int64_t num_keys = scores.dim(3);
  const Value keys = op.builder().Iota(DType::kInt64, num_keys);
  const Dims dims = scores.dims();
  Value kept;
  const auto keep = [&](Value condition) { kept = kept.exists() ? kept & condition : condition; };
  if (op.has(kMask)) {
    Value mask = op.operand(kMask);
    const bool is_bool = mask.dtype() == DType::kBool;
    if (!is_bool) mask = ir::Cast(mask, scores.dtype());
    if (mask.rank() > 0 && mask.dim(-1) != 1 && mask.dim(-1) < num_keys) {
      Dims after(mask.rank());
      after.back() = num_keys - mask.dim(-1);
      mask = ir::Pad(mask, Dims(mask.rank()), after, is_bool ? 0 : -INFINITY);
    }
    if (is_bool) {
      keep(mask);
    } else {
      scores = scores + mask;
    }
  }
  const Value lengths =
      op.has(kKeyLengths) ? Along(AsInt64(op.operand(kKeyLengths), "key_lengths"), 0, 4) : Value();
  if (op.attr<bool>("causal")) {
    const Value past = lengths.exists() && !op.has(kPastKey)
                           ? lengths - scores.dim(2)
                           : op.builder().Scalar(
                                 DType::kInt64, op.has(kPastKey) ? op.operand(kPastKey).dim(2) : 0);
    keep(keys <= Along(op.builder().Iota(DType::kInt64, scores.dim(2)), 0, 2) + past);
  }
  if (lengths.exists()) keep(keys < lengths);
  if (kept.exists()) scores = ir::Select(kept, scores, -INFINITY);
  if (scores.dims() == dims) return scores;
  return op.Fail("the mask does not broadcast to the scores, ", DimsString(dims));
}

Values LowerAttention(Lowering& op) {
  if (op.has(kPastKey) != op.has(kPastValue)) return op.Fail("past keys and values go together");
  const Value query = SplitHeads(op, kQuery, "query_heads");
  const Value key = WithPast(op, kPastKey, kKey);
  const Value value = ir::Cast(WithPast(op, kPastValue, kValue), query.dtype());
  if (key.dim(0) != query.dim(0) || value.dim(0) != query.dim(0) || key.dim(1) != value.dim(1) ||
      key.dim(1) == 0 || query.dim(1) % key.dim(1) != 0) {
    return op.Fail("the batches must agree, and the key and value heads divide the query heads");
  }
  double scale = op.attr<double>("scale");
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(query.dim(3)));
  const double cap = op.attr<double>("softcap");

  Values stages = GroupedDot(query * scale, ir::Transpose(key, {0, 1, 3, 2}));
  stages.push_back(cap > 0 ? ir::Map(Opcode::kTanh, stages[0] / cap) * cap : stages[0]);
  stages.push_back(Masked(op, stages.back()));
  stages.push_back(SoftmaxOf(stages.back(), 3));
  if (!op.ok()) return query;
  Value attended = GroupedDot(stages.back(), value);
  if (op.has(kMask) || op.has(kKeyLengths)) {
    const Value sees_nothing = ir::Equal(ir::Reduce(Opcode::kMax, stages[2], {3}), -INFINITY);
    attended = ir::Select(sees_nothing, 0, attended);
    stages.back() = ir::Select(sees_nothing, 0, stages.back());
  }
  return {JoinHeads(op, attended), key, value,
          stages[op.Choice("scores", {"scaled", "capped", "masked", "softmax"})]};
}

TensorTypes InferAttention(Inference& op) {
  TensorShape shape = op.shape(kQuery);
  if (shape.rank() > 0) {
    shape = Splice(shape.dims(), shape.rank() - 1, 1,
                   {shape.rank() == 4 && op.shape(kValue).rank() == 4 ? op.shape(kValue).dim(3)
                                                                      : kUnknownSize});
  }
  TensorTypes types = TensorType{op.dtype(kQuery), shape};
  types.resize(4, {op.dtype(kQuery), {shape.dim(0), kUnknownSize, kUnknownSize, kUnknownSize}});
  return types;
}

Values LowerRotaryEmbedding(Lowering& op) {
  const Value x = SplitHeads(op, 0, "heads");
  const int64_t given = op.attr<int64_t>("rotary_size");
  const int64_t size = given == 0 ? x.dim(3) : given;
  if (size < 0 || size > x.dim(3) || size % 2 != 0) {
    return op.Fail("cannot turn ", size, " of ", x.dim(3), " features in pairs");
  }
  const bool interleaved = op.attr<bool>("interleaved");
  const int pair_axis = interleaved ? 4 : 3;
  const Dims halves = interleaved ? Dims{size / 2, 1} : Dims{1, size / 2};
  const auto factors = [&](int operand) {
    const Value table = RealFloats(op.operand(operand));
    const Value rows = op.has(3) ? ir::Gather(table, op.operand(3), 0) : table;
    const Value all = ir::BroadcastTo(rows, {x.dim(0), x.dim(2), size / 2});
    return ir::Reshape(all, {x.dim(0), 1, x.dim(2), halves[0], halves[1]});
  };
  const Value cos = factors(1);
  const Value sin = factors(2);
  const Value pairs = ir::Reshape(ir::Slice(x, 3, 0, size),
                                  Splice(Splice(x.dims(), 3, 1, halves), pair_axis, 1, {2}));
  const Value a = ir::Slice(pairs, pair_axis, 0, 1);
  const Value b = ir::Slice(pairs, pair_axis, 1, 1);
  const Value turned = ir::Reshape(ir::Concat({a * cos - b * sin, a * sin + b * cos}, pair_axis),
                                   Splice(x.dims(), 3, 1, {size}));
  return JoinHeads(op, ir::Concat({turned, ir::Slice(x, 3, size, x.dim(3) - size)}, 3));
}

}  // namespace

OpDefs AttentionOps() {
  return {
      {.name = "Attention",
       .operands = "query:T key:T value:T mask? past_key:T? past_value:T? key_lengths?",
       .attributes = {{"query_heads", 0},
                      {"key_heads", 0},
                      {"scale", 0.0},
                      {"causal", false},
                      {"softcap", 0.0},
                      {"scores", "scaled"}},
       .summary = "Scaled dot-product attention, with masks, grouped heads and a past.",
       .lower = LowerAttention,
       .infer = InferAttention,
       .widens_halves = true},
      {.name = "RotaryEmbedding",
       .operands = "x:T cos:T sin:T positions?",
       .attributes = {{"heads", 0}, {"interleaved", false}, {"rotary_size", 0}},
       .summary = "Turns pairs of features by angles that depend on their position.",
       .lower = LowerRotaryEmbedding,
       .infer = LikeFirstOperand,
       .widens_halves = true},
  };
}

}  // namespace phasor::ops
