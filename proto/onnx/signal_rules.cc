// Fourier transforms, windows and mel filters. ONNX gives a signal a last axis of 1 if it is real
// and of 2 if it is complex. The two parts are views, which the transform's region reads in place.

#include <numbers>

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

// Real or complex, and still with a last axis, of 1.
Output FromParts(Call& n, Output parts) {
  parts = Widen(n, parts);
  const int64_t count = parts.shape().dim(-1);
  if (count == 1) return parts;
  if (count == kUnknownSize) {
    const Output missing = n.Op("Maximum", {n.Op("Sub", {2, SizeOn(n, parts, -1)}), 0});
    parts = n.Op("Pad", {parts, ReshapeTo(n, Join(n, {0, missing}), {1, 2}), 0, {-1}});
  }
  const Operation halves = n.Op("SplitV", {parts, {1, 1}, -1}, {{"num_split", 2}});
  return n.Op("Complex", {halves.output(0), halves.output(1)});
}

// The same, for an op that takes only a real signal.
Output FromRealPart(Call& n, const Output& parts) {
  return n.Op("ExpandDims", {n.Op("Squeeze", {Widen(n, parts), -1}), -1});
}

Output ToParts(Call& n, const Output& z) {
  const Output parts =
      IsComplex(z.dtype()) ? n.Op("Concat", {-1, n.Op("Real", {z}), n.Op("Imag", {z})}) : z;
  return CastTo(n, parts, n.in(0).dtype());
}

Results Dft(Call& n) {
  const bool inverse = n.Flag("inverse");
  const bool onesided = n.Flag("onesided");
  const Input length = n.has(1) ? Input(ReshapeTo(n, n.in(1), {1})) : Input(std::nullopt);
  const Input axis = n.has(2) ? Input(ReshapeTo(n, n.in(2), {1}))
                              : Input(IntList{n.opset() < 20 ? n.Int("axis", 1) : -2});
  const Output x = onesided && !inverse ? FromRealPart(n, n.in(0)) : FromParts(n, n.in(0));
  const std::string op = absl::StrCat(inverse ? "I" : "", onesided ? "R" : "", "FFTND");
  return ToParts(n, n.Op(op, {x, length, axis}));
}

Results Stft(Call& n) {
  const bool onesided = n.Flag("onesided", true);
  // Exporters also pass a real signal as [batch, length].
  const Output parts = n.Op("Reshape", {n.in(0), {0, 0, -1}}, {{"zero_copies", true}});
  const Output x = onesided ? FromRealPart(n, parts) : FromParts(n, parts);
  const Output length = n.has(3) ? n.in(3) : n.has(2) ? SizeOn(n, n.in(2), 0) : SizeOn(n, x, 1);
  Output frames = n.Op("Frame", {x, length, n.in(1)}, {{"axis", 1}});
  if (n.has(2)) frames = n.Op("Mul", {frames, n.Op("ExpandDims", {Widen(n, n.in(2)), 1})});
  return ToParts(n, n.Op(onesided ? "RFFTND" : "FFTND", {frames, std::nullopt, {2}}));
}

// a0 - a1 cos(t) + a2 cos(2 t). Phasor's own Hamming window has SciPy's 0.54 for ONNX's 25 / 46.
Results CosineWindow(Call& n, double a0, double a1, double a2) {
  const Output size = CastTo(n, ReshapeTo(n, n.in(0), {}), DType::kFloat64);
  const Output period = n.Flag("periodic", true) ? size : n.Op("Sub", {size, 1});
  const Output turns = n.Op("Div", {n.Op("Range", {0, size}), period});
  const auto term = [&](double weight, int harmonic) {
    return n.Op("Mul",
                {n.Op("Cos", {n.Op("Mul", {turns, 2 * std::numbers::pi * harmonic})}), weight});
  };
  const Output rising = n.Op("Sub", {a0, term(a1, 1)});
  return CastTo(n, n.Op("Add", {rising, term(a2, 2)}), n.Type("output_datatype", DType::kFloat32));
}

// Unlike those of MelFilterBank, these triangles have their corners on whole bins.
Results MelWeightMatrix(Call& n) {
  const auto real = [&](int input) {
    return CastTo(n, ReshapeTo(n, n.in(input), {}), DType::kFloat64);
  };
  constexpr double kKneeHz = 700;  // mels are proportional to log(1 + hz / 700)
  const auto pitch = [&](int input) {
    return n.Op("Log1p", {n.Op("Div", {real(input), kKneeHz})});
  };
  const Output num_corners = n.Op("Add", {real(0), 2});
  const Output length = real(1);
  const Output low = pitch(3);
  const Output step = n.Op("Div", {n.Op("Sub", {pitch(4), low}), num_corners});
  const Output pitches = n.Op("Add", {n.Op("Mul", {n.Op("Range", {0, num_corners}), step}), low});
  const Output hz = n.Op("Mul", {n.Op("Expm1", {pitches}), kKneeHz});
  const Output corners = n.Op("FloorDiv", {n.Op("Mul", {hz, n.Op("Add", {length, 1})}), real(2)});

  const Output centres = n.Op("SliceAxes", {corners, {1}, {-1}});
  const Output num_bins = n.Op("Add", {n.Op("FloorDiv", {length, 2}), 1});
  const Output bins = n.Op("ExpandDims", {n.Op("Range", {0, num_bins}), 1});
  const Output feet =
      n.Op("Select", {n.Op("Less", {bins, centres}), n.Op("SliceAxes", {corners, {0}, {-2}}),
                      n.Op("SliceAxes", {corners, {2}, {INT64_MAX}})});
  const Output width = n.Op("Maximum", {n.Op("Abs", {n.Op("Sub", {feet, centres})}), 1});
  const Output distance = n.Op("Div", {n.Op("Abs", {n.Op("Sub", {bins, centres})}), width});
  return CastTo(n, n.Op("Relu", {n.Op("Sub", {1, distance})}),
                n.Type("output_datatype", DType::kFloat32));
}

}  // namespace

Rules SignalRules() {
  return {
      {"BlackmanWindow", [](Call& n) { return CosineWindow(n, 0.42, 0.5, 0.08); }},
      {"DFT", Dft},
      {"HammingWindow", [](Call& n) { return CosineWindow(n, 25.0 / 46, 21.0 / 46, 0); }},
      {"HannWindow", [](Call& n) { return CosineWindow(n, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", MelWeightMatrix},
      {"STFT", Stft},
  };
}

}  // namespace phasor::onnx
