// Batches of lines in any layout, and real transforms, on top of the complex transforms of
// fft_lanes.h and fft_row.h.

#include "phasor/kernels/fft.h"

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>

#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_lookahead.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_row.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels {
namespace fft {
namespace {

static_assert(kMaxFftRadix == kMaxOddRadix);

// The complex transform at the heart of a spec.
//
// A real line of even length is *packed*: its even and odd values are the parts of a complex line
// of half the length. One of odd length is a complex line whose imaginary parts are zero or
// ignored; there the upper half of the spectrum is left out, and the lower half counts twice.
struct Core : RowSpec {
  explicit Core(const FftSpec& spec)
      : from_real(spec.kind == FftKind::kRealToComplex),
        to_real(spec.kind == FftKind::kComplexToReal),
        packed((from_real || to_real) && spec.length % 2 == 0) {
    length = packed ? spec.length / 2 : spec.length;
    inverse = to_real || spec.kind == FftKind::kInverse;
    scale = spec.scale * (from_real && packed ? 0.5 : to_real && !packed ? 2 : 1);
    read = to_real ? spec.length / 2 + 1 : length;
    written = from_real ? spec.length / 2 + 1 : length;
    inputs = std::min(read, length);
    outputs = std::min(written, length);
  }

  // One side of a call, as complex lines.
  template <typename T>
  Lines<T> View(const FftLines& lines, bool is_real) const {
    T* real = static_cast<T*>(lines.real);
    if (!is_real) return {real, static_cast<T*>(lines.imag), lines.step, lines.line_step};
    if (!packed) return {real, nullptr, lines.step, lines.line_step};
    return {real, real + lines.step, 2 * lines.step, lines.line_step};
  }

  // The twiddles of the real transforms in MoveLoops: -i exp(-pi i k / length), or its conjugate.
  template <typename T>
  Table<T> MixTwiddles(size_t lanes) const {
    if (!packed) return {};
    const size_t count = RoundUp(length / 2 + 1, lanes);
    const Roots<T> roots(4 * length, inverse);
    Table<T> table(count, lanes);
    for (size_t k = 0; k < count; ++k) table.Set(k, roots(2 * k + length));
    return table;
  }

  bool from_real;
  bool to_real;
  bool packed;
  size_t read;  // complex values in each line of the input
  size_t written;
};

// The values that are `distance` parts apart as one row, if they are adjacent.
template <typename T>
std::optional<Rows<T>> AsRows(const Lines<T>& lines, ptrdiff_t distance, ptrdiff_t row_step) {
  if (lines.imag == nullptr) return std::nullopt;
  if (distance == 1) return Rows<T>{lines.real, lines.imag - lines.real, row_step, kSplit};
  if (distance != 2 || lines.imag != lines.real + 1) return std::nullopt;
  return Rows<T>{lines.real, 1, row_step, kInterleaved};
}

// One line in each lane. For adjacent lines, which then need no shuffles, and for short ones.
template <typename T>
class AcrossLines final : public FftPlan {
 public:
  // For one line.
  static double Cost(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core) {
    using Box = Toolbox<T>;
    const size_t filled = std::clamp<size_t>(spec.lines, 1, toolbox.lanes);
    double per_slot = core.packed ? Box::kCopyCost : 0;
    for (const bool adjacent : {spec.input_lines_adjacent, spec.output_lines_adjacent}) {
      if (!adjacent) per_slot += Box::kTransposeCost;
    }
    // Slots that overflow the nearest cache.
    if (core.length * 2 * toolbox.lanes * sizeof(T) > size_t{32} * 1024) per_slot += 4;
    const double block = toolbox.LaneCost(core.length) + 2 * Box::kCallCost +
                         per_slot * static_cast<double>(core.length);
    return block * static_cast<double>(DivideUp(std::max(spec.lines, filled), toolbox.lanes)) /
           static_cast<double>(std::max(spec.lines, filled));
  }

  AcrossLines(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core)
      : moves_(toolbox.moves),
        lanes_(toolbox.lanes),
        core_(core),
        fft_(toolbox, core.length, core.inverse, core.scale),
        mix_twiddles_(core.MixTwiddles<T>(1)),
        block_parts_((core.length + 1) * 2 * lanes_),
        twisted_(spec.twisted) {
    const size_t wide = kWideBytes / (2 * lanes_ * sizeof(T));
    if (spec.output_lines_adjacent && spec.lines >= wide * lanes_ && fft_.passes() > 1 &&
        !core.from_real && !core.to_real && !twisted_ && core.length <= kMaxWideLength) {
      wide_ = wide;
    }
    if (!spec.input_lines_adjacent && !spec.output_lines_adjacent && !twisted_) {
      stack_ = std::clamp<size_t>(std::min(kStackSlots / core.length, spec.lines / lanes_), 1,
                                  kMaxStack);
    }
    if (twisted_) MakeTwistTables(spec.lines);
  }

  void Run(const FftLines& from, const FftLines& to, size_t lines, void* workspace) const override {
    const Lines<T> source = core_.View<T>(from, core_.from_real);
    const Lines<T> target = core_.View<T>(to, core_.to_real);
    T* slots = static_cast<T*>(workspace);
    const bool wide = wide_ > 1 && to.prefetch && target.line_step == 2 &&
                      target.imag == target.real + 1 && target.step * sizeof(T) % kWideBytes == 0;
    const auto scout_for = [&](size_t blocks) {
      if (!from.prefetch && !to.prefetch) return Scout();
      const size_t moves = (core_.packed || twisted_ ? 1 : 0) + (std::abs(source.line_step) > 2) +
                           (std::abs(target.line_step) > 2);
      return Scout(
          from.prefetch ? StreamOf(source, blocks * lanes_, core_.read) : Stream(),
          to.prefetch && !wide ? StreamOf(target, blocks * lanes_, core_.written) : Stream(),
          blocks * (fft_.visits() + moves * core_.length));
    };
    size_t next = 0;
    if (const size_t stacked = stack_ * lanes_; stack_ > 1 && lines >= stacked) {
      const Scout scout = scout_for(stack_);
      for (; next + stacked <= lines; next += stacked) {
        Lookahead lookahead = scout.At(next + stacked);
        RunStack(source.At(next), target.At(next), slots, lookahead);
      }
    }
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

  size_t workspace_bytes() const override { return wide_ * stack_ * block_parts_ * sizeof(T); }
  size_t table_bytes() const override {
    return fft_.table_bytes() + mix_twiddles_.bytes() + twist_by_lane_.bytes() +
           twist_by_block_.bytes();
  }
  size_t grain() const override { return wide_ * stack_ * lanes_; }

 private:
  // A last-level cache spreads each 512 bytes over its banks. Narrower pieces of rows that are a
  // multiple of that apart all go to the same banks, and take four times as long to write.
  static constexpr size_t kWideBytes = 512;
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
    if (lines == lanes_ && !core_.to_real) {
      if (auto rows = AsRows(from, from.line_step, from.step)) return rows;
    }
    moves_.gather({lines, core_.read, fft_.places()}, from, slots, lookahead);
    if (core_.to_real) PrepareSpectrum(slots);
    return std::nullopt;
  }

  void RunBlock(const Lines<T>& from, const Lines<T>& to, size_t lines, size_t first_line, T* slots,
                Lookahead& lookahead) const {
    const std::optional<Rows<T>> source = Load(from, lines, slots, lookahead);
    std::optional<Rows<T>> target;
    if (lines == lanes_ && !core_.from_real && !twisted_)
      target = AsRows(to, to.line_step, to.step);
    fft_.Run(source ? &*source : nullptr, target ? &*target : nullptr, slots, lookahead);
    if (core_.from_real) FinishSpectrum(slots);
    if (twisted_) {
      moves_.twist(core_.length, twist_by_lane_.data(),
                   twist_by_block_.data() + first_line / lanes_ * 2 * core_.length, slots,
                   lookahead);
    }
    if (!target) moves_.scatter({lines, core_.written}, slots, to, lookahead);
  }

  void RunStack(const Lines<T>& from, const Lines<T>& to, T* slots, Lookahead& lookahead) const {
    const size_t lines = stack_ * lanes_;
    moves_.gather({lines, core_.read, fft_.places(), block_parts_}, from, slots, lookahead);
    for (size_t i = 0; core_.to_real && i < stack_; ++i) PrepareSpectrum(slots + i * block_parts_);
    fft_.RunBlocks(stack_, block_parts_, slots, lookahead);
    for (size_t i = 0; core_.from_real && i < stack_; ++i) FinishSpectrum(slots + i * block_parts_);
    moves_.scatter({lines, core_.written, nullptr, block_parts_}, slots, to, lookahead);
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

  void FinishSpectrum(T* slots) const {
    if (core_.packed) moves_.finish_spectrum(core_.length, mix_twiddles_.data(), slots);
  }

  void PrepareSpectrum(T* slots) const {
    if (core_.packed) {
      moves_.prepare_spectrum(core_.length, mix_twiddles_.data(), fft_.places(), slots);
      return;
    }
    for (size_t lane = 0; lane < lanes_; ++lane) {
      slots[lane] /= 2;
      slots[lanes_ + lane] = 0;
    }
    for (size_t k = core_.read; k < core_.length; ++k) {
      std::fill_n(slots + 2 * lanes_ * fft_.places()[k], 2 * lanes_, T{0});
    }
  }

  const MoveLoops<T>& moves_;
  size_t lanes_;
  Core core_;
  LaneFft<T> fft_;
  Table<T> mix_twiddles_;
  size_t block_parts_;
  size_t wide_ = 1;  // blocks that are written together
  size_t stack_ = 1;
  bool twisted_;
  Table<T> twist_by_lane_;
  Table<T> twist_by_block_;
};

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

  AlongLines(Toolbox<T>& toolbox, const FftSpec& spec, const Core& core)
      : moves_(toolbox.moves),
        lanes_(toolbox.lanes),
        core_(core),
        fft_(RowFft<T>::Create(toolbox, core)),
        mix_twiddles_(core.MixTwiddles<T>(lanes_)),
        pitch_(PlanePitch<T>(core.length + 1)),
        staged_lines_(spec.input_lines_adjacent || spec.output_lines_adjacent
                          ? std::clamp<size_t>(spec.lines, 1, lanes_)
                          : 1),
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
    const bool stage_input = !as_row(source);
    const bool stage_output = !as_row(target);
    Scout scout;
    if (from.prefetch || to.prefetch) {
      scout = Scout(from.prefetch ? StreamOf(source, 1, core_.read) : Stream(),
                    to.prefetch ? StreamOf(target, 1, core_.written) : Stream(), fft_->visits());
    }
    for (size_t first = 0; first < lines; first += staged_lines_) {
      const size_t count = std::min(staged_lines_, lines - first);
      if (stage_input) Move(source.At(first), stage, count, core_.read, inner);
      for (size_t i = 0; i < count; ++i) {
        Lookahead lookahead = scout.At(first + i + 1);
        RunRow(*as_row(stage_input ? stage.At(i) : source.At(first + i)),
               *as_row(stage_output ? stage.At(i) : target.At(first + i)), {planes, pitch}, inner,
               lookahead);
      }
      if (stage_output) Move(stage, target.At(first), count, core_.written, inner);
    }
  }

  size_t workspace_bytes() const override {
    return (inner_parts_ + real_parts_ + 2 * pitch_ * staged_lines_) * sizeof(T);
  }
  size_t table_bytes() const override { return fft_->table_bytes() + mix_twiddles_.bytes(); }
  size_t grain() const override { return staged_lines_; }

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

  void Move(const Lines<T>& from, const Lines<T>& to, size_t lines, size_t count, T* slots) const {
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
  Table<T> mix_twiddles_;
  size_t pitch_;
  size_t staged_lines_;
  size_t real_parts_;
  size_t inner_parts_;
};

template <typename T>
std::unique_ptr<const FftPlan> CheapestPlan(const FftSpec& spec) {
  Toolbox<T> toolbox;
  const Core core(spec);
  if (spec.twisted ||
      AcrossLines<T>::Cost(toolbox, spec, core) <= AlongLines<T>::Cost(toolbox, spec, core)) {
    return std::make_unique<AcrossLines<T>>(toolbox, spec, core);
  }
  return std::make_unique<AlongLines<T>>(toolbox, spec, core);
}

}  // namespace
}  // namespace fft

std::unique_ptr<const FftPlan> FftPlan::Create(const FftSpec& spec) {
  return spec.lane == Lane::kF32 ? fft::CheapestPlan<float>(spec) : fft::CheapestPlan<double>(spec);
}

}  // namespace phasor::kernels
