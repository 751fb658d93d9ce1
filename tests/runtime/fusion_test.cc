// Fusion is judged by the memory that a plan needs, so the planner is free in how it gets there.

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

}  // namespace
}  // namespace phasor::testing
