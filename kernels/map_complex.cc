// Kernels on complex numbers.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/math_scalar.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_complex.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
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

MapKernel FindComplexMapForTarget(std::string_view opcode, Lane lane) {
  return map::Find(opcode, lane);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindComplexMapForTarget);

MapKernel FindComplexMap(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindComplexMapForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
