#include "phasor/kernels/blend.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blend.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "phasor/kernels/copy_walk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace {

template <class D, class Stored>
HWY_INLINE hn::Vec<D> LoadAs(D d, const Stored* from) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, D>(), from);
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), stored));
  } else if constexpr (sizeof(Stored) == 2) {
    const auto x = hn::PromoteTo(d, stored);
    // On SSE2, Highway reads the exponent of infinity and NaN as an ordinary one.
    if constexpr (HWY_TARGET != HWY_SSE2) return x;
    return hn::IfThenElse(hn::Abs(x) >= hn::Set(d, 0x1p16F), x | hn::Inf(d), x);
  } else {
    return stored;
  }
}

template <class Stored, class T>
struct Blender {
  // Takes `kTaps` taps from `first` on, with the widest vectors that a row fills.
  template <ptrdiff_t kTaps, class D>
  HWY_INLINE void AddTaps(D d, ptrdiff_t first) const {
    const auto width = static_cast<ptrdiff_t>(block.width);
    if constexpr (kLanes < D >> 1) {
      if (width < kLanes<D>) return AddTaps<kTaps>(hn::Half<D>(), first);
    }
    static constexpr Stored kZeros[kLanes<D>] = {};
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
      const Stored* sources[kTaps];
      ptrdiff_t moves[kTaps];  // a mask for the column, which keeps a source of zeros in place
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
      T* const out = result + row * block.result_step;
      const auto sum_at = [&](ptrdiff_t column) HWY_ATTR {
        auto sum = LoadAs(d, sources[0] + (column & moves[0])) * factors[0];
        HWY_UNROLL(4)
        for (ptrdiff_t i = 1; i < kTaps; ++i) {
          sum = hn::MulAdd(LoadAs(d, sources[i] + (column & moves[i])), factors[i], sum);
        }
        return first == 0 ? sum : sum + hn::LoadU(d, out + column);
      };
      // The last vector may overlap the one before, so it is summed before that is stored.
      const ptrdiff_t last = kLanes<D> == 1 ? 0 : width - kLanes<D>;
      const auto end = sum_at(last);
      for (ptrdiff_t column = 0; column < last; column += kLanes<D>) {
        hn::StoreU(sum_at(column), d, out + column);
      }
      hn::StoreU(end, d, out + last);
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
