#ifndef PHASOR_RUNTIME_STRIP_LOOPS_H_
#define PHASOR_RUNTIME_STRIP_LOOPS_H_

#include <cstdint>
#include <vector>

#include "phasor/runtime/task.h"

namespace phasor {

// How a map stage walks a tile: in strips of rows and columns, within some outer loops.
struct StripLoops {
  explicit StripLoops(const Binding& binding);

  // Sizes strips to hold about this many elements.
  void SetStripSize(int64_t elements);

  // Along a folded axis the result, which is the last operand, stands still.
  static bool IsFolded(const LoopAxis& axis) { return axis.size > 1 && axis.strides.back() == 0; }
  // Whether a strip of this operand is a run of adjacent elements.
  bool IsDense(size_t operand) const;
  // Whether it is one element, repeated.
  bool IsUniform(size_t operand) const;

  std::vector<LoopAxis> outer;
  LoopAxis rows;
  LoopAxis columns;
  bool transposes = false;  // the elements of some operand are adjacent along `rows`
  int64_t strip_rows = 1;
  int64_t strip_columns = 1;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STRIP_LOOPS_H_
