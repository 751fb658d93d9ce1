// Times each workload in several ways, named GROUP/NAME/METRIC, once its answer is checked.
// `./dev bench` runs this beside the peers. On its own it takes Google Benchmark's flags, and
//
//   --threads=N      1 by default
//   --answers=DIR    inputs and answers from write_answers.py, in place of the reference evaluator

#include <malloc.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "benchmark/benchmark.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/tools/bench/fma_peak.h"
#include "phasor/tools/bench/workloads.h"
#include "phasor/tools/difference.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::bench {
namespace {

// Of the answer's largest magnitude. Whitening and logarithms magnify an FFT's rounding errors.
constexpr double kTolerance = 1e-4;
// Many short repetitions let the median shed the ones that another process disturbed.
constexpr int kRepetitions = 15;
constexpr double kRepetitionSeconds = 0.01;

struct Settings {
  int threads = 1;
  std::string answers;
};

absl::StatusOr<Tensor> StandardNormal(const TensorType& type, std::mt19937& random) {
  PHASOR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type.dtype, type.shape.dims()));
  std::normal_distribution<float> normal;
  std::generate_n(reinterpret_cast<float*>(tensor.mutable_data()),
                  tensor.byte_size() / sizeof(float), [&] { return normal(random); });
  return tensor;
}

// A workload that is built, fed and known to give the right answer.
class Fixture {
 public:
  Fixture(const Workload& workload, const Settings& settings)
      : workload_(workload),
        options_{.num_threads = settings.threads},
        session_(scope_, options_),
        status_(SetUp(settings.answers)) {}

  const Workload& workload() const { return workload_; }
  const absl::Status& status() const { return status_; }

  void TimePrepared(benchmark::State& state) {
    for (auto _ : state) Note(callable_->Run(inputs_, absl::MakeSpan(&result_, 1)));
    if (workload_.flops > 0) ReportRate(state, workload_.flops);
  }

  void TimeRun(benchmark::State& state) {
    for (auto _ : state) Note(session_.Run(feeds_, {output_}).status());
  }

  void TimePlan(benchmark::State& state) {
    for (auto _ : state) Note(Session(scope_, options_).Prepare(shapes_, {output_}).status());
  }

  // A copy both reads and writes, so one of half the bytes makes the workload's traffic.
  void TimeCopy(benchmark::State& state) {
    size_t traffic = result_.byte_size();
    for (const Tensor& input : inputs_) traffic += input.byte_size();
    const Dims half = {static_cast<int64_t>(traffic / 2)};
    absl::StatusOr<Tensor> from = Tensor::Zeros(DType::kUInt8, half);
    absl::StatusOr<Tensor> to = Tensor::Zeros(DType::kUInt8, half);
    Note(from.status());
    Note(to.status());
    if (!status_.ok()) return;
    for (auto _ : state) {
      std::memcpy(to->mutable_data(), from->data(), half[0]);
      benchmark::ClobberMemory();
    }
  }

  // One core's peak, times the threads.
  void TimePeak(benchmark::State& state) {
    int64_t flops = 0;
    for (auto _ : state) flops = RunMultiplyAdds();
    ReportRate(state, static_cast<double>(flops * options_.num_threads));
  }

 private:
  static void ReportRate(benchmark::State& state, double flops) {
    state.counters["flops"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
  }

  void Note(const absl::Status& status) {
    if (!status.ok()) status_.Update(status);
  }

  absl::Status SetUp(const std::string& answers) {
    const auto read = [&](const std::string& what) {
      return ReadNpy(absl::StrCat(answers, "/", workload_.name, ".", what, ".npy"));
    };
    std::mt19937 random(0);
    OutputList placeholders;
    for (const TensorType& type : workload_.inputs) {
      PHASOR_ASSIGN_OR_RETURN(const Tensor input,
                              answers.empty() ? StandardNormal(type, random)
                                              : read(absl::StrCat("input", inputs_.size())));
      placeholders.push_back(ops::Placeholder(scope_, type.dtype, type.shape));
      inputs_.push_back(input);
      feeds_.push_back({placeholders.back(), input});
      shapes_.push_back({placeholders.back(), input.dims()});
    }
    output_ = workload_.build(scope_, placeholders);
    PHASOR_RETURN_IF_ERROR(scope_.status());

    PHASOR_ASSIGN_OR_RETURN(callable_, session_.Prepare(shapes_, {output_}));
    PHASOR_RETURN_IF_ERROR(callable_->Run(inputs_, absl::MakeSpan(&result_, 1)));
    PHASOR_ASSIGN_OR_RETURN(const Tensor from_run, RunOn(session_));
    if (from_run != result_) return absl::InternalError("Session::Run and the Callable disagree");
    PHASOR_ASSIGN_OR_RETURN(const Tensor answer, answers.empty()
                                                     ? RunOn(Session(scope_, {.reference = true}))
                                                     : read("answer"));
    const double difference = Difference(result_, answer);
    if (difference <= kTolerance) return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("the answer is wrong by ", difference, " of its largest magnitude"));
  }

  absl::StatusOr<Tensor> RunOn(const Session& session) const {
    PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> results, session.Run(feeds_, {output_}));
    return results[0];
  }

  const Workload& workload_;
  const SessionOptions options_;
  const Scope scope_ = Scope::NewRootScope();
  const Session session_;
  Output output_;
  std::vector<Tensor> inputs_;
  std::vector<Feed> feeds_;
  std::vector<FeedShape> shapes_;
  std::optional<Callable> callable_;
  Tensor result_;
  absl::Status status_;
};

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  Settings settings;
  for (std::string_view flag : absl::MakeSpan(argv + 1, argc - 1)) {
    if (absl::ConsumePrefix(&flag, "--answers=")) {
      settings.answers = flag;
    } else if (!absl::ConsumePrefix(&flag, "--threads=") ||
               !absl::SimpleAtoi(flag, &settings.threads) || settings.threads < 1) {
      std::fputs("usage: workloads_bench [--threads=N] [--answers=DIR] [--benchmark_...]\n",
                 stderr);
      return 2;
    }
  }
  // Freed memory stays in the process, as it does for the peers, so no time is that of page faults.
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_MMAP_MAX, 0);

  std::optional<Fixture> fixture;  // kept from one metric of a workload to the next
  bool failed = false;
  const auto add = [&](const Workload& workload, std::string_view metric,
                       void (Fixture::*time)(benchmark::State&)) {
    const auto run = [&, time](benchmark::State& state) {
      if (!fixture || &fixture->workload() != &workload) fixture.emplace(workload, settings);
      if (fixture->status().ok()) (*fixture.*time)(state);
      if (fixture->status().ok()) return;
      state.SkipWithError(std::string(fixture->status().message()));
      failed = true;
    };
    benchmark::RegisterBenchmark(absl::StrCat(workload.group, "/", workload.name, "/", metric), run)
        ->Unit(benchmark::kMicrosecond)
        ->UseRealTime()
        ->MinTime(kRepetitionSeconds)
        ->Repetitions(kRepetitions)
        ->DisplayAggregatesOnly()
        ->ComputeStatistics("min", [](const std::vector<double>& samples) {
          return *std::min_element(samples.begin(), samples.end());
        });
  };
  const std::vector<Workload> workloads = Workloads();
  for (const Workload& workload : workloads) {
    add(workload, "prepared", &Fixture::TimePrepared);
    if (workload.flops > 0) add(workload, "peak", &Fixture::TimePeak);
    add(workload, "run", &Fixture::TimeRun);
    add(workload, "plan", &Fixture::TimePlan);
    add(workload, "copy", &Fixture::TimeCopy);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return failed ? 1 : 0;
}

}  // namespace
}  // namespace phasor::bench

int main(int argc, char** argv) { return phasor::bench::Main(argc, argv); }
