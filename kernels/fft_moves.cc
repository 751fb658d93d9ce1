// The loops of MoveLoops: all that an FFT does besides its butterflies.

#include <algorithm>
#include <cstddef>
#include <cstdint>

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

// Loads and stores of the first `count` values only, which may be fewer than a vector holds.
template <Format kFormat, typename T>
HWY_INLINE Complex<T> LoadFirst(size_t count, const T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    return {hn::LoadN(d, real, count), hn::LoadN(d, real + imag, count)};
  } else {
    const size_t low_count = std::min<size_t>(2 * count, kLanes<T>);
    const Vector<T> low = hn::LoadN(d, real, low_count);
    const Vector<T> high = hn::LoadN(d, real + low_count, 2 * count - low_count);
    return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
  }
}

template <Format kFormat, typename T>
HWY_INLINE void StoreFirst(size_t count, const Complex<T>& z, T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    hn::StoreN(z.re, d, real, count);
    hn::StoreN(z.im, d, real + imag, count);
  } else {
    const size_t low_count = std::min<size_t>(2 * count, kLanes<T>);
    hn::StoreN(hn::InterleaveWholeLower(d, z.re, z.im), d, real, low_count);
    hn::StoreN(hn::InterleaveWholeUpper(d, z.re, z.im), d, real + low_count, 2 * count - low_count);
  }
}

template <typename T>
HWY_INLINE T* SlotAt(T* slots, const uint32_t* places, size_t index) {
  return slots + (places == nullptr ? index : places[index]) * kSlot<std::remove_const_t<T>>;
}

// The start of the line in each lane. Spare lanes repeat the last line.
template <typename T>
struct LaneStarts {
  HWY_INLINE LaneStarts(size_t lines, ptrdiff_t line_step) {
    for (size_t lane = 0; lane < kLanes<T>; ++lane) {
      offsets[lane] = static_cast<ptrdiff_t>(std::min(lane, lines - 1)) * line_step;
    }
  }
  ptrdiff_t offsets[kLanes<T>];
};

// Transposes lines of adjacent parts into slots: with kSplit one plane into the half of each slot
// that `slots` points at, with kInterleaved both.
template <Format kFormat, typename T>
void GatherRuns(const Transfer& transfer, const T* from, ptrdiff_t line_step, T* slots,
                Lookahead& lookahead) {
  constexpr size_t kSide = kLanes<T>;
  constexpr size_t kParts = kFormat == kInterleaved ? 2 : 1;
  const Tag<T> d;
  const LaneStarts<T> starts(transfer.lines, line_step);
  const uint32_t* places = transfer.places;
  const size_t parts = transfer.count * kParts;
  const auto store = [&](size_t index, int j, Vector<T> v) PHASOR_INLINED {
    hn::Store(v, d, SlotAt(slots, places, index + j / kParts) + j % kParts * kSide);
  };
  Vector<T> v[kSide];
  if (parts < kSide) {
    PHASOR_UNROLLED for (size_t i = 0; i < kSide; ++i) {
      v[i] = hn::LoadN(d, from + starts.offsets[i], parts);
    }
    Transpose<T>(v, [&](int j, Vector<T> column) PHASOR_INLINED {
      if (static_cast<size_t>(j) < parts) store(0, j, column);
    });
    return;
  }
  Prefetcher prefetcher(lookahead, kSide / 2);
  for (size_t next = 0; next < parts; next += kSide) {
    prefetcher.Round();
    const size_t part = std::min(next, parts - kSide);
    PHASOR_UNROLLED for (size_t i = 0; i < kSide; ++i) {
      v[i] = hn::LoadU(d, from + part + starts.offsets[i]);
    }
    Transpose<T>(v,
                 [&](int j, Vector<T> column) PHASOR_INLINED { store(part / kParts, j, column); });
  }
}

// The reverse, from slots in their natural order. A spare lane must not be stored.
template <Format kFormat, typename T>
void ScatterRuns(const Transfer& transfer, const T* slots, T* to, ptrdiff_t line_step,
                 Lookahead& lookahead) {
  constexpr size_t kSide = kLanes<T>;
  constexpr size_t kParts = kFormat == kInterleaved ? 2 : 1;
  constexpr size_t kPartStep = kSlot<T> / kParts;
  const Tag<T> d;
  const size_t lines = transfer.lines;
  const size_t parts = transfer.count * kParts;
  Vector<T> v[kSide];
  if (parts < kSide) {
    PHASOR_UNROLLED for (size_t j = 0; j < kSide; ++j) {
      v[j] = hn::Load(d, slots + std::min(j, parts - 1) * kPartStep);
    }
    Transpose<T>(v, [&](int i, Vector<T> row) PHASOR_INLINED {
      if (static_cast<size_t>(i) < lines) hn::StoreN(row, d, to + i * line_step, parts);
    });
    return;
  }
  Prefetcher prefetcher(lookahead, kSide / 2);
  for (size_t next = 0; next < parts; next += kSide) {
    prefetcher.Round();
    const size_t part = std::min(next, parts - kSide);
    PHASOR_UNROLLED for (size_t j = 0; j < kSide; ++j) {
      v[j] = hn::Load(d, slots + (part + j) * kPartStep);
    }
    Transpose<T>(v, [&](int i, Vector<T> row) PHASOR_INLINED {
      if (static_cast<size_t>(i) < lines) hn::StoreU(row, d, to + part + i * line_step);
    });
  }
}

template <typename T>
void GatherPlane(const Transfer& transfer, const T* plane, const Lines<T>& from, T* slots,
                 Lookahead& lookahead) {
  const Tag<T> d;
  if (plane != nullptr && from.step == 1 && transfer.lines > 1) {
    GatherRuns<kSplit>(transfer, plane, from.line_step, slots, lookahead);
    return;
  }
  for (size_t j = 0; j < transfer.count; ++j) {
    T* slot = SlotAt(slots, transfer.places, j);
    if (plane == nullptr) {
      hn::Store(hn::Zero(d), d, slot);
      continue;
    }
    const T* row = plane + static_cast<ptrdiff_t>(j) * from.step;
    if (from.line_step == 1) {
      hn::Store(hn::LoadN(d, row, transfer.lines), d, slot);
    } else {
      hn::Store(hn::Set(d, *row), d, slot);
      for (size_t line = 1; line < transfer.lines; ++line) {
        slot[line] = row[static_cast<ptrdiff_t>(line) * from.line_step];
      }
    }
  }
}

template <typename T>
void ScatterPlane(const Transfer& transfer, const T* slots, T* plane, const Lines<T>& to,
                  Lookahead& lookahead) {
  if (to.step == 1 && transfer.lines > 1) {
    ScatterRuns<kSplit>(transfer, slots, plane, to.line_step, lookahead);
    return;
  }
  for (size_t j = 0; j < transfer.count; ++j, slots += kSlot<T>) {
    T* row = plane + static_cast<ptrdiff_t>(j) * to.step;
    if (to.line_step == 1) {
      hn::StoreN(hn::Load(Tag<T>(), slots), Tag<T>(), row, transfer.lines);
    } else {
      for (size_t line = 0; line < transfer.lines; ++line) {
        row[static_cast<ptrdiff_t>(line) * to.line_step] = slots[line];
      }
    }
  }
}

template <typename T>
void Gather(const Transfer& transfer, const Lines<T>& from, T* slots, Lookahead& lookahead) {
  const bool interleaved = from.imag == from.real + 1;
  if (interleaved && from.line_step == 2) {
    Prefetcher prefetcher(lookahead, 1);
    for (size_t j = 0; j < transfer.count; ++j) {
      prefetcher.Round();
      StoreSlot(LoadFirst<kInterleaved>(transfer.lines, from.At(0, j).real, 1),
                SlotAt(slots, transfer.places, j));
    }
  } else if (interleaved && from.step == 2 && transfer.lines > 1) {
    GatherRuns<kInterleaved>(transfer, from.real, from.line_step, slots, lookahead);
  } else {
    GatherPlane(transfer, from.real, from, slots, lookahead);
    GatherPlane(transfer, from.imag, from, slots + kLanes<T>, lookahead);
  }
}

template <typename T>
void Scatter(const Transfer& transfer, const T* slots, const Lines<T>& to, Lookahead& lookahead) {
  const bool interleaved = to.imag == to.real + 1;
  if (interleaved && to.line_step == 2) {
    Prefetcher prefetcher(lookahead, 1);
    for (size_t j = 0; j < transfer.count; ++j) {
      prefetcher.Round();
      StoreFirst<kInterleaved>(transfer.lines, LoadSlot(slots + j * kSlot<T>), to.At(0, j).real, 1);
    }
  } else if (interleaved && to.step == 2 && transfer.lines > 1) {
    ScatterRuns<kInterleaved>(transfer, slots, to.real, to.line_step, lookahead);
  } else {
    ScatterPlane(transfer, slots, to.real, to, lookahead);
    if (to.imag != nullptr) ScatterPlane(transfer, slots + kLanes<T>, to.imag, to, lookahead);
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
void MixSlots(size_t half, const T* twiddles, const uint32_t* places, T* slots) {
  for (size_t k = 0; 2 * k <= half; ++k) {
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
HWY_INLINE Complex<T> Reversed(const Complex<T>& z) {
  return {hn::Reverse(Tag<T>(), z.re), hn::Reverse(Tag<T>(), z.im)};
}

template <Format kFrom, Format kTo, typename T>
void MixRow(size_t half, const T* twiddles, const Rows<T>& from_row, const Rows<T>& to_row,
            Lookahead& lookahead) {
  const Rows<T> from = {from_row.real, from_row.imag, 0, kFrom};
  const Rows<T> to = {to_row.real, to_row.imag, 0, kTo};
  Prefetcher prefetcher(lookahead, 2);
  for (size_t k = 0; 2 * k <= half; k += kLanes<T>, twiddles += kSlot<T>) {
    prefetcher.Round();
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
      .mix_slots = MixSlots<T>,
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
