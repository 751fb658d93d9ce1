#include "phasor/ops/channel_norm_ops.h"

#include <algorithm>

#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

enum Operand : uint8_t { kX, kScale, kOffset, kMean, kVariance };

int ChannelAxis(Lowering& op) {
  const int rank = op.operand(kX).rank();
  if (rank < 2) op.Fail("x needs a batch and channels");
  return ChannelsFirst(op) ? 1 : std::max(rank - 1, 1);
}

// A parameter in the type of x, ready to broadcast to it.
Value Parameter(Lowering& op, Operand operand, double omitted) {
  const Value x = op.operand(kX);
  if (!op.has(operand)) return op.builder().Scalar(x.dtype(), omitted);
  Value values = ir::Cast(RealFloats(op.operand(operand)), x.dtype());
  if (values.rank() == 1) {
    const int axis = ChannelAxis(op);
    const int64_t groups = op.attr<int64_t>("groups");
    if (groups > 0 && values.dim(0) == groups) values = RepeatEach(values, 0, x.dim(axis) / groups);
    values = Along(values, axis, x.rank());
  }
  if (ir::BroadcastDims(values.dims(), x.dims()) == x.dims()) return values;
  return op.Fail("a parameter of shape ", DimsString(op.operand(operand).dims()),
                 " does not suit the channels");
}

Value ScaleAndShift(Lowering& op, Value y) {
  if (op.has(kScale)) y = y * Parameter(op, kScale, 1);
  return op.has(kOffset) ? y + Parameter(op, kOffset, 0) : y;
}

Values LowerBatchNorm(Lowering& op) {
  const Value x = RealFloats(op.operand(kX));
  const double epsilon = op.attr<double>("epsilon");
  if (op.has(kMean) != op.has(kVariance)) return op.Fail("a mean and a variance go together");
  if (!op.has(kMean)) {
    const Dims axes = Splice(Counting(x.rank()), ChannelAxis(op), 1, {});
    return ScaleAndShift(op, Standardize(x, axes, epsilon));
  }
  // One multiply-add, which a convolution before it can take into its weights.
  const Value factor =
      Parameter(op, kScale, 1) / ir::Map(Opcode::kSqrt, Parameter(op, kVariance, 1) + epsilon);
  return x * factor + (Parameter(op, kOffset, 0) - Parameter(op, kMean, 0) * factor);
}

Value NormalizeGroups(Lowering& op, int64_t groups) {
  const Value x = RealFloats(op.operand(kX));
  const int axis = ChannelAxis(op);
  if (groups < 1 || x.dim(axis) % groups != 0) {
    return op.Fail(x.dim(axis), " channels do not divide into ", groups, " groups");
  }
  const int64_t size = x.dim(axis) / groups;
  const Dims split = Splice(x.dims(), axis, 1, {groups, size});
  const double epsilon = op.attr<double>("epsilon");
  if (ChannelsFirst(op) || x.rank() < 3 || size == 1) {
    const Dims axes = Splice(Counting(x.rank(), 1), axis - 1, 1, {});
    return ScaleAndShift(op,
                         ir::Reshape(Standardize(ir::Reshape(x, split), axes, epsilon), x.dims()));
  }
  // With channels last a group is a short run, so all that is large is done on whole pixels.
  const Dims spatial = Counting(x.rank() - 2, 1);
  const auto group_mean = [&](Value y) {
    const Value sums = ir::Reduce(Opcode::kAdd, y, spatial);
    const Value grouped = ir::Reshape(sums, {x.dim(0), groups, size});
    const Value each = ir::BroadcastTo(ir::Reduce(Opcode::kAdd, grouped, {2}), grouped.dims());
    return ir::Reshape(each, sums.dims()) / (CountOver(x, spatial) * size);
  };
  const Value centred = x - group_mean(x);
  const Value deviation = ir::Map(Opcode::kSqrt, group_mean(centred * centred) + epsilon);
  return centred * (Parameter(op, kScale, 1) / deviation) + Parameter(op, kOffset, 0);
}

Values LowerLrn(Lowering& op) {
  const Value x = ToChannelsLast(op, RealFloats(op.operand(kX)));
  const int axis = x.rank() - 1;
  const int64_t size = op.attr<int64_t>("size");
  if (size < 1 || axis < 0) return op.Fail("it needs channels, and a window of at least one");
  const int64_t before = std::min((size - 1) / 2, x.dim(axis));
  const int64_t after = std::min(size / 2, x.dim(axis));
  const Value windows =
      ir::Window(PadAxis(x * x, axis, before, after), axis, before + after + 1, 1);
  const Value sums = ir::Reshape(ir::Reduce(Opcode::kAdd, windows, {axis + 1}), x.dims());
  const Value base = op.attr<double>("alpha") * sums + op.attr<double>("bias");
  const double beta = op.attr<double>("beta");
  // The two usual exponents need only square roots.
  const Value root = ir::Map(Opcode::kSqrt, base);
  if (beta == 0.5) return FromChannelsLast(op, x / root);
  return FromChannelsLast(op, x / (beta == 0.75 ? root * ir::Map(Opcode::kSqrt, root)
                                                : ir::Map(Opcode::kPow, base, beta)));
}

OpDef NormDef(std::string_view name, std::string_view operands, Attributes attributes,
              std::string_view summary, Values (*lower)(Lowering&)) {
  return {.name = name,
          .operands = operands,
          .attributes = attributes.Set("data_format", "NHWC"),
          .summary = summary,
          .lower = lower,
          .infer = LikeFirstOperand,
          .widens_halves = true};
}

}  // namespace

OpDefs ChannelNormOps() {
  const Attribute epsilon("epsilon", 1e-5);
  return {
      NormDef("BatchNorm", "x:T scale:T? offset:T? mean:T? variance:T?", {epsilon},
              "Normalises each channel, by given statistics or by those of the batch.",
              LowerBatchNorm),
      NormDef("InstanceNorm", "x:T scale:T? offset:T?", {epsilon},
              "Normalises each channel of each item.",
              [](Lowering& op) -> Values {
                const int64_t channels = op.operand(kX).dim(ChannelAxis(op));
                return NormalizeGroups(op, std::max<int64_t>(channels, 1));
              }),
      NormDef(
          "GroupNorm", "x:T scale:T? offset:T?", {epsilon, {"groups", 1}},
          "Normalises each group of channels of each item.",
          [](Lowering& op) -> Values { return NormalizeGroups(op, op.attr<int64_t>("groups")); }),
      NormDef("LRN", "x", {{"size", 11}, {"bias", 1.0}, {"alpha", 1.0}, {"beta", 0.5}},
              "Divides by a power of the energy in neighbouring channels.", LowerLrn),
  };
}

}  // namespace phasor::ops
