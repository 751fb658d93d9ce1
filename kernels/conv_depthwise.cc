#include "phasor/kernels/conv_depthwise.h"

#include <algorithm>
#include <cstddef>

#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_depthwise.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

using V = Vector<float>;

// Lines are walked once for each vector of channels, in pieces that stay in level 1 meanwhile.
constexpr ptrdiff_t kPieceOutputs = 28;

template <size_t kTaps, size_t kStride>
HWY_INLINE void SlideVector(const SlidingLine& line, ptrdiff_t begin, ptrdiff_t end, size_t channel,
                            size_t lanes) {
  // The outputs that one input pixel can reach.
  constexpr size_t kPending = (kTaps + kStride - 1) / kStride;
  constexpr ptrdiff_t kLead = kPending - 1;
  constexpr ptrdiff_t kAdvance = kStride;
  alignas(kCacheLineBytes) static constexpr float kZeros[kLanes<float>] = {};
  const hn::ScalableTag<float> d;
  const VectorFinish finish(line.finish, channel, lanes);

  V weights[kTaps][kTaps];
  const float* lines[kTaps];
  ptrdiff_t steps[kTaps];
  PHASOR_UNROLLED(y, kTaps) {
    const float* weight = line.weights + channel + static_cast<ptrdiff_t>(y) * line.tap_steps.row;
    PHASOR_UNROLLED(x, kTaps) {
      weights[y][x] = LoadPart<float>(weight, lanes);
      weight += line.tap_steps.column;
    }
    lines[y] = line.lines[y] != nullptr ? line.lines[y] + channel : kZeros;
    steps[y] = line.lines[y] != nullptr ? line.input_step : 0;
  }
  V sums[kPending];
  PHASOR_UNROLLED(i, kPending) sums[i] = hn::Zero(d);
  const size_t width = line.width;
  const ptrdiff_t out_step = line.out_step;
  float* out = line.out + begin * out_step + channel;
  ptrdiff_t x = line.first + (begin - kLead) * kAdvance + ptrdiff_t{kTaps - kStride};
  // Each turn reads the last pixels under one output, and so completes it.
  for (ptrdiff_t output = begin - kLead; output < end; ++output) {
    PHASOR_UNROLLED(pixel, kStride) {
      const size_t tap = kTaps - kStride + pixel;
      if (HWY_LIKELY(static_cast<size_t>(x) < width)) {
        PHASOR_UNROLLED(y, kTaps) {
          const V value = LoadPart<float>(lines[y] + x * steps[y], lanes);
          PHASOR_UNROLLED(i, kPending) {
            if (tap >= i * kStride)
              sums[i] = hn::MulAdd(value, weights[y][tap - i * kStride], sums[i]);
          }
        }
      }
      ++x;
    }
    if (HWY_LIKELY(output >= begin)) {
      StorePart<float>(finish(sums[0]), out, lanes);
      out += out_step;
    }
    PHASOR_UNROLLED(i, kPending - 1) sums[i] = sums[i + 1];
    sums[kPending - 1] = hn::Zero(d);
  }
}

template <size_t kTaps, size_t kStride>
void Slide(const SlidingLine& line) {
  for (ptrdiff_t begin = 0; begin < line.outputs; begin += kPieceOutputs) {
    const ptrdiff_t end = std::min(begin + kPieceOutputs, line.outputs);
    size_t channel = 0;
    for (; channel + kLanes<float> <= line.channels; channel += kLanes<float>) {
      SlideVector<kTaps, kStride>(line, begin, end, channel, kLanes<float>);
    }
    if (channel < line.channels) {
      SlideVector<kTaps, kStride>(line, begin, end, channel, line.channels - channel);
    }
  }
}

void Fir(const FirStretch& stretch) {
  constexpr size_t kVectors = 8;
  constexpr size_t kWidth = kLanes<float>;
  const hn::ScalableTag<float> d;
  VectorFinish finish(stretch.finish, 0, 1);
  finish.RepeatFirst();
  for (size_t first = 0; first < stretch.outputs; first += kVectors * kWidth) {
    V sums[kVectors];
    PHASOR_UNROLLED(v, kVectors) sums[v] = hn::Zero(d);
    const float* weights = stretch.weights;
    for (size_t line = 0; line < stretch.line_count; ++line) {
      const float* input = stretch.lines[line] + first;
      for (ptrdiff_t tap = 0; tap < stretch.taps; ++tap) {
        const V weight = hn::Set(d, *weights);
        PHASOR_UNROLLED(v, kVectors) {
          sums[v] = hn::MulAdd(hn::LoadU(d, input + v * kWidth), weight, sums[v]);
        }
        input += stretch.dilation;
        weights += stretch.tap_step;
      }
    }
    PHASOR_UNROLLED(v, kVectors) {
      const size_t output = first + v * kWidth;
      if (output < stretch.outputs) {
        StorePart<float>(finish(sums[v]), stretch.out + output,
                         std::min(kWidth, stretch.outputs - output));
      }
    }
  }
}

}  // namespace

FirKernel FirKernelOfTarget() { return &Fir; }

SlidingKernel SlidingKernelOfTarget(ptrdiff_t taps, ptrdiff_t stride) {
  if (stride > 2) return nullptr;
  if (taps == 3) return stride == 1 ? &Slide<3, 1> : &Slide<3, 2>;
  if (taps == 5) return stride == 1 ? &Slide<5, 1> : &Slide<5, 2>;
  return nullptr;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(SlidingKernelOfTarget);
HWY_EXPORT(FirKernelOfTarget);

FirKernel FindFirKernel() { return HWY_DYNAMIC_DISPATCH(FirKernelOfTarget)(); }

SlidingKernel FindSlidingKernel(ptrdiff_t taps, ptrdiff_t stride) {
  return HWY_DYNAMIC_DISPATCH(SlidingKernelOfTarget)(taps, stride);
}

}  // namespace phasor::kernels
#endif
