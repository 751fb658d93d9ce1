// FFTs through the planner: their layouts, splits and fusion, and faults that others have shipped.

#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor {
namespace {

using testing::Evaluate;
using testing::Near;
using testing::RandomTensor;
using C = std::complex<float>;

class FftTest : public ::testing::Test {
 protected:
  // Inputs are fed, as a constant would be folded.
  Output Fed(const Tensor& value) {
    const Output x = ops::Placeholder(scope_, value.dtype(), value.shape());
    feeds_.push_back({x, value});
    return x;
  }
  Output Noise(DType dtype, DimSpan dims) { return Fed(RandomTensor(dtype, dims, feeds_.size())); }

  Tensor RunOn(const Output& y, int threads) {
    const auto results = Session(scope_, {.num_threads = threads}).Run(feeds_, {y});
    EXPECT_TRUE(results.ok()) << results.status();
    return results.ok() ? results->front() : Tensor();
  }

  // Agrees with the reference evaluator, and on three threads to the bit.
  Tensor Checked(const Output& y, double tolerance = 2e-6) {
    const Tensor result = Evaluate(y, feeds_, tolerance);
    EXPECT_TRUE(RunOn(y, 1) == RunOn(y, 3)) << y;
    return result;
  }

  int64_t LargestBuffer(const Output& y) {
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds_) shapes.push_back({feed.port, feed.value.dims()});
    return Session(scope_, {.num_threads = 1}).Prepare(shapes, {y}).value().largest_buffer_bytes();
  }

  const Scope scope_ = Scope::NewRootScope();
  std::vector<Feed> feeds_;
};

TEST_F(FftTest, TransformsALeadingAxis) {
  const Output x = Fed(Tensor::Of<C>({2, 2}, {1, 2, 3, 4}));
  EXPECT_TRUE(Near(Checked(ops::FFTND(scope_, x, {}, {0})), {{4, 6}, {-2, -2}}));
}

TEST_F(FftTest, InvertsAnOddRealLength) {
  const Output bins = ops::RFFT(scope_, Fed(Tensor::Of<float>({5}, {2, -1, 4, 0, 3})));
  EXPECT_TRUE(Near(Checked(ops::IRFFT(scope_, bins, {5})), {2, -1, 4, 0, 3}));
  EXPECT_EQ(Checked(ops::IRFFT(scope_, bins)).dims(), Dims{4});
}

TEST_F(FftTest, IgnoresImaginaryDcAndNyquist) {
  const Output bins = Fed(Tensor::Of<C>({3}, {C(4, 9), C(0), C(8, -5)}));
  EXPECT_TRUE(Near(Checked(ops::IRFFT(scope_, bins, {4})), {3, -1, 3, -1}));
}

TEST_F(FftTest, ScalesByThePaddedLength) {
  const Output x = Fed(Tensor::Of<float>({2}, {3, 1}));
  EXPECT_TRUE(Near(Checked(ops::RFFT(scope_, x, {4}, ops::RFFT::Norm("ortho"))),
                   Tensor::Of<C>({3}, {C(2), C(1.5, -0.5), C(1)})));
}

TEST_F(FftTest, PadsAnEmptyInput) {
  const Output x = Noise(DType::kFloat32, {2, 0});
  EXPECT_TRUE(Near(Checked(ops::RFFT(scope_, x, {4})), *Tensor::Zeros(DType::kComplex64, {2, 3})));
}

TEST_F(FftTest, LeavesItsInputAlone) {
  const Output x = ops::RFFT2D(scope_, Noise(DType::kFloat32, {512, 512}));
  const Tensor alone = RunOn(x, 1);
  const Session session(scope_);
  for (int run = 0; run < 2; ++run) {
    const auto both = session.Run(feeds_, {x, ops::IRFFT2D(scope_, x)});
    ASSERT_TRUE(both.ok()) << both.status();
    EXPECT_TRUE(both->front() == alone);
    EXPECT_TRUE(Near(both->back(), feeds_[0].value, 2e-6));
  }
}

TEST_F(FftTest, TwiddlesDoNotDrift) {
  for (const int64_t length : {400, 10007, 1 << 20}) {
    Tensor impulse = *Tensor::Zeros(DType::kComplex64, {length});
    impulse.mutable_values<C>()[1] = 1;
    std::vector<C> roots(length);
    for (int64_t k = 0; k < length; ++k)
      roots[k] = std::polar(1.0, -2 * std::numbers::pi * k / length);
    EXPECT_TRUE(
        Near(RunOn(ops::FFT(scope_, Fed(impulse)), 2), Tensor::Of<C>({length}, roots), 1e-6));
  }
}

TEST_F(FftTest, CountsTheFramesOfAnStft) {
  const Output x = Noise(DType::kFloat32, {20});
  EXPECT_EQ(Checked(ops::STFT(scope_, x, 8, 4, std::nullopt, ops::STFT::Center(false))).dims(),
            (Dims{4, 5}));
}

TEST_F(FftTest, RefusesALengthPastItsLimit) {
  const Output x = ops::Placeholder(scope_, DType::kFloat32, {4});
  const Output y = ops::RFFT(scope_, x, {(int64_t{1} << 31) + 2});
  EXPECT_NE(Session(scope_).Prepare({{x, {4}}}, {y}).status().message().find("past the limit"),
            std::string::npos);
}

TEST_F(FftTest, ReadsThroughViews) {
  const Output z = Noise(DType::kComplex64, {40, 96});
  const Output signal = Noise(DType::kFloat32, {3, 2000});
  ForEachInstructionSet([&] {
    for (const int axis : {0, 1}) {
      Checked(ops::FFTND(scope_, ops::Reverse(scope_, z, {0, 1}), {}, {axis}));
      Checked(ops::IFFTND(scope_, ops::Transpose(scope_, z, {1, 0}), {}, {axis}));
      Checked(ops::RFFTND(scope_, ops::Imag(scope_, z), {}, {axis}));
      Checked(ops::IRFFTND(scope_, ops::BroadcastTo(scope_, z, {5, 40, 96}), {}, {axis}));
    }
    for (const int hop : {1, 2, 160})
      Checked(ops::RFFT(scope_, ops::Frame(scope_, signal, 60, hop)));
  });
}

TEST_F(FftTest, TransformsRandomAxesAmongMaps) {
  constexpr int64_t kSizes[] = {1, 2, 3, 8, 15, 16, 33, 64, 70, 131};
  std::mt19937 random(1);
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    feeds_.clear();
    Dims dims(1 + random() % 4);
    do {
      for (int64_t& size : dims) size = kSizes[random() % 10];
    } while (NumElements(dims) > 20000);
    Dims axes;
    Dims lengths;
    for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
      if (random() % 2 == 0 && (axis > 0 || !axes.empty())) continue;
      const auto place = static_cast<ptrdiff_t>(random() % (axes.size() + 1));
      axes.insert(axes.begin() + place, axis);
      lengths.insert(lengths.begin() + place,
                     random() % 3 == 0 ? kSizes[random() % 7] : dims[axis]);
    }
    const int kind = trial % 4;
    const DType real = random() % 2 == 0 ? DType::kFloat32 : DType::kFloat64;
    Output x = Noise(kind == 2 ? real : ComplexType(real), dims);
    if (random() % 2 == 0) x = x * 0.5;
    Output y = kind == 0   ? ops::FFTND(scope_, x, lengths, axes).output()
               : kind == 1 ? ops::IFFTND(scope_, x, lengths, axes).output()
               : kind == 2 ? ops::RFFTND(scope_, x, lengths, axes).output()
                           : ops::IRFFTND(scope_, x, lengths, axes).output();
    if (random() % 2 == 0) y = -y;
    Checked(y, real == DType::kFloat32 ? 2e-6 : 1e-14);
  }
}

// Rolls, padding and conjugation in any order, on the axes of the transform and on others.
Output Disturbed(const Scope& scope, Output x, std::mt19937& random) {
  for (size_t steps = random() % 3; steps > 0; --steps) {
    const Dims dims = x.shape().dims();
    Dims axes;
    Dims shifts;
    Tensor borders = *Tensor::Zeros(DType::kInt64, {std::ssize(dims), 2});
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (random() % 4 == 0 || (axis == 0 && random() % 2 == 0)) continue;
      axes.push_back(axis);
      shifts.push_back(random() % 2 == 0 ? dims[axis] / 2 : random() % dims[axis]);
      for (const int side : {0, 1})
        borders.mutable_values<int64_t>()[2 * axis + side] = random() % 5;
    }
    const size_t choice = random() % 4;
    if (choice == 0) x = ops::Conj(scope, x);
    if (choice == 1) x = ops::Pad(scope, x, borders);
    if (choice > 1 && !axes.empty()) x = ops::Roll(scope, x, shifts, axes);
  }
  return x;
}

TEST_F(FftTest, RollsPadsAndConjugatesOnLoadsAndStores) {
  constexpr int64_t kSizes[] = {1, 2, 3, 8, 12, 15, 16, 36, 64, 100, 131, 256, 1024};
  std::mt19937 random(2);
  ForEachInstructionSet([&] {
    for (int trial = 0; trial < 200 && !HasFailure(); ++trial) {
      SCOPED_TRACE(trial);
      feeds_.clear();
      Dims dims(3);
      do {
        for (int64_t& size : dims) size = kSizes[random() % std::size(kSizes)];
      } while (NumElements(dims) > 6000);
      const Dims axes = std::vector<Dims>{{2}, {1}, {1, 2}, {2, 1}, {0, 1, 2}}[random() % 5];
      Dims lengths;
      const int kind = trial % 4;
      const DType real = random() % 2 == 0 ? DType::kFloat32 : DType::kFloat64;
      const Output x = Disturbed(scope_, Noise(kind == 2 ? real : ComplexType(real), dims), random);
      const bool pads = random() % 3 == 0;
      for (const int64_t axis : axes) {
        const int64_t size = x.shape().dim(axis);
        const int64_t whole = kind == 3 && axis == axes.back() && size > 1 ? 2 * size - 2 : size;
        lengths.push_back(whole + (pads ? random() % 9 : 0));
      }
      const char* op = std::array{"FFTND", "IFFTND", "RFFTND", "IRFFTND"}[kind];
      Checked(Disturbed(scope_, ops::Build(scope_, op, {x, lengths, axes}), random),
              real == DType::kFloat32 ? 2e-6 : 1e-14);
    }
  });
}

TEST_F(FftTest, CentredTransformsCopyNothing) {
  for (const int64_t side : {512, 405}) {
    feeds_.clear();
    const Output z = Noise(DType::kComplex64, {side, side});
    const Output y =
        ops::FFTShift(scope_, ops::IFFT2D(scope_, ops::IFFTShift(scope_, ops::Conj(scope_, z))));
    Checked(y);
    EXPECT_EQ(LargestBuffer(y), 0);
  }
}

TEST_F(FftTest, SplitsLongLines) {
  // Sides that are whole vectors, and sides that are not.
  const Output round = Noise(DType::kComplex128, {1 << 18});
  const Output odd = Noise(DType::kComplex64, {2, 525 * 1001});
  const Output wide = ops::Cast(scope_, odd, DType::kComplex128);
  Checked(ops::IFFT(scope_, round), 2e-15);
  Checked(ops::Abs(scope_, ops::FFT(scope_, ops::Conj(scope_, odd))));
  ForEachInstructionSet([&] {
    EXPECT_TRUE(Near(RunOn(ops::IFFT(scope_, ops::FFT(scope_, wide)), 2), RunOn(wide, 1), 4e-15));
  });
}

TEST_F(FftTest, SharesOneLongLineAmongThreads) {
  constexpr int64_t kEven = 1 << 18;
  constexpr int64_t kOdd = 243 * 25 * 49;
  constexpr int64_t kPrime = 131101;
  const Output signal = Noise(DType::kFloat64, {kOdd});
  const Output bins = Noise(DType::kComplex128, {kOdd / 2 + 1});
  const Output even = ops::RFFT(scope_, signal, {kEven});
  for (const Output& y :
       {even, ops::RFFT(scope_, signal).output(), ops::FFT(scope_, bins, {kPrime}).output(),
        ops::IRFFT(scope_, bins, {kEven}).output(), ops::IRFFT(scope_, bins, {kOdd}).output()}) {
    Checked(y, 4e-15);
    int jobs = 0;
    const auto serially = [&](int count, const std::function<void(int)>& task) {
      jobs += count > 1;
      for (int i = 0; i < count; ++i) task(i);
    };
    const Session session(scope_, {.num_threads = 2, .parallel_for = serially});
    ASSERT_TRUE(session.Run(feeds_, {y}).ok());
    EXPECT_GE(jobs, 2) << y;  // the columns of its matrix, and then the rows
  }
  const auto prepared = Session(scope_, {.num_threads = 2}).Prepare({{signal, {kOdd}}}, {even});
  EXPECT_FALSE(prepared.value().real_time().ok());
}

TEST_F(FftTest, KeepsTheLinesOfARealBatchApart) {
  constexpr int64_t kLines = 40;
  for (const int64_t length : {15, 31, 64, 225, 1009}) {
    const Tensor calm = RandomTensor(DType::kFloat32, {kLines, length});
    Tensor wild = calm.Clone();
    const float outliers[] = {NAN, INFINITY, 1e30F};
    for (int64_t line = 0; line < kLines; line += 2) {
      wild.mutable_values<float>()[line * length + 3] = outliers[line % 3];
    }
    const auto odd_lines = [&](const Tensor& signals) {
      const Output y = ops::IRFFT(scope_, ops::RFFT(scope_, Fed(signals)), {length});
      const Tensor all = RunOn(y, 1);
      std::vector<float> values;
      for (int64_t i = 0; i < all.num_elements(); ++i) {
        if (i / length % 2 == 1) values.push_back(all.values<float>()[i]);
      }
      return values;
    };
    EXPECT_EQ(odd_lines(wild), odd_lines(calm)) << length;
  }
}

TEST_F(FftTest, FillsTheLanesWithGroupsOfFewLines) {
  ForEachInstructionSet([&] {
    Checked(ops::FFT3D(scope_, Noise(DType::kComplex64, {8, 8, 8})));
    Checked(ops::IFFTND(scope_, Noise(DType::kComplex64, {7, 12, 3}), {}, {1}));
    Checked(ops::FFT3D(scope_, Noise(DType::kComplex128, {5, 6, 2})), 1e-14);
  });
}

TEST_F(FftTest, WorksInTheOutputsBuffer) {
  const Output z = Noise(DType::kComplex64, {512, 384});
  for (const Output& y : {ops::FFT2D(scope_, z).output(), ops::IFFT2D(scope_, z) * 2}) {
    Checked(y);
    EXPECT_LT(LargestBuffer(y), feeds_[0].value.byte_size() / 4);
  }
}

TEST_F(FftTest, KeepsAValueThatIsReadAgain) {
  const Output rows = ops::FFT(scope_, Noise(DType::kComplex64, {384, 384}));
  const Output both = ops::FFTND(scope_, rows, {}, {0});
  Checked(both + rows);
  Checked(both + ops::Transpose(scope_, rows, {1, 0}));
  Checked(both + ops::Reverse(scope_, rows, {1}));
  Checked(ops::FFT(scope_, both) + rows);
}

TEST_F(FftTest, FiltersAnImageThroughPaddedRows) {
  const Output a = ops::RFFT2D(scope_, Noise(DType::kFloat32, {400, 512}));
  const Output b = ops::RFFT2D(scope_, Noise(DType::kFloat32, {400, 512}));
  Checked(ops::IRFFT2D(scope_, a * ops::Conj(scope_, b)));
}

TEST_F(FftTest, FusesWithItsNeighbours) {
  constexpr int64_t kCacheBytes = 256 << 10;
  const Output frames = ops::Frame(scope_, Noise(DType::kFloat32, {100000}), 400, 160);
  const Output power = ops::Square(
      scope_, ops::Abs(scope_, ops::RFFT(scope_, frames * Noise(DType::kFloat32, {400}))));
  const Output spectra = ops::FFT(scope_, Noise(DType::kComplex64, {64, 2048}));
  for (const Output& y :
       {ops::Log(scope_, power + 100).output(), ops::Sum(scope_, power, {1}).output(),
        ops::Abs(scope_, ops::IFFT(scope_, spectra * Noise(DType::kComplex64, {2048}))).output()}) {
    Checked(y);
    EXPECT_LE(LargestBuffer(y), kCacheBytes) << y;
  }
}

}  // namespace
}  // namespace phasor
