#include "phasor/kernels/fft_short.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft_short.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fft_butterfly-inl.h"
#include "phasor/kernels/fft_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::fft::HWY_NAMESPACE {
namespace {

// The last square of parts overlaps the one before.
template <int kLength, typename T>
void ShortLines(size_t blocks, bool inverse, T scale, const Lines<T>& from, const Lines<T>& to,
                Lookahead& lookahead) {
  constexpr int kSide = kLanes<T>;
  constexpr int kParts = 2 * kLength;
  const Vector<T> factor = hn::Set(Tag<T>(), scale);
  for (size_t block = 0; block < blocks; ++block) {
    Prefetch(lookahead, kLength);
    Vector<T> parts[kParts];
    Vector<T> square[kSide];
    PHASOR_UNROLLED for (int next = 0; next < kParts; next += kSide) {
      const int first = std::min(next, kParts - kSide);
      Walker rows(from.At(block * kSide).real + first, from.line_step);
      PHASOR_UNROLLED for (int i = 0; i < kSide; ++i) square[i] = LoadOnce(rows[i]);
      Transpose<T>(square, [&](int j, Vector<T> v) PHASOR_INLINED {
        if (first + j >= next) parts[first + j] = v;
      });
    }
    if (inverse) {
      PHASOR_UNROLLED for (int j = 2; j < kLength; j += 2) {
        std::swap(parts[j], parts[kParts - j]);
        std::swap(parts[j + 1], parts[kParts - j + 1]);
      }
    }
    Butterfly<kLength, T>(
        [&](int j) PHASOR_INLINED {
          return Complex<T>{parts[2 * j], parts[2 * j + 1]};
        },
        [&](int k, const Complex<T>& z) PHASOR_INLINED {
          parts[2 * k] = hn::Mul(z.re, factor);
          parts[2 * k + 1] = hn::Mul(z.im, factor);
        });
    PHASOR_UNROLLED for (int next = 0; next < kParts; next += kSide) {
      const int first = std::min(next, kParts - kSide);
      Walker rows(to.At(block * kSide).real + first, to.line_step);
      PHASOR_UNROLLED for (int j = 0; j < kSide; ++j) square[j] = parts[first + j];
      Transpose<T>(square,
                   [&](int i, Vector<T> v) PHASOR_INLINED { hn::StoreU(v, Tag<T>(), rows[i]); });
    }
  }
}

template <typename T, int kLength, int... kOthers>
ShortLoop<T> LoopAmong(size_t length) {
  if constexpr (2 * kLength >= kLanes<T>) {
    if (length == kLength) return ShortLines<kLength, T>;
  }
  if constexpr (sizeof...(kOthers) > 0) return LoopAmong<T, kOthers...>(length);
  return nullptr;
}

// As far as the registers go.
template <typename T>
ShortLoop<T> GetShortLoop(size_t length) {
#if HWY_TARGET <= HWY_AVX3
  return LoopAmong<T, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16>(length);
#else
  return LoopAmong<T, 4, 8>(length);
#endif
}

}  // namespace
}  // namespace phasor::kernels::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels::fft {

template <>
ShortLoop<float> FindShortLoop(size_t length) {
  HWY_EXPORT_T(Loop, GetShortLoop<float>);
  return HWY_DYNAMIC_DISPATCH_T(Loop)(length);
}

template <>
ShortLoop<double> FindShortLoop(size_t length) {
  HWY_EXPORT_T(Loop, GetShortLoop<double>);
  return HWY_DYNAMIC_DISPATCH_T(Loop)(length);
}

}  // namespace phasor::kernels::fft
#endif
