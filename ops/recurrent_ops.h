// Recurrent layers, with the operands and the order of gates that ONNX gives them.
//
//   auto lstm = ops::LSTM(scope, {.x = frames, .w = w, .r = r, .initial_h = h, .initial_c = c});
//   Output sequence = lstm[0], last_h = lstm[1], last_c = lstm[2];
//
// With D directions, H hidden units and G gates (RNN: 1; GRU: z, r, h; LSTM: i, o, f, c), the
// results are [time, D, batch, H] and then each last state, [D, batch, H].

#ifndef PHASOR_OPS_RECURRENT_OPS_H_
#define PHASOR_OPS_RECURRENT_OPS_H_

#include <optional>
#include <string>
#include <vector>

#include "phasor/ops/op.h"

namespace phasor::ops {

struct RecurrentInputs {
  Input x;                         // [time, batch, inputs]
  Input w;                         // [D, G * H, inputs]
  Input r;                         // [D, G * H, H]
  Input bias = std::nullopt;       // [D, 2 * G * H]: that of w, and then that of r
  Input lengths = std::nullopt;    // [batch]; past its length, a sequence gives zeros
  Input initial_h = std::nullopt;  // [D, batch, H]; zeros by default
  Input initial_c = std::nullopt;  // likewise, for an LSTM
  Input peepholes = std::nullopt;  // [D, 3 * H], for an LSTM: i, o, f
};

struct RecurrentAttrs : AttrsOf<RecurrentAttrs> {
  // "forward" (the default), "reverse" or "bidirectional".
  RecurrentAttrs Direction(const std::string& name) const { return With("direction", name); }
  // Moves the batch axis to the front of x, the states and the results.
  RecurrentAttrs BatchFirst(bool first) const { return With("batch_first", first); }
  // Names separated by spaces, for one direction or for each. The defaults are "Tanh" (RNN),
  // "Sigmoid Tanh" (GRU) and "Sigmoid Tanh Tanh" (LSTM). The others are Relu, Affine, LeakyRelu,
  // ThresholdedRelu, ScaledTanh, HardSigmoid, Elu, Softsign and Softplus.
  RecurrentAttrs Activations(const std::string& names) const { return With("activations", names); }
  // Taken in turn by the activations that have such a parameter.
  RecurrentAttrs Alphas(const std::vector<double>& values) const { return With("alphas", values); }
  RecurrentAttrs Betas(const std::vector<double>& values) const { return With("betas", values); }
  // Clamps each gate to this magnitude before its activation. 0 does not.
  RecurrentAttrs Clip(double bound) const { return With("clip", bound); }
  // For a GRU: the reset gate scales the product with r, as in PyTorch, and not the state.
  RecurrentAttrs LinearBeforeReset(bool before) const {
    return With("linear_before_reset", before);
  }
  // For an LSTM: the forget gate is one less the input gate.
  RecurrentAttrs InputForget(bool coupled) const { return With("input_forget", coupled); }
};

template <OpName kName>
class RecurrentOp : public Op<RecurrentOp<kName>> {
 public:
  using Attrs = RecurrentAttrs;

  using Op<RecurrentOp>::Op;
  RecurrentOp(Site site, const RecurrentInputs& in, const Attrs& attrs = {})
      : Op<RecurrentOp>(
            Build(site, kName.text,
                  {in.x, in.w, in.r, in.bias, in.lengths, in.initial_h, in.initial_c, in.peepholes},
                  attrs)) {}
};

using RNN = RecurrentOp<"RNN">;
using GRU = RecurrentOp<"GRU">;
using LSTM = RecurrentOp<"LSTM">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_RECURRENT_OPS_H_
