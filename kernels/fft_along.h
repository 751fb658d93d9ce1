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
    if (core.packed && core.length < 2 * toolbox.lanes) return Box::kImpossible;  // see mix_row
    double per_slot = core.from_real || core.to_real ? 2 * Box::kCopyCost : 0;
    const double idle = static_cast<double>(toolbox.lanes) /
                        static_cast<double>(std::clamp<size_t>(spec.lines, 1, toolbox.lanes));
    for (const bool adjacent : {spec.input_lines_adjacent, spec.output_lines_adjacent}) {
      if (adjacent) per_slot += idle * (Box::kTransposeCost + Box::kCopyCost) + Box::kCopyCost;
    }
    return RowFft<T>::Cost(toolbox, core) + Box::kCallCost +
           per_slot * static_cast<double>(DivideUp(core.length, toolbox.lanes));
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
        mix_twiddles_(core.MixTwiddles<T>(lanes_)),
        pitch_(PlanePitch<T>(core.length + 1)),
        staged_lines_(Grain(toolbox, spec)),
        real_parts_(!core.from_real && !core.to_real ? 0 : pitch_ * (core.packed ? 2 : 3)),
        inner_parts_(std::max(PlanePitch<T>(fft_->workspace_parts()), 2 * lanes_ * kMoveSlots)) {}

  void Run(const FftLines& from, const FftLines& to, size_t lines, void* workspace) const override {
    T* inner = static_cast<T*>(workspace);
    T* planes = inner + inner_parts_;
    const Lines<T> source = core_.View<T>(from, core_.from_real);
    const Lines<T> target = core_.View<T>(to, core_.to_real);
    // An odd real line gets its missing imaginary parts from a third plane, or leaves them there.
    T* spare = planes + 2 * pitch_;
    if (source.imag == nullptr) std::fill_n(spare, core_.length, T{0});
    const auto as_row = [&](Lines<T> line) {
      if (line.imag == nullptr) line.imag = spare;
      return AsRows(line, line.step, 0);
    };
    const auto pitch = static_cast<ptrdiff_t>(pitch_);
    const Lines<T> stage = {planes + real_parts_, planes + real_parts_ + pitch * staged_lines_, 1,
                            pitch};
    const bool stage_input = !as_row(source) || core_.edges.changes_input();
    const bool stage_output = !as_row(target) || core_.edges.output_shift != 0;
    const Scout scout(StreamOf(from, source, 1, core_.present()),
                      StreamOf(to, target, 1, core_.written), visits_);
    for (size_t first = 0; first < lines; first += staged_lines_) {
      const size_t count = std::min(staged_lines_, lines - first);
      if (stage_input) Stage(source.At(first), stage, count, inner);
      for (size_t i = 0; i < count; ++i) {
        Lookahead lookahead = scout.At(first + i + 1);
        RunRow(*as_row(stage_input ? stage.At(i) : source.At(first + i)),
               *as_row(stage_output ? stage.At(i) : target.At(first + i)), {planes, pitch}, inner,
               lookahead);
      }
      if (!stage_output) continue;
      core_.ForEachOutputRun([&](size_t index, size_t place, size_t run) {
        Move(stage.At(0, index), target.At(first, place), count, run, inner);
      });
    }
  }

  size_t workspace_bytes() const override {
    return (inner_parts_ + real_parts_ + 2 * pitch_ * staged_lines_) * sizeof(T);
  }
  size_t table_bytes() const override { return fft_->table_bytes() + mix_twiddles_.bytes(); }

 private:
  static constexpr size_t kMoveSlots = 64;  // enough to hide the cost of a call

  void RunRow(const Rows<T>& from, const Rows<T>& to, const Rows<T>& planes, T* workspace,
              Lookahead& lookahead) const {
    const size_t length = core_.length;
    T* real = planes.real;
    T* imag = planes.real + planes.imag;
    if (core_.from_real) {
      fft_->Run(from, planes, workspace, lookahead);
      if (core_.packed) {
        real[length] = real[0];
        imag[length] = imag[0];
        moves_.mix_row[kSplit][to.format](length, mix_twiddles_.data(), planes, to, lookahead);
      } else {
        moves_.multiply_row[kSplit][to.format](core_.written, nullptr, planes, to);
      }
    } else if (core_.to_real) {
      if (core_.packed) {
        moves_.mix_row[from.format][kSplit](length, mix_twiddles_.data(), from, planes, lookahead);
        const T nyquist = *from.AtColumn(length).real;
        real[0] = *from.real + nyquist;
        imag[0] = *from.real - nyquist;
      } else {
        moves_.multiply_row[from.format][kSplit](core_.read, nullptr, from, planes);
        for (T* plane : {real, imag}) std::fill(plane + core_.read, plane + length, T{0});
        real[0] /= 2;
        imag[0] = 0;
      }
      fft_->Run(planes, to, workspace, lookahead);
    } else {
      fft_->Run(from, to, workspace, lookahead);
    }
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
    if (lines == 1) {
      for (ptrdiff_t j = 0; j < static_cast<ptrdiff_t>(count); ++j) {
        to.real[j * to.step] = from.real[j * from.step];
        if (to.imag == nullptr) continue;
        to.imag[j * to.step] = from.imag == nullptr ? 0 : from.imag[j * from.step];
      }
      return;
    }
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
  size_t real_parts_;
  size_t inner_parts_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_ALONG_H_
