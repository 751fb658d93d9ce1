// Elementwise kernels over dense strips. A lookup picks the best instruction set once, so a call
// costs one indirect jump.
//
//   MapKernel add = FindMap("add", Lane::kF32);
//   void* planes[] = {x, y, sum};
//   const uint16_t slots[] = {0, 1, 2};
//   add(planes, slots, count);

#ifndef PHASOR_KERNELS_MAP_H_
#define PHASOR_KERNELS_MAP_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "phasor/kernels/lane.h"

namespace phasor::kernels {

// Works on `planes[slots[0]]`, `planes[slots[1]]` and so on: the operands, then the result. A
// complex value takes two slots, its real plane first. Exactly `count` elements are read and
// written, at any alignment. A result plane may be one of the operand planes, if their elements are
// of one size. No value depends on its position or on its neighbours.
using MapKernel = void (*)(void* const* planes, const uint16_t* slots, size_t count);

// The kernel for the opcode of this name on operands of type `lane`, or null. Comparisons give
// bools, and `select` takes one first. Complex `abs` gives one real plane. What acts on each part
// of a complex value alone, such as `add`, has no complex kernel.
MapKernel FindMap(std::string_view opcode, Lane lane);

// The same values, where bit i of `scalars` says that operand i is one element for the whole strip.
// Only the common arithmetic has such forms. What commutes takes the scalar second.
MapKernel FindMapWithScalars(std::string_view opcode, Lane lane, unsigned scalars);

// How a complex factor is stored. Unless it is in planes, the first of its two slots points at
// values whose parts alternate, and the second is not used.
enum class FactorLayout : uint8_t { kPlanes, kInterleaved, kInterleavedConjugate };

// The values of complex `mul`, without the passes that would split and conjugate its operands.
MapKernel FindComplexProduct(Lane lane, FactorLayout first, FactorLayout second);

// The values of FindMap on complex numbers whose parts alternate, each of which takes one slot.
// Null but for `add`, `sub`, `neg`, `conj`, `mul`, `select` and `cast` (to the other precision),
// which gain nothing from planes. `scalars` is as above.
MapKernel FindInterleavedMap(std::string_view opcode, Lane lane, unsigned scalars = 0);

// Converts between two real types. Floats become integers by truncation, saturating, with 0 for
// NaN. Integers wrap. Narrowing a float rounds once, to even. Anything but zero is true.
MapKernel FindCast(Lane from, Lane to);

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_MAP_H_
