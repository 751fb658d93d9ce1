// Packed weights take the place of the originals, and nobody can tell.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/graph/reclaimable_bytes.h"
#include "phasor/phasor.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/tests/runtime/fixture.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::testing {
namespace {

constexpr auto IsReclaimed = ReclaimableBytes::IsReclaimed;

// Of the whole pages in a tensor, those that are in memory.
int64_t ResidentPages(const Tensor& tensor) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = -reinterpret_cast<uintptr_t>(tensor.address()) % page;
  std::vector<unsigned char> flags((tensor.byte_size() - skipped) / page);
  char* start = static_cast<char*>(const_cast<void*>(tensor.address())) + skipped;
  EXPECT_EQ(mincore(start, flags.size() * page, flags.data()), 0);
  return std::count_if(flags.begin(), flags.end(), [](unsigned char flag) { return flag & 1; });
}

TEST(WeightsTest, EveryPackingUnpacksToTheSameBits) {
  using Layer = std::function<Output(const Scope&, const Output& x, const Output& w)>;
  const auto matmul = [](bool transposed) -> Layer {
    return [=](const Scope& s, const Output& x, const Output& w) -> Output {
      return ops::MatMul(s, x, w, ops::MatMul::TransposeB(transposed));
    };
  };
  const auto conv = [](const char* filter_format) -> Layer {
    return [=](const Scope& s, const Output& x, const Output& w) -> Output {
      return ops::Conv(s, x, w, std::nullopt,
                       ops::Conv::Attrs().FilterFormat(filter_format).Padding("SAME"));
    };
  };
  const Layer from_the_left = [](const Scope& s, const Output& x, const Output& w) -> Output {
    return ops::MatMul(s, w, x);
  };
  const struct {
    Dims input;
    Dims weights;
    Layer layer;
    DType dtype = DType::kFloat32;
    bool always_packed = true;
  } cases[] = {
      {{9, 1700}, {1700, 75}, matmul(false)},  // blocks of the depth, and a short panel
      {{9, 131}, {203, 131}, matmul(true)},
      {{2, 9001}, {9001, 3}, matmul(false)},  // along the depth
      {{3, 5, 70}, {3, 70, 90}, matmul(false)},
      {{5, 100}, {100, 99}, matmul(false), DType::kFloat64},
      {{5, 170}, {170, 99}, matmul(false), DType::kInt32},
      {{140, 1}, {150, 140}, from_the_left, DType::kFloat32, false},  // if the operands swap
      {{1, 6, 6, 20}, {5, 5, 20, 45}, conv("HWIO")},
      {{1, 6, 6, 20}, {45, 20, 5, 5}, conv("OIHW")},
      {{1, 6, 6, 130}, {140, 130, 1, 1}, conv("OIHW")},
      {{1, 6, 6, 60}, {90, 20, 4, 3}, conv("OIHW")},   // in groups
      {{1, 6, 6, 700}, {700, 1, 5, 5}, conv("OIHW")},  // sliding
      {{1, 6, 6, 350}, {350, 1, 7, 7}, conv("OIHW")},  // depthwise
  };
  ForEachInstructionSet([&] {
    for (const auto& [input_dims, weight_dims, layer, dtype, always_packed] : cases) {
      SCOPED_TRACE(DimsString(weight_dims));
      const Scope root = Scope::NewRootScope();
      const Tensor original = RandomTensor(dtype, weight_dims);
      const Tensor weights = original.Snapshot();
      const Tensor input = RandomTensor(dtype, input_dims, 1);
      const Output x = ops::Placeholder(root, dtype, input.shape());
      const Output y = layer(root, x, ops::Const(root, weights));
      const Tensors planned = Must(Session(root).Run({{x, input}}, {y}));
      EXPECT_TRUE(ResidentPages(weights) == 0 || !always_packed);
      EXPECT_EQ(weights, original);
      EXPECT_TRUE(Near(planned[0],
                       Must(Session(root, {.reference = true}).Run({{x, input}}, {y}))[0], 1e-5));
    }
  });
}

class LayerTest : public ::testing::Test {
 protected:
  static constexpr int64_t kSide = 160;

  static Tensor Rows(int64_t count) { return RandomTensor(DType::kFloat32, {count, kSide}, 1); }
  Tensor Fetch(const Session& session, const Output& output, int64_t rows = 8) const {
    return Must(session.Run({{x_, Rows(rows)}}, {output}))[0];
  }

  const Scope root_ = Scope::NewRootScope();
  const Tensor original_ = RandomTensor(DType::kFloat32, {kSide, kSide});
  const Tensor weights_ = original_.Snapshot();
  const Output x_ = ops::Placeholder(root_.WithOpName("x"), DType::kFloat32, {-1, kSide});
  const Output w_ = ops::Const(root_, weights_);
  const Output y_ = ops::MatMul(root_.WithOpName("y"), x_, w_);
  const Session session_{root_};
};

TEST_F(LayerTest, NewShapesAndNewSessionsDoNotUnpack) {
  const Tensor first = Fetch(Session(root_), y_);
  ASSERT_TRUE(IsReclaimed(weights_));
  // Unpacking would write over this, and packing again would drop its page.
  auto* middle =
      static_cast<volatile char*>(const_cast<void*>(weights_.address())) + weights_.byte_size() / 2;
  *middle = 77;
  for (const int64_t rows : {16, 100}) Fetch(session_, y_, rows);
  EXPECT_EQ(Fetch(session_, y_), first);
  EXPECT_EQ(*middle, 77);
  EXPECT_EQ(weights_, original_);
}

TEST_F(LayerTest, ALaterPlanMayReadTheWeightsInAnyWay) {
  const Tensor first = Fetch(session_, y_);
  const Output flipped = ops::MatMul(root_, x_, w_, ops::MatMul::TransposeB(true));
  const Output fresh = ops::MatMul(root_, x_, original_, ops::MatMul::TransposeB(true));
  EXPECT_EQ(Fetch(session_, flipped), Fetch(session_, fresh));
  EXPECT_TRUE(IsReclaimed(weights_));
  EXPECT_EQ(Fetch(session_, w_), original_);
  EXPECT_EQ(Fetch(session_, y_), first);
}

TEST_F(LayerTest, WeightsThatAnEarlierPlanReadsStay) {
  EXPECT_EQ(Fetch(session_, w_), original_);
  Fetch(session_, y_);
  EXPECT_EQ(Fetch(session_, w_), original_);
}

TEST_F(LayerTest, APointerToTheWeightsStaysGood) {
  const std::byte* bytes = weights_.Reshaped({kSide * kSide}).data();
  Fetch(session_, y_);
  EXPECT_EQ(std::memcmp(bytes, original_.data(), original_.byte_size()), 0);
}

TEST_F(LayerTest, APartDoesNotStandInForTheWhole) {
  Fetch(session_, ops::MatMul(root_, x_, ops::Slice(root_, w_, {0, 0}, {kSide, kSide - 1})));
  EXPECT_EQ(weights_, original_);
}

TEST_F(LayerTest, ALoopPacksWhatItCaptures) {
  const ops::Loop twice(root_, 2, {x_}, [&](const Scope& s, Output, const OutputList& last) {
    return ops::Trip{.carried = {ops::MatMul(s, last[0], w_)}};
  });
  const Tensor result = Fetch(session_, twice[0]);
  EXPECT_TRUE(IsReclaimed(weights_));
  EXPECT_TRUE(Near(result, Fetch(session_, ops::MatMul(root_, y_, original_))));
}

TEST_F(LayerTest, ThreadsPackAndReadAtOnce) {
  const Tensor expected = Fetch(session_, y_);
  for (int trial = 0; trial < 20; ++trial) {
    const Tensor weights = original_.Snapshot();
    const Output y = ops::MatMul(root_, x_, weights);
    const auto multiply = [&] { EXPECT_EQ(Fetch(Session(root_), y), expected); };
    const std::jthread threads[] = {std::jthread(multiply), std::jthread(multiply)};
    std::this_thread::sleep_for(std::chrono::microseconds(50 * trial));
    EXPECT_EQ(weights, original_);
  }
}

class LoadedLayerTest : public LayerTest {
 protected:
  static void WriteInPlace(const std::string& path, std::string_view bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  static Tensor WeightsOf(const Scope& model, std::string_view name) {
    return model.Find(name).value().node()->attributes.Get<Tensor>("value");
  }
  static Tensor Run(const Scope& model, const std::string& name) {
    return Must(Session(model).Run({{"x", Rows(8)}}, {name}))[0];
  }

  // y = x w, in which w is as yet empty.
  static onnx::wire::Model OnnxLayer() {
    onnx::wire::Model model;
    model.set_ir_version(10);
    model.add_opset_import()->set_version(21);
    onnx::wire::Graph& graph = *model.mutable_graph();
    graph.add_input()->set_name("x");
    graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(kOnnxFloat);
    graph.add_output()->set_name("y");
    onnx::wire::Node& node = *graph.add_node();
    node.set_op_type("MatMul");
    node.add_input("x");
    node.add_input("w");
    node.add_output("y");
    onnx::wire::Tensor& w = *graph.add_initializer();
    w.set_name("w");
    w.set_data_type(kOnnxFloat);
    w.add_dims(kSide);
    w.add_dims(kSide);
    return model;
  }

  // The same, with w at this place in `data_path_`.
  static onnx::wire::Model ExternalLayer(int offset) {
    onnx::wire::Model model = OnnxLayer();
    onnx::wire::Tensor& w = *model.mutable_graph()->mutable_initializer(0);
    w.set_data_location(1);
    w.add_external_data()->set_key("location");
    w.mutable_external_data(0)->set_value("layer.data");
    w.add_external_data()->set_key("offset");
    w.mutable_external_data(1)->set_value(std::to_string(offset));
    return model;
  }

  static constexpr int kOnnxFloat = 1;
  const std::string path_ = ::testing::TempDir() + "/layer";
  const std::string data_path_ = path_ + ".data";
  const std::string bytes_{reinterpret_cast<const char*>(original_.data()), original_.byte_size()};
};

TEST_F(LoadedLayerTest, IsHeldOnceAndStaysWholeWhenItsFileIsLost) {
  onnx::wire::Model raw = OnnxLayer();
  raw.mutable_graph()->mutable_initializer(0)->set_raw_data(bytes_);
  onnx::wire::Model listed = OnnxLayer();
  const absl::Span<const float> numbers = original_.values<float>();
  listed.mutable_graph()->mutable_initializer(0)->mutable_float_data()->Add(numbers.begin(),
                                                                            numbers.end());
  const std::string native = *SaveGraphToMemory(*LoadGraphFromMemory(raw.SerializeAsString()));
  for (const std::string& file : {raw.SerializeAsString(), listed.SerializeAsString(), native}) {
    WriteInPlace(path_, file);
    const Scope model = LoadGraph(path_).value();
    WriteInPlace(path_, "");
    EXPECT_EQ(Run(model, "y"), Fetch(session_, y_));
    EXPECT_EQ(ResidentPages(WeightsOf(model, "w")), 0);
    EXPECT_TRUE(*SaveGraphToMemory(model) == native);
  }
}

TEST_F(LoadedLayerTest, UnpacksIntoAMappedFileThatIsGone) {
  constexpr int64_t kSmallestMapped = 256 << 20;
  WriteInPlace(data_path_, bytes_);
  ASSERT_EQ(truncate(data_path_.c_str(), kSmallestMapped), 0);
  WriteInPlace(path_, ExternalLayer(0).SerializeAsString());
  const Scope model = LoadGraph(path_).value();
  ASSERT_EQ(unlink(data_path_.c_str()), 0);
  EXPECT_EQ(Run(model, "y"), Fetch(session_, y_));
  EXPECT_TRUE(IsReclaimed(WeightsOf(model, "w")));
  EXPECT_EQ(WeightsOf(model, "w"), original_);
}

TEST_F(LoadedLayerTest, TensorsMayOverlapInTheirFile) {
  WriteInPlace(data_path_, bytes_ + bytes_);
  for (const auto& [w_offset, v_offset] : {std::pair(0, 0), std::pair(0, 640), std::pair(640, 0)}) {
    onnx::wire::Model file = ExternalLayer(w_offset);
    onnx::wire::Tensor& v = *file.mutable_graph()->add_initializer();
    v = file.graph().initializer(0);
    v.set_name("v");
    v.mutable_external_data(1)->set_value(std::to_string(v_offset));
    WriteInPlace(path_, file.SerializeAsString());
    const Scope model = LoadGraph(path_).value();
    Run(model, "y");
    EXPECT_EQ(Run(model, "v"),
              Tensor::FromBytes(DType::kFloat32, {kSide, kSide},
                                (bytes_ + bytes_).data() + v_offset, bytes_.size()));
  }
}

}  // namespace
}  // namespace phasor::testing
