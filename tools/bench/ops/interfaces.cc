// Times one transform through C++, its eager form and C, and prints the least seconds as JSON.
//
//   interfaces NAME MODEL X.npy ANSWER.npy THREADS

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "phasor/bindings/c_api.h"
#include "phasor/phasor.h"
#include "phasor/tools/difference.h"
#include "phasor/tools/npy/npy.h"

namespace phasor {
namespace {

constexpr double kTolerance = 1e-4;
constexpr int kRounds = 10;
// A sample covers about this many elements, to drown the cost of reading the clock.
constexpr int64_t kSampleElements = 16'000;

[[noreturn]] void Die(std::string_view why) {
  absl::FPrintF(stderr, "interfaces: %s\n", why);
  std::exit(1);
}

template <typename T>
T Must(absl::StatusOr<T> value) {
  if (!value.ok()) Die(value.status().message());
  return *std::move(value);
}

void Must(phasor_error* error) {
  if (error != nullptr) Die(phasor_error_message(error));
}

// interfaces.py has the same list.
std::function<absl::StatusOr<Tensor>(const Tensor&)> Eager(const std::string& name) {
  if (name == "Neg") return [](const Tensor& x) { return transforms::Neg(x); };
  if (name == "Exp") return [](const Tensor& x) { return transforms::Exp(x); };
  if (name == "Max") return [](const Tensor& x) { return transforms::Max(x, 0.5); };
  if (name == "UnitVec") return [](const Tensor& x) { return transforms::UnitVec(x); };
  if (name == "UpSample") return [](const Tensor& x) { return transforms::UpSample(x, {2, 1}); };
  Die("no such transform");
}

phasor_tensor InC(const char* name, const Tensor& floats) {
  return {name, PHASOR_FLOAT32, floats.rank(), floats.dims().data(),
          const_cast<std::byte*>(floats.data())};
}

void Measure(const std::string& name, const char* model, const Tensor& x, const Tensor& answer,
             int threads) {
  const Session session(Must(LoadGraph(model)), {.num_threads = threads});
  Callable callable = Must(session.Prepare({{"x", x.dims()}}, {"y"}));
  const Feed feeds[] = {{Must(session.Find("x")), x}};
  const Ports fetches = {Must(session.Find("y"))};
  const auto eager = Eager(name);
  Tensor y = Must(Tensor::Zeros(answer.dtype(), answer.dims()));

  const phasor_tensor c_x = InC("x", x);
  const phasor_tensor c_y = InC("y", y);
  phasor_graph* graph = nullptr;
  phasor_session* c_session = nullptr;
  phasor_stream* stream = nullptr;
  Must(phasor_graph_load(model, &graph));
  Must(phasor_session_new(graph, threads, 0, &c_session));
  Must(phasor_session_prepare(c_session, &c_x, 1, &c_y.name, 1, nullptr, 0, &stream));

  bool checks = true;
  const auto check = [&](const Tensor& result) {
    if (!checks) return;
    if (!(Difference(result, answer) <= kTolerance)) Die("a wrong answer");
    std::fill_n(y.mutable_data(), y.byte_size(), std::byte{0});
  };
  const std::map<std::string, std::function<void()>> calls = {
      {"prepared",
       [&] {
         if (!callable.Run({&x, 1}, {&y, 1}).ok()) Die("a run failed");
         check(y);
       }},
      {"run", [&] { check(Must(session.Run(feeds, fetches))[0]); }},
      {"eager", [&] { check(Must(eager(x))); }},
      {"c_step",
       [&] {
         Must(phasor_stream_step(stream, &c_x, 1, &c_y, 1));
         check(y);
       }},
      {"c_run", [&] {
         phasor_results* results = nullptr;
         Must(phasor_session_run(c_session, &c_x, 1, &c_y.name, 1, &results));
         size_t count = 0;
         void* const data = phasor_results_tensors(results, &count)->data;
         if (checks) check(Tensor::Borrow(static_cast<float*>(data), answer.dims()));
         phasor_results_free(results);
       }}};
  for (const auto& [interface, call] : calls) call();
  checks = false;

  std::map<std::string, double> least;
  const int64_t count = std::max<int64_t>(kSampleElements / x.num_elements(), 1);
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& [interface, call] : calls) {
      const auto start = std::chrono::steady_clock::now();
      for (int64_t i = 0; i < count; ++i) call();
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      const double each = took.count() / static_cast<double>(count);
      least[interface] = round == 0 ? each : std::min(least[interface], each);
    }
  }
  absl::PrintF("{\"%s}\n", absl::StrJoin(least, ", \"", absl::PairFormatter("\": ")));
  phasor_stream_free(stream);
  phasor_session_free(c_session);
  phasor_graph_free(graph);
}

}  // namespace
}  // namespace phasor

int main(int argc, char** argv) {
  int threads = 0;
  if (argc != 6 || !absl::SimpleAtoi(argv[5], &threads)) {
    phasor::Die("usage: interfaces NAME MODEL X.npy ANSWER.npy THREADS");
  }
  phasor::Measure(argv[1], argv[2], phasor::Must(phasor::ReadNpy(argv[3])),
                  phasor::Must(phasor::ReadNpy(argv[4])), threads);
}
