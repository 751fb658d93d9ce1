// Planned matrix products and convolutions, against the reference evaluator.

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/dot_block.h"
#include "phasor/phasor.h"
#include "phasor/runtime/packed_weights.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor {
namespace {

using testing::Near;
using testing::RandomTensor;

class ProductsTest : public ::testing::Test {
 protected:
  int64_t OneOf(const std::vector<int64_t>& values) { return values[random_() % values.size()]; }
  bool Coin() { return random_() % 2 == 0; }

  Output Fed(const Tensor& value) {
    const Output input = ops::Placeholder(scope_, value.dtype(), value.shape());
    feeds_.push_back({input, value});
    return input;
  }
  Output Fed(const Dims& dims) { return Fed(RandomTensor(dtype_, dims, random_())); }
  Output Weights(const Dims& dims) {
    return ops::Const(scope_, RandomTensor(dtype_, dims, random_()));
  }
  Output Either(const Dims& dims) { return Coin() ? Fed(dims) : Weights(dims); }

  // With the channels first, and padded to keep the size.
  Output Conv(const Output& x, int64_t features, int64_t side, int64_t groups = 1) {
    return ops::Conv(scope_, x, Weights({features, x.shape().dim(1) / groups, side, side}),
                     Weights({features}),
                     ops::Conv::Attrs().DataFormat("NCHW").FilterFormat("OIHW").Padding("SAME"));
  }

  Tensor Check(const Output& output) { return testing::Evaluate(output, feeds_); }

  // With bit patterns from `lowest` to 255.
  Tensor Bytes(DType dtype, const Dims& dims, int lowest = 0) {
    std::vector<uint8_t> bytes(NumElements(dims));
    for (uint8_t& byte : bytes) byte = lowest + random_() % (256 - lowest);
    return Tensor::FromBytes(dtype, dims, bytes.data(), bytes.size());
  }

  Callable Prepare(const Output& output) {
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds_) shapes.push_back({feed.port, feed.value.dims()});
    return Session(scope_).Prepare(shapes, {output}).value();
  }

  // The stages of each step, between bars.
  std::string Stages(const Output& output) {
    std::vector<Tensor> inputs;
    for (const Feed& feed : feeds_) inputs.push_back(feed.value);
    const std::vector<StepProfile> steps = Prepare(output).Profile(inputs).value();
    std::string stages;
    for (const StepProfile& step : steps) stages += step.stages + "|";
    return stages;
  }

  Scope scope_ = Scope::NewRootScope();
  std::vector<Feed> feeds_;
  DType dtype_ = DType::kFloat32;
  std::mt19937 random_{1};
};

TEST_F(ProductsTest, RandomMatMuls) {
  for (int trial = 0; trial < 120; ++trial) {
    SCOPED_TRACE(trial);
    feeds_.clear();
    constexpr DType kTypes[] = {DType::kFloat32, DType::kFloat64, DType::kFloat32, DType::kInt32};
    dtype_ = kTypes[trial % 4];
    const int64_t batch = OneOf({1, 1, 3});
    const int64_t m = OneOf({1, 5, 50, 130});
    const int64_t k = OneOf({1, 8, 70});
    const int64_t n = OneOf({1, 4, 24, 200});
    const bool flip_a = Coin();
    const bool flip_b = Coin();
    const Output a = Either({Coin() ? batch : 1, flip_a ? k : m, flip_a ? m : k});
    const Output b = Either({Coin() ? batch : 1, flip_b ? n : k, flip_b ? k : n});
    Output y =
        ops::MatMul(scope_, a, b, ops::MatMul::Attrs().TransposeA(flip_a).TransposeB(flip_b));
    if (Coin()) y = ops::Relu(scope_, y + Weights({n}));
    // Splits the columns, as attention does into heads.
    if (Coin() && n % 4 == 0) {
      y = ops::Softmax(scope_,
                       ops::Cast(scope_, ops::Reshape(scope_, y, {-1, 4}), DType::kFloat64) / 64);
    }
    Check(y);
  }
}

TEST_F(ProductsTest, RandomConvs) {
  for (int trial = 0; trial < 80; ++trial) {
    SCOPED_TRACE(trial);
    feeds_.clear();
    dtype_ = trial % 5 == 0 ? DType::kFloat64 : DType::kFloat32;
    const int64_t groups = OneOf({1, 1, 2, 40});
    const int64_t channels = groups == 40 ? 1 : OneOf({1, 3, 16});
    Dims input = {OneOf({1, 2})};
    Dims filter;
    const int64_t side = OneOf({1, 3, 3});
    const int64_t rank = OneOf({1, 2, 2, 3});
    for (int axis = 0; axis < rank; ++axis) {
      input.push_back(rank == 1 ? 900 : OneOf({3, 26 / (rank - 1) / (rank - 1)}));
      filter.push_back(side);
    }
    const int64_t features = groups * (groups == 40 ? 1 : OneOf({1, 9, 70 / groups}));
    input.push_back(groups * channels);
    filter.insert(filter.end(), {channels, features});
    const auto attrs = ops::Conv::Attrs()
                           .Strides(std::vector<int64_t>(rank, OneOf({1, 1, 2})))
                           .Padding(Coin() ? "SAME" : "VALID");
    const Output x = ops::Tanh(scope_, Fed(input));
    const Output y = ops::Conv(scope_, x, Either(filter), Weights({features}), attrs);
    Check(Coin() ? y : ops::Tanh(scope_, ops::Relu6(scope_, y) / 8));
  }
}

TEST_F(ProductsTest, TilesCutTheFeaturesOfSmallImages) {
  Check(Conv(Conv(Conv(Fed({1, 32, 7, 7}), 200, 3), 200, 3, 200), 130, 1));
}

TEST_F(ProductsTest, BatchNormBiasAndClampLeaveNoMap) {
  const Output conv = ops::Conv(scope_, Fed({1, 9, 9, 4}), Weights({3, 3, 4, 20}), Weights({20}));
  const Output norm = ops::BatchNorm(scope_, conv, Weights({20}), Weights({20}), Weights({20}),
                                     ops::Exp(scope_, Weights({20})));
  const Output y = ops::Relu6(scope_, norm);
  Check(y);
  EXPECT_EQ(Stages(y), "conv|");
}

TEST_F(ProductsTest, AnEpilogueChangesNoValueThatIsUsedElsewhere) {
  const Output product = ops::MatMul(scope_, Fed({5, 8}), Weights({8, 6}));
  const Output biased = product + Weights({6});
  Check(ops::Relu(scope_, biased) + biased * product);
  Check(Weights({6}) - product);
  Check(product + Weights({5, 1}));
}

TEST_F(ProductsTest, ConstantsAfterAProductAreNotRegrouped) {
  const Output one = ops::MatMul(scope_, Fed(Tensor::Of<float>({1, 1}, {1})), {{-1.0F, -1.0F}});
  EXPECT_TRUE(Near(Check((one + 1) + 1e-8), {{1e-8F, 1e-8F}}));
}

TEST_F(ProductsTest, ANetworkKeepsItsChannelsLast) {
  const Output stem = ops::Sigmoid(scope_, Conv(Fed({1, 1, 12, 10}), 8, 3));
  const Output gate = ops::Mean(scope_, stem, {2, 3}, ops::Mean::KeepDims(true));
  const Output joined = ops::Concat(scope_, {stem * gate, Conv(stem, 8, 3) + stem}, 1);
  const Output padded = ops::Pad(scope_, joined, {{0, 0}, {0, 0}, {1, 2}, {2, 1}});
  const Output y = Conv(padded, 1, 3);
  Check(y);
  const std::string stages = Stages(y);
  EXPECT_EQ(stages.find("copy"), std::string::npos) << stages;
}

TEST_F(ProductsTest, UpsamplingAndGroupsBetweenConvs) {
  const Output x = Conv(Fed({2, 3, 6, 5}), 8, 3);
  const Output spread =
      ops::BroadcastTo(scope_, ops::Reshape(scope_, x, {2, 8, 6, 1, 5, 1}), {2, 8, 6, 2, 5, 2});
  Check(Conv(ops::Reshape(scope_, spread, {2, 8, 12, 10}), 4, 3));
  const Output groups = ops::Reshape(scope_, x, {2, 2, 4, 6, 5});
  const Output centred = groups - ops::Mean(scope_, groups, {2, 3, 4}, ops::Mean::KeepDims(true));
  Check(Conv(ops::Reshape(scope_, centred, {2, 8, 6, 5}), 4, 1));
}

TEST_F(ProductsTest, DeepSumsDoNotDrift) {
  constexpr int64_t kDepth = 3'000'001;
  const Output row = ops::BroadcastTo(scope_, Fed(Tensor::Scalar(0.1F)), {int64_t{1}, kDepth});
  const Output ones = ops::BroadcastTo(scope_, 1.0F, {kDepth, int64_t{2}});
  const auto out = Session(scope_).Run(feeds_, {ops::MatMul(scope_, row, ones)});
  ASSERT_TRUE(out.ok()) << out.status();
  EXPECT_TRUE(Near(out->at(0), {{300000.1F, 300000.1F}}, 1e-5));
  Check(ops::MatMul(scope_, Fed({2, 70'000}), Weights({70'000, 3})));
}

TEST_F(ProductsTest, IntegerConvsAreExact) {
  const auto large = [&](const Dims& dims) { return Bytes(DType::kUInt8, dims, 192); };
  Check(ops::ConvInteger(scope_, Fed(large({1, 18, 18, 28})), large({3, 3, 28, 32})));
}

TEST_F(ProductsTest, ByteProductsMatchThoseOfWideIntegers) {
  const auto check = [&] {
    feeds_.clear();
    const int64_t m = OneOf({1, 7, 70});
    const int64_t k = OneOf({1, 4, 35, 64});
    const int64_t n = OneOf({1, 20, 90});
    const auto operand = [&](const Dims& dims, const Dims& zero_dims) {
      const DType dtype = Coin() ? DType::kUInt8 : DType::kInt8;
      const Output values =
          Coin() ? Fed(Bytes(dtype, dims)) : ops::Const(scope_, Bytes(dtype, dims));
      const Output zero =
          ops::Const(scope_, Coin() ? Bytes(dtype, zero_dims) : Tensor::Zeros(dtype, {}).value());
      const Output wide =
          ops::Cast(scope_, values, DType::kInt32) - ops::Cast(scope_, zero, DType::kInt32);
      return std::array{values, zero, wide};
    };
    const auto [a, a_zero, a_wide] = operand({OneOf({1, 2}), m, k}, {m, 1});
    const auto [b, b_zero, b_wide] = operand({k, n}, {n});
    EXPECT_EQ(Check(ops::MatMulInteger(scope_, a, b, a_zero, b_zero)),
              Check(ops::MatMul(scope_, a_wide, b_wide)));
  };
  for (int trial = 0; trial < 20; ++trial) check();
  ForEachInstructionSet([&] {
    for (int trial = 0; trial < 6; ++trial) check();
  });
}

TEST_F(ProductsTest, Bfloat16ProductsRoundTheirOperandsAlone) {
  const auto rounded = [&](const Output& value) -> Output {
    if (kernels::FindNarrowBlockKernels(kernels::Lane::kBF16) == nullptr) return value;
    return ops::Cast(scope_, ops::Cast(scope_, value, DType::kBFloat16), DType::kFloat32);
  };
  const auto check = [&](const Output& a, const Output& b, bool flip, bool rounds) {
    const Output bias = Weights({70});
    const auto layer = [&](const Output& left, const Output& right) {
      return ops::MatMul(scope_, left, right, ops::MatMul::Attrs().TransposeB(flip)) + bias;
    };
    const auto out = Session(scope_, {.bfloat16_products = true}).Run(feeds_, {layer(a, b)});
    ASSERT_TRUE(out.ok()) << out.status();
    EXPECT_TRUE(
        Near(out->at(0), Check(rounds ? layer(rounded(a), rounded(b)) : layer(a, b)), 1e-5));
  };
  check(Fed({2, 37, 96}), Weights({70, 96}), /*flip=*/true, /*rounds=*/true);
  check(Fed({2, 130, 32}), Fed({2, 70, 32}), /*flip=*/true, /*rounds=*/true);
  check(Fed({2, 2, 65, 34}), Fed({2, 1, 34, 70}), /*flip=*/false, /*rounds=*/true);
  check(Fed({2, 37, 96}), Fed({2, 96, 70}), /*flip=*/false, /*rounds=*/false);
}

TEST_F(ProductsTest, AttentionKeepsItsScoresInCache) {
  const auto heads = [&](const Input& order) {
    return ops::Transpose(scope_, ops::Tanh(scope_, Fed({512, 4, 16})), order);
  };
  const Output scores = ops::MatMul(scope_, heads({1, 0, 2}), heads({1, 2, 0}));
  const Output mixed = ops::MatMul(scope_, ops::Softmax(scope_, scores), heads({1, 0, 2}));
  const Output merged = ops::Reshape(scope_, ops::Transpose(scope_, mixed, {1, 0, 2}), {512, 64});
  const Output y = ops::MatMul(scope_, merged, Weights({64, 64}));
  Check(y);
  EXPECT_LT(Prepare(y).largest_buffer_bytes(), 512 * 512 * 4);
}

TEST(PackedWeightsTest, PacksOnceWhileSomePlanHoldsThem) {
  const Tensor weights = RandomTensor(DType::kFloat32, {4, 4});
  const Program program;
  const Stage stage = {.reads = {Access()}};
  const Binding binding = {program, stage, {}, {{.constant = &weights}}, 1};
  int packings = 0;
  const auto pack = [&](const std::byte*, std::byte*) { ++packings; };
  const auto packed = [&](int64_t layout) {
    return PackedWeights(binding, 0, {layout}, {}, 64, pack, nullptr).value();
  };
  auto first = packed(0);
  EXPECT_EQ(packed(0), first);
  EXPECT_NE(packed(1), first);
  EXPECT_EQ(packings, 2);
  first.reset();
  packed(0);
  EXPECT_EQ(packings, 3);
}

}  // namespace
}  // namespace phasor
