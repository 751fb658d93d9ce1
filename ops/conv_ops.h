// Convolutions and pools: ops that slide a window over [batch, spatial..., channels].
//
//   auto y = ops::Conv2D(scope, images, filter, {1, 2, 2, 1}, "SAME");
//   auto z = ops::Conv(scope, audio, filter, bias,
//                      ops::Conv::Attrs().DataFormat("NCHW").FilterFormat("OIHW").Strides({4}));
//   auto pooled = ops::MaxPool(scope, y, {3, 3}, {2, 2}, "VALID");
//
// A list of sizes, strides or dilations has an entry for each spatial axis or, as in TensorFlow,
// for every axis of the input. An empty one means ones. The padding is one of:
//
//   VALID       none
//   SAME        enough for ceil(size / stride) windows, with the odd element at the end
//   SAME_LOWER  likewise, with the odd element at the start
//   EXPLICIT    as ExplicitPaddings says: before and after, for one axis after another

#ifndef PHASOR_OPS_CONV_OPS_H_
#define PHASOR_OPS_CONV_OPS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "phasor/ops/op.h"

namespace phasor::ops {

template <typename Self>
struct LayoutAttrs : AttrsOf<Self> {
  // "NHWC" (the default) puts channels last and "NCHW" second, with any number of spatial axes.
  Self DataFormat(const std::string& format) const { return this->With("data_format", format); }
};

template <typename Self>
struct WindowAttrs : LayoutAttrs<Self> {
  Self Strides(const std::vector<int64_t>& strides) const { return this->With("strides", strides); }
  Self Dilations(const std::vector<int64_t>& steps) const { return this->With("dilations", steps); }
  Self Padding(const std::string& padding) const { return this->With("padding", padding); }
  Self ExplicitPaddings(const std::vector<int64_t>& amounts) const {
    return this->With("explicit_paddings", amounts).Padding("EXPLICIT");
  }
};

struct ConvAttrs : WindowAttrs<ConvAttrs> {
  // "HWIO" (the default) is [spatial..., channels / groups, filters], and "OIHW" is
  // [filters, channels / groups, spatial...].
  ConvAttrs FilterFormat(const std::string& format) const { return With("filter_format", format); }
  // By default, as many as the shapes imply.
  ConvAttrs Groups(int64_t groups) const { return With("groups", groups); }
  // For ConvTranspose: how much to add to the end of each axis of the result.
  ConvAttrs OutputPadding(const std::vector<int64_t>& amounts) const {
    return With("output_padding", amounts);
  }
};

// Correlates 1 to 3 spatial axes with a filter, real or complex, and adds a bias for each filter.
// Integers fail the run if their sums may pass 2^53.
class Conv : public Op<Conv> {
 public:
  using Attrs = ConvAttrs;

  using Op::Op;
  Conv(Site site, const Input& input, const Input& filter, const Input& bias = std::nullopt,
       const Attrs& attrs = {})
      : Op(Build(site, "Conv", {input, filter, bias}, attrs)) {}
};

// TensorFlow's way to write a convolution.
template <OpName kName>
class StridedConvOp : public Op<StridedConvOp<kName>> {
 public:
  using Attrs = ConvAttrs;
  static Attrs DataFormat(const std::string& format) { return Attrs().DataFormat(format); }
  static Attrs Dilations(const std::vector<int64_t>& steps) { return Attrs().Dilations(steps); }
  static Attrs ExplicitPaddings(const std::vector<int64_t>& amounts) {
    return Attrs().ExplicitPaddings(amounts);
  }

  using Op<StridedConvOp>::Op;
  StridedConvOp(Site site, const Input& input, const Input& filter,
                const std::vector<int64_t>& strides, const std::string& padding,
                const Attrs& attrs = {})
      : Op<StridedConvOp>(
            Build(site, kName.text, {input, filter}, attrs.Strides(strides).Padding(padding))) {}
};

using Conv2D = StridedConvOp<"Conv">;
using Conv3D = StridedConvOp<"Conv">;
// Each channel has filters of its own: [spatial..., channels, filters for each].
using DepthwiseConv2dNative = StridedConvOp<"DepthwiseConv">;

// The transpose of the Conv with this filter and these attributes, which makes its input larger:
// `input` has a channel for each of the filters. Padding crops the result, and SAME leaves
// size * stride elements. `output_sizes`, if given, fixes the sizes of the result, and the SAME
// paddings then crop whatever is too much.
class ConvTranspose : public Op<ConvTranspose> {
 public:
  using Attrs = ConvAttrs;

  using Op::Op;
  ConvTranspose(Site site, const Input& input, const Input& filter,
                const Input& bias = std::nullopt, const Input& output_sizes = std::nullopt,
                const Attrs& attrs = {})
      : Op(Build(site, "ConvTranspose", {input, filter, bias, output_sizes}, attrs)) {}
};

// The int32 Conv of two tensors of 8-bit integers, less their zero points. That of the input is a
// scalar; that of the filter may have an element for each filter.
class ConvInteger : public Op<ConvInteger> {
 public:
  using Attrs = ConvAttrs;

  using Op::Op;
  ConvInteger(Site site, const Input& input, const Input& filter,
              const Input& input_zero_point = std::nullopt,
              const Input& filter_zero_point = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "ConvInteger", {input, filter, input_zero_point, filter_zero_point},
                 attrs)) {}
};

// A Conv whose every tap is moved by an offset, and read by linear interpolation. `offsets` has
// the batch and spatial sizes of the result, and its channels are [offset groups, taps, spatial
// axes]. Those of `mask`, which scales each tap, are [offset groups, taps].
class DeformConv : public Op<DeformConv> {
 public:
  using Attrs = ConvAttrs;

  using Op::Op;
  DeformConv(Site site, const Input& input, const Input& filter, const Input& bias,
             const Input& offsets, const Input& mask = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "DeformConv", {input, filter, bias, offsets, mask}, attrs)) {}
};

struct PoolAttrs : WindowAttrs<PoolAttrs> {
  // Keeps a last window that runs over the end, if it starts before the end of the input.
  PoolAttrs CeilMode(bool ceil) const { return With("ceil_mode", ceil); }
  // For AvgPool: padding counts as zeros. By default it does not count.
  PoolAttrs CountIncludePad(bool count) const { return With("count_include_pad", count); }
  // For LpPool: the order of the norm, 2 by default.
  PoolAttrs P(double p) const { return With("p", p); }
  // For MaxPoolWithArgmax: whether indices run on through the batch, or start again in each item.
  PoolAttrs IncludeBatchInIndex(bool include) const {
    return With("include_batch_in_index", include);
  }
  // For MaxPoolWithArgmax: counts the spatial axes with the first one fastest.
  PoolAttrs ColumnMajor(bool column_major) const { return With("column_major", column_major); }
};

template <OpName kName>
class PoolOp : public Op<PoolOp<kName>> {
 public:
  using Attrs = PoolAttrs;
  static Attrs DataFormat(const std::string& format) { return Attrs().DataFormat(format); }
  static Attrs ExplicitPaddings(const std::vector<int64_t>& amounts) {
    return Attrs().ExplicitPaddings(amounts);
  }

  using Op<PoolOp>::Op;
  PoolOp(Site site, const Input& input, const std::vector<int64_t>& ksize, Attrs attrs = {})
      : Op<PoolOp>(Build(site, kName.text, {input}, attrs.Set("ksize", ksize))) {}
  PoolOp(Site site, const Input& input, const std::vector<int64_t>& ksize,
         const std::vector<int64_t>& strides, const std::string& padding, const Attrs& attrs = {})
      : PoolOp(site, input, ksize, attrs.Strides(strides).Padding(padding)) {}
};

using MaxPool = PoolOp<"MaxPool">;  // NaN wins, and padding never does
using AvgPool = PoolOp<"AvgPool">;
using LpPool = PoolOp<"LpPool">;
// The second result is the int64 index of each window's first maximum in the flattened input.
using MaxPoolWithArgmax = PoolOp<"MaxPoolWithArgmax">;
// Each window in the place of the channels, as [places..., channels]. Padding is zeros.
using ExtractImagePatches = PoolOp<"ExtractImagePatches">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CONV_OPS_H_
