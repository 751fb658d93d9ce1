#include "phasor/kernels/fft_registers.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft_registers.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fft_butterfly-inl.h"
#include "phasor/kernels/fft_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {
namespace {

// Takes runs of kRun lanes from `a` and `b` in turn.
template <int kRun, typename V>
HWY_INLINE void Zip(Vector<V> a, Vector<V> b, Vector<V>& low, Vector<V>& high) {
  const Tag<V> d;
  constexpr size_t kRunBytes = kRun * sizeof(hn::TFromD<Tag<V>>);
  if constexpr (2 * kRun == kLanes<V>) {
    low = hn::ConcatLowerLower(d, b, a);
    high = hn::ConcatUpperUpper(d, b, a);
  } else if constexpr (kRunBytes <= 8) {
    const hn::Repartition<std::conditional_t<kRunBytes == 4, float, double>, Tag<V>> runs;
    low =
        hn::BitCast(d, hn::InterleaveWholeLower(runs, hn::BitCast(runs, a), hn::BitCast(runs, b)));
    high =
        hn::BitCast(d, hn::InterleaveWholeUpper(runs, hn::BitCast(runs, a), hn::BitCast(runs, b)));
  } else {
    // A quarter of a 512-bit vector.
    const hn::Repartition<double, Tag<V>> pairs;
    static constexpr int64_t kOrder[] = {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15};
    const auto pick = [&](const int64_t* order) PHASOR_INLINED {
      return hn::BitCast(
          d, hn::TwoTablesLookupLanes(pairs, hn::BitCast(pairs, a), hn::BitCast(pairs, b),
                                      hn::SetTableIndices(pairs, order)));
    };
    low = pick(kOrder);
    high = pick(kOrder + 8);
  }
}

// The same for kCount slots: each round zips the first half with the second.
template <int kCount, int kRun, typename V>
HWY_INLINE void ZipSlots(Complex<V>* z) {
  PHASOR_UNROLLED for (int round = 1; round < kCount; round *= 2) {
    Complex<V> zipped[kCount];
    PHASOR_UNROLLED for (int i = 0; i < kCount; i += 2) {
      const Complex<V>& a = z[i / 2];
      const Complex<V>& b = z[(i + kCount) / 2];
      Zip<kRun, V>(a.re, b.re, zipped[i].re, zipped[i + 1].re);
      Zip<kRun, V>(a.im, b.im, zipped[i].im, zipped[i + 1].im);
    }
    PHASOR_UNROLLED for (int i = 0; i < kCount; ++i) z[i] = zipped[i];
  }
}

// The passes from the one with runs of kRun values on.
template <int kSlots, int kRun, typename T, typename V>
HWY_INLINE void Passes(const T* twiddles, T scale, Complex<V>* z) {
  if constexpr (kRun == kLanes<V>) {
    Butterfly<kSlots, V>([&](int j) PHASOR_INLINED { return z[j]; },
                         [&](int k, const Complex<V>& value) PHASOR_INLINED { z[k] = value; });
  } else {
    constexpr int kRadix = RegisterRadix(kSlots, kLanes<V>, kRun);
    constexpr int kGroups = kSlots / kRadix;
    Complex<V> next[kSlots];
    PHASOR_UNROLLED for (int group = 0; group < kGroups; ++group) {
      Complex<V>* results = next + group * kRadix;
      Butterfly<kRadix, V>(
          [&](int j) PHASOR_INLINED { return z[group + j * kGroups]; },
          [&](int k, const Complex<V>& value) PHASOR_INLINED {
            if (k == 0) {
              results[0] = kRun == 1 ? Scaled(hn::Set(Tag<V>(), scale), value) : value;
            } else {
              results[k] = Times(value, LoadSlot<T, V>(twiddles + (k - 1) * kSlot<V>));
            }
          });
      twiddles += (kRadix - 1) * kSlot<V>;
      ZipSlots<kRadix, kRun>(results);
    }
    Passes<kSlots, kRun * kRadix>(twiddles, scale, next);
    PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) z[i] = next[i];
  }
}

// Mixes each value k with value h - k. Value h is in the first lane of `last`.
template <int kSlots, typename T, typename V>
HWY_INLINE void MixLine(const T* twiddles, Complex<V> last, Complex<V>* z) {
  const Tag<V> d;
  const hn::RebindToSigned<Tag<V>> di;
  const auto backwards =
      hn::IndicesFromVec(d, hn::And(hn::Neg(hn::Iota(di, 0)), hn::Set(di, kLanes<V> - 1)));
  const auto mirror = [&](Vector<V> first_lane, Vector<V> others) PHASOR_INLINED {
    return hn::TableLookupLanes(hn::IfThenElse(hn::FirstN(d, 1), first_lane, others), backwards);
  };
  Complex<V> mixed[kSlots];
  PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) {
    const Complex<V> others = z[kSlots - 1 - i];
    Complex<V> high = {mirror(last.re, others.re), mirror(last.im, others.im)};
    mixed[i] = z[i];
    Mix(LoadSlot<T, V>(twiddles + i * kSlot<V>), mixed[i], high);
    last = others;
  }
  PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) z[i] = mixed[i];
}

// A forward transform of swapped parts is an inverse one.
template <int kSlots, typename V>
HWY_INLINE void SwapParts(Complex<V>* z) {
  PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) z[i] = {z[i].im, z[i].re};
}

// Kinds and formats are told apart at run time, as a loop for each would be 16 times the code.
template <int kSlots, typename T, typename V>
void RunLines(const RegisterJob<T>& job, size_t lines, const Rows<T>& from, const Rows<T>& to,
              Lookahead& lookahead) {
  constexpr size_t kLength = size_t{kSlots} * kLanes<V>;
  const Tag<V> d;
  const FftKind kind = job.kind;
  const bool inverse = kind == FftKind::kInverse || kind == FftKind::kComplexToReal;
  const T* in = from.real;
  T* out = to.real;
  for (; lines != 0; --lines, in += from.step, out += to.step) {
    Prefetch(lookahead, kSlots);
    Complex<V> z[kSlots];
    if (from.format == kSplit) {
      PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) {
        z[i] = LoadComplex<kSplit, T, V>(in + i * kLanes<V>, from.imag);
      }
    } else {
      PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) {
        z[i] = LoadComplex<kInterleaved, T, V>(in + i * kSlot<V>, 1);
      }
    }
    if (kind == FftKind::kComplexToReal) {
      const T nyquist = in[from.format == kSplit ? kLength : 2 * kLength];
      z[0].im = hn::IfThenZeroElse(hn::FirstN(d, 1), z[0].im);
      MixLine<kSlots>(job.mix_twiddles, Complex<V>{hn::Set(d, nyquist), hn::Zero(d)}, z);
    }
    if (inverse) SwapParts<kSlots>(z);
    Passes<kSlots, 1>(job.twiddles, job.scale, z);
    if (inverse) SwapParts<kSlots>(z);
    if (kind == FftKind::kRealToComplex) {
      T* nyquist = out + (to.format == kSplit ? kLength : 2 * kLength);
      nyquist[0] = 2 * hn::GetLane(hn::Sub(z[0].re, z[0].im));
      nyquist[to.imag] = 0;
      MixLine<kSlots>(job.mix_twiddles, z[0], z);
    }
    if (to.format == kSplit) {
      PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) {
        StoreComplex<kSplit>(z[i], out + i * kLanes<V>, to.imag);
      }
    } else {
      PHASOR_UNROLLED for (int i = 0; i < kSlots; ++i) {
        StoreComplex<kInterleaved>(z[i], out + i * kSlot<V>, 1);
      }
    }
  }
}

// As far as the registers go.
constexpr int kMostSlots = HWY_TARGET <= HWY_AVX3 ? 16 : 8;

// A pass needs two slots, so the shortest lines take narrower vectors.
template <typename T, int kLength = 4>
RegisterLoop<T> GetRegisterLoop(size_t length) {
  constexpr int kWidth = std::min(kLength / 2, kLanes<T>);
  constexpr int kSlots = kLength / kWidth;
  if (length == kLength) return {kSlots, kWidth, RunLines<kSlots, T, Narrow<T, kWidth>>};
  if constexpr (kSlots < kMostSlots) return GetRegisterLoop<T, 2 * kLength>(length);
  return {};
}

}  // namespace
}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels::fft {

template <>
RegisterLoop<float> FindRegisterLoop(size_t length) {
  HWY_EXPORT_T(Loop, GetRegisterLoop<float>);
  return HWY_DYNAMIC_DISPATCH_T(Loop)(length);
}

template <>
RegisterLoop<double> FindRegisterLoop(size_t length) {
  HWY_EXPORT_T(Loop, GetRegisterLoop<double>);
  return HWY_DYNAMIC_DISPATCH_T(Loop)(length);
}

}  // namespace phasor::kernels::fft
#endif
