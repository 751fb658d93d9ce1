// The indexing functions of ir.h.

#include "phasor/graph/ir.h"
#include "phasor/graph/ir_checks.h"

namespace phasor::ir {
namespace {

// `indices` as int64 into `size` elements, in these sizes.
Value Indices(Value indices, int64_t size, DimSpan dims) {
  indices = AsInt64(indices, "indices");
  if (size == 0 && indices.num_elements() > 0) {
    return indices.builder().Fail("every index is out of range for an empty axis");
  }
  return Reshape(indices, dims);
}

// For an op that moves no elements, and so has no primitive that would check its indices.
void CheckIndices(Value list, int64_t size) {
  if (list.num_elements() == 0) return;
  Check((list >= -size) & (list < size),
        absl::StrCat("an index is out of range for a size of ", size));
}

// `indices` as [outer, m, inner], with one for each element.
Value ElementIndices(Value x, Value indices, int axis) {
  if (!HasAxis(x, axis)) return Failed(x);
  if (indices.rank() != x.rank() ||
      indices.dims() != Splice(x.dims(), axis, 1, {indices.dim(axis)})) {
    return x.builder().Fail("indices of shape ", DimsString(indices.dims()), " do not suit ",
                            DimsString(x.dims()));
  }
  return Indices(indices, x.dim(axis), AroundAxis(indices, axis));
}

// `table` and `updates` have the sizes that prim::Scatter takes.
Value AddScatter(Value table, Value indices, Value updates, std::optional<Opcode> combiner) {
  Builder& builder = BuilderOf({table, indices, updates});
  const Values unified = Unify({table, updates});
  const DType dtype = unified[0].dtype();
  if (combiner && !InfoOf(*combiner).Accepts(dtype)) {
    return builder.Fail("", InfoOf(*combiner).name, " is not defined for ", dtype, "; use Cast");
  }
  if (combiner && IsHalf(dtype)) {
    return Cast(AddScatter(Widen(table), indices, Widen(updates), combiner), dtype);
  }
  if (updates.num_elements() == 0) {
    CheckIndices(indices, table.dim(-2));
    return unified[0];
  }
  return builder.Add(prim::Scatter{combiner}, dtype, table.dims(),
                     {unified[0], indices, unified[1]});
}

// The first `count` of each line along `axis`.
Value AddSort(prim::Sort sort, Value x, int axis, int64_t count) {
  Builder& builder = x.builder();
  if (!HasAxis(x, axis)) return Failed(x);
  if (IsComplex(x.dtype())) return builder.Fail("complex numbers cannot be sorted");
  if (count < 0 || count > x.dim(axis)) {
    return builder.Fail("cannot take ", count, " elements from an axis of ", x.dim(axis));
  }
  const bool gives_values = sort.kind == prim::Sort::kValues;
  Value keys = Widen(x);
  const bool takes_narrow =
      sort.kind == prim::Sort::kExtreme || (!gives_values && x.dtype() == DType::kBool);
  if (!takes_narrow && SizeOf(keys.dtype()) < sizeof(int32_t)) keys = Cast(keys, DType::kInt32);
  const int last = x.rank() - 1;
  const Value moved = MoveAxis(keys, axis, last);
  if (!builder.ok()) return Failed(x);
  const int64_t lines = AroundAxis(moved, last)[0];
  const Value sorted = builder.Add(sort, gives_values ? keys.dtype() : DType::kInt64,
                                   {lines, count}, {Reshape(moved, {lines, x.dim(axis)})});
  return MoveAxis(Reshape(sorted, Splice(moved.dims(), last, 1, {count})), last, axis);
}

}  // namespace

Value Gather(Value x, Value indices, int axis) {
  if (!HasAxis(x, axis)) return Failed(x);
  const Dims around = AroundAxis(x, axis);
  const Value list = Indices(indices, around[1], {indices.num_elements()});
  if (x.num_elements() == 0) CheckIndices(list, around[1]);
  const Value taken = BuilderOf({x, indices})
                          .Add(prim::Gather{}, x.dtype(), {around[0], list.dim(0), around[2]},
                               {Reshape(x, around), list});
  return Reshape(taken, Splice(x.dims(), axis, 1, indices.dims()));
}

Value Blend(Value x, Value indices, Value weights, int axis) {
  Builder& builder = BuilderOf({x, indices, weights});
  if (!HasAxis(x, axis) || !HasAxis(indices, 0)) return Failed(x);
  if (x.dtype() == DType::kBool) return builder.Fail("bools cannot be interpolated; use Cast");
  if (IsComplex(x.dtype())) {
    return Complex(Blend(Real(x), indices, weights, axis), Blend(Imag(x), indices, weights, axis));
  }
  const DType dtype = weights.dtype();
  const bool widens_itself =
      dtype == DType::kFloat32 && (x.dtype() == DType::kUInt8 || x.dtype() == DType::kFloat16);
  const Dims around = AroundAxis(x, axis);
  const DimSpan points = DimSpan(indices.dims()).subspan(1);
  const Dims taps = {indices.dim(0), NumElements(points)};
  const Value sums = builder.Add(prim::Blend{}, dtype, {around[0], taps[1], around[2]},
                                 {Reshape(widens_itself ? x : Cast(x, dtype), around),
                                  Indices(indices, around[1], taps), Reshape(weights, taps)});
  return Reshape(sums, Splice(x.dims(), axis, 1, points));
}

Value GatherElements(Value x, Value indices, int axis) {
  const Value places = ElementIndices(x, indices, axis);
  Builder& builder = BuilderOf({x, indices});
  if (!builder.ok()) return Failed(x);
  return Reshape(builder.Add(prim::Gather{}, x.dtype(), places.dims(),
                             {Reshape(x, AroundAxis(x, axis)), places}),
                 indices.dims());
}

Value Scatter(Value x, Value indices, Value updates, std::optional<Opcode> combiner) {
  if (!HasAxis(x, 0)) return Failed(x);
  const Dims around = AroundAxis(x, 0);
  const Value list = Indices(indices, around[1], {indices.num_elements()});
  const Value rows = Reshape(BroadcastTo(updates, Splice(x.dims(), 0, 1, indices.dims())),
                             {list.dim(0), around[2]});
  return Reshape(AddScatter(Reshape(x, {around[1], around[2]}), list, rows, combiner), x.dims());
}

Value ScatterElements(Value x, Value indices, Value updates, int axis,
                      std::optional<Opcode> combiner) {
  const Value places = ElementIndices(x, indices, axis);
  if (!BuilderOf({x, indices}).ok()) return Failed(x);
  const Value elements = Reshape(BroadcastTo(updates, indices.dims()), places.dims());
  return Reshape(AddScatter(Reshape(x, AroundAxis(x, axis)), places, elements, combiner), x.dims());
}

Value Sort(Value x, int axis, bool descending) {
  return Cast(AddSort({descending, prim::Sort::kValues}, x, axis, x.dim(axis)), x.dtype());
}

Value ArgSort(Value x, int axis, bool descending, int64_t count) {
  return AddSort({descending, prim::Sort::kIndices}, x, axis, count);
}

Value ArgExtreme(Value x, int axis, bool greatest) {
  if (x.dim(axis) < prim::Sort::kShortestExtremeRow) {
    return x.builder().Fail(absl::InternalError("a row is too short to search for its extreme"));
  }
  return AddSort({greatest, prim::Sort::kExtreme}, x, axis, 1);
}

}  // namespace phasor::ir
