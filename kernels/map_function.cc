// Kernels for the transcendental functions of real numbers.

#include <string_view>

#include "phasor/kernels/map_families.h"
#include "phasor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/map_function.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "phasor/kernels/map_loop-inl.h"
#include "phasor/kernels/math_avx512-inl.h"
#include "phasor/kernels/math_exp-inl.h"
#include "phasor/kernels/math_log-inl.h"
#include "phasor/kernels/math_trig-inl.h"

HWY_BEFORE_NAMESPACE();
namespace phasor::kernels::HWY_NAMESPACE {
namespace map {
namespace {

// Only float32 has the users to repay unrolling.
template <auto kFunction, class T>
constexpr MapKernel HotIfSingle() {
  if constexpr (sizeof(T) == 4) {
    return kHot<kFunction>;
  } else {
    return kCompact<kFunction>;
  }
}

template <class T>
MapKernel FindFor(std::string_view opcode) {
  using V = Full<T>;
  static constexpr NamedMap kTable[] = {
      {"exp", HotIfSingle<Exp<V>, T>()},
      {"sigmoid", HotIfSingle<Sigmoid<V>, T>()},
      {"tanh", HotIfSingle<Tanh<V>, T>()},
      {"silu", HotIfSingle<Silu<V>, T>()},
      {"erf", HotIfSingle<Erf<V>, T>()},
      {"gelu", kGeluKernel<V>},
      {"gelu_tanh", kCompact<GeluTanh<V>>},
      {"erfc", kInTwoSteps<ErfcCorrection<V>, ErfcFrom<V>>},
      {"expm1", kCompact<Expm1<V>>},
      {"sinh", kCompact<Sinh<V>>},
      {"cosh", kCompact<Cosh<V>>},
      {"log", HotIfSingle<Log<V>, T>()},
      {"log1p", kCompact<Log1p<V>>},
      {"asinh", kInTwoSteps<AsinhExcess<V>, AsinhFrom<V>>},
      {"acosh", kInTwoSteps<AcoshExcess<V>, AcoshFrom<V>>},
      {"atanh", kInTwoSteps<AtanhExcess<V>, AtanhFrom<V>>},
      {"pow", kPowKernel<T>},
      {"sin", kCompact<Sin<V>>},
      {"cos", kCompact<Cos<V>>},
      {"tan", kCompact<Tan<V>>},
      {"asin", kCompact<Asin<V>>},
      {"acos", kCompact<Acos<V>>},
      {"atan", kInTwoSteps<AtanRatio<V>, AtanFrom<V>>},
      {"atan2", kCompact<Atan2<V>>},
      {"hypot", kCompact<Hypot<V>>},
  };
  return FindInTable(kTable, opcode);
}

MapKernel Find(std::string_view opcode, Lane lane) {
  if (lane == Lane::kF32) return FindFor<float>(opcode);
  return lane == Lane::kF64 ? FindFor<double>(opcode) : nullptr;
}

}  // namespace
}  // namespace map

MapKernel FindFunctionMapForTarget(std::string_view opcode, Lane lane) {
  return map::Find(opcode, lane);
}

}  // namespace phasor::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace phasor::kernels {

HWY_EXPORT(FindFunctionMapForTarget);

MapKernel FindFunctionMap(std::string_view opcode, Lane lane) {
  return HWY_DYNAMIC_DISPATCH(FindFunctionMapForTarget)(opcode, lane);
}

}  // namespace phasor::kernels
#endif  // HWY_ONCE
