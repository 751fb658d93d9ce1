#include "phasor/ops/assembly_ops.h"

#include <algorithm>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

// All that is known of the operands from `first` on, which must be of one shape.
TensorType CommonType(Inference& op, int first) {
  if (op.num_operands() <= first) return op.Fail("it needs at least one value");
  TensorType common{op.dtype(first)};
  for (int i = first; i < op.num_operands(); ++i) {
    common.dtype = MixedType(common.dtype, op.dtype(i));
    if (!common.shape.has_rank()) common.shape = op.shape(i);
    Dims dims = common.shape.dims();
    for (int axis = 0; axis < common.shape.rank(); ++axis) {
      if (dims[axis] == kUnknownSize) dims[axis] = op.shape(i).dim(axis);
    }
    if (common.shape.has_rank()) common.shape = dims;
  }
  return common;
}

Values LowerConcat(Lowering& op) {
  if (op.num_operands() < 2) return op.Fail("it needs at least one value");
  return ir::Concat(op.operands(1), op.Axis(op.Int(0), op.operand(1).rank()));
}

TensorTypes InferConcat(Inference& op) {
  const auto [dtype, shape] = CommonType(op, 1);
  const std::optional<int> axis = KnownAxis(op, 0, shape.rank());
  if (!axis) return TensorType{dtype, AnyOfRank(shape.rank())};
  int64_t total = 0;
  for (int i = 1; i < op.num_operands() && total != kUnknownSize; ++i) {
    const int64_t size = op.shape(i).dim(*axis);
    total = size == kUnknownSize || total > kMaxElements ? kUnknownSize : total + size;
  }
  return TensorType{dtype, Splice(shape.dims(), *axis, 1, {total})};
}

Values LowerStack(Lowering& op) {
  if (op.num_operands() < 1) return op.Fail("it needs at least one value");
  const Dims& dims = op.operand(0).dims();
  const int axis = op.Axis(op.attr<int64_t>("axis"), op.operand(0).rank() + 1);
  Values layers;
  for (const Value value : op.operands()) {
    if (value.dims() != dims) {
      return op.Fail("shapes ", DimsString(dims), " and ", DimsString(value.dims()), " differ");
    }
    layers.push_back(ir::Reshape(value, Splice(dims, axis, 0, {1})));
  }
  return ir::Concat(layers, axis);
}

TensorTypes InferStack(Inference& op) {
  const auto [dtype, shape] = CommonType(op, 0);
  const std::optional<int> axis = StaticAxis(AnyOfRank(shape.rank() + 1), op.attr<int64_t>("axis"));
  if (!axis) return TensorType{dtype};
  return TensorType{dtype, Splice(shape.dims(), *axis, 0, {op.num_operands()})};
}

// Nothing unless both are possible sizes, and their product is too.
std::optional<int64_t> TiledSize(int64_t size, int64_t multiple) {
  if (size < 0 || multiple < 0 || multiple > kMaxElements / std::max<int64_t>(size, 1)) {
    return std::nullopt;
  }
  return size * multiple;
}

Values LowerTile(Lowering& op) {
  const Value x = op.operand(0);
  const Dims multiples = op.Ints(1);
  if (std::ssize(multiples) != x.rank()) return op.Fail("multiples needs an entry for each axis");
  Dims once;
  Dims repeated;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int64_t> size = TiledSize(x.dim(axis), multiples[axis]);
    if (!size) return op.Fail("axis ", axis, " cannot be repeated ", multiples[axis], " times");
    if (multiples[axis] != 1) {
      once.push_back(1);
      repeated.push_back(multiples[axis]);
    }
    once.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    dims.push_back(*size);
  }
  return ir::Reshape(ir::BroadcastTo(ir::Reshape(x, once), repeated), dims);
}

TensorTypes InferTile(Inference& op) {
  const TensorShape multiples = ShapeNamedBy(op, 1);
  if (!multiples.has_rank()) return TensorType{op.dtype(0), AnyOfRank(op.shape(0).rank())};
  Dims dims;
  for (int axis = 0; axis < multiples.rank(); ++axis) {
    dims.push_back(TiledSize(op.shape(0).dim(axis), multiples.dim(axis)).value_or(kUnknownSize));
  }
  return TensorType{op.dtype(0), dims};
}

Values LowerPad(Lowering& op) {
  Value x = op.operand(0);
  const auto mode = static_cast<PadMode>(op.Choice("mode", kPadModes));
  const Dims amounts = op.Ints(1);
  const Dims axes = op.has(3) ? op.Axes(op.Ints(3), x.rank()) : Counting(x.rank());
  if (amounts.size() != 2 * axes.size() || (!axes.empty() && op.operand(1).dim(-1) != 2)) {
    return op.Fail("paddings must have shape [", axes.size(), ",2]");
  }
  if (op.has(2)) x = ir::Unify({x, op.operand(2)})[0];
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; op.ok() && i < axes.size(); ++i) {
    before[axes[i]] = amounts[2 * i];
    after[axes[i]] = amounts[2 * i + 1];
  }
  if (mode == PadMode::kConstant) return ir::Pad(x, before, after, op.operand(2));
  for (int axis = 0; axis < x.rank(); ++axis) x = PadAxis(x, axis, before[axis], after[axis], mode);
  return x;
}

TensorTypes InferPad(Inference& op) {
  const DType dtype = MixedType(op.dtype(0), op.dtype(2));
  const int rank = op.shape(0).rank();
  if (rank < 0) {
    const bool names_all_axes = !op.has(3) && op.shape(1).rank() == 2;
    return TensorType{dtype, AnyOfRank(names_all_axes ? op.shape(1).dim(0) : -1)};
  }
  const std::optional<Dims> axes = op.has(3) ? KnownAxes(op, 3, rank) : Counting(rank);
  if (!axes) return TensorType{dtype, AnyOfRank(rank)};
  const Dims amounts = KnownInts(op, 1);
  Dims dims = op.shape(0).dims();
  for (size_t i = 0; i < axes->size(); ++i) {
    int64_t& size = dims[(*axes)[i]];
    __int128 padded = kUnknownSize;
    if (size != kUnknownSize && amounts.size() == 2 * axes->size()) {
      padded = static_cast<__int128>(size) + amounts[2 * i] + amounts[2 * i + 1];
    }
    size = padded < 0 || padded > kMaxElements ? kUnknownSize : static_cast<int64_t>(padded);
  }
  return TensorType{dtype, dims};
}

Values LowerRoll(Lowering& op) {
  Value x = op.operand(0);
  const Dims axes = op.Ints(2);
  const int64_t num_shifts = op.operand(1).num_elements();
  if (num_shifts != 1 && num_shifts != std::ssize(axes)) {
    return op.Fail("shift needs one entry, or one for each axis named");
  }
  const bool is_fixed = IsFixed(op.operand(1));
  const Dims fixed = is_fixed ? op.Ints(1) : Dims();
  Dims totals(x.rank());
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int axis = op.Axis(axes[i], x.rank());
    if (!op.ok()) return x;
    const int64_t size = std::max<int64_t>(x.dim(axis), 1);
    if (is_fixed) {
      totals[axis] = (totals[axis] + fixed[i % num_shifts] % size) % size;
      continue;
    }
    const Value shifts = ir::Reshape(AsInt64(op.operand(1), "shift"), {num_shifts});
    const Value shift = ir::Map(Opcode::kRem, ir::Slice(shifts, 0, i % num_shifts, 1), size);
    // Gather counts negative indices from the end.
    const Value forward = ir::Select(shift < 0, shift + size, shift);
    x = ir::Gather(x, op.builder().Iota(DType::kInt64, x.dim(axis)) - forward, axis);
  }
  return ir::Roll(x, totals);
}

}  // namespace

OpDefs AssemblyOps() {
  return {
      {.name = "Concat",
       .operands = "axis values:T...",
       .summary = "Joins tensors along an axis.",
       .lower = LowerConcat,
       .infer = InferConcat},
      {.name = "Stack",
       .operands = "values:T...",
       .attributes = {{"axis", 0}},
       .summary = "Joins tensors of one shape along a new axis.",
       .lower = LowerStack,
       .infer = InferStack},
      {.name = "Tile",
       .operands = "input multiples",
       .summary = "Repeats a whole tensor along each axis.",
       .lower = LowerTile,
       .infer = InferTile},
      {.name = "Pad",
       .operands = "input:T paddings constant_value:T? axes?",
       .attributes = {{"mode", "constant"}},
       .summary = "Extends or crops both ends of some axes.",
       .lower = LowerPad,
       .infer = InferPad},
      {.name = "Roll",
       .operands = "input shift axis",
       .summary = "Shifts some axes, moving what leaves one end in at the other.",
       .lower = LowerRoll,
       .infer = LikeFirstOperand},
  };
}

}  // namespace phasor::ops
