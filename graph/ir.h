// The vocabulary of lowerings. These functions check their arguments, broadcast as NumPy does, and
// spell out what kernels lack, such as half arithmetic and complex products. Errors go to the
// builder. Axes are never negative here.
//
//   Value Softmax(Value x, int axis) {
//     const Value e = Map(Opcode::kExp, x - Reduce(Opcode::kMax, x, {axis}));
//     return e / Reduce(Opcode::kAdd, e, {axis});
//   }

#ifndef PHASOR_GRAPH_IR_H_
#define PHASOR_GRAPH_IR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "phasor/graph/builder.h"
#include "phasor/graph/opcode.h"
#include "phasor/graph/primitive.h"

namespace phasor::ir {

// Elementwise

// A Value, or a number that takes the type of the Values beside it.
struct Term {
  Term(Value value) : value(value) {}
  Term(Number number) : number(number) {}
  template <typename T>
  requires std::is_arithmetic_v<T> Term(T number) : number(static_cast<long double>(number)) {}

  Value value;
  Number number;
};

// Real and complex operands of one precision mix. Complex numbers are ordered by real part, then
// imaginary. Real, Conj and the roundings return what they would not change, and Imag of a real
// value is zero. At least one term must be a Value.
Value Map(Opcode opcode, Value x);
Value Map(Opcode opcode, Term x, Term y);
Value Map(Opcode opcode, Term x, Term y, Term z);

// Complex to real drops the imaginary part.
Value Cast(Value x, DType dtype);
// An operand of any integer type as int64. Unsigned values saturate.
Value AsInt64(Value value, std::string_view name);
// Half types as float32, and any other as it is.
Value Widen(Value x);
// The values in one type, under the rule for mixing of Map.
Values Unify(absl::Span<const Value> values);

inline Value Real(Value x) { return Map(Opcode::kReal, x); }
inline Value Imag(Value x) { return Map(Opcode::kImag, x); }
inline Value Conj(Value x) { return Map(Opcode::kConj, x); }
inline Value Complex(Term real, Term imag) { return Map(Opcode::kComplex, real, imag); }
inline Value Min(Term x, Term y) { return Map(Opcode::kMin, x, y); }
inline Value Max(Term x, Term y) { return Map(Opcode::kMax, x, y); }
inline Value Select(Value condition, Term x, Term y) {
  return Map(Opcode::kSelect, condition, x, y);
}
inline Value Equal(Term x, Term y) { return Map(Opcode::kEq, x, y); }
inline Value NotEqual(Term x, Term y) { return Map(Opcode::kNe, x, y); }

inline Value operator-(Value x) { return Map(Opcode::kNeg, x); }
inline Value operator~(Value x) { return Map(Opcode::kNot, x); }
inline Value operator+(Term x, Term y) { return Map(Opcode::kAdd, x, y); }
inline Value operator-(Term x, Term y) { return Map(Opcode::kSub, x, y); }
inline Value operator*(Term x, Term y) { return Map(Opcode::kMul, x, y); }
inline Value operator/(Term x, Term y) { return Map(Opcode::kDiv, x, y); }  // integers truncate
inline Value operator&(Term x, Term y) { return Map(Opcode::kAnd, x, y); }
inline Value operator|(Term x, Term y) { return Map(Opcode::kOr, x, y); }
inline Value operator^(Term x, Term y) { return Map(Opcode::kXor, x, y); }
inline Value operator<(Term x, Term y) { return Map(Opcode::kLt, x, y); }
inline Value operator<=(Term x, Term y) { return Map(Opcode::kLe, x, y); }
inline Value operator>(Term x, Term y) { return Map(Opcode::kLt, y, x); }
inline Value operator>=(Term x, Term y) { return Map(Opcode::kLe, y, x); }

// Views, which cost nothing to make

// The sizes that `a` and `b` broadcast to, if they do.
std::optional<Dims> BroadcastDims(DimSpan a, DimSpan b);

// The general view: see prim::View.
Value Strided(Value x, DimSpan dims, DimSpan strides, int64_t offset = 0);
Value Reshape(Value x, DimSpan dims);
// Axis i of the result is axis `order[i]` of `x`.
Value Transpose(Value x, DimSpan order);
Value MoveAxis(Value x, int from, int to);
Value BroadcastTo(Value x, DimSpan dims);
// `count` elements along `axis`, from `start` on, in steps that may be negative.
Value Slice(Value x, int axis, int64_t start, int64_t count, int64_t step = 1);
Value Reverse(Value x, int axis);
// Replaces `axis` by two: every whole window, `hop` apart, and the `size` places within one.
Value Window(Value x, int axis, int64_t size, int64_t hop, int64_t dilation = 1);

// Assembly

// `pieces` must not be an empty list.
Value Concat(absl::Span<const Value> pieces, int axis);
// One amount for each axis. A negative one crops. `fill` is a scalar.
Value Pad(Value x, DimSpan before, DimSpan after, Term fill = 0);
// Crops the end of `axis`, or pads it with zeros.
Value Resize(Value x, int axis, int64_t size);
// One shift for each axis, towards higher indices.
Value Roll(Value x, DimSpan shifts);

// Folds, as prim::Reduce says. Over no elements they give 0, 1 or an end of the type's range.

// The folded axes stay, with size 1.
Value Reduce(Opcode opcode, Value x, DimSpan axes);
Value ReduceAll(Opcode opcode, Value x);       // to a scalar
Value Scan(Opcode opcode, Value x, int axis);  // by Add or Mul only

// Heavy

// [..., M, K] times [..., K, N], for any numbers. The leading axes broadcast.
Value Dot(Value a, Value b);
// See prim::Conv. For any numbers; integers fail the run if their sums may pass 2^53.
Value Conv(Value input, Value filter, const prim::Conv& conv, DimSpan padding_after);
// `length` is that of the real or complex line in time. The input is cropped or padded to suit it,
// and is promoted if it is real and the transform takes complex values.
Value Fft(Value x, const prim::Fft& fft, int64_t length);

// Indexing. Indices are of any integer type and shape, and are checked as prim::Gather says.

// NumPy's `take`: the axes of `indices` replace `axis`.
Value Gather(Value x, Value indices, int axis);
// The sum of such gathers along the first axis of `indices`, each times the `weights` of the same
// shape, whose precision it has. An index out of range, or a negative one, finds zeros.
Value Blend(Value x, Value indices, Value weights, int axis);
// Along the first axis. `updates` broadcasts to the sizes of `Gather(x, indices, 0)`.
Value Scatter(Value x, Value indices, Value updates, std::optional<Opcode> combiner = {});
// NumPy's `take_along_axis` and `put_along_axis`. `indices` has the sizes of `x` on all other axes.
Value GatherElements(Value x, Value indices, int axis);
Value ScatterElements(Value x, Value indices, Value updates, int axis,
                      std::optional<Opcode> combiner = {});

// Sorting, as prim::Sort says

Value Sort(Value x, int axis, bool descending);
// The int64 indices of the first `count` elements along `axis`, in sorted order.
Value ArgSort(Value x, int axis, bool descending, int64_t count);
// The int64 index of the first least or greatest element along `axis`, which stays with size 1.
Value ArgExtreme(Value x, int axis, bool greatest);

// Control

// Fails the run unless all of `condition` is true, whether or not its result, true, is used.
Value Check(Value condition, std::string message);

struct Trip {
  Values carried;  // of the same types and sizes as it was given
  Values emitted;
  Value go_on;  // a bool scalar; left out, the loop makes all its trips
};

struct LoopResult {
  Value trips;
  Values carried;
  Values emitted;  // each with a new first axis of `capacity`
};

// Runs `body` for `trips` trips, an integer scalar, and at most `capacity`. The body is built once,
// in a builder of its own. What it computes from outer values alone is computed once, before it.
LoopResult Loop(Value trips, int64_t capacity, absl::Span<const Value> initial,
                absl::FunctionRef<Trip(Builder& body, Value trip, const Values& carried)> body);

}  // namespace phasor::ir

#endif  // PHASOR_GRAPH_IR_H_
