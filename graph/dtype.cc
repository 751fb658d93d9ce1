#include "phasor/graph/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace phasor {
namespace {

constexpr std::string_view kNames[kNumDTypes] = {
    "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
    "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

constexpr long double kInfinity = std::numeric_limits<long double>::infinity();

// A 16-bit IEEE format.
struct HalfFormat {
  int fraction_bits;

  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }

  long double Decode(uint16_t bits) const {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude >> fraction_bits, 1);
    const int significand = magnitude - ((exponent - 1) << fraction_bits);
    long double value = std::ldexp(significand, exponent - bias() - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? kInfinity : std::nanl("");
    return bits == magnitude ? value : -value;
  }

  uint16_t Encode(long double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | infinity() | 1 << (fraction_bits - 1);
    const int exponent = std::max(std::ilogb(value), 1 - bias());
    if (exponent > bias()) return sign | infinity();
    // A significand that rounds up to the next power of two carries into the exponent.
    const auto significand = std::lrint(std::ldexp(std::abs(value), fraction_bits - exponent));
    return sign | (((exponent + bias() - 1) << fraction_bits) + significand);
  }
};

HalfFormat FormatOf(DType dtype) { return {dtype == DType::kFloat16 ? 10 : 7}; }

template <typename T>
T Read(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename T>
void Write(T value, void* element) {
  std::memcpy(element, &value, sizeof(T));
}

}  // namespace

std::string_view DTypeName(DType dtype) { return kNames[static_cast<int>(dtype)]; }

std::optional<DType> DTypeFromName(std::string_view name) {
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<DType>(found - kNames);
}

Number ReadElement(DType dtype, const void* element) {
  switch (dtype) {
    case DType::kBool:
      return Read<uint8_t>(element) != 0 ? 1 : 0;
    case DType::kInt8:
      return Read<int8_t>(element);
    case DType::kInt16:
      return Read<int16_t>(element);
    case DType::kInt32:
      return Read<int32_t>(element);
    case DType::kInt64:
      return Read<int64_t>(element);
    case DType::kUInt8:
      return Read<uint8_t>(element);
    case DType::kUInt16:
      return Read<uint16_t>(element);
    case DType::kUInt32:
      return Read<uint32_t>(element);
    case DType::kUInt64:
      return Read<uint64_t>(element);
    case DType::kFloat16:
    case DType::kBFloat16:
      return FormatOf(dtype).Decode(Read<uint16_t>(element));
    case DType::kFloat32:
      return Read<float>(element);
    case DType::kFloat64:
      return Read<double>(element);
    case DType::kComplex64:
      return Read<std::complex<float>>(element);
    case DType::kComplex128:
      return Read<std::complex<double>>(element);
  }
  return 0;
}

void WriteElement(DType dtype, Number value, void* element) {
  const long double real = value.real();
  switch (dtype) {
    case DType::kBool:
      return Write(value != Number(0), element);
    case DType::kFloat16:
    case DType::kBFloat16:
      return Write(FormatOf(dtype).Encode(real), element);
    case DType::kFloat32:
      return Write(static_cast<float>(real), element);
    case DType::kFloat64:
      return Write(static_cast<double>(real), element);
    case DType::kComplex64:
      return Write(std::complex<float>(value), element);
    case DType::kComplex128:
      return Write(std::complex<double>(value), element);
    default:
      break;
  }
  const long double held = std::isnan(real) ? 0 : std::clamp(real, Lowest(dtype), Highest(dtype));
  const uint64_t bits = held < 0 ? static_cast<int64_t>(held) : static_cast<uint64_t>(held);
  std::memcpy(element, &bits, SizeOf(dtype));  // the low bytes come first
}

long double Lowest(DType dtype) {
  if (IsFloat(RealType(dtype))) return -kInfinity;
  return IsSigned(dtype) ? -Highest(dtype) - 1 : 0;
}

long double Highest(DType dtype) {
  if (IsFloat(RealType(dtype))) return kInfinity;
  if (dtype == DType::kBool) return 1;
  return ~uint64_t{0} >> (64 - 8 * SizeOf(dtype) + (IsSigned(dtype) ? 1 : 0));
}

}  // namespace phasor
