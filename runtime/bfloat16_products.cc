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
// Likewise for a right operand that each run must round and reorder, as in attention.
constexpr int64_t kFewestRows = 128;

ValueId AddRounded(Program& program, ValueId id) {
  return program.Add(
      {prim::Map{Opcode::kCast}, DType::kBFloat16, program[id].dims, {id}, program[id].origin});
}

void RoundOperands(Program& program, Primitive& dot) {
  const Primitive& right = program[dot.operands[1]];
  const auto* view = right.As<prim::View>();
  const ValueId source = view != nullptr ? right.operands[0] : dot.operands[1];
  prim::View walk = view != nullptr ? *view : prim::View{0, DenseStrides(right.dims)};
  const size_t batch_rank = right.dims.size() - 2;
  const int64_t depth = right.dims[batch_rank];
  const int64_t columns = right.dims.back();
  if (depth % 2 != 0 || std::min(depth, columns) < kSmallestSide) return;

  // [batch..., depth / 2, columns, 2], in which a matrix that is broadcast is rounded just once.
  Dims dims = right.dims;
  dims[batch_rank] /= 2;
  dims.push_back(2);
  Dims distinct = dims;
  int64_t rows = dot.dims[batch_rank];
  for (size_t axis = 0; axis < batch_rank; ++axis) {
    if (walk.strides[axis] == 0) rows *= std::exchange(distinct[axis], 1);
  }
  if (NumElements(distinct) > program[source].num_elements() ||
      (rows < kFewestRows && !program[source].Is<prim::Constant>())) {
    return;
  }
  walk.strides.push_back(walk.strides[batch_rank]);
  walk.strides[batch_rank] *= 2;
  const ValueId pairs = AddRounded(program, AddView(program, source, walk, distinct));
  Dims strides = DenseStrides(distinct);
  for (size_t axis = 0; axis < batch_rank; ++axis) {
    if (distinct[axis] == 1) strides[axis] = 0;
  }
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
