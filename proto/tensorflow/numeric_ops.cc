// TensorFlow's arithmetic, network layers, Fourier transforms and audio features.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "phasor/ops/ops.h"
#include "phasor/proto/tensorflow/call.h"

namespace phasor::proto::tensorflow {
namespace {

// `value`, but 0 wherever `guard` is.
Values ZeroWith(const Call& c, const Output& guard, const Output& value) {
  return ops::Select(c.scope, ops::Equal(c.scope, guard, 0), 0, value);
}

Values TranslateBatchMatMul(const Call& c) {
  const DType dtype = c.Type("Tout", c[0].dtype());
  if (c[0].dtype() == dtype && c[1].dtype() == dtype) return c.Build(c.tensors());
  return c.Build({ops::Cast(c.scope, c[0], dtype), ops::Cast(c.scope, c[1], dtype)});
}

Values TranslateBiasAdd(const Call& c) {
  const Scope& s = c.scope;
  if (c.String("data_format", "NHWC") == "NHWC") return c.Build(c.tensors());
  const ops::Range spatial(s, 1, ops::Rank(s, c[0]) - 1);
  return c.Build({c[0], ops::ExpandDims(s, c[1], spatial)});
}

Values TranslateConv(const Call& c) {
  if (c.Int("batch_dims", 1) != 1) return c.Refuse("several batch axes are not supported");
  return c.Build(c.tensors());
}

// The sizes of the result come first, and the input last.
Values TranslateConvTranspose(const Call& c) { return c.Build({c[2], c[1], Output(), c[0]}); }

Values TranslateMaxPoolV2(const Call& c) {
  Attributes lists;
  for (const auto& [name, list] : {std::pair("ksize", c[1]), std::pair("strides", c[2])}) {
    const Tensor* known = list.ok() ? list.node()->literal.get() : nullptr;
    if (known == nullptr) return c.Refuse("its window and strides must be constants");
    const absl::Span<const int32_t> values = known->values<int32_t>();
    lists.Set(name, std::vector<int64_t>(values.begin(), values.end()));
  }
  return c.Build({c[0]}, lists);
}

Values TranslateMaxPoolWithArgmax(const Call& c) {
  if (c.Type("Targmax", DType::kInt64) != DType::kInt64) return c.Refuse("Targmax must be int64");
  return c.Build(c.tensors());
}

Values TranslateBatchNorm(const Call& c) {
  constexpr double kDefaultEpsilon = 1e-4;
  OutputList operands = c.tensors();
  if (c.Bool("is_training", true)) operands.resize(3);
  return c.Build(operands, {{"epsilon", kDefaultEpsilon}});
}

Values TranslateLrn(const Call& c) {
  constexpr int64_t kDefaultRadius = 5;
  const int64_t radius = std::clamp<int64_t>(c.Int("depth_radius", kDefaultRadius), -1, INT32_MAX);
  return c.Build(c.tensors(), {{"size", 2 * radius + 1}});
}

Values Resize(const Call& c, const std::string& mode) {
  return ops::ResizeImages(c.scope, c[0], c[1], mode,
                           {c.Bool("align_corners"), c.Bool("half_pixel_centers")});
}

Values TranslateNonMaxSuppression(const Call& c) {
  const Scope& s = c.scope;
  const ops::NonMaxSuppression rows(s, ops::ExpandDims(s, c[0], 0),
                                    ops::ExpandDims(s, c[1], {0, 1}), c[2], c[3],
                                    c.inputs.size() > 4 ? c[4] : Input(std::nullopt));
  Output boxes = ops::Cast(s, ops::Gather(s, rows, 2, 1), DType::kInt32);
  if (c.node.op() != "NonMaxSuppressionV4") return boxes;
  const Output count = ops::Size(s, boxes);
  if (c.Bool("pad_to_max_output_size")) {
    boxes = ops::Concat(s, {boxes, ops::Fill(s, ops::Stack(s, {c[2] - count}), 0)}, 0);
  }
  return {boxes, count};
}

// Rounds to a grid that has been shifted so that 0 lies on it.
Values FakeQuantize(const Call& c, const Output& low, const Output& high) {
  constexpr int64_t kMostBits = 16;
  const Scope& s = c.scope;
  const int64_t bits = c.Int("num_bits", 8);
  if (bits < 2 || bits > kMostBits) return c.Refuse("num_bits must be from 2 to 16");
  const int64_t steps = (int64_t{1} << bits) - (c.Bool("narrow_range") ? 2 : 1);
  const Output range = ops::Sub(s, high, low);
  const Output step = range / steps;
  const ops::Floor zero(s, ops::ClipByValue(s, ops::Neg(s, low) / step, 0, steps) + 0.5);
  const ops::ClipByValue x(s, c[0], -zero * step, (steps - zero) * step);
  return ZeroWith(c, range,
                  (ops::Floor(s, (x + zero * step) * (steps / range) + 0.5) - zero) * step);
}

Values TranslateFakeQuantWithArgs(const Call& c) {
  constexpr double kDefaultBound = 6;
  return FakeQuantize(c, ops::Const(c.scope, c.Float("min", -kDefaultBound), DType::kFloat32),
                      ops::Const(c.scope, c.Float("max", kDefaultBound), DType::kFloat32));
}

// [samples, channels] to [channels, frames, bins], under a periodic Hann window.
Values TranslateAudioSpectrogram(const Call& c) {
  const Scope& s = c.scope;
  const int64_t size = c.Int("window_size");
  if (size < 2 || size > INT32_MAX) return c.Refuse("window_size is out of range");
  const ops::Frame frames(s, ops::Transpose(s, c[0], {1, 0}), size, c.Int("stride"));
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const ops::Abs magnitudes(s, ops::RFFT(s, frames * ops::HannWindow(s, size), {length}));
  return c.Bool("magnitude_squared") ? magnitudes * magnitudes : magnitudes.output();
}

// TensorFlow's triangular filters, [bins, channels], which are evenly spaced in mels.
Output MelFilters(const Call& c, int64_t channels) {
  constexpr double kCornerHertz = 700;
  const Scope& s = c.scope;
  const auto mels = [&](const Input& hertz) {
    return ops::Log1p(s, ops::Div(s, hertz, kCornerHertz));
  };
  const double lowest = c.Float("lower_frequency_limit", 20);
  const double highest = c.Float("upper_frequency_limit", 4000);
  const ops::Cast num_bins(s, ops::Gather(s, ops::Shape(s, c[0]), -1), DType::kFloat64);
  const Output bin_hertz = ops::Cast(s, c[1], DType::kFloat64) / 2 / (num_bins - 1);
  const ops::ExpandDims bins(s, ops::Range(s, 0, num_bins), 1);
  const Output spacing = (mels(highest) - mels(lowest)) / (static_cast<double>(channels) + 1);
  const Output centres = (ops::Range(s, 0.0, channels) + 1) * spacing + mels(lowest);
  const ops::Maximum weights(s, 1 - ops::Abs(s, mels(bins * bin_hertz) - centres) / spacing, 0);
  const ops::GreaterEqual is_used(s, bins, ops::Floor(s, lowest / bin_hertz + 1.5));
  return ops::Cast(s, ops::Select(s, is_used, weights, 0), DType::kFloat32);
}

Values TranslateMfcc(const Call& c) {
  constexpr double kLeastEnergy = 1e-12;
  const Scope& s = c.scope;
  const int64_t channels = c.Int("filterbank_channel_count", 40);
  const ops::MatMul energies(s, ops::Sqrt(s, c[0]), MelFilters(c, channels));
  const auto count = static_cast<double>(channels);
  const ops::Cos cosines(s, ops::ExpandDims(s, ops::Range(s, 0.5, count), 1) *
                                ops::Range(s, 0.0, c.Int("dct_coefficient_count", 13)) *
                                (std::numbers::pi / count));
  return ops::MatMul(s, ops::Log(s, ops::Maximum(s, energies, kLeastEnergy)),
                     ops::Cast(s, cosines * std::sqrt(2 / count), DType::kFloat32));
}

constexpr std::string_view kWindow = "strides dilations padding explicit_paddings data_format";
constexpr std::string_view kPool = "ksize strides padding explicit_paddings data_format";
constexpr std::string_view kResize = "align_corners half_pixel_centers";

constexpr Translation kTranslations[] = {
    {"Add AddN Sub Mul Div FloorDiv TruncateMod Pow SquaredDifference Neg Abs Sign Reciprocal "
     "Square Sqrt Rsqrt Exp Expm1 Log Log1p Sigmoid Erf Erfc Sin Cos Tan Asin Acos Atan Atan2 Sinh "
     "Cosh Tanh Asinh Acosh Atanh Floor Ceil Round Minimum Maximum ClipByValue"},
    {"AddV2", "Add"},
    {"RealDiv", "Div"},
    {"FloorMod", "Mod"},
    {"Mod", "TruncateMod"},
    {"Inv", "Reciprocal"},
    {"Rint", "Round"},
    {"TruncateDiv", "Trunc", "",
     [](const Call& c) { return c.Build({ops::Div(c.scope, c[0], c[1])}); }},
    {"DivNoNan", "", "",
     [](const Call& c) { return ZeroWith(c, c[1], ops::Div(c.scope, c[0], c[1])); }},
    {"MulNoNan", "", "",
     [](const Call& c) { return ZeroWith(c, c[1], ops::Mul(c.scope, c[0], c[1])); }},
    {"Xdivy", "", "",
     [](const Call& c) { return ZeroWith(c, c[0], ops::Div(c.scope, c[0], c[1])); }},
    {"Xlogy", "", "",
     [](const Call& c) { return ZeroWith(c, c[0], ops::Log(c.scope, c[1]) * c[0]); }},
    {"Xlog1py", "", "",
     [](const Call& c) { return ZeroWith(c, c[0], ops::Log1p(c.scope, c[1]) * c[0]); }},
    // Shapes that do not broadcast are always an error.
    {"Equal NotEqual", "", "incompatible_shape_error"},
    {"Less LessEqual Greater GreaterEqual IsNan IsInf IsFinite LogicalAnd LogicalOr LogicalNot "
     "BitwiseAnd BitwiseOr BitwiseXor Invert LeftShift RightShift"},

    {"Complex Real Imag Conj Angle"},
    {"ComplexAbs", "Abs"},
    {"FFT FFT2D FFT3D FFTND IFFT IFFT2D IFFT3D IFFTND RFFT RFFT2D RFFT3D RFFTND IRFFT IRFFT2D "
     "IRFFT3D IRFFTND"},
    {"AudioSpectrogram", "", "window_size stride magnitude_squared", TranslateAudioSpectrogram},
    {"Mfcc", "",
     "lower_frequency_limit upper_frequency_limit filterbank_channel_count dct_coefficient_count",
     TranslateMfcc},

    {"Sum Mean Max Min Prod Any All", "", "keep_dims"},
    {"EuclideanNorm", "", "keep_dims",
     [](const Call& c) -> Values {
       const ops::Norm norm(c.scope, c[0], c[1], ops::Norm::KeepDims(c.Bool("keep_dims")));
       return ops::Cast(c.scope, norm, c[0].dtype());
     }},
    {"L2Loss", "", "",
     [](const Call& c) -> Values { return ops::Sum(c.scope, ops::Square(c.scope, c[0])) / 2; }},
    {"ArgMax ArgMin", "", "output_type"},
    {"Cumsum Cumprod", "", "exclusive reverse"},
    {"MatMul", "", "transpose_a transpose_b"},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", "MatMul", "adj_x=adjoint_a adj_y=adjoint_b",
     TranslateBatchMatMul},
    {"Einsum", "", "equation"},

    {"Relu Relu6 Elu Selu Softplus Softsign Softmax LogSoftmax"},
    {"LeakyRelu", "", "alpha"},
    {"BiasAdd BiasAddV1", "Add", "data_format", TranslateBiasAdd},
    {"Conv2D Conv3D", "Conv", kWindow},
    {"Conv", "", "strides dilations padding explicit_paddings data_format groups batch_dims",
     TranslateConv},
    {"DepthwiseConv2dNative", "DepthwiseConv", kWindow},
    {"Conv2DBackpropInput Conv3DBackpropInputV2", "ConvTranspose", kWindow, TranslateConvTranspose},
    {"MaxPool MaxPool3D", "MaxPool", kPool},
    {"AvgPool AvgPool3D", "AvgPool", kPool},
    {"MaxPoolV2", "MaxPool", "padding data_format", TranslateMaxPoolV2},
    {"MaxPoolWithArgmax", "", "ksize strides padding include_batch_in_index",
     TranslateMaxPoolWithArgmax},
    {"ExtractImagePatches", "", "ksizes=ksize strides rates=dilations padding"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "BatchNorm",
     "epsilon data_format is_training exponential_avg_factor", TranslateBatchNorm},
    {"LRN", "", "depth_radius bias alpha beta", TranslateLrn},
    {"ResizeNearestNeighbor", "", kResize, [](const Call& c) { return Resize(c, "nearest"); }},
    {"ResizeBilinear", "", kResize, [](const Call& c) { return Resize(c, "linear"); }},
    {"ResizeBicubic", "", kResize, [](const Call& c) { return Resize(c, "cubic"); }},
    {"CropAndResize", "", "method extrapolation_value"},
    {"NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", "", "pad_to_max_output_size",
     TranslateNonMaxSuppression},
    {"FakeQuantWithMinMaxArgs", "", "min max num_bits narrow_range", TranslateFakeQuantWithArgs},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "", "num_bits narrow_range",
     [](const Call& c) { return FakeQuantize(c, c[1], c[2]); }},
};

}  // namespace

absl::Span<const Translation> NumericTranslations() { return kTranslations; }

}  // namespace phasor::proto::tensorflow
