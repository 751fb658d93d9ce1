// The steps that random graphs are made of.

#include <algorithm>
#include <string>
#include <vector>

#include "phasor/graph/graph.h"
#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/control_ops.h"
#include "phasor/tests/random/generator.h"

namespace phasor::testing {
namespace {

using List = std::vector<int64_t>;

const Dims& DimsOf(const Output& x) { return x.shape().dims(); }
int64_t AnyAxis(Generator& g, const Output& x) { return g.Below(x.shape().rank()); }

// Elementwise

Output Unary(Generator& g, const Output& x) {
  return g.Op(g.OneOf({"Neg", "Abs", "Square", "Sign", "Floor", "Round", "Relu", "Relu6", "Conj",
                       "Identity", "Invert", "LogicalNot", "LeakyRelu", "HardSwish", "IsNan"}),
              {x});
}

Output Function(Generator& g, const Output& x) {
  if (g.OneIn(3)) {
    const Output positive = IsComplex(x.dtype()) || g.OneIn(16) ? x : g.Op("Abs", {x});
    return g.Op(g.OneOf({"Sqrt", "Log", "Log1p", "Rsqrt", "Reciprocal"}), {positive});
  }
  return g.Op(g.OneOf({"Exp", "Expm1", "Tanh", "Tanh", "Sigmoid", "Sigmoid", "Sin", "Cos", "Atan",
                       "Asinh", "Erf", "Gelu", "Silu", "Elu", "Softplus"}),
              {x});
}

Output Binary(Generator& g, const Output& x, std::string_view op) {
  const Output y = g.BroadcastOperand(x, g.OneIn(4) ? RealType(x.dtype()) : x.dtype());
  return g.OneIn(2) ? g.Op(op, {x, y}) : g.Op(op, {y, x});
}

Output Arithmetic(Generator& g, const Output& x) {
  return Binary(g, x, g.OneOf({"Add", "Add", "Sub", "Mul", "Mul", "Div"}));
}

Output OtherBinary(Generator& g, const Output& x) {
  if (x.dtype() == DType::kBool)
    return Binary(g, x, g.OneOf({"LogicalAnd", "LogicalOr", "LogicalXor", "Equal", "Less"}));
  if (IsInteger(x.dtype()) && g.OneIn(2)) {
    return Binary(g, x, g.OneOf({"BitwiseOr", "BitwiseXor", "LeftShift", "RightShift", "Pow"}));
  }
  return Binary(g, x,
                g.OneOf({"Minimum", "Maximum", "SquaredDifference", "Hypot", "Atan2", "Mod",
                         "FloorDiv", "Less", "Equal", "PRelu"}));
}

Output Affine(Generator& g, const Output& x) {
  return g.Op("Add", {g.Op("Mul", {x, g.BroadcastOperand(x, x.dtype())}), g.Between(0, 3)});
}

Output Choose(Generator& g, const Output& x) {
  if (g.OneIn(4)) return g.Op("ClipByValue", {x, g.BroadcastOperand(x, x.dtype()), 1});
  const Output condition = Binary(g, x, g.OneOf({"Less", "GreaterEqual", "NotEqual"}));
  return g.Op("Select", {condition, x, g.BroadcastOperand(x, x.dtype())});
}

Output Convert(Generator& g, const Output& x) { return g.Cast(x, g.AnyDType()); }

Output Parts(Generator& g, const Output& x) {
  if (!IsComplex(x.dtype())) return Binary(g, x, g.OneOf({"Complex", "Complex", "Polar"}));
  return g.Op(g.OneOf({"Real", "Imag", "Abs", "Conj", "Angle"}), {x});
}

Output AddPositions(Generator& g, const Output& x) {
  const Output range = g.Op("Range", {0, static_cast<int>(DimsOf(x).back())});
  return g.Op("Add", {x, g.Cast(range, x.dtype())});
}

// Views

Output Transpose(Generator& g, const Output& x) {
  return g.Op("Transpose", {x, g.Permutation(x.shape().rank())});
}

// Deals the prime factors of the sizes, in order or not, to new axes.
Dims Regrouped(Generator& g, const Output& x, int64_t rank) {
  Dims factors;
  for (int64_t size : DimsOf(x)) {
    for (int64_t factor = 2; factor * factor <= size; ++factor) {
      for (; size % factor == 0; size /= factor) factors.push_back(factor);
    }
    factors.push_back(size);
  }
  Dims axes;
  while (axes.size() < factors.size()) axes.push_back(g.Below(rank));
  if (!g.OneIn(3)) std::sort(axes.begin(), axes.end());
  Dims dims(rank, 1);
  for (size_t i = 0; i < factors.size(); ++i) dims[axes[i]] *= factors[i];
  return dims;
}

Output Reshape(Generator& g, const Output& x) {
  return g.Op("Reshape", {x, Regrouped(g, x, g.Between(1, 4))});
}

Output Broadcast(Generator& g, const Output& x) {
  const int64_t axis = g.Between(0, x.shape().rank());
  Dims dims = DimsOf(x);
  dims.insert(dims.begin() + axis, g.Size(g.Room(x)));
  return g.Op("BroadcastTo", {g.Op("ExpandDims", {x, axis}), dims});
}

Output Slice(Generator& g, const Output& x) {
  const Dims axes = g.SomeAxes(x);
  Dims begin;
  Dims end;
  Dims steps;
  for (const int64_t axis : axes) {
    const int64_t size = DimsOf(x)[axis];
    steps.push_back(g.OneOf({1, 1, 1, 2, 3, -1, -2}));
    const int64_t low = g.Below(size / 3 + 1);
    const int64_t high = size - g.Below(size / 3 + 1);
    begin.push_back(steps.back() > 0 ? low : high - 1);
    end.push_back(steps.back() > 0 ? high : low - size - 1);
  }
  return g.Op("SliceAxes", {x, begin, end, axes, steps});
}

// Its start may be fed.
Output Box(Generator& g, const Output& x) {
  Dims begin;
  Dims sizes;
  for (const int64_t size : DimsOf(x)) {
    sizes.push_back(g.OneIn(2) ? size : g.Between(size / 2, size));
    begin.push_back(g.Between(0, size - sizes.back()));
  }
  return g.Op("Slice", {x, g.Source(Tensor::Of<int64_t>({x.shape().rank()}, begin)), sizes});
}

Output Reverse(Generator& g, const Output& x) { return g.Op("Reverse", {x, g.SomeAxes(x)}); }

Output Frame(Generator& g, const Output& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t length = g.Size(DimsOf(x)[axis]);
  return g.Op("Frame", {x, length, g.Between((length + 2) / 3, length + 1)},
              {{"axis", axis}, {"pad_end", g.OneIn(3)}});
}

// Assembly

Output Pad(Generator& g, const Output& x) {
  const Dims axes = g.SomeAxes(x);
  List amounts(2 * axes.size());
  for (int64_t& amount : amounts) amount = g.Between(-1, 4);
  const std::string mode =
      g.OneOf({"constant", "constant", "reflect", "symmetric", "edge", "wrap"});
  return g.Op("Pad", {x, Tensor::Of<int64_t>({std::ssize(axes), 2}, amounts), g.Below(2), axes},
              {{"mode", mode}});
}

Output Concat(Generator& g, const Output& x) {
  const int64_t axis = AnyAxis(g, x);
  OutputList pieces = {x};
  for (int64_t count = g.Between(1, 2); count > 0; --count) {
    Dims dims = DimsOf(x);
    if (g.OneIn(2)) dims[axis] = g.Between(0, dims[axis]);
    const Output piece = g.Operand(x.dtype(), dims);
    pieces.insert(pieces.begin() + g.Between(0, std::ssize(pieces)), piece);
  }
  return ops::Concat(g.scope(), pieces, axis);
}

Output Repeat(Generator& g, const Output& x) {
  if (g.OneIn(2)) {
    const OutputList pieces = {x, g.Operand(x.dtype(), DimsOf(x))};
    return ops::Stack(g.scope(), pieces, ops::Stack::Axis(g.Between(0, x.shape().rank())));
  }
  Dims multiples(x.shape().rank(), 1);
  multiples[AnyAxis(g, x)] = 2;
  return g.Op("Tile", {x, multiples});
}

Output Roll(Generator& g, const Output& x) {
  if (g.OneIn(2)) return g.Op(g.OneOf({"FFTShift", "IFFTShift"}), {x, g.SomeAxes(x)});
  return g.Op("Roll", {x, g.Source(Tensor::Scalar(g.Between(-40, 40))), g.SomeAxes(x)});
}

// Folds

Output Reduce(Generator& g, const Output& x) {
  const char* op = x.dtype() == DType::kBool ? g.OneOf({"Any", "All"})
                                             : g.OneOf({"Sum", "Sum", "Sum", "Mean", "Max", "Min",
                                                        "Prod", "Variance", "Norm", "LogSumExp"});
  return g.Op(op, {x, g.SomeAxes(x)}, {{"keep_dims", g.OneIn(2)}});
}

Output ReduceAndSpread(Generator& g, const Output& x) {
  const Output total =
      g.Op(g.OneOf({"Sum", "Mean", "Max"}), {x, g.SomeAxes(x)}, {{"keep_dims", true}});
  return g.Op(g.OneOf({"Sub", "Mul"}), {x, total});
}

Output Normalize(Generator& g, const Output& x) {
  return g.Op(g.OneOf({"Softmax", "Softmax", "LogSoftmax", "LayerNorm", "RMSNorm"}), {x},
              {{"axis", g.OneIn(2) ? int64_t{-1} : AnyAxis(g, x)}});
}

Output ArgExtreme(Generator& g, const Output& x) {
  return g.Op(g.OneOf({"ArgMax", "ArgMin"}), {x, AnyAxis(g, x)}, {{"last_index", g.OneIn(4)}});
}

Output Scan(Generator& g, const Output& x) {
  return g.Op(g.OneIn(5) ? "Cumprod" : "Cumsum", {x, AnyAxis(g, x)},
              {{"exclusive", g.OneIn(3)}, {"reverse", g.OneIn(3)}});
}

// Indexing

Output Gather(Generator& g, const Output& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t size = DimsOf(x)[axis];
  if (g.OneIn(4)) return g.Op("GatherElements", {x, g.Indices(DimsOf(x), size), axis});
  Dims dims = {g.Between(size / 2, size + 2)};
  if (g.OneIn(3)) dims.resize(g.OneOf({0, 2}), 2);
  return g.Op("Gather", {x, g.Indices(dims, size), axis});
}

Output Resize(Generator& g, const Output& x) {
  const int64_t axis = AnyAxis(g, x);
  const int64_t size = g.Between(1, 2 * DimsOf(x)[axis] + 1);
  return g.Op("Resize", {x, Dims{size}},
              {{"axes", List{axis}},
               {"mode", std::string(g.OneOf({"nearest", "linear", "linear", "cubic"}))},
               {"antialias", g.OneIn(3)}});
}

Output Scatter(Generator& g, const Output& x) {
  const Attributes how = {
      {"reduction", std::string(g.OneOf({"update", "update", "add", "add", "mul", "max"}))}};
  const int64_t axis = g.OneIn(2) ? 0 : AnyAxis(g, x);
  const int64_t size = DimsOf(x)[axis];
  Dims dims = DimsOf(x);
  dims[axis] = g.Between(0, size);
  const Output updates = g.Operand(x.dtype(), dims);
  if (axis == 0) return g.Op("TensorScatter", {x, g.Indices({dims[0], 1}, size), updates}, how);
  return g.Op("ScatterElements", {x, g.Indices(dims, size), updates, axis}, how);
}

Output Sort(Generator& g, const Output& x) {
  const int64_t axis = AnyAxis(g, x);
  if (g.OneIn(2)) {
    return g.Op(g.OneOf({"Sort", "ArgSort"}), {x, axis}, {{"descending", g.OneIn(2)}});
  }
  const Output top =
      g.Op("TopK", {x, g.Size(DimsOf(x)[axis])}, {{"axis", axis}, {"largest", g.OneIn(2)}});
  return top.operation().output(g.OneIn(2) ? 0 : 1);
}

Output Where(Generator& g, const Output& x) {
  const Output positions = g.Op("Where", {g.Op("Greater", {x, 0})});
  return g.OneIn(2) ? positions : g.Op("GatherND", {x, positions});
}

// Heavy

Output MatMul(Generator& g, const Output& x) {
  const bool on_left = !g.OneIn(3);
  const bool turns_x = x.shape().rank() >= 2 && g.OneIn(4);
  const bool turns_other = g.OneIn(3);
  const int64_t depth = x.shape().dim(x.shape().rank() == 1 || on_left != turns_x ? -1 : -2);
  const int64_t width = g.Size(std::max<int64_t>(depth, 1) * g.Room(x));
  Dims dims(DimsOf(x).begin(), DimsOf(x).end() - std::min(x.shape().rank(), 2));
  if (g.OneIn(2)) dims.clear();
  for (int64_t& size : dims) size = g.OneIn(3) ? 1 : size;
  dims.insert(dims.end(), {depth, width});
  if (on_left == turns_other) std::swap(dims.back(), dims[dims.size() - 2]);
  const Output other = g.Operand(g.OneIn(4) ? RealType(x.dtype()) : x.dtype(), dims);
  if (on_left) {
    return g.Op("MatMul", {x, other}, {{"transpose_a", turns_x}, {"adjoint_b", turns_other}});
  }
  return g.Op("MatMul", {other, x}, {{"adjoint_a", turns_other}, {"transpose_b", turns_x}});
}

// Makes `x` a batch of images if it is not, and chooses how a window moves over them.
struct Sliding {
  Sliding(Generator& g, const Output& x)
      : images(x.shape().rank() >= 3 && x.shape().rank() <= 5
                   ? x
                   : g.Op("Reshape", {x, Regrouped(g, x, g.Between(3, 4))})) {
    const bool channels_first = g.OneIn(3);
    channels = images.shape().dim(channels_first ? 1 : -1);
    const bool is_plain = g.OneIn(3);  // as most layers are, which have the fastest paths
    List strides;
    List dilations;
    for (int axis = 2; axis < images.shape().rank(); ++axis) {
      window.push_back(is_plain ? 3 : g.Between(1, 4));
      strides.push_back(is_plain ? 1 : g.OneOf({1, 1, 2, 3}));
      dilations.push_back(!is_plain && g.OneIn(5) ? 2 : 1);
    }
    attributes = {{"data_format", std::string(channels_first ? "NCHW" : "NHWC")},
                  {"padding", std::string(g.OneOf({"SAME", "SAME", "SAME_LOWER", "VALID"}))},
                  {"strides", strides},
                  {"dilations", dilations}};
  }

  Output images;
  int64_t channels;
  List window;
  Attributes attributes;
};

Output Pool(Generator& g, const Output& x) {
  Sliding sliding(g, x);
  return g.Op(g.OneOf({"MaxPool", "AvgPool"}), {sliding.images},
              sliding.attributes.Set("ksize", sliding.window));
}

Output Conv(Generator& g, const Output& x) {
  // Sums of wider integers may pass 2^53, past which they are not exact.
  if (IsInteger(x.dtype()) && SizeOf(x.dtype()) > 2) return {};
  if (!x.ok()) return {};
  const Sliding sliding(g, x);
  if (sliding.channels < 1) return {};
  const int64_t groups = g.OneOf<int64_t>({1, 1, 2 - sliding.channels % 2, sliding.channels});
  const int64_t filters = groups * g.Size(sliding.channels / groups * g.Room(x));
  Dims dims(sliding.window.begin(), sliding.window.end());
  dims.insert(dims.end(), {sliding.channels / groups, filters});
  const Output filter = g.Operand(x.dtype(), dims);
  if (g.OneIn(2)) return g.Op("Conv", {sliding.images, filter}, sliding.attributes);
  return g.Op("Conv", {sliding.images, filter, g.Operand(x.dtype(), {filters})},
              sliding.attributes);
}

// As in a network: a product, perhaps padded, then maps by constants for each channel or for all.
Output Layer(Generator& g, const Output& x) {
  Output y = g.OneIn(2) ? MatMul(g, x) : Conv(g, g.OneIn(2) ? Pad(g, x) : x);
  if (!y.ok() || y.shape().rank() < 2) return {};
  Dims channels = {y.shape().dim(-1)};
  if (y.node()->attributes.Get<std::string>("data_format") == "NCHW") {
    channels = {y.shape().dim(1)};
    channels.resize(y.shape().rank() - 1, 1);
  }
  for (const char* op : {"Add", "Mul", "Sub", "Maximum", "Minimum", "Mul", "Add"}) {
    if (g.OneIn(2)) continue;
    const Tensor constant = g.Data(y.dtype(), g.OneIn(2) ? channels : Dims());
    y = g.OneIn(4) ? g.Op(op, {constant, y}) : g.Op(op, {y, constant});
  }
  return y;
}

Output Fft(Generator& g, const Output& x) {
  Dims axes = g.SomeAxes(x);
  if (axes.size() > 3) axes.resize(3);
  Dims lengths;
  if (g.OneIn(3)) {
    for (const int64_t axis : axes) {
      lengths.push_back(g.Between(DimsOf(x)[axis] / 2, DimsOf(x)[axis] * 3 / 2 + 1));
    }
  }
  const char* op = IsComplex(x.dtype()) ? g.OneOf({"FFTND", "IFFTND", "IRFFTND"})
                                        : g.OneOf({"FFTND", "RFFTND", "RFFTND"});
  return g.Op(op, {x, lengths, axes},
              {{"norm", std::string(g.OneOf({"backward", "ortho", "ortho", "forward"}))}});
}

Output Filter(Generator& g, const Output& x) {
  const Dims axes = {g.OneIn(2) ? x.shape().rank() - 1 : AnyAxis(g, x)};
  const Dims length = {DimsOf(x)[axes[0]]};
  const bool is_real = !IsComplex(x.dtype());
  const Output bins = g.Op(is_real ? "RFFTND" : "FFTND", {x, length, axes});
  if (!bins.ok()) return {};
  return g.Op(is_real ? "IRFFTND" : "IFFTND", {Binary(g, bins, "Mul"), length, axes});
}

// Control

Output If(Generator& g, const Output& x) {
  if (g.scope().graph()->depth() > 0) return {};
  const Output condition =
      g.OneIn(2) ? g.Source(Tensor::Scalar(g.OneIn(2))) : g.Op("Greater", {g.Op("Sum", {x}), 0});
  if (!condition.ok()) return {};
  const auto branch = [&](const Scope& body) -> OutputList { return {g.Body(body, x)}; };
  return ops::If(g.scope(), condition, branch, branch);
}

Output Loop(Generator& g, const Output& x) {
  if (g.scope().graph()->depth() > 1) return {};
  const int64_t trips = g.Between(0, 3);
  const bool emits = g.Room(x) >= trips && g.OneIn(2);
  const Input most = emits ? Input(trips) : Input(g.Source(Tensor::Scalar(trips)));
  const OutputList initial = {x, g.Operand(x.dtype(), DimsOf(x))};
  if (!initial[1].ok()) return {};
  // The two carried values change places, so neither may be overwritten early.
  const auto body = [&](const Scope& scope, const Output& /*trip*/, const OutputList& carried) {
    const Output next = g.Body(scope, carried[0]);
    ops::Trip trip{.carried = {next, carried[1]}};
    if (g.OneIn(2)) trip.carried = {carried[1], next};
    if (emits) trip.emitted = {g.Body(scope, next)};
    return trip;
  };
  return ops::Loop(g.scope(), most, initial, body)[emits ? 2 : g.OneOf({0, 0, 1})];
}

constexpr Step kSteps[] = {
    {"unary", 10, 0, Unary},
    {"function", 12, 0, Function},
    {"arithmetic", 20, 0, Arithmetic},
    {"other binary", 6, 0, OtherBinary},
    {"affine", 4, 0, Affine},
    {"choose", 3, 0, Choose},
    {"convert", 4, 0, Convert},
    {"parts", 5, 0, Parts},
    {"add positions", 1, 1, AddPositions},
    {"transpose", 8, 2, Transpose},
    {"reshape", 8, 0, Reshape},
    {"broadcast", 3, 0, Broadcast},
    {"slice", 6, 1, Slice},
    {"box", 2, 1, Box},
    {"reverse", 3, 1, Reverse},
    {"frame", 3, 1, Frame},
    {"pad", 4, 1, Pad},
    {"concat", 4, 1, Concat},
    {"repeat", 2, 1, Repeat},
    {"roll", 3, 1, Roll},
    {"reduce", 9, 1, Reduce},
    {"reduce and spread", 4, 1, ReduceAndSpread},
    {"normalize", 4, 1, Normalize},
    {"arg extreme", 1, 1, ArgExtreme},
    {"scan", 3, 1, Scan},
    {"gather", 3, 1, Gather},
    {"resize", 2, 1, Resize},
    {"scatter", 3, 1, Scatter},
    {"sort", 2, 1, Sort},
    {"where", 1, 1, Where},
    {"matmul", 7, 1, MatMul},
    {"pool", 3, 1, Pool},
    {"conv", 5, 1, Conv},
    {"layer", 5, 1, Layer},
    {"fft", 7, 1, Fft},
    {"filter", 2, 1, Filter},
    {"if", 2, 0, If},
    {"loop", 2, 0, Loop},
};

}  // namespace

absl::Span<const Step> AllSteps() { return kSteps; }

}  // namespace phasor::testing
