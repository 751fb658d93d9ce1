#include "phasor/runtime/bfloat16_products.h"

#include <algorithm>
#include <utility>

#include "phasor/kernels/dot_block.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/simplify.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

// With less depth or fewer columns, rounding the left operand costs what the product saves.
constexpr int64_t kSmallestSide = 32;

ValueId AddRounded(Program& program, ValueId id) {
  return program.Add(
      {prim::Map{Opcode::kCast}, DType::kBFloat16, program[id].dims, {id}, program[id].origin});
}

void RoundOperands(Program& program, Primitive& dot) {
  const Primitive& right = program[dot.operands[1]];
  const auto* view = right.As<prim::View>();
  const ValueId weights = view != nullptr ? right.operands[0] : dot.operands[1];
  const prim::View walk = view != nullptr ? *view : prim::View{0, DenseStrides(right.dims)};
  const size_t batch_rank = right.dims.size() - 2;
  const int64_t depth = right.dims[batch_rank];
  const int64_t columns = right.dims.back();
  if (!program[weights].Is<prim::Constant>() || depth % 2 != 0 ||
      std::min(depth, columns) < kSmallestSide ||
      depth * columns > program[weights].num_elements()) {
    return;
  }
  for (size_t axis = 0; axis < batch_rank; ++axis) {
    if (right.dims[axis] > 1 && walk.strides[axis] != 0) return;
  }

  const int64_t step = walk.strides[batch_rank];
  const ValueId pairs = AddRounded(
      program, AddView(program, weights, {walk.offset, {2 * step, walk.strides.back(), step}},
                       {depth / 2, columns, 2}));
  Dims dims(right.dims.begin(), right.dims.end() - 2);
  dims.insert(dims.end(), {depth / 2, columns, 2});
  Dims strides(batch_rank);
  strides.insert(strides.end(), {2 * columns, 2, 1});
  dot.operands[1] = AddView(program, pairs, {0, strides}, dims);

  dims = program[dot.operands[0]].dims;
  dims.back() /= 2;
  dims.push_back(2);
  dot.operands[0] = program.Add(ReshapeOf(program, AddRounded(program, dot.operands[0]), dims));
}

}  // namespace

Program UseBfloat16Products(const Program& program) {
  if (kernels::FindNarrowBlockKernels(kernels::Lane::kBF16) == nullptr) return program;
  return Rewrite(Simplify(program), [](Program& output, Primitive primitive, ValueId /*old_id*/) {
    if (primitive.Is<prim::Dot>() && primitive.dtype == DType::kFloat32) {
      RoundOperands(output, primitive);
    }
    return output.Add(std::move(primitive));
  });
}

}  // namespace phasor
