// An op that runs a user's own C++ kernel. The graph holds only the kernel's name, so it can be
// saved and loaded anywhere, and runs in any session that is given a kernel of that name.
//
//   auto smooth = ops::Custom(scope, "Median", {x}, {DType::kFloat32});
//   SessionOptions options;
//   options.kernels["Median"] = {.shapes = ..., .run = ...};  // see graph/custom_kernel.h
//
// Nothing fuses with such a kernel. Where you can, write a function of public ops instead.

#ifndef PHASOR_OPS_CUSTOM_OP_H_
#define PHASOR_OPS_CUSTOM_OP_H_

#include <string>
#include <vector>

#include "phasor/ops/op.h"

namespace phasor::ops {

// It has one result for each of `dtypes`. The kernel is called once in each run, or in each trip of
// a loop, that needs a result of it or has it as a control input.
class Custom : public Op<Custom> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // What is known of the shape of every result before a run. By default, nothing.
    Attrs Shape(const TensorShape& shape) const { return With("shape", shape); }
  };
  static Attrs Shape(const TensorShape& shape) { return Attrs().Shape(shape); }

  using Op::Op;
  Custom(Site site, const std::string& kernel, const InputList& inputs,
         const std::vector<DType>& dtypes, Attrs attrs = {})
      : Op(Build(site, "Custom", inputs, attrs.Set("kernel", kernel).Set("dtypes", dtypes))) {}
  static Custom Create(Site site, const std::string& kernel, const InputList& inputs,
                       const std::vector<DType>& dtypes, const Attrs& attrs = {}) {
    return {site, kernel, inputs, dtypes, attrs};
  }
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CUSTOM_OP_H_
