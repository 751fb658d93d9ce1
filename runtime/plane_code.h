// A map stage's expression as kernel calls on real planes. A complex value is two of them, so
// taking its parts or putting them together costs nothing.

#ifndef PHASOR_RUNTIME_PLANE_CODE_H_
#define PHASOR_RUNTIME_PLANE_CODE_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "phasor/kernels/fold.h"
#include "phasor/kernels/map.h"
#include "phasor/runtime/strip_loops.h"
#include "phasor/runtime/task.h"

namespace phasor {

// The fold that a map stage ends in, or null.
const prim::Reduce* FoldOf(const Binding& binding);

struct PlaneCode {
  struct Plane {
    int element_size;
    int read = -1;  // the operand that it is loaded from, or -1 if an instruction computes it
    int part = 0;   // 1 for the imaginary part of that operand, whose real part is the plane before
    int last_use = -1;  // an instruction, their count for a result, or -1 if nothing needs it
    bool is_scalar = false;
    bool is_interleaved = false;  // it stands for both parts, where they lie in the operand
  };

  struct Instruction {
    kernels::MapKernel kernel;
    absl::InlinedVector<uint16_t, 6> planes;  // the operands, and then the results
    int num_results;
    Opcode opcode;
    DType dtype;
  };

  // Whether complex values are better left interleaved throughout. Each is then one plane, of
  // elements twice as wide.
  static bool KeepsNumbersWhole(const Binding& binding);

  // `whole` is what KeepsNumbersWhole says. With `joins_parts`, as for a fold, a complex result is
  // one plane in any case.
  static absl::StatusOr<PlaneCode> Of(const Binding& binding, const StripLoops& loops, bool whole,
                                      bool joins_parts);

  // Given that the planes marked `is_scalar` are each one value over a strip, changes to kernels
  // that take them as such, and unmarks those that some user needs in full.
  void UseScalarForms();

  std::vector<Plane> planes;
  std::vector<Instruction> instructions;
  // The planes of the last term, or those that the fold itself multiplies or widens.
  absl::InlinedVector<uint16_t, 2> results;
  kernels::FoldKernel fold = nullptr;  // if the stage ends in one
  bool scales_rows = false;            // the second factor is one value for each row
  bool has_whole_numbers = false;      // as given to Of
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PLANE_CODE_H_
