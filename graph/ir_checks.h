// Argument checks that the sources behind ir.h share.

#ifndef PHASOR_GRAPH_IR_CHECKS_H_
#define PHASOR_GRAPH_IR_CHECKS_H_

#include <cstdint>

#include "phasor/graph/builder.h"

namespace phasor::ir {

// Fails the builder if not.
inline bool HasAxis(Value x, int64_t axis) {
  if (axis >= 0 && axis < x.rank()) return true;
  x.builder().Fail("axis ", axis, " is out of range for shape ", DimsString(x.dims()));
  return false;
}

// What to return once the builder has failed.
inline Value Failed(Value x) { return x.builder().Fail(x.builder().status()); }

// The sizes of `x` as [outer, n, inner] about an axis that it has.
inline Dims AroundAxis(Value x, int axis) {
  const DimSpan dims = x.dims();
  return {NumElements(dims.first(axis)), dims[axis], NumElements(dims.subspan(axis + 1))};
}

}  // namespace phasor::ir

#endif  // PHASOR_GRAPH_IR_CHECKS_H_
