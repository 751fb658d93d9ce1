// What the translation of one TensorFlow node is given, and the table of translations.

#ifndef PHASOR_PROTO_TENSORFLOW_CALL_H_
#define PHASOR_PROTO_TENSORFLOW_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "phasor/ops/op.h"
#include "phasor/proto/reading.h"
#include "phasor/proto/tensorflow/graph_def.pb.h"

namespace phasor::proto::tensorflow {

// A tensor, or a list of tensors of one shape, which is held as their stack. A list that has been
// reserved has no shape yet, so it is held as its length and the one element written since, if any.
struct Value {
  Value() = default;
  Value(const Output& tensor) : tensor(tensor) {}

  bool is_blank() const { return length.ok() && !tensor.ok(); }
  bool is_reserved() const { return length.ok(); }

  Output tensor;
  Output length;
  Output written_at;
  bool lacks_earlier_trips = false;  // a loop collects its elements, and so it cannot be read
};

struct Values : std::vector<Value> {
  Values() = default;
  Values(const Output& tensor) : vector(1, Value(tensor)) {}
  Values(const OutputList& tensors) : vector(tensors.begin(), tensors.end()) {}
  Values(std::initializer_list<Value> values) : vector(values) {}
};

// Makes the node that is being translated an opaque one.
Output Refuse(const Scope& scope, std::string_view reason);

// The value as one tensor. A blank list is an error.
Output Dense(const Scope& scope, const Value& value);

// A list of `length` zeros, with `elements` written at `places`.
Output ListOf(const Scope& scope, const Output& length, const Output& places,
              const Output& elements);

// Part of a graph that can be built again and again, in any scope and on any arguments.
using Subroutine = absl::FunctionRef<Values(const Scope& scope, const Values& arguments)>;

Values BuildIf(const Scope& scope, const Output& condition, const Values& arguments,
               Subroutine then_branch, Subroutine else_branch);
Values BuildWhile(const Scope& scope, const Values& initial, Subroutine condition, Subroutine body);

// What the nodes of one file share.
class Module {
 public:
  virtual ~Module() = default;

  virtual Values CallFunction(std::string_view name, const Scope& scope,
                              const Values& arguments) = 0;
  virtual int producer() const = 0;  // the version of the file's writer
  virtual TensorSource& tensors() = 0;
};

struct Translation;

// Errors go to the scope, and what is asked after one is harmless.
struct Call {
  // An invalid Output if there is no such input.
  const Value& value(size_t index) const;
  Output operator[](size_t index) const { return Dense(scope, value(index)); }
  OutputList tensors(size_t first = 0, size_t dropped = 0) const;

  int64_t Int(std::string_view name, int64_t omitted = 0) const;
  double Float(std::string_view name, double omitted = 0) const;
  bool Bool(std::string_view name, bool omitted = false) const;
  std::string String(std::string_view name, std::string_view omitted = "") const;
  std::vector<int64_t> Ints(std::string_view name) const;
  DType Type(std::string_view name, DType omitted = DType::kFloat32) const;
  TensorShape Shape(std::string_view name) const;
  // The function that an attribute names.
  Values Invoke(std::string_view name, const Scope& where, const Values& arguments) const;

  // The op of the translation, under the node's name, with the attributes that the two share.
  // It takes no literals, as their Const nodes could take a name that a later node needs.
  Values Build(absl::Span<const Output> operands, const Attributes& more = {}) const;

  Output Refuse(std::string_view reason) const { return tensorflow::Refuse(scope, reason); }

  const NodeDef& node;
  const Translation& translation;
  Module& module;
  Values inputs;
  absl::Span<const NodeDef* const> producers;  // of the inputs; null for a function's arguments
  Scope scope;                                 // for the ops on the way to the results
  Scope named;
};

struct Translation {
  // TensorFlow's names, separated by spaces.
  std::string_view names;
  // Phasor's op, if it has another name.
  std::string_view op;
  // Those that it heeds, other than types, which mostly follow from the operands. Call::Build
  // passes on those that the op has too, or that are renamed: "theirs=ours".
  std::string_view attributes;
  // Null: the op takes the inputs as they are.
  Values (*translate)(const Call& call) = nullptr;
};

absl::Span<const Translation> ArrayTranslations();
absl::Span<const Translation> ControlTranslations();
absl::Span<const Translation> NumericTranslations();

// Nothing for a type that Phasor lacks.
std::optional<DType> DTypeFor(int type);

// The value of a Const node.
Values TranslateConst(const Call& call);

}  // namespace phasor::proto::tensorflow

#endif  // PHASOR_PROTO_TENSORFLOW_CALL_H_
