#ifndef PHASOR_KERNELS_FFT_ALONG_H_
#define PHASOR_KERNELS_FFT_ALONG_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>

#include "phasor/kernels/fft.h"
#include "phasor/kernels/fft_core.h"
#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_lookahead.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_row.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {

// One line at a time, which keeps the least in the cache. Lines whose values are not adjacent are
// staged as rows, a few at a time.
template <typename T>
class AlongLines final : public FftPlan {
 public:
  static double Cost(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core) {
    using Box = Toolbox<T>;
    const bool is_real = core.from_real || core.to_real;
    if (is_real && core.length < 2 * toolbox.lanes) return Box::kImpossible;  // see mix_row
    double per_slot = core.packed || core.to_real ? 2 * Box::kCopyCost : 0;
    const double idle = static_cast<double>(toolbox.lanes) /
                        static_cast<double>(std::clamp<size_t>(spec.lines, 1, toolbox.lanes));
    for (const bool adjacent : {spec.input_lines_adjacent, spec.output_lines_adjacent}) {
      if (adjacent) per_slot += idle * (Box::kTransposeCost + Box::kCopyCost) + Box::kCopyCost;
    }
    return RowFft<T>::Cost(toolbox, core) + Box::kCallCost +
           per_slot * static_cast<double>(DivideUp(core.outputs(), toolbox.lanes));
  }

  static size_t Grain(const Toolbox<T>& toolbox, const FftSpec& spec) {
    const bool staged = spec.input_lines_adjacent || spec.output_lines_adjacent;
    return staged ? std::clamp<size_t>(spec.lines, 1, toolbox.lanes) : 1;
  }

  AlongLines(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core)
      : moves_(toolbox.moves),
        lanes_(toolbox.lanes),
        core_(core),
        fft_(RowFft<T>::Create(toolbox, core, core_.edges, !core.to_real)),
        visits_(fft_->visits()),
        mix_twiddles_(core.MixTwiddles<T>(core.length / 2 + 1, lanes_)),
        pitch_(PlanePitch<T>(core.length + 1)),
        staged_lines_(Grain(toolbox, spec)),
        stage_start_(core.packed || core.to_real ? 2 * pitch_ : 0),
        inner_start_(stage_start_ + 2 * pitch_ * staged_lines_) {}

  void Run(const FftLines& from, const FftLines& to, size_t lines, void* workspace) const override {
    RunLines(from, to, lines, static_cast<T*>(workspace), nullptr);
  }

  void RunShared(const FftLines& from, const FftLines& to, size_t lines, void* workspace,
                 const FftThreads& threads) const override {
    RunLines(from, to, lines, static_cast<T*>(workspace), &threads);
  }

  size_t workspace_bytes() const override {
    return (inner_start_ + std::max(fft_->workspace_parts(), 2 * lanes_ * kMoveSlots)) * sizeof(T);
  }
  size_t thread_bytes() const override { return fft_->thread_parts() * sizeof(T); }
  size_t table_bytes() const override { return fft_->table_bytes() + mix_twiddles_.bytes(); }

 private:
  static constexpr size_t kMoveSlots = 64;  // enough to hide the cost of a call

  // The workspace holds two planes for a real transform, the staged lines, and then the RowFft's.
  void RunLines(const FftLines& from, const FftLines& to, size_t lines, T* workspace,
                const FftThreads* threads) const {
    T* inner = workspace + inner_start_;
    const Lines<T> source = core_.View<T>(from, core_.from_real);
    const Lines<T> target = core_.View<T>(to, core_.to_real);
    const auto as_row = [](const Lines<T>& line) { return AsRows(line, line.step, 0); };
    const auto pitch = static_cast<ptrdiff_t>(pitch_);
    const auto stage_for = [&](const Lines<T>& side) {
      T* real = workspace + stage_start_;
      return Lines<T>{real, side.imag == nullptr ? nullptr : real + pitch * staged_lines_, 1,
                      pitch};
    };
    const bool stage_input = !as_row(source) || core_.edges.changes_input();
    const bool stage_output = !as_row(target) || core_.edges.output_shift != 0;
    const Scout scout(StreamOf(from, source, 1, core_.present()),
                      StreamOf(to, target, 1, core_.written), visits_);
    for (size_t first = 0; first < lines; first += staged_lines_) {
      const size_t count = std::min(staged_lines_, lines - first);
      const Lines<T> in = stage_input ? stage_for(source) : source.At(first);
      const Lines<T> out = stage_output ? stage_for(target) : target.At(first);
      if (stage_input) Stage(source.At(first), in, count, inner);
      for (size_t i = 0; i < count; ++i) {
        Crew crew = {scout.At(first + i + 1), threads, lanes_};
        RunRow(*as_row(in.At(i)), *as_row(out.At(i)), {workspace, pitch}, inner, crew);
      }
      if (!stage_output) continue;
      core_.ForEachOutputRun([&](size_t index, size_t place, size_t run) {
        Move(out.At(0, index), target.At(first, place), count, run, inner);
      });
    }
  }

  void RunRow(const Rows<T>& from, const Rows<T>& to, const Rows<T>& planes, T* workspace,
              Crew& crew) const {
    const size_t length = core_.length;
    T* real = planes.real;
    T* imag = planes.real + planes.imag;
    if (core_.packed && core_.from_real) {
      fft_->Run(from, planes, workspace, crew);
      real[length] = real[0];
      imag[length] = imag[0];
      Mix(planes, to, crew);
    } else if (core_.packed) {
      Mix(from, planes, crew);
      const T nyquist = *from.AtColumn(length).real;
      real[0] = *from.real + nyquist;
      imag[0] = *from.real - nyquist;
      fft_->Run(planes, to, workspace, crew);
    } else if (core_.to_real) {
      Unfold(from, real, crew);
      fft_->Run({real}, planes, workspace, crew);
      Unfold(planes, to.real, crew);
    } else {
      fft_->Run(from, to, workspace, crew);
    }
  }

  void Mix(const Rows<T>& from, const Rows<T>& to, Crew& crew) const {
    crew.Share(core_.length / 2 + 1, [&](Range range, size_t /*thread*/, Lookahead& lookahead) {
      moves_.mix_row[from.format][to.format](core_.length, range, mix_twiddles_.data(), from, to,
                                             lookahead);
    });
  }

  void Unfold(const Rows<T>& from, T* to, Crew& crew) const {
    to[0] = *from.real;
    crew.Share(core_.length / 2, [&](Range range, size_t /*thread*/, Lookahead& /*lookahead*/) {
      moves_.unfold_row[from.format](core_.length, {range.begin + 1, range.end + 1}, from, to);
    });
  }

  void Stage(const Lines<T>& from, const Lines<T>& stage, size_t lines, T* slots) const {
    core_.ForEachInputRun([&](size_t index, size_t place, size_t count) {
      Move(from.At(0, index), stage.At(0, place), lines, count, slots);
    });
    for (size_t line = 0; line < lines; ++line) {
      core_.ForEachZeroRun([&](size_t /*index*/, size_t place, size_t count) {
        std::fill_n(stage.At(line, place).real, count, T{0});
        std::fill_n(stage.At(line, place).imag, count, T{0});
      });
      if (core_.edges.conjugates)
        moves_.negate(DivideUp(core_.read, lanes_), stage.At(line).imag, lanes_);
    }
  }

  void Move(const Lines<T>& from, const Lines<T>& to, size_t lines, size_t count, T* slots) const {
    const std::optional<Rows<T>> source = AsRows(from, from.step, from.line_step);
    const std::optional<Rows<T>> target = AsRows(to, to.step, to.line_step);
    if (source && target) {
      const auto copy = moves_.multiply_row[source->format][target->format];
      for (size_t line = 0; line < lines; ++line)
        copy(count, nullptr, source->AtRow(line), target->AtRow(line));
      return;
    }
    if (lines == 1) return CopyLine(from, to, count);
    Lookahead none;
    for (size_t j = 0; j < count; j += kMoveSlots) {
      const Transfer transfer = {lines, std::min(kMoveSlots, count - j)};
      moves_.gather(transfer, from.At(0, j), slots, none);
      moves_.scatter(transfer, slots, to.At(0, j), none);
    }
  }

  const MoveLoops<T>& moves_;
  size_t lanes_;
  Core core_;
  std::unique_ptr<const RowFft<T>> fft_;
  size_t visits_;
  Table<T> mix_twiddles_;
  size_t pitch_;
  size_t staged_lines_;
  size_t stage_start_;
  size_t inner_start_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_ALONG_H_
