// Folds and scans against plain loops.

#include "phasor/kernels/fold.h"

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/scan.h"
#include "phasor/tests/kernels/fenced_block.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

constexpr Fold kFolds[] = {Fold::kSum, Fold::kProduct, Fold::kMin, Fold::kMax};

template <class T>
std::complex<T> Combine(Fold fold, std::complex<T> a, std::complex<T> b) {
  return fold == Fold::kProduct ? a * b : a + b;
}

template <class T>
T Combine(Fold fold, T a, T b) {
  // Integers wrap.
  using Wide = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;
  if (fold == Fold::kMin) return b < a ? b : a;
  if (fold == Fold::kMax) return b > a ? b : a;
  if (fold == Fold::kProduct) return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
}

// Values whose fold is the same in any order, and which a lost or repeated term would change.
template <class T>
T Draw(Fold fold, std::mt19937& random) {
  const uint64_t bits = random() * 0x9E3779B97F4A7C15;  // Spreads 32 bits over 64.
  if constexpr (std::is_same_v<T, bool>) {
    return (random() % 50 == 0) != (fold == Fold::kMin || fold == Fold::kProduct);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(fold == Fold::kProduct ? bits | 1 : bits);
  } else if constexpr (!std::is_floating_point_v<T>) {
    using Part = typename T::value_type;
    if (fold == Fold::kProduct) return bits % 2 == 0 ? T(0, 1) : T(-1, 0);
    return {Draw<Part>(fold, random), Draw<Part>(fold, random)};
  } else if (fold == Fold::kProduct) {
    return random() % 16 == 0 ? (bits % 2 == 0 ? 2 : 0.5) : -1;
  } else {
    return static_cast<T>(bits % 32) - static_cast<T>(15.5);
  }
}

template <class T>
struct RandomBlock : FencedBlock {
  RandomBlock(size_t rows, size_t columns, ptrdiff_t step, Fold fold, std::mt19937& random)
      : FencedBlock(rows, columns, {step, 1}, sizeof(T), random), step(step) {
    for (size_t r = 0; r < rows; ++r) {
      for (size_t c = 0; c < columns; ++c) (*this)(r, c) = Draw<T>(fold, random);
    }
    Remember();
  }
  T& operator()(size_t row, size_t column) const { return *reinterpret_cast<T*>(At(row, column)); }

  ptrdiff_t step;
};

ptrdiff_t RowStep(size_t columns, bool may_repeat, std::mt19937& random) {
  const auto dense = static_cast<ptrdiff_t>(columns);
  const ptrdiff_t steps[] = {dense, dense, dense, dense + 3, -dense, may_repeat ? 0 : dense};
  return steps[random() % 6];
}

// What a fold and a scan of one random block have in common.
template <class T>
struct Trial {
  Trial(Fold fold, bool along_rows, const Block& sizes, std::mt19937& random)
      : along_rows(along_rows),
        continues(random() % 2 == 0),
        lines(along_rows ? sizes.rows : sizes.columns),
        length(along_rows ? sizes.columns : sizes.rows),
        values(sizes.rows, sizes.columns, RowStep(sizes.columns, true, random), fold, random),
        totals(lines, 1, along_rows && random() % 3 == 0 ? 2 : 1, fold, random) {}

  size_t Row(size_t line, size_t i) const { return along_rows ? line : i; }
  size_t Column(size_t line, size_t i) const { return along_rows ? i : line; }

  bool along_rows;
  bool continues;
  size_t lines;
  size_t length;
  RandomBlock<T> values;
  RandomBlock<T> totals;
};

template <class T>
bool FoldIsRight(Fold fold, Lane lane, bool along_rows, const Block& sizes, std::mt19937& random) {
  Trial<T> trial(fold, along_rows, sizes, random);
  const bool scales_rows = fold == Fold::kSumOfScaledRows;
  const bool has_factors = fold == Fold::kSumOfProducts || scales_rows;
  const RandomBlock<T> factors(has_factors ? sizes.rows : 1, scales_rows ? 1 : sizes.columns,
                               RowStep(sizes.columns, true, random), fold, random);
  std::vector<T> totals;
  for (size_t line = 0; line < trial.lines; ++line) {
    T total = trial.totals(line, 0);
    for (size_t i = 0; i < trial.length; ++i) {
      const size_t r = trial.Row(line, i);
      const size_t c = trial.Column(line, i);
      T term = trial.values(r, c);
      if (has_factors) term = Combine(Fold::kProduct, term, factors(r, scales_rows ? 0 : c));
      total = i > 0 || trial.continues ? Combine(fold, total, term) : term;
    }
    totals.push_back(total);
  }
  (along_rows ? FindRowFold : FindColumnFold)(
      fold, lane)({trial.values.At(), trial.values.step, factors.At(), factors.step, sizes.rows,
                   sizes.columns, trial.totals.At(), trial.totals.step, trial.continues});
  // By value first, as the sign of a complex product's zero part depends on the order.
  for (size_t line = 0; line < trial.lines; ++line) {
    if (trial.totals(line, 0) != totals[line]) return false;
    trial.totals.Expect(line, 0, trial.totals.At(line));
  }
  return trial.totals.IsAsExpected();
}

template <class T>
bool ScanIsRight(Fold fold, Lane lane, bool along_rows, const Block& sizes, std::mt19937& random) {
  const Trial<T> trial(fold, along_rows, sizes, random);
  RandomBlock<T> results(sizes.rows, sizes.columns, RowStep(sizes.columns, false, random), fold,
                         random);
  if constexpr (std::is_floating_point_v<T>) {
    // Values that round, to show any change of order.
    for (size_t c = 0; c < sizes.columns; ++c) trial.values(0, c) *= static_cast<T>(1.001);
  }
  for (size_t line = 0; line < trial.lines; ++line) {
    T total = 0;
    for (size_t i = 0; i < trial.length; ++i) {
      const T term = trial.values(trial.Row(line, i), trial.Column(line, i));
      total = i > 0 ? Combine(fold, total, term) : term;
      results.Expect(trial.Row(line, i), trial.Column(line, i), &total);
    }
  }
  const auto steps = [&](ptrdiff_t step) { return along_rows ? Steps{step, 1} : Steps{1, step}; };
  FindScan(fold, lane)({trial.lines, trial.length, steps(trial.values.step), steps(results.step)},
                       trial.values.At(), results.At());
  return results.IsAsExpected();
}

struct LaneChecks {
  using Check = bool (*)(Fold, Lane, bool, const Block&, std::mt19937&);
  Lane lane;
  Check fold;
  Check scan;
};

template <class T>
constexpr LaneChecks ChecksOf(Lane lane) {
  return {lane, FoldIsRight<T>, ScanIsRight<T>};
}

constexpr LaneChecks kChecks[] = {
    ChecksOf<bool>(Lane::kBool),    ChecksOf<int8_t>(Lane::kI8),    ChecksOf<int16_t>(Lane::kI16),
    ChecksOf<int32_t>(Lane::kI32),  ChecksOf<int64_t>(Lane::kI64),  ChecksOf<uint8_t>(Lane::kU8),
    ChecksOf<uint16_t>(Lane::kU16), ChecksOf<uint32_t>(Lane::kU32), ChecksOf<uint64_t>(Lane::kU64),
    ChecksOf<float>(Lane::kF32),    ChecksOf<double>(Lane::kF64)};

void CheckRandomBlocks(LaneChecks::Check check, Fold fold, Lane lane, std::mt19937& random) {
  const int trials = lane >= Lane::kF32 ? 120 : 24;
  for (int trial = 0; trial < trials; ++trial) {
    // The first two span several batches.
    const Block sizes = trial < 2 ? Block{3000, 2 + random() % 2} : RandomSizes(random);
    const bool along_rows = trial % 2 == 0;
    ASSERT_TRUE(check(fold, lane, along_rows, sizes, random))
        << "fold " << static_cast<int>(fold) << ", lane " << static_cast<int>(lane) << ", "
        << sizes.rows << "x" << sizes.columns << (along_rows ? " along rows" : " down columns");
  }
}

TEST(FoldTest, FoldsRandomBlocks) {
  ForEachInstructionSet([] {
    std::mt19937 random(1);
    for (const LaneChecks& checks : kChecks) {
      for (const Fold fold : kFolds) {
        if (checks.lane == Lane::kBool && fold < Fold::kMin) continue;
        CheckRandomBlocks(checks.fold, fold, checks.lane, random);
      }
      if (checks.lane >= Lane::kF32) {
        CheckRandomBlocks(checks.fold, Fold::kSumOfProducts, checks.lane, random);
      }
    }
  });
}

constexpr LaneChecks kComplexChecks[] = {{Lane::kC64, FoldIsRight<std::complex<float>>},
                                         {Lane::kC128, FoldIsRight<std::complex<double>>}};

TEST(FoldTest, FoldsComplexNumbers) {
  ForEachInstructionSet([] {
    std::mt19937 random(4);
    for (const LaneChecks& checks : kComplexChecks) {
      for (const Fold fold : {Fold::kSum, Fold::kProduct, Fold::kSumOfProducts}) {
        CheckRandomBlocks(checks.fold, fold, checks.lane, random);
      }
    }
  });
}

TEST(FoldTest, SumsScaledRows) {
  ForEachInstructionSet([] {
    std::mt19937 random(5);
    std::vector<LaneChecks> all(std::begin(kChecks) + 1, std::end(kChecks));
    all.insert(all.end(), std::begin(kComplexChecks), std::end(kComplexChecks));
    for (const LaneChecks& checks : all) {
      for (int trial = 0; trial < 8; ++trial) {
        const Block sizes = {1 + random() % 40, kShortestScaledRow + random() % 300};
        ASSERT_TRUE(checks.fold(Fold::kSumOfScaledRows, checks.lane, false, sizes, random));
      }
    }
  });
}

// For the folds whose totals are doubles, with values times `unit`.
template <class T>
void CheckSquares(Fold fold, Lane lane, double unit, std::mt19937& random) {
  const bool along_rows = random() % 2 == 0;
  const FoldKernel kernel = (along_rows ? FindRowFold : FindColumnFold)(fold, lane);
  if (kernel == nullptr && fold != Fold::kLength) return;  // SSE2 has no wide sums
  const Block sizes = RandomSizes(random);
  const Trial<T> trial(fold, along_rows, sizes, random);
  std::vector<double> totals(trial.lines, 3 * unit);
  for (size_t r = 0; r < (trial.values.step == 0 ? 1 : sizes.rows); ++r) {
    for (size_t c = 0; c < sizes.columns; ++c)
      trial.values(r, c) *= r % 5 == 4 || c % 5 == 4 ? 0 : unit;
  }
  kernel({trial.values.At(), trial.values.step, trial.values.At(), trial.values.step, sizes.rows,
          sizes.columns, totals.data(), 1, trial.continues});
  for (size_t line = 0; line < trial.lines; ++line) {
    long double sum = trial.continues ? 3.0L * unit * (fold == Fold::kLength ? 3.0L * unit : 1) : 0;
    for (size_t i = 0; i < trial.length; ++i) {
      const long double value = trial.values(trial.Row(line, i), trial.Column(line, i));
      sum += fold == Fold::kWideSum ? value : value * value;
    }
    ASSERT_DOUBLE_EQ(totals[line], fold == Fold::kLength ? std::sqrt(sum) : sum) << unit;
  }
}

TEST(FoldTest, WideSumsAndLengthsKeepTheirRange) {
  ForEachInstructionSet([] {
    std::mt19937 random(6);
    for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
      CheckSquares<float>(Fold::kWideSum, Lane::kF32, 0x1p123, random);
      CheckSquares<float>(Fold::kWideSumOfProducts, Lane::kF32, 0x1p100, random);
      for (const double unit : {0x1p-1060, 0x1p-600, 0x1p-453, 1.0, 0x1p507, 0x1p1000}) {
        CheckSquares<double>(Fold::kLength, Lane::kF64, unit, random);
      }
    }
  });
}

TEST(ScanTest, ScansRandomBlocks) {
  ForEachInstructionSet([] {
    std::mt19937 random(2);
    for (const LaneChecks& checks : kChecks) {
      if (checks.lane == Lane::kBool) continue;
      CheckRandomBlocks(checks.scan, Fold::kSum, checks.lane, random);
      CheckRandomBlocks(checks.scan, Fold::kProduct, checks.lane, random);
    }
  });
}

template <class T>
void CheckNanWins(Fold fold, Lane lane) {
  for (const size_t length : {1, 2, 3, 7, 16, 33, 150}) {
    for (size_t position = 0; position < length; ++position) {
      std::vector<T> values(length, -std::numeric_limits<T>::infinity());
      for (size_t i = 0; i < length; i += 2) values[i] = static_cast<T>(i);
      values[position] = std::numeric_limits<T>::quiet_NaN();
      T along = 0;
      T down = 0;
      FindRowFold(fold, lane)({values.data(), 0, nullptr, 0, 1, length, &along});
      FindColumnFold(fold, lane)({values.data(), 1, nullptr, 0, length, 1, &down});
      ASSERT_TRUE(std::isnan(along) && std::isnan(down)) << position << " of " << length;
    }
  }
}

TEST(FoldTest, NanWinsAtAnyPosition) {
  ForEachInstructionSet([] {
    for (const Fold fold : {Fold::kMin, Fold::kMax}) {
      CheckNanWins<float>(fold, Lane::kF32);
      CheckNanWins<double>(fold, Lane::kF64);
    }
    CheckNanWins<double>(Fold::kLength, Lane::kF64);
  });
}

TEST(FoldTest, MaxOfMinusInfinityIsMinusInfinity) {
  ForEachInstructionSet([] {
    const std::vector<float> values(3, -std::numeric_limits<float>::infinity());
    float total = 0;
    FindRowFold(Fold::kMax, Lane::kF32)({values.data(), 0, nullptr, 0, 1, 3, &total});
    EXPECT_EQ(total, values[0]);
  });
}

// Threads cut a block at different rows, and must not change a bit of the result.
TEST(FoldTest, RowSumDoesNotDependOnOtherRows) {
  ForEachInstructionSet([] {
    std::mt19937 random(3);
    constexpr size_t kRows = 75;
    const FoldKernel sum = FindRowFold(Fold::kSum, Lane::kF32);
    for (const size_t columns : {3, 4, 8, 11, 16, 100}) {
      std::vector<float> values(kRows * columns);
      for (float& value : values) value = std::normal_distribution<float>()(random);
      std::vector<float> totals(kRows);
      sum({values.data(), static_cast<ptrdiff_t>(columns), nullptr, 0, kRows, columns,
           totals.data()});
      for (size_t row = 0; row < kRows; ++row) {
        float alone = 0;
        sum({&values[row * columns], 0, nullptr, 0, 1, columns, &alone});
        ASSERT_EQ(alone, totals[row]) << columns << " columns";
      }
    }
  });
}

TEST(FoldTest, HasNoKernelForOtherTypes) {
  EXPECT_EQ(FindRowFold(Fold::kSum, Lane::kF16), nullptr);
  EXPECT_EQ(FindColumnFold(Fold::kSumOfProducts, Lane::kI32), nullptr);
  EXPECT_EQ(FindScan(Fold::kSumOfProducts, Lane::kF32), nullptr);
}

}  // namespace
}  // namespace phasor::kernels
