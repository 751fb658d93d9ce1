// The parts of transformers, with the operands that ONNX gives them.
//
//   auto q = ops::RotaryEmbedding(scope, queries, cosines, sines, positions);
//   auto step = ops::Attention(
//       scope, {.query = q, .key = k, .value = v, .past_key = keys, .past_value = values},
//       ops::Attention::Attrs().Causal(true));
//   Output y = step[0], all_keys = step[1], all_values = step[2];
//
// Sequences are [batch, heads, length, size], or [batch, length, heads * size] if an attribute
// gives the number of heads.

#ifndef PHASOR_OPS_ATTENTION_OPS_H_
#define PHASOR_OPS_ATTENTION_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

// softmax(query key' * scale + mask) value. Neighbouring query heads may share a key head.
// The results: that, in the form of the query; all keys and all values, the past included; and
// the scores, [batch, heads, queries, keys].
class Attention : public Op<Attention> {
 public:
  struct Inputs {
    Input query;
    Input key;
    Input value;
    // Added to the scores, or bools that say which to keep. Keys past its end are masked,
    // unless its last axis is 1. A query that is left with no key gives zeros.
    Input mask = std::nullopt;
    Input past_key = std::nullopt;  // always of rank 4, as is past_value
    Input past_value = std::nullopt;
    Input key_lengths = std::nullopt;  // [batch]: how many keys are not padding
  };
  struct Attrs : AttrsOf<Attrs> {
    Attrs QueryHeads(int64_t heads) const { return With("query_heads", heads); }
    Attrs KeyHeads(int64_t heads) const { return With("key_heads", heads); }
    // 0, the default, means 1 / sqrt(size).
    Attrs Scale(double scale) const { return With("scale", scale); }
    // Query i sees the past, and the new keys up to i. With key_lengths and no past, the queries
    // stand at the last keys that are not padding.
    Attrs Causal(bool causal) const { return With("causal", causal); }
    // Before masking, a score s becomes cap * tanh(s / cap). 0 leaves it.
    Attrs Softcap(double cap) const { return With("softcap", cap); }
    // The stage of the last result: "scaled" (the default), "capped", "masked" or "softmax".
    Attrs Scores(const std::string& stage) const { return With("scores", stage); }
  };

  using Op::Op;
  Attention(Site site, const Inputs& in, const Attrs& attrs = {})
      : Op(Build(site, "Attention",
                 {in.query, in.key, in.value, in.mask, in.past_key, in.past_value, in.key_lengths},
                 attrs)) {}
};

// Turns pairs of each head's features. `cos` and `sin` are [batch, length, pairs], or tables of
// [positions, pairs] to look up at `positions`, [batch, length].
class RotaryEmbedding : public Op<RotaryEmbedding> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Heads(int64_t heads) const { return With("heads", heads); }
    // Pairs neighbours, and not the first half with the second.
    Attrs Interleaved(bool interleaved) const { return With("interleaved", interleaved); }
    // Turns only the first so many features. 0, the default, turns all.
    Attrs RotarySize(int64_t size) const { return With("rotary_size", size); }
  };

  using Op::Op;
  RotaryEmbedding(Site site, const Input& x, const Input& cos, const Input& sin,
                  const Input& positions = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "RotaryEmbedding", {x, cos, sin, positions}, attrs)) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_ATTENTION_OPS_H_
