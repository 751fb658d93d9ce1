// Ops that tell, change or fill a shape. None of them moves data.
//
//   auto rows = ops::Reshape(scope, x, {-1, 64});
//   auto columns = ops::Transpose(scope, rows, {1, 0});
//   auto halves = ops::Fill(scope, ops::Shape(scope, columns), 0.5f);

#ifndef PHASOR_OPS_SHAPE_OPS_H_
#define PHASOR_OPS_SHAPE_OPS_H_

#include <optional>

#include "phasor/ops/op.h"

namespace phasor::ops {

template <OpName kName>
class MeasureOp : public Op<MeasureOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // int32 by default. A size that the type cannot hold is an error.
    Attrs OutType(DType dtype) const { return this->With("out_type", dtype); }
  };
  static Attrs OutType(DType dtype) { return Attrs().OutType(dtype); }

  using Op<MeasureOp>::Op;
  MeasureOp(Site site, const Input& input, const Attrs& attrs = {})
      : Op<MeasureOp>(Build(site, kName.text, {input}, attrs)) {}
};

using Shape = MeasureOp<"Shape">;
using Size = MeasureOp<"Size">;  // the number of elements
using Rank = MeasureOp<"Rank">;

// One size may be -1, which stands for whatever is left.
class Reshape : public Op<Reshape> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // A size of 0 stands for the input's size on that axis, as in ONNX.
    Attrs ZeroCopies(bool copies) const { return With("zero_copies", copies); }
  };
  static Attrs ZeroCopies(bool copies) { return Attrs().ZeroCopies(copies); }

  using Op::Op;
  Reshape(Site site, const Input& tensor, const Input& shape, const Attrs& attrs = {})
      : Op(Build(site, "Reshape", {tensor, shape}, attrs)) {}
};

// Axis i of the result is axis `perm[i]` of `x`. With no `perm`, the axes are reversed.
template <OpName kName>
class TransposeOp : public Op<TransposeOp<kName>> {
 public:
  using Op<TransposeOp>::Op;
  TransposeOp(Site site, const Input& x, const Input& perm = std::nullopt)
      : Op<TransposeOp>(Build(site, kName.text, {x, perm})) {}
};

using Transpose = TransposeOp<"Transpose">;
using ConjugateTranspose = TransposeOp<"ConjugateTranspose">;

// (input, axis): inserts axes of size 1. `axis` is one place in the result, or a list of them.
using ExpandDims = BinaryOp<"ExpandDims">;

// Removes axes of size 1: those named, or all of them if `axis` is left out or empty.
class Squeeze : public Op<Squeeze> {
 public:
  static Input Axis(const Dims& axes) { return axes; }  // TensorFlow's spelling

  using Op::Op;
  Squeeze(Site site, const Input& input, const Input& axis = std::nullopt)
      : Op(Build(site, "Squeeze", {input, axis})) {}
};

class BroadcastTo : public Op<BroadcastTo> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // `shape` is broadcast against the input's too, as in ONNX's Expand.
    Attrs TwoWay(bool two_way) const { return With("two_way", two_way); }
  };
  static Attrs TwoWay(bool two_way) { return Attrs().TwoWay(two_way); }

  using Op::Op;
  BroadcastTo(Site site, const Input& input, const Input& shape, const Attrs& attrs = {})
      : Op(Build(site, "BroadcastTo", {input, shape}, attrs)) {}
};

// start, start + delta, ... up to but not including `limit`.
class Range : public Op<Range> {
 public:
  using Op::Op;
  Range(Site site, const Input& start, const Input& limit, const Input& delta = std::nullopt)
      : Op(Build(site, "Range", {start, limit, delta})) {}
};

using Fill = BinaryOp<"Fill">;  // (dims, value)
using ZerosLike = UnaryOp<"ZerosLike">;
using OnesLike = UnaryOp<"OnesLike">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SHAPE_OPS_H_
