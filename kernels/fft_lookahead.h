// Works out what the FFT loops should prefetch. A transform reads and writes memory in bursts, and
// without this it would wait for each: lines that come from main memory take three times as long.

#ifndef PHASOR_KERNELS_FFT_LOOKAHEAD_H_
#define PHASOR_KERNELS_FFT_LOOKAHEAD_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// The memory of one block of lines, in ticks of a Lookahead. Steps count bytes.
struct Stream {
  uintptr_t address = 0;
  ptrdiff_t line_step = 0;
  ptrdiff_t step = 0;
  size_t ticks = 0;
};

// For blocks of so many lines of `count` values. Has no ticks if prefetching would not help.
template <typename T>
[[gnu::noinline]] Stream StreamOf(const Lines<T>& lines, size_t block, size_t count) {
  // Past this, a block would push out what is being worked on.
  constexpr size_t kMaxBytes = size_t{256} * 1024;
  constexpr auto kPart = static_cast<ptrdiff_t>(sizeof(T));
  Stream stream = {reinterpret_cast<uintptr_t>(lines.real), lines.line_step * kPart};
  if (block > 1 && (lines.line_step == 1 || lines.line_step == 2)) {
    stream.step = lines.step * kPart;
    stream.ticks = count;
  } else if (lines.step == 1 || lines.step == 2) {
    const auto line = static_cast<ptrdiff_t>(count) * lines.step;
    const bool dense = lines.line_step >= 0 && lines.line_step <= line + line / 2;
    if (block > 1 && !dense) return {};
    stream.step = Lookahead::kTickBytes;
    stream.ticks = DivideUp(((block - 1) * lines.line_step + line) * kPart, Lookahead::kTickBytes);
  }
  return stream.ticks * Lookahead::kTickBytes <= kMaxBytes ? stream : Stream();
}

// What to fetch for one side of a call: its next block of `lines`, or else its errand.
template <typename T>
inline Stream StreamOf(const FftLines& side, const Lines<T>& lines, size_t block, size_t count) {
  if (side.prefetch) return StreamOf(lines, block, count);
  const FftErrand& errand = side.errand;
  if (errand.bytes == 0) return {};
  const Lines<const char> bytes = {static_cast<const char*>(errand.address), nullptr, 1,
                                   errand.line_step};
  Stream stream = StreamOf(bytes, block, errand.bytes);
  stream.address -=
      block * errand.line_step;  // each block fetches its own share, not the next one's
  return stream;
}

// Spreads the fetching of a block of input and a block of output over the work on one block.
class Scout {
 public:
  Scout() = default;

  // `visits` is how many slots the loops go through for one block.
  Scout(const Stream& input, const Stream& output, size_t visits) {
    first_.ticks = std::max(input.ticks, output.ticks);
    if (first_.ticks == 0) return;
    first_.rate = first_.ticks * Lookahead::kRateUnit / visits;
    Follow(0, input.ticks != 0 ? input : output);
    Follow(1, output.ticks != 0 ? output : input);
  }

  bool is_active() const { return first_.ticks != 0; }

  // For the block that starts at this line.
  Lookahead At(size_t line) const {
    return {{first_.address[0] + line_steps_[0] * line, first_.address[1] + line_steps_[1] * line},
            first_.step,
            first_.ticks,
            first_.rate};
  }

 private:
  void Follow(int side, const Stream& stream) {
    first_.address[side] = stream.address;
    line_steps_[side] = stream.line_step;
    // The shorter of two runs of bytes takes shorter steps.
    const bool shorter = stream.ticks < first_.ticks && stream.step == Lookahead::kTickBytes;
    first_.step[side] =
        shorter ? DivideUp(stream.ticks * Lookahead::kTickBytes, first_.ticks) : stream.step;
  }

  Lookahead first_;
  std::array<ptrdiff_t, 2> line_steps_ = {};
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_LOOKAHEAD_H_
