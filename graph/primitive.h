// The few operations that all ops lower to. Every value is a dense row-major array of known sizes,
// at least in meaning: the planner decides which of them ever exist in memory. No value but a
// Constant is empty.

#ifndef PHASOR_GRAPH_PRIMITIVE_H_
#define PHASOR_GRAPH_PRIMITIVE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "phasor/graph/dtype.h"
#include "phasor/graph/opcode.h"
#include "phasor/graph/tensor.h"
#include "phasor/graph/tensor_shape.h"

namespace phasor {

struct CustomKernel;
struct Epilogue;
struct Node;
struct Program;

// The place of a primitive in its program.
using ValueId = int32_t;

namespace prim {

struct Parameter {
  int index;
  bool operator==(const Parameter&) const = default;
};

struct Constant {
  Tensor value;
  bool operator==(const Constant&) const = default;
};

// Each element is its own row-major index, as an int32 or an int64.
struct Iota {
  bool operator==(const Iota&) const = default;
};

// A uint64 scalar that differs in each run of a session and in each trip of a loop.
struct RunCount {
  static uint64_t ForTrip(uint64_t outer, int64_t trip) {
    return outer * 0x9e3779b97f4a7c15 + trip + 1;  // 2^64 over the golden ratio spreads the runs
  }
  bool operator==(const RunCount&) const = default;
};

// Operands have the result's sizes and, but for a Select's condition, one type. Only Cast, Select,
// Neg and Abs see half types. A Cast is between two real types or two complex ones.
struct Map {
  Opcode opcode;
  bool operator==(const Map&) const = default;
};

// Any reshape, transpose, broadcast, slice or sliding window: the element at index i is the
// operand's element number `offset + sum(i * strides)`.
struct View {
  int64_t offset = 0;
  Dims strides;
  bool operator==(const View&) const = default;
};

// Any concatenation or padding: the operands are boxes that tile the result.
struct Assemble {
  std::vector<Dims> origins;
  bool operator==(const Assemble&) const = default;
};

// Folds the axes on which the result's size is 1, by Add, Mul, Min or Max. In float64, Hypot gives
// the root of the sum of squares, with no needless overflow or underflow. It sees no half type.
struct Reduce {
  Opcode opcode;
  bool operator==(const Reduce&) const = default;
};

// The inclusive running Add or Mul along the middle axis of [outer, n, inner]. It sees no half
// type.
struct Scan {
  Opcode opcode;
  bool operator==(const Scan&) const = default;
};

// [batch..., M, K] times [batch..., K, N], in float32, float64, int32 or int64. Operands of
// uint8 times int8, or of bfloat16, have a further last axis of 4 or 2 neighbours along K.
struct Dot {
  std::shared_ptr<const Epilogue> epilogue;  // set only by the planner, as in Conv
  bool operator==(const Dot&) const = default;
};

// Correlates [N, spatial..., C] with [spatial..., C / groups, F], giving [N, spatial..., F], in
// float32 or float64. The input counts as zero outside its bounds.
struct Conv {
  // Three Dims would make every Primitive a third larger, which planning feels.
  using ByAxis = absl::InlinedVector<int64_t, 2>;

  ByAxis strides;
  ByAxis dilations;
  ByAxis padding;  // before each spatial axis; the result's sizes imply the padding after it
  int64_t groups = 1;
  bool exact = false;  // sums of whole numbers must be exact, which rules out Winograd's method
  std::shared_ptr<const Epilogue> epilogue;
  bool operator==(const Conv&) const = default;
};

// A transform along one axis, times `scale`. A real one of length n has n / 2 + 1 bins.
struct Fft {
  enum Kind : uint8_t { kForward, kInverse, kRealToComplex, kComplexToReal };
  Kind kind;
  int axis;
  double scale = 1;
  // Set only by the planner. The input is conjugated, lengthened by zeros and then rolled forward;
  // and the result is rolled forward.
  bool conjugates = false;
  int64_t zeros = 0;
  int64_t input_shift = 0;
  int64_t output_shift = 0;
  bool operator==(const Fft&) const = default;
};

// [outer, n, inner] at int64 indices [m], giving [outer, m, inner]. Indices [outer, m, inner] pick
// one element each. A negative index counts from the end, and one out of range fails the run.
struct Gather {
  bool operator==(const Gather&) const = default;
};

// Any interpolation: [outer, n, inner] at int64 indices [taps, m], times weights [taps, m] and
// summed over the taps, giving [outer, m, inner]. An index that is negative or too large finds
// zeros. The type is float32 or float64, and with float32 the table may also be of uint8 or
// float16.
struct Blend {
  bool operator==(const Blend&) const = default;
};

// A copy of [n, inner] in which, in order, the rows at indices [m] are replaced by updates
// [m, inner], or combined with them by Add, Mul, Min or Max. Or the same for single elements along
// the middle axis of [outer, n, inner], with indices and updates [outer, m, inner]. Indices are as
// for Gather. Half types are never combined, and complex ones only by Add or Mul.
struct Scatter {
  std::optional<Opcode> combiner;
  bool operator==(const Scatter&) const = default;
};

// The first k of a sort of each row of [lines, n]. NaN counts as the largest.
struct Sort {
  enum Kind : uint8_t {
    kIndices,  // int64, of a stable sort, of bools or of numbers of 4 or 8 bytes
    kValues,   // all n such numbers, with -0 below 0, and no sign on a NaN
    kExtreme,  // as kIndices for a k of 1, but for any real type, and NaN comes first either way
  };
  static constexpr int64_t kShortestExtremeRow = 64;

  bool descending;
  Kind kind = kIndices;
  bool operator==(const Sort&) const = default;
};

// Fails the run unless its scalar operand is true, and otherwise gives true.
struct Check {
  std::string message;
  bool operator==(const Check&) const = default;
};

// Operands:   the most trips (an int64 scalar), carried values..., captures...
// The body:   the trip's number, carried values..., captures...
//          -> whether to go on, carried values..., emitted values...
// Its value is the number of trips made. Its Results are the last carried values, and then each
// emitted value stacked over `capacity` trips, with zeros for trips not made.
struct Loop {
  std::shared_ptr<const Program> body;
  int num_carried;
  int64_t capacity;  // no more trips are made than this
  bool operator==(const Loop&) const = default;
};

// A user's kernel. Its outputs are Results, and its own value means nothing.
struct Call {
  const CustomKernel* kernel;
  std::vector<std::pair<DType, Dims>> outputs;
  bool operator==(const Call&) const = default;
};

// One of the results of a Loop or a Call.
struct Result {
  int index;
  bool operator==(const Result&) const = default;
};

}  // namespace prim

struct Primitive {
  using Kind = std::variant<prim::Parameter, prim::Constant, prim::Iota, prim::RunCount, prim::Map,
                            prim::View, prim::Assemble, prim::Reduce, prim::Scan, prim::Dot,
                            prim::Conv, prim::Fft, prim::Gather, prim::Blend, prim::Scatter,
                            prim::Sort, prim::Check, prim::Loop, prim::Call, prim::Result>;
  using Operands = absl::InlinedVector<ValueId, 4>;

  Primitive(Kind kind, DType dtype, DimSpan dims, Operands operands = {},
            const Node* origin = nullptr);
  Primitive(const Primitive&);
  Primitive(Primitive&&) noexcept;
  Primitive& operator=(const Primitive&);
  Primitive& operator=(Primitive&&) noexcept;
  ~Primitive();

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&kind);
  }
  template <typename T>
  bool Is() const {
    return std::holds_alternative<T>(kind);
  }
  bool IsMap(Opcode opcode) const { return Is<prim::Map>() && As<prim::Map>()->opcode == opcode; }

  int64_t num_elements() const { return NumElements(dims); }
  int64_t byte_size() const { return num_elements() * static_cast<int64_t>(SizeOf(dtype)); }
  // Such as "exp" or "fft".
  std::string_view name() const;

  Kind kind;
  DType dtype;
  Dims dims;
  Operands operands;
  const Node* origin;  // the node that it was lowered from, for messages and profiles
};

// Primitives, each after its operands.
struct Program {
  const Primitive& operator[](ValueId id) const { return primitives[id]; }
  ValueId size() const { return static_cast<ValueId>(primitives.size()); }
  ValueId Add(Primitive primitive);

  // Whether the value is a View of all its operand's elements in their order.
  bool IsReshape(ValueId id) const;
  // The value whose elements `id` has, past any such views.
  ValueId WithoutReshapes(ValueId id) const;
  // Whether it is a constant with no bit set, or a view of one.
  bool IsZeros(ValueId id) const;

  std::deque<Primitive> primitives;  // a deque, so that references outlast additions
  std::vector<ValueId> results;
  std::vector<ValueId> effects;  // computed even if no result needs them, as they may fail
};

// Whether these strides walk an array of these sizes in row-major order.
bool IsDense(DimSpan dims, DimSpan strides);

}  // namespace phasor

#endif  // PHASOR_GRAPH_PRIMITIVE_H_
