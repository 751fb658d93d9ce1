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
#include <type_traits>
#include <utility>

#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"
#include "phasor/kernels/dot_block.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {

inline constexpr size_t kWidestBlock = kMaxBlockWidth * kRegisters / 32;
inline constexpr size_t kVectorBytes = kLanes<uint8_t>;

// Stops g++ from deriving a counter for each row from `value`, for which it has too few registers.
template <typename T>
HWY_INLINE void KeepAsOneCounter(T& value) {
  asm("" : "+r"(value));
}

// Walks the left operand of a DotBlock: run after run of one block of rows, then the next block.
template <size_t kRows>
class LeftRows {
 public:
  HWY_INLINE explicit LeftRows(const DotBlock& block)
      : table_(block.table),
        entries_(block.table),
        offset_(block.left_offset),
        run_offset_(block.left_offset),
        advance_(block.table != nullptr ? 0 : ptrdiff_t{kRows} * block.left_row_step) {
    PHASOR_FOR_UNROLLED(r, kRows) starts_[r] = block.left + r * block.left_row_step;
  }

  // Gives the offset of the next run's first element.
  HWY_INLINE ptrdiff_t NextRun(const DotBlock& block) {
    if (entries_ != nullptr) {
      PHASOR_FOR_UNROLLED(r, kRows) starts_[r] = entries_[r];
      entries_ += block.table_step;
    }
    return std::exchange(run_offset_, run_offset_ + block.left_run_step);
  }
  HWY_INLINE void NextBlock() {
    if (table_ != nullptr) entries_ = table_ += kRows;
    run_offset_ = offset_ += advance_;
  }
  HWY_INLINE const char* At(size_t row, ptrdiff_t offset) const { return starts_[row] + offset; }

 private:
  const char* starts_[kRows];
  const char* const* table_;
  const char* const* entries_;
  ptrdiff_t offset_;
  ptrdiff_t run_offset_;
  ptrdiff_t advance_;
};

template <typename T, size_t kRows, size_t kWidth>
HWY_INLINE void FinishAndStore(const DotBlock& block, char* out, Vector<T> (&sums)[kRows][kWidth]) {
  const ptrdiff_t step = block.out_row_step;
  const size_t tail = block.columns - (kWidth - 1) * kLanes<T>;
  const auto lanes = [tail](size_t v) { return v + 1 < kWidth ? kLanes<T> : tail; };
  if (block.accumulate) {
    const char* from = out;
    PHASOR_FOR_UNROLLED(r, kRows) {
      PHASOR_FOR_UNROLLED(v, kWidth) {
        sums[r][v] = hn::Add(sums[r][v], LoadPart<T>(from + v * kVectorBytes, lanes(v)));
      }
      KeepAsOneCounter(from += step);
    }
  }
  if (!std::is_floating_point_v<T> || block.finish.empty()) {
    PHASOR_FOR_UNROLLED(r, kRows) {
      PHASOR_FOR_UNROLLED(v, kWidth) StorePart<T>(sums[r][v], out + v * kVectorBytes, lanes(v));
      KeepAsOneCounter(out += step);
    }
    return;
  }
  const DotFinish given = block.finish;
  if (const auto* scales = static_cast<const T*>(given.scale)) {
    PHASOR_FOR_UNROLLED(v, kWidth) {
      const Vector<T> scale = LoadPart<T>(scales + v * kLanes<T>, lanes(v));
      PHASOR_FOR_UNROLLED(r, kRows) sums[r][v] = hn::Mul(sums[r][v], scale);
    }
  }
  // Each sum is finished and stored in one go, which keeps all of a core's units busy at once.
  PHASOR_FOR_UNROLLED(v, kWidth) {
    const VectorFinish<T> finish({given.bias, given.bounds}, v * kLanes<T>, lanes(v));
    char* to = out + v * kVectorBytes;
    PHASOR_FOR_UNROLLED(r, kRows) {
      StorePart<T>(finish.AfterScale(sums[r][v]), to, lanes(v));
      KeepAsOneCounter(to += step);
    }
  }
}

template <typename T, size_t kRows, size_t kWidth>
HWY_INLINE void Clear(Vector<T> (&sums)[kRows][kWidth]) {
  PHASOR_FOR_UNROLLED(r, kRows) {
    PHASOR_FOR_UNROLLED(v, kWidth) sums[r][v] = hn::Zero(hn::ScalableTag<T>());
  }
}

// A family of kernels names the type of a `Sum`, which is as large as an element of either operand,
// and has the `MulAdd` for vectors of them.
// With `kHalfTail`, the last vector holds no more than half its lanes, so two rows share one.
template <typename Family, size_t kRows, size_t kWidth, bool kHalfTail = false>
void Outer(const DotBlock& block) {
  using T = typename Family::Sum;
  // Smaller blocks are bound by their loads already.
  constexpr bool kFetchesAhead = kRows * kWidth >= 12;
  const hn::ScalableTag<T> d;
  constexpr size_t kLast = kWidth - 1;
  const ptrdiff_t left_step = block.left_depth_step;
  const ptrdiff_t right_step = block.right_step;
  uintptr_t ahead = block.ahead;
  LeftRows<kRows> left(block);
  char* out = block.out;
  size_t blocks = block.blocks;
  do {
    Vector<T> sums[kRows][kWidth];
    Clear<T>(sums);
    const char* right = block.right;
    const bool fetching = ahead < block.ahead_end;
    uintptr_t fetch = fetching ? ahead : reinterpret_cast<uintptr_t>(right);
    size_t runs = block.runs;
    do {
      ptrdiff_t offset = left.NextRun(block);
      const uintptr_t end = fetch + block.depth * kCacheLineBytes;
      do {
        Vector<T> weights[kWidth];
        PHASOR_FOR_UNROLLED(v, kWidth) weights[v] = LoadWhole<T>(right + v * kVectorBytes);
        if constexpr (kHalfTail) {
          weights[kLast] = hn::ConcatLowerLower(d, weights[kLast], weights[kLast]);
        }
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point past any object.
        if constexpr (kFetchesAhead) hwy::Prefetch(reinterpret_cast<const char*>(fetch));
        Vector<T> values[kRows];
        PHASOR_FOR_UNROLLED(r, kRows) {
          T element;  // Narrow numbers may lie at any alignment.
          hwy::CopyBytes<sizeof(T)>(left.At(r, offset), &element);
          values[r] = hn::Set(d, element);
          PHASOR_FOR_UNROLLED(v, kHalfTail ? kLast : kWidth) {
            sums[r][v] = Family::MulAdd(values[r], weights[v], sums[r][v]);
          }
          if (kHalfTail && r % 2 == 1) {
            const Vector<T> both =
                hn::IfThenElse(hn::FirstN(d, kLanes<T> / 2), values[r - 1], values[r]);
            sums[r - 1][kLast] = Family::MulAdd(both, weights[kLast], sums[r - 1][kLast]);
          }
        }
        KeepAsOneCounter(offset += left_step);
        right += right_step;
        fetch += kCacheLineBytes;
      } while (fetch != end);
    } while (--runs != 0);
    if (fetching) ahead = fetch;
    PHASOR_FOR_UNROLLED(pair, kHalfTail ? kRows / 2 : 0) {
      const Vector<T> both = sums[2 * pair][kLast];
      sums[2 * pair + 1][kLast] = hn::ConcatUpperUpper(d, both, both);
    }
    FinishAndStore<T>(block, out, sums);
    out += ptrdiff_t{kRows} * block.out_row_step;
    left.NextBlock();
  } while (--blocks != 0);
}

// The height of the outer kernel for up to `rows` rows. A `fine` family has nearly every height.
constexpr size_t OuterRows(size_t width, size_t rows, bool fine) {
  // Six rows hide the latency of two vectors or more, and leave g++ enough integer registers.
  const size_t most = width == 1 ? kMaxBlockRows : 6;
  if (rows >= most) return most;
  if (!fine) return rows < 2 ? 1 : rows < 4 ? 2 : 4;
  return most == kMaxBlockRows ? std::min<size_t>(rows, 4) : rows;
}

template <typename Family, size_t... kIndex>
constexpr DotBlockKernels MakeKernels(std::index_sequence<kIndex...> /*indices*/) {
  using T = typename Family::Sum;
  DotBlockKernels kernels{sizeof(T), kLanes<T>, Family::kMostWidth, {}, {}};
  ((kernels.fitting[kIndex / kMaxBlockRows][kIndex % kMaxBlockRows] =
        Family::template Fitting<kIndex / kMaxBlockRows + 1, kIndex % kMaxBlockRows + 1>()),
   ...);
  // Channels mostly come in eights, which is half a vector of 16.
  if constexpr (Family::kSharesTails && kLanes<T> == 16) {
    kernels.half_tail[1] = {&Outer<Family, 8, 2, true>, 8};
    kernels.half_tail[2] = {&Outer<Family, 6, 3, true>, 6};
    kernels.half_tail[3] = {&Outer<Family, 6, 4, true>, 6};
  }
  return kernels;
}

template <typename Family>
constexpr DotBlockKernels kKernelsOf =
    MakeKernels<Family>(std::make_index_sequence<Family::kMostWidth * kMaxBlockRows>());

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_DOT_OUTER_INL_H_
