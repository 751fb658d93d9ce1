// The loop over a block that the copy, split, merge, iota and scan kernels share.

// Highway compiles this once for each instruction set, so the guard toggles.
#if defined(PHASOR_KERNELS_COPY_WALK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_COPY_WALK_INL_H_
#undef PHASOR_KERNELS_COPY_WALK_INL_H_
#else
#define PHASOR_KERNELS_COPY_WALK_INL_H_
#endif

#include <cstddef>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/targets.h"
// After targets.h, which chooses the instruction sets.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A Block with signed sizes, which multiply with its steps. Kernels take it by value, so that their
// stores cannot alias it.
struct Walk {
  static Walk Of(const Block& block) {
    return {static_cast<ptrdiff_t>(block.rows), static_cast<ptrdiff_t>(block.columns), block.from,
            block.to};
  }

  // The same elements as one row, if on both sides each row continues the last.
  Walk Joined() const {
    const bool continues = from.row == columns * from.column && to.row == columns * to.column;
    return continues ? Walk{1, rows * columns, from, to} : *this;
  }

  Walk Transposed() const { return {columns, rows, {from.column, from.row}, {to.column, to.row}}; }

  Block AsBlock() const {
    return {static_cast<size_t>(rows), static_cast<size_t>(columns), from, to};
  }

  ptrdiff_t rows;
  ptrdiff_t columns;
  Steps from;
  Steps to;
};

template <class D>
inline constexpr ptrdiff_t kLanes = HWY_MAX_LANES_D(D);

// Calls `move(tag, row, column)` to cover a block with the widest vectors that fit in a row. A
// row's last vector overlaps the one before it, which is as fast as a mask and needs no hardware
// for one. A row has at least `kShortest` elements.
template <ptrdiff_t kShortest = 1, class D, class Move>
HWY_INLINE void ForEachVector(D d, ptrdiff_t rows, ptrdiff_t columns, const Move& move) {
  if (columns >= kLanes<D>) {
    const ptrdiff_t last = columns - kLanes<D>;
    for (ptrdiff_t row = 0; row < rows; ++row) {
      if constexpr (kLanes < D >> 1) {
        for (ptrdiff_t column = 0; column < last; column += kLanes<D>) move(d, row, column);
      }
      move(d, row, last);
    }
  } else if constexpr (kLanes<D> > kShortest) {
    ForEachVector<kShortest>(hn::Half<D>(), rows, columns, move);
  }
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_COPY_WALK_INL_H_
