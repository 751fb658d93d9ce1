// Ops that fold some axes of a tensor.
//
//   auto total = ops::Sum(scope, x);  // over all axes
//   auto centred = x - ops::Mean(scope, x, {0}, ops::Mean::KeepDims(true));

#ifndef PHASOR_OPS_REDUCTION_OPS_H_
#define PHASOR_OPS_REDUCTION_OPS_H_

#include <optional>

#include "phasor/ops/op.h"

namespace phasor::ops {

// An `axis` that is left out means all of them, and an empty one means none.
template <OpName kName>
class ReductionOp : public Op<ReductionOp<kName>> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // Leaves the folded axes in place, with size 1.
    Attrs KeepDims(bool keep) const { return this->With("keep_dims", keep); }
  };
  static Attrs KeepDims(bool keep) { return Attrs().KeepDims(keep); }

  using Op<ReductionOp>::Op;
  ReductionOp(Site site, const Input& input, const Input& axis = std::nullopt,
              const Attrs& attrs = {})
      : Op<ReductionOp>(Build(site, kName.text, {input, axis}, attrs)) {}
};

using Sum = ReductionOp<"Sum">;
using Mean = ReductionOp<"Mean">;
using Max = ReductionOp<"Max">;  // NaN wins, as in Min
using Min = ReductionOp<"Min">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_REDUCTION_OPS_H_
