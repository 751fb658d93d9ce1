#include "phasor/runtime/views.h"

#include <cstdlib>
#include <utility>

namespace phasor {
namespace {

// The index of element `number` in an array of these sizes, negated for a negative number.
Dims Digits(int64_t number, DimSpan dims) {
  Dims digits(dims.size());
  for (size_t axis = dims.size(); number != 0 && axis-- > 0;) {
    digits[axis] = number % dims[axis];
    number /= dims[axis];
  }
  return digits;
}

int64_t Weighted(DimSpan digits, DimSpan strides) {
  int64_t sum = 0;
  for (size_t axis = 0; axis < digits.size(); ++axis) sum += digits[axis] * strides[axis];
  return sum;
}

}  // namespace

prim::View ViewOfPiece(DimSpan dims, DimSpan origin) {
  const Dims strides = DenseStrides(dims);
  return {-Weighted(origin, strides), strides};
}

std::optional<Box> BoundingBox(DimSpan sizes, const prim::View& walk, DimSpan dims) {
  Box box{Digits(walk.offset, dims)};
  box.high = box.low;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1 || walk.strides[axis] == 0) continue;
    const Dims step = Digits(walk.strides[axis], dims);
    for (size_t i = 0; i < dims.size(); ++i) {
      (step[i] < 0 ? box.low : box.high)[i] += step[i] * (sizes[axis] - 1);
      if (box.low[i] < 0 || box.high[i] >= dims[i]) return std::nullopt;
    }
  }
  return box;
}

Composition ComposeViews(DimSpan sizes, const prim::View& walk, DimSpan view_dims,
                         const prim::View& view) {
  // A walk may run freely across axes that the view itself walks as one.
  Dims dims;
  Dims strides;
  for (size_t axis = 0; axis < view_dims.size(); ++axis) {
    if (view_dims[axis] == 1) continue;
    if (!dims.empty() && strides.back() == view.strides[axis] * view_dims[axis]) {
      dims.back() *= view_dims[axis];
      strides.back() = view.strides[axis];
    } else {
      dims.push_back(view_dims[axis]);
      strides.push_back(view.strides[axis]);
    }
  }

  if (dims.size() == 1 || BoundingBox(sizes, walk, dims)) {
    prim::View composed{view.offset + Weighted(Digits(walk.offset, dims), strides)};
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      composed.strides.push_back(
          sizes[axis] == 1 ? 0 : Weighted(Digits(walk.strides[axis], dims), strides));
    }
    return {composed};
  }

  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const int64_t stride = std::abs(walk.strides[axis]);
    int64_t boundary = 1;
    for (size_t i = dims.size(); stride != 0 && i-- > 1;) {
      boundary *= dims[i];
      const int64_t steps = boundary / stride;
      if (boundary % stride == 0 && steps > 1 && steps < sizes[axis] && sizes[axis] % steps == 0) {
        return {.split_axis = axis, .split_size = steps};
      }
    }
  }
  return {};
}

ValueId AddView(Program& program, ValueId source, prim::View view, DimSpan dims) {
  while (const auto* inner = program[source].As<prim::View>()) {
    Composition composition = ComposeViews(dims, view, program[source].dims, *inner);
    if (!composition.walk) break;
    view = *std::move(composition.walk);
    source = program[source].operands[0];
  }
  if (dims == program[source].dims && IsDense(dims, view.strides)) return source;
  return program.Add(
      {std::move(view), program[source].dtype, dims, {source}, program[source].origin});
}

}  // namespace phasor
