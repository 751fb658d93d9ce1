// What ONNX's node tests leave out: whole models, functions, external data, refusals, broken files.

#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "phasor/examples/denoise.h"
#include "phasor/examples/wav.h"
#include "phasor/phasor.h"
#include "phasor/proto/file_io.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/says.h"
#include "phasor/tests/support/shared_data.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::testing {
namespace {

namespace wire = onnx::wire;
using absl::StrCat;

constexpr int kFloat32 = 1;
constexpr int kInt64 = 7;
constexpr int kString = 8;
constexpr int kBool = 9;

std::vector<std::string> Words(std::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// "-" stands for an input that is left out.
template <typename GraphOrFunction>
wire::Node& Add(GraphOrFunction& graph, std::string_view outputs, std::string_view op,
                std::string_view inputs) {
  wire::Node& node = *graph.add_node();
  node.set_op_type(op);
  for (const std::string& name : Words(inputs)) node.add_input(name == "-" ? "" : name);
  for (const std::string& name : Words(outputs)) node.add_output(name);
  return node;
}

wire::Attribute& Attr(wire::Node& node, std::string_view name, int type) {
  wire::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}
wire::Attribute& FloatAttr(wire::Node& node, std::string_view name) { return Attr(node, name, 1); }
wire::Attribute& IntAttr(wire::Node& node, std::string_view name) { return Attr(node, name, 2); }
wire::Graph& GraphAttr(wire::Node& node, std::string_view name) {
  return *Attr(node, name, 5).mutable_g();
}

void Declare(wire::Graph& graph, std::string_view inputs, std::string_view outputs,
             int type = kFloat32) {
  for (const std::string& name : Words(inputs)) {
    graph.add_input()->set_name(name);
    graph.mutable_input()->rbegin()->mutable_type()->mutable_tensor_type()->set_elem_type(type);
  }
  for (const std::string& name : Words(outputs)) graph.add_output()->set_name(name);
}

class OnnxTest : public ::testing::Test {
 protected:
  OnnxTest() {
    model_.set_ir_version(10);
    model_.add_opset_import()->set_version(21);
    Declare(graph_, "x", "y");
  }

  absl::StatusOr<Scope> Load() const { return LoadGraphFromMemory(model_.SerializeAsString()); }
  Output Fetch(std::string_view name = "y") const { return Load().value().Find(name).value(); }

  wire::Function& AddFunction(std::string_view name) {
    wire::Function& function = *model_.add_functions();
    function.set_name(name);
    function.add_input("a");
    function.add_output("b");
    return function;
  }

  wire::Model model_;
  wire::Graph& graph_ = *model_.mutable_graph();
  const Feed x_ = {"x", Tensor::Of<float>({2}, {-1, 2})};
};

TEST_F(OnnxTest, SortsNodesAndKeepsTheNamesOfTensors) {
  IntAttr(Add(graph_, "y", "Concat", "b a"), "axis").set_i(0);
  Add(graph_, "a b", "Split", "Const:1");
  Add(graph_, "Const:1", "Neg", "x");
  EXPECT_TRUE(Near(Evaluate(Fetch(), {x_}), {-2, 1}));
  EXPECT_TRUE(Near(Evaluate(Fetch("b"), {x_}), {-2}));
  EXPECT_TRUE(Near(Evaluate(Fetch(), {{"Const:1", x_.value}}), {2, -1}));
}

TEST_F(OnnxTest, TheModelsNamesNeverMeetThoseOfSteps) {
  Add(graph_, "s", "Gather", "x i");  // whose axis becomes a Const
  Add(graph_, "Const", "Neg", "s");
  Add(graph_, "s/Const", "Neg", "Const");
  Add(graph_, "y", "Neg", "s/Const");
  Declare(graph_, "i", "", kInt64);
  EXPECT_TRUE(Near(Evaluate(Fetch("Const"), {x_, {"i", Tensor::Scalar<int64_t>(1)}}), -2));
}

TEST_F(OnnxTest, SoftmaxFollowsTheOpset) {
  Add(graph_, "y", "Softmax", "x");
  const Feed zeros = {"x", *Tensor::Zeros(DType::kFloat32, {1, 2, 3})};
  for (const auto& [opset, share] : {std::pair(11, 1.0 / 6), std::pair(13, 1.0 / 3)}) {
    model_.mutable_opset_import(0)->set_version(opset);
    const Tensor y = Evaluate(Fetch(), {zeros});
    EXPECT_TRUE(Near(y.Reshaped({6}), std::vector<double>(6, share)));
  }
  model_.mutable_opset_import(0)->set_version(99);
  EXPECT_TRUE(Fails(Fetch(), "opset 99 is not supported", {zeros}));
}

TEST_F(OnnxTest, ResizeOfOpset10RoundsUpWhereItShrinks) {
  model_.mutable_opset_import(0)->set_version(10);
  Declare(graph_, "scales", "");
  Add(graph_, "y", "Resize", "x scales");
  const Tensor y = Evaluate(Fetch(), {{"x", Tensor::Of<float>({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8})},
                                      {"scales", Tensor::Of<float>({2}, {1.5, 0.6})}});
  EXPECT_TRUE(Near(y, {{1, 3}, {1, 3}, {5, 7}}));
}

TEST_F(OnnxTest, ListsEveryRefusalAtOnceAndRunsTheRest) {
  Declare(graph_, "text", "", kString);
  Add(graph_, "odd", "Frobnicate", "x").set_name("n1");
  wire::Node& relu = Add(graph_, "r", "Relu", "odd");
  IntAttr(relu, "leak");
  IntAttr(relu, "other");
  IntAttr(Add(graph_, "tiny", "Cast", "x"), "to").set_i(17);
  Add(graph_, "like", "CastLike", "x tiny");
  Add(graph_, "after", "Neg", "odd");
  Add(graph_, "y", "Abs", "x");
  const std::vector<std::string> expected = {
      "'text': an input: the type string is not supported",
      "'odd': Frobnicate 'n1': the op is not supported",
      "'r': Relu: the attribute 'leak' is not supported; the attribute 'other' is not supported",
      "'tiny': Cast: the type float8e4m3fn is not supported"};
  EXPECT_EQ(ops::ListUnsupported(*Load()), expected);
  for (const std::string& line : expected) EXPECT_TRUE(Fails(Fetch("after"), line, {x_}));
  EXPECT_TRUE(Fails(Fetch("like"), "float8", {x_}));
  EXPECT_TRUE(Near(Evaluate(Fetch(), {x_}), {1, 2}));
  EXPECT_TRUE(Near(Evaluate(Fetch("after"), {{"odd", x_.value}}), {1, -2}));
}

TEST_F(OnnxTest, ExpandsFunctionsWithTheirAttributes) {
  wire::Function& leak = AddFunction("Leak");
  wire::Attribute& standard = *leak.add_attribute_with_default();
  standard.set_name("slope");
  standard.set_type(1);
  standard.set_f(0.5);
  FloatAttr(Add(leak, "b", "LeakyRelu", "a"), "alpha").set_ref_attr_name("slope");
  wire::Function& twice = AddFunction("Twice");
  twice.add_attribute("second");
  Add(twice, "c", "Leak", "a");
  FloatAttr(Add(twice, "b", "Leak", "c"), "slope").set_ref_attr_name("second");
  FloatAttr(Add(graph_, "y", "Twice", "x"), "second").set_f(10);
  Add(graph_, "z", "Twice", "x");
  EXPECT_TRUE(Near(Evaluate(Fetch(), {x_}), {-5, 2}));
  EXPECT_TRUE(Near(Evaluate(Fetch("z"), {x_}), {-0.25, 2.0}));
}

TEST_F(OnnxTest, RefusesFunctionsWithoutEnd) {
  Add(AddFunction("F"), "b", "F", "a");
  Add(graph_, "y", "F", "x");
  EXPECT_TRUE(Says(Load(), "nested past the limit"));

  model_.clear_functions();
  for (std::string name = "F"; name.size() < 50; name += "F") {
    wire::Function& function = AddFunction(name);
    Add(function, "c", name + "F", "a");
    Add(function, "b", name + "F", "c");
  }
  EXPECT_TRUE(Says(Load(), "too many nodes"));
}

TEST_F(OnnxTest, RefusesFunctionsThatRepeatALongListOrName) {
  for (const bool by_name : {false, true}) {
    model_.clear_functions();
    wire::Node& node = Add(AddFunction("F"), "b", "Frobnicate", "a");
    if (by_name) node.set_op_type(std::string(1 << 20, 'x'));
    if (!by_name) Attr(node, "list", 7).mutable_ints()->Resize(1 << 19, 1);
    for (int i = graph_.node_size(); i < 1000; ++i) Add(graph_, StrCat("y", i), "F", "x");
    EXPECT_TRUE(Says(Load(), "too many nodes"));
  }
}

TEST_F(OnnxTest, BodiesSeeOuterValuesAlsoAfterASave) {
  Declare(graph_, "trips", "", kInt64);
  Declare(graph_, "grow", "", kBool);
  wire::Graph& body = GraphAttr(Add(graph_, "y", "Loop", "trips - x"), "body");
  Declare(body, "i go last", "go next");
  wire::Node& choice = Add(body, "next", "If", "grow");
  wire::Graph& yes = GraphAttr(choice, "then_branch");
  Declare(yes, "", "longer");
  IntAttr(Add(yes, "longer", "Concat", "last x"), "axis");
  wire::Graph& no = GraphAttr(choice, "else_branch");
  Declare(no, "", "sum");
  Add(no, "sum", "Add", "last x");

  for (const GraphFormat format : {GraphFormat::kBinary, GraphFormat::kText}) {
    const Output y = LoadGraphFromMemory(*SaveGraphToMemory(*Load(), format)).value().outputs()[0];
    const Feed trips = {"trips", Tensor::Scalar<int64_t>(2)};
    EXPECT_TRUE(Near(Evaluate(y, {x_, trips, {"grow", Tensor::Scalar(false)}}), {-3, 6}));
    EXPECT_TRUE(
        Near(Evaluate(y, {x_, trips, {"grow", Tensor::Scalar(true)}}), {-1, 2, -1, 2, -1, 2}));
  }
}

TEST_F(OnnxTest, ReadsExternalDataInsideTheModelsFolderOnly) {
  std::string outer = ::testing::TempDir() + "/XXXXXX";
  outer = std::string(mkdtemp(outer.data())) + "/";
  const std::string folder = outer + "model/";
  mkdir(folder.c_str(), 0700);
  const float weights[] = {10, 20};
  const std::string data = "odd" + std::string(reinterpret_cast<const char*>(weights), 8);
  ASSERT_TRUE(proto::ReplaceFile(folder + "w.bin", {data}).ok());
  ASSERT_TRUE(proto::ReplaceFile(outer + "w.bin", {data}).ok());
  ASSERT_EQ(symlink("../w.bin", (folder + "link.bin").c_str()), 0);

  wire::Tensor& w = *graph_.add_initializer();
  w.set_name("w");
  w.set_data_type(kFloat32);
  w.add_dims(2);
  w.set_data_location(1);
  w.add_external_data()->set_key("location");
  w.add_external_data()->set_key("offset");
  Add(graph_, "y", "Mul", "x w");
  const auto load = [&](const std::string& location, const char* offset) {
    w.mutable_external_data(0)->set_value(location);
    w.mutable_external_data(1)->set_value(offset);
    EXPECT_TRUE(proto::ReplaceFile(folder + "m.onnx", {model_.SerializeAsString()}).ok());
    return LoadGraph(folder + "m.onnx");
  };
  EXPECT_TRUE(Near(Evaluate(load("w.bin", "3").value().outputs()[0], {x_}), {-10, 40}));
  EXPECT_TRUE(Says(Load(), "load it from its path"));
  EXPECT_TRUE(Says(load("w.bin", "4"), "truncated"));
  EXPECT_TRUE(Says(load("w.bin", "-1"), "not a size"));
  EXPECT_TRUE(Says(load("none.bin", "3"), "'none.bin': cannot open"));
  for (const std::string& outside :
       {std::string("../w.bin"), outer + "w.bin", std::string("link.bin")}) {
    EXPECT_TRUE(Says(load(outside, "3"), "must lie in the model's folder"));
  }
}

TEST_F(OnnxTest, NamesTheFaultOfABrokenModel) {
  Add(graph_, "y", "Neg", "z");
  EXPECT_TRUE(Says(Load(), "no value named 'z'"));
  wire::Node& node = Add(graph_, "z", "Neg", "y");
  EXPECT_TRUE(Says(Load(), "cycle"));
  node.set_input(0, "x");
  const std::string whole = model_.SerializeAsString();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(Says(LoadGraphFromMemory(whole.substr(0, size)), "truncated")) << size;
  }
  wire::Tensor& huge = *graph_.add_initializer();
  huge.set_name("huge");
  huge.set_data_type(kFloat32);
  huge.add_dims(int64_t{1} << 40);
  EXPECT_TRUE(Says(Load(), "'huge': a tensor of float32[1099511627776] needs"));
  graph_.clear_initializer();
  Add(graph_, "z", "Abs", "x");
  EXPECT_TRUE(Says(Load(), "two values are named 'z'"));
}

TEST_F(OnnxTest, ReadsAFileOfManyPiecesAndRefusesOneThatIsCut) {
  constexpr int64_t kRows = 50'001;
  std::vector<float> weights(kRows * 2);
  std::iota(weights.begin(), weights.end(), 0.0F);
  wire::Tensor& w = *graph_.add_initializer();
  w.set_name("w");
  w.set_data_type(kFloat32);
  w.add_dims(kRows);
  w.add_dims(2);
  w.set_raw_data(weights.data(), weights.size() * sizeof(float));
  Add(graph_, "y", "Mul", "x w");
  const std::string whole = model_.SerializeAsString();
  const std::string path = ::testing::TempDir() + "pieces.onnx";
  const auto load = [&](size_t size) {
    EXPECT_TRUE(proto::ReplaceFile(path, {std::string_view(whole).substr(0, size)}).ok());
    return LoadGraph(path);
  };
  EXPECT_TRUE(Near(Evaluate(load(whole.size()).value().outputs()[0], {x_}),
                   Evaluate(Load().value().outputs()[0], {x_})));
  for (const size_t size : {size_t{1}, size_t{128} << 10, whole.size() / 2, whole.size() - 1}) {
    EXPECT_TRUE(Says(load(size), "truncated")) << size;
  }
}

TEST(OnnxModelTest, MatchesOnnxRuntime) {
  for (const char* folder : {"data/gtcrn", "data/silero_vad"}) {
    PHASOR_REQUIRE_SHARED(folder);
    const std::string path = SharedPath(folder);
    const Scope imported = LoadGraph(path + "/model.onnx").value();
    for (const Scope& graph :
         {imported, LoadGraphFromMemory(*SaveGraphToMemory(imported)).value()}) {
      std::vector<Feed> feeds;
      for (const Output& input : graph.inputs()) {
        feeds.push_back({input, ReadNpy(StrCat(path, "/inputs/", input.name(), ".npy")).value()});
      }
      const OutputList outputs = graph.outputs();
      const std::vector<Tensor> results = Session(graph).Run(feeds, outputs).value();
      ASSERT_GE(results.size(), 2);
      for (size_t i = 0; i < results.size(); ++i) {
        const std::string expected = StrCat(path, "/expected/", outputs[i].name(), ".npy");
        EXPECT_TRUE(Near(results[i], ReadNpy(expected).value(), 1e-4)) << expected;
      }
    }
  }
}

TEST(OnnxModelTest, DenoisesSpeechAsGtcrnsAuthorsDo) {
  PHASOR_REQUIRE_SHARED("data/gtcrn");
  const Tensor noisy = examples::ReadSound(SharedPath("data/gtcrn/mix.wav")).value().samples;
  const Tensor expected = examples::ReadSound(SharedPath("data/gtcrn/enh.wav")).value().samples;
  const Scope root = Scope::NewRootScope();
  auto samples = ops::Placeholder(root, DType::kFloat32, {-1});
  const Output speech =
      examples::Denoise(root, LoadGraph(SharedPath("data/gtcrn/model.onnx")).value(), samples);
  const Tensor clean =
      Session(root).Run({{samples, noisy.Reshaped({noisy.num_elements()})}}, {speech}).value()[0];
  ASSERT_EQ(clean.num_elements(), noisy.num_elements());
  ASSERT_LE(expected.num_elements(), clean.num_elements());  // which stops at the last whole hop
  double signal = 0;
  double noise = 0;
  for (int64_t i = 0; i < expected.num_elements(); ++i) {
    signal += static_cast<double>(std::norm(expected.at(i)));
    noise += static_cast<double>(std::norm(clean.at(i) - expected.at(i)));
  }
  const double decibels = 10 * std::log10(signal / noise);
  RecordProperty("snr_db", StrCat(decibels));
  EXPECT_GE(decibels, 60);
}

}  // namespace
}  // namespace phasor::testing
