#include "phasor/graph/scope.h"

#include <complex>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/input.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/math_ops.h"
#include "phasor/ops/slice_ops.h"

namespace phasor {
namespace {

class ScopeTest : public ::testing::Test {
 protected:
  // Also clears the error.
  ::testing::AssertionResult Failed(std::string_view words) const {
    const absl::Status status = root_.graph()->TakeStatus();
    return ::testing::AssertionResult(status.message().find(words) != std::string_view::npos)
           << status;
  }

  const Scope root_ = Scope::NewRootScope();
  const Output x_ = ops::Placeholder(root_.WithOpName("x"), DType::kFloat32, {2});
};

TEST_F(ScopeTest, NamesAreNestedAndUnique) {
  const Scope inner = root_.NewSubScope("a").NewSubScope("b");
  EXPECT_EQ(ops::Exp(inner, x_).name(), "a/b/Exp");
  EXPECT_EQ(ops::Exp(inner, x_).name(), "a/b/Exp_1");
  EXPECT_EQ(ops::Exp(root_.WithOpName("x_1"), x_).name(), "x_1");
  EXPECT_EQ(ops::Exp(root_.WithOpName("x"), x_).name(), "x_2");
  // Neither a literal operand nor a later operator takes the name.
  const Output y = ops::Add(inner.WithOpName("y"), x_, 1);
  EXPECT_EQ(y.ToString(), "a/b/y: float32[2]");
  EXPECT_EQ((y * 2).name(), "a/b/Mul");
}

TEST_F(ScopeTest, FindsValuesInputsAndSinks) {
  const auto halves = ops::Split(root_.WithOpName("halves"), 0, x_, 2);
  EXPECT_EQ(root_.Find("x").value(), x_);
  EXPECT_EQ(root_.Find("halves:0").value(), halves[0]);
  EXPECT_EQ(root_.Find("halves:1").value(), halves[1]);
  EXPECT_TRUE(absl::IsNotFound(root_.Find("halves:2").status()));
  EXPECT_TRUE(absl::IsNotFound(root_.Find("halves:-1").status()));
  EXPECT_TRUE(absl::IsNotFound(root_.Find("").status()));
  EXPECT_EQ(root_.inputs(), OutputList{x_});
  EXPECT_EQ(root_.outputs(), halves.outputs());
  EXPECT_EQ(halves.operation().input(1), x_);
  EXPECT_FALSE(halves[2].ok());
  EXPECT_EQ((std::unordered_set<Output>{halves[0], halves[1], halves}).size(), 2);
}

TEST_F(ScopeTest, TheFirstErrorSticksAndNamesOpShapesAndLine) {
  const Scope inner = root_.NewSubScope("filter");
  const int line = __LINE__ + 1;
  const Output sum = ops::Add(inner.WithOpName("sum"), x_, {1, 2, 3});
  EXPECT_FALSE(sum.ok());
  EXPECT_FALSE(ops::Exp(root_, x_).ok());
  EXPECT_FALSE((sum * 2).ok());
  root_.UpdateStatus(absl::InternalError("a later error"));
  EXPECT_EQ(inner.status(), root_.status());
  EXPECT_TRUE(Failed(absl::StrCat("Add 'filter/sum' of float32[2], float32[3] at ", __FILE__, ":",
                                  line, ": shapes [2] and [3] do not broadcast")));
}

TEST_F(ScopeTest, AnOperatorsErrorNamesItsLine) {
  const Output counts = ops::Const(root_, {1, 2});
  const int line = __LINE__ + 1;
  EXPECT_FALSE((x_ + counts).ok());
  EXPECT_TRUE(Failed(absl::StrCat(":", line, ": types float32 and int32 do not mix; use Cast")));
}

TEST_F(ScopeTest, RefusesWhatIsNotOfItsGraph) {
  const Output foreign = ops::Const(Scope::NewRootScope(), 1.0F);
  EXPECT_FALSE(ops::Add(root_, x_, foreign).ok());
  EXPECT_TRUE(Failed("another graph"));
  root_.WithControlDependencies({foreign});
  EXPECT_TRUE(Failed("not an op of this graph"));
  EXPECT_FALSE(ops::Exp(root_, Output()).ok());
  EXPECT_TRUE(Failed("never given a value"));
  EXPECT_FALSE(ops::Exp(root_, Tensor::Of<float>({2}, {1})).ok());
  EXPECT_TRUE(Failed("holds 2 elements, not 1"));
}

TEST_F(ScopeTest, ControlDependenciesAddUpAndAreInherited) {
  const Output a = ops::Exp(root_, x_);
  const Output b = ops::Neg(root_, x_);
  const Scope after =
      root_.WithControlDependencies({a}).NewSubScope("s").WithControlDependencies({b});
  EXPECT_EQ(ops::Abs(after, x_).node()->control_inputs, (std::vector{a.node(), b.node()}));
  EXPECT_TRUE(ops::Abs(after.WithNoControlDependencies(), x_).node()->control_inputs.empty());
}

TEST_F(ScopeTest, BodiesNestUpToALimit) {
  Scope body = root_;
  for (int depth = 0; depth < kMaxNesting; ++depth) body = body.NewBodyScope();
  EXPECT_TRUE(ops::Exp(body, x_).ok());
  body.NewBodyScope();
  EXPECT_TRUE(Failed("past the limit of 64"));
}

TEST(OutputTest, KeepsItsGraphAlive) {
  const Output x = ops::Placeholder(Scope::NewRootScope(), DType::kComplex64, {-1, 4});
  EXPECT_EQ((x * 2).ToString(), "Mul: complex64[?,4]");
}

using InputTest = ScopeTest;

TEST_F(InputTest, LiteralsAloneHaveTheTypeTheyAreWrittenIn) {
  const auto value = [&](const Input& input) {
    return ops::Const(root_, input).node()->literal->ToString();
  };
  EXPECT_EQ(value(1.5F), "float32[] {1.5}");
  EXPECT_EQ(value(true), "bool[] {1}");
  EXPECT_EQ(value({}), "int32[0] {}");
  EXPECT_EQ(value({0}), "int32[1] {0}");
  EXPECT_EQ(value({256, 256}), "int32[2] {256, 256}");
  EXPECT_EQ(value({{1, 2.5}, {3, 4}}), "float64[2,2] {1, 2.5, 3, 4}");
  EXPECT_EQ(value({1, std::complex<float>(0, 2)}), "complex64[2] {1+0i, 0+2i}");
  EXPECT_EQ(value({1, INT64_MAX}), "int64[2] {1, 9223372036854775807}");
  EXPECT_EQ(value(std::vector<uint8_t>{1, 2}), "uint8[2] {1, 2}");
}

TEST_F(InputTest, LiteralsTakeTheOtherOperandsType) {
  EXPECT_EQ((1.5 * x_).dtype(), DType::kFloat32);
  EXPECT_EQ((x_ * std::complex<double>(0, 1)).dtype(), DType::kComplex64);
  EXPECT_EQ((ops::Cast(root_, x_, DType::kFloat16) + 1).dtype(), DType::kFloat16);
  const Output bytes = ops::Cast(root_, x_, DType::kUInt8);
  EXPECT_EQ((bytes + 255).dtype(), DType::kUInt8);
  for (const double misfit : {256.0, -1.0, 0.5}) {
    EXPECT_FALSE((bytes + misfit).ok());
    EXPECT_TRUE(Failed("is not a value of uint8"));
  }
  EXPECT_FALSE((x_ * Tensor::Scalar(1.5)).ok());
  EXPECT_TRUE(Failed("use Cast"));
}

TEST_F(InputTest, RaggedRowsAreRefused) {
  EXPECT_FALSE(ops::Add(root_, x_, {{1, 2}, {3}}).ok());
  EXPECT_TRUE(Failed("differ in length"));
}

TEST_F(InputTest, AConstTakesASnapshot) {
  Tensor weights = Tensor::Scalar(1.0F);
  const Output constant = ops::Const(root_, weights);
  weights.mutable_values<float>()[0] = 2;
  EXPECT_EQ(*constant.node()->literal, Tensor::Scalar(1.0F));
}

}  // namespace
}  // namespace phasor
