#include "phasor/ops/random_ops.h"

#include <cmath>
#include <numbers>
#include <string_view>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/draft.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

// The generator is SplitMix64 (Steele, Lea and Flood, 2014): Scramble of a counter with this step.
constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

Value HighBits(Value bits, int count) { return ir::Map(Opcode::kShr, bits, 64 - count); }

Value Scramble(Value bits) {
  bits = (bits ^ ir::Map(Opcode::kShr, bits, 30)) * uint64_t{0xbf58476d1ce4e5b9};
  bits = (bits ^ ir::Map(Opcode::kShr, bits, 27)) * uint64_t{0x94d049bb133111eb};
  return bits ^ ir::Map(Opcode::kShr, bits, 31);
}

// FNV-1a, as the libraries' hashes change from one process or release to the next.
uint64_t StableHash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

// 64 random bits for each element of the op's result. Each `stream` is independent of the others.
Value RandomBits(Lowering& op, int stream) {
  ir::Builder& builder = op.builder();
  const Dims dims = op.Ints(0);
  if (const absl::Status status = CheckDims(dims); !status.ok()) return builder.Fail(status);
  const auto seed = static_cast<uint64_t>(op.attr<int64_t>("seed"));
  const Value run = Scramble(builder.RunCount() * kStep + StableHash(PlaceOf(op)));
  const Value start = Scramble(Scramble(run + seed) + stream);
  const Value index = ir::Reshape(builder.Iota(DType::kUInt64, NumElements(dims)), dims);
  return Scramble(start + index * kStep);
}

// In [0, 1), on the finest even grid that `dtype` holds, so that none rounds up to 1.
Value Uniform(Value bits, DType dtype) {
  if (dtype == DType::kFloat64) {
    return ir::Cast(ir::Cast(HighBits(bits, 53), DType::kInt64), dtype) * 0x1p-53;
  }
  const int digits = dtype == DType::kFloat32 ? 24 : dtype == DType::kFloat16 ? 11 : 8;
  const Value steps = ir::Cast(HighBits(bits, digits), DType::kInt32);
  return ir::Cast(ir::Cast(steps, DType::kFloat32) * std::ldexp(1.0, -digits), dtype);
}

DType FloatType(Lowering& op) {
  const DType dtype = op.attr<DType>("dtype");
  if (!IsFloat(RealType(dtype))) op.Fail("dtype must be floating-point or complex, not ", dtype);
  return dtype;
}

Values LowerUniform(Lowering& op) {
  const DType dtype = FloatType(op);
  const Value real = Uniform(RandomBits(op, 0), RealType(dtype));
  return IsComplex(dtype) ? ir::Complex(real, Uniform(RandomBits(op, 1), RealType(dtype))) : real;
}

// By the method of Box and Muller.
Values LowerNormal(Lowering& op) {
  const DType dtype = FloatType(op);
  const DType real = RealType(ComplexType(dtype));
  // In (0, 1], and fine near 0 in either precision, so that the tails reach past 9.
  const Value steps = ir::Cast(HighBits(RandomBits(op, 0), 62), DType::kInt64);
  const Value tail = (ir::Cast(steps, real) + 1) * 0x1p-62;
  const Value radius =
      ir::Map(Opcode::kSqrt, (IsComplex(dtype) ? -1 : -2) * ir::Map(Opcode::kLog, tail));
  const Value angle = 2 * std::numbers::pi * Uniform(RandomBits(op, 1), real);
  const Value first = radius * ir::Map(Opcode::kCos, angle);
  if (!IsComplex(dtype)) return ir::Cast(first, dtype);
  return ir::Complex(first, radius * ir::Map(Opcode::kSin, angle));
}

// The odds of two numbers differ by at most 2^-64.
Values LowerUniformInt(Lowering& op) {
  const Value low = OfKind(op.operand(1), IsInteger(op.operand(1).dtype()), "integer bounds");
  const Value high = op.operand(2);
  ir::Check(low < high, "minval must be less than maxval");
  const Value bits = RandomBits(op, 0);
  const Value first = ir::Cast(low, DType::kUInt64);
  const Value count = ir::BroadcastTo(ir::Cast(high, DType::kUInt64) - first, bits.dims());
  return ir::Cast(first + ir::Map(Opcode::kRem, bits, count), low.dtype());
}

TensorTypes InferRandom(Inference& op) {
  const DType dtype = op.has(1) ? op.dtype(1) : op.attr<DType>("dtype");
  return TensorType{dtype, ShapeNamedBy(op, 0)};
}

}  // namespace

OpDefs RandomOps() {
  const Attributes float_attributes = {{"dtype", DType::kFloat32}, {"seed", int64_t{0}}};
  return {
      {.name = "RandomUniform",
       .operands = "shape",
       .attributes = float_attributes,
       .summary = "Random numbers from 0 up to 1.",
       .lower = LowerUniform,
       .infer = InferRandom},
      {.name = "RandomNormal",
       .operands = "shape",
       .attributes = float_attributes,
       .summary = "Normal random numbers of mean 0 and variance 1.",
       .lower = LowerNormal,
       .infer = InferRandom},
      {.name = "RandomUniformInt",
       .operands = "shape minval:T maxval:T",
       .attributes = {{"seed", int64_t{0}}},
       .summary = "Random integers from minval up to maxval.",
       .lower = LowerUniformInt,
       .infer = InferRandom},
  };
}

}  // namespace phasor::ops
