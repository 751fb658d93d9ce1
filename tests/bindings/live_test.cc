// Streams as an audio callback uses them.

#include <cmath>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/bindings/c_api.h"
#include "phasor/examples/denoise.h"
#include "phasor/examples/wav.h"
#include "phasor/phasor.h"
#include "phasor/tests/runtime/heap_watch.h"
#include "phasor/tests/support/shared_data.h"

namespace phasor::testing {
namespace {

int64_t HeapCallsAndLocks() { return heap_watch.calls + heap_watch.locks; }

TEST(LiveTest, DenoisesSpeechAsGtcrnsAuthorsDoWithNoAllocation) {
  PHASOR_REQUIRE_SHARED("data/gtcrn");
  constexpr int64_t kBlock = examples::kDenoiseBlock;
  const Tensor mix = examples::ReadSound(SharedPath("data/gtcrn/mix.wav")).value().samples;
  const Tensor wanted = examples::ReadSound(SharedPath("data/gtcrn/enh.wav")).value().samples;
  // The authors reflect the sound at both ends.
  std::vector<float> noisy(mix.values<float>().begin(), mix.values<float>().end());
  const std::vector<float> past(noisy.rend() - 1 - kBlock, noisy.rend() - 1);
  const std::vector<float> future(noisy.rbegin() + 1, noisy.rbegin() + 1 + kBlock);
  noisy.insert(noisy.end(), future.begin(), future.end());
  Stream stream = examples::DenoisingStream(LoadGraph(SharedPath("data/gtcrn/model.onnx")).value(),
                                            Tensor::Of<float>({kBlock}, past))
                      .value();
  EXPECT_EQ(stream.real_time(), absl::OkStatus());

  std::vector<float> clean(kBlock + wanted.num_elements());
  ASSERT_GE(noisy.size(), clean.size());
  const int64_t before = HeapCallsAndLocks();
  for (size_t start = 0; start + kBlock <= clean.size(); start += kBlock) {
    Tensor output = Tensor::Borrow(&clean[start], {kBlock});
    ASSERT_TRUE(stream.Step({Tensor::Borrow(&noisy[start], {kBlock})}, {&output, 1}).ok());
  }
  stream.Reset();
  EXPECT_EQ(HeapCallsAndLocks(), before);

  double signal = 0;
  double noise = 0;
  size_t delayed = kBlock;
  for (const double sample : wanted.values<float>()) {
    signal += sample * sample;
    noise += std::pow(clean[delayed++] - sample, 2);
  }
  const double decibels = 10 * std::log10(signal / noise);
  RecordProperty("snr_db", std::to_string(decibels));
  EXPECT_GE(decibels, 60);
}

// Sums its inputs, which have `dims`.
Scope Accumulator(const Dims& dims) {
  const Scope root = Scope::NewRootScope();
  ops::Add(root.WithOpName("y"), ops::Placeholder(root.WithOpName("x"), DType::kFloat32, dims),
           ops::Placeholder(root.WithOpName("sum"), DType::kFloat32, dims));
  return root;
}

TEST(LiveTest, AStepOfAHighRankAllocatesNothing) {
  const Dims dims(8, 2);
  Stream stream =
      Stream::Create(Session(Accumulator(dims)), {{"x", dims}}, {"y"}, {{"sum", "y"}}).value();
  const Tensor x = Tensor::Zeros(DType::kFloat32, dims).value();
  Tensor y = x.Clone();
  const int64_t before = HeapCallsAndLocks();
  for (int step = 0; step < 3; ++step) ASSERT_TRUE(stream.Step({&x, 1}, {&y, 1}).ok());
  EXPECT_EQ(HeapCallsAndLocks(), before);
}

TEST(LiveTest, AStepFromCAllocatesNothing) {
  const Dims dims(6, 1);  // the most axes for which the C API promises it
  const std::string bytes = SaveGraphToMemory(Accumulator(dims)).value();
  float values[] = {1, 0};
  const phasor_tensor x = {"x", PHASOR_FLOAT32, 6, dims.data(), &values[0]};
  const phasor_tensor y = {"y", PHASOR_FLOAT32, 6, dims.data(), &values[1]};
  const phasor_state state = {"sum", "y"};
  phasor_graph* graph = nullptr;
  phasor_session* session = nullptr;
  phasor_stream* stream = nullptr;
  ASSERT_EQ(phasor_graph_load_bytes(bytes.data(), bytes.size(), &graph), nullptr);
  ASSERT_EQ(phasor_session_new(graph, 1, 0, &session), nullptr);
  ASSERT_EQ(phasor_session_prepare(session, &x, 1, &y.name, 1, &state, 1, &stream), nullptr);
  const int64_t before = HeapCallsAndLocks();
  for (int step = 0; step < 3; ++step) ASSERT_EQ(phasor_stream_step(stream, &x, 1, &y, 1), nullptr);
  EXPECT_EQ(HeapCallsAndLocks(), before);
  EXPECT_EQ(values[1], 3);
  phasor_stream_free(stream);
  phasor_session_free(session);
  phasor_graph_free(graph);
}

}  // namespace
}  // namespace phasor::testing
