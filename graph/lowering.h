#ifndef PHASOR_GRAPH_LOWERING_H_
#define PHASOR_GRAPH_LOWERING_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "phasor/graph/builder.h"
#include "phasor/graph/node.h"

namespace phasor {

struct CustomKernel;

// Answers what a lowering cannot see for itself.
class Oracle {
 public:
  virtual ~Oracle() = default;

  // The elements of `value`. A plan that relies on them is used only when they are the same.
  virtual absl::StatusOr<Tensor> Evaluate(ir::Value value) = 0;

  // Says that `change` more nodes, or fewer, are waiting to use `value`. If an evaluation computes
  // it on the way, it is then worth keeping.
  virtual void CountUses(ir::Value /*value*/, int /*change*/) {}

  virtual const CustomKernel* FindKernel(std::string_view /*name*/) const { return nullptr; }
};

// What an op's lowering is given. Errors go to the builder, and the answers after one are harmless:
// see ir::Value.
class Lowering {
 public:
  Lowering(const Node& node, absl::Span<const ir::Value> operands, ir::Builder& builder,
           Oracle& oracle)
      : node_(node), operands_(operands), builder_(builder), oracle_(oracle) {}

  const Node& node() const { return node_; }
  ir::Builder& builder() const { return builder_; }
  Oracle& oracle() const { return oracle_; }

  int num_operands() const { return static_cast<int>(operands_.size()); }
  bool has(int operand) const { return operand < num_operands() && operands_[operand].exists(); }
  // One that was left out does not exist, and serves as a Term of 0.
  ir::Value operand(int index) const { return has(index) ? operands_[index] : ir::Value(); }
  absl::Span<const ir::Value> operands(int first = 0) const {
    return operands_.subspan(std::min(first, num_operands()));
  }

  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attributes.Get<T>(name);
  }
  // The place of a string attribute among `choices`, which it must be one of.
  int Choice(std::string_view name, absl::Span<const std::string_view> choices);

  // The values of operands. Ask only for those that decide a shape, as each new value of a fed or
  // computed operand costs a new plan.
  Tensor Known(ir::Value value);                  // with no elements after an error
  Dims Ints(int operand);                         // empty if it was left out
  int64_t Int(int operand, int64_t omitted = 0);  // of one element

  // Counts negative axes from the end, and refuses those that are out of range or repeated. After
  // an error they give 0 and no axes.
  int Axis(int64_t axis, int rank);
  Dims Axes(DimSpan axes, int rank);

  // Lowers a subgraph into `builder`, given a value for each of its inputs and captures.
  ir::Values Inline(const Subgraph& subgraph, absl::Span<const ir::Value> arguments,
                    ir::Builder& builder);

  bool ok() const { return builder_.ok(); }
  template <typename... Words>
  ir::Value Fail(const Words&... words) {
    return builder_.Fail(absl::InvalidArgumentError(absl::StrCat(words...)));
  }

 private:
  const Node& node_;
  absl::Span<const ir::Value> operands_;
  ir::Builder& builder_;
  Oracle& oracle_;
};

ir::Values LowerNode(const Node& node, absl::Span<const ir::Value> operands, ir::Builder& builder,
                     Oracle& oracle);

// Lowers what `targets` need, up to the `bound` values, and gives a value for each target.
ir::Values LowerGraph(absl::Span<const std::pair<Endpoint, ir::Value>> bound,
                      absl::Span<const Endpoint> targets, ir::Builder& builder, Oracle& oracle);

}  // namespace phasor

#endif  // PHASOR_GRAPH_LOWERING_H_
