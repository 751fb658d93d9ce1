// Elementwise arithmetic and functions. Operands broadcast as in NumPy. They must be of one type,
// but for literals, which adapt, and for real and complex numbers of one precision.
//
//   auto y = ops::Sigmoid(scope, 1.5 * x + bias);

#ifndef PHASOR_OPS_MATH_OPS_H_
#define PHASOR_OPS_MATH_OPS_H_

#include "phasor/ops/op.h"

namespace phasor::ops {

using Add = BinaryOp<"Add">;
using Sub = BinaryOp<"Sub">;
using Mul = BinaryOp<"Mul">;
using Div = BinaryOp<"Div">;  // integers truncate, and give 0 for a divisor of 0
using Neg = UnaryOp<"Neg">;
using Abs = UnaryOp<"Abs">;  // real, also for a complex operand
using Square = UnaryOp<"Square">;
using Sqrt = UnaryOp<"Sqrt">;
using Exp = UnaryOp<"Exp">;
using Log = UnaryOp<"Log">;
using Tanh = UnaryOp<"Tanh">;
using Sigmoid = UnaryOp<"Sigmoid">;
using ClipByValue = TernaryOp<"ClipByValue">;  // (x, low, high)

using Conj = UnaryOp<"Conj">;
using Real = UnaryOp<"Real">;
using Imag = UnaryOp<"Imag">;
using Complex = BinaryOp<"Complex">;  // (real, imag)

}  // namespace phasor::ops

namespace phasor {

// These build in the scope of the left operand if that is an Output, and else of the right one.
Output operator+(const Input& x, const Input& y);
Output operator-(const Input& x, const Input& y);
Output operator*(const Input& x, const Input& y);
Output operator/(const Input& x, const Input& y);
Output operator-(const Input& x);

}  // namespace phasor

#endif  // PHASOR_OPS_MATH_OPS_H_
