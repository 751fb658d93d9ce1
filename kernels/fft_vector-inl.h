// Vectors of complex values: their loads, stores, products and transposes.

#if defined(PHASOR_KERNELS_FFT_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_FFT_VECTOR_INL_H_
#undef PHASOR_KERNELS_FFT_VECTOR_INL_H_
#else
#define PHASOR_KERNELS_FFT_VECTOR_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/vector-inl.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define PHASOR_UNROLLED _Pragma("GCC unroll 32")
#define PHASOR_INLINED __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using kernels::HWY_NAMESPACE::Pinned;

// Stands for T where a template makes vectors of it, to give them fewer lanes than the widest.
template <typename T, int kWidth>
struct Narrow;

template <typename T>
struct TagOf {
  using Type = hn::ScalableTag<T>;
};
template <typename T, int kWidth>
struct TagOf<Narrow<T, kWidth>> {
  using Type = hn::CappedTag<T, kWidth>;
};

template <typename T>
using Tag = typename TagOf<T>::Type;
template <typename T>
using Vector = hn::Vec<Tag<T>>;

template <typename T>
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag<T>()));
template <typename T>
constexpr ptrdiff_t kSlot = 2 * kLanes<T>;

template <typename T>
struct Complex {
  Vector<T> re;
  Vector<T> im;
};

template <typename T, typename V = T>
HWY_INLINE Vector<V> LoadOnce(const T* from) {
  return Pinned(hn::LoadU(Tag<V>(), from));
}

// Visits rows in an order that is known at compile time, by moving one pointer. The compiler would
// rather keep an offset for each row, and run out of registers.
template <typename T>
class Walker {
 public:
  HWY_INLINE Walker(T* first, ptrdiff_t step) : at_(first), step_(step) {}

  HWY_INLINE T* operator[](int row) {
    at_ += (row - row_) * step_;
    row_ = row;
    asm("" : "+r"(at_));
    return at_;
  }

 private:
  T* at_;
  ptrdiff_t step_;
  int row_ = 0;
};

template <Format kFormat, typename T, typename V = T>
HWY_INLINE Complex<V> LoadComplex(const T* real, ptrdiff_t imag) {
  const Tag<V> d;
  if constexpr (kFormat == kSplit) {
    return {LoadOnce<T, V>(real), LoadOnce<T, V>(real + imag)};
  } else {
    const Vector<V> low = LoadOnce<T, V>(real);
    const Vector<V> high = LoadOnce<T, V>(real + kLanes<V>);
    return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
  }
}

template <Format kFormat, typename T, typename V>
HWY_INLINE void StoreComplex(const Complex<V>& z, T* real, ptrdiff_t imag) {
  const Tag<V> d;
  if constexpr (kFormat == kSplit) {
    hn::StoreU(z.re, d, real);
    hn::StoreU(z.im, d, real + imag);
  } else {
    hn::StoreU(hn::InterleaveWholeLower(d, z.re, z.im), d, real);
    hn::StoreU(hn::InterleaveWholeUpper(d, z.re, z.im), d, real + kLanes<V>);
  }
}

template <typename T, typename V = T>
HWY_INLINE Complex<V> LoadSlot(const T* slot) {
  return LoadComplex<kSplit, T, V>(slot, kLanes<V>);
}

template <typename T>
HWY_INLINE void StoreSlot(const Complex<T>& z, T* slot) {
  StoreComplex<kSplit>(z, slot, kLanes<T>);
}

template <typename T>
HWY_INLINE Complex<T> Splat(T re, T im) {
  return {hn::Set(Tag<T>(), re), hn::Set(Tag<T>(), im)};
}

template <typename T>
HWY_INLINE Complex<T> Plus(const Complex<T>& a, const Complex<T>& b) {
  return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
}

template <typename T>
HWY_INLINE Complex<T> Minus(const Complex<T>& a, const Complex<T>& b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}

template <typename T>
HWY_INLINE Complex<T> Times(const Complex<T>& a, const Complex<T>& b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}

// a + factor * b
template <typename T>
HWY_INLINE Complex<T> PlusScaled(const Complex<T>& a, Vector<T> factor, const Complex<T>& b) {
  return {hn::MulAdd(factor, b.re, a.re), hn::MulAdd(factor, b.im, a.im)};
}

template <typename T>
HWY_INLINE Complex<T> Scaled(Vector<T> factor, const Complex<T>& z) {
  return {hn::Mul(factor, z.re), hn::Mul(factor, z.im)};
}

// Leaves a zero positive.
template <typename T>
HWY_INLINE Complex<T> Conjugate(const Complex<T>& z) {
  return {z.re, hn::Sub(hn::Zero(Tag<T>()), z.im)};
}

// With S = low + conj(high) and D = low - conj(high), gives S + twiddle D and conj(S - twiddle D).
template <typename T>
HWY_INLINE void Mix(const Complex<T>& twiddle, Complex<T>& low, Complex<T>& high) {
  const Complex<T> sum = {hn::Add(low.re, high.re), hn::Sub(low.im, high.im)};
  const Complex<T> turned = Times({hn::Sub(low.re, high.re), hn::Add(low.im, high.im)}, twiddle);
  low = Plus(sum, turned);
  high = {hn::Sub(sum.re, turned.re), hn::Sub(turned.im, sum.im)};
}

// Transposes the squares that one 128-bit block from each of a few vectors makes up.
template <typename T>
HWY_INLINE void TransposeInBlocks(Vector<T>* v) {
  const Tag<T> d;
  if constexpr (sizeof(T) == 8) {
    const Vector<T> low = hn::InterleaveLower(d, v[0], v[1]);
    v[1] = hn::InterleaveUpper(d, v[0], v[1]);
    v[0] = low;
  } else {
    const Vector<T> low02 = hn::InterleaveLower(d, v[0], v[2]);
    const Vector<T> high02 = hn::InterleaveUpper(d, v[0], v[2]);
    const Vector<T> low13 = hn::InterleaveLower(d, v[1], v[3]);
    const Vector<T> high13 = hn::InterleaveUpper(d, v[1], v[3]);
    v[0] = hn::InterleaveLower(d, low02, low13);
    v[1] = hn::InterleaveUpper(d, low02, low13);
    v[2] = hn::InterleaveLower(d, high02, high13);
    v[3] = hn::InterleaveUpper(d, high02, high13);
  }
}

// Moves the even 128-bit blocks of both vectors to `a`, and the odd ones to `b`.
template <typename T>
HWY_INLINE void UnzipBlocks(Vector<T>& a, Vector<T>& b) {
  const Tag<T> d;
#if HWY_TARGET <= HWY_AVX3
  // Highway would use a general permutation, which overwrites an operand and so needs a copy.
  const __m512 x = hn::BitCast(Tag<float>(), a).raw;
  const __m512 y = hn::BitCast(Tag<float>(), b).raw;
  a = hn::BitCast(d, Vector<float>{_mm512_shuffle_f32x4(x, y, _MM_SHUFFLE(2, 0, 2, 0))});
  b = hn::BitCast(d, Vector<float>{_mm512_shuffle_f32x4(x, y, _MM_SHUFFLE(3, 1, 3, 1))});
#else
  const Vector<T> even = hn::ConcatLowerLower(d, b, a);
  b = hn::ConcatUpperUpper(d, b, a);
  a = even;
#endif
}

// Transposes a square of vectors, and hands each result to `store(index, vector)` as soon as it
// is ready, which frees its register.
template <typename T, typename Store>
HWY_INLINE void Transpose(Vector<T>* v, const Store& store) {
  constexpr int kBlock = 16 / sizeof(T);
  constexpr int kBlocks = kLanes<T> / kBlock;
  PHASOR_UNROLLED for (int i = 0; i < kLanes<T>; i += kBlock) TransposeInBlocks<T>(v + i);
  PHASOR_UNROLLED for (int i = 0; i < kBlock; ++i) {
    if constexpr (kBlocks >= 2) UnzipBlocks<T>(v[i], v[i + kBlock]);
    if constexpr (kBlocks == 4) {
      UnzipBlocks<T>(v[i + 2 * kBlock], v[i + 3 * kBlock]);
      UnzipBlocks<T>(v[i], v[i + 2 * kBlock]);
      UnzipBlocks<T>(v[i + kBlock], v[i + 3 * kBlock]);
    }
    PHASOR_UNROLLED for (int j = i; j < kLanes<T>; j += kBlock) store(j, v[j]);
  }
}

// Loads values into lanes in the order that is cheapest, which is that of ValueInLane.
template <Format kFormat, typename T>
HWY_INLINE Complex<T> LoadShuffled(const T* real, ptrdiff_t imag) {
  if constexpr (kFormat == kSplit) return LoadComplex<kSplit>(real, imag);
  const Tag<T> d;
  const auto [low, high] = LoadSlot(real);
  if constexpr (sizeof(T) == 8) {
    return {hn::InterleaveLower(d, low, high), hn::InterleaveUpper(d, low, high)};
  } else {
#if HWY_TARGET <= HWY_AVX3
    return {Vector<T>{_mm512_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(2, 0, 2, 0))},
            Vector<T>{_mm512_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(3, 1, 3, 1))}};
#elif HWY_TARGET == HWY_AVX2
    return {Vector<T>{_mm256_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(2, 0, 2, 0))},
            Vector<T>{_mm256_shuffle_ps(low.raw, high.raw, _MM_SHUFFLE(3, 1, 3, 1))}};
#else
    return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
#endif
  }
}

// Each 128-bit block takes its first half from the first vector, and the rest from the second.
template <Format kFormat, typename T>
constexpr int ValueInLane(int lane) {
  constexpr int kHalf = 8 / sizeof(T);
  if (kFormat == kSplit) return lane;
  return lane / (2 * kHalf) * kHalf + lane % kHalf + lane / kHalf % 2 * kLanes<T> / 2;
}

// Asks for the share of `lookahead` that goes with work on so many slots.
HWY_INLINE void Prefetch(Lookahead& lookahead, size_t slots) {
  if (lookahead.ticks == 0) return;
  size_t ticks = std::min(lookahead.ticks, slots * lookahead.rate / Lookahead::kRateUnit + 1);
  lookahead.ticks -= ticks;
  uintptr_t addresses[] = {lookahead.address[0], lookahead.address[1]};
  do {
    PHASOR_UNROLLED for (int side = 0; side < 2; ++side) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const char* bytes = reinterpret_cast<const char*>(addresses[side]);
      __builtin_prefetch(bytes);
      __builtin_prefetch(bytes + Lookahead::kTickBytes / 2);
      addresses[side] += lookahead.step[side];
    }
  } while (--ticks != 0);
  lookahead.address = {addresses[0], addresses[1]};
}

}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FFT_VECTOR_INL_H_
