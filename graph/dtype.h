#ifndef PHASOR_GRAPH_DTYPE_H_
#define PHASOR_GRAPH_DTYPE_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace phasor {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};
inline constexpr int kNumDTypes = static_cast<int>(DType::kComplex128) + 1;

// Storage for the half types. Arithmetic on them is done in float32.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Holds an element of any type exactly, 64-bit integers included.
using Number = std::complex<long double>;

// NumPy's name for the type, such as "complex64".
std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeFromName(std::string_view name);

constexpr size_t SizeOf(DType dtype) {
  constexpr uint8_t kSizes[kNumDTypes] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<int>(dtype)];
}

constexpr bool IsSigned(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }
constexpr bool IsInteger(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUInt64; }
constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }
constexpr bool IsFloat(DType dtype) { return dtype >= DType::kFloat16 && dtype <= DType::kFloat64; }
constexpr bool IsComplex(DType dtype) { return dtype >= DType::kComplex64; }

// The type of a complex type's parts. Any other type is returned as it is.
constexpr DType RealType(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// complex128 for the double-precision types, and complex64 for all others.
constexpr DType ComplexType(DType dtype) {
  return RealType(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

// The C++ types that a tensor can hold.
template <typename T>
concept Element = std::is_integral_v<T> || std::is_same_v<T, float> || std::is_same_v<T, double> ||
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> ||
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <Element T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_integral_v<T>) {
    const DType narrowest = std::is_signed_v<T> ? DType::kInt8 : DType::kUInt8;
    return static_cast<DType>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == sizeof(float) ? DType::kFloat32 : DType::kFloat64;
  } else if constexpr (sizeof(T) == sizeof(Float16)) {
    return std::is_same_v<T, Float16> ? DType::kFloat16 : DType::kBFloat16;
  } else {
    return ComplexType(DTypeOf<typename T::value_type>());
  }
}

Number ReadElement(DType dtype, const void* element);

// Rounds to the nearest float, or truncates to an integer, saturating and with 0 for NaN. A real
// type drops the imaginary part.
void WriteElement(DType dtype, Number value, void* element);

// The ends of a real type's range: the infinities, for a float.
long double Lowest(DType dtype);
long double Highest(DType dtype);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

}  // namespace phasor

#endif  // PHASOR_GRAPH_DTYPE_H_
