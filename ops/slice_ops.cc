#include "phasor/ops/slice_ops.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

// Each part is a result of the node, so a damaged file could otherwise ask for any amount of
// memory.
constexpr int64_t kMostParts = 1 << 16;

Values LowerSlice(Lowering& op) {
  Value x = op.operand(0);
  const Dims sizes = op.Ints(2);
  const int rank = x.rank();
  if (op.operand(1).num_elements() != rank || std::ssize(sizes) != rank) {
    return op.Fail("begin and size need one entry for each axis");
  }
  if (IsFixed(op.operand(1)) || std::count(sizes.begin(), sizes.end(), -1) > 0) {
    const Dims begin = op.Ints(1);
    for (int axis = 0; op.ok() && axis < rank; ++axis) {
      if (begin[axis] < 0 || begin[axis] > x.dim(axis)) {
        return op.Fail("a slice from ", begin[axis], " does not fit axis ", axis);
      }
      const int64_t size = sizes[axis] == -1 ? x.dim(axis) - begin[axis] : sizes[axis];
      x = ir::Slice(x, axis, begin[axis], size);
    }
    return x;
  }
  const Value begin = ir::Reshape(AsInt64(op.operand(1), "begin"), {rank});
  for (int axis = 0; op.ok() && axis < rank; ++axis) {
    if (sizes[axis] < 0) return op.Fail("a slice cannot have size ", sizes[axis]);
    const Value start = ir::Slice(begin, 0, axis, 1);
    const int64_t room = x.dim(axis) - sizes[axis];
    ir::Check((start >= 0) & (start <= room), absl::StrCat("the slice does not fit axis ", axis));
    if (room == 0) continue;
    const Value inside = ir::Max(ir::Min(start, room), 0);
    x = ir::Gather(x, op.builder().Iota(DType::kInt64, sizes[axis]) + inside, axis);
  }
  return x;
}

TensorTypes InferSlice(Inference& op) {
  const TensorShape sizes = ShapeNamedBy(op, 2);
  if (!sizes.has_rank()) return TensorType{op.dtype(0), AnyOfRank(op.shape(0).rank())};
  Dims dims = sizes.dims();
  const Dims begin = KnownInts(op, 1);
  const bool is_known = op.Ints(2) && begin.size() == dims.size();
  for (int axis = 0; is_known && axis < sizes.rank(); ++axis) {
    const int64_t size = op.shape(0).dim(axis);
    if (dims[axis] == -1 && begin[axis] >= 0 && begin[axis] <= size)
      dims[axis] = size - begin[axis];
  }
  return TensorType{op.dtype(0), dims};
}

// One entry of a NumPy subscript. The default is a bare colon.
struct Subscript {
  enum Kind : uint8_t { kRange, kIndex, kNewAxis };

  // The first index and the number of them, in an axis of `size`. The step must not be 0.
  std::pair<int64_t, int64_t> Clamped(int64_t size) const {
    const int64_t lowest = step > 0 ? 0 : -1;
    const auto clamp = [&](int64_t bound) {
      return std::clamp(bound < 0 ? bound + size : bound, lowest, lowest + size);
    };
    const int64_t first = clamp(begin.value_or(step > 0 ? 0 : INT64_MAX));
    const int64_t span = clamp(end.value_or(step > 0 ? INT64_MAX : INT64_MIN)) - first;
    if (span == 0 || (span > 0) != (step > 0)) return {0, 0};
    return {first, (span + (step > 0 ? -1 : 1)) / step + 1};
  }

  Kind kind = kRange;
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  int64_t step = 1;
  bool known = true;  // false in a shape rule, if a run decides the bounds
};

// One for each axis of the input, and one for each new axis.
using Subscripts = std::vector<Subscript>;

// The entries of a slice's operands. In a shape rule, those that are not literals are missing.
struct Bounds {
  Subscript At(int64_t i, bool open_begin = false, bool open_end = false) const {
    Subscript subscript;
    if (begin && !open_begin) subscript.begin = (*begin)[i];
    if (end && !open_end) subscript.end = (*end)[i];
    if (steps && !steps->empty()) subscript.step = (*steps)[i];
    subscript.known = (begin || open_begin) && (end || open_end) && steps;
    return subscript;
  }

  absl::Status Check() const {
    if ((begin && std::ssize(*begin) != count) || (end && std::ssize(*end) != count) ||
        (steps && !steps->empty() && std::ssize(*steps) != count) || count > kMaxRank) {
      return absl::InvalidArgumentError("begin, end and strides need one entry for each axis cut");
    }
    return absl::OkStatus();
  }

  int64_t count;
  std::optional<Dims> begin;
  std::optional<Dims> end;
  std::optional<Dims> steps;  // empty for all ones
};

absl::StatusOr<Subscripts> MaskedSubscripts(const Attributes& masks, const Bounds& bounds,
                                            int rank) {
  if (absl::Status status = bounds.Check(); !status.ok()) return status;
  const auto is_set = [&](std::string_view mask, int64_t i) {
    return (static_cast<uint64_t>(masks.Get<int64_t>(mask)) >> i & 1) != 0;
  };
  Subscripts subscripts;
  std::optional<int64_t> ellipsis;
  int64_t unnamed_axes = rank;
  for (int64_t i = 0; i < bounds.count; ++i) {
    if (is_set("ellipsis_mask", i)) {
      if (ellipsis) return absl::InvalidArgumentError("a slice can have only one ellipsis");
      ellipsis = i;
    } else if (is_set("new_axis_mask", i)) {
      subscripts.push_back({.kind = Subscript::kNewAxis});
    } else {
      --unnamed_axes;
      subscripts.push_back(is_set("shrink_axis_mask", i)
                               ? Subscript{.kind = Subscript::kIndex, .begin = bounds.At(i).begin}
                               : bounds.At(i, is_set("begin_mask", i), is_set("end_mask", i)));
    }
  }
  if (unnamed_axes < 0) return absl::InvalidArgumentError("the slice names too many axes");
  subscripts.insert(subscripts.begin() + ellipsis.value_or(bounds.count), unnamed_axes, {});
  return subscripts;
}

// `axes` are in range. If there are none, the bounds apply to the first axes.
absl::StatusOr<Subscripts> SubscriptsOnAxes(Dims axes, const Bounds& bounds, int rank) {
  if (absl::Status status = bounds.Check(); !status.ok()) return status;
  if (axes.empty()) axes = Counting(std::min<int64_t>(bounds.count, rank));
  if (std::ssize(axes) != bounds.count) {
    return absl::InvalidArgumentError("begin and end need one entry for each axis cut");
  }
  Subscripts subscripts(rank);
  for (int64_t i = 0; i < bounds.count; ++i) subscripts[axes[i]] = bounds.At(i);
  return subscripts;
}

Value Subscripted(Lowering& op, const absl::StatusOr<Subscripts>& subscripts) {
  if (!subscripts.ok() || !op.ok()) return op.builder().Fail(subscripts.status());
  Value x = op.operand(0);
  Dims dims;
  int axis = 0;
  for (const Subscript& subscript : *subscripts) {
    const int64_t size = x.dim(axis);
    if (subscript.kind == Subscript::kNewAxis) {
      dims.push_back(1);
    } else if (subscript.kind == Subscript::kIndex) {
      const int64_t index = subscript.begin.value_or(0);
      if (index < -size || index >= size) {
        return op.Fail("index ", index, " is out of range for an axis of ", size);
      }
      x = ir::Slice(x, axis++, index < 0 ? index + size : index, 1);
    } else {
      if (subscript.step == 0) return op.Fail("a stride cannot be 0");
      const auto [first, count] = subscript.Clamped(size);
      x = ir::Slice(x, axis++, first, count, subscript.step);
      dims.push_back(count);
    }
  }
  return ir::Reshape(x, dims);
}

TensorType SubscriptedType(Inference& op, const absl::StatusOr<Subscripts>& subscripts) {
  if (!subscripts.ok()) return op.Fail(subscripts.status().message());
  Dims dims;
  int axis = 0;
  for (const Subscript& subscript : *subscripts) {
    if (subscript.kind == Subscript::kNewAxis) {
      dims.push_back(1);
      continue;
    }
    const int64_t size = op.shape(0).dim(axis++);
    if (subscript.kind == Subscript::kIndex) continue;
    const bool known = subscript.known && subscript.step != 0 && size != kUnknownSize;
    dims.push_back(known ? subscript.Clamped(size).second : kUnknownSize);
  }
  return {op.dtype(0), dims};
}

Bounds BoundsOf(Lowering& op, int strides) {
  return {op.operand(1).num_elements(), op.Ints(1), op.Ints(2), op.Ints(strides)};
}

Bounds BoundsOf(Inference& op, int strides) {
  return {op.shape(1).num_elements(), op.Ints(1), op.Ints(2), op.Ints(strides)};
}

Values LowerStridedSlice(Lowering& op) {
  return Subscripted(op,
                     MaskedSubscripts(op.node().attributes, BoundsOf(op, 3), op.operand(0).rank()));
}

TensorTypes InferStridedSlice(Inference& op) {
  const Bounds bounds = BoundsOf(op, 3);
  if (!op.shape(0).has_rank() || bounds.count == kUnknownSize) return TensorType{op.dtype(0)};
  return SubscriptedType(op, MaskedSubscripts(op.node().attributes, bounds, op.shape(0).rank()));
}

Values LowerSliceAxes(Lowering& op) {
  const int rank = op.operand(0).rank();
  const Dims axes = op.Axes(op.Ints(3), rank);
  return Subscripted(op, SubscriptsOnAxes(axes, BoundsOf(op, 4), rank));
}

TensorTypes InferSliceAxes(Inference& op) {
  const int rank = op.shape(0).rank();
  const std::optional<Dims> axes = KnownAxes(op, 3, rank);
  const Bounds bounds = BoundsOf(op, 4);
  if (!axes || bounds.count == kUnknownSize) return TensorType{op.dtype(0), AnyOfRank(rank)};
  return SubscriptedType(op, SubscriptsOnAxes(*axes, bounds, rank));
}

Values LowerReverse(Lowering& op) {
  Value x = op.operand(0);
  for (const int64_t axis : op.Axes(op.Ints(1), x.rank())) {
    x = ir::Reverse(x, static_cast<int>(axis));
  }
  return x;
}

// The number of parts that an attribute asks for, or 0 after an error.
template <typename Context>
int64_t NumParts(Context& op, std::string_view name) {
  const int64_t count = op.template attr<int64_t>(name);
  if (count >= 1 && count <= kMostParts) return count;
  op.Fail(name, " must be from 1 to ", kMostParts, ", not ", count);
  return 0;
}

// Nothing if an axis of `size` cannot be split so.
std::optional<Dims> EqualSizes(int64_t size, int64_t count, bool uneven) {
  if (count == 0 || size < 0 || (size % count != 0 && !uneven)) return std::nullopt;
  const int64_t each = (size + count - 1) / count;
  Dims sizes(count);
  for (int64_t i = 0; i < count; ++i) sizes[i] = std::clamp<int64_t>(size - i * each, 0, each);
  return sizes;
}

// `sizes` with its -1 worked out, if they add up to `size`.
std::optional<Dims> CompletedSizes(int64_t size, Dims sizes) {
  int64_t* rest = nullptr;
  for (int64_t& part : sizes) {
    if (part == -1 && rest == nullptr) {
      rest = &part;
    } else if (part < 0 || part > size) {
      return std::nullopt;
    } else {
      size -= part;
    }
  }
  if (rest != nullptr) *rest = std::exchange(size, 0);
  return size == 0 ? std::optional(sizes) : std::nullopt;
}

Values Parts(Value x, int axis, DimSpan sizes) {
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(ir::Slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

TensorTypes PartTypes(const TensorType& whole, std::optional<int> axis, DimSpan sizes) {
  TensorTypes types;
  for (const int64_t size : sizes) {
    types.push_back({whole.dtype, axis ? Splice(whole.shape.dims(), *axis, 1, {size})
                                       : AnyOfRank(whole.shape.rank())});
  }
  return types;
}

Values LowerSplit(Lowering& op) {
  const Value x = op.operand(1);
  const int axis = op.Axis(op.Int(0), x.rank());
  const int64_t count = NumParts(op, "num_split");
  const std::optional<Dims> sizes = EqualSizes(x.dim(axis), count, op.attr<bool>("uneven"));
  if (!sizes) return op.Fail("an axis of ", x.dim(axis), " has no ", count, " equal parts");
  return Parts(x, axis, *sizes);
}

TensorTypes InferSplit(Inference& op) {
  const std::optional<int> axis = KnownAxis(op, 0, op.shape(1).rank());
  const int64_t count = NumParts(op, "num_split");
  const std::optional<Dims> sizes =
      EqualSizes(axis ? op.shape(1).dim(*axis) : kUnknownSize, count, op.attr<bool>("uneven"));
  return PartTypes(op.type(1), axis, sizes.value_or(Dims(count, kUnknownSize)));
}

Values LowerSplitV(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = op.Axis(op.Int(2), x.rank());
  const int64_t count = NumParts(op, "num_split");
  const std::optional<Dims> sizes = CompletedSizes(x.dim(axis), op.Ints(1));
  if (!sizes || std::ssize(*sizes) != count) {
    return op.Fail("size_splits must be ", count, " sizes that add up to ", x.dim(axis));
  }
  return Parts(x, axis, *sizes);
}

TensorTypes InferSplitV(Inference& op) {
  const std::optional<int> axis = KnownAxis(op, 2, op.shape(0).rank());
  const int64_t count = NumParts(op, "num_split");
  Dims sizes = KnownInts(op, 1);
  if (std::ssize(sizes) != count) return PartTypes(op.type(0), axis, Dims(count, kUnknownSize));
  if (axis) sizes = CompletedSizes(op.shape(0).dim(*axis), sizes).value_or(sizes);
  return PartTypes(op.type(0), axis, sizes);
}

Values LowerUnstack(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = op.Axis(op.attr<int64_t>("axis"), x.rank());
  const int64_t count = NumParts(op, "num");
  if (count != x.dim(axis)) return op.Fail("axis ", axis, " does not have size ", count);
  Values parts = Parts(x, axis, Dims(count, 1));
  for (Value& part : parts) part = ir::Reshape(part, Splice(x.dims(), axis, 1, {}));
  return parts;
}

TensorTypes InferUnstack(Inference& op) {
  TensorType part{op.dtype(0)};
  if (const std::optional<int> axis = StaticAxis(op.shape(0), op.attr<int64_t>("axis"))) {
    part.shape = Splice(op.shape(0).dims(), *axis, 1, {});
  }
  return std::vector(NumParts(op, "num"), part);
}

}  // namespace

OpDefs SliceOps() {
  return {
      {.name = "Slice",
       .operands = "input begin size",
       .summary = "A box of given sizes, which must lie inside the input.",
       .lower = LowerSlice,
       .infer = InferSlice},
      {.name = "StridedSlice",
       .operands = "input begin end strides?",
       .attributes = {{"begin_mask", 0},
                      {"end_mask", 0},
                      {"ellipsis_mask", 0},
                      {"new_axis_mask", 0},
                      {"shrink_axis_mask", 0}},
       .summary = "A NumPy subscript of ranges, indices, new axes and an ellipsis.",
       .lower = LowerStridedSlice,
       .infer = InferStridedSlice},
      {.name = "SliceAxes",
       .operands = "input begin end axes? strides?",
       .summary = "A NumPy range on each of some axes.",
       .lower = LowerSliceAxes,
       .infer = InferSliceAxes},
      {.name = "Reverse",
       .operands = "tensor axis",
       .summary = "Reverses some axes.",
       .lower = LowerReverse,
       .infer = LikeFirstOperand},
      {.name = "Split",
       .operands = "axis value",
       .attributes = {{"num_split", 1}, {"uneven", false}},
       .summary = "Cuts an axis into equal parts.",
       .lower = LowerSplit,
       .infer = InferSplit},
      {.name = "SplitV",
       .operands = "value size_splits axis",
       .attributes = {{"num_split", 1}},
       .summary = "Cuts an axis into parts of given sizes.",
       .lower = LowerSplitV,
       .infer = InferSplitV},
      {.name = "Unstack",
       .operands = "value",
       .attributes = {{"num", 1}, {"axis", 0}},
       .summary = "Each slice along an axis, without that axis.",
       .lower = LowerUnstack,
       .infer = InferUnstack},
  };
}

}  // namespace phasor::ops
