#include "phasor/ops/array_lowerings.h"

#include <algorithm>
#include <cmath>
#include <numbers>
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

Dims Splice(DimSpan dims, int axis, int count, DimSpan sizes) {
  const int rank = static_cast<int>(dims.size());
  Dims spliced(dims.begin(), dims.begin() + std::clamp(axis, 0, rank));
  spliced.insert(spliced.end(), sizes.begin(), sizes.end());
  spliced.insert(spliced.end(), dims.begin() + std::clamp(axis + count, 0, rank), dims.end());
  return spliced;
}

Value Along(Value line, int axis, int rank) {
  return ir::Reshape(line, Splice(Dims(rank, 1), axis, 1, {line.num_elements()}));
}

Value AsInt64(Value value, std::string_view name) {
  if (!IsInteger(value.dtype())) {
    return value.builder().Fail("", name, " must be integers, not ", value.dtype(), "; use Cast");
  }
  if (value.dtype() == DType::kUInt64) value = ir::Min(value, INT64_MAX);
  return ir::Cast(value, DType::kInt64);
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

Value RealScalar(Lowering& op, int operand, std::string_view name, double omitted) {
  if (!op.has(operand)) return op.builder().Scalar(DType::kFloat64, omitted);
  const Value value = op.operand(operand);
  if (value.num_elements() != 1 || IsComplex(value.dtype())) {
    return op.Fail(name, " must be one real number");
  }
  return ir::Cast(ir::Reshape(value, {}), DType::kFloat64);
}

Value FinishTable(Lowering& op, Value table) {
  const DType dtype = op.attr<DType>("dtype");
  return IsFloat(dtype) ? ir::Cast(table, dtype) : op.Fail("dtype must be a float, not ", dtype);
}

TensorTypes InferList(Inference& op) {
  return TensorType{op.attr<DType>("dtype"), {KnownSize(op, 0)}};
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

Value Transform(Value x, prim::Fft::Kind kind, DimSpan axes, DimSpan lengths, double scale) {
  using Fft = prim::Fft;
  const bool inverse = kind == Fft::kInverse || kind == Fft::kComplexToReal;
  const bool is_real = kind == Fft::kRealToComplex || kind == Fft::kComplexToReal;
  const int64_t real_place = is_real ? std::ssize(axes) - 1 : -1;

  // Cropping comes first and padding last, so that no line of waste or of zeros is transformed.
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t used = inverse && i == real_place ? lengths[i] / 2 + 1 : lengths[i];
    if (used < x.dim(axis)) x = ir::Resize(x, axis, used);
  }
  // An inverse transform undoes the axes in the opposite order. A product of spectra then lies
  // between two transforms along one axis, which fuse, and signals are read and written by rows.
  // A complex volume is faster with its planes first, which leaves the long steps to work in place.
  const bool last_axis_first = !inverse || (!is_real && axes.size() > 2);
  Dims order = Counting(std::ssize(axes) - (is_real ? 1 : 0));
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return last_axis_first ? axes[a] > axes[b] : axes[a] < axes[b];
  });
  if (is_real) order.insert(inverse ? order.end() : order.begin(), real_place);
  const Fft::Kind complex_kind = inverse ? Fft::kInverse : Fft::kForward;
  for (const int64_t i : order) {
    x = ir::Fft(x,
                {.kind = i == real_place ? kind : complex_kind,
                 .axis = static_cast<int>(axes[i]),
                 .scale = i == order.back() ? scale : 1},
                lengths[i]);
  }
  return x;
}

double NormScale(Lowering& op, bool inverse, double points) {
  enum Norm : uint8_t { kBackward, kOrtho, kForward };
  const int norm = op.Choice("norm", {"backward", "ortho", "forward"});
  if (norm == kOrtho) return 1 / std::sqrt(points);
  return norm == (inverse ? kBackward : kForward) ? 1 / points : 1;
}

Value CosineSum(ir::Builder& builder, int64_t length, int64_t period,
                absl::Span<const double> weights) {
  if (length == 1) return builder.Fill(DType::kFloat64, {1}, 1);
  const Value angle =
      builder.Iota(DType::kFloat64, length) * (2 * std::numbers::pi / static_cast<double>(period));
  Value sum = builder.Scalar(DType::kFloat64, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) {
    sum = sum + ir::Map(Opcode::kCos, angle * k) * weights[k];
  }
  return sum;
}

Dims KnownInts(const Inference& op, int operand) {
  const std::optional<Dims> values = op.Ints(operand);
  return values ? *values : Dims();
}

TensorShape ShapeNamedBy(const Inference& op, int operand) {
  if (std::optional<Dims> dims = op.Ints(operand)) return *std::move(dims);
  return AnyOfRank(op.shape(operand).num_elements());
}

TensorShape AnyOfRank(int64_t rank) {
  if (rank < 0 || rank > kMaxRank) return TensorShape::Unknown();
  return TensorShape::OfRank(static_cast<int>(rank));
}

std::optional<Dims> KnownAxes(const Inference& op, int operand, int rank) {
  const std::optional<Dims> given = op.Ints(operand);
  if (!given || rank < 0) return std::nullopt;
  Dims axes;
  for (int64_t axis : *given) {
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank || std::count(axes.begin(), axes.end(), axis) > 0) {
      return std::nullopt;
    }
    axes.push_back(axis);
  }
  return axes;
}

std::optional<int> KnownAxis(const Inference& op, int operand, int rank, int64_t omitted) {
  if (!op.has(operand)) {
    if (omitted < -rank || omitted >= rank) return std::nullopt;
    return static_cast<int>(omitted < 0 ? omitted + rank : omitted);
  }
  const std::optional<Dims> axes = KnownAxes(op, operand, rank);
  if (!axes || axes->size() != 1) return std::nullopt;
  return static_cast<int>(axes->front());
}

int64_t KnownSize(const Inference& op, int operand) {
  const Dims values = KnownInts(op, operand);
  const bool is_size = values.size() == 1 && values[0] >= 0 && values[0] <= kMaxElements;
  return is_size ? values[0] : kUnknownSize;
}

}  // namespace phasor::ops
