#include "phasor/kernels/dot.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hwy/base.h"
#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {
namespace {

using hwy::DivCeil;
using hwy::RoundUpTo;

// The depth is summed in blocks, which keeps a panel in cache and stops long sums from stalling.
// These count the bytes of one left row.
constexpr size_t kWideBlockBytes = 3072;    // A panel of 512-bit vectors streams from level 2.
constexpr size_t kNarrowBlockBytes = 1536;  // Others fit level 1.
constexpr size_t kInnerBlockBytes = 8192;   // Each lane has its own sum.
// A large operand read in place: no more rows at once than hardware prefetchers can follow.
constexpr size_t kStreamedRows = 32;

// An operand of this size stays in level 1 whatever its steps.
constexpr size_t kSmallBytes = size_t{32} << 10;
constexpr size_t kAliasingBytes = 1024;
// Smaller panels belong to small operands, which are in cache already.
constexpr size_t kFetchedBytes = size_t{4} << 10;
// Fewer rows than this do not repay the packing of a panel.
constexpr size_t kFewRows = 12;

// The size of the fewest equal pieces of `total` that are no larger than `most`.
size_t EvenPiece(size_t total, size_t most) { return DivCeil(total, DivCeil(total, most)); }

ptrdiff_t Times(size_t count, ptrdiff_t step) { return static_cast<ptrdiff_t>(count) * step; }

}  // namespace

DotKernel::DotKernel(const DotShape& shape) : shape_(shape), run_depth_(shape.depth / shape.runs) {
  if (shape_.columns == 1) shape_.right.column = 1;
  if (shape_.depth == shape_.taps) {
    if (shape_.taps > 1) shape_.right.row = shape_.tap_step;
    shape_.taps = 1;
  } else if (shape_.tap_step == Times(shape_.depth / shape_.taps, shape_.right.row)) {
    shape_.taps = 1;
  }
  Choose(DotForm::kOuter);
  if (shape.left.column == 1 && FindDotBlockKernels(DotForm::kInner, shape.lane) != nullptr) {
    const double outer_cycles = cycles_;
    Choose(DotForm::kInner);
    if (outer_cycles <= cycles_) Choose(DotForm::kOuter);
  }
  const Steps& from = shape_.right;
  const size_t rows = shape_.depth / shape_.taps;
  // Panels vary in height and row step, so the lookup is told of none that it could specialise on.
  copy_ = FindCopy(kernels_->element_size,
                   form_ == DotForm::kInner
                       ? Block{panel_columns_ + 1, rows, {from.column, from.row}, {2, 1}}
                       : Block{rows + 1, panel_columns_, from, {2, 1}});
}

void DotKernel::Choose(DotForm form) {
  form_ = form;
  kernels_ = FindDotBlockKernels(form, shape_.lane);
  const size_t size = kernels_->element_size;
  const bool inner = form == DotForm::kInner;
  unit_ = inner ? 1 : kernels_->lanes;
  panel_columns_ = unit_ * kernels_->max_width;

  const bool wide = kernels_->lanes * size >= kCacheLineBytes;
  size_t most = (inner ? kInnerBlockBytes : wide ? kWideBlockBytes : kNarrowBlockBytes) / size;
  in_place_ = !shape_.packed && shape_.taps == 1;
  if (inner) {
    in_place_ &= shape_.right.row == 1;
  } else {
    const size_t step = std::abs(shape_.right.row);
    // Rows that are not a large power of two apart spread over the sets of level 1.
    const bool spread = step * size % kAliasingBytes != 0;
    const bool compact =
        step <= panel_columns_ ||
        (spread ? std::min(2 * panel_columns_, step) : step) * shape_.depth * size <= kSmallBytes;
    in_place_ &= shape_.right.column == 1 && (compact || shape_.rows < kFewRows);
    if (in_place_ && !compact) most = kStreamedRows;
  }
  block_depth_ = run_depth_ <= most ? run_depth_ : RoundUpTo(EvenPiece(run_depth_, most), 16);
  block_runs_ = EvenPiece(shape_.runs, std::max<size_t>(most / run_depth_, 1));
  cycles_ = GuessCycles();
}

// For a core that starts two multiply-adds a cycle, each taking four.
double DotKernel::GuessCycles() const {
  constexpr double kLatency = 4;
  constexpr double kCallCycles = 20;
  constexpr double kLaneSumCycles = 2;
  const bool inner = form_ == DotForm::kInner;
  const size_t units = DivCeil(shape_.columns, unit_);
  const size_t width = std::min(units, kernels_->max_width);
  const size_t height = kernels_->fitting[width - 1][std::min(shape_.rows, kMaxBlockRows) - 1].rows;
  const auto sums = static_cast<double>(width * height);
  const auto steps = static_cast<double>(inner ? shape_.runs * DivCeil(run_depth_, kernels_->lanes)
                                               : shape_.depth);
  const double block =
      kCallCycles + steps * std::max(kLatency, sums / 2) + sums * (inner ? kLaneSumCycles : 1);
  const double products =
      block * static_cast<double>(shape_.rows) * static_cast<double>(units) / sums;
  if (shape_.packed || in_place_) return products;
  const bool transposes = (inner ? shape_.right.row : shape_.right.column) != 1;
  const double per_element = (transposes ? 8.0 : 2.0) / static_cast<double>(kernels_->lanes);
  return products + per_element * static_cast<double>(DivCeil(shape_.rows, kRowsPerPass)) *
                        static_cast<double>(shape_.depth) * static_cast<double>(units * unit_);
}

HWY_INLINE size_t DotKernel::Padded(size_t columns) const {
  return (columns + unit_ - 1) & ~(unit_ - 1);
}

size_t DotKernel::scratch_bytes() const {
  if (shape_.packed) return 0;
  return block_runs_ * block_depth_ * panel_columns_ * kernels_->element_size;
}

// A tile that starts within a vector reads less than one vector past the last panel.
size_t DotKernel::packed_bytes() const {
  return WholeLines((shape_.depth * Padded(shape_.columns) + unit_) * kernels_->element_size);
}

// Calls `visit(runs, depth within each of them, depth within the whole row)`.
template <typename Visitor>
HWY_INLINE void DotKernel::ForEachDepthBlock(const Visitor& visit) const {
  for (size_t run = 0; run < shape_.runs; run += block_runs_) {
    for (size_t k = 0; k < run_depth_; k += block_depth_) {
      const Interval runs{run, std::min(run + block_runs_, shape_.runs)};
      const Interval within{k, std::min(k + block_depth_, run_depth_)};
      visit(runs, within, Interval{run * run_depth_ + k, (runs.end - 1) * run_depth_ + within.end});
    }
  }
}

// Calls `visit(depth, columns, bytes before it)` for each packed panel, in the order in which a
// pass reads them. Gives the bytes of all.
template <typename Visitor>
size_t DotKernel::ForEachPanel(const Visitor& visit) const {
  size_t bytes = 0;
  ForEachDepthBlock([&](Interval /*runs*/, Interval /*within*/, Interval depth) {
    for (size_t first = 0; first < shape_.columns; first += panel_columns_) {
      const size_t count = std::min(panel_columns_, shape_.columns - first);
      visit(depth, Interval{first, first + count}, bytes);
      bytes += (depth.end - depth.begin) * Padded(count) * kernels_->element_size;
    }
  });
  return bytes;
}

// Calls `visit(block, bytes into the right operand, bytes into the panel)` for each copy that fills
// a panel.
template <typename Visitor>
HWY_INLINE void DotKernel::ForEachCopy(Interval depth, Interval columns,
                                       const Visitor& visit) const {
  const size_t size = kernels_->element_size;
  const size_t count = columns.end - columns.begin;
  const size_t height = depth.end - depth.begin;
  const Steps& steps = shape_.right;
  const size_t tap_depth = shape_.depth / shape_.taps;
  for (size_t k = depth.begin; k < depth.end;) {
    const size_t rows = std::min(depth.end - k, tap_depth - k % tap_depth);
    const ptrdiff_t first = Times(k / tap_depth, shape_.tap_step) +
                            Times(k % tap_depth, steps.row) + Times(columns.begin, steps.column);
    if (form_ == DotForm::kInner) {
      visit(Block{count, rows, {steps.column, steps.row}, {Times(height, 1), 1}},
            Times(size, first), (k - depth.begin) * size);
    } else {
      visit(Block{rows, count, steps, {Times(Padded(count), 1), 1}}, Times(size, first),
            (k - depth.begin) * Padded(count) * size);
    }
    k += rows;
  }
}

void DotKernel::PackPanel(const void* right, Interval depth, Interval columns, char* to) const {
  const size_t count = columns.end - columns.begin;
  if (Padded(count) != count) {
    std::memset(to, 0, (depth.end - depth.begin) * Padded(count) * kernels_->element_size);
  }
  ForEachCopy(depth, columns, [&](const Block& block, ptrdiff_t in_right, size_t in_panel) {
    copy_(block, static_cast<const char*>(right) + in_right, to + in_panel);
  });
}

void DotKernel::Pack(const void* right, void* packed) const {
  char* to = static_cast<char*>(packed);
  const size_t bytes = ForEachPanel([&](Interval depth, Interval columns, size_t panel) {
    PackPanel(right, depth, columns, to + panel);
  });
  std::memset(to + bytes, 0, packed_bytes() - bytes);
}

void DotKernel::Unpack(const void* packed, void* right) const {
  ForEachPanel([&](Interval depth, Interval columns, size_t panel) {
    ForEachCopy(depth, columns, [&](Block block, ptrdiff_t in_right, size_t in_panel) {
      std::swap(block.from, block.to);
      FindCopy(kernels_->element_size, block)(block,
                                              static_cast<const char*>(packed) + panel + in_panel,
                                              static_cast<char*>(right) + in_right);
    });
  });
}

HWY_INLINE void DotKernel::FindPanel(const DotTile& tile, Interval depth, Interval columns,
                                     DotBlock& block) const {
  const size_t size = kernels_->element_size;
  const size_t height = depth.end - depth.begin;
  const bool inner = form_ == DotForm::kInner;
  const char* right = static_cast<const char*>(tile.right);
  block.columns = columns.end - columns.begin;
  if (shape_.packed) {
    const size_t first = columns.begin & ~(panel_columns_ - 1);
    const size_t width = Padded(std::min(panel_columns_, shape_.columns - first));
    const char* panel = right + (depth.begin * Padded(shape_.columns) + first * height) * size;
    block.right = panel + (columns.begin - first) * (inner ? height : 1) * size;
    block.right_step = Times((inner ? height : width) * size, 1);
  } else if (in_place_ && columns.begin + Padded(block.columns) <= shape_.columns) {
    const Steps& steps = shape_.right;
    block.right =
        right + Times(size, Times(depth.begin, steps.row) + Times(columns.begin, steps.column));
    block.right_step = Times(size, inner ? steps.column : steps.row);
  } else {
    PackPanel(right, depth, columns, static_cast<char*>(tile.scratch));
    block.right = static_cast<const char*>(tile.scratch);
    block.right_step = Times((inner ? height : Padded(block.columns)) * size, 1);
  }
  // What follows a dense panel is the next one to be read.
  const size_t bytes = height * block.right_step;
  const bool dense = block.right != tile.scratch && bytes <= height * panel_columns_ * size;
  block.ahead = reinterpret_cast<uintptr_t>(block.right) + bytes;
  block.ahead_end = dense && bytes >= kFetchedBytes ? block.ahead + bytes : 0;
}

// The kernel for the first of `rows` rows, and how many blocks it takes.
HWY_INLINE const DotBlockKernel& DotKernel::NextKernel(DotBlock& block, size_t rows) const {
  const size_t width = Padded(block.columns) >> std::countr_zero(unit_);
  const DotBlockKernel& half = kernels_->half_tail[width - 1];
  const bool is_half = half.run != nullptr && rows >= half.rows &&
                       2 * (Padded(block.columns) - block.columns) >= unit_;
  const DotBlockKernel* fitting = kernels_->fitting[width - 1];
  const DotBlockKernel& tallest = is_half ? half : fitting[std::min(rows, kMaxBlockRows) - 1];
  block.blocks = 1;
  if (rows == tallest.rows) return tallest;
  block.blocks = rows / tallest.rows;
  // A last block of few sums would wait on their latency, so it shares with the one before.
  const size_t rest = rows % tallest.rows;
  if (width != 2 || rest == 0 || rest * width >= kMaxBlockRows || --block.blocks > 0)
    return tallest;
  block.blocks = 1;
  return fitting[(rows + 1) / 2 - 1];
}

HWY_INLINE void DotKernel::RunPanel(DotBlock& block, size_t rows) const {
  while (true) {
    const DotBlockKernel& kernel = NextKernel(block, rows);
    kernel.run(block);
    const size_t done = block.blocks * kernel.rows;
    if (done == rows) return;
    rows -= done;
    if (block.table != nullptr) {
      block.table += done;
    } else {
      block.left += Times(done, block.left_row_step);
    }
    block.out += Times(done, block.out_row_step);
    block.ahead += block.blocks * block.runs * block.depth * kCacheLineBytes;
  }
}

HWY_INLINE void DotKernel::RunPass(const DotTile& tile, Interval rows) const {
  const size_t size = kernels_->element_size;
  DotBlock block;  // NOLINT(*-member-init): clearing it would double the cost of a tiny product.
  block.left = nullptr;
  block.table = nullptr;
  block.left_row_step = tile.table != nullptr ? 0 : Times(size, shape_.left.row);
  block.left_depth_step = Times(size, shape_.left.column);
  block.left_run_step = tile.run_step;
  block.table_step = tile.table_step;
  block.out_row_step = Times(size, tile.out_row_step);
  ForEachDepthBlock([&](Interval runs, Interval within,
                        Interval depth) __attribute__((always_inline)) {
    block.runs = runs.end - runs.begin;
    block.depth = within.end - within.begin;
    block.accumulate = depth.begin != 0;
    block.left_offset = tile.left_offset + Times(runs.begin, tile.run_step) +
                        Times(within.begin, block.left_depth_step);
    for (size_t column = tile.columns.begin; column < tile.columns.end; column += block.columns) {
      // Panels are a power of two wide.
      const size_t end = std::min((column | (panel_columns_ - 1)) + 1, tile.columns.end);
      FindPanel(tile, depth, {column, end}, block);
      if (tile.table != nullptr) {
        block.table = tile.table + runs.begin * tile.table_step + rows.begin;
      } else {
        block.left = static_cast<const char*>(tile.left) + Times(rows.begin, block.left_row_step);
      }
      const size_t offset = (column - tile.columns.begin) * size;
      block.out = static_cast<char*>(tile.out) + Times(rows.begin, block.out_row_step) + offset;
      block.finish = depth.end == shape_.depth ? tile.finish.After(offset) : DotFinish{};
      RunPanel(block, rows.end - rows.begin);
    }
  });
}

void DotKernel::Run(const DotTile& tile) const {
  const size_t pass = tile.rows <= kRowsPerPass
                          ? kRowsPerPass
                          : RoundUpTo(EvenPiece(tile.rows, kRowsPerPass), kRowGrain);
  for (size_t row = 0; row < tile.rows; row += pass) {
    RunPass(tile, {row, std::min(row + pass, tile.rows)});
  }
}

}  // namespace phasor::kernels
