#include "phasor/kernels/dot_block.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dot_block.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"
#include "phasor/kernels/dot_outer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

template <typename T, size_t kRows, size_t kWidth>
HWY_INLINE void AddInnerProducts(const LeftRows<kRows>& left, ptrdiff_t left_offset,
                                 const char* (&right)[kWidth], size_t offset, size_t count,
                                 Vector<T> (&sums)[kRows][kWidth]) {
  Vector<T> weights[kWidth];
  PHASOR_FOR_UNROLLED(c, kWidth) weights[c] = LoadPart<T>(right[c] + offset, count);
  PHASOR_FOR_UNROLLED(r, kRows) {
    const Vector<T> value = LoadPart<T>(left.At(r, left_offset) + offset, count);
    PHASOR_FOR_UNROLLED(c, kWidth) sums[r][c] = hn::MulAdd(value, weights[c], sums[r][c]);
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
  LeftRows<kRows> left(block);
  for (size_t row = 0; row < block.blocks * kRows; row += kRows, left.NextBlock()) {
    Vector<T> sums[kRows][kWidth];
    Clear<T>(sums);
    const char* right[kWidth];
    PHASOR_FOR_UNROLLED(c, kWidth)
    right[c] = block.right + static_cast<ptrdiff_t>(c) * block.right_step;
    size_t run = 0;
    do {
      const ptrdiff_t start = left.NextRun(block);
      for (size_t offset = 0; offset < whole_bytes; offset += kVectorBytes) {
        AddInnerProducts<T>(left, start, right, offset, kLanes<T>, sums);
      }
      if (tail != 0) AddInnerProducts<T>(left, start, right, whole_bytes, tail, sums);
      PHASOR_FOR_UNROLLED(c, kWidth) right[c] += block.depth * sizeof(T);
    } while (++run < block.runs);
    PHASOR_FOR_UNROLLED(r, kRows) FinishAndStoreTotals<T>(block, row + r, sums[r]);
  }
}

// Each kernel costs build time, so the rarer forms and types have few shapes.
template <typename T, DotForm kForm>
struct Family {
  using Sum = T;
  static constexpr bool kFull = kForm == DotForm::kOuter && std::is_floating_point_v<T>;
  static constexpr bool kSharesTails = kFull;
  static constexpr size_t kMostWidth = kFull || std::is_same_v<T, float> ? kWidestBlock : 1;

  template <size_t kWidth, size_t kMostRows>
  static constexpr DotBlockKernel Fitting() {
    constexpr size_t kRows = kFull           ? OuterRows(kWidth, kMostRows, sizeof(T) == 4)
                             : kMostRows < 4 ? 1
                                             : 4;
    if constexpr (kForm == DotForm::kOuter) {
      return {&Outer<Family, kRows, kWidth>, kRows};
    } else {
      return {&Inner<T, kRows, kWidth>, kRows};
    }
  }

  static HWY_INLINE Vector<T> MulAdd(Vector<T> left, Vector<T> right, Vector<T> sum) {
    return hn::MulAdd(left, right, sum);
  }
};

template <typename T>
const DotBlockKernels* KernelsOfType(DotForm form) {
  if (form == DotForm::kOuter) return &kKernelsOf<Family<T, DotForm::kOuter>>;
  if constexpr (std::is_floating_point_v<T>) return &kKernelsOf<Family<T, DotForm::kInner>>;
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
  if (lane == Lane::kU8 || lane == Lane::kBF16) {
    return form == DotForm::kOuter ? FindNarrowBlockKernels(lane) : nullptr;
  }
  return HWY_DYNAMIC_DISPATCH(DotBlockKernelsOfTarget)(form, lane);
}

}  // namespace phasor::kernels
#endif
