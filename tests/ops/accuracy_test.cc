// Holds the elementwise ops that take several steps to the bounds of the single kernels: 4 ulp for
// real results, and 8 ulp of the modulus for complex ones.

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor {
namespace {

using Exact = long double;

constexpr int kSamples = 15000;

// A third each of any magnitude, of the range in which exp neither vanishes nor overflows, and of
// the few units around zero, where the activations bend. Then the neighbours of their corners.
template <typename T>
std::vector<T> Samples(uint64_t seed) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<Exact> unit(-1, 1);
  std::uniform_int_distribution<int> exponent(Limits::min_exponent - Limits::digits,
                                              Limits::max_exponent);
  std::vector<T> samples = {-0.0, Limits::max(), Limits::lowest(), -Limits::denorm_min()};
  while (samples.size() < kSamples) {
    samples.push_back(std::ldexp(unit(random), exponent(random)));
    samples.push_back(unit(random) * Limits::max_exponent);
    samples.push_back(unit(random) * 6);
  }
  for (const T corner : {-3.0, -2.5, -1 / 0.3, 0.0, 3.0}) {
    for (int steps = -20; steps <= 20; ++steps) {
      samples.push_back(corner * (1 + steps * Limits::epsilon()));
    }
  }
  return samples;
}

template <typename T>
Exact Ulps(Number actual, Number exact) {
  using Limits = std::numeric_limits<T>;
  const std::complex<T> rounded(exact);
  if (actual == Number(rounded)) return 0;  // also where both overflow
  const int exponent = std::max(std::ilogb(std::abs(exact)), Limits::min_exponent - 1);
  const Exact error = std::abs(actual - exact) / std::ldexp(Exact{Limits::epsilon()}, exponent);
  return std::isnan(error) ? INFINITY : error;
}

struct Function {
  std::string op;
  Number (*exact)(Number x);
  Attributes attributes;
  std::vector<Input> further_operands;
};

template <typename T>
void ExpectWithin(const Function& function, const Tensor& input, Exact bound) {
  std::vector<Number> exact(input.num_elements());
  for (int64_t i = 0; i < input.num_elements(); ++i) exact[i] = function.exact(input.at(i));
  const Scope scope = Scope::NewRootScope();
  const Output x = ops::Placeholder(scope, input.dtype());
  const Output y =
      ops::Build(scope, function.op, {x}, function.further_operands, function.attributes);
  ForEachInstructionSet([&] {
    const auto results = Session(scope).Run({{x, input}}, {y});
    ASSERT_TRUE(results.ok()) << results.status();
    Exact worst = 0;
    Number worst_input;
    for (int64_t i = 0; i < input.num_elements(); ++i) {
      const Exact error = Ulps<T>(results->front().at(i), exact[i]);
      if (error <= worst) continue;
      worst = error;
      worst_input = input.at(i);
    }
    EXPECT_LE(worst, bound) << function.op << " of " << DTypeName(input.dtype()) << worst_input;
  });
}

template <Exact (*kFunction)(Exact)>
Number OnReals(Number x) {
  return kFunction(x.real());
}

Exact Softplus(Exact x) { return x > 100 ? x : std::log1p(std::exp(x)); }
Exact Mish(Exact x) { return x * std::tanh(Softplus(x)); }
Exact Softsign(Exact x) { return x / (1 + std::abs(x)); }
Exact Elu(Exact x) { return x < 0 ? 0.7L * std::expm1(x) : x; }
Exact Celu(Exact x) { return x < 0 ? 30 * std::expm1(x / 30) : x; }
Exact Selu(Exact x) {
  return 1.0507009873554804934L * (x < 0 ? 1.6732632423543772848L * std::expm1(x) : x);
}
Exact LeakyRelu(Exact x) { return x < 0 ? 0.2L * x : x; }
Exact HardSigmoid(Exact x) { return std::clamp<Exact>((x + 3) / 6, 0, 1); }
Exact SteepSigmoid(Exact x) { return std::clamp<Exact>((x + 2.5L) / 5, 0, 1); }
Exact HardSwish(Exact x) { return x * HardSigmoid(x); }
Exact Cube(Exact x) { return x * x * x; }
Exact Fourth(Exact x) { return x * x * x * x; }
Exact InverseSquare(Exact x) { return 1 / (x * x); }
Exact Rsqrt(Exact x) { return 1 / std::sqrt(x); }

template <typename T>
class Accuracy : public ::testing::Test {};
using Precisions = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Accuracy, Precisions);

TYPED_TEST(Accuracy, OfRealFunctions) {
  std::vector<TypeParam> samples = Samples<TypeParam>(1);
  const Tensor input = Tensor::Borrow(samples.data(), {std::ssize(samples)});
  for (const Function& function : std::vector<Function>{
           {"Softplus", OnReals<Softplus>},
           {"Mish", OnReals<Mish>},
           {"Softsign", OnReals<Softsign>},
           {"Elu", OnReals<Elu>, {{"alpha", 0.7}}},
           {"Celu", OnReals<Celu>, {{"alpha", 30.0}}},
           {"Selu", OnReals<Selu>},
           {"LeakyRelu", OnReals<LeakyRelu>},
           {"HardSigmoid", OnReals<HardSigmoid>},
           {"HardSigmoid", OnReals<SteepSigmoid>, {{"alpha", 0.2}}},
           {"HardSwish", OnReals<HardSwish>},
           {"Pow", OnReals<Cube>, {}, {3}},
           {"Pow", OnReals<Fourth>, {}, {4}},
           {"Pow", OnReals<InverseSquare>, {}, {-2}},
       }) {
    ExpectWithin<TypeParam>(function, input, 4);
  }
  for (TypeParam& sample : samples) sample = std::abs(sample);
  ExpectWithin<TypeParam>({"Rsqrt", OnReals<Rsqrt>}, input, 4);
}

TYPED_TEST(Accuracy, OfComplexFunctions) {
  const std::vector<TypeParam> real = Samples<TypeParam>(2);
  const std::vector<TypeParam> imag = Samples<TypeParam>(3);
  std::vector<std::complex<TypeParam>> samples;
  for (size_t i = 0; i < real.size(); ++i) {
    if (real[i] != 0) samples.emplace_back(real[i], i % 2 == 0 ? imag[i] : real[i] * 0.7);
  }
  const Tensor input = Tensor::Borrow(samples.data(), {std::ssize(samples)});
  ExpectWithin<TypeParam>({"Sign", [](Number z) { return z / std::abs(z); }}, input, 8);
  ExpectWithin<TypeParam>({"Rsqrt", [](Number z) { return 1.0L / std::sqrt(z); }}, input, 8);
  ExpectWithin<TypeParam>({"Angle", [](Number z) -> Number { return std::arg(z); }}, input, 4);
}

}  // namespace
}  // namespace phasor
