#include "phasor/kernels/blend.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blend.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/copy_walk-inl.h"
#include "phasor/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

template <class Stored, class T>
struct Blender {
  // Narrow rows share the work of finding their taps among this many layers.
  static constexpr ptrdiff_t kLayersTogether = 8;
  static constexpr bool kHasMasks = !HWY_MEM_OPS_MIGHT_FAULT;

  // Takes `kTaps` taps from `first` on, with vectors that suit the width.
  template <ptrdiff_t kTaps, class D>
  HWY_INLINE void AddTaps(D d, ptrdiff_t first) const {
    const auto width = static_cast<ptrdiff_t>(block.width);
    if (width >= kLanes<D>) return AddInVectors<kTaps, false>(d, first);
    if constexpr (kHasMasks && kLanes<D> == 4) {
      if (width == 3) return AddInVectors<kTaps, true>(d, first);
    }
    if constexpr (kLanes<D> != 1) AddTaps<kTaps>(hn::Half<D>(), first);
  }

  template <ptrdiff_t kTaps, bool kTriples, class D>
  HWY_NOINLINE void AddInVectors(D d, ptrdiff_t first) const {
    const Blender self = *this;  // which no store can alias
    const auto layers = static_cast<ptrdiff_t>(block.layers);
    const ptrdiff_t together = kLanes<D> > 4 ? 1 : kLayersTogether;
    for (ptrdiff_t layer = 0; layer < layers; layer += together) {
      for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(self.block.rows); ++row) {
        self.AddToRow<kTaps, kTriples>(d, first, row, layer, std::min(together, layers - layer));
      }
    }
  }

  template <ptrdiff_t kTaps, bool kTriples, class D>
  HWY_INLINE void AddToRow(D d, ptrdiff_t first, ptrdiff_t row, ptrdiff_t layer,
                           ptrdiff_t layers) const {
    static constexpr Stored kZeros[kLanes<D>] = {};
    const Stored* sources[kTaps];
    ptrdiff_t moves[kTaps];  // a mask for offsets, which keeps a source of zeros in place
    hn::Vec<D> factors[kTaps];
    HWY_UNROLL(4)
    for (ptrdiff_t i = 0; i < kTaps; ++i) {
      const int64_t index = indices[row * block.indices.row + (first + i) * block.indices.column];
      const bool is_inside = static_cast<uint64_t>(index) < static_cast<uint64_t>(block.size);
      sources[i] = is_inside ? table + index * block.table_step : kZeros;
      moves[i] = is_inside ? -1 : 0;
      factors[i] =
          hn::Set(d, weights[row * block.weights.row + (first + i) * block.weights.column]);
    }
    const auto load = [](auto tag, const auto* from) HWY_ATTR {
      return kTriples ? hn::LoadN(tag, from, 3) : hn::LoadU(tag, from);
    };
    ptrdiff_t in = layer * block.table_layer_step;
    T* out = result + row * block.result_step + layer * block.result_layer_step;
    const auto sum_at = [&](ptrdiff_t column) HWY_ATTR {
      const auto tap = [&](ptrdiff_t i) HWY_ATTR {
        return Widened(d, load(hn::Rebind<Stored, D>(), sources[i] + ((in + column) & moves[i])));
      };
      auto sum = tap(0) * factors[0];
      HWY_UNROLL(4)
      for (ptrdiff_t i = 1; i < kTaps; ++i) sum = hn::MulAdd(tap(i), factors[i], sum);
      return first == 0 ? sum : sum + load(d, out + column);
    };
    for (; layers > 0; --layers, in += block.table_layer_step, out += block.result_layer_step) {
      if constexpr (kTriples) {
        hn::StoreN(sum_at(0), d, out, 3);
      } else {
        // The last vector may overlap the one before, so it is summed before that is stored.
        const ptrdiff_t last = kLanes<D> == 1 ? 0 : static_cast<ptrdiff_t>(block.width) - kLanes<D>;
        const auto end = sum_at(last);
        for (ptrdiff_t at = 0; at < last; at += kLanes<D>) hn::StoreU(sum_at(at), d, out + at);
        hn::StoreU(end, d, out + last);
      }
    }
  }

  const BlendBlock block;
  const Stored* const table;
  const int64_t* const indices;
  const T* const weights;
  T* const result;
};

template <class Stored, class T>
void Blend(const BlendBlock& block, const void* table, const int64_t* indices, const void* weights,
           void* result) {
  const Blender<Stored, T> blender = {block, static_cast<const Stored*>(table), indices,
                                      static_cast<const T*>(weights), static_cast<T*>(result)};
  const hn::ScalableTag<T> d;
  const auto taps = static_cast<ptrdiff_t>(block.taps);
  ptrdiff_t tap = 0;
  for (; tap + 4 <= taps; tap += 4) blender.template AddTaps<4>(d, tap);
  for (; tap + 2 <= taps; tap += 2) blender.template AddTaps<2>(d, tap);
  if (tap < taps) blender.template AddTaps<1>(d, tap);
}

BlendKernel ChooseBlend(Lane table) {
  if (table == Lane::kU8) return Blend<uint8_t, float>;
  if (table == Lane::kF16) return Blend<hwy::float16_t, float>;
  return table == Lane::kF32 ? Blend<float, float> : Blend<double, double>;
}

}  // namespace
}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(ChooseBlend);

BlendKernel FindBlend(Lane table) { return HWY_DYNAMIC_DISPATCH(ChooseBlend)(table); }

}  // namespace phasor::kernels
#endif  // HWY_ONCE
