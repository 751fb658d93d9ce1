#include "phasor/runtime/prepare_products.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "phasor/runtime/epilogue_builder.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

// The kernels add some 64 partial sums to get this far, which loses no accuracy worth the name.
constexpr int64_t kLongestDepth = 1 << 15;

bool IsProduct(const Primitive& value) { return value.Is<prim::Dot>() || value.Is<prim::Conv>(); }

void AbsorbPadding(Program& program, Primitive& conv) {
  const ValueId input = conv.operands[0];
  const Primitive& padded = program[input];
  const auto* assemble = padded.As<prim::Assemble>();
  if (assemble == nullptr) return;
  const auto is_zero = [&](ValueId piece) { return program.IsZeros(piece); };
  const Dims& core = program[padded.operands[0]].dims;
  if (core.front() != padded.dims.front() || core.back() != padded.dims.back() ||
      !std::all_of(padded.operands.begin() + 1, padded.operands.end(), is_zero)) {
    return;
  }
  prim::Conv::ByAxis& padding = std::get<prim::Conv>(conv.kind).padding;
  for (size_t i = 0; i < padding.size(); ++i) padding[i] += assemble->origins[0][i + 1];
  conv.operands[0] = padded.operands[0];
}

bool OnlyMixesChannels(const Program& program, const Primitive& conv) {
  const prim::Conv& how = *conv.As<prim::Conv>();
  const Dims& input = program[conv.operands[0]].dims;
  const Dims& filter = program[conv.operands[1]].dims;
  for (size_t i = 0; i < how.strides.size(); ++i) {
    if (filter[i] != 1 || how.strides[i] != 1 || how.padding[i] != 0 ||
        input[i + 1] != conv.dims[i + 1]) {
      return false;
    }
  }
  return how.groups == 1;
}

// [batch..., rows, columns] as [batch..., count, rows', columns'], in which the depth is one piece.
ValueId AddPieces(Program& program, ValueId id, int depth_axis, int64_t first, int64_t count,
                  int64_t depth) {
  Dims dims = program[id].dims;
  Dims strides = DenseStrides(dims);
  const int64_t step = strides.end()[depth_axis];
  dims.end()[depth_axis] = depth;
  dims.insert(dims.end() - 2, count);
  strides.insert(strides.end() - 2, depth * step);
  return AddView(program, id, {first * step, strides}, dims);
}

ValueId AddDeepDot(Program& program, const Primitive& dot) {
  const auto pieces = [&](int64_t first, int64_t count, int64_t depth) {
    Dims dims = dot.dims;
    dims.insert(dims.end() - 2, count);
    return program.Add({prim::Dot{},
                        dot.dtype,
                        dims,
                        {AddPieces(program, dot.operands[0], -1, first, count, depth),
                         AddPieces(program, dot.operands[1], -2, first, count, depth)},
                        dot.origin});
  };
  const int64_t depth = program[dot.operands[0]].dims.back();
  const int64_t rest = depth % kLongestDepth;
  Dims dims = dot.dims;
  dims.insert(dims.end() - 2, 1);
  ValueId sum = program.Add({prim::Reduce{Opcode::kAdd},
                             dot.dtype,
                             dims,
                             {pieces(0, depth / kLongestDepth, kLongestDepth)},
                             dot.origin});
  if (rest > 0) {
    sum = program.Add({prim::Map{Opcode::kAdd},
                       dot.dtype,
                       dims,
                       {sum, pieces(depth - rest, 1, rest)},
                       dot.origin});
  }
  return program.Add(ReshapeOf(program, sum, dot.dims));
}

// Each tile of rows would gather a scattered right operand anew, unless it is copied first.
void GatherRightOnce(Program& program, Primitive& dot) {
  constexpr int64_t kManyRows = 256;
  constexpr int64_t kFewColumns = 16;  // which the kernels read best along the depth
  const Primitive& right = program[dot.operands[1]];
  const auto* view = right.As<prim::View>();
  if (view == nullptr || dot.dims.end()[-2] < kManyRows || dot.dims.back() < kFewColumns) return;
  const Primitive& source = program[right.operands[0]];
  if (source.Is<prim::Constant>() || right.num_elements() > source.num_elements() ||
      IsDense(DimSpan(right.dims).last(2), DimSpan(view->strides).last(2))) {
    return;
  }
  const prim::Assemble copy{{Dims(right.dims.size())}};
  dot.operands[1] = program.Add({copy, right.dtype, right.dims, {dot.operands[1]}, dot.origin});
}

class ProductPreparer {
 public:
  explicit ProductPreparer(const Program& program)
      : program_(program), uses_(CountUses(program)), open_(program.size()) {}

  ValueId Add(Program& output, Primitive primitive, ValueId old_id) {
    if (primitive.Is<prim::Conv>()) return AddConv(output, std::move(primitive), old_id);
    if (primitive.Is<prim::Dot>()) return AddDot(output, std::move(primitive), old_id);
    const Primitive::Operands& old_operands = program_[old_id].operands;
    if (const auto* view = primitive.As<prim::View>()) {
      if (program_.IsReshape(old_id)) Open(old_id, std::move(open_[old_operands[0]]));
      return AddView(output, primitive.operands[0], *view, primitive.dims);
    }
    for (size_t i = 0; primitive.Is<prim::Map>() && i < old_operands.size(); ++i) {
      std::unique_ptr<EpilogueBuilder> builder = std::move(open_[old_operands[i]]);
      if (builder == nullptr || !builder->Absorb(output, primitive, i)) continue;
      Open(old_id, std::move(builder));
      return primitive.operands[i];
    }
    return output.Add(std::move(primitive));
  }

 private:
  void Open(ValueId old_id, std::unique_ptr<EpilogueBuilder> builder) {
    if (uses_[old_id] == 1) open_[old_id] = std::move(builder);
  }

  ValueId AddOpen(Program& output, Primitive product, ValueId old_id) {
    // A Dot of one column must stay free to swap its operands.
    constexpr int64_t kMostColumns = 1 << 16;  // beyond which each plan would hold a large table
    const int64_t columns = product.dims.back();
    if (IsFloat(product.dtype) && columns <= kMostColumns &&
        (product.Is<prim::Conv>() || columns > 1)) {
      Open(old_id, std::make_unique<EpilogueBuilder>(output.size()));
    }
    return output.Add(std::move(product));
  }

  ValueId AddConv(Program& output, Primitive conv, ValueId old_id) {
    AbsorbPadding(output, conv);
    if (!OnlyMixesChannels(output, conv)) return AddOpen(output, std::move(conv), old_id);
    const int64_t channels = output[conv.operands[0]].dims.back();
    const int64_t features = conv.dims.back();
    const int64_t pixels = conv.num_elements() / features;
    const ValueId dot =
        AddDot(output,
               {prim::Dot{},
                conv.dtype,
                {pixels, features},
                {AddView(output, conv.operands[0], {0, {channels, 1}}, {pixels, channels}),
                 AddView(output, conv.operands[1], {0, {features, 1}}, {channels, features})},
                conv.origin},
               old_id);
    return AddView(output, dot, {0, DenseStrides(conv.dims)}, conv.dims);
  }

  ValueId AddDot(Program& output, Primitive dot, ValueId old_id) {
    if (output[dot.operands[0]].dtype != dot.dtype) return AddOpen(output, std::move(dot), old_id);
    if (output[dot.operands[0]].dims.back() >= 2 * kLongestDepth) return AddDeepDot(output, dot);
    GatherRightOnce(output, dot);
    return AddOpen(output, std::move(dot), old_id);
  }

  const Program& program_;
  const std::vector<int> uses_;
  // For each value that is a product's and has one use, what may yet absorb that use.
  std::vector<std::unique_ptr<EpilogueBuilder>> open_;
};

}  // namespace

Program PrepareProducts(Program program) {
  if (std::none_of(program.primitives.begin(), program.primitives.end(), IsProduct)) return program;
  ProductPreparer preparer(program);
  return Rewrite(program, [&](Program& output, Primitive primitive, ValueId old_id) {
    return preparer.Add(output, std::move(primitive), old_id);
  });
}

}  // namespace phasor
