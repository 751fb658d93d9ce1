// What the lowerings of most families share: lists of sizes, integer operands and padding.

#ifndef PHASOR_OPS_ARRAY_LOWERINGS_H_
#define PHASOR_OPS_ARRAY_LOWERINGS_H_

#include <cstdint>
#include <string_view>

#include "phasor/graph/inference.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"

namespace phasor::ops {

// `count` numbers from `first` on.
Dims Counting(int64_t count, int64_t first = 0);

// The list `line` as a tensor of `rank` axes, in which it runs along `axis`.
ir::Value Along(ir::Value line, int axis, int rank);

using ir::AsInt64;

template <typename List>
List Join(List first, const List& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Whether `value` plainly follows from constants, so that asking for it ties no plan to a feed.
bool IsFixed(ir::Value value);

// In the order of kPadModes.
enum class PadMode : uint8_t { kConstant, kReflect, kSymmetric, kEdge, kWrap };
inline constexpr std::string_view kPadModes[] = {"constant", "reflect", "symmetric", "edge",
                                                 "wrap"};

// As NumPy's `pad`, with zeros for a constant. Negative amounts crop first.
ir::Value PadAxis(ir::Value x, int axis, int64_t before, int64_t after,
                  PadMode mode = PadMode::kConstant);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_ARRAY_LOWERINGS_H_
