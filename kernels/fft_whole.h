#ifndef PHASOR_KERNELS_FFT_WHOLE_H_
#define PHASOR_KERNELS_FFT_WHOLE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_core.h"
#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_lookahead.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_registers.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// One whole line at a time in registers. For short powers of two whose values are adjacent.
template <typename T>
class WholeLines final : public FftPlan {
 public:
  static double Cost(const FftSpec& spec, const Core& core) {
    const RegisterLoop<T> loop = FindRegisterLoop<T>(core.length);
    const bool adjacent = spec.input_lines_adjacent || spec.output_lines_adjacent;
    if (loop.run == nullptr || (adjacent && spec.lines > 1) || spec.edges != FftEdges{}) {
      return Toolbox<T>::kImpossible;
    }
    // For a slot: the sums and twiddles of each halving, the shuffles, and the mixing. They are
    // one long chain, so fewer overlap than in other loops.
    const int operations = 4 * std::countr_zero(core.length) + 2 * std::countr_zero(loop.lanes) +
                           4 + (core.packed ? 12 : 0);
    const double per_cycle = loop.slots < 16 ? 2.5 : 2.2;  // 16 slots overflow the registers
    // The other methods take this much longer to start a call.
    constexpr double kHeadStart = 8 * Toolbox<T>::kCallCost;
    return static_cast<double>(loop.slots * operations) / per_cycle + Toolbox<T>::kCallCost / 2 -
           kHeadStart / static_cast<double>(std::max<size_t>(spec.lines, 1));
  }

  WholeLines(const FftSpec& spec, const Core& core)
      : core_(core),
        loop_(FindRegisterLoop<T>(core.length)),
        twiddles_(Twiddles()),
        mix_twiddles_(core.MixTwiddles<T>(core.length, loop_.lanes)),
        job_{spec.kind, static_cast<T>(core.scale), twiddles_.data(), mix_twiddles_.data()} {}

  void Run(const FftLines& from, const FftLines& to, size_t lines, void* workspace) const override {
    const Lines<T> source = core_.View<T>(from, core_.from_real);
    const Lines<T> target = core_.View<T>(to, core_.to_real);
    const std::optional<Rows<T>> in = AsRows(source, source.step, source.line_step);
    const std::optional<Rows<T>> out = AsRows(target, target.step, target.line_step);
    if (!in || !out) return RunStaged(from, to, lines, static_cast<T*>(workspace));
    if (from.has_wishes() || to.has_wishes()) return RunFetching(from, to, lines, *in, *out);
    Lookahead none;
    loop_.run(job_, lines, *in, *out, none);
  }

  size_t workspace_bytes() const override { return 2 * (core_.length + 1) * sizeof(T); }
  size_t table_bytes() const override { return twiddles_.bytes() + mix_twiddles_.bytes(); }

 private:
  Table<T> Twiddles() const {
    const size_t lanes = loop_.lanes;
    Table<T> table(core_.length * std::countr_zero(lanes), lanes);
    size_t index = 0;
    for (size_t run = 1, radix = 0; run < lanes; run *= radix) {
      radix = RegisterRadix(loop_.slots, lanes, run);
      const Roots<T> roots(core_.length, /*inverse=*/false, run == 1 ? core_.scale : 1);
      for (size_t first = 0; first < core_.length / radix; first += lanes) {
        for (size_t k = 1; k < radix; ++k) {
          for (size_t j = first; j < first + lanes; ++j)
            table.Set(index++, roots((j - j % run) * k));
        }
      }
    }
    return table;
  }

  [[gnu::noinline]] void RunFetching(const FftLines& from, const FftLines& to, size_t lines,
                                     const Rows<T>& in, const Rows<T>& out) const {
    constexpr size_t kBlockBytes = 8 << 10;  // far enough ahead to hide main memory's delay
    const size_t block = kBlockBytes / (2 * sizeof(T) * core_.length);
    const Scout scout(StreamOf(from, core_.View<T>(from, core_.from_real), block, core_.read),
                      StreamOf(to, core_.View<T>(to, core_.to_real), block, core_.written),
                      block * loop_.slots);
    for (size_t line = 0; line < lines; line += block) {
      Lookahead lookahead = scout.At(line + block);
      loop_.run(job_, std::min(block, lines - line), in.AtRow(line), out.AtRow(line), lookahead);
    }
  }

  [[gnu::noinline]] void RunStaged(const FftLines& from, const FftLines& to, size_t lines,
                                   T* workspace) const {
    const Lines<T> stage = {workspace, workspace + 1, 2};
    const Rows<T> row = {workspace, 1, 0, kInterleaved};
    Lookahead none;
    for (size_t line = 0; line < lines; ++line) {
      CopyLine(core_.View<T>(from, core_.from_real).At(line), stage, core_.read);
      loop_.run(job_, 1, row, row, none);
      CopyLine(stage, core_.View<T>(to, core_.to_real).At(line), core_.written);
    }
  }

  Core core_;
  RegisterLoop<T> loop_;
  Table<T> twiddles_;
  Table<T> mix_twiddles_;
  RegisterJob<T> job_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_WHOLE_H_
