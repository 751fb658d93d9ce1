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

// Calls `move(line, lines, index, slot)` for each value of each block.
template <typename T, typename Move>
HWY_INLINE void ForEachSlot(const Transfer& transfer, T* slots, Lookahead& lookahead,
                            const Move& move) {
  constexpr size_t kSide = kLanes<std::remove_const_t<T>>;
  constexpr size_t kRound = 8;
  for (size_t line = 0; line < transfer.lines; line += kSide, slots += transfer.block_step) {
    const size_t lines = std::min(kSide, transfer.lines - line);
    for (size_t j = 0; j < transfer.count; ++j) {
      if (j % kRound == 0) Prefetch(lookahead, kRound);
      move(line, lines, j, SlotAt(slots, transfer.places, j));
    }
  }
}

// Moves the parts at `from.real` alone.
template <typename T>
void GatherPlane(const Transfer& transfer, Lines<T> from, T* slots, Lookahead& lookahead) {
  const Tag<T> d;
  if (from.real != nullptr && from.step == 1 && transfer.lines > 1) {
    GatherRuns<kSplit>(transfer, from.real, from.line_step, slots, lookahead);
    return;
  }
  ForEachSlot(transfer, slots, lookahead,
              [&](size_t line, size_t lines, size_t j, T* slot) PHASOR_INLINED {
                if (from.real == nullptr) return hn::Store(hn::Zero(d), d, slot);
                const T* row = from.At(line, j).real;
                if (from.line_step == 1) return hn::Store(LoadSome(row, lines), d, slot);
                hn::Store(hn::Set(d, *row), d, slot);
                for (size_t i = 1; i < lines; ++i)
                  slot[i] = row[static_cast<ptrdiff_t>(i) * from.line_step];
              });
}

template <typename T>
void ScatterPlane(const Transfer& transfer, const T* slots, Lines<T> to, Lookahead& lookahead) {
  if (to.step == 1 && transfer.lines > 1) {
    ScatterRuns<kSplit>(transfer, slots, to.real, to.line_step, lookahead);
    return;
  }
  ForEachSlot(transfer, slots, lookahead,
              [&](size_t line, size_t lines, size_t j, const T* slot) PHASOR_INLINED {
                T* row = to.At(line, j).real;
                if (to.line_step == 1) return StoreSome(LoadOnce(slot), row, lines);
                for (size_t i = 0; i < lines; ++i)
                  row[static_cast<ptrdiff_t>(i) * to.line_step] = slot[i];
              });
}

template <typename T>
void Gather(const Transfer& transfer, const Lines<T>& from, T* slots, Lookahead& lookahead) {
  const bool interleaved = from.imag != nullptr && from.imag == from.real + 1;
  if (interleaved && from.line_step == 2) {
    ForEachSlot(transfer, slots, lookahead,
                [from](size_t line, size_t lines, size_t j, T* slot) PHASOR_INLINED {
                  StoreSlot(LoadFirst<kInterleaved>(lines, from.At(line, j).real, 1), slot);
                });
  } else if (interleaved && from.step == 2 && transfer.lines > 1) {
    GatherRuns<kInterleaved>(transfer, from.real, from.line_step, slots, lookahead);
  } else {
    GatherPlane(transfer, from, slots, lookahead);
    GatherPlane(transfer, {from.imag, nullptr, from.step, from.line_step}, slots + kLanes<T>,
                lookahead);
  }
}

template <typename T>
void Scatter(const Transfer& transfer, const T* slots, const Lines<T>& to, Lookahead& lookahead) {
  const bool interleaved = to.imag == to.real + 1;
  if (interleaved && to.line_step == 2) {
    ForEachSlot(transfer, slots, lookahead,
                [to](size_t line, size_t lines, size_t j, const T* slot) PHASOR_INLINED {
                  StoreFirst<kInterleaved>(lines, LoadSlot(slot), to.At(line, j).real, 1);
                });
  } else if (interleaved && to.step == 2 && transfer.lines > 1) {
    ScatterRuns<kInterleaved>(transfer, slots, to.real, to.line_step, lookahead);
  } else {
    ScatterPlane(transfer, slots, to, lookahead);
    if (to.imag == nullptr) return;
    ScatterPlane(transfer, slots + kLanes<T>, {to.imag, nullptr, to.step, to.line_step}, lookahead);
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

// With S = low + conj(high) and D = low - conj(high), gives S + twiddle D and conj(S - twiddle D).
template <typename T>
HWY_INLINE void Mix(const Complex<T>& twiddle, Complex<T>& low, Complex<T>& high) {
  const Complex<T> sum = {hn::Add(low.re, high.re), hn::Sub(low.im, high.im)};
  const Complex<T> turned = Times({hn::Sub(low.re, high.re), hn::Add(low.im, high.im)}, twiddle);
  low = Plus(sum, turned);
  high = {hn::Sub(sum.re, turned.re), hn::Sub(turned.im, sum.im)};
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
void MixRow(size_t half, const T* twiddles, const Rows<T>& from_row, const Rows<T>& to_row,
            Lookahead& lookahead) {
  const Rows<T> from = {from_row.real, from_row.imag, 0, kFrom};
  const Rows<T> to = {to_row.real, to_row.imag, 0, kTo};
  for (size_t k = 0; 2 * k <= half; k += kLanes<T>, twiddles += kSlot<T>) {
    Prefetch(lookahead, 2);
    const size_t mirror = half + 1 - k - kLanes<T>;
    Complex<T> low = LoadComplex<kFrom>(from.AtColumn(k).real, from.imag);
    Complex<T> high = Reversed(LoadComplex<kFrom>(from.AtColumn(mirror).real, from.imag));
    Mix(LoadSlot(twiddles), low, high);
    StoreComplex<kTo>(Reversed(high), to.AtColumn(mirror).real, to.imag);
    StoreComplex<kTo>(low, to.AtColumn(k).real, to.imag);
  }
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
      .negate = Negate<T>,
      .twist = Twist<T>,
      .finish_spectrum = FinishSpectrum<T>,
      .prepare_spectrum = PrepareSpectrum<T>,
      .mix_row = {{{MixRow<kSplit, kSplit, T>, MixRow<kSplit, kInterleaved, T>},
                   {MixRow<kInterleaved, kSplit, T>, nullptr}}},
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
