// Vector helpers that the matrix-product and convolution kernels share.

#if defined(PHASOR_KERNELS_DOT_BLOCK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PHASOR_KERNELS_DOT_BLOCK_INL_H_
#undef PHASOR_KERNELS_DOT_BLOCK_INL_H_
#else
#define PHASOR_KERNELS_DOT_BLOCK_INL_H_
#endif

#include <cstddef>
#include <limits>

#include "hwy/highway.h"
#include "phasor/kernels/dot_block.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define PHASOR_FOR_UNROLLED(index, count) \
  HWY_UNROLL(32) for (size_t index = 0; index < (count); ++index)

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr size_t kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
inline constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <typename T>
HWY_INLINE Vector<T> LoadWhole(const void* from) {
  return hn::LoadU(hn::ScalableTag<T>(), static_cast<const T*>(from));
}

template <typename T>
HWY_INLINE void StoreWhole(Vector<T> value, void* to) {
  hn::StoreU(value, hn::ScalableTag<T>(), static_cast<T*>(to));
}

// Without masks a partial access is a tree of branches, too large to inline into every kernel.
template <typename T>
HWY_NOINLINE Vector<T> LoadFew(const void* from, size_t count) {
  return hn::LoadN(hn::ScalableTag<T>(), static_cast<const T*>(from), count);
}

template <typename T>
HWY_NOINLINE void StoreFew(Vector<T> value, void* to, size_t count) {
  hn::StoreN(value, hn::ScalableTag<T>(), static_cast<T*>(to), count);
}

// The first `count` lanes, at most a whole vector. The others are zero.
template <typename T>
HWY_INLINE Vector<T> LoadPart(const void* from, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  return HWY_LIKELY(count == kLanes<T>) ? LoadWhole<T>(from) : LoadFew<T>(from, count);
#else
  if (__builtin_constant_p(count) && count == kLanes<T>) return LoadWhole<T>(from);
  const hn::ScalableTag<T> d;
  return hn::MaskedLoad(hn::FirstN(d, count), d, static_cast<const T*>(from));
#endif
}

template <typename T>
HWY_INLINE void StorePart(Vector<T> value, void* to, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_LIKELY(count == kLanes<T>) ? StoreWhole<T>(value, to) : StoreFew<T>(value, to, count);
#else
  if (__builtin_constant_p(count) && count == kLanes<T>) return StoreWhole<T>(value, to);
  const hn::ScalableTag<T> d;
  hn::BlendedStore(value, hn::FirstN(d, count), d, static_cast<T*>(to));
#endif
}

// Keeps NaN, which Highway's Min and Max do not promise.
template <typename V>
HWY_INLINE V ClampKeepingNan(V value, V low, V high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, value));  // Here they give their second operand for a NaN.
#else
  value = hn::IfThenElse(hn::Lt(value, low), low, value);
  return hn::IfThenElse(hn::Gt(value, high), high, value);
#endif
}

// A DotFinish for `count` columns from `first` on, with no branch left in it.
template <typename T>
class VectorFinish {
 public:
  HWY_INLINE VectorFinish(const DotFinish& finish, size_t first, size_t count) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    const hn::ScalableTag<T> d;
    const auto* bias = static_cast<const T*>(finish.bias);
    const auto* bounds = static_cast<const T*>(finish.bounds);
    const auto* scale = static_cast<const T*>(finish.scale);
    scale_ = scale != nullptr ? LoadPart<T>(scale + first, count) : hn::Set(d, T{1});
    bias_ = bias != nullptr ? LoadPart<T>(bias + first, count) : hn::Set(d, -T{0});  // keeps -0
    low_ = hn::Set(d, bounds != nullptr ? bounds[0] : -kInfinity);
    high_ = hn::Set(d, bounds != nullptr ? bounds[1] : kInfinity);
  }

  // Makes every lane act as the first.
  HWY_INLINE void RepeatFirst() {
    scale_ = hn::BroadcastLane<0>(scale_);
    bias_ = hn::BroadcastLane<0>(bias_);
  }

  HWY_INLINE Vector<T> operator()(Vector<T> sum) const {
    return ClampKeepingNan(hn::MulAdd(sum, scale_, bias_), low_, high_);
  }

  // The same in two steps, of which the first may be done to the weights.
  HWY_INLINE Vector<T> Scale(Vector<T> value) const { return hn::Mul(value, scale_); }
  HWY_INLINE Vector<T> AfterScale(Vector<T> sum) const {
    return ClampKeepingNan(hn::Add(sum, bias_), low_, high_);
  }

 private:
  Vector<T> scale_;
  Vector<T> bias_;
  Vector<T> low_;
  Vector<T> high_;
};

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // PHASOR_KERNELS_DOT_BLOCK_INL_H_
