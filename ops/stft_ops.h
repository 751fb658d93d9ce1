// Short-time Fourier transforms, of whole signals and of streams. Time is the last axis of a
// signal, and a spectrogram is [..., frames, bins]. See docs/signal.md.
//
//   auto spectrogram = ops::STFT(scope, samples, 512);
//   auto cleaned = ops::ISTFT(scope, spectrogram * mask, 512);

#ifndef PHASOR_OPS_STFT_OPS_H_
#define PHASOR_OPS_STFT_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

// Replaces an axis by two: each whole frame, `hop` apart, and the places within one.
class Frame : public Op<Frame> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Axis(int64_t axis) const { return With("axis", axis); }  // the last by default
    // Gives every frame that starts inside the signal, filled up with zeros.
    Attrs PadEnd(bool pad) const { return With("pad_end", pad); }
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }
  static Attrs PadEnd(bool pad) { return Attrs().PadEnd(pad); }

  using Op::Op;
  Frame(Site site, const Input& signal, const Input& frame_length, const Input& hop,
        const Attrs& attrs = {})
      : Op(Build(site, "Frame", {signal, frame_length, hop}, attrs)) {}
};

// (frames, hop): lays [..., frames, length] along one axis, `hop` apart, and adds the overlaps.
using OverlapAdd = BinaryOp<"OverlapAdd">;

// The attributes of all four transforms below. Give an inverse those of its transform.
template <typename Self>
struct FrameSpectrumAttrs : AttrsOf<Self> {
  // Divides the spectrum by the root of `fft_length`.
  Self Normalized(bool normalized) const { return this->With("normalized", normalized); }
  // If false, the signal is complex and a frame has all `fft_length` bins.
  Self Onesided(bool onesided) const { return this->With("onesided", onesided); }
};

// `hop` is by default a quarter of `fft_length`, and `window` a periodic Hann window. A shorter
// window is centred in the frame.
class STFT : public Op<STFT> {
 public:
  struct Attrs : FrameSpectrumAttrs<Attrs> {
    // Pads both ends by half a frame, so that frame i is centred on sample i * hop. The default.
    Attrs Center(bool center) const { return With("center", center); }
    // A mode of Pad: reflect by default.
    Attrs PadMode(const std::string& mode) const { return With("pad_mode", mode); }
  };
  static Attrs Center(bool center) { return Attrs().Center(center); }
  static Attrs PadMode(const std::string& mode) { return Attrs().PadMode(mode); }
  static Attrs Normalized(bool normalized) { return Attrs().Normalized(normalized); }
  static Attrs Onesided(bool onesided) { return Attrs().Onesided(onesided); }

  using Op::Op;
  STFT(Site site, const Input& signal, const Input& fft_length, const Input& hop = std::nullopt,
       const Input& window = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "STFT", {signal, fft_length, hop, window}, attrs)) {}
};

// The least-squares inverse of STFT. Give the signal's `length` to get back the samples past its
// last whole hop. The run fails if no window reaches some sample.
class ISTFT : public Op<ISTFT> {
 public:
  struct Attrs : FrameSpectrumAttrs<Attrs> {
    Attrs Center(bool center) const { return With("center", center); }
  };
  static Attrs Center(bool center) { return Attrs().Center(center); }
  static Attrs Normalized(bool normalized) { return Attrs().Normalized(normalized); }
  static Attrs Onesided(bool onesided) { return Attrs().Onesided(onesided); }

  using Op::Op;
  ISTFT(Site site, const Input& spectrogram, const Input& fft_length,
        const Input& hop = std::nullopt, const Input& window = std::nullopt,
        const Input& length = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "ISTFT", {spectrogram, fft_length, hop, window, length}, attrs)) {}
};

// One step of a stream. Its `next_state()` is the `state` of the step after it.
template <OpName kName>
class StreamingOp : public Op<StreamingOp<kName>> {
 public:
  struct Attrs : FrameSpectrumAttrs<Attrs> {};
  static Attrs Normalized(bool normalized) { return Attrs().Normalized(normalized); }
  static Attrs Onesided(bool onesided) { return Attrs().Onesided(onesided); }

  using Op<StreamingOp>::Op;
  StreamingOp(Site site, const Input& chunk, const Input& state, const Input& fft_length,
              const Input& hop = std::nullopt, const Input& window = std::nullopt,
              const Attrs& attrs = {})
      : Op<StreamingOp>(Build(site, kName.text, {chunk, state, fft_length, hop, window}, attrs)) {}

  Output next_state() const { return (*this)[1]; }
};

// The frames that a chunk of samples completes: together, the uncentred STFT of the first state
// followed by all chunks. The state is the samples that later frames need. It keeps its shape if it
// starts as `fft_length - hop` zeros and each chunk is a whole number of hops.
using StreamingSTFT = StreamingOp<"StreamingSTFT">;

// `hop` samples for each frame of a chunk. The state is the `fft_length - hop` unfinished samples,
// and starts as zeros. After so many samples, the output is that of the uncentred ISTFT.
using StreamingISTFT = StreamingOp<"StreamingISTFT">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_STFT_OPS_H_
