#include "phasor/tests/fuzz/exercise.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/op.h"
#include "phasor/proto/graph_file.h"
#include "phasor/runtime/session.h"
#include "phasor/tests/fuzz/sample.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::fuzz {
namespace {

// Plans are made for any shapes, but only small graphs are run. The reference evaluator holds every
// value in memory, so what it can do within its limit takes little time.
constexpr size_t kMemoryLimit = 4 << 20;
constexpr size_t kReferenceMemoryLimit = 256 << 10;
constexpr int64_t kLargestFeed = 8192;
constexpr std::chrono::milliseconds kLongestRun(250);

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* test_folder = std::getenv("TEST_TMPDIR");
    path_ = absl::StrCat(test_folder != nullptr ? test_folder : "/tmp", "/phasor-fuzz-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) std::abort();
    Write(kExternalData, std::string(256, '\1'));
  }
  ~ScratchFolder() {
    for (const std::string_view name : {kExternalData, kInput}) unlink(PathOf(name).c_str());
    rmdir(path_.c_str());
  }

  std::string WriteInput(std::string_view bytes) const { return Write(kInput, bytes); }

 private:
  static constexpr std::string_view kInput = "input";

  std::string PathOf(std::string_view name) const { return absl::StrCat(path_, "/", name); }
  std::string Write(std::string_view name, std::string_view bytes) const {
    unlink(PathOf(name).c_str());  // as ext4 flushes a file that is written over
    std::ofstream(PathOf(name), std::ios::binary) << bytes;
    return PathOf(name);
  }

  std::string path_;
};

std::string OnDisk(std::string_view bytes) {
  static const ScratchFolder kFolder;
  return kFolder.WriteInput(bytes);
}

absl::Status Broken(std::string_view promise, const absl::Status& status) {
  return absl::InternalError(absl::StrCat(promise, ": ", absl::CHexEscape(status.ToString())));
}

// Ends the exercise at `depth`, if this is an error that a user may be given.
absl::StatusOr<Depth> StopAt(Depth depth, const absl::Status& error) {
  if (absl::IsInternal(error)) return Broken("no input causes an internal error", error);
  const auto is_control = [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; };
  if (error.message().empty() ||
      std::any_of(error.message().begin(), error.message().end(), is_control)) {
    return Broken("a message is plain text", error);
  }
  return depth;
}

absl::Status CheckSaving(const Scope& graph, GraphFormat format) {
  const absl::StatusOr<std::string> saved = SaveGraphToMemory(graph, format);
  const absl::Status status = saved.ok() ? LoadGraphFromMemory(*saved).status() : saved.status();
  if (status.ok() || absl::IsResourceExhausted(status)) return absl::OkStatus();
  return Broken("what loads can be saved and loaded again", status);
}

RunOptions Briefly() { return {.deadline = std::chrono::steady_clock::now() + kLongestRun}; }

absl::StatusOr<Depth> PlanAndRun(const Scope& graph) {
  std::vector<FeedShape> shapes;
  for (const Output& input : graph.inputs()) {
    Dims dims = input.shape().has_rank() ? input.shape().dims() : Dims{2, 3};
    std::replace(dims.begin(), dims.end(), kUnknownSize, int64_t{2});
    shapes.push_back({input, dims});
  }
  const OutputList outputs = graph.outputs();
  if (outputs.empty()) return Depth::kLoaded;
  const Session session(graph, {.num_threads = 1});
  const absl::StatusOr<Callable> plan = session.Prepare(shapes, outputs);
  if (!plan.ok()) return StopAt(Depth::kLoaded, plan.status());
  if (plan->Describe().empty()) return absl::InternalError("the plan has no description");

  std::vector<Feed> feeds;
  for (const auto& [port, dims] : shapes) {
    if (NumElements(dims) > kLargestFeed) return Depth::kPlanned;
    feeds.push_back({port, SampleTensor(port.output.dtype(), dims)});
  }
  LimitMemoryForTesting(kReferenceMemoryLimit);
  // Its limits keep out what would take the planned run too long.
  const auto probe =
      Session(graph, {.num_threads = 1, .reference = true}).Run(feeds, outputs, Briefly());
  LimitMemoryForTesting(kMemoryLimit);
  if (absl::IsInternal(probe.status())) return probe.status();
  if (absl::IsResourceExhausted(probe.status()) || absl::IsDeadlineExceeded(probe.status())) {
    return Depth::kPlanned;
  }
  const auto results = session.Run(feeds, outputs, Briefly());
  if (!results.ok()) return StopAt(Depth::kPlanned, results.status());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = (*results)[i];
    if (result.dtype() == outputs[i].dtype() && outputs[i].shape().Accepts(result.dims())) continue;
    return absl::InternalError(absl::StrCat(outputs[i], " gave ", result.ToString()));
  }
  return Depth::kRan;
}

absl::StatusOr<Depth> ExerciseArray(std::string_view file) {
  const absl::StatusOr<Tensor> array = ReadNpy(OnDisk(file));
  if (!array.ok()) return StopAt(Depth::kRefused, array.status());
  const Scope graph = Scope::NewRootScope();
  const Output x = ops::Placeholder(graph, array->dtype());
  const Output turned = ops::Build(graph, "Transpose", {x});
  const Output sum = ops::Build(graph, "Sum", {ops::Cast(graph, x, DType::kComplex128)});
  const auto results = Session(graph, {.num_threads = 1}).Run({{x, *array}}, {turned, sum});
  if (!results.ok()) return Broken("any array can be fed", results.status());
  return Depth::kRan;
}

}  // namespace

absl::StatusOr<Depth> Exercise(Reader reader, std::string_view file) {
  LimitMemoryForTesting(kMemoryLimit);
  const absl::Cleanup lifter = [] { LimitMemoryForTesting(SIZE_MAX); };
  if (reader == Reader::kNpy) return ExerciseArray(file);
  // Each of these takes both ways about equally often.
  const bool from_disk = file.size() % 2 == 0 || file.find(kExternalData) != file.npos;
  const GraphFormat format = file.size() % 4 < 2 ? GraphFormat::kBinary : GraphFormat::kText;

  const absl::StatusOr<Scope> graph =
      from_disk ? LoadGraph(OnDisk(file)) : LoadGraphFromMemory(file);
  if (!graph.ok()) return StopAt(Depth::kRefused, graph.status());
  // It costs more than all the rest.
  if (file.size() % 5 == 0) PHASOR_RETURN_IF_ERROR(CheckSaving(*graph, format));
  return PlanAndRun(*graph);
}

}  // namespace phasor::fuzz
