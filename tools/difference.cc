#include "phasor/tools/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace phasor {

double Difference(const Tensor& actual, const Tensor& expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (!actual.ok() || !expected.ok() || actual.dtype() != expected.dtype() ||
      actual.dims() != expected.dims()) {
    return kInfinity;
  }
  const auto squared = [](Number z) { return z.real() * z.real() + z.imag() * z.imag(); };
  const auto same = [](long double a, long double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  };
  long double worst = 0;
  long double scale = 0;
  for (int64_t i = 0; i < expected.num_elements(); ++i) {
    const Number got = actual.at(i);
    const Number want = expected.at(i);
    if (const long double distance = squared(got - want); std::isfinite(distance)) {
      worst = std::max(worst, distance);
      scale = std::max(scale, squared(want));
    } else if (!same(got.real(), want.real()) || !same(got.imag(), want.imag())) {
      return kInfinity;
    }
  }
  return worst == 0 ? 0 : static_cast<double>(std::sqrt(worst / scale));
}

}  // namespace phasor
