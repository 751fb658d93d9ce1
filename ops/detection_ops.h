// The ops of object detectors: cutting boxes out of images, and choosing among boxes.
//
//   auto kept = ops::NonMaxSuppression(scope, boxes, scores, 100, 0.5);
//   auto crops = ops::CropAndResize(scope, images, chosen_boxes, items, {14, 14});

#ifndef PHASOR_OPS_DETECTION_OPS_H_
#define PHASOR_OPS_DETECTION_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/conv_ops.h"
#include "phasor/ops/op.h"

namespace phasor::ops {

// Resamples boxes of [batch, height, width, channels] to `crop_size`, as float32. Each row of
// `boxes` is (y1, x1, y2, x2), from 0 to 1, within the item that `box_indices` names, as in Gather.
class CropAndResize : public Op<CropAndResize> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // "bilinear" (the default) or "nearest".
    Attrs Method(const std::string& method) const { return With("method", method); }
    Attrs ExtrapolationValue(double value) const { return With("extrapolation_value", value); }
  };
  static Attrs Method(const std::string& method) { return Attrs().Method(method); }
  static Attrs ExtrapolationValue(double value) { return Attrs().ExtrapolationValue(value); }

  using Op::Op;
  CropAndResize(Site site, const Input& image, const Input& boxes, const Input& box_indices,
                const Input& crop_size, const Attrs& attrs = {})
      : Op(Build(site, "CropAndResize", {image, boxes, box_indices, crop_size}, attrs)) {}
};

// Divides boxes into `size` bins, and pools a grid of bilinear samples in each, as ONNX does. Each
// row of `boxes` is (x1, y1, x2, y2), in elements over the scale.
class RoiAlign : public Op<RoiAlign> {
 public:
  struct Attrs : LayoutAttrs<Attrs> {
    // "avg" (the default), or "max": the largest of the samples' weighted neighbours.
    Attrs Mode(const std::string& mode) const { return With("mode", mode); }
    Attrs SpatialScale(double scale) const { return With("spatial_scale", scale); }
    // Samples along each side of a bin. 0, the default, is one for each element that it spans.
    Attrs SamplingRatio(int64_t samples) const { return With("sampling_ratio", samples); }
    // If false, the boxes are not shifted by half an element, and are at least one element wide.
    Attrs HalfPixel(bool half) const { return With("half_pixel", half); }
  };

  using Op::Op;
  RoiAlign(Site site, const Input& image, const Input& boxes, const Input& box_indices,
           const Input& size, const Attrs& attrs = {})
      : Op(Build(site, "RoiAlign", {image, boxes, box_indices, size}, attrs)) {}
};

// For each item and class, takes up to `max_per_class` boxes in order of their scores, passing over
// those whose intersection over union with one already taken is above `iou_threshold`. `boxes` is
// [batch, n, 4], with two opposite corners, and `scores` [batch, classes, n]. The result has an
// int64 row of (item, class, box) for each. Each new number of rows costs a plan for what follows.
class NonMaxSuppression : public Op<NonMaxSuppression> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // A box is its centre and then its sizes.
    Attrs Centred(bool centred) const { return With("centred", centred); }
  };

  using Op::Op;
  // Only scores above `score_threshold` count, if it is given.
  NonMaxSuppression(Site site, const Input& boxes, const Input& scores, const Input& max_per_class,
                    const Input& iou_threshold, const Input& score_threshold = std::nullopt,
                    const Attrs& attrs = {})
      : Op(Build(site, "NonMaxSuppression",
                 {boxes, scores, max_per_class, iou_threshold, score_threshold}, attrs)) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_DETECTION_OPS_H_
