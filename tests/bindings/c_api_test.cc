#include "phasor/bindings/c_api.h"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"

namespace phasor {
namespace {

constexpr int64_t kTwo[] = {2};

std::string Message(phasor_error* error) {
  std::string message = phasor_error_message(error);
  phasor_error_free(error);
  return message;
}

void ExpectRefusal(phasor_error* error, const std::string& cause) {
  EXPECT_NE(phasor_error_code(error), 0) << cause;
  const std::string message = Message(error);
  EXPECT_NE(message.find(cause), std::string::npos) << message;
}

// The model adds x to a running sum, and gives the distinct values of `any`.
class CApiTest : public testing::Test {
 protected:
  void SetUp() override {
    const Scope root = Scope::NewRootScope();
    auto x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {2});
    auto sum = ops::Placeholder(root.WithOpName("sum"), DType::kFloat32, {2});
    auto any = ops::Placeholder(root.WithOpName("any"), DType::kInt32, {-1});
    auto y = ops::Add(root.WithOpName("y"), sum, x);
    auto distinct = ops::Unique(root.WithOpName("distinct"), any);
    ASSERT_EQ(SaveGraph(root, path_, {y, distinct}), absl::OkStatus());
    ASSERT_EQ(Message(phasor_graph_load(path_.c_str(), &graph_)), "");
    ASSERT_EQ(Message(phasor_session_new(graph_, 1, 0, &session_)), "");
  }

  void TearDown() override {
    phasor_graph_free(graph_);
    phasor_session_free(session_);
    phasor_stream_free(stream_);
  }

  phasor_error* Prepare(const phasor_tensor* initial = nullptr) {
    const phasor_state state = {"sum", "y", initial};
    return phasor_session_prepare(session_, &x_, 1, &y_.name, 1, &state, 1, &stream_);
  }

  std::vector<float> Step(phasor_stream* stream) {
    EXPECT_EQ(Message(phasor_stream_step(stream, &x_, 1, &y_, 1)), "");
    return {out_[0], out_[1]};
  }

  const std::string path_ = testing::TempDir() + "sum.pb";
  float in_[2] = {1, 2};
  float out_[2] = {};
  const phasor_tensor x_ = {"x", PHASOR_FLOAT32, 1, kTwo, in_};
  const phasor_tensor y_ = {"y", PHASOR_FLOAT32, 1, kTwo, out_};
  phasor_graph* graph_ = nullptr;
  phasor_session* session_ = nullptr;
  phasor_stream* stream_ = nullptr;
};

TEST_F(CApiTest, ListsInputsAndOutputs) {
  size_t count = 0;
  const phasor_tensor* inputs = phasor_graph_inputs(graph_, &count);
  ASSERT_EQ(count, 3);
  EXPECT_EQ(phasor_tensor_bytes(&inputs[0]), 8);
  EXPECT_STREQ(inputs[2].name, "any");
  EXPECT_EQ(inputs[2].dtype, PHASOR_INT32);
  EXPECT_EQ(inputs[2].dims[0], -1);
  EXPECT_EQ(phasor_tensor_bytes(&inputs[2]), -1);
  EXPECT_STREQ(phasor_graph_outputs(graph_, &count)[1].name, "distinct");
  EXPECT_EQ(count, 2);
}

TEST_F(CApiTest, RunsWhereValuesDecideAShape) {
  int32_t values[] = {7, 7, 9};
  const int64_t size = 3;
  const phasor_tensor feed = {"any", PHASOR_INT32, 1, &size, values};
  const char* fetch = "distinct";
  phasor_results* results = nullptr;
  ASSERT_EQ(Message(phasor_session_run(session_, &feed, 1, &fetch, 1, &results)), "");
  const phasor_tensor distinct = phasor_results_tensors(results, nullptr)[0];
  ASSERT_EQ(distinct.dims[0], 2);
  EXPECT_EQ(static_cast<int32_t*>(distinct.data)[1], 9);
  phasor_results_free(results);

  ASSERT_EQ(Message(phasor_session_prepare(session_, &feed, 1, &fetch, 1, nullptr, 0, &stream_)),
            "");
  ExpectRefusal(phasor_stream_real_time(stream_), "not real-time");
}

TEST_F(CApiTest, StreamsOutliveTheirSessionAndGraph) {
  ASSERT_EQ(Message(Prepare(&x_)), "");
  phasor_graph_free(std::exchange(graph_, nullptr));
  phasor_session_free(std::exchange(session_, nullptr));
  EXPECT_EQ(Message(phasor_stream_real_time(stream_)), "");
  EXPECT_EQ(Step(stream_), (std::vector<float>{2, 4}));
  phasor_stream* other = nullptr;
  ASSERT_EQ(Message(phasor_stream_new_like(stream_, &other)), "");
  EXPECT_EQ(Step(other), (std::vector<float>{2, 4}));
  phasor_stream_free(other);
  EXPECT_EQ(Step(stream_), (std::vector<float>{3, 6}));
  phasor_stream_reset(stream_);
  EXPECT_EQ(Step(stream_), (std::vector<float>{2, 4}));
}

TEST_F(CApiTest, RefusesBadArgumentsAndGoesOn) {
  phasor_graph* graph = graph_;
  phasor_error* missing = phasor_graph_load((path_ + ".gone").c_str(), &graph);
  EXPECT_EQ(phasor_error_code(missing), PHASOR_NOT_FOUND);
  ExpectRefusal(missing, "sum.pb.gone");
  EXPECT_EQ(graph, nullptr);
  ExpectRefusal(phasor_graph_load_bytes("junk", 4, &graph), "");
  ExpectRefusal(phasor_graph_load(nullptr, &graph), "path is NULL");
  ExpectRefusal(phasor_graph_load("", nullptr), "is NULL");
  phasor_session* session = nullptr;
  ExpectRefusal(phasor_session_new(graph_, 1, 4, &session), "flags");
  const uint32_t flags = PHASOR_FLUSH_SUBNORMALS | PHASOR_BFLOAT16_PRODUCTS;
  EXPECT_EQ(Message(phasor_session_new(graph_, 1, flags, &session)), "");
  phasor_session_free(session);

  ASSERT_EQ(Message(Prepare()), "");
  const int64_t negative = -2;
  const std::pair<phasor_tensor, std::string> cases[] = {
      {{"x", PHASOR_INT32, 1, kTwo, in_}, "must be float32[2]"},
      {{"x", 99, 1, kTwo, in_}, "unknown dtype 99"},
      {{"x", PHASOR_FLOAT32, -1, kTwo, in_}, "rank"},
      {{"x", PHASOR_FLOAT32, 1, nullptr, in_}, "dims is NULL"},
      {{"x", PHASOR_FLOAT32, 1, &negative, in_}, "-2"},
      {{"x", PHASOR_FLOAT32, 1, kTwo, nullptr}, "null pointer"},
      {{"sum", PHASOR_FLOAT32, 1, kTwo, in_}, "prepared with 'x'"},
  };
  for (const auto& [input, cause] : cases) {
    ExpectRefusal(phasor_stream_step(stream_, &input, 1, &y_, 1), cause);
  }
  ExpectRefusal(phasor_stream_step(stream_, &x_, 1, nullptr, 0), "1 outputs");
  ExpectRefusal(phasor_stream_step(nullptr, &x_, 1, &y_, 1), "stream is NULL");
  EXPECT_EQ(Step(stream_), (std::vector<float>{1, 2}));
}

TEST_F(CApiTest, TheExampleFiltersItsInput) {
  const auto bytes = [](const std::vector<float>& values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  std::ofstream(path_ + ".in", std::ios::binary) << bytes({1, 2, 3, 4, 5});
  const char* command = R"(cd "$TEST_TMPDIR" && "$OLDPWD/examples/filter" sum.pb x y sum y \
                           <sum.pb.in >sum.pb.out)";
  ASSERT_EQ(std::system(command), 0);  // NOLINT(bugprone-command-processor): a fixed command
  std::ifstream out(path_ + ".out", std::ios::binary);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(out), {}), bytes({1, 2, 4, 6, 9, 6}));
}

}  // namespace
}  // namespace phasor
