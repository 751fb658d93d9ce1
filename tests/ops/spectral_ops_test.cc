// Known values and errors of the FFT and signal ops. numpy_test.cc has random cases.

#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using C = std::complex<float>;

// A scope keeps its first error, so each case has its own.
Scope New() { return Scope::NewRootScope(); }
Tensor Noise(DimSpan dims) { return RandomTensor(DType::kFloat32, dims); }

TEST(Fft, CropsPadsAndScales) {
  const Input four = {1.0F, 2.0F, 3.0F, 4.0F};
  EXPECT_TRUE(Near(Evaluate(IFFTND(New(), four)), {2.5F, C(-0.5, -0.5), -0.5F, C(-0.5, 0.5)}));
  EXPECT_TRUE(Near(Evaluate(IFFTND(New(), four, {2})), {1.5, -0.5}));
  EXPECT_TRUE(Near(Evaluate(IFFTND(New(), {1.0F, 2.0F}, {4})),
                   {0.75F, C(0.25, 0.5), -0.25F, C(0.25, -0.5)}));
  EXPECT_TRUE(Near(Evaluate(IFFTND(New(), four, {0})), {}));
  EXPECT_TRUE(Near(Evaluate(FFTND(New(), 3.0F)), C(3, 0)));
  EXPECT_TRUE(
      Near(Evaluate(FFTND(New(), {{1.0F, 2.0F}, {3.0F, 4.0F}}, {}, {0})), {{4, 6}, {-2, -2}}));
  EXPECT_TRUE(Near(Evaluate(RFFT(New(), {3.0F, 1.0F}, {4}, RFFT::Norm("ortho"))),
                   {2.0F, C(1.5, -0.5), 1.0F}));
  EXPECT_TRUE(Near(Evaluate(RFFT(New(), Noise({2, 0}), {4})), {{0, 0, 0}, {0, 0, 0}}));
}

TEST(Fft, InvertsRealTransforms) {
  const Scope scope = New();
  const Output bins = RFFT(scope, {2.0F, -1.0F, 4.0F, 0.0F, 3.0F});
  EXPECT_TRUE(Near(Evaluate(IRFFT(scope, bins, {5})), {2, -1, 4, 0, 3}));
  EXPECT_EQ(Evaluate(IRFFT(scope, bins)).dims(), Dims{4});
  EXPECT_TRUE(Near(Evaluate(IRFFT(scope, {C(4, 9), C(0, 0), C(8, -5)}, {4})), {3, -1, 3, -1}));
}

TEST(Fft, LeavesItsInputAlone) {
  const Scope scope = New();
  const Output x = Placeholder(scope, DType::kFloat32, {6, 8});
  const Output bins = RFFT2D(scope, x);
  const Output back = IRFFT2D(scope, bins);
  const Feed feed = {x, Noise({6, 8})};
  const Session session(scope);
  for (int run = 0; run < 2; ++run) {
    const auto results = session.Run({feed}, {bins, back});
    ASSERT_TRUE(results.ok()) << results.status();
    EXPECT_TRUE(Near((*results)[0], Evaluate(bins, {feed})));
    EXPECT_TRUE(Near((*results)[1], Noise({6, 8})));
  }
}

TEST(Fft, TwiddlesDoNotDrift) {
  for (const int64_t n : {400, 10007, 1 << 20}) {
    const Scope scope = New();
    const Output x = Placeholder(scope, DType::kFloat32, {2});
    const Output spectrum = FFT(scope, x, {n});
    const auto results = Session(scope).Run({{x, Tensor::Of<float>({2}, {0, 1})}}, {spectrum});
    ASSERT_TRUE(results.ok()) << results.status();
    double squares = 0;
    double k = 0;
    for (const std::complex<double> bin : results->front().values<C>()) {
      squares += std::norm(bin - std::polar(1.0, -2 * std::numbers::pi * k++ / n));
    }
    EXPECT_EQ(k, n);
    EXPECT_LE(std::sqrt(squares / n), 6e-7) << n;
  }
}

TEST(Fft, TakesFedAndComputedLengthsAndAxes) {
  const Scope scope = New();
  const Output length = Placeholder(scope, DType::kInt32, {-1});
  const Output axes = Placeholder(scope, DType::kInt32, {-1});
  const Tensor x = Noise({3, 4});
  const Output y = IFFTND(scope, x, length * 2, axes);
  const auto run = [&](absl::Span<const int32_t> halves, absl::Span<const int32_t> named) {
    return Evaluate(y, {{length, Tensor::Of({std::ssize(halves)}, halves)},
                        {axes, Tensor::Of({std::ssize(named)}, named)}});
  };
  EXPECT_TRUE(Near(run({1}, {0}), Evaluate(IFFTND(scope, x, {2}, {0}))));
  EXPECT_TRUE(Near(run({3, 1}, {-1, 0}), Evaluate(IFFT2D(scope, x, {2, 6}))));
  EXPECT_TRUE(Near(run({}, {}), Evaluate(IFFT2D(scope, x))));
}

TEST(SpectralOps, NameWhatIsWrong) {
  const Tensor x = Noise({3, 16});
  const Tensor bins = RandomTensor(DType::kComplex64, {3, 5});
  EXPECT_TRUE(Fails(FFTND(New(), x, {}, {1, -1}), "axis 1 is repeated"));
  EXPECT_TRUE(Fails(FFTND(New(), x, {}, {2}), "out of range"));
  EXPECT_TRUE(Fails(FFTND(New(), x, {4}, {0, 1}), "1 entries for 2 axes"));
  EXPECT_TRUE(Fails(FFT(New(), x, {-1}), "cannot be negative"));
  EXPECT_TRUE(Fails(FFT(New(), x, {}, FFT::Norm("unit")), "norm must be one of"));
  EXPECT_TRUE(Fails(FFT(New(), {1, 2}), "use Cast"));
  EXPECT_TRUE(Fails(RFFT(New(), bins), "takes real"));
  EXPECT_TRUE(Fails(STFT(New(), x, 8, 0), "hop must be positive"));
  EXPECT_TRUE(Fails(STFT(New(), x, 8, 2, Noise({9})), "at most 8"));
  EXPECT_TRUE(Fails(STFT(New(), bins, 4), "Onesided(false)"));
  EXPECT_TRUE(Fails(ISTFT(New(), bins, 16), "[..., frames, 9]"));
  EXPECT_TRUE(Fails(ISTFT(New(), bins, 8, 8), "no weight"));
  EXPECT_TRUE(Fails(StreamingISTFT(New(), bins, Noise({3}), 8), "state must be float32[6]"));
  EXPECT_TRUE(Fails(MelFilterBank(New(), 4, 16, 8000, 0, 5000), "high_hz <= sample_rate / 2"));
  EXPECT_TRUE(Fails(DCT(New(), x, -1, DCT::Type(4)), "type must be 2 or 3"));
}

TEST(Stft, CountsWholeFrames) {
  EXPECT_EQ(Evaluate(STFT(New(), Noise({20}), 8, 4, std::nullopt, STFT::Center(false))).dims(),
            Dims({4, 5}));
  EXPECT_TRUE(Near(Evaluate(Frame(New(), {1, 2, 3, 4, 5}, 3, 2, Frame::PadEnd(true))),
                   {{1, 2, 3}, {3, 4, 5}, {5, 0, 0}}));
}

TEST(Stft, IsUndoneWithDefaultArguments) {
  for (const int64_t fft_length : {4, 16, 400}) {
    const Scope scope = New();
    const Output x = Placeholder(scope, DType::kFloat32, {2, -1});
    const Output back = ISTFT(scope, STFT(scope, x, fft_length), fft_length);
    for (const int64_t hops : {1, 5, 23}) {
      const Tensor signal = Noise({2, hops * fft_length / 4});
      EXPECT_TRUE(Near(Evaluate(back, {{x, signal}}), signal)) << fft_length << " " << hops;
    }
  }
}

// Runs `step` on pieces of `whole` along its first axis, and joins the results.
template <typename Step>
Output InChunks(const Output& whole, const Dims& sizes, Output state, Step step) {
  OutputList results;
  for (const Output& chunk : SplitV(whole.scope(), whole, sizes, 0, std::ssize(sizes)).outputs()) {
    const auto next = step(chunk, state);
    results.push_back(next);
    state = next.next_state();
  }
  return Concat(whole.scope(), results, 0);
}

TEST(Streams, EqualTheOfflineTransforms) {
  constexpr int kLength = 16;
  constexpr int kFrames = 9;
  for (const int hop : {4, 6, 8}) {
    const Scope scope = New();
    const int overlap = kLength - hop;
    const Output x = Placeholder(scope, DType::kFloat32, {kFrames * hop});
    const Feed feed = {x, Noise({kFrames * hop})};
    const Output zeros = Fill(scope, {overlap}, 0.0F);
    const Output delayed = Concat(scope, {zeros, x}, 0);

    const Output frames = InChunks(x, {hop, 1, 3 * hop, 0, -1}, zeros, [&](auto chunk, auto state) {
      return StreamingSTFT(scope, chunk, state, kLength, hop);
    });
    const Output offline = STFT(scope, delayed, kLength, hop, std::nullopt, STFT::Center(false));
    EXPECT_TRUE(Near(Evaluate(frames, {feed}), Evaluate(offline, {feed})));

    const Output samples = InChunks(frames, {1, 0, 3, -1}, zeros, [&](auto chunk, auto state) {
      return StreamingISTFT(scope, chunk, state, kLength, hop);
    });
    EXPECT_TRUE(Near(Evaluate(samples, {feed}),
                     Evaluate(Slice(scope, delayed, {0}, {kFrames * hop}), {feed})));
  }
}

}  // namespace
}  // namespace phasor::testing
