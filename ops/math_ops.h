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
using Div = BinaryOp<"Div">;            // integers truncate, and give 0 for a divisor of 0
using FloorDiv = BinaryOp<"FloorDiv">;  // NumPy's x // y
using Mod = BinaryOp<"Mod">;            // NumPy's x % y, which has the sign of y
using FloorMod = Mod;
using TruncateMod = BinaryOp<"TruncateMod">;  // C's fmod, which has the sign of x
using Pow = BinaryOp<"Pow">;
using SquaredDifference = BinaryOp<"SquaredDifference">;
using Neg = UnaryOp<"Neg">;
using Abs = UnaryOp<"Abs">;    // real, also for a complex operand
using Sign = UnaryOp<"Sign">;  // z / abs(z) for a complex operand, and 0 for 0
using Reciprocal = UnaryOp<"Reciprocal">;
using Square = UnaryOp<"Square">;
using Sqrt = UnaryOp<"Sqrt">;
using Rsqrt = UnaryOp<"Rsqrt">;

// The sum of one or more operands.
class AddN : public Op<AddN> {
 public:
  using Op::Op;
  AddN(Site site, const InputList& inputs) : Op(Build(site, "AddN", inputs)) {}
  static AddN Create(Site site, const InputList& inputs) { return {site, inputs}; }
};

using Exp = UnaryOp<"Exp">;
using Expm1 = UnaryOp<"Expm1">;
using Log = UnaryOp<"Log">;
using Log1p = UnaryOp<"Log1p">;
using Sigmoid = UnaryOp<"Sigmoid">;
using Erf = UnaryOp<"Erf">;
using Erfc = UnaryOp<"Erfc">;

using Sin = UnaryOp<"Sin">;
using Cos = UnaryOp<"Cos">;
using Tan = UnaryOp<"Tan">;
using Asin = UnaryOp<"Asin">;
using Acos = UnaryOp<"Acos">;
using Atan = UnaryOp<"Atan">;
using Atan2 = BinaryOp<"Atan2">;  // (y, x)
using Hypot = BinaryOp<"Hypot">;
using Sinh = UnaryOp<"Sinh">;
using Cosh = UnaryOp<"Cosh">;
using Tanh = UnaryOp<"Tanh">;
using Asinh = UnaryOp<"Asinh">;
using Acosh = UnaryOp<"Acosh">;
using Atanh = UnaryOp<"Atanh">;

using Floor = UnaryOp<"Floor">;
using Ceil = UnaryOp<"Ceil">;
using Round = UnaryOp<"Round">;  // ties go to the even number
using Trunc = UnaryOp<"Trunc">;

using Minimum = BinaryOp<"Minimum">;  // NaN wins, as in Maximum
using Maximum = BinaryOp<"Maximum">;
using ClipByValue = TernaryOp<"ClipByValue">;  // (x, low, high)

using Conj = UnaryOp<"Conj">;
using Real = UnaryOp<"Real">;
using Imag = UnaryOp<"Imag">;
using Angle = UnaryOp<"Angle">;
using Complex = BinaryOp<"Complex">;  // (real, imag)
using Polar = BinaryOp<"Polar">;      // (modulus, angle)

// These give bools. Complex numbers are ordered by real part, and then by imaginary part.
using Equal = BinaryOp<"Equal">;
using NotEqual = BinaryOp<"NotEqual">;
using Less = BinaryOp<"Less">;
using LessEqual = BinaryOp<"LessEqual">;
using Greater = BinaryOp<"Greater">;
using GreaterEqual = BinaryOp<"GreaterEqual">;
using IsNan = UnaryOp<"IsNan">;
using IsInf = UnaryOp<"IsInf">;
using IsFinite = UnaryOp<"IsFinite">;

using LogicalAnd = BinaryOp<"LogicalAnd">;
using LogicalOr = BinaryOp<"LogicalOr">;
using LogicalXor = BinaryOp<"LogicalXor">;
using LogicalNot = UnaryOp<"LogicalNot">;
using Select = TernaryOp<"Select">;  // (condition, if true, if false)

using BitwiseAnd = BinaryOp<"BitwiseAnd">;
using BitwiseOr = BinaryOp<"BitwiseOr">;
using BitwiseXor = BinaryOp<"BitwiseXor">;
using Invert = UnaryOp<"Invert">;
// A count that is negative, or not below the width of the type, shifts every bit out.
using LeftShift = BinaryOp<"LeftShift">;
using RightShift = BinaryOp<"RightShift">;

}  // namespace phasor::ops

namespace phasor {

// These build in the scope of the left Output, unless the right one lies deeper in a loop or
// branch.
Output operator+(const Input& x, const Input& y);
Output operator-(const Input& x, const Input& y);
Output operator*(const Input& x, const Input& y);
Output operator/(const Input& x, const Input& y);
Output operator-(const Input& x);

}  // namespace phasor

#endif  // PHASOR_OPS_MATH_OPS_H_
