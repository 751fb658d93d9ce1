// The values that the floating-point kernels give.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/map.h"
#include "phasor/tests/kernels/math_errors.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

using Complex = std::complex<float>;
constexpr uint16_t kSlots[] = {0, 1, 2, 3, 4, 5};

template <class T>
void ExpectWithinBounds() {
  for (const MathFunction& function : MathFunctions()) {
    const MathSamples<T> samples = DrawSamples<T>(function, 10'000, /*seed=*/1);
    ForEachInstructionSet([&] {
      const MathError worst = WorstError(function, samples);
      EXPECT_LE(worst.ulps, function.bound) << function.opcode << " of " << worst.where;
    });
  }
}

TEST(MathTest, SinglePrecisionIsWithinBounds) { ExpectWithinBounds<float>(); }
TEST(MathTest, DoublePrecisionIsWithinBounds) { ExpectWithinBounds<double>(); }

TEST(MathTest, TheMeasureNoticesAWrongFunction) {
  const MathFunction near_miss = {
      "exp", false, 1, 4, [](Exact z, Exact) { return Exact(std::exp(z.real()) * (1 + 1e-6L)); }};
  EXPECT_GT(WorstError(near_miss, DrawSamples<float>(near_miss, 100, /*seed=*/1)).ulps, 4);
}

template <class T>
T Apply(std::string_view opcode, std::vector<T> values) {
  std::vector<void*> planes;
  values.push_back(0);
  planes.reserve(values.size());
  for (T& value : values) planes.push_back(&value);
  FindMap(opcode, sizeof(T) == 4 ? Lane::kF32 : Lane::kF64)(planes.data(), kSlots, 1);
  return values.back();
}

Complex ApplyComplex(std::string_view opcode, const std::vector<Complex>& operands) {
  float parts[6] = {};
  void* const planes[] = {parts, parts + 1, parts + 2, parts + 3, parts + 4, parts + 5};
  size_t slot = 0;
  for (const Complex z : operands) {
    parts[slot++] = z.real();
    parts[slot++] = z.imag();
  }
  FindMap(opcode, Lane::kC64)(planes, kSlots, 1);
  return {parts[slot], parts[slot + 1]};
}

template <class T>
void ExpectOrderKeepsNan() {
  constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
  const std::vector<T> values = {kNaN, -std::numeric_limits<T>::infinity(), -2, 0, 1.5, 7};
  const auto expect = [](T got, T want, bool nan) {
    EXPECT_TRUE(nan ? std::isnan(got) : got == want) << got << " for " << want;
  };
  for (const T a : values) {
    for (const T b : values) {
      const bool nan = std::isnan(a) || std::isnan(b);
      expect(Apply<T>("min", {a, b}), std::min(a, b), nan);
      expect(Apply<T>("max", {a, b}), std::max(a, b), nan);
      for (const T c : values) {
        expect(Apply<T>("clamp", {a, b, c}), std::min(std::max(a, b), c), nan || std::isnan(c));
        expect(Apply<T>("mul_add", {a, b, c}), a * b + c, std::isnan(a * b + c));
      }
    }
  }
}

TEST(MathTest, MinMaxClampAndMulAddKeepNan) {
  ForEachInstructionSet(ExpectOrderKeepsNan<float>);
  ForEachInstructionSet(ExpectOrderKeepsNan<double>);
}

TEST(MathTest, SaturatingFunctionsStayInRange) {
  ForEachInstructionSet([] {
    for (int step = -2560; step <= 2560; ++step) {
      const float x = static_cast<float>(step) / 128;
      ASSERT_GE(Apply<float>("sigmoid", {x}), 0) << x;
      ASSERT_LE(Apply<float>("sigmoid", {x}), 1) << x;
      ASSERT_LE(std::abs(Apply<float>("tanh", {x})), 1) << x;
      ASSERT_LE(std::abs(Apply<float>("erf", {x})), 1) << x;
    }
    EXPECT_EQ(Apply<float>("sigmoid", {20}), 1);
    EXPECT_EQ(Apply<float>("tanh", {-20}), -1);
    EXPECT_EQ(Apply<float>("erf", {20}), 1);
    EXPECT_EQ(Apply<double>("erf", {20}), 1);
  });
}

template <class T>
void ExpectRoundAnswers() {
  for (const char* opcode : {"exp", "cos", "cosh", "erfc"})
    EXPECT_EQ(Apply<T>(opcode, {0}), 1) << opcode;
  EXPECT_EQ(Apply<T>("sigmoid", {0}), 0.5);
  EXPECT_EQ(Apply<T>("hypot", {3, 4}), 5);
  for (int base = -20; base <= 20; ++base) {
    T power = 1;
    for (int exponent = 0; exponent <= 5; ++exponent, power *= base) {
      EXPECT_EQ(Apply<T>("pow", {static_cast<T>(base), static_cast<T>(exponent)}), power);
    }
  }
}

TEST(MathTest, RoundAnswersAreExact) {
  ForEachInstructionSet(ExpectRoundAnswers<float>);
  ForEachInstructionSet(ExpectRoundAnswers<double>);
}

TEST(MathTest, AvoidsWellKnownFaults) {
  ForEachInstructionSet([] {
    EXPECT_FLOAT_EQ(Apply<float>("gelu", {-5}), -1.4332579e-6F);
    EXPECT_FLOAT_EQ(Apply<float>("sigmoid", {-18.25}), 1.186112e-8F);
    EXPECT_EQ(ApplyComplex("sigmoid", {{-200, 1}}), Complex(0));
    EXPECT_EQ(ApplyComplex("tanh", {{60, 2}}), Complex(1));
    EXPECT_EQ(ApplyComplex("div", {{6e25F, 8e25F}, {3e25F, 4e25F}}), Complex(2));
    EXPECT_FLOAT_EQ(ApplyComplex("abs", {{3e-25F, 4e-25F}}).real(), 5e-25F);
    EXPECT_EQ(ApplyComplex("sqrt", {{-9, -0.0F}}), Complex(0, -3));
    EXPECT_EQ(ApplyComplex("mul", {{0.1F, 0.7F}, {0.1F, -0.7F}}).imag(), 0);
    EXPECT_EQ(ApplyComplex("pow", {0, 0}), Complex(1));
    EXPECT_EQ(ApplyComplex("pow", {0, {2, 1}}), Complex(0));

    const std::complex<double> near_pole = Complex(0.001F, 3.141F);
    const std::complex<double> want = 1.0 / (1.0 + std::exp(-near_pole));
    const std::complex<double> got = ApplyComplex("sigmoid", {Complex(near_pole)});
    EXPECT_LE(std::abs(got - want), 8 * 0x1p-24 * std::abs(want));
  });
}

}  // namespace
}  // namespace phasor::kernels
