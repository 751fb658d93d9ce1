// ONNX's own node tests. Each must give its expected outputs, also after a save and a load, or be
// refused by name. ONNX_CASES=word runs only those whose names hold the word.

#include <glob.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/graph_ops.h"
#include "phasor/proto/file_io.h"
#include "phasor/proto/graph_file.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/proto/onnx/tensors.h"
#include "phasor/runtime/session.h"
#include "phasor/tests/support/shared_data.h"

namespace phasor {
namespace {

constexpr char kSuite[] = "data/onnx_node_tests/node-1.22.0.tar.xz";

bool Unpack(const std::string& archive, const std::string& folder) {
  const char* words[] = {"tar", "-xf", archive.c_str(), "-C", folder.c_str(), nullptr};
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, "tar", nullptr, nullptr, const_cast<char**>(words), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

std::vector<std::string> Glob(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// Default domain, and every input and output a tensor of a type that Phasor has.
bool IsEligible(const onnx::wire::Graph& graph) {
  for (const auto& node : graph.node()) {
    if (!node.domain().empty()) return false;
  }
  for (const auto* list : {&graph.input(), &graph.output()}) {
    for (const auto& value : *list) {
      if (!onnx::ReadDType(value.type().tensor_type().elem_type()).ok()) return false;
    }
  }
  return true;
}

std::vector<Tensor> ReadTensors(const std::string& prefix) {
  std::vector<Tensor> tensors;
  while (true) {
    const auto file = proto::ReadFile(absl::StrCat(prefix, tensors.size(), ".pb"));
    if (!file.ok()) return tensors;
    onnx::wire::Tensor message;
    EXPECT_TRUE(message.ParseFromString(file->view));
    tensors.push_back(onnx::TensorReader(nullptr, std::nullopt).Read(message).value());
  }
}

// By the suite's own tolerances.
absl::Status Compare(const Tensor& actual, const Tensor& expected, bool shape_only) {
  bool same = actual.dtype() == expected.dtype() && actual.dims() == expected.dims();
  const bool is_exact = !IsFloat(RealType(expected.dtype()));
  int64_t i = 0;
  for (; same && !shape_only && i < expected.num_elements(); ++i) {
    const Number a = actual.at(i);
    const Number b = expected.at(i);
    same =
        a == b || (std::isnan(a.real()) && std::isnan(b.real())) ||
        (!is_exact && std::isfinite(std::abs(b)) && std::abs(a - b) <= 1e-5 + 1e-3 * std::abs(b));
  }
  if (same) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("got ", actual.ToString(), ", not ", expected.ToString(),
                                          " (element ", i - 1, ")"));
}

absl::Status Check(const Scope& graph, const std::string& folder, bool shape_only) {
  const std::vector<Tensor> inputs = ReadTensors(folder + "/test_data_set_0/input_");
  const std::vector<Tensor> expected = ReadTensors(folder + "/test_data_set_0/output_");
  const OutputList ports = graph.inputs();
  if (ports.size() != inputs.size() || graph.outputs().size() != expected.size()) {
    return absl::InternalError("it has the wrong number of inputs or outputs");
  }
  std::vector<Feed> feeds;
  for (size_t i = 0; i < inputs.size(); ++i) feeds.push_back({ports[i], inputs[i]});
  PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> actual,
                          Session(graph).Run(feeds, graph.outputs()));
  for (size_t i = 0; i < expected.size(); ++i) {
    PHASOR_RETURN_IF_ERROR(Compare(actual[i], expected[i], shape_only));
    if (graph.outputs()[i].shape().Accepts(actual[i].dims())) continue;
    return absl::InternalError(absl::StrCat("the graph claims ", graph.outputs()[i]));
  }
  return absl::OkStatus();
}

// The same model with no shapes on its inputs, which no translation may rely on.
std::string WithoutShapes(onnx::wire::Model model) {
  for (auto& input : *model.mutable_graph()->mutable_input()) {
    input.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  return model.SerializeAsString();
}

// With a byte changed, a model must be an error or a graph that can be saved and loaded.
void ExpectSafeWhenDamaged(const std::string& name, const std::string& model) {
  constexpr int kTries = 4;
  std::mt19937 random(model.size());
  for (int i = 0; i < kTries; ++i) {
    std::string damaged = model;
    char& byte = damaged[random() % damaged.size()];
    byte = static_cast<char>(byte ^ (1 << random() % 8));
    const absl::StatusOr<Scope> graph = LoadGraphFromMemory(damaged);
    if (!graph.ok()) continue;
    EXPECT_EQ(LoadGraphFromMemory(SaveGraphToMemory(*graph).value()).status(), absl::OkStatus())
        << name;
  }
}

// "refused" or "random", by the name of the case.
std::map<std::string, std::string> ReadExceptions() {
  const proto::Bytes file = proto::ReadFile("tests/proto/onnx_exceptions.txt").value();
  std::map<std::string, std::string> exceptions;
  for (const std::string_view line : absl::StrSplit(file.view, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (line[0] != '#') exceptions[words.at(1)] = words.at(0);
  }
  return exceptions;
}

TEST(OnnxConformanceTest, EachCasePassesOrIsRefusedByName) {
  PHASOR_REQUIRE_SHARED(kSuite);
  const std::string root = ::testing::TempDir();
  ASSERT_TRUE(Unpack(SharedPath(kSuite), root)) << "this needs tar and xz";
  const char* filter = std::getenv("ONNX_CASES");
  std::map<std::string, std::string> exceptions = ReadExceptions();

  int eligible = 0;
  int passed = 0;
  for (const std::string& folder : Glob(root + "/node/test_*")) {
    const std::string name = folder.substr(folder.rfind('/') + 1);
    if (filter != nullptr && !absl::StrContains(name, filter)) continue;
    onnx::wire::Model model;
    ASSERT_TRUE(model.ParseFromString(proto::ReadFile(folder + "/model.onnx")->view));
    const absl::StatusOr<Scope> graph = LoadGraph(folder + "/model.onnx");
    EXPECT_TRUE(graph.ok()) << graph.status();
    if (!graph.ok()) continue;
    ExpectSafeWhenDamaged(name, model.SerializeAsString());
    const std::string refusal = absl::StrJoin(ops::ListUnsupported(*graph), "; ");
    if (!IsEligible(model.graph())) {
      EXPECT_NE(refusal, "") << name;
      continue;
    }
    ++eligible;
    const std::string exception = exceptions[name];
    exceptions.erase(name);
    if (exception == "refused") {
      EXPECT_NE(refusal, "") << name;
      EXPECT_TRUE(absl::IsUnimplemented(Check(*graph, folder, false))) << name;
      continue;
    }
    const bool is_random = exception == "random";
    absl::Status status = Check(*graph, folder, is_random);
    const char* way = "as imported";
    for (const auto& [other_way, bytes] :
         {std::pair("after a save", SaveGraphToMemory(*graph).value()),
          std::pair("after a save as text", SaveGraphToMemory(*graph, GraphFormat::kText).value()),
          std::pair("without shapes", WithoutShapes(model))}) {
      if (!status.ok()) break;
      way = other_way;
      status = Check(LoadGraphFromMemory(bytes).value(), folder, is_random);
    }
    if (!status.ok()) ADD_FAILURE() << name << ", " << way << ": " << status.message();
    passed += status.ok() && !is_random;
  }
  std::printf("%d of %d eligible cases pass\n", passed, eligible);
  if (filter != nullptr) return;
  EXPECT_EQ(eligible, 1524);
  EXPECT_GE(passed, 1450);
  EXPECT_TRUE(exceptions.empty()) << "there is no case " << exceptions.begin()->first;
}

}  // namespace
}  // namespace phasor
