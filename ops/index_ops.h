// Ops that pick, place and order elements by index. Indices are of any integer type. A negative one
// counts from the end, and one out of range on any axis fails the run.
//
//   auto vectors = ops::Gather(scope, embeddings, tokens);
//   auto best = ops::TopK(scope, scores, 5);  // best.values() and best.indices()

#ifndef PHASOR_OPS_INDEX_OPS_H_
#define PHASOR_OPS_INDEX_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

struct GatherAttrs : AttrsOf<GatherAttrs> {
  // So many leading axes are common to both operands, and each place on them has its own indices.
  GatherAttrs BatchDims(int64_t count) const { return With("batch_dims", count); }
};

// NumPy's `take`: the axes of `indices` replace `axis`, by default the first after the batch axes.
class Gather : public Op<Gather> {
 public:
  using Attrs = GatherAttrs;
  static Attrs BatchDims(int64_t count) { return Attrs().BatchDims(count); }

  using Op::Op;
  Gather(Site site, const Input& params, const Input& indices, const Input& axis = std::nullopt,
         const Attrs& attrs = {})
      : Op(Build(site, "Gather", {params, indices, axis}, attrs)) {}
};

// Each line along the last axis of `indices` is a position on the leading axes of `params`.
class GatherND : public Op<GatherND> {
 public:
  using Attrs = GatherAttrs;
  static Attrs BatchDims(int64_t count) { return Attrs().BatchDims(count); }

  using Op::Op;
  GatherND(Site site, const Input& params, const Input& indices, const Attrs& attrs = {})
      : Op(Build(site, "GatherND", {params, indices}, attrs)) {}
};

// (params, indices, axis): NumPy's `take_along_axis`, but that the result always has the shape of
// `indices`, which may be smaller than `params` on any axis, as in ONNX and PyTorch.
using GatherElements = TernaryOp<"GatherElements">;

// (indices, updates, shape): zeros, plus the updates at the positions that GatherND would read.
using ScatterND = TernaryOp<"ScatterND">;

struct ScatterAttrs : AttrsOf<ScatterAttrs> {
  // How an update meets the element: update (the default; the last one wins), add, mul, min or max.
  ScatterAttrs Reduction(const std::string& how) const { return With("reduction", how); }
};

// A copy of `tensor` with `updates` at the positions that GatherND would read.
class TensorScatter : public Op<TensorScatter> {
 public:
  using Attrs = ScatterAttrs;
  static Attrs Reduction(const std::string& how) { return Attrs().Reduction(how); }

  using Op::Op;
  TensorScatter(Site site, const Input& tensor, const Input& indices, const Input& updates,
                const Attrs& attrs = {})
      : Op(Build(site, "TensorScatter", {tensor, indices, updates}, attrs)) {}
};

// A copy of `tensor` with `updates` at the positions that GatherElements would read.
class ScatterElements : public Op<ScatterElements> {
 public:
  using Attrs = ScatterAttrs;
  static Attrs Reduction(const std::string& how) { return Attrs().Reduction(how); }

  using Op::Op;
  ScatterElements(Site site, const Input& tensor, const Input& indices, const Input& updates,
                  const Input& axis, const Attrs& attrs = {})
      : Op(Build(site, "ScatterElements", {tensor, indices, updates, axis}, attrs)) {}
};

// A new axis of `depth` that has `on_value` at each index and `off_value` elsewhere.
class OneHot : public Op<OneHot> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Axis(int64_t axis) const { return With("axis", axis); }  // the last by default
    // If false, an index out of range turns nothing on, as in TensorFlow and ONNX.
    Attrs CheckRange(bool check) const { return With("check_range", check); }
    // If false, every negative index is out of range, as in TensorFlow.
    Attrs WrapNegative(bool wrap) const { return With("wrap_negative", wrap); }
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }
  static Attrs CheckRange(bool check) { return Attrs().CheckRange(check); }
  static Attrs WrapNegative(bool wrap) { return Attrs().WrapNegative(wrap); }

  using Op::Op;
  OneHot(Site site, const Input& indices, const Input& depth, const Input& on_value = 1.0F,
         const Input& off_value = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "OneHot", {indices, depth, on_value, off_value}, attrs)) {}
};

// (input, num_lower, num_upper): keeps so many diagonals below and above the main one of each
// matrix, or all if the number is negative, and zeroes the rest.
using MatrixBandPart = TernaryOp<"MatrixBandPart">;

// (input, k): NumPy's `triu` and `tril`, which keep what is above or below diagonal k, and it too.
using Triu = BinaryOp<"Triu">;
using Tril = BinaryOp<"Tril">;

// A stable sort along `axis`, by default the last. NaN counts as the largest.
template <OpName kName>
class SortOp : public Op<SortOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Descending(bool descending) const { return this->With("descending", descending); }
  };
  static Attrs Descending(bool descending) { return Attrs().Descending(descending); }

  using Op<SortOp>::Op;
  SortOp(Site site, const Input& values, const Input& axis = std::nullopt, const Attrs& attrs = {})
      : Op<SortOp>(Build(site, kName.text, {values, axis}, attrs)) {}
};

using Sort = SortOp<"Sort">;
using ArgSort = SortOp<"ArgSort">;  // int64

// The `k` largest elements along an axis, in order. Of equal ones, the earlier comes first.
class TopK : public Op<TopK> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Axis(int64_t axis) const { return With("axis", axis); }  // the last by default
    Attrs Largest(bool largest) const { return With("largest", largest); }
    Attrs IndexType(DType dtype) const { return With("index_type", dtype); }  // int32 by default
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }
  static Attrs Largest(bool largest) { return Attrs().Largest(largest); }
  static Attrs IndexType(DType dtype) { return Attrs().IndexType(dtype); }

  using Op::Op;
  TopK(Site site, const Input& input, const Input& k, const Attrs& attrs = {})
      : Op(Build(site, "TopK", {input, k}, attrs)) {}

  Output values() const { return (*this)[0]; }
  Output indices() const { return (*this)[1]; }
};

// The int64 position of each element that is not zero, as [count, rank]. Each new count costs a
// plan for what follows. To choose between two tensors, use Select.
using Where = UnaryOp<"Where">;

// The distinct elements of a tensor, as a list in the order in which they first occur. Each NaN is
// distinct. The other results are int64.
class Unique : public Op<Unique> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Sorted(bool sorted) const { return With("sorted", sorted); }
  };
  static Attrs Sorted(bool sorted) { return Attrs().Sorted(sorted); }

  using Op::Op;
  Unique(Site site, const Input& x, const Attrs& attrs = {})
      : Op(Build(site, "Unique", {x}, attrs)) {}

  Output values() const { return (*this)[0]; }
  Output inverse() const { return (*this)[1]; }  // a list of each element's place in `values`
  Output counts() const { return (*this)[2]; }
  Output first_indices() const { return (*this)[3]; }
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_INDEX_OPS_H_
