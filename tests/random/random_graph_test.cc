// Holds planned runs of random graphs against the reference evaluator. For other graphs or more:
//
//   ./dev test //tests/random:random_graph_test --test_timeout=3600
//       --test_env=PHASOR_FIRST_SEED=5000 --test_env=PHASOR_GRAPHS=100000

#include "phasor/tests/random/random_graph.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/op.h"
#include "phasor/tests/random/error_bounds.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::testing {
namespace {

constexpr uint64_t kGraphsByDefault = 768;
constexpr int kMostReports = 10;

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoull(text, nullptr, 10);
}

// Places in a graph's `values`.
using Choice = std::vector<size_t>;

struct Outcome {
  std::string problem;  // empty if there is none
  std::string plan;
};

// The outputs start as rubbish and the second run meets a used workspace, so that an element which
// is not written shows.
absl::StatusOr<std::vector<Tensor>> RunTwice(Callable& callable, const RandomGraph& graph,
                                             absl::Span<const Tensor> like) {
  std::vector<Tensor> inputs;
  for (const Feed& feed : graph.feeds) inputs.push_back(feed.value);
  std::vector<Tensor> runs[2];
  for (int run = 0; run < 2; ++run) {
    for (const Tensor& model : like) {
      Tensor& output = runs[run].emplace_back(*Tensor::Allocate(model.dtype(), model.dims()));
      std::memset(output.mutable_data(), run == 0 ? 0x5a : 0xc3, output.byte_size());
    }
    PHASOR_RETURN_IF_ERROR(callable.Run(inputs, absl::MakeSpan(runs[run])));
  }
  if (runs[0] != runs[1]) return absl::InternalError("a second run gives other bits");
  return runs[0];
}

Outcome Check(const RandomGraph& graph, absl::Span<const Bounded> expected, const Choice& choice) {
  std::vector<FeedShape> shapes;
  for (const Feed& feed : graph.feeds) shapes.push_back({feed.port, feed.value.dims()});
  OutputList fetches;
  std::vector<Tensor> like;
  for (const size_t index : choice) {
    fetches.push_back(graph.values[index]);
    like.push_back(expected[index].value);
  }
  Outcome outcome;
  std::vector<Tensor> serial;
  for (const int threads : {1, 3}) {
    auto callable = Session(graph.scope, {.num_threads = threads}).Prepare(shapes, fetches);
    if (!callable.ok()) return {callable.status().ToString()};
    const absl::StatusOr<std::vector<Tensor>> results = RunTwice(*callable, graph, like);
    outcome.plan = callable->Describe();
    if (!results.ok()) return {results.status().ToString(), outcome.plan};
    if (threads == 1) serial = *results;
    if (*results != serial) return {"3 threads give other bits than 1", outcome.plan};
    for (size_t i = 0; i < choice.size() && threads == 1; ++i) {
      const std::string mismatch = FirstMismatch(serial[i], expected[choice[i]]);
      if (!mismatch.empty()) return {fetches[i].name() + ": " + mismatch, outcome.plan};
    }
  }
  return outcome;
}

// What is fetched decides what can fuse, so each choice gives another plan of the same graph.
std::vector<Choice> ChoicesFor(const RandomGraph& graph, uint64_t seed) {
  const OutputList sinks = graph.scope.outputs();
  std::mt19937_64 random(seed);
  Choice unused;
  Choice some;
  for (size_t i = 0; i < graph.values.size(); ++i) {
    if (std::count(sinks.begin(), sinks.end(), graph.values[i]) > 0) unused.push_back(i);
    if (random() % 3 == 0) some.push_back(i);
  }
  return {unused, some, {random() % graph.values.size()}, {graph.values.size() - 1}};
}

// Tells of the earliest value that is wrong when fetched alone, if there is one.
std::string Report(const RandomGraph& graph, absl::Span<const Bounded> expected, Choice choice) {
  for (size_t index = 0; index < graph.values.size(); ++index) {
    if (Check(graph, expected, {index}).problem.empty()) continue;
    choice = {index};
    break;
  }
  const Outcome outcome = Check(graph, expected, choice);
  OutputList fetches;
  std::string names;
  for (const size_t index : choice) {
    absl::StrAppend(&names, " ", fetches.emplace_back(graph.values[index]).name());
  }
  return absl::StrCat(outcome.problem, "\nfetching", names, " of\n", DescribeGraph(fetches),
                      outcome.plan);
}

// The share of the elements whose bound would show a wrong element in their place.
double TightShare(const Bounded& expected) {
  int64_t tight = 0;
  for (int64_t i = 0; i < expected.value.num_elements(); ++i) {
    tight += expected.errors[i] <= 1e-30 + Modulus(expected.value.at(i)) / 100 ||
             expected.errors[i] == 0;
  }
  return expected.errors.empty() ? 1 : static_cast<double>(tight) / expected.errors.size();
}

TEST(RandomGraphTest, PlansAgreeWithTheReference) {
  const uint64_t first = FromEnvironment("PHASOR_FIRST_SEED", 0);
  const uint64_t count = FromEnvironment("PHASOR_GRAPHS", kGraphsByDefault);
  int reports = 0;
  int checked = 0;
  int tiled = 0;
  int parallel = 0;
  double tight = 0;
  for (uint64_t seed = first; seed < first + count && reports < kMostReports; ++seed) {
    SCOPED_TRACE(absl::StrCat("PHASOR_FIRST_SEED=", seed));
    // So that a crash names its seed.
    if (count != kGraphsByDefault) std::fprintf(stderr, "seed %s\r", absl::StrCat(seed).c_str());
    const RandomGraph graph = MakeRandomGraph(seed);
    if (graph.values.empty()) continue;
    const auto expected = EvaluateWithBounds(graph.feeds, graph.values);
    if (absl::IsAborted(expected.status())) continue;
    ASSERT_TRUE(expected.ok()) << expected.status() << "\n" << DescribeGraph(graph.values);
    const int reports_before = reports;
    std::string plans;
    ForEachInstructionSet([&] {
      for (const Choice& choice : ChoicesFor(graph, seed)) {
        if (reports > reports_before) return;
        const Outcome outcome = Check(graph, *expected, choice);
        plans += outcome.plan;
        if (outcome.problem.empty()) continue;
        ADD_FAILURE() << Report(graph, *expected, choice);
        ++reports;
      }
    });
    ++checked;
    tiled += absl::StrContains(plans, " tiles");
    parallel += absl::StrContains(plans, "in parallel");
    tight += TightShare(expected->back());
  }
  std::printf("%d graphs: %d tiled, %d parallel; %.0f%% of last values' elements bounded to 1%%\n",
              checked, tiled, parallel, 100 * tight / checked);
  if (count < kGraphsByDefault || reports > 0) return;
  // Otherwise it has stopped testing what it is meant to.
  EXPECT_GT(checked, 0.9 * count);
  EXPECT_GT(tiled, count / 32);
  EXPECT_GT(parallel, count / 128);
  EXPECT_GT(tight, 0.75 * checked);
}

TEST(RandomGraphTest, UsesEveryKindOfStep) {
  EXPECT_EQ(UnusedSteps(0, kGraphsByDefault), std::vector<std::string>());
}

// Of the first graphs in which `tamper` changes something, the share in which that is noticed.
double ShareCaught(const Tamper& tamper) {
  constexpr int kGraphs = 40;
  int caught = 0;
  for (int seed = 0, planted = 0; planted < kGraphs; seed += 2) {  // even seeds give small graphs
    bool has_fault = false;
    const RandomGraph faulty = MakeRandomGraph(seed, [&](const Output& value) {
      const Output changed = value.node()->graph->depth() == 0 ? tamper(value) : value;
      has_fault |= changed != value;
      return changed;
    });
    if (!has_fault) continue;
    const RandomGraph sound = MakeRandomGraph(seed);
    const auto expected = EvaluateWithBounds(sound.feeds, sound.values);
    if (!expected.ok()) continue;
    ++planted;
    const std::vector<Choice> choices = ChoicesFor(sound, seed);
    caught += std::any_of(choices.begin(), choices.end(), [&](const Choice& choice) {
      return !Check(faulty, *expected, choice).problem.empty();
    });
  }
  return static_cast<double>(caught) / kGraphs;
}

TEST(RandomGraphTest, CatchesATanhThatErrsByAFewDozenUlp) {
  const double share = ShareCaught([](const Output& value) {
    if (value.node()->op->name != "Tanh" || IsHalf(value.dtype())) return value;
    return ops::Build(value.scope(), "Mul", {value, 1 + 24 * Precision(value.dtype()).epsilon});
  });
  EXPECT_GT(share, 0.2);
}

TEST(RandomGraphTest, CatchesATransposeThatMisplacesOneElement) {
  const double share = ShareCaught([](const Output& value) {
    const int64_t count = value.shape().num_elements();
    if (value.node()->op->name != "Transpose" || count < 2) return value;
    Dims indices(count);
    for (int64_t i = 0; i < count; ++i) indices[i] = std::min(i, count - 2);
    const Scope scope = value.scope();
    return ops::Build(scope, "Gather",
                      {ops::Build(scope, "Reshape", {value, Dims{count}}),
                       Tensor::Of<int64_t>(value.shape().dims(), indices)});
  });
  EXPECT_GT(share, 0.5);
}

}  // namespace
}  // namespace phasor::testing
