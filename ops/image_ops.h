// Resampling, and moves between the spatial axes and the others.
//
//   auto half = ops::ResizeBilinear(scope, images, {112, 112},
//                                   ops::ResizeBilinear::HalfPixelCenters(true));
//   auto twice = ops::Resize(scope, x, std::nullopt, {2.0, 2.0}, std::nullopt,
//                            ops::Resize::Attrs().Mode("cubic").Axes({2, 3}));
//   auto shuffled = ops::DepthToSpace(scope, features, 2);

#ifndef PHASOR_OPS_IMAGE_OPS_H_
#define PHASOR_OPS_IMAGE_OPS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "phasor/ops/conv_ops.h"
#include "phasor/ops/op.h"

namespace phasor::ops {

// Resamples any axes, as ONNX's Resize does. One of `sizes` and `scales` has an entry for each of
// them, and the other is left out or empty. `roi` is for "tf_crop_and_resize": the starts and then
// the ends, from 0 to 1. Interpolated integers are rounded.
class Resize : public Op<Resize> {
 public:
  // Of each list of names, the first is the default.
  struct Attrs : AttrsOf<Attrs> {
    // All of them by default.
    Attrs Axes(const std::vector<int64_t>& axes) const { return With("axes", axes); }
    // nearest, linear, cubic
    Attrs Mode(const std::string& mode) const { return With("mode", mode); }
    // half_pixel, half_pixel_symmetric, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric,
    // align_corners, tf_crop_and_resize
    Attrs Coordinates(const std::string& rule) const { return With("coordinates", rule); }
    // round_prefer_floor, round_prefer_ceil, floor, ceil
    Attrs NearestMode(const std::string& mode) const { return With("nearest_mode", mode); }
    // stretch, not_larger, not_smaller: the last two keep the aspect ratio
    Attrs AspectPolicy(const std::string& policy) const { return With("aspect_policy", policy); }
    // -0.75 by default.
    Attrs CubicCoefficient(double a) const { return With("cubic_coefficient", a); }
    // Gives no weight to places outside the input, which otherwise repeat its edge.
    Attrs ExcludeOutside(bool exclude) const { return With("exclude_outside", exclude); }
    // Widens the filter of an axis that shrinks.
    Attrs Antialias(bool antialias) const { return With("antialias", antialias); }
    // For where `roi` leaves the input.
    Attrs ExtrapolationValue(double value) const { return With("extrapolation_value", value); }
  };

  using Op::Op;
  Resize(Site site, const Input& input, const Input& sizes, const Input& scales = std::nullopt,
         const Input& roi = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "Resize", {input, sizes, scales, roi}, attrs)) {}
};

struct ResizeImagesAttrs {
  ResizeImagesAttrs AlignCorners(bool align) const { return {align, half_pixel_centers}; }
  ResizeImagesAttrs HalfPixelCenters(bool half) const { return {align_corners, half}; }

  bool align_corners = false;
  bool half_pixel_centers = false;
};

// The Resize that TensorFlow means, of [batch, height, width, channels] to `size`. All modes but
// nearest give float32.
Output ResizeImages(Site site, const Input& images, const Input& size, const std::string& mode,
                    ResizeImagesAttrs attrs);

template <OpName kMode>
class ResizeImagesOp : public Op<ResizeImagesOp<kMode>> {
 public:
  using Attrs = ResizeImagesAttrs;
  static Attrs AlignCorners(bool align) { return Attrs().AlignCorners(align); }
  static Attrs HalfPixelCenters(bool half) { return Attrs().HalfPixelCenters(half); }

  using Op<ResizeImagesOp>::Op;
  ResizeImagesOp(Site site, const Input& images, const Input& size, Attrs attrs = {})
      : Op<ResizeImagesOp>(ResizeImages(site, images, size, kMode.text, attrs)) {}
};

using ResizeNearestNeighbor = ResizeImagesOp<"nearest">;
using ResizeBilinear = ResizeImagesOp<"linear">;
using ResizeBicubic = ResizeImagesOp<"cubic">;

// Samples `input` at the points of `grid`, [batch, spatial..., coordinates]. Those run from -1 to
// 1, and the first is along the last spatial axis: (x, y).
class GridSample : public Op<GridSample> {
 public:
  struct Attrs : LayoutAttrs<Attrs> {
    // "linear" (the default), "nearest" or "cubic".
    Attrs Mode(const std::string& mode) const { return With("mode", mode); }
    // What lies outside: "zeros" (the default), "border" or "reflection".
    Attrs PaddingMode(const std::string& mode) const { return With("padding_mode", mode); }
    // -1 and 1 are the centres of the outermost elements, and not their outer edges.
    Attrs AlignCorners(bool align) const { return With("align_corners", align); }
  };

  using Op::Op;
  GridSample(Site site, const Input& input, const Input& grid, const Attrs& attrs = {})
      : Op(Build(site, "GridSample", {input, grid}, attrs)) {}
};

// Trades channels for blocks of `block_size` along each spatial axis.
template <OpName kName>
class DepthSpaceOp : public Op<DepthSpaceOp<kName>> {
 public:
  struct Attrs : LayoutAttrs<Attrs> {
    // The order within the deep tensor's channels: "DCR" (the default) has the place in the block
    // outermost, and "CRD", PyTorch's pixel shuffle, innermost.
    Attrs Mode(const std::string& mode) const { return this->With("mode", mode); }
  };
  static Attrs DataFormat(const std::string& format) { return Attrs().DataFormat(format); }

  using Op<DepthSpaceOp>::Op;
  DepthSpaceOp(Site site, const Input& input, int64_t block_size, Attrs attrs = {})
      : Op<DepthSpaceOp>(Build(site, kName.text, {input}, attrs.Set("block_size", block_size))) {}
};

using DepthToSpace = DepthSpaceOp<"DepthToSpace">;
using SpaceToDepth = DepthSpaceOp<"SpaceToDepth">;

// Trade the batch for blocks along the M axes after it. The amounts are [M, 2].
using SpaceToBatchND = TernaryOp<"SpaceToBatchND">;  // (input, block_shape, paddings)
using BatchToSpaceND = TernaryOp<"BatchToSpaceND">;  // (input, block_shape, crops)

}  // namespace phasor::ops

#endif  // PHASOR_OPS_IMAGE_OPS_H_
