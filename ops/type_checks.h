// For lowerings that would otherwise accept a type on which their op means nothing. Each gives its
// argument, or fails.

#ifndef PHASOR_OPS_TYPE_CHECKS_H_
#define PHASOR_OPS_TYPE_CHECKS_H_

#include "phasor/graph/builder.h"

namespace phasor::ops {

inline ir::Value OfKind(ir::Value x, bool fits, const char* kind) {
  return fits ? x : x.builder().Fail("it takes ", kind, ", not ", x.dtype(), "; use Cast");
}

inline ir::Value Bools(ir::Value x) { return OfKind(x, x.dtype() == DType::kBool, "bools"); }

inline ir::Value RealFloats(ir::Value x) {
  return OfKind(x, IsFloat(x.dtype()), "real floating-point numbers");
}

inline ir::Value RealOrComplexFloats(ir::Value x) {
  return OfKind(x, IsFloat(RealType(x.dtype())), "floating-point or complex numbers");
}

}  // namespace phasor::ops

#endif  // PHASOR_OPS_TYPE_CHECKS_H_
