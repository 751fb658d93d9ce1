// Runs a check once for each instruction set that the kernels are compiled for and this machine
// has.
//
//   ForEachInstructionSet([&] {
//     const CopyKernel copy = FindCopy(4, block);  // Look kernels up inside the callback.
//     ...
//   });

#ifndef PHASOR_TESTS_SUPPORT_INSTRUCTION_SETS_H_
#define PHASOR_TESTS_SUPPORT_INSTRUCTION_SETS_H_

#include <cstdint>

#include "gtest/gtest.h"
#include "phasor/kernels/targets.h"
// After targets.h, which chooses the instruction sets.
#include "hwy/targets.h"

namespace phasor {

template <typename Callback>
void ForEachInstructionSet(const Callback& callback) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    callback();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace phasor

#endif  // PHASOR_TESTS_SUPPORT_INSTRUCTION_SETS_H_
