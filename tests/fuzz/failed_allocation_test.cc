// Lets each allocation of a load, a save, a plan and a run fail in turn. Those of Abseil's hash
// tables are spared, as a table that fails to grow is left corrupt.

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "phasor/proto/graph_file.h"
#include "phasor/runtime/session.h"
#include "phasor/tests/fuzz/seeds.h"

namespace {

int64_t allocations_left = -1;  // before the one that fails

bool IsForAHashTable() {
  constexpr int kNearest = 6;
  void* callers[kNearest];
  return std::any_of(callers, callers + backtrace(callers, kNearest), [](void* caller) {
    Dl_info info{};
    return dladdr(caller, &info) != 0 &&
           std::string_view(info.dli_fname).find("absl_raw_hash_set") != std::string_view::npos;
  });
}

}  // namespace

void* operator new(size_t size) {
  void* block = allocations_left-- == 0 && !IsForAHashTable() ? nullptr : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

namespace phasor::fuzz {
namespace {

// `after` is called after each attempt, with memory to spare.
void FailEachAllocation(absl::FunctionRef<absl::Status()> attempt,
                        absl::FunctionRef<void()> after) {
  int64_t failures = 0;
  for (int64_t granted = 0; !testing::Test::HasFailure(); granted += 1 + granted / 200) {
    allocations_left = granted;
    const absl::Status status = attempt();
    const bool was_denied = std::exchange(allocations_left, -1) < 0;
    after();
    EXPECT_TRUE(status.ok() || (was_denied && absl::IsResourceExhausted(status))) << status;
    failures += status.ok() ? 0 : 1;
    if (!was_denied) break;
  }
  EXPECT_GT(failures, 0);
}

TEST(FailedAllocationTest, InLoadingOrSavingIsAnError) {
  for (const Recipe& recipe : {OnnxRecipe(), TensorFlowRecipe()}) {
    for (const std::string& file : {recipe.whole_files[0], recipe.whole_files[3]}) {
      const Scope graph = LoadGraphFromMemory(file).value();
      const std::string binary = SaveGraphToMemory(graph).value();
      const std::string text = SaveGraphToMemory(graph, GraphFormat::kText).value();
      for (const std::string& bytes : {file, binary, text}) {
        absl::StatusOr<Scope> loaded;
        FailEachAllocation(
            [&] { return (loaded = LoadGraphFromMemory(bytes)).status(); },
            [&] { EXPECT_TRUE(!loaded.ok() || *SaveGraphToMemory(*loaded) == binary); });
      }
      FailEachAllocation([&] { return SaveGraphToMemory(graph).status(); }, [] {});
    }
  }
}

TEST(FailedAllocationTest, InPlanningOrRunningLeavesTheSessionUsable) {
  const Recipe recipe = OnnxRecipe();
  for (const std::string& file :
       {recipe.whole_files[0], recipe.write({"Conv f[1,2,4,4] F[3,2,3,3]", 0}),
        recipe.write({"DFT f[2,67,2]", 0}), recipe.write({"NonZero f[2,3]", 0})}) {
    const Scope graph = LoadGraphFromMemory(file).value();
    std::vector<Feed> feeds;
    for (const Output& input : graph.inputs()) {
      feeds.push_back({input, SampleTensor(input.dtype(), input.shape().dims())});
    }
    const Ports fetches = graph.outputs();
    const auto new_session = [&] { return Session(graph, {.num_threads = 1}); };
    const std::vector<Tensor> expected = new_session().Run(feeds, fetches).value();
    Session session = new_session();
    FailEachAllocation([&] { return session.Run(feeds, fetches).status(); },
                       [&] {
                         EXPECT_EQ(session.Run(feeds, fetches).value(), expected);
                         session = new_session();
                       });
  }
}

}  // namespace
}  // namespace phasor::fuzz
