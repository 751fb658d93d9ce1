#include "phasor/ops/index_ops.h"

#include <algorithm>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

constexpr DType kIndex = DType::kInt64;

Value Flat(Value x) { return ir::Reshape(x, {x.num_elements()}); }

Value FromStart(Value indices, int64_t size) {
  return ir::Select(indices < 0, indices + size, indices);
}

// Indices into one axis are checked on their own before they join a flat index, where one that is
// too large would pass for a place in the next row. Those that fail the run give 0 meanwhile.
Value InRange(Value indices, int64_t size) {
  const Value inside = (indices >= 0) & (indices < size);
  ir::Check(inside, absl::StrCat("an index is out of range for an axis of ", size));
  return ir::Select(inside, indices, 0);
}

Value CheckedIndices(Value indices, int64_t size) {
  return InRange(FromStart(AsInt64(indices, "indices"), size), size);
}

// `x` with its first `count` axes as one.
Value AsRows(Value x, int count) {
  return ir::Reshape(
      x, Splice(x.dims(), 0, count, {NumElements(DimSpan(x.dims()).subspan(0, count))}));
}

// The number of batch axes, which must be at most `most` and the same in both operands.
int BatchAxes(Lowering& op, int most) {
  const int64_t count = op.attr<int64_t>("batch_dims");
  if (count < 0 || count > most) {
    op.Fail("batch_dims cannot be ", count, " with these operands");
  } else if (DimSpan(op.operand(0).dims()).subspan(0, count) !=
             DimSpan(op.operand(1).dims()).subspan(0, count)) {
    op.Fail("params and indices differ on the batch axes");
  }
  return op.ok() ? static_cast<int>(count) : 0;
}

// The row-major number of each place on the first `count` axes of `x`, with `more` axes of size 1.
Value LeadingPlaces(Value x, int count, int more) {
  const Dims dims = Splice(x.dims(), count, x.rank(), Dims(more, 1));
  return ir::Reshape(x.builder().Iota(kIndex, NumElements(dims)), dims);
}

Values LowerGather(Lowering& op) {
  const Value x = op.operand(0);
  const Value indices = op.operand(1);
  const int axis = op.Axis(op.Int(2, op.attr<int64_t>("batch_dims")), x.rank());
  const int batch = BatchAxes(op, std::min(axis, indices.rank()));
  if (batch == 0) return ir::Gather(x, indices, axis);
  const Value within = ir::Reshape(CheckedIndices(indices, x.dim(axis)),
                                   Splice(indices.dims(), batch, 0, Dims(axis - batch, 1)));
  const Value rows = LeadingPlaces(x, axis, indices.rank() - batch) * x.dim(axis) + within;
  return ir::Gather(AsRows(x, axis + 1), rows, 0);
}

TensorTypes InferGather(Inference& op) {
  const int rank = op.shape(0).rank();
  const int64_t batch = op.attr<int64_t>("batch_dims");
  if (rank < 1 || batch < 0 || batch > op.shape(1).rank()) return TensorType{op.dtype(0)};
  const DimSpan picked = DimSpan(op.shape(1).dims()).subspan(batch);
  const std::optional<int> axis = KnownAxis(op, 2, rank, batch);
  return TensorType{op.dtype(0), axis ? Splice(op.shape(0).dims(), *axis, 1, picked)
                                      : AnyOfRank(rank - 1 + std::ssize(picked))};
}

// A tensor seen as rows, and the rows that some indices name.
struct Selection {
  Value table;
  Value rows;
};

Selection SelectByPositions(Lowering& op, Value x, Value indices, int batch) {
  const int last = indices.rank() - 1;
  if (last < 0 || indices.dim(last) > x.rank() - batch) {
    const Value failed = op.Fail("the last axis of indices must hold a position on at most ",
                                 x.rank() - batch, " axes");
    return {failed, failed};
  }
  const int depth = static_cast<int>(indices.dim(last));
  const Dims dims = Splice(indices.dims(), last, 1, {});
  if (batch == 0 && depth == 1) return {x, ir::Reshape(indices, dims)};
  Value rows = ir::BroadcastTo(LeadingPlaces(x, batch, last - batch), dims);
  for (int i = 0; i < depth; ++i) {
    const int64_t size = x.dim(batch + i);
    rows = rows * size + CheckedIndices(ir::Reshape(ir::Slice(indices, last, i, 1), dims), size);
  }
  return {AsRows(x, batch + depth), rows};
}

// The part of `x` that `indices` covers on all axes but one.
Value Covered(Lowering& op, Value x, Value indices, int axis) {
  if (indices.rank() != x.rank()) return op.Fail("indices must have the rank of the tensor");
  for (int other = 0; other < indices.rank(); ++other) {
    if (other == axis) continue;
    if (indices.dim(other) > x.dim(other)) return op.Fail("indices is too large on axis ", other);
    x = ir::Slice(x, other, 0, indices.dim(other));
  }
  return x;
}

Value Read(const Selection& selection) { return ir::Gather(selection.table, selection.rows, 0); }

Value Write(Value x, const Selection& selection, Value updates, std::optional<Opcode> combiner) {
  return ir::Reshape(ir::Scatter(selection.table, selection.rows, updates, combiner), x.dims());
}

std::optional<Opcode> Combiner(Lowering& op) {
  constexpr std::optional<Opcode> kCombiners[] = {std::nullopt, Opcode::kAdd, Opcode::kMul,
                                                  Opcode::kMin, Opcode::kMax};
  return kCombiners[op.Choice("reduction", {"update", "add", "mul", "min", "max"})];
}

Values LowerGatherND(Lowering& op) {
  const int batch = BatchAxes(op, std::max(op.operand(1).rank() - 1, 0));
  return Read(SelectByPositions(op, op.operand(0), op.operand(1), batch));
}

TensorTypes InferGatherND(Inference& op) {
  const TensorShape& indices = op.shape(1);
  const int64_t batch = op.attr<int64_t>("batch_dims");
  const int64_t depth = indices.dim(-1);
  if (depth < 0 || batch < 0 || batch > op.shape(0).rank() - depth) return TensorType{op.dtype(0)};
  return TensorType{op.dtype(0), Splice(indices.dims(), indices.rank() - 1, 1,
                                        DimSpan(op.shape(0).dims()).subspan(batch + depth))};
}

Values LowerGatherElements(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = op.Axis(op.Int(2), x.rank());
  return ir::GatherElements(Covered(op, x, op.operand(1), axis), op.operand(1), axis);
}

Values LowerScatterND(Lowering& op) {
  const Value zeros = op.builder().Fill(op.operand(1).dtype(), op.Ints(2), 0);
  const Opcode sum = zeros.dtype() == DType::kBool ? Opcode::kMax : Opcode::kAdd;
  return Write(zeros, SelectByPositions(op, zeros, op.operand(0), 0), op.operand(1), sum);
}

Values LowerTensorScatter(Lowering& op) {
  const Value x = op.operand(0);
  return Write(x, SelectByPositions(op, x, op.operand(1), 0), op.operand(2), Combiner(op));
}

Values LowerScatterElements(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = op.Axis(op.Int(3), x.rank());
  Value y = ir::ScatterElements(Covered(op, x, op.operand(1), axis), op.operand(1), op.operand(2),
                                axis, Combiner(op));
  // What the indices do not cover is put back around that, one axis at a time.
  for (int other = 0; other < x.rank() && op.ok(); ++other) {
    if (y.dim(other) == x.dim(other)) continue;
    Value rest = ir::Slice(x, other, y.dim(other), x.dim(other) - y.dim(other));
    for (int later = other + 1; later < x.rank(); ++later) {
      rest = ir::Slice(rest, later, 0, y.dim(later));
    }
    y = ir::Concat({y, rest}, other);
  }
  return y;
}

TensorTypes InferScatter(Inference& op) {
  return TensorType{MixedType(op.dtype(0), op.dtype(2)), op.shape(0)};
}

Values LowerOneHot(Lowering& op) {
  Value indices = AsInt64(op.operand(0), "indices");
  const int64_t depth = op.Int(1);
  const int axis = op.Axis(op.attr<int64_t>("axis"), indices.rank() + 1);
  if (op.attr<bool>("wrap_negative")) indices = FromStart(indices, depth);
  indices = ir::Reshape(indices, Splice(indices.dims(), axis, 0, {1}));
  Value on = ir::Reshape(op.operand(2), {});
  const Value off = op.has(3) ? ir::Reshape(op.operand(3), {}) : op.builder().Scalar(on.dtype(), 0);
  if (op.attr<bool>("check_range")) {
    indices = InRange(indices, depth);
  } else {
    const Value inside = (indices >= 0) & (indices < depth);
    indices = ir::Select(inside, indices, 0);
    on = ir::Select(inside, on, off);
  }
  const Value blank =
      ir::BroadcastTo(ir::Unify({off, on})[0], Splice(indices.dims(), axis, 1, {depth}));
  return depth == 0 ? blank : ir::ScatterElements(blank, indices, on, axis);
}

TensorTypes InferOneHot(Inference& op) {
  const DType dtype = MixedType(op.dtype(2), op.dtype(3));
  const std::optional<int> axis =
      StaticAxis(AnyOfRank(op.shape(0).rank() + 1), op.attr<int64_t>("axis"));
  if (!axis) return TensorType{dtype};
  return TensorType{dtype, Splice(op.shape(0).dims(), *axis, 0, {KnownSize(op, 1)})};
}

// The narrower the type, the more places a vector takes.
DType DiagonalType(Lowering& op) {
  const Value x = op.operand(0);
  return std::max(x.dim(-1), x.dim(-2)) <= INT32_MAX ? DType::kInt32 : kIndex;
}

// For each place in a matrix of the first operand, how far above the main diagonal it is.
Value Diagonals(Lowering& op) {
  const Value x = op.operand(0);
  if (x.rank() < 2) return op.Fail("it takes matrices, not shape ", DimsString(x.dims()));
  const DType dtype = DiagonalType(op);
  return op.builder().Iota(dtype, x.dim(-1)) - Along(op.builder().Iota(dtype, x.dim(-2)), 0, 2);
}

Value DiagonalOperand(Lowering& op, int operand) {
  const DType dtype = DiagonalType(op);
  const Value diagonal = ir::Reshape(AsInt64(op.operand(operand), "diagonals"), {});
  return ir::Cast(ir::Map(Opcode::kClamp, diagonal, Lowest(dtype), Highest(dtype)), dtype);
}

Values LowerBandPart(Lowering& op) {
  const Value diagonals = Diagonals(op);
  const Value lower = DiagonalOperand(op, 1);
  const Value upper = DiagonalOperand(op, 2);
  const Value kept = ((lower < 0) | (-diagonals <= lower)) & ((upper < 0) | (diagonals <= upper));
  return ir::Select(kept, op.operand(0), 0);
}

int SortAxis(Lowering& op) { return op.Axis(op.Int(1, -1), op.operand(0).rank()); }

Values LowerSort(Lowering& op) {
  return ir::Sort(op.operand(0), SortAxis(op), op.attr<bool>("descending"));
}

Values LowerArgSort(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = SortAxis(op);
  return ir::ArgSort(x, axis, op.attr<bool>("descending"), x.dim(axis));
}

Values LowerTopK(Lowering& op) {
  const Value x = op.operand(0);
  const int axis = op.Axis(op.attr<int64_t>("axis"), x.rank());
  const DType index_type = op.attr<DType>("index_type");
  if (!IsInteger(index_type) || x.dim(axis) - 1 > Highest(index_type)) {
    return op.Fail(index_type, " cannot index an axis of ", x.dim(axis), "; set IndexType");
  }
  const Value order = ir::ArgSort(x, axis, op.attr<bool>("largest"), op.Int(1));
  return {ir::GatherElements(x, order, axis), ir::Cast(order, index_type)};
}

TensorTypes InferTopK(Inference& op) {
  TensorShape shape = op.shape(0);
  if (const std::optional<int> axis = StaticAxis(shape, op.attr<int64_t>("axis"))) {
    shape = Splice(shape.dims(), *axis, 1, {KnownSize(op, 1)});
  }
  return std::vector<TensorType>{{op.dtype(0), shape}, {op.attr<DType>("index_type"), shape}};
}

// For each element of a list of bools, how many true ones come before it or are it.
Value RunningCount(Value mask) { return ir::Scan(Opcode::kAdd, ir::Cast(mask, kIndex), 0); }

// The places at which a list of bools is true.
Value TruePlaces(Lowering& op, Value mask) {
  const Dims known = IntsOf(op.Known(ir::ReduceAll(Opcode::kAdd, ir::Cast(mask, kIndex))));
  return ir::ArgSort(mask, 0, true, known.empty() ? 0 : known[0]);
}

Values LowerWhere(Lowering& op) {
  const Value x = op.operand(0);
  Value places = Along(TruePlaces(op, Flat(ir::Cast(x, DType::kBool))), 0, 2);
  if (x.rank() == 0) return ir::Slice(places, 1, 0, 0);
  Values coordinates;
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Value rest = places / x.dim(axis);
    coordinates.push_back(places - rest * x.dim(axis));
    places = rest;
  }
  coordinates.push_back(places);
  std::reverse(coordinates.begin(), coordinates.end());
  return ir::Concat(coordinates, 1);
}

// Puts element i of a list at `order[i]`.
Value Unsorted(Value list, Value order) { return ir::Scatter(list, order, list); }

Values LowerUnique(Lowering& op) {
  ir::Builder& builder = op.builder();
  const Value x = Flat(op.operand(0));
  const int64_t size = x.dim(0);
  const Value order = ir::ArgSort(x, 0, false, size);
  const Value sorted = ir::Sort(x, 0, false);
  const int64_t pairs = std::max<int64_t>(size - 1, 0);
  const Value changes =
      ir::NotEqual(ir::Slice(sorted, 0, size - pairs, pairs), ir::Slice(sorted, 0, 0, pairs));
  const Value starts_run = ir::Pad(changes, {size - pairs}, {0}, 1);
  const Value starts = TruePlaces(op, starts_run);
  Value first = ir::Gather(order, starts, 0);
  Value counts = ir::Pad(starts, {-1}, {1}, size) - starts;
  Value inverse = Unsorted(RunningCount(starts_run) - 1, order);
  if (op.attr<bool>("sorted")) return {ir::Gather(sorted, starts, 0), inverse, counts, first};
  const Value by_place = ir::ArgSort(first, 0, false, first.dim(0));
  inverse = ir::Gather(Unsorted(builder.Iota(kIndex, first.dim(0)), by_place), inverse, 0);
  counts = ir::Gather(counts, by_place, 0);
  first = ir::Gather(first, by_place, 0);
  return {ir::Gather(x, first, 0), inverse, counts, first};
}

TensorTypes InferUnique(Inference& op) {
  const TensorShape list = {kUnknownSize};
  return std::vector<TensorType>{
      {op.dtype(0), list}, {kIndex, {op.shape(0).num_elements()}}, {kIndex, list}, {kIndex, list}};
}

}  // namespace

OpDefs IndexOps() {
  return {
      {.name = "Gather",
       .operands = "params indices axis?",
       .attributes = {{"batch_dims", 0}},
       .summary = "The slices at some indices of an axis.",
       .lower = LowerGather,
       .infer = InferGather},
      {.name = "GatherND",
       .operands = "params indices",
       .attributes = {{"batch_dims", 0}},
       .summary = "The slices at some positions on the leading axes.",
       .lower = LowerGatherND,
       .infer = InferGatherND},
      {.name = "GatherElements",
       .operands = "params indices axis",
       .summary = "For each index, the element at its place but for one axis, where it points.",
       .lower = LowerGatherElements,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(0),
                           op.shape(1).has_rank() ? op.shape(1) : AnyOfRank(op.shape(0).rank())};
       }},
      {.name = "ScatterND",
       .operands = "indices updates shape",
       .summary = "Adds slices into zeros, at positions on the leading axes.",
       .lower = LowerScatterND,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(1), ShapeNamedBy(op, 2)};
       }},
      {.name = "TensorScatter",
       .operands = "tensor:T indices updates:T",
       .attributes = {{"reduction", "update"}},
       .summary = "A copy with the slices that GatherND would read replaced or combined.",
       .lower = LowerTensorScatter,
       .infer = InferScatter},
      {.name = "ScatterElements",
       .operands = "tensor:T indices updates:T axis",
       .attributes = {{"reduction", "update"}},
       .summary = "A copy with the elements that GatherElements would read replaced or combined.",
       .lower = LowerScatterElements,
       .infer = InferScatter},
      {.name = "OneHot",
       .operands = "indices depth on_value:T off_value:T?",
       .attributes = {{"axis", -1}, {"check_range", true}, {"wrap_negative", true}},
       .summary = "A new axis that marks each index.",
       .lower = LowerOneHot,
       .infer = InferOneHot},
      {.name = "MatrixBandPart",
       .operands = "input num_lower num_upper",
       .summary = "Zeroes all of each matrix but a band about its diagonal.",
       .lower = LowerBandPart,
       .infer = LikeFirstOperand},
      {.name = "Triu",
       .operands = "input k",
       .summary = "Zeroes each matrix below diagonal k.",
       .lower = [](Lowering& op) -> Values {
         return ir::Select(Diagonals(op) >= DiagonalOperand(op, 1), op.operand(0), 0);
       },
       .infer = LikeFirstOperand},
      {.name = "Tril",
       .operands = "input k",
       .summary = "Zeroes each matrix above diagonal k.",
       .lower = [](Lowering& op) -> Values {
         return ir::Select(Diagonals(op) <= DiagonalOperand(op, 1), op.operand(0), 0);
       },
       .infer = LikeFirstOperand},
      {.name = "Sort",
       .operands = "values axis?",
       .attributes = {{"descending", false}},
       .summary = "Sorts along an axis. NaN counts as the largest.",
       .lower = LowerSort,
       .infer = LikeFirstOperand},
      {.name = "ArgSort",
       .operands = "values axis?",
       .attributes = {{"descending", false}},
       .summary = "The indices of a stable sort along an axis.",
       .lower = LowerArgSort,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{kIndex, op.shape(0)};
       }},
      {.name = "TopK",
       .operands = "input k",
       .attributes = {{"axis", -1}, {"largest", true}, {"index_type", DType::kInt32}},
       .summary = "The k largest or smallest elements along an axis, and their indices.",
       .lower = LowerTopK,
       .infer = InferTopK},
      {.name = "Where",
       .operands = "condition",
       .summary = "The position of each element that is not zero.",
       .lower = LowerWhere,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{kIndex, {kUnknownSize, op.shape(0).rank()}};
       }},
      {.name = "Unique",
       .operands = "x",
       .attributes = {{"sorted", false}},
       .summary =
           "The distinct elements, each element's place among them, counts and first places.",
       .lower = LowerUnique,
       .infer = InferUnique},
  };
}

}  // namespace phasor::ops
