// Transforms of one row of adjacent values, which fill the lanes from within the row.

#ifndef PHASOR_KERNELS_FFT_ROW_H_
#define PHASOR_KERNELS_FFT_ROW_H_

#include <algorithm>
#include <cstddef>
#include <memory>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_loops.h"

namespace phasor::kernels::fft {

// Who works on a row: the calling thread, which prefetches as it goes, or else several.
struct Crew {
  // Calls `work(range, thread, lookahead)` on ranges that make up `count` values. Each starts at a
  // whole vector and has one at least, so the overlap of the last two vectors is within one range.
  template <typename Work>
  void Share(size_t count, const Work& work) {
    if (threads == nullptr) return work(Range{0, count}, 0, lookahead);
    constexpr size_t kPartsForEachThread = 4;  // so that the others can help one that is late
    const size_t vectors = count / lanes;
    const size_t parts = std::clamp<size_t>(vectors, 1, kPartsForEachThread * threads->count());
    const auto start = [&](size_t part) {
      return part == parts ? count : vectors * part / parts * lanes;
    };
    const auto run = [&](size_t thread, size_t part) {
      Lookahead none;
      work(Range{start(part), start(part + 1)}, thread, none);
    };
    threads->ForEach(
        parts,
        [](const void* context, size_t thread, size_t part) {
          (*static_cast<decltype(&run)>(context))(thread, part);
        },
        &run);
  }

  Lookahead lookahead;
  const FftThreads* threads = nullptr;
  size_t lanes = 0;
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
  virtual void Run(const Rows<T>& from, const Rows<T>& to, T* workspace, Crew& crew) const = 0;

  virtual size_t workspace_parts() const = 0;
  virtual size_t thread_parts() const = 0;  // more for each thread past the first
  virtual size_t visits() const = 0;        // as in LaneFft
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
