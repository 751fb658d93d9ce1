// Matrix products. The constructor chooses the loops once, from the shape of the whole product, so
// no bit of a result depends on the tiles in which it is then computed.
//
//   const DotKernel dot({.rows = m, .depth = k, .columns = n, .left = {k, 1}, .right = {n, 1}});
//   dot.Run({.left = a, .right = b, .out = c, .out_row_step = n, .rows = m, .columns = {0, n},
//            .scratch = scratch});  // of dot.scratch_bytes()

#ifndef PHASOR_KERNELS_DOT_H_
#define PHASOR_KERNELS_DOT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/lane.h"

namespace phasor::kernels {

struct Interval {
  size_t begin = 0;
  size_t end = 0;
};

// No size is zero. Steps count elements.
struct DotShape {
  Lane lane = Lane::kF32;  // See FindDotBlockKernels.
  size_t rows = 1;
  size_t depth = 1;
  size_t columns = 1;
  Steps left;
  Steps right;
  bool packed = false;  // Run() is given what Pack() wrote, in place of the right operand.

  // For convolutions. A left row is `runs` equal runs, found through a table. The right operand's
  // rows come in `taps` equal groups, `tap_step` apart.
  size_t runs = 1;
  size_t taps = 1;
  ptrdiff_t tap_step = 0;
};

struct DotTile {
  const void* left = nullptr;   // The tile's first row.
  const void* right = nullptr;  // Column 0, which need not be the tile's first.
  void* out = nullptr;          // The tile's first result. Columns are adjacent.
  ptrdiff_t out_row_step = 0;
  size_t rows = 0;
  Interval columns;
  DotFinish finish;         // From the tile's first column on.
  void* scratch = nullptr;  // Aligned to a cache line.

  // In place of `left`: run i of row r starts `i * run_step` bytes past `table[i * table_step +
  // r]`.
  const char* const* table = nullptr;
  size_t table_step = 0;
  ptrdiff_t run_step = 0;
  ptrdiff_t left_offset = 0;  // Bytes that are added to the start of every run.
};

class DotKernel {
 public:
  // Rows that share one pass over the right operand. With a block of the depth they fill less than
  // half of a 1 MB cache.
  static constexpr size_t kRowsPerPass = 144;
  // Tiles waste no work if their rows are a multiple of this, which every block's height divides.
  static constexpr size_t kRowGrain = 24;

  explicit DotKernel(const DotShape& shape);

  // A rough guess, for choosing between two ways to pose one product.
  double cycles() const { return cycles_; }
  size_t scratch_bytes() const;

  // Equal for two kernels that pack one operand to the same bytes.
  std::array<size_t, 4> packing() const {
    return {static_cast<size_t>(form_), panel_columns_, block_runs_, block_depth_};
  }
  // A multiple of the cache line, to which `packed` must be aligned.
  size_t packed_bytes() const;
  void Pack(const void* right, void* packed) const;
  // The reverse, for a right operand in which no two elements lie in one place.
  void Unpack(const void* packed, void* right) const;

  void Run(const DotTile& tile) const;

 private:
  void Choose(DotForm form);
  double GuessCycles() const;
  size_t Padded(size_t columns) const;
  void PackPanel(const void* right, Interval depth, Interval columns, char* to) const;
  void FindPanel(const DotTile& tile, Interval depth, Interval columns, DotBlock& block) const;
  const DotBlockKernel& NextKernel(DotBlock& block, size_t rows) const;
  void RunPanel(DotBlock& block, size_t rows) const;
  void RunPass(const DotTile& tile, Interval rows) const;
  template <typename Visitor>
  void ForEachDepthBlock(const Visitor& visit) const;
  template <typename Visitor>
  size_t ForEachPanel(const Visitor& visit) const;
  template <typename Visitor>
  void ForEachCopy(Interval depth, Interval columns, const Visitor& visit) const;

  DotShape shape_;
  DotForm form_ = DotForm::kOuter;
  const DotBlockKernels* kernels_ = nullptr;
  CopyKernel copy_ = nullptr;
  size_t unit_ = 0;  // Columns in one unit of a kernel's width: a power of two.
  size_t panel_columns_ = 0;
  size_t run_depth_ = 0;
  // One call sums `block_runs_` whole runs, or `block_depth_` elements of one.
  size_t block_runs_ = 0;
  size_t block_depth_ = 0;
  bool in_place_ = false;  // The right operand is read where it lies.
  double cycles_ = 0;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_DOT_H_
