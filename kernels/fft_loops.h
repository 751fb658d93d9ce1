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
  ptrdiff_t imag = 0;  // from a real part to its imaginary part; 1 if interleaved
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
  // A first pass does one butterfly for each group g. It reads the rows `order[g] + j * span`, or,
  // with no `order`, `g * radix + j`; and writes the rows `g * radix + k`.
  const uint32_t* order = nullptr;
  // A later pass reads and writes the rows `(g * radix + j) * span + i` for each i below `span`.
  size_t span = 0;
  // For each i: a real factor for row 0, an unused part, then the other rows' complex factors.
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
  // By the format read, for split output.
  std::array<PassLoop<T>, 2> first = {};
  // From split to interleaved.
  PassLoop<T> only = nullptr;
  // By the format written, for split input.
  std::array<PassLoop<T>, 2> later = {};
};

// The corner of a line that is laid out as a matrix: multiplies as many rows as a vector has lanes
// by twiddles, and transposes them into slots, a square at a time.
template <typename T>
struct Turn {
  bool inverse = false;
  // Columns, at least a vector of them. The last square overlaps the one before.
  size_t columns = 0;
  const T* twiddles = nullptr;       // a slot for each row of each square
  const uint32_t* places = nullptr;  // the slot that each column goes to
};

template <typename T>
using TurnLoop = void (*)(const Turn<T>& turn, const Rows<T>& from, T* slots, Lookahead& lookahead);

// Loops for any odd radix work out this many pairs of results at once, on sums that stay in
// registers, and keep the inputs on the stack.
inline constexpr size_t kOddRadixBlock = 3;
inline constexpr size_t kMaxOddRadix = 127;

template <typename T>
struct ButterflyLoops {
  static constexpr size_t kMaxRadices = 20;

  size_t lanes = 0;
  size_t registers = 0;
  std::array<RadixLoops<T>, kMaxRadices> radices = {};  // ends at a radix of 0
  RadixLoops<T> any_odd_radix;
  TurnLoop<T> turn = nullptr;  // from split rows
  // First transforms the columns, which are as long as a vector. By the format read.
  std::array<TurnLoop<T>, 2> transform_and_turn = {};
};

// Up to a vector of lines of `count` values, of which value j belongs in slot `places[j]`, or in
// slot j if there is no such table. Lanes with no line get harmless values.
struct Transfer {
  size_t lines = 0;
  size_t count = 0;
  const uint32_t* places = nullptr;
};

// Lines with any steps. With no `imag`, zeros are read and nothing is written.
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
  void (*gather)(const Transfer&, const Lines<T>& from, T* slots, Lookahead&) = nullptr;
  void (*scatter)(const Transfer&, const T* slots, const Lines<T>& to, Lookahead&) = nullptr;

  // A real transform of length 2h is a complex one of length h and a step that mixes each value k
  // with value h - k. This does that step in place, on the h + 1 slots at `places`, if given.
  // `twiddles` has a complex value for each k up to h / 2.
  void (*mix_slots)(size_t half, const T* twiddles, const uint32_t* places, T* slots) = nullptr;

  // The same from one row to another, of at least two vectors, by the formats read and written.
  // `twiddles` is a whole number of slots.
  using MixRow = void (*)(size_t half, const T* twiddles, const Rows<T>& from, const Rows<T>& to,
                          Lookahead&);
  std::array<std::array<MixRow, 2>, 2> mix_row = {};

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
