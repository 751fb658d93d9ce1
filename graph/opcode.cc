#include "phasor/graph/opcode.h"

#include <iterator>

namespace phasor {
namespace {

using Info = OpcodeInfo;
constexpr uint8_t kFloats = Info::kFloats;
constexpr uint8_t kInexact = Info::kFloats | Info::kComplexes;
constexpr uint8_t kReals = Info::kIntegers | Info::kFloats;
constexpr uint8_t kNumbers = kReals | Info::kComplexes;
constexpr uint8_t kBits = Info::kBools | Info::kIntegers;
constexpr uint8_t kOrdered = kReals | Info::kBools;
constexpr uint8_t kAll = kNumbers | Info::kBools;
constexpr bool kCheap = true;
constexpr bool kByParts = true;

// In the order of the enum.
constexpr OpcodeInfo kTable[] = {
    {"cast", 1, kAll, kCheap, Info::kAnyType, kByParts},
    {"real", 1, Info::kComplexes, kCheap, Info::kRealType},
    {"imag", 1, Info::kComplexes, kCheap, Info::kRealType},
    {"complex", 2, kFloats, kCheap, Info::kComplexType},
    {"conj", 1, Info::kComplexes, kCheap},
    {"neg", 1, kNumbers, kCheap, Info::kSameType, kByParts},
    {"abs", 1, kNumbers, kCheap, Info::kRealType},
    {"sign", 1, kReals, kCheap},
    {"not", 1, kBits, kCheap},
    {"floor", 1, kInexact, kCheap, Info::kSameType, kByParts},
    {"ceil", 1, kInexact, kCheap, Info::kSameType, kByParts},
    {"round", 1, kInexact, kCheap, Info::kSameType, kByParts},
    {"trunc", 1, kInexact, kCheap, Info::kSameType, kByParts},
    {"sqrt", 1, kInexact},
    {"exp", 1, kInexact},
    {"expm1", 1, kInexact},
    {"log", 1, kInexact},
    {"log1p", 1, kInexact},
    {"sin", 1, kInexact},
    {"cos", 1, kInexact},
    {"tan", 1, kInexact},
    {"asin", 1, kInexact},
    {"acos", 1, kInexact},
    {"atan", 1, kInexact},
    {"sinh", 1, kInexact},
    {"cosh", 1, kInexact},
    {"tanh", 1, kInexact},
    {"asinh", 1, kInexact},
    {"acosh", 1, kInexact},
    {"atanh", 1, kInexact},
    {"erf", 1, kFloats},
    {"erfc", 1, kFloats},
    {"sigmoid", 1, kInexact},
    {"silu", 1, kFloats},
    {"gelu", 1, kFloats},
    {"gelu_tanh", 1, kFloats},
    {"hard_swish", 1, kFloats},
    {"add", 2, kNumbers, kCheap, Info::kSameType, kByParts},
    {"sub", 2, kNumbers, kCheap, Info::kSameType, kByParts},
    {"mul", 2, kNumbers, kCheap},
    {"div", 2, kNumbers},
    {"floor_div", 2, Info::kIntegers},
    {"rem", 2, kReals},
    {"pow", 2, kNumbers},
    {"atan2", 2, kFloats},
    {"hypot", 2, kFloats},
    {"copysign", 2, kFloats, kCheap},
    {"prelu", 2, kFloats},
    {"min", 2, kOrdered, kCheap},
    {"max", 2, kOrdered, kCheap},
    {"and", 2, kBits, kCheap},
    {"or", 2, kBits, kCheap},
    {"xor", 2, kBits, kCheap},
    {"shl", 2, Info::kIntegers, kCheap},
    {"shr", 2, Info::kIntegers, kCheap},
    {"eq", 2, kOrdered, kCheap, Info::kBoolType},
    {"ne", 2, kOrdered, kCheap, Info::kBoolType},
    {"lt", 2, kOrdered, kCheap, Info::kBoolType},
    {"le", 2, kOrdered, kCheap, Info::kBoolType},
    {"select", 3, kAll, kCheap, Info::kSameType, kByParts},
    {"mul_add", 3, kFloats, kCheap},
    {"clamp", 3, kReals, kCheap},
};
static_assert(std::size(kTable) == kNumOpcodes);

}  // namespace

bool OpcodeInfo::Accepts(DType dtype) const {
  if (IsComplex(dtype)) return (domain & kComplexes) != 0;
  if (IsFloat(dtype)) return (domain & kFloats) != 0;
  return (domain & (IsInteger(dtype) ? kIntegers : kBools)) != 0;
}

const OpcodeInfo& InfoOf(Opcode opcode) { return kTable[static_cast<int>(opcode)]; }

}  // namespace phasor
