// Fold::kLength. Squares are summed as they are, and only lines whose sums near an end of the range
// are read again.

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "phasor/kernels/fold.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fold_length.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr ptrdiff_t kBatch = 1024;
// Beside this, the squares that underflowed are lost in rounding.
constexpr double kLeastPlainSum = 0x1p-900;

// The rows or the columns of a block.
struct Lines {
  ptrdiff_t count() const { return static_cast<ptrdiff_t>(are_rows ? block.rows : block.columns); }
  ptrdiff_t length() const { return static_cast<ptrdiff_t>(are_rows ? block.columns : block.rows); }
  const double* At(ptrdiff_t line, ptrdiff_t i) const {
    return static_cast<const double*>(block.values) +
           (are_rows ? line * block.values_row_step + i : i * block.values_row_step + line);
  }

  void FoldSome(Fold fold, ptrdiff_t first, size_t lines, double* totals) const {
    FoldBlock part = {At(first, 0), block.values_row_step, At(first, 0), block.values_row_step,
                      block.rows,   block.columns,         totals};
    (are_rows ? part.rows : part.columns) = lines;
    (are_rows ? FindRowFold : FindColumnFold)(fold, Lane::kF64)(part);
  }

  const FoldBlock& block;
  const bool are_rows;
};

// Replaces the lengths of at most a vector of lines, where their sums of squares are not plain.
// Most such lines are all zeros. For the others, a long double has the range.
HWY_NOINLINE void Redo(const Lines& lines, ptrdiff_t first, ptrdiff_t count, const double* before,
                       double* lengths) {
  double least[HWY_LANES(double)];
  double greatest[HWY_LANES(double)];
  lines.FoldSome(Fold::kMin, first, count, least);
  lines.FoldSome(Fold::kMax, first, count, greatest);
  for (ptrdiff_t line = 0; line < count; ++line) {
    if (lengths[line] * lengths[line] >= kLeastPlainSum && !std::isinf(lengths[line])) continue;
    lengths[line] = before[line];
    if (least[line] == 0 && greatest[line] == 0) continue;
    long double sum = static_cast<long double>(before[line]) * before[line];
    for (ptrdiff_t i = 0; i < lines.length(); ++i) {
      const long double value = *lines.At(first + line, i);
      sum += value * value;
    }
    lengths[line] = static_cast<double>(std::sqrt(sum));
  }
}

void FoldToLengths(const FoldBlock& block, bool along_rows) {
  const hn::ScalableTag<double> d;
  const auto lanes = static_cast<ptrdiff_t>(hn::Lanes(d));
  const Lines lines = {block, along_rows};
  const ptrdiff_t step = block.totals_step;
  HWY_ALIGN double sums[kBatch];
  for (ptrdiff_t first = 0; first < lines.count(); first += kBatch) {
    const ptrdiff_t count = std::min(kBatch, lines.count() - first);
    lines.FoldSome(Fold::kSumOfProducts, first, count, sums);
    for (ptrdiff_t i = 0; i < count; i += lanes) {
      const ptrdiff_t some = std::min(lanes, count - i);
      double* const totals = static_cast<double*>(block.totals) + (first + i) * step;
      const bool is_whole = some == lanes && step == 1;
      HWY_ALIGN double spare[HWY_LANES(double)] = {};
      for (ptrdiff_t k = 0; block.accumulate && !is_whole && k < some; ++k)
        spare[k] = totals[k * step];
      const auto before = hn::LoadU(d, block.accumulate && is_whole ? totals : spare);
      const auto sum =
          hn::MulAdd(before, before,
                     hn::IfThenElse(hn::FirstN(d, some), hn::Load(d, sums + i), hn::Set(d, 1)));
      double* const lengths = is_whole ? totals : sums + i;
      hn::StoreU(hn::Sqrt(sum), d, lengths);
      if (!hn::AllFalse(d, hn::Or(sum < hn::Set(d, kLeastPlainSum), hn::IsInf(sum)))) {
        hn::Store(before, d, spare);
        Redo(lines, first + i, some, spare, lengths);
      }
      for (ptrdiff_t k = 0; !is_whole && k < some; ++k) totals[k * step] = lengths[k];
    }
  }
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FoldToLengths);

void FoldRowsToLengths(const FoldBlock& block) { HWY_DYNAMIC_DISPATCH(FoldToLengths)(block, true); }

void FoldColumnsToLengths(const FoldBlock& block) {
  HWY_DYNAMIC_DISPATCH(FoldToLengths)(block, false);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
