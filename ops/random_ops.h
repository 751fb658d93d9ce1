// Seeded random numbers, which are not fit for secrets.
//
//   auto noise = ops::RandomNormal(scope, {2, 512}, DType::kComplex64, ops::RandomNormal::Seed(7));
//   auto dice = ops::RandomUniformInt(scope, {10}, 1, 7);
//
// Each number follows from the seed, the node's name, how many of the session's runs have drawn
// any, and the element's index. So each run draws anew, and a new session repeats the same draws,
// with any number of threads and also after a save and a load. Within an If or a Loop, it also
// follows from their names and from the trip.

#ifndef PHASOR_OPS_RANDOM_OPS_H_
#define PHASOR_OPS_RANDOM_OPS_H_

#include <cstdint>

#include "phasor/ops/op.h"

namespace phasor::ops {

struct RandomAttrs : AttrsOf<RandomAttrs> {
  // 0, the default, is a seed like any other.
  RandomAttrs Seed(int64_t seed) const { return With("seed", seed); }
};

template <OpName kName>
class RandomFloatOp : public Op<RandomFloatOp<kName>> {
 public:
  using Attrs = RandomAttrs;
  static Attrs Seed(int64_t seed) { return Attrs().Seed(seed); }

  using Op<RandomFloatOp>::Op;
  RandomFloatOp(Site site, const Input& shape, DType dtype, Attrs attrs = {})
      : Op<RandomFloatOp>(Build(site, kName.text, {shape}, attrs.Set("dtype", dtype))) {}
};

// In [0, 1), as is each part of a complex number.
using RandomUniform = RandomFloatOp<"RandomUniform">;
// Of mean 0 and variance 1, which the parts of a complex number share equally.
using RandomNormal = RandomFloatOp<"RandomNormal">;

// Integers in [minval, maxval), of the type of those two, which broadcast to `shape`.
class RandomUniformInt : public Op<RandomUniformInt> {
 public:
  using Attrs = RandomAttrs;
  static Attrs Seed(int64_t seed) { return Attrs().Seed(seed); }

  using Op::Op;
  RandomUniformInt(Site site, const Input& shape, const Input& minval, const Input& maxval,
                   const Attrs& attrs = {})
      : Op(Build(site, "RandomUniformInt", {shape, minval, maxval}, attrs)) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_RANDOM_OPS_H_
