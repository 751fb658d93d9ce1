// Complex transforms with one line in each SIMD lane, and the choice of their radices.

#ifndef PHASOR_KERNELS_FFT_LANES_H_
#define PHASOR_KERNELS_FFT_LANES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// A transform of one line.
struct RowSpec {
  size_t outputs() const { return real ? length / 2 + 1 : length; }

  size_t length = 1;
  bool inverse = false;
  double scale = 1;
  // The input has no imaginary parts. The length is then odd and the transform a forward one.
  bool real = false;
};

// The loops of one instruction set, and what they are estimated to cost. Costs are cycles on data
// in the nearest cache, fitted on Zen 5; only their ratios matter.
template <typename T>
class Toolbox {
 public:
  static constexpr double kImpossible = 1e30;
  // For one slot: a transpose, and a loop that is bound by its loads and stores.
  static constexpr double kTransposeCost = 4;
  static constexpr double kCopyCost = 2.6;
  static constexpr double kCallCost = 20;

  const ButterflyLoops<T>& butterflies = FindButterflyLoops<T>();
  const MoveLoops<T>& moves = FindMoveLoops<T>();
  const size_t lanes = butterflies.lanes;

  const RadixLoops<T>& LoopsOf(size_t radix) const;

  // The cheapest passes for a length, first to last, and their cost for one vector of lines.
  // A prime factor past kMaxOddRadix makes that kImpossible.
  std::vector<size_t> Radices(size_t length, bool real = false);
  double LaneCost(size_t length, bool real = false);

 private:
  struct Choice {
    double cost = kImpossible;  // for one slot
    size_t radix = 0;           // of the last pass, or for real values of the first
  };

  double PassCost(size_t radix, bool first) const;
  Choice Choose(size_t length);
  Choice ChooseReal(size_t length);

  std::map<size_t, Choice> choices_;
};

// Works in place in `length` slots. The first pass can read rows from elsewhere, and the last can
// write them.
template <typename T>
class LaneFft {
 public:
  LaneFft(Toolbox<T>& toolbox, const RowSpec& spec);

  // A shift by half the length is a change of sign at each odd index on the other side, which the
  // last twiddles can often make. Clears the shifts for which they now do.
  void TakeShifts(FftEdges& edges);

  // With no `from`, input j is in slot `places()[j]`. With no `to`, result k ends up in slot k.
  // A real transform takes no `to`.
  void Run(const Rows<T>* from, const Rows<T>* to, T* slots, Lookahead& lookahead) const;

  // The same on slots, each of which is first multiplied by one of `weights`: for input j, slot
  // `WeightPlace(j)`.
  void RunWeighted(const T* weights, const Rows<T>* to, T* slots, Lookahead& lookahead) const;
  size_t WeightPlace(size_t input) const;

  // In place, on several blocks of slots, `step` parts apart. For short lengths, where the calls
  // would take longer than the work.
  void RunBlocks(size_t blocks, size_t step, T* slots, Lookahead& lookahead) const;

  // Run in two parts, for several vectors of lines that lie side by side in `to`. Their last passes
  // take turns, so that each row is written in one piece. Needs two passes or more.
  void Start(const Rows<T>* from, T* slots, Lookahead& lookahead) const;
  void Finish(size_t vectors, const T* slots, size_t slots_step, const Rows<T>& to,
              Lookahead& lookahead) const;

  size_t passes() const { return pass_count_; }

  // Has one more entry, which names the slot after the last.
  const uint32_t* places() const { return places_.data(); }

  // How many slots the passes go through, all together.
  size_t visits() const { return outputs_ * pass_count_; }
  size_t table_bytes() const;

 private:
  struct Level {
    Pass<T> pass;
    RadixLoops<T> loops;
    size_t size = 0;   // of the transforms that this pass completes
    size_t chunk = 0;  // how many slots the passes before it finish at a time
    Table<T> twiddles;
    Table<T> roots;
  };

  void AddLevel(const Toolbox<T>& toolbox, size_t radix, const RowSpec& spec);

  // What one run works on.
  struct Job {
    const Rows<T>* from;
    const T* weights;
    Rows<T> slots;
    Lookahead& lookahead;
  };

  Rows<T> AsRows(T* slots) const {
    return {slots, static_cast<ptrdiff_t>(lanes_), static_cast<ptrdiff_t>(2 * lanes_), kSplit};
  }
  void RunLevels(const Job& job, size_t count, const Rows<T>& to) const;
  void RunRange(const Job& job, size_t count, size_t begin, size_t end, const Rows<T>& to) const;
  void RunPass(const Job& job, size_t index, size_t begin, size_t groups, const Rows<T>& to) const;

  size_t length_;
  size_t outputs_;
  size_t lanes_;
  bool small_;  // enough to run each pass on all slots at once
  // A single pass can neither scale nor go from interleaved rows to interleaved rows, so it is
  // followed by a level of radix 1, which this counts only if it scales.
  size_t pass_count_ = 0;
  std::vector<Level> levels_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> places_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_LANES_H_
