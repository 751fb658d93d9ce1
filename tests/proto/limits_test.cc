// Small files that ask for too much. docs/limits.md says what they get.

#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/memory.h"
#include "phasor/phasor.h"
#include "phasor/proto/reading.h"
#include "phasor/tests/tools/scratch_files.h"

namespace phasor {
namespace {

using absl::StrCat;

#define EXPECT_SAYS(status, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, (status).ToString())

std::string Ints(std::string_view name, DimSpan values) {
  return StrCat("node { name: '", name,
                "' op: 'Const' attr { name: 'value' tensor { dims: ", values.size(),
                " dtype: 'int64' ints: ", DimsString(values), " } } }");
}

std::string Step(std::string_view name, std::string_view op, std::string_view inputs) {
  return StrCat("node { name: '", name, "' op: '", op, "' input: [", inputs, "] }");
}

// A graph with the scalar "one", "ones" of these sizes, and the nodes.
absl::StatusOr<Scope> LoadWithOnes(DimSpan dims, std::string_view nodes = "") {
  return LoadGraphFromMemory(StrCat(
      "graph { node { name: 'one' op: 'Const' attr { name: 'value' tensor { dtype: 'float32' "
      "floats: 1 } } }",
      Ints("dims", dims), Step("ones", "Fill", "'dims', 'one'"), nodes, "}"));
}

// The error of a run, after which the session must still work.
absl::Status ErrorOf(const Scope& graph, const RunOptions& options = {}, bool reference = false) {
  const Session session(graph, {.reference = reference});
  const absl::Status status = session.Run({}, graph.outputs(), options).status();
  EXPECT_EQ(session.Run({}, {"one"}).value().at(0), Tensor::Scalar(1.0F));
  return status;
}

class LimitsTest : public testing::Test {
 protected:
  ~LimitsTest() override { LimitMemoryForTesting(SIZE_MAX); }
};

TEST_F(LimitsTest, RankAndSizesThatOverflow) {
  EXPECT_TRUE(LoadWithOnes(Dims(kMaxRank, 1)).ok());
  EXPECT_SAYS(LoadWithOnes(Dims(kMaxRank + 1, 1)).status(), "rank 65 is past the limit of 64");
  EXPECT_SAYS(LoadWithOnes({1LL << 32, 1LL << 32}).status(), "past the limit of 2^48");
  for (const auto& [op, operand] : {std::pair("Tile", Dims{1LL << 62}),
                                    {"Reshape", {1LL << 32, 1LL << 32, -1}},
                                    {"FFT", {INT64_MAX}},
                                    {"UpSample", {1LL << 62}}}) {
    EXPECT_SAYS(LoadWithOnes({4}, Ints("n", operand) + Step("y", op, "'ones', 'n'")).status(), op);
  }
}

TEST_F(LimitsTest, Nesting) {
  const auto nested = [](int depth) {
    std::string graph =
        "node { name: 'c' op: 'Const' attr { name: 'value' tensor { dtype: 'bool' ints: 1 } } }";
    const std::string leaf = graph;
    for (int i = 0; i < depth; ++i) {
      graph =
          StrCat(leaf, "node { name: 'y' op: 'If' input: 'c' attr { name: 'then_branch' graph {",
                 graph, i == 0 ? "output: 'c'" : "output: 'y'",
                 "} } attr { name: 'else_branch' graph {", leaf, "output: 'c' } } }");
    }
    return LoadGraphFromMemory(StrCat("graph {", graph, "}"));
  };
  EXPECT_EQ(Session(nested(kMaxNesting).value()).Run({}, {"y"}).value()[0], Tensor::Scalar(true));
  EXPECT_SAYS(nested(kMaxNesting + 1).status(), "past the limit of 64 levels");
  EXPECT_SAYS(nested(1000).status(), "past the limit of 64 levels");
}

TEST_F(LimitsTest, Nodes) {
  const std::vector<std::vector<int>> needs(kMaxNodes + 1);
  EXPECT_SAYS(proto::DependencyOrder(needs, [](int) { return ""; }).status(),
              "past the limit of 10000000");
}

TEST_F(LimitsTest, ATensorLargerThanAnyMemory) {
  for (const bool reference : {false, true}) {
    EXPECT_SAYS(ErrorOf(*LoadWithOnes({kMaxElements}), {}, reference), "out of memory");
  }
}

// Linux would grant each of them. The run is cancelled, so even then it would write to none.
TEST_F(LimitsTest, TensorsThatFitOnlyOneAtATime) {
  std::string outputs;
  for (const char* op : {"Neg", "Exp", "Cos", "Sin", "Tanh", "Erf"}) {
    outputs += Step(op, op, "'ones'");
  }
  const int64_t third = SpareMemory(0) / 3;
  const std::atomic<bool> cancelled = true;
  EXPECT_SAYS(ErrorOf(*LoadWithOnes({third / 4}, outputs), {.cancelled = &cancelled}),
              "out of memory");
  EXPECT_NE(AllocateBytes(third), nullptr) << "the memory was not given back";
}

TEST_F(LimitsTest, TablesAndScratchCountToo) {
  LimitMemoryForTesting(4 << 20);
  const Scope prime = *LoadWithOnes({65'537}, Step("y", "FFT", "'ones'"));
  EXPECT_SAYS(ErrorOf(prime), "out of memory for an FFT's tables");
  EXPECT_SAYS(ErrorOf(prime, {}, true), "out of memory for the reference evaluator");
}

TEST_F(LimitsTest, EndlessWorkOnConstantsIsLeftToARunThatCanBeStopped) {
  const Scope graph =
      *LoadWithOnes({1 << 18, 1 << 24}, Ints("axis", {1}) + Step("y", "Sum", "'ones', 'axis'"));
  const absl::Status status = ErrorOf(
      graph, {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(10)});
  EXPECT_TRUE(absl::IsDeadlineExceeded(status)) << status;
}

TEST(SpareMemoryTest, IsTheLeastThatAnyGroupHasLeft) {
  for (const char* folder :
       {"proc", "proc/self", "sys", "sys/fs", "sys/fs/cgroup", "sys/fs/cgroup/pod",
        "sys/fs/cgroup/pod/job", "sys/fs/cgroup/memory"}) {
    mkdir(Scratch(folder).c_str(), 0700);
  }
  const auto spare = [](int64_t reserved = 0) { return SpareMemory(reserved, Scratch("")); };
  EXPECT_GT(spare(), int64_t{1} << 50) << "with no /proc, nothing is refused";
  WriteScratch("proc/meminfo", "MemFree: 1 kB\nMemAvailable:  900 kB\nSwapFree: 100 kB\n");
  EXPECT_EQ(spare(), 1'024'000);

  WriteScratch("proc/self/cgroup", "0::/pod/job\n");
  WriteScratch("sys/fs/cgroup/pod/job/memory.max", "max\n");
  WriteScratch("sys/fs/cgroup/pod/memory.max", "500000\n");
  WriteScratch("sys/fs/cgroup/pod/memory.current", "400000\n");
  WriteScratch("sys/fs/cgroup/pod/memory.stat", "file 9\ninactive_file 2000\nactive_file 1000\n");
  EXPECT_EQ(spare(), 103'000);

  // A container sees its own group at the top, whatever the path says.
  WriteScratch("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/f00\n0::/\n");
  WriteScratch("sys/fs/cgroup/memory/memory.limit_in_bytes", "300000\n");
  WriteScratch("sys/fs/cgroup/memory/memory.usage_in_bytes", "100000\n");
  EXPECT_EQ(spare(), 200'000);

  EXPECT_EQ(spare(150'000), 50'000);
  WriteScratch("proc/self/status", "RssAnon: 190 kB\nVmData: 200 kB\nVmSwap: 0 kB\n");
  EXPECT_EQ(spare(150'000), 200'000 - 10'240) << "what is touched is counted as used already";
}

}  // namespace
}  // namespace phasor
