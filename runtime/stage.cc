#include "phasor/runtime/stage.h"

#include <algorithm>

namespace phasor {

Dims Stage::SizesOf(const Access& access) const {
  Dims sizes = extents;
  sizes.insert(sizes.end(), access.inner.begin(), access.inner.end());
  return sizes;
}

int Stage::FindAxis(const Access& access, int64_t extent, int64_t stride) const {
  int axis = num_free() - 1;
  while (axis >= 0 && (extents[axis] != extent || access.strides[axis] != stride)) --axis;
  return axis;
}

void Stage::SplitAxis(int axis, int64_t size) {
  extents[axis] /= size;
  extents.insert(extents.begin() + axis + 1, size);
  const auto split = [&](Access& access) {
    access.strides.insert(access.strides.begin() + axis, access.strides[axis] * size);
  };
  for (Access& read : reads) split(read);
  for (Access& write : writes) split(write);
}

Access WholeValue(const Program& program, ValueId id, absl::Span<const int> axis_map) {
  const Dims& dims = program[id].dims;
  const Dims dense = DenseStrides(dims);
  Access access{.value = id};
  for (const int axis : axis_map) access.strides.push_back(axis == kNoAxis ? 0 : dense[axis]);
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (std::count(axis_map.begin(), axis_map.end(), axis) > 0) continue;
    access.strides.push_back(dense[axis]);
    access.inner.push_back(dims[axis]);
  }
  return access;
}

Stage UntiledStage(const Program& program, ValueId id) {
  Stage stage{.writes = {WholeValue(program, id, {})}};
  for (const ValueId operand : program[id].operands) {
    stage.reads.push_back(WholeValue(program, operand, {}));
  }
  return stage;
}

bool HasDenseInnerAxes(const Stage& stage, int /*read*/, const Access& access) {
  return IsDense(access.inner, DimSpan(access.strides).subspan(stage.num_free()));
}

bool OwnsDigit(const Stage& stage, const Access& access, int axis) {
  const int64_t stride = access.strides[axis];
  if (stride <= 0) return false;
  const int64_t period = stride * stage.extents[axis];
  int64_t low = access.offset % period;
  int64_t high = low;
  for (int other = 0; other < std::ssize(access.strides); ++other) {
    const int64_t step = access.strides[other];
    if (other == axis || step % period == 0) continue;
    const int64_t size =
        other < stage.num_free() ? stage.extents[other] : access.inner[other - stage.num_free()];
    (step < 0 ? low : high) += step * (size - 1);
  }
  return low >= 0 && high < stride;
}

int64_t ElementsTouched(const Access& access, DimSpan extents) {
  int64_t count = 1;
  for (size_t axis = 0; axis < access.strides.size(); ++axis) {
    if (access.strides[axis] == 0) continue;
    count *= axis < extents.size() ? extents[axis] : access.inner[axis - extents.size()];
  }
  return count;
}

}  // namespace phasor
