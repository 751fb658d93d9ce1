// How runs share a process with their host: threads, forks, float modes and stopping early.

#include <dirent.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <ctime>
#include <thread>

#include "phasor/ops/activation_ops.h"
#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/control_ops.h"
#include "phasor/ops/custom_op.h"
#include "phasor/ops/index_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/runtime/thread_pool.h"
#include "phasor/tests/runtime/fixture.h"

namespace phasor::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Enough for a pass over it to be shared among threads.
constexpr int64_t kLarge = 1 << 20;

int CountThreads() {
  DIR* tasks = opendir("/proc/self/task");
  int count = 0;
  while (const dirent* entry = readdir(tasks)) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

// Leaves all the work to new threads, which start in the default floating-point mode.
void RunOnNewThreads(int count, const std::function<void(int)>& task) {
  std::vector<std::thread> threads(count);
  for (int i = 0; i < count; ++i) {
    threads[i] = std::thread([&task, i] {
      std::fesetenv(FE_DFL_ENV);
      task(i);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

class ThreadsTest : public GraphFixture {
 protected:
  // Whether a large run gives the right answer.
  bool Doubles(const Session& session) const {
    const auto results = session.Run({{x_, Filled({kLarge}, 1)}}, {doubled_});
    return results.ok() && results->front() == Filled({kLarge}, 2);
  }
  Output EndlessLoop() const {
    return ops::Loop(root_, std::nullopt, {x_},
                     [](const Scope& s, const Output& /*trip*/, const OutputList& last) {
                       return ops::Trip{.carried = {ops::Tanh(s, last[0])}};
                     });
  }

  const Output doubled_ = x_ * 2;
};

TEST_F(ThreadsTest, ManyThreadsShareASessionWhileTheGraphGrows) {
  const Output total = ops::Sum(root_, ops::GatherND(root_, doubled_, ops::Where(root_, x_)));
  // The small cache drops plans that other threads are running.
  const Session session(root_, {.num_threads = 3, .plan_cache_bytes = 16 << 10});
  RunOnNewThreads(6, [&](int thread) {
    for (int i = 0; i < 40; ++i) {
      const int64_t length = 1 + (i * 7 + thread) % 13;
      EXPECT_EQ(Must(session.Run({{x_, Filled({length}, 1)}}, {total + thread}))[0],
                Tensor::Scalar<float>(2 * length + thread));
      if (i % 10 == 0) {
        EXPECT_TRUE(Doubles(session));
      }
    }
  });
}

TEST_F(ThreadsTest, ClonesRunAtOnce) {
  const Callable callable =
      Session(root_).Prepare({{x_, {4096}}}, {x_ - ops::Mean(root_, doubled_)}).value();
  RunOnNewThreads(4, [&](int thread) {
    Callable own = callable.Clone().value();
    const auto value = static_cast<float>(thread + 1);
    for (int i = 0; i < 200; ++i) {
      ASSERT_EQ(Must(own.Run({Filled({4096}, value)}))[0], Filled({4096}, -value));
    }
  });
}

TEST_F(ThreadsTest, WorkersStartForLargeWorkAndThenSleep) {
  // A sanitizer starts a thread of its own with the first of ours, and ended ones linger a moment.
  RunOnNewThreads(1, [](int /*thread*/) { std::this_thread::yield(); });
  std::this_thread::sleep_for(milliseconds(100));
  const int before = CountThreads();
  const Session session(root_, {.num_threads = 3});
  Must(session.Run({{x_, Filled({1000}, 1)}}, {doubled_}));
  EXPECT_LE(CountThreads(), before);
  EXPECT_TRUE(Doubles(session));
  EXPECT_GT(CountThreads(), before);

  std::this_thread::sleep_for(milliseconds(50));
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(milliseconds(300));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 200);
  EXPECT_TRUE(Doubles(session));
}

TEST_F(ThreadsTest, TheDefaultCountFollowsTheAffinityMask) {
  RunOnNewThreads(1, [](int /*thread*/) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(UsableCores(), 1);
  });
}

TEST_F(ThreadsTest, AHostsPoolTakesThePlaceOfOurs) {
  int most_tasks = 0;
  const auto backwards = [&](int count, const std::function<void(int)>& task) {
    most_tasks = std::max(most_tasks, count);
    while (count-- > 0) task(count);
  };
  const int before = CountThreads();
  const Session session(root_, {.num_threads = 3, .parallel_for = backwards});
  EXPECT_TRUE(Doubles(session));
  EXPECT_EQ(most_tasks, 3);
  EXPECT_LE(CountThreads(), before);
  EXPECT_TRUE(Doubles(Session(root_, {.num_threads = 3, .parallel_for = RunOnNewThreads})));
}

TEST_F(ThreadsTest, AForkedChildCanRunAndEndTheSession) {
  auto session = std::make_unique<Session>(root_, SessionOptions{.num_threads = 3});
  ASSERT_TRUE(Doubles(*session));
  for (const bool child_runs : {true, false}) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);  // so that a deadlock fails
      const bool works = !child_runs || Doubles(*session);
      session = nullptr;
      _exit(works ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_TRUE(Doubles(*session));
}

TEST_F(ThreadsTest, FlushingCoversTheWorkersAndRestoresTheCallersMode) {
  const Tensor tiny = Filled({kLarge}, 0x1p-140F);
  const Tensor twice_tiny = Filled({kLarge}, 0x1p-139F);
  for (SessionOptions options : {SessionOptions{.num_threads = 1}, SessionOptions{.num_threads = 3},
                                 SessionOptions{3, RunOnNewThreads}, SessionOptions{}}) {
    const Session keeping(root_, options);
    options.flush_subnormals = true;
    const Session flushing(root_, options);
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(Must(flushing.Run({{x_, tiny}}, {doubled_}))[0], Filled({kLarge}, 0));
      const volatile float subnormal = 0x1p-140F;
      EXPECT_EQ(Tensor::Scalar(subnormal * 2), Tensor::Scalar(0x1p-139F));
      EXPECT_EQ(Must(keeping.Run({{x_, tiny}}, {doubled_}))[0], twice_tiny);
    }
  }
}

TEST_F(ThreadsTest, ARunThatIsStoppedBeforehandDoesNothing) {
  const std::atomic<bool> cancelled = true;
  Callable callable = Session(root_).Prepare({{x_, {1}}}, {doubled_}).value();
  Tensor output = Floats({7});
  EXPECT_TRUE(
      absl::IsCancelled(callable.Run({Floats({1})}, {&output, 1}, {.cancelled = &cancelled})));
  EXPECT_TRUE(absl::IsDeadlineExceeded(callable.Run(
      {Floats({1})}, {&output, 1}, {.deadline = steady_clock::now() - milliseconds(1)})));
  EXPECT_EQ(output, Floats({7}));
  EXPECT_TRUE(
      callable.Run({Floats({1})}, {&output, 1}, {.deadline = steady_clock::time_point::max()})
          .ok());
  EXPECT_EQ(output, Floats({2}));
}

TEST_F(ThreadsTest, CancellationIsNoticedBetweenTiles) {
  std::atomic<bool> cancelled = false;
  const auto cancel_at_start = [&](int count, const std::function<void(int)>& task) {
    cancelled = true;
    RunOnNewThreads(count, task);
  };
  const Session session(root_, {.num_threads = 2, .parallel_for = cancel_at_start});
  EXPECT_TRUE(absl::IsCancelled(
      session.Run({{x_, Filled({kLarge}, 1)}}, {doubled_}, {.cancelled = &cancelled}).status()));
  EXPECT_TRUE(Doubles(session));
}

TEST_F(ThreadsTest, ARunThatIsStoppedWhilePlanningComputesNoConstants) {
  // Its kernel's `shapes` is asked each time that the graph is lowered, and stops the first run.
  const Output probe = ops::Custom(root_, "Probe", {x_}, {DType::kFloat32});
  const auto constant = [](const Scope& s) -> Output { return ops::Sum(s, {1, 0}); };
  const Output in_body =
      ops::Loop(root_, 1, {probe}, [&](const Scope& s, Output, const OutputList& last) {
        return ops::Trip{.carried = {last[0] + ops::Cast(s, constant(s), DType::kFloat32)}};
      });
  for (const Output& y :
       OutputList{probe + ops::Cast(root_, constant(root_), DType::kFloat32),
                  ops::Reshape(root_, probe, ops::Stack(root_, {constant(root_)})), in_body}) {
    std::atomic<bool> cancelled = false;
    int lowerings = 0;
    const auto shapes = [&](absl::Span<const Dims> inputs) {
      cancelled = ++lowerings == 1;
      return std::vector<Dims>{inputs[0]};
    };
    const auto fill = [](absl::Span<const Tensor>, absl::Span<Tensor> outputs) {
      outputs[0].mutable_values<float>()[0] = 1;
      return absl::OkStatus();
    };
    const Session session(root_, {.kernels = {{"Probe", {shapes, fill}}}});
    EXPECT_TRUE(absl::IsCancelled(
        session.Run({{x_, Floats({1})}}, {y}, {.cancelled = &cancelled}).status()));
    Must(session.Run({{x_, Floats({1})}}, {y}));
    EXPECT_EQ(lowerings, 2) << "the first run finished its plan for " << y;
  }
}

TEST_F(ThreadsTest, AnEndlessLoopCanBeStopped) {
  const Output endless = EndlessLoop();
  for (const bool reference : {false, true}) {
    const Session session(root_, {.reference = reference});
    const auto run = [&](const RunOptions& options) {
      return session.Run({{x_, Floats({1})}}, {endless}, options).status();
    };
    EXPECT_TRUE(
        absl::IsDeadlineExceeded(run({.deadline = steady_clock::now() + milliseconds(20)})));
    std::atomic<bool> cancelled = false;
    std::thread canceller([&] {
      std::this_thread::sleep_for(milliseconds(20));
      cancelled = true;
    });
    EXPECT_TRUE(absl::IsCancelled(run({.cancelled = &cancelled})));
    canceller.join();
  }
}

}  // namespace
}  // namespace phasor::testing
