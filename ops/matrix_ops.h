// Products of matrices and of tensors, for any numbers.
//
//   auto gram = ops::MatMul(scope, a, a, ops::MatMul::AdjointB(true));
//   auto scores = ops::Einsum(scope, {queries, keys}, "...qd,...kd->...qk");

#ifndef PHASOR_OPS_MATRIX_OPS_H_
#define PHASOR_OPS_MATRIX_OPS_H_

#include <string>

#include "phasor/ops/op.h"

namespace phasor::ops {

// NumPy's `matmul`: the leading axes broadcast, and a vector counts as a row on the left and as a
// column on the right.
class MatMul : public Op<MatMul> {
 public:
  struct Attrs : AttrsOf<Attrs> {
    // These swap an operand's last two axes first, if it has two.
    Attrs TransposeA(bool transpose) const { return With("transpose_a", transpose); }
    Attrs TransposeB(bool transpose) const { return With("transpose_b", transpose); }
    // These also conjugate it.
    Attrs AdjointA(bool adjoint) const { return With("adjoint_a", adjoint); }
    Attrs AdjointB(bool adjoint) const { return With("adjoint_b", adjoint); }
  };
  static Attrs TransposeA(bool transpose) { return Attrs().TransposeA(transpose); }
  static Attrs TransposeB(bool transpose) { return Attrs().TransposeB(transpose); }
  static Attrs AdjointA(bool adjoint) { return Attrs().AdjointA(adjoint); }
  static Attrs AdjointB(bool adjoint) { return Attrs().AdjointB(adjoint); }

  using Op::Op;
  MatMul(Site site, const Input& a, const Input& b, const Attrs& attrs = {})
      : Op(Build(site, "MatMul", {a, b}, attrs)) {}
};

// NumPy's `einsum`, for up to 64 operands. They are multiplied two at a time, the pair with the
// smallest result first.
class Einsum : public Op<Einsum> {
 public:
  using Op::Op;
  Einsum(Site site, const InputList& inputs, const std::string& equation)
      : Op(Build(site, "Einsum", inputs, {{"equation", equation}})) {}
  static Einsum Create(Site site, const InputList& inputs, const std::string& equation) {
    return {site, inputs, equation};
  }
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_MATRIX_OPS_H_
