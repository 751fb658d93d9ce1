#include "phasor/kernels/fft_lanes.h"

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {
namespace {

// Early passes run on this much at a time, so that they stay in the nearest cache.
constexpr size_t kChunkBytes = size_t{16} * 1024;

constexpr double kLoopCost = 3;  // for each butterfly

// For each block of `block_size` results k, for each pair of inputs j, for each k in the block:
// the cosine and the sine of 2 pi j k / radix.
template <typename T>
Table<T> OddRadixTable(size_t radix, size_t block_size) {
  const size_t pairs = radix / 2;
  const Roots<T> roots(radix, /*inverse=*/true);
  Table<T> table(RoundUp(pairs, block_size) * pairs, 1);
  size_t index = 0;
  for (size_t block = 1; block <= pairs; block += block_size) {
    for (size_t j = 1; j <= pairs; ++j) {
      for (size_t k = block; k < block + block_size; ++k) table.Set(index++, roots(j * k));
    }
  }
  return table;
}

template <typename T>
Table<T> PassTwiddles(const Pass<T>& pass, double scale) {
  const Roots<T> roots(pass.radix * pass.span, pass.inverse, scale);
  Table<T> table(pass.radix * pass.span, 1);
  for (size_t i = 0; i < pass.span; ++i) {
    for (size_t j = 0; j < pass.radix; ++j) {
      const size_t leg = pass.inverse && j != 0 ? pass.radix - j : j;
      table.Set(i * pass.radix + j, roots(i * leg));
    }
  }
  return table;
}

}  // namespace

template <typename T>
const RadixLoops<T>& Toolbox<T>::LoopsOf(size_t radix) const {
  for (const RadixLoops<T>& loops : butterflies.radices) {
    if (loops.radix == radix) return loops;
  }
  return butterflies.any_odd_radix;
}

template <typename T>
double Toolbox<T>::PassCost(size_t radix, bool first) const {
  constexpr double kOperationsPerCycle = 3.2;
  constexpr double kSpillCost = 2;  // for a slot that does not fit the registers
  const RadixLoops<T>& loops = LoopsOf(radix);
  const auto size = static_cast<double>(radix);
  const double twiddling = first ? 0 : 4 - 2 / size;
  if (loops.radix != radix) {
    // Bound by two multiply-adds a cycle.
    const auto sums = static_cast<double>(RoundUp(radix / 2, kOddRadixBlock));
    return 2 * kCopyCost + twiddling / kOperationsPerCycle + sums * 1.1;
  }
  const double spilled =
      std::max(0.0, 1 - static_cast<double>(butterflies.registers - 4) / 2 / size);
  return std::max(kCopyCost, 1 + (loops.operations + twiddling) / kOperationsPerCycle) +
         kLoopCost / size + kSpillCost * spilled;
}

template <typename T>
typename Toolbox<T>::Choice Toolbox<T>::Choose(size_t length) {
  if (const auto found = choices_.find(length); found != choices_.end()) return found->second;
  Choice best;
  if (length == 1) best = {PassCost(1, true), 1};
  const auto consider = [&](size_t radix) {
    const double cost = radix == length ? PassCost(radix, true)
                                        : PassCost(radix, false) + Choose(length / radix).cost;
    if (cost < best.cost) best = {cost, radix};
  };
  size_t rest = length;
  for (const RadixLoops<T>& loops : butterflies.radices) {
    if (loops.radix < 2 || length % loops.radix != 0) continue;
    consider(loops.radix);
    while (rest % loops.radix == 0) rest /= loops.radix;
  }
  for (size_t prime = 3; prime <= std::min(rest, kMaxOddRadix); prime += 2) {
    if (rest % prime != 0) continue;
    consider(prime);
    while (rest % prime == 0) rest /= prime;
  }
  return choices_[length] = best;
}

// The first pass does half the work of a complex one, and the others a little more than half.
template <typename T>
typename Toolbox<T>::Choice Toolbox<T>::ChooseReal(size_t length) {
  if (length == 1) return Choose(1);
  Choice best;
  for (size_t radix = 3; radix <= std::min(length, kMaxOddRadix); radix += 2) {
    if (length % radix != 0 || LoopsOf(radix).real_first == nullptr) continue;
    const auto size = static_cast<double>(radix);
    const auto sums = static_cast<double>(RoundUp(radix / 2, kRealRadixBlock));
    double cost =
        LoopsOf(radix).radix == radix ? 0.6 + size / 5 + kLoopCost / size : kCopyCost + 0.6 * sums;
    if (radix != length) cost += (size + 1) / (2 * size) * (Choose(length / radix).cost + 1);
    if (cost < best.cost) best = {cost, radix};
  }
  // Halving the cost of the impossible must not make it possible.
  return Choose(length).cost < kImpossible ? best : Choice();
}

template <typename T>
std::vector<size_t> Toolbox<T>::Radices(size_t length, bool real) {
  std::vector<size_t> radices;
  if (real || length == 1) radices.push_back(ChooseReal(length).radix);
  const auto first_passes = static_cast<ptrdiff_t>(radices.size());
  for (size_t rest = radices.empty() ? length : length / radices[0]; rest > 1;) {
    rest /= *radices.insert(radices.begin() + first_passes, Choose(rest).radix);
  }
  return radices;
}

template <typename T>
double Toolbox<T>::LaneCost(size_t length, bool real) {
  const Choice choice = real ? ChooseReal(length) : Choose(length);
  return choice.cost * static_cast<double>(length) + 2 * kCallCost;
}

template <typename T>
LaneFft<T>::LaneFft(Toolbox<T>& toolbox, const RowSpec& spec)
    : length_(spec.length),
      outputs_(spec.outputs()),
      lanes_(toolbox.lanes),
      small_(length_ * 2 * lanes_ * sizeof(T) <= 2 * kChunkBytes),
      order_{0},
      places_(length_ + 1) {
  const std::vector<size_t> radices = toolbox.Radices(length_, spec.real);
  for (const size_t radix : radices) AddLevel(toolbox, radix, spec);
  if (radices.size() == 1) AddLevel(toolbox, 1, spec);
  pass_count_ = spec.scale == 1 ? radices.size() : levels_.size();
  for (size_t i = 1; i < levels_.size(); ++i) {
    Level& level = levels_[i];
    level.twiddles = PassTwiddles(level.pass, i + 1 == levels_.size() ? spec.scale : 1);
    level.pass.twiddles = level.twiddles.data();
    // Each later pass joins the transforms of inputs that are its radix apart.
    const size_t known = order_.size();
    order_.resize(known * level.pass.radix);
    for (size_t j = level.pass.radix; j-- > 0;) {
      for (size_t g = 0; g < known; ++g) order_[j * known + g] = order_[g] * level.pass.radix + j;
    }
  }
  levels_[0].pass.span = order_.size();
  for (size_t g = 0; g < order_.size(); ++g) {
    for (size_t j = 0; j < radices[0]; ++j) {
      places_[order_[g] + j * order_.size()] = g * radices[0] + j;
    }
  }
  places_[length_] = length_;
}

template <typename T>
void LaneFft<T>::AddLevel(const Toolbox<T>& toolbox, size_t radix, const RowSpec& spec) {
  const size_t span = levels_.empty() ? 1 : levels_.back().size;
  Level& level = levels_.emplace_back();
  level.pass = {.radix = radix, .inverse = spec.inverse, .span = span};
  level.loops = toolbox.LoopsOf(radix);
  if (spec.real) {
    level.loops.first[kSplit][kSplit] = level.loops.real_first;
    level.loops.later[kSplit] = level.loops.real_later;
  }
  level.size = span * radix;
  level.pass.groups = length_ / level.size;
  level.pass.from_group_step = 2 * lanes_ * level.size;
  level.chunk = std::max<size_t>(kChunkBytes / (2 * lanes_ * sizeof(T)) / span, 1) * span;
  if (level.loops.radix != radix) {
    level.roots =
        OddRadixTable<T>(radix, spec.real && span == 1 ? kRealRadixBlock : kOddRadixBlock);
    level.pass.roots = level.roots.data();
  }
}

template <typename T>
void LaneFft<T>::TakeShifts(FftEdges& edges) {
  Level& last = levels_.back();
  const size_t radix = last.pass.radix;
  const bool input = 2 * edges.input_shift == length_ && last.pass.span % 2 == 0 && radix > 1;
  const bool output = 2 * edges.output_shift == length_ && radix % 2 == 0;
  for (size_t i = 0; (input || output) && i < length_; ++i) {
    if ((input && i / radix % 2 != 0) != (output && i % 2 != 0)) last.twiddles.Negate(i);
  }
  if (input) edges.input_shift = 0;
  if (output) edges.output_shift = 0;
}

template <typename T>
void LaneFft<T>::Run(const Rows<T>* from, const Rows<T>* to, T* slots, Lookahead& lookahead) const {
  const Job job = {from, nullptr, AsRows(slots), lookahead};
  if (to == nullptr) to = &job.slots;
  const bool interleaved = from != nullptr && from->format == to->format && to->format != kSplit;
  RunLevels(job, interleaved ? levels_.size() : pass_count_, *to);
}

template <typename T>
void LaneFft<T>::RunWeighted(const T* weights, const Rows<T>* to, T* slots,
                             Lookahead& lookahead) const {
  const Job job = {nullptr, weights, AsRows(slots), lookahead};
  RunLevels(job, pass_count_, to == nullptr ? job.slots : *to);
}

template <typename T>
size_t LaneFft<T>::WeightPlace(size_t input) const {
  const Pass<T>& first = levels_[0].pass;
  const uint32_t leg = places_[input] % static_cast<uint32_t>(first.radix);
  return first.inverse && leg != 0 ? places_[input] + first.radix - 2 * leg : places_[input];
}

template <typename T>
void LaneFft<T>::RunBlocks(size_t blocks, size_t step, T* slots, Lookahead& lookahead) const {
  for (size_t i = 0; i < pass_count_; ++i) {
    const Level& level = levels_[i];
    const PassLoop<T> loop = i == 0 ? level.loops.first[kSplit][kSplit] : level.loops.later[kSplit];
    Pass<T> pass = level.pass;
    pass.groups = blocks;
    pass.from_group_step = pass.to_group_step = static_cast<ptrdiff_t>(step);
    for (size_t first = 0; first < length_; first += level.size) {
      const Rows<T> rows = AsRows(slots).AtRow(first);
      loop(pass, rows, rows, lookahead);
    }
  }
}

template <typename T>
void LaneFft<T>::Start(const Rows<T>* from, T* slots, Lookahead& lookahead) const {
  const Job job = {from, nullptr, AsRows(slots), lookahead};
  const size_t chunk = levels_[pass_count_ - 1].chunk;
  for (size_t next = 0; next < length_; next += chunk) {
    RunRange(job, pass_count_ - 1, next, std::min(length_, next + chunk), job.slots.AtRow(next));
  }
}

template <typename T>
void LaneFft<T>::Finish(size_t vectors, const T* slots, size_t slots_step, const Rows<T>& to,
                        Lookahead& lookahead) const {
  const Level& last = levels_[pass_count_ - 1];
  Pass<T> pass = last.pass;
  pass.groups = vectors;
  pass.from_group_step = static_cast<ptrdiff_t>(slots_step);
  pass.to_group_step = to.AtColumn(lanes_).real - to.real;
  last.loops.later[to.format](pass, AsRows(const_cast<T*>(slots)), to, lookahead);
}

template <typename T>
inline void LaneFft<T>::RunLevels(const Job& job, size_t count, const Rows<T>& to) const {
  if (!small_) return RunRange(job, count, 0, length_, to);
  for (size_t i = 0; i < count; ++i) {
    RunPass(job, i, 0, levels_[i].pass.groups, i + 1 == count ? to : job.slots);
  }
}

// Runs the first `count` levels on a range of slots, depth first. `to` is the start of that range.
template <typename T>
void LaneFft<T>::RunRange(const Job& job, size_t count, size_t begin, size_t end,
                          const Rows<T>& to) const {
  const Level& level = levels_[count - 1];
  for (size_t next = begin; count > 1 && next < end; next += level.chunk) {
    RunRange(job, count - 1, next, std::min(end, next + level.chunk), job.slots.AtRow(next));
  }
  RunPass(job, count - 1, begin, (end - begin) / level.size, to);
}

template <typename T>
[[gnu::always_inline]] inline void LaneFft<T>::RunPass(const Job& job, size_t index, size_t begin,
                                                       size_t groups, const Rows<T>& to) const {
  const Level& level = levels_[index];
  const Rows<T> slots = job.slots.AtRow(begin);
  Pass<T> pass = level.pass;
  pass.groups = groups;
  pass.to_group_step = to.step * static_cast<ptrdiff_t>(level.size);
  if (index != 0) {
    level.loops.later[to.format](pass, slots, to, job.lookahead);
  } else if (job.weights != nullptr) {
    pass.twiddles = job.weights + 2 * lanes_ * begin;
    level.loops.weighted_first[to.format](pass, slots, to, job.lookahead);
  } else if (job.from != nullptr) {
    pass.order = &order_[begin == 0 ? 0 : begin / level.size];
    level.loops.first[job.from->format][to.format](pass, *job.from, to, job.lookahead);
  } else {
    level.loops.first[kSplit][to.format](pass, slots, to, job.lookahead);
  }
}

template <typename T>
size_t LaneFft<T>::table_bytes() const {
  size_t bytes = (order_.size() + places_.size()) * sizeof(uint32_t);
  for (const Level& level : levels_) bytes += level.twiddles.bytes() + level.roots.bytes();
  return bytes;
}

template class Toolbox<float>;
template class Toolbox<double>;
template class LaneFft<float>;
template class LaneFft<double>;

}  // namespace phasor::kernels::fft
