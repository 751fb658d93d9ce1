// Interpolation at points that a run computes, for the lowerings of several families.

#ifndef PHASOR_OPS_SAMPLING_H_
#define PHASOR_OPS_SAMPLING_H_

#include <cstdint>

#include "phasor/ops/array_lowerings.h"

namespace phasor::ops {

struct Sampling {
  // Each value is also how far its filter reaches.
  enum Mode : uint8_t { kNearest, kLinear, kCubic };
  // A reflection is about the outer edges of the input, or about its outermost centres.
  enum Outside : uint8_t { kZeros, kBorder, kReflectEdges, kReflectCentres };

  Mode mode = kLinear;
  Outside outside = kZeros;
  Opcode fold = Opcode::kAdd;  // of the weighted neighbours
};

// `x`, [batch, spatial..., channels], in valid int64 `items` of the batch and at `points`, which
// has a coordinate in elements for each spatial axis. All these are of one rank and broadcast. The
// result has their sizes, and then the channels.
ir::Value SampleAt(ir::Value x, ir::Value items, absl::Span<const ir::Value> points,
                   const Sampling& sampling);

// Lets something about the points broadcast to the samples.
inline ir::Value WithChannelAxis(ir::Value x) {
  return ir::Reshape(x, Splice(x.dims(), x.rank(), 0, {1}));
}

}  // namespace phasor::ops

#endif  // PHASOR_OPS_SAMPLING_H_
