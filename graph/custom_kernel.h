// A user's own C++ code for an op, given to a session by name.
//
//   SessionOptions options;
//   options.kernels["Median"] = {
//       .shapes = [](absl::Span<const Dims> inputs) { return std::vector<Dims>{inputs[0]}; },
//       .run = [](absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs) { ... }};

#ifndef PHASOR_GRAPH_CUSTOM_KERNEL_H_
#define PHASOR_GRAPH_CUSTOM_KERNEL_H_

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/tensor.h"

namespace phasor {

struct CustomKernel {
  // The sizes of the results, given those of the inputs. Called when a run is planned.
  std::function<absl::StatusOr<std::vector<Dims>>(absl::Span<const Dims> inputs)> shapes;

  // Fills `outputs`. The tensors are valid only during the call, which concurrent runs may overlap.
  std::function<absl::Status(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs)> run;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_CUSTOM_KERNEL_H_
