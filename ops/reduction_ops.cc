#include "phasor/ops/reduction_ops.h"

#include <algorithm>
#include <numeric>

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

Dims FoldedAxes(Lowering& op) {
  const int rank = op.operand(0).rank();
  if (op.has(1)) return op.Axes(op.Ints(1), rank);
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Dims WithoutAxes(DimSpan dims, DimSpan axes) {
  Dims kept;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) kept.push_back(dims[axis]);
  }
  return kept;
}

TensorShape FoldedShape(Inference& op) {
  const TensorShape& shape = op.shape(0);
  const bool keep_dims = op.attr<bool>("keep_dims");
  if (!op.has(1) && !keep_dims) return {};
  if (!shape.has_rank()) return shape;
  if (!op.has(1)) return Dims(shape.rank(), 1);
  std::optional<Dims> axes = op.Ints(1);
  if (!axes) {
    const int64_t count = keep_dims ? 0 : op.shape(1).num_elements();
    if (count == kUnknownSize || count > shape.rank()) return TensorShape::Unknown();
    return TensorShape::OfRank(shape.rank() - static_cast<int>(count));
  }
  Dims dims = shape.dims();
  for (int64_t& axis : *axes) {
    const std::optional<int> resolved = StaticAxis(shape, axis);
    if (!resolved) return op.Fail("axis ", axis, " is out of range for shape ", shape).shape;
    axis = *resolved;
    dims[axis] = 1;
  }
  return keep_dims ? dims : WithoutAxes(dims, *axes);
}

// `kFold` keeps the axes that it folds.
template <Value (*kFold)(Value, DimSpan)>
OpDef Reduction(std::string_view name, std::string_view summary) {
  return {.name = name,
          .operands = "input axis?",
          .attributes = {{"keep_dims", false}},
          .summary = summary,
          .lower = [](Lowering& op) -> Values {
            const Dims axes = FoldedAxes(op);
            const Value folded = kFold(op.operand(0), axes);
            if (op.attr<bool>("keep_dims")) return folded;
            return ir::Reshape(folded, WithoutAxes(folded.dims(), axes));
          },
          .infer = [](Inference& op) -> TensorTypes {
            return TensorType{op.dtype(0), FoldedShape(op)};
          },
          .widens_halves = true};
}

template <Opcode kOpcode>
Value Fold(Value x, DimSpan axes) {
  return ir::Reduce(kOpcode, x, axes);
}

Value MeanOf(Value x, DimSpan axes) {
  int64_t count = 1;
  for (const int64_t axis : axes) count *= x.dim(static_cast<int>(axis));
  // Neither the sum nor the count need fit a narrow integer.
  const Value wide =
      IsInteger(x.dtype()) && SizeOf(x.dtype()) < sizeof(int64_t) ? ir::Cast(x, DType::kInt64) : x;
  return ir::Cast(ir::Reduce(Opcode::kAdd, wide, axes) / count, x.dtype());
}

}  // namespace

OpDefs ReductionOps() {
  return {
      Reduction<Fold<Opcode::kAdd>>("Sum", "The sum over some axes."),
      Reduction<MeanOf>("Mean", "The mean over some axes. That of integers is truncated."),
      Reduction<Fold<Opcode::kMax>>("Max", "The largest element over some axes. NaN wins."),
      Reduction<Fold<Opcode::kMin>>("Min", "The smallest element over some axes. NaN wins."),
  };
}

}  // namespace phasor::ops
