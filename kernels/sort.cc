// Every sort here is one of unsigned integers, by Highway's vqsort. The compiler vectorises the
// plain loops around it.

#include "phasor/kernels/sort.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

// The library that has it ready is as large as all of Phasor.
#define VQSORT_ONLY_STATIC 1
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// After foreach_target.h, as they are compiled for each instruction set.
#include "hwy/contrib/sort/vqsort-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Key>
HWY_NOINLINE void SortKeys(Key* keys, size_t count) {
#if HWY_TARGET == HWY_SSE2 || !VQSORT_ENABLED
  std::sort(keys, keys + count);  // too few users to repay the build time
#else
  // vqsort's own entry would seed itself from the clock and in thread-local memory, and a run may
  // neither call the system nor allocate. The seed only picks pivots.
  namespace detail = hn::detail;
  constexpr size_t kLevelsBeforeHeapSort = 50;
  uint64_t state[] = {0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 1};
  const hn::SortTag<Key> tag;
  const detail::MakeTraits<Key, hwy::SortAscending> traits;
  HWY_ALIGN Key buffer[hwy::SortConstants::BufBytes<Key, 1>(HWY_MAX_BYTES) / sizeof(Key)];
  if (detail::HandleSpecialCases(tag, traits, keys, count, buffer)) return;
  detail::Recurse<detail::RecurseMode::kSort>(tag, traits, keys, count, buffer, state,
                                              kLevelsBeforeHeapSort);
#endif
}

// Turns the bits of a T into an unsigned key that is in the wanted order, and back.
template <class T>
struct Order {
  using Key = hwy::MakeUnsigned<T>;
  static constexpr Key kSign = hwy::SignMask<T>();

  explicit Order(bool descending)
      : flip((std::is_signed_v<T> ? kSign : 0) ^ (descending ? ~Key{0} : 0)) {}

  // Negative floats run the other way. This is its own inverse.
  static Key Monotonic(Key bits) {
    return std::is_floating_point_v<T> ? bits ^ (-(bits >> (8 * sizeof(T) - 1)) >> 1) : bits;
  }
  static bool IsNan(Key bits) {
    return std::is_floating_point_v<T> &&
           (bits & ~kSign) > std::bit_cast<Key>(std::numeric_limits<T>::infinity());
  }

  Key KeyOf(Key bits) const { return Monotonic(IsNan(bits) ? bits & ~kSign : bits) ^ flip; }
  Key BitsOf(Key key) const { return Monotonic(key ^ flip); }
  // Equal for values that a stable sort leaves in their order.
  Key RankOf(Key bits) const {
    if (std::is_floating_point_v<T> && bits == kSign) bits = 0;
    return Monotonic(IsNan(bits) ? ~kSign : bits) ^ flip;
  }

  Key flip;
};

template <class T>
void SortValues(const SortBlock& block) {
  using Key = typename Order<T>::Key;
  const Order<T> order(block.descending);
  const size_t count = block.columns;
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
    const Key* values = static_cast<const Key*>(block.values) + row * block.values_row_step;
    Key* keys = static_cast<Key*>(block.results) + row * block.results_row_step;
    for (size_t i = 0; i < count; ++i) keys[i] = order.KeyOf(values[i]);
    SortKeys(keys, count);
    for (size_t i = 0; i < count; ++i) keys[i] = order.BitsOf(keys[i]);
  }
}

// Finds the order of one row of keys. It sorts entries that have a key's distance from the least in
// their high bits, and its index in the low ones.
template <class Key>
class Ranking {
 public:
  Ranking(const Key* keys, size_t count)
      : keys_(keys), count_(count), index_bits_(std::bit_width(count - 1)) {
    Key least = keys[0];
    Key most = keys[0];
    for (size_t i = 0; i < count; ++i) {
      least = std::min(least, keys[i]);
      most = std::max(most, keys[i]);
    }
    least_ = least;
    key_bits_ = std::bit_width(static_cast<Key>(most - least));
  }

  // `entries` is room for a uint64 for each key.
  void Write(void* entries, size_t wanted, int64_t* indices) const {
    if (key_bits_ <= kCountedBits && key_bits_ < index_bits_ && wanted == count_) {
      WriteByCounting(indices);
    } else if (key_bits_ + index_bits_ < 32) {
      WriteBySorting(static_cast<uint32_t*>(entries), wanted, indices);
    } else {
      WriteBySorting(static_cast<uint64_t*>(entries), wanted, indices);
    }
  }

 private:
  // So few kinds of key that each has a place in the first-level cache to write to.
  static constexpr int kCountedBits = 8;

  void WriteByCounting(int64_t* HWY_RESTRICT indices) const {
    size_t starts[1 << kCountedBits];
    size_t* const end = starts + (1 << key_bits_);
    std::fill(starts, end, 0);
    for (size_t i = 0; i < count_; ++i) ++starts[keys_[i] - least_];
    std::exclusive_scan(starts, end, starts, size_t{0});
    for (size_t i = 0; i < count_; ++i) {
      indices[starts[keys_[i] - least_]++] = static_cast<int64_t>(i);
    }
  }

  // How many low bits of a key must go, to leave room for the index.
  int DroppedBits(int key_bits) const { return std::max(key_bits + index_bits_ - 64, 0); }
  uint64_t IndexOf(uint64_t entry) const { return entry & ((uint64_t{1} << index_bits_) - 1); }

  template <class Entry>
  void WriteBySorting(Entry* HWY_RESTRICT entries, size_t wanted,
                      int64_t* HWY_RESTRICT indices) const {
    const int dropped = DroppedBits(key_bits_);
    for (Entry i = 0; i < static_cast<Entry>(count_); ++i) {
      entries[i] = static_cast<Entry>((keys_[i] - least_) >> dropped) << index_bits_ | i;
    }
    SortKeys(entries, count_);
    if constexpr (sizeof(Entry) == 8) BreakTies(entries, count_, dropped);
    for (size_t i = 0; i < wanted; ++i) indices[i] = static_cast<int64_t>(IndexOf(entries[i]));
  }

  // Sorts each run of entries with equal high bits again, by the `key_bits` that those lack.
  void BreakTies(uint64_t* entries, size_t count, int key_bits) const {
    if (key_bits == 0) return;
    const auto tied = [this](uint64_t a, uint64_t b) { return (a ^ b) >> index_bits_ == 0; };
    const int dropped = DroppedBits(key_bits);
    uint64_t* const end = entries + count;
    for (uint64_t* run = entries; (run = std::adjacent_find(run, end, tied)) != end;) {
      const uint64_t first = *run;
      size_t length = 0;
      for (; run + length < end && tied(run[length], first); ++length) {
        const uint64_t index = IndexOf(run[length]);
        run[length] = uint64_t{keys_[index] - least_} >> dropped << index_bits_ | index;
      }
      SortKeys(run, length);
      BreakTies(run, length, dropped);
      run += length;
    }
  }

  const Key* keys_;
  size_t count_;
  int index_bits_;
  Key least_;
  int key_bits_;
};

// Moves to the front a few keys that include the `wanted` least, notes the places that they had,
// and gives their number. It deals the keys into `piles`: as many keys as are wanted lie at or
// below that pile's minimum which has this rank among the minima.
template <class Key>
size_t Shortlist(Key* HWY_RESTRICT keys, size_t count, size_t wanted, size_t piles,
                 Key* HWY_RESTRICT minima, int64_t* HWY_RESTRICT places) {
  const hn::ScalableTag<Key> tag;
  const size_t lanes = hn::Lanes(tag);
  std::copy_n(keys, piles, minima);
  for (size_t start = piles; start + piles <= count; start += piles) {
    for (size_t i = 0; i < piles; i += lanes) {
      hn::StoreU(hn::Min(hn::LoadU(tag, minima + i), hn::LoadU(tag, keys + start + i)), tag,
                 minima + i);
    }
  }
  SortKeys(minima, piles);
  const Key bound = minima[wanted - 1];

  size_t kept = 0;
  size_t ties_left = wanted;  // later ones cannot be among the first
  const auto consider = [&](size_t i) {
    if (keys[i] > bound || (keys[i] == bound && ties_left == 0)) return;
    ties_left -= keys[i] == bound ? 1 : 0;
    keys[kept] = keys[i];
    places[kept++] = static_cast<int64_t>(i);
  };
  size_t start = 0;
  for (; start + lanes <= count; start += lanes) {
    const auto some = hn::LoadU(tag, keys + start);
    const auto limit = hn::Set(tag, bound);
    uint64_t hits =
        hn::BitsFromMask(tag, ties_left > 0 ? hn::Le(some, limit) : hn::Lt(some, limit));
    for (; hits != 0; hits &= hits - 1) consider(start + std::countr_zero(hits));
  }
  for (; start < count; ++start) consider(start);
  return kept;
}

// `keys` starts the workspace.
template <class Key>
HWY_NOINLINE void RankRow(Key* keys, size_t count, size_t wanted, int64_t* indices) {
  // Whole vectors of piles, and enough that few hold two of the wanted keys.
  constexpr size_t kPileGrain = 16;
  constexpr size_t kLeastDepth = 3;
  const size_t piles = hwy::RoundUpTo(2 * wanted, kPileGrain);
  int64_t* const entries = reinterpret_cast<int64_t*>(keys) + count;
  if (count < kLeastDepth * piles) return Ranking(keys, count).Write(entries, wanted, indices);
  int64_t* const places = entries + count;
  const size_t kept =
      Shortlist(keys, count, wanted, piles, reinterpret_cast<Key*>(entries), places);
  Ranking(keys, kept).Write(entries, wanted, indices);
  for (size_t i = 0; i < wanted; ++i) indices[i] = places[indices[i]];
}

template <class T>
void SortIndices(const SortBlock& block) {
  using Key = typename Order<T>::Key;
  const Order<T> order(block.descending);
  const size_t count = block.columns;
  Key* const keys = static_cast<Key*>(block.workspace);
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
    const Key* values = static_cast<const Key*>(block.values) + row * block.values_row_step;
    for (size_t i = 0; i < count; ++i) keys[i] = order.RankOf(values[i]);
    RankRow(keys, count, block.wanted,
            static_cast<int64_t*>(block.results) + row * block.results_row_step);
  }
}

template <class T>
SortKernel Choose(bool gives_indices) {
  return gives_indices ? SortIndices<T> : SortValues<T>;
}

SortKernel ChooseSort(Lane lane, bool gives_indices) {
  switch (lane) {
    case Lane::kI32:
      return Choose<int32_t>(gives_indices);
    case Lane::kI64:
      return Choose<int64_t>(gives_indices);
    case Lane::kU32:
      return Choose<uint32_t>(gives_indices);
    case Lane::kU64:
      return Choose<uint64_t>(gives_indices);
    case Lane::kF32:
      return Choose<float>(gives_indices);
    case Lane::kF64:
      return Choose<double>(gives_indices);
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseSort);

SortKernel FindSort(Lane lane) { return HWY_DYNAMIC_DISPATCH(ChooseSort)(lane, false); }

SortKernel FindArgSort(Lane lane) {
  // The search for a bool goes on for as many as are wanted, in the block's own order.
  if (lane == Lane::kBool) return FindExtreme(lane, false);
  return HWY_DYNAMIC_DISPATCH(ChooseSort)(lane, true);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
