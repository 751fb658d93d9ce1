// The SIMD loops that FFT plans are made of, as tables of function pointers.
//
// Most work happens in *slots*. A slot is a vector of real parts followed by a vector of imaginary
// parts. Each lane belongs to a transform of its own, so butterflies need no shuffles.

#ifndef PHASOR_KERNELS_FFT_LOOPS_H_
#define PHASOR_KERNELS_FFT_LOOPS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace phasor::kernels::fft {

// How a run of complex values is stored. Indexes the tables below.
enum Format : uint8_t { kSplit, kInterleaved };

// Rows of complex values that are adjacent within each row. Distances count parts.
template <typename T>
struct Rows {
  T* real = nullptr;
  ptrdiff_t imag = 0;  // from a real part to its imaginary part; 1 if interleaved, 0 if real
  ptrdiff_t step = 0;  // from row to row
  Format format = kSplit;

  Rows AtRow(size_t row) const {
    return {real + static_cast<ptrdiff_t>(row) * step, imag, step, format};
  }
  Rows AtColumn(size_t column) const {
    return {real + (format == kInterleaved ? 2 * column : column), imag, step, format};
  }
};

// Memory to fetch bit by bit during the arithmetic, so that the two overlap: the next input and
// the next output. A tick asks for two cache lines of each.
struct Lookahead {
  static constexpr size_t kTickBytes = 128;
  static constexpr size_t kRateUnit = 256;

  std::array<uintptr_t, 2> address = {};
  std::array<ptrdiff_t, 2> step = {};
  size_t ticks = 0;
  size_t rate = 0;  // ticks for every kRateUnit slots that a loop goes through
};

// Butterflies of one radix. Twiddles come before the sums (decimation in time).
template <typename T>
struct Pass {
  size_t radix = 0;
  bool inverse = false;
  size_t groups = 0;
  // A first pass does one butterfly for each group g. It reads the rows `order[g] + j * span` or,
  // with no `order`, the rows of the group; and it writes the rows of the group.
  const uint32_t* order = nullptr;
  // A later pass reads and writes the rows `i + j * span` of each group, for each i below `span`.
  size_t span = 0;
  ptrdiff_t from_group_step = 0;  // in parts
  ptrdiff_t to_group_step = 0;
  // In a later pass, for each i: a real factor for row 0, an unused part, then the other rows'
  // complex factors. In a weighted first pass, a slot of factors for each slot.
  const T* twiddles = nullptr;
  // For a radix with no loop of its own: see OddRadixTable.
  const T* roots = nullptr;
};

template <typename T>
using PassLoop = void (*)(const Pass<T>& pass, const Rows<T>& from, const Rows<T>& to,
                          Lookahead& lookahead);

template <typename T>
struct RadixLoops {
  size_t radix = 0;
  double operations = 0;  // vector operations for each slot, twiddles aside
  // By the formats read and written, of which one is split.
  std::array<std::array<PassLoop<T>, 2>, 2> first = {};
  // These two read slots, and go by the format written.
  std::array<PassLoop<T>, 2> weighted_first = {};
  std::array<PassLoop<T>, 2> later = {};
  // For forward transforms of real values and odd length, which work out only the lower half of
  // each spectrum. Both write slots, and the second works in place. Null for some radices.
  PassLoop<T> real_first = nullptr;
  PassLoop<T> real_later = nullptr;
};

// Transposes as many rows as a vector has lanes into slots, a square at a time.
struct Turn {
  bool inverse = false;
  // At least a vector of them. The last square overlaps the one before.
  size_t columns = 0;
  const uint32_t* places = nullptr;  // the slot that each column goes to
  bool swaps_parts = false;
};

template <typename T>
using TurnLoop = void (*)(const Turn& turn, const Rows<T>& from, T* slots, Lookahead& lookahead);

// Loops for any odd radix work out this many pairs of results at once, on sums that stay in
// registers, and keep the inputs on the stack.
inline constexpr size_t kOddRadixBlock = 3;
inline constexpr size_t kRealRadixBlock = 5;  // real inputs have half as many sums for each
inline constexpr size_t kMaxOddRadix = 127;

template <typename T>
struct ButterflyLoops {
  static constexpr size_t kMaxRadices = 20;

  size_t lanes = 0;
  size_t registers = 0;
  std::array<RadixLoops<T>, kMaxRadices> radices = {};  // ends at a radix of 0
  RadixLoops<T> any_odd_radix;
  TurnLoop<T> turn = nullptr;  // from slots
  // First transforms the columns, which are as long as a vector. By the format read.
  std::array<TurnLoop<T>, 2> transform_and_turn = {};
};

// Lines of `count` values, in blocks of one for each lane. Value j belongs in slot `places[j]` of
// its block, or in slot j if there is no such table. Lanes with no line get harmless values.
struct Transfer {
  size_t lines = 0;
  size_t count = 0;
  const uint32_t* places = nullptr;
  size_t block_step = 0;  // in parts
};

// Groups of adjacent lines, which together fill no more than one block.
struct Groups {
  size_t count = 0;
  ptrdiff_t step = 0;  // in parts
};

struct Range {
  size_t begin = 0;
  size_t end = 0;
};

// Lines with any steps. With no `imag`, the imaginary half of each slot means nothing.
template <typename T>
struct Lines {
  T* real = nullptr;
  T* imag = nullptr;
  ptrdiff_t step = 0;
  ptrdiff_t line_step = 0;

  Lines At(size_t line, size_t index = 0) const {
    const ptrdiff_t offset =
        static_cast<ptrdiff_t>(line) * line_step + static_cast<ptrdiff_t>(index) * step;
    return {real + offset, imag == nullptr ? nullptr : imag + offset, step, line_step};
  }
};

template <typename T>
struct MoveLoops {
  // With no lines at all in `from`, gives zeros.
  void (*gather)(const Transfer&, const Lines<T>& from, T* slots, Lookahead&) = nullptr;
  void (*scatter)(const Transfer&, const T* slots, const Lines<T>& to, Lookahead&) = nullptr;

  // The same for `lines` in each group, where a row holds one value of each line. By its format.
  using GatherGroups = void (*)(const Transfer&, Groups, const Rows<T>& from, T* slots);
  using ScatterGroups = void (*)(const Transfer&, Groups, const T* slots, const Rows<T>& to);
  std::array<GatherGroups, 2> gather_groups = {};
  std::array<ScatterGroups, 2> scatter_groups = {};

  // Negates `count` aligned vectors, `step` parts apart.
  void (*negate)(size_t count, T* first, size_t step) = nullptr;

  // Multiplies each slot by a slot of `by_lane` and a value of `by_slot`.
  void (*twist)(size_t count, const T* by_lane, const T* by_slot, T* slots, Lookahead&) = nullptr;

  // A real transform of length 2h is a complex one of length h and a step that mixes each value k
  // with value h - k. These do that step in place, in h + 1 slots: after a forward transform, and
  // before an inverse one. `twiddles` has a complex value for each k up to h / 2.
  void (*finish_spectrum)(size_t half, const T* twiddles, T* slots) = nullptr;
  void (*prepare_spectrum)(size_t half, const T* twiddles, const uint32_t* places,
                           T* slots) = nullptr;

  // The same step from one row to another, of at least two vectors, by the formats read and
  // written, for a range of k that starts at a whole vector. `twiddles` is a whole number of slots.
  using MixRow = void (*)(size_t half, Range, const T* twiddles, const Rows<T>& from,
                          const Rows<T>& to, Lookahead&);
  std::array<std::array<MixRow, 2>, 2> mix_row = {};

  // From the lower half of a spectrum of odd length n to its Hartley form, which is real: value k
  // is the sum of the parts of bin k, and value n - k their difference. Unfolding, a forward real
  // transform and unfolding again make an inverse one. The first works in place. The second takes
  // a range of k that is a vector or more long and leaves out 0, and goes by the format read.
  void (*unfold)(size_t length, const uint32_t* places, T* slots) = nullptr;
  using UnfoldRow = void (*)(size_t length, Range, const Rows<T>& from, T* to);
  std::array<UnfoldRow, 2> unfold_row = {};

  // Slot j holds bins `k + j * height` of a real line of odd length, for a range of k that is at
  // most a vector long. Writes those in the lower half of the spectrum, and the mirror images of
  // the others. By the format written.
  using FoldBand = void (*)(size_t height, size_t width, Range, const T* slots, const Rows<T>& to);
  std::array<FoldBand, 2> fold_band = {};

  // Multiplies one row by `factors`, a whole number of slots, or with none copies it.
  using MultiplyRow = void (*)(size_t count, const T* factors, const Rows<T>& from,
                               const Rows<T>& to);
  std::array<std::array<MultiplyRow, 2>, 2> multiply_row = {};
};

// For the best instruction set that is allowed now. T is float or double.
template <typename T>
const ButterflyLoops<T>& FindButterflyLoops();
template <>
const ButterflyLoops<float>& FindButterflyLoops();
template <>
const ButterflyLoops<double>& FindButterflyLoops();

template <typename T>
const MoveLoops<T>& FindMoveLoops();
template <>
const MoveLoops<float>& FindMoveLoops();
template <>
const MoveLoops<double>& FindMoveLoops();

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_LOOPS_H_
