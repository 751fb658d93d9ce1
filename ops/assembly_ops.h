// Ops that put a tensor together from pieces. Their users read the pieces, so they cost no copy.
//
//   auto stereo = ops::Stack(scope, {left, right}, ops::Stack::Axis(-1));
//   auto longer = ops::Pad(scope, stereo, {{256, 256}, {0, 0}}, ops::Pad::Mode("reflect"));

#ifndef PHASOR_OPS_ASSEMBLY_OPS_H_
#define PHASOR_OPS_ASSEMBLY_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

class Concat : public Op<Concat> {
 public:
  using Op::Op;
  Concat(Site site, const InputList& values, const Input& axis)
      : Op(Build(site, "Concat", {axis}, values, {})) {}
  static Concat Create(Site site, const InputList& values, const Input& axis) {
    return {site, values, axis};
  }
};

// Joins tensors of one shape along a new axis, by default the first.
class Stack : public Op<Stack> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    Attrs Axis(int64_t axis) const { return With("axis", axis); }
  };
  static Attrs Axis(int64_t axis) { return Attrs().Axis(axis); }

  using Op::Op;
  Stack(Site site, const InputList& values, const Attrs& attrs = {})
      : Op(Build(site, "Stack", {}, values, attrs)) {}
  static Stack Create(Site site, const InputList& values, const Attrs& attrs = {}) {
    return {site, values, attrs};
  }
};

using Tile = BinaryOp<"Tile">;  // (input, multiples), with one multiple for each axis

// `paddings` has a row of {before, after} for each of `axes`, or else for every axis. An amount may
// exceed the axis, and a negative one crops it first.
class Pad : public Op<Pad> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // As in NumPy: constant (the default), reflect, symmetric, edge or wrap.
    Attrs Mode(const std::string& mode) const { return With("mode", mode); }
  };
  static Attrs Mode(const std::string& mode) { return Attrs().Mode(mode); }

  using Op::Op;
  Pad(Site site, const Input& input, const Input& paddings, const Attrs& attrs = {})
      : Op(Build(site, "Pad", {input, paddings}, attrs)) {}
  Pad(Site site, const Input& input, const Input& paddings, const Input& constant_value,
      const Input& axes = std::nullopt, const Attrs& attrs = {})
      : Op(Build(site, "Pad", {input, paddings, constant_value, axes}, attrs)) {}
};

// (input, shift, axis): moves elements towards higher indices, and round the end. `shift` has an
// entry for each of `axis`, or one for all, and may change from run to run at no cost in planning.
using Roll = TernaryOp<"Roll">;

}  // namespace phasor::ops

#endif  // PHASOR_OPS_ASSEMBLY_OPS_H_
