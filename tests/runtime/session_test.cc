#include "phasor/runtime/session.h"

#include <cmath>
#include <optional>

#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/custom_op.h"
#include "phasor/ops/index_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

using SessionTest = GraphFixture;

// A kernel that copies its input. Its shape function runs once for each plan, and counts them.
struct Spy {
  SessionOptions Options(size_t plan_cache_bytes = SessionOptions().plan_cache_bytes) {
    const auto shapes = [this](absl::Span<const Dims> inputs) {
      ++plans;
      return std::vector<Dims>{inputs[0]};
    };
    const auto run = [this](absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs) {
      ++runs;
      std::copy_n(inputs[0].data(), inputs[0].byte_size(), outputs[0].mutable_data());
      return absl::OkStatus();
    };
    return {.plan_cache_bytes = plan_cache_bytes, .kernels = {{"Spy", {shapes, run}}}};
  }
  static Output On(const Output& x) { return ops::Custom(x.scope(), "Spy", {x}, {x.dtype()}); }

  int plans = 0;
  int runs = 0;
};

TEST_F(SessionTest, FeedsAndFetchesGoByOutputOrByName) {
  const Output y = ops::Add(root_.NewSubScope("a").WithOpName("y"), x_, 1);
  const Tensors expected = {Floats({2, 3}), Floats({1, 2}), Floats({2, 3})};
  const Session session(root_);
  EXPECT_EQ(Must(session.Run({{x_, Floats({1, 2})}}, {y, x_, y})), expected);
  EXPECT_EQ(Must(session.Run({{"x", Floats({1, 2})}}, {"a/y", "x:0", y})), expected);
  EXPECT_EQ(Must(session.Run({}, {})), Tensors());
}

TEST_F(SessionTest, AnyValueCanBeFedAndCutsTheGraph) {
  const Output gain = ops::Const(root_, 2.0F);
  const Output twin = ops::Const(root_, 2.0F);
  const Output middle = ops::Exp(root_, x_);
  const Output y = middle * (gain + 1) + twin;
  const Session session(root_);
  EXPECT_EQ(Must(session.Run({{middle, Floats({10})}}, {y}))[0], Floats({32}));
  EXPECT_EQ(Must(session.Run({{middle, Floats({10})}, {gain, Tensor::Scalar(4.0F)}}, {y}))[0],
            Floats({52}));
  EXPECT_EQ(Must(session.Run({{x_, Floats({0})}}, {y}))[0], Floats({5}));
}

TEST_F(SessionTest, AFedConstDecidesAShape) {
  const Output table = ops::Const(root_, {1.0F, 2.0F, 3.0F, 4.0F});
  const Output shape = ops::Const(root_, {2, 2});
  const Output sums = ops::Sum(root_, ops::Reshape(root_, table, shape), {0});
  const Session session(root_);
  EXPECT_EQ(Must(session.Run({}, {sums}))[0], Floats({4, 6}));
  EXPECT_EQ(Must(session.Run({{shape, Tensor::Of<int>({2}, {4, 1})}}, {sums}))[0], Floats({10}));
  EXPECT_TRUE(Says(session.Run({{shape, Tensor::Of<int>({2}, {3, 1})}}, {sums}), "Reshape"));
  EXPECT_EQ(Must(session.Run({{shape, Tensor::Of<int>({2}, {2, 2})}}, {sums}))[0], Floats({4, 6}));
}

TEST_F(SessionTest, RunsOnlyWhatTheFetchesNeed) {
  const Output unfed = ops::Placeholder(root_.WithOpName("unfed"), DType::kFloat32, {3});
  const Output watched = Spy::On(x_);
  Spy spy;
  const Session session(root_, spy.Options());
  EXPECT_EQ(Must(session.Run({{x_, Floats({1})}}, {-x_}))[0], Floats({-1}));
  EXPECT_EQ(spy.runs, 0);
  Must(session.Run({{x_, Floats({1})}}, {watched, watched + 1}));
  EXPECT_EQ(spy.runs, 1);
  EXPECT_TRUE(Says(session.Run({{x_, Floats({1})}}, {x_ + unfed}), "'unfed'"));
}

TEST_F(SessionTest, SeesNodesThatAreAddedLater) {
  const Session session(root_);
  Must(session.Run({{x_, Floats({3})}}, {x_}));
  ops::Square(root_.WithOpName("late"), x_);
  EXPECT_EQ(Must(session.Run({{x_, Floats({3})}}, {"late"}))[0], Floats({9}));
}

TEST_F(SessionTest, AControlInputRunsAndPassesOnItsError) {
  const auto check = ops::Assert(root_, ops::Greater(root_, x_, 0), "x must be positive");
  const Scope checked = root_.WithControlDependencies({check});
  const Output root = ops::Sqrt(checked, x_);
  const Output constant = ops::Const(checked, 1);
  for (const bool reference : {false, true}) {
    const Session session(root_, {.reference = reference});
    EXPECT_TRUE(Says(session.Run({{x_, Floats({4, -1})}}, {root}), "x must be positive"));
    EXPECT_TRUE(Says(session.Run({{x_, Floats({4, -1})}}, {constant}), "x must be positive"));
    EXPECT_EQ(Must(session.Run({{x_, Floats({4, 9})}}, {root}))[0], Floats({2, 3}));
    Must(session.Run({{x_, Floats({4, -1})}}, {ops::Abs(root_, x_)}));
  }
}

TEST_F(SessionTest, AControlInputThatIsNoAssertionPassesOnItsError) {
  const auto third = ops::Gather(root_, x_, 2);
  const Output y = ops::Neg(root_.WithControlDependencies({third + 1}), x_);
  EXPECT_TRUE(Fails(y, "out of range", {{x_, Floats({1, 2})}}));
  EXPECT_EQ(Evaluate(y, {{x_, Floats({1, 2, 3})}}), Floats({-1, -2, -3}));
}

TEST_F(SessionTest, WrongFeedsSayWhatWasExpected) {
  const Output y = -x_;
  const Session session(root_);
  const auto fed = [&](const Tensor& value) { return session.Run({{x_, value}}, {y}); };
  EXPECT_TRUE(Says(fed(Tensor::Of<double>({1}, {1})), "'x' must be float32[?], not float64[1]"));
  EXPECT_TRUE(Says(fed(Tensor::Scalar(1.0F)), "'x' must be float32[?], not float32[]"));
  EXPECT_TRUE(Says(fed(Tensor()), "never given a value"));
  EXPECT_TRUE(Says(session.Run({}, {y}), "needs to be fed"));
  EXPECT_TRUE(Says(session.Run({{"z", Floats({1})}}, {y}), "no value named 'z'"));
  EXPECT_TRUE(Says(session.Run({{x_, Floats({1})}, {"x", Floats({1})}}, {y}), "fed twice"));
  EXPECT_TRUE(Says(session.Run({}, {Output()}), "never given a value"));
  EXPECT_TRUE(Says(session.Run({}, {ops::Const(Scope::NewRootScope(), 1)}), "not of this session"));
  EXPECT_EQ(Must(fed(Floats({1})))[0], Floats({-1}));
}

TEST_F(SessionTest, RefusesAGraphWithAnError) {
  ops::Add(root_, {1, 2}, {1, 2, 3});
  EXPECT_TRUE(Says(Session(root_).Run({{x_, Floats({1})}}, {x_}), "do not broadcast"));
}

TEST_F(SessionTest, ManyOperandsDoNotBuryTheCauseOfAnError) {
  OutputList pieces(10'000, x_);
  pieces.push_back(ops::Placeholder(root_, DType::kFloat64, {-1}));
  const Output joined = ops::Concat(root_, pieces, 0);
  const auto results = Session(root_).Run(
      {{x_, Floats({1})}, {pieces.back(), Tensor::Of<double>({1}, {1})}}, {joined});
  EXPECT_TRUE(Says(results, "do not mix"));
  EXPECT_LT(results.status().message().size(), 1000);
}

TEST_F(SessionTest, AFedValueThatDecidesAShapeKeysThePlan) {
  const Output size = ops::Placeholder(root_, DType::kInt32, {1});
  const Output y = Spy::On(ops::Fill(root_, size, ops::Sum(root_, x_)));
  Spy spy;
  const Session session(root_, spy.Options());
  for (const int count : {2, 3, 2, 0, 3}) {
    const auto value = static_cast<float>(spy.runs + 1);
    EXPECT_EQ(
        Must(session.Run({{x_, Floats({value})}, {size, Tensor::Of<int>({1}, {count})}}, {y})),
        Tensors{Filled({count}, value)});
  }
  EXPECT_EQ(spy.plans, 3);
}

TEST_F(SessionTest, ComputedValuesSplitThePlanAndNothingRunsTwice) {
  const auto keep_above = [&](const Output& values, const Input& limit) -> Output {
    return ops::GatherND(root_, values, ops::Where(root_, ops::Greater(root_, values, limit)));
  };
  const Output positive = keep_above(ops::Reshape(root_, Spy::On(x_), {-1}), 0);
  const Output large = keep_above(positive, ops::Mean(root_, positive));
  Spy spy;
  const Session session(root_, spy.Options());
  const auto run = [&](const Tensor& x) { return Must(session.Run({{x_, x}}, {positive, large})); };
  EXPECT_EQ(run(Floats({1, -2, 3, 8})), (Tensors{Floats({1, 3, 8}), Floats({8})}));
  EXPECT_EQ(run(Floats({9, 1, 7, -1})), (Tensors{Floats({9, 1, 7}), Floats({9, 7})}));
  EXPECT_EQ(run(Floats({0, 0, 0, 0})), (Tensors{Floats({}), Floats({})}));
  EXPECT_EQ(run(Floats({2, 9, 0, 1})), (Tensors{Floats({2, 9, 1}), Floats({9})}));
  EXPECT_EQ(spy.runs, 4);
}

TEST_F(SessionTest, TheCacheDropsThePlanUsedLongestAgo) {
  const Output y = Spy::On(x_);
  Spy spy;
  const Session session(root_, spy.Options(/*plan_cache_bytes=*/32 << 10));
  const auto plans_made_for = [&](int64_t length) {
    spy.plans = 0;
    EXPECT_EQ(Must(session.Run({{x_, Filled({length}, 1)}}, {y}))[0], Filled({length}, 1));
    return spy.plans;
  };
  EXPECT_EQ(plans_made_for(1), 1);
  for (int length = 2; length < 200; ++length) {
    ASSERT_EQ(plans_made_for(length), 1);
    ASSERT_EQ(plans_made_for(1), 0);
  }
  EXPECT_EQ(plans_made_for(198), 0);
  EXPECT_EQ(plans_made_for(2), 1);
}

TEST_F(SessionTest, AFetchedValueIsNotReused) {
  const Output a = x_ + 1;
  const Output b = a * a;
  const Session session(root_);
  const Tensor x = Floats({1, 2});
  Tensors first = Must(session.Run({{x_, x}}, {a, b, x_}));
  Must(session.Run({{x_, Floats({7, 7})}}, {a, b, x_}));
  EXPECT_EQ(first, (Tensors{Floats({2, 3}), Floats({4, 9}), Floats({1, 2})}));
  first[2].mutable_values<float>()[0] = 5;
  EXPECT_EQ(x, Floats({1, 2}));
}

TEST_F(SessionTest, UnknownSizesAreNotTakenAsEqual) {
  const Output other = ops::Placeholder(root_, DType::kFloat32, {-1});
  const OutputList fetches = {x_ + 1, other + 1};
  const Session session(root_);
  for (const auto& [m, n] : {std::pair(3, 5), std::pair(6, 2), std::pair(5, 3)}) {
    EXPECT_EQ(Must(session.Run({{x_, Filled({m}, 1)}, {other, Filled({n}, 2)}}, fetches)),
              (Tensors{Filled({m}, 2), Filled({n}, 3)}));
  }
}

TEST_F(SessionTest, SharedValuesAreComputedOnce) {
  Output y = x_;
  for (int i = 0; i < 60; ++i) y = y + y;
  EXPECT_EQ(Evaluate(y, {{x_, Floats({1})}}), Floats({0x1p60}));
}

TEST_F(SessionTest, AVeryDeepGraphRunsAndIsTornDown) {
  Output y = x_;
  const Output one = ops::Const(root_, 1.0F);
  for (int i = 0; i < 500'000; ++i) y = y + one;
  EXPECT_EQ(Must(Session(root_).Run({{x_, Floats({1})}}, {y}))[0], Floats({500'001}));
}

}  // namespace
}  // namespace phasor::testing
