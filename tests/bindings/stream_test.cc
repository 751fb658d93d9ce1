#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"

namespace phasor {
namespace {

Tensor Pair(float a, float b) { return Tensor::Of<float>({2}, {a, b}); }

// Gives the sum of its inputs so far, and the input before this one. It refuses negative numbers.
class StreamTest : public testing::Test {
 protected:
  StreamTest() {
    auto x = ops::Placeholder(root_.WithOpName("x"), DType::kFloat32, {-1});
    auto sum = ops::Placeholder(root_.WithOpName("sum"), DType::kFloat32, {2});
    ops::Placeholder(root_.WithOpName("last"), DType::kFloat32, {2});
    auto valid = ops::Assert(root_, ops::GreaterEqual(root_, x, 0), "negative");
    ops::Add(root_.WithOpName("new_sum").WithControlDependencies({valid}), sum, x);
    ops::Cast(root_.WithOpName("wide"), sum, DType::kFloat64);
    ops::Concat(root_.WithOpName("longer"), {sum, sum}, 0);
  }

  absl::StatusOr<Stream> Create(const std::vector<StreamState>& states = {{"sum", "new_sum"},
                                                                          {"last", "x"}}) const {
    return Stream::Create(Session(root_), {{"x", {2}}}, {"new_sum", "last"}, states);
  }

  static std::vector<Tensor> Step(Stream& stream, float a, float b) {
    return stream.Step({Pair(a, b)}).value();
  }

  const Scope root_ = Scope::NewRootScope();
};

TEST_F(StreamTest, CarriesStatesFromZerosUntilReset) {
  Stream stream = Create().value();
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Step(stream, 1, 2), (std::vector{Pair(1, 2), Pair(0, 0)}));
    EXPECT_EQ(Step(stream, 3, 4), (std::vector{Pair(4, 6), Pair(1, 2)}));
    EXPECT_EQ(Step(stream, 5, 6), (std::vector{Pair(9, 12), Pair(3, 4)}));
    EXPECT_EQ(stream.states()[0], Pair(9, 12));
    stream.Reset();
  }
}

TEST_F(StreamTest, EachStreamStartsFromACopyOfTheInitialStates) {
  Tensor initial = Pair(10, 20).Clone();
  Stream first = Create({{"sum", "new_sum", initial}, {"last", "x"}}).value();
  initial.mutable_values<float>()[0] = -1;
  EXPECT_EQ(Step(first, 1, 1)[0], Pair(11, 21));
  Stream second = first.NewStream().value();
  EXPECT_EQ(Step(second, 2, 2)[0], Pair(12, 22));
  EXPECT_EQ(Step(first, 1, 1)[0], Pair(12, 22));
  first.Reset();
  EXPECT_EQ(first.states()[0], Pair(10, 20));
}

TEST_F(StreamTest, AFailedStepLosesNoState) {
  Stream stream = Create().value();
  Step(stream, 1, 2);
  EXPECT_FALSE(stream.Step({Pair(5, -1)}).ok());
  EXPECT_FALSE(stream.Step({Tensor::Scalar(1.0F)}).ok());
  EXPECT_FALSE(stream.Step({}).ok());
  const std::atomic<bool> cancelled = true;
  Tensor outputs[2];
  EXPECT_EQ(stream.Step({Pair(5, 5)}, outputs, {.cancelled = &cancelled}).code(),
            absl::StatusCode::kCancelled);
  EXPECT_EQ(Step(stream, 3, 4), (std::vector{Pair(4, 6), Pair(1, 2)}));
}

TEST_F(StreamTest, WritesIntoTheCallersBuffersAndKeepsNone) {
  Stream stream = Create().value();
  const auto samples = std::make_shared<float[]>(2, 7.0F);
  float sum[2] = {};
  float last[2] = {};
  Tensor outputs[] = {Tensor::Borrow(sum, {2}), Tensor::Borrow(last, {2})};
  for (int i = 0; i < 2; ++i) {
    const Tensor input =
        Tensor::Wrap(DType::kFloat32, {2}, samples.get(), Tensor::Storage::kReadOnly, samples);
    ASSERT_EQ(stream.Step({input}, outputs), absl::OkStatus());
  }
  EXPECT_EQ(sum[1], 14);
  EXPECT_EQ(last[1], 7);
  EXPECT_EQ(samples.use_count(), 1);
}

TEST_F(StreamTest, RefusesStatesThatCannotBeCarried) {
  const std::pair<StreamState, std::string> cases[] = {
      {{"sum", "wide"}, "a step turns it into float64[2]"},
      {{"sum", "longer"}, "a step turns it into float32[4]"},
      {{"sum", "new_sum", Tensor::Scalar(1.0F)}, "the initial state 'sum' must be float32[2]"},
      {{"x", "new_sum"}, "needs an initial value"},
      {{"last", "new_sum"}, "'last'"},
      {{"nothing", "new_sum"}, "nothing"},
  };
  for (const auto& [state, message] : cases) {
    const absl::Status status = Create({state, {"last", "x"}}).status();
    EXPECT_NE(status.message().find(message), std::string::npos) << status;
  }
}

}  // namespace
}  // namespace phasor
