#include "phasor/ops/activation_ops.h"

#include <cmath>
#include <utility>

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

Value Clamp(Value x, double low, double high) { return ir::Map(Opcode::kClamp, x, low, high); }

Values LowerRelu(Lowering& op) { return ir::Max(op.operand(0), 0); }
Values LowerRelu6(Lowering& op) { return Clamp(op.operand(0), 0, 6); }
Values LowerSilu(Lowering& op) { return ir::Map(Opcode::kSilu, op.operand(0)); }

Values LowerGelu(Lowering& op) {
  return ir::Map(op.attr<bool>("approximate") ? Opcode::kGeluTanh : Opcode::kGelu, op.operand(0));
}

Values LowerPRelu(Lowering& op) {
  const Value x = OfKind(op.operand(0), !IsComplex(op.operand(0).dtype()), "real numbers");
  if (IsFloat(x.dtype())) return ir::Map(Opcode::kPRelu, x, op.operand(1));
  return ir::Select(x < 0, x * op.operand(1), x);
}

Values LowerLeakyRelu(Lowering& op) {
  return LeakyReluOf(RealFloats(op.operand(0)), op.attr<double>("alpha"));
}

Value Times(double factor, Value x) { return factor == 1 ? x : factor * x; }

Values LowerElu(Lowering& op) { return EluOf(RealFloats(op.operand(0)), op.attr<double>("alpha")); }

Values LowerCelu(Lowering& op) {
  const Value x = RealFloats(op.operand(0));
  const double alpha = op.attr<double>("alpha");
  if (alpha == 0) return op.Fail("alpha must not be 0");
  const Value ratio = alpha == 1 ? x : x / alpha;
  // Nearer zero the result is x in any precision, and the ratio may have lost bits as a subnormal.
  const double linear_from = -0x1p-60 * std::abs(alpha);
  return ir::Select(x < linear_from, Times(alpha, ir::Map(Opcode::kExpm1, ratio)), x);
}

Values LowerSelu(Lowering& op) {
  const Value x = RealFloats(op.operand(0));
  const double scale = op.attr<double>("scale");
  return ir::Select(x < 0, scale * op.attr<double>("alpha") * ir::Map(Opcode::kExpm1, x),
                    scale * x);
}

Values LowerSoftplus(Lowering& op) { return SoftplusOf(RealFloats(op.operand(0))); }
Values LowerSoftsign(Lowering& op) { return SoftsignOf(RealFloats(op.operand(0))); }

// With e = exp(x), mish(x) is silu(x) (1 + e / (e^2 + 2e + 2)). That small correction hides the
// error of e, and Silu stays accurate where e is subnormal.
Values LowerMish(Lowering& op) {
  const Value x = RealFloats(op.operand(0));
  // Past 40 the correction is lost in any precision, and e^2 would soon overflow.
  const Value e = ir::Map(Opcode::kExp, ir::Min(x, 40));
  const Value silu = ir::Map(Opcode::kSilu, x);
  return silu + silu * (e / (e * (e + 2) + 2));
}

Values LowerHardSigmoid(Lowering& op) {
  return HardSigmoidOf(RealFloats(op.operand(0)), op.attr<double>("alpha"),
                       op.attr<double>("beta"));
}

Values LowerHardSwish(Lowering& op) { return ir::Map(Opcode::kHardSwish, op.operand(0)); }

template <bool kLogarithm>
Values LowerSoftmax(Lowering& op) {
  const Value x = RealFloats(op.operand(0));
  const int axis = op.Axis(op.attr<int64_t>("axis"), x.rank());
  if (!kLogarithm) return SoftmaxOf(x, axis);
  const Value shifted = x - ir::Reduce(Opcode::kMax, x, {axis});
  const Value total = ir::Reduce(Opcode::kAdd, ir::Map(Opcode::kExp, shifted), {axis});
  return shifted - ir::Map(Opcode::kLog, total);
}

OpDef Activation(std::string_view name, std::string_view summary, Values (*lower)(Lowering&),
                 Attributes attributes = {}, TensorTypes (*infer)(Inference&) = Elementwise) {
  return {.name = name,
          .operands = "x",
          .attributes = std::move(attributes),
          .summary = summary,
          .lower = lower,
          .infer = infer,
          .widens_halves = true};
}

}  // namespace

Value LeakyReluOf(Value x, double alpha) { return ir::Map(Opcode::kPRelu, x, alpha); }

Value EluOf(Value x, double alpha) {
  return ir::Select(x < 0, Times(alpha, ir::Map(Opcode::kExpm1, x)), x);
}

Value SoftplusOf(Value x) {
  const Value decay = ir::Map(Opcode::kExp, ir::Map(Opcode::kCopySign, x, -1));
  return ir::Max(x, 0) + ir::Map(Opcode::kLog1p, decay);
}

Value SoftsignOf(Value x) {
  // The result is 1 in any precision long before this, and an infinity would give NaN.
  x = Clamp(x, -1e30, 1e30);
  return x / (1 + ir::Map(Opcode::kAbs, x));
}

// As alpha (x + beta / alpha), whose sum is exact near the zero, where alpha x + beta cancels.
Value HardSigmoidOf(Value x, double alpha, double beta) {
  const double offset = beta / alpha;
  if (!std::isfinite(static_cast<float>(offset))) return Clamp(alpha * x + beta, 0, 1);
  const double rounded = x.dtype() == DType::kFloat32 ? static_cast<float>(offset) : offset;
  const Value shifted = x + rounded;
  return Clamp(alpha * (offset == rounded ? shifted : shifted + (offset - rounded)), 0, 1);
}

OpDefs ActivationOps() {
  const Attributes last_axis = {{"axis", int64_t{-1}}};
  return {
      Activation("Relu", "max(x, 0).", LowerRelu),
      Activation("Relu6", "min(max(x, 0), 6).", LowerRelu6),
      Activation("LeakyRelu", "x, or alpha * x if x is negative.", LowerLeakyRelu,
                 {{"alpha", 0.2}}),
      {.name = "PRelu",
       .operands = "x:T slope:T",
       .summary = "x, or slope * x if x is negative.",
       .lower = LowerPRelu,
       .infer = Elementwise},
      Activation("Elu", "x, or alpha * expm1(x) if x is negative.", LowerElu, {{"alpha", 1.0}}),
      Activation("Celu", "x, or alpha * expm1(x / alpha) if x is negative.", LowerCelu,
                 {{"alpha", 1.0}}),
      Activation("Selu", "scale * elu(x, alpha).", LowerSelu,
                 {{"alpha", 1.6732632423543772848}, {"scale", 1.0507009873554804934}}),
      Activation("Gelu", "x times the normal distribution function of x.", LowerGelu,
                 {{"approximate", false}}),
      Activation("Silu", "x * sigmoid(x).", LowerSilu),
      Activation("Mish", "x * tanh(softplus(x)).", LowerMish),
      Activation("Softplus", "log(1 + exp(x)).", LowerSoftplus),
      Activation("Softsign", "x / (1 + abs(x)).", LowerSoftsign),
      Activation("HardSigmoid", "alpha * x + beta, clamped to [0, 1].", LowerHardSigmoid,
                 {{"alpha", 1.0 / 6}, {"beta", 0.5}}),
      Activation("HardSwish", "x * relu6(x + 3) / 6.", LowerHardSwish),
      Activation("Softmax", "exp(x) over its sum along an axis.", LowerSoftmax<false>, last_axis,
                 LikeFirstOperand),
      Activation("LogSoftmax", "The logarithm of Softmax.", LowerSoftmax<true>, last_axis,
                 LikeFirstOperand),
  };
}

}  // namespace phasor::ops
