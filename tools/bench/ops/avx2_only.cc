// Preloaded into a program, this keeps Highway from choosing anything above AVX2.

#include "hwy/targets.h"

namespace {

// Better instruction sets have lower bits.
[[gnu::constructor]] void DisableAvx512() { hwy::DisableTargets(HWY_AVX2 - 1); }

}  // namespace
