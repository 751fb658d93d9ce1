// The loops of ButterflyLoops, for either precision.

#if defined(PHASOR_KERNELS_FFT_PASSES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_FFT_PASSES_INL_H_
#undef PHASOR_KERNELS_FFT_PASSES_INL_H_
#else
#define PHASOR_KERNELS_FFT_PASSES_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "phasor/kernels/fft_butterfly-inl.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {

// As a template argument, stands for the radix in the Pass.
constexpr int kAnyOddRadix = 0;

// Where a butterfly's inputs lie. An inverse transform is a forward one that reads input
// `radix - j` for input j, so one loop serves both.
struct Legs {
  HWY_INLINE Legs(ptrdiff_t distance, ptrdiff_t radix, bool inverse)
      : start(inverse ? radix * distance : 0), step(inverse ? -distance : distance) {}

  ptrdiff_t start;
  ptrdiff_t step;
};

template <typename T>
class Inputs {
 public:
  HWY_INLINE Inputs(const T* first, Legs legs)
      : first_(first), rest_(first + legs.start, legs.step) {}
  HWY_INLINE const T* operator[](int j) { return j == 0 ? first_ : rest_[j]; }

 private:
  const T* first_;
  Walker<const T> rest_;
};

template <int kRadix, typename T, typename Load, typename Store>
HWY_INLINE void RunButterfly(const Pass<T>& pass, const Load& load, const Store& store) {
  if constexpr (kRadix == kAnyOddRadix) {
    OddButterfly(static_cast<int>(pass.radix), pass.roots, load, store);
  } else {
    Butterfly<kRadix, T>(load, store);
  }
}

template <int kRadix, Format kFrom, Format kTo, typename T, bool kReal = false>
void FirstPass(const Pass<T>& pass, const Rows<T>& from, const Rows<T>& to, Lookahead& lookahead) {
  const ptrdiff_t radix = kRadix == kAnyOddRadix ? pass.radix : kRadix;
  const uint32_t* order = pass.order;
  const ptrdiff_t in_imag = from.imag;
  const ptrdiff_t out_imag = to.imag;
  const ptrdiff_t out_step = to.step;
  const Legs legs(order == nullptr ? from.step : from.step * pass.span, radix, pass.inverse);
  for (size_t group = 0; group < pass.groups; ++group) {
    Prefetch(lookahead, radix);
    Inputs<T> in(
        order == nullptr ? from.real + group * pass.from_group_step : from.AtRow(order[group]).real,
        legs);
    Walker out(to.real + group * pass.to_group_step, out_step);
    const auto load = [&](int j) PHASOR_INLINED {
      if constexpr (kReal) {
        return LoadOnce(in[j]);
      } else {
        return LoadComplex<kFrom>(in[j], in_imag);
      }
    };
    const auto store = [&](int k, const Complex<T>& z)
                           PHASOR_INLINED { StoreComplex<kTo>(z, out[k], out_imag); };
    if constexpr (!kReal) {
      RunButterfly<kRadix>(pass, load, store);
    } else if constexpr (kRadix == kAnyOddRadix) {
      OddRealButterfly(static_cast<int>(radix), pass.roots, load, store);
    } else {
      RealButterfly<kRadix, T>(load, store);
    }
  }
}

template <int kRadix, Format kTo, typename T>
void WeightedFirstPass(const Pass<T>& pass, const Rows<T>& from, const Rows<T>& to,
                       Lookahead& lookahead) {
  const ptrdiff_t radix = kRadix == kAnyOddRadix ? pass.radix : kRadix;
  const ptrdiff_t out_imag = to.imag;
  const ptrdiff_t out_step = to.step;
  const Legs legs(kSlot<T>, radix, pass.inverse);
  const T* weights = pass.twiddles;
  for (size_t group = 0; group < pass.groups; ++group, weights += radix * kSlot<T>) {
    Prefetch(lookahead, radix);
    Inputs<T> in(from.real + group * pass.from_group_step, legs);
    Walker out(to.real + group * pass.to_group_step, out_step);
    RunButterfly<kRadix>(
        pass,
        [&](int j)
            PHASOR_INLINED { return Times(LoadSlot(in[j]), LoadSlot(weights + j * kSlot<T>)); },
        [&](int k, const Complex<T>& z) PHASOR_INLINED { StoreComplex<kTo>(z, out[k], out_imag); });
  }
}

// Of real values, the butterflies in the upper half of a span would give the mirror images of what
// those in the lower half give. So they are left out, and results that fall in the upper half of
// the spectrum take their places.
template <int kRadix, Format kTo, typename T, bool kReal = false>
void LaterPass(const Pass<T>& pass, const Rows<T>& from, const Rows<T>& to, Lookahead& lookahead) {
  const ptrdiff_t radix = kRadix == kAnyOddRadix ? pass.radix : kRadix;
  const Legs legs(pass.span * kSlot<T>, radix, pass.inverse);
  const ptrdiff_t out_leg = pass.span * to.step;
  const ptrdiff_t out_imag = to.imag;
  for (size_t i = 0; i < (kReal ? pass.span / 2 + 1 : pass.span); ++i) {
    const ptrdiff_t to_mirror = to.AtRow(pass.span - 2 * i).real - to.real;
    const T* source = from.real + i * kSlot<T>;
    T* target = to.AtRow(i).real;
    for (size_t groups = pass.groups; groups != 0; --groups) {
      Prefetch(lookahead, radix);
      // Twiddles that were kept from group to group would crowd the values out of the registers.
      const T* twiddles = Walker(pass.twiddles, 2 * radix)[static_cast<int>(i)];
      Inputs<T> in(source, legs);
      Walker out(target, out_leg);
      RunButterfly<kRadix>(
          pass,
          [&](int j) PHASOR_INLINED {
            const Complex<T> z = LoadSlot(in[j]);
            return j == 0 ? Scaled(hn::Set(Tag<T>(), twiddles[0]), z)
                          : Times(z, Splat(twiddles[2 * j], twiddles[2 * j + 1]));
          },
          [&](int k, const Complex<T>& z) PHASOR_INLINED {
            if (!kReal || 2 * k < radix) return StoreComplex<kTo>(z, out[k], out_imag);
            StoreComplex<kTo>(Conjugate(z), out[static_cast<int>(radix) - 1 - k] + to_mirror,
                              out_imag);
          });
      source += pass.from_group_step;
      target += pass.to_group_step;
    }
  }
}

template <bool kTransform, Format kFrom, typename T>
void TurnSquares(const Turn& turn, const Rows<T>& from, T* slots, Lookahead& lookahead) {
  constexpr size_t kSide = kLanes<T>;
  const Legs legs(from.step, kSide, kTransform && turn.inverse);
  const ptrdiff_t imag = from.imag;
  T* const parts[] = {slots + (turn.swaps_parts ? kSide : 0),
                      slots + (turn.swaps_parts ? 0 : kSide)};
  for (size_t next = 0; next < turn.columns; next += kSide) {
    Prefetch(lookahead, 2 * kSide);  // it takes as long as two passes
    const size_t column = std::min(next, turn.columns - kSide);
    Inputs<T> in(from.real + (kFrom == kInterleaved ? 2 * column : column), legs);
    Vector<T> planes[2][kSide];
    if constexpr (kTransform) {
      Butterfly<kSide, T>([&](int j) PHASOR_INLINED { return LoadShuffled<kFrom>(in[j], imag); },
                          [&](int k, const Complex<T>& z) PHASOR_INLINED {
                            // g++ would copy Highway's structs in halves, through the stack.
                            planes[0][k].raw = z.re.raw;
                            planes[1][k].raw = z.im.raw;
                          });
    }
    const uint32_t* places = turn.places + column;
    PHASOR_UNROLLED for (int plane = 0; plane < 2; ++plane) {
      if constexpr (!kTransform) {
        PHASOR_UNROLLED for (int j = 0; j < kLanes<T>; ++j) {
          planes[plane][j] = LoadOnce(in[0] + j * kSlot<T> + plane * kSide);
        }
      }
      Transpose<T>(planes[plane], [&](int j, Vector<T> v) PHASOR_INLINED {
        hn::Store(v, Tag<T>(), parts[plane] + places[ValueInLane<kFrom, T>(j)] * kSlot<T>);
      });
    }
  }
}

// The vector operations in one butterfly.
constexpr double Operations(int radix) {
  const int inner = InnerRadix(radix);
  const int outer = radix / inner;
  if (outer == 1) return radix == 2 ? 4 : radix == 4 ? 16 : (radix - 1) * (radix + 3);
  const int twiddles = std::gcd(inner, outer) == 1 ? 0 : (inner - 1) * (outer - 1);
  return outer * Operations(inner) + inner * Operations(outer) + twiddles * (radix % 2 ? 4 : 2);
}

template <int kRadix, typename T>
constexpr RadixLoops<T> LoopsOfRadix() {
  RadixLoops<T> loops = {
      .radix = kRadix,
      .operations = kRadix == kAnyOddRadix ? 0 : Operations(kRadix) / std::max(kRadix, 1),
      .first = {{{FirstPass<kRadix, kSplit, kSplit, T>, FirstPass<kRadix, kSplit, kInterleaved, T>},
                 {FirstPass<kRadix, kInterleaved, kSplit, T>, nullptr}}},
      .weighted_first = {WeightedFirstPass<kRadix, kSplit, T>,
                         WeightedFirstPass<kRadix, kInterleaved, T>},
      .later = {LaterPass<kRadix, kSplit, T>, LaterPass<kRadix, kInterleaved, T>}};
  if constexpr (kRadix % 2 == 1 || kRadix == kAnyOddRadix) {
    // A real butterfly takes time by the square of its radix.
    if constexpr (kRadix <= 15) loops.real_first = FirstPass<kRadix, kSplit, kSplit, T, true>;
    loops.real_later = LaterPass<kRadix, kSplit, T, true>;
  }
  return loops;
}

template <typename T, int... kRadices>
constexpr ButterflyLoops<T> LoopsOfRadices(size_t registers) {
  return {.lanes = kLanes<T>,
          .registers = registers,
          .radices = {LoopsOfRadix<kRadices, T>()...},
          .any_odd_radix = LoopsOfRadix<kAnyOddRadix, T>(),
          .turn = TurnSquares<false, kSplit, T>,
          .transform_and_turn = {TurnSquares<true, kSplit, T>, TurnSquares<true, kInterleaved, T>}};
}

// A large radix saves a pass only if its values fit the registers. Radix 1 copies and scales.
template <typename T>
const ButterflyLoops<T>* GetButterflyLoops() {
#if HWY_TARGET <= HWY_AVX3
  static constexpr auto kLoops =
      LoopsOfRadices<T, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 25>(32);
#elif HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
  static constexpr auto kLoops = LoopsOfRadices<T, 1, 2, 3, 4, 5, 6, 7, 8>(HWY_ARCH_X86 ? 16 : 32);
#else
  static constexpr auto kLoops = LoopsOfRadices<T, 1, 2, 3, 4, 5>(16);
#endif
  return &kLoops;
}

}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FFT_PASSES_INL_H_
