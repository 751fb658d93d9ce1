// `./dev check-tensorflow` holds each op to TensorFlow itself. These tests need no download.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/shared_data.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::testing {
namespace {

using absl::StrCat;

// The fields of a node. `inputs` are separated by spaces.
std::string Fields(std::string_view name, std::string_view op, std::string_view inputs,
                   std::string_view attributes) {
  std::string text = StrCat("{ name: '", name, "' op: '", op, "' ", attributes);
  for (const std::string_view input : absl::StrSplit(inputs, ' ', absl::SkipEmpty())) {
    absl::StrAppend(&text, " input: '", input, "'");
  }
  return text + " }\n";
}

std::string Node(std::string_view name, std::string_view op, std::string_view inputs = "",
                 std::string_view attributes = "") {
  return "node " + Fields(name, op, inputs, attributes);
}

std::string Attr(std::string_view key, std::string_view value) {
  return StrCat("attr { key: '", key, "' value { ", value, " } } ");
}

std::string Constant(std::string_view name, std::string_view type, std::string_view tensor,
                     std::string_view controls = "") {
  return Node(name, "Const", controls,
              Attr("dtype", StrCat("type: ", type)) +
                  Attr("value", StrCat("tensor { dtype: ", type, " ", tensor, " }")));
}

std::string Shape(int64_t size) { return StrCat("tensor_shape { dim { size: ", size, " } } "); }

std::string Placeholder(std::string_view name, std::string_view type = "DT_FLOAT") {
  return Node(name, "Placeholder", "", Attr("dtype", StrCat("type: ", type)));
}

// A function from x to the result of one node, which is named y.
std::string Function(std::string_view name, std::string_view op, std::string_view inputs,
                     std::string_view attributes = "") {
  return StrCat("library { function { signature { name: '", name,
                "' input_arg { name: 'x' } output_arg { name: 'out' } } node_def ",
                Fields("y", op, inputs, attributes), " ret { key: 'out' value: 'y:z:0' } } }");
}

Scope Import(std::string_view text) {
  absl::StatusOr<Scope> graph = LoadGraphFromMemory(text);
  EXPECT_TRUE(graph.ok()) << graph.status();
  return graph.value_or(Scope::NewRootScope());
}

Output Named(const Scope& graph, std::string_view name) {
  return graph.Find(name).value_or(Output());
}

std::string ErrorOf(std::string_view text) {
  return std::string(LoadGraphFromMemory(text).status().message());
}

TEST(TensorFlowTest, ReadsEveryFormOfConstant) {
  const Scope graph = Import(
      Constant("raw", "DT_INT16", Shape(2) + R"(tensor_content: '\001\000\377\377')") +
      Constant("tail", "DT_INT8", Shape(4) + "int_val: [5, -2]") +
      Constant("zeros", "DT_DOUBLE", Shape(2)) + Constant("half", "DT_HALF", "half_val: 15872") +
      Constant("pair", "DT_COMPLEX64", "scomplex_val: [1, 2]") +
      Constant("huge", "DT_FLOAT", Shape(kMaxElements / 4) + "float_val: 3"));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "raw")), {1, -1}));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "tail")), {5, -2, -2, -2}));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "zeros")), {0, 0}));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "half")), 1.5));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "pair")), std::complex<float>(1, 2)));
  EXPECT_EQ(Named(graph, "huge").shape(), TensorShape({kMaxElements / 4}));
}

// TensorFlow itself runs this op only on GPUs.
TEST(TensorFlowTest, ImportsConjAndIfftnd) {
  const Scope graph =
      Import(Node("y", "IFFTND", "conj length axes", Attr("Tcomplex", "type: DT_COMPLEX64")) +
             Node("conj", "Conj", "x:0") + Placeholder("x", "DT_COMPLEX64") +
             Constant("length", "DT_INT32", Shape(1) + "int_val: 2") +
             Constant("axes", "DT_INT32", Shape(1) + "int_val: -1"));
  using C = std::complex<float>;
  ASSERT_EQ(graph.outputs(), OutputList{Named(graph, "y")});
  EXPECT_TRUE(Near(Evaluate(graph.outputs()[0], {{"x", Tensor::Of<C>({3}, {C(1, 2), 2, 3})}}),
                   {C(1.5, -1), C(-0.5, -1)}));
}

TEST(TensorFlowTest, NamesSurviveTheOpsThatATranslationAdds) {
  const Scope graph =
      Import(Placeholder("x") + Node("loss", "L2Loss", "x") + Node("loss/Sum", "Neg", "x") +
             Constant("Const", "DT_FLOAT", "float_val: 9") + Node("u", "Unique", "x"));
  const Feed x = {"x", Tensor::Of<float>({3}, {2, 4, 2})};
  EXPECT_TRUE(Near(Evaluate(Named(graph, "loss"), {x}), 12));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "loss/Sum"), {x}), {-2, -4, -2}));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "Const")), 9));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "u:1"), {x}), {0, 1, 0}));
}

TEST(TensorFlowTest, ListsAllThatIsUnsupportedAndRunsTheRest) {
  const Scope graph = Import(
      Placeholder("x") + Placeholder("text", "DT_STRING") + Node("qr", "Qr", "x") +
      Node("odd", "Relu", "x", Attr("slope", "f: 1") + Attr("_class", "list { s: 'loc:@x' }")) +
      Node("wrong", "Invert", "x") + Node("after", "Neg", "qr:1") + Node("fine", "Neg", "x"));
  const std::vector<std::string> lines = ops::ListUnsupported(graph);
  ASSERT_EQ(lines.size(), 4) << absl::StrJoin(lines, "\n");
  EXPECT_EQ(lines[0], "'text': Placeholder: the type DT_STRING is not supported");
  EXPECT_EQ(lines[1], "'qr': Qr: the op is not supported");
  EXPECT_EQ(lines[2], "'odd': Relu: the attribute 'slope' is not supported");
  EXPECT_TRUE(lines[3].starts_with("'wrong': Invert: ")) << lines[3];
  const Tensor two = Tensor::Scalar(2.0F);
  EXPECT_TRUE(Near(Evaluate(Named(graph, "fine"), {{"x", two}}), -2));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "after"), {{"qr:1", two}}), -2));
  EXPECT_TRUE(Fails(Named(graph, "after"), "'slope'", {{"x", two}}));
}

TEST(TensorFlowTest, AssertionsRunThroughNoOps) {
  const Scope graph =
      Import(Placeholder("ok", "DT_BOOL") + Constant("why", "DT_STRING", "string_val: 'too low'") +
             Node("check", "Assert", "ok why") + Node("all", "NoOp", "^check") +
             Node("y", "Identity", "ok ^all"));
  EXPECT_TRUE(ops::ListUnsupported(graph).empty());
  EXPECT_TRUE(Near(Evaluate(Named(graph, "y"), {{"ok", Tensor::Scalar(true)}}), true));
  EXPECT_TRUE(Fails(Named(graph, "y"), "too low", {{"ok", Tensor::Scalar(false)}}));
}

TEST(TensorFlowTest, SwitchAndMergeBecomeAnIf) {
  const Scope graph = Import(Placeholder("x") + Placeholder("p", "DT_BOOL") +
                             Node("fork", "Switch", "x p") + Node("yes", "Neg", "fork:1") +
                             Node("no", "Square", "fork") + Node("y", "Merge", "yes no"));
  for (const bool p : {false, true}) {
    EXPECT_TRUE(
        Near(Evaluate(Named(graph, "y"), {{"x", Tensor::Scalar(3.0F)}, {"p", Tensor::Scalar(p)}}),
             p ? -3 : 9));
  }
}

TEST(TensorFlowTest, FramesBecomeALoopAndListsItsStacks) {
  const std::string frame = Attr("frame_name", "s: 'loop'");
  const auto variable = [&](const std::string& name, const std::string& first,
                            const std::string& next) {
    return Node(name + "/enter", "Enter", first, frame) +
           Node(name + "/merge", "Merge", StrCat(name, "/enter ", name, "/next")) +
           Node(name, "Switch", name + "/merge go_on") +
           Node(name + "/next", "NextIteration", next) + Node(name + "/exit", "Exit", name);
  };
  const std::string nodes =
      Placeholder("n", "DT_INT32") + Constant("zero", "DT_INT32", "") +
      Node("limit", "Enter", "n", frame) + Node("blank", "TensorListReserve", "zero n") +
      variable("i", "zero", "successor") + variable("list", "blank", "written") +
      Node("less", "Less", "i/merge limit") + Node("go_on", "LoopCond", "less") +
      Node("now", "Identity", "i:1") + Constant("one", "DT_INT32", "int_val: 1", "^now") +
      Node("square", "Square", "now") + Node("written", "TensorListSetItem", "list:1 now square") +
      Node("y", "TensorListStack", "list/exit zero");
  const Scope graph = Import(nodes + Node("successor", "AddV2", "now one"));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "y"), {{"n", Tensor::Scalar(4)}}), {0, 1, 4, 9}));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "i/exit"), {{"n", Tensor::Scalar(0)}}), 0));

  const Scope reading = Import(
      nodes +
      Node("first", "TensorListGetItem", "written now", Attr("element_dtype", "type: DT_INT32")) +
      Node("successor", "AddV2", "first one"));
  EXPECT_TRUE(
      Fails(Named(reading, "y"), "reads a list within the loop", {{"n", Tensor::Scalar(4)}}));
}

TEST(TensorFlowTest, FunctionsAreInlined) {
  const Scope graph =
      Import(Placeholder("x") + Node("y", "PartitionedCall", "x", Attr("f", "func { name: 'f' }")) +
             Function("f", "Mul", "x x"));
  EXPECT_TRUE(Near(Evaluate(Named(graph, "y"), {{"x", Tensor::Scalar(3.0F)}}), 9));
}

TEST(TensorFlowTest, RefusesAFunctionThatRepeatsALongText) {
  std::string text = Placeholder("x") + Function("f", std::string(1 << 20, 'x'), "x");
  for (int i = 0; i < 1000; ++i) {
    text += Node(StrCat("y", i), "PartitionedCall", "x", Attr("f", "func { name: 'f' }"));
  }
  EXPECT_NE(ErrorOf(text).find("too many nodes"), std::string::npos) << ErrorOf(text);
}

TEST(TensorFlowTest, SkipsTheFieldsThatItDoesNotRead) {
  const absl::StatusOr<Scope> graph = LoadGraphFromMemory(R"(
      node {
        name: "x" op: "Placeholder" device: "/cpu:0"
        attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "_class" value { list { s: ["loc:@x", "loc:@y"] } } }
        attr { key: "_output_shapes" value { list { shape { dim { size: -1 name: "n" } } } } }
        experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR } }
      }
      versions { producer: 27 min_consumer: 12 })");
  EXPECT_TRUE(graph.ok()) << graph.status();
}

TEST(TensorFlowTest, DamagedGraphsAreRefusedByName) {
  const std::string call = Attr("f", "func { name: 'f' }");
  const std::pair<std::string, std::string_view> cases[] = {
      {Node("a", "Neg", "b"), "no value named 'b'"},
      {Node("a", "Neg", "b") + Node("b", "Neg", "a"), "part of a cycle"},
      {Placeholder("a") + Placeholder("a"), "two nodes are named 'a'"},
      {Constant("a", "DT_FLOAT", Shape(2) + "tensor_content: 'abc'"), "needs 8 bytes"},
      {Constant("a", "DT_FLOAT", Shape(1) + "float_val: [1, 2]"), "needs 4 bytes"},
      {Constant("a", "DT_FLOAT", "float_vals: 1"), "no field named \"float_vals\""},
      {Constant("a", "DT_FLOAT", "int_val: 1"), "list of another type than float32"},
      {Placeholder("a").substr(0, 30), "truncated"},
      {Placeholder("x") + Node("a", "PartitionedCall", "x", call) +
           Function("f", "PartitionedCall", "x", call),
       "nest past the limit"},
      {Node("a", "PartitionedCall", "", call) +
           "library { function { signature { name: 'f' output_arg { name: 'never_set' } } } }",
       "a result has no name"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_NE(ErrorOf(text).find(words), std::string::npos) << ErrorOf(text);
  }
}

TEST(TensorFlowTest, PublicModelsMatchTensorFlowAlsoAfterASaveAndALoad) {
  constexpr struct {
    const char* folder;
    const char* input;
    const char* output;
  } kModels[] = {{"data/espcn", "IteratorGetNext", "NCHW_output"},
                 {"data/fsrcnn", "IteratorGetNext", "NCHW_output"},
                 {"data/keyword_spotting", "Mfcc", "labels_softmax"}};
  for (const auto& [folder, input, output] : kModels) {
    PHASOR_REQUIRE_SHARED(folder);
    const std::string path = SharedPath(folder);
    const absl::StatusOr<Tensor> x = ReadNpy(StrCat(path, "/inputs/", input, ".npy"));
    const absl::StatusOr<Tensor> y = ReadNpy(StrCat(path, "/expected/", output, ".npy"));
    const absl::StatusOr<Scope> imported = LoadGraph(path + "/model.pb");
    ASSERT_TRUE(x.ok() && y.ok() && imported.ok()) << imported.status();
    for (const Scope& graph : {*imported, Import(SaveGraphToMemory(*imported).value_or(""))}) {
      const auto results = Session(graph).Run({{input, *x}}, {output});
      ASSERT_TRUE(results.ok()) << results.status();
      EXPECT_TRUE(Near(results->front(), *y, 1e-4)) << folder;
    }
  }
}

}  // namespace
}  // namespace phasor::testing
