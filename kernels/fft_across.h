#ifndef PHASOR_KERNELS_FFT_ACROSS_H_
#define PHASOR_KERNELS_FFT_ACROSS_H_

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <optional>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_core.h"
#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_lookahead.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_short.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// One line in each lane. For adjacent lines, which then need no shuffles, and for short ones.
template <typename T>
class AcrossLines final : public FftPlan {
 public:
  // For one line.
  static double Cost(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core) {
    using Box = Toolbox<T>;
    const size_t filled = std::clamp<size_t>(spec.lines, 1, toolbox.lanes);
    double per_slot = core.packed || core.to_real ? Box::kCopyCost : 0;
    for (const bool adjacent : {spec.input_lines_adjacent, spec.output_lines_adjacent}) {
      if (!adjacent) per_slot += Box::kTransposeCost;
    }
    // Slots that overflow the nearest cache.
    if (core.length * 2 * toolbox.lanes * sizeof(T) > size_t{32} * 1024) per_slot += 4;
    const double block = toolbox.LaneCost(core.length, core.real) + 2 * Box::kCallCost +
                         per_slot * static_cast<double>(core.outputs());
    return block * static_cast<double>(DivideUp(std::max(spec.lines, filled), toolbox.lanes)) /
           static_cast<double>(std::max(spec.lines, filled));
  }

  static size_t Grain(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core) {
    constexpr size_t kWideLines = kFftRoundStep / (2 * sizeof(T));
    const bool wide = spec.output_lines_adjacent && spec.output_step_is_round &&
                      spec.lines >= kWideLines && !core.from_real && !core.to_real &&
                      !spec.twisted && core.length <= kMaxWideLength &&
                      toolbox.Radices(core.length).size() > 1;
    return wide ? kWideLines : toolbox.lanes;
  }

  AcrossLines(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core)
      : moves_(toolbox.moves),
        lanes_(toolbox.lanes),
        core_(core),
        fft_(toolbox, core),
        mix_twiddles_(core.MixTwiddles<T>(core.length / 2 + 1, 1)),
        block_parts_((core.length + 1) * 2 * lanes_),
        wide_(Grain(toolbox, spec, core) / lanes_),
        twisted_(spec.twisted) {
    fft_.TakeShifts(core_.edges);
    if (!spec.input_lines_adjacent && !spec.output_lines_adjacent && !twisted_) {
      stack_ = std::clamp<size_t>(std::min(kStackSlots / core.length, spec.lines / lanes_), 1,
                                  kMaxStack);
    }
    if (!core.from_real && !core.to_real && !twisted_ && spec.edges == FftEdges{} &&
        toolbox.Radices(core.length).size() == 1 &&
        toolbox.LoopsOf(core.length).radix == core.length) {
      short_loop_ = FindShortLoop<T>(core.length);
    }
    if (twisted_) MakeTwistTables(spec.lines);
  }

  void Run(const FftLines& from, const FftLines& to, size_t lines, void* workspace) const override {
    const Lines<T> source = core_.View<T>(from, core_.from_real);
    const Lines<T> target = core_.View<T>(to, core_.to_real);
    T* slots = static_cast<T*>(workspace);
    const bool wide = wide_ > 1 && core_.edges.output_shift == 0 && to.prefetch &&
                      target.line_step == 2 && target.imag == target.real + 1 &&
                      target.step * sizeof(T) % kFftRoundStep == 0;
    const auto scout_for = [&](size_t blocks) {
      const size_t moves = (core_.packed || twisted_ ? 1 : 0) + (std::abs(source.line_step) > 2) +
                           (std::abs(target.line_step) > 2);
      return Scout(StreamOf(from, source, blocks * lanes_, core_.present()),
                   wide ? Stream() : StreamOf(to, target, blocks * lanes_, core_.written),
                   blocks * (fft_.visits() + moves * core_.outputs()));
    };
    size_t next = 0;
    if (short_loop_ != nullptr && lines >= lanes_ && IsInterleavedRow(source) &&
        IsInterleavedRow(target)) {
      next = RunShort(from, to, source, target, lines / lanes_);
    } else if (const size_t stacked = stack_ * lanes_; stack_ > 1 && lines >= stacked) {
      const Scout scout = scout_for(stack_);
      for (; next + stacked <= lines; next += stacked) {
        Lookahead lookahead = scout.At(next + stacked);
        RunStack(source.At(next), target.At(next), slots, lookahead);
      }
    }
    if (next == lines) return;
    const Scout scout = scout_for(1);
    for (; wide && next + wide_ * lanes_ <= lines; next += wide_ * lanes_) {
      RunWide(source, target, next, slots, scout);
    }
    // A last block that overlaps the one before is faster than one that is partly filled.
    const bool overlap = lines >= lanes_ && source.real != target.real && !twisted_;
    for (; next < lines; next += lanes_) {
      const size_t line = overlap ? std::min(next, lines - lanes_) : next;
      Lookahead lookahead = scout.At(line + lanes_);
      RunBlock(source.At(line), target.At(line), std::min(lanes_, lines - line),
               to.first_line + line, slots, lookahead);
    }
  }

  void RunGroups(FftLines from, FftLines to, size_t lines, const FftGroups& groups,
                 void* workspace) const override {
    const Lines<T> source = core_.View<T>(from, false);
    const Lines<T> target = core_.View<T>(to, false);
    std::optional<Rows<T>> in = AsRows(source, source.line_step, source.step);
    std::optional<Rows<T>> out = AsRows(target, target.line_step, target.step);
    if (!in || !out || 2 * lines > lanes_ || core_.from_real || core_.to_real || twisted_ ||
        core_.edges != FftEdges{}) {
      return FftPlan::RunGroups(from, to, lines, groups, workspace);
    }
    constexpr auto kPart = static_cast<ptrdiff_t>(sizeof(T));
    T* slots = static_cast<T*>(workspace);
    const size_t together = lanes_ / lines;
    Lookahead none;
    for (size_t first = 0; first < groups.count; first += together) {
      const size_t count = std::min(together, groups.count - first);
      moves_.gather_groups[in->format]({lines, core_.length, fft_.places()},
                                       {count, groups.from_step / kPart}, *in, slots);
      fft_.Run(nullptr, nullptr, slots, none);
      moves_.scatter_groups[out->format]({lines, core_.length}, {count, groups.to_step / kPart},
                                         slots, *out);
      in->real += groups.from_step / kPart * static_cast<ptrdiff_t>(count);
      out->real += groups.to_step / kPart * static_cast<ptrdiff_t>(count);
    }
  }

  size_t workspace_bytes() const override { return wide_ * stack_ * block_parts_ * sizeof(T); }
  size_t table_bytes() const override {
    return fft_.table_bytes() + mix_twiddles_.bytes() + twist_by_lane_.bytes() +
           twist_by_block_.bytes();
  }

 private:
  static constexpr size_t kMaxWideLength = 2048;  // a workspace of 1 MB

  // Short lines go through each loop several blocks at a time.
  static constexpr size_t kStackSlots = 96;
  static constexpr size_t kMaxStack = 16;

  void MakeTwistTables(size_t lines) {
    const size_t length = core_.length;
    const Roots<T> roots(length * lines, core_.inverse);
    twist_by_lane_ = Table<T>(length * lanes_, lanes_);
    twist_by_block_ = Table<T>(length * DivideUp(lines, lanes_), 1);
    for (size_t k = 0; k < length; ++k) {
      for (size_t lane = 0; lane < lanes_; ++lane) {
        twist_by_lane_.Set(k * lanes_ + lane, roots(k * lane));
      }
    }
    for (size_t block = 0; block * lanes_ < lines; ++block) {
      for (size_t k = 0; k < length; ++k) {
        twist_by_block_.Set(block * length + k, roots(k * block * lanes_));
      }
    }
  }

  // The rows that the first pass can read, or else nothing, with the lines in their slots.
  std::optional<Rows<T>> Load(const Lines<T>& from, size_t lines, T* slots,
                              Lookahead& lookahead) const {
    if (lines == lanes_ && !core_.to_real && !core_.edges.changes_input()) {
      if (auto rows = AsRows(from, from.line_step, from.step)) return rows;
    }
    Gather(from, lines, slots, lookahead);
    return std::nullopt;
  }

  void Gather(const Lines<T>& from, size_t lines, T* slots, Lookahead& lookahead) const {
    core_.ForEachInputRun([&](size_t index, size_t place, size_t count) {
      moves_.gather({lines, count, fft_.places() + place, block_parts_}, from.At(0, index), slots,
                    lookahead);
    });
    core_.ForEachZeroRun([&](size_t /*index*/, size_t place, size_t count) {
      moves_.gather({lines, count, fft_.places() + place, block_parts_}, {}, slots, lookahead);
    });
    for (size_t line = 0; line < lines; line += lanes_, slots += block_parts_) {
      if (core_.edges.conjugates)
        moves_.negate(std::max(core_.length, core_.read), slots + lanes_, 2 * lanes_);
      BeforePasses(slots);
    }
  }

  void Scatter(const T* slots, const Lines<T>& to, size_t lines, Lookahead& lookahead) const {
    core_.ForEachOutputRun([&](size_t index, size_t place, size_t count) {
      moves_.scatter({lines, count, nullptr, block_parts_}, slots + 2 * lanes_ * index,
                     to.At(0, place), lookahead);
    });
  }

  void RunBlock(const Lines<T>& from, const Lines<T>& to, size_t lines, size_t first_line, T* slots,
                Lookahead& lookahead) const {
    const std::optional<Rows<T>> source = Load(from, lines, slots, lookahead);
    std::optional<Rows<T>> target;
    if (lines == lanes_ && !core_.from_real && !core_.real && !twisted_ &&
        core_.edges.output_shift == 0) {
      target = AsRows(to, to.line_step, to.step);
    }
    fft_.Run(source ? &*source : nullptr, target ? &*target : nullptr, slots, lookahead);
    AfterPasses(slots);
    if (twisted_) {
      moves_.twist(core_.length, twist_by_lane_.data(),
                   twist_by_block_.data() + first_line / lanes_ * 2 * core_.length, slots,
                   lookahead);
    }
    if (!target) Scatter(slots, to, lines, lookahead);
  }

  static bool IsInterleavedRow(const Lines<T>& lines) {
    return lines.step == 2 && lines.imag == lines.real + 1;
  }

  // Gives the number of lines done.
  size_t RunShort(const FftLines& from, const FftLines& to, const Lines<T>& source,
                  const Lines<T>& target, size_t blocks) const {
    const size_t stacked = stack_ * lanes_;
    const Scout scout(StreamOf(from, source, stacked, core_.length),
                      StreamOf(to, target, stacked, core_.length), stack_ * core_.length);
    for (size_t block = 0; block < blocks; block += stack_) {
      const size_t line = block * lanes_;
      Lookahead lookahead = scout.At(line + stacked);
      short_loop_(std::min(stack_, blocks - block), core_.inverse, static_cast<T>(core_.scale),
                  source.At(line), target.At(line), lookahead);
    }
    return blocks * lanes_;
  }

  void RunStack(const Lines<T>& from, const Lines<T>& to, T* slots, Lookahead& lookahead) const {
    const size_t lines = stack_ * lanes_;
    Gather(from, lines, slots, lookahead);
    fft_.RunBlocks(stack_, block_parts_, slots, lookahead);
    for (size_t i = 0; i < stack_; ++i) AfterPasses(slots + i * block_parts_);
    Scatter(slots, to, lines, lookahead);
  }

  void RunWide(const Lines<T>& from, const Lines<T>& to, size_t first, T* workspace,
               const Scout& scout) const {
    for (size_t block = 0; block < wide_; ++block) {
      const size_t line = first + block * lanes_;
      T* slots = workspace + block * block_parts_;
      Lookahead lookahead = scout.At(line + lanes_);
      lookahead.rate += lookahead.rate / (fft_.passes() - 1);  // there is one pass fewer
      const std::optional<Rows<T>> source = Load(from.At(line), lanes_, slots, lookahead);
      fft_.Start(source ? &*source : nullptr, slots, lookahead);
    }
    Lookahead none;
    fft_.Finish(wide_, workspace, block_parts_, {to.At(first).real, 1, to.step, kInterleaved},
                none);
  }

  void BeforePasses(T* slots) const {
    if (!core_.to_real) return;
    if (core_.real) return moves_.unfold(core_.length, fft_.places(), slots);
    moves_.prepare_spectrum(core_.length, mix_twiddles_.data(), fft_.places(), slots);
  }

  void AfterPasses(T* slots) const {
    if (core_.real && core_.to_real) moves_.unfold(core_.length, nullptr, slots);
    if (core_.packed && core_.from_real) {
      moves_.finish_spectrum(core_.length, mix_twiddles_.data(), slots);
    }
  }

  const MoveLoops<T>& moves_;
  size_t lanes_;
  Core core_;
  LaneFft<T> fft_;
  Table<T> mix_twiddles_;
  size_t block_parts_;
  size_t wide_;  // blocks that are written together
  size_t stack_ = 1;
  ShortLoop<T> short_loop_ = nullptr;
  bool twisted_;
  Table<T> twist_by_lane_;
  Table<T> twist_by_block_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_ACROSS_H_
