// The indexing functions of ir.h.

#include "phasor/graph/ir.h"
#include "phasor/graph/ir_checks.h"

namespace phasor::ir {
namespace {

// `indices` as a list of int64 into `size` elements.
Value IndexList(Value indices, int64_t size) {
  Builder& builder = indices.builder();
  if (!IsInteger(indices.dtype())) {
    return builder.Fail("indices must be integers, not ", indices.dtype(), "; use Cast");
  }
  if (size == 0 && indices.num_elements() > 0) {
    return builder.Fail("every index is out of range for an empty axis");
  }
  // The largest would otherwise turn negative, and count from the end.
  if (indices.dtype() == DType::kUInt64) indices = Min(indices, INT64_MAX);
  return Reshape(Cast(indices, DType::kInt64), {indices.num_elements()});
}

// For an op that moves no elements, and so has no primitive that would check its indices.
void CheckIndices(Value list, int64_t size) {
  if (list.num_elements() == 0) return;
  Check((list >= -size) & (list < size),
        absl::StrCat("an index is out of range for a size of ", size));
}

Dims ReplaceAxis(Value x, int axis, DimSpan sizes) {
  Dims dims = x.dims();
  dims.insert(dims.erase(dims.begin() + axis), sizes.begin(), sizes.end());
  return dims;
}

}  // namespace

Value Gather(Value x, Value indices, int axis) {
  if (!HasAxis(x, axis)) return Failed(x);
  const Dims around = AroundAxis(x, axis);
  const Value list = IndexList(indices, around[1]);
  if (x.num_elements() == 0) CheckIndices(list, around[1]);
  const Value taken = BuilderOf({x, indices})
                          .Add(prim::Gather{}, x.dtype(), {around[0], list.dim(0), around[2]},
                               {Reshape(x, around), list});
  return Reshape(taken, ReplaceAxis(x, axis, indices.dims()));
}

Value Scatter(Value x, Value indices, Value updates, std::optional<Opcode> combiner) {
  if (!HasAxis(x, 0)) return Failed(x);
  Builder& builder = BuilderOf({x, indices, updates});
  const Values unified = Unify({x, updates});
  const DType dtype = unified[0].dtype();
  if (combiner && !InfoOf(*combiner).Accepts(dtype)) {
    return builder.Fail("", InfoOf(*combiner).name, " is not defined for ", dtype, "; use Cast");
  }
  if (combiner && IsHalf(dtype)) {
    return Cast(Scatter(Widen(x), indices, Widen(updates), combiner), dtype);
  }
  const Dims around = AroundAxis(x, 0);
  const Value list = IndexList(indices, around[1]);
  const Value rows =
      Reshape(BroadcastTo(unified[1], ReplaceAxis(x, 0, indices.dims())), {list.dim(0), around[2]});
  if (rows.num_elements() == 0) {
    CheckIndices(list, around[1]);
    return unified[0];
  }
  const Value table = Reshape(unified[0], {around[1], around[2]});
  return Reshape(builder.Add(prim::Scatter{combiner}, dtype, table.dims(), {table, list, rows}),
                 x.dims());
}

Value ArgSort(Value x, int axis, bool descending, int64_t count) {
  Builder& builder = x.builder();
  if (!HasAxis(x, axis)) return Failed(x);
  if (IsComplex(x.dtype())) return builder.Fail("complex numbers cannot be sorted");
  if (count < 0 || count > x.dim(axis)) {
    return builder.Fail("cannot take ", count, " elements from an axis of ", x.dim(axis));
  }
  const int last = x.rank() - 1;
  const Value moved = MoveAxis(Widen(x), axis, last);
  if (!builder.ok()) return Failed(x);
  const int64_t lines = AroundAxis(moved, last)[0];
  const Value order = builder.Add(prim::Sort{descending}, DType::kInt64, {lines, count},
                                  {Reshape(moved, {lines, x.dim(axis)})});
  return MoveAxis(Reshape(order, ReplaceAxis(moved, last, {count})), last, axis);
}

}  // namespace phasor::ir
