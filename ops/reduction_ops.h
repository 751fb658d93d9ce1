// Ops that fold some axes of a tensor.
//
//   auto total = ops::Sum(scope, x);  // over all axes
//   auto centred = x - ops::Mean(scope, x, {0}, ops::Mean::KeepDims(true));

#ifndef PHASOR_OPS_REDUCTION_OPS_H_
#define PHASOR_OPS_REDUCTION_OPS_H_

#include <optional>

#include "phasor/ops/op.h"

namespace phasor::ops {

// An `axis` that is left out means all of them, and an empty one means none.
template <OpName kName>
class ReductionOp : public Op<ReductionOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Leaves the folded axes in place, with size 1.
    Attrs KeepDims(bool keep) const { return this->With("keep_dims", keep); }
  };
  static Attrs KeepDims(bool keep) { return Attrs().KeepDims(keep); }

  using Op<ReductionOp>::Op;
  ReductionOp(Site site, const Input& input, const Input& axis = std::nullopt,
              const Attrs& attrs = {})
      : Op<ReductionOp>(Build(site, kName.text, {input, axis}, attrs)) {}
};

using Sum = ReductionOp<"Sum">;
using Mean = ReductionOp<"Mean">;
using Max = ReductionOp<"Max">;  // NaN wins, as in Min
using Min = ReductionOp<"Min">;
using Prod = ReductionOp<"Prod">;
using Any = ReductionOp<"Any">;  // of bools, as is All
using All = ReductionOp<"All">;
using LogSumExp = ReductionOp<"LogSumExp">;

// The mean squared distance from the mean. It is real, also for complex input.
class Variance : public Op<Variance> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs KeepDims(bool keep) const { return With("keep_dims", keep); }
    // Divides by the count less this, as NumPy's `ddof`. 0 by default.
    Attrs Correction(int64_t correction) const { return With("correction", correction); }
  };
  static Attrs KeepDims(bool keep) { return Attrs().KeepDims(keep); }
  static Attrs Correction(int64_t correction) { return Attrs().Correction(correction); }

  using Op::Op;
  Variance(Site site, const Input& input, const Input& axis = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "Variance", {input, axis}, attrs)) {}
};

// NumPy's `vector_norm`, with all the axes taken as one vector. It overflows only if the result
// does.
class Norm : public Op<Norm> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs KeepDims(bool keep) const { return With("keep_dims", keep); }
    // Any positive number, or infinity. 2 by default.
    Attrs Ord(double order) const { return With("ord", order); }
  };
  static Attrs KeepDims(bool keep) { return Attrs().KeepDims(keep); }
  static Attrs Ord(double order) { return Attrs().Ord(order); }

  using Op::Op;
  Norm(Site site, const Input& input, const Input& axis = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "Norm", {input, axis}, attrs)) {}
};

// The index of the first extreme element along one axis or, with none, in the flattened input. NaN
// wins.
template <OpName kName>
class ArgExtremeOp : public Op<ArgExtremeOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs KeepDims(bool keep) const { return this->With("keep_dims", keep); }
    // Any integer type that holds every index. int64 by default.
    Attrs OutputType(DType dtype) const { return this->With("output_type", dtype); }
    // Gives the last of several equal elements.
    Attrs LastIndex(bool last) const { return this->With("last_index", last); }
  };
  static Attrs KeepDims(bool keep) { return Attrs().KeepDims(keep); }
  static Attrs OutputType(DType dtype) { return Attrs().OutputType(dtype); }
  static Attrs LastIndex(bool last) { return Attrs().LastIndex(last); }

  using Op<ArgExtremeOp>::Op;
  ArgExtremeOp(Site site, const Input& input, const Input& axis = std::nullopt,
               const Attrs& attrs = {})
      : Op<ArgExtremeOp>(Build(site, kName.text, {input, axis}, attrs)) {}
};

using ArgMax = ArgExtremeOp<"ArgMax">;
using ArgMin = ArgExtremeOp<"ArgMin">;

// A running fold along one axis.
template <OpName kName>
class CumulativeOp : public Op<CumulativeOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Leaves each element out of its own result.
    Attrs Exclusive(bool exclusive) const { return this->With("exclusive", exclusive); }
    // Runs from the end of the axis.
    Attrs Reverse(bool reverse) const { return this->With("reverse", reverse); }
  };
  static Attrs Exclusive(bool exclusive) { return Attrs().Exclusive(exclusive); }
  static Attrs Reverse(bool reverse) { return Attrs().Reverse(reverse); }

  using Op<CumulativeOp>::Op;
  CumulativeOp(Site site, const Input& x, const Input& axis, const Attrs& attrs = {})
      : Op<CumulativeOp>(Build(site, kName.text, {x, axis}, attrs)) {}
};

using Cumsum = CumulativeOp<"Cumsum">;
using Cumprod = CumulativeOp<"Cumprod">;

struct TrailingNormAttrs : AttrsOf<TrailingNormAttrs> {
  // The first of the trailing axes that are normalised together. -1 by default.
  TrailingNormAttrs Axis(int64_t axis) const { return With("axis", axis); }
  // Added to the variance or the mean square. 1e-5 by default.
  TrailingNormAttrs Epsilon(double epsilon) const { return With("epsilon", epsilon); }
};

// (x - mean) / sqrt(variance + epsilon) * scale + bias. `scale` and `bias` broadcast to x.
class LayerNorm : public Op<LayerNorm> {
 public:
  using Attrs = TrailingNormAttrs;
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }
  static Attrs Epsilon(double epsilon) { return Attrs().Epsilon(epsilon); }

  using Op::Op;
  LayerNorm(Site site, const Input& x, const Input& scale = std::nullopt,
            const Input& bias = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "LayerNorm", {x, scale, bias}, attrs)) {}
};

// x / sqrt(mean(x * x) + epsilon) * scale.
class RMSNorm : public Op<RMSNorm> {
 public:
  using Attrs = TrailingNormAttrs;
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }
  static Attrs Epsilon(double epsilon) { return Attrs().Epsilon(epsilon); }

  using Op::Op;
  RMSNorm(Site site, const Input& x, const Input& scale = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "RMSNorm", {x, scale}, attrs)) {}
};

// x over its Euclidean norm along some axes, however large or small that is. Zero stays zero.
class L2Normalize : public Op<L2Normalize> {
 public:
  using Op::Op;
  L2Normalize(Site site, const Input& x, const Input& axis = std::nullopt)
      : Op(Build(site, "L2Normalize", {x, axis})) {}
};

// From each row of x [..., M, D] to each row of y [..., N, D], giving [..., M, N]. They are found
// from differences, so they stay accurate for rows that are nearly equal.
using EuclideanDistances = BinaryOp<"EuclideanDistances">;
using ManhattanDistances = BinaryOp<"ManhattanDistances">;
using CosineDistances = BinaryOp<"CosineDistances">;  // 1 - cosine, and 1 if a row is zero

}  // namespace phasor::ops

#endif  // PHASOR_OPS_REDUCTION_OPS_H_
