#include "phasor/runtime/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

Dims Permuted(DimSpan values, DimSpan order) {
  Dims permuted;
  for (const int64_t axis : order) permuted.push_back(values[axis]);
  return permuted;
}

// The strides that read an array of these sizes, stored with its axes in `order`.
Dims StridesInOrder(DimSpan dims, DimSpan order) {
  const Dims dense = DenseStrides(Permuted(dims, order));
  Dims strides(dims.size());
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = dense[i];
  return strides;
}

// A view's axes in the order in which they walk memory, unless that is the order they have. An axis
// of size 1 keeps its place, and a broadcast one follows the axis before it.
std::optional<Dims> MemoryOrder(const Primitive& value) {
  const auto* view = value.As<prim::View>();
  if (view == nullptr) return std::nullopt;
  Dims places;
  Dims keys(value.dims.size());
  for (int axis = 0; axis < std::ssize(keys); ++axis) {
    if (value.dims[axis] == 1) continue;
    keys[axis] = std::abs(view->strides[axis]);
    if (keys[axis] == 0) keys[axis] = places.empty() ? kMaxElements : keys[places.back()];
    places.push_back(axis);
  }
  const auto is_outer = [&](int64_t a, int64_t b) { return keys[a] > keys[b]; };
  if (places.empty() || std::is_sorted(places.begin(), places.end(), is_outer)) return std::nullopt;
  Dims sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(), is_outer);
  // While the innermost axis stays, rows are whole and there is nothing to gain.
  if (sorted.back() == places.back()) return std::nullopt;
  Dims order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

ValueId AddTransposed(Program& program, ValueId id, DimSpan order) {
  const Dims& dims = program[id].dims;
  return AddView(program, id, {0, Permuted(DenseStrides(dims), order)}, Permuted(dims, order));
}

// The different elements that a value holds.
int64_t DistinctElements(const Primitive& value) {
  const auto* view = value.As<prim::View>();
  int64_t count = 1;
  for (size_t axis = 0; axis < value.dims.size(); ++axis) {
    if (view == nullptr || view->strides[axis] != 0) count *= value.dims[axis];
  }
  return count;
}

// A view that does not compose with the one under it, as in upsampling, makes that one a copy. The
// copy can keep the order that its source has.
ValueId AddViewOfCopy(Program& program, const Primitive& primitive) {
  const ValueId source = primitive.operands[0];
  const prim::View& view = *primitive.As<prim::View>();
  const Dims& dims = program[source].dims;
  const std::optional<Dims> order = MemoryOrder(program[source]);
  if (order && !ComposeViews(primitive.dims, view, dims, *program[source].As<prim::View>()).walk) {
    const prim::View back{0, StridesInOrder(dims, *order)};
    if (const auto walk = ComposeViews(primitive.dims, view, dims, back).walk) {
      return AddView(program, AddTransposed(program, source, *order), *walk, primitive.dims);
    }
  }
  return AddView(program, source, view, primitive.dims);
}

ValueId AddInOrder(Program& program, Primitive primitive, DimSpan order) {
  const Dims dims = std::exchange(primitive.dims, Permuted(primitive.dims, order));
  for (ValueId& operand : primitive.operands) operand = AddTransposed(program, operand, order);
  if (auto* assemble = std::get_if<prim::Assemble>(&primitive.kind)) {
    for (Dims& origin : assemble->origins) origin = Permuted(origin, order);
  }
  return AddView(program, program.Add(std::move(primitive)), {0, StridesInOrder(dims, order)},
                 dims);
}

}  // namespace

Program SinkTransposes(Program program) {
  const auto is_conv = [](const Primitive& primitive) { return primitive.Is<prim::Conv>(); };
  if (std::none_of(program.primitives.begin(), program.primitives.end(), is_conv)) return program;
  std::vector<bool> follows_conv(program.size());
  return Rewrite(program, [&](Program& output, Primitive primitive, ValueId old_id) {
    follows_conv[old_id] = is_conv(primitive);
    if (!primitive.Is<prim::View>() && !primitive.Is<prim::Map>() &&
        !primitive.Is<prim::Reduce>() && !primitive.Is<prim::Assemble>()) {
      return output.Add(std::move(primitive));
    }
    // Of the operands that follow a Conv, the largest decides.
    const Primitive* leader = nullptr;
    for (size_t i = 0; i < primitive.operands.size(); ++i) {
      const Primitive& operand = output[primitive.operands[i]];
      if (follows_conv[program[old_id].operands[i]] &&
          (leader == nullptr || DistinctElements(operand) > DistinctElements(*leader))) {
        leader = &operand;
      }
    }
    if (leader == nullptr) return output.Add(std::move(primitive));
    follows_conv[old_id] = true;
    if (primitive.Is<prim::View>()) return AddViewOfCopy(output, primitive);
    const std::optional<Dims> order = MemoryOrder(*leader);
    return order ? AddInOrder(output, std::move(primitive), *order)
                 : output.Add(std::move(primitive));
  });
}

}  // namespace phasor
