// Fourier transforms along one axis, of any length, in n log n.
//
//   std::unique_ptr<const FftPlan> plan =
//       FftPlan::Create({.lane = Lane::kF32, .kind = FftKind::kForward, .length = 400, .lines =
//       8});
//   // x and y point at 8 rows of 400 interleaved complex values.
//   plan->Run({.real = x, .imag = x + 1, .step = 2, .line_step = 800},
//             {.real = y, .imag = y + 1, .step = 2, .line_step = 800}, 8, workspace);

#ifndef PHASOR_KERNELS_FFT_H_
#define PHASOR_KERNELS_FFT_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

enum class FftKind : uint8_t {
  kForward,        // y[k] = scale * sum of x[j] * exp(-2 pi i j k / length)
  kInverse,        // the same with a positive exponent
  kRealToComplex,  // forward; keeps the first length / 2 + 1 values
  kComplexToReal,  // inverse; ignores the imaginary parts of the DC and Nyquist values
};

// What rides on the loads and stores. The input is conjugated, lengthened by zeros and then rolled
// forward; and the result is rolled forward. A real transform takes them only at an even length, in
// even amounts on its real side, and with no shift on the other.
struct FftEdges {
  bool conjugates = false;
  size_t zeros = 0;
  size_t input_shift = 0;
  size_t output_shift = 0;

  bool changes_input() const { return conjugates || zeros != 0 || input_shift != 0; }
  bool operator==(const FftEdges&) const = default;
};

struct FftSpec {
  Lane lane = Lane::kF32;  // the type of one part of a value: kF32 or kF64
  FftKind kind = FftKind::kForward;
  size_t length = 1;  // of the signal, from 1 to kMaxFftLength
  double scale = 1;
  // For the first half of a long complex transform that is laid out as a matrix of `lines` columns:
  // result k of line l is multiplied by root k * l of order `length * lines`. The length must have
  // no prime factor past kMaxFftRadix.
  bool twisted = false;
  FftEdges edges;  // not for a twisted transform

  // What the calls will be like. These choose the method; any call gives the right answer.
  size_t lines = 1;
  bool input_lines_adjacent = false;  // rather than the values within each line
  bool output_lines_adjacent = false;
  bool output_step_is_round = false;  // in bytes, a multiple of kFftRoundStep
};

// Tables index with 32 bits, and a prime length is padded to between 2 and 4 times its size.
inline constexpr size_t kMaxFftLength = size_t{1} << 30;

// A length with a larger prime factor costs about four times as much as its neighbours.
inline constexpr size_t kMaxFftRadix = 127;

// A last-level cache spreads each run of this many bytes over its banks. Narrower pieces of rows
// that are a multiple of it apart all go to the same banks, and take four times as long to write.
inline constexpr size_t kFftRoundStep = 512;

// Memory that the caller will need soon: `bytes` for each line of a call.
struct FftErrand {
  const void* address = nullptr;
  size_t bytes = 0;
  ptrdiff_t line_step = 0;  // in bytes
};

// Where a batch of lines lies. Steps count parts (floats or doubles) and may be negative; on the
// side that is read they may be zero or make lines overlap. Interleaved values have `imag` one part
// after `real`. The real side of a real transform has no `imag`.
struct FftLines {
  bool has_wishes() const { return prefetch || errand.bytes != 0; }

  void* real = nullptr;
  void* imag = nullptr;
  ptrdiff_t step = 1;
  ptrdiff_t line_step = 0;
  // The lines are probably not in the nearest caches, and neither are those that follow the last.
  bool prefetch = false;
  // Fetched during the arithmetic if these lines are not.
  FftErrand errand;
  // For the result of a twisted transform: the number of the first line, a multiple of the grain.
  size_t first_line = 0;
};

// Batches of lines that lie at even distances, in bytes, in the input and in the output.
struct FftGroups {
  size_t count = 1;
  ptrdiff_t from_step = 0;
  ptrdiff_t to_step = 0;
};

// The caller's threads, to share the work on one line.
class FftThreads {
 public:
  using Work = void (*)(const void* context, size_t thread, size_t part);

  virtual ~FftThreads() = default;
  virtual size_t count() const = 0;
  // Calls `work` once for each part, and returns when all are done. `thread` is below `count()`,
  // and no two calls that overlap in time have the same one.
  virtual void ForEach(size_t parts, Work work, const void* context) const = 0;
};

// The tables and the kernels for one spec, on the best instruction set. Making one runs no trials.
// Any number of threads may use it at once.
class FftPlan {
 public:
  static std::unique_ptr<const FftPlan> Create(const FftSpec& spec);

  // A call is fastest on a multiple of this many lines.
  static size_t Grain(const FftSpec& spec);

  FftPlan() = default;
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  virtual ~FftPlan() = default;

  // `workspace` is aligned to 64 bytes. `from` is only read, unless `to` names the very same lines
  // of a complex transform, which is allowed. A line's result, to the bit, depends neither on the
  // other lines nor on how many there are.
  virtual void Run(const FftLines& from, const FftLines& to, size_t lines,
                   void* workspace) const = 0;

  // The same bits as a Run on each group. Groups of a few adjacent lines fill the lanes together.
  virtual void RunGroups(FftLines from, FftLines to, size_t lines, const FftGroups& groups,
                         void* workspace) const;

  // The same bits as Run. The workspace has `thread_bytes()` more for each thread past the first.
  virtual void RunShared(const FftLines& from, const FftLines& to, size_t lines, void* workspace,
                         const FftThreads& /*threads*/) const {
    Run(from, to, lines, workspace);
  }

  virtual size_t workspace_bytes() const = 0;
  virtual size_t thread_bytes() const { return 0; }  // 0 if RunShared uses no threads
  virtual size_t table_bytes() const = 0;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_FFT_H_
