// Runs the built `phasor` command as a user would.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/tools/scratch_files.h"
#include "phasor/tools/npy/npy.h"

namespace phasor {
namespace {

// `arguments` go through the shell, in the scratch folder and after the command `first`. Standard
// error joins the output.
std::string Phasor(std::string_view arguments, int expected_status = 0,
                   std::string_view first = "true") {
  const std::string command = absl::StrCat("p=$PWD/tools/cli/phasor && cd \"$TEST_TMPDIR\" && ",
                                           first, " && \"$p\" >output 2>&1 ", arguments);
  // NOLINTNEXTLINE(bugprone-command-processor): the shell is part of what a user does.
  const int status = std::system(command.c_str());
  std::string output = ReadScratch("output");
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status)
      << "phasor " << arguments << " gave the wait status " << status << " and\n"
      << output;
  return output;
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)
#define EXPECT_LACKS(text, part) EXPECT_PRED_FORMAT2(testing::IsNotSubstring, part, text)

Tensor Load(std::string_view name) { return ReadNpy(Scratch(name)).value_or(Tensor()); }
bool Exists(std::string_view name) { return access(Scratch(name).c_str(), F_OK) == 0; }

// Saves a model whose outputs, of these names, are x + 1, x + 2 and so on.
void SaveModel(std::string_view file, const std::vector<std::string>& outputs,
               std::string_view input = "x") {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Placeholder(root.WithOpName(input), DType::kFloat32, {-1, 2});
  int addend = 0;
  for (const std::string& name : outputs) ops::Add(root.WithOpName(name), x, ++addend);
  ASSERT_EQ(SaveGraph(root, Scratch(file)), absl::OkStatus());
}

class CliTest : public testing::Test {
 protected:
  void SetUp() override {
    SaveModel("model.pb", {"one", "scope/two"});
    ASSERT_TRUE(WriteNpy(Scratch("x.npy"), Tensor::Of<float>({1, 2}, {10, 20})).ok());
  }
};

TEST_F(CliTest, RunWritesEachOutput) {
  Phasor("run model.pb --input x=x.npy --output-dir 'new/dir ü'");
  EXPECT_EQ(Load("new/dir ü/one.npy"), Tensor::Of<float>({1, 2}, {11, 21}));
  EXPECT_EQ(Load("new/dir ü/scope_two.npy"), Tensor::Of<float>({1, 2}, {12, 22}));
}

TEST_F(CliTest, RunWritesOnlyWhatIsFetched) {
  Phasor("run --threads=2 --fetch one:0 --input=x=x.npy --output-dir fetched model.pb");
  EXPECT_EQ(Load("fetched/one_0.npy"), Tensor::Of<float>({1, 2}, {11, 21}));
  EXPECT_FALSE(Exists("fetched/scope_two.npy"));
}

TEST_F(CliTest, AnInputsNameAndPathMayHoldEqualsSigns) {
  SaveModel("equals.pb", {"y"}, "a=b");
  WriteScratch("c=d.npy", ReadScratch("x.npy"));
  Phasor("run equals.pb --input a=b=c=d.npy --output-dir equals");
  EXPECT_EQ(Load("equals/y.npy"), Tensor::Of<float>({1, 2}, {11, 21}));
}

TEST_F(CliTest, AFailureSaysWhatWasExpected) {
  ASSERT_TRUE(WriteNpy(Scratch("double.npy"), Tensor::Of<double>({1, 2}, {1, 2})).ok());
  ASSERT_TRUE(WriteNpy(Scratch("flat.npy"), Tensor::Of<float>({2}, {1, 2})).ok());
  const std::pair<const char*, const char*> kCases[] = {
      {"model.pb --input x=double.npy", "expects float32[?,2], but double.npy holds float64[1,2]"},
      {"model.pb --input x=flat.npy", "expects float32[?,2], but flat.npy holds float32[2]"},
      {"model.pb --input z=x.npy", "nothing named 'z'; its inputs are x: float32[?,2]"},
      {"model.pb --input x=x.npy --fetch three", "its outputs are one"},
      {"model.pb --input x=absent.npy", "absent.npy"},
      {"model.pb --input x=x.npy --input x=x.npy", "'x'"},
      {"model.pb", "'x'"},
      {"absent.pb", "absent.pb"},
      {"x.npy", "x.npy"},
  };
  for (const auto& [arguments, message] : kCases) {
    EXPECT_HAS(Phasor(absl::StrCat("run --output-dir failed ", arguments), 1), message);
  }
  EXPECT_FALSE(Exists("failed"));
  EXPECT_HAS(Phasor("run model.pb --input x=x.npy --output-dir x.npy", 1), "cannot make x.npy");
}

TEST_F(CliTest, WrongUsageGivesStatusTwo) {
  const std::pair<const char*, const char*> kCases[] = {
      {"", "Usage"},
      {"fly", "'fly' is not a command"},
      {"run model.pb", "--output-dir"},
      {"show", "MODEL"},
      {"show model.pb extra", "'extra'"},
      {"show model.pb --json", "--json is not"},
      {"show model.pb --plan --dot", "--plan and --dot"},
      {"check model.pb --input", "--input needs a value"},
      {"check model.pb --input x.npy", "NAME=FILE.npy"},
      {"check model.pb --threads many", "'many'"},
      {"check model.pb --tolerance nan", "'nan'"},
      {"convert model.pb", "IN OUT"},
  };
  for (const auto& [arguments, message] : kCases) EXPECT_HAS(Phasor(arguments, 2), message);
}

TEST_F(CliTest, EveryCommandHasHelp) {
  for (const std::string command : {"run", "bench", "check", "show", "convert"}) {
    EXPECT_HAS(Phasor("--help"), "phasor " + command);
    EXPECT_HAS(Phasor(command + " --help"), "Usage: phasor " + command);
  }
  EXPECT_HAS(Phasor("bench -h"), "--trace FILE.json");
}

TEST_F(CliTest, BenchPrintsTimesAndWritesATrace) {
  const std::string bench = "bench model.pb --input x=x.npy --seconds 0 ";
  const std::string json = Phasor(bench + "--json --profile --trace trace.json");
  EXPECT_TRUE(json.starts_with("{\"load_us\": ") && json.ends_with("}]}\n")) << json;
  for (const char* key : {"\"plan_us\": ", "\"median_us\": ", "\"steps\": [{"})
    EXPECT_HAS(json, key);
  EXPECT_HAS(ReadScratch("trace.json"), "\"ph\": \"X\"");
  EXPECT_HAS(Phasor(bench + "--profile"), "GFLOP/s");
}

TEST_F(CliTest, CheckPassesWithinItsToleranceAndFailsPastIt) {
  const Scope root = Scope::NewRootScope();
  const Output x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {1, 2});
  ops::FFTND(root.WithOpName("y"), x, {360}, {1});
  ASSERT_TRUE(SaveGraph(root, Scratch("fft.pb")).ok());
  EXPECT_HAS(Phasor("check fft.pb --input x=x.npy"), "ok     y");
  EXPECT_HAS(Phasor("check fft.pb --input x=x.npy --tolerance 0", 1), "FAILED y");
}

TEST_F(CliTest, ShowListsAndDraws) {
  const std::string summary = Phasor("show model.pb");
  EXPECT_HAS(summary, "inputs\n  x: float32[?,2]\noutputs\n  one: float32[?,2]\n");
  EXPECT_HAS(summary, "  Add                           2\n");
  EXPECT_HAS(Phasor("show model.pb --plan"), "plan for x[1,2]\n  ");
  EXPECT_HAS(Phasor("show model.pb --dot"), "n0 [label=\"x\\nPlaceholder float32[?,2]\"];");
}

TEST_F(CliTest, ConvertGoesToTextAndBack) {
  Phasor("convert model.pb model.pbtxt");
  EXPECT_HAS(ReadScratch("model.pbtxt"), "\"scope/two\"");
  Phasor("convert model.pbtxt again.pb");
  EXPECT_EQ(ReadScratch("again.pb"), ReadScratch("model.pb"));
  EXPECT_HAS(Phasor("convert model.pb model.onnx", 1), "does not write ONNX");
  EXPECT_HAS(Phasor("convert model.pb ./model.pb", 1), "would replace model.pb");
  EXPECT_HAS(Phasor("bench model.pb --input x=x.npy --trace x.npy", 1), "would replace x.npy");
}

TEST_F(CliTest, NamesNeverSteerAPath) {
  SaveModel("paths.pb", {"../up", "/root", ".."});
  Phasor("run paths.pb --input x=x.npy --output-dir jail");
  for (const char* file : {"jail/.._up.npy", "jail/_root.npy", "jail/...npy"}) {
    EXPECT_TRUE(Exists(file)) << file;
  }
  EXPECT_FALSE(Exists("up.npy"));
}

TEST_F(CliTest, OutputsNeverOverwriteEachOther) {
  SaveModel("clash.pb", {"a/b", "a_b"});
  EXPECT_HAS(Phasor("run clash.pb --input x=x.npy --output-dir clash", 1),
             "'a/b' and 'a_b' would both be written to a_b.npy");
  EXPECT_FALSE(Exists("clash"));
}

TEST_F(CliTest, NamesThatDifferInCaseOrFarDownGetFilesOfTheirOwn) {
  std::string long_name = "a";
  for (int i = 0; i < 200; ++i) long_name += "語";
  SaveModel("near.pb", {"y", "Y", long_name + "1", long_name + "2"});
  std::vector<float> firsts;
  for (const std::string_view line : absl::StrSplit(
           Phasor("run near.pb --input x=x.npy --output-dir near"), '\n', absl::SkipEmpty())) {
    firsts.push_back(Load(line.substr(0, line.find(": "))).values<float>().at(0));
  }
  EXPECT_EQ(firsts, (std::vector<float>{11, 12, 13, 14}));
}

TEST_F(CliTest, ANodeIsNotTakenForTheResultThatHasItsName) {
  const Scope root = Scope::NewRootScope();
  const Output second = ops::Split(root.WithOpName("a"), 0, {1, 2}, 2)[1];
  const Output lookalike = ops::Const(root.WithOpName("a:1"), {3});
  ASSERT_TRUE(SaveGraph(root, Scratch("second.pb"), {second, second}).ok());
  Phasor("run second.pb --output-dir second");
  EXPECT_EQ(Load("second/a_1.npy"), Tensor::Of<int>({1}, {2}));
  ASSERT_TRUE(SaveGraph(root, Scratch("both.pb"), {second, lookalike}).ok());
  EXPECT_HAS(Phasor("run both.pb --output-dir both", 1), "would both be written");
}

TEST_F(CliTest, AnOutputNeverReplacesAnInput) {
  SaveModel("shadow.pb", {"x"}, "in");
  EXPECT_HAS(Phasor("run shadow.pb --input in=x.npy --output-dir .", 1), "would replace x.npy");
  EXPECT_EQ(Load("x.npy"), Tensor::Of<float>({1, 2}, {10, 20}));
}

TEST_F(CliTest, AFullDiskLeavesEveryOldFile) {
  const Scope root = Scope::NewRootScope();
  ops::Const(root.WithOpName("one"), 7);
  ops::Const(root.WithOpName("large"), std::vector<float>(100'000));
  ASSERT_TRUE(SaveGraph(root, Scratch("large.pb")).ok());
  Phasor("run model.pb --input x=x.npy --fetch one --output-dir full");
  const std::string model = ReadScratch("model.pb");
  for (const char* arguments : {"run large.pb --output-dir full", "convert large.pb model.pb"}) {
    EXPECT_HAS(Phasor(arguments, 1, "ulimit -f 64"), "cannot write it");
  }
  EXPECT_EQ(Load("full/one.npy"), Tensor::Of<float>({1, 2}, {11, 21}));
  EXPECT_EQ(ReadScratch("model.pb"), model);
  Phasor("--help", 0, "rm full/one.npy && rmdir full && ! ls -A | grep -q phasor-");
  EXPECT_HAS(Phasor("show model.pb >/dev/full", 1), "No space left");
}

TEST_F(CliTest, TooLittleMemoryIsAnErrorAtEveryStep) {
  const Scope root = Scope::NewRootScope();
  Output x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {-1, 2});
  for (int i = 0; i < 200'000; ++i) x = ops::Sin(root, x);
  ASSERT_TRUE(SaveGraph(root, Scratch("long.pb")).ok());
  for (const int megabytes : {100, 150, 200, 300, 400}) {
    EXPECT_HAS(Phasor("run long.pb --input x=x.npy --output-dir long --threads 1", 1,
                      absl::StrCat("ulimit -v ", megabytes << 10)),
               "out of memory");
  }
}

TEST_F(CliTest, PathsMayHoldSpacesAndAnyScript) {
  Phasor("convert model.pb 'мой модель 模型.pbtxt'");
  WriteScratch("قيم x.npy", ReadScratch("x.npy"));
  Phasor("run 'мой модель 模型.pbtxt' --input 'x=قيم x.npy' --output-dir '出 力'", 0,
         "export LC_ALL=C");
  EXPECT_EQ(Load("出 力/one.npy"), Tensor::Of<float>({1, 2}, {11, 21}));
}

TEST_F(CliTest, ANameCannotReorderItsLine) {
  SaveModel("turned.pb", {std::string("a\xe2\x80") + "\xae"});
  EXPECT_HAS(Phasor("show turned.pb"), R"(a\xe2\x80\xae: float32)");
}

TEST_F(CliTest, NamesStayText) {
  SaveModel("names.pb", {"\x1b[2J\n\"];\\&é\u009b"});
  for (const char* arguments : {"show names.pb --plan", "check names.pb --input x=x.npy",
                                "bench names.pb --input x=x.npy --seconds 0 --profile",
                                "run names.pb --input x=x.npy --output-dir names"}) {
    const std::string output = Phasor(arguments);
    for (const char* raw : {"\x1b", "\n\"]", "\u009b"}) EXPECT_LACKS(output, raw);
    EXPECT_HAS(output, "é");
  }
  EXPECT_HAS(Phasor("check names.pb --fetch absent", 1), R"(\x1b[2J\x0a"];\&é\xc2\x9b)");
  EXPECT_HAS(Phasor("show names.pb --dot"), R"("\\x1b[2J\\x0a\"];\\&amp;é\\xc2\\x9b\nAdd)");
  const std::string json =
      Phasor("bench names.pb --input x=x.npy --seconds 0 --profile --json --trace names.json");
  for (const std::string& text : {json, ReadScratch("names.json")}) {
    EXPECT_HAS(text, R"("\\x1b[2J\\x0a\"];\\&é\\xc2\\x9b")");
  }
}

}  // namespace
}  // namespace phasor
