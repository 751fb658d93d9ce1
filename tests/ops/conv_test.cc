#include <cmath>
#include <complex>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/ops.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using ConvAttrs = ops::Conv::Attrs;
using PoolAttrs = ops::MaxPool::Attrs;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// 1, 2, 3, ... in these sizes.
Output Counted(const Scope& scope, const Dims& dims) {
  return ops::Reshape(scope, ops::Range(scope, 1.0F, NumElements(dims) + 1), dims);
}

Tensor Flat(const Output& y) { return Evaluate(ops::Reshape(y.scope(), y, {-1})); }

TEST(ConvTest, PadsAsTensorFlowAndOnnxDo) {
  const Scope s = Scope::NewRootScope();
  const Output x = Counted(s, {1, 4, 1});
  const Output filter = ops::Const(s, Tensor::Of<float>({2, 1, 1}, {1, 10}));
  const auto conv = [&](const ConvAttrs& attrs) {
    return Flat(ops::Conv(s, x, filter, {100}, attrs));
  };
  EXPECT_TRUE(Near(conv({}), {121, 132, 143}));
  EXPECT_TRUE(Near(conv(ConvAttrs().Padding("SAME")), {121, 132, 143, 104}));
  EXPECT_TRUE(Near(conv(ConvAttrs().Padding("SAME_LOWER")), {110, 121, 132, 143}));
  EXPECT_TRUE(Near(conv(ConvAttrs().ExplicitPaddings({2, 0}).Strides({2})), {100, 121, 143}));
  EXPECT_TRUE(Near(conv(ConvAttrs().Dilations({1, 2, 1})), {131, 142}));
}

TEST(ConvTest, TakesChannelsFirstAndGroups) {
  const Scope s = Scope::NewRootScope();
  const ops::Conv y(s, Counted(s, {1, 2, 3}), Counted(s, {2, 1, 2}), std::nullopt,
                    ConvAttrs().DataFormat("NCHW").FilterFormat("OIHW"));
  EXPECT_TRUE(Near(Evaluate(y), {{{5, 8}, {32, 39}}}));
}

TEST(ConvTest, DepthwiseFiltersFollowTheirChannel) {
  const Scope s = Scope::NewRootScope();
  const ops::DepthwiseConv2dNative y(s, Counted(s, {1, 1, 1, 2}), Counted(s, {1, 1, 2, 2}),
                                     {1, 1, 1, 1}, "VALID");
  EXPECT_TRUE(Near(Flat(y), {1, 2, 6, 8}));
}

TEST(ConvTest, KnowsWhatItCanOfAShape) {
  const Scope s = Scope::NewRootScope();
  const ops::Placeholder x(s, DType::kFloat32, {-1, 9, -1, 3});
  const Tensor filter = RandomTensor(DType::kFloat32, {3, 3, 3, 8});
  const ops::Conv2D y(s, x, filter, {1, 2, 2, 1}, "SAME");
  const ops::ConvTranspose z(s, y, filter, std::nullopt, std::nullopt, ConvAttrs().Strides({2, 2}));
  const ops::AvgPool pooled(s, z, {2, 2}, {2, 2}, "VALID");
  EXPECT_EQ(y.shape(), TensorShape({-1, 5, -1, 8}));
  EXPECT_EQ(pooled.shape(), TensorShape({-1, 5, -1, 3}));
  EXPECT_EQ(Evaluate(pooled, {{x, RandomTensor(DType::kFloat32, {2, 9, 4, 3})}}).dims(),
            Dims({2, 5, 2, 3}));
}

TEST(ConvTest, IntegersAreExact) {
  const Scope s = Scope::NewRootScope();
  for (const int channels : {256, 999}) {
    const Output x = ops::Fill(s, {1, 1, channels}, uint8_t{255});
    const Output filter = ops::Fill(s, {1, channels, 2}, int8_t{-128});
    const ops::ConvInteger y(s, x, filter, uint8_t{0}, {int8_t{127}, int8_t{-127}});
    EXPECT_TRUE(Near(Flat(y), {-255 * 255 * channels, -255 * channels}));
  }
}

TEST(ConvTransposeTest, SpreadsEachInputOverTheFilter) {
  const Scope s = Scope::NewRootScope();
  const auto spread = [&](const Input& sizes, const ConvAttrs& attrs) {
    return Flat(ops::ConvTranspose(s, Tensor::Of<float>({1, 2, 1}, {1, 10}), Counted(s, {3, 1, 1}),
                                   std::nullopt, sizes, attrs.Strides({2})));
  };
  EXPECT_TRUE(Near(spread({}, ConvAttrs().OutputPadding({1})), {1, 2, 13, 20, 30, 0}));
  EXPECT_TRUE(Near(spread({}, ConvAttrs().Padding("SAME")), {1, 2, 13, 20}));
  EXPECT_TRUE(Near(spread({4}, ConvAttrs().Padding("SAME_LOWER")), {2, 13, 20, 30}));
}

// <Conv(x), y> = <x, ConvTranspose(y)> for any x and y defines the transpose.
TEST(ConvTransposeTest, IsTheTransposeOfConv) {
  std::mt19937 random(5);
  const auto pick = [&](int least, int most) -> int64_t {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t groups = pick(1, 2);
    Dims input = {pick(1, 2)};
    Dims taps;
    std::vector<int64_t> strides;
    std::vector<int64_t> dilations;
    std::vector<int64_t> paddings;
    for (int axis = 0; axis <= trial % 3; ++axis) {
      taps.push_back(pick(1, 5 - trial % 3));
      strides.push_back(pick(1, 4));
      dilations.push_back(pick(0, 1) == 0 ? 1 : pick(2, 4));
      paddings.insert(paddings.end(), {pick(0, 5), pick(0, 3)});
      input.push_back((taps.back() - 1) * dilations.back() + pick(1, 5));
    }
    taps.insert(taps.end(), {pick(1, 2), groups * pick(1, 2)});
    input.push_back(groups * taps[taps.size() - 2]);
    ConvAttrs attrs = ConvAttrs().Strides(strides).Dilations(dilations);
    attrs = trial % 4 == 0 ? attrs.Padding("SAME") : attrs.ExplicitPaddings(paddings);

    const Scope s = Scope::NewRootScope();
    const Tensor x = RandomTensor(DType::kFloat64, input, 1);
    const Tensor filter = RandomTensor(DType::kFloat64, taps, 2);
    const ops::Conv forward(s, x, filter, std::nullopt, attrs);
    const Tensor y = RandomTensor(DType::kFloat64, forward.shape().dims(), 3);
    const ops::ConvTranspose back(s, y, filter, std::nullopt, input, attrs);
    EXPECT_TRUE(Near(Evaluate(ops::Sum(s, back * x)), Evaluate(ops::Sum(s, forward * y)), 1e-9))
        << "trial " << trial;
  }
}

TEST(PoolTest, KeepsNanAndInfinity) {
  const Scope s = Scope::NewRootScope();
  EXPECT_TRUE(Near(Evaluate(ops::MaxPool(s, {4.0F, NAN, 5.0F}, {2})), {NAN, NAN}));
  EXPECT_TRUE(Near(Evaluate(ops::MaxPool(s, {-kInfinity, -kInfinity}, {2}, {1}, "SAME")),
                   {-kInfinity, -kInfinity}));
}

TEST(PoolTest, APadBeforeItIsNotItsOwnPadding) {
  const Scope s = Scope::NewRootScope();
  const ops::Const x(s, {-3.0F, -4.0F});
  EXPECT_TRUE(Near(Evaluate(ops::MaxPool(s, ops::Pad(s, x, {{1, 1}}), {2}, {2}, "VALID")), {0, 0}));
  EXPECT_TRUE(
      Near(Evaluate(ops::MaxPool(s, x, {2}, PoolAttrs().Strides({2}).ExplicitPaddings({1, 1}))),
           {-3, -4}));
}

TEST(PoolTest, AveragesCountWhatTheyAreToldTo) {
  const Scope s = Scope::NewRootScope();
  const Output x = Counted(s, {5});
  const PoolAttrs attrs = PoolAttrs().Strides({2}).ExplicitPaddings({1, 0}).CeilMode(true);
  EXPECT_TRUE(Near(Evaluate(ops::AvgPool(s, x, {3}, attrs)), {1.5, 3, 4.5}));
  EXPECT_TRUE(Near(Evaluate(ops::AvgPool(s, x, {3}, attrs.CountIncludePad(true))), {1, 3, 4.5}));
  EXPECT_TRUE(Near(Flat(ops::AvgPool(s, Counted(s, {1, 2, 2, 1}), {2, 2}, {1, 1}, "SAME")),
                   {2.5, 3, 3.5, 4}));
  EXPECT_TRUE(Near(Evaluate(ops::LpPool(s, {3.0F, -4.0F}, {2})), {5}));
  EXPECT_TRUE(Near(Evaluate(ops::LpPool(s, {3.0F, -4.0F}, {2}, PoolAttrs().P(1))), {7}));
}

TEST(PoolTest, FindsTheFirstMaximum) {
  const Scope s = Scope::NewRootScope();
  const Tensor x = Tensor::Of<float>({2, 1, 2, 3}, {0, 7, 0, 7, 0, 0, 1, 2, 3, NAN, 5, 6});
  const auto indices = [&](const PoolAttrs& attrs) {
    return Flat(ops::MaxPoolWithArgmax(s, x, {2, 2}, attrs.DataFormat("NCHW"))[1]);
  };
  EXPECT_TRUE(Near(indices({}), {1, 1, 3, 5}));
  EXPECT_TRUE(Near(indices(PoolAttrs().IncludeBatchInIndex(true)), {1, 1, 9, 11}));
  EXPECT_TRUE(Near(indices(PoolAttrs().ColumnMajor(true)), {2, 2, 1, 5}));
}

TEST(WindowErrorTest, NamesTheCause) {
  const auto conv = [](const Dims& filter, const ConvAttrs& attrs) -> Output {
    const Scope s = Scope::NewRootScope();
    return ops::Conv(s, Counted(s, {1, 4, 3}), Counted(s, filter), std::nullopt, attrs);
  };
  EXPECT_TRUE(Fails(conv({2, 2, 1}, {}), "3 input channels"));
  EXPECT_TRUE(Fails(conv({2, 3}, {}), "one rank"));
  EXPECT_TRUE(Fails(conv({2, 3, 1}, ConvAttrs().Strides({0})), "strides must be at least 1"));
  EXPECT_TRUE(Fails(conv({2, 3, 1}, ConvAttrs().Strides({2, 1, 1})), "only the spatial axes"));
  EXPECT_TRUE(Fails(conv({2, 3, 1}, ConvAttrs().Padding("same")), "padding must be one of"));
  EXPECT_TRUE(Fails(conv({2, 3, 1}, ConvAttrs().DataFormat("CHWN")), "data_format"));
}

}  // namespace
}  // namespace phasor::testing
