// Windows, filter banks and the transforms that rest on an FFT, with SciPy's meanings. See
// docs/signal.md.
//
//   auto smooth = ops::FFTConvolve(scope, samples, ops::HannWindow(scope, 101));
//   auto envelope = ops::Abs(scope, ops::Hilbert(scope, smooth));

#ifndef PHASOR_OPS_SIGNAL_OPS_H_
#define PHASOR_OPS_SIGNAL_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

struct TaperAttrs : AttrsOf<TaperAttrs> {
  // The default suits spectra: a symmetric window one sample longer, without its last sample.
  TaperAttrs Periodic(bool periodic) const { return With("periodic", periodic); }
  TaperAttrs Dtype(DType dtype) const { return With("dtype", dtype); }  // float32 by default
};

template <OpName kName>
class TaperOp : public Op<TaperOp<kName>> {
 public:
  using Attrs = TaperAttrs;
  static Attrs Periodic(bool periodic) { return Attrs().Periodic(periodic); }
  static Attrs Dtype(DType dtype) { return Attrs().Dtype(dtype); }

  using Op<TaperOp>::Op;
  TaperOp(Site site, const Input& length, const Attrs& attrs = {})
      : Op<TaperOp>(Build(site, kName.text, {length}, attrs)) {}
};

using HannWindow = TaperOp<"HannWindow">;
using HammingWindow = TaperOp<"HammingWindow">;
using BlackmanWindow = TaperOp<"BlackmanWindow">;
using BlackmanHarrisWindow = TaperOp<"BlackmanHarrisWindow">;
using BartlettWindow = TaperOp<"BartlettWindow">;

// `beta`, from 0 to 700, trades a wider main lobe for lower side lobes.
class KaiserWindow : public Op<KaiserWindow> {
 public:
  using Attrs = TaperAttrs;
  static Attrs Periodic(bool periodic) { return Attrs().Periodic(periodic); }
  static Attrs Dtype(DType dtype) { return Attrs().Dtype(dtype); }

  using Op::Op;
  KaiserWindow(Site site, const Input& length, double beta, Attrs attrs = {})
      : Op(Build(site, "KaiserWindow", {length}, attrs.Set("beta", beta))) {}
};

// Triangular filters as [fft_length / 2 + 1, num_mels], by which to multiply a spectrogram. They
// span `low_hz` to `high_hz`, by default 0 to half the sample rate. The defaults are librosa's.
class MelFilterBank : public Op<MelFilterBank> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // slaney (the default), which is linear below 1 kHz, or htk.
    Attrs Scale(const std::string& scale) const { return With("scale", scale); }
    // slaney (the default) gives each filter an area of 1, and none a peak of 1.
    Attrs Norm(const std::string& norm) const { return With("norm", norm); }
    Attrs Dtype(DType dtype) const { return With("dtype", dtype); }  // float32 by default
  };
  static Attrs Scale(const std::string& scale) { return Attrs().Scale(scale); }
  static Attrs Norm(const std::string& norm) { return Attrs().Norm(norm); }
  static Attrs Dtype(DType dtype) { return Attrs().Dtype(dtype); }

  using Op::Op;
  MelFilterBank(Site site, const Input& num_mels, const Input& fft_length, const Input& sample_rate,
                const Input& low_hz = std::nullopt, const Input& high_hz = std::nullopt,
                const Attrs& attrs = {})
      : Op(Build(site, "MelFilterBank", {num_mels, fft_length, sample_rate, low_hz, high_hz},
                 attrs)) {}
};

// The discrete cosine transform and its inverse, along `axis` or else the last one.
template <OpName kName>
class CosineTransform : public Op<CosineTransform<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Type(int64_t type) const { return this->With("type", type); }  // 2 (the default) or 3
    Attrs Norm(const std::string& norm) const { return this->With("norm", norm); }  // as for FFT
  };
  static Attrs Type(int64_t type) { return Attrs().Type(type); }
  static Attrs Norm(const std::string& norm) { return Attrs().Norm(norm); }

  using Op<CosineTransform>::Op;
  CosineTransform(Site site, const Input& x, const Input& axis = std::nullopt,
                  const Attrs& attrs = {})
      : Op<CosineTransform>(Build(site, kName.text, {x, axis}, attrs)) {}
};

using DCT = CosineTransform<"DCT">;
using IDCT = CosineTransform<"IDCT">;

// Linear convolution or correlation over `axes`, or else over all. The other axes broadcast, and
// the operand of lower rank gains leading axes of size 1. Correlation conjugates `kernel`.
template <OpName kName>
class FftFilter : public Op<FftFilter<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // full (the default), same (the middle of that, with the sizes of `x`) or valid.
    Attrs Mode(const std::string& mode) const { return this->With("mode", mode); }
  };
  static Attrs Mode(const std::string& mode) { return Attrs().Mode(mode); }

  using Op<FftFilter>::Op;
  FftFilter(Site site, const Input& x, const Input& kernel, const Input& axes = std::nullopt,
            const Attrs& attrs = {})
      : Op<FftFilter>(Build(site, kName.text, {x, kernel, axes}, attrs)) {}
};

using FFTConvolve = FftFilter<"FFTConvolve">;
using FFTCorrelate = FftFilter<"FFTCorrelate">;

// The analytic signal along `axis`, or else the last one: `x` plus i times its Hilbert transform.
class Hilbert : public Op<Hilbert> {
 public:
  using Op::Op;
  Hilbert(Site site, const Input& x, const Input& axis = std::nullopt)
      : Op(Build(site, "Hilbert", {x, axis})) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SIGNAL_OPS_H_
