#include "phasor/runtime/callable.h"

#include <utility>

#include "phasor/ops/index_ops.h"
#include "phasor/ops/random_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/slice_ops.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

class CallableTest : public GraphFixture {
 protected:
  // The session ends here, which a callable must outlive.
  Callable Prepare(const Ports& fetches, int64_t length = 2) const {
    return Session(root_).Prepare({{x_, {length}}}, fetches).value();
  }
  static absl::Status RunInto(Callable& callable, const Tensor& input, Tensors outputs) {
    return callable.Run({input}, absl::MakeSpan(outputs));
  }
};

TEST_F(CallableTest, WritesIntoTheCallersBuffersAndNoFurther) {
  Callable callable = Prepare({x_ * 2, ops::Sum(root_, x_)});
  EXPECT_EQ(callable.input_types()[0].shape, TensorShape({2}));
  EXPECT_EQ(callable.output_types()[1].shape, TensorShape());
  std::vector<float> memory = {9, 9, 9, 9, 9, 9};
  Tensor outputs[] = {Tensor::Borrow(&memory[1], {2}), Tensor::Borrow(&memory[4], {})};
  ASSERT_TRUE(callable.Run({Floats({1, 2})}, absl::MakeSpan(outputs)).ok());
  EXPECT_EQ(memory, (std::vector<float>{9, 2, 4, 9, 3, 9}));

  outputs[0] = Tensor();
  ASSERT_TRUE(callable.Run({Floats({3, 4})}, absl::MakeSpan(outputs)).ok());
  EXPECT_EQ(outputs[0], Floats({6, 8}));
  EXPECT_EQ(memory, (std::vector<float>{9, 2, 4, 9, 7, 9}));
}

TEST_F(CallableTest, RefusesWhatDoesNotFit) {
  EXPECT_TRUE(Says(Session(root_).Prepare({{x_, {2, 2}}}, {x_}), "must have shape [?], not [2,2]"));
  EXPECT_TRUE(Says(Session(root_).Prepare({{x_, {-1}}}, {x_}), "negative"));
  EXPECT_TRUE(Says(Session(root_).Prepare({}, {x_}), "needs to be fed"));
  Callable callable = Prepare({-x_});
  const Tensor input = Floats({1, 2});
  EXPECT_TRUE(Says(callable.Run({}), "with 1 inputs, but is given 0"));
  EXPECT_TRUE(Says(callable.Run({Floats({1})}), "must be float32[2], not float32[1]"));
  EXPECT_TRUE(Says(RunInto(callable, input, {}), "with 1 outputs, but is given 0"));
  EXPECT_TRUE(Says(RunInto(callable, input, {Floats({0})}), "must be float32[2], not float32[1]"));
  EXPECT_TRUE(Says(RunInto(callable, input, {Tensor::Of<int>({2}, {0, 0})}), "not int32[2]"));
  EXPECT_TRUE(Says(RunInto(callable, input, {input.Snapshot()}), "read-only"));
  EXPECT_TRUE(Says(RunInto(callable, input, {Tensor::Borrow<float>(nullptr, {2})}), "null"));
  EXPECT_EQ(Must(callable.Run({input}))[0], Floats({-1, -2}));
}

TEST_F(CallableTest, RefusesOverlapsAndChangesNothing) {
  std::vector<float> memory = {1, 2, 3, 4};
  const auto at = [&](int start) { return Tensor::Borrow(&memory[start], {2}); };
  Callable two = Prepare({-x_, x_ + 1});
  EXPECT_TRUE(Says(RunInto(two, Floats({1, 2}), {at(0), at(1)}), "overlaps another output"));
  EXPECT_TRUE(Says(RunInto(two, at(0), {at(0), at(2)}), "overlaps an input"));
  Callable one = Prepare({-x_});
  EXPECT_TRUE(Says(RunInto(one, at(0), {at(1)}), "overlaps an input"));
  Callable reversal = Prepare({x_ + ops::Reverse(root_, x_, {0})});
  EXPECT_TRUE(Says(RunInto(reversal, at(0), {at(0)}), "overlaps an input"));
  EXPECT_EQ(memory, (std::vector<float>{1, 2, 3, 4}));
  EXPECT_TRUE(RunInto(one, at(0), {at(2)}).ok());
}

TEST_F(CallableTest, FindsTheOneOverlapAmongVeryManyOutputs) {
  constexpr int kCount = 50'000;
  Callable callable = Prepare(OutputList(kCount, x_), 1);
  std::vector<float> memory(kCount + 1);
  Tensors outputs;
  for (int i = kCount; i > 0; --i) outputs.push_back(Tensor::Borrow(&memory[i], {1}));
  memory[0] = 7;
  const Tensor input = Tensor::Borrow(memory.data(), {1});
  ASSERT_TRUE(RunInto(callable, input, outputs).ok());
  EXPECT_EQ(memory, std::vector<float>(kCount + 1, 7));
  EXPECT_TRUE(Says(RunInto(callable, outputs[kCount / 3], outputs), "overlaps an input"));
  outputs.back() = outputs[kCount / 2];
  EXPECT_TRUE(Says(RunInto(callable, input, outputs), "overlaps another output"));
}

TEST_F(CallableTest, OneElementwisePassRunsInPlace) {
  const Output kept = ops::Select(root_, ops::Greater(root_, x_, 0), x_, ops::Exp(root_, x_));
  for (const Output& y : {x_, ops::Tanh(root_, x_ * 2) * x_ + x_, kept}) {
    for (const int64_t length : {1, 17, 1000, 300'001}) {
      Callable callable = Prepare({y}, length);
      const Tensor samples = RandomTensor(DType::kFloat32, {length});
      const Tensor expected = Must(callable.Run({samples}))[0];
      ASSERT_TRUE(RunInto(callable, samples, {samples}).ok()) << callable.Describe();
      EXPECT_EQ(samples, expected);
    }
  }
}

TEST_F(CallableTest, AnOutputsSizeMayDependOnTheValues) {
  Callable callable = Prepare({ops::Where(root_, x_)});
  EXPECT_FALSE(callable.output_types()[0].shape.IsFullyKnown());
  EXPECT_TRUE(Near(Must(callable.Run({Floats({1, 1})}))[0].Reshaped({2}), {0, 1}));
  EXPECT_TRUE(Near(Must(callable.Run({Floats({0, 1})}))[0].Reshaped({1}), {1}));
  EXPECT_TRUE(Says(RunInto(callable, Floats({1, 1}), {Tensor::Of<int64_t>({1, 1}, {0})}),
                   "must be int64[2,1]"));
}

TEST_F(CallableTest, OnlyRunsThatDrawNumbersChangeTheNextDraw) {
  const Output noise = ops::RandomUniform(root_, {4}, DType::kFloat32);
  const Session busy(root_);
  Callable disturbed = busy.Prepare({}, {noise}).value();
  Callable alone = Session(root_).Prepare({}, {noise}).value();
  const Tensor first = Must(alone.Run({}))[0];
  EXPECT_EQ(Must(disturbed.Run({}))[0], first);
  ASSERT_TRUE(busy.Run({{x_, Floats({1})}}, {-x_}).ok());
  const Tensor second = Must(alone.Run({}))[0];
  EXPECT_EQ(Must(disturbed.Run({}))[0], second);
  EXPECT_NE(first, second);
}

TEST_F(CallableTest, ProfileNamesTheNodesOfEachStep) {
  Callable callable = Prepare({ops::Exp(root_.WithOpName("grown"), x_)});
  const auto profile = callable.Clone().value().Profile({Floats({1, 2})});
  ASSERT_TRUE(profile.ok());
  ASSERT_EQ(profile->size(), 1);
  EXPECT_EQ(profile->front().nodes, std::vector<std::string>{"grown"});
  EXPECT_EQ(profile->front().bytes, 16);
}

}  // namespace
}  // namespace phasor::testing
