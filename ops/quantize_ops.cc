#include "phasor/ops/quantize_ops.h"

#include <algorithm>

#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

Value Integers(Value x) { return OfKind(x, IsInteger(x.dtype()), "integers"); }

// A scale or a zero point, ready to broadcast to x.
Value Spread(Lowering& op, Value values) {
  const Value x = op.operand(0);
  if (values.num_elements() == 1) return ir::Reshape(values, {});
  const int axis = op.Axis(op.attr<int64_t>("axis"), x.rank());
  const int64_t length = x.dim(axis);
  const int64_t block = std::min(op.attr<int64_t>("block_size"), length);
  if (block == 0 && values.dims() == Dims{length}) return Along(values, axis, x.rank());
  if (block < 1 || values.dims() != Splice(x.dims(), axis, 1, {(length - 1) / block + 1})) {
    return op.Fail("a scale or zero point of shape ", DimsString(values.dims()),
                   " does not suit axis ", axis);
  }
  return ir::Slice(RepeatEach(values, axis, block), axis, 0, length);
}

// The cast saturates.
Value Quantized(Value x, Value scale, Value zero_point) {
  const Value steps = ir::Map(Opcode::kRound, ir::Widen(ir::Cast(x, scale.dtype()) / scale));
  return ir::Cast(steps + ir::Cast(zero_point, steps.dtype()), zero_point.dtype());
}

Values LowerQuantize(Lowering& op) {
  const Value zero_point =
      op.has(2) ? Spread(op, op.operand(2)) : op.builder().Scalar(op.attr<DType>("dtype"), 0);
  return Quantized(op.operand(0), Spread(op, RealFloats(op.operand(1))), Integers(zero_point));
}

Values LowerDequantize(Lowering& op) {
  const Value x = Integers(op.operand(0));
  const Value scale = ir::Widen(Spread(op, RealFloats(op.operand(1))));
  Value steps = ir::Cast(x, scale.dtype());
  if (op.has(2))
    steps = steps - ir::Cast(Spread(op, ir::Unify({x, op.operand(2)})[1]), steps.dtype());
  return ir::Cast(steps * scale, op.operand(1).dtype());
}

Values LowerDynamicQuantize(Lowering& op) {
  const Value x = RealFloats(op.operand(0));
  const Value low = ir::Min(ir::ReduceAll(Opcode::kMin, x), 0);
  const Value range = ir::Max(ir::ReduceAll(Opcode::kMax, x), 0) - low;
  const Value scale = ir::Select(ir::Equal(range, 0), 1, range) / UINT8_MAX;
  const Value zero_point = Quantized(-low, scale, op.builder().Scalar(DType::kUInt8, 0));
  return {Quantized(x, scale, zero_point), scale, zero_point};
}

// An operand of MatMulInteger as a matrix of `dtype`, less its zero point.
Value Centred(Lowering& op, int operand, DType dtype) {
  Value x = op.operand(operand);
  x = OfKind(x, IsInteger(x.dtype()) && SizeOf(x.dtype()) == 1, "8-bit integers");
  if (x.rank() == 1) x = Along(x, 1 - operand, 2);
  if (!op.has(2 + operand)) return ir::Cast(x, dtype);
  Value zero_point = ir::Unify({x, op.operand(2 + operand)})[1];
  if (zero_point.rank() == 1) zero_point = Along(zero_point, operand, 2);
  return ir::Cast(x, dtype) - ir::BroadcastTo(ir::Cast(zero_point, dtype), x.dims());
}

Values LowerMatMulInteger(Lowering& op) {
  const Value a = Centred(op, 0, DType::kFloat32);
  const Value b = Centred(op, 1, DType::kFloat32);
  if (a.rank() < 2 || b.rank() < 2 || a.dim(-1) != b.dim(-2)) return ir::Dot(a, b);
  // The float32 kernel is the fastest, and exact for this many terms at a time. The rest is
  // summed as integers.
  const int64_t depth = a.dim(-1);
  const int64_t parts = std::max<int64_t>((depth + kExactByteProducts - 1) / kExactByteProducts, 1);
  const int64_t each = (depth + parts - 1) / parts;
  const auto in_parts = [&](Value x, int axis) {
    return ir::Reshape(ir::Resize(x, axis, parts * each), Splice(x.dims(), axis, 1, {parts, each}));
  };
  const Value partial = ir::Dot(ir::MoveAxis(in_parts(a, a.rank() - 1), a.rank() - 1, a.rank() - 2),
                                in_parts(b, b.rank() - 2));
  if (!op.ok()) return partial;
  const int axis = partial.rank() - 3;
  Dims dims = Splice(partial.dims(), axis, 3, {});
  if (op.operand(0).rank() > 1) dims.push_back(a.dim(-2));
  if (op.operand(1).rank() > 1) dims.push_back(b.dim(-1));
  return ir::Reshape(ir::Reduce(Opcode::kAdd, ir::Cast(partial, DType::kInt32), {axis}), dims);
}

TensorTypes InferMatMulInteger(Inference& op) {
  const TensorShape& a = op.shape(0);
  const TensorShape& b = op.shape(1);
  if (a.rank() < 2 || b.rank() < 2) return TensorType{DType::kInt32};
  const std::optional<TensorShape> shape = BroadcastShapes(Splice(a.dims(), a.rank() - 1, 1, {1}),
                                                           Splice(b.dims(), b.rank() - 2, 1, {1}));
  return TensorType{DType::kInt32, shape.value_or(TensorShape::Unknown())};
}

}  // namespace

OpDefs QuantizeOps() {
  return {
      {.name = "QuantizeLinear",
       .operands = "x:T scale:T zero_point?",
       .attributes = {{"axis", 1}, {"block_size", 0}, {"dtype", DType::kUInt8}},
       .summary = "round(x / scale) + zero_point, saturated to an integer type.",
       .lower = LowerQuantize,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.has(2) ? op.dtype(2) : op.attr<DType>("dtype"), op.shape(0)};
       }},
      {.name = "DequantizeLinear",
       .operands = "x:T scale zero_point:T?",
       .attributes = {{"axis", 1}, {"block_size", 0}},
       .summary = "(x - zero_point) * scale.",
       .lower = LowerDequantize,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(1), op.shape(0)};
       }},
      {.name = "DynamicQuantizeLinear",
       .operands = "x",
       .summary = "x as uint8 over its own range, with that scale and zero point.",
       .lower = LowerDynamicQuantize,
       .infer = [](Inference& op) -> TensorTypes {
         return std::vector<TensorType>{
             {DType::kUInt8, op.shape(0)}, {op.dtype(0), {}}, {DType::kUInt8, {}}};
       }},
      {.name = "MatMulInteger",
       .operands = "a b a_zero_point? b_zero_point?",
       .summary = "The int32 product of matrices of 8-bit integers, less their zero points.",
       .lower = LowerMatMulInteger,
       .infer = InferMatMulInteger},
  };
}

}  // namespace phasor::ops
