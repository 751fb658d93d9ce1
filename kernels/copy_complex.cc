// The split and merge kernels of copy.h.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy_complex.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/copy_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

template <class T>
HWY_NOINLINE void SplitRows(const Block& block, const void* from, void* real, void* imag) {
  const Walk walk = Walk::Of(block).Joined();
  ForEachVector(hn::ScalableTag<T>(), walk.rows, walk.columns,
                [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
                  const T* in = static_cast<const T*>(from) + 2 * (row * walk.from.row + column);
                  const ptrdiff_t out = row * walk.to.row + column;
                  hn::Vec<decltype(d)> reals;
                  hn::Vec<decltype(d)> imags;
                  hn::LoadInterleaved2(d, in, reals, imags);
                  hn::StoreU(reals, d, static_cast<T*>(real) + out);
                  hn::StoreU(imags, d, static_cast<T*>(imag) + out);
                });
}

template <class T>
HWY_NOINLINE void MergeRows(const Block& block, const void* real, const void* imag, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  ForEachVector(hn::ScalableTag<T>(), walk.rows, walk.columns,
                [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
                  const ptrdiff_t in = row * walk.from.row + column;
                  T* out = static_cast<T*>(to) + 2 * (row * walk.to.row + column);
                  const auto reals = hn::LoadU(d, static_cast<const T*>(real) + in);
                  const auto imags = hn::LoadU(d, static_cast<const T*>(imag) + in);
                  if constexpr (d.MaxBytes() == 64) {
                    // One permute each, where StoreInterleaved2 takes three.
                    hn::StoreU(hn::InterleaveWholeLower(d, reals, imags), d, out);
                    hn::StoreU(hn::InterleaveWholeUpper(d, reals, imags), d, out + hn::Lanes(d));
                  } else {
                    hn::StoreInterleaved2(reals, imags, d, out);
                  }
                });
}

// One value for each row: two fills.
template <class T>
void SplitBroadcast(const Block& block, const void* from, void* real, void* imag) {
  const Block parts = {block.rows, block.columns, {2 * block.from.row, 0}, block.to};
  const CopyKernel fill = FindCopy(sizeof(T), parts);
  fill(parts, from, real);
  fill(parts, static_cast<const T*>(from) + 1, imag);
}

// Other steps go through a dense buffer of this many values, which stays in the first-level cache.
constexpr ptrdiff_t kBuffered = 512;

// Calls `move(piece, from_offset, to_offset)` for pieces of a block that fit in the buffer.
template <class Move>
HWY_INLINE void ForEachPiece(const Walk walk, const Move& move) {
  if (walk.rows == 0 || walk.columns == 0) return;
  // A transpose wants enough rows at once to use up each cache line.
  const ptrdiff_t width = std::min(walk.columns, kBuffered / std::min<ptrdiff_t>(walk.rows, 8));
  const ptrdiff_t height = kBuffered / width;
  for (ptrdiff_t row = 0; row < walk.rows; row += height) {
    for (ptrdiff_t column = 0; column < walk.columns; column += width) {
      move(Walk{std::min(height, walk.rows - row), std::min(width, walk.columns - column),
                walk.from, walk.to}
               .AsBlock(),
           row * walk.from.row + column * walk.from.column,
           row * walk.to.row + column * walk.to.column);
    }
  }
}

Steps Dense(const Block& block) { return {static_cast<ptrdiff_t>(block.columns), 1}; }

template <class T>
void SplitStrided(const Block& block, const void* from, void* real, void* imag) {
  HWY_ALIGN T buffer[2 * kBuffered];
  ForEachPiece(Walk::Of(block), [&](const Block& piece, ptrdiff_t in, ptrdiff_t out) HWY_ATTR {
    const Block load = {piece.rows, piece.columns, piece.from, Dense(piece)};
    FindCopy(2 * sizeof(T), load)(load, static_cast<const T*>(from) + 2 * in, buffer);
    SplitRows<T>({piece.rows, piece.columns, Dense(piece), piece.to}, buffer,
                 static_cast<T*>(real) + out, static_cast<T*>(imag) + out);
  });
}

template <class T>
void MergeStrided(const Block& block, const void* real, const void* imag, void* to) {
  HWY_ALIGN T buffer[2 * kBuffered];
  ForEachPiece(Walk::Of(block), [&](const Block& piece, ptrdiff_t in, ptrdiff_t out) HWY_ATTR {
    MergeRows<T>({piece.rows, piece.columns, piece.from, Dense(piece)},
                 static_cast<const T*>(real) + in, static_cast<const T*>(imag) + in, buffer);
    const Block store = {piece.rows, piece.columns, Dense(piece), piece.to};
    FindCopy(2 * sizeof(T), store)(store, buffer, static_cast<T*>(to) + 2 * out);
  });
}

SplitKernel ChooseSplit(size_t part_size, const Block& block) {
  const bool single = part_size == 4;
  if (block.from.column == 1) return single ? SplitRows<uint32_t> : SplitRows<uint64_t>;
  if (block.from.column == 0) return single ? SplitBroadcast<uint32_t> : SplitBroadcast<uint64_t>;
  return single ? SplitStrided<uint32_t> : SplitStrided<uint64_t>;
}

MergeKernel ChooseMerge(size_t part_size, const Block& block) {
  const bool single = part_size == 4;
  if (block.to.column == 1) return single ? MergeRows<uint32_t> : MergeRows<uint64_t>;
  return single ? MergeStrided<uint32_t> : MergeStrided<uint64_t>;
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseSplit);
HWY_EXPORT(ChooseMerge);

SplitKernel FindSplit(size_t part_size, const Block& block) {
  return HWY_DYNAMIC_DISPATCH(ChooseSplit)(part_size, block);
}

MergeKernel FindMerge(size_t part_size, const Block& block) {
  return HWY_DYNAMIC_DISPATCH(ChooseMerge)(part_size, block);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
