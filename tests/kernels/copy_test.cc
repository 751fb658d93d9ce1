#include "phasor/kernels/copy.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "gtest/gtest.h"
#include "phasor/tests/kernels/fenced_block.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

ptrdiff_t Below(ptrdiff_t limit, std::mt19937& random) {
  return static_cast<ptrdiff_t>(random()) % limit;
}

// Rows with that column step, which do not overlap: dense, spaced or in reverse order.
Steps Rows(const Block& block, ptrdiff_t column, std::mt19937& random) {
  const ptrdiff_t dense = static_cast<ptrdiff_t>(block.columns) * std::abs(column);
  if (Below(3, random) > 0) return {dense, column};
  return {(dense + Below(4, random)) * (Below(4, random) == 0 ? -1 : 1), column};
}

Steps StepsToWrite(const Block& block, std::mt19937& random) {
  constexpr ptrdiff_t kColumnSteps[] = {1, 1, -1, -1, 2, 2, 3, 4, 5, -2};
  if (Below(3, random) > 0) return Rows(block, kColumnSteps[Below(10, random)], random);
  const Steps turned = Rows({block.columns, block.rows}, Below(6, random) == 0 ? -1 : 1, random);
  return {turned.column, turned.row};
}

Steps StepsToRead(const Block& block, std::mt19937& random) {
  if (Below(4, random) == 0) return {Below(3, random), Below(3, random)};
  return StepsToWrite(block, random);
}

std::string Describe(const Block& block, size_t size) {
  return (testing::Message() << block.rows << "x" << block.columns << " of size " << size
                             << " from " << block.from.row << "," << block.from.column << " to "
                             << block.to.row << "," << block.to.column)
      .GetString();
}

template <class Visit>
void ForEachElement(const Block& block, const Visit& visit) {
  for (size_t row = 0; row < block.rows; ++row) {
    for (size_t column = 0; column < block.columns; ++column) visit(row, column);
  }
}

void CheckCopy(const Block& block, size_t size, std::mt19937& random, CopyKernel copy = nullptr) {
  const FencedBlock from(block.rows, block.columns, block.from, size, random);
  FencedBlock to(block.rows, block.columns, block.to, size, random);
  to.Remember();
  ForEachElement(block, [&](size_t r, size_t c) { to.Expect(r, c, from.At(r, c)); });
  // The kernel must serve other sizes than the one it was looked up for.
  if (copy == nullptr) copy = FindCopy(size, {2, 2, block.from, block.to});
  copy(block, from.At(), to.At());
  ASSERT_TRUE(to.IsAsExpected()) << Describe(block, size);
}

TEST(CopyTest, MovesRandomBlocks) {
  ForEachInstructionSet([] {
    std::mt19937 random(1);
    for (int trial = 0; trial < 5000 && !HasFailure(); ++trial) {
      Block block = RandomSizes(random);
      block.from = StepsToRead(block, random);
      block.to = trial % 3 == 0 ? StepsToWrite(block, random) : Rows(block, 1, random);
      CheckCopy(block, size_t{1} << Below(5, random), random);
    }
  });
}

TEST(CopyTest, MovesLongRows) {
  ForEachInstructionSet([] {
    std::mt19937 random(2);
    for (const size_t size : {1, 4, 16}) {
      CheckCopy({3, 5000, {5003, 1}, {5001, 1}}, size, random);
      CheckCopy({3, 5000, {1, 0}, {5001, 1}}, size, random);
    }
  });
}

TEST(CopyTest, StreamsRowsAtAnyAlignment) {
  ForEachInstructionSet([] {
    std::mt19937 random(3);
    for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
      Block block = RandomSizes(random);
      block.from = Rows(block, 1, random);
      block.to = Rows(block, 1, random);
      const size_t size = size_t{1} << Below(5, random);
      CheckCopy(block, size, random, FindStreamingCopy(size));
    }
  });
}

TEST(CopyTest, SplitsAndMergesComplexValues) {
  ForEachInstructionSet([] {
    std::mt19937 random(3);
    for (int trial = 0; trial < 600; ++trial) {
      const size_t part = trial % 2 == 0 ? 4 : 8;
      Block split = RandomSizes(random);
      split.from = trial % 3 == 0 ? Rows(split, 1, random) : StepsToRead(split, random);
      split.to = Rows(split, 1, random);
      const FencedBlock from(split.rows, split.columns, split.from, 2 * part, random);
      FencedBlock real(split.rows, split.columns, split.to, part, random);
      FencedBlock imag(split.rows, split.columns, split.to, part, random);
      Block merge = {split.rows, split.columns, split.to};
      merge.to = trial % 3 == 0 ? Rows(merge, 1, random) : StepsToWrite(merge, random);
      FencedBlock to(merge.rows, merge.columns, merge.to, 2 * part, random);
      for (FencedBlock* written : {&real, &imag, &to}) written->Remember();
      ForEachElement(split, [&](size_t r, size_t c) {
        real.Expect(r, c, from.At(r, c));
        imag.Expect(r, c, from.At(r, c) + part);
        to.Expect(r, c, from.At(r, c));
      });
      FindSplit(part, split)(split, from.At(), real.At(), imag.At());
      ASSERT_TRUE(real.IsAsExpected() && imag.IsAsExpected()) << Describe(split, part);
      FindMerge(part, merge)(merge, real.At(), imag.At(), to.At());
      ASSERT_TRUE(to.IsAsExpected()) << Describe(merge, part);
    }
  });
}

TEST(CopyTest, WritesIotas) {
  ForEachInstructionSet([] {
    std::mt19937 random(4);
    for (int trial = 0; trial < 200; ++trial) {
      const size_t size = trial % 2 == 0 ? 4 : 8;
      const ptrdiff_t first = (Below(200, random) - 100) * (size == 8 ? ptrdiff_t{1} << 33 : 1);
      Block block = RandomSizes(random);
      block.from = StepsToRead(block, random);
      block.to = Rows(block, 1, random);
      FencedBlock to(block.rows, block.columns, block.to, size, random);
      to.Remember();
      ForEachElement(block, [&](ptrdiff_t r, ptrdiff_t c) {
        const int64_t wide = first + r * block.from.row + c * block.from.column;
        const auto narrow = static_cast<int32_t>(wide);
        to.Expect(r, c, size == 8 ? static_cast<const void*>(&wide) : &narrow);
      });
      FindIota(size)(block, first, to.At());
      ASSERT_TRUE(to.IsAsExpected()) << Describe(block, size);
    }
  });
}

}  // namespace
}  // namespace phasor::kernels
