// Operands that reach the ops' special paths. Evaluate holds each run to the reference evaluator,
// and where a path is a lowering of its own, the test holds it to the general one.

#include <cmath>
#include <complex>
#include <cstdint>
#include <optional>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

class FastPathsTest : public ::testing::Test {
 protected:
  // Fed, so that nothing is computed while planning.
  Output Fed(const Tensor& value) {
    const Output input = Placeholder(s_, value.dtype(), value.dims());
    feeds_.push_back({input, value});
    return input;
  }
  Output Fed(DType dtype, DimSpan dims) { return Fed(RandomTensor(dtype, dims, feeds_.size())); }
  // From -9 to 9.
  Output Indices(DimSpan dims) { return Fed(DType::kInt64, dims); }
  Tensor Run(const Output& output) { return Evaluate(output, feeds_); }

  const Scope s_ = Scope::NewRootScope();
  std::vector<Feed> feeds_;
};

TEST_F(FastPathsTest, MovesRowsOfEverySize) {
  const Output indices = Indices({7});
  for (const int64_t bytes : {1, 2, 3, 4, 7, 8, 12, 16, 17, 32, 63, 64, 127, 128, 200}) {
    const Output table = Fed(DType::kInt8, {10, bytes});
    Run(Gather(s_, table, indices));
    Run(TensorScatter(s_, table, Reshape(s_, indices, {7, 1}), Fed(DType::kInt8, {7, bytes})));
  }
}

TEST_F(FastPathsTest, CombinesShortAndLongRows) {
  const Output indices = Indices({30, 1});
  for (const DType dtype : {DType::kInt16, DType::kFloat32, DType::kComplex128}) {
    for (const int64_t length : {1, 3, 20}) {
      for (const char* reduction : {"add", "mul", "min", "max"}) {
        if (IsComplex(dtype) && reduction[0] == 'm' && reduction[1] != 'u') continue;
        Run(Build(s_, "TensorScatter",
                  {Fed(dtype, {10, length}), indices, Fed(dtype, {30, length})},
                  {{"reduction", reduction}}));
      }
    }
  }
}

TEST_F(FastPathsTest, IndexesElementsThroughViewsAndInTiles) {
  const Output table = Transpose(s_, Fed(DType::kFloat32, {3, 10, 4000}));
  const Output indices = Reverse(s_, Indices({4000, 6, 3}), {1});
  Run(GatherElements(s_, table, indices, 1) + 1);
  Run(Build(s_, "ScatterElements", {table, indices, Fed(DType::kFloat32, {6, 1}), 1},
            {{"reduction", "add"}}));
}

TEST_F(FastPathsTest, RefusesAnIndexOutOfRangeOnEveryPath) {
  const Output outside = Fed(Tensor::Of<int64_t>({2, 1}, {0, -11}));
  for (const int64_t length : {1, 20}) {
    const Output table = Fed(DType::kFloat32, {10, length});
    const Output updates = Fed(DType::kFloat32, {2, length});
    for (const Output& output : std::vector<Output>{
             GatherND(s_, table, outside), GatherElements(s_, table, outside, 0),
             TensorScatter(s_, table, outside, updates),
             Build(s_, "TensorScatter", {table, outside, updates}, {{"reduction", "add"}}),
             ScatterElements(s_, table, outside, 1.0F, 0)}) {
      EXPECT_TRUE(Fails(output, "index -11 is out of range", feeds_)) << output;
    }
  }
}

TEST_F(FastPathsTest, LeavesComplexNumbersInterleaved) {
  for (const DType dtype : {DType::kComplex64, DType::kComplex128}) {
    const Output x = Fed(dtype, {33, 70});
    const Output y = Transpose(s_, Fed(dtype, {70, 33}));
    Run(x * x);
    Run(Conj(s_, x) * y - Fed(dtype, {70}) + std::complex(1.0, -2.0));
    Run(Select(s_, Fed(DType::kBool, {33, 1}), -x, y * Fed(dtype, {})));
    Run(Triu(s_, x, 1));
  }
}

TEST_F(FastPathsTest, ScansComplexNumbersAlongEachAxis) {
  const Output x = Exp(s_, Fed(DType::kComplex128, {7, 19, 3}) * 0.1);
  for (const int axis : {0, 1, 2}) {
    Run(Cumsum(s_, x, axis, Cumsum::Reverse(true)));
    Run(Cumprod(s_, x, axis));
  }
}

TEST_F(FastPathsTest, FloorsAQuotientByAConstantAsByAFedDivisor) {
  const Output x = Fed(Tensor::Of<int32_t>({7}, {INT32_MIN, -8, -7, -1, 0, 13, INT32_MAX}));
  for (const int32_t divisor : {1, 7, -7, INT32_MAX}) {
    const Output fed = Fed(Tensor::Scalar(divisor));
    EXPECT_EQ(Run(FloorDiv(s_, x, divisor)), Run(FloorDiv(s_, x, fed)));
  }
}

TEST_F(FastPathsTest, APowerOfAHalfKeepsTheSpecialValuesOfPowers) {
  const Output x = Fed(Tensor::Of<float>({6}, {-INFINITY, -0.0, 0, 4, 6.25, INFINITY}));
  EXPECT_EQ(Run(Pow(s_, x, 0.5)), Tensor::Of<float>({6}, {INFINITY, 0, 0, 2, 2.5, INFINITY}));
}

TEST_F(FastPathsTest, MultipliesTwoLongVectorsAsItDoesMatrices) {
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kFloat64, DType::kComplex128}) {
    const Output a = Fed(dtype, {3, 1, 1100});
    const Output b = Fed(dtype, {1100, 2});
    const Output first_column = Slice(s_, MatMul(s_, a, b), {0, 0, 0}, {3, 1, 1});
    const Output product = MatMul(s_, a, Slice(s_, b, {0, 0}, {1100, 1}));
    EXPECT_TRUE(Near(Evaluate(product, feeds_, 1e-3), Evaluate(first_column, feeds_, 1e-3), 1e-3));
  }
}

TEST_F(FastPathsTest, MultipliesAVectorAndAMatrixAsItDoesMatrices) {
  for (const DType dtype : {DType::kInt8, DType::kComplex64}) {
    const Output a = Fed(dtype, {2, 30, 40});
    const Output b = Fed(dtype, {40, 50});
    const Output whole = MatMul(s_, a, b);
    EXPECT_TRUE(Near(Run(MatMul(s_, Slice(s_, a, {0, 0, 0}, {2, 1, 40}), b)),
                     Run(Slice(s_, whole, {0, 0, 0}, {2, 1, 50})), 1e-5));
    EXPECT_TRUE(Near(Run(MatMul(s_, a, Slice(s_, b, {0, 0}, {40, 1}))),
                     Run(Slice(s_, whole, {0, 0, 0}, {2, 30, 1})), 1e-5));
  }
}

TEST_F(FastPathsTest, MultipliesTinyComplexMatricesAsItDoesOne) {
  const Output a = Fed(DType::kComplex64, {200, 3, 4});
  const Output b = Fed(DType::kComplex64, {200, 4, 2});
  EXPECT_TRUE(Near(Run(Gather(s_, MatMul(s_, a, b), 7)),
                   Run(MatMul(s_, Gather(s_, a, 7), Gather(s_, b, 7))), 1e-5));
}

TEST_F(FastPathsTest, FoldsWidenedScaledAndComplexTerms) {
  const Output halves = Fed(DType::kFloat16, {40, 70});
  const Output z = Fed(DType::kComplex128, {40, 70});
  for (const int axis : {0, 1}) {
    Evaluate(Sum(s_, halves, axis), feeds_, 1e-3);
    Run(Sum(s_, Square(s_, Cast(s_, halves, DType::kFloat32)), axis));
    Run(Prod(s_, z, axis) + Sum(s_, Exp(s_, z), axis));
    for (const DType dtype : {DType::kInt8, DType::kFloat32, DType::kComplex64}) {
      Run(Sum(s_, Fed(dtype, {40, 1}) * Fed(dtype, {40, 70}), axis));
    }
  }
}

TEST_F(FastPathsTest, StacksAFewPiecesOnTheLastAxis) {
  for (const DType dtype : {DType::kInt8, DType::kComplex128}) {
    const Output x = Fed(dtype, {150, 120});
    Run(Stack(s_, {x, -x, x * x}, Stack::Axis(2)));
  }
}

TEST_F(FastPathsTest, WritesResultsThatOutgrowTheCaches) {
  constexpr int64_t kSide = 901;
  const Output z = Fed(DType::kComplex128, {kSide, kSide});
  for (const Output& y :
       std::vector<Output>{z * z, Complex(s_, Imag(s_, z), Real(s_, z) + 1), Roll(s_, z, 3, 1)}) {
    Run(y);
  }
}

TEST_F(FastPathsTest, ConvolvesBytesAsItDoesWiderIntegers) {
  const Output x = Cast(s_, Fed(DType::kInt8, {2, 6, 7, 9}), DType::kUInt8);
  const Output filter = Fed(DType::kInt8, {3, 2, 9, 5}) * 13;
  const Output zeros[] = {Fed(Tensor::Scalar(uint8_t{200})), Fed(DType::kInt8, {5})};
  const auto wide = [&](const Output& bytes, const Output& zero) {
    return Cast(s_, bytes, DType::kInt32) - Cast(s_, zero, DType::kInt32);
  };
  const Attributes how = {{"padding", "SAME"}, {"strides", std::vector<int64_t>{2, 1}}};
  EXPECT_EQ(Run(Build(s_, "ConvInteger", {x, filter, zeros[0], zeros[1]}, how)),
            Run(Build(s_, "Conv", {wide(x, zeros[0]), wide(filter, zeros[1])}, how)));
}

TEST_F(FastPathsTest, RefusesAnIntegerConvolutionThatWouldRound) {
  const Output x = Fed(Tensor::Of<int32_t>({1, 1, 1}, {(1 << 30) + 1}));
  EXPECT_TRUE(Fails(Build(s_, "Conv", {x, x}), "2^53", feeds_));
}

TEST_F(FastPathsTest, APoolSkipsPlacesThatOnlyHoldPadding) {
  const Output x = Fed(DType::kFloat32, {1, 8, 8, 1});
  const Attributes how = {{"padding", "SAME"}, {"ksize", std::vector<int64_t>{30000, 30000}}};
  EXPECT_EQ(Run(Build(s_, "MaxPool", {x}, how)), Run(BroadcastTo(s_, Max(s_, x), {1, 8, 8, 1})));
}

TEST_F(FastPathsTest, RefusesABoxOfAnItemThatIsNotThere) {
  const Output image = Fed(DType::kFloat32, {1, 2, 2, 1});
  const Output box = Fed(DType::kFloat32, {1, 4});
  const Output item = Fed(Tensor::Of<int64_t>({1}, {int64_t{1} << 62}));
  EXPECT_TRUE(
      Fails(Build(s_, "CropAndResize", {image, box, item, Dims{2, 2}}), "out of range", feeds_));
}

TEST_F(FastPathsTest, TheAngleOfARealNumberIsThatOfAComplexOne) {
  const Output x = Fed(Tensor::Of<float>({7}, {-INFINITY, -2, -0.0, 0, 3, INFINITY, NAN}));
  EXPECT_TRUE(Near(Run(Angle(s_, x)), Run(Angle(s_, Cast(s_, x, DType::kComplex64))), 0));
}

TEST_F(FastPathsTest, AveragesComplexNumbersAndPoolsAFewChannels) {
  const Output z = Fed(DType::kComplex64, {120, 130});
  for (const int axis : {0, 1}) Run(Mean(s_, z, axis) + Real(s_, Sum(s_, z, axis)));
  Run(Sum(s_, Square(s_, Fed(DType::kFloat32, {20, 2, 20, 2, 3})), {1, 3}));
}

TEST_F(FastPathsTest, NormalizesGroupsAlikeInEitherLayout) {
  const Output x = Fed(DType::kFloat32, {2, 5, 7, 12}) + 3;
  const Output gain = Fed(DType::kFloat32, {12});
  const Output first = GroupNorm(s_, Transpose(s_, x, {0, 3, 1, 2}), 3, gain, gain,
                                 GroupNorm::Attrs().DataFormat("NCHW"));
  EXPECT_TRUE(
      Near(Run(GroupNorm(s_, x, 3, gain, gain)), Run(Transpose(s_, first, {0, 2, 3, 1})), 1e-5));
}

TEST_F(FastPathsTest, AWideFilterKeepsARampAsANarrowOneDoes) {
  const Output ramp = Cast(s_, Range(s_, 0, 60), DType::kFloat64) + Fed(Tensor::Scalar(0.0));
  for (const int factor : {2, 6}) {
    const Output small = Resize(s_, ramp, {60 / factor}, std::nullopt, std::nullopt,
                                Resize::Attrs().Mode("linear").Antialias(true));
    EXPECT_TRUE(Near(Run(Gather(s_, small, 3)), 3.5 * factor - 0.5));
  }
}

}  // namespace
}  // namespace phasor::testing
