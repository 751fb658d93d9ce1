#include "phasor/kernels/conv_transform.h"

#include <algorithm>
#include <cstddef>

#include "phasor/kernels/dot_block.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_transform.cc"
#include "hwy/foreach_target.h"
// After foreach_target.h, which includes this file once for each instruction set.
#include "hwy/highway.h"
#include "phasor/kernels/dot_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

using V = Vector<float>;
constexpr hn::ScalableTag<float> kTag;

HWY_INLINE V Scaled(float factor, V value) { return hn::Mul(hn::Set(kTag, factor), value); }

HWY_INLINE V PlusScaled(V base, float factor, V value) {
  return hn::MulAdd(hn::Set(kTag, factor), value, base);
}

HWY_INLINE V MinusScaled(V base, float factor, V value) {
  return hn::NegMulAdd(hn::Set(kTag, factor), value, base);
}

// Toom-Cook along one axis, for two outputs: it evaluates at 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr size_t kOutputs = 2;
  static constexpr size_t kPoints = 4;

  static HWY_INLINE void Filter(const V (&g)[3], V (&to)[kPoints]) {
    const V even = Scaled(0.5F, hn::Add(g[0], g[2]));
    to[0] = g[0];
    to[1] = PlusScaled(even, 0.5F, g[1]);
    to[2] = MinusScaled(even, 0.5F, g[1]);
    to[3] = g[2];
  }
  static HWY_INLINE void Input(const V (&d)[kPoints], V (&to)[kPoints]) {
    to[0] = hn::Sub(d[0], d[2]);
    to[1] = hn::Add(d[1], d[2]);
    to[2] = hn::Sub(d[2], d[1]);
    to[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void Output(const V (&m)[kPoints], V (&to)[kOutputs]) {
    to[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    to[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// For four outputs: at 0, a, -a, b, -b and infinity.
struct FourOutputs {
  static constexpr size_t kOutputs = 4;
  static constexpr size_t kPoints = 6;
  // Nearly reciprocal, which rounds several times less than the textbook 1 and 2, and with exact
  // powers.
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static HWY_INLINE void Filter(const V (&g)[3], V (&to)[kPoints]) {
    constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
    constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));
    const V even_a = PlusScaled(g[0], kA2, g[2]);
    const V even_b = PlusScaled(g[0], kB2, g[2]);
    to[0] = Scaled(1 / (kA2 * kB2), g[0]);
    to[1] = Scaled(kScaleA, PlusScaled(even_a, kA, g[1]));
    to[2] = Scaled(kScaleA, MinusScaled(even_a, kA, g[1]));
    to[3] = Scaled(kScaleB, PlusScaled(even_b, kB, g[1]));
    to[4] = Scaled(kScaleB, MinusScaled(even_b, kB, g[1]));
    to[5] = g[2];
  }
  static HWY_INLINE void Input(const V (&d)[kPoints], V (&to)[kPoints]) {
    const V even_a = MinusScaled(d[4], kB2, d[2]);
    const V odd_a = MinusScaled(d[3], kB2, d[1]);
    const V even_b = MinusScaled(d[4], kA2, d[2]);
    const V odd_b = MinusScaled(d[3], kA2, d[1]);
    to[0] = PlusScaled(MinusScaled(d[4], kA2 + kB2, d[2]), kA2 * kB2, d[0]);
    to[1] = PlusScaled(even_a, kA, odd_a);
    to[2] = MinusScaled(even_a, kA, odd_a);
    to[3] = PlusScaled(even_b, kB, odd_b);
    to[4] = MinusScaled(even_b, kB, odd_b);
    to[5] = PlusScaled(MinusScaled(d[5], kA2 + kB2, d[3]), kA2 * kB2, d[1]);
  }
  static HWY_INLINE void Output(const V (&m)[kPoints], V (&to)[kOutputs]) {
    const V even_a = hn::Add(m[1], m[2]);
    const V odd_a = hn::Sub(m[1], m[2]);
    const V even_b = hn::Add(m[3], m[4]);
    const V odd_b = hn::Sub(m[3], m[4]);
    to[0] = hn::Add(m[0], hn::Add(even_a, even_b));
    to[1] = PlusScaled(Scaled(kA, odd_a), kB, odd_b);
    to[2] = PlusScaled(Scaled(kA2, even_a), kB2, even_b);
    to[3] = PlusScaled(PlusScaled(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b);
  }
};

// Each transform works down the columns into `half`, then along its rows.

template <typename Axis>
void TransformFilter(const float* taps, size_t count, float* points, size_t point_step) {
  constexpr size_t kPoints = Axis::kPoints;
  for (size_t first = 0; first < count; first += kLanes<float>) {
    V half[3][kPoints];
    for (size_t x = 0; x < 3; ++x) {
      V column[3];
      PHASOR_FOR_UNROLLED(y, 3) column[y] = hn::LoadU(kTag, taps + (3 * y + x) * count + first);
      Axis::Filter(column, half[x]);
    }
    for (size_t y = 0; y < kPoints; ++y) {
      V row[kPoints];
      Axis::Filter({half[0][y], half[1][y], half[2][y]}, row);
      float* to = points + y * kPoints * point_step + first;
      PHASOR_FOR_UNROLLED(x, kPoints) hn::StoreU(row[x], kTag, to + x * point_step);
    }
  }
}

template <typename Axis>
void TransformInput(const float* const* pixels, size_t count, float* points, size_t point_step) {
  constexpr size_t kPoints = Axis::kPoints;
  for (size_t first = 0; first < count; first += kLanes<float>) {
    const size_t lanes = std::min(kLanes<float>, count - first);
    V half[kPoints][kPoints];
    PHASOR_FOR_UNROLLED(x, kPoints) {
      V column[kPoints];
      PHASOR_FOR_UNROLLED(y, kPoints) {
        column[y] = LoadPart<float>(pixels[y * kPoints + x] + first, lanes);
      }
      Axis::Input(column, half[x]);
    }
    float* to = points + first;
    PHASOR_FOR_UNROLLED(y, kPoints) {
      V row[kPoints];
      V done[kPoints];
      PHASOR_FOR_UNROLLED(x, kPoints) row[x] = half[x][y];
      Axis::Input(row, done);
      PHASOR_FOR_UNROLLED(x, kPoints) {
        hn::StoreU(done[x], kTag, to);
        to += point_step;
      }
    }
  }
}

template <typename Axis>
bool TransformOutput(const float* points, size_t point_step, size_t count, const DotFinish& finish,
                     float* const* pixels) {
  constexpr size_t kPoints = Axis::kPoints;
  constexpr size_t kOutputs = Axis::kOutputs;
  V total = hn::Zero(kTag);
  for (size_t first = 0; first < count; first += kLanes<float>) {
    const size_t lanes = std::min(kLanes<float>, count - first);
    V half[kPoints][kOutputs];
    const float* from = points + first;
    PHASOR_FOR_UNROLLED(y, kPoints) {
      V row[kPoints];
      PHASOR_FOR_UNROLLED(x, kPoints) {
        row[x] = hn::LoadU(kTag, from);
        from += point_step;
      }
      Axis::Output(row, half[y]);
    }
    const VectorFinish<float> finished(finish, first, lanes);
    PHASOR_FOR_UNROLLED(x, kOutputs) {
      V column[kPoints];
      V done[kOutputs];
      PHASOR_FOR_UNROLLED(y, kPoints) column[y] = half[y][x];
      Axis::Output(column, done);
      PHASOR_FOR_UNROLLED(y, kOutputs) {
        const V zero_or_nan = hn::Sub(done[y], done[y]);
        total = hn::Or(total, zero_or_nan);
        StorePart<float>(finished(hn::Add(done[y], zero_or_nan)), pixels[y * kOutputs + x] + first,
                         lanes);
      }
    }
  }
  return !hn::AllFalse(kTag, hn::IsNaN(total));
}

template <typename Axis>
constexpr WinogradTransforms kTransforms = {kLanes<float>, &TransformFilter<Axis>,
                                            &TransformInput<Axis>, &TransformOutput<Axis>};

}  // namespace

const WinogradTransforms* WinogradTransformsOfTarget(size_t patch) {
  return patch == 2 ? &kTransforms<TwoOutputs> : &kTransforms<FourOutputs>;
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(WinogradTransformsOfTarget);

const WinogradTransforms* FindWinogradTransforms(size_t patch) {
  return HWY_DYNAMIC_DISPATCH(WinogradTransformsOfTarget)(patch);
}

}  // namespace phasor::kernels
#endif
