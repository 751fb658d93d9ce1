// Fusion is judged by the memory that a plan needs, so the planner is free in how it gets there.

#include <random>

#include "phasor/ops/activation_ops.h"
#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/fft_ops.h"
#include "phasor/ops/matrix_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/ops/slice_ops.h"
#include "phasor/ops/stft_ops.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

constexpr int64_t kRows = 16384;
constexpr int64_t kColumns = 512;
// A value of this shape takes 32 MiB, and a tile at most what a cache holds.
constexpr int64_t kCacheBytes = 1 << 20;

class FusionTest : public ::testing::Test {
 protected:
  Output Input(DType dtype, const Dims& dims) {
    feeds_.push_back({ops::Placeholder(s_, dtype, dims), dims});
    return feeds_.back().port.output;
  }
  Output Weights(const Dims& dims, DType dtype = DType::kFloat32) const {
    return ops::Const(s_, RandomTensor(dtype, dims));
  }
  ::testing::AssertionResult StaysInCache(const Output& y) const {
    const auto callable = Session(s_, {.num_threads = 1}).Prepare(feeds_, {y});
    if (!callable.ok()) return ::testing::AssertionFailure() << callable.status();
    return ::testing::AssertionResult(callable->largest_buffer_bytes() <= kCacheBytes &&
                                      callable->workspace_bytes() <= 2 * kCacheBytes)
           << callable->Describe();
  }

  const Scope s_ = Scope::NewRootScope();
  std::vector<FeedShape> feeds_;
  const Output x_ = Input(DType::kFloat32, {kRows, kColumns});
};

TEST_F(FusionTest, WhatIsNeededWholeDoesNotFuse) {
  EXPECT_FALSE(StaysInCache(ops::Cumsum(s_, ops::Reshape(s_, ops::Cumsum(s_, x_, 0), {-1}), 0)));
}

TEST_F(FusionTest, Chains) {
  const Output gate = ops::Sigmoid(s_, x_ * Weights({kColumns}) + 1);
  EXPECT_TRUE(StaysInCache(gate * ops::Tanh(s_, x_) + (1 - gate) * x_));
  Output long_chain = x_;
  for (int i = 0; i < 100; ++i) long_chain = ops::Tanh(s_, long_chain + i);
  EXPECT_TRUE(StaysInCache(long_chain));
}

TEST_F(FusionTest, ChainsThroughViews) {
  const Output turned = ops::Transpose(s_, ops::Exp(s_, x_));
  EXPECT_TRUE(StaysInCache(ops::Reverse(s_, turned, {1}) + 1));
  EXPECT_TRUE(StaysInCache(ops::Reshape(s_, turned, {8, 64, -1}) * 2));
}

TEST_F(FusionTest, ChainsThroughRollsPaddingAndConcatenation) {
  const Output rolled = ops::Roll(s_, ops::Exp(s_, x_), {5, 77}, {0, 1});
  EXPECT_TRUE(StaysInCache(ops::Tanh(s_, rolled) * ops::Log(s_, x_)));
  EXPECT_TRUE(StaysInCache(ops::Pad(s_, x_, {{1, 2}, {3, 4}}) + 1));
  EXPECT_TRUE(StaysInCache(ops::Max(s_, ops::Concat(s_, {x_, ops::Exp(s_, x_)}, 0), {1})));
}

TEST_F(FusionTest, ShiftsAroundTransforms) {
  const Output z = Input(DType::kComplex64, {kRows, 405});
  const Output centred = ops::FFT(s_, ops::IFFTShift(s_, z, {1}));
  EXPECT_TRUE(StaysInCache(ops::FFTShift(s_, ops::Log(s_, ops::Abs(s_, centred)), {1})));
}

TEST_F(FusionTest, SeveralResultsOfOneTransform) {
  const Output z = ops::RFFT(s_, x_);
  const auto callable = Session(s_).Prepare(feeds_, {ops::Abs(s_, z), ops::Angle(s_, z)});
  EXPECT_LE(callable.value().largest_buffer_bytes(), kCacheBytes) << callable->Describe();
}

TEST_F(FusionTest, MapsIntoReductions) {
  const Output squares = ops::Square(s_, x_ - 1);
  EXPECT_TRUE(StaysInCache(ops::Sum(s_, squares)));
  EXPECT_TRUE(StaysInCache(ops::Max(s_, squares, {0})));
  EXPECT_TRUE(StaysInCache(ops::Mean(s_, squares, {1})));
}

TEST_F(FusionTest, Softmax) { EXPECT_TRUE(StaysInCache(ops::Softmax(s_, x_ * 0.125))); }

TEST_F(FusionTest, LayerNorm) {
  const Output sum = x_ + Input(DType::kFloat32, {kRows, kColumns});
  EXPECT_TRUE(StaysInCache(ops::LayerNorm(s_, sum, Weights({kColumns}), Weights({kColumns}))));
}

// As ONNX's DFT has it.
TEST_F(FusionTest, PartsOnATrailingAxis) {
  const Output pairs = Input(DType::kFloat32, {kRows, kColumns, 2});
  const auto parts = ops::Unstack(s_, pairs, 2, ops::Unstack::Axis(-1));
  const Output z = ops::FFT(s_, ops::Complex(s_, parts[0], parts[1]));
  EXPECT_TRUE(
      StaysInCache(ops::Stack(s_, {ops::Real(s_, z), ops::Imag(s_, z)}, ops::Stack::Axis(-1))));
}

TEST_F(FusionTest, WindowFftPowerLog) {
  const Output frames = ops::Frame(s_, ops::Reshape(s_, x_, {-1}), 400, 160);
  const Output bins = ops::RFFT(s_, frames * Weights({400}));
  EXPECT_TRUE(StaysInCache(ops::Log(s_, ops::Square(s_, ops::Abs(s_, bins)) + 1e-6)));
}

TEST_F(FusionTest, FftIntoAProductOrAFold) {
  const Output power = ops::Square(s_, ops::Abs(s_, ops::RFFT(s_, x_)));
  EXPECT_TRUE(StaysInCache(ops::Log(s_, ops::MatMul(s_, power, Weights({kColumns / 2 + 1, 80})))));
  EXPECT_TRUE(StaysInCache(ops::Max(s_, power, {1})));
}

TEST_F(FusionTest, FftMultiplyInverse) {
  const Output response = Weights({kColumns / 2 + 1}, DType::kComplex64);
  EXPECT_TRUE(StaysInCache(ops::IRFFT(s_, ops::RFFT(s_, x_) * response)));
  const Output z = Input(DType::kComplex64, {kRows, kColumns});
  EXPECT_TRUE(StaysInCache(ops::IFFT(s_, ops::FFT(s_, z) * ops::Conj(s_, ops::FFT(s_, x_)))));
}

TEST_F(FusionTest, MatMulEpilogue) {
  const Output product = ops::MatMul(s_, x_, Weights({kColumns, 256}));
  EXPECT_TRUE(StaysInCache(ops::Gelu(s_, product + Weights({256}))));
}

TEST(ComplexSumTest, AgreesWithTheReferenceAlongAnyAxes) {
  const Scope s = Scope::NewRootScope();
  for (const Dims& dims : {Dims{11, 37, 129}, Dims{3, 70001, 1}, Dims{1025, 100, 2}}) {
    const Output z = ops::Placeholder(s, DType::kComplex128, dims);
    const std::vector<Feed> feeds = {{z, RandomTensor(DType::kComplex128, dims)}};
    for (const Dims& axes : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 2}, Dims{1, 2}, Dims{0, 1, 2}}) {
      Evaluate(ops::Sum(s, z, axes), feeds, 1e-12);
      Evaluate(ops::Sum(s, ops::Reverse(s, ops::Transpose(s, z), {1}), axes) * 2, feeds, 1e-12);
    }
  }
}

// Pieces are read in place only if they are large, which few random graphs are.
TEST(PiecesTest, MapsAndFoldsOfLargePiecesAgreeWithTheReference) {
  std::mt19937 random(1);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  for (int trial = 0; trial < 150 && !::testing::Test::HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Scope s = Scope::NewRootScope();
    std::vector<Feed> feeds;
    const auto noise = [&](const Dims& dims) -> Output {
      const Output x = ops::Placeholder(s, DType::kFloat64, dims);
      feeds.push_back({x, RandomTensor(DType::kFloat64, dims, feeds.size())});
      return below(2) == 0 ? x : ops::Tanh(s, x).output();
    };
    Output y = noise({2 + below(3), 60 + below(9), 140 + below(9)});
    for (int step = 0; step < 4; ++step) {
      const int64_t axis = below(3);
      Dims dims = y.shape().dims();
      switch (below(8)) {
        case 0:
        case 1:
          y = ops::Roll(s, y, Dims{below(200), below(200)}, Dims{axis, (axis + 1) % 3});
          break;
        case 2:
          y = ops::Pad(s, y, {{0, 1}, {2, 0}, {1, 3}},
                       ops::Pad::Mode(below(2) == 0 ? "constant" : "wrap"));
          break;
        case 3:
          dims[axis] = 1 + below(dims[axis]);
          y = ops::Concat(s, {noise(dims), y}, axis);
          break;
        case 4:
          y = ops::Transpose(s, y, Dims{axis, (axis + 2) % 3, (axis + 1) % 3});
          break;
        case 5:
          y = below(2) == 0 ? ops::Reverse(s, y, Dims{axis}).output()
                            : ops::Slice(s, y, {0, 1, 0}, {-1, -1, -1}).output();
          break;
        default:
          dims[axis] = below(2) == 0 ? 1 : dims[axis];
          y = ops::Exp(s, y * 0.1) * noise(dims);
      }
    }
    Evaluate(below(2) == 0 ? y + 1 : ops::Sum(s, ops::Abs(s, y), Dims{below(3)}).output(), feeds,
             1e-12);
  }
}

}  // namespace
}  // namespace phasor::testing
