// The kernels of sort.h that search a row, where the others rearrange it.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "phasor/kernels/fold.h"
#include "phasor/kernels/sort.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/extreme.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fold_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::folding {
namespace {

// Finds the least of each chunk, with the first group of vectors that has it, and then searches
// only from the best group on.
struct FirstLeast {
  using Block = SortBlock;
  static constexpr bool kOnlyOrders = true;
  // Long enough to repay a look across the lanes, with few enough groups for a byte to count.
  static constexpr size_t kChunkBytes = 8 << 10;
  static constexpr size_t kGroupVectors = 4;

  // Where `a` is less than `b`, or NaN.
  template <class V>
  static HWY_INLINE auto Beats(V a, V b) {
    return hn::Not(hn::Ge(a, b));
  }

  // The last vectors may overlap those before them, and so may reach back before `start`.
  template <class Op, class T, class Numbers>
  static HWY_INLINE auto LeastOfChunk(Op op, const T* row, size_t start, size_t end,
                                      Numbers& groups) {
    const hn::ScalableTag<T> d;
    const hn::DFromV<Numbers> numbers;
    const size_t lanes = hn::Lanes(d);
    auto least = hn::Set(d, Op::Identity());
    Numbers group = groups = hn::Zero(numbers);
    const auto take = [&](size_t last) HWY_ATTR {
      const auto load = [&](size_t i) HWY_ATTR {
        return op.Flip(hn::LoadU(d, row + std::min(start + i * lanes, last)));
      };
      const auto next = Op::Combine(Op::Combine(load(0), load(1)), Op::Combine(load(2), load(3)));
      groups = hn::IfThenElse(hn::RebindMask(numbers, next < least), group, groups);
      least = Op::Combine(least, next);
      group = group + hn::Set(numbers, 1);
    };
    for (; start + kGroupVectors * lanes <= end; start += kGroupVectors * lanes) take(SIZE_MAX);
    if (start < end) take(end - lanes);
    return least;
  }

  template <class Op, class T>
  static HWY_INLINE size_t Find(Op op, const T* row, size_t count) {
    const hn::ScalableTag<T> d;
    const hn::RebindToUnsigned<decltype(d)> numbers;
    constexpr size_t kChunk = kChunkBytes / sizeof(T);
    auto best = hn::Set(d, Op::Identity());
    size_t best_start = 0;
    bool has_nan = false;
    for (size_t start = 0; start < count && !has_nan; start += kChunk) {
      hn::Vec<decltype(numbers)> groups;
      const auto least = LeastOfChunk(op, row, start, std::min(start + kChunk, count), groups);
      if (hn::AllFalse(d, Beats(least, best))) continue;
      if constexpr (hwy::IsFloat<T>()) has_nan = !hn::AllFalse(d, hn::IsNaN(least));
      best = hn::MinOfLanes(d, least);
      groups = groups | hn::VecFromMask(numbers, hn::RebindMask(numbers, least > best));
      best_start =
          start + (has_nan ? 0 : hn::ReduceMin(numbers, groups) * kGroupVectors * hn::Lanes(d));
    }
    best = op.Flip(best);
    for (size_t next = best_start;; next += hn::Lanes(d)) {
      const size_t at = std::min(next, count - hn::Lanes(d));
      const auto values = hn::LoadU(d, row + at);
      const auto found = has_nan ? hn::Not(hn::Eq(values, values)) : hn::Eq(values, best);
      if (!hn::AllFalse(d, found)) return at + hn::FindKnownFirstTrue(d, found);
      if (at + hn::Lanes(d) == count) return 0;  // only if the caller changes the row meanwhile
    }
  }

  template <class Op>
  static HWY_NOINLINE void Run(Op op, const SortBlock& block) {
    const auto* values = static_cast<const typename Op::T*>(block.values);
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
      static_cast<int64_t*>(block.results)[row * block.results_row_step] =
          static_cast<int64_t>(Find(op, values + row * block.values_row_step, block.columns));
    }
  }
};

// Writes the places of the bools that are `truth`, until `end`.
int64_t* WritePlaces(const uint8_t* bools, size_t count, uint8_t truth, int64_t* to,
                     const int64_t* end) {
  const hn::CappedTag<uint8_t, 64> d;
  const hn::CappedTag<int64_t, 8> wide;
  size_t at = 0;
  for (; at + hn::Lanes(d) <= count && to < end; at += hn::Lanes(d)) {
    uint64_t hits = hn::BitsFromMask(d, hn::Eq(hn::LoadU(d, bools + at), hn::Zero(d)));
    if (truth != 0) hits ^= ~uint64_t{0} >> (64 - hn::Lanes(d));
    // Each store of many places writes a whole vector, of which the next overwrites the rest.
    if (hwy::PopCount(hits) * 4 > hn::Lanes(d) &&
        end - to >= static_cast<ptrdiff_t>(hn::Lanes(d))) {
      for (size_t i = 0; i < hn::Lanes(d); i += hn::Lanes(wide), hits >>= hn::Lanes(wide)) {
        const uint8_t bits[8] = {static_cast<uint8_t>(hits)};
        const auto mask = hn::LoadMaskBits(wide, bits);
        hn::StoreU(hn::Compress(hn::Iota(wide, at + i), mask), wide, to);
        to += hn::CountTrue(wide, mask);
      }
    }
    for (; hits != 0 && to < end; hits &= hits - 1) {
      *to++ = static_cast<int64_t>(at + std::countr_zero(hits));
    }
  }
  for (; at < count && to < end; ++at) {
    if ((bools[at] != 0) == (truth != 0)) *to++ = static_cast<int64_t>(at);
  }
  return to;
}

void PartitionBools(const SortBlock& block) {
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
    const uint8_t* bools = static_cast<const uint8_t*>(block.values) + row * block.values_row_step;
    int64_t* to = static_cast<int64_t*>(block.results) + row * block.results_row_step;
    const int64_t* const end = to + block.wanted;
    to = WritePlaces(bools, block.columns, block.descending, to, end);
    WritePlaces(bools, block.columns, !block.descending, to, end);
  }
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE::folding

namespace phasor::kernels::HWY_NAMESPACE {
namespace {

SortKernel ChooseExtreme(Lane lane, bool descending) {
  if (lane == Lane::kBool) return folding::PartitionBools;
  return folding::Choose<folding::FirstLeast>(descending ? Fold::kMax : Fold::kMin, lane);
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseExtreme);

SortKernel FindExtreme(Lane lane, bool descending) {
  return HWY_DYNAMIC_DISPATCH(ChooseExtreme)(lane, descending);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
