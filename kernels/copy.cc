#include "phasor/kernels/copy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "hwy/cache_control.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/copy_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

// Bytes shuffle cheaply only within 128 bits, and no wider element has more lanes than this.
constexpr size_t kMaxShuffleLanes = 16;
template <class T>
using ShuffleTag = hn::CappedTag<T, kMaxShuffleLanes>;

// SSE2 can shuffle by a vector of indices only through memory.
constexpr bool kHasLookup = HWY_TARGET != HWY_SSE2;

// From this many bytes on, the C library's string instructions repay the call.
constexpr ptrdiff_t kLongRow = 8192;

struct SixteenBytes {
  std::array<uint8_t, 16> bytes;
};

// Any steps, one element at a time.
template <class T>
HWY_NOINLINE void CopyElements(const Block& block, const void* from, void* to) {
  Walk walk = Walk::Of(block);
  // Rows this short cost more to start than to copy.
  if (walk.columns <= 4 && walk.rows > walk.columns) walk = walk.Transposed();
  for (ptrdiff_t row = 0; row < walk.rows; ++row) {
    const T* in = static_cast<const T*>(from) + row * walk.from.row;
    T* out = static_cast<T*>(to) + row * walk.to.row;
    HWY_UNROLL(4)
    for (ptrdiff_t column = 0; column < walk.columns; ++column) {
      hwy::CopyBytes<sizeof(T)>(in + column * walk.from.column, out + column * walk.to.column);
    }
  }
}

// kRowOfLane[columns][lane] is lane / columns, as vectors cannot divide integers.
template <class T>
constexpr auto kRowOfLane = [] {
  std::array<std::array<T, kMaxShuffleLanes>, kMaxShuffleLanes / 2 + 1> table{};
  for (size_t columns = 1; columns < table.size(); ++columns) {
    for (size_t lane = 0; lane < kMaxShuffleLanes; ++lane) table[columns][lane] = lane / columns;
  }
  return table;
}();

// Whether a vector holds two rows or more on both sides, and they are written densely.
template <class T>
HWY_INLINE bool IsNarrow(const Walk& walk) {
  constexpr ptrdiff_t kWidth = kLanes<ShuffleTag<T>>;
  return kHasLookup && 2 * walk.columns <= kWidth && walk.rows >= kWidth && walk.columns > 0 &&
         walk.to.row == walk.columns && walk.from.row >= 0 &&
         walk.from.row + (walk.columns - 1) * std::abs(walk.from.column) < kWidth;
}

// Moves several rows with each shuffle. A store's spare lanes are overwritten by the next.
template <class T>
HWY_NOINLINE void CopyNarrow(const Block& block, const T* from, T* to) {
  const Walk walk = Walk::Of(block);
  const ShuffleTag<T> d;
  constexpr ptrdiff_t kWidth = kLanes<ShuffleTag<T>>;
  const ptrdiff_t reach = (walk.columns - 1) * std::abs(walk.from.column);
  const ptrdiff_t first = walk.from.column < 0 ? reach : 0;
  ptrdiff_t group = kWidth / walk.columns;
  while ((group - 1) * walk.from.row + reach >= kWidth) --group;

  const auto all = [d](ptrdiff_t value) HWY_ATTR { return hn::Set(d, static_cast<T>(value)); };
  const auto rows = hn::LoadU(d, kRowOfLane<T>[walk.columns].data());
  const auto columns = hn::Sub(hn::Iota(d, 0), hn::Mul(rows, all(walk.columns)));
  const auto offsets =
      hn::MulAdd(rows, all(walk.from.row), hn::MulAdd(columns, all(walk.from.column), all(first)));
  const auto indices = hn::IndicesFromVec(d, hn::And(offsets, all(kWidth - 1)));

  from -= first;
  const ptrdiff_t in_size = (walk.rows - 1) * walk.from.row + reach + 1;
  const ptrdiff_t out_size = walk.rows * walk.columns;
  const ptrdiff_t in_step = group * walk.from.row;
  const ptrdiff_t out_step = group * walk.columns;
  ptrdiff_t in = 0;
  ptrdiff_t out = 0;
  for (; in + kWidth <= in_size && out + kWidth <= out_size; in += in_step, out += out_step) {
    hn::StoreU(hn::TableLookupLanes(hn::LoadU(d, from + in), indices), d, to + out);
  }
  while (out < out_size) {
    const auto moved = hn::TableLookupLanes(hn::LoadN(d, from + in, in_size - in), indices);
    for (; in_step == 0 && out + kWidth < out_size; out += out_step) hn::StoreU(moved, d, to + out);
    hn::StoreN(moved, d, to + out, out_size - out);
    in += in_step;
    out += out_step;
  }
}

// Adjacent elements on both sides, of any size: everything here counts bytes.
HWY_NOINLINE void CopyBytes(ptrdiff_t rows, ptrdiff_t size, const uint8_t* from,
                            ptrdiff_t from_step, uint8_t* to, ptrdiff_t to_step) {
  if (size >= kLongRow) {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      std::memmove(to + row * to_step, from + row * from_step, size);
    }
    return;
  }
  ForEachVector(hn::ScalableTag<uint8_t>(), rows, size,
                [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
                  hn::StoreU(hn::LoadU(d, from + row * from_step + column), d,
                             to + row * to_step + column);
                });
}

template <class T>
void CopyRows(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  constexpr ptrdiff_t kSize = sizeof(T);
  if constexpr (kSize <= 8) {
    if (IsNarrow<T>(walk))
      return CopyNarrow(block, static_cast<const T*>(from), static_cast<T*>(to));
  }
  CopyBytes(walk.rows, walk.columns * kSize, static_cast<const uint8_t*>(from),
            walk.from.row * kSize, static_cast<uint8_t*>(to), walk.to.row * kSize);
}

template <class T>
void StreamRows(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  const hn::ScalableTag<uint64_t> d;
  constexpr size_t kLine = 64;
  const size_t size = walk.columns * sizeof(T);
  for (ptrdiff_t row = 0; row < walk.rows; ++row) {
    const auto* in =
        reinterpret_cast<const uint8_t*>(static_cast<const T*>(from) + row * walk.from.row);
    auto* out = reinterpret_cast<uint8_t*>(static_cast<T*>(to) + row * walk.to.row);
    // Only whole cache lines can be streamed.
    const size_t first = std::min(size, -reinterpret_cast<uintptr_t>(out) % kLine);
    const size_t end = size - (size - first) % kLine;
    if (first > 0) std::memmove(out, in, first);
    for (size_t at = first; at < end; at += d.MaxBytes()) {
      hn::Stream(hn::BitCast(d, hn::LoadU(hn::ScalableTag<uint8_t>(), in + at)), d,
                 reinterpret_cast<uint64_t*>(out + at));
    }
    if (end < size) std::memmove(out + end, in + end, size - end);
  }
}

template <ptrdiff_t kParts, class D>
HWY_INLINE hn::Vec<D> Repeated(D d, const uint8_t* element) {
  using Part = hn::TFromD<D>;
  if constexpr (kParts == 1) {
    Part value;
    hwy::CopyBytes<sizeof(Part)>(element, &value);
    return hn::Set(d, value);
  } else {
    return hn::BitCast(d, hn::LoadDup128(hn::Repartition<uint8_t, D>(), element));
  }
}

// One value for each row.
template <class T>
void FillRows(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  constexpr ptrdiff_t kSize = sizeof(T);
  using Part = hwy::UnsignedFromSize<std::min<size_t>(kSize, 8)>;
  constexpr ptrdiff_t kParts = kSize / sizeof(Part);
  const auto* in = static_cast<const uint8_t*>(from);
  auto* out = static_cast<Part*>(to);
  if constexpr (kParts == 1) {
    if (IsNarrow<T>(walk)) return CopyNarrow(block, static_cast<const T*>(from), out);
  }
  const auto fill = [&](ptrdiff_t top, ptrdiff_t rows) HWY_ATTR {
    ForEachVector<kParts>(hn::ScalableTag<Part>(), rows, walk.columns * kParts,
                          [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
                            hn::StoreU(
                                Repeated<kParts>(d, in + (top + row) * walk.from.row * kSize), d,
                                out + (top + row) * walk.to.row * kParts + column);
                          });
  };
  if (walk.columns * kSize < kLongRow) return fill(0, walk.rows);
  for (ptrdiff_t row = 0; row < walk.rows; ++row) {
    const uint8_t* value = in + row * walk.from.row * kSize;
    if (std::equal(value + 1, value + kSize, value)) {
      std::memset(out + row * walk.to.row * kParts, *value, walk.columns * kSize);
    } else {
      fill(row, 1);
    }
  }
}

// Loads from[0], from[kStep], ... and reads nothing past the last of them.
template <ptrdiff_t kStep, class D>
HWY_INLINE hn::Vec<D> LoadEvery(D d, const hn::TFromD<D>* from) {
  constexpr ptrdiff_t kWidth = kLanes<D>;
  if constexpr (kStep == 1 || kWidth == 1) {
    return hn::LoadU(d, from);
  } else if constexpr (kStep == -1) {
    return hn::Reverse(d, hn::LoadU(d, from - (kWidth - 1)));
  } else if constexpr (kStep == 3) {
    // The third load starts two elements early, to end on the last one wanted.
    constexpr ptrdiff_t kThird = 2 * kWidth - 2;
    const auto offsets = hn::Mul(hn::Iota(d, 0), hn::Set(d, 3));
    const auto pick = [&](ptrdiff_t start) HWY_ATTR {
      const auto lanes = hn::And(hn::Sub(offsets, hn::Set(d, start)), hn::Set(d, kWidth - 1));
      return hn::TableLookupLanes(hn::LoadU(d, from + start), hn::IndicesFromVec(d, lanes));
    };
    return hn::IfThenElse(
        hn::Lt(offsets, hn::Set(d, kWidth)), pick(0),
        hn::IfThenElse(hn::Lt(offsets, hn::Set(d, kThird)), pick(kWidth), pick(kThird)));
  } else {
    // Likewise the upper half starts early, so its odd lanes are the ones wanted.
    constexpr ptrdiff_t kHalf = kStep / 2;
    const auto upper = LoadEvery<kHalf>(d, from + (kWidth - 1) * kHalf);
    return hn::ConcatEven(d, hn::DupOdd(upper), LoadEvery<kHalf>(d, from));
  }
}

// A small column step on the side that is read, and adjacent elements on the other.
template <class T, ptrdiff_t kStep>
void CopyEvery(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  const T* in = static_cast<const T*>(from);
  T* out = static_cast<T*>(to);
  if (IsNarrow<T>(walk)) return CopyNarrow(block, in, out);
  const auto move = [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
    hn::StoreU(LoadEvery<kStep>(d, in + row * walk.from.row + column * kStep), d,
               out + row * walk.to.row + column);
  };
  // Shorter vectors would gain too little for their build time.
  constexpr ptrdiff_t kShortest = 16 / sizeof(T);
  if (walk.columns < kShortest) return CopyElements<T>(block, from, to);
  ForEachVector<kShortest>(ShuffleTag<T>(), walk.rows, walk.columns, move);
}

// Fills each 128 bits of a vector from its own address, `step` elements after the last.
template <class D>
HWY_INLINE hn::Vec<D> LoadPieces(D d, const hn::TFromD<D>* from, ptrdiff_t step) {
  if constexpr (d.MaxBytes() == 16) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    constexpr ptrdiff_t kPieces = half.MaxBytes() / 16;
    return hn::Combine(d, LoadPieces(half, from + kPieces * step, step),
                       LoadPieces(half, from, step));
  }
}

// Transposes as many rows as 128 bits hold by as many columns as a vector holds. The loads do the
// moves across 128-bit pieces, which leaves only the cheap shuffles within them.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE void TransposeTile(D d, const T* from, ptrdiff_t from_column, T* to, ptrdiff_t to_row) {
  constexpr ptrdiff_t kSide = 16 / sizeof(T);
  constexpr size_t kRounds = hwy::CeilLog2(kSide);
  hn::Vec<D> lines[kSide];
  HWY_UNROLL(16)
  for (ptrdiff_t i = 0; i < kSide; ++i) {
    lines[i] = LoadPieces(d, from + i * from_column, kSide * from_column);
  }
  HWY_UNROLL(4)
  for (size_t round = 0; round < kRounds; ++round) {
    hn::Vec<D> zipped[kSide];
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + kSide / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (ptrdiff_t i = 0; i < kSide; ++i) lines[i] = zipped[i];
  }
  HWY_UNROLL(16)
  for (ptrdiff_t i = 0; i < kSide; ++i) hn::StoreU(lines[i], d, to + i * to_row);
}

// For at least 128 bits each way. The last tiles overlap those before them.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE void TransposeTiles(D d, const Walk walk, const T* from, T* to) {
  if constexpr (d.MaxBytes() > 16) {
    if (walk.columns < kLanes<D>) return TransposeTiles(hn::Half<D>(), walk, from, to);
  }
  constexpr ptrdiff_t kSide = 16 / sizeof(T);
  // A band of rows uses up each cache line that it reads.
  constexpr ptrdiff_t kBand = 64 / sizeof(T);
  for (ptrdiff_t band = 0; band < walk.rows; band += kBand) {
    const ptrdiff_t band_end = std::min(band + kBand, walk.rows);
    for (ptrdiff_t left = 0; left < walk.columns; left += kLanes<D>) {
      const ptrdiff_t column = std::min(left, walk.columns - kLanes<D>);
      for (ptrdiff_t top = band; top < band_end; top += kSide) {
        const ptrdiff_t row = std::min(top, walk.rows - kSide);
        TransposeTile(d, from + row + column * walk.from.column, walk.from.column,
                      to + row * walk.to.row + column, walk.to.row);
      }
    }
  }
}

// Weaves 2, 3 or 4 planes, each at least a vector long, into dense rows.
template <class T>
HWY_INLINE void Interleave(const Walk walk, const T* from, T* to) {
  const ShuffleTag<T> d;
  for (ptrdiff_t top = 0; top < walk.rows; top += kLanes<ShuffleTag<T>>) {
    const ptrdiff_t row = std::min(top, walk.rows - kLanes<ShuffleTag<T>>);
    const auto plane = [&](ptrdiff_t column) HWY_ATTR {
      return hn::LoadU(d, from + row + column * walk.from.column);
    };
    if (walk.columns == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), d, to + 2 * row);
    } else if (walk.columns == 3) {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, to + 3 * row);
    } else {
      hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), d, to + 4 * row);
    }
  }
}

// Any column step on the side that is read, and adjacent elements on the other.
template <class T>
void CopyStrided(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block);
  const T* in = static_cast<const T*>(from);
  T* out = static_cast<T*>(to);
  if (walk.from.row == 1) {
    if (walk.columns >= 2 && walk.columns <= 4 && walk.to.row == walk.columns &&
        walk.rows >= kLanes<ShuffleTag<T>>) {
      return Interleave(walk, in, out);
    }
    if (std::min(block.rows, block.columns) * sizeof(T) >= 16) {
      return TransposeTiles(ShuffleTag<T>(), walk, in, out);
    }
  }
  if (IsNarrow<T>(walk)) return CopyNarrow(block, in, out);
  CopyElements<T>(block, from, to);
}

// Elements of 16 bytes need no shuffles, but a transpose must still use up each line that it reads.
void CopyStridedVectors(const Block& block, const void* from, void* to) {
  const Walk walk = Walk::Of(block);
  constexpr ptrdiff_t kBand = 64 / sizeof(SixteenBytes);
  const auto* in = static_cast<const SixteenBytes*>(from);
  auto* out = static_cast<SixteenBytes*>(to);
  ptrdiff_t top = 0;
  for (; walk.from.row == 1 && top + kBand <= walk.rows; top += kBand) {
    for (ptrdiff_t column = 0; column < walk.columns; ++column) {
      HWY_UNROLL(4)
      for (ptrdiff_t i = 0; i < kBand; ++i) {
        out[(top + i) * walk.to.row + column] = in[top + i + column * walk.from.column];
      }
    }
  }
  CopyElements<SixteenBytes>({block.rows - top, block.columns, block.from, block.to}, in + top,
                             out + top * walk.to.row);
}

// The kernel that writes adjacent elements.
template <class T>
CopyKernel ChooseByStep(ptrdiff_t from_column) {
  if (from_column == 1) return CopyRows<T>;
  if (from_column == 0) return FillRows<T>;
  if constexpr (sizeof(T) == 16) {
    return CopyStridedVectors;
  } else {
    if (from_column == -1) return CopyEvery<T, -1>;
    if (from_column == 2) return CopyEvery<T, 2>;
    if (from_column == 4) return CopyEvery<T, 4>;
    if constexpr (kHasLookup) {
      if (from_column == 3) return CopyEvery<T, 3>;
    }
    return CopyStrided<T>;
  }
}

// Looks for another order of the same moves that writes adjacent elements.
template <class T>
void CopyScattered(const Block& block, const void* from, void* to) {
  Walk walk = Walk::Of(block);
  if (walk.rows == 0 || walk.columns == 0) return;
  if (walk.rows > 1 && std::abs(walk.to.row) == 1) walk = walk.Transposed();
  if (walk.to.column == -1) {
    from = static_cast<const T*>(from) + (walk.columns - 1) * walk.from.column;
    to = static_cast<T*>(to) - (walk.columns - 1);
    walk.from.column = -walk.from.column;
    walk.to.column = 1;
  }
  const CopyKernel copy = walk.to.column == 1 ? ChooseByStep<T>(walk.from.column) : CopyElements<T>;
  copy(walk.AsBlock(), from, to);
}

template <class T>
CopyKernel Choose(const Block& block) {
  return block.to.column == 1 ? ChooseByStep<T>(block.from.column) : CopyScattered<T>;
}

CopyKernel ChooseCopy(size_t element_size, const Block& block) {
  switch (element_size) {
    case 1:
      return Choose<uint8_t>(block);
    case 2:
      return Choose<uint16_t>(block);
    case 4:
      return Choose<uint32_t>(block);
    case 8:
      return Choose<uint64_t>(block);
    case 16:
      return Choose<SixteenBytes>(block);
    default:
      return nullptr;
  }
}

CopyKernel ChooseStreamingCopy(size_t element_size) {
  constexpr CopyKernel kKernels[] = {StreamRows<uint8_t>, StreamRows<uint16_t>,
                                     StreamRows<uint32_t>, StreamRows<uint64_t>,
                                     StreamRows<SixteenBytes>};
  return kKernels[std::countr_zero(element_size)];
}

template <class T>
void WriteIota(const Block& block, ptrdiff_t first, void* to) {
  const Walk walk = Walk::Of(block).Joined();
  ForEachVector(hn::ScalableTag<T>(), walk.rows, walk.columns,
                [=](auto d, ptrdiff_t row, ptrdiff_t column) HWY_ATTR {
                  const T step = walk.from.column;
                  const T start = first + static_cast<T>(row) * walk.from.row + column * step;
                  hn::StoreU(hn::MulAdd(hn::Iota(d, 0), hn::Set(d, step), hn::Set(d, start)), d,
                             static_cast<T*>(to) + row * walk.to.row + column);
                });
}

IotaKernel ChooseIota(size_t element_size) {
  return element_size == 4 ? WriteIota<uint32_t> : WriteIota<uint64_t>;
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseCopy);
HWY_EXPORT(ChooseStreamingCopy);
HWY_EXPORT(ChooseIota);

CopyKernel FindCopy(size_t element_size, const Block& block) {
  return HWY_DYNAMIC_DISPATCH(ChooseCopy)(element_size, block);
}

CopyKernel FindStreamingCopy(size_t element_size) {
  return HWY_DYNAMIC_DISPATCH(ChooseStreamingCopy)(element_size);
}

void FinishStreaming() { hwy::FlushStream(); }

IotaKernel FindIota(size_t element_size) { return HWY_DYNAMIC_DISPATCH(ChooseIota)(element_size); }

}  // namespace phasor::kernels
#endif  // HWY_ONCE
