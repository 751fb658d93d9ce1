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

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define PHASOR_UNROLLED _Pragma("GCC unroll 32")
#define PHASOR_INLINED __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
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

template <Format kFormat, typename T>
HWY_INLINE Complex<T> LoadComplex(const T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    return {hn::LoadU(d, real), hn::LoadU(d, real + imag)};
  } else {
    const Vector<T> low = hn::LoadU(d, real);
    const Vector<T> high = hn::LoadU(d, real + kLanes<T>);
    return {hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low)};
  }
}

template <Format kFormat, typename T>
HWY_INLINE void StoreComplex(const Complex<T>& z, T* real, ptrdiff_t imag) {
  const Tag<T> d;
  if constexpr (kFormat == kSplit) {
    hn::StoreU(z.re, d, real);
    hn::StoreU(z.im, d, real + imag);
  } else {
    hn::StoreU(hn::InterleaveWholeLower(d, z.re, z.im), d, real);
    hn::StoreU(hn::InterleaveWholeUpper(d, z.re, z.im), d, real + kLanes<T>);
  }
}

template <typename T>
HWY_INLINE Complex<T> LoadSlot(const T* slot) {
  return {hn::Load(Tag<T>(), slot), hn::Load(Tag<T>(), slot + kLanes<T>)};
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

template <typename T>
HWY_INLINE void TransposeHalves(Vector<T>& a, Vector<T>& b) {
  const Vector<T> low = hn::ConcatLowerLower(Tag<T>(), b, a);
  b = hn::ConcatUpperUpper(Tag<T>(), b, a);
  a = low;
}

// Swaps the odd blocks of `a` with the even blocks of `b`, in vectors of four blocks.
template <typename T>
HWY_INLINE void TransposeQuarters(Vector<T>& a, Vector<T>& b) {
  alignas(64) static constexpr uint64_t kEven[] = {0, 1, 8, 9, 4, 5, 12, 13};
  alignas(64) static constexpr uint64_t kOdd[] = {2, 3, 10, 11, 6, 7, 14, 15};
  const hn::Repartition<uint64_t, Tag<T>> pairs;
  const auto x = hn::BitCast(pairs, a);
  const auto y = hn::BitCast(pairs, b);
  a = hn::BitCast(Tag<T>(),
                  hn::TwoTablesLookupLanes(pairs, x, y, hn::SetTableIndices(pairs, kEven)));
  b = hn::BitCast(Tag<T>(),
                  hn::TwoTablesLookupLanes(pairs, x, y, hn::SetTableIndices(pairs, kOdd)));
}

// Transposes a square of vectors, and hands each result to `store(index, vector)` as soon as it
// is ready, which frees its register.
template <typename T, typename Store>
HWY_INLINE void Transpose(Vector<T>* v, const Store& store) {
  constexpr int kBlock = 16 / sizeof(T);
  constexpr int kBlocks = kLanes<T> / kBlock;
  PHASOR_UNROLLED for (int i = 0; i < kLanes<T>; i += kBlock) TransposeInBlocks<T>(v + i);
  PHASOR_UNROLLED for (int i = 0; i < kBlock; ++i) {
    if constexpr (kBlocks == 2) TransposeHalves<T>(v[i], v[i + kBlock]);
    if constexpr (kBlocks == 4) {
      TransposeQuarters<T>(v[i], v[i + kBlock]);
      TransposeQuarters<T>(v[i + 2 * kBlock], v[i + 3 * kBlock]);
      TransposeHalves<T>(v[i], v[i + 2 * kBlock]);
      TransposeHalves<T>(v[i + kBlock], v[i + 3 * kBlock]);
    }
    PHASOR_UNROLLED for (int j = i; j < kLanes<T>; j += kBlock) store(j, v[j]);
  }
}

// A Lookahead in registers, for a loop that goes through `slots` slots in each round.
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(Lookahead& lookahead, size_t slots)
      : lookahead_(lookahead),
        input_(lookahead.address[0]),
        output_(lookahead.address[1]),
        left_(lookahead.ticks),
        per_round_((slots * lookahead.rate + Lookahead::kRateUnit - 1) / Lookahead::kRateUnit) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  HWY_INLINE ~Prefetcher() {
    lookahead_.address = {input_, output_};
    lookahead_.ticks = left_;
  }

  HWY_INLINE void Round() {
    size_t ticks = std::min(per_round_, left_);
    for (left_ -= ticks; ticks != 0; --ticks) {
      Tick(input_, lookahead_.step[0]);
      Tick(output_, lookahead_.step[1]);
    }
  }

 private:
  // Addresses are integers because they may lie past the end of the data, where a prefetch is
  // harmless and a pointer is not allowed.
  static HWY_INLINE void Tick(uintptr_t& address, ptrdiff_t step) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const char* bytes = reinterpret_cast<const char*>(address);
    __builtin_prefetch(bytes, 0, 2);
    __builtin_prefetch(bytes + Lookahead::kTickBytes / 2, 0, 2);
    address += step;
  }

  Lookahead& lookahead_;
  uintptr_t input_;
  uintptr_t output_;
  size_t left_;
  size_t per_round_;
};

}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_FFT_VECTOR_INL_H_
