#include "phasor/ops/shape_ops.h"

#include <algorithm>
#include <cmath>

#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

Value Measurement(Lowering& op, DimSpan dims, DimSpan sizes) {
  const DType dtype = op.attr<DType>("out_type");
  if (!IsInteger(dtype)) return op.Fail("out_type must be an integer type, not ", dtype);
  std::vector<Number> numbers;
  for (const int64_t size : sizes) {
    if (size > Highest(dtype)) return op.Fail(size, " does not fit ", dtype, "; set OutType");
    numbers.emplace_back(size);
  }
  return op.builder().Constant(Tensor::FromNumbers(dtype, dims, numbers).Freeze());
}

TensorTypes InferScalarMeasure(Inference& op) { return TensorType{op.attr<DType>("out_type"), {}}; }

Values LowerReshape(Lowering& op) {
  const Value x = op.operand(0);
  const Dims target = op.Ints(1);
  Dims dims = target;
  for (int axis = 0; op.attr<bool>("zero_copies") && axis < std::ssize(dims); ++axis) {
    if (dims[axis] != 0) continue;
    if (axis >= x.rank()) return op.Fail("the input has no axis ", axis, " to copy the size of");
    dims[axis] = x.dim(axis);
  }
  if (std::count(dims.begin(), dims.end(), -1) > 1) return op.Fail("only one size can be -1");
  if (auto* const rest = std::find(dims.begin(), dims.end(), -1); rest != dims.end()) {
    *rest = 1;
    if (const absl::Status status = CheckDims(dims); !status.ok()) return op.builder().Fail(status);
    const int64_t others = NumElements(dims);
    if (others == 0 || x.num_elements() % others != 0) {
      return op.Fail("cannot reshape ", DimsString(x.dims()), " to ", DimsString(target));
    }
    *rest = x.num_elements() / others;
  }
  return ir::Reshape(x, dims);
}

TensorTypes InferReshape(Inference& op) {
  const TensorShape target = ShapeNamedBy(op, 1);
  if (!target.has_rank() || !op.attr<bool>("zero_copies")) return TensorType{op.dtype(0), target};
  Dims dims = target.dims();
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (dims[axis] == 0) dims[axis] = op.shape(0).dim(axis);
  }
  return TensorType{op.dtype(0), dims};
}

Value Transposed(Lowering& op) {
  const Value x = op.operand(0);
  if (op.has(1)) return ir::Transpose(x, op.Axes(op.Ints(1), x.rank()));
  Dims order = Counting(x.rank());
  std::reverse(order.begin(), order.end());
  return ir::Transpose(x, order);
}

TensorTypes InferTranspose(Inference& op) {
  const TensorShape& shape = op.shape(0);
  if (!shape.has_rank()) return TensorType{op.dtype(0), AnyOfRank(op.shape(1).num_elements())};
  if (!op.has(1)) return TensorType{op.dtype(0), Dims(shape.dims().rbegin(), shape.dims().rend())};
  std::optional<Dims> dims = KnownAxes(op, 1, shape.rank());
  if (!dims || std::ssize(*dims) != shape.rank()) {
    return TensorType{op.dtype(0), AnyOfRank(shape.rank())};
  }
  for (int64_t& entry : *dims) entry = shape.dim(entry);
  return TensorType{op.dtype(0), *dims};
}

Dims Expanded(Dims dims, Dims axes) {
  std::sort(axes.begin(), axes.end());
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  return dims;
}

Values LowerExpandDims(Lowering& op) {
  const Value x = op.operand(0);
  const Dims axes = op.Ints(1);
  if (axes.size() > kMaxRank) return op.Fail("a tensor has at most ", kMaxRank, " axes");
  return ir::Reshape(x,
                     Expanded(x.dims(), op.Axes(axes, x.rank() + static_cast<int>(axes.size()))));
}

TensorTypes InferExpandDims(Inference& op) {
  const int64_t added = op.shape(1).num_elements();
  if (!op.shape(0).has_rank() || added == kUnknownSize) return TensorType{op.dtype(0)};
  const TensorShape any = AnyOfRank(op.shape(0).rank() + added);
  const std::optional<Dims> axes = KnownAxes(op, 1, any.rank());
  return TensorType{op.dtype(0), axes ? Expanded(op.shape(0).dims(), *axes) : any};
}

Dims Squeezed(Dims dims, DimSpan axes) {
  if (!axes.empty()) return WithoutAxes(dims, axes);
  dims.erase(std::remove(dims.begin(), dims.end(), 1), dims.end());
  return dims;
}

Values LowerSqueeze(Lowering& op) {
  const Value x = op.operand(0);
  const Dims axes = op.Axes(op.Ints(1), x.rank());
  for (const int64_t axis : axes) {
    if (x.dims()[axis] != 1) return op.Fail("axis ", axis, " has size ", x.dims()[axis], ", not 1");
  }
  return ir::Reshape(x, Squeezed(x.dims(), axes));
}

TensorTypes InferSqueeze(Inference& op) {
  const TensorShape& shape = op.shape(0);
  const std::optional<Dims> axes = KnownAxes(op, 1, shape.rank());
  if (axes && (!axes->empty() || shape.IsFullyKnown())) {
    return TensorType{op.dtype(0), Squeezed(shape.dims(), *axes)};
  }
  const int64_t removed = op.shape(1).num_elements();
  return TensorType{op.dtype(0), AnyOfRank(removed > 0 ? shape.rank() - removed : -1)};
}

Values LowerBroadcastTo(Lowering& op) {
  const Value x = op.operand(0);
  Dims dims = op.Ints(1);
  if (op.attr<bool>("two_way")) dims = ir::BroadcastDims(x.dims(), dims).value_or(dims);
  return ir::BroadcastTo(x, dims);
}

TensorTypes InferBroadcastTo(Inference& op) {
  const TensorShape target = ShapeNamedBy(op, 1);
  if (!op.attr<bool>("two_way")) return TensorType{op.dtype(0), target};
  const std::optional<TensorShape> common = BroadcastShapes(op.shape(0), target);
  if (!common) return op.Fail("shapes ", op.shape(0), " and ", target, " do not broadcast");
  return TensorType{op.dtype(0), *common};
}

// Rounding as NumPy does, in the range's own precision, keeps 0.3F / 0.1F at three steps.
long double Steps(DType dtype, long double span, long double delta) {
  if (!IsFloat(dtype)) return span / delta;
  const float single = static_cast<float>(span) / static_cast<float>(delta);
  // Past 2^23 a float would miscount whole steps.
  if (dtype == DType::kFloat32 && std::abs(single) < (1 << 23)) return single;
  return static_cast<double>(span / delta);
}

Values LowerRange(Lowering& op) {
  ir::Builder& builder = op.builder();
  const DType dtype = op.operand(0).dtype();
  if (!IsInteger(dtype) && !IsFloat(dtype)) return op.Fail("a range cannot be of ", dtype);
  const Values bounds = ir::Unify(
      {op.operand(0), op.operand(1), op.has(2) ? op.operand(2) : builder.Scalar(dtype, 1)});
  std::vector<long double> numbers;
  for (const Value bound : bounds) {
    if (bound.num_elements() != 1 || bound.dtype() != dtype) {
      return op.Fail("start, limit and delta must be one real number each");
    }
    const Tensor known = op.Known(bound);
    numbers.push_back(op.ok() ? known.at(0).real() : 0);
  }
  const long double start = numbers[0];
  const long double delta = numbers[2];
  if (delta == 0) return op.Fail("delta cannot be 0");
  const long double count = std::ceil(Steps(dtype, numbers[1] - start, delta));
  if (std::isnan(count) || count > kMaxElements) return op.Fail("the range has too many elements");
  const Value index = builder.Iota(IsFloat(dtype) ? DType::kFloat64 : dtype,
                                   static_cast<int64_t>(std::max(count, 0.0L)));
  return ir::Cast(index * delta + start, dtype);
}

template <int kValue>
Values LowerFillLike(Lowering& op) {
  return op.builder().Fill(op.operand(0).dtype(), op.operand(0).dims(), kValue);
}

}  // namespace

OpDefs ShapeOps() {
  const Attributes out_type = {{"out_type", DType::kInt32}};
  return {
      {.name = "Shape",
       .operands = "input",
       .attributes = out_type,
       .summary = "The size of each axis.",
       .lower = [](Lowering& op) -> Values {
         return Measurement(op, {op.operand(0).rank()}, op.operand(0).dims());
       },
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.attr<DType>("out_type"), {op.shape(0).rank()}};
       }},
      {.name = "Size",
       .operands = "input",
       .attributes = out_type,
       .summary = "The number of elements.",
       .lower = [](Lowering& op) -> Values {
         return Measurement(op, {}, {op.operand(0).num_elements()});
       },
       .infer = InferScalarMeasure},
      {.name = "Rank",
       .operands = "input",
       .attributes = out_type,
       .summary = "The number of axes.",
       .lower = [](Lowering& op) -> Values { return Measurement(op, {}, {op.operand(0).rank()}); },
       .infer = InferScalarMeasure},
      {.name = "Reshape",
       .operands = "tensor shape",
       .attributes = {{"zero_copies", false}},
       .summary = "The same elements under other sizes, of which one may be -1.",
       .lower = LowerReshape,
       .infer = InferReshape},
      {.name = "Transpose",
       .operands = "x perm?",
       .summary = "Reorders the axes, or reverses them.",
       .lower = [](Lowering& op) -> Values { return Transposed(op); },
       .infer = InferTranspose},
      {.name = "ConjugateTranspose",
       .operands = "x perm?",
       .summary = "The conjugate of Transpose.",
       .lower = [](Lowering& op) -> Values { return ir::Conj(Transposed(op)); },
       .infer = InferTranspose},
      {.name = "ExpandDims",
       .operands = "input axis",
       .summary = "Inserts axes of size 1.",
       .lower = LowerExpandDims,
       .infer = InferExpandDims},
      {.name = "Squeeze",
       .operands = "input axis?",
       .summary = "Removes axes of size 1.",
       .lower = LowerSqueeze,
       .infer = InferSqueeze},
      {.name = "BroadcastTo",
       .operands = "input shape",
       .attributes = {{"two_way", false}},
       .summary = "Repeats along new axes and those of size 1.",
       .lower = LowerBroadcastTo,
       .infer = InferBroadcastTo},
      {.name = "Range",
       .operands = "start:T limit:T delta:T?",
       .summary = "Evenly spaced numbers, up to but not including the limit.",
       .lower = LowerRange,
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(0), {kUnknownSize}};
       }},
      {.name = "Fill",
       .operands = "dims value",
       .summary = "One value at every place of a shape.",
       .lower = [](Lowering& op) -> Values {
         if (op.operand(1).num_elements() != 1) return op.Fail("value must be one number");
         return ir::BroadcastTo(ir::Reshape(op.operand(1), {}), op.Ints(0));
       },
       .infer = [](Inference& op) -> TensorTypes {
         return TensorType{op.dtype(1), ShapeNamedBy(op, 0)};
       }},
      {.name = "ZerosLike",
       .operands = "x",
       .summary = "Zeros of the operand's type and shape.",
       .lower = LowerFillLike<0>,
       .infer = LikeFirstOperand},
      {.name = "OnesLike",
       .operands = "x",
       .summary = "Ones of the operand's type and shape.",
       .lower = LowerFillLike<1>,
       .infer = LikeFirstOperand},
  };
}

}  // namespace phasor::ops
