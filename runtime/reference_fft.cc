#include <bit>
#include <cmath>
#include <numbers>

#include "kissfft/kissfft.hh"
#include "phasor/runtime/reference.h"

namespace phasor {
namespace {

// KissFFT takes quadratic time in each prime factor, and loses accuracy with it.
constexpr size_t kLargestDirectFactor = 64;

bool IsSmooth(size_t length) {
  for (size_t factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

std::vector<Number> Direct(const std::vector<Number>& line, bool inverse) {
  std::vector<Number> result(line.size());
  kissfft<long double>(line.size(), inverse).transform(line.data(), result.data());
  return result;
}

// Bluestein's method: the transform as a convolution with a chirp, at a smooth length.
std::vector<Number> ByConvolution(const std::vector<Number>& line, bool inverse) {
  const size_t length = line.size();
  const size_t padded = std::bit_ceil(2 * length - 1);
  std::vector<Number> chirp(length);
  std::vector<Number> signal(padded);
  std::vector<Number> filter(padded);
  for (size_t k = 0; k < length; ++k) {
    const auto phase = static_cast<long double>(static_cast<__int128>(k) * k % (2 * length));
    chirp[k] =
        std::polar(1.0L, (inverse ? 1 : -1) * std::numbers::pi_v<long double> * phase / length);
    signal[k] = line[k] * chirp[k];
    filter[k] = filter[(padded - k) % padded] = std::conj(chirp[k]);
  }
  signal = Direct(signal, false);
  filter = Direct(filter, false);
  for (size_t k = 0; k < padded; ++k) signal[k] *= filter[k];
  signal = Direct(signal, true);
  for (size_t k = 0; k < length; ++k) chirp[k] *= signal[k] / static_cast<long double>(padded);
  return chirp;
}

}  // namespace

std::vector<Number> ReferenceFft(const std::vector<Number>& line, bool inverse) {
  if (line.size() <= 1) return line;
  return IsSmooth(line.size()) ? Direct(line, inverse) : ByConvolution(line, inverse);
}

}  // namespace phasor
