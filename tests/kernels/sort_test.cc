// Sorts and searches against the standard library's stable sort.

#include "phasor/kernels/sort.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <tuple>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/tests/kernels/fenced_block.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

// Each leads to another way of sorting, or of breaking ties.
enum Spread : uint8_t { kAllBits, kFewValues, kSomeValues, kClusters, kSpecial, kNumSpreads };

template <class T>
T Draw(Spread spread, std::mt19937& random) {
  using Limits = std::numeric_limits<T>;
  const uint64_t bits = random() * 0x9E3779B97F4A7C15;  // Spreads 32 bits over 64.
  if constexpr (std::is_same_v<T, bool>) {
    return spread == kAllBits ? bits >> 63 : (random() % 200 == 0) != (spread == kSpecial);
  } else {
    if (spread == kFewValues) return static_cast<T>(random() % 5);
    if (spread == kSomeValues) return static_cast<T>(static_cast<int>(random() % 2000) - 1000);
    if (spread == kSpecial && random() % 50 == 0) {
      const T special[] = {Limits::lowest(),    Limits::max(),
                           Limits::infinity(),  static_cast<T>(-Limits::infinity()),
                           Limits::quiet_NaN(), static_cast<T>(-Limits::quiet_NaN())};
      return special[random() % 6];
    }
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(spread == kClusters ? (bits >> 62 << 62) + random() % 100 : bits);
    } else {
      const T sign = random() % 2 == 0 ? 1 : -1;
      if (spread == kSpecial) return sign * 0;
      if (spread == kClusters) return sign * (1 + Limits::epsilon() * (random() % 100));
      return sign * std::ldexp(static_cast<T>(bits), static_cast<int>(random() % 60) - 100);
    }
  }
}

template <class T>
std::vector<int64_t> StableOrder(const T* row, size_t count, bool descending, bool nan_first) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    if (std::isnan(row[a]) != std::isnan(row[b])) return std::isnan(row[nan_first ? a : b]);
    return descending ? row[a] > row[b] : row[a] < row[b];
  });
  return order;
}

enum Result : uint8_t { kValues, kIndices, kExtreme };

template <class T>
void CheckRandomRows(Lane lane, Result result, int trial, std::mt19937& random) {
  constexpr size_t kRows = 2;
  const size_t longest[] = {20, 300, 300, 3000, 20000};
  const size_t columns =
      (result == kExtreme ? kShortestExtremeRow : 1) + random() % longest[trial % 5];
  const bool descending = random() % 2 == 0;
  size_t wanted = result == kExtreme ? 1 : columns;
  if (result == kIndices && random() % 2 == 0) wanted = 1 + random() % (1 + columns / 8);
  const auto spread = static_cast<Spread>(trial / 5 % kNumSpreads);
  SCOPED_TRACE(::testing::Message() << "lane " << static_cast<int>(lane) << ", " << wanted << " of "
                                    << columns << ", spread " << static_cast<int>(spread));

  const auto values_step = static_cast<ptrdiff_t>(columns + 1);
  const auto results_step = static_cast<ptrdiff_t>(wanted + 2);
  const FencedBlock values(kRows, columns, {values_step, 1}, sizeof(T), random);
  FencedBlock results(kRows, wanted, {results_step, 1}, result == kValues ? sizeof(T) : 8, random);
  const FencedBlock workspace(1, ArgSortWorkspaceBytes(lane, columns) / 8 + (lane == Lane::kBool),
                              {0, 1}, 8, random);
  results.Remember();
  for (size_t r = 0; r < kRows; ++r) {
    T* row = reinterpret_cast<T*>(values.At(r));
    std::generate_n(row, columns, [&] { return Draw<T>(spread, random); });
    std::vector<int64_t> order =
        StableOrder(row, columns, descending, descending || result == kExtreme);
    for (size_t i = 0; i < wanted && result != kValues; ++i) results.Expect(r, i, &order[i]);
    if (result != kValues) continue;
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      const auto key = [&](int64_t i) {
        const bool is_nan = std::isnan(row[i]);
        return std::tuple(is_nan, is_nan ? T{0} : row[i], is_nan || !std::signbit(row[i]));
      };
      return descending ? key(b) < key(a) : key(a) < key(b);
    });
    for (size_t i = 0; i < wanted; ++i) {
      const T value =
          std::isnan(row[order[i]]) ? std::numeric_limits<T>::quiet_NaN() : row[order[i]];
      results.Expect(r, i, &value);
    }
  }
  const SortKernel kernels[] = {FindSort(lane), FindArgSort(lane), FindExtreme(lane, descending)};
  kernels[result]({values.At(), values_step, results.At(), results_step, kRows, columns, descending,
                   wanted, workspace.At()});
  EXPECT_TRUE(results.IsAsExpected());
}

template <class T>
void Check(Lane lane, Result result) {
  ForEachInstructionSet([&] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 5 * kNumSpreads; ++trial) {
      CheckRandomRows<T>(lane, result, trial, random);
    }
  });
}

void CheckWideTypes(Result result) {
  Check<int32_t>(Lane::kI32, result);
  Check<int64_t>(Lane::kI64, result);
  Check<uint32_t>(Lane::kU32, result);
  Check<uint64_t>(Lane::kU64, result);
  Check<float>(Lane::kF32, result);
  Check<double>(Lane::kF64, result);
}

TEST(SortTest, SortsValues) { CheckWideTypes(kValues); }

TEST(SortTest, GivesTheFirstIndicesOfAStableSort) {
  CheckWideTypes(kIndices);
  Check<bool>(Lane::kBool, kIndices);
}

TEST(SortTest, FindsTheFirstExtreme) {
  CheckWideTypes(kExtreme);
  Check<bool>(Lane::kBool, kExtreme);
  Check<int8_t>(Lane::kI8, kExtreme);
  Check<uint8_t>(Lane::kU8, kExtreme);
  Check<int16_t>(Lane::kI16, kExtreme);
  Check<uint16_t>(Lane::kU16, kExtreme);
}

}  // namespace
}  // namespace phasor::kernels
