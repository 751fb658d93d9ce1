#include "phasor/kernels/fold.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fold.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/fold_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE::folding {
namespace {

// Loads the `count` elements at `from` into the first lanes, and anything into the others.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> LoadAtMost(D d, const T* from, ptrdiff_t count) {
  if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    // Without masked loads, LoadN is a tree of branches that is slow to compile.
    if (count >= static_cast<ptrdiff_t>(hn::Lanes(d))) return hn::LoadU(d, from);
    HWY_ALIGN T lanes[hn::MaxLanes(d)] = {};
    std::memcpy(lanes, from, count * sizeof(T));
    return hn::Load(d, lanes);
  } else {
    return hn::LoadN(d, from, count);
  }
}

template <class D>
HWY_INLINE void LoadTriples(D d, const hn::TFromD<D>* from, hn::Vec<D> (&members)[3]) {
  if constexpr (d.MaxBytes() < 64) {
    hn::LoadInterleaved3(d, from, members[0], members[1], members[2]);
  } else {
    // Two permutes each, where LoadInterleaved3 takes a dozen loads.
    constexpr size_t kLanes = d.MaxLanes();
    const hn::RebindToUnsigned<D> bits;
    const auto lanes = hn::Iota(bits, 0);
    const auto two = hn::Set(bits, 2 * kLanes);
    HWY_UNROLL(3)
    for (int i = 0; i < 3; ++i) {
      const auto places = lanes + lanes + lanes + hn::Set(bits, i);
      const auto early =
          hn::TwoTablesLookupLanes(d, hn::LoadU(d, from), hn::LoadU(d, from + kLanes),
                                   hn::IndicesFromVec(d, hn::AndNot(two, places)));
      const auto late = hn::IfThenElse(places < two, lanes, places - hn::Set(bits, kLanes));
      members[i] = hn::TwoTablesLookupLanes(d, early, hn::LoadU(d, from + 2 * kLanes),
                                            hn::IndicesFromVec(d, late));
    }
  }
}

// Reads the terms of a fold and writes its totals. It copies the block, which stores might alias.
// Its columns and steps count the parts of complex numbers.
template <class Op>
struct Folder {
  using T = typename Op::T;
  using Stored = typename Op::Stored;
  using D = hn::ScalableTag<T>;
  using StoredD = hn::Rebind<Stored, D>;
  using OneD = hn::CappedTag<T, Op::kParts>;
  using V = hn::Vec<D>;
  static constexpr ptrdiff_t kLanes = HWY_MAX_LANES_D(D);
  static constexpr ptrdiff_t kParts = Op::kParts;
  static constexpr bool kHasFactors = Op::kFactors != Factors::kNone;

  HWY_INLINE Folder(Op op, const FoldBlock& block)
      : op(op),
        values(static_cast<const Stored*>(block.values)),
        factors(static_cast<const Stored*>(block.factors)),
        values_step(block.values_row_step * kParts),
        factors_step(block.factors_row_step * kParts),
        rows(static_cast<ptrdiff_t>(block.rows)),
        columns(static_cast<ptrdiff_t>(block.columns) * kParts) {}

  template <class Tag = D>
  static HWY_INLINE hn::Vec<Tag> Identity(Tag d = {}) {
    const auto real = hn::Set(d, Op::Identity());
    return kParts == 1 ? real : hn::OddEven(hn::Zero(d), real);
  }

  HWY_INLINE bool IsDense() const {
    return values_step == columns && (!kHasFactors || factors_step == columns);
  }

  // In a dense block, `column` may run on into later rows.
  HWY_INLINE V Values(ptrdiff_t row, ptrdiff_t column) const {
    return Widened(D(), hn::LoadU(StoredD(), values + row * values_step + column));
  }

  HWY_INLINE V FactorsAt(ptrdiff_t row, ptrdiff_t column) const {
    const Stored* start = factors + row * factors_step;
    if constexpr (Op::kFactors == Factors::kForEachRow) {
      return kParts == 1 ? hn::Set(D(), *start) : map::RepeatedPair(D(), start);
    } else {
      return Widened(D(), hn::LoadU(StoredD(), start + column));
    }
  }

  HWY_INLINE V Terms(ptrdiff_t row, ptrdiff_t column) const {
    if constexpr (kHasFactors) return Op::Times(Values(row, column), FactorsAt(row, column));
    return op.Flip(Values(row, column));
  }

  HWY_INLINE V Add(V total, ptrdiff_t row, ptrdiff_t column) const {
    if constexpr (kHasFactors && kParts == 1) {
      return hn::MulAdd(Values(row, column), FactorsAt(row, column), total);
    }
    return Op::Combine(total, Terms(row, column));
  }

  // The first `count` terms, then the identity.
  HWY_INLINE V FirstTerms(ptrdiff_t row, ptrdiff_t column, ptrdiff_t count) const {
    V v = LoadFirst(values, values_step, row, column, count);
    if constexpr (kHasFactors)
      v = Op::Times(v, LoadFirst(factors, factors_step, row, column, count));
    return hn::IfThenElse(hn::FirstN(D(), count), op.Flip(v), Identity());
  }

  HWY_INLINE V LoadFirst(const Stored* block, ptrdiff_t step, ptrdiff_t row, ptrdiff_t column,
                         ptrdiff_t count) const {
    const ptrdiff_t start = row * step + column;
    const ptrdiff_t end = std::max<ptrdiff_t>((rows - 1) * step, 0) + columns;
    return Widened(
        D(), LoadAtMost(StoredD(), block + start, HWY_MEM_OPS_MIGHT_FAULT ? end - start : count));
  }

  template <class Tag>
  HWY_INLINE void Write(Tag d, hn::Vec<Tag> total, T* to, bool accumulate) const {
    // A complex product with the identity would give an infinite total a NaN part.
    if (kParts == 2 && !accumulate) return hn::StoreU(total, d, to);
    const auto before = accumulate ? op.Flip(hn::LoadU(d, to)) : Identity(d);
    hn::StoreU(op.Flip(Op::Combine(before, total)), d, to);
  }

  HWY_INLINE void WriteEach(const T* from, ptrdiff_t count, T* to, ptrdiff_t step,
                            bool accumulate) const {
    count *= kParts;
    ptrdiff_t i = 0;
    for (; step == 1 && i + kLanes <= count; i += kLanes) {
      Write(D(), hn::Load(D(), from + i), to + i, accumulate);
    }
    for (; i < count; i += kParts)
      Write(OneD(), hn::LoadU(OneD(), from + i), to + i * step, accumulate);
  }

  Op op;
  const Stored* values;
  const Stored* factors;
  ptrdiff_t values_step;
  ptrdiff_t factors_step;
  ptrdiff_t rows;
  ptrdiff_t columns;
};

// Each row first shrinks to a power-of-two number of partial totals, a vector's worth at most. Then
// neighbours are combined across a whole batch of rows at once, until each row has one left.
struct RowFold {
  using Block = FoldBlock;
  static constexpr bool kOnlyOrders = false;
  static constexpr bool kScalesRows = false;
  // Enough for a vector of totals from a vector for each row, even of bytes.
  static constexpr ptrdiff_t kBatchVectors = 64;

  template <class Op, class V>
  static HWY_INLINE V CombineNeighbours(V lower, V upper) {
    const hn::DFromV<V> d;
    if constexpr (Op::kParts == 1) {
      return Op::Combine(hn::ConcatEven(d, upper, lower), hn::ConcatOdd(d, upper, lower));
    } else {
      const hn::RebindToUnsigned<decltype(d)> bits;
      const auto lanes = hn::Iota(bits, 0);
      const auto even = lanes + hn::AndNot(hn::Set(bits, 1), lanes);
      const auto pick = [&](auto places) HWY_ATTR {
        return hn::TwoTablesLookupLanes(d, lower, upper, hn::IndicesFromVec(d, places));
      };
      return Op::Combine(pick(even), pick(even + hn::Set(bits, 2)));
    }
  }

  // For a row at least a vector long.
  template <class Op>
  static HWY_INLINE auto FoldToVector(const Folder<Op>& folder, ptrdiff_t row) {
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    auto a = folder.Terms(row, 0);
    ptrdiff_t column = kLanes;
    if (folder.columns >= 4 * kLanes) {
      auto b = folder.Terms(row, kLanes);
      auto c = folder.Terms(row, 2 * kLanes);
      auto d = folder.Terms(row, 3 * kLanes);
      for (column = 4 * kLanes; column + 4 * kLanes <= folder.columns; column += 4 * kLanes) {
        a = folder.Add(a, row, column);
        b = folder.Add(b, row, column + kLanes);
        c = folder.Add(c, row, column + 2 * kLanes);
        d = folder.Add(d, row, column + 3 * kLanes);
      }
      a = Op::Combine(Op::Combine(a, b), Op::Combine(c, d));
    }
    for (; column + kLanes <= folder.columns; column += kLanes) a = folder.Add(a, row, column);
    if (column == folder.columns) return a;
    const auto seen = hn::FirstN(typename Folder<Op>::D(), column + kLanes - folder.columns);
    return hn::IfThenElse(seen, a, folder.Add(a, row, folder.columns - kLanes));
  }

  // Points and pixels make dense rows of three common enough for a loop of their own. It folds
  // whole vectors of rows, in the order of the general loop, and returns how many rows that was.
  template <class Op, class T>
  static HWY_INLINE ptrdiff_t FoldTriples(const Folder<Op>& folder, T* totals, bool accumulate) {
    const hn::ScalableTag<T> d;
    ptrdiff_t row = 0;
    for (; row + Folder<Op>::kLanes <= folder.rows; row += Folder<Op>::kLanes) {
      typename Folder<Op>::V terms[3];
      LoadTriples(d, folder.values + 3 * row, terms);
      if constexpr (Folder<Op>::kHasFactors) {
        typename Folder<Op>::V factors[3];
        LoadTriples(d, folder.factors + 3 * row, factors);
        HWY_UNROLL(3)
        for (int i = 0; i < 3; ++i) terms[i] = hn::Mul(terms[i], factors[i]);
      }
      const auto pair = Op::Combine(folder.op.Flip(terms[0]), folder.op.Flip(terms[1]));
      folder.Write(d, Op::Combine(pair, folder.op.Flip(terms[2])), totals + row, accumulate);
    }
    return row;
  }

  // Leaves one total for each of `rows` groups of `width` partial totals.
  template <class Op, class T>
  static HWY_INLINE void Narrow(T* partials, ptrdiff_t rows, ptrdiff_t width) {
    const hn::ScalableTag<T> d;
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    for (; width > Op::kParts && rows * width > kLanes; width /= 2) {
      const ptrdiff_t count = rows * width;
      for (ptrdiff_t i = 0; i < count; i += 2 * kLanes) {
        const ptrdiff_t next = i + kLanes < count ? i + kLanes : i;
        hn::Store(CombineNeighbours<Op>(hn::Load(d, partials + i), hn::Load(d, partials + next)), d,
                  partials + i / 2);
      }
    }
    auto last = hn::Load(d, partials);
    for (; width > Op::kParts; width /= 2) last = CombineNeighbours<Op>(last, last);
    hn::Store(last, d, partials);
  }

  template <class Op>
  static HWY_NOINLINE void Run(Op op, const FoldBlock& block) {
    using T = typename Op::T;
    const hn::ScalableTag<T> d;
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    const Folder<Op> folder(op, block);
    const ptrdiff_t columns = folder.columns;
    const size_t padded = columns >= kLanes ? kLanes : std::bit_ceil<size_t>(columns);
    const ptrdiff_t batch = (kBatchVectors * kLanes) >> std::countr_zero(padded);
    const bool packed =
        static_cast<size_t>(columns) == padded && columns > Op::kParts && folder.IsDense();
    HWY_ALIGN T partials[(kBatchVectors + 1) * kLanes];
    ptrdiff_t top = 0;
    if constexpr (hwy::IsFloat<T>() && Op::kParts == 1 &&
                  sizeof(typename Op::Stored) == sizeof(T)) {
      if (columns == 3 && folder.IsDense() && block.totals_step == 1) {
        top = FoldTriples(folder, static_cast<T*>(block.totals), block.accumulate);
      }
    }
    for (ptrdiff_t rows = 0; top < folder.rows; top += rows) {
      rows = std::min(batch, folder.rows - top);
      auto width = static_cast<ptrdiff_t>(padded);
      if (packed && rows * columns >= 2 * kLanes) {
        // Whole pairs of vectors take their first step straight from the block.
        rows = (rows * columns & -(2 * kLanes)) >> std::countr_zero(padded);
        width /= 2;
        for (ptrdiff_t i = 0; i < rows * width; i += kLanes) {
          hn::Store(
              CombineNeighbours<Op>(folder.Terms(top, 2 * i), folder.Terms(top, 2 * i + kLanes)), d,
              partials + i);
        }
      } else if (columns >= kLanes) {
        for (ptrdiff_t row = 0; row < rows; ++row) {
          hn::Store(FoldToVector(folder, top + row), d, partials + row * kLanes);
        }
      } else {
        for (ptrdiff_t row = 0; row < rows; ++row) {
          hn::StoreU(folder.FirstTerms(top + row, 0, columns), d, partials + row * width);
        }
      }
      Narrow<Op>(partials, rows, width);
      folder.WriteEach(partials, rows,
                       static_cast<T*>(block.totals) + top * block.totals_step * Op::kParts,
                       block.totals_step, block.accumulate);
    }
  }
};

struct ColumnFold {
  using Block = FoldBlock;
  static constexpr bool kOnlyOrders = false;
  static constexpr bool kScalesRows = true;
  // Rows that are folded in registers before they join the totals. Their cache lines are still at
  // hand for the next columns, and sums lose less to rounding than they would row by row.
  static constexpr ptrdiff_t kBandRows = 16;
  // The same for narrow rows, in vectors: enough to repay the fold across lanes at the end.
  static constexpr ptrdiff_t kBandVectors = 128;

  // For rows at least a vector long.
  template <class Op, class T>
  static HWY_INLINE void FoldWideBand(const Folder<Op>& folder, ptrdiff_t top, ptrdiff_t bottom,
                                      T* totals, bool accumulate) {
    const hn::ScalableTag<T> tag;
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    ptrdiff_t column = 0;
    for (; column + 4 * kLanes <= folder.columns; column += 4 * kLanes) {
      auto a = folder.Identity();
      auto b = a;
      auto c = a;
      auto d = a;
      for (ptrdiff_t row = top; row < bottom; ++row) {
        a = folder.Add(a, row, column);
        b = folder.Add(b, row, column + kLanes);
        c = folder.Add(c, row, column + 2 * kLanes);
        d = folder.Add(d, row, column + 3 * kLanes);
      }
      folder.Write(tag, a, totals + column, accumulate);
      folder.Write(tag, b, totals + column + kLanes, accumulate);
      folder.Write(tag, c, totals + column + 2 * kLanes, accumulate);
      folder.Write(tag, d, totals + column + 3 * kLanes, accumulate);
    }
    for (; column < folder.columns; column += kLanes) {
      // The last vector overlaps columns that are done, and leaves their totals as they are.
      const ptrdiff_t start = std::min(column, folder.columns - kLanes);
      auto total = folder.Identity();
      for (ptrdiff_t row = top; row < bottom; ++row) total = folder.Add(total, row, start);
      const auto before = hn::LoadU(tag, totals + start);
      if (accumulate) total = Op::Combine(folder.op.Flip(before), total);
      hn::StoreU(hn::IfThenElse(hn::FirstN(tag, column - start), before, folder.op.Flip(total)),
                 tag, totals + start);
    }
  }

  // For dense rows shorter than a vector, which takes as many whole rows as it holds.
  template <class Op, class T>
  static HWY_INLINE void FoldNarrowBand(const Folder<Op>& folder, ptrdiff_t step, T* totals,
                                        bool accumulate) {
    const hn::ScalableTag<T> tag;
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    const ptrdiff_t count = folder.rows * folder.columns;
    auto a = folder.Identity();
    auto b = a;
    auto c = a;
    auto d = a;
    ptrdiff_t i = 0;
    for (; i + 3 * step + kLanes <= count; i += 4 * step) {
      a = folder.Add(a, 0, i);
      b = folder.Add(b, 0, i + step);
      c = folder.Add(c, 0, i + 2 * step);
      d = folder.Add(d, 0, i + 3 * step);
    }
    a = Op::Combine(Op::Combine(a, b), Op::Combine(c, d));
    for (; i < count; i += step) {
      a = Op::Combine(a, folder.FirstTerms(0, i, std::min(step, count - i)));
    }
    HWY_ALIGN T lanes[kLanes];
    hn::Store(a, tag, lanes);
    const typename Folder<Op>::OneD one;
    for (ptrdiff_t column = 0; column < folder.columns; column += Op::kParts) {
      auto total = hn::LoadU(one, lanes + column);
      for (i = column + folder.columns; i < step; i += folder.columns) {
        total = Op::Combine(total, hn::LoadU(one, lanes + i));
      }
      folder.Write(one, total, totals + column, accumulate);
    }
  }

  // Gives a band's rows densely: where they are, or else copied to `buffer`.
  static HWY_NOINLINE const void* DenseRows(size_t element_size, const void* from, ptrdiff_t step,
                                            size_t rows, ptrdiff_t columns, void* buffer) {
    if (step == columns) return from;
    const kernels::Block block = {rows, static_cast<size_t>(columns), {step, 1}, {columns, 1}};
    FindCopy(element_size, block)(block, from, buffer);
    return buffer;
  }

  template <class Op, class T>
  static HWY_INLINE void FoldNarrow(const Folder<Op>& folder, T* totals, bool accumulate) {
    using Stored = typename Op::Stored;
    constexpr ptrdiff_t kLanes = Folder<Op>::kLanes;
    HWY_ALIGN Stored buffers[Folder<Op>::kHasFactors ? 2 : 1][kBandVectors * kLanes];
    const ptrdiff_t group = kLanes / folder.columns;
    for (ptrdiff_t top = 0; top < folder.rows; top += kBandVectors * group) {
      Folder<Op> band = folder;
      band.rows = std::min(kBandVectors * group, folder.rows - top);
      band.values_step = band.factors_step = folder.columns;
      const auto dense = [&](const Stored* from, ptrdiff_t step, Stored* buffer) {
        return static_cast<const Stored*>(
            DenseRows(sizeof(Stored), from + top * step, step, band.rows, band.columns, buffer));
      };
      band.values = dense(folder.values, folder.values_step, buffers[0]);
      if constexpr (Folder<Op>::kHasFactors)
        band.factors = dense(folder.factors, folder.factors_step, buffers[1]);
      FoldNarrowBand(band, group * folder.columns, totals, accumulate || top > 0);
    }
  }

  template <class Op>
  static HWY_NOINLINE void Run(Op op, const FoldBlock& block) {
    const Folder<Op> folder(op, block);
    auto* totals = static_cast<typename Op::T*>(block.totals);
    if constexpr (Op::kFactors != Factors::kForEachRow) {
      if (folder.columns < Folder<Op>::kLanes) return FoldNarrow(folder, totals, block.accumulate);
    }
    for (ptrdiff_t top = 0; top < folder.rows; top += kBandRows) {
      FoldWideBand(folder, top, std::min(top + kBandRows, folder.rows), totals,
                   block.accumulate || top > 0);
    }
  }
};

// A long row of bools is read only until its total is certain.
template <Fold kFold>
void FoldBoolRows(const FoldBlock& block) {
  constexpr ptrdiff_t kPiece = 256;
  const auto columns = static_cast<ptrdiff_t>(block.columns);
  if (columns < kPiece) return Choose<RowFold>(kFold, Lane::kBool)(block);
  constexpr bool kIsAny = kFold == Fold::kMax;
  const hn::ScalableTag<uint8_t> d;
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
    const uint8_t* bools = static_cast<const uint8_t*>(block.values) + row * block.values_row_step;
    uint8_t& total = static_cast<uint8_t*>(block.totals)[row * block.totals_step];
    bool is_certain = block.accumulate && (total != 0) == kIsAny;
    for (ptrdiff_t next = 0; next < columns && !is_certain; next += kPiece) {
      const uint8_t* piece = bools + std::min(next, columns - kPiece);
      auto seen = hn::LoadU(d, piece);
      HWY_UNROLL(16)
      for (size_t i = hn::Lanes(d); i < kPiece; i += hn::Lanes(d)) {
        seen = kIsAny ? seen | hn::LoadU(d, piece + i) : hn::Min(seen, hn::LoadU(d, piece + i));
      }
      is_certain = !hn::AllFalse(d, kIsAny ? seen != hn::Zero(d) : seen == hn::Zero(d));
    }
    total = is_certain == kIsAny ? 1 : 0;
  }
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE::folding

namespace phasor::kernels::HWY_NAMESPACE {
namespace {

FoldKernel ChooseRowFold(Fold fold, Lane lane) {
  if (fold == Fold::kLength && lane == Lane::kF64) return FoldRowsToLengths;
  if (fold == Fold::kMin && lane == Lane::kBool) return folding::FoldBoolRows<Fold::kMin>;
  if (fold == Fold::kMax && lane == Lane::kBool) return folding::FoldBoolRows<Fold::kMax>;
  return folding::Choose<folding::RowFold>(fold, lane);
}

FoldKernel ChooseColumnFold(Fold fold, Lane lane) {
  if (fold == Fold::kLength && lane == Lane::kF64) return FoldColumnsToLengths;
  return folding::Choose<folding::ColumnFold>(fold, lane);
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseRowFold);
HWY_EXPORT(ChooseColumnFold);

FoldKernel FindRowFold(Fold fold, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ChooseRowFold)(fold, lane);
}

FoldKernel FindColumnFold(Fold fold, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(ChooseColumnFold)(fold, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
