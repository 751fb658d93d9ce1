// Measures the floating-point kernels against the C library in long double.
//
//   for (const MathFunction& function : MathFunctions()) {
//     const MathSamples<float> samples = DrawSamples<float>(function, 1000, /*seed=*/1);
//     const MathError worst = WorstError(function, samples);
//   }

#ifndef PHASOR_TESTS_KERNELS_MATH_ERRORS_H_
#define PHASOR_TESTS_KERNELS_MATH_ERRORS_H_

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace phasor::kernels {

using Exact = std::complex<long double>;

struct MathFunction {
  std::string_view opcode;
  bool is_complex;
  size_t operands;
  double bound;  // in ulp; 0.5 is correctly rounded
  Exact (*exact)(Exact z, Exact w);
};

std::span<const MathFunction> MathFunctions();

template <class T>
struct MathSamples {
  std::array<std::vector<T>, 4> planes;  // the parts of z, then of w
  std::vector<Exact> answers;
};

// Every special value (and pair of them), then `count` draws: from all bit patterns, from everyday
// sizes, and from near the zeros, poles and branch points.
template <class T>
MathSamples<T> DrawSamples(const MathFunction& function, size_t count, uint64_t seed);

struct MathError {
  double ulps = 0;  // of the result's modulus; infinite for a wrong NaN, infinity or sign of zero
  std::string where;
};

// On the instruction set that Highway currently selects.
template <class T>
MathError WorstError(const MathFunction& function, const MathSamples<T>& samples);

}  // namespace phasor::kernels

#endif  // PHASOR_TESTS_KERNELS_MATH_ERRORS_H_
