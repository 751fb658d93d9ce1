#include "phasor/ops/tiling_ops.h"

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

enum class Side : uint8_t { kLeading, kTrailing };

// The size of a block on every axis of the first operand.
Dims BlockSizes(Lowering& op, Side side) {
  const int rank = op.operand(0).rank();
  const int64_t count = op.operand(1).num_elements();
  if (count > rank) op.Fail("a block of ", count, " axes does not fit rank ", rank);
  const Tensor given = op.Known(op.operand(1));
  Dims block(rank, 1);
  for (int64_t i = 0; op.ok() && i < count; ++i) {
    const long double size = given.at(i).real();
    if (size >= 1 && size <= kMaxElements && given.at(i) == std::floor(size)) {
      block[side == Side::kLeading ? i : rank - count + i] = static_cast<int64_t>(size);
    } else {
      op.Fail("the sizes of a block must be whole numbers from 1 to ", kMaxElements);
    }
  }
  return block;
}

// A tensor of `counts` blocks, seen with a further axis for the place within a block wherever that
// is longer than 1.
struct Tiling {
  Tiling(DimSpan counts, DimSpan block) {
    for (size_t axis = 0; axis < counts.size(); ++axis) {
      split.push_back(counts[axis]);
      folded.push_back(counts[axis]);
      const __int128 size = static_cast<__int128>(counts[axis]) * block[axis];
      whole.push_back(static_cast<int64_t>(std::min<__int128>(size, INT64_MAX)));
      if (block[axis] == 1) continue;
      within.push_back(std::ssize(split));
      split.push_back(block[axis]);
      folded.push_back(1);
    }
  }

  Dims whole;
  Dims split;
  Dims folded;  // as `split`, with 1 on the further axes
  Dims within;  // the further axes
};

// Crops the ends of the axes, or pads them.
Value Fitted(Value x, DimSpan dims, ir::Term fill = 0) {
  Dims after;
  for (int axis = 0; axis < x.rank(); ++axis) after.push_back(dims[axis] - x.dim(axis));
  return ir::Pad(x, Dims(x.rank()), after, fill);
}

// A block that is larger than `x` does what one as large would, with more padding.
Dims NoLargerThan(Value x, Dims block) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    block[axis] = std::clamp<int64_t>(x.dim(axis), 1, block[axis]);
  }
  return block;
}

Value FoldBlocks(Opcode opcode, Value x, Dims block, bool keeps_partial) {
  Dims counts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    counts.push_back((x.dim(axis) + (keeps_partial ? block[axis] - 1 : 0)) / block[axis]);
  }
  const Tiling tiling(counts, NoLargerThan(x, block));
  const Value whole = Fitted(x, tiling.whole, opcode == Opcode::kMax ? Lowest(x.dtype()) : 0);
  return ir::Reshape(ir::Reduce(opcode, ir::Reshape(whole, tiling.split), tiling.within), counts);
}

Value Repeat(Value x, DimSpan block) {
  const Tiling tiling(x.dims(), block);
  return ir::Reshape(ir::BroadcastTo(ir::Reshape(x, tiling.folded), tiling.split), tiling.whole);
}

Values LowerBlockMax(Lowering& op) {
  const Value x = OfKind(op.operand(0), !IsComplex(op.operand(0).dtype()), "real numbers");
  return FoldBlocks(Opcode::kMax, x, BlockSizes(op, Side::kTrailing),
                    !op.attr<bool>("ignore_border"));
}

Values LowerBlockSum(Lowering& op) {
  const Value x = op.operand(0);
  const Dims block = NoLargerThan(x, BlockSizes(op, Side::kTrailing));
  return Fitted(Repeat(FoldBlocks(Opcode::kAdd, x, block, true), block), x.dims());
}

Values LowerDownSample(Lowering& op) {
  const Value x = op.operand(0);
  const Dims block = BlockSizes(op, Side::kLeading);
  const Value sums = FoldBlocks(Opcode::kAdd, WideForSums(x), block, false);
  return ir::Cast(sums / NumElements(NoLargerThan(x, block)), x.dtype());
}

Values LowerUpSample(Lowering& op) { return Repeat(op.operand(0), BlockSizes(op, Side::kLeading)); }

// The axes that a block does not span keep their sizes.
template <Side kSide>
TensorTypes InferResampled(Inference& op) {
  if (!op.shape(0).has_rank()) return op.type(0);
  Dims dims = op.shape(0).dims();
  int64_t count = op.shape(1).num_elements();
  if (count == kUnknownSize || count > std::ssize(dims)) count = std::ssize(dims);
  std::fill_n(kSide == Side::kLeading ? dims.begin() : dims.end() - count, count, kUnknownSize);
  return TensorType{op.dtype(0), dims};
}

}  // namespace

OpDefs TilingOps() {
  return {
      {.name = "BlockMax",
       .operands = "x block",
       .attributes = {{"ignore_border", false}},
       .summary = "The largest element of each block of the trailing axes.",
       .lower = LowerBlockMax,
       .infer = InferResampled<Side::kTrailing>},
      {.name = "BlockSum",
       .operands = "x block",
       .summary = "Replaces each element by the sum of its block of the trailing axes.",
       .lower = LowerBlockSum,
       .infer = LikeFirstOperand},
      {.name = "DownSample",
       .operands = "x block",
       .summary = "The mean of each whole block of the leading axes.",
       .lower = LowerDownSample,
       .infer = InferResampled<Side::kLeading>},
      {.name = "UpSample",
       .operands = "x block",
       .summary = "Repeats each element along the leading axes.",
       .lower = LowerUpSample,
       .infer = InferResampled<Side::kLeading>},
  };
}

}  // namespace phasor::ops
