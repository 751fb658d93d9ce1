#include "phasor/ops/draft.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace phasor::ops {
namespace {

// Passes every question on, and leads from the ops of a body to the op that holds it.
struct BodyOracle final : Oracle {
  BodyOracle(const Lowering& outer, int64_t copy) : outer(outer), copy(copy) {}

  absl::StatusOr<Tensor> Evaluate(ir::Value value) override {
    return outer.oracle().Evaluate(value);
  }
  void CountUses(ir::Value value, int change) override { outer.oracle().CountUses(value, change); }
  const CustomKernel* FindKernel(std::string_view name) const override {
    return outer.oracle().FindKernel(name);
  }

  const Lowering& outer;
  const int64_t copy;
};

template <typename Kind>
const Kind* Within(const Lowering& op) {
  return dynamic_cast<const Kind*>(&op.oracle());
}

// Whether it may give another value for the same operands.
bool IsImpure(const Primitive& primitive) {
  if (const auto* loop = primitive.As<prim::Loop>()) {
    return std::any_of(loop->body->primitives.begin(), loop->body->primitives.end(), IsImpure);
  }
  return primitive.Is<prim::RunCount>() || primitive.Is<prim::Call>();
}

}  // namespace

ir::Value Draft::Varying(ir::Value like) {
  const ir::Value value = builder_.Parameter(like.dtype(), like.dims());
  varying_.push_back(value.id());
  return value;
}

ir::Values Draft::Fixed(absl::Span<const ir::Value> values) {
  ir::Values inner;
  for (const ir::Value value : values) {
    if (const auto* constant = value.primitive().As<prim::Constant>()) {
      inner.push_back(builder_.Constant(constant->value));
    } else {
      inner.push_back(builder_.Parameter(value.dtype(), value.dims()));
      fixed_[inner.back().id()] = value;
    }
  }
  return inner;
}

std::vector<ValueId> Draft::Missing(std::vector<ValueId> roots, const Copies& copies) const {
  absl::flat_hash_set<ValueId> seen;
  std::vector<ValueId> missing;
  while (!roots.empty()) {
    const ValueId id = roots.back();
    roots.pop_back();
    if (copies.contains(id) || !seen.insert(id).second) continue;
    missing.push_back(id);
    for (const ValueId operand : builder_.program()[id].operands) roots.push_back(operand);
  }
  std::sort(missing.begin(), missing.end());
  return missing;
}

void Draft::Copy(absl::Span<const ValueId> ids, ir::Builder& target, Copies& copies) const {
  for (const ValueId id : ids) {
    const Primitive& primitive = builder_.program()[id];
    ir::Values operands;
    for (const ValueId operand : primitive.operands) operands.push_back(copies[operand]);
    const Node* origin = target.SetOrigin(primitive.origin);
    copies[id] = target.Add(primitive.kind, primitive.dtype, primitive.dims, operands);
    target.SetOrigin(origin);
  }
}

ir::Values Draft::CopyInto(ir::Builder& target, absl::Span<const ir::Value> varying,
                           absl::Span<const ir::Value> results) const {
  Copies copies = fixed_;
  for (size_t i = 0; i < varying_.size(); ++i) copies[varying_[i]] = varying[i];
  std::vector<ValueId> roots = builder_.program().effects;
  for (const ir::Value result : results) roots.push_back(result.id());
  Copy(Missing(std::move(roots), copies), target, copies);
  for (const ValueId effect : builder_.program().effects) target.KeepEffect(copies[effect]);
  ir::Values copied;
  for (const ir::Value result : results) copied.push_back(copies[result.id()]);
  return copied;
}

bool Draft::Varies(ValueId id) {
  for (auto next = static_cast<ValueId>(varies_.size()); next <= id; ++next) {
    const Primitive& primitive = builder_.program()[next];
    varies_.push_back((primitive.Is<prim::Parameter>() && !fixed_.contains(next)) ||
                      std::any_of(primitive.operands.begin(), primitive.operands.end(),
                                  [&](ValueId operand) -> bool { return varies_[operand]; }) ||
                      IsImpure(primitive));
  }
  return varies_[id];
}

absl::StatusOr<Tensor> Draft::Evaluate(ir::Value value) {
  if (std::optional<Tensor> constant = ir::ConstantOf(value)) return *std::move(constant);
  if (Varies(value.id())) return absl::AbortedError("the value differs from trip to trip");
  const std::vector<ValueId> missing = Missing({value.id()}, fixed_);
  Copy(missing, op_.builder(), fixed_);
  if (!op_.ok()) return op_.builder().status();
  const ir::Value copy = fixed_[value.id()];
  // A body can capture a Result, but cannot take a further one from a Loop outside it.
  for (const ValueId id : missing) {
    if (builder_.program()[id].Is<prim::Loop>()) fixed_.erase(id);
  }
  return op_.oracle().Evaluate(copy);
}

ir::Values LowerBody(Lowering& op, const Subgraph& body, absl::Span<const ir::Value> arguments,
                     int64_t copy) {
  BodyOracle oracle(op, copy);
  return Lowering(op.node(), {}, op.builder(), oracle).Inline(body, arguments, op.builder());
}

std::string PlaceOf(const Lowering& op) {
  if (const auto* draft = Within<Draft>(op)) return PlaceOf(draft->outer());
  const auto* body = Within<BodyOracle>(op);
  if (body == nullptr) return op.node().name;
  return absl::StrCat(PlaceOf(body->outer), "/", body->copy, "/", op.node().name);
}

int NumDraftsAround(const Lowering& op) {
  if (const auto* draft = Within<Draft>(op)) return 1 + NumDraftsAround(draft->outer());
  const auto* body = Within<BodyOracle>(op);
  return body == nullptr ? 0 : NumDraftsAround(body->outer);
}

}  // namespace phasor::ops
