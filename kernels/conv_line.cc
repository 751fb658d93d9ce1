#include "phasor/kernels/conv_line.h"

#include <algorithm>
#include <cstddef>

#include "hwy/cache_control.h"
#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/lane.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_line.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

// Their sums, three weights and an input leave a few registers for the finish.
constexpr size_t kBlockOutputs = kRegisters == 32 ? 14 : 8;

// A whole vector of features, each of which reads the one channel of its own number.
template <typename T>
struct OwnChannels {
  static constexpr size_t depth() { return 1; }
  HWY_INLINE Vector<T> Input(const char* pixel, size_t /*channel*/) const {
    return LoadWhole<T>(pixel);
  }

  size_t first_channel;
  size_t first_feature;
  static constexpr size_t features = kLanes<T>;
};

// As many features as one vector holds the channels of.
template <typename T>
struct GroupChannels {
  size_t depth() const { return group_channels; }
  HWY_INLINE Vector<T> Input(const char* pixel, size_t channel) const {
    const hn::ScalableTag<hwy::MakeSigned<T>> d;
    const auto lanes = hn::Add(group_starts, hn::Set(d, static_cast<int>(channel)));
    return hn::TableLookupLanes(LoadPart<T>(pixel, channels),
                                hn::IndicesFromVec(hn::ScalableTag<T>(), lanes));
  }

  size_t first_channel;
  size_t first_feature;
  size_t features;
  size_t channels;
  size_t group_channels;
  Vector<hwy::MakeSigned<T>> group_starts;  // For each feature, its group's first lane.
};

// Adds `kTaps` taps from `tap` on, of every line, to the sums of `count` outputs from `output` on.
// Each input is loaded once for all the taps that meet it. A single tap may have any stride.
template <size_t kTaps, size_t kStride, typename T, typename Channels>
HWY_INLINE void AddTaps(const SlidingLine& line, const Channels& channels, ptrdiff_t output,
                        ptrdiff_t count, ptrdiff_t tap, Vector<T> (&sums)[kBlockOutputs]) {
  constexpr size_t kInputs = (kBlockOutputs - 1) * kStride + kTaps;
  const ptrdiff_t spacing = kTaps == 1 ? line.stride : 1;
  const ptrdiff_t x = line.first_input + output * line.stride + tap * line.dilation;
  ptrdiff_t begin = 0;
  ptrdiff_t end = (count - 1) * kStride + kTaps;
  while (begin < end && x + begin * spacing < 0) ++begin;
  while (begin < end && x + (end - 1) * spacing >= line.width) --end;
  if (begin == end) return;
  const ptrdiff_t step = spacing * line.input_step;
  const ptrdiff_t offset =
      (x + begin * spacing) * line.input_step + channels.first_channel * sizeof(T);
  const char* const tap_weights =
      line.weights + tap * line.tap_step + channels.first_feature * sizeof(T);
  const SlidingLine::Source* const sources_end = line.sources + line.source_count;
  for (const SlidingLine::Source* source = line.sources; source != sources_end; ++source) {
    if (source->input == nullptr) continue;
    for (size_t channel = 0; channel < channels.depth(); ++channel) {
      const char* from = tap_weights + source->weights_offset + channel * line.channel_step;
      Vector<T> weights[kTaps];
      PHASOR_FOR_UNROLLED(t, kTaps) {
        weights[t] = LoadPart<T>(from + t * line.tap_step, channels.features);
      }
      const char* pixel = source->input + offset;
      PHASOR_FOR_UNROLLED(i, kInputs) {
        if (HWY_UNLIKELY(static_cast<ptrdiff_t>(i) >= end)) break;
        if (HWY_UNLIKELY(static_cast<ptrdiff_t>(i) < begin)) continue;
        const Vector<T> value = channels.Input(pixel, channel);
        pixel += step;
        PHASOR_FOR_UNROLLED(t, kTaps) {
          const size_t o = (i - t) / kStride;
          if (i >= t && (i - t) % kStride == 0 && o < kBlockOutputs) {
            sums[o] = hn::MulAdd(value, weights[t], sums[o]);
          }
        }
      }
    }
  }
}

template <typename T, typename Channels>
HWY_INLINE void SlideBlock(const SlidingLine& line, const Channels& channels, ptrdiff_t output,
                           size_t count) {
  Vector<T> sums[kBlockOutputs];
  PHASOR_FOR_UNROLLED(o, kBlockOutputs) sums[o] = hn::Zero(hn::ScalableTag<T>());
  ptrdiff_t tap = 0;
  if (line.dilation == 1 && line.stride == 1) {
    for (; tap + 3 <= line.taps; tap += 3)
      AddTaps<3, 1, T>(line, channels, output, count, tap, sums);
  } else if (line.dilation == 1 && line.stride == 2) {
    for (; tap + 3 <= line.taps; tap += 3)
      AddTaps<3, 2, T>(line, channels, output, count, tap, sums);
  }
  for (; tap < line.taps; ++tap) AddTaps<1, 1, T>(line, channels, output, count, tap, sums);

  const size_t skipped = channels.first_feature - line.features.begin;
  const VectorFinish<T> finish(line.finish, skipped, channels.features);
  const ptrdiff_t out_step = line.out_step;
  char* out = line.out + output * out_step + skipped * sizeof(T);
  if (HWY_UNLIKELY(line.accumulate)) {
    PHASOR_FOR_UNROLLED(o, kBlockOutputs) {
      if (o < count) sums[o] = hn::Add(sums[o], LoadPart<T>(out + o * out_step, channels.features));
    }
  }
  PHASOR_FOR_UNROLLED(o, kBlockOutputs) {
    if (HWY_UNLIKELY(o == count)) break;
    StorePart<T>(finish(sums[o]), out, channels.features);
    out += out_step;
  }
}

// For the features from `feature` on.
template <typename T>
HWY_NOINLINE void SlideGroups(const SlidingLine& line, size_t feature, ptrdiff_t output,
                              size_t count) {
  using Index = hwy::MakeSigned<T>;
  const hn::ScalableTag<Index> d;
  const size_t depth = line.group_channels;
  const size_t columns = line.group_features;
  // Dividing floats by one so small is exact enough to find each lane's group.
  const auto group_of = [&](size_t phase) HWY_ATTR {
    const hn::ScalableTag<T> real;
    return hn::ConvertTo(d, hn::Div(hn::Iota(real, phase), hn::Set(real, columns)));
  };
  while (feature < line.features.end) {
    const size_t phase = feature % columns;
    const size_t features =
        std::min({kLanes<T>, kLanes<T> / depth * columns - phase, line.features.end - feature});
    const auto starts = hn::Mul(group_of(phase), hn::Set(d, static_cast<Index>(depth)));
    const GroupChannels<T> channels{feature / columns * depth,
                                    feature,
                                    features,
                                    hwy::DivCeil(phase + features, columns) * depth,
                                    depth,
                                    hn::IfThenElseZero(hn::FirstN(d, features), starts)};
    SlideBlock<T>(line, channels, output, count);
    feature += features;
  }
}

template <typename T>
void Slide(const SlidingLine& line) {
  const bool own = line.group_channels == 1 && line.group_features == 1;
  size_t blocks = hwy::DivCeil(static_cast<size_t>(line.outputs), kBlockOutputs);
  for (ptrdiff_t output = 0; blocks > 0; --blocks) {
    const size_t count = hwy::DivCeil(static_cast<size_t>(line.outputs - output), blocks);
    size_t feature = line.features.begin;
    for (; own && feature + kLanes<T> <= line.features.end; feature += kLanes<T>) {
      SlideBlock<T>(line, OwnChannels<T>{feature, feature}, output, count);
    }
    if (feature < line.features.end) SlideGroups<T>(line, feature, output, count);
    output += static_cast<ptrdiff_t>(count);
  }
}

// The weights stay in registers, and each input is loaded once for all the outputs that it reaches.
template <size_t kTaps, size_t kStride, size_t kLines>
HWY_INLINE void SlideSquareVector(const SlidingLine& line, ptrdiff_t begin, ptrdiff_t end,
                                  size_t channel, size_t lanes) {
  constexpr size_t kSources = (kLines - 1) * kStride + kTaps;
  // The outputs of a line that one input pixel can reach.
  constexpr size_t kPending = (kTaps + kStride - 1) / kStride;
  constexpr ptrdiff_t kLead = kPending - 1;
  alignas(kCacheLineBytes) static constexpr char kZeros[3 * kCacheLineBytes] = {};
  const hn::ScalableTag<float> d;
  const size_t skipped = channel - line.features.begin;
  const VectorFinish<float> finish(line.finish, skipped, lanes);

  Vector<float> weights[kTaps][kTaps];
  PHASOR_FOR_UNROLLED(y, kTaps) {
    const char* weight = line.weights + line.sources[y].weights_offset + channel * sizeof(float);
    PHASOR_FOR_UNROLLED(x, kTaps) {
      weights[y][x] = LoadPart<float>(weight, lanes);
      weight += line.tap_step;
    }
  }
  if (line.finish.scale != nullptr) {
    PHASOR_FOR_UNROLLED(y, kTaps) {
      PHASOR_FOR_UNROLLED(x, kTaps) weights[y][x] = finish.Scale(weights[y][x]);
    }
  }
  const size_t width = line.width;
  ptrdiff_t x =
      line.first_input + (begin - kLead) * ptrdiff_t{kStride} + ptrdiff_t{kTaps - kStride};
  const ptrdiff_t offset = std::max<ptrdiff_t>(x, 0) * line.input_step + channel * sizeof(float);
  const char* inputs[kSources];
  ptrdiff_t steps[kSources];
  PHASOR_FOR_UNROLLED(y, kSources) {
    const char* input = line.sources[y].input;
    inputs[y] = input != nullptr ? input + offset : kZeros;
    steps[y] = input != nullptr ? line.input_step : 0;
  }
  Vector<float> sums[kLines][kPending];
  PHASOR_FOR_UNROLLED(l, kLines) { PHASOR_FOR_UNROLLED(i, kPending) sums[l][i] = hn::Zero(d); }
  const ptrdiff_t out_step = line.out_step;
  const ptrdiff_t out_line_step = line.out_line_step;
  char* out = line.out + begin * out_step + skipped * sizeof(float);
  // Each turn reads the last pixels under one output, and so completes it.
  for (ptrdiff_t output = begin - kLead; output < end; ++output) {
    PHASOR_FOR_UNROLLED(pixel, kStride) {
      if (HWY_UNLIKELY(static_cast<size_t>(x++) >= width)) continue;
      PHASOR_FOR_UNROLLED(y, kSources) {
        const Vector<float> value = LoadPart<float>(inputs[y], lanes);
        // For a later vector. With a stride, loads alone fill the queue of misses.
        if (kStride == 1 && y + 1 >= kTaps) hwy::Prefetch(inputs[y] + 2 * kCacheLineBytes);
        inputs[y] += steps[y];
        PHASOR_FOR_UNROLLED(l, kLines) {
          PHASOR_FOR_UNROLLED(i, kPending) {
            // Either wraps around if it is before the filter's start.
            const size_t row = y - l * kStride;
            const size_t tap = kTaps - kStride + pixel - i * kStride;
            if (row >= kTaps || tap >= kTaps) continue;
            sums[l][i] = hn::MulAdd(value, weights[row][tap], sums[l][i]);
          }
        }
      }
    }
    if (HWY_LIKELY(output >= begin)) {
      PHASOR_FOR_UNROLLED(l, kLines) {
        StorePart<float>(finish.AfterScale(sums[l][0]), out + l * out_line_step, lanes);
      }
      out += out_step;
    }
    PHASOR_FOR_UNROLLED(l, kLines) {
      PHASOR_FOR_UNROLLED(i, kPending - 1) sums[l][i] = sums[l][i + 1];
      sums[l][kPending - 1] = hn::Zero(d);
    }
  }
}

template <size_t kTaps, size_t kStride, size_t kLines>
void SlideSquare(const SlidingLine& line) {
  // Lines are walked once for each vector of channels, in pieces that stay in level 1 meanwhile.
  constexpr ptrdiff_t kPieceOutputs = 28;
  for (ptrdiff_t begin = 0; begin < line.outputs; begin += kPieceOutputs) {
    const ptrdiff_t end = std::min(begin + kPieceOutputs, line.outputs);
    size_t channel = line.features.begin;
    for (; channel + kLanes<float> <= line.features.end; channel += kLanes<float>) {
      SlideSquareVector<kTaps, kStride, kLines>(line, begin, end, channel, kLanes<float>);
    }
    if (const size_t rest = line.features.end - channel; rest != 0) {
      SlideSquareVector<kTaps, kStride, kLines>(line, begin, end, channel, rest);
    }
  }
}

void Fir(const FirStretch& stretch) {
  constexpr size_t kVectors = 8;
  constexpr size_t kWidth = kLanes<float>;
  const hn::ScalableTag<float> d;
  VectorFinish<float> finish(stretch.finish, 0, 1);
  finish.RepeatFirst();
  for (size_t first = 0; first < stretch.outputs; first += kVectors * kWidth) {
    Vector<float> sums[kVectors];
    PHASOR_FOR_UNROLLED(v, kVectors) sums[v] = hn::Zero(d);
    const float* weights = stretch.weights;
    for (size_t line = 0; line < stretch.line_count; ++line) {
      const float* input = stretch.lines[line] + first;
      for (ptrdiff_t tap = 0; tap < stretch.taps; ++tap) {
        const Vector<float> weight = hn::Set(d, *weights);
        PHASOR_FOR_UNROLLED(v, kVectors) {
          sums[v] = hn::MulAdd(hn::LoadU(d, input + v * kWidth), weight, sums[v]);
        }
        input += stretch.dilation;
        weights += stretch.tap_step;
      }
    }
    PHASOR_FOR_UNROLLED(v, kVectors) {
      const size_t output = first + v * kWidth;
      if (output < stretch.outputs) {
        StorePart<float>(finish(sums[v]), stretch.out + output,
                         std::min(kWidth, stretch.outputs - output));
      }
    }
  }
}

}  // namespace

FirLoop FirLoopOfTarget() { return &Fir; }

SlidingLoop SquareLoopOfTarget(ptrdiff_t taps, ptrdiff_t stride, ptrdiff_t lines) {
  if (stride > 2) return nullptr;
  if (taps == 3 && lines == 1) return stride == 1 ? &SlideSquare<3, 1, 1> : &SlideSquare<3, 2, 1>;
  if (taps == 3 && lines == 2) return stride == 1 ? &SlideSquare<3, 1, 2> : &SlideSquare<3, 2, 2>;
  if (taps == 5 && lines == 1) return stride == 1 ? &SlideSquare<5, 1, 1> : &SlideSquare<5, 2, 1>;
  return nullptr;
}

SlidingLoop SlidingLoopOfTarget(Lane lane) {
  return lane == Lane::kF32 ? &Slide<float> : &Slide<double>;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(SlidingLoopOfTarget);
HWY_EXPORT(SquareLoopOfTarget);
HWY_EXPORT(FirLoopOfTarget);

FirLoop FindFirLoop() { return HWY_DYNAMIC_DISPATCH(FirLoopOfTarget)(); }

SlidingLoop FindSquareLoop(ptrdiff_t taps, ptrdiff_t stride, ptrdiff_t lines) {
  return HWY_DYNAMIC_DISPATCH(SquareLoopOfTarget)(taps, stride, lines);
}

SlidingLoop FindSlidingLoop(Lane lane) { return HWY_DYNAMIC_DISPATCH(SlidingLoopOfTarget)(lane); }

}  // namespace phasor::kernels
#endif
