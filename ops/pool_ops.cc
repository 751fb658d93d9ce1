// The pools of conv_ops.h.

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/ops/families.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;
using Slides = std::vector<Slide>;

// The windows of a pool, over values with the sizes of its input and channels last.
class Pool {
 public:
  explicit Pool(Lowering& op) : input_(ToChannelsLast(op, op.operand(0))) {
    absl::StatusOr<Slides> slides =
        ReadSlides(op.node().attributes, input_.dims(), op.attr<std::vector<int64_t>>("ksize"));
    if (slides.ok()) {
      slides_ = *std::move(slides);
    } else {
      op.builder().Fail(slides.status());
    }
  }
  Pool(Value input, Slides slides) : input_(input), slides_(std::move(slides)) {}

  Value input() const { return input_; }
  const Slides& slides() const { return slides_; }

  Value Windows(Value x, Number fill) const { return WindowsOf(x, slides_, fill, /*trims=*/true); }

  // Folds each window, and keeps its axes.
  Value Fold(Opcode opcode, Value windows) const {
    Dims places;
    for (int axis = 0; axis < std::ssize(slides_); ++axis) {
      if (!slides_[axis].is_trivial()) places.push_back(axis + std::ssize(places) + 1);
    }
    return ir::Reduce(opcode, windows, places);
  }

  Value Squeeze(Value folded) const {
    Dims dims;
    for (const Slide& slide : slides_) dims.push_back(slide.count);
    return ir::Reshape(folded, dims);
  }

  Value Sum(Value x) const { return Squeeze(Fold(Opcode::kAdd, Windows(x, 0))); }

 private:
  Value input_;
  Slides slides_;
};

Values LowerMaxPool(Lowering& op) {
  const Pool pool(op);
  const Value windows = pool.Windows(pool.input(), Lowest(RealType(pool.input().dtype())));
  return FromChannelsLast(op, pool.Squeeze(pool.Fold(Opcode::kMax, windows)));
}

// Row-major indices into `dims`, counted with the spatial axes in reverse order.
Value ColumnMajor(Lowering& op, Value indices, const Dims& dims) {
  const int first = ChannelsFirst(op) ? 2 : 1;
  const Dims dense = DenseStrides(dims);
  const int end = first + static_cast<int>(dims.size()) - 2;
  Value moved = indices;
  for (int64_t axis = first, stride = end > first ? dense[end - 1] : 0; axis < end;
       stride *= dims[axis++]) {
    moved =
        moved + ir::Map(Opcode::kRem, indices / dense[axis], dims[axis]) * (stride - dense[axis]);
  }
  return moved;
}

Values LowerMaxPoolWithArgmax(Lowering& op) {
  const Value x = op.operand(0);
  const Pool pool(op);
  const Value windows = pool.Windows(pool.input(), Lowest(RealType(x.dtype())));
  const Value largest = pool.Fold(Opcode::kMax, windows);

  Dims indexed = x.dims();
  if (!op.attr<bool>("include_batch_in_index") && !indexed.empty()) indexed[0] = 1;
  const Value all = ir::BroadcastTo(
      ir::Reshape(op.builder().Iota(DType::kInt64, NumElements(indexed)), indexed), x.dims());
  const Value candidates = ir::Select(ir::Equal(windows, largest) | ir::NotEqual(windows, windows),
                                      pool.Windows(ToChannelsLast(op, all), INT64_MAX), INT64_MAX);
  const Value first = pool.Squeeze(pool.Fold(Opcode::kMin, candidates));
  const Value indices = op.attr<bool>("column_major") ? ColumnMajor(op, first, x.dims()) : first;
  // A window may hold nothing but padding.
  return {FromChannelsLast(op, pool.Squeeze(largest)),
          FromChannelsLast(op, ir::Select(first < INT64_MAX, indices, -1))};
}

Values LowerAvgPool(Lowering& op) {
  const Pool pool(op);
  const Value x = pool.input();
  const DType real = RealType(x.dtype());
  if (!IsFloat(real)) return op.Fail("it takes floating-point input; use Cast");
  // A window's count is the product of its counts along each axis.
  Value counts = op.builder().Scalar(real, 1);
  for (int axis = 0; axis < std::ssize(pool.slides()); ++axis) {
    Slide slide = pool.slides()[axis];
    int64_t counted = x.dim(axis);
    if (op.attr<bool>("count_include_pad")) counted += std::exchange(slide.before, 0) + slide.after;
    if (slide.before == 0 && (slide.count - 1) * slide.stride + slide.reach() <= counted) {
      counts = counts * slide.size;
      continue;
    }
    const Value ones = op.builder().Fill(real, {counted}, 1);
    Dims dims(x.rank() - axis, 1);
    dims[0] = slide.count;
    counts = counts * ir::Reshape(Pool(ones, {slide}).Sum(ones), dims);
  }
  return FromChannelsLast(op, pool.Sum(x) / counts);
}

Values LowerLpPool(Lowering& op) {
  const Pool pool(op);
  const double p = op.attr<double>("p");
  if (!IsFloat(pool.input().dtype())) return op.Fail("it takes floating-point input; use Cast");
  if (!(p > 0)) return op.Fail("p must be positive, not ", p);
  const Value x = ir::Map(Opcode::kAbs, pool.input());
  if (p == 2) return FromChannelsLast(op, ir::Map(Opcode::kSqrt, pool.Sum(x * x)));
  return FromChannelsLast(op, ir::Map(Opcode::kPow, pool.Sum(ir::Map(Opcode::kPow, x, p)), 1 / p));
}

Values LowerPatches(Lowering& op) {
  const Pool pool(op);
  if (pool.slides().size() < 2 || !pool.slides().back().is_trivial()) {
    return op.Fail("it needs channels, which a window cannot cover");
  }
  return FromChannelsLast(op, PatchesOf(pool.input(), pool.slides(), 0));
}

TensorTypes InferPool(Inference& op) {
  if (!op.shape(0).has_rank()) return op.type(0);
  const Attributes& attributes = op.node().attributes;
  const absl::StatusOr<Slides> slides =
      ReadSlides(attributes, ToChannelsLast(attributes, op.shape(0).dims()),
                 op.attr<std::vector<int64_t>>("ksize"));
  if (!slides.ok()) return op.Fail(slides.status().message());
  Dims dims;
  for (const Slide& slide : *slides) dims.push_back(slide.count);
  return TensorType{op.dtype(0), FromChannelsLast(attributes, dims)};
}

TensorTypes InferPoolWithIndices(Inference& op) {
  TensorTypes types = InferPool(op);
  types.push_back({DType::kInt64, types[0].shape});
  return types;
}

TensorTypes InferPatches(Inference& op) {
  TensorType type = InferPool(op)[0];
  Dims dims = ToChannelsLast(op.node().attributes, type.shape.dims());
  if (dims.empty()) return type;
  dims.back() = kUnknownSize;
  return TensorType{type.dtype, FromChannelsLast(op.node().attributes, dims)};
}

OpDef PoolDef(std::string_view name, std::string_view summary, Values (*lower)(Lowering&),
              Attributes attributes = {}, TensorTypes (*infer)(Inference&) = InferPool) {
  return {.name = name,
          .operands = "input",
          .attributes = WindowAttributes(
              attributes.Set("ksize", std::vector<int64_t>()).Set("ceil_mode", false)),
          .summary = summary,
          .lower = lower,
          .infer = infer,
          .widens_halves = true};
}

}  // namespace

OpDefs PoolOps() {
  return {
      PoolDef("MaxPool", "The largest element of each window. NaN wins.", LowerMaxPool),
      PoolDef("MaxPoolWithArgmax", "MaxPool, and where in the flattened input each maximum lies.",
              LowerMaxPoolWithArgmax, {{"include_batch_in_index", false}, {"column_major", false}},
              InferPoolWithIndices),
      PoolDef("AvgPool", "The mean of each window.", LowerAvgPool, {{"count_include_pad", false}}),
      PoolDef("LpPool", "The p-norm of each window.", LowerLpPool, {{"p", 2.0}}),
      PoolDef("ExtractImagePatches", "The elements of each window, as channels.", LowerPatches, {},
              InferPatches),
  };
}

}  // namespace phasor::ops
