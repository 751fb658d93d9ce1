// A graph's inputs and constants, casts and assertions.
//
//   auto x = ops::Placeholder(scope, DType::kInt16, {-1, 2});
//   auto gains = ops::Const(scope, {0.5f, 2.0f});
//   auto y = ops::Cast(scope, x, DType::kFloat32) * gains;

#ifndef PHASOR_OPS_CORE_OPS_H_
#define PHASOR_OPS_CORE_OPS_H_

#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

// A value that each run feeds. -1 stands for any size; with no shape, any rank will do.
class Placeholder : public Op<Placeholder> {
 public:
  using Op::Op;
  Placeholder(Site site, DType dtype, const TensorShape& shape = TensorShape::Unknown());
  static Placeholder Create(Site site, DType dtype,
                            const TensorShape& shape = TensorShape::Unknown()) {
    return {site, dtype, shape};
  }
};

// A literal, in the type that it is written in or in `dtype`, or a snapshot of a Tensor.
class Const : public Op<Const> {
 public:
  using Op::Op;
  Const(Site site, const Input& value);
  Const(Site site, const Input& value, DType dtype);
};

// Floats become integers by truncation, saturating, and with 0 for NaN. Integers wrap. Complex
// values lose their imaginary part.
class Cast : public Op<Cast> {
 public:
  using Op::Op;
  Cast(Site site, const Input& x, DType dtype);
};

using Identity = UnaryOp<"Identity">;

// Fails a run with `message` unless all of `condition` is true. Fetch it, or depend on it:
//
//   auto root = ops::Sqrt(scope.WithControlDependencies({ops::Assert(scope, ok, "negative")}), x);
class Assert : public Op<Assert> {
 public:
  using Op::Op;
  Assert(Site site, const Input& condition, const std::string& message = "");
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CORE_OPS_H_
