#include "phasor/ops/reduction_ops.h"

#include <algorithm>
#include <cmath>

#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/families.h"
#include "phasor/ops/network_lowerings.h"
#include "phasor/ops/shape_rules.h"
#include "phasor/ops/type_checks.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

Dims FoldedAxes(Lowering& op) {
  const int rank = op.operand(0).rank();
  return op.has(1) ? op.Axes(op.Ints(1), rank) : Counting(rank);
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

TensorTypes Folded(Inference& op) { return TensorType{op.dtype(0), FoldedShape(op)}; }

TensorTypes FoldedToReal(Inference& op) {
  return TensorType{RealType(op.dtype(0)), FoldedShape(op)};
}

TensorTypes FoldedToIndex(Inference& op) {
  return TensorType{op.attr<DType>("output_type"), FoldedShape(op)};
}

// `kFold` keeps the axes that it folds.
template <Value (*kFold)(Lowering&, Value, DimSpan)>
Values LowerReduction(Lowering& op) {
  const Dims axes = FoldedAxes(op);
  const Value folded = kFold(op, op.operand(0), axes);
  if (op.attr<bool>("keep_dims")) return folded;
  return ir::Reshape(folded, WithoutAxes(folded.dims(), axes));
}

OpDef Reduction(std::string_view name, std::string_view summary, Values (*lower)(Lowering&),
                TensorTypes (*infer)(Inference&) = Folded, Attributes attributes = {}) {
  return {.name = name,
          .operands = "input axis?",
          .attributes = attributes.Set("keep_dims", false),
          .summary = summary,
          .lower = lower,
          .infer = infer,
          .widens_halves = true};
}

template <Opcode kOpcode>
Value Fold(Lowering& /*op*/, Value x, DimSpan axes) {
  return ir::Reduce(kOpcode, x, axes);
}

template <Opcode kOpcode>
Value FoldBools(Lowering& /*op*/, Value x, DimSpan axes) {
  return ir::Reduce(kOpcode, Bools(x), axes);
}

Value Total(Value x, DimSpan axes) { return ir::Reduce(Opcode::kAdd, x, axes); }
Value Modulus(Value x) { return ir::Map(Opcode::kAbs, x); }
Value Root(Value x) { return ir::Map(Opcode::kSqrt, x); }

Value SquaredModulus(Value x) {
  if (!IsComplex(x.dtype())) return x * x;
  return SquaredModulus(ir::Real(x)) + SquaredModulus(ir::Imag(x));
}

// In double precision, where the squares of narrower types always fit.
Value SumOfSquares(Value x, DimSpan axes) {
  if (IsComplex(x.dtype()))
    return SumOfSquares(ir::Real(x), axes) + SumOfSquares(ir::Imag(x), axes);
  return Total(SquaredModulus(ir::Cast(x, DType::kFloat64)), axes);
}

Value MeanOf(Lowering& /*op*/, Value x, DimSpan axes) {
  return ir::Cast(Average(WideForSums(x), axes), x.dtype());
}

Value LogSumExpOf(Lowering& /*op*/, Value x, DimSpan axes) {
  const Value largest = ir::Reduce(Opcode::kMax, RealFloats(x), axes);
  const Value shift = ir::Select(Modulus(largest) < INFINITY, largest, 0);
  return ir::Map(Opcode::kLog, Total(ir::Map(Opcode::kExp, x - shift), axes)) + shift;
}

Value VarianceOf(Lowering& op, Value x, DimSpan axes) {
  const double freedom =
      static_cast<double>(CountOver(x, axes)) - static_cast<double>(op.attr<int64_t>("correction"));
  const Value centred = x - Average(RealOrComplexFloats(x), axes);
  return Total(SquaredModulus(centred), axes) / std::max(freedom, 0.0);
}

Value EuclideanNorm(Value x, DimSpan axes) {
  if (x.dtype() == DType::kFloat64) return ir::Reduce(Opcode::kHypot, x, axes);
  if (x.dtype() == DType::kFloat32) return ir::Cast(Root(SumOfSquares(x, axes)), x.dtype());
  const auto of_part = [&](Value part) {
    const Value length = EuclideanNorm(part, axes);
    return ir::Reshape(length, Splice(length.dims(), 0, 0, {1}));
  };
  const Value lengths = ir::Concat({of_part(ir::Real(x)), of_part(ir::Imag(x))}, 0);
  return ir::Reshape(EuclideanNorm(lengths, {0}), Splice(lengths.dims(), 0, 1, {}));
}

struct Normalized {
  Value vectors;  // each of length 1, unless it is zero
  Value is_zero;
};

// A length may overflow or be subnormal, so the vectors are first scaled by a power of two.
Normalized Normalize(Value x, DimSpan axes) {
  const bool is_double = RealType(x.dtype()) == DType::kFloat64;
  const double bound = is_double ? 0x1p900 : 0x1p250;
  const double scale = is_double ? 0x1p600 : 0x1p64;
  Value squares = SumOfSquares(x, axes);
  const Value one = x.builder().Scalar(DType::kFloat64, 1);
  const Value factor =
      ir::Select(squares > bound, 1 / scale, ir::Select(squares < 1 / bound, scale, one));
  x = x * ir::Cast(factor, RealType(x.dtype()));
  squares = is_double ? SumOfSquares(x, axes) : squares * factor * factor;
  const Value is_zero = ir::Equal(squares, 0);
  return {x / ir::Cast(ir::Select(is_zero, 1, Root(squares)), RealType(x.dtype())), is_zero};
}

Value NormOf(Lowering& op, Value x, DimSpan axes) {
  const double order = op.attr<double>("ord");
  if (std::isnan(order) || order <= 0) return op.Fail("ord must be positive, not ", order);
  if (order == 1) return Total(Modulus(x), axes);
  if (order == 2) return EuclideanNorm(RealOrComplexFloats(x), axes);
  const Value sizes = Modulus(RealOrComplexFloats(x));
  const Value largest = ir::Max(ir::Reduce(Opcode::kMax, sizes, axes), 0);
  if (std::isinf(order)) return largest;
  const Value unit = ir::Select((largest > 0) & (largest < INFINITY), largest, 1);
  return unit *
         ir::Map(Opcode::kPow, Total(ir::Map(Opcode::kPow, sizes / unit, order), axes), 1 / order);
}

template <Opcode kOpcode>
Value IndexOfExtreme(Lowering& op, Value x, DimSpan axes) {
  const DType dtype = op.attr<DType>("output_type");
  const int64_t count = CountOver(x, axes);
  if (op.has(1) && axes.size() != 1) return op.Fail("axis must be one integer");
  if (count == 0) return op.Fail("an empty axis has no extreme element");
  if (!IsInteger(dtype) || Highest(dtype) < static_cast<long double>(count - 1)) {
    return op.Fail("output_type must be an integer type that holds ", count - 1, ", not ", dtype);
  }
  const bool last = op.attr<bool>("last_index");
  // A long line is searched in one pass. It takes two to have many lines in each vector, which pays
  // if they are short or lie side by side.
  constexpr int64_t kManyLines = 16;
  const int first_axis = axes.empty() ? 0 : static_cast<int>(axes.front());
  const Dims dims = Splice(x.dims(), first_axis, std::ssize(axes), Dims(axes.size(), 1));
  const int64_t inner = NumElements(DimSpan(dims).subspan(first_axis));
  if (inner < kManyLines && !last && count >= prim::Sort::kShortestExtremeRow) {
    const Value lines = ir::Reshape(x, Splice(x.dims(), first_axis, std::ssize(axes), {count}));
    return ir::Cast(ir::Reshape(ir::ArgExtreme(lines, first_axis, kOpcode == Opcode::kMax), dims),
                    dtype);
  }
  Dims along(x.rank(), 1);
  for (const int64_t axis : axes) along[axis] = x.dims()[axis];
  const Value index = ir::Reshape(
      op.builder().Iota(count <= INT32_MAX ? DType::kInt32 : DType::kInt64, count), along);

  Value is_extreme = ir::Equal(x, ir::Reduce(kOpcode, x, axes));
  if (IsFloat(x.dtype())) is_extreme = is_extreme | ir::NotEqual(x, x);
  const Value candidates = ir::Select(is_extreme, index, last ? 0 : count - 1);
  return ir::Cast(ir::Reduce(last ? Opcode::kMax : Opcode::kMin, candidates, axes), dtype);
}

template <Opcode kOpcode>
Values LowerCumulative(Lowering& op) {
  Value x = op.operand(0);
  const int axis = op.Axis(op.Int(1), x.rank());
  if (!op.ok()) return x;
  const bool reverse = op.attr<bool>("reverse");
  if (reverse) x = ir::Reverse(x, axis);
  if (op.attr<bool>("exclusive")) {
    Dims before(op.operand(0).rank());
    Dims after = before;
    before[axis] = 1;
    after[axis] = -1;
    x = ir::Pad(x, before, after, kOpcode == Opcode::kMul ? 1 : 0);
  }
  x = ir::Scan(kOpcode, x, axis);
  return reverse ? ir::Reverse(x, axis) : x;
}

OpDef Cumulative(std::string_view name, std::string_view summary, Values (*lower)(Lowering&)) {
  return {.name = name,
          .operands = "x axis",
          .attributes = {{"exclusive", false}, {"reverse", false}},
          .summary = summary,
          .lower = lower,
          .infer = LikeFirstOperand};
}

template <bool kCentres>
Values LowerTrailingNorm(Lowering& op) {
  Value x = RealFloats(op.operand(0));
  const int first = op.Axis(op.attr<int64_t>("axis"), x.rank());
  const Dims axes = Counting(x.rank() - first, first);
  x = (kCentres ? Standardize : OverRootMeanSquare)(x, axes, op.attr<double>("epsilon"));
  if (op.has(1)) x = x * ir::BroadcastTo(RealFloats(op.operand(1)), x.dims());
  if (op.has(2)) x = x + ir::BroadcastTo(RealFloats(op.operand(2)), x.dims());
  return x;
}

OpDef TrailingNorm(std::string_view name, std::string_view operands, std::string_view summary,
                   Values (*lower)(Lowering&)) {
  return {.name = name,
          .operands = operands,
          .attributes = {{"axis", int64_t{-1}}, {"epsilon", 1e-5}},
          .summary = summary,
          .lower = lower,
          .infer = LikeFirstOperand,
          .widens_halves = true};
}

Values LowerL2Normalize(Lowering& op) {
  return Normalize(RealOrComplexFloats(op.operand(0)), FoldedAxes(op)).vectors;
}

// The metrics take [..., M, 1, D] and [..., 1, N, D], of one rank, and fold `last`.

Value Euclidean(Value x, Value y, DimSpan last) {
  return EuclideanNorm(RealOrComplexFloats(x - y), last);
}

Value Manhattan(Value x, Value y, DimSpan last) {
  if (IsInteger(x.dtype())) return Total(ir::Max(x, y) - ir::Min(x, y), last);  // may be unsigned
  return Total(Modulus(x - y), last);
}

// 1 - cosine cancels, but equals half the squared distance between the unit vectors.
Value Cosine(Value x, Value y, DimSpan last) {
  const Normalized from = Normalize(RealOrComplexFloats(x), last);
  const Normalized to = Normalize(y, last);
  return ir::Select(from.is_zero | to.is_zero, 1,
                    0.5 * Total(SquaredModulus(from.vectors - to.vectors), last));
}

template <Value (*kMetric)(Value, Value, DimSpan)>
Values LowerDistances(Lowering& op) {
  const DType dtype = RealType(ir::Unify(op.operands())[0].dtype());
  const Value x = ir::Widen(op.operand(0));
  const Value y = ir::Widen(op.operand(1));
  if (x.rank() < 2 || y.rank() < 2 || x.dim(-1) != y.dim(-1)) {
    return op.Fail("it takes two matrices whose rows are of one length");
  }
  const int rank = std::max(x.rank(), y.rank()) + 1;
  const auto spread = [rank](Value rows, int axes_after) {
    Dims dims = rows.dims();
    dims.insert(dims.end() - axes_after, 1);
    dims.insert(dims.begin(), rank - dims.size(), 1);
    return ir::Reshape(rows, dims);
  };
  const Dims last = {rank - 1};
  const Value distances = kMetric(spread(x, 1), spread(y, 2), last);
  return ir::Cast(ir::Reshape(distances, WithoutAxes(distances.dims(), last)), dtype);
}

TensorTypes InferDistances(Inference& op) {
  const DType dtype = RealType(op.dtype(0));
  if (op.shape(0).rank() < 2 || op.shape(1).rank() < 2) return TensorType{dtype};
  Dims from = op.shape(0).dims();
  from.back() = 1;
  Dims to = op.shape(1).dims();
  to.back() = std::exchange(to[to.size() - 2], 1);
  return TensorType{dtype, BroadcastShapes(from, to).value_or(TensorShape::Unknown())};
}

OpDef Distances(std::string_view name, std::string_view summary, Values (*lower)(Lowering&)) {
  return {.name = name,
          .operands = "x:T y:T",
          .summary = summary,
          .lower = lower,
          .infer = InferDistances};
}

}  // namespace

OpDefs ReductionOps() {
  const Attributes index_attributes = {{"output_type", DType::kInt64}, {"last_index", false}};
  return {
      Reduction("Sum", "The sum over some axes.", LowerReduction<Fold<Opcode::kAdd>>),
      Reduction("Mean", "The mean over some axes. That of integers is truncated.",
                LowerReduction<MeanOf>),
      Reduction("Max", "The largest element over some axes. NaN wins.",
                LowerReduction<Fold<Opcode::kMax>>),
      Reduction("Min", "The smallest element over some axes. NaN wins.",
                LowerReduction<Fold<Opcode::kMin>>),
      Reduction("Prod", "The product over some axes.", LowerReduction<Fold<Opcode::kMul>>),
      Reduction("Any", "Whether any element over some axes is true.",
                LowerReduction<FoldBools<Opcode::kMax>>),
      Reduction("All", "Whether every element over some axes is true.",
                LowerReduction<FoldBools<Opcode::kMin>>),
      Reduction("LogSumExp", "log(sum(exp(x))) over some axes, without overflow.",
                LowerReduction<LogSumExpOf>),
      Reduction("Variance", "The variance over some axes.", LowerReduction<VarianceOf>,
                FoldedToReal, {{"correction", int64_t{0}}}),
      Reduction("Norm", "The vector norm over some axes.", LowerReduction<NormOf>, FoldedToReal,
                {{"ord", 2.0}}),
      Reduction("ArgMax", "The index of the largest element along an axis. NaN wins.",
                LowerReduction<IndexOfExtreme<Opcode::kMax>>, FoldedToIndex, index_attributes),
      Reduction("ArgMin", "The index of the smallest element along an axis. NaN wins.",
                LowerReduction<IndexOfExtreme<Opcode::kMin>>, FoldedToIndex, index_attributes),
      Cumulative("Cumsum", "The running sum along an axis.", LowerCumulative<Opcode::kAdd>),
      Cumulative("Cumprod", "The running product along an axis.", LowerCumulative<Opcode::kMul>),
      TrailingNorm("LayerNorm", "x:T scale:T? bias:T?",
                   "Gives the trailing axes a mean of 0 and a variance of 1.",
                   LowerTrailingNorm<true>),
      TrailingNorm("RMSNorm", "x:T scale:T?", "Gives the trailing axes a mean square of 1.",
                   LowerTrailingNorm<false>),
      {.name = "L2Normalize",
       .operands = "x axis?",
       .summary = "Divides by the Euclidean norm over some axes. Zero stays zero.",
       .lower = LowerL2Normalize,
       .infer = LikeFirstOperand,
       .widens_halves = true},
      Distances("EuclideanDistances", "The distance from each row of x to each row of y.",
                LowerDistances<Euclidean>),
      Distances("ManhattanDistances", "The sum of absolute differences, for all pairs of rows.",
                LowerDistances<Manhattan>),
      Distances("CosineDistances", "1 less the cosine of the angle, for all pairs of rows.",
                LowerDistances<Cosine>),
  };
}

}  // namespace phasor::ops
