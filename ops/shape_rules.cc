#include "phasor/ops/shape_rules.h"

#include <algorithm>

#include "phasor/graph/lowering.h"

namespace phasor::ops {
namespace {

class NoOracle final : public Oracle {
 public:
  absl::StatusOr<Tensor> Evaluate(ir::Value /*value*/) override {
    return absl::InternalError("an elementwise op asked for a value");
  }
};

}  // namespace

TensorTypes LikeFirstOperand(Inference& op) { return op.type(0); }

TensorTypes Elementwise(Inference& op) {
  ir::Builder builder;
  ir::Values scalars;
  TensorShape shape;
  for (int i = 0; i < op.num_operands(); ++i) {
    scalars.push_back(op.has(i) ? builder.Parameter(op.dtype(i), {}) : ir::Value());
    if (!op.has(i)) continue;
    const std::optional<TensorShape> common = BroadcastShapes(shape, op.shape(i));
    if (!common) return op.Fail("shapes ", shape, " and ", op.shape(i), " do not broadcast");
    shape = *common;
  }
  NoOracle oracle;
  const ir::Values results = LowerNode(op.node(), scalars, builder, oracle);
  if (!builder.ok()) return op.Fail(builder.status().message());
  TensorTypes types;
  for (const ir::Value result : results) types.push_back({result.dtype(), shape});
  return types;
}

std::optional<TensorShape> BroadcastShapes(const TensorShape& a, const TensorShape& b) {
  if (!a.has_rank() || !b.has_rank()) return TensorShape::Unknown();
  if (a.rank() < b.rank()) return BroadcastShapes(b, a);
  Dims dims = a.dims();
  for (int i = 0; i < b.rank(); ++i) {
    int64_t& size = dims[a.rank() - b.rank() + i];
    const int64_t other = b.dim(i);
    if (size == 1 || (size == kUnknownSize && other != 1)) size = other;
    if (other != 1 && other != kUnknownSize && other != size) return std::nullopt;
  }
  return dims;
}

TensorShape CommonShape(const TensorShape& a, const TensorShape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return TensorShape::Unknown();
  Dims dims = a.dims();
  for (int i = 0; i < a.rank(); ++i) {
    if (dims[i] != b.dim(i)) dims[i] = kUnknownSize;
  }
  return dims;
}

std::optional<int> StaticAxis(const TensorShape& shape, int64_t axis) {
  if (!shape.has_rank() || axis < -shape.rank() || axis >= shape.rank()) return std::nullopt;
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

Dims KnownInts(const Inference& op, int operand) {
  const std::optional<Dims> values = op.Ints(operand);
  return values ? *values : Dims();
}

TensorShape ShapeNamedBy(const Inference& op, int operand) {
  if (std::optional<Dims> dims = op.Ints(operand)) return *std::move(dims);
  return AnyOfRank(op.shape(operand).num_elements());
}

TensorShape AnyOfRank(int64_t rank) {
  if (rank < 0 || rank > kMaxRank) return TensorShape::Unknown();
  return TensorShape::OfRank(static_cast<int>(rank));
}

std::optional<Dims> KnownAxes(const Inference& op, int operand, int rank) {
  const std::optional<Dims> given = op.Ints(operand);
  if (!given || rank < 0) return std::nullopt;
  Dims axes;
  for (int64_t axis : *given) {
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank || std::count(axes.begin(), axes.end(), axis) > 0) {
      return std::nullopt;
    }
    axes.push_back(axis);
  }
  return axes;
}

std::optional<int> KnownAxis(const Inference& op, int operand, int rank, int64_t omitted) {
  if (!op.has(operand)) return StaticAxis(AnyOfRank(rank), omitted);
  const std::optional<Dims> axes = KnownAxes(op, operand, rank);
  if (!axes || axes->size() != 1) return std::nullopt;
  return static_cast<int>(axes->front());
}

int64_t KnownSize(const Inference& op, int operand) {
  const Dims values = KnownInts(op, operand);
  const bool is_size = values.size() == 1 && values[0] >= 0 && values[0] <= kMaxElements;
  return is_size ? values[0] : kUnknownSize;
}

}  // namespace phasor::ops
