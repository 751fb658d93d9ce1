#include "phasor/ops/fft_ops.h"

#include <algorithm>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/spectral_lowerings.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;
using Kind = prim::Fft::Kind;

// For the ND forms, in place of a number of trailing axes.
constexpr int kAnyAxes = 0;

// The axes of a transform that names none: as many of the last as it has lengths, or else all.
Dims TrailingAxes(int num_axes, int64_t num_lengths, int rank) {
  const int64_t count = num_axes != kAnyAxes ? num_axes : num_lengths > 0 ? num_lengths : rank;
  return Counting(count, -count);
}

int64_t DefaultLength(Kind kind, int64_t size, bool is_last) {
  if (kind != Kind::kComplexToReal || !is_last || size == kUnknownSize) return size;
  return std::max<int64_t>(2 * (size - 1), 0);
}

Value LowerFft(Lowering& op, Kind kind, int num_axes) {
  const Value x = op.operand(0);
  Dims lengths = op.Ints(1);
  Dims axes = op.Ints(2);
  if (axes.empty()) axes = TrailingAxes(num_axes, std::ssize(lengths), x.rank());
  if (!lengths.empty() && lengths.size() != axes.size()) {
    return op.Fail("fft_length has ", lengths.size(), " entries for ", axes.size(), " axes");
  }
  axes = op.Axes(axes, x.rank());
  if (!op.ok()) return x;
  if (axes.empty()) {
    if (kind == Kind::kRealToComplex || kind == Kind::kComplexToReal) {
      return op.Fail("a real transform needs an axis");
    }
    return ir::Reshape(Transform(ir::Reshape(x, {1}), kind, {0}, {1}), {});
  }
  for (size_t i = lengths.size(); i < axes.size(); ++i) {
    lengths.push_back(DefaultLength(kind, x.dims()[axes[i]], i + 1 == axes.size()));
  }
  double points = 1;
  for (const int64_t length : lengths) {
    if (length < 0) return op.Fail("fft_length cannot be negative, as ", length, " is");
    points *= static_cast<double>(std::max<int64_t>(length, 1));
  }
  const bool inverse = kind == Kind::kInverse || kind == Kind::kComplexToReal;
  return Transform(x, kind, axes, lengths, NormScale(op, inverse, points));
}

TensorShape FftShape(Inference& op, Kind kind, int num_axes) {
  const TensorShape& shape = op.shape(0);
  const int64_t num_lengths = op.has(1) ? op.shape(1).num_elements() : 0;
  std::optional<Dims> axes = op.Ints(2);
  if (!axes || !shape.has_rank()) return AnyOfRank(shape.rank());
  if (axes->empty()) {
    const bool count_known = num_axes != kAnyAxes || (num_lengths >= 0 && num_lengths <= kMaxRank);
    if (!count_known) return AnyOfRank(shape.rank());
    axes = TrailingAxes(num_axes, num_lengths, shape.rank());
  }
  const Dims lengths = KnownInts(op, 1);
  Dims dims = shape.dims();
  for (size_t i = 0; i < axes->size(); ++i) {
    const std::optional<int> axis = StaticAxis(shape, (*axes)[i]);
    if (!axis) return op.Fail("axis ", (*axes)[i], " is out of range for shape ", shape).shape;
    const bool is_last = i + 1 == axes->size();
    int64_t size = num_lengths == 0 ? DefaultLength(kind, dims[*axis], is_last) : kUnknownSize;
    if (lengths.size() == axes->size()) size = lengths[i];
    dims[*axis] = kind == Kind::kRealToComplex && is_last && size > 0 ? size / 2 + 1 : size;
  }
  return dims;
}

template <Kind kKind, int kNumAxes>
OpDef FftOp(std::string_view name, std::string_view summary) {
  return {.name = name,
          .operands = kNumAxes == kAnyAxes ? "input fft_length? axes?" : "input fft_length?",
          .attributes = {{"norm", "backward"}},
          .summary = summary,
          .lower = [](Lowering& op) -> Values { return LowerFft(op, kKind, kNumAxes); },
          .infer = [](Inference& op) -> TensorTypes {
            const DType complex = ComplexType(op.dtype(0));
            return TensorType{kKind == Kind::kComplexToReal ? RealType(complex) : complex,
                              FftShape(op, kKind, kNumAxes)};
          }};
}

template <int kDirection>
Values LowerShift(Lowering& op) {
  const Value x = op.operand(0);
  const Dims named = op.Axes(op.Ints(1), x.rank());
  Dims shifts(x.rank());
  for (const int64_t axis : named.empty() ? Counting(x.rank()) : named) {
    shifts[axis] = kDirection * (x.dims()[axis] / 2);
  }
  return ir::Roll(x, shifts);
}

template <bool kOneSided>
Values LowerFrequencies(Lowering& op) {
  const int64_t n = op.Int(0);
  if (n < 0) return op.Fail("n cannot be negative, as ", n, " is");
  Value bins = op.builder().Iota(DType::kFloat64, kOneSided && n > 0 ? n / 2 + 1 : n);
  if (!kOneSided) bins = ir::Select(bins + bins < n, bins, bins - n);
  return FinishTable(op, bins / (RealScalar(op, 1, "spacing", 1) * n));
}

}  // namespace

OpDefs FftOps() {
  constexpr Kind kForward = Kind::kForward;
  constexpr Kind kInverse = Kind::kInverse;
  constexpr Kind kFromReal = Kind::kRealToComplex;
  constexpr Kind kToReal = Kind::kComplexToReal;
  return {
      FftOp<kForward, 1>("FFT", "The Fourier transform over the last axis."),
      FftOp<kForward, 2>("FFT2D", "The Fourier transform over the last two axes."),
      FftOp<kForward, 3>("FFT3D", "The Fourier transform over the last three axes."),
      FftOp<kForward, kAnyAxes>("FFTND", "The Fourier transform over any axes."),
      FftOp<kInverse, 1>("IFFT", "The inverse of FFT."),
      FftOp<kInverse, 2>("IFFT2D", "The inverse of FFT2D."),
      FftOp<kInverse, 3>("IFFT3D", "The inverse of FFT3D."),
      FftOp<kInverse, kAnyAxes>("IFFTND", "The inverse of FFTND."),
      FftOp<kFromReal, 1>("RFFT", "FFT of real input, without the negative frequencies."),
      FftOp<kFromReal, 2>("RFFT2D", "FFT2D of real input, halved on the last axis."),
      FftOp<kFromReal, 3>("RFFT3D", "FFT3D of real input, halved on the last axis."),
      FftOp<kFromReal, kAnyAxes>("RFFTND", "FFTND of real input, halved on the last axis named."),
      FftOp<kToReal, 1>("IRFFT", "The inverse of RFFT."),
      FftOp<kToReal, 2>("IRFFT2D", "The inverse of RFFT2D."),
      FftOp<kToReal, 3>("IRFFT3D", "The inverse of RFFT3D."),
      FftOp<kToReal, kAnyAxes>("IRFFTND", "The inverse of RFFTND."),
      {.name = "FFTShift",
       .operands = "x axes?",
       .summary = "Moves frequency zero to the middle.",
       .lower = LowerShift<1>,
       .infer = LikeFirstOperand},
      {.name = "IFFTShift",
       .operands = "x axes?",
       .summary = "The inverse of FFTShift.",
       .lower = LowerShift<-1>,
       .infer = LikeFirstOperand},
      {.name = "FFTFreq",
       .operands = "n spacing?",
       .attributes = {{"dtype", DType::kFloat32}},
       .summary = "The frequency of each bin of an FFT.",
       .lower = LowerFrequencies<false>,
       .infer = InferList},
      {.name = "RFFTFreq",
       .operands = "n spacing?",
       .attributes = {{"dtype", DType::kFloat32}},
       .summary = "The frequency of each bin of an RFFT.",
       .lower = LowerFrequencies<true>,
       .infer = [](Inference& op) -> TensorTypes {
         const int64_t n = KnownSize(op, 0);
         return TensorType{op.attr<DType>("dtype"), {n > 0 ? n / 2 + 1 : n}};
       }},
  };
}

}  // namespace phasor::ops
