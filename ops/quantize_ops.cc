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
  const int64_t block = std::min(op.attr<int64_t>("block_size"), std::max<int64_t>(length, 1));
  if (block == 0 && values.dims() == Dims{length}) return Along(values, axis, x.rank());
  if (block < 1 || values.dims() != Splice(x.dims(), axis, 1, {(length + block - 1) / block})) {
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

// An operand of MatMulInteger, as matrices of the bytes that CPUs multiply: unsigned on the left
// and signed on the right. Flipping the top bit changes the sign's meaning and no difference.
struct ByteMatrix {
  ByteMatrix(Value bytes, Value zero, int operand)
      : dtype(operand == 0 ? DType::kUInt8 : DType::kInt8),
        values(OfKind(bytes, IsInteger(bytes.dtype()) && SizeOf(bytes.dtype()) == 1,
                      "8-bit integers")) {
    if (values.rank() == 1) values = Along(values, 1 - operand, 2);
    Value given =
        zero.exists() ? ir::Unify({values, zero})[1] : values.builder().Scalar(values.dtype(), 0);
    if (given.rank() == 1) given = Along(given, operand, 2);
    if (values.rank() >= 2) {  // checks that it does not vary along the depth
      ir::BroadcastTo(given, Splice(values.dims(), values.rank() - 1 - operand, 1, {1}));
    }
    zero_point = ir::Cast(Flipped(given), DType::kInt32);
  }

  Value Flipped(Value bytes) const {
    const int top_bit = dtype == DType::kUInt8 ? -INT8_MIN : INT8_MIN;
    return ir::Cast(bytes, dtype) ^ (bytes.dtype() == dtype ? 0 : top_bit);
  }
  Value Wide() const { return ir::Cast(Flipped(values), DType::kInt32); }

  // With `axis` in groups of four, which lie along a new last axis.
  Value Quads(int axis, const Dims& batch) const {
    const int64_t quads = (values.dim(axis) + 3) / 4;
    const auto grouped = [&](Value x) {
      return ir::MoveAxis(ir::Reshape(x, Splice(x.dims(), axis, 1, {quads, 4})), axis + 1,
                          x.rank());
    };
    // A map comes last, so that constants are folded in this order.
    const Value bytes = values.dim(axis) % 4 == 0
                            ? Flipped(grouped(values))
                            : grouped(ir::Resize(Flipped(values), axis, 4 * quads)) ^ 0;
    return ir::BroadcastTo(bytes, Splice(bytes.dims(), 0, values.rank() - 2, batch));
  }

  DType dtype;
  Value values;
  Value zero_point;
};

Values LowerMatMulInteger(Lowering& op) {
  const auto zero = [&](int operand) { return op.has(operand) ? op.operand(operand) : Value(); };
  const Value product = ByteProduct(op.operand(0), zero(2), op.operand(1), zero(3));
  Dims dims = Splice(product.dims(), product.rank() - 2, 2, {});
  if (op.operand(0).rank() > 1) dims.push_back(product.dim(-2));
  if (op.operand(1).rank() > 1) dims.push_back(product.dim(-1));
  return ir::Reshape(product, dims);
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

Value ByteProduct(Value left, Value left_zero, Value right, Value right_zero) {
  const ByteMatrix a(left, left_zero, 0);
  const ByteMatrix b(right, right_zero, 1);
  // This one checks the shapes, and serves if there is nothing to multiply.
  const Value plain = ir::Dot(a.Wide() - a.zero_point, b.Wide() - b.zero_point);
  ir::Builder& builder = plain.builder();
  if (!builder.ok() || left.num_elements() == 0 || right.num_elements() == 0) return plain;
  const Dims batch = Splice(plain.dims(), plain.rank() - 2, 2, {});
  const int a_axis = a.values.rank() - 1;
  const int b_axis = b.values.rank() - 2;
  const Value product = builder.Add(prim::Dot{}, DType::kInt32, plain.dims(),
                                    {a.Quads(a_axis, batch), b.Quads(b_axis, batch)}) -
                        a.zero_point * ir::Reduce(Opcode::kAdd, b.Wide(), {b_axis});
  if (right.dtype() == b.dtype &&
      (!right_zero.exists() || right_zero.builder().program().IsZeros(right_zero.id())))
    return product;
  return product - b.zero_point * ir::Reduce(Opcode::kAdd, a.Wide() - a.zero_point, {a_axis});
}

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
