// The ops of image_ops.h that move blocks of the spatial axes. All are views.

#include <algorithm>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/ops/families.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

// Where the places within a block lie when they are not in space.
enum class Store : uint8_t { kBatch, kOuterChannels, kInnerChannels };

// One array in two orders. The axes after the blocked ones count as channels.
class Blocks {
 public:
  // `coarse` is [batch, blocks along each axis..., channels...].
  Blocks(const Dims& coarse, const Dims& block, Store store) : spread_({coarse[0]}) {
    const int64_t blocked = std::ssize(block);
    Dims places;
    for (int64_t i = 0; i < blocked; ++i) {
      order_.push_back(std::ssize(spread_));
      places.push_back(std::ssize(spread_) + 1);
      spread_.insert(spread_.end(), {coarse[i + 1], block[i]});
    }
    order_.insert(order_.begin(), 0);
    order_.push_back(std::ssize(spread_));
    spread_.push_back(NumElements(DimSpan(coarse).subspan(blocked + 1)));
    const int64_t at =
        store == Store::kBatch ? 0 : blocked + (store == Store::kOuterChannels ? 1 : 2);
    order_.insert(order_.begin() + at, places.begin(), places.end());
  }

  Value FromSpace(Value x, DimSpan dims) const {
    return ir::Reshape(ir::Transpose(ir::Reshape(x, spread_), order_), dims);
  }

  Value ToSpace(Value x, DimSpan dims) const {
    Dims stored;
    Dims inverse(order_.size());
    for (const int64_t axis : order_) {
      inverse[axis] = std::ssize(stored);
      stored.push_back(spread_[axis]);
    }
    return ir::Reshape(ir::Transpose(ir::Reshape(x, stored), inverse), dims);
  }

 private:
  Dims spread_;  // [batch, blocks, places, blocks, places, ..., channels]
  Dims order_;   // of those axes when the places are stored
};

// Multiplies or divides a size, which may be unknown, by a positive factor. False if that cannot
// be.
bool Scale(int64_t& size, int64_t factor, bool multiply) {
  if (factor < 1) return false;
  if (size == kUnknownSize) return true;
  if (multiply ? size > kMaxElements / factor : size % factor != 0) return false;
  size = multiply ? size * factor : size / factor;
  return true;
}

// The sizes after blocks have moved into space from `store_axis`, or out to it.
absl::StatusOr<Dims> MovedDims(Dims dims, DimSpan block, size_t store_axis, bool to_space) {
  const TensorShape given = dims;
  bool fits = dims.size() > block.size();
  for (size_t i = 0; fits && i < block.size(); ++i) {
    fits = Scale(dims[i + 1], block[i], to_space) && Scale(dims[store_axis], block[i], !to_space);
  }
  if (fits) return dims;
  return absl::InvalidArgumentError(
      absl::StrCat("blocks of ", DimsString(block), " do not fit sizes ", given));
}

Value Move(Value x, const Dims& block, Store store, bool to_space) {
  const size_t store_axis = store == Store::kBatch ? 0 : x.rank() - 1;
  const absl::StatusOr<Dims> dims = MovedDims(x.dims(), block, store_axis, to_space);
  const absl::Status status = dims.ok() ? CheckDims(*dims) : dims.status();
  if (!status.ok()) return x.builder().Fail(status);
  Dims coarse = to_space ? x.dims() : *dims;
  coarse[store_axis] = to_space ? (*dims)[store_axis] : x.dims()[store_axis];
  const Blocks blocks(coarse, block, store);
  return to_space ? blocks.ToSpace(x, *dims) : blocks.FromSpace(x, *dims);
}

Values LowerDepth(Lowering& op, bool to_space) {
  const Value x = ToChannelsLast(op, op.operand(0));
  const Store store =
      op.Choice("mode", {"DCR", "CRD"}) == 0 ? Store::kOuterChannels : Store::kInnerChannels;
  if (x.rank() < 3) return op.Fail("the input needs a batch, channels and a spatial axis");
  return FromChannelsLast(
      op, Move(x, Dims(x.rank() - 2, op.attr<int64_t>("block_size")), store, to_space));
}

TensorTypes InferDepth(Inference& op, bool to_space) {
  const Attributes& attributes = op.node().attributes;
  const int rank = op.shape(0).rank();
  if (rank < 3) return op.type(0);
  const absl::StatusOr<Dims> dims =
      MovedDims(ToChannelsLast(attributes, op.shape(0).dims()),
                Dims(rank - 2, op.attr<int64_t>("block_size")), rank - 1, to_space);
  if (!dims.ok()) return op.Fail(dims.status().message());
  return TensorType{op.dtype(0), FromChannelsLast(attributes, *dims)};
}

Values LowerBatch(Lowering& op, bool to_space) {
  const Value x = op.operand(0);
  const Dims block = op.Ints(1);
  const Dims amounts = op.Ints(2);
  if (std::ssize(block) >= x.rank() || amounts.size() != 2 * block.size() ||
      std::any_of(amounts.begin(), amounts.end(), [](int64_t amount) { return amount < 0; })) {
    return op.Fail("each block size needs an axis, and two amounts that are not negative");
  }
  Dims sides[] = {Dims(x.rank()), Dims(x.rank())};
  for (size_t i = 0; i < amounts.size(); ++i) {
    sides[i % 2][i / 2 + 1] = to_space ? -amounts[i] : amounts[i];
  }
  return to_space ? ir::Pad(Move(x, block, Store::kBatch, true), sides[0], sides[1])
                  : Move(ir::Pad(x, sides[0], sides[1]), block, Store::kBatch, false);
}

TensorTypes InferBatch(Inference& op) {
  if (!op.shape(0).has_rank()) return op.type(0);
  const int64_t blocked = op.shape(1).num_elements();
  Dims dims = op.shape(0).dims();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (blocked == kUnknownSize || axis <= blocked) dims[axis] = kUnknownSize;
  }
  return TensorType{op.dtype(0), dims};
}

}  // namespace

OpDefs BlockOps() {
  const Attributes depth = {{"block_size", 1}, {"mode", "DCR"}, {"data_format", "NHWC"}};
  return {
      {.name = "DepthToSpace",
       .operands = "input",
       .attributes = depth,
       .summary = "Spreads channels into blocks along each spatial axis.",
       .lower = [](Lowering& op) { return LowerDepth(op, true); },
       .infer = [](Inference& op) { return InferDepth(op, true); }},
      {.name = "SpaceToDepth",
       .operands = "input",
       .attributes = depth,
       .summary = "Gathers blocks of the spatial axes into channels.",
       .lower = [](Lowering& op) { return LowerDepth(op, false); },
       .infer = [](Inference& op) { return InferDepth(op, false); }},
      {.name = "BatchToSpaceND",
       .operands = "input block_shape crops",
       .summary = "Spreads the batch into blocks along the axes after it, and crops those.",
       .lower = [](Lowering& op) { return LowerBatch(op, true); },
       .infer = InferBatch},
      {.name = "SpaceToBatchND",
       .operands = "input block_shape paddings",
       .summary = "Pads the axes after the batch, and gathers blocks of them into it.",
       .lower = [](Lowering& op) { return LowerBatch(op, false); },
       .infer = InferBatch},
  };
}

}  // namespace phasor::ops
