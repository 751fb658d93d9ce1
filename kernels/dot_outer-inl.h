// The register-blocked loop of DotForm::kOuter, for any arithmetic, and the making of kernel
// tables.

#if defined(PHASOR_KERNELS_DOT_OUTER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_DOT_OUTER_INL_H_
#undef PHASOR_KERNELS_DOT_OUTER_INL_H_
#else
#define PHASOR_KERNELS_DOT_OUTER_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"
#include "phasor/kernels/dot_block.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {

inline constexpr size_t kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;
inline constexpr size_t kWidestBlock = kMaxBlockWidth * kRegisters / 32;
inline constexpr size_t kVectorBytes = kLanes<uint8_t>;

template <size_t kRows>
HWY_INLINE void FindRuns(const DotBlock& block, size_t run, size_t row,
                         const char* (&starts)[kRows]) {
  if (block.table != nullptr) {
    const char* const* entries = block.table + run * block.table_step + row;
    PHASOR_UNROLLED(r, kRows) starts[r] = entries[r] + block.left_offset;
  } else {
    const char* first = block.left + static_cast<ptrdiff_t>(row) * block.left_row_step;
    PHASOR_UNROLLED(r, kRows) starts[r] = first + static_cast<ptrdiff_t>(r) * block.left_row_step;
  }
}

// Vector `index` of `kWidth`, of which the last holds `tail` elements.
template <typename T, size_t kWidth>
HWY_INLINE Vector<T> LoadColumns(const char* row, size_t index, size_t tail) {
  const char* from = row + index * kVectorBytes;
  return index + 1 < kWidth ? LoadWhole<T>(from) : LoadPart<T>(from, tail);
}

template <typename T, size_t kRows, size_t kWidth>
HWY_INLINE void FinishAndStore(const DotBlock& block, size_t row, size_t tail,
                               Vector<T> (&sums)[kRows][kWidth]) {
  const hn::ScalableTag<T> d;
  const ptrdiff_t step = block.out_row_step;
  char* out = block.out + static_cast<ptrdiff_t>(row) * step;
  if (block.accumulate) {
    const char* from = out;
    PHASOR_UNROLLED(r, kRows) {
      PHASOR_UNROLLED(v, kWidth) {
        sums[r][v] = hn::Add(sums[r][v], LoadColumns<T, kWidth>(from, v, tail));
      }
      from += step;
    }
  }
  if (const auto* scales = static_cast<const char*>(block.finish.scale)) {
    PHASOR_UNROLLED(v, kWidth) {
      const Vector<T> scale = LoadColumns<T, kWidth>(scales, v, tail);
      PHASOR_UNROLLED(r, kRows) sums[r][v] = hn::Mul(sums[r][v], scale);
    }
  }
  if (const auto* biases = static_cast<const char*>(block.finish.bias)) {
    PHASOR_UNROLLED(v, kWidth) {
      const Vector<T> bias = LoadColumns<T, kWidth>(biases, v, tail);
      PHASOR_UNROLLED(r, kRows) sums[r][v] = hn::Add(sums[r][v], bias);
    }
  }
  if (const auto* bounds = static_cast<const T*>(block.finish.bounds)) {
    const Vector<T> low = hn::Set(d, bounds[0]);
    const Vector<T> high = hn::Set(d, bounds[1]);
    PHASOR_UNROLLED(r, kRows) {
      PHASOR_UNROLLED(v, kWidth) sums[r][v] = ClampKeepingNan(sums[r][v], low, high);
    }
  }
  PHASOR_UNROLLED(r, kRows) {
    PHASOR_UNROLLED(v, kWidth - 1) StoreWhole<T>(sums[r][v], out + v * kVectorBytes);
    StorePart<T>(sums[r][kWidth - 1], out + (kWidth - 1) * kVectorBytes, tail);
    out += step;
  }
}

template <typename T, size_t kRows, size_t kWidth>
HWY_INLINE void Clear(Vector<T> (&sums)[kRows][kWidth]) {
  PHASOR_UNROLLED(r, kRows) {
    PHASOR_UNROLLED(v, kWidth) sums[r][v] = hn::Zero(hn::ScalableTag<T>());
  }
}

// A family of kernels names the type of a `Sum`, which is as large as an element of either operand,
// and has the `MulAdd` for vectors of them.
template <typename Family, size_t kRows, size_t kWidth>
void Outer(const DotBlock& block) {
  using T = typename Family::Sum;
  // Smaller blocks are bound by their loads already.
  constexpr bool kFetchesAhead = kRows * kWidth >= 12;
  const hn::ScalableTag<T> d;
  const ptrdiff_t left_step = block.left_depth_step;
  const ptrdiff_t right_step = block.right_step;
  uintptr_t ahead = block.ahead;
  for (size_t row = 0; row < block.blocks * kRows; row += kRows) {
    Vector<T> sums[kRows][kWidth];
    Clear<T>(sums);
    const char* right = block.right;
    const bool fetching = ahead < block.ahead_end;
    uintptr_t fetch = fetching ? ahead : reinterpret_cast<uintptr_t>(right);
    size_t run = 0;
    do {
      const char* left[kRows];
      FindRuns(block, run, row, left);
      ptrdiff_t offset = 0;
      const uintptr_t end = fetch + block.depth * kCacheLineBytes;
      do {
        Vector<T> weights[kWidth];
        PHASOR_UNROLLED(v, kWidth) weights[v] = LoadWhole<T>(right + v * kVectorBytes);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point past any object.
        if constexpr (kFetchesAhead) hwy::Prefetch(reinterpret_cast<const char*>(fetch));
        PHASOR_UNROLLED(r, kRows) {
          T element;  // Narrow numbers may lie at any alignment.
          hwy::CopyBytes<sizeof(T)>(left[r] + offset, &element);
          const Vector<T> value = hn::Set(d, element);
          PHASOR_UNROLLED(v, kWidth) sums[r][v] = Family::MulAdd(value, weights[v], sums[r][v]);
        }
        offset += left_step;
        right += right_step;
        fetch += kCacheLineBytes;
      } while (fetch != end);
    } while (++run < block.runs);
    if (fetching) ahead = fetch;
    FinishAndStore<T>(block, row, block.columns - (kWidth - 1) * kLanes<T>, sums);
  }
}

// The height of the outer kernel for up to `rows` rows. A `fine` family has nearly every height.
constexpr size_t OuterRows(size_t width, size_t rows, bool fine) {
  // A register each for the weights and the broadcast value, and one for a product without FMA.
  const size_t most = std::min(kMaxBlockRows, (kRegisters - width - 2) / width);
  if (rows >= most) return most;
  if (!fine) return rows < 2 ? 1 : rows < 4 ? 2 : 4;
  return most == kMaxBlockRows ? std::min<size_t>(rows, 4) : rows;
}

template <typename Family, size_t... kIndex>
constexpr DotBlockKernels MakeKernels(std::index_sequence<kIndex...> /*indices*/) {
  using T = typename Family::Sum;
  DotBlockKernels kernels{sizeof(T), kLanes<T>, Family::kMostWidth, {}};
  ((kernels.fitting[kIndex / kMaxBlockRows][kIndex % kMaxBlockRows] =
        Family::template Fitting<kIndex / kMaxBlockRows + 1, kIndex % kMaxBlockRows + 1>()),
   ...);
  return kernels;
}

template <typename Family>
constexpr DotBlockKernels kKernelsOf =
    MakeKernels<Family>(std::make_index_sequence<Family::kMostWidth * kMaxBlockRows>());

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_DOT_OUTER_INL_H_
