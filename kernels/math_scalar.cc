#include "phasor/kernels/math_scalar.h"

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>

namespace phasor::kernels::scalar {
namespace {

using Wide = std::complex<long double>;

// Both of these cancel where e^z is near 1 or -1, unless written with the half angle.
Wide Expm1(Wide z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - 1.0L;
  const long double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Wide Sigmoid(Wide z) {
  if (!(z.real() < -1)) return (std::tanh(z / 2.0L) + 1.0L) / 2.0L;
  const Wide power = std::exp(z);
  return power / (power + 1.0L);
}

Wide Evaluate(Function function, Wide z, Wide w) {
  const auto x = static_cast<double>(z.real());
  switch (function) {
    case Function::kRemainder:
      return std::fmod(x, static_cast<double>(z.imag()));
    case Function::kCosSin:
      return {std::cos(x), std::sin(x)};
    case Function::kDiv:
      return z / w;
    case Function::kSqrt:
      return std::sqrt(z);
    case Function::kExp:
      return std::exp(z);
    case Function::kExpm1:
      return Expm1(z);
    case Function::kLog:
      return std::log(z);
    case Function::kLog1p:
      return std::log(z + 1.0L);  // never needed near zero
    case Function::kSinh:
      return std::sinh(z);
    case Function::kCosh:
      return std::cosh(z);
    case Function::kTanh:
      return std::tanh(z);
    case Function::kSigmoid:
      return Sigmoid(z);
    case Function::kAsin:
      return std::asin(z);
    case Function::kAcos:
      return std::acos(z);
    case Function::kAtanh:
      return std::atanh(z);
  }
  return {};
}

template <class T>
void RedoLanes(Function function, uint64_t keep, size_t lanes, T* planes) {
  for (size_t lane = 0; lane < lanes; ++lane) {
    if ((keep >> lane & 1) != 0) continue;
    T* const at = planes + lane;
    const Wide result = Evaluate(function, {at[0], at[lanes]}, {at[2 * lanes], at[3 * lanes]});
    at[4 * lanes] = static_cast<T>(result.real());
    at[5 * lanes] = static_cast<T>(result.imag());
  }
}

}  // namespace

void Redo(Function function, uint64_t keep, size_t lanes, float* planes) {
  RedoLanes(function, keep, lanes, planes);
}

void Redo(Function function, uint64_t keep, size_t lanes, double* planes) {
  RedoLanes(function, keep, lanes, planes);
}

}  // namespace phasor::kernels::scalar
