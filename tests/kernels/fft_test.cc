#include "phasor/kernels/fft.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/runtime/reference.h"
#include "phasor/tests/kernels/fenced_block.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

using Exact = std::complex<long double>;
using Line = std::vector<Exact>;

constexpr FftKind kKinds[] = {FftKind::kForward, FftKind::kInverse, FftKind::kRealToComplex,
                              FftKind::kComplexToReal};

struct Example {
  std::vector<std::complex<double>> input;
  Line output;
};

// An example of each kind, in the order of FftKind, for the price of one exact transform.
std::vector<Example> Examples(size_t length, std::mt19937& random) {
  std::normal_distribution<float> normal;
  Line signal(length);
  for (Exact& value : signal) value = {normal(random), normal(random)};
  const Line spectrum = ReferenceFft(signal, /*inverse=*/false);
  std::vector<Example> examples(4);
  const auto add = [&](FftKind kind, Exact input, Exact output, bool has_input, bool has_output) {
    Example& example = examples[static_cast<int>(kind)];
    if (has_input) example.input.emplace_back(input);
    if (has_output) example.output.push_back(output);
  };
  for (size_t k = 0; k < length; ++k) {
    const bool lower = 2 * k <= length;
    Exact half = (spectrum[k] + std::conj(spectrum[(length - k) % length])) / 2.0L;
    add(FftKind::kForward, signal[k], spectrum[k], true, true);
    add(FftKind::kInverse, std::conj(signal[k]), std::conj(spectrum[k]), true, true);
    add(FftKind::kRealToComplex, signal[k].real(), half, true, lower);
    if (k == 0 || 2 * k == length) half.imag(std::numeric_limits<long double>::quiet_NaN());
    add(FftKind::kComplexToReal, half, signal[k].real() * length, lower, true);
  }
  return examples;
}

struct Layout {
  bool split = false;
  ptrdiff_t step = 1;  // both in whole values
  ptrdiff_t line_step = 0;
};

// One side of a transform, between inaccessible pages.
template <typename T>
class Side {
 public:
  Side(size_t lines, size_t count, bool real, Layout layout, std::mt19937& random)
      : parts_(real || layout.split ? 1 : 2), layout_(layout) {
    for (int plane = 0; plane < (!real && layout.split ? 2 : 1); ++plane) {
      planes_.push_back(std::make_unique<FencedBlock>(
          lines, count, Steps{layout.line_step, layout.step}, parts_ * sizeof(T), random));
    }
  }

  FftLines From(size_t line, bool prefetch = true) const {
    return {Real(line, 0), Imag(line, 0), layout_.step * parts_, layout_.line_step * parts_,
            prefetch};
  }
  std::complex<double> Get(size_t line, size_t j) const {
    return {*Real(line, j), Imag(line, j) == nullptr ? 0 : *Imag(line, j)};
  }
  void Set(size_t line, size_t j, std::complex<double> value) {
    *Real(line, j) = static_cast<T>(value.real());
    if (Imag(line, j) != nullptr) *Imag(line, j) = static_cast<T>(value.imag());
  }

  void Remember() {
    for (const auto& plane : planes_) plane->Remember();
  }
  void MayChange(size_t line, size_t j) {
    for (const auto& plane : planes_) plane->Expect(line, j, plane->At(line, j));
  }
  bool IsAsRemembered() const {
    return planes_.front()->IsAsExpected() && planes_.back()->IsAsExpected();
  }

 private:
  T* Real(size_t line, size_t j) const { return reinterpret_cast<T*>(planes_[0]->At(line, j)); }
  T* Imag(size_t line, size_t j) const {
    if (parts_ == 2) return Real(line, j) + 1;
    return planes_.size() == 2 ? reinterpret_cast<T*>(planes_[1]->At(line, j)) : nullptr;
  }

  ptrdiff_t parts_;
  Layout layout_;
  std::vector<std::unique_ptr<FencedBlock>> planes_;
};

template <typename T>
constexpr double kBound = sizeof(T) == 4 ? 6e-7 : 2e-15;

template <typename T>
std::unique_ptr<const FftPlan> Plan(FftSpec spec) {
  spec.lane = sizeof(T) == 4 ? Lane::kF32 : Lane::kF64;
  return FftPlan::Create(spec);
}

// Calls `run` on a workspace of exactly this size, which starts out full of NaNs.
void InWorkspace(size_t size, const std::function<void(void*)>& run) {
  constexpr size_t kGuard = 64;
  std::vector<char> bytes(size + 2 * kGuard, -1);
  char* workspace = bytes.data() + kGuard - reinterpret_cast<uintptr_t>(bytes.data()) % kGuard;
  run(workspace);
  const char* end = workspace + size;
  EXPECT_EQ(std::count(end, end + kGuard, static_cast<char>(-1)), kGuard);
}

void Transform(const FftPlan& plan, const FftLines& from, const FftLines& to, size_t lines) {
  InWorkspace(plan.workspace_bytes(),
              [&](void* workspace) { plan.Run(from, to, lines, workspace); });
}

// Takes the parts backwards, on one thread, so that a result that depends on their order differs.
class BackwardThreads final : public FftThreads {
 public:
  size_t count() const override { return 3; }
  void ForEach(size_t parts, Work work, const void* context) const override {
    for (size_t part = parts; part-- > 0;) work(context, part % count(), part);
  }
};

// The same lines through one of the three ways to run a plan.
template <typename T>
void TransformAnyhow(const FftPlan& plan, const Side<T>& input, const Side<T>& output, size_t lines,
                     std::mt19937& random) {
  const FftLines from = input.From(0, random() % 2 == 0);
  const FftLines to = output.From(0, random() % 2 == 0);
  const size_t way = random() % 3;
  if (way == 0) return Transform(plan, from, to, lines);
  if (way == 1) {
    const BackwardThreads threads;
    return InWorkspace(
        plan.workspace_bytes() + (threads.count() - 1) * plan.thread_bytes(),
        [&](void* workspace) { plan.RunShared(from, to, lines, workspace, threads); });
  }
  size_t size = 1 + random() % 9;
  while (lines % size != 0) --size;
  const auto bytes = static_cast<ptrdiff_t>(size * sizeof(T));
  InWorkspace(plan.workspace_bytes(), [&](void* workspace) {
    plan.RunGroups(from, to, size, {lines / size, from.line_step * bytes, to.line_step * bytes},
                   workspace);
  });
}

template <typename T>
void CheckAccuracy(const FftSpec& spec, const Example& example) {
  const bool from_real = spec.kind == FftKind::kRealToComplex;
  const bool to_real = spec.kind == FftKind::kComplexToReal;
  std::vector<T> input;
  for (const std::complex<double> value : example.input) {
    input.push_back(static_cast<T>(value.real()));
    if (!from_real) input.push_back(static_cast<T>(value.imag()));
  }
  std::vector<T> output(example.output.size() * (to_real ? 1 : 2));
  const auto side = [](T* data, bool real) {
    return real ? FftLines{data} : FftLines{data, data + 1, 2};
  };
  Transform(*Plan<T>(spec), side(input.data(), from_real), side(output.data(), to_real), 1);
  long double error = 0;
  long double size = 0;
  for (size_t k = 0; k < example.output.size(); ++k) {
    const Exact expected = example.output[k] * static_cast<long double>(spec.scale);
    const Exact difference =
        expected - (to_real ? Exact(output[k]) : Exact(output[2 * k], output[2 * k + 1]));
    error += difference.real() * difference.real() + difference.imag() * difference.imag();
    size += expected.real() * expected.real() + expected.imag() * expected.imag();
  }
  EXPECT_LE(std::sqrt(error / size), kBound<T>)
      << "length " << spec.length << ", kind " << static_cast<int>(spec.kind) << ", planned for "
      << spec.lines << " lines";
}

// An emulated Arm computes the exact transforms in software floats, a hundred times slower.
bool IsEmulated() { return std::getenv("PHASOR_EMULATED") != nullptr; }

TEST(FftTest, IsAccurateAtEveryLengthUpTo2048) {
  constexpr size_t kAlwaysEmulated = 64;  // longer ones are drawn ever more rarely
  std::mt19937 random(1);
  for (size_t length = 1; length <= 2048 && !HasFailure(); ++length) {
    if (IsEmulated() && random() % length >= kAlwaysEmulated) continue;
    const std::vector<Example> examples = Examples(length, random);
    ForEachInstructionSet([&] {
      for (const FftKind kind : kKinds) {
        // Each precision takes one of the two methods, and they take turns.
        const bool batch = random() % 2 == 0;
        const auto spec = [&](bool adjacent) {
          return FftSpec{.kind = kind,
                         .length = length,
                         .scale = random() % 2 == 0 ? 1 : 1 / std::sqrt(length),
                         .lines = adjacent ? 64U : 1U,
                         .input_lines_adjacent = adjacent,
                         .output_lines_adjacent = adjacent};
        };
        CheckAccuracy<float>(spec(batch), examples[static_cast<int>(kind)]);
        CheckAccuracy<double>(spec(!batch), examples[static_cast<int>(kind)]);
      }
    });
  }
}

TEST(FftTest, IsAccurateAtLargeLengths) {
  std::mt19937 random(2);
  for (const size_t length :
       {4096, 10007, 127 * 127, 2 * 10007, 44100, 59049, 65536, 65537, 78125, 1 << 18}) {
    if (IsEmulated() && length > 65536) continue;
    const std::vector<Example> examples = Examples(length, random);
    ForEachInstructionSet([&] {
      for (const FftKind kind : kKinds) {
        CheckAccuracy<float>({.kind = kind, .length = length}, examples[static_cast<int>(kind)]);
        CheckAccuracy<double>({.kind = kind, .length = length}, examples[static_cast<int>(kind)]);
      }
    });
  }
}

// Each has kernels of its own for a single line, which the test above meets only by chance.
TEST(FftTest, IsAccurateOnShortPowersOfTwo) {
  std::mt19937 random(4);
  for (size_t length = 2; length <= 1024; length *= 2) {
    const std::vector<Example> examples = Examples(length, random);
    ForEachInstructionSet([&] {
      for (const FftKind kind : kKinds) {
        const FftSpec spec = {.kind = kind, .length = length, .scale = 0.3};
        CheckAccuracy<float>(spec, examples[static_cast<int>(kind)]);
        CheckAccuracy<double>(spec, examples[static_cast<int>(kind)]);
      }
    });
  }
}

Layout RandomLayout(size_t lines, size_t count, bool is_input, std::mt19937& random) {
  const auto up_to = [&](int most) { return static_cast<ptrdiff_t>(random() % (most + 1)); };
  const auto signed_step = [&] { return (1 + up_to(2)) * (up_to(1) == 0 ? 1 : -1); };
  const bool split = up_to(1) == 0;
  const auto rows = static_cast<ptrdiff_t>(lines);
  const auto columns = static_cast<ptrdiff_t>(count);
  switch (up_to(is_input ? 7 : 6)) {
    case 0:
    case 1:
      return {split, 1, (columns + up_to(2)) * (up_to(3) == 0 ? -1 : 1)};
    case 2:
    case 3:
      return {split, (rows + up_to(2)) * (up_to(3) == 0 ? -1 : 1), 1};
    case 4:
      return {split, signed_step(), 3 * columns};
    case 5:
      return {split, 3 * rows, signed_step()};
    case 6:
      return {split, (rows + 63) / 64 * 64, 1};  // rows that are written several vectors at a time
    default:
      return {split, up_to(2), up_to(4)};  // lines that overlap, or repeat one value
  }
}

// A batch in any layout must give, to the bit, what each of its lines gives alone as a plain row.
template <typename T>
void CheckLayouts(std::mt19937& random) {
  constexpr size_t kRound[] = {4, 8, 16, 32, 64, 128, 256, 320, 400, 512, 1000, 1024, 2205, 4096};
  const FftSpec spec = {.kind = kKinds[random() % 4],
                        .length = random() % 3 == 0 ? kRound[random() % std::size(kRound)]
                                                    : 1 + random() % (8 << random() % 7),
                        .scale = random() % 2 == 0 ? 1 : 0.3,
                        .lines = size_t{1} << random() % 9,
                        .input_lines_adjacent = random() % 2 == 0,
                        .output_lines_adjacent = random() % 2 == 0,
                        .output_step_is_round = random() % 4 != 0};
  const bool from_real = spec.kind == FftKind::kRealToComplex;
  const bool to_real = spec.kind == FftKind::kComplexToReal;
  const size_t read = to_real ? spec.length / 2 + 1 : spec.length;
  const size_t written = from_real ? spec.length / 2 + 1 : spec.length;
  const size_t lines = 1 + random() % (random() % 2 == 0 ? 5 : spec.length <= 64 ? 150 : 36);
  const bool in_place = !from_real && !to_real && random() % 4 == 0;
  const std::unique_ptr<const FftPlan> plan = Plan<T>(spec);

  Side<T> input(lines, read, from_real, RandomLayout(lines, read, !in_place, random), random);
  Side<T> other(lines, written, to_real, RandomLayout(lines, written, false, random), random);
  Side<T>& output = in_place ? input : other;
  const auto noise = [&] { return static_cast<double>(random() % 2001) - 1000; };
  for (size_t i = 0; i < lines * read; ++i) input.Set(i / read, i % read, {noise(), noise()});

  Side<T> row(1, read, from_real, {}, random);
  Side<T> expected(lines, written, to_real, {false, 1, static_cast<ptrdiff_t>(written)}, random);
  for (size_t line = 0; line < lines; ++line) {
    for (size_t j = 0; j < read; ++j) row.Set(0, j, input.Get(line, j));
    Transform(*plan, row.From(0), expected.From(line), 1);
  }

  input.Remember();
  output.Remember();
  TransformAnyhow(*plan, input, output, lines, random);
  for (size_t i = 0; i < lines * written; ++i) {
    ASSERT_EQ(output.Get(i / written, i % written), expected.Get(i / written, i % written))
        << "length " << spec.length << ", kind " << static_cast<int>(spec.kind) << ", value " << i;
    output.MayChange(i / written, i % written);
  }
  EXPECT_TRUE(input.IsAsRemembered());
  EXPECT_TRUE(output.IsAsRemembered());
}

TEST(FftTest, LayoutBatchAndThreadsChangeNoBit) {
  ForEachInstructionSet([] {
    std::mt19937 random(3);
    for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
      SCOPED_TRACE(trial);
      CheckLayouts<float>(random);
      CheckLayouts<double>(random);
    }
  });
}

}  // namespace
}  // namespace phasor::kernels
