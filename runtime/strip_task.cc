#include "phasor/runtime/strip_task.h"

#include <algorithm>

#include "phasor/runtime/lookahead.h"
#include "phasor/runtime/map_stage.h"

namespace phasor {
namespace {

using kernels::Block;
using kernels::Steps;

// A complex product makes two, and may stand in one more for each factor.
constexpr size_t kMostPlanes = 4 * kMostTerms;
constexpr size_t kMostStreams = kMostPlanes + 2;

// An Iota stands at address 0, from which no pointer may be moved.
std::byte* Moved(const std::byte* place, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<intptr_t>(place) + bytes);
}

}  // namespace

struct StripTask::Frame {
  struct Loaded {
    const void* source;
    size_t rows;
    size_t columns;
  };
  Lookahead* lookahead;
  void* planes[kMostPlanes];
  std::byte* cursors[kMostStreams];  // at the start of the current block
  Loaded loaded[kMostPlanes];
};

[[gnu::always_inline]] inline void StripTask::RunStrip(Frame& frame, int64_t row, int64_t column,
                                                       bool accumulate) const {
  const auto at = [&](uint16_t stream) {
    return Moved(frame.cursors[stream],
                 row * streams_[stream].row + column * streams_[stream].column);
  };
  const size_t rows = std::min(strip_rows_, rows_ - row);
  const size_t columns = std::min(strip_columns_, columns_ - column);
  const Steps dense{static_cast<ptrdiff_t>(columns), 1};
  void** const planes = frame.planes;
  Lookahead* const lookahead = frame.lookahead;

  for (const Direct direct : directs_) planes[direct.plane] = at(direct.stream);
  Frame::Loaded* loaded = frame.loaded;
  for (const Transfer& load : loads_) {
    const std::byte* source = at(load.stream);
    Frame::Loaded& last = *loaded++;
    if (load.may_repeat) {
      const bool covered = last.source == source && rows <= last.rows &&
                           (rows == 1 ? columns <= last.columns : columns == last.columns);
      if (covered) continue;
      last = {source, rows, columns};
    }
    const Block block{rows, columns, load.steps, dense};
    if (load.copy != nullptr) {
      load.copy(block, source, planes[load.plane]);
    } else if (load.split != nullptr) {
      load.split(block, source, planes[load.plane], planes[load.imag_plane]);
    } else {
      // An Iota stands at address 0, so an element's address tells its index.
      load.iota(block, reinterpret_cast<intptr_t>(source) / load.iota_size, planes[load.plane]);
    }
  }

  for (const Instruction& instruction : instructions_) {
    if (lookahead != nullptr) lookahead->Advance();
    instruction.kernel(planes, instruction.planes, rows * columns);
  }
  if (lookahead != nullptr) lookahead->Advance();

  for (const Transfer& store : stores_) {
    const Block block{rows, columns, dense, store.steps};
    if (store.copy != nullptr) {
      store.copy(block, planes[store.plane], at(store.stream));
    } else {
      store.merge(block, planes[store.plane], planes[store.imag_plane], at(store.stream));
    }
  }
  if (fold_.kernel == nullptr) return;
  const bool as_one_row = fold_.folds_rows && fold_.folds_columns;
  fold_.kernel({.values = planes[fold_.values],
                .values_row_step = fold_.values_row_step.value_or(dense.row),
                .factors = planes[fold_.factors],
                .factors_row_step = fold_.factors_row_step.value_or(dense.row),
                .rows = as_one_row ? 1 : rows,
                .columns = as_one_row ? rows * columns : columns,
                .totals = at(fold_.totals_stream),
                .totals_step = fold_.totals_step,
                .accumulate = accumulate || (fold_.folds_rows && row > 0) ||
                              (fold_.folds_columns && column > 0)});
}

void StripTask::RunBlock(Frame& frame, bool accumulate) const {
  for (int64_t row = 0; row < rows_; row += strip_rows_) {
    for (int64_t column = 0; column < columns_; column += strip_columns_) {
      RunStrip(frame, row, column, accumulate);
    }
  }
}

void StripTask::RunOuter(Frame& frame, size_t depth, bool accumulate) const {
  const OuterLoop& loop = outer_[depth];
  for (int64_t i = 0; i < loop.size; ++i) {
    if (depth + 1 == outer_.size()) {
      RunBlock(frame, accumulate);
    } else {
      RunOuter(frame, depth + 1, accumulate);
    }
    accumulate |= loop.folded;
    const int64_t steps = i + 1 < loop.size ? 1 : -i;
    for (size_t k = 0; k < streams_.size(); ++k) {
      frame.cursors[k] = Moved(frame.cursors[k], steps * loop.strides[k]);
    }
  }
}

void StripTask::Run(const Tile& tile) const {
  Frame frame;
  frame.lookahead = tile.lookahead;
  for (const Home& home : homes_) {
    frame.planes[home.plane] = (home.is_constant ? constants_.get() : tile.workspace) + home.offset;
  }
  for (size_t i = 0; i < streams_.size(); ++i) {
    frame.cursors[i] = Moved(tile.data[streams_[i].operand], streams_[i].offset);
  }
  for (size_t i = 0; i < loads_.size(); ++i) frame.loaded[i].source = &frame;  // as no operand is
  outer_.empty() ? RunBlock(frame, false) : RunOuter(frame, 0, false);
  if (streams_result) kernels::FinishStreaming();
}

}  // namespace phasor
