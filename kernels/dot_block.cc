#include "phasor/kernels/dot_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dot_block.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/cache_control.h"
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

constexpr size_t kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;
constexpr size_t kVectorBytes = kLanes<uint8_t>;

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

template <typename T, size_t kRows, size_t kWidth>
void Outer(const DotBlock& block) {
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
          const Vector<T> value = hn::Set(d, *reinterpret_cast<const T*>(left[r] + offset));
          PHASOR_UNROLLED(v, kWidth) sums[r][v] = hn::MulAdd(value, weights[v], sums[r][v]);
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

template <typename T, size_t kRows, size_t kWidth>
void Depthwise(const DotBlock& block) {
  const size_t tail = block.columns - (kWidth - 1) * kLanes<T>;
  for (size_t row = 0; row < block.blocks * kRows; row += kRows) {
    Vector<T> sums[kRows][kWidth];
    Clear<T>(sums);
    const char* right = block.right;
    const char* const* entries = block.table + row;
    size_t runs = block.runs;
    do {
      Vector<T> weights[kWidth];
      PHASOR_UNROLLED(v, kWidth) weights[v] = LoadWhole<T>(right + v * kVectorBytes);
      PHASOR_UNROLLED(r, kRows) {
        const char* left = entries[r] + block.left_offset;
        PHASOR_UNROLLED(v, kWidth) {
          sums[r][v] = hn::MulAdd(LoadColumns<T, kWidth>(left, v, tail), weights[v], sums[r][v]);
        }
      }
      entries += block.table_step;
      right += block.right_step;
    } while (--runs != 0);
    FinishAndStore<T>(block, row, tail, sums);
  }
}

template <typename T, bool kWhole, size_t kRows, size_t kWidth>
HWY_INLINE void AddInnerProducts(const char* (&left)[kRows], const char* (&right)[kWidth],
                                 size_t offset, size_t count, Vector<T> (&sums)[kRows][kWidth]) {
  Vector<T> weights[kWidth];
  PHASOR_UNROLLED(c, kWidth) {
    weights[c] = kWhole ? LoadWhole<T>(right[c] + offset) : LoadPart<T>(right[c] + offset, count);
  }
  PHASOR_UNROLLED(r, kRows) {
    const Vector<T> value =
        kWhole ? LoadWhole<T>(left[r] + offset) : LoadPart<T>(left[r] + offset, count);
    PHASOR_UNROLLED(c, kWidth) sums[r][c] = hn::MulAdd(value, weights[c], sums[r][c]);
  }
}

// Adds up the 128-bit blocks of a vector.
template <typename D>
HWY_INLINE auto SumOfBlocks(D d, hn::Vec<D> value) {
  if constexpr (d.MaxBytes() == 16) {
    return value;
  } else {
    const hn::Half<D> half;
    return SumOfBlocks(half, hn::Add(hn::LowerHalf(half, value), hn::UpperHalf(half, value)));
  }
}

// Lane c of the result is the total of `sums[c]`. Sharing shuffles makes four as cheap as one.
template <typename T, size_t kWidth>
HWY_INLINE auto Totals(const Vector<T> (&sums)[kWidth]) {
  const hn::ScalableTag<T> d;
  const auto column = [&](size_t c) HWY_ATTR { return sums[std::min(c, kWidth - 1)]; };
  const auto fold = [&](Vector<T> a, Vector<T> b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  if constexpr (sizeof(T) == 8) {
    return SumOfBlocks(d, fold(column(0), column(1)));
  } else {
    return SumOfBlocks(d, fold(fold(column(0), column(2)), fold(column(1), column(3))));
  }
}

template <typename T, size_t kWidth>
HWY_INLINE void FinishAndStoreTotals(const DotBlock& block, size_t row,
                                     const Vector<T> (&sums)[kWidth]) {
  const hn::Full128<T> d;
  T* out = reinterpret_cast<T*>(block.out + static_cast<ptrdiff_t>(row) * block.out_row_step);
  auto totals = Totals<T>(sums);
  if (block.accumulate) totals = hn::Add(totals, hn::LoadN(d, out, kWidth));
  if (const auto* scale = static_cast<const T*>(block.finish.scale)) {
    totals = hn::Mul(totals, hn::LoadN(d, scale, kWidth));
  }
  if (const auto* bias = static_cast<const T*>(block.finish.bias)) {
    totals = hn::Add(totals, hn::LoadN(d, bias, kWidth));
  }
  if (const auto* bounds = static_cast<const T*>(block.finish.bounds)) {
    totals = ClampKeepingNan(totals, hn::Set(d, bounds[0]), hn::Set(d, bounds[1]));
  }
  hn::StoreN(totals, d, out, kWidth);
}

template <typename T, size_t kRows, size_t kWidth>
void Inner(const DotBlock& block) {
  const size_t tail = block.depth % kLanes<T>;
  const size_t whole_bytes = (block.depth - tail) * sizeof(T);
  for (size_t row = 0; row < block.blocks * kRows; row += kRows) {
    Vector<T> sums[kRows][kWidth];
    Clear<T>(sums);
    const char* right[kWidth];
    PHASOR_UNROLLED(c, kWidth)
    right[c] = block.right + static_cast<ptrdiff_t>(c) * block.right_step;
    size_t run = 0;
    do {
      const char* left[kRows];
      FindRuns(block, run, row, left);
      for (size_t offset = 0; offset < whole_bytes; offset += kVectorBytes) {
        AddInnerProducts<T, true>(left, right, offset, 0, sums);
      }
      if (tail != 0) AddInnerProducts<T, false>(left, right, whole_bytes, tail, sums);
      PHASOR_UNROLLED(c, kWidth) right[c] += block.depth * sizeof(T);
    } while (++run < block.runs);
    PHASOR_UNROLLED(r, kRows) FinishAndStoreTotals<T>(block, row + r, sums[r]);
  }
}

// Each kernel costs build time, so only float32 has one for nearly every height.
template <typename T>
constexpr size_t FittingRows(DotForm form, size_t width, size_t rows) {
  if (form != DotForm::kOuter || std::is_integral_v<T>) return rows < 4 ? 1 : 4;
  // A register each for the weights and the broadcast value, and one for a product without FMA.
  const size_t most = std::min(kMaxBlockRows, (kRegisters - width - 2) / width);
  if (rows >= most) return most;
  if (sizeof(T) == 8) return rows < 2 ? 1 : rows < 4 ? 2 : 4;
  return most == kMaxBlockRows ? std::min<size_t>(rows, 4) : rows;
}

template <typename T, DotForm kForm, size_t kWidth, size_t kMostRows>
constexpr DotBlockKernel FittingKernel() {
  constexpr size_t kRows = FittingRows<T>(kForm, kWidth, kMostRows);
  if constexpr (kForm == DotForm::kOuter) {
    return {&Outer<T, kRows, kWidth>, kRows};
  } else if constexpr (kForm == DotForm::kInner) {
    return {&Inner<T, kRows, kWidth>, kRows};
  } else {
    return {&Depthwise<T, kRows, kWidth>, kRows};
  }
}

template <typename T, DotForm kForm, size_t... kIndex>
constexpr DotBlockKernels MakeKernels(std::index_sequence<kIndex...> /*indices*/) {
  DotBlockKernels kernels{sizeof(T), kLanes<T>, sizeof...(kIndex) / kMaxBlockRows, {}};
  ((kernels.fitting[kIndex / kMaxBlockRows][kIndex % kMaxBlockRows] =
        FittingKernel<T, kForm, kIndex / kMaxBlockRows + 1, kIndex % kMaxBlockRows + 1>()),
   ...);
  return kernels;
}

template <typename T, DotForm kForm>
const DotBlockKernels* Kernels() {
  constexpr bool kNarrow = std::is_integral_v<T> || (sizeof(T) == 8 && kForm != DotForm::kOuter);
  constexpr size_t kWidth = kNarrow ? 1 : kMaxBlockWidth * kRegisters / 32;
  static constexpr DotBlockKernels kKernels =
      MakeKernels<T, kForm>(std::make_index_sequence<kWidth * kMaxBlockRows>());
  return &kKernels;
}

template <typename T>
const DotBlockKernels* KernelsOfType(DotForm form) {
  if (form == DotForm::kOuter) return Kernels<T, DotForm::kOuter>();
  if (form == DotForm::kDepthwise) return Kernels<T, DotForm::kDepthwise>();
  if constexpr (std::is_floating_point_v<T>) return Kernels<T, DotForm::kInner>();
  return nullptr;
}

}  // namespace

const DotBlockKernels* DotBlockKernelsOfTarget(DotForm form, Lane lane) {
  if (lane == Lane::kF32) return KernelsOfType<float>(form);
  if (lane == Lane::kF64) return KernelsOfType<double>(form);
  // Wrapping products have the same bits whether they are signed or not.
  if (lane == Lane::kI32 || lane == Lane::kU32) return KernelsOfType<uint32_t>(form);
  return KernelsOfType<uint64_t>(form);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(DotBlockKernelsOfTarget);

const DotBlockKernels* FindDotBlockKernels(DotForm form, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(DotBlockKernelsOfTarget)(form, lane);
}

}  // namespace phasor::kernels
#endif
