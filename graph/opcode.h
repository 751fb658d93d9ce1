// The elementwise operations that kernels implement. All other elementwise ops are made of these.

#ifndef PHASOR_GRAPH_OPCODE_H_
#define PHASOR_GRAPH_OPCODE_H_

#include <cstdint>
#include <string_view>

#include "phasor/graph/dtype.h"

namespace phasor {

// clang-format off
enum class Opcode : uint8_t {
  kCast, kReal, kImag, kComplex, kConj,
  kNeg, kAbs, kSign, kNot, kFloor, kCeil, kRound, kTrunc,
  kSqrt, kExp, kExpm1, kLog, kLog1p,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kErf, kErfc, kSigmoid, kSilu, kGelu, kGeluTanh, kHardSwish,
  kAdd, kSub, kMul, kDiv, kFloorDiv, kRem, kPow, kAtan2, kHypot, kCopySign, kPRelu, kMin, kMax,
  kAnd, kOr, kXor, kShl, kShr,
  kEq, kNe, kLt, kLe,
  kSelect, kMulAdd, kClamp,
};
// clang-format on
inline constexpr int kNumOpcodes = static_cast<int>(Opcode::kClamp) + 1;

struct OpcodeInfo {
  enum Domain : uint8_t { kBools = 1, kIntegers = 2, kFloats = 4, kComplexes = 8 };
  enum Result : uint8_t { kSameType, kBoolType, kRealType, kComplexType, kAnyType };

  std::string_view name;  // also the name of its kernel
  int arity;
  uint8_t domain;
  bool cheap = false;  // about one instruction, so better recomputed than stored
  Result result = kSameType;
  bool by_parts = false;  // acts on the real and imaginary parts separately

  bool Accepts(DType dtype) const;
};

const OpcodeInfo& InfoOf(Opcode opcode);

}  // namespace phasor

#endif  // PHASOR_GRAPH_OPCODE_H_
