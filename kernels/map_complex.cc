// Kernels on complex numbers.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/math_scalar.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_complex.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_arithmetic-inl.h"
#include "phasor/kernels/map_loop-inl.h"
#include "phasor/kernels/math_complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

// Exchanging the two parts of both the operand and the result turns sinh into sin, tanh into tan,
// and each inverse into its counterpart likewise.
template <MapKernel kKernel>
void Mirrored(void* const* planes, const uint16_t* slots, size_t count) {
  const uint16_t exchanged[] = {slots[1], slots[0], slots[3], slots[2]};
  kKernel(planes, exchanged, count);
}

template <class V, bool kConjugate>
struct Interleaved {
  using T = TFromV<V>;
  static constexpr DFromV<V> kTag{};
  static constexpr size_t kLanes = hn::MaxLanes(kTag);

  static HWY_INLINE Interleaved In(void* const* planes, const uint16_t* slots) {
    return {static_cast<const T*>(planes[*slots])};
  }
  static HWY_INLINE Complex<V> Parts(V lower, V upper) {
    const V imag = hn::ConcatOdd(kTag, upper, lower);
    return {hn::ConcatEven(kTag, upper, lower), kConjugate ? hn::Neg(imag) : imag};
  }
  HWY_INLINE Complex<V> Load(size_t at) const {
    return Parts(hn::LoadU(kTag, data + 2 * at), hn::LoadU(kTag, data + 2 * at + kLanes));
  }
  HWY_INLINE Complex<V> LoadFirst(size_t at, size_t count) const {
    const size_t in_lower = HWY_MIN(2 * count, kLanes);
    return Parts(hn::LoadN(kTag, data + 2 * at, in_lower),
                 hn::LoadN(kTag, data + 2 * at + in_lower, 2 * count - in_lower));
  }

  const T* data;
};

template <class V, FactorLayout kFactor>
using FactorStrip =
    std::conditional_t<kFactor == FactorLayout::kPlanes, Strip<Complex<V>>,
                       Interleaved<V, kFactor == FactorLayout::kInterleavedConjugate>>;

template <class V, FactorLayout kFirst, FactorLayout kSecond>
void Multiply(void* const* planes, const uint16_t* slots, size_t count) {
  Loops<decltype(&ComplexMul<V>)>::template Sweep<ComplexMul<V>, 1, true>(
      count, Strip<Complex<V>>::In(planes, slots + 4), FactorStrip<V, kFirst>::In(planes, slots),
      FactorStrip<V, kSecond>::In(planes, slots + 2));
}

template <class V, FactorLayout kFirst>
constexpr std::array<MapKernel, 3> kProducts = {
    Multiply<V, kFirst, FactorLayout::kPlanes>, Multiply<V, kFirst, FactorLayout::kInterleaved>,
    Multiply<V, kFirst, FactorLayout::kInterleavedConjugate>};

template <class V>
MapKernel FindProduct(FactorLayout first, FactorLayout second) {
  static constexpr std::array<MapKernel, 3> kTable[] = {
      kProducts<V, FactorLayout::kPlanes>, kProducts<V, FactorLayout::kInterleaved>,
      kProducts<V, FactorLayout::kInterleavedConjugate>};
  return kTable[static_cast<int>(first)][static_cast<int>(second)];
}

// These take vectors in which real and imaginary parts alternate.

template <class V>
HWY_INLINE V ConjugateOfPairs(V z) {
  return hn::OddEven(hn::Neg(z), z);
}

template <auto kFunction>
void OnPairs(void* const* planes, const uint16_t* slots, size_t count) {
  kLight<kFunction>(planes, slots, 2 * count);
}

template <class V, auto kFunction>
void OnPairsAndOne(void* const* planes, const uint16_t* slots, size_t count) {
  const Scalar<V> pair = {RepeatedPair(DFromV<V>(), Strip<V>::In(planes, slots + 1).data)};
  Loops<decltype(kFunction)>::template Sweep<kFunction, kLightUnroll, true>(
      2 * count, Strip<V>::In(planes, slots + 2), Strip<V>::In(planes, slots), pair);
}

// No lane is as wide as a complex128, so each condition is doubled.
void SelectSixteenBytes(void* const* planes, const uint16_t* slots, size_t count) {
  const auto* conditions = static_cast<const uint8_t*>(planes[slots[0]]);
  const auto* a = static_cast<const uint64_t*>(planes[slots[1]]);
  const auto* b = static_cast<const uint64_t*>(planes[slots[2]]);
  auto* out = static_cast<uint64_t*>(planes[slots[3]]);
  size_t i = 0;
  const auto sweep = [&](auto tag) HWY_ATTR {
    const hn::Rebind<uint8_t, decltype(tag)> bytes;
    for (; i + hn::Lanes(tag) <= 2 * count; i += hn::Lanes(tag)) {
      const auto once =
          hn::ResizeBitCast(bytes, hn::LoadU(hn::Half<decltype(bytes)>(), conditions + i / 2));
      const auto is_false =
          hn::PromoteTo(tag, hn::InterleaveLower(bytes, once, once)) == hn::Zero(tag);
      hn::StoreU(hn::IfThenElse(is_false, hn::LoadU(tag, b + i), hn::LoadU(tag, a + i)), tag,
                 out + i);
    }
  };
  sweep(hn::ScalableTag<uint64_t>());
  sweep(hn::Full128<uint64_t>());
}

template <bool kWidens>
void CastPairs(void* const* planes, const uint16_t* slots, size_t count) {
  FindCast(kWidens ? Lane::kF32 : Lane::kF64, kWidens ? Lane::kF64 : Lane::kF32)(planes, slots,
                                                                                 2 * count);
}

template <class V>
MapKernel FindOnPairs(std::string_view opcode, unsigned scalars) {
  static constexpr NamedMap kWithOne[] = {
      {"add", OnPairsAndOne<V, Sum<V>>},
      {"sub", OnPairsAndOne<V, Difference<V>>},
      {"mul", OnPairsAndOne<V, ProductOfPairs<V>>},
  };
  if (scalars != 0) return scalars == 0b10 ? FindInTable(kWithOne, opcode) : nullptr;
  static constexpr NamedMap kTable[] = {
      {"add", OnPairs<Sum<V>>},
      {"sub", OnPairs<Difference<V>>},
      {"neg", OnPairs<Negative<V>>},
      {"conj", OnPairs<ConjugateOfPairs<V>>},
      {"mul", OnPairs<ProductOfPairs<V>>},
      {"cast", CastPairs<kIsSingle<V>>},
  };
  if (opcode != "select") return FindInTable(kTable, opcode);
  return kIsSingle<V> ? FindIntegerMap(opcode, Lane::kU64) : SelectSixteenBytes;
}

template <class T>
MapKernel FindFor(std::string_view opcode) {
  using V = Full<T>;
  constexpr MapKernel kSinh = kCompact<ComplexSinh<V>>;
  constexpr MapKernel kTanh = kCompact<ComplexTanh<V>>;
  constexpr MapKernel kAsin = kCompact<InverseCircular<Function::kAsin, V>>;
  constexpr MapKernel kAtanh = kCompact<ComplexAtanh<V>>;
  static constexpr NamedMap kTable[] = {
      {"mul", kLight<ComplexMul<V>>},
      {"div", kCompact<ComplexDiv<V>>},
      {"abs", kCompact<ComplexAbs<V>>},
      {"sqrt", kCompact<ComplexSqrt<V>>},
      {"exp", kCompact<ComplexExp<V>>},
      {"expm1", kCompact<ComplexExpm1<V>>},
      {"sigmoid", kCompact<ComplexSigmoid<V>>},
      {"log", kCompact<ComplexLog<V>>},
      {"log1p", kCompact<ComplexLog1p<V>>},
      {"pow", kCompact<ComplexPow<Like<T, Full<double>>>>},
      {"sinh", kSinh},
      {"sin", Mirrored<kSinh>},
      {"cosh", kCompact<ComplexCosh<V>>},
      {"cos", kCompact<ComplexCos<V>>},
      {"tanh", kTanh},
      {"tan", Mirrored<kTanh>},
      {"asin", kAsin},
      {"asinh", Mirrored<kAsin>},
      {"acos", kCompact<InverseCircular<Function::kAcos, V>>},
      {"acosh", kCompact<ComplexAcosh<V>>},
      {"atanh", kAtanh},
      {"atan", Mirrored<kAtanh>},
  };
  return FindInTable(kTable, opcode);
}

MapKernel Find(std::string_view opcode, Lane lane) {
  if (lane == Lane::kC64) return FindFor<float>(opcode);
  return lane == Lane::kC128 ? FindFor<double>(opcode) : nullptr;
}

}  // namespace
}  // namespace map

MapKernel FindComplexProductForTarget(Lane lane, FactorLayout first, FactorLayout second) {
  if (lane == Lane::kC64) return map::FindProduct<map::Full<float>>(first, second);
  return lane == Lane::kC128 ? map::FindProduct<map::Full<double>>(first, second) : nullptr;
}

MapKernel FindInterleavedMapForTarget(std::string_view opcode, Lane lane, unsigned scalars) {
  if (lane == Lane::kC64) return map::FindOnPairs<map::Full<float>>(opcode, scalars);
  return lane == Lane::kC128 ? map::FindOnPairs<map::Full<double>>(opcode, scalars) : nullptr;
}

MapKernel FindComplexMapForTarget(std::string_view opcode, Lane lane) {
  return map::Find(opcode, lane);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindComplexMapForTarget);
HWY_EXPORT(FindComplexProductForTarget);
HWY_EXPORT(FindInterleavedMapForTarget);

MapKernel FindInterleavedMap(std::string_view opcode, Lane lane, unsigned scalars) {
  return HWY_DYNAMIC_DISPATCH(FindInterleavedMapForTarget)(opcode, lane, scalars);
}

MapKernel FindComplexProduct(Lane lane, FactorLayout first, FactorLayout second) {
  return HWY_DYNAMIC_DISPATCH(FindComplexProductForTarget)(lane, first, second);
}

MapKernel FindComplexMap(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindComplexMapForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
