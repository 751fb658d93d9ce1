#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>

#include "phasor/phasor.h"
#include "phasor/tests/runtime/fixture.h"
#include "phasor/tests/runtime/heap_watch.h"
#include "phasor/tests/support/shared_data.h"

namespace phasor::testing {
namespace {

// From here on, any system call but to exit kills the process.
bool ForbidSystemCalls() {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
  };
  const sock_fprog filter = {std::size(rules), rules};
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// What the first runs into the caller's buffers do that real-time ones may not.
class Watched {
 public:
  Watched(const Scope& scope, absl::Span<const FeedShape> feeds, const Ports& fetches,
          const SessionOptions& options = {.num_threads = 1})
      : callable_(Session(scope, options).Prepare(feeds, fetches).value()) {
    for (const auto& [dtype, shape] : callable_.input_types()) {
      inputs_.push_back(RandomTensor(dtype, shape.dims()));
    }
    for (const auto& [dtype, shape] : callable_.output_types()) {
      outputs_.push_back(shape.IsFullyKnown() ? *Tensor::Zeros(dtype, shape.dims()) : Tensor());
    }
    // A child goes first, so that it too makes the very first run.
    const pid_t child = fork();
    if (child == 0) _exit(ForbidSystemCalls() && RunThrice() ? 0 : 1);
    waitpid(child, &child_status_, 0);
    heap_calls_ = -heap_watch.calls;
    locks_ = -heap_watch.locks;
    works_ = RunThrice();
    heap_calls_ += heap_watch.calls;
    locks_ += heap_watch.locks;
  }

  void ExpectRealTime() const {
    EXPECT_EQ(callable_.real_time(), absl::OkStatus());
    EXPECT_TRUE(works_);
    EXPECT_EQ(heap_calls_, 0);
    EXPECT_EQ(locks_, 0);
    EXPECT_EQ(child_status_, 0) << (called_system() ? "it made a system call" : "no seccomp?");
  }

  absl::Status promise() const { return callable_.real_time(); }
  int64_t heap_calls() const { return heap_calls_; }
  int64_t locks() const { return locks_; }
  bool called_system() const { return WIFSIGNALED(child_status_); }

 private:
  bool RunThrice() {
    for (int run = 0; run < 3; ++run) {
      if (!callable_.Run(inputs_, absl::MakeSpan(outputs_)).ok()) return false;
    }
    return true;
  }

  Callable callable_;
  Tensors inputs_;
  Tensors outputs_;
  int child_status_ = -1;
  int64_t heap_calls_ = 0;
  int64_t locks_ = 0;
  bool works_ = false;
};

using RealTimeTest = GraphFixture;

TEST_F(RealTimeTest, EveryKindOfStageKeepsThePromise) {
  const Scope& s = root_;
  const auto weights = [](DimSpan dims) { return RandomTensor(DType::kFloat32, dims); };
  const Output frames = ops::Frame(s, ops::Pad(s, x_, {{64, 64}}), 128, 64);
  const Output power = ops::Abs(s, ops::RFFT(s, frames * weights({128})));
  const Output images = ops::Reshape(s, power, {1, -1, 13, 5});
  const Output recurrence = ops::Loop(s, 5, {x_}, [](const Scope& body, auto, const auto& last) {
    return ops::Trip{.carried = {ops::Sin(body, last[0] * 1e9)}, .emitted = {last[0]}};
  })[1];
  const Output order = ops::ArgSort(s, x_);
  const OutputList fetches = {
      ops::Softmax(s, ops::MatMul(s, power, weights({65, 40}))),
      ops::MatMul(s, power, power, ops::MatMul::TransposeB(true)),
      ops::MaxPool(s, ops::Conv2D(s, images, weights({3, 3, 5, 32}), {1, 1}, "SAME"), {2, 2}),
      ops::IFFT(s, x_, {10007}),
      ops::Cumsum(s, ops::Gather(s, x_, order), 0),
      ops::ScatterElements(s, x_, order, x_, 0),
      ops::TopK(s, power, 3),
      ops::RandomNormal(s, {100}, DType::kFloat32),
      ops::Assert(s, ops::IsFinite(s, x_)),
      ops::Sum(s, x_),
      recurrence};
  for (const int64_t length : {256, 100'000}) {
    Watched(s, {{x_, {length}}}, fetches, {.num_threads = 1, .flush_subnormals = true})
        .ExpectRealTime();
  }
}

TEST_F(RealTimeTest, ASpeechEnhancerKeepsThePromise) {
  PHASOR_REQUIRE_SHARED("data/gtcrn");
  const Scope model = LoadGraph(SharedPath("data/gtcrn/model.onnx")).value();
  std::vector<FeedShape> feeds;
  for (const Output& input : model.inputs()) feeds.push_back({input, input.shape().dims()});
  Watched(model, feeds, model.outputs()).ExpectRealTime();
}

// These also show that the watch sees what it is meant to.
TEST_F(RealTimeTest, PrepareSaysWhenItCannotPromise) {
  const Watched phased(root_, {{x_, {100}}}, {ops::Where(root_, x_)});
  EXPECT_TRUE(Says(phased.promise(), "depends on the values"));
  EXPECT_GT(phased.heap_calls(), 0);
  EXPECT_GT(phased.locks(), 0);

  const Watched threaded(root_, {{x_, {1 << 20}}}, {-x_}, {.num_threads = 2});
  EXPECT_TRUE(Says(threaded.promise(), "thread"));
  EXPECT_TRUE(threaded.called_system());

  EXPECT_TRUE(Says(Watched(root_, {{x_, {4}}}, {-x_}, {.reference = true}).promise(), "reference"));

  const CustomKernel kernel = {
      .shapes = [](absl::Span<const Dims> inputs) { return std::vector<Dims>{inputs[0]}; },
      .run = [](absl::Span<const Tensor>, absl::Span<Tensor>) { return absl::OkStatus(); }};
  const Output custom = ops::Custom(root_, "Own", {x_}, {DType::kFloat32});
  EXPECT_TRUE(Says(Watched(root_, {{x_, {4}}}, {custom}, {.kernels = {{"Own", kernel}}}).promise(),
                   "kernel"));
}

TEST_F(RealTimeTest, WorkTooSmallForThreadsKeepsThePromise) {
  Watched(root_, {{x_, {512}}}, {ops::Tanh(root_, x_)}, {.num_threads = 4}).ExpectRealTime();
}

TEST(EagerTest, AWarmOverwriteAllocatesNothing) {
  const Tensor x = RandomTensor(DType::kFloat32, {100});
  const auto overwrite = [&] {
    return transforms::Tanh(x, transforms::Dup::kOverwrite).ok() &&
           transforms::Max(x, 0.5, transforms::Dup::kOverwrite).ok();
  };
  ASSERT_TRUE(overwrite());
  const int64_t before = heap_watch.calls;
  const bool worked = overwrite();
  EXPECT_EQ(heap_watch.calls, before);
  EXPECT_TRUE(worked);
}

}  // namespace
}  // namespace phasor::testing
