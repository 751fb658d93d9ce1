#include "phasor/ops/array_lowerings.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace phasor::ops {
namespace {

using ir::Value;

// `count` elements, from `start` on, of `period` repeated without end in both directions.
Value Cycle(Value period, int axis, int64_t start, int64_t count) {
  const int64_t size = period.dim(axis);
  start = (start % size + size) % size;
  const int64_t repeats = (start + count + size - 1) / size;
  const Value once = ir::Reshape(period, Splice(period.dims(), axis, 0, {1}));
  const Value repeated = ir::BroadcastTo(once, Splice(period.dims(), axis, 0, {repeats}));
  return ir::Slice(ir::Reshape(repeated, Splice(period.dims(), axis, 1, {repeats * size})), axis,
                   start, count);
}

Value PadByMirror(Value x, int axis, int64_t before, int64_t after, bool repeats_edge) {
  const int64_t size = x.dim(axis);
  const int64_t skip = repeats_edge ? 0 : 1;
  if (std::max(before, after) <= size - skip) {
    return ir::Concat({ir::Slice(x, axis, before - 1 + skip, before, -1), x,
                       ir::Slice(x, axis, size - 1 - skip, after, -1)},
                      axis);
  }
  const Value way_back = ir::Slice(x, axis, size - 1 - skip, size - 2 * skip, -1);
  return Cycle(ir::Concat({x, way_back}, axis), axis, -before, before + size + after);
}

}  // namespace

Dims Counting(int64_t count, int64_t first) {
  Dims numbers(std::max<int64_t>(count, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Value Along(Value line, int axis, int rank) {
  return ir::Reshape(line, Splice(Dims(rank, 1), axis, 1, {line.num_elements()}));
}

bool IsFixed(Value value) {
  // Arithmetic on shapes is short, and the limit keeps lowering linear in the size of the graph.
  constexpr size_t kMostVisits = 256;
  if (value.id() < 0) return true;
  std::vector<ValueId> sources = {value.id()};
  for (size_t next = 0; next < sources.size(); ++next) {
    const Primitive& source = value.builder().program()[sources[next]];
    if (source.Is<prim::Parameter>() || source.Is<prim::RunCount>()) return false;
    for (const ValueId id : source.operands) {
      if (std::find(sources.begin(), sources.end(), id) == sources.end()) sources.push_back(id);
      if (sources.size() > kMostVisits) return false;
    }
  }
  return true;
}

Value PadAxis(Value x, int axis, int64_t before, int64_t after, PadMode mode) {
  const auto pad_with_zeros = [&](int64_t first, int64_t last) {
    const Dims none(x.rank());
    return ir::Pad(x, Splice(none, axis, 1, {first}), Splice(none, axis, 1, {last}));
  };
  if (mode == PadMode::kConstant || std::max(before, after) > kMaxElements) {
    return pad_with_zeros(before, after);
  }
  x = pad_with_zeros(std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  before = std::max<int64_t>(before, 0);
  after = std::max<int64_t>(after, 0);
  if (before + after == 0 || !x.builder().ok()) return x;
  const int64_t size = x.dim(axis);
  if (size == 0) return x.builder().Fail("an empty axis can be padded only with a constant");
  if (mode == PadMode::kEdge || size == 1) {
    const auto edge = [&](int64_t at, int64_t count) { return ir::Slice(x, axis, at, count, 0); };
    return ir::Concat({edge(0, before), x, edge(size - 1, after)}, axis);
  }
  if (mode != PadMode::kWrap) {
    return PadByMirror(x, axis, before, after, mode == PadMode::kSymmetric);
  }
  if (std::max(before, after) > size) return Cycle(x, axis, -before, before + size + after);
  return ir::Concat({ir::Slice(x, axis, size - before, before), x, ir::Slice(x, axis, 0, after)},
                    axis);
}

}  // namespace phasor::ops
