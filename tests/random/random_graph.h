// Seeded random graphs of public ops, with values for their inputs.
//
//   RandomGraph graph = MakeRandomGraph(seed);
//   auto results = Session(graph.scope).Run(graph.feeds, graph.values);
//
// To add an op, give it a step in random_steps.cc. Its error bounds follow from its lowering.

#ifndef PHASOR_TESTS_RANDOM_RANDOM_GRAPH_H_
#define PHASOR_TESTS_RANDOM_RANDOM_GRAPH_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "phasor/graph/scope.h"
#include "phasor/runtime/session.h"

namespace phasor::testing {

struct RandomGraph {
  Scope scope = Scope::NewRootScope();
  std::vector<Feed> feeds;
  OutputList values;  // what each step gave, in order
};

// Replaces what a step gave by a value of the same type and shape, to plant a fault.
using Tamper = std::function<Output(const Output& value)>;

// One seed in 8 gives values that are cut into tiles, and one in 64 work enough for threads.
RandomGraph MakeRandomGraph(uint64_t seed, const Tamper& tamper = nullptr);

// The names of the kinds of step that no graph of these seeds has.
std::vector<std::string> UnusedSteps(uint64_t first_seed, uint64_t count);

// A line for each node that `fetches` need.
std::string DescribeGraph(const OutputList& fetches);

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_RANDOM_RANDOM_GRAPH_H_
