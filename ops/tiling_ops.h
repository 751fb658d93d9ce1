// Ops on the disjoint blocks that tile a tensor. The second operand gives the block's sizes, as
// whole numbers of any real type.
//
//   auto thumbnail = ops::DownSample(scope, image, {4, 4});  // of [height, width, channels]
//   auto blocky = ops::UpSample(scope, thumbnail, {4, 4});

#ifndef PHASOR_OPS_TILING_OPS_H_
#define PHASOR_OPS_TILING_OPS_H_

#include "phasor/ops/op.h"

namespace phasor::ops {

// The largest element of each block of the trailing axes.
class BlockMax : public Op<BlockMax> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Drops the partial blocks at the ends.
    Attrs IgnoreBorder(bool ignore) const { return With("ignore_border", ignore); }
  };
  static Attrs IgnoreBorder(bool ignore) { return Attrs().IgnoreBorder(ignore); }

  using Op::Op;
  BlockMax(Site site, const Input& x, const Input& block, const Attrs& attrs = {})
      : Op(Build(site, "BlockMax", {x, block}, attrs)) {}
};

// Replaces each element by the sum of its block of the trailing axes, which may be partial.
using BlockSum = BinaryOp<"BlockSum">;

// The mean of each whole block of the leading axes.
using DownSample = BinaryOp<"DownSample">;

// Makes a block of each element, along the leading axes.
using UpSample = BinaryOp<"UpSample">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_TILING_OPS_H_
