#ifndef PHASOR_GRAPH_BUILDER_H_
#define PHASOR_GRAPH_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "phasor/graph/primitive.h"

namespace phasor::ir {

class Builder;

// A value of a program that is being built. After an error, every function gives a float32 scalar
// that stands for nothing, so lowerings need no checks between steps. For that reason they index
// `dims()` only after testing the rank, and otherwise use `dim()`.
class Value {
 public:
  Value() = default;  // an operand that was left out
  Value(Builder* builder, ValueId id) : builder_(builder), id_(id) {}

  bool exists() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  const Primitive& primitive() const;

  DType dtype() const { return primitive().dtype; }
  const Dims& dims() const { return primitive().dims; }
  int rank() const { return static_cast<int>(dims().size()); }
  // A negative axis counts from the end. 1 if there is no such axis.
  int64_t dim(int axis) const;
  int64_t num_elements() const { return NumElements(dims()); }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = -1;
};

// The results of an op. Most ops have one.
struct Values : std::vector<Value> {
  Values() = default;
  Values(Value value) : vector{value} {}
  Values(std::initializer_list<Value> values) : vector(values) {}
  Values(absl::Span<const Value> values) : vector(values.begin(), values.end()) {}
};

// Collects a program, and keeps the first error. ir.h has the functions that lowerings call.
class Builder {
 public:
  Builder() = default;
  // For the body of a loop. It shares its parent's status, and captures the values that it uses.
  explicit Builder(Builder* parent) : parent_(parent), origin_(parent->origin_) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Parameters are numbered in the order in which they are made.
  Value Parameter(DType dtype, DimSpan dims);
  // Nobody may change `value` afterwards.
  Value Constant(const Tensor& value);
  Value Scalar(DType dtype, Number value);
  Value Fill(DType dtype, DimSpan dims, Number value);
  // 0, 1, ... `size` - 1, in any real type.
  Value Iota(DType dtype, int64_t size);
  Value RunCount();

  // Checks the result's sizes and nothing else. An empty result becomes a Constant.
  Value Add(Primitive::Kind kind, DType dtype, DimSpan dims, absl::Span<const Value> operands);
  // Computes `value` even if no result needs it.
  void KeepEffect(Value value);

  // `value`, which may come from a builder around this one, as a value of this one.
  Value Capture(Value value);
  // The parent's values behind the last parameters, in order.
  const Values& captures() const { return captures_; }
  int num_parameters() const { return num_parameters_; }
  int depth() const { return parent_ == nullptr ? 0 : parent_->depth() + 1; }

  bool ok() const { return status().ok(); }
  const absl::Status& status() const { return parent_ == nullptr ? status_ : parent_->status(); }
  Value Fail(const absl::Status& status);
  template <typename... Words>
  Value Fail(const char* first, const Words&... rest) {
    return Fail(absl::InvalidArgumentError(absl::StrCat(first, rest...)));
  }
  // Puts `context` before the message of the error.
  void ExplainError(std::string_view context);

  // Marks later primitives as coming from `node`. Gives the node before it.
  const Node* SetOrigin(const Node* node) { return std::exchange(origin_, node); }

  const Program& program() const { return program_; }
  Program Finish(absl::Span<const Value> results) &&;

 private:
  Builder* const parent_ = nullptr;
  const Node* origin_ = nullptr;
  absl::Status status_;
  Program program_;
  int num_parameters_ = 0;
  Values captures_;
  absl::flat_hash_map<ValueId, Value> capture_of_;
};

// The innermost of the builders that these values belong to. At least one must exist.
Builder& BuilderOf(absl::Span<const Value> values);

// Nothing unless it is a constant, or a reshape of one.
std::optional<Tensor> ConstantOf(Value value);

}  // namespace phasor::ir

#endif  // PHASOR_GRAPH_BUILDER_H_
