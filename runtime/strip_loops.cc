#include "phasor/runtime/strip_loops.h"

#include <algorithm>
#include <cstdlib>

#include "phasor/runtime/map_stage.h"

namespace phasor {
namespace {

// Copy kernels have shuffles for steps up to this. Past it, they do better by transposing.
constexpr int64_t kLongestShuffledStep = 4;
// The side of a transposed block: whole vectors and whole cache lines.
constexpr int64_t kTransposedSide = 32;
// A row this long is better a strip of its own than copied to lie next to others.
constexpr int64_t kLongRow = 96;
// Strips smaller than this are mostly overhead.
constexpr int64_t kFewElements = 64;

std::vector<LoopAxis> AxesOf(const Binding& binding) {
  const size_t num_free = binding.extents.size();
  const Dims& inner = binding.operands[0].inner;
  std::vector<LoopAxis> axes;
  for (size_t i = 0; i < num_free + inner.size(); ++i) {
    const int64_t size = i < num_free ? binding.extents[i] : inner[i - num_free];
    if (size == 1) continue;
    LoopAxis& axis = axes.emplace_back(LoopAxis{size});
    for (const Operand& operand : binding.operands) {
      axis.strides.push_back(i < operand.strides.size() ? operand.strides[i] : 0);
    }
  }
  // A fold follows the order of what it reads, and anything else that of what it writes.
  const size_t leader =
      inner.empty() ? binding.operands.size() - 1 : LeadingRead(binding.stage, binding.extents);
  const auto reach = [&](const LoopAxis& axis) {
    return axis.strides[leader] == 0 ? INT64_MAX : std::abs(axis.strides[leader]);
  };
  for (auto next = axes.begin(); next != axes.end(); ++next) {  // stable, without allocating
    const auto further = [&](const LoopAxis& a, const LoopAxis& b) { return reach(a) > reach(b); };
    std::rotate(std::upper_bound(axes.begin(), next, *next, further), next, next + 1);
  }
  return MergeAxes(std::move(axes));
}

// Moves the innermost axis that is `wanted` to the end.
template <typename Predicate>
bool Promote(std::vector<LoopAxis>& axes, Predicate wanted) {
  const auto found = std::find_if(axes.rbegin(), axes.rend(), wanted);
  if (found == axes.rend()) return false;
  std::rotate(found.base() - 1, found.base(), axes.end());
  return true;
}

}  // namespace

StripLoops::StripLoops(const Binding& binding) : outer(AxesOf(binding)) {
  const size_t num_operands = binding.operands.size();
  const bool folds = std::any_of(outer.begin(), outer.end(), IsFolded);
  // A fold kernel either folds along its rows, or folds them into adjacent totals.
  if (folds) {
    Promote(outer, [](const LoopAxis& axis) { return IsFolded(axis) || axis.strides.back() == 1; });
  }
  columns = TakeLast(outer, num_operands);

  if (folds && !IsFolded(columns)) {
    Promote(outer, IsFolded);
  } else {
    transposes = Promote(outer, [&](const LoopAxis& axis) {
      for (size_t i = 0; i < num_operands; ++i) {
        if (axis.strides[i] == 1 && std::abs(columns.strides[i]) > kLongestShuffledStep)
          return true;
      }
      return false;
    });
    if (!transposes) {
      Promote(outer,
              [&](const LoopAxis& axis) { return axis.size * columns.size >= kFewElements; });
    }
  }
  rows = TakeLast(outer, num_operands);
}

void StripLoops::SetStripSize(int64_t elements) {
  if (transposes) elements = std::max(elements, kTransposedSide * kTransposedSide);
  const int64_t widest = transposes ? elements / std::min(rows.size, kTransposedSide) : elements;
  // A row that is a little too long is better whole than with a short remainder.
  strip_columns = columns.size < 2 * widest ? columns.size : widest / 16 * 16;
  // Many short rows are taken in whole vectors of rows.
  const int64_t fitting = elements / strip_columns;
  strip_rows = std::clamp<int64_t>(fitting > 64 ? fitting / 16 * 16 : fitting, 1, rows.size);
  if (transposes || columns.size < kLongRow || elements == kMaxElements) return;
  for (size_t i = 0; i < rows.strides.size(); ++i) {
    if (rows.strides[i] != 0 && rows.strides[i] != columns.size * columns.strides[i])
      strip_rows = 1;
  }
}

bool StripLoops::IsUniform(size_t operand) const {
  return columns.strides[operand] == 0 && (strip_rows == 1 || rows.strides[operand] == 0);
}

bool StripLoops::IsDense(size_t operand) const {
  return (strip_columns == 1 || columns.strides[operand] == 1) &&
         (strip_rows == 1 ||
          (rows.strides[operand] == strip_columns && strip_columns == columns.size));
}

}  // namespace phasor
