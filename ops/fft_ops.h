// Fourier transforms of any length, over any axes, with NumPy's meanings. See docs/signal.md.
//
//   auto bins = ops::RFFT(scope, samples, {512});  // cropped or padded to 512 first
//   auto image = ops::IFFTND(scope, kspace, {}, {1, 2}, ops::IFFTND::Norm("ortho"));
//   auto centred = ops::FFTShift(scope, image, {1, 2});

#ifndef PHASOR_OPS_FFT_OPS_H_
#define PHASOR_OPS_FFT_OPS_H_

#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

struct FftAttrs : AttrsOf<FftAttrs> {
  // The direction that divides by the number of points: backward (the default) or forward. With
  // ortho, both divide by its root.
  FftAttrs Norm(const std::string& norm) const { return With("norm", norm); }
};

// A transform over `axes`, or else over the last `len(fft_length)` axes, or else over all. Each is
// first cropped or padded with zeros at its end, to its `fft_length`. An empty list counts as left
// out. A real transform has n / 2 + 1 bins on the last axis named; from m bins, and with no
// `fft_length`, the inverse gives 2 (m - 1) samples.
template <OpName kName>
class FftOverAxes : public Op<FftOverAxes<kName>> {
 public:
  using Attrs = FftAttrs;
  static Attrs Norm(const std::string& norm) { return Attrs().Norm(norm); }

  using Op<FftOverAxes>::Op;
  FftOverAxes(Site site, const Input& input, const Input& fft_length = std::nullopt,
              const Input& axes = std::nullopt, const Attrs& attrs = {})
      : Op<FftOverAxes>(Build(site, kName.text, {input, fft_length, axes}, attrs)) {}
};

using FFTND = FftOverAxes<"FFTND">;
using IFFTND = FftOverAxes<"IFFTND">;
using RFFTND = FftOverAxes<"RFFTND">;
using IRFFTND = FftOverAxes<"IRFFTND">;

// The same over the last one, two or three axes.
template <OpName kName>
class TrailingFft : public Op<TrailingFft<kName>> {
 public:
  using Attrs = FftAttrs;
  static Attrs Norm(const std::string& norm) { return Attrs().Norm(norm); }

  using Op<TrailingFft>::Op;
  TrailingFft(Site site, const Input& input, const Input& fft_length = std::nullopt,
              const Attrs& attrs = {})
      : Op<TrailingFft>(Build(site, kName.text, {input, fft_length}, attrs)) {}
};

using FFT = TrailingFft<"FFT">;
using FFT2D = TrailingFft<"FFT2D">;
using FFT3D = TrailingFft<"FFT3D">;
using IFFT = TrailingFft<"IFFT">;
using IFFT2D = TrailingFft<"IFFT2D">;
using IFFT3D = TrailingFft<"IFFT3D">;
using RFFT = TrailingFft<"RFFT">;
using RFFT2D = TrailingFft<"RFFT2D">;
using RFFT3D = TrailingFft<"RFFT3D">;
using IRFFT = TrailingFft<"IRFFT">;
using IRFFT2D = TrailingFft<"IRFFT2D">;
using IRFFT3D = TrailingFft<"IRFFT3D">;

// Moves frequency zero to the middle of `axes`, or of all axes, and back.
template <OpName kName>
class ShiftOp : public Op<ShiftOp<kName>> {
 public:
  using Op<ShiftOp>::Op;
  ShiftOp(Site site, const Input& x, const Input& axes = std::nullopt)
      : Op<ShiftOp>(Build(site, kName.text, {x, axes})) {}
};

using FFTShift = ShiftOp<"FFTShift">;
using IFFTShift = ShiftOp<"IFFTShift">;

// The frequency of each bin of a transform of `n` samples that are `spacing` apart, by default 1.
template <OpName kName>
class FrequencyOp : public Op<FrequencyOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Dtype(DType dtype) const { return this->With("dtype", dtype); }  // float32 by default
  };
  static Attrs Dtype(DType dtype) { return Attrs().Dtype(dtype); }

  using Op<FrequencyOp>::Op;
  FrequencyOp(Site site, const Input& n, const Input& spacing = std::nullopt,
              const Attrs& attrs = {})
      : Op<FrequencyOp>(Build(site, kName.text, {n, spacing}, attrs)) {}
};

using FFTFreq = FrequencyOp<"FFTFreq">;
using RFFTFreq = FrequencyOp<"RFFTFreq">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_FFT_OPS_H_
