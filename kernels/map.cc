#include "phasor/kernels/map.h"

#include <span>
#include <string_view>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/map_families.h"

namespace phasor::kernels {

MapKernel FindInTable(std::span<const NamedMap> table, std::string_view opcode) {
  for (const NamedMap& entry : table) {
    if (entry.opcode == opcode) return entry.kernel;
  }
  return nullptr;
}

MapKernel FindMap(std::string_view opcode, Lane lane) {
  for (const auto find : {FindFloatMap, FindFunctionMap, FindComplexMap, FindIntegerMap}) {
    if (const MapKernel kernel = find(opcode, lane)) return kernel;
  }
  return nullptr;
}

MapKernel FindMapWithScalars(std::string_view opcode, Lane lane, unsigned scalars) {
  if (lane >= Lane::kF16) return FindFloatMapWithScalars(opcode, lane, scalars);
  return scalars == 0b10 ? FindIntegerMapWithScalar(opcode, lane) : nullptr;
}

}  // namespace phasor::kernels
