#include "phasor/runtime/map_stage.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "phasor/runtime/bind_strips.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

// Two vectors of floats, and two whole cache lines.
constexpr int64_t kGrain = 32;
// What a transcendental function costs, in multiplications.
constexpr double kCostlyFlops = 16;

// Shorter pieces are better copied side by side, and then mapped as whole vectors.
constexpr int64_t kShortestRun = 64;

void Narrow(Stage& stage, int axis, int64_t first, int64_t count) {
  stage.extents[axis] = count;
  for (Access& read : stage.reads) read.offset += first * read.strides[axis];
  stage.writes[0].offset += first * stage.writes[0].strides[axis];
}

std::vector<int> AllAxes(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Stage Describe(const Program& program, ValueId id) {
  const Primitive& primitive = program[id];
  Stage stage;
  absl::InlinedVector<int, 6> free_axes;
  for (int axis = 0; axis < std::ssize(primitive.dims); ++axis) {
    if (primitive.dims[axis] == 1) continue;
    free_axes.push_back(axis);
    stage.extents.push_back(primitive.dims[axis]);
  }
  Access write = WholeValue(program, id, free_axes);
  write.strides.resize(free_axes.size());
  write.inner.clear();
  stage.reads = {
      primitive.Is<prim::Reduce>() ? WholeValue(program, primitive.operands[0], free_axes) : write};
  stage.writes = {std::move(write)};
  return stage;
}

int64_t Grain(const Program& program, const Stage& stage, int axis) {
  const auto grain = [&](const Access& access) -> int64_t {
    // A fold over rows is also not cut into narrow groups of columns.
    const int64_t step = std::abs(access.strides[axis]);
    const auto is_row_step = [&](int64_t stride) { return std::abs(stride) > step; };
    const bool is_narrow =
        step > 0 && step < kGrain &&
        std::any_of(access.strides.begin() + stage.num_free(), access.strides.end(), is_row_step);
    if (step != 1 && !is_narrow) return 1;
    return IsComplex(program[access.value].dtype) ? kGrain / 2 : kGrain;
  };
  const bool folds = !stage.reads[0].inner.empty();
  return std::max(grain(stage.reads[LeadingRead(stage, stage.extents)]),
                  folds ? 1 : grain(stage.writes[0]));
}

double Flops(const Program& program, const Stage& stage) {
  double each = program[stage.value].Is<prim::Reduce>() ? 1 : 0;
  for (const Term& term : stage.terms) {
    if (term.read >= 0) continue;
    const Primitive& map = program[term.value];
    each += (InfoOf(map.As<prim::Map>()->opcode).cheap ? 1 : kCostlyFlops) *
            (IsComplex(map.dtype) ? 2 : 1);
  }
  return each * static_cast<double>(NumElements(stage.extents) * NumElements(stage.reads[0].inner));
}

}  // namespace

const StageKind kMapStage = {
    .describe = Describe, .grain = Grain, .flops = Flops, .bind = BindStrips, .takes_planes = true};

Stage DescribePiece(const Program& program, ValueId assemble, size_t piece) {
  const Primitive& whole = program[assemble];
  const ValueId source = whole.operands[piece];
  const std::vector<int> axes = AllAxes(whole.dims.size());
  Access write = WholeValue(program, assemble, axes);
  const Dims& origin = whole.As<prim::Assemble>()->origins[piece];
  write.offset =
      std::inner_product(origin.begin(), origin.end(), write.strides.begin(), int64_t{0});
  return {.extents = program[source].dims,
          .reads = {WholeValue(program, source, axes)},
          .writes = {write}};
}

std::vector<Stage> CutAlongPieces(const Program& program, const Stage& stage, int read) {
  const Access& access = stage.reads[read];
  const Primitive& whole = program[access.value];
  const auto box = BoundingBox(stage.SizesOf(access), {access.offset, access.strides}, whole.dims);
  if (!box) return {};
  const Dims dense = DenseStrides(whole.dims);
  std::vector<Stage> parts;
  int64_t longest_run = 0;
  for (size_t piece = 0; piece < whole.operands.size(); ++piece) {
    const Dims& dims = program[whole.operands[piece]].dims;
    const Dims& origin = whole.As<prim::Assemble>()->origins[piece];
    Stage part = stage;
    int64_t run = whole.num_elements();
    for (size_t axis = 0; axis < dims.size() && run > 0; ++axis) {
      const int64_t size = box->high[axis] + 1 - box->low[axis];
      const int64_t first = std::max(origin[axis], box->low[axis]);
      const int64_t count = std::min(origin[axis] + dims[axis], box->high[axis] + 1) - first;
      if (count == size) continue;
      run = count * dense[axis];
      if (count <= 0) break;
      const int own = stage.FindAxis(access, size, dense[axis]);
      // Single elements of the result's rows would be written one at a time.
      if (own < 0 || (count == 1 && access.inner.empty() && stage.writes[0].strides[own] == 1))
        return {};
      Narrow(part, own, first - box->low[axis], count);
    }
    if (run <= 0) continue;
    longest_run = std::max(longest_run, run);
    Access& inside = part.reads[read];
    const auto walk = ComposeViews(part.SizesOf(inside), {inside.offset, inside.strides},
                                   whole.dims, ViewOfPiece(dims, origin))
                          .walk;
    if (!walk) return {};
    inside = {whole.operands[piece], walk->offset, walk->strides, inside.inner};
    parts.push_back(std::move(part));
  }
  if (longest_run < kShortestRun) parts.clear();
  return parts;
}

void SplitFoldedAxis(Stage& stage, int axis, int64_t size) {
  const int place = stage.num_free() + axis;
  for (Access& read : stage.reads) {
    read.inner[axis] /= size;
    read.inner.insert(read.inner.begin() + axis + 1, size);
    read.strides.insert(read.strides.begin() + place, read.strides[place] * size);
  }
}

size_t LeadingRead(const Stage& stage, DimSpan extents) {
  // A fold spends its time along the folded axes, so a read that stands still there never leads.
  const auto weight = [&](const Access& read) {
    const bool moves = std::any_of(read.strides.begin() + stage.num_free(), read.strides.end(),
                                   [](int64_t stride) { return stride != 0; });
    return std::pair(moves, ElementsTouched(read, extents));
  };
  const auto fewer = [&](const Access& a, const Access& b) { return weight(a) < weight(b); };
  return std::max_element(stage.reads.begin(), stage.reads.end(), fewer) - stage.reads.begin();
}

}  // namespace phasor
