#ifndef PHASOR_RUNTIME_KERNEL_FOLD_H_
#define PHASOR_RUNTIME_KERNEL_FOLD_H_

#include "phasor/graph/opcode.h"
#include "phasor/kernels/fold.h"

namespace phasor {

// For the opcode of a Reduce or a Scan.
inline kernels::Fold KernelFoldOf(Opcode opcode) {
  if (opcode == Opcode::kAdd) return kernels::Fold::kSum;
  if (opcode == Opcode::kHypot) return kernels::Fold::kLength;
  if (opcode == Opcode::kMul) return kernels::Fold::kProduct;
  return opcode == Opcode::kMin ? kernels::Fold::kMin : kernels::Fold::kMax;
}

}  // namespace phasor

#endif  // PHASOR_RUNTIME_KERNEL_FOLD_H_
