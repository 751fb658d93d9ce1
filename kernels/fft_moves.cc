// The loops of MoveLoops: all that an FFT does besides its butterflies.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "phasor/kernels/fft_loops.h"

#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft_moves.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fft_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {
namespace {

// Loads and stores of the first `count` parts or values only, which may be fewer than a vector
// holds. Without masks they are trees of branches, too large to inline.
#if HWY_MEM_OPS_MIGHT_FAULT
#define PHASOR_PARTIAL HWY_NOINLINE
#else
#define PHASOR_PARTIAL HWY_INLINE
#endif

template <typename T>
PHASOR_PARTIAL Vector<T> LoadSome(const T* from, size_t count) {
  return hn::LoadN(Tag<T>(), from, count);
}

template <typename T>
PHASOR_PARTIAL void StoreSome(Vector<T> v, T* to, size_t count) {
  hn::StoreN(v, Tag<T>(), to, count);
}

#undef PHASOR_PARTIAL

template <Format kFormat, typename T>
HWY_INLINE Complex<T> LoadFirst(size_t count, const T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    return {LoadSome(real, count), LoadSome(real + imag, count)};
  } else {
    const size_t low_count = std::min<size_t>(2 * count, kLanes<T>);
    const Vector<T> low = LoadSome(real, low_count);
    const Vector<T> high = LoadSome(real + low_count, 2 * count - low_count);
    return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
  }
}

template <Format kFormat, typename T>
HWY_INLINE void StoreFirst(size_t count, const Complex<T>& z, T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    StoreSome(z.re, real, count);
    StoreSome(z.im, real + imag, count);
  } else {
    const size_t low_count = std::min<size_t>(2 * count, kLanes<T>);
    StoreSome(hn::InterleaveWholeLower(d, z.re, z.im), real, low_count);
    StoreSome(hn::InterleaveWholeUpper(d, z.re, z.im), real + low_count, 2 * count - low_count);
  }
}

template <typename T>
HWY_INLINE T* SlotAt(T* slots, const uint32_t* places, size_t index) {
  return slots + (places == nullptr ? index : places[index]) * kSlot<std::remove_const_t<T>>;
}

// Transposes lines of adjacent parts into slots: with kSplit one plane into the half of each slot
// that `slots` points at, with kInterleaved both.
template <Format kFormat, typename T>
void GatherRuns(const Transfer& transfer, const T* from, ptrdiff_t line_step, T* slots,
                Lookahead& lookahead) {
  constexpr size_t kSide = kLanes<T>;
  constexpr size_t kParts = kFormat == kInterleaved ? 2 : 1;
  const Tag<T> d;
  const uint32_t* places = transfer.places;
  const size_t parts = transfer.count * kParts;
  for (size_t line = 0; line < transfer.lines; line += kSide, slots += transfer.block_step) {
    const size_t lines = transfer.lines - line;
    const T* block = from + static_cast<ptrdiff_t>(line) * line_step;
    Vector<T> v[kSide];
    const auto store = [&](size_t index, int j, Vector<T> column) PHASOR_INLINED {
      hn::Store(column, d, SlotAt(slots, places, index + j / kParts) + j % kParts * kSide);
    };
    if (parts >= kSide && lines >= kSide) {
      for (size_t next = 0; next < parts; next += kSide) {
        Prefetch(lookahead, kSide / 2);
        const size_t part = std::min(next, parts - kSide);
        Walker rows(block + part, line_step);
        PHASOR_UNROLLED for (int i = 0; i < kLanes<T>; ++i) v[i] = LoadOnce(rows[i]);
        Transpose<T>(v, [&](int j, Vector<T> c) PHASOR_INLINED { store(part / kParts, j, c); });
      }
      continue;
    }
    for (size_t part = 0; part < parts; part += kSide) {
      Prefetch(lookahead, kSide / 2);
      const size_t left = std::min(kSide, parts - part);
      Walker rows(block + part, line_step);
      PHASOR_UNROLLED for (size_t i = 0; i < kSide; ++i) {
        v[i] = i < lines ? LoadSome(rows[static_cast<int>(i)], left) : hn::Zero(d);
      }
      Transpose<T>(v, [&](size_t j, Vector<T> column) PHASOR_INLINED {
        if (j < left) store(part / kParts, static_cast<int>(j), column);
      });
    }
  }
}

// The reverse, from slots in their natural order.
template <Format kFormat, typename T>
void ScatterRuns(const Transfer& transfer, const T* slots, T* to, ptrdiff_t line_step,
                 Lookahead& lookahead) {
  constexpr size_t kSide = kLanes<T>;
  constexpr size_t kParts = kFormat == kInterleaved ? 2 : 1;
  constexpr size_t kPartStep = kSlot<T> / kParts;
  const Tag<T> d;
  const size_t parts = transfer.count * kParts;
  for (size_t line = 0; line < transfer.lines; line += kSide, slots += transfer.block_step) {
    const size_t lines = transfer.lines - line;
    T* block = to + static_cast<ptrdiff_t>(line) * line_step;
    Vector<T> v[kSide];
    if (parts >= kSide && lines >= kSide) {
      for (size_t next = 0; next < parts; next += kSide) {
        Prefetch(lookahead, kSide / 2);
        const size_t part = std::min(next, parts - kSide);
        PHASOR_UNROLLED for (size_t j = 0; j < kSide; ++j) {
          v[j] = LoadOnce(slots + (part + j) * kPartStep);
        }
        Walker rows(block + part, line_step);
        Transpose<T>(v, [&](int i, Vector<T> row) PHASOR_INLINED { hn::StoreU(row, d, rows[i]); });
      }
      continue;
    }
    for (size_t part = 0; part < parts; part += kSide) {
      Prefetch(lookahead, kSide / 2);
      const size_t left = std::min(kSide, parts - part);
      PHASOR_UNROLLED for (size_t j = 0; j < kSide; ++j) {
        v[j] = j < left ? LoadOnce(slots + (part + j) * kPartStep) : hn::Zero(d);
      }
      Transpose<T>(v, [&](size_t i, Vector<T> row) PHASOR_INLINED {
        if (i < lines) StoreSome(row, block + part + static_cast<ptrdiff_t>(i) * line_step, left);
      });
    }
  }
}

// Calls `move(lines, row, slot)` for each value of each block, with that value of its first line.
template <typename T, typename Slot, typename Move>
HWY_INLINE void ForEachSlot(Transfer transfer, Lines<T> side, Slot* slots, Lookahead& lookahead,
                            const Move& move) {
  constexpr size_t kSide = kLanes<T>;
  constexpr size_t kRound = 8;
  for (size_t line = 0; line < transfer.lines; line += kSide, slots += transfer.block_step) {
    const size_t lines = std::min(kSide, transfer.lines - line);
    T* row = side.At(line).real;
    for (size_t j = 0; j < transfer.count; ++j, row += side.step) {
      if (j % kRound == 0) Prefetch(lookahead, kRound);
      move(lines, row, SlotAt(slots, transfer.places, j));
    }
  }
}

template <typename T>
void Gather(const Transfer& transfer, const Lines<T>& from, T* slots, Lookahead& lookahead) {
  const Tag<T> d;
  const ptrdiff_t imag = from.imag == nullptr ? 0 : from.imag - from.real;
  const ptrdiff_t line_step = from.line_step;
  const auto for_each_slot = [&](const auto& move) PHASOR_INLINED {
    ForEachSlot(transfer, from, slots, lookahead, move);
  };
  const Complex<T> zero = {hn::Zero(d), hn::Zero(d)};
  if (from.real == nullptr) {
    for_each_slot([&](size_t /*lines*/, const T* /*row*/, T* slot)
                      PHASOR_INLINED { StoreSlot(zero, slot); });
  } else if (transfer.lines == 1) {
    for_each_slot([&](size_t /*lines*/, const T* row, T* slot)
                      PHASOR_INLINED { StoreSlot(Splat(row[0], row[imag]), slot); });
  } else if (imag == 1 && line_step == 2) {
    for_each_slot([&](size_t lines, const T* row, T* slot)
                      PHASOR_INLINED { StoreSlot(LoadFirst<kInterleaved>(lines, row, 1), slot); });
  } else if (imag == 1 && from.step == 2) {
    GatherRuns<kInterleaved>(transfer, from.real, line_step, slots, lookahead);
  } else if (from.step == 1) {
    GatherRuns<kSplit>(transfer, from.real, line_step, slots, lookahead);
    if (from.imag == nullptr) return;
    GatherRuns<kSplit>(transfer, from.imag, line_step, slots + kLanes<T>, lookahead);
  } else if (line_step == 1) {
    for_each_slot([&](size_t lines, const T* row, T* slot)
                      PHASOR_INLINED { StoreSlot(LoadFirst<kSplit>(lines, row, imag), slot); });
  } else {
    for_each_slot([&](size_t lines, const T* row, T* slot) PHASOR_INLINED {
      StoreSlot(zero, slot);
      for (size_t i = 0; i < lines; ++i, row += line_step) {
        slot[i] = row[0];
        slot[kLanes<T> + i] = row[imag];
      }
    });
  }
}

template <typename T>
void Scatter(const Transfer& transfer, const T* slots, const Lines<T>& to, Lookahead& lookahead) {
  const ptrdiff_t imag = to.imag == nullptr ? 0 : to.imag - to.real;
  const ptrdiff_t line_step = to.line_step;
  const auto for_each_slot = [&](const auto& move) PHASOR_INLINED {
    ForEachSlot(transfer, to, slots, lookahead, move);
  };
  if (transfer.lines == 1) {
    // With no imaginary parts, the second store undoes the first.
    for_each_slot([&](size_t /*lines*/, T* row, const T* slot) PHASOR_INLINED {
      row[imag] = slot[kLanes<T>];
      row[0] = slot[0];
    });
  } else if (imag == 1 && line_step == 2) {
    for_each_slot([&](size_t lines, T* row, const T* slot)
                      PHASOR_INLINED { StoreFirst<kInterleaved>(lines, LoadSlot(slot), row, 1); });
  } else if (imag == 1 && to.step == 2) {
    ScatterRuns<kInterleaved>(transfer, slots, to.real, line_step, lookahead);
  } else if (to.step == 1) {
    ScatterRuns<kSplit>(transfer, slots, to.real, line_step, lookahead);
    if (to.imag == nullptr) return;
    ScatterRuns<kSplit>(transfer, slots + kLanes<T>, to.imag, line_step, lookahead);
  } else if (line_step == 1) {
    for_each_slot([&](size_t lines, T* row, const T* slot) PHASOR_INLINED {
      StoreSome(LoadOnce(slot), row, lines);
      if (imag != 0) StoreSome(LoadOnce(slot + kLanes<T>), row + imag, lines);
    });
  } else {
    for_each_slot([&](size_t lines, T* row, const T* slot) PHASOR_INLINED {
      for (size_t i = 0; i < lines; ++i, row += line_step) {
        row[imag] = slot[kLanes<T> + i];
        row[0] = slot[i];
      }
    });
  }
}

template <Format kFormat, typename T>
void GatherGroups(const Transfer& transfer, Groups groups, const Rows<T>& from, T* slots) {
  const auto [lines, count, places, unused] = transfer;
  const Rows<T> rows = from;
  for (size_t j = 0; j < count; ++j) {
    const T* row = rows.AtRow(j).real;
    T* slot = SlotAt(slots, places, j);
    StoreSlot(LoadFirst<kFormat>(lines, row, rows.imag), slot);
    for (size_t group = 1; group < groups.count; ++group) {
      row += groups.step;
      slot += lines;
      StoreFirst<kSplit>(lines, LoadFirst<kFormat>(lines, row, rows.imag), slot, kLanes<T>);
    }
  }
}

// Reads up to a vector past the last slot.
template <Format kFormat, typename T>
void ScatterGroups(const Transfer& transfer, Groups groups, const T* slots, const Rows<T>& to) {
  const auto [lines, count, places, unused] = transfer;
  Rows<T> rows = to;
  for (size_t group = 0; group < groups.count; ++group, slots += lines, rows.real += groups.step) {
    for (size_t j = 0; j < count; ++j) {
      StoreFirst<kFormat>(lines, LoadSlot(slots + j * kSlot<T>), rows.AtRow(j).real, rows.imag);
    }
  }
}

template <typename T>
void Negate(size_t count, T* first, size_t step) {
  for (; count != 0; --count, first += step) hn::Store(hn::Neg(LoadOnce(first)), Tag<T>(), first);
}

template <typename T>
void Twist(size_t count, const T* by_lane, const T* by_slot, T* slots, Lookahead& lookahead) {
  constexpr size_t kRound = 8;
  for (size_t k = 0; k < count; ++k, by_lane += kSlot<T>, slots += kSlot<T>) {
    if (k % kRound == 0) Prefetch(lookahead, kRound);
    const Complex<T> factor = Times(LoadSlot(by_lane), Splat(by_slot[2 * k], by_slot[2 * k + 1]));
    StoreSlot(Times(LoadSlot(slots), factor), slots);
  }
}

template <typename T>
HWY_INLINE void MixSlots(size_t half, const T* twiddles, const uint32_t* places, T* slots) {
  for (size_t k = 1; 2 * k <= half; ++k) {
    T* low_slot = SlotAt(slots, places, k);
    T* high_slot = SlotAt(slots, places, half - k);
    Complex<T> low = LoadSlot(low_slot);
    Complex<T> high = LoadSlot(high_slot);
    Mix(Splat(twiddles[2 * k], twiddles[2 * k + 1]), low, high);
    StoreSlot(high, high_slot);
    StoreSlot(low, low_slot);
  }
}

template <typename T>
void FinishSpectrum(size_t half, const T* twiddles, T* slots) {
  const Complex<T> first = LoadSlot(slots);
  const Complex<T> twice = Plus(first, first);
  StoreSlot({hn::Add(twice.re, twice.im), hn::Zero(Tag<T>())}, slots);
  StoreSlot({hn::Sub(twice.re, twice.im), hn::Zero(Tag<T>())}, slots + half * kSlot<T>);
  MixSlots(half, twiddles, nullptr, slots);
}

template <typename T>
void PrepareSpectrum(size_t half, const T* twiddles, const uint32_t* places, T* slots) {
  const Vector<T> first = LoadOnce(slots);
  const Vector<T> last = LoadOnce(slots + half * kSlot<T>);
  StoreSlot({hn::Add(first, last), hn::Sub(first, last)}, slots);
  MixSlots(half, twiddles, places, slots);
}

template <typename T>
HWY_INLINE Complex<T> Reversed(const Complex<T>& z) {
  return {hn::Reverse(Tag<T>(), z.re), hn::Reverse(Tag<T>(), z.im)};
}

template <Format kFrom, Format kTo, typename T>
void MixRow(size_t half, Range range, const T* twiddles, const Rows<T>& from_row,
            const Rows<T>& to_row, Lookahead& lookahead) {
  const Rows<T> from = {from_row.real, from_row.imag, 0, kFrom};
  const Rows<T> to = {to_row.real, to_row.imag, 0, kTo};
  for (size_t k = range.begin; k < range.end; k += kLanes<T>) {
    Prefetch(lookahead, 2);
    const size_t mirror = half + 1 - k - kLanes<T>;
    Complex<T> low = LoadComplex<kFrom>(from.AtColumn(k).real, from.imag);
    Complex<T> high = Reversed(LoadComplex<kFrom>(from.AtColumn(mirror).real, from.imag));
    Mix(LoadSlot(twiddles + 2 * k), low, high);
    StoreComplex<kTo>(Reversed(high), to.AtColumn(mirror).real, to.imag);
    StoreComplex<kTo>(low, to.AtColumn(k).real, to.imag);
  }
}

template <typename T>
void Unfold(size_t length, const uint32_t* places, T* slots) {
  for (size_t k = 1; 2 * k < length; ++k) {
    T* low = SlotAt(slots, places, k);
    const Complex<T> z = LoadSlot(low);
    hn::Store(hn::Add(z.re, z.im), Tag<T>(), low);
    hn::Store(hn::Sub(z.re, z.im), Tag<T>(), SlotAt(slots, places, length - k));
  }
}

// The last vector overlaps the one before.
template <Format kFrom, typename T>
void UnfoldRow(size_t length, Range range, const Rows<T>& from_row, T* to) {
  const Tag<T> d;
  const Rows<T> from = {from_row.real, from_row.imag, 0, kFrom};
  for (size_t next = range.begin; next < range.end; next += kLanes<T>) {
    const size_t k = std::min(next, range.end - kLanes<T>);
    const Complex<T> z = LoadComplex<kFrom>(from.AtColumn(k).real, from.imag);
    hn::StoreU(hn::Add(z.re, z.im), d, to + k);
    hn::StoreU(hn::Reverse(d, hn::Sub(z.re, z.im)), d, to + length + 1 - k - kLanes<T>);
  }
}

template <Format kTo, typename T>
void FoldBand(size_t height, size_t width, Range range, const T* slots, const Rows<T>& to_row) {
  const Rows<T> to = {to_row.real, to_row.imag, 0, kTo};
  const size_t count = range.end - range.begin;
  const auto store = [&](const Complex<T>& z, size_t bin) PHASOR_INLINED {
    if (count == kLanes<T>) return StoreComplex<kTo>(z, to.AtColumn(bin).real, to.imag);
    StoreFirst<kTo>(count, z, to.AtColumn(bin).real, to.imag);
  };
  // Loads that end with the last lane in use bring it to the front when they are reversed.
  const T* last = slots + (width - 1) * kSlot<T> + count - kLanes<T>;
  for (size_t j = 0; j < width / 2; ++j) {
    store(LoadSlot(slots + j * kSlot<T>), j * height + range.begin);
    store(Conjugate(Reversed(LoadSlot(last - j * kSlot<T>))), (j + 1) * height + 1 - range.end);
  }
  store(LoadSlot(slots + width / 2 * kSlot<T>), width / 2 * height + range.begin);
}

template <Format kFrom, Format kTo, typename T>
void MultiplyRow(size_t count, const T* factors, const Rows<T>& from_row, const Rows<T>& to_row) {
  const Rows<T> from = {from_row.real, from_row.imag, 0, kFrom};
  const Rows<T> to = {to_row.real, to_row.imag, 0, kTo};
  size_t j = 0;
  const auto product = [&](const Complex<T>& z) PHASOR_INLINED {
    return factors == nullptr ? z : Times(z, LoadSlot(factors + 2 * j));
  };
  for (; j + kLanes<T> <= count; j += kLanes<T>) {
    StoreComplex<kTo>(product(LoadComplex<kFrom>(from.AtColumn(j).real, from.imag)),
                      to.AtColumn(j).real, to.imag);
  }
  if (j == count) return;
  StoreFirst<kTo>(count - j, product(LoadFirst<kFrom>(count - j, from.AtColumn(j).real, from.imag)),
                  to.AtColumn(j).real, to.imag);
}

template <typename T>
const MoveLoops<T>* GetMoveLoops() {
  static constexpr MoveLoops<T> kLoops = {
      .gather = Gather<T>,
      .scatter = Scatter<T>,
      .gather_groups = {GatherGroups<kSplit, T>, GatherGroups<kInterleaved, T>},
      .scatter_groups = {ScatterGroups<kSplit, T>, ScatterGroups<kInterleaved, T>},
      .negate = Negate<T>,
      .twist = Twist<T>,
      .finish_spectrum = FinishSpectrum<T>,
      .prepare_spectrum = PrepareSpectrum<T>,
      .mix_row = {{{MixRow<kSplit, kSplit, T>, MixRow<kSplit, kInterleaved, T>},
                   {MixRow<kInterleaved, kSplit, T>, nullptr}}},
      .unfold = Unfold<T>,
      .unfold_row = {UnfoldRow<kSplit, T>, UnfoldRow<kInterleaved, T>},
      .fold_band = {FoldBand<kSplit, T>, FoldBand<kInterleaved, T>},
      .multiply_row = {{{MultiplyRow<kSplit, kSplit, T>, MultiplyRow<kSplit, kInterleaved, T>},
                        {MultiplyRow<kInterleaved, kSplit, T>, nullptr}}}};
  return &kLoops;
}

}  // namespace
}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels::fft {

template <>
const MoveLoops<float>& FindMoveLoops() {
  HWY_EXPORT_T(Loops, GetMoveLoops<float>);
  return *HWY_DYNAMIC_DISPATCH_T(Loops)();
}

template <>
const MoveLoops<double>& FindMoveLoops() {
  HWY_EXPORT_T(Loops, GetMoveLoops<double>);
  return *HWY_DYNAMIC_DISPATCH_T(Loops)();
}

}  // namespace phasor::kernels::fft
#endif
