#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "phasor/ops/matrix_ops.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

using ForkTest = GraphFixture;

TEST_F(ForkTest, AChildCanPlanWhateverOtherThreadsWereDoing) {
  const Output doubled = x_ * 2;
  // So that listing the outputs holds the graph's lock for most of the time.
  for (int i = 0; i < 2000; ++i) ops::Neg::Create(root_, doubled);
  const Session session(root_, {.num_threads = 2, .plan_cache_bytes = 0});
  const auto doubles = [&](int64_t length) {
    const auto results = session.Run({{x_, Filled({length}, 1)}}, {doubled});
    return results.ok() && results->front() == Filled({length}, 2);
  };
  // Each new session packs the weights again.
  const Output rows = ops::Placeholder(root_, DType::kFloat32, {8, 512});
  const Output product = ops::MatMul(root_, rows, Filled({512, 512}, 1));
  const auto multiplies = [&] {
    const auto results =
        Session(root_, {.num_threads = 1}).Run({{rows, Filled({8, 512}, 1)}}, {product});
    return results.ok() && results->front() == Filled({8, 512}, 512);
  };
  ASSERT_TRUE(doubles(1) && multiplies());

  std::atomic<bool> done = false;
  std::thread planner([&] {
    for (int64_t i = 0; !done; ++i) EXPECT_TRUE(doubles(1 + i % 100) && multiplies());
  });
  std::thread reader([&] {
    while (!done) EXPECT_FALSE(root_.outputs().empty());
  });
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);  // so that a deadlock fails
      _exit(root_.ok() && doubles(1000) && multiplies() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  planner.join();
  reader.join();
}

}  // namespace
}  // namespace phasor::testing
