// A subgraph that is lowered on trial, apart from the program that it is meant for. If that works,
// it is copied into a loop of the program; if not, the program is unharmed and may try another way.
//
//   Draft draft(op);
//   const ir::Value next = draft.Varying(x) * draft.Fixed({gain})[0];
//   if (draft.status().ok()) ... draft.CopyInto(loop_body, {carried_x}, {next}) ...

#ifndef PHASOR_OPS_DRAFT_H_
#define PHASOR_OPS_DRAFT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "phasor/graph/lowering.h"

namespace phasor::ops {

class Draft final : public Oracle {
 public:
  explicit Draft(Lowering& op) : op_(op), lowering_(op.node(), {}, builder_, *this) {
    builder_.SetOrigin(&op.node());
  }

  // The lowering of the op whose subgraph this is.
  const Lowering& outer() const { return op_; }

  // A value of the draft with the type and sizes of `like`, which each copy is given anew.
  ir::Value Varying(ir::Value like);
  // The values of the draft that stand for these of the program.
  ir::Values Fixed(absl::Span<const ir::Value> values);

  // Lowers into the draft, with errors of its own.
  Lowering& lowering() { return lowering_; }
  const absl::Status& status() const { return builder_.status(); }

  // Adds `results` and all checks to `target`, given a value for each Varying one.
  ir::Values CopyInto(ir::Builder& target, absl::Span<const ir::Value> varying,
                      absl::Span<const ir::Value> results) const;

  // Aborted if the value depends on a Varying one, on random numbers or on a user's kernel.
  absl::StatusOr<Tensor> Evaluate(ir::Value value) override;
  const CustomKernel* FindKernel(std::string_view name) const override {
    return op_.oracle().FindKernel(name);
  }

 private:
  using Copies = absl::flat_hash_map<ValueId, ir::Value>;

  bool Varies(ValueId id);
  // What `roots` need and `copies` lacks, with operands first.
  std::vector<ValueId> Missing(std::vector<ValueId> roots, const Copies& copies) const;
  void Copy(absl::Span<const ValueId> ids, ir::Builder& target, Copies& copies) const;

  Lowering& op_;
  ir::Builder builder_;
  Lowering lowering_;
  std::vector<ValueId> varying_;
  std::vector<bool> varies_;  // for each value up to the last that was asked about
  Copies fixed_;  // values of the program: those given to Fixed, and those evaluated since
};

// Lowers the subgraph of an If, a Loop or a Scan, in a draft or not, so that an op within it can
// tell where it stands. `copy` tells apart the trips of a loop that lowers its body anew for each.
ir::Values LowerBody(Lowering& op, const Subgraph& body, absl::Span<const ir::Value> arguments,
                     int64_t copy = 0);

// The names of the nodes around `op` and then its own, which alone may recur in other bodies.
std::string PlaceOf(const Lowering& op);

// How many drafts `op` is being lowered within.
int NumDraftsAround(const Lowering& op);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_DRAFT_H_
