// Checks, users' kernels and random draws must happen in their turn, and as often as the graph
// says, wherever phases and bodies put them.

#include <set>
#include <stdexcept>

#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/control_ops.h"
#include "phasor/ops/custom_op.h"
#include "phasor/ops/fft_ops.h"
#include "phasor/ops/index_ops.h"
#include "phasor/ops/random_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

using ops::Trip;

class EffectsTest : public GraphFixture {
 protected:
  // Two float scalars: how often the kernel has been called, and ten times that.
  static ops::Custom Count(const Scope& scope) {
    return {scope, "Count", {}, {DType::kFloat32, DType::kFloat32}};
  }
  static absl::StatusOr<std::vector<Dims>> TwoScalars(absl::Span<const Dims> /*inputs*/) {
    return std::vector<Dims>(2);
  }
  absl::StatusOr<Tensors> Run(const Ports& fetches) {
    const auto count = [this](absl::Span<const Tensor>, absl::Span<Tensor> outputs) {
      outputs[0].mutable_values<float>()[0] = static_cast<float>(++calls_);
      outputs[1].mutable_values<float>()[0] = static_cast<float>(10 * calls_);
      return absl::OkStatus();
    };
    calls_ = 0;
    return Session(root_, {.kernels = {{"Count", {TwoScalars, count}}}})
        .Run({{x_, Floats({1, 2})}, {n_, Tensor::Scalar(3)}}, fetches);
  }

  // 1 if `value` is above `limit`, and else 0, in a way that ends a phase.
  static Output IsAbove(const Scope& scope, const Output& value, float limit) {
    return ops::If(
        scope, ops::Greater(scope, value, limit),
        [](const Scope& s) -> OutputList { return {ops::Const(s, 1.0F)}; },
        [](const Scope& s) -> OutputList { return {ops::Const(s, 0.0F)}; });
  }
  Output InABranch(ops::If::Branch branch) const {
    return ops::If(root_, ops::Greater(root_, n_, 0), branch, branch);
  }
  // What `emit` gives in each trip of a loop.
  Output EachTrip(const Input& trips, absl::FunctionRef<Output(const Scope&)> emit) const {
    return ops::Loop(root_, trips, {}, [&](const Scope& s, const Output&, const OutputList&) {
      return Trip{.emitted = {emit(s)}};
    });
  }

  static Output Draw(const Scope& scope) { return ops::RandomUniform(scope, {1}, DType::kFloat32); }
  static size_t CountDistinct(const Tensors& tensors) {
    std::set<float> values;
    for (const Tensor& tensor : tensors) {
      values.insert(tensor.values<float>().begin(), tensor.values<float>().end());
    }
    return values.size();
  }

  const Output n_ = ops::Placeholder(root_, DType::kInt32, {});
  int calls_ = 0;
};

TEST_F(EffectsTest, APhaseKeepsWhatEarlierNodesStillNeed) {
  const Output count = Count(root_)[0];
  const Output next = count + 1;
  const Output above = IsAbove(root_, count, 0);
  EXPECT_EQ(Must(Run({next, above})), (Tensors{Tensor::Scalar(2.0F), Tensor::Scalar(1.0F)}));
  EXPECT_EQ(calls_, 1);
}

TEST_F(EffectsTest, APhaseKeepsTheResultsThatItsGuardDoesNotNeed) {
  const ops::Custom count = Count(root_);
  EXPECT_EQ(Must(Run({count[1] + IsAbove(root_, count[0], 0)}))[0], Tensor::Scalar(11.0F));
  EXPECT_EQ(calls_, 1);
}

TEST_F(EffectsTest, APhaseKeepsWhatABranchStillNeeds) {
  const Output count = Count(root_)[0];
  const Output y = InABranch([&](const Scope& s) -> OutputList {
    const Output above = IsAbove(s, ops::Mul(s, count, count), 0);
    return {ops::Add(s, above, count)};
  });
  EXPECT_EQ(Must(Run({y}))[0], Tensor::Scalar(2.0F));
  EXPECT_EQ(calls_, 1);
}

TEST_F(EffectsTest, APhaseMayFailWhileALoopIsPlanned) {
  const auto check = ops::Assert(root_, ops::Greater(root_, x_, 5), "x is too small");
  const Output filled = EachTrip(
      2, [&](const Scope& s) -> Output { return ops::Fill(s, ops::Reshape(s, n_, {1}), 1.0F); });
  EXPECT_TRUE(Says(Run({check, filled}), "x is too small"));
}

TEST_F(EffectsTest, AControlInputMayLieOutsideABody) {
  const Output missing = ops::Gather(root_, x_, n_);
  const Output y = InABranch([&](const Scope& s) -> OutputList {
    return {ops::Neg(s.WithControlDependencies({missing}), x_)};
  });
  EXPECT_TRUE(Says(Run({y}), "out of range"));
}

TEST_F(EffectsTest, AControlInputRunsFirstThoughItsValueIsUsedLast) {
  const ops::Custom first = Count(root_);
  const Output second = Count(root_.WithControlDependencies({first}))[0];
  EXPECT_EQ(Must(Run({second, first[0] + first[1]})),
            (Tensors{Tensor::Scalar(2.0F), Tensor::Scalar(11.0F)}));
}

TEST_F(EffectsTest, AnAssertionGuardsAKernelThoughItsValueIsUsedLast) {
  const Output check = ops::Assert(root_, ops::Greater(root_, x_, 5), "x is too small");
  const Output count = Count(root_.WithControlDependencies({check}))[0];
  EXPECT_TRUE(Says(Run({count, ops::Cast(root_, check, DType::kFloat32)}), "x is too small"));
  EXPECT_EQ(calls_, 0);
}

TEST_F(EffectsTest, ABadIndexGuardsAKernelThoughItsValueIsUsedLast) {
  const Output missing = ops::Gather(root_, x_, n_);
  const Output count = Count(root_.WithControlDependencies({missing}))[0];
  EXPECT_TRUE(Says(Run({count, missing + 1}), "out of range"));
  EXPECT_EQ(calls_, 0);
}

TEST_F(EffectsTest, OneResultOfAnInnerLoopMayDecideABranch) {
  const Output y = EachTrip(n_, [&](const Scope& s) -> Output {
    const ops::Loop inner(s, n_, {ops::Const(s, 1.0F), ops::Const(s, 1.0F)},
                          [](const Scope& t, const Output&, const OutputList& last) {
                            return Trip{{ops::Mul(t, last[0], 2), ops::Mul(t, last[1], 3)}};
                          });
    return ops::Add(s, IsAbove(s, inner[0], 7), inner[1]);
  });
  EXPECT_EQ(Must(Run({y}))[0], Floats({28, 28, 28}));
}

TEST_F(EffectsTest, ALoopThatStopsEarlyMakesEachTripOnce) {
  for (const int width : {1, 10'000}) {  // the wider takes several rounds
    const ops::Loop loop(root_, std::nullopt, {x_},
                         [&](const Scope& s, const Output&, const OutputList& last) {
                           const Output count = Count(s)[0];
                           return Trip{.carried = {ops::Add(s, last[0], count)},
                                       .emitted = {ops::BroadcastTo(s, count, {width})},
                                       .go_on = ops::Less(s, count, 5)};
                         });
    EXPECT_EQ(Must(Run({loop[0], ops::Max(root_, loop[1], {1})})),
              (Tensors{Floats({16, 17}), Floats({1, 2, 3, 4, 5})}));
    EXPECT_EQ(calls_, 5);
  }
}

TEST_F(EffectsTest, AKernelThatDecidesABranchIsCalledInEachTrip) {
  const Output y = EachTrip(n_, [](const Scope& s) { return IsAbove(s, Count(s)[0], 1); });
  EXPECT_EQ(Must(Run({y}))[0], Floats({0, 1, 1}));
  EXPECT_EQ(calls_, 3);
}

TEST_F(EffectsTest, EachRoundOfALoopDrawsAnew) {
  const Output draws =
      ops::Loop(root_, 100, {}, [](const Scope& s, Output trip, const OutputList&) {
        return Trip{.emitted = {ops::BroadcastTo(s, Draw(s), {10'000})},
                    .go_on = ops::Less(s, trip, 6)};
      });
  EXPECT_EQ(CountDistinct(Must(Run({draws}))), 7);
}

TEST_F(EffectsTest, ALongChainOfConstantsMayDecideShapesAndBranches) {
  Output limit = ops::Const(root_, 0.0F);
  Output total = limit;
  Output sizes = ops::Const(root_, {2});
  for (int i = 0; i < 200; ++i) {
    limit = limit + 1;
    sizes = -sizes;
    const Output sum = ops::Sum(root_, ops::Reshape(root_, x_, ops::Abs(root_, sizes)));
    total = total + IsAbove(root_, sum * 50 - limit, 0);
  }
  EXPECT_EQ(Must(Run({total, limit})), (Tensors{Tensor::Scalar(149.0F), Tensor::Scalar(200.0F)}));
}

TEST_F(EffectsTest, ATransformMayWorkOnALoopsResult) {
  const Output z = ops::Cast(root_, ops::BroadcastTo(root_, x_, {4096, 12, 2}), DType::kComplex64);
  const Output negated =
      ops::Loop(root_, n_, {z}, [](const Scope& s, Output, const OutputList& last) {
        return Trip{.carried = {ops::Neg(s, last[0])}};
      });
  // Along the first axis, so that the transform cannot join the loop's region.
  const Output spectrum = ops::FFTND(root_, negated, {}, {0});
  const Tensor result = Must(Run({spectrum}))[0];
  EXPECT_EQ(result.at(0), Number(-4096));
  EXPECT_EQ(result.at(1), Number(-8192));
}

TEST_F(EffectsTest, BodiesThatAreAlikeDrawApart) {
  const auto branch = [](const Scope& s) -> OutputList { return {Draw(s)}; };
  const OutputList draws = {Draw(root_), InABranch(branch), InABranch(branch), EachTrip(n_, Draw),
                            EachTrip(n_, Draw)};
  EXPECT_EQ(CountDistinct(Must(Run(draws))), 9);
  EXPECT_EQ(Must(Run(draws)), Must(Run(draws)));
}

TEST_F(EffectsTest, ALoopWhoseShapesChangeDrawsAnewInEachTrip) {
  const Output grown =
      ops::Loop(root_, n_, {x_}, [](const Scope& s, const Output&, const OutputList& last) {
        return Trip{.carried = {ops::Concat(s, {last[0], Draw(s)}, 0)}};
      });
  EXPECT_EQ(CountDistinct(Must(Run({grown}))), 5);
}

TEST_F(EffectsTest, AnInnerLoopThatDecidesABranchDrawsAnewInEachTrip) {
  const Output tosses = EachTrip(64, [&](const Scope& s) {
    const Output draws = ops::Loop(s, 1, {}, [](const Scope& t, const Output&, const OutputList&) {
      return Trip{.emitted = {Draw(t)}};
    });
    return IsAbove(s, ops::Sum(s, draws), 0.5F);
  });
  EXPECT_EQ(CountDistinct(Must(Run({tosses}))), 2);
}

TEST_F(EffectsTest, AKernelThatBreaksItsTermsIsAnError) {
  const Output count = Count(root_)[0];
  const auto replace = [](absl::Span<const Tensor>, absl::Span<Tensor> outputs) {
    outputs[0] = Tensor::Scalar(1.0F);
    return absl::OkStatus();
  };
  const auto give_up = [](absl::Span<const Dims>) -> std::vector<Dims> {
    throw std::runtime_error("no idea");
  };
  for (const bool reference : {false, true}) {
    const auto run = [&](const CustomKernel& kernel) {
      return Session(root_, {.reference = reference, .kernels = {{"Count", kernel}}})
          .Run({}, {count});
    };
    EXPECT_TRUE(Says(run({TwoScalars, replace}), "must fill output 0, not replace it"));
    EXPECT_TRUE(Says(run({give_up, replace}), "`shapes` threw: no idea"));
  }
}

}  // namespace
}  // namespace phasor::testing
