// Forward transforms of a few vectors, in registers.

#if defined(PHASOR_KERNELS_FFT_BUTTERFLY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_FFT_BUTTERFLY_INL_H_
#undef PHASOR_KERNELS_FFT_BUTTERFLY_INL_H_
#else
#define PHASOR_KERNELS_FFT_BUTTERFLY_INL_H_
#endif

#include <array>
#include <numbers>
#include <numeric>

#include "hwy/highway.h"
#include "phasor/kernels/fft_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {

// The cosine and the sine of each multiple of 2 pi / kRadix, from the series for exp(i x).
template <int kRadix>
struct Circle {
  double cos[kRadix] = {};
  double sin[kRadix] = {};

  constexpr Circle() {
    constexpr int kTerms = 40;  // pi^40 / 40! is 1e-28
    for (int k = 0; k < kRadix; ++k) {
      const long double angle =
          2 * std::numbers::pi_v<long double> * (2 * k > kRadix ? k - kRadix : k) / kRadix;
      long double sums[4] = {};
      long double term = 1;
      for (int power = 0; power < kTerms; ++power) {
        sums[power % 4] += term;
        term *= angle / (power + 1);
      }
      cos[k] = static_cast<double>(sums[0] - sums[2]);
      sin[k] = static_cast<double>(sums[1] - sums[3]);
    }
  }
};

template <int kRadix>
constexpr Circle<kRadix> kCircle;

template <typename T>
HWY_INLINE Vector<T> Constant(double value) {
  return hn::Set(Tag<T>(), static_cast<hn::TFromD<Tag<T>>>(value));
}

// Gives a + b and a - b.
template <typename T>
HWY_INLINE void Fork(Complex<T> a, Complex<T> b, Complex<T>& sum, Complex<T>& difference) {
  sum = Plus(a, b);
  difference = Minus(a, b);
}

// Gives a - i b and a + i b.
template <typename T>
HWY_INLINE void ForkTurned(Complex<T> a, Complex<T> b, Complex<T>& sum, Complex<T>& difference) {
  sum = {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
  difference = {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}

// The same two with `factor * b` for b.
template <typename T>
HWY_INLINE void Fork(Complex<T> a, double factor, Complex<T> b, Complex<T>& sum,
                     Complex<T>& difference) {
  const Vector<T> f = Constant<T>(factor);
  sum = PlusScaled(a, f, b);
  difference = {hn::NegMulAdd(f, b.re, a.re), hn::NegMulAdd(f, b.im, a.im)};
}

template <typename T>
HWY_INLINE void ForkTurned(Complex<T> a, double factor, Complex<T> b, Complex<T>& sum,
                           Complex<T>& difference) {
  const Vector<T> f = Constant<T>(factor);
  sum = {hn::MulAdd(f, b.im, a.re), hn::NegMulAdd(f, b.re, a.im)};
  difference = {hn::NegMulAdd(f, b.im, a.re), hn::MulAdd(f, b.re, a.im)};
}

// z * (1 - i tangent): a rotation but for the factor of its cosine, which the next sum takes in a
// multiply-add. That halves the cost of a constant twiddle.
template <typename T>
HWY_INLINE Complex<T> Tilt(const Complex<T>& z, double tangent) {
  const Vector<T> t = Constant<T>(tangent);
  return {hn::MulAdd(t, z.im, z.re), hn::NegMulAdd(t, z.re, z.im)};
}

// Transforms 2, 4 or an odd number of values in place.
template <int kRadix, typename T>
HWY_INLINE void SmallTransform(Complex<T>* x) {
  if constexpr (kRadix == 2) {
    Fork(x[0], x[1], x[0], x[1]);
  } else if constexpr (kRadix == 4) {
    Complex<T> even[2];
    Complex<T> odd[2];
    Fork(x[0], x[2], even[0], even[1]);
    Fork(x[1], x[3], odd[0], odd[1]);
    Fork(even[0], odd[0], x[0], x[2]);
    ForkTurned(even[1], odd[1], x[1], x[3]);
  } else if constexpr (kRadix > 1) {
    constexpr int kPairs = kRadix / 2;
    constexpr auto& kRoots = kCircle<kRadix>;
    const Complex<T> first = x[0];
    Complex<T> sums[kPairs + 1];
    Complex<T> differences[kPairs + 1];
    PHASOR_UNROLLED for (int j = 1; j <= kPairs; ++j) {
      Fork(x[j], x[kRadix - j], sums[j], differences[j]);
      x[0] = Plus(x[0], sums[j]);
    }
    PHASOR_UNROLLED for (int k = 1; k <= kPairs; ++k) {
      // The sines are divided by the largest, which the last multiply-add puts back.
      int largest = 1;
      PHASOR_UNROLLED for (int j = 2; j <= kPairs; ++j) {
        const int place = j * k % kRadix;
        if (place == (kRadix + 1) / 4 || kRadix - place == (kRadix + 1) / 4) largest = j;
      }
      const double unit = kRoots.sin[largest * k % kRadix];
      Complex<T> cosines = first;
      Complex<T> sines = differences[largest];
      PHASOR_UNROLLED for (int j = 1; j <= kPairs; ++j) {
        cosines = PlusScaled(cosines, Constant<T>(kRoots.cos[j * k % kRadix]), sums[j]);
        if (j == largest) continue;
        sines = PlusScaled(sines, Constant<T>(kRoots.sin[j * k % kRadix] / unit), differences[j]);
      }
      ForkTurned(cosines, unit, sines, x[k], x[kRadix - k]);
    }
  }
}

// Multiplies each x[j] by root `j * turn` of kRadix, where turn is not 0, and transforms them.
template <int kRadix, int kCount, typename T>
HWY_INLINE void TwiddledTransform(int turn, Complex<T>* x) {
  constexpr auto& kRoots = kCircle<kRadix>;
  const auto tangent = [&](int j)
                           PHASOR_INLINED { return kRoots.sin[j * turn] / kRoots.cos[j * turn]; };
  if constexpr (kCount == 2) {
    if (4 * turn == kRadix) {
      ForkTurned(x[0], x[1], x[0], x[1]);
    } else {
      Fork(x[0], kRoots.cos[turn], Tilt(x[1], tangent(1)), x[0], x[1]);
    }
  } else if constexpr (kCount == 4) {
    Complex<T> even[2];
    Complex<T> odd[2];
    if (8 * turn == kRadix) {
      ForkTurned(x[0], x[2], even[0], even[1]);
    } else {
      Fork(x[0], kRoots.cos[2 * turn], Tilt(x[2], tangent(2)), even[0], even[1]);
    }
    const double cosine = kRoots.cos[turn];
    Fork(Tilt(x[1], tangent(1)), kRoots.cos[3 * turn] / cosine, Tilt(x[3], tangent(3)), odd[0],
         odd[1]);
    Fork(even[0], cosine, odd[0], x[0], x[2]);
    ForkTurned(even[1], cosine, odd[1], x[1], x[3]);
  } else {
    PHASOR_UNROLLED for (int j = 1; j < kCount; ++j) {
      x[j] = Times(x[j], {Constant<T>(kRoots.cos[j * turn]), Constant<T>(-kRoots.sin[j * turn])});
    }
    SmallTransform<kCount>(x);
  }
}

// The size of the transforms that a butterfly starts with.
constexpr int InnerRadix(int radix) {
  for (const int factor : {7, 5, 4, 3}) {
    if (radix % factor == 0) return factor;
  }
  return radix;
}

// Transforms `load(j)` for j below kRadix, and calls `store(k, result)`. Values are loaded as late
// and stored as early as they can be, but every load comes before the first store.
template <int kRadix, typename T, typename Load, typename Store>
HWY_INLINE void Butterfly(const Load& load, const Store& store) {
  constexpr int kInner = InnerRadix(kRadix);
  constexpr int kOuter = kRadix / kInner;
  // With coprime factors, Good's order of the values needs no twiddles.
  constexpr bool kCoprime = std::gcd(kInner, kOuter) == 1;
  Complex<T> grid[kInner][kOuter];
  PHASOR_UNROLLED for (int outer = 0; outer < kOuter; ++outer) {
    Complex<T> x[kInner];
    PHASOR_UNROLLED for (int j = 0; j < kInner; ++j) {
      x[j] = load((j * kOuter + outer * (kCoprime ? kInner : 1)) % kRadix);
    }
    SmallTransform<kInner>(x);
    PHASOR_UNROLLED for (int k = 0; k < kInner; ++k) {
      x[k] = {Pinned(x[k].re), Pinned(x[k].im)};
      grid[k][outer] = x[k];
    }
  }
  PHASOR_UNROLLED for (int inner = 0; inner < kInner; ++inner) {
    if (kCoprime || inner == 0) {
      SmallTransform<kOuter>(grid[inner]);
    } else if constexpr (!kCoprime) {
      TwiddledTransform<kRadix, kOuter>(inner, grid[inner]);
    }
    PHASOR_UNROLLED for (int k = 0; k < kOuter; ++k) {
      const int index = inner + k * kInner;
      store(index, grid[inner][kCoprime ? index % kOuter : k]);
    }
  }
}

// The same for an odd radix that is known only at run time, with the table of OddRadixTable.
template <typename T, typename Load, typename Store>
HWY_INLINE void OddButterfly(int radix, const T* roots, const Load& load, const Store& store) {
  constexpr int kBlock = kOddRadixBlock;
  const Tag<T> d;
  const int pairs = radix / 2;
  const Complex<T> first = load(0);
  Complex<T> forks[kMaxOddRadix / 2][2];
  Complex<T> total = first;
  for (int j = 0; j < pairs; ++j) {
    Fork(load(j + 1), load(radix - 1 - j), forks[j][0], forks[j][1]);
    total = Plus(total, forks[j][0]);
  }
  store(0, total);
  for (int k = 1; k <= pairs; k += kBlock) {
    Complex<T> cosines[kBlock];
    Complex<T> sines[kBlock];
    PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) {
      cosines[b] = first;
      sines[b] = {hn::Zero(d), hn::Zero(d)};
    }
    for (int j = 0; j < pairs; ++j, roots += 2 * kBlock) {
      PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) {
        cosines[b] = PlusScaled(cosines[b], hn::Set(d, roots[2 * b]), forks[j][0]);
        sines[b] = PlusScaled(sines[b], hn::Set(d, roots[2 * b + 1]), forks[j][1]);
      }
    }
    PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) {
      if (k + b > pairs) break;
      ForkTurned(cosines[b], sines[b], cosines[b], sines[b]);
      store(k + b, cosines[b]);
      store(radix - k - b, sines[b]);
    }
  }
}

// Transforms an odd number of real vectors, and stores the results up to kRadix / 2.
template <int kRadix, typename T, typename Load, typename Store>
HWY_INLINE void RealButterfly(const Load& load, const Store& store) {
  constexpr int kPairs = kRadix / 2;
  constexpr auto& kRoots = kCircle<kRadix>;
  const Vector<T> first = load(0);
  Vector<T> x[kRadix];
  PHASOR_UNROLLED for (int j = 1; j < kRadix; ++j) x[j] = load(j);
  Complex<T> forks[kPairs + 1];  // a sum and a difference
  Vector<T> total = first;
  PHASOR_UNROLLED for (int j = 1; j <= kPairs; ++j) {
    forks[j] = {hn::Add(x[kRadix - j], x[j]), hn::Sub(x[kRadix - j], x[j])};
    total = hn::Add(total, forks[j].re);
  }
  store(0, Complex<T>{total, hn::Zero(Tag<T>())});
  PHASOR_UNROLLED for (int k = 1; k <= kPairs; ++k) {
    Complex<T> z = {first, hn::Zero(Tag<T>())};
    PHASOR_UNROLLED for (int j = 1; j <= kPairs; ++j) {
      const int turn = j * k % kRadix;
      z.re = hn::MulAdd(Constant<T>(kRoots.cos[turn]), forks[j].re, z.re);
      if (turn != 0) z.im = hn::MulAdd(Constant<T>(kRoots.sin[turn]), forks[j].im, z.im);
    }
    store(k, z);
  }
}

// The same for a radix that is known only at run time.
template <typename T, typename Load, typename Store>
HWY_INLINE void OddRealButterfly(int radix, const T* roots, const Load& load, const Store& store) {
  constexpr int kBlock = kRealRadixBlock;
  const Tag<T> d;
  const int pairs = radix / 2;
  const Vector<T> first = load(0);
  Complex<T> forks[kMaxOddRadix / 2];
  Vector<T> total = first;
  for (int j = 0; j < pairs; ++j) {
    const Vector<T> low = load(j + 1);
    const Vector<T> high = load(radix - 1 - j);
    forks[j] = {hn::Add(high, low), hn::Sub(high, low)};
    total = hn::Add(total, forks[j].re);
  }
  store(0, Complex<T>{total, hn::Zero(d)});
  for (int k = 1; k <= pairs; k += kBlock) {
    Complex<T> z[kBlock];
    PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) z[b] = {first, hn::Zero(d)};
    for (int j = 0; j < pairs; ++j, roots += 2 * kBlock) {
      PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) {
        z[b] = {hn::MulAdd(hn::Set(d, roots[2 * b]), forks[j].re, z[b].re),
                hn::MulAdd(hn::Set(d, roots[2 * b + 1]), forks[j].im, z[b].im)};
      }
    }
    PHASOR_UNROLLED for (int b = 0; b < kBlock; ++b) {
      if (k + b <= pairs) store(k + b, z[b]);
    }
  }
}

}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FFT_BUTTERFLY_INL_H_
