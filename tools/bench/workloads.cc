// The groups fused, fft and spectral mirror, op for op, what the peers are timed on.

#include "phasor/tools/bench/workloads.h"

#include "phasor/phasor.h"

namespace phasor::bench {
namespace {

Output Gate(const Scope& s, const OutputList& in) {
  const Output &x = in[0], &y = in[1];
  return ops::Sigmoid(s, 1.5 * x + y) * ops::Tanh(s, y) + ops::ClipByValue(s, x, -1.0, 1.0);
}

Output LogPower(const Scope& s, const OutputList& in) {
  return ops::Log(s, ops::Abs(s, ops::Conj(s, in[0]) * in[1]) + 1e-3);
}

Output Whiten(const Scope& s, const OutputList& in) {
  const Output cross = ops::Conj(s, in[0]) * in[1];
  return cross / (ops::Abs(s, cross) + 1e-6);
}

Output ComplexSigmoid(const Scope& s, const OutputList& in) {
  return ops::Sigmoid(s, ops::Conj(s, in[0]));
}

Output Standardize(const Scope& s, const OutputList& in) {
  const Output centred = in[0] - ops::Mean(s, in[0], {0}, ops::Mean::KeepDims(true));
  return centred / ops::Sqrt(s, ops::Mean(s, centred * centred, {0}, ops::Mean::KeepDims(true)));
}

Output Cosine(const Scope& s, const OutputList& in) {
  const Output &a = in[0], &b = in[1];
  return ops::Sum(s, a * b, {-1}) /
         ops::Sqrt(s, ops::Sum(s, a * a, {-1}) * ops::Sum(s, b * b, {-1}));
}

Output Softmax(const Scope& s, const OutputList& in) {
  const Output e = ops::Exp(s, in[0] - ops::Max(s, in[0], {-1}, ops::Max::KeepDims(true)));
  return e / ops::Sum(s, e, {-1}, ops::Sum::KeepDims(true));
}

Output Pooled(const Scope& s, const OutputList& in) {
  const Dims& dims = in[0].shape().dims();
  const Output blocks = ops::Reshape(s, in[0], Dims{dims[0], dims[1] / 2, 2, dims[2] / 2, 2});
  return ops::Tanh(s, ops::Max(s, blocks, {2, 4}));
}

Output IfftRows(const Scope& s, const OutputList& in) { return ops::IFFTND(s, in[0], {}, {-1}); }
Output IfftAll(const Scope& s, const OutputList& in) { return ops::IFFTND(s, in[0], {}, {}); }
Output RfftRows(const Scope& s, const OutputList& in) { return ops::RFFTND(s, in[0], {}, {-1}); }

Output ConjIfftSigmoid(const Scope& s, const OutputList& in) {
  return ops::Sigmoid(s, ops::IFFTND(s, ops::Conj(s, in[0]), {}, {}));
}

Output PhaseCorrelation(const Scope& s, const OutputList& in) {
  const Output a = ops::RFFTND(s, in[0], {}, {-2, -1});
  const Output b = ops::RFFTND(s, in[1], {}, {-2, -1});
  return ops::IRFFTND(s, Whiten(s, {a, b}), {}, {-2, -1});
}

Output CoilCombine(const Scope& s, const OutputList& in) {
  const Output &kspace = in[0], &maps = in[1];
  return ops::Abs(s, ops::Sum(s, ops::Conj(s, maps) * ops::IFFTND(s, kspace, {}, {-2, -1}), {0}));
}

Output LogSpectrogram(const Scope& s, const OutputList& in) {
  const Output &frames = in[0], &window = in[1];
  const Output spectrum = ops::RFFTND(s, frames * window, {}, {-1});
  return ops::Log(
      s, ops::Square(s, ops::Real(s, spectrum)) + ops::Square(s, ops::Imag(s, spectrum)) + 1e-3);
}

Output MatchedFilter(const Scope& s, const OutputList& in) {
  const Output &pulses = in[0], &response = in[1];
  const Output product = ops::FFTND(s, pulses, {}, {-1}) * ops::Conj(s, response);
  return ops::Abs(s, ops::IFFTND(s, product, {}, {-1}));
}

Output ThreeOps(const Scope& s, const OutputList& in) { return ops::Abs(s, in[0] * in[1] + in[0]); }

Output MatMul(const Scope& s, const OutputList& in) { return ops::MatMul(s, in[0], in[1]); }

template <typename... Sizes>
TensorType F(Sizes... sizes) {
  return {DType::kFloat32, {sizes...}};
}

template <typename... Sizes>
TensorType C(Sizes... sizes) {
  return {DType::kComplex64, {sizes...}};
}

}  // namespace

std::vector<Workload> Workloads() {
  return {
      {"fused", "gate_1k", Gate, {F(1024), F(1024)}},
      {"fused", "gate_64k", Gate, {F(65536), F(65536)}},
      {"fused", "gate_16m", Gate, {F(1 << 24), F(1 << 24)}},
      {"fused", "log_power", LogPower, {C(512, 512), C(512, 512)}},
      {"fused", "whiten", Whiten, {C(512, 512), C(512, 512)}},
      {"fused", "complex_sigmoid", ComplexSigmoid, {C(512, 512)}},
      {"fused", "standardize", Standardize, {F(4096, 256)}},
      {"fused", "cosine", Cosine, {F(4096, 384), F(4096, 384)}},
      {"fused", "softmax", Softmax, {F(1024, 1000)}},
      {"fused", "pooled", Pooled, {F(64, 112, 112)}},
      {"fft", "ifft_256x1024", IfftRows, {C(256, 1024)}},
      {"fft", "ifft_256x1000", IfftRows, {C(256, 1000)}},
      {"fft", "ifft_256x1009", IfftRows, {C(256, 1009)}},
      {"fft", "ifft_1m", IfftRows, {C(1 << 20)}},
      {"fft", "ifftn_512x512", IfftAll, {C(512, 512)}},
      {"fft", "ifftn_128x128x128", IfftAll, {C(128, 128, 128)}},
      {"fft", "rfft_3000x400", RfftRows, {F(3000, 400)}},
      {"spectral", "conj_ifft_sigmoid", ConjIfftSigmoid, {C(512, 512)}},
      {"spectral", "phase_correlation", PhaseCorrelation, {F(1024, 1024), F(1024, 1024)}},
      {"spectral", "coil_combine", CoilCombine, {C(16, 320, 320), C(16, 320, 320)}},
      {"spectral", "log_spectrogram", LogSpectrogram, {F(3000, 400), F(400)}},
      {"spectral", "matched_filter", MatchedFilter, {C(256, 4096), C(4096)}},
      {"overhead", "three_ops_16", ThreeOps, {F(16), F(16)}},
      {"matmul", "matmul_512", MatMul, {F(512, 512), F(512, 512)}, 2.0 * 512 * 512 * 512},
  };
}

}  // namespace phasor::bench
