// The folds on one value at a time, for the kernels whose order of work leaves no use for vectors.

#ifndef PHASOR_KERNELS_SCALAR_OPS_H_
#define PHASOR_KERNELS_SCALAR_OPS_H_

#include <cstdint>
#include <type_traits>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Unlike std::complex, it multiplies by the plain formula alone, as the vector kernels do.
template <class T>
struct ScalarComplex {
  friend ScalarComplex operator+(ScalarComplex a, ScalarComplex b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend ScalarComplex operator*(ScalarComplex a, ScalarComplex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  T re;
  T im;
};

struct ScalarSum {
  template <class T>
  static T Combine(T a, T b) {
    return a + b;
  }
};

struct ScalarProduct {
  template <class T>
  static T Combine(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return 1U * a * b;  // or else narrow types would overflow as int
    } else {
      return a * b;
    }
  }
};

// `Family::Of<Op, T>()` for the type T that adds and multiplies as `lane` does, or null. Integers
// wrap, so their sign makes no difference.
template <class Family, class Op>
auto ChooseArithmetic(Lane lane) -> decltype(Family::template Of<Op, float>()) {
  switch (lane) {
    case Lane::kI8:
    case Lane::kU8:
      return Family::template Of<Op, uint8_t>();
    case Lane::kI16:
    case Lane::kU16:
      return Family::template Of<Op, uint16_t>();
    case Lane::kI32:
    case Lane::kU32:
      return Family::template Of<Op, uint32_t>();
    case Lane::kI64:
    case Lane::kU64:
      return Family::template Of<Op, uint64_t>();
    case Lane::kF32:
      return Family::template Of<Op, float>();
    case Lane::kF64:
      return Family::template Of<Op, double>();
    case Lane::kC64:
      return Family::template Of<Op, ScalarComplex<float>>();
    case Lane::kC128:
      return Family::template Of<Op, ScalarComplex<double>>();
    default:
      return nullptr;
  }
}

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_SCALAR_OPS_H_
