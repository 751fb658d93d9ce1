#ifndef PHASOR_RUNTIME_STRIP_TASK_H_
#define PHASOR_RUNTIME_STRIP_TASK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "phasor/kernels/copy.h"
#include "phasor/kernels/fold.h"
#include "phasor/kernels/map.h"
#include "phasor/runtime/task.h"

namespace phasor {

// Runs a map stage. There is no JIT: it takes each short strip of a tile through a list of kernels
// that were looked up beforehand, with the values between them in the L1 cache.
class StripTask final : public Task {
 public:
  void Run(const Tile& tile) const override;

 private:
  friend class StripTaskBuilder;

  // A pointer that moves through an operand. Distances are in bytes.
  struct Stream {
    size_t operand;
    int64_t offset;
    int64_t row;
    int64_t column;
  };
  struct OuterLoop {
    int64_t size;
    bool folded;
    absl::InlinedVector<int64_t, 4> strides;  // for each stream
  };

  // A plane lies either in a register, or in a dense operand, where it moves with a stream.
  struct Home {
    uint16_t plane;
    bool is_constant;
    int32_t offset;
  };
  struct Direct {
    uint16_t plane;
    uint16_t stream;
  };

  // Between planes and an operand that is not dense. One of the kernels is set.
  struct Transfer {
    uint16_t stream;
    uint16_t plane;
    uint16_t imag_plane = 0;
    kernels::Steps steps;
    bool may_repeat = false;  // a broadcast, which need not be loaded again from the same place
    kernels::CopyKernel copy = nullptr;
    kernels::SplitKernel split = nullptr;
    kernels::MergeKernel merge = nullptr;
    kernels::IotaKernel iota = nullptr;
    int iota_size = 1;
  };

  struct Instruction {
    kernels::MapKernel kernel;
    uint16_t planes[6];
  };

  struct Fold {
    kernels::FoldKernel kernel = nullptr;
    uint16_t values;
    uint16_t factors;
    // In elements, for an operand that is read in place with rows apart. Else the strip's width.
    std::optional<int64_t> values_row_step;
    std::optional<int64_t> factors_row_step;
    uint16_t totals_stream;
    int64_t totals_step;
    bool folds_rows;
    bool folds_columns;
  };

  struct Frame;

  void RunOuter(Frame& frame, size_t depth, bool accumulate) const;
  void RunBlock(Frame& frame, bool accumulate) const;
  void RunStrip(Frame& frame, int64_t row, int64_t column, bool accumulate) const;

  int64_t rows_, columns_, strip_rows_, strip_columns_;
  absl::InlinedVector<Stream, 4> streams_;
  absl::InlinedVector<Home, 6> homes_;
  absl::InlinedVector<Direct, 6> directs_;
  std::vector<Instruction> instructions_;
  std::vector<Transfer> loads_;
  std::vector<Transfer> stores_;
  std::vector<OuterLoop> outer_;
  std::shared_ptr<std::byte> constants_;  // each scalar constant, repeated to fill a strip
  Fold fold_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STRIP_TASK_H_
