// Resampling, moves between the spatial axes and the channels, and the ops of object detectors.

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

std::string Mode(Call& n) {
  return n.Choice(
      "mode",
      {{"nearest", "nearest"}, {"linear", "linear"}, {"bilinear", "linear"}, {"cubic", "cubic"}});
}

// Upsample, and Resize before opset 11.
Results Upsample(Call& n) {
  const Input scales = n.opset() < 9 ? Input(n.Floats("scales")) : Input(n.in(1));
  const std::string mode = Mode(n);
  const auto resize = [&](const Output& x, const Input& by, const char* rounding) {
    return n.Op("Resize", {x, std::nullopt, by},
                {{"mode", mode}, {"coordinates", "asymmetric"}, {"nearest_mode", rounding}});
  };
  if (mode != "nearest" || n.opset() < 10) return resize(n.in(0), scales, "floor");
  // Opset 10 rounds up along an axis that shrinks.
  const Output shrunk = resize(n.in(0), n.Op("Minimum", {scales, 1}), "ceil");
  return resize(shrunk, n.Op("Maximum", {scales, 1}), "floor");
}

Results Resize(Call& n) {
  if (n.opset() < 11) return Upsample(n);
  return n.Last("Resize", {n.in(0), n.optional(3), n.optional(2), n.optional(1)},
                {{"axes", n.Ints("axes")},
                 {"mode", Mode(n)},
                 {"coordinates", n.String("coordinate_transformation_mode", "half_pixel")},
                 {"nearest_mode", n.String("nearest_mode", "round_prefer_floor")},
                 {"aspect_policy", n.String("keep_aspect_ratio_policy", "stretch")},
                 {"cubic_coefficient", n.Float("cubic_coeff_a", -0.75)},
                 {"exclude_outside", n.Flag("exclude_outside")},
                 {"antialias", n.Flag("antialias")},
                 {"extrapolation_value", n.Float("extrapolation_value", 0)}});
}

Results GridSample(Call& n) {
  const std::string mode = n.Choice("mode", {{"linear", "linear"},
                                             {"bilinear", "linear"},
                                             {"nearest", "nearest"},
                                             {"cubic", "cubic"},
                                             {"bicubic", "cubic"}});
  return n.Last("GridSample", {n.in(0), n.in(1)},
                {{"data_format", "NCHW"},
                 {"mode", mode},
                 {"padding_mode", n.String("padding_mode", "zeros")},
                 {"align_corners", n.Flag("align_corners")}});
}

Results AffineGrid(Call& n) {
  const Output theta = Widen(n, n.in(0));
  const Output sizes = n.Op("SliceAxes", {n.in(1), {2}, {INT64_MAX}});
  const Output extents = CastTo(n, sizes, theta.dtype());
  const Output twice = n.Op("Mul", {CastTo(n, Positions(n, sizes), theta.dtype()), 2});
  const Output from_edge =
      n.Flag("align_corners")
          ? n.Op("Div", {twice, n.Op("Maximum", {n.Op("Sub", {extents, 1}), 1})})
          : n.Op("Div", {n.Op("Add", {twice, 1}), extents});
  // Each row is (x, y, 1) or (x, y, z, 1), where x runs along the last axis.
  const Output points =
      n.Op("Pad", {n.Op("Reverse", {n.Op("Sub", {from_edge, 1}), 1}), {{0, 0}, {0, 1}}, 1});
  const Output grid = n.Op("MatMul", {points, theta}, {{"transpose_b", true}});
  return CastTo(n, ReshapeTo(n, grid, Join(n, {SizeOn(n, theta, 0), sizes, SizeOn(n, theta, 1)})),
                n.in(0).dtype());
}

Results RoiAlign(Call& n) {
  const bool half_pixel =
      n.opset() >= 16 &&
      n.Choice("coordinate_transformation_mode",
               {{"half_pixel", "centres"}, {"output_half_pixel", "corners"}}) == "centres";
  const IntList size = {n.Int("output_height", 1), n.Int("output_width", 1)};
  return n.Last("RoiAlign", {n.in(0), n.in(1), n.in(2), size},
                {{"data_format", "NCHW"},
                 {"mode", n.String("mode", "avg")},
                 {"spatial_scale", n.Float("spatial_scale", 1)},
                 {"sampling_ratio", n.Int("sampling_ratio", 0)},
                 {"half_pixel", half_pixel}});
}

Results NonMaxSuppression(Call& n) {
  return n.Last("NonMaxSuppression",
                {n.in(0), n.in(1), n.has(2) ? n.optional(2) : 0, n.has(3) ? n.optional(3) : 0.0F,
                 n.optional(4)},
                {{"centred", n.Flag("center_point_box")}});
}

Results Shuffle(Call& n, std::string_view op) {
  return n.Last(op, {n.in(0)},
                {{"data_format", "NCHW"},
                 {"block_size", n.Int("blocksize")},
                 {"mode", n.String("mode", "DCR")}});
}

}  // namespace

Rules ImageRules() {
  return {
      {"AffineGrid", AffineGrid},
      {"DepthToSpace", [](Call& n) { return Shuffle(n, "DepthToSpace"); }},
      {"GridSample", GridSample},
      {"NonMaxSuppression", NonMaxSuppression},
      {"Resize", Resize},
      {"RoiAlign", RoiAlign},
      {"SpaceToDepth", [](Call& n) { return Shuffle(n, "SpaceToDepth"); }},
      {"Upsample", Upsample},
  };
}

}  // namespace phasor::onnx
