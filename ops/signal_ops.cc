#include "phasor/ops/signal_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/spectral_lowerings.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;
using Fft = prim::Fft;

constexpr DType kTable = DType::kFloat64;

// Windows. Each gives `length` samples of a shape whose ends are `span` apart.

constexpr double kHamming[] = {0.54, -0.46};
constexpr double kBlackman[] = {0.42, -0.5, 0.08};
constexpr double kBlackmanHarris[] = {0.35875, -0.48829, 0.14128, -0.01168};

template <const auto& kWeights>
Value Cosines(Lowering& op, int64_t length, int64_t span) {
  return CosineSum(op.builder(), length, span, kWeights);
}

// From -1 at one end to 1 at the other.
Value Position(Lowering& op, int64_t length, int64_t span) {
  return (op.builder().Iota(kTable, length) * 2 - span) / span;
}

Value Bartlett(Lowering& op, int64_t length, int64_t span) {
  return 1 - ir::Map(Opcode::kAbs, Position(op, length, span));
}

// The power series of I0(x), given x squared. Its terms peak at x / 2, and have died out by `most`
// + 24 for any x up to `most`.
Value BesselI0(Value squared, double most) {
  Value sum = squared.builder().Scalar(kTable, 1);
  for (int k = static_cast<int>(most) + 24; k > 0; --k) sum = 1 + sum * (squared / (4 * k * k));
  return sum;
}

Value Kaiser(Lowering& op, int64_t length, int64_t span) {
  constexpr double kLargestBeta = 700;  // I0 overflows soon after
  const double beta = op.attr<double>("beta");
  if (std::isnan(beta) || beta < 0 || beta > kLargestBeta) {
    return op.Fail("beta must be from 0 to ", kLargestBeta, ", not ", beta);
  }
  const Value position = Position(op, length, span);
  return BesselI0((1 - position * position) * (beta * beta), beta) /
         BesselI0(op.builder().Scalar(kTable, beta * beta), beta);
}

template <Value (*kShape)(Lowering&, int64_t, int64_t)>
OpDef Taper(std::string_view name, std::string_view summary, Attributes attributes = {}) {
  return {.name = name,
          .operands = "length",
          .attributes = attributes.Set("periodic", true).Set("dtype", DType::kFloat32),
          .summary = summary,
          .lower = [](Lowering& op) -> Values {
            const int64_t length = op.Int(0);
            if (length < 0) return op.Fail("length cannot be negative, as ", length, " is");
            if (length <= 1) return FinishTable(op, op.builder().Fill(kTable, {length}, 1));
            const int64_t span = op.attr<bool>("periodic") ? length : length - 1;
            return FinishTable(op, kShape(op, length, span));
          },
          .infer = InferList};
}

// The mel scales, up to a factor that even spacing cancels.

constexpr double kHtkCornerHz = 700;
// Slaney's scale has 15 equal steps up to 1 kHz, and then 27 for each factor of 6.4.
constexpr double kSlaneyCornerHz = 1000;
constexpr double kSlaneyCornerMel = 15;
double SlaneyLogStep() { return std::log(6.4) / 27; }

Value ToMel(Value hz, bool htk) {
  if (htk) return ir::Map(Opcode::kLog1p, hz / kHtkCornerHz);
  const Value ratio = hz / kSlaneyCornerHz;
  return ir::Select(ratio < 1, ratio * kSlaneyCornerMel,
                    ir::Map(Opcode::kLog, ratio) / SlaneyLogStep() + kSlaneyCornerMel);
}

Value ToHertz(Value mel, bool htk) {
  if (htk) return ir::Map(Opcode::kExpm1, mel) * kHtkCornerHz;
  return ir::Select(mel < kSlaneyCornerMel, mel / kSlaneyCornerMel,
                    ir::Map(Opcode::kExp, (mel - kSlaneyCornerMel) * SlaneyLogStep())) *
         kSlaneyCornerHz;
}

Values LowerMelFilterBank(Lowering& op) {
  ir::Builder& builder = op.builder();
  const int64_t mels = op.Int(0);
  const int64_t length = op.Int(1);
  if (std::min(mels, length) < 1 || std::max(mels, length) > kMaxElements) {
    return op.Fail("num_mels and fft_length must be positive sizes, not ", mels, " and ", length);
  }
  const bool htk = op.Choice("scale", {"slaney", "htk"}) == 1;
  const Value rate = RealScalar(op, 2, "sample_rate");
  const Value low = RealScalar(op, 3, "low_hz");
  const Value high = op.has(4) ? RealScalar(op, 4, "high_hz") : rate / 2;
  ir::Check((low >= 0) & (low < high) & (high <= rate / 2),
            "the filters need 0 <= low_hz < high_hz <= sample_rate / 2");

  const Value first = ToMel(low, htk);
  const Value step = (ToMel(high, htk) - first) / (mels + 1);
  const Value corners = ToHertz(first + builder.Iota(kTable, mels + 2) * step, htk);
  const Value left = ir::Slice(corners, 0, 0, mels);
  const Value peak = ir::Slice(corners, 0, 1, mels);
  const Value right = ir::Slice(corners, 0, 2, mels);
  const Value hz = Along(builder.Iota(kTable, length / 2 + 1) * rate / length, 0, 2);
  Value weights = ir::Max(ir::Min((hz - left) / (peak - left), (right - hz) / (right - peak)), 0);
  if (op.Choice("norm", {"slaney", "none"}) == 0) weights = weights * (2 / (right - left));
  return FinishTable(op, weights);
}

// Cosine transforms, by Makhoul's method: one real FFT of the same length, of the even samples
// followed by the odd ones in reverse.

// `scale` times exp(i pi k / 2n) for each bin k of `x`, where bin 0 is times `first_scale` too.
Value Twiddles(Value x, int axis, double scale, double first_scale) {
  const Value k = x.builder().Iota(kTable, x.dim(axis) / 2 + 1);
  const Value angle = k * (std::numbers::pi / 2 / static_cast<double>(x.dim(axis)));
  const Value cosine = ir::Select(ir::Equal(k, 0), first_scale, ir::Map(Opcode::kCos, angle));
  const Value twiddles = ir::Complex(cosine * scale, ir::Map(Opcode::kSin, angle) * scale);
  return Along(ir::Cast(twiddles, ComplexType(x.dtype())), axis, x.rank());
}

Value CosineTransform2(Value x, int axis, double scale, bool ortho) {
  const int64_t n = x.dim(axis);
  const Value reordered = ir::Concat(
      {ir::Slice(x, axis, 0, n - n / 2, 2), ir::Slice(x, axis, n / 2 * 2 - 1, n / 2, -2)}, axis);
  const Value bins = Transform(reordered, Fft::kRealToComplex, {axis}, {n}) *
                     ir::Conj(Twiddles(x, axis, 2 * scale, ortho ? 1 / std::numbers::sqrt2 : 1));
  const int64_t rest = (n - 1) / 2;
  return ir::Concat({ir::Real(bins), -ir::Slice(ir::Imag(bins), axis, rest, rest, -1)}, axis);
}

Value CosineTransform3(Value x, int axis, double scale, bool ortho) {
  const int64_t n = x.dim(axis);
  const Value mirrored = PadAxis(ir::Slice(x, axis, n - 1, n / 2, -1), axis, 1, 0);
  const Value bins = ir::Complex(ir::Slice(x, axis, 0, n / 2 + 1), -mirrored) *
                     Twiddles(x, axis, scale, ortho ? std::numbers::sqrt2 : 1);
  const Value reordered = Transform(bins, Fft::kComplexToReal, {axis}, {n});
  const int64_t pairs = n - n / 2;
  const Dims column = Splice(x.dims(), axis, 1, {pairs, 1});
  const Value interleaved =
      ir::Concat({ir::Reshape(ir::Slice(reordered, axis, 0, pairs), column),
                  ir::Reshape(ir::Slice(reordered, axis, n - 1, pairs, -1), column)},
                 axis + 1);
  return ir::Resize(ir::Reshape(interleaved, Splice(x.dims(), axis, 1, {2 * pairs})), axis, n);
}

template <bool kInverse>
Values LowerCosineTransform(Lowering& op) {
  const Value x = RealOrComplexFloats(op.operand(0));
  const int axis = op.Axis(op.Int(1, -1), x.rank());
  const int64_t type = op.attr<int64_t>("type");
  if (type != 2 && type != 3) return op.Fail("type must be 2 or 3, not ", type);
  const double scale = NormScale(op, kInverse, 2 * static_cast<double>(x.dim(axis)));
  if (!op.ok() || x.num_elements() == 0) return x;
  const auto transform = [&](Value part) {
    const auto of_type = (type == 2) != kInverse ? CosineTransform2 : CosineTransform3;
    return of_type(part, axis, scale, op.attr<std::string>("norm") == "ortho");
  };
  if (!IsComplex(x.dtype())) return transform(x);
  return ir::Complex(transform(ir::Real(x)), transform(ir::Imag(x)));
}

// Convolution

// The first length from `least` on that has no prime factor above 5, and enough factors of 2 to
// fill vectors.
int64_t FastLength(int64_t least) {
  constexpr int64_t kMostLanes = 64;  // four vectors of AVX-512
  const int64_t unit = std::clamp<int64_t>(std::bit_floor<uint64_t>(least / 8), 2, kMostLanes);
  int64_t best = INT64_MAX;
  for (int64_t fives = unit; fives < best; fives *= 5) {
    for (int64_t threes = fives; threes < best; threes *= 3) {
      int64_t length = threes;
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

// The part of a full convolution along one axis that a mode keeps.
struct Kept {
  int64_t start;
  int64_t count;
};

Kept KeptBy(std::string_view mode, int64_t size, int64_t taps) {
  if (mode == "same") return {(taps - 1) / 2, size};
  if (size == 0 || taps == 0) return {0, 0};
  if (mode == "valid") return {std::min(size, taps) - 1, std::abs(size - taps) + 1};
  return {0, size + taps - 1};
}

Dims WithRank(DimSpan dims, int rank) { return Splice(dims, 0, 0, Dims(rank - dims.size(), 1)); }

template <bool kCorrelates>
Values LowerFftFilter(Lowering& op) {
  const int rank = std::max(op.operand(0).rank(), op.operand(1).rank());
  const Value x = ir::Reshape(op.operand(0), WithRank(op.operand(0).dims(), rank));
  Value kernel = ir::Reshape(op.operand(1), WithRank(op.operand(1).dims(), rank));
  const DType dtype = RealOrComplexFloats(ir::Unify({x, kernel})[0]).dtype();
  op.Choice("mode", {"full", "same", "valid"});
  const auto& mode = op.attr<std::string>("mode");
  Dims axes = op.Axes(op.Ints(2), rank);
  if (axes.empty()) axes = Counting(rank);
  std::sort(axes.begin(), axes.end());
  if (!op.ok()) return x;

  std::vector<Kept> kept;
  Dims transformed;
  Dims lengths;
  double points = 1;
  for (const int64_t axis : axes) {
    const int64_t size = x.dims()[axis];
    const int64_t taps = kernel.dim(static_cast<int>(axis));
    const auto [start, count] = kept.emplace_back(KeptBy(mode, size, taps));
    if (kCorrelates) kernel = ir::Reverse(kernel, static_cast<int>(axis));
    if (size == 1 || taps == 1) continue;  // broadcasting is the convolution
    // What wraps around may land on the part that is dropped.
    transformed.push_back(axis);
    lengths.push_back(FastLength(std::max(size + taps - 1 - start, start + count)));
    points *= static_cast<double>(lengths.back());
  }
  if (kCorrelates) kernel = ir::Conj(kernel);

  const Fft::Kind forward = IsComplex(dtype) ? Fft::kForward : Fft::kRealToComplex;
  const Fft::Kind inverse = IsComplex(dtype) ? Fft::kInverse : Fft::kComplexToReal;
  Value y = transformed.empty()
                ? x * kernel
                : Transform(Transform(x, forward, transformed, lengths) *
                                Transform(kernel, forward, transformed, lengths, 1 / points),
                            inverse, transformed, lengths);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    y = y.dim(axis) == 0 ? ir::Resize(y, axis, kept[i].count)
                         : ir::Slice(y, axis, kept[i].start, kept[i].count);
  }
  return y;
}

TensorTypes InferFftFilter(Inference& op) {
  const DType dtype = MixedType(op.dtype(0), op.dtype(1));
  if (!op.shape(0).has_rank() || !op.shape(1).has_rank()) return TensorType{dtype};
  const int rank = std::max(op.shape(0).rank(), op.shape(1).rank());
  std::optional<Dims> axes = KnownAxes(op, 2, rank);
  if (!axes) return TensorType{dtype, AnyOfRank(rank)};
  const auto& mode = op.attr<std::string>("mode");
  Dims sizes = WithRank(op.shape(0).dims(), rank);
  Dims taps = WithRank(op.shape(1).dims(), rank);
  for (const int64_t axis : axes->empty() ? Counting(rank) : *axes) {
    const bool known =
        sizes[axis] != kUnknownSize && (taps[axis] != kUnknownSize || mode == "same");
    sizes[axis] = known ? KeptBy(mode, sizes[axis], taps[axis]).count : kUnknownSize;
    taps[axis] = 1;
  }
  return TensorType{dtype, BroadcastShapes(sizes, taps).value_or(AnyOfRank(rank))};
}

// Turning each bin by -i leaves the first and the middle one imaginary, which the inverse ignores.
Values LowerHilbert(Lowering& op) {
  const Value x = ir::Widen(RealFloats(op.operand(0)));
  const int axis = op.Axis(op.Int(1, -1), x.rank());
  const int64_t n = x.dim(axis);
  const Value bins = Transform(x, Fft::kRealToComplex, {axis}, {n});
  return ir::Complex(x, Transform(ir::Complex(ir::Imag(bins), -ir::Real(bins)), Fft::kComplexToReal,
                                  {axis}, {n}, 1 / static_cast<double>(std::max<int64_t>(n, 1))));
}

}  // namespace

OpDefs SignalOps() {
  const Attributes cosine_transform = {{"type", 2}, {"norm", "backward"}};
  return {
      Taper<Cosines<kHann>>("HannWindow", "A raised cosine."),
      Taper<Cosines<kHamming>>("HammingWindow", "A raised cosine on a pedestal of 0.08."),
      Taper<Cosines<kBlackman>>("BlackmanWindow", "Blackman's window of three cosines."),
      Taper<Cosines<kBlackmanHarris>>("BlackmanHarrisWindow", "Harris's window of four cosines."),
      Taper<Bartlett>("BartlettWindow", "A triangle that ends in zeros."),
      Taper<Kaiser>("KaiserWindow", "Kaiser's window, of a Bessel function.", {{"beta", 12.0}}),
      {.name = "MelFilterBank",
       .operands = "num_mels fft_length sample_rate low_hz? high_hz?",
       .attributes = {{"scale", "slaney"}, {"norm", "slaney"}, {"dtype", DType::kFloat32}},
       .summary = "The matrix that takes the bins of an RFFT to mel bands.",
       .lower = LowerMelFilterBank,
       .infer = [](Inference& op) -> TensorTypes {
         const int64_t length = KnownSize(op, 1);
         return TensorType{op.attr<DType>("dtype"),
                           {length > 0 ? length / 2 + 1 : kUnknownSize, KnownSize(op, 0)}};
       }},
      {.name = "DCT",
       .operands = "x axis?",
       .attributes = cosine_transform,
       .summary = "The discrete cosine transform of type 2 or 3.",
       .lower = LowerCosineTransform<false>,
       .infer = LikeFirstOperand,
       .widens_halves = true},
      {.name = "IDCT",
       .operands = "x axis?",
       .attributes = cosine_transform,
       .summary = "The inverse of DCT.",
       .lower = LowerCosineTransform<true>,
       .infer = LikeFirstOperand,
       .widens_halves = true},
      {.name = "FFTConvolve",
       .operands = "x:T kernel:T axes?",
       .attributes = {{"mode", "full"}},
       .summary = "Linear convolution, by FFTs.",
       .lower = LowerFftFilter<false>,
       .infer = InferFftFilter,
       .widens_halves = true},
      {.name = "FFTCorrelate",
       .operands = "x:T kernel:T axes?",
       .attributes = {{"mode", "full"}},
       .summary = "Cross-correlation, by FFTs.",
       .lower = LowerFftFilter<true>,
       .infer = InferFftFilter,
       .widens_halves = true},
      {.name = "Hilbert",
       .operands = "x axis?",
       .summary = "The analytic signal, whose imaginary part is the Hilbert transform.",
       .lower = LowerHilbert,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{ComplexType(op.dtype(0)), op.shape(0)};
       }},
  };
}

}  // namespace phasor::ops
