// Times FFTs on one engine, and prints the median of each in microseconds. fft_sweep.py runs this
// and draws the results.
//
//   fft_sweep ENGINE THREADS CASE...
//
// ENGINE is phasor, phasor-avx2, kissfft, or the path of a library with FFTW's interface, which MKL
// has too. The engine `empty` is Phasor with no transform: it checks the buffers, and runs no step.
// A CASE such as complex64:16:256x256 gives the signal's type, the batch and the transformed sizes.
// One such as inverse-float32:16:256 goes from the spectrum to the signal.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <numbers>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hwy/targets.h"
#include "kissfft/kissfft.hh"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"

namespace phasor::bench {
namespace {

using Call = std::function<void()>;

// The first axis is the batch.
struct Case {
  bool is_real() const { return !IsComplex(signal.dtype()); }
  bool is_single() const { return RealType(signal.dtype()) == DType::kFloat32; }
  int64_t lines() const { return signal.dims()[0]; }
  DimSpan sizes() const { return DimSpan(signal.dims()).subspan(1); }
  Tensor& input() { return inverse ? spectrum : signal; }
  Tensor& output() { return inverse ? signal : spectrum; }

  bool inverse = false;
  Tensor signal;
  Tensor spectrum;
};

absl::StatusOr<Case> ParseCase(std::string_view text) {
  Case parsed = {.inverse = absl::ConsumePrefix(&text, "inverse-")};
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(':', 1));
  Dims dims;
  for (const std::string_view word : absl::StrSplit(parts.second, absl::ByAnyChar(":x"))) {
    if (!absl::SimpleAtoi(word, &dims.emplace_back()) || dims.back() < 1) dims.clear();
    if (dims.empty()) break;
  }
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128}) {
    if (absl::StrCat(dtype) != parts.first || dims.size() < 2) continue;
    if (parsed.inverse && (IsComplex(dtype) || dims.size() > 2)) {
      return absl::InvalidArgumentError("an inverse case is real, and has one axis");
    }
    PHASOR_ASSIGN_OR_RETURN(parsed.signal, Tensor::Zeros(dtype, dims));
    if (parsed.is_real()) dims.back() = dims.back() / 2 + 1;
    PHASOR_ASSIGN_OR_RETURN(parsed.spectrum, Tensor::Zeros(ComplexType(dtype), dims));
    return parsed;
  }
  return absl::InvalidArgumentError("expected a case such as complex64:16:256x256");
}

// With FFTW's scale, which is none.
Output Transform(const Scope& scope, const Output& x, const Case& work) {
  const Tensor sizes = Tensor::Of<int64_t>({std::ssize(work.sizes())}, work.sizes());
  if (work.inverse) return ops::IRFFT(scope, x, sizes, ops::IRFFT::Norm("forward"));
  if (work.is_real()) return ops::RFFTND(scope, x, sizes);
  return ops::FFTND(scope, x, sizes);
}

absl::StatusOr<Call> OnPhasor(Case& work, int threads, bool empty) {
  const Scope scope = Scope::NewRootScope();
  if (empty) work.output() = Tensor::Of<float>({0}, {});
  const Output x = ops::Placeholder(scope, work.input().dtype(), work.input().shape());
  const Output y = empty ? ops::Const(scope, work.output()) : Transform(scope, x, work);
  PHASOR_ASSIGN_OR_RETURN(
      Callable callable,
      Session(scope, {.num_threads = threads}).Prepare({{x, work.input().dims()}}, {y}));
  PHASOR_RETURN_IF_ERROR(callable.Run({&work.input(), 1}, {&work.output(), 1}));
  return [input = &work.input(), output = &work.output(),
          shared = std::make_shared<Callable>(std::move(callable))] {
    shared->Run({input, 1}, {output, 1}).IgnoreError();  // the answer is checked
  };
}

// One axis and one thread, which is all that its C++ interface has.
template <typename T>
absl::StatusOr<Call> OnKissFft(Case& work) {
  const int64_t length = work.sizes()[0];
  if (work.sizes().size() > 1 || work.inverse || (work.is_real() && length % 2 != 0)) {
    return absl::UnimplementedError("KissFFT has no such transform");
  }
  const int64_t values = work.is_real() ? length / 2 : length;
  return [&work, values, fft = kissfft<T>(values, false)] {
    const auto* from = reinterpret_cast<const std::complex<T>*>(work.signal.data());
    auto* to = reinterpret_cast<std::complex<T>*>(work.spectrum.mutable_data());
    for (int64_t line = 0; line < work.lines(); ++line, from += values) {
      if (work.is_real()) {
        fft.transform_real(reinterpret_cast<const T*>(from), to);
        to[values] = to[0].imag();
        to[0].imag(0);
      } else {
        fft.transform(from, to);
      }
      to += work.spectrum.dims()[1];
    }
  };
}

// The library is opened at run time, so that nothing in the build depends on it.
absl::StatusOr<Call> OnFftw(const char* path, Case& work, int threads) {
  constexpr int kForward = -1;
  constexpr unsigned kMeasure = 0;
  constexpr unsigned kPreserveInput = 1 << 4;  // as Phasor does, and as a second call needs
  constexpr double kPlanningSeconds = 1.5;     // which keeps the whole sweep to a few minutes
  void* library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return absl::NotFoundError(dlerror());
  const auto find = [&](std::string_view name) {
    return dlsym(library, absl::StrCat(work.is_single() ? "fftwf_" : "fftw_", name).c_str());
  };
  if (find("init_threads") == nullptr) return absl::NotFoundError("no FFTW of this precision");
  const auto call = [&]<typename Result, typename... Args>(Result, const char* name, Args... args) {
    return reinterpret_cast<Result (*)(Args...)>(find(name))(args...);
  };
  call(0, "init_threads");
  reinterpret_cast<void (*)(int)>(find("plan_with_nthreads"))(threads);
  reinterpret_cast<void (*)(double)>(find("set_timelimit"))(kPlanningSeconds);
  const std::vector<int> sizes(work.sizes().begin(), work.sizes().end());
  const auto plan_many = [&](const char* name, auto... last) {
    const int* const dense = nullptr;
    const auto each = [&](const Tensor& tensor) {
      return static_cast<int>(tensor.num_elements() / work.lines());
    };
    return call(library, name, static_cast<int>(sizes.size()), sizes.data(),
                static_cast<int>(work.lines()), work.input().mutable_data(), dense, 1,
                each(work.input()), work.output().mutable_data(), dense, 1, each(work.output()),
                last...);
  };
  void* plan = work.inverse     ? plan_many("plan_many_dft_c2r", kMeasure | kPreserveInput)
               : work.is_real() ? plan_many("plan_many_dft_r2c", kMeasure)
                                : plan_many("plan_many_dft", kForward, kMeasure);
  if (plan == nullptr) return absl::UnimplementedError("the library made no plan");
  using PlanFunction = void (*)(void*);
  return [owner = std::shared_ptr<void>(plan, reinterpret_cast<PlanFunction>(find("destroy_plan"))),
          execute = reinterpret_cast<PlanFunction>(find("execute"))] { execute(owner.get()); };
}

template <typename T>
void FillWithNoise(Tensor& tensor) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<T> uniform(-1, 1);
  std::generate_n(reinterpret_cast<T*>(tensor.mutable_data()), tensor.byte_size() / sizeof(T),
                  [&] { return uniform(random); });
}

// Checks one value of the last transform against its defining sum: the one at 1 on every axis.
bool IsRight(const Case& work) {
  const int64_t count = NumElements(work.sizes());
  std::vector<std::complex<double>> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = std::complex<double>(work.signal.at((work.lines() - 1) * count + i));
  }
  for (const int64_t size : work.sizes()) {
    const size_t rest = values.size() / size;
    for (int64_t j = 1; j < size; ++j) {
      const std::complex<double> root = std::polar(1.0, -2 * std::numbers::pi * j / size);
      for (size_t i = 0; i < rest; ++i) values[i] += root * values[j * rest + i];
    }
    values.resize(rest);
  }
  int64_t index = work.lines() - 1;
  for (int axis = 1; axis < work.spectrum.rank(); ++axis)
    index = index * work.spectrum.dims()[axis] + 1;
  if (work.inverse) values[0] /= static_cast<double>(count);
  const double error = std::abs(std::complex<double>(work.spectrum.at(index)) - values[0]);
  return error < (work.is_single() ? 1e-4 : 1e-11) * (work.inverse ? 1 : std::sqrt(count));
}

double MedianMicroseconds(const Call& call) {
  constexpr double kBudget = 50e3;
  constexpr double kSample = 20;  // long enough for the clock's own time not to count
  const auto time = [&](int repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) call();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  };
  int repeats = 1;
  while (std::min(time(repeats), time(repeats)) < kSample) repeats *= 2;
  std::vector<double> samples;
  double spent = 0;
  while (spent < kBudget || samples.size() < 3) spent += samples.emplace_back(time(repeats));
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2] / repeats;
}

absl::StatusOr<Call> OnEngine(const std::string& engine, Case& work, int threads) {
  if (engine == "phasor-avx2") {
    const int64_t better = HWY_AVX2 - 1;
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~better);
  }
  if (engine.starts_with("phasor") || engine == "empty") {
    return OnPhasor(work, threads, engine == "empty");
  }
  if (engine != "kissfft") return OnFftw(engine.c_str(), work, threads);
  return work.is_single() ? OnKissFft<float>(work) : OnKissFft<double>(work);
}

absl::StatusOr<double> Measure(const std::string& engine, int threads, std::string_view text) {
  PHASOR_ASSIGN_OR_RETURN(Case work, ParseCase(text));
  PHASOR_ASSIGN_OR_RETURN(const Call call, OnEngine(engine, work, threads));
  // After planning, which FFTW does on the arrays themselves.
  (work.is_single() ? FillWithNoise<float> : FillWithNoise<double>)(work.input());
  call();
  const double microseconds = MedianMicroseconds(call);
  if (engine != "empty" && !IsRight(work)) return absl::InternalError("the answer is wrong");
  return microseconds;
}

int Main(int argc, char** argv) {
  int threads = 0;
  if (argc < 4 || !absl::SimpleAtoi(argv[2], &threads) || threads < 1) {
    std::fputs("usage: fft_sweep phasor|phasor-avx2|empty|kissfft|LIBRARY THREADS CASE...\n",
               stderr);
    return 2;
  }
  for (const char* text : absl::MakeSpan(argv + 3, argc - 3)) {
    const absl::StatusOr<double> microseconds = Measure(argv[1], threads, text);
    if (microseconds.ok()) {
      std::printf("%s %.4f\n", text, *microseconds);
    } else if (!absl::IsUnimplemented(microseconds.status())) {
      std::fprintf(stderr, "fft_sweep: %s: %s\n", text, microseconds.status().ToString().c_str());
      return 1;
    }
  }
  return 0;
}

}  // namespace
}  // namespace phasor::bench

int main(int argc, char** argv) { return phasor::bench::Main(argc, argv); }
