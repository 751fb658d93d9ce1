// Transforms of short lines of a power of two, each of which is spread over a few registers. A line
// goes from memory to memory in one call, with the mixing step of a real transform.

#ifndef PHASOR_KERNELS_FFT_REGISTERS_H_
#define PHASOR_KERNELS_FFT_REGISTERS_H_

#include <algorithm>
#include <cstddef>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_loops.h"

namespace phasor::kernels::fft {

// The method is Stockham's, which needs no reordering. A pass combines registers that are evenly
// spaced, multiplies by twiddles, and interleaves the results in runs of `run` values. Runs start
// at one value and grow by the radix. Once they fill a register, a last pass combines all of them.
constexpr size_t RegisterRadix(size_t slots, size_t lanes, size_t run) {
  return std::min(slots, lanes / run);
}

template <typename T>
struct RegisterJob {
  FftKind kind = FftKind::kForward;
  T scale = 1;
  // For each pass but the last, a slot for each result of each butterfly but the first. Those of
  // the first pass include the scale.
  const T* twiddles = nullptr;
  const T* mix_twiddles = nullptr;  // as for MoveLoops::mix_row, but for the whole line
};

template <typename T>
struct RegisterLoop {
  size_t slots = 0;
  size_t lanes = 0;  // may be fewer than the widest vector has
  // A row is a line. A real one counts as interleaved, or split, values of half its length.
  void (*run)(const RegisterJob<T>&, size_t lines, const Rows<T>& from, const Rows<T>& to,
              Lookahead&) = nullptr;
};

// For complex lines of this length. `run` is null if there is none.
template <typename T>
RegisterLoop<T> FindRegisterLoop(size_t length);
template <>
RegisterLoop<float> FindRegisterLoop(size_t length);
template <>
RegisterLoop<double> FindRegisterLoop(size_t length);

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_REGISTERS_H_
