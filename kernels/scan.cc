// Each step of a scan waits for the one before, so speed comes from taking several rows at once.

#include "phasor/kernels/scan.h"

#include <cstddef>

#include "phasor/kernels/scalar_ops.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scan.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/copy_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

// Keeps the totals of `kRows` rows in registers.
template <class Op, ptrdiff_t kRows, class T>
HWY_INLINE void ScanRows(const Walk walk, const T* HWY_RESTRICT from, T* HWY_RESTRICT to) {
  T totals[kRows];
  HWY_UNROLL(4)
  for (ptrdiff_t row = 0; row < kRows; ++row) {
    totals[row] = from[row * walk.from.row];
    to[row * walk.to.row] = totals[row];
  }
  HWY_UNROLL(2)
  for (ptrdiff_t column = 1; column < walk.columns; ++column) {
    from += walk.from.column;
    to += walk.to.column;
    HWY_UNROLL(4)
    for (ptrdiff_t row = 0; row < kRows; ++row) {
      totals[row] = Op::Combine(totals[row], from[row * walk.from.row]);
      to[row * walk.to.row] = totals[row];
    }
  }
}

// One step of rows that lie side by side.
template <class Op, class T>
HWY_INLINE void Advance(ptrdiff_t rows, const T* HWY_RESTRICT totals, const T* HWY_RESTRICT from,
                        T* HWY_RESTRICT to) {
  // The compiler vectorises this.
  for (ptrdiff_t row = 0; row < rows; ++row) to[row] = Op::Combine(totals[row], from[row]);
}

template <class Op, class T>
void Scan(const Block& block, const void* values, void* results) {
  // Fewer rows side by side would only wait for their last store.
  constexpr ptrdiff_t kManyRows = 16;
  const Walk walk = Walk::Of(block);
  const T* from = static_cast<const T*>(values);
  T* to = static_cast<T*>(results);
  if (walk.from.row == 1 && walk.to.row == 1 && walk.rows >= kManyRows) {
    hwy::CopyBytes(from, to, block.rows * sizeof(T));
    for (ptrdiff_t column = 1; column < walk.columns; ++column, to += walk.to.column) {
      Advance<Op>(walk.rows, to, from + column * walk.from.column, to + walk.to.column);
    }
    return;
  }
  ptrdiff_t row = 0;
  const auto scan = [&]<ptrdiff_t kRows>() HWY_ATTR {
    for (; row + kRows <= walk.rows; row += kRows) {
      ScanRows<Op, kRows>(walk, from + row * walk.from.row, to + row * walk.to.row);
    }
  };
  scan.template operator()<4>();
  scan.template operator()<3>();
  scan.template operator()<1>();
}

struct Scans {
  template <class Op, class T>
  static ScanKernel Of() {
    return Scan<Op, T>;
  }
};

ScanKernel ChooseScan(Fold fold, Lane lane) {
  if (fold == Fold::kSum) return ChooseArithmetic<Scans, ScalarSum>(lane);
  return fold == Fold::kProduct ? ChooseArithmetic<Scans, ScalarProduct>(lane) : nullptr;
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseScan);

ScanKernel FindScan(Fold fold, Lane lane) { return HWY_DYNAMIC_DISPATCH(ChooseScan)(fold, lane); }

}  // namespace phasor::kernels
#endif  // HWY_ONCE
