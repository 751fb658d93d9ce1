// Complex transforms of one row of adjacent values, which fill the lanes from within the row.

#ifndef PHASOR_KERNELS_FFT_ROW_H_
#define PHASOR_KERNELS_FFT_ROW_H_

#include <cstddef>
#include <memory>

#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_loops.h"

namespace phasor::kernels::fft {

struct RowSpec {
  size_t length = 1;
  bool inverse = false;
  double scale = 1;
  // Inputs from this one on are zeros, and results from this one on need not be right.
  size_t inputs = length;
  size_t outputs = length;
};

template <typename T>
class RowFft {
 public:
  // Each takes the cheapest method. That clears the `edges` which it sees to at no cost;
  // conjugation only if `reads_input`.
  static std::unique_ptr<const RowFft> Create(Toolbox<T>& toolbox, const RowSpec& spec,
                                              FftEdges& edges, bool reads_input);
  static double Cost(Toolbox<T>& toolbox, const RowSpec& spec);

  RowFft() = default;
  RowFft(const RowFft&) = delete;
  RowFft& operator=(const RowFft&) = delete;
  virtual ~RowFft() = default;

  // Reads all of `from` before it writes to `to`.
  virtual void Run(const Rows<T>& from, const Rows<T>& to, T* workspace,
                   Lookahead& lookahead) const = 0;

  virtual size_t workspace_parts() const = 0;
  virtual size_t visits() const = 0;  // as in LaneFft
  virtual size_t table_bytes() const = 0;
};

// The distance between planes of `count` parts in a workspace. It is an odd number of cache lines,
// which keeps the planes aligned and spreads them over the cache's sets.
template <typename T>
constexpr size_t PlanePitch(size_t count) {
  constexpr size_t kCacheLine = 64 / sizeof(T);
  return (DivideUp(count, kCacheLine) | 1) * kCacheLine;
}

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_ROW_H_
