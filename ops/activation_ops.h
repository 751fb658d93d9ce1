// The nonlinearities of neural networks. NaN stays NaN. Sigmoid and Tanh are in math_ops.h.
//
//   auto hidden = ops::LeakyRelu(scope, x, ops::LeakyRelu::Alpha(0.01));
//   auto odds = ops::Softmax(scope, ops::MatMul(scope, hidden, weights));

#ifndef PHASOR_OPS_ACTIVATION_OPS_H_
#define PHASOR_OPS_ACTIVATION_OPS_H_

#include <cstdint>

#include "phasor/ops/op.h"

namespace phasor::ops {

using Relu = UnaryOp<"Relu">;            // max(x, 0)
using Relu6 = UnaryOp<"Relu6">;          // min(max(x, 0), 6)
using PRelu = BinaryOp<"PRelu">;         // (x, slope): x * slope where x is negative
using Silu = UnaryOp<"Silu">;            // x * sigmoid(x)
using Softplus = UnaryOp<"Softplus">;    // log(1 + exp(x))
using Softsign = UnaryOp<"Softsign">;    // x / (1 + abs(x))
using Mish = UnaryOp<"Mish">;            // x * tanh(softplus(x))
using HardSwish = UnaryOp<"HardSwish">;  // x * relu6(x + 3) / 6

// An op that changes only negative x, in a way that has one parameter.
template <OpName kName>
class RectifierOp : public Op<RectifierOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Alpha(double alpha) const { return this->With("alpha", alpha); }
  };
  static Attrs Alpha(double alpha) { return Attrs().Alpha(alpha); }

  using Op<RectifierOp>::Op;
  RectifierOp(Site site, const Input& x, const Attrs& attrs = {})
      : Op<RectifierOp>(Build(site, kName.text, {x}, attrs)) {}
};

using LeakyRelu = RectifierOp<"LeakyRelu">;  // alpha * x; alpha is 0.2 by default
using Elu = RectifierOp<"Elu">;              // alpha * expm1(x); alpha is 1 by default
using Celu = RectifierOp<"Celu">;            // alpha * expm1(x / alpha); alpha is 1 by default

// scale * elu(x, alpha). The defaults are those that keep a mean of 0 and a variance of 1.
class Selu : public Op<Selu> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Alpha(double alpha) const { return With("alpha", alpha); }
    Attrs Scale(double scale) const { return With("scale", scale); }
  };
  static Attrs Alpha(double alpha) { return Attrs().Alpha(alpha); }
  static Attrs Scale(double scale) { return Attrs().Scale(scale); }

  using Op::Op;
  Selu(Site site, const Input& x, const Attrs& attrs = {}) : Op(Build(site, "Selu", {x}, attrs)) {}
};

// alpha * x + beta, clamped to [0, 1]. By default alpha is 1/6 and beta is 1/2.
class HardSigmoid : public Op<HardSigmoid> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Alpha(double alpha) const { return With("alpha", alpha); }
    Attrs Beta(double beta) const { return With("beta", beta); }
  };
  static Attrs Alpha(double alpha) { return Attrs().Alpha(alpha); }
  static Attrs Beta(double beta) { return Attrs().Beta(beta); }

  using Op::Op;
  HardSigmoid(Site site, const Input& x, const Attrs& attrs = {})
      : Op(Build(site, "HardSigmoid", {x}, attrs)) {}
};

// x times the normal distribution function of x.
class Gelu : public Op<Gelu> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Uses the formula in tanh that some networks were trained with.
    Attrs Approximate(bool approximate) const { return With("approximate", approximate); }
  };
  static Attrs Approximate(bool approximate) { return Attrs().Approximate(approximate); }

  using Op::Op;
  Gelu(Site site, const Input& x, const Attrs& attrs = {}) : Op(Build(site, "Gelu", {x}, attrs)) {}
};

template <OpName kName>
class SoftmaxOp : public Op<SoftmaxOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // The last by default.
    Attrs Axis(int64_t axis) const { return this->With("axis", axis); }
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }

  using Op<SoftmaxOp>::Op;
  SoftmaxOp(Site site, const Input& logits, const Attrs& attrs = {})
      : Op<SoftmaxOp>(Build(site, kName.text, {logits}, attrs)) {}
};

using Softmax = SoftmaxOp<"Softmax">;
using LogSoftmax = SoftmaxOp<"LogSoftmax">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_ACTIVATION_OPS_H_
