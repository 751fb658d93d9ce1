// Ops that take a part of a tensor. With literal bounds they are views, which cost no copy.
//
//   auto corner = ops::Slice(scope, image, {0, 0}, {64, 64});
//   auto odd_columns = ops::SliceAxes(scope, image, {1}, {INT64_MAX}, {-1}, {2});
//   auto halves = ops::Split(scope, 0, image, 2);  // halves[0] and halves[1]

#ifndef PHASOR_OPS_SLICE_OPS_H_
#define PHASOR_OPS_SLICE_OPS_H_

#include <cstdint>
#include <optional>

#include "phasor/ops/op.h"

namespace phasor::ops {

// (input, begin, size): a box that must lie inside the input. A size of -1 reaches the end. Unless
// it does, `begin` may change from run to run at no cost in planning.
using Slice = TernaryOp<"Slice">;

// NumPy's `input[begin[0]:end[0]:strides[0], ...]`: negative bounds count from the end, and all are
// clamped. Bit i of a mask applies to entry i.
class StridedSlice : public Op<StridedSlice> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs BeginMask(int64_t mask) const { return With("begin_mask", mask); }             // [:end]
    Attrs EndMask(int64_t mask) const { return With("end_mask", mask); }                 // [begin:]
    Attrs EllipsisMask(int64_t mask) const { return With("ellipsis_mask", mask); }       // [...]
    Attrs NewAxisMask(int64_t mask) const { return With("new_axis_mask", mask); }        // [None]
    Attrs ShrinkAxisMask(int64_t mask) const { return With("shrink_axis_mask", mask); }  // [begin]
  };
  static Attrs BeginMask(int64_t mask) { return Attrs().BeginMask(mask); }
  static Attrs EndMask(int64_t mask) { return Attrs().EndMask(mask); }
  static Attrs EllipsisMask(int64_t mask) { return Attrs().EllipsisMask(mask); }
  static Attrs NewAxisMask(int64_t mask) { return Attrs().NewAxisMask(mask); }
  static Attrs ShrinkAxisMask(int64_t mask) { return Attrs().ShrinkAxisMask(mask); }

  using Op::Op;
  StridedSlice(Site site, const Input& input, const Input& begin, const Input& end,
               const Input& strides = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "StridedSlice", {input, begin, end, strides}, attrs)) {}
};

// As StridedSlice, on the named axes or else on the first ones. This is ONNX's Slice.
class SliceAxes : public Op<SliceAxes> {
 public:
  using Op::Op;
  SliceAxes(Site site, const Input& input, const Input& begin, const Input& end,
            const Input& axes = std::nullopt, const Input& strides = std::nullopt)
      : Op(Build(site, "SliceAxes", {input, begin, end, axes, strides})) {}
};

using Reverse = BinaryOp<"Reverse">;  // (tensor, axes)

// `num_split` equal parts.
class Split : public Op<Split> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Rounds the size of the parts up, so that the last may be shorter, as in ONNX.
    Attrs Uneven(bool uneven) const { return With("uneven", uneven); }
  };
  static Attrs Uneven(bool uneven) { return Attrs().Uneven(uneven); }

  using Op::Op;
  Split(Site site, const Input& axis, const Input& value, int64_t num_split, Attrs attrs = {})
      : Op(Build(site, "Split", {axis, value}, attrs.Set("num_split", num_split))) {}
};

// `num_split` parts of the given sizes, of which one may be -1.
class SplitV : public Op<SplitV> {
 public:
  using Op::Op;
  SplitV(Site site, const Input& value, const Input& size_splits, const Input& axis,
         int64_t num_split)
      : Op(Build(site, "SplitV", {value, size_splits, axis}, {{"num_split", num_split}})) {}
};

// The `num` slices along an axis, by default the first, without that axis.
class Unstack : public Op<Unstack> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Axis(int64_t axis) const { return With("axis", axis); }
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }

  using Op::Op;
  Unstack(Site site, const Input& value, int64_t num, Attrs attrs = {})
      : Op(Build(site, "Unstack", {value}, attrs.Set("num", num))) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SLICE_OPS_H_
