#include "phasor/ops/matrix_ops.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/families.h"
#include "phasor/ops/shape_rules.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

DType ProductType(Inference& op) {
  DType dtype = op.dtype(0);
  for (int i = 1; i < op.num_operands(); ++i) dtype = std::max(dtype, op.dtype(i));
  return dtype;
}

// MatMul

constexpr std::string_view kTranspose[] = {"transpose_a", "transpose_b"};
constexpr std::string_view kAdjoint[] = {"adjoint_a", "adjoint_b"};

bool IsSwapped(const Node& node, int side) {
  return node.attributes.Get<bool>(kTranspose[side]) || node.attributes.Get<bool>(kAdjoint[side]);
}

Value AsMatrix(Lowering& op, int side) {
  Value x = op.operand(side);
  if (x.rank() == 0) return op.Fail("a scalar is not a matrix; use Mul");
  if (op.attr<bool>(kAdjoint[side])) {
    if (op.attr<bool>(kTranspose[side])) {
      return op.Fail("set only one of ", kTranspose[side], " and ", kAdjoint[side]);
    }
    x = ir::Conj(x);
  }
  if (x.rank() == 1) return ir::Reshape(x, side == 0 ? Dims{1, x.dim(0)} : Dims{x.dim(0), 1});
  return IsSwapped(op.node(), side) ? ir::MoveAxis(x, x.rank() - 1, x.rank() - 2) : x;
}

Values LowerMatMul(Lowering& op) {
  const Value a = AsMatrix(op, 0);
  const Value product = ir::Dot(a, AsMatrix(op, 1));
  if (!op.ok()) return product;
  Dims dims = product.dims();
  if (op.operand(0).rank() == 1) dims.erase(dims.end() - 2);
  if (op.operand(1).rank() == 1) dims.pop_back();
  return ir::Reshape(product, dims);
}

TensorTypes InferMatMul(Inference& op) {
  if (op.shape(0).rank() < 1 || op.shape(1).rank() < 1) return TensorType{ProductType(op)};
  Dims batch[2];
  Dims kept;
  int64_t depth[2];
  for (const int side : {0, 1}) {
    const TensorShape& shape = op.shape(side);
    const bool sums_last = shape.rank() == 1 || IsSwapped(op.node(), side) == (side == 1);
    depth[side] = shape.dim(sums_last ? -1 : -2);
    if (shape.rank() == 1) continue;
    kept.push_back(shape.dim(sums_last ? -2 : -1));
    batch[side].assign(shape.dims().begin(), shape.dims().end() - 2);
  }
  const std::optional<TensorShape> common = BroadcastShapes(batch[0], batch[1]);
  if (!common || (depth[0] != depth[1] && std::min(depth[0], depth[1]) != kUnknownSize)) {
    return op.Fail("cannot multiply matrices of shapes ", op.shape(0), " and ", op.shape(1));
  }
  kept.insert(kept.begin(), common->dims().begin(), common->dims().end());
  return TensorType{ProductType(op), kept};
}

// Einsum

// A label names an axis. It is a letter's code or, below those, the distance of an axis from the
// end of its ellipsis.
using Labels = Dims;
constexpr int kNumLabels = 'z' + 1;
static_assert(kMaxRank <= 'A');
using LabelSet = std::bitset<kNumLabels>;

// As in NumPy. The search for an order takes time cubic in this.
constexpr int kMostOperands = 64;

// Stands for "..." once spaces are gone.
constexpr char kEllipsis = ' ';

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::array<int64_t, kNumLabels> sizes;
  bool has_rank = true;  // false if the output has an ellipsis of unknown length
};

template <typename... Words>
absl::Status Invalid(const Words&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

absl::StatusOr<Labels> ParseTerm(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (absl::ascii_isalpha(term[i])) {
      labels.push_back(term[i]);
    } else if (term[i] == kEllipsis && term.find(kEllipsis) == i) {
      for (int64_t label = ellipsis_rank - 1; label >= 0; --label) labels.push_back(label);
    } else {
      return Invalid("a term of the equation may hold only letters and one '...'");
    }
  }
  return labels;
}

// Takes in the sizes of one operand. 1 broadcasts, but not along a diagonal.
absl::Status MergeSizes(const Labels& labels, const TensorShape& shape, Equation& equation) {
  for (int axis = 0; axis < std::ssize(labels); ++axis) {
    const int64_t size = shape.dim(axis);
    const int64_t first =
        shape.dim(std::find(labels.begin(), labels.end(), labels[axis]) - labels.begin());
    int64_t& common = equation.sizes[labels[axis]];
    const std::optional<TensorShape> merged = BroadcastShapes({common}, {size});
    if (!merged || (size != first && std::min(size, first) != kUnknownSize)) {
      const char letter[] = {static_cast<char>(labels[axis]), '\0'};
      return Invalid("'", labels[axis] < kMaxRank ? "..." : letter, "' stands for both size ",
                     merged ? first : common, " and size ", size);
    }
    common = merged->dim(0);
  }
  return absl::OkStatus();
}

absl::StatusOr<Equation> ParseEquation(std::string_view written,
                                       absl::Span<const TensorShape> shapes) {
  if (shapes.empty() || shapes.size() > kMostOperands) {
    return Invalid("it takes 1 to ", kMostOperands, " operands, not ", shapes.size());
  }
  const std::string text = absl::StrReplaceAll(written, {{" ", ""}, {"...", {&kEllipsis, 1}}});
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  const std::vector<std::string_view> terms = absl::StrSplit(left, ',');
  if (terms.size() != shapes.size()) {
    return Invalid("the equation has ", terms.size(), " terms for ", shapes.size(), " operands");
  }

  Equation equation;
  equation.sizes.fill(1);
  int64_t ellipsis_rank = 0;
  bool ellipsis_is_known = true;
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool has_ellipsis = terms[i].find(kEllipsis) != std::string_view::npos;
    const int64_t letters = std::ssize(terms[i]) - (has_ellipsis ? 1 : 0);
    const int64_t spare = has_ellipsis ? std::max<int64_t>(shapes[i].rank() - letters, 0) : 0;
    PHASOR_ASSIGN_OR_RETURN(const Labels labels, ParseTerm(terms[i], spare));
    if (labels.size() > kMaxRank ||
        (shapes[i].has_rank() && std::ssize(labels) != shapes[i].rank())) {
      return Invalid("the equation names ", letters, " axes of shape ", shapes[i]);
    }
    PHASOR_RETURN_IF_ERROR(MergeSizes(labels, shapes[i], equation));
    equation.inputs.push_back(labels);
    ellipsis_rank = std::max(ellipsis_rank, spare);
    ellipsis_is_known &= shapes[i].has_rank() || !has_ellipsis;
  }

  std::string result(1, kEllipsis);
  if (arrow != std::string::npos) {
    result = text.substr(arrow + 2);
  } else {
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::count(left.begin(), left.end(), letter) == 1) result += letter;
    }
  }
  PHASOR_ASSIGN_OR_RETURN(equation.output, ParseTerm(result, ellipsis_rank));
  for (const char letter : result) {
    if (letter == kEllipsis) continue;
    if (left.find(letter) == std::string::npos || result.find(letter) != result.rfind(letter)) {
      return Invalid("'", std::string(1, letter), "' is repeated in the output, or is in no input");
    }
  }
  const bool keeps_ellipsis = result.find(kEllipsis) != std::string::npos;
  if (ellipsis_rank > 0 && !keeps_ellipsis) return Invalid("the output needs a '...'");
  equation.has_rank = ellipsis_is_known || !keeps_ellipsis;
  return equation;
}

Dims SizesOf(const Labels& labels, const Equation& equation) {
  Dims dims;
  for (const int64_t label : labels) dims.push_back(equation.sizes[label]);
  return dims;
}

Labels Among(Labels labels, const LabelSet& set) {
  const auto outside = [&](int64_t label) { return !set[label]; };
  labels.erase(std::remove_if(labels.begin(), labels.end(), outside), labels.end());
  return labels;
}

// A value, with a label for each axis.
struct Factor {
  // The labels along which it varies.
  LabelSet set() const {
    LabelSet set;
    for (int axis = 0; axis < std::ssize(labels); ++axis) {
      if (value.dim(axis) != 1) set[labels[axis]] = true;
    }
    return set;
  }

  // A view with these axes: diagonal where it has a label twice, and repeating where it has none.
  Factor Arranged(const Labels& order, const Equation& equation) const {
    const Dims dense = DenseStrides(value.dims());
    Dims strides(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      for (int axis = 0; axis < value.rank(); ++axis) {
        if (labels[axis] == order[i] && value.dim(axis) != 1) strides[i] += dense[axis];
      }
    }
    return {ir::Strided(value, SizesOf(order, equation), strides), order};
  }

  // With one axis for each label that it varies along and that is `needed`; the rest are summed.
  Factor Summed(const LabelSet& needed, const Equation& equation) const {
    Labels distinct;
    Dims axes;
    for (const int64_t label : Among(labels, set())) {
      if (std::count(distinct.begin(), distinct.end(), label) > 0) continue;
      if (!needed[label]) axes.push_back(std::ssize(distinct));
      distinct.push_back(label);
    }
    const Value all = Arranged(distinct, equation).value;
    const Labels kept = Among(distinct, needed);
    const Value sum = axes.empty() ? all : ir::Reduce(Opcode::kAdd, all, axes);
    return {ir::Reshape(sum, SizesOf(kept, equation)), kept};
  }

  Value value;
  Labels labels;
};

// The product of two factors, summed over the labels that are not `needed`.
Factor Contract(Factor a, Factor b, const LabelSet& needed, const Equation& equation) {
  a = a.Summed(needed | b.set(), equation);
  b = b.Summed(needed | a.set(), equation);
  const Labels batch = Among(a.labels, b.set() & needed);
  const Labels depth = Among(a.labels, ~needed);
  const Labels rows = Among(a.labels, ~b.set());
  const Labels columns = Among(b.labels, ~a.set());

  if (depth.empty() || (rows.empty() && columns.empty())) {  // fuses, and is no matrix product
    const Labels all = Join(a.labels, columns);
    const Value product = a.Arranged(all, equation).value * b.Arranged(all, equation).value;
    return Factor{product, all}.Summed(needed, equation);
  }
  const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
    Dims dims = SizesOf(batch, equation);
    dims.push_back(NumElements(SizesOf(down, equation)));
    dims.push_back(NumElements(SizesOf(across, equation)));
    return ir::Reshape(factor.Arranged(Join(Join(batch, down), across), equation).value, dims);
  };
  const Value left = matrices(a, rows, depth);
  const Labels labels = Join(Join(batch, rows), columns);
  return {ir::Reshape(ir::Dot(left, matrices(b, depth, columns)), SizesOf(labels, equation)),
          labels};
}

// Replaces by their product the two factors for which that is smallest.
void ContractBestPair(std::vector<Factor>& factors, const LabelSet& output,
                      const Equation& equation) {
  std::vector<LabelSet> sets;
  sets.reserve(factors.size());
  for (const Factor& factor : factors) sets.push_back(factor.set());
  struct Choice {
    size_t first = 0, second = 0;
    LabelSet needed;
    double size = 0;
  } best;
  for (size_t second = 1; second < sets.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      Choice choice = {first, second, output, 1};
      for (size_t i = 0; i < sets.size(); ++i) {
        if (i != first && i != second) choice.needed |= sets[i];
      }
      const LabelSet kept = (sets[first] | sets[second]) & choice.needed;
      for (int label = 0; label < kNumLabels; ++label) {
        if (kept[label]) choice.size *= static_cast<double>(equation.sizes[label]);
      }
      if (best.second == 0 || choice.size < best.size) best = choice;
    }
  }
  factors[best.first] = Contract(factors[best.first], factors[best.second], best.needed, equation);
  factors.erase(factors.begin() + static_cast<ptrdiff_t>(best.second));
}

Values LowerEinsum(Lowering& op) {
  std::vector<TensorShape> shapes;
  for (const Value operand : op.operands()) shapes.emplace_back(operand.dims());
  const absl::StatusOr<Equation> equation = ParseEquation(op.attr<std::string>("equation"), shapes);
  if (!equation.ok()) return op.builder().Fail(equation.status());
  const DType dtype = ir::Unify(op.operands())[0].dtype();

  std::vector<Factor> factors;
  factors.reserve(shapes.size());
  for (int i = 0; i < op.num_operands(); ++i) {
    factors.push_back({ir::Widen(op.operand(i)), equation->inputs[i]});
  }
  LabelSet output;
  for (const int64_t label : equation->output) output[label] = true;
  while (factors.size() > 1 && op.ok()) ContractBestPair(factors, output, *equation);
  const Factor sum = factors[0].Summed(output, *equation);
  return ir::Cast(sum.Arranged(equation->output, *equation).value, dtype);
}

TensorTypes InferEinsum(Inference& op) {
  std::vector<TensorShape> shapes;
  shapes.reserve(op.num_operands());
  for (int i = 0; i < op.num_operands(); ++i) shapes.push_back(op.shape(i));
  const absl::StatusOr<Equation> equation = ParseEquation(op.attr<std::string>("equation"), shapes);
  if (!equation.ok()) return op.Fail(equation.status().message());
  if (!equation->has_rank) return TensorType{ProductType(op)};
  return TensorType{ProductType(op), SizesOf(equation->output, *equation)};
}

}  // namespace

OpDefs MatrixOps() {
  return {
      {.name = "MatMul",
       .operands = "a:T b:T",
       .attributes = {{kTranspose[0], false},
                      {kTranspose[1], false},
                      {kAdjoint[0], false},
                      {kAdjoint[1], false}},
       .summary = "The matrix product, over batches that broadcast.",
       .lower = LowerMatMul,
       .infer = InferMatMul},
      {.name = "Einsum",
       .operands = "inputs:T...",
       .attributes = {{"equation", ""}},
       .summary = "Sums of products, in Einstein's notation.",
       .lower = LowerEinsum,
       .infer = InferEinsum},
  };
}

}  // namespace phasor::ops
