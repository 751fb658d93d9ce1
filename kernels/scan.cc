#include "phasor/kernels/scan.h"

#include <algorithm>
#include <cstddef>
#include <functional>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/fold.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fold_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::folding {
namespace {

// Scans `count` vectors in order, each lane on its own, after `carry` unless that is null.
template <class Op, class D, class T>
HWY_INLINE void ScanLanes(Op op, D d, const T* carry, ptrdiff_t count, const T* from,
                          ptrdiff_t from_step, T* to, ptrdiff_t to_step) {
  auto total = op.Flip(hn::LoadU(d, from));
  if (carry != nullptr) total = Op::Combine(op.Flip(hn::LoadU(d, carry)), total);
  hn::StoreU(op.Flip(total), d, to);
  for (ptrdiff_t i = 1; i < count; ++i) {
    total = Op::Combine(total, op.Flip(hn::LoadU(d, from + i * from_step)));
    hn::StoreU(op.Flip(total), d, to + i * to_step);
  }
}

struct ColumnScan {
  using Block = ScanBlock;
  static constexpr bool kTakesFactors = false;
  // Few enough rows that their cache lines are still at hand for the next columns.
  static constexpr size_t kBandRows = 8;

  template <class Op>
  static HWY_NOINLINE void Run(Op op, const ScanBlock& block) {
    using T = typename Op::T;
    const ptrdiff_t from_step = block.values_row_step;
    const ptrdiff_t to_step = block.results_row_step;
    const size_t columns = block.columns;
    const T* carries = static_cast<const T*>(block.carries);
    for (size_t top = 0; top < block.rows; top += kBandRows) {
      const auto rows = static_cast<ptrdiff_t>(std::min(kBandRows, block.rows - top));
      const T* from = static_cast<const T*>(block.values) + static_cast<ptrdiff_t>(top) * from_step;
      T* to = static_cast<T*>(block.results) + static_cast<ptrdiff_t>(top) * to_step;
      size_t column = 0;
      const auto scan_with = [&](auto d) HWY_ATTR {
        for (; column + hn::Lanes(d) <= columns; column += hn::Lanes(d)) {
          ScanLanes(op, d, carries == nullptr ? nullptr : carries + column, rows, from + column,
                    from_step, to + column, to_step);
        }
      };
      scan_with(hn::ScalableTag<T>());
      if constexpr (HWY_MAX_BYTES > 16) scan_with(hn::Full128<T>());
      scan_with(hn::CappedTag<T, 1>());
      carries = to + (rows - 1) * to_step;
    }
  }
};

// Scans rows as the columns of transposed tiles, which keeps the order within each.
HWY_NOINLINE void ScanTransposed(const ScanBlock& block, size_t size,
                                 const std::function<void(const ScanBlock&)>& scan_columns) {
  // A tile of the widest elements takes 8 KiB, well within the first-level cache.
  constexpr size_t kTileElements = 1024;
  constexpr size_t kMaxLines = 256;
  constexpr size_t kMaxLength = 64;
  HWY_ALIGN char tile[kTileElements * sizeof(double)];
  HWY_ALIGN char carries[kMaxLines * sizeof(double)];
  const size_t length = std::min(block.columns, kMaxLength);
  const size_t height = std::min(kMaxLines, kTileElements / length / 16 * 16);
  const auto copy = [size](const kernels::Block& piece, const void* from, void* to) {
    FindCopy(size, piece)(piece, from, to);
  };
  const auto offset = [size](size_t row, ptrdiff_t step, size_t column) {
    return (static_cast<ptrdiff_t>(row) * step + static_cast<ptrdiff_t>(column)) *
           static_cast<ptrdiff_t>(size);
  };
  for (size_t top = 0; top < block.rows; top += height) {
    const size_t lines = std::min(height, block.rows - top);
    const auto step = static_cast<ptrdiff_t>(lines);
    if (block.carries != nullptr) {
      copy({1, lines, {0, block.carries_step}, {0, 1}},
           static_cast<const char*>(block.carries) + offset(top, block.carries_step, 0), carries);
    }
    for (size_t left = 0; left < block.columns; left += length) {
      const size_t count = std::min(length, block.columns - left);
      copy({count, lines, {1, block.values_row_step}, {step, 1}},
           static_cast<const char*>(block.values) + offset(top, block.values_row_step, left), tile);
      const bool continues = left > 0 || block.carries != nullptr;
      scan_columns({tile, step, tile, step, count, lines, continues ? carries : nullptr});
      copy({1, lines, {0, 1}, {0, 1}}, tile + offset(count - 1, step, 0), carries);
      copy({lines, count, {1, step}, {block.results_row_step, 1}}, tile,
           static_cast<char*>(block.results) + offset(top, block.results_row_step, left));
    }
  }
}

struct RowScan {
  using Block = ScanBlock;
  static constexpr bool kTakesFactors = false;
  // Fewer rows than this do not repay two transposes.
  static constexpr size_t kManyRows = 16;

  // The scan of one 128-bit vector, by doubling. It regroups terms, so `Op` must not round.
  template <class Op, int kShift = 1, class D>
  static HWY_INLINE hn::Vec<D> ScanVector(D d, hn::Vec<D> v) {
    if constexpr (kShift == HWY_MAX_LANES_D(D)) {
      return v;
    } else {
      const auto earlier =
          hn::CombineShiftRightLanes<HWY_MAX_LANES_D(D) - kShift>(d, v, hn::Set(d, Op::Identity()));
      return ScanVector<Op, 2 * kShift>(d, Op::Combine(earlier, v));
    }
  }

  template <class Op, class T>
  static HWY_INLINE void ScanLine(Op op, const T* carry, ptrdiff_t count, const T* from, T* to) {
    ptrdiff_t i = 0;
    if constexpr (!Op::kRounds && sizeof(T) < 8) {
      const hn::Full128<T> d;
      constexpr ptrdiff_t kLanes = 16 / sizeof(T);
      auto total = carry == nullptr ? hn::Set(d, Op::Identity()) : op.Flip(hn::Set(d, *carry));
      for (; i + kLanes <= count; i += kLanes) {
        const auto scanned = ScanVector<Op>(d, op.Flip(hn::LoadU(d, from + i)));
        hn::StoreU(op.Flip(Op::Combine(total, scanned)), d, to + i);
        total = Op::Combine(total, hn::Broadcast<kLanes - 1>(scanned));
      }
      if (i == count) return;
      if (i > 0) carry = to + i - 1;
    }
    ScanLanes(op, hn::CappedTag<T, 1>(), carry, count - i, from + i, 1, to + i, 1);
  }

  template <class Op>
  static HWY_NOINLINE void Run(Op op, const ScanBlock& block) {
    using T = typename Op::T;
    if (block.rows >= kManyRows) {
      return ScanTransposed(block, sizeof(T),
                            [op](const ScanBlock& tile) { ColumnScan::Run(op, tile); });
    }
    const T* carries = static_cast<const T*>(block.carries);
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
      ScanLine(op, carries == nullptr ? nullptr : carries + row * block.carries_step,
               static_cast<ptrdiff_t>(block.columns),
               static_cast<const T*>(block.values) + row * block.values_row_step,
               static_cast<T*>(block.results) + row * block.results_row_step);
    }
  }
};

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE::folding

namespace phasor::kernels::HWY_NAMESPACE {
namespace {

ScanKernel ChooseRowScan(Fold fold, Lane lane) {
  return folding::Choose<folding::RowScan>(fold, lane);
}

ScanKernel ChooseColumnScan(Fold fold, Lane lane) {
  return folding::Choose<folding::ColumnScan>(fold, lane);
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseRowScan);
HWY_EXPORT(ChooseColumnScan);

ScanKernel FindRowScan(Fold fold, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ChooseRowScan)(fold, lane);
}

ScanKernel FindColumnScan(Fold fold, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ChooseColumnScan)(fold, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
