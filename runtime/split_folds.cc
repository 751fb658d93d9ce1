#include "phasor/runtime/split_folds.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "phasor/runtime/map_stage.h"

namespace phasor {
namespace {

// A chunk is at least this much work, and at least this many additions into each total. Where the
// first decides, kernels spread the additions over the lanes of several vectors.
constexpr int64_t kChunkElements = 1 << 15;
constexpr int64_t kChunkSteps = 256;

int64_t ChunkLength(const Stage& stage, const Access& read) {
  int64_t shortest_folded_stride = kMaxElements;
  for (size_t i = 0; i < read.inner.size(); ++i) {
    const int64_t stride = std::abs(read.strides[stage.num_free() + i]);
    if (read.inner[i] > 1) shortest_folded_stride = std::min(shortest_folded_stride, stride);
  }
  int64_t totals_side_by_side = 1;
  for (int axis = 0; axis < stage.num_free(); ++axis) {
    const int64_t stride = std::abs(read.strides[axis]);
    if (stride < shortest_folded_stride || stride == 0) totals_side_by_side *= stage.extents[axis];
  }
  return std::max(kChunkElements / totals_side_by_side, kChunkSteps);
}

// A divisor near `wanted` if there is one, as a remainder needs a stage of its own.
int64_t PartSize(int64_t size, int64_t wanted) {
  for (int64_t part = wanted; 2 * part > wanted; --part) {
    if (size % part == 0) return part;
  }
  return wanted;
}

// Makes free axes of the first `count` folded ones, along which partial totals lie `strides` apart.
void FreeFoldedAxes(Stage& stage, DimSpan strides) {
  const Dims& inner = stage.reads[0].inner;
  stage.extents.insert(stage.extents.end(), inner.begin(), inner.begin() + strides.size());
  for (Access& read : stage.reads)
    read.inner.erase(read.inner.begin(), read.inner.begin() + strides.size());
  Access& write = stage.writes[0];
  write.strides.insert(write.strides.end(), strides.begin(), strides.end());
}

// Appends the stages that compute partial totals, and leaves in `stage` the fold of those.
bool SplitOnce(Program& program, Stage& stage, std::vector<Stage>& stages) {
  const Dims inner = stage.reads[0].inner;
  const int64_t length = ChunkLength(stage, stage.reads[LeadingRead(stage, stage.extents)]);
  if (NumElements(inner) <= 2 * length) return false;
  size_t axis = inner.size() - 1;
  int64_t within = 1;
  while (axis > 0 && within * inner[axis] <= length) within *= inner[axis--];
  const int64_t part = PartSize(inner[axis], std::min(length / within, inner[axis]));
  const int64_t whole_parts = inner[axis] / part;
  const int64_t rest = inner[axis] % part;

  const Primitive total = program[stage.writes[0].value];
  Dims dims(inner.begin(), inner.begin() + axis);
  dims.insert(dims.end(), {whole_parts + (rest > 0 ? 1 : 0), total.num_elements()});
  const Dims dense = DenseStrides(dims);
  const ValueId partials = program.Add({total.kind, total.dtype, dims, {}, total.origin});

  Stage head = stage;
  head.writes[0].value = partials;
  if (rest > 0) {
    Stage& tail = stages.emplace_back(head);
    for (Access& read : tail.reads) {
      read.offset += whole_parts * part * read.strides[tail.num_free() + axis];
      read.inner[axis] = rest;
    }
    tail.writes[0].offset += whole_parts * dense[axis];
    FreeFoldedAxes(tail, DimSpan(dense).first(axis));
    for (Access& read : head.reads) read.inner[axis] -= rest;
  }
  SplitFoldedAxis(head, static_cast<int>(axis), part);
  FreeFoldedAxes(head, DimSpan(dense).first(axis + 1));
  stages.push_back(std::move(head));

  Access read = stage.writes[0];
  read.value = partials;
  read.strides.push_back(total.num_elements());
  read.inner = {NumElements(dims) / total.num_elements()};
  stage.reads = {std::move(read)};
  stage.terms = {{.value = partials, .read = 0}};
  return true;
}

}  // namespace

std::vector<Stage> SplitLongFolds(Program& program, std::vector<Stage> stages) {
  std::vector<Stage> split;
  split.reserve(stages.size());
  for (Stage& stage : stages) {
    while (program[stage.value].Is<prim::Reduce>() && SplitOnce(program, stage, split)) {
    }
    split.push_back(std::move(stage));
  }
  return split;
}

}  // namespace phasor
