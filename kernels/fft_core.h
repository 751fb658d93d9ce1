// What the methods behind FftPlan have in common.

#ifndef PHASOR_KERNELS_FFT_CORE_H_
#define PHASOR_KERNELS_FFT_CORE_H_

#include <algorithm>
#include <cstddef>
#include <optional>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_row.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// The transform at the heart of a spec.
//
// A real line of even length is *packed*: its even and odd values are the parts of a complex line
// of half the length. One of odd length has passes of its own, which only go forwards. They serve
// for the inverse too, as they give Hartley's transform, which is its own inverse: see `unfold`.
// No two lines ever share a transform, which would let one's NaN or rounding errors into the other.
struct Core : RowSpec {
  explicit Core(const FftSpec& spec)
      : from_real(spec.kind == FftKind::kRealToComplex),
        to_real(spec.kind == FftKind::kComplexToReal),
        packed((from_real || to_real) && spec.length % 2 == 0),
        edges(spec.edges) {
    length = packed ? spec.length / 2 : spec.length;
    real = (from_real || to_real) && !packed;
    inverse = (to_real && packed) || spec.kind == FftKind::kInverse;
    scale = spec.scale * (from_real && packed ? 0.5 : 1);
    read = to_real ? spec.length / 2 + 1 : length;
    written = from_real ? spec.length / 2 + 1 : length;
    if (from_real) {
      edges.zeros /= 2;
      edges.input_shift /= 2;
    }
    if (to_real) edges.output_shift /= 2;
  }

  size_t present() const { return read - edges.zeros; }

  // These call `move(index, place, count)` for each run of values that stay together, of the inputs
  // that are present, of the zeros after them, and of the results.
  template <typename Move>
  void ForEachInputRun(const Move& move) const {
    ForEachRun(0, present(), read, edges.input_shift, move);
  }
  template <typename Move>
  void ForEachZeroRun(const Move& move) const {
    ForEachRun(present(), read, read, edges.input_shift, move);
  }
  template <typename Move>
  void ForEachOutputRun(const Move& move) const {
    ForEachRun(0, written, written, edges.output_shift, move);
  }

  // One side of a call, as complex lines.
  template <typename T>
  Lines<T> View(const FftLines& lines, bool is_real) const {
    T* first = static_cast<T*>(lines.real);
    if (!is_real) return {first, static_cast<T*>(lines.imag), lines.step, lines.line_step};
    if (!packed) return {first, nullptr, lines.step, lines.line_step};
    return {first, first + lines.step, 2 * lines.step, lines.line_step};
  }

  // The twiddles of the real transforms in MoveLoops: -i exp(-pi i k / length), or its conjugate.
  template <typename T>
  Table<T> MixTwiddles(size_t count, size_t lanes) const {
    if (!packed) return {};
    const Roots<T> roots(4 * length, inverse);
    Table<T> table(count, lanes);
    for (size_t k = 0; k < RoundUp(count, lanes); ++k) table.Set(k, roots(2 * k + length));
    return table;
  }

  bool from_real;
  bool to_real;
  bool packed;
  FftEdges edges;  // in complex values; a method clears those that its tables see to
  size_t read;     // complex values in each line of the input, with the zeros
  size_t written;

 private:
  template <typename Move>
  static void ForEachRun(size_t begin, size_t end, size_t size, size_t shift, const Move& move) {
    const size_t wrap = std::clamp(size - shift, begin, end);
    if (begin < wrap) move(begin, begin + shift, wrap - begin);
    if (wrap < end) move(wrap, wrap + shift - size, end - wrap);
  }
};

// The values that are `distance` parts apart as one row, if they are adjacent.
template <typename T>
std::optional<Rows<T>> AsRows(const Lines<T>& lines, ptrdiff_t distance, ptrdiff_t row_step) {
  const ptrdiff_t imag = lines.imag == nullptr ? 0 : lines.imag - lines.real;
  if (distance != 1 && (distance != 2 || imag != 1)) return std::nullopt;
  return Rows<T>{lines.real, imag, row_step, distance == 1 ? kSplit : kInterleaved};
}

// Both have imaginary parts, or neither has.
template <typename T>
void CopyLine(const Lines<T>& from, const Lines<T>& to, size_t count) {
  for (ptrdiff_t j = 0; j < static_cast<ptrdiff_t>(count); ++j) {
    to.real[j * to.step] = from.real[j * from.step];
    if (to.imag != nullptr) to.imag[j * to.step] = from.imag[j * from.step];
  }
}

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_CORE_H_
