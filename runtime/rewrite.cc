#include "phasor/runtime/rewrite.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace phasor {

std::vector<int> CountUses(const Program& program) {
  std::vector<int> uses(program.size());
  for (const ValueId id : program.results) ++uses[id];
  for (const ValueId id : program.effects) ++uses[id];
  for (ValueId id = program.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const ValueId operand : program[id].operands) ++uses[operand];
  }
  return uses;
}

Program Rewrite(const Program& program, Rewriter rewrite) {
  const std::vector<int> uses = CountUses(program);
  std::vector<ValueId> renamed(program.size());
  Program output;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0) continue;
    Primitive primitive = program[id];
    for (ValueId& operand : primitive.operands) operand = renamed[operand];
    renamed[id] = rewrite(output, std::move(primitive), id);
  }
  for (const ValueId id : program.results) output.results.push_back(renamed[id]);
  for (const ValueId id : program.effects) output.effects.push_back(renamed[id]);
  return output;
}

Program Extract(const Program& program, absl::Span<const ValueId> results,
                absl::Span<const ValueId> effects,
                absl::FunctionRef<void(ValueId id, Primitive& primitive)> replace,
                std::vector<ValueId>* origins) {
  struct Found {
    size_t copy;
    ValueId renamed = 0;
  };
  absl::flat_hash_map<ValueId, Found> found;
  std::vector<ValueId> ids;
  std::deque<Primitive> copies;
  const auto visit = [&](ValueId id) {
    if (!found.try_emplace(id, Found{copies.size()}).second) return;
    ids.push_back(id);
    replace(id, copies.emplace_back(program[id]));
  };
  for (const ValueId id : results) visit(id);
  for (const ValueId id : effects) visit(id);
  for (size_t next = 0; next < copies.size(); ++next) {
    for (const ValueId operand : copies[next].operands) visit(operand);
  }

  std::sort(ids.begin(), ids.end());
  Program part;
  for (const ValueId id : ids) {
    Found& entry = found[id];
    Primitive& primitive = copies[entry.copy];
    for (ValueId& operand : primitive.operands) operand = found[operand].renamed;
    entry.renamed = part.Add(std::move(primitive));
  }
  for (const ValueId id : results) part.results.push_back(found[id].renamed);
  for (const ValueId id : effects) part.effects.push_back(found[id].renamed);
  if (origins != nullptr) *origins = std::move(ids);
  return part;
}

Primitive ConstantOf(const Tensor& value, const Node* origin) {
  return {prim::Constant{value}, value.dtype(), value.dims(), {}, origin};
}

Primitive ReshapeOf(const Program& program, ValueId id, DimSpan dims) {
  return {prim::View{0, DenseStrides(dims)}, program[id].dtype, dims, {id}, program[id].origin};
}

}  // namespace phasor
