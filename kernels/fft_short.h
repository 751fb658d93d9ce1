// Transforms of interleaved lines that are one butterfly long. They go from memory to memory
// through the registers alone, and give the same bits as a LaneFft of one pass.

#ifndef PHASOR_KERNELS_FFT_SHORT_H_
#define PHASOR_KERNELS_FFT_SHORT_H_

#include <cstddef>

#include "phasor/kernels/fft_loops.h"

namespace phasor::kernels::fft {

// For one line in each lane, so many times. `lookahead` is spread over all of them.
template <typename T>
using ShortLoop = void (*)(size_t blocks, bool inverse, T scale, const Lines<T>& from,
                           const Lines<T>& to, Lookahead& lookahead);

// Null if there is none for this length.
template <typename T>
ShortLoop<T> FindShortLoop(size_t length);
template <>
ShortLoop<float> FindShortLoop(size_t length);
template <>
ShortLoop<double> FindShortLoop(size_t length);

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_SHORT_H_
