#include "phasor/ops/fft_ops.h"
#include "phasor/ops/matrix_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/tests/runtime/fixture.h"
#include "phasor/tests/runtime/heap_watch.h"

namespace phasor::testing {
namespace {

using MemoryTest = GraphFixture;

// Runs `y` on each length up to `count`, and gives how much more memory is held afterwards.
int64_t GrowthOverShapes(const Session& session, const Output& x, const Output& y, int64_t count) {
  const std::vector<float> samples(count);
  const int64_t before = heap_watch.live_bytes;
  for (int64_t length = 1; length <= count; ++length) {
    Must(session.Run({{x, Tensor::Borrow(samples.data(), {length})}}, {y}));
  }
  return heap_watch.live_bytes - before;
}

TEST_F(MemoryTest, StaysWithinThePlanCachesLimitOverTenThousandShapes) {
  constexpr int64_t kLimit = 1 << 20;
  const Output y = ops::Tanh(root_, x_ - ops::Mean(root_, x_)) * 2;
  const Session session(root_, {.num_threads = 1, .plan_cache_bytes = kLimit});
  EXPECT_LT(GrowthOverShapes(session, x_, y, 10'000), 2 * kLimit);
}

TEST_F(MemoryTest, TheLimitCoversWhatEachShapeNeedsOfItsOwn) {
  constexpr int64_t kLimit = 1 << 20;
  const Output ramp = ops::Cast(root_, ops::Range(root_, 0, ops::Size(root_, x_)), DType::kFloat32);
  const Session folding(root_, {.num_threads = 1, .plan_cache_bytes = kLimit});
  EXPECT_LT(GrowthOverShapes(folding, x_, x_ * ops::Cos(root_, ramp), 5000), 2 * kLimit);
  const Session transforming(root_, {.num_threads = 1, .plan_cache_bytes = kLimit});
  EXPECT_LT(GrowthOverShapes(transforming, x_, ops::FFT(root_, x_), 1000), 2 * kLimit);
}

TEST_F(MemoryTest, ASessionLetsGoOfAWorkspaceThatItNoLongerNeeds) {
  constexpr int64_t kLarge = 1 << 20;
  const Output y = ops::Max(root_, ops::Cumsum(root_, ops::Cumsum(root_, x_, 0) - x_, 0));
  const Session session(root_, {.num_threads = 1});
  const Tensor large = Filled({kLarge}, 0);
  const int64_t at_start = heap_watch.live_bytes;
  const auto held_after_small_runs = [&](int count) {
    Must(session.Run({{x_, large}}, {y}));
    for (int i = 0; i < count; ++i) {
      EXPECT_EQ(Must(session.Run({{x_, Floats({1, 2, 3})}}, {y}))[0], Tensor::Scalar(4.0f));
    }
    return heap_watch.live_bytes - at_start;
  };
  EXPECT_GT(held_after_small_runs(50), kLarge);
  EXPECT_GT(held_after_small_runs(50), kLarge);
  EXPECT_LT(held_after_small_runs(100), kLarge);
}

TEST_F(MemoryTest, SessionsAndShapesShareWeights) {
  constexpr int64_t kSide = 1024;
  const Output weights = ops::Const(root_, Filled({kSide, kSide}, 1));
  const Output y = ops::MatMul(root_, ops::Reshape(root_, x_, {-1, kSide}), weights * 0.5,
                               ops::MatMul::TransposeB(true));
  const auto prepare = [&](int64_t rows) {
    return Session(root_, {.num_threads = 1}).Prepare({{x_, {rows * kSide}}}, {y}).value();
  };
  const int64_t at_start = heap_watch.live_bytes;
  {
    const Callable first = prepare(32);
    const int64_t with_one = heap_watch.live_bytes;
    const Callable others[] = {prepare(32), prepare(40), prepare(64)};
    EXPECT_LT(heap_watch.live_bytes - with_one, kSide * kSide * 2);  // half of the weights
  }
  EXPECT_LT(heap_watch.live_bytes - at_start, 64 << 10);
}

TEST_F(MemoryTest, AHugeTensorIsAnErrorAndLeavesTheSessionUsable) {
  const Output huge = ops::BroadcastTo(root_, x_, {1 << 23, 1 << 23});
  const Output scanned = ops::Cumsum(root_, ops::Reshape(root_, huge, {-1}), 0);
  const Output folded =
      ops::Sum(root_, ops::Cumsum(root_, ops::Fill(root_, Dims{1LL << 46}, 1), 0));
  for (const bool reference : {false, true}) {
    const Session session(root_, {.reference = reference});
    for (const Output& y : {huge, ops::Max(root_, scanned).output(), folded,
                            ops::Sum(root_, ops::FFT(root_, x_, {1 << 30})).output()}) {
      heap_watch.largest_granted = 1 << 30;  // whatever the system would promise
      const absl::Status status = session.Run({{x_, Floats({1})}}, {y}).status();
      heap_watch.largest_granted = SIZE_MAX;
      EXPECT_TRUE(absl::IsResourceExhausted(status)) << y << ": " << status;
    }
    EXPECT_EQ(Must(session.Run({{x_, Floats({1})}}, {-x_}))[0], Floats({-1}));
  }
}

TEST_F(MemoryTest, AFailedAllocationIsAnErrorAndTheSameRunWorksLater) {
  constexpr int64_t kSide = 384;
  const Output product = ops::MatMul(root_, ops::Reshape(root_, x_, {-1, kSide}),
                                     ops::Const(root_, Filled({kSide, kSide}, 1)) * 2);
  const Output y = ops::FFT(root_, ops::Reshape(root_, product, {-1}), {200'003});
  const Tensor input = RandomTensor(DType::kFloat32, {512 * kSide});
  const Tensors expected = Must(Session(root_).Run({{x_, input}}, {y}));
  int failures = 0;
  for (size_t limit = 16 << 10; limit < (32 << 20); limit *= 2) {
    const Session session(root_);
    heap_watch.largest_granted = limit;
    const absl::Status status = session.Run({{x_, input}}, {y}).status();
    heap_watch.largest_granted = SIZE_MAX;
    failures += !status.ok();
    EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
    EXPECT_EQ(Must(session.Run({{x_, input}}, {y})), expected);
  }
  EXPECT_GT(failures, 4);
}

}  // namespace
}  // namespace phasor::testing
