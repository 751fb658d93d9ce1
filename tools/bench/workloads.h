#ifndef PHASOR_TOOLS_BENCH_WORKLOADS_H_
#define PHASOR_TOOLS_BENCH_WORKLOADS_H_

#include <string_view>
#include <vector>

#include "phasor/graph/scope.h"

namespace phasor::bench {

struct Workload {
  std::string_view group;
  std::string_view name;
  // From one Placeholder for each of `inputs`, which are fed standard normal values.
  Output (*build)(const Scope& scope, const OutputList& inputs);
  std::vector<TensorType> inputs;
  // If not 0, the rate is reported beside the machine's peak.
  double flops = 0;
};

std::vector<Workload> Workloads();

}  // namespace phasor::bench

#endif  // PHASOR_TOOLS_BENCH_WORKLOADS_H_
