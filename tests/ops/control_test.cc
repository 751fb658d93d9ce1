#include "gtest/gtest.h"
#include "phasor/ops/ops.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using ops::Trip;

class ControlTest : public ::testing::Test {
 protected:
  // The element of `table` at `index` if that is below 2, and else -1.
  static Output GuardedLookup(const Scope& scope, const Output& table, const Output& index) {
    return ops::If(
        scope, ops::Less(scope, index, 2),
        [&](const Scope& s) -> OutputList { return {ops::Gather(s, table, index)}; },
        [&](const Scope& s) -> OutputList { return {ops::Const(s, -1.0F)}; });
  }

  Scope root_ = Scope::NewRootScope();
  Output x_ = ops::Placeholder(root_, DType::kFloat32, {2});
  Output n_ = ops::Placeholder(root_, DType::kInt64, {});
  std::vector<Feed> Feeds(int64_t n) const {
    return {{x_, Tensor::Of<float>({2}, {2, 3})}, {n_, Tensor::Scalar(n)}};
  }
};

TEST_F(ControlTest, BranchesMayDifferInShape) {
  const ops::If y(
      root_, ops::Greater(root_, n_, 0),
      [&](const Scope& s) -> OutputList {
        return {ops::Concat(s, {x_, x_}, 0)};
      },
      [&](const Scope&) -> OutputList { return {x_}; });
  EXPECT_EQ(y.shape(), TensorShape({-1}));
  EXPECT_TRUE(Near(Evaluate(y, Feeds(1)), {2, 3, 2, 3}));
  EXPECT_TRUE(Near(Evaluate(y, Feeds(0)), {2, 3}));
}

TEST_F(ControlTest, TheBranchNotTakenCannotFail) {
  EXPECT_TRUE(Near(Evaluate(GuardedLookup(root_, x_, n_), Feeds(7)), -1));
  const ops::Loop each(root_, n_, {}, [&](const Scope& s, const Output& trip, const OutputList&) {
    return Trip{.emitted = {GuardedLookup(s, x_, trip)}};
  });
  EXPECT_TRUE(Near(Evaluate(each, Feeds(4)), {2, 3, -1, -1}));
}

TEST_F(ControlTest, AnOperatorBuildsInTheBodyOfEitherOperand) {
  const ops::Loop loop(root_, n_, {x_}, [&](const Scope&, const Output&, const OutputList& last) {
    return Trip{.carried = {x_ * last[0] - x_}};
  });
  EXPECT_TRUE(Near(Evaluate(loop, Feeds(2)), {2, 15}));
}

TEST_F(ControlTest, LoopsCarryAndEmit) {
  const ops::Loop loop(root_, n_, {x_}, [&](const Scope& s, const Output&, const OutputList& last) {
    return Trip{.carried = {ops::Mul(s, last[0], x_)}, .emitted = {last[0]}};
  });
  EXPECT_EQ(loop[0].shape(), TensorShape({2}));
  EXPECT_TRUE(Near(Evaluate(loop[0], Feeds(3)), {16, 81}));
  EXPECT_TRUE(Near(Evaluate(loop[1], Feeds(3)), {{2, 3}, {4, 9}, {8, 27}}));
  EXPECT_TRUE(Near(Evaluate(loop[0], Feeds(-1)), {2, 3}));
  EXPECT_EQ(Evaluate(loop[1], Feeds(0)).dims(), Dims({0, 2}));
}

TEST_F(ControlTest, AWhileLoopStacksOnlyTheTripsThatItMakes) {
  const ops::Loop halving(
      root_, std::nullopt, {n_}, [](const Scope& s, const Output&, const OutputList& last) {
        const Output half = last[0] / 2;
        return Trip{.carried = {half}, .emitted = {half}, .go_on = ops::Greater(s, half, 1)};
      });
  EXPECT_TRUE(Near(Evaluate(halving[1], Feeds(20)), {10, 5, 2, 1}));
}

TEST_F(ControlTest, AWhileLoopMayStopAtAnyPlaceInARound) {
  // Wide enough that the rounds end after 1, 2, 4 and 8 trips.
  const auto numbers = [&](const Output& most, const Output& last) -> Output {
    const ops::Loop loop(root_, most, {}, [&](const Scope& s, Output trip, const OutputList&) {
      return Trip{.emitted = {ops::BroadcastTo(s, trip, {5000})},
                  .go_on = ops::Less(s, trip, last)};
    });
    return ops::Gather(root_, loop, 4999, 1);
  };
  const Output by_limit = numbers(n_, ops::Const(root_, int64_t{100}));
  const Output by_condition = numbers(ops::Const(root_, 100), n_ - 1);
  EXPECT_EQ(Evaluate(by_limit, Feeds(0)).dims(), Dims({0}));
  std::vector<int64_t> expected;
  for (int64_t n = 1; n <= 5; ++n) {
    expected.push_back(n - 1);
    EXPECT_EQ(Evaluate(by_limit, Feeds(n)), Tensor::Of<int64_t>({n}, expected));
    EXPECT_EQ(Evaluate(by_condition, Feeds(n)), Tensor::Of<int64_t>({n}, expected));
  }
}

TEST_F(ControlTest, ABadConstantIndexFailsOnlyIfItIsReached) {
  const auto bad = [](const Scope& s) -> Output { return ops::Gather(s, {1.0F, 2.0F}, 7); };
  const ops::Loop loop(root_, n_, {x_}, [&](const Scope& s, Output, const OutputList& last) {
    return Trip{.carried = {last[0] + bad(s)}};
  });
  EXPECT_TRUE(Near(Evaluate(loop, Feeds(0)), {2, 3}));
  EXPECT_TRUE(Fails(loop, "index 7 is out of range", Feeds(1)));

  const ops::Loop late(root_, n_, {}, [&](const Scope& s, Output trip, const OutputList&) {
    return Trip{.emitted = {ops::If(
                    s, ops::Less(s, trip, 2),
                    [](const Scope& t) -> OutputList { return {ops::Const(t, 1.0F)}; },
                    [&](const Scope& t) -> OutputList { return {bad(t)}; })}};
  });
  EXPECT_TRUE(Near(Evaluate(late, Feeds(2)), {1, 1}));
  EXPECT_TRUE(Fails(late, "index 7 is out of range", Feeds(3)));
}

TEST_F(ControlTest, IndicesAreCheckedThoughTheyPickNoElements) {
  const Output table = ops::Const(root_, *Tensor::Zeros(DType::kFloat32, {3, 0}));
  const Output taken = ops::Gather(root_, table, n_);
  for (const int64_t index : {-3, 2}) EXPECT_EQ(Evaluate(taken, Feeds(index)).dims(), Dims({0}));
  for (const int64_t index : {-4, 3}) EXPECT_TRUE(Fails(taken, "out of range", Feeds(index)));
}

TEST_F(ControlTest, LoopsOfFixedShapesAreNotUnrolled) {
  const ops::Loop sum(
      root_, n_, {n_}, [&](const Scope& s, const Output& i, const OutputList& last) {
        // The axis is a captured value, which must not count as changing.
        return Trip{.carried = {last[0] + ops::Sum(s, ops::Stack(s, {i}), n_ - n_)}};
      });
  const int64_t n = ops::kMaxUnrolledTrips + 1;
  EXPECT_TRUE(Near(Evaluate(sum, Feeds(n)), n * (n + 1) / 2));
}

TEST_F(ControlTest, CarriedShapesMayChange) {
  const ops::Loop grow(root_, n_, {x_}, [&](const Scope& s, const Output&, const OutputList& last) {
    return Trip{.carried = {ops::Concat(s, {last[0], ops::Stack(s, {ops::Sum(s, last[0])})}, 0)}};
  });
  EXPECT_EQ(grow.shape(), TensorShape({-1}));
  EXPECT_TRUE(Near(Evaluate(grow, Feeds(3)), {2, 3, 5, 10, 20}));
  EXPECT_TRUE(Fails(grow, "past the limit", Feeds(ops::kMaxUnrolledTrips + 1)));
}

TEST_F(ControlTest, ShapesMayDependOnTheTrip) {
  const ops::Loop sums(root_, n_, {}, [](const Scope& s, const Output& trip, const OutputList&) {
    return Trip{.emitted = {ops::Sum(s, ops::Range(s, 0, trip + 1))}};
  });
  EXPECT_TRUE(Near(Evaluate(sums, Feeds(4)), {0, 1, 3, 6}));
}

TEST_F(ControlTest, EachBodyAndTripDrawsItsOwnNumbers) {
  const auto draws = [&](bool unrolled) -> Output {
    return ops::Loop(root_, 3, {}, [&](const Scope& s, Output trip, const OutputList&) {
      const Output numbers =
          ops::RandomUniform(s, unrolled ? Input(trip + 1) : Input({1}), DType::kFloat32);
      return Trip{.emitted = {ops::SliceAxes(s, numbers, {0}, {1})}};
    });
  };
  const Output all = ops::Concat(root_, {draws(false), draws(false), draws(true)}, 0);
  EXPECT_EQ(Evaluate(ops::Unique(root_, all).values()).num_elements(), 9);
}

TEST_F(ControlTest, LoopsNest) {
  const ops::Loop outer(root_, n_, {x_}, [&](const Scope& s, const Output& i, const OutputList& a) {
    const ops::Loop inner(s, i, a, [&](const Scope& t, const Output&, const OutputList& b) {
      return Trip{.carried = {ops::Add(t, b[0], x_)}};
    });
    return Trip{.carried = {inner}};
  });
  EXPECT_TRUE(Near(Evaluate(outer, Feeds(4)), {14, 21}));
}

Output NestAround(const Scope& scope, const Output& x, int levels) {
  if (levels == 0) return ops::Reshape(scope, x, {7});
  return ops::Loop(scope, 1, {}, [&](const Scope& s, const Output&, const OutputList&) {
    return Trip{.emitted = {NestAround(s, x, levels - 1)}};
  });
}

TEST_F(ControlTest, AnErrorDeepInANestComesAtOnce) {
  const ops::Placeholder list(root_, DType::kFloat32, {-1});
  EXPECT_TRUE(Fails(NestAround(root_, list, 40), "reshape", {{list, Tensor::Of<float>({1}, {0})}}));
}

TEST_F(ControlTest, AnAssertionInABodyFailsTheRun) {
  const ops::Loop loop(
      root_, n_, {x_}, [](const Scope& s, const Output& i, const OutputList& last) {
        const Scope checked =
            s.WithControlDependencies({ops::Assert(s, ops::Less(s, i, 2), "third")});
        return Trip{.carried = {ops::Identity(checked, last[0])}};
      });
  EXPECT_TRUE(Near(Evaluate(loop, Feeds(2)), {2, 3}));
  EXPECT_TRUE(Fails(loop, "third", Feeds(3)));
}

TEST_F(ControlTest, ScanWalksAnyAxisInEitherDirection) {
  const ops::Scan scan(
      root_, {x_}, {ops::Const(root_, {{1.0F, 2.0F, 3.0F}, {10.0F, 20.0F, 30.0F}})},
      [](const Scope&, const OutputList& last, const OutputList& slices) {
        const Output sum = last[0] + slices[0];
        return Trip{.carried = {sum}, .emitted = {sum}};
      },
      ops::Scan::Attrs().InputAxes({-1}).InputsReversed({1}).OutputAxes({1}).OutputsReversed({1}));
  EXPECT_EQ(scan[1].shape(), TensorShape({2, 3}));
  EXPECT_TRUE(Near(Evaluate(scan[1], Feeds(0)), {{8, 7, 5}, {63, 53, 33}}));
}

TEST_F(ControlTest, BranchesMustAgreeInType) {
  const ops::If y(
      root_, true, [&](const Scope&) -> OutputList { return {x_}; },
      [&](const Scope&) -> OutputList { return {n_}; });
  EXPECT_TRUE(Fails(y, "its branches give float32 and int64"));
}

TEST(ControlByNameTest, AMissingBodyIsAnError) {
  EXPECT_TRUE(Fails(ops::Build(Scope::NewRootScope(), "If", {true}), "two branches"));
  EXPECT_TRUE(Fails(ops::Build(Scope::NewRootScope(), "Loop", {1}), "needs a body"));
  EXPECT_TRUE(Fails(ops::Build(Scope::NewRootScope(), "Scan", {1}), "needs a body"));
}

}  // namespace
}  // namespace phasor::testing
