// How far a result lies from the right answer.
//
//   if (Difference(result, answer) > 1e-5) ...

#ifndef PHASOR_TOOLS_DIFFERENCE_H_
#define PHASOR_TOOLS_DIFFERENCE_H_

#include "phasor/graph/tensor.h"

namespace phasor {

// The greatest distance between two elements, over the greatest finite magnitude in `expected`.
// Infinite if the types or shapes differ, or if an infinity or a NaN stands in only one of them.
double Difference(const Tensor& actual, const Tensor& expected);

}  // namespace phasor

#endif  // PHASOR_TOOLS_DIFFERENCE_H_
