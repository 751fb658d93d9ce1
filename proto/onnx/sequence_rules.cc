// Recurrent layers and attention.

#include "absl/strings/str_join.h"
#include "phasor/ops/control_ops.h"
#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

InputList OptionalInputs(Call& n) {
  InputList operands;
  for (int i = 0; i < n.num_inputs(); ++i) operands.push_back(n.optional(i));
  return operands;
}

Results Recurrent(Call& n, std::string_view op, Attributes attributes = {}) {
  n.Accept("hidden_size");  // the weights have it too
  attributes.Set("direction", n.String("direction", "forward"))
      .Set("batch_first", n.Flag("layout"))
      .Set("alphas", n.Floats("activation_alpha"))
      .Set("betas", n.Floats("activation_beta"))
      .Set("clip", n.Float("clip", 0));
  if (n.has("activations"))
    attributes.Set("activations", absl::StrJoin(n.Strings("activations"), " "));
  return n.Last(op, OptionalInputs(n), attributes);
}

Results Attention(Call& n) {
  constexpr const char* kStages[] = {"scaled", "capped", "masked", "softmax"};
  const uint64_t stage = n.Int("qk_matmul_output_mode", 0);
  if (stage >= std::size(kStages)) n.Refuse("qk_matmul_output_mode must be from 0 to 3");
  const DType dtype = n.in(0).dtype();
  const DType working = WorkingType(n, "softmax_precision", dtype);
  InputList operands = OptionalInputs(n);
  for (Input& operand : operands) {
    const Output* given = operand.output();
    if (given != nullptr && IsFloat(given->dtype())) operand = CastTo(n, *given, working);
  }
  const Attributes attributes = {
      {"query_heads", n.Int("q_num_heads", 0)}, {"key_heads", n.Int("kv_num_heads", 0)},
      {"scale", n.Float("scale", 0)},           {"causal", n.Flag("is_causal")},
      {"softcap", n.Float("softcap", 0)},       {"scores", kStages[stage % std::size(kStages)]}};
  OutputList results = n.Op("Attention", operands, attributes).operation().outputs();
  // The third result holds the values, which may be of a type of their own.
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = CastTo(n, results[i], i == 2 ? n.in(2).dtype() : dtype);
  }
  return results;
}

Results RotaryEmbedding(Call& n) {
  return n.Last("RotaryEmbedding", OptionalInputs(n),
                {{"heads", n.Int("num_heads", 0)},
                 {"interleaved", n.Flag("interleaved")},
                 {"rotary_size", n.Int("rotary_embedding_dim", 0)}});
}

// Each key head keeps a matrix of [key size, value size], which decays, learns the step's value
// under its key, and is read by the queries that share the head.
Results LinearAttention(Call& n) {
  n.Accept("chunk_size");  // a hint on speed
  const std::string rule = n.Choice("update_rule", {{"gated_delta", "gated_delta"},
                                                    {"gated", "gated"},
                                                    {"delta", "delta"},
                                                    {"linear", "linear"}});
  const bool gated = rule.starts_with("gated");
  const bool delta = rule.ends_with("delta");
  const int64_t heads = n.Int("kv_num_heads");
  const int64_t query_heads = n.Int("q_num_heads");
  const int64_t sharing = heads > 0 && query_heads % heads == 0 ? query_heads / heads : 0;
  if (sharing < 1) {
    n.Refuse("q_num_heads must be a multiple of kv_num_heads");
  }
  // [batch, time, ...] as [batch, time, heads, rows, columns].
  const auto matrices = [&](int input, int64_t count, int64_t rows, int64_t columns) {
    return n.Op("Reshape", {Widen(n, n.in(input)), Dims{0, 0, count, rows, columns}},
                {{"zero_copies", true}});
  };
  OutputList sequences = {matrices(0, heads, sharing, -1), matrices(1, heads, -1, 1),
                          matrices(2, heads, 1, -1)};
  if (gated) sequences.push_back(n.Op("Exp", {matrices(4, heads, -1, 1)}));
  if (delta) sequences.push_back(matrices(5, -1, 1, 1));
  const DType working = sequences[0].dtype();
  const Output key_size = SizeOn(n, sequences[1], 3);
  const Output state_shape =
      Join(n, {SizeOn(n, n.in(0), 0), heads, key_size, SizeOn(n, sequences[2], 4)});
  const Output initial =
      n.has(3) ? Widen(n, n.in(3)) : n.Op("Fill", {state_shape, Scalar(n, 0, working)});

  const auto step = [&](const Scope& body, const OutputList& carried, const OutputList& now) {
    const BodyOps op{body};
    Output state = gated ? op("Mul", {carried[0], now[3]}) : carried[0];
    Output value = now[2];
    if (delta) {
      const Output recalled = op("MatMul", {now[1], state}, {{"transpose_a", true}});
      value = op("Mul", {now.back(), op("Sub", {value, recalled})});
    }
    state = op("Add", {state, op("Mul", {now[1], value})});
    return ops::Trip{.carried = {state}, .emitted = {op("MatMul", {now[0], state})}};
  };
  const ops::Scan scan(n.site(), {initial}, sequences, step,
                       ops::Scan::Attrs().InputAxes(IntList(sequences.size(), 1)).OutputAxes({1}));
  const double given = n.Float("scale", 0);
  const Output scale =
      given != 0 ? Scalar(n, given, working) : n.Op("Rsqrt", {CastTo(n, key_size, working)});
  const Output y =
      n.Op("Reshape", {n.Op("Mul", {scan[1], scale}), {0, 0, -1}}, {{"zero_copies", true}});
  return {CastTo(n, y, n.in(0).dtype()), CastTo(n, scan[0], n.in(n.has(3) ? 3 : 0).dtype())};
}

}  // namespace

Rules SequenceRules() {
  return {
      {"Attention", Attention},
      {"GRU",
       [](Call& n) {
         return Recurrent(n, "GRU", {{"linear_before_reset", n.Flag("linear_before_reset")}});
       }},
      {"LSTM",
       [](Call& n) {
         return Recurrent(n, "LSTM", {{"input_forget", n.Flag("input_forget")}});
       }},
      {"LinearAttention", LinearAttention},
      {"RNN", [](Call& n) { return Recurrent(n, "RNN"); }},
      {"RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace phasor::onnx
