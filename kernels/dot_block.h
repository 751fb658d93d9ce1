// The register-blocked loops under every matrix product and convolution. Only dot.cc calls them.

#ifndef PHASOR_KERNELS_DOT_BLOCK_H_
#define PHASOR_KERNELS_DOT_BLOCK_H_

#include <cstddef>
#include <cstdint>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// What the lanes of a vector run along.
enum class DotForm : uint8_t {
  kOuter,  // Columns. Each left element is broadcast.
  kInner,  // The depth, in both operands. For few columns, or a transposed right operand.
};

// Done to each sum while it is still in a register: the scale, then the bias, then the clamp.
struct DotFinish {
  bool empty() const { return bias == nullptr && bounds == nullptr && scale == nullptr; }
  // For the columns that start this many bytes further on.
  DotFinish After(size_t bytes) const {
    const auto moved = [&](const void* values) {
      return values != nullptr ? static_cast<const char*>(values) + bytes : nullptr;
    };
    return {moved(bias), bounds, moved(scale)};
  }

  const void* bias = nullptr;    // One value for each column, adjacent, like the scale.
  const void* bounds = nullptr;  // The lowest and the highest result. NaN stays.
  const void* scale = nullptr;
};

// `blocks` blocks of rows times one panel of the right operand. Steps count bytes.
struct DotBlock {
  // A left row is `runs` runs of `depth` elements. Run i starts `left_offset + i * left_run_step`
  // past `table[i * table_step + row]` or, without a table, past `left + row * left_row_step`.
  const char* left;
  ptrdiff_t left_row_step;
  ptrdiff_t left_run_step;
  ptrdiff_t left_depth_step;
  const char* const* table;
  size_t table_step;
  ptrdiff_t left_offset;
  size_t runs;
  size_t depth;

  // The step is between columns in the inner form. In the others it is between rows, which are
  // read in whole vectors.
  const char* right;
  ptrdiff_t right_step;
  // Memory that a later call will need, fetched one cache line for each step of the depth.
  uintptr_t ahead;
  uintptr_t ahead_end;

  char* out;
  ptrdiff_t out_row_step;
  size_t blocks;
  size_t columns;
  bool accumulate;  // Add the sums to what `out` holds.
  DotFinish finish;
};

inline constexpr size_t kCacheLineBytes = 64;

constexpr size_t WholeLines(size_t bytes) {
  return (bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

// Eight sums hide the latency of two multiply-add units, and more row pointers than that do not
// fit x86's integer registers.
inline constexpr size_t kMaxBlockRows = 8;
// Four vectors by six rows, with their operands, fill 32 registers.
inline constexpr size_t kMaxBlockWidth = 4;

struct DotBlockKernel {
  void (*run)(const DotBlock& block) = nullptr;
  size_t rows = 0;
};

// The kernels of one form and type. A width counts columns in the inner form, else vectors.
struct DotBlockKernels {
  size_t element_size = 0;
  size_t lanes = 0;
  size_t max_width = 0;
  // By width - 1 and rows - 1: the tallest kernel that is no taller. All sum in the same order.
  DotBlockKernel fitting[kMaxBlockWidth][kMaxBlockRows];
  // By width - 1, and often null: a faster kernel for a last vector that is at most half full.
  DotBlockKernel half_tail[kMaxBlockWidth];
};

// `lane` is a float or an integer of 32 or 64 bits, or else one of the two below. Integers have no
// inner form, and those two have only the outer one; the result is then null.
const DotBlockKernels* FindDotBlockKernels(DotForm form, Lane lane);

// Here an element is 32 bits of neighbours along the depth. For kU8, four unsigned bytes on the
// left meet four signed ones, and sums are int32. For kBF16 there are two, and sums are float32;
// this is null if the CPU has no instruction for it.
const DotBlockKernels* FindNarrowBlockKernels(Lane lane);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_DOT_BLOCK_H_
