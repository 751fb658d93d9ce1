// Interpolation against a plain loop.

#include "phasor/kernels/blend.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/tests/kernels/fenced_block.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

// `store` gives the table's form of a small whole number, so that every sum is exact.
template <class T, class Store>
void CheckRandomBlock(Lane lane, Store store, std::mt19937& random) {
  using Stored = decltype(store(0));
  constexpr int64_t kSize = 7;
  const Block sizes = RandomSizes(random);
  const size_t taps = 1 + random() % 9;
  const auto rows = static_cast<ptrdiff_t>(sizes.rows);
  const auto step = static_cast<ptrdiff_t>(sizes.columns + random() % 2);
  const auto value_at = [](int64_t row, size_t column) { return (row * 5 + column * 3) % 16; };
  const FencedBlock table(kSize, sizes.columns, {step, 1}, sizeof(Stored), random);
  for (int64_t r = 0; r < kSize; ++r) {
    for (size_t c = 0; c < sizes.columns; ++c) {
      *reinterpret_cast<Stored*>(table.At(r, c)) = store(value_at(r, c));
    }
  }
  std::vector<int64_t> indices;
  std::vector<T> weights;
  for (size_t i = 0; i < taps * sizes.rows; ++i) {
    indices.push_back(random() % 16 == 0 ? INT64_MIN : static_cast<int64_t>(random() % 9) - 1);
    weights.push_back(static_cast<T>(1 + random() % 8) / 4);
  }
  FencedBlock result(sizes.rows, sizes.columns, {step, 1}, sizeof(T), random);
  result.Remember();
  for (size_t r = 0; r < sizes.rows; ++r) {
    for (size_t c = 0; c < sizes.columns; ++c) {
      T sum = 0;
      for (size_t i = r; i < indices.size(); i += sizes.rows) {
        if (indices[i] >= 0 && indices[i] < kSize) sum += weights[i] * value_at(indices[i], c);
      }
      result.Expect(r, c, &sum);
    }
  }
  FindBlend(lane)({sizes.rows, sizes.columns, taps, {1, rows}, {1, rows}, kSize, step, step},
                  table.At(), indices.data(), weights.data(), result.At());
  ASSERT_TRUE(result.IsAsExpected()) << "lane " << static_cast<int>(lane) << ", " << taps
                                     << " taps, " << sizes.rows << "x" << sizes.columns;
}

uint16_t HalfOf(size_t whole) {
  if (whole == 0) return 0;
  const int exponent = std::ilogb(whole);
  return ((exponent + 14) << 10) + (whole << (10 - exponent));
}

TEST(BlendTest, SumsWeightedRows) {
  ForEachInstructionSet([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
      CheckRandomBlock<float>(
          Lane::kU8, [](size_t x) { return static_cast<uint8_t>(x); }, random);
      CheckRandomBlock<float>(Lane::kF16, HalfOf, random);
      CheckRandomBlock<float>(
          Lane::kF32, [](size_t x) { return static_cast<float>(x); }, random);
      CheckRandomBlock<double>(
          Lane::kF64, [](size_t x) { return static_cast<double>(x); }, random);
    }
  });
}

TEST(BlendTest, AnInfiniteHalfStaysInfinite) {
  ForEachInstructionSet([] {
    const uint16_t infinity = 0x7C00;
    const int64_t index = 0;
    const float weight = 0.5;
    float result = 0;
    FindBlend(Lane::kF16)({.rows = 1, .width = 1, .taps = 1, .size = 1}, &infinity, &index, &weight,
                          &result);
    EXPECT_EQ(result, INFINITY);
  });
}

}  // namespace
}  // namespace phasor::kernels
