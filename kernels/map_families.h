// The parts of FindMap. Each family of kernels is a translation unit of its own, so that they
// compile side by side.

#ifndef PHASOR_KERNELS_MAP_FAMILIES_H_
#define PHASOR_KERNELS_MAP_FAMILIES_H_

#include <span>
#include <string_view>

#include "phasor/kernels/lane.h"
#include "phasor/kernels/map.h"

namespace phasor::kernels {

struct NamedMap {
  std::string_view opcode;
  MapKernel kernel;
};

// Null if `table` has no such opcode.
MapKernel FindInTable(std::span<const NamedMap> table, std::string_view opcode);

// Each gives null for an opcode or a type that is not its own.
MapKernel FindIntegerMap(std::string_view opcode, Lane lane);  // also bools, halves and `select`
MapKernel FindFloatMap(std::string_view opcode, Lane lane);    // plain arithmetic
MapKernel FindFunctionMap(std::string_view opcode, Lane lane);
MapKernel FindComplexMap(std::string_view opcode, Lane lane);

// The parts of FindMapWithScalars.
MapKernel FindFloatMapWithScalars(std::string_view opcode, Lane lane, unsigned scalars);
MapKernel FindIntegerMapWithScalar(std::string_view opcode, Lane lane);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_MAP_FAMILIES_H_
