// Values with six decimals are PyTorch's, in float64.

#include <cmath>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/ops.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using std::nullopt;

class LayerTest : public ::testing::Test {
 protected:
  // sin 1, sin 2, ... in these sizes.
  Output Waves(const Dims& dims) const {
    return ops::Reshape(s_, ops::Sin(s_, ops::Range(s_, 1.0F, NumElements(dims) + 1)), dims);
  }

  // Of 2 inputs and 2 hidden units.
  ops::RecurrentInputs Recurrent(int64_t directions, int64_t gates, const Output& x) const {
    const Output w = Waves({directions, 2 * gates, 2});
    return {.x = x, .w = w, .r = w * 0.5, .bias = Waves({directions, 4 * gates})};
  }

  ::testing::AssertionResult Gives(const Output& y, const Input& elements) const {
    return Near(Evaluate(ops::Reshape(s_, y, {-1})), elements, 1e-5);
  }

  const Scope s_ = Scope::NewRootScope();
};

TEST_F(LayerTest, RecurrentLayersMatchPyTorch) {
  const Output x = Waves({3, 1, 2});
  const auto both = ops::RecurrentAttrs().Direction("bidirectional");
  EXPECT_TRUE(Gives(ops::RNN(s_, Recurrent(2, 1, x), both),
                    {0.987071, -0.394329, -0.823561, 0.969880, 0.571128, 0.746066, -0.451947,
                     0.154319, 0.462985, -0.013379, 0.601613, -0.194009}));
  EXPECT_TRUE(Gives(ops::GRU(s_, Recurrent(2, 3, x), both.LinearBeforeReset(true)),
                    {-0.041437, -0.200078, -0.755072, -0.157058, -0.275770, -0.190506, -0.757643,
                     -0.038318, -0.581251, -0.091057, -0.520994, 0.002477}));
  const ops::LSTM lstm(s_, Recurrent(2, 4, x), both);
  EXPECT_TRUE(Gives(lstm[0], {0.093480, 0.176524, -0.200643, -0.116441, 0.209776, 0.090595,
                              -0.181246, -0.201101, 0.283704, 0.072766, -0.094667, -0.043932}));
  EXPECT_TRUE(Gives(lstm[1], {0.283704, 0.072766, -0.200643, -0.116441}));
}

TEST_F(LayerTest, StreamingGivesWhatTheWholeSequenceDoes) {
  const ops::Split frames(s_, 0, Waves({3, 2, 2}), 3);
  ops::RecurrentInputs step = Recurrent(1, 4, frames[0]);
  Output c;
  for (const Output& frame : frames.outputs()) {
    step.x = frame;
    const ops::LSTM lstm(s_, step);
    step.initial_h = lstm[1];
    step.initial_c = c = lstm[2];
  }
  EXPECT_TRUE(Near(Evaluate(c), Evaluate(ops::LSTM(s_, Recurrent(1, 4, Waves({3, 2, 2})))[2])));
}

TEST_F(LayerTest, ShortSequencesAreReversedFromTheirOwnEnd) {
  const auto attrs = ops::RecurrentAttrs().Direction("bidirectional").BatchFirst(true);
  ops::RecurrentInputs padded = Recurrent(2, 3, Waves({1, 4, 2}));
  padded.lengths = {2};
  const ops::GRU all(s_, padded, attrs);
  const ops::GRU head(s_, Recurrent(2, 3, Waves({1, 2, 2})), attrs);
  EXPECT_TRUE(Near(Evaluate(all), Evaluate(ops::Pad(s_, head, {{0, 2}}, nullopt, {1}))));
  EXPECT_TRUE(Near(Evaluate(all[1]), Evaluate(head[1])));
  padded.lengths = {5};
  EXPECT_TRUE(Fails(ops::GRU(s_, padded, attrs), "past the sequence"));
}

TEST_F(LayerTest, EachDirectionMayHaveItsOwnActivation) {
  const Output ones = ops::Fill(s_, {2, 1, 1}, 1.0F);
  const ops::RNN y(s_, {.x = {{{-4}}, {{1}}}, .w = ones, .r = ones},
                   ops::RecurrentAttrs()
                       .Direction("bidirectional")
                       .Activations("LeakyRelu Affine")
                       .Alphas({0.5, 2})
                       .Betas({1})
                       .Clip(3));
  EXPECT_TRUE(Gives(y, {-1.5, -1, -0.25, 3}));
}

TEST_F(LayerTest, ResizesByEachRule) {
  const auto resize = [&](int size, const ops::Resize::Attrs& attrs, const Input& roi = nullopt) {
    return ops::Resize(s_, {0.0F, 6.0F, 12.0F}, {size}, nullopt, roi, attrs);
  };
  const auto linear = ops::Resize::Attrs().Mode("linear");
  EXPECT_TRUE(Gives(resize(6, {}), {0, 0, 6, 6, 12, 12}));
  EXPECT_TRUE(Gives(resize(4, {}), {0, 6, 6, 12}));
  EXPECT_TRUE(Gives(resize(6, ops::Resize::Attrs().NearestMode("floor")), {0, 0, 0, 6, 6, 12}));
  EXPECT_TRUE(Gives(resize(6, linear), {0, 1.5, 4.5, 7.5, 10.5, 12}));
  EXPECT_TRUE(Gives(resize(6, linear.Coordinates("asymmetric")), {0, 3, 6, 9, 12, 12}));
  EXPECT_TRUE(Gives(resize(4, linear.Coordinates("align_corners")), {0, 4, 8, 12}));
  EXPECT_TRUE(Gives(
      resize(3, linear.Coordinates("tf_crop_and_resize").ExtrapolationValue(-1), {0.25, 1.25}),
      {3, 9, -1}));
  EXPECT_TRUE(Gives(ops::Resize(s_, Waves({4}), nullopt, {1.5}, nullopt, linear.Mode("cubic")),
                    {0.835583, 0.947401, 0.820526, 0.330490, -0.379858, -0.834747}));
  EXPECT_TRUE(Gives(ops::Resize(s_, Waves({7}), {3}, nullopt, nullopt,
                                linear.Antialias(true).ExcludeOutside(true)),
                    {0.720464, -0.466997, -0.090595}));
  EXPECT_TRUE(Gives(ops::Resize(s_, {uint8_t{0}, uint8_t{255}}, {4}, nullopt, nullopt, linear),
                    {0, 64, 191, 255}));
}

TEST_F(LayerTest, ResizesAlikeInEitherLayout) {
  const Output x = Waves({2, 3, 4, 8});
  const ops::ResizeBilinear last(s_, x, {5, 3}, ops::ResizeBilinear::HalfPixelCenters(true));
  const ops::Resize first(s_, ops::Transpose(s_, x, {0, 3, 1, 2}), {2, 8, 5, 3}, nullopt, nullopt,
                          ops::Resize::Attrs().Mode("linear"));
  EXPECT_TRUE(Near(Evaluate(ops::Transpose(s_, first, {0, 2, 3, 1})), Evaluate(last)));
}

TEST_F(LayerTest, GridSampleMatchesPyTorch) {
  const auto sample = [&](const std::string& mode, const std::string& padding, bool align) {
    return ops::GridSample(
        s_, Waves({1, 2, 3, 1}), Waves({1, 1, 3, 2}) * 1.7,
        ops::GridSample::Attrs().Mode(mode).PaddingMode(padding).AlignCorners(align));
  };
  EXPECT_TRUE(Gives(sample("linear", "zeros", false), {0, 0.135076, 0}));
  EXPECT_TRUE(Gives(sample("linear", "reflection", false), {-0.349527, 0.632864, 0.828720}));
  EXPECT_TRUE(Gives(sample("nearest", "reflection", true), {-0.279415, 0.909297, 0.909297}));
  EXPECT_TRUE(Gives(sample("cubic", "border", false), {-0.279415, 0.690402, 0.810775}));
  EXPECT_TRUE(Gives(sample("cubic", "reflection", true), {-0.346278, 0.639518, 0.638975}));
}

TEST_F(LayerTest, BoxesAreCutFromARamp) {
  const Output ramp = ops::Reshape(s_, ops::Range(s_, 0.0F, 32), {2, 4, 4, 1});
  EXPECT_TRUE(Gives(ops::RoiAlign(s_, ramp, {{0, 0, 4, 4}, {1, 2, 3, 3}}, {0, 1}, {1, 2}),
                    {6.5, 8.5, 25, 26}));
  EXPECT_TRUE(Gives(ops::CropAndResize(s_, ramp, {{0.5, 1.0, 1.5, 0.0}}, {1}, {2, 2},
                                       ops::CropAndResize::ExtrapolationValue(-1)),
                    {25, 22, -1, -1}));
  EXPECT_TRUE(Fails(ops::CropAndResize(s_, ramp, {{0.0, 0.0, 1.0, 1.0}}, {2}, {1, 1}), "range"));
}

TEST_F(LayerTest, ASuppressedBoxSuppressesNoOther) {
  const ops::Const boxes(s_, {{{0, 0, 1, 4}, {1, 5, 0, 1}, {0, 2, 1, 6}}}, DType::kFloat32);
  const ops::Const scores(s_, {{{3, 2, 1}, {0, 9, 0}}}, DType::kFloat32);
  EXPECT_TRUE(Near(Evaluate(ops::NonMaxSuppression(s_, boxes, scores, INT64_MAX, 0.5)),
                   {{0, 0, 0}, {0, 0, 2}, {0, 1, 1}}));
  EXPECT_TRUE(Gives(ops::NonMaxSuppression(s_, boxes, scores, 1, 0.9, 3), {0, 1, 1}));
  EXPECT_EQ(Evaluate(ops::NonMaxSuppression(s_, boxes, scores, 5, 0.5, 9)).dims(), Dims({0, 3}));
}

TEST_F(LayerTest, OffsetsMoveEachGroupsTaps) {
  const ops::DeformConv y(s_, {{{1.0F, 10.0F}, {2.0F, 20.0F}}}, {{{1}, {1}}, {{2}, {2}}}, {100},
                          {{{0.5, 0.0, 1.0, 0.5}}}, {{{1, 1, 1, 3}}});
  EXPECT_TRUE(Gives(y, {100 + 1.5 + 2 * 2 + 20 + 2 * 3 * 10}));
}

TEST_F(LayerTest, PatchesListTheirPlacesAndThenTheirChannels) {
  const Output x = ops::Reshape(s_, ops::Range(s_, 1, 9), {1, 2, 2, 2});
  EXPECT_TRUE(Near(Evaluate(ops::ExtractImagePatches(s_, x, {2, 1}, {2, 1}, "SAME")),
                   {{{{1, 2, 5, 6}, {3, 4, 7, 8}}}}));
}

TEST_F(LayerTest, BlocksMoveToAndFromSpace) {
  const Output x = ops::Reshape(s_, ops::Range(s_, 0, 8), {1, 2, 4});
  const ops::DepthToSpace::Attrs shuffle = ops::DepthToSpace::Attrs().Mode("CRD");
  EXPECT_TRUE(Near(Evaluate(ops::DepthToSpace(s_, x, 2)), {{{0, 1}, {2, 3}, {4, 5}, {6, 7}}}));
  EXPECT_TRUE(Gives(ops::DepthToSpace(s_, x, 2, shuffle), {0, 2, 1, 3, 4, 6, 5, 7}));
  EXPECT_TRUE(Gives(ops::SpaceToDepth(s_, ops::Reshape(s_, x, {1, 1, 2, 4}), 2,
                                      ops::SpaceToDepth::DataFormat("NCHW")),
                    {0, 2, 1, 3, 4, 6, 5, 7}));
  const ops::SpaceToBatchND batched(s_, {{1, 2, 3}, {4, 5, 6}}, {2}, {{1, 0}});
  EXPECT_TRUE(Near(Evaluate(batched), {{0, 2}, {0, 5}, {1, 3}, {4, 6}}));
  EXPECT_TRUE(Gives(ops::BatchToSpaceND(s_, batched, {2}, {{1, 0}}), {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(Fails(ops::DepthToSpace(s_, x, 3), "do not fit"));
}

TEST_F(LayerTest, NormsMatchPyTorch) {
  const auto first = ops::ChannelNormAttrs().DataFormat("NCHW");
  EXPECT_TRUE(
      Gives(ops::GroupNorm(s_, Waves({1, 4, 2}), 2, Waves({4}), Waves({4}), first),
            {1.539979, 1.624930, 0.716228, -0.499053, -0.053528, 0.071141, -1.302864, -1.629891}));
  EXPECT_TRUE(Gives(ops::InstanceNorm(s_, Waves({1, 2, 3}), nullopt, nullopt, first),
                    {0.607165, 0.802486, -1.409651, -0.322047, -1.031465, 1.353512}));
  EXPECT_TRUE(
      Gives(ops::BatchNorm(s_, Waves({2, 2, 2}), nullopt, nullopt, nullopt, nullopt, first),
            {0.908376, 0.994744, -0.176828, -1.539195, -1.384192, -0.518927, 0.605867, 1.110156}));
  EXPECT_TRUE(Gives(ops::LRN(s_, Waves({1, 4}), ops::LRN::DepthRadius(1).Bias(2).Beta(0.75)),
                    {0.326405, 0.351232, 0.056120, -0.370402}));
  EXPECT_TRUE(Gives(ops::BatchNorm(s_, {{5.0F, 5.0F}}, {2, 3}, {10, 20}, {1, 2}, {3, 8},
                                   ops::ChannelNormAttrs().Epsilon(1)),
                    {14, 23}));
}

TEST_F(LayerTest, TheVarianceDoesNotCancel) {
  EXPECT_TRUE(Gives(ops::InstanceNorm(s_, {{{50000.0F}, {50001.0F}, {50002.0F}, {50003.0F}}}),
                    {-1.341635, -0.447212, 0.447212, 1.341635}));
}

TEST_F(LayerTest, AttentionWithAPastContinuesACausalOne) {
  const auto causal = ops::Attention::Attrs().Causal(true);
  const ops::Split q(s_, 2, Waves({1, 4, 2, 2}), 2);
  const ops::Split k(s_, 2, Waves({1, 2, 2, 2}), 2);
  const ops::Split v(s_, 2, Waves({1, 2, 2, 1}), 2);
  EXPECT_TRUE(Gives(
      ops::Attention(s_, {Waves({1, 4, 2, 2}), Waves({1, 2, 2, 2}), Waves({1, 2, 2, 1})}, causal),
      {0.841471, 0.888583, 0.841471, 0.853936, 0.141120, -0.006726, 0.141120, -0.414574}));
  EXPECT_TRUE(Gives(ops::Attention(s_, {q[1], k[1], v[1], nullopt, k[0], v[0]}, causal),
                    {0.888583, 0.853936, -0.006726, -0.414574}));
}

TEST_F(LayerTest, CausalQueriesStandAtTheEndOfTheKeysThatCount) {
  const Output ones = ops::Fill(s_, {1, 1, 2, 1}, 1.0F);
  const Output keys = ops::Fill(s_, {1, 1, 4, 1}, 1.0F);
  const Output values = ops::Reshape(s_, {2.0F, 4.0F, 9.0F, 100.0F}, {1, 1, 4, 1});
  const auto attend = [&](int length) {
    return ops::Attention(s_, {ones, keys, values, nullopt, nullopt, nullopt, Dims{length}},
                          ops::Attention::Attrs().Causal(true));
  };
  EXPECT_TRUE(Gives(attend(3), {3, 5}));
  EXPECT_TRUE(Gives(attend(1), {0, 2}));  // the first query sees no key
}

TEST_F(LayerTest, MaskedKeysGetNoWeightEvenUnderASoftcap) {
  const Output values = ops::Reshape(s_, ops::Range(s_, 0.0F, 42), {1, 42, 1});
  const Output kept = ops::GreaterEqual(s_, ops::Range(s_, 0, 42), 40);
  const auto attrs = ops::Attention::Attrs().QueryHeads(1).KeyHeads(1).Softcap(1);
  for (const Output& mask : OutputList{kept, ops::Select(s_, kept, 0.0F, -INFINITY)}) {
    EXPECT_TRUE(Gives(ops::Attention(s_, {{{{0}}}, values, values, mask}, attrs), {40.5}));
  }
}

TEST_F(LayerTest, AttentionGivesTheTypeOfItsQuery) {
  const Output x = Waves({1, 1, 2, 2});
  const Output values = ops::Cast(s_, x, DType::kFloat64);
  const Output present = ops::Attention(s_, {x, x, values}).operation().output(2);
  EXPECT_TRUE(Near(Evaluate(present), Evaluate(x)));
  const Output turn = ops::Cast(s_, Waves({1}), DType::kComplex64);
  EXPECT_TRUE(Fails(ops::Build(s_, "RotaryEmbedding", {x, turn, turn}), "real floating-point"));
}

TEST_F(LayerTest, RotaryEmbeddingTurnsPairs) {
  const auto turn = [&](const ops::RotaryEmbedding::Attrs& attrs) {
    return ops::RotaryEmbedding(s_, {{{1.0F, 2.0F, 3.0F, 4.0F, 5.0F}}}, {{1, 1}, {0, 1}},
                                {{0, 0}, {1, 0}}, {{1}}, attrs.Heads(1).RotarySize(4));
  };
  EXPECT_TRUE(Gives(turn({}), {-3, 2, 1, 4, 5}));
  EXPECT_TRUE(Gives(turn(ops::RotaryEmbedding::Attrs().Interleaved(true)), {-2, 1, 3, 4, 5}));
}

TEST_F(LayerTest, QuantizesToEvenAndSaturates) {
  EXPECT_TRUE(Gives(ops::QuantizeLinear(s_, {1.0F, 3.0F, -900.0F, 900.0F}, 2, int8_t{1}),
                    {1, 3, -128, 127}));
  EXPECT_TRUE(
      Gives(ops::DequantizeLinear(s_, {{1, 2}, {3, 4}}, {1.0F, 10.0F}, {0, 1}), {1, 10, 3, 30}));
  EXPECT_TRUE(Gives(ops::DequantizeLinear(s_, {{1, 2, 3}}, {{1.0F, 10.0F}}, nullopt,
                                          ops::DequantizeLinear::Attrs().BlockSize(2)),
                    {1, 2, 30}));
  const ops::DynamicQuantizeLinear q(s_, {-10.0F, 0.0F, 500.0F});
  EXPECT_TRUE(Gives(q[0], {0, 5, 255}));
  EXPECT_TRUE(Gives(ops::DequantizeLinear(s_, q[0], q[1], q[2]), {-10, 0, 500}));
  EXPECT_TRUE(Gives(ops::DynamicQuantizeLinear(s_, {0.0F, 0.0F}), {0, 0}));
}

TEST_F(LayerTest, IntegerProductsAreExactAtAnyDepth) {
  const ops::MatMulInteger y(s_, ops::Fill(s_, {2, 1001}, uint8_t{255}),
                             ops::Fill(s_, {1001}, int8_t{-128}), {uint8_t{0}, uint8_t{254}},
                             int8_t{127});
  EXPECT_TRUE(Near(Evaluate(y), {-255 * 255 * 1001, -255 * 1001}));
}

}  // namespace
}  // namespace phasor::testing
