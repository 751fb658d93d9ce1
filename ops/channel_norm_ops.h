// Normalisations of [batch, spatial..., channels], or of another DataFormat. `scale` and `offset`
// have an element for each channel, and either may be left out.
//
//   auto y = ops::BatchNorm(scope, x, scale, offset, mean, variance,
//                           ops::BatchNorm::Attrs().Epsilon(1e-3).DataFormat("NCHW"));
//   auto z = ops::GroupNorm(scope, x, 32, scale, offset);

#ifndef PHASOR_OPS_CHANNEL_NORM_OPS_H_
#define PHASOR_OPS_CHANNEL_NORM_OPS_H_

#include <cstdint>
#include <optional>

#include "phasor/ops/conv_ops.h"
#include "phasor/ops/op.h"

namespace phasor::ops {

struct ChannelNormAttrs : LayoutAttrs<ChannelNormAttrs> {
  // Added to the variance. 1e-5 by default.
  ChannelNormAttrs Epsilon(double epsilon) const { return With("epsilon", epsilon); }
};

// (x - mean) / sqrt(variance + epsilon) * scale + offset. Without a mean and a variance, it takes
// those of each channel over this batch. Parameters of a higher rank broadcast to x as they are.
class BatchNorm : public Op<BatchNorm> {
 public:
  using Attrs = ChannelNormAttrs;

  using Op::Op;
  BatchNorm(Site site, const Input& x, const Input& scale, const Input& offset,
            const Input& mean = std::nullopt, const Input& variance = std::nullopt,
            const Attrs& attrs = {})
      : Op(Build(site, "BatchNorm", {x, scale, offset, mean, variance}, attrs)) {}
};

// The same, with the mean and variance of each channel of each item.
class InstanceNorm : public Op<InstanceNorm> {
 public:
  using Attrs = ChannelNormAttrs;

  using Op::Op;
  InstanceNorm(Site site, const Input& x, const Input& scale = std::nullopt,
               const Input& offset = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "InstanceNorm", {x, scale, offset}, attrs)) {}
};

// The same, over each group of neighbouring channels. `scale` and `offset` may instead have an
// element for each group.
class GroupNorm : public Op<GroupNorm> {
 public:
  using Attrs = ChannelNormAttrs;

  using Op::Op;
  GroupNorm(Site site, const Input& x, int64_t groups, const Input& scale = std::nullopt,
            const Input& offset = std::nullopt, Attrs attrs = {})
      : Op(Build(site, "GroupNorm", {x, scale, offset}, attrs.Set("groups", groups))) {}
};

// Local response normalisation: x / (bias + alpha * s) ^ beta, where s is the sum of squares over
// a window of channels. As in TensorFlow, the defaults are a radius of 5, then 1, 1 and 0.5.
class LRN : public Op<LRN> {
 public:
  struct Attrs : LayoutAttrs<Attrs> {
    // An even window has its odd channel after the centre.
    Attrs Size(int64_t size) const { return With("size", size); }
    Attrs DepthRadius(int radius) const { return Size(2 * int64_t{radius} + 1); }
    Attrs Bias(double bias) const { return With("bias", bias); }
    Attrs Alpha(double alpha) const { return With("alpha", alpha); }
    Attrs Beta(double beta) const { return With("beta", beta); }
  };
  static Attrs DepthRadius(int radius) { return Attrs().DepthRadius(radius); }
  static Attrs Bias(double bias) { return Attrs().Bias(bias); }
  static Attrs Alpha(double alpha) { return Attrs().Alpha(alpha); }
  static Attrs Beta(double beta) { return Attrs().Beta(beta); }

  using Op::Op;
  LRN(Site site, const Input& x, const Attrs& attrs = {}) : Op(Build(site, "LRN", {x}, attrs)) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CHANNEL_NORM_OPS_H_
