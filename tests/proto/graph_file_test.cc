#include "phasor/proto/graph_file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/proto/file_io.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/says.h"

namespace phasor {
namespace {

using testing::Evaluate;
using testing::Fails;
using testing::Near;

constexpr GraphFormat kFormats[] = {GraphFormat::kBinary, GraphFormat::kText};

absl::Status LoadStatus(std::string_view bytes) { return LoadGraphFromMemory(bytes).status(); }

Scope Reloaded(const Scope& scope, GraphFormat format, absl::Span<const Output> outputs = {}) {
  const std::string bytes = SaveGraphToMemory(scope, format, outputs).value();
  const Scope loaded = LoadGraphFromMemory(bytes).value();
  EXPECT_EQ(SaveGraphToMemory(loaded, format).value(), bytes);
  return loaded;
}

Tensor RandomBits(DType dtype, int64_t count) {
  std::mt19937 random(count);
  std::string bytes(count * SizeOf(dtype), '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return Tensor::FromBytes(dtype, {count}, bytes.data(), bytes.size());
}

// y = sum(x * weights), after a check, with weights that are large enough to go out of line.
Scope Sample() {
  const Scope root = Scope::NewRootScope();
  auto x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {-1, 1});
  auto ok = ops::Placeholder(root.WithOpName("ok"), DType::kBool);
  auto weights = ops::Const(root.WithOpName("weights"), std::vector<float>(300, 0.5f));
  const Scope checked = root.WithControlDependencies({ops::Assert(root, ok, "not ok")});
  ops::Sum(checked.WithOpName("y"), x * weights, {1}, ops::Sum::KeepDims(true));
  return root;
}

void ExpectSample(const Scope& graph) {
  ASSERT_EQ(graph.outputs().size(), 1);
  const Tensor x = Tensor::Of<float>({2, 1}, {1, 2});
  const Output y = graph.outputs()[0];
  EXPECT_EQ(y.ToString(), "y: float32[?,1]");
  EXPECT_TRUE(Near(Evaluate(y, {{"x", x}, {"ok", Tensor::Scalar(true)}}), {{150}, {300}}));
  EXPECT_TRUE(Fails(y, "not ok", {{"x", x}, {"ok", Tensor::Scalar(false)}}));
}

std::string NewFolder() {
  std::string path = ::testing::TempDir() + "/модели и XXXXXX";
  return std::string(mkdtemp(path.data())) + "/";
}

TEST(GraphFileTest, KeepsAGraph) {
  for (const GraphFormat format : kFormats) {
    ExpectSample(Reloaded(Sample(), format));
    EXPECT_EQ(*SaveGraphToMemory(Sample(), format), *SaveGraphToMemory(Sample(), format));
  }
}

TEST(GraphFileTest, ReadsVersion1) {
  for (const char* path : {"tests/proto/version1.pb", "tests/proto/version1.pbtxt"}) {
    ExpectSample(LoadGraph(path).value());
  }
}

TEST(GraphFileTest, KeepsEveryBit) {
  const uint32_t nans[] = {0x7fa00001, 0xffc12345};
  std::vector<Tensor> tensors = {Tensor::FromBytes(DType::kFloat32, {2}, nans, sizeof(nans)),
                                 Tensor::Of<float>({5}, {-0.0f, 0, 1e-45f, -INFINITY, 0.1f}),
                                 Tensor::Of<double>({3}, {-0.0, 5e-324, INFINITY}),
                                 Tensor::Of<int64_t>({2}, {INT64_MIN, INT64_MAX}),
                                 Tensor::Scalar(UINT64_MAX)};
  for (int dtype = 0; dtype < kNumDTypes; ++dtype) {
    for (const int count : {0, 1, 7, 30, 5000}) {
      tensors.push_back(RandomBits(static_cast<DType>(dtype), count));
    }
  }
  const Scope root = Scope::NewRootScope();
  for (const Tensor& tensor : tensors) ops::Const(root, tensor);
  for (const GraphFormat format : kFormats) {
    const OutputList loaded = Reloaded(root, format).outputs();
    ASSERT_EQ(loaded.size(), tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      EXPECT_EQ(*loaded[i].node()->literal, tensors[i]);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(loaded[i].node()->literal->data()) % kAlignment, 0);
    }
  }
}

TEST(GraphFileTest, KeepsOddNamesDeclaredOutputsAndOpaqueNodes) {
  const Scope root = Scope::NewRootScope();
  auto pair = ops::Opaque(root.WithOpName("a"), {}, {DType::kInt8, DType::kFloat32}, "no Mfcc");
  auto lookalike = ops::Const(root.WithOpName("a:1"), 3.0f);
  auto odd = ops::Neg(root.WithOpName("\"é\xff\n"), lookalike);
  auto sum = ops::Add(root, pair[1], odd);
  for (const GraphFormat format : kFormats) {
    const Scope loaded = Reloaded(root, format, {odd, sum, pair[1]});
    const OutputList outputs = loaded.outputs();
    ASSERT_EQ(outputs.size(), 3);
    EXPECT_EQ(outputs[0].name(), odd.name());
    EXPECT_TRUE(Near(Evaluate(outputs[0]), -3));
    EXPECT_TRUE(Fails(outputs[1], "'a': no Mfcc"));
    EXPECT_TRUE(Near(Evaluate(outputs[1], {{outputs[2], Tensor::Scalar(5.0f)}}), 2));
  }
}

TEST(GraphFileTest, LoadsALongChain) {
  const Scope root = Scope::NewRootScope();
  Output x = ops::Placeholder(root, DType::kFloat32, {1});
  for (int i = 0; i < 50000; ++i) x = ops::Neg(root, x);
  EXPECT_EQ(Reloaded(root, GraphFormat::kBinary).outputs().at(0).name(), x.name());
}

TEST(GraphFileTest, NamesTruncation) {
  for (const GraphFormat format : kFormats) {
    const std::string file = *SaveGraphToMemory(Sample(), format);
    const size_t needed = file.size() - (format == GraphFormat::kText);  // the last newline
    for (size_t size = 0; size < needed; ++size) {
      ASSERT_TRUE(Says(LoadStatus(file.substr(0, size)), "truncated")) << size;
    }
  }
}

TEST(GraphFileTest, NamesCorruption) {
  const std::string file = *SaveGraphToMemory(Sample());
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 8));
    ASSERT_TRUE(Says(LoadStatus(damaged), "it is corrupt")) << i;
  }
  EXPECT_TRUE(Says(LoadStatus(file + "\n"), "it is corrupt"));
}

TEST(GraphFileTest, NamesANewerVersion) {
  constexpr size_t kVersionAt = 10;
  constexpr size_t kHeaderChecksumAt = 38;
  std::string file = *SaveGraphToMemory(Sample());
  file[kVersionAt] = 2;
  const absl::crc32c_t checksum = absl::ComputeCrc32c(file.substr(0, kHeaderChecksumAt));
  std::memcpy(&file[kHeaderChecksumAt], &checksum, sizeof(checksum));
  EXPECT_TRUE(Says(LoadStatus(file), "version 2, which is newer"));
  EXPECT_TRUE(Says(LoadStatus("version: 2 graph { novelty: 1 }"), "version 2, which is newer"));
}

TEST(GraphFileTest, ReadsTextAsPeopleTypeIt) {
  const std::string text = R"(# Nodes may come in any order.
graph {
  node { name: "y" op: "Mul" input: ["x", "gain"] }  # the only sink
  node { name: "x" op: "Const"
         attr { name: "value" tensor { dtype: "complex64" floats: [1, 2] } } }
  node { name: "gain" op: "Const"
         attr { name: "value" tensor { dtype: "float32" ints: 2 } } }
})";
  for (const char* newline : {"\n", "\r\n", "\r"}) {
    const std::string plain = absl::StrReplaceAll(text, {{"\n", newline}});
    std::string little_endian = "\xff\xfe";
    std::string big_endian = "\xfe\xff";
    for (const char letter : plain) {
      little_endian += {letter, '\0'};
      big_endian += {'\0', letter};
    }
    for (const std::string& file : {plain, "\xef\xbb\xbf" + plain, little_endian, big_endian}) {
      const Scope graph = LoadGraphFromMemory(file).value();
      EXPECT_TRUE(Near(Evaluate(graph.outputs().at(0)), std::complex<float>(2, 4)));
    }
  }
}

TEST(GraphFileTest, NamesTheFaultOfABadGraph) {
  const auto constant = [](std::string_view tensor) {
    return absl::StrCat("node { name: 'c' op: 'Const' attr { name: 'value' tensor {", tensor,
                        "}}}");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"\nnode { nmae: 'a' }", "line 2"},
      {"\n\x1b[0m", "line 2, column 1: Invalid control characters"},
      {"node { name: “a” }", "column 21: outside a string, only ASCII may stand; retype any curly"},
      {"node { op: 'Neg' }", "has no name"},
      {"node { name: 'a' } node { name: 'a' }", "two nodes are named 'a'"},
      {"node { name: 'a' op: 'Nope' }", "no op named 'Nope'"},
      {"node { name: 'a' op: 'Neg' input: 'b' }", "no value named 'b'"},
      {"node { name: 'a' op: 'Neg' input: 'a' }", "cycle"},
      {"node { name: 'a' op: 'Neg' }", "is missing"},
      {"node { name: 'a' op: 'Const' }", "never given a value"},
      {"node { name: 'a' op: 'Placeholder' attr { name: 'size' int: 1 } }", "no attribute 'size'"},
      {"node { name: 'a' op: 'Placeholder' attr { name: 'dtype' int: 1 } }", "must be a type"},
      {"node { name: 'a' op: 'Placeholder' } output: 'a:1'", "no value named 'a:1'"},
      {constant("dtype: 'float'"), "'float' is not a type"},
      {constant("dtype: 'int8' ints: 300"), "300 is not a value of int8"},
      {constant("dtype: 'int8' dims: 1000000000000"), "but has 0"},
      {constant("dtype: 'int8' dims: [4294967296, 4294967296] data: ''"), "limit"},
      {constant("dtype: 'int8' dims: 8 offset: 0"), "outside the file"},
  };
  for (const auto& [nodes, words] : cases) {
    EXPECT_TRUE(Says(LoadStatus("graph {" + nodes + "}"), words));
  }
  EXPECT_TRUE(Says(LoadStatus("\xff\xfexyz"), "not valid UTF-16 from byte 4"));
  EXPECT_TRUE(Says(LoadStatus(std::string_view("g\0r\0", 4)), "save it as UTF-8"));
  EXPECT_TRUE(Says(LoadStatus("<!doctype html>"), "not a Phasor graph"));
  EXPECT_TRUE(Says(LoadStatus("version https://git-lfs"), "Git LFS"));
  EXPECT_TRUE(Says(LoadGraph(NewFolder()).status(), "folder"));
  EXPECT_TRUE(absl::IsNotFound(LoadGraph(NewFolder() + "none.pb").status()));
}

TEST(GraphFileTest, ACaptureMustFitItsValue) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {3});
  const auto negate = [&](const Scope& body) { return OutputList{ops::Neg(body, x)}; };
  ops::If(root, true, negate, negate);
  ops::Loop(root, 1, {}, [&](const Scope& body, const Output&, const OutputList&) {
    return ops::Trip{.emitted = negate(body)};
  });
  std::string text = *SaveGraphToMemory(root, GraphFormat::kText);
  text.replace(text.find("dims: [3]"), strlen("dims: [3]"), "dims: [2]");
  const OutputList outputs = LoadGraphFromMemory(text).value().outputs();
  ASSERT_EQ(outputs.size(), 2);
  for (const Output& y : outputs) {
    EXPECT_TRUE(Fails(y, "captures shape [3], not [2]", {{"x", Tensor::Of<float>({2}, {1, 2})}}));
  }
}

TEST(GraphFileTest, AFailedSaveLeavesTheOldFile) {
  const std::string folder = NewFolder();
  const std::string path = folder + "model.pb";
  ASSERT_TRUE(SaveGraph(Sample(), path).ok());

  const Scope large = Scope::NewRootScope();
  ops::Const(large, RandomBits(DType::kInt8, 100000));
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit tight = {50000, old.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const absl::Status full = SaveGraph(large, path);
  setrlimit(RLIMIT_FSIZE, &old);
  EXPECT_TRUE(Says(full, "cannot write"));

  const Scope broken = Scope::NewRootScope();
  ops::Add(broken, {1, 2}, {1, 2, 3});
  EXPECT_FALSE(SaveGraph(broken, path).ok());
  EXPECT_TRUE(Says(SaveGraph(large, path, Sample().outputs()), "not a value of this graph"));

  ExpectSample(LoadGraph(path).value());
  unlink(path.c_str());
  EXPECT_EQ(rmdir(folder.c_str()), 0) << "a temporary file was left";
}

TEST(GraphFileTest, ASaveKeepsLinksAndPermissions) {
  const std::string folder = NewFolder();
  const std::string path = folder + "model.pbtxt";
  const std::string link = folder + "link.pbtxt";
  ASSERT_TRUE(SaveGraph(Scope::NewRootScope(), path).ok());
  ASSERT_EQ(chmod(path.c_str(), 0600) + symlink("model.pbtxt", link.c_str()), 0);
  ASSERT_TRUE(SaveGraph(Sample(), link).ok());
  EXPECT_EQ(proto::ReadFile(path)->view, *SaveGraphToMemory(Sample(), GraphFormat::kText));
  struct stat facts {};
  stat(path.c_str(), &facts);
  EXPECT_EQ(facts.st_mode & 0777, 0600);
}

TEST(InlineTest, PlacesAGraphTwice) {
  const Scope root = Scope::NewRootScope();
  const Scope inner = Sample();
  auto x = ops::Const(root, {{2.0f}});
  auto ok = ops::Const(root, true);
  const Output once = ops::Inline(root.NewSubScope("a"), inner, {{"x", x}, {"ok", ok}})[0];
  const Output twice = ops::Inline(root.NewSubScope("b"), inner, {{"x", once}}, {"y"})[0];
  EXPECT_EQ(twice.name(), "b/y");
  EXPECT_TRUE(Near(Evaluate(twice, {{"b/ok", Tensor::Scalar(true)}}), {{45000}}));
  EXPECT_TRUE(Fails(twice, "not ok", {{"b/ok", Tensor::Scalar(false)}}));
  EXPECT_TRUE(Fails(ops::Inline(root, inner, {{"x", ok}})[0], "cannot be bound to x: float32"));
}

}  // namespace
}  // namespace phasor
