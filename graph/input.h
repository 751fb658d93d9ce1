// What an op takes as an operand: an Output, a Tensor or a literal.
//
//   ops::Mul(scope, x, 1.5);               // 1.5 takes the type of x
//   ops::Add(scope, x, {{1, 2}, {3, 4}});  // so do nested braces
//   ops::Sum(scope, x, {0, -1});

#ifndef PHASOR_GRAPH_INPUT_H_
#define PHASOR_GRAPH_INPUT_H_

#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "phasor/graph/dtype.h"
#include "phasor/graph/node.h"
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"

namespace phasor {

// Numbers as they were written. Unlike a Tensor, they adapt to the other operands of an op.
class Literal {
 public:
  Literal();  // `{}`, an empty list
  template <Element T>
  Literal(T value) : Literal(DTypeOf<T>(), {}, &value) {}
  Literal(std::initializer_list<Literal> rows);
  Literal(DType dtype, DimSpan dims, const void* values);

  // The widest type among the numbers as written.
  DType dtype() const { return dtype_; }
  // Fails if the rows are ragged, or if `dtype` cannot hold the numbers other than by rounding.
  absl::StatusOr<Tensor> ToTensor(DType dtype) const;

 private:
  DType dtype_ = DType::kInt32;
  bool ragged_ = false;
  Dims dims_;
  std::vector<Number> values_;
};

// A type for numbers written as `a` and as `b`.
DType WiderLiteralType(DType a, DType b);

class Input {
 public:
  Input();                // `{}`, an empty list of integers
  Input(std::nullopt_t);  // an optional operand that is left out
  Input(const Output& output, Location location = Location::Here());
  Input(const Tensor& tensor);
  Input(Literal literal);
  Input(std::initializer_list<Literal> rows) : Input(Literal(rows)) {}
  template <Element T>
  Input(T value) : Input(Literal(value)) {}
  template <Element T>
  Input(const std::vector<T>& values)
      : Input(Literal(DTypeOf<T>(), {static_cast<int64_t>(values.size())}, values.data())) {}
  Input(const Dims& values);

  Input(const Input&);
  Input& operator=(const Input&);
  ~Input();

  // At most one of these is not null.
  const Output* output() const { return std::get_if<Output>(&value_); }
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Literal* literal() const { return std::get_if<Literal>(&value_); }
  bool is_omitted() const { return value_.index() == 0; }

  // Where an Output was passed, which is all that an overloaded operator can know of its caller.
  Location location() const { return location_; }

 private:
  std::variant<std::monostate, Output, Tensor, Literal> value_;
  Location location_;
};

// Any number of operands: `{a, b}` or an OutputList.
struct InputList : std::vector<Input> {
  InputList() = default;
  InputList(std::initializer_list<Input> inputs) : vector(inputs) {}
  InputList(std::vector<Input> inputs) : vector(std::move(inputs)) {}
  InputList(const OutputList& outputs) : vector(outputs.begin(), outputs.end()) {}
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_INPUT_H_
