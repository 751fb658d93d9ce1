// Resampling, and moves between the spatial axes and the channels.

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
  return n.Last("Resize", {n.in(0), std::nullopt, scales},
                {{"mode", Mode(n)}, {"coordinates", "asymmetric"}, {"nearest_mode", "floor"}});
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
      {"Resize", Resize},
      {"SpaceToDepth", [](Call& n) { return Shuffle(n, "SpaceToDepth"); }},
      {"Upsample", Upsample},
  };
}

}  // namespace phasor::onnx
