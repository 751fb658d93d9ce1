#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/proto/file_io.h"
#include "phasor/tools/cli/commands.h"
#include "phasor/tools/cli/output_files.h"
#include "phasor/tools/cli/request.h"
#include "phasor/tools/cli/text.h"

namespace phasor::cli {
namespace {

// The fewest that make a median, and enough for a steady one.
constexpr size_t kMinSamples = 3;
constexpr size_t kMaxSamples = 1'000'000;

class Stopwatch {
 public:
  double microseconds() const {
    return std::chrono::duration<double, std::micro>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// A size that Linux keeps for this process. Unlike getrusage's, it owes nothing to the parent.
double ProcessMegabytes(std::string_view label) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == label) status >> kilobytes;
  }
  return kilobytes / 1024;
}

double Median(std::vector<double> samples) {
  const auto middle = samples.begin() + samples.size() / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

// The time of each call.
absl::StatusOr<std::vector<double>> Repeat(double seconds, absl::FunctionRef<absl::Status()> call) {
  std::vector<double> samples;
  const Stopwatch total;
  while (samples.size() < kMinSamples ||
         (samples.size() < kMaxSamples && total.microseconds() < seconds * 1e6)) {
    const Stopwatch one;
    PHASOR_RETURN_IF_ERROR(call());
    samples.push_back(one.microseconds());
  }
  return samples;
}

// Each step with its median time.
absl::StatusOr<std::vector<StepProfile>> ProfileSteps(Callable& callable,
                                                      const std::vector<Tensor>& inputs,
                                                      double seconds) {
  std::vector<StepProfile> steps;
  std::vector<std::vector<double>> samples;
  const auto profile = [&]() -> absl::Status {
    PHASOR_ASSIGN_OR_RETURN(steps, callable.Profile(inputs));
    samples.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) samples[i].push_back(steps[i].microseconds);
    return absl::OkStatus();
  };
  PHASOR_RETURN_IF_ERROR(Repeat(seconds, profile).status());
  for (size_t i = 0; i < steps.size(); ++i) steps[i].microseconds = Median(samples[i]);
  return steps;
}

struct Figure {
  std::string_view key;
  double value;
  std::string_view meaning;
  std::string_view unit = "us";
};

std::string StepMembers(const StepProfile& step) {
  const auto quote = [](std::string* out, const std::string& name) {
    absl::StrAppend(out, "\"", JsonEscape(name), "\"");
  };
  return absl::StrFormat(R"("stages": "%s", "nodes": [%s], "flops": %.0f, "bytes": %.0f)",
                         JsonEscape(step.stages), absl::StrJoin(step.nodes, ", ", quote),
                         step.flops, step.bytes);
}

void PrintJson(const std::vector<Figure>& figures, const std::vector<StepProfile>* steps) {
  std::vector<std::string> members;
  for (const Figure& figure : figures) {
    members.push_back(absl::StrFormat(R"("%s": %.3f)", figure.key, figure.value));
  }
  if (steps != nullptr) {
    const auto object = [](std::string* out, const StepProfile& step) {
      absl::StrAppendFormat(out, R"({"median_us": %.3f, %s})", step.microseconds,
                            StepMembers(step));
    };
    members.push_back(absl::StrCat(R"("steps": [)", absl::StrJoin(*steps, ", ", object), "]"));
  }
  absl::PrintF("{%s}\n", absl::StrJoin(members, ", "));
}

void PrintTable(const std::vector<Figure>& figures, const std::vector<StepProfile>* steps) {
  for (const Figure& figure : figures) {
    absl::PrintF("%12.2f %s  %s\n", figure.value, figure.unit, figure.meaning);
  }
  if (steps == nullptr) return;
  double total = 0;
  for (const StepProfile& step : *steps) total += step.microseconds;
  absl::PrintF("\n%5s %10s %6s %8s %7s  %s\n", "step", "us", "share", "GFLOP/s", "GB/s",
               "stages (last node)");
  for (const StepProfile& step : *steps) {
    const double nanoseconds = 1e3 * step.microseconds;
    absl::PrintF("%5d %10.2f %5.1f%% %8.1f %7.1f  %s (%s)\n", &step - steps->data(),
                 step.microseconds, 100 * step.microseconds / total, step.flops / nanoseconds,
                 step.bytes / nanoseconds, Printable(step.stages),
                 step.nodes.empty() ? "" : Printable(step.nodes.back()));
  }
}

// In the Trace Event Format: the steps end to end, as complete events on one thread.
absl::Status WriteTrace(const std::string& path, const std::vector<StepProfile>& steps) {
  std::vector<std::string> events;
  double start = 0;
  for (const StepProfile& step : steps) {
    events.push_back(absl::StrFormat(
        R"({"name": "%s", "ph": "X", "pid": 0, "tid": 0, "ts": %.3f, "dur": %.3f, "args": {%s}})",
        JsonEscape(step.stages), start, step.microseconds, StepMembers(step)));
    start += step.microseconds;
  }
  return proto::Within(path, proto::ReplaceFile(path, {"{\"traceEvents\": [\n",
                                                       absl::StrJoin(events, ",\n"), "\n]}\n"}));
}

}  // namespace

absl::Status Bench(const Arguments& arguments) {
  const double idle_mb = ProcessMegabytes("VmRSS:");
  const Stopwatch loading;
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  const double load_us = loading.microseconds();
  PHASOR_ASSIGN_OR_RETURN(const Request request, Request::Make(model, arguments));
  PHASOR_RETURN_IF_ERROR(CheckIsNoSource(arguments.trace, request.files));
  const std::vector<Tensor> inputs = request.inputs();

  const Stopwatch planning;
  const Session session(model, arguments.session_options());
  PHASOR_ASSIGN_OR_RETURN(Callable callable, session.Prepare(request.shapes(), request.fetches));
  const double plan_us = planning.microseconds();

  std::vector<Tensor> outputs(request.fetches.size());
  const auto run = [&] { return callable.Run(inputs, absl::MakeSpan(outputs)); };
  // Memory is taken before a long list of times, or a second plan, adds to it.
  PHASOR_ASSIGN_OR_RETURN(const std::vector<double> first_runs, Repeat(0, run));
  const double peak_mb = ProcessMegabytes("VmHWM:") - idle_mb;
  PHASOR_ASSIGN_OR_RETURN(const std::vector<double> runs, Repeat(arguments.seconds, run));

  // What a new input shape costs. The first plan keeps the packed weights alive.
  const Stopwatch replanning;
  PHASOR_RETURN_IF_ERROR(Session(model, arguments.session_options())
                             .Prepare(request.shapes(), request.fetches)
                             .status());
  const double replan_us = replanning.microseconds();

  const std::vector<Figure> figures = {
      {"load_us", load_us, "to load"},
      {"plan_us", plan_us, "to plan"},
      {"replan_us", replan_us, "to plan again, with the weights already packed"},
      {"first_us", first_runs[0], "for the first run"},
      {"median_us", Median(runs), "for the median run"},
      {"min_us", *std::min_element(runs.begin(), runs.end()), "for the fastest run"},
      {"peak_mb", peak_mb, "more memory, at the peak of loading, planning and three runs", "MB"},
  };

  std::vector<StepProfile> steps;
  if (arguments.profile || !arguments.trace.empty()) {
    PHASOR_ASSIGN_OR_RETURN(steps, ProfileSteps(callable, inputs, arguments.seconds));
  }
  (arguments.json ? PrintJson : PrintTable)(figures, arguments.profile ? &steps : nullptr);
  return arguments.trace.empty() ? absl::OkStatus() : WriteTrace(arguments.trace, steps);
}

}  // namespace phasor::cli
