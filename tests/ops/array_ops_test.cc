// Known values and errors of the structural ops. numpy_test.cc has random cases.

#include <cmath>
#include <cstdint>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

// A scope keeps its first error, so each case has its own.
Scope New() { return Scope::NewRootScope(); }
Tensor Ints(DimSpan values) { return Tensor::Of<int64_t>({std::ssize(values)}, values); }
Tensor Matrix() { return Tensor::Of<int32_t>({2, 3}, {1, 2, 3, 4, 5, 6}); }

TEST(ShapeOps, GiveKnownValues) {
  EXPECT_TRUE(Near(Evaluate(Size(New(), Matrix())), 6));
  EXPECT_TRUE(Near(Evaluate(Rank(New(), Matrix())), 2));
  EXPECT_TRUE(Near(Evaluate(OnesLike(New(), {0.5, 2.0})), {1, 1}));
  EXPECT_TRUE(Near(Evaluate(ZerosLike(New(), {NAN})), {0}));
  EXPECT_TRUE(Near(Evaluate(Transpose(New(), Matrix())), {{1, 4}, {2, 5}, {3, 6}}));
  EXPECT_TRUE(Near(Evaluate(ConjugateTranspose(New(), {std::complex(1.0, 2.0)})),
                   {std::complex(1.0, -2.0)}));
  EXPECT_TRUE(Near(Evaluate(Range(New(), 10, 0, -4)), {10, 6, 2}));
  EXPECT_EQ(Range(New(), 0.0, 1.0, 0.1).shape(), TensorShape{10});
  EXPECT_EQ(Range(New(), 0.0F, 0.3F, 0.1F).shape(), TensorShape{3});
  EXPECT_EQ(Range(New(), 0.0F, 0x1p25F, 1.5F).shape(), TensorShape{22369622});
  const Scope scope = New();
  const Output bytes = Range(scope, Const(scope, -100, DType::kInt8), 100);
  EXPECT_TRUE(Near(Evaluate(bytes), Evaluate(Cast(scope, Range(scope, -100, 100), DType::kInt8))));
  EXPECT_EQ(Range(New(), INT64_MIN, INT64_MAX, INT64_MAX).shape(), TensorShape{3});
  EXPECT_EQ(Reshape(New(), Matrix(), {0, 1, -1}, Reshape::ZeroCopies(true)).shape(),
            TensorShape({2, 1, 3}));
  EXPECT_EQ(BroadcastTo(New(), Matrix(), {4, 1, 1}, BroadcastTo::TwoWay(true)).shape(),
            TensorShape({4, 2, 3}));
  EXPECT_EQ(ExpandDims(New(), Matrix(), {-1, 0}).shape(), TensorShape({1, 2, 3, 1}));
}

TEST(ShapeOps, NameWhatIsWrong) {
  EXPECT_TRUE(Fails(Reshape(New(), Matrix(), {4, -1}), "cannot reshape [2,3] to [4,-1]"));
  EXPECT_TRUE(Fails(Reshape(New(), Matrix(), {-1, -1}), "only one size"));
  EXPECT_TRUE(Fails(Transpose(New(), Matrix(), {0, 0}), "repeated"));
  EXPECT_TRUE(Fails(Squeeze(New(), Matrix(), {1}), "has size 3"));
  EXPECT_TRUE(Fails(BroadcastTo(New(), Matrix(), {4, 1, 1}), "cannot broadcast"));
  EXPECT_TRUE(Fails(Range(New(), 0, 1, 0), "delta cannot be 0"));
  const Scope scope = New();
  EXPECT_TRUE(Fails(Size(scope, Fill(scope, {1 << 20, 1 << 20}, 0)), "does not fit int32"));
}

TEST(SliceOps, ClampBoundsWithoutOverflow) {
  const auto slice = [](int64_t begin, int64_t end, int64_t step) {
    return Evaluate(StridedSlice(New(), {1, 2, 3}, {begin}, {end}, {step}));
  };
  EXPECT_TRUE(Near(slice(-1, INT64_MIN, -1), {3, 2, 1}));
  EXPECT_TRUE(Near(slice(INT64_MAX, INT64_MIN, INT64_MIN), {3}));
  EXPECT_TRUE(Near(slice(INT64_MIN, INT64_MAX, INT64_MAX), {1}));
  EXPECT_TRUE(Near(slice(2, 1, 1), {}));
  EXPECT_TRUE(
      Near(Evaluate(SliceAxes(New(), Matrix(), {-1}, {INT64_MIN}, {-1}, {-2})), {{3, 1}, {6, 4}}));
}

TEST(SliceOps, NameWhatIsWrong) {
  EXPECT_TRUE(Fails(StridedSlice(New(), {1, 2}, {0}, {1}, {0}), "stride cannot be 0"));
  EXPECT_TRUE(Fails(StridedSlice(New(), {1, 2}, {2}, {3}, {1}, StridedSlice::ShrinkAxisMask(1)),
                    "index 2 is out of range"));
  EXPECT_TRUE(Fails(Slice(New(), {1, 2}, {1}, {2}), "does not fit"));
  EXPECT_TRUE(Fails(Split(New(), 1, Matrix(), 2), "no 2 equal parts"));
  EXPECT_TRUE(Fails(SplitV(New(), Matrix(), {1, 1}, 1, 2), "add up to 3"));
  EXPECT_TRUE(Fails(Unstack(New(), Matrix(), INT64_MAX), "num must be from 1"));
}

TEST(SliceOps, Split) {
  EXPECT_TRUE(Near(Evaluate(Split(New(), 0, {1, 2, 3, 4, 5}, 3, Split::Uneven(true))[2]), {5}));
  EXPECT_TRUE(Near(Evaluate(SplitV(New(), Matrix(), {1, -1}, -1, 2)[1]), {{2, 3}, {5, 6}}));
  EXPECT_TRUE(Near(Evaluate(Unstack(New(), Matrix(), 3, Unstack::Axis(1))[2]), {3, 6}));
}

TEST(RunTimeOperands, OffsetsAndShiftsShareOnePlan) {
  const Scope scope = New();
  const Output amount = Placeholder(scope, DType::kInt64, {1});
  const Output slice = Slice(scope, {1, 2, 3, 4}, amount, {2});
  const Output roll = Roll(scope, {1, 2, 3, 4}, amount, 0);
  absl::StatusOr<Callable> both = Session(scope).Prepare({{amount, {1}}}, {slice, roll});
  ASSERT_TRUE(both.ok()) << both.status();
  Tensor results[2];
  ASSERT_TRUE(both->Run({Ints({1})}, absl::MakeSpan(results)).ok());
  EXPECT_TRUE(Near(results[0], {2, 3}));
  EXPECT_TRUE(Near(results[1], {4, 1, 2, 3}));
  ASSERT_TRUE(both->Run({Ints({2})}, absl::MakeSpan(results)).ok());
  EXPECT_TRUE(Near(results[0], {3, 4}));

  EXPECT_TRUE(Near(Evaluate(roll, {{amount, Ints({INT64_MIN + 3})}}), {2, 3, 4, 1}));
  EXPECT_TRUE(Fails(slice, "does not fit", {{amount, Ints({3})}}));
  EXPECT_TRUE(Fails(slice, "does not fit", {{amount, Ints({-1})}}));
}

TEST(AssemblyOps, PadCropsFirstAndTakesAxes) {
  EXPECT_TRUE(
      Near(Evaluate(Pad(New(), {1, 2, 3, 4}, {{-1, 3}}, Pad::Mode("wrap"))), {2, 3, 4, 2, 3, 4}));
  EXPECT_TRUE(Near(Evaluate(Pad(New(), Matrix(), {{1, -2}}, 9, {-1})), {{9, 1}, {9, 4}}));
  EXPECT_TRUE(Fails(Pad(New(), {}, {{1, 0}}, Pad::Mode("edge")), "empty axis"));
  EXPECT_TRUE(Fails(Pad(New(), {1}, {{1, 0}}, Pad::Mode("mirror")), "mode must be one of"));
  EXPECT_TRUE(Fails(Pad(New(), Matrix(), {1, 1, 1, 1}), "shape [2,2]"));
}

TEST(AssemblyOps, ZerosArePaddedEvenBeforeAMaximum) {
  const Scope scope = New();
  const Output pairs = Frame(scope, Pad(scope, {-3.0F, -4.0F}, {{1, 1}}), 2, 2);
  EXPECT_TRUE(Near(Evaluate(Max(scope, pairs, {1})), {0, 0}));
}

TEST(IndexOps, RefuseAnIndexOutOfRangeOnAnyAxis) {
  // Each of these would land inside the flattened tensor.
  for (const Output& output : std::initializer_list<Output>{
           GatherND(New(), Matrix(), {{0, 3}}),
           GatherND(New(), Matrix(), {{1, -4}}),
           GatherElements(New(), Matrix(), {{3}, {0}}, 1),
           Gather(New(), Matrix(), {3, 0}, 1, Gather::BatchDims(1)),
           TensorScatter(New(), Matrix(), {{0, 3}}, {7}),
           ScatterElements(New(), Matrix(), {{3}}, {{7}}, 1),
           Gather(New(), Matrix(), UINT64_MAX),
           OneHot(New(), {3}, 3),
       }) {
    EXPECT_TRUE(Fails(output, "out of range")) << output;
  }
}

TEST(IndexOps, GiveKnownValues) {
  EXPECT_TRUE(Near(Evaluate(Gather(New(), Matrix(), {{2, 0}, {-2, 1}}, 1, Gather::BatchDims(1))),
                   {{3, 1}, {5, 5}}));
  EXPECT_TRUE(Near(
      Evaluate(GatherND(New(), Matrix(), Ints({2, 0}).Reshaped({2, 1}), GatherND::BatchDims(1))),
      {3, 4}));
  EXPECT_TRUE(Near(Evaluate(TensorScatter(New(), Matrix(), {{0, 1}, {0, 1}}, {7, 8})),
                   {{1, 8, 3}, {4, 5, 6}}));
  EXPECT_TRUE(Near(Evaluate(ScatterElements(New(), Matrix(), {{2, 2}}, {{7, 8}}, 1,
                                            ScatterElements::Reduction("mul"))),
                   {{1, 2, 168}, {4, 5, 6}}));
  EXPECT_TRUE(Near(
      Evaluate(OneHot(New(), {1, -1, 2}, 2, 1, 0, OneHot::CheckRange(false).WrapNegative(false))),
      {{0, 1}, {0, 0}, {0, 0}}));
  EXPECT_TRUE(Near(Evaluate(MatrixBandPart(New(), Matrix(), -1, 1)), {{1, 2, 0}, {4, 5, 6}}));
  EXPECT_TRUE(Near(Evaluate(Triu(New(), Matrix(), 1)), {{0, 2, 3}, {0, 0, 6}}));
  EXPECT_TRUE(Near(Evaluate(Tril(New(), Matrix(), -1)), {{0, 0, 0}, {4, 0, 0}}));
  EXPECT_TRUE(Near(Evaluate(Sort(New(), {NAN, 2.0F, -INFINITY})), {-INFINITY, 2.0F, NAN}));
  EXPECT_TRUE(Near(Evaluate(TopK(New(), {3, 1, 1, 2}, 2, TopK::Largest(false)).indices()), {1, 2}));
}

TEST(IndexOps, SizesFollowTheData) {
  const Scope scope = New();
  const Output x = Placeholder(scope, DType::kInt64, {-1});
  const Output places = Reshape(scope, Where(scope, x), {-1});
  EXPECT_TRUE(Near(Evaluate(places, {{x, Ints({0, 5, 0, 7})}}), {1, 3}));
  EXPECT_TRUE(Near(Evaluate(places, {{x, Ints({0, 0})}}), {}));

  const Unique unique(scope, x);
  const Feed feed = {x, Ints({7, 3, 7, 5, 3, 7})};
  EXPECT_TRUE(Near(Evaluate(unique.values(), {feed}), {7, 3, 5}));
  EXPECT_TRUE(Near(Evaluate(unique.inverse(), {feed}), {0, 1, 0, 2, 1, 0}));
  EXPECT_TRUE(Near(Evaluate(unique.counts(), {feed}), {3, 2, 1}));
  EXPECT_TRUE(Near(Evaluate(unique.first_indices(), {feed}), {0, 1, 3}));
  EXPECT_TRUE(Near(Evaluate(Unique(scope, x, Unique::Sorted(true)), {feed}), {3, 5, 7}));
  EXPECT_TRUE(Near(Evaluate(unique.counts(), {{x, Ints({})}}), {}));
}

TEST(ShapeRules, KeepWhatIsKnown) {
  const Scope scope = New();
  const Output x = Placeholder(scope, DType::kFloat32, {-1, 6, 8});
  const Output two = Placeholder(scope, DType::kInt64, {2});
  EXPECT_EQ(Reshape(scope, x, two).shape(), TensorShape({-1, -1}));
  EXPECT_EQ(Transpose(scope, x, {2, 0, 1}).shape(), TensorShape({8, -1, 6}));
  EXPECT_EQ(Concat(scope, {x, x}, 1).shape(), TensorShape({-1, 12, 8}));
  EXPECT_EQ(SliceAxes(scope, x, two, two, {0, 1}).shape(), TensorShape({-1, -1, 8}));
  EXPECT_EQ(Gather(scope, x, two, -1).shape(), TensorShape({-1, 6, 2}));
  EXPECT_EQ(Pad(scope, x, {{1, 1}, {1, 1}, {0, -1}}).shape(), TensorShape({-1, 8, 7}));
  EXPECT_EQ(RFFT2D(scope, x).shape(), TensorShape({-1, 6, 5}));
  EXPECT_EQ(FFTND(scope, x, two).shape(), TensorShape({-1, -1, -1}));
  EXPECT_EQ(STFT(scope, x, 4).shape(), TensorShape({-1, 6, 9, 3}));
}

}  // namespace
}  // namespace phasor::testing
