#include "phasor/tools/difference.h"

#include <cmath>
#include <complex>

#include "gtest/gtest.h"

namespace phasor {
namespace {

Tensor Pair(float a, float b) { return Tensor::Of<float>({2}, {a, b}); }

TEST(DifferenceTest, IsRelativeToTheLargestFiniteMagnitude) {
  EXPECT_EQ(Difference(Pair(2, -8), Pair(1, -8)), 0.125);
  EXPECT_EQ(Difference(Pair(INFINITY, 3), Pair(INFINITY, 2)), 0.5);
  EXPECT_EQ(Difference(Pair(NAN, 0), Pair(NAN, 0)), 0);
  using Complex = std::complex<float>;
  EXPECT_EQ(Difference(Tensor::Scalar(Complex(5, 4)), Tensor::Scalar(Complex(2, 0))), 2.5);
  EXPECT_GT(Difference(Tensor::Scalar(INT64_MAX), Tensor::Scalar(INT64_MAX - 1)), 0);
}

TEST(DifferenceTest, IsInfiniteWhereNoToleranceShouldHelp) {
  EXPECT_EQ(Difference(Pair(NAN, 1), Pair(1, 1)), INFINITY);
  EXPECT_EQ(Difference(Pair(1, 1), Pair(NAN, 1)), INFINITY);
  EXPECT_EQ(Difference(Pair(-INFINITY, 1), Pair(INFINITY, 1)), INFINITY);
  EXPECT_EQ(Difference(Pair(1, 0), Pair(0, 0)), INFINITY);
  EXPECT_EQ(Difference(Pair(1, 1), Pair(1, 1).Reshaped({1, 2})), INFINITY);
  EXPECT_EQ(Difference(Tensor::Scalar(1.0), Tensor::Scalar(1.0f)), INFINITY);
}

}  // namespace
}  // namespace phasor
