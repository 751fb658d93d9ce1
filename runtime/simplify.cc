#include "phasor/runtime/simplify.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

// Larger constants are merged only if they share storage, which spares reading all the weights.
constexpr size_t kLargestComparedBytes = 1024;

// A view searches the pieces of a concatenation only if there are few, to stay linear in all.
constexpr size_t kMostSearchedPieces = 16;

size_t HashOf(const Primitive& primitive) {
  size_t detail = 0;
  if (const auto* constant = primitive.As<prim::Constant>()) {
    const Tensor& value = constant->value;
    const size_t size = value.byte_size();
    detail =
        size > kLargestComparedBytes
            ? absl::HashOf(value.address())
            : absl::HashOf(std::string_view(reinterpret_cast<const char*>(value.data()), size));
  } else if (const auto* view = primitive.As<prim::View>()) {
    detail = absl::HashOf(view->offset, view->strides);
  } else if (const auto* parameter = primitive.As<prim::Parameter>()) {
    detail = parameter->index;
  } else if (const auto* result = primitive.As<prim::Result>()) {
    detail = result->index;
  }
  return absl::HashOf(primitive.name(), primitive.dtype, primitive.dims, primitive.operands,
                      detail);
}

struct Progression {
  int64_t first;
  int64_t step;
};

// A constant list of indices into `size` elements, if they are in range and evenly spaced.
std::optional<Progression> AsProgression(const Program& program, ValueId list, int64_t size) {
  const auto* constant = program[program.WithoutReshapes(list)].As<prim::Constant>();
  if (constant == nullptr || program[list].dims.size() > 1) return std::nullopt;
  const absl::Span<const int64_t> indices = constant->value.values<int64_t>();
  Progression progression{0, 1};
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < -size || indices[i] >= size) return std::nullopt;
    const int64_t index = indices[i] < 0 ? indices[i] + size : indices[i];
    if (i == 0) progression.first = index;
    if (i == 1) progression.step = index - progression.first;
    if (index != progression.first + i * progression.step) return std::nullopt;
  }
  return progression;
}

// Adds primitives to a program in their simplest form, and each only once.
class Simplifier {
 public:
  ValueId Add(Program& program, Primitive primitive) {
    program_ = &program;
    return Add(std::move(primitive));
  }

 private:
  const Primitive& at(ValueId id) const { return (*program_)[id]; }

  ValueId Add(Primitive primitive) {
    std::optional<ValueId> simpler;
    if (primitive.Is<prim::View>()) simpler = SimplifyView(primitive);
    if (primitive.Is<prim::Map>()) simpler = SimplifyMap(primitive);
    if (primitive.Is<prim::Gather>()) simpler = SimplifyGather(primitive);
    if (primitive.Is<prim::Scatter>()) simpler = SimplifyScatter(primitive);
    if (primitive.Is<prim::Check>()) simpler = SimplifyCheck(primitive);
    if (simpler) return *simpler;
    // Each keeps its place after its own control inputs.
    if (primitive.Is<prim::Call>()) return program_->Add(std::move(primitive));

    const auto [entry, is_new] = by_hash_.try_emplace(HashOf(primitive), program_->size());
    if (!is_new) {
      const Primitive& twin = at(entry->second);
      if (twin.dtype == primitive.dtype && twin.dims == primitive.dims &&
          twin.operands == primitive.operands && twin.kind == primitive.kind) {
        return entry->second;
      }
    }
    return program_->Add(std::move(primitive));
  }

  ValueId AddView(ValueId source, prim::View view, DimSpan dims, const Node* origin) {
    return Add({std::move(view), at(source).dtype, dims, {source}, origin});
  }

  std::optional<ValueId> SimplifyView(Primitive& primitive) {
    auto& view = std::get<prim::View>(primitive.kind);
    while (LookThroughView(primitive, view) || LookIntoPiece(primitive, view)) {
    }
    const ValueId source = primitive.operands[0];
    if (primitive.dims == at(source).dims && IsDense(primitive.dims, view.strides)) return source;
    return std::nullopt;
  }

  bool LookThroughView(Primitive& primitive, prim::View& view) {
    const Primitive& source = at(primitive.operands[0]);
    const auto* inner = source.As<prim::View>();
    if (inner == nullptr) return false;
    const Composition composition = ComposeViews(primitive.dims, view, source.dims, *inner);
    if (!composition.walk) return false;
    view = *composition.walk;
    primitive.operands = source.operands;
    return true;
  }

  bool LookIntoPiece(Primitive& primitive, prim::View& view) {
    const Primitive& source = at(primitive.operands[0]);
    const auto* assemble = source.As<prim::Assemble>();
    if (assemble == nullptr || source.operands.size() > kMostSearchedPieces) return false;
    const std::optional<Box> box = BoundingBox(primitive.dims, view, source.dims);
    for (size_t i = 0; box && i < source.operands.size(); ++i) {
      const Dims& dims = at(source.operands[i]).dims;
      const Dims& origin = assemble->origins[i];
      bool inside = true;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        inside &= box->low[axis] >= origin[axis] && box->high[axis] < origin[axis] + dims[axis];
      }
      if (!inside) continue;
      const Composition composition =
          ComposeViews(primitive.dims, view, source.dims, ViewOfPiece(dims, origin));
      if (!composition.walk) return false;
      view = *composition.walk;
      primitive.operands = {source.operands[i]};
      return true;
    }
    return false;
  }

  std::optional<ValueId> SimplifyMap(const Primitive& primitive) {
    const Primitive& operand = at(primitive.operands[0]);
    if (operand.IsMap(Opcode::kComplex)) {
      if (primitive.IsMap(Opcode::kReal)) return operand.operands[0];
      if (primitive.IsMap(Opcode::kImag)) return operand.operands[1];
    }
    if (primitive.IsMap(Opcode::kConj) && operand.IsMap(Opcode::kConj)) return operand.operands[0];
    if (primitive.IsMap(Opcode::kComplex) && operand.IsMap(Opcode::kReal)) {
      const Primitive& imag = at(primitive.operands[1]);
      if (imag.IsMap(Opcode::kImag) && imag.operands == operand.operands)
        return operand.operands[0];
    }
    return std::nullopt;
  }

  std::optional<ValueId> SimplifyGather(const Primitive& primitive) {
    const Dims& table = at(primitive.operands[0]).dims;
    const auto indices = AsProgression(*program_, primitive.operands[1], table[1]);
    if (!indices) return std::nullopt;
    return AddView(primitive.operands[0],
                   {indices->first * table[2], {table[1] * table[2], indices->step * table[2], 1}},
                   primitive.dims, primitive.origin);
  }

  std::optional<ValueId> SimplifyScatter(const Primitive& primitive) {
    const int64_t rows = primitive.dims[0];
    const int64_t inner = primitive.dims[1];
    const auto indices = AsProgression(*program_, primitive.operands[1], rows);
    if (primitive.As<prim::Scatter>()->combiner || !indices || indices->step != 1)
      return std::nullopt;
    prim::Assemble assemble{{{indices->first, 0}}};
    Primitive::Operands pieces = {primitive.operands[2]};
    const auto keep = [&](int64_t first, int64_t end) {
      if (first == end) return;
      assemble.origins.push_back({first, 0});
      pieces.push_back(AddView(primitive.operands[0], {first * inner, {inner, 1}},
                               {end - first, inner}, primitive.origin));
    };
    keep(0, indices->first);
    keep(indices->first + at(pieces[0]).dims[0], rows);
    if (pieces.size() == 1) return pieces[0];
    return Add({std::move(assemble), primitive.dtype, primitive.dims, pieces, primitive.origin});
  }

  std::optional<ValueId> SimplifyCheck(const Primitive& primitive) {
    const auto* constant =
        at(program_->WithoutReshapes(primitive.operands[0])).As<prim::Constant>();
    if (constant == nullptr || constant->value.at(0) == Number(0)) return std::nullopt;
    return primitive.operands[0];
  }

  Program* program_ = nullptr;
  absl::flat_hash_map<size_t, ValueId> by_hash_;
};

// A window of 3 x 3 is the largest that is common.
constexpr int64_t kMostUnrolledElements = 9;

// Whether a fold keeps only a few elements after its last folded axis, as a pool of colour images
// does. Its kernels would then be called for each of those short rows.
bool HasNarrowRows(DimSpan terms, DimSpan totals) {
  constexpr int64_t kWideRow = 16;
  int64_t row = 1;
  for (size_t end = terms.size(); end > 0 && terms[end - 1] == totals[end - 1]; --end) {
    row *= terms[end - 1];
  }
  return row > 1 && row < kWideRow;
}

ValueId UnrollReduce(Program& program, const Primitive& reduce) {
  const ValueId source = reduce.operands[0];
  const Dims& dims = program[source].dims;
  const Dims strides = DenseStrides(dims);
  Dims offsets = {0};
  for (size_t axis = dims.size(); axis-- > 0;) {
    const size_t count = offsets.size();
    for (int64_t i = 1; reduce.dims[axis] == 1 && i < dims[axis]; ++i) {
      for (size_t k = 0; k < count; ++k) offsets.push_back(offsets[k] + i * strides[axis]);
    }
  }
  ValueId total = -1;
  for (const int64_t offset : offsets) {
    const ValueId part = program.Add(
        {prim::View{offset, strides}, reduce.dtype, reduce.dims, {source}, reduce.origin});
    total = total < 0 ? part
                      : program.Add({prim::Map{reduce.As<prim::Reduce>()->opcode},
                                     reduce.dtype,
                                     reduce.dims,
                                     {total, part},
                                     reduce.origin});
  }
  return total;
}

// Whether a large Assemble weaves a few pieces together, one narrow element of each at a time.
bool Interleaves(const Program& program, const Primitive& primitive) {
  constexpr int64_t kMostWoven = 4;  // by the copy kernels
  constexpr int64_t kFewestElements = 1024;
  const int64_t count = std::ssize(primitive.operands);
  const auto is_column = [&](ValueId piece) { return program[piece].dims.back() == 1; };
  return primitive.Is<prim::Assemble>() && count > 1 && count <= kMostWoven &&
         count == primitive.dims.back() && primitive.num_elements() >= kFewestElements &&
         SizeOf(primitive.dtype) <= sizeof(float) &&
         std::all_of(primitive.operands.begin(), primitive.operands.end(), is_column);
}

// Each piece is then written densely, and not element by element.
ValueId StackAndTranspose(Program& program, Primitive primitive) {
  const Dims dims = primitive.dims;
  const int64_t length = primitive.num_elements() / dims.back();
  primitive.dims = {dims.back(), length};
  for (Dims& origin : std::get<prim::Assemble>(primitive.kind).origins) origin = {origin.back(), 0};
  for (ValueId& piece : primitive.operands)
    piece = program.Add(ReshapeOf(program, piece, {1, length}));
  Dims strides = DenseStrides(DimSpan(dims).first(dims.size() - 1));
  strides.push_back(length);
  const ValueId stack = program.Add(std::move(primitive));
  return program.Add(
      {prim::View{0, strides}, program[stack].dtype, dims, {stack}, program[stack].origin});
}

}  // namespace

Program Simplify(const Program& program) {
  Simplifier simplifier;
  return Rewrite(program, [&](Program& output, Primitive primitive, ValueId /*old_id*/) {
    return simplifier.Add(output, std::move(primitive));
  });
}

Program PrepareMaps(const Program& program) {
  const std::vector<int> uses = CountUses(program);
  return Rewrite(program, [&](Program& output, Primitive primitive, ValueId old_id) {
    const Primitive::Operands& old_operands = program[old_id].operands;
    if (Interleaves(output, primitive)) return StackAndTranspose(output, std::move(primitive));
    if (const auto* reduce = primitive.As<prim::Reduce>();
        reduce && reduce->opcode != Opcode::kHypot) {
      const ValueId source = old_operands[0];
      const Primitive& map = program[program.WithoutReshapes(source)];
      const bool would_fuse = map.Is<prim::Map>() && uses[source] == 1;
      // A map of one operand costs no more for being repeated in each term.
      const bool fuses_badly = would_fuse && map.operands.size() < 3 &&
                               map.operands.front() == map.operands.back() &&
                               HasNarrowRows(program[source].dims, primitive.dims);
      const int64_t count = program[source].num_elements() / primitive.num_elements();
      if (count <= kMostUnrolledElements && primitive.num_elements() > count &&
          (!would_fuse || fuses_badly)) {
        return UnrollReduce(output, primitive);
      }
    }
    for (int i = 0; i < 2 && primitive.IsMap(Opcode::kAdd) && IsFloat(primitive.dtype); ++i) {
      if (!program[old_operands[i]].IsMap(Opcode::kMul) || uses[old_operands[i]] != 1) continue;
      const Primitive::Operands& factors = output[primitive.operands[i]].operands;
      primitive.operands = {factors[0], factors[1], primitive.operands[1 - i]};
      primitive.kind = prim::Map{Opcode::kMulAdd};
    }
    return output.Add(std::move(primitive));
  });
}

}  // namespace phasor
