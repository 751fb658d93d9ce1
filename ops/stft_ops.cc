#include "phasor/ops/stft_ops.h"

#include <algorithm>
#include <cmath>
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

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t DefaultHop(int64_t fft_length) { return std::max<int64_t>(fft_length / 4, 1); }

// 1 after an error.
int64_t PositiveSize(Lowering& op, int operand, std::string_view name, int64_t omitted = 0) {
  const int64_t size = op.Int(operand, omitted);
  if (size < 1) op.Fail(name, " must be positive, not ", size);
  if (size > kMaxElements) op.Fail(name, " is past the limit of ", kMaxElements);
  return op.ok() ? size : 1;
}

// These two take and give kUnknownSize too, for shape rules.
int64_t CountFrames(int64_t samples, int64_t length, int64_t hop) {
  if (samples < 0 || length < 1 || hop < 1) return kUnknownSize;
  return samples < length ? 0 : (samples - length) / hop + 1;
}

int64_t CountSamples(int64_t frames, int64_t length, int64_t hop) {
  if (frames == 0) return 0;
  if (frames < 0 || length < 0 || hop < 1 || frames - 1 > kMaxElements / hop) return kUnknownSize;
  return (frames - 1) * hop + length;
}

Values LowerFrame(Lowering& op) {
  Value x = op.operand(0);
  const int axis = op.Axis(op.attr<int64_t>("axis"), x.rank());
  const int64_t length = PositiveSize(op, 1, "frame_length");
  const int64_t hop = PositiveSize(op, 2, "hop");
  if (op.attr<bool>("pad_end")) {
    x = ir::Resize(x, axis, CountSamples(CeilDiv(x.dim(axis), hop), length, hop));
  }
  return ir::Window(x, axis, length, hop);
}

TensorTypes InferFrame(Inference& op) {
  const TensorShape& shape = op.shape(0);
  const std::optional<int> axis = StaticAxis(shape, op.attr<int64_t>("axis"));
  if (!axis) return TensorType{op.dtype(0)};
  const int64_t length = KnownSize(op, 1);
  const int64_t frames =
      CountFrames(shape.dim(*axis), op.attr<bool>("pad_end") ? 1 : length, KnownSize(op, 2));
  return TensorType{op.dtype(0), Splice(shape.dims(), *axis, 1, {frames, length})};
}

// Adds up x[..., i, j, :] for each value of i + j. `axis` is that of i.
Value SumAntidiagonals(Value x, int axis) {
  if (x.dim(axis) < x.dim(axis + 1)) x = ir::MoveAxis(x, axis, axis + 1);
  const int64_t layers = x.dim(axis + 1);
  // Shifted layers fuse into one pass. Past this many, a reduction makes the smaller program.
  constexpr int64_t kMostShiftedLayers = 8;
  if (layers <= kMostShiftedLayers) {
    const auto shifted = [&](int64_t j) {
      return PadAxis(ir::Slice(x, axis + 1, j, 1), axis, j, layers - 1 - j);
    };
    Value sum = shifted(0);
    for (int64_t j = 1; j < layers; ++j) sum = sum + shifted(j);
    return sum;
  }
  const Value padded = PadAxis(x, axis, layers - 1, layers - 1);
  if (!x.builder().ok()) return padded;
  Dims strides = DenseStrides(padded.dims());
  strides[axis + 1] -= strides[axis];
  const Dims dims = Splice(x.dims(), axis, 1, {x.dim(axis) + layers - 1});
  const Value skewed = ir::Strided(padded, dims, strides, (layers - 1) * strides[axis]);
  return ir::Reduce(Opcode::kAdd, skewed, {axis + 1});
}

Value AddOverlaps(Value frames, int64_t hop) {
  ir::Builder& builder = frames.builder();
  const int axis = frames.rank() - 2;
  if (axis < 0) return builder.Fail("it takes [..., frames, n], not ", DimsString(frames.dims()));
  const int64_t samples = CountSamples(frames.dim(-2), frames.dim(-1), hop);
  if (samples == kUnknownSize) return builder.Fail("the signal would be too long");
  const Dims dims = Splice(frames.dims(), axis, 2, {samples});
  if (frames.num_elements() == 0) return builder.Fill(frames.dtype(), dims, 0);
  if (frames.dim(-2) == 1) return ir::Reshape(frames, dims);
  const int64_t layers = CeilDiv(frames.dim(-1), hop);
  const Value hops = ir::Reshape(ir::Resize(frames, axis + 1, layers * hop),
                                 Splice(frames.dims(), axis + 1, 1, {layers, hop}));
  if (!builder.ok()) return hops;
  const Dims joined = Splice(dims, axis, 1, {(frames.dim(-2) + layers - 1) * hop});
  return ir::Resize(ir::Reshape(SumAntidiagonals(hops, axis), joined), axis, samples);
}

// [..., frames, n] as [..., samples].
TensorShape SignalShape(const TensorShape& frames, int64_t samples) {
  if (frames.rank() < 2) return TensorShape::Unknown();
  return Splice(frames.dims(), frames.rank() - 2, 2, {samples});
}

// The operands and attributes that the four transforms share.
class Framing {
 public:
  // `first` is the operand `fft_length`, which `hop` and `window` follow.
  Framing(Lowering& op, int first)
      : op_(op),
        length_(PositiveSize(op, first, "fft_length")),
        hop_(PositiveSize(op, first + 1, "hop", DefaultHop(length_))),
        onesided_(op.attr<bool>("onesided")),
        window_(op.has(first + 2) ? Centred(op.operand(first + 2))
                                  : CosineSum(op.builder(), length_, length_, kHann)) {}

  int64_t length() const { return length_; }
  int64_t hop() const { return hop_; }
  Value window() const { return window_; }

  // The spectrum of each whole frame.
  Value Analyse(Value signal) const {
    signal = ir::Widen(RealOrComplexFloats(signal));
    if (onesided_ && IsComplex(signal.dtype())) {
      return op_.Fail("a complex signal needs Onesided(false)");
    }
    const int axis = signal.rank() - 1;
    if (axis < 0) return op_.Fail("a signal needs an axis of time");
    const Value frames = ir::Window(signal, axis, length_, hop_);
    return Transform(frames * ir::Cast(window_ * Gain(), RealType(signal.dtype())),
                     onesided_ ? Fft::kRealToComplex : Fft::kForward, {axis + 1}, {length_});
  }

  // Each frame in time, times `weights`, added up.
  Value Synthesise(Value spectrogram, Value weights) const {
    const int64_t bins = onesided_ ? length_ / 2 + 1 : length_;
    if (spectrogram.rank() < 2 || spectrogram.dim(-1) != bins) {
      return op_.Fail("an fft_length of ", length_, " needs shape [..., frames, ", bins, "], not ",
                      DimsString(spectrogram.dims()));
    }
    const Value frames = Transform(spectrogram, onesided_ ? Fft::kComplexToReal : Fft::kInverse,
                                   {spectrogram.rank() - 1}, {length_});
    const Value scaled = weights / (Gain() * static_cast<double>(length_));
    return AddOverlaps(frames * ir::Cast(scaled, RealType(frames.dtype())), hop_);
  }

 private:
  double Gain() const { return op_.attr<bool>("normalized") ? 1 / std::sqrt(length_) : 1; }

  Value Centred(Value window) const {
    if (window.rank() != 1 || window.dim(0) > length_ || IsComplex(window.dtype())) {
      return op_.Fail("window must be a list of at most ", length_, " real numbers");
    }
    const int64_t room = length_ - window.dim(0);
    return PadAxis(ir::Cast(window, DType::kFloat64), 0, room / 2, room - room / 2);
  }

  Lowering& op_;
  int64_t length_;
  int64_t hop_;
  bool onesided_;
  Value window_;  // float64
};

// What a shape rule knows of the same.
struct KnownFraming {
  KnownFraming(const Inference& op, int first)
      : length(KnownSize(op, first)),
        hop(op.has(first + 1) || length < 0 ? KnownSize(op, first + 1) : DefaultHop(length)),
        onesided(op.attr<bool>("onesided")) {}

  TensorType Spectrogram(DType dtype, const TensorShape& signal, int64_t samples) const {
    if (signal.rank() < 1) return {ComplexType(dtype)};
    const int64_t bins = onesided && length > 0 ? length / 2 + 1 : length;
    return {ComplexType(dtype),
            Splice(signal.dims(), signal.rank() - 1, 1, {CountFrames(samples, length, hop), bins})};
  }

  TensorType Signal(const TensorType& spectrogram, int64_t samples) const {
    const DType complex = ComplexType(spectrogram.dtype);
    return {onesided ? RealType(complex) : complex, SignalShape(spectrogram.shape, samples)};
  }

  int64_t length;
  int64_t hop;
  bool onesided;
};

Values LowerStft(Lowering& op) {
  const Value signal = op.operand(0);
  const Framing framing(op, 1);
  const auto mode = static_cast<PadMode>(op.Choice("pad_mode", kPadModes));
  const int64_t margin = op.attr<bool>("center") && signal.rank() > 0 ? framing.length() / 2 : 0;
  return framing.Analyse(margin == 0 ? signal
                                     : PadAxis(signal, signal.rank() - 1, margin, margin, mode));
}

TensorTypes InferStft(Inference& op) {
  const KnownFraming framing(op, 1);
  int64_t samples = op.shape(0).dim(-1);
  if (samples != kUnknownSize && op.attr<bool>("center")) samples += framing.length / 2 * 2;
  return framing.Spectrogram(op.dtype(0), op.shape(0), samples);
}

// An inverse divides by the sum of the squared windows over each sample.
void CheckCoverage(Value sums) {
  constexpr double kLeastSum = 1e-11;  // as in PyTorch
  ir::Check(sums > kLeastSum,
            "the windows give some sample no weight; use a shorter hop, a window without zeros, or "
            "centred frames");
}

// The reciprocals of those sums for `frames` frames, of which [start, end) must be usable. They
// repeat with each hop but for both ends, so only a few frames' worth is computed.
Value Normaliser(const Framing& framing, int64_t frames, int64_t start, int64_t end, DType dtype) {
  const int64_t hop = framing.hop();
  const int64_t few = std::min(frames, CeilDiv(framing.length(), hop) + 1);
  const Value squares = framing.window() * framing.window();
  const Value sums = AddOverlaps(ir::BroadcastTo(squares, {few, framing.length()}), hop);
  const int64_t skipped = (frames - few) * hop;
  const int64_t steady = (few - 2) * hop;  // if frames were skipped, this hop is like all of theirs
  const int64_t checked = std::max(end - skipped, std::min(end, steady + hop));
  CheckCoverage(ir::Slice(sums, 0, start, checked - start));
  const Value reciprocals = ir::Cast(1 / sums, dtype);
  if (skipped == 0) return reciprocals;
  const Value middle = ir::BroadcastTo(ir::Slice(reciprocals, 0, steady, hop), {frames - few, hop});
  return ir::Concat({ir::Slice(reciprocals, 0, 0, steady), ir::Reshape(middle, {skipped}),
                     ir::Slice(reciprocals, 0, steady, sums.dim(0) - steady)},
                    0);
}

Values LowerIstft(Lowering& op) {
  const Framing framing(op, 1);
  const Value sums = framing.Synthesise(op.operand(0), framing.window());
  const int axis = sums.rank() - 1;
  const int64_t total = sums.dim(-1);
  const int64_t start = op.attr<bool>("center") && total > 0 ? framing.length() / 2 : 0;
  const int64_t length = op.Int(4, total - 2 * start);
  if (length < 0) return op.Fail("length cannot be negative, as ", length, " is");
  if (!op.ok()) return sums;
  const int64_t count = std::min(length, total - start);
  const Value normaliser =
      Normaliser(framing, op.operand(0).dim(-2), start, start + count, RealType(sums.dtype()));
  return ir::Resize(ir::Slice(sums, axis, start, count) * ir::Slice(normaliser, 0, start, count),
                    axis, length);
}

TensorTypes InferIstft(Inference& op) {
  const KnownFraming framing(op, 1);
  int64_t samples = CountSamples(op.shape(0).dim(-2), framing.length, framing.hop);
  if (samples > 0 && op.attr<bool>("center")) samples -= framing.length / 2 * 2;
  return framing.Signal(op.type(0), op.has(4) ? KnownSize(op, 4) : samples);
}

Framing StreamFraming(Lowering& op) {
  const Framing framing(op, 2);
  if (framing.hop() > framing.length()) op.Fail("the hop of a stream cannot exceed fft_length");
  return framing;
}

Values LowerStreamingStft(Lowering& op) {
  const Framing framing = StreamFraming(op);
  const int axis = op.Axis(-1, op.operand(0).rank());
  const Value samples = ir::Concat({op.operand(1), op.operand(0)}, axis);
  const Value frames = framing.Analyse(samples);
  const int64_t done = frames.dim(-2) * framing.hop();
  return {frames, ir::Slice(samples, axis, done, samples.dim(axis) - done)};
}

TensorTypes InferStreamingStft(Inference& op) {
  const KnownFraming framing(op, 2);
  const TensorShape& chunk = op.shape(0);
  const bool sized = chunk.dim(-1) != kUnknownSize && op.shape(1).dim(-1) != kUnknownSize;
  const int64_t samples = sized ? chunk.dim(-1) + op.shape(1).dim(-1) : kUnknownSize;
  const int64_t frames = CountFrames(samples, framing.length, framing.hop);
  TensorType state{MixedType(op.dtype(0), op.dtype(1))};
  if (chunk.rank() > 0) {
    const int64_t left = frames == kUnknownSize ? kUnknownSize : samples - frames * framing.hop;
    state.shape = Splice(chunk.dims(), chunk.rank() - 1, 1, {std::max(left, kUnknownSize)});
  }
  return std::vector{framing.Spectrogram(state.dtype, chunk, samples), state};
}

Values LowerStreamingIstft(Lowering& op) {
  const Framing framing = StreamFraming(op);
  const int64_t hop = framing.hop();
  const int64_t layers = CeilDiv(framing.length(), hop);
  // In a stream without ends the divisor repeats with each hop, so it can join the window.
  const Value window = ir::Reshape(ir::Resize(framing.window(), 0, layers * hop), {layers, hop});
  const Value coverage = ir::Reduce(Opcode::kAdd, window * window, {0});
  CheckCoverage(coverage);
  const Value weights = ir::Reshape(window / coverage, {layers * hop});
  const Value fresh = framing.Synthesise(op.operand(0), ir::Resize(weights, 0, framing.length()));

  const int axis = fresh.rank() - 1;
  const int64_t overlap = framing.length() - hop;
  const Value state = op.operand(1);
  const Dims state_dims = Splice(fresh.dims(), axis, 1, {overlap});
  if (!op.ok() || state.dims() != state_dims || state.dtype() != fresh.dtype()) {
    return op.Fail("state must be ", fresh.dtype(), DimsString(state_dims));
  }
  const int64_t done = op.operand(0).dim(-2) * hop;
  const Value sums =
      ir::Resize(fresh, axis, done + overlap) + ir::Resize(state, axis, done + overlap);
  return {ir::Slice(sums, axis, 0, done), ir::Slice(sums, axis, done, overlap)};
}

TensorTypes InferStreamingIstft(Inference& op) {
  const KnownFraming framing(op, 2);
  const int64_t samples = CountSamples(op.shape(0).dim(-2), framing.hop, framing.hop);
  return std::vector{framing.Signal(op.type(0), samples), op.type(1)};
}

}  // namespace

OpDefs StftOps() {
  const Attributes spectrum = {{"normalized", false}, {"onesided", true}};
  return {
      {.name = "Frame",
       .operands = "signal frame_length hop",
       .attributes = {{"axis", -1}, {"pad_end", false}},
       .summary = "Cuts an axis into frames, which may overlap.",
       .lower = LowerFrame,
       .infer = InferFrame},
      {.name = "OverlapAdd",
       .operands = "frames hop",
       .summary = "Lays frames along one axis, and adds where they overlap.",
       .lower = [](Lowering& op) -> Values {
         return AddOverlaps(op.operand(0), PositiveSize(op, 1, "hop"));
       },
       .infer = [](Inference& op) -> TensorTypes {
         const TensorShape& shape = op.shape(0);
         const int64_t samples = CountSamples(shape.dim(-2), shape.dim(-1), KnownSize(op, 1));
         return TensorType{op.dtype(0), SignalShape(shape, samples)};
       },
       .widens_halves = true},
      {.name = "STFT",
       .operands = "signal fft_length hop? window?",
       .attributes = Attributes(spectrum).Set("center", true).Set("pad_mode", "reflect"),
       .summary = "The spectrum of each windowed frame of a signal.",
       .lower = LowerStft,
       .infer = InferStft},
      {.name = "ISTFT",
       .operands = "spectrogram fft_length hop? window? length?",
       .attributes = Attributes(spectrum).Set("center", true),
       .summary = "The inverse of STFT.",
       .lower = LowerIstft,
       .infer = InferIstft},
      {.name = "StreamingSTFT",
       .operands = "chunk:T state:T fft_length hop? window?",
       .attributes = spectrum,
       .summary = "The frames of an STFT that a chunk of samples completes, and the next state.",
       .lower = LowerStreamingStft,
       .infer = InferStreamingStft},
      {.name = "StreamingISTFT",
       .operands = "chunk state fft_length hop? window?",
       .attributes = spectrum,
       .summary = "The samples of an ISTFT that a chunk of frames completes, and the next state.",
       .lower = LowerStreamingIstft,
       .infer = InferStreamingIstft},
  };
}

}  // namespace phasor::ops
