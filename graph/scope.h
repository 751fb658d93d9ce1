// A Scope is where ops are built: a graph, a prefix for names and a set of control inputs.
//
//   Scope root = Scope::NewRootScope();
//   Scope filter = root.NewSubScope("filter");
//   auto x = ops::Placeholder(filter.WithOpName("x"), DType::kFloat32, {-1});  // "filter/x"
//   auto y = ops::Exp(filter, x);                                              // "filter/Exp"
//   if (!root.ok()) std::cerr << root.status();
//
// All scopes of one tree share one status, which keeps the first error. After an error, ops build
// nothing and give invalid Outputs, so one check at the end is enough.

#ifndef PHASOR_GRAPH_SCOPE_H_
#define PHASOR_GRAPH_SCOPE_H_

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/node.h"

namespace phasor {

class Operation;
class Output;

class Scope {
 public:
  static Scope NewRootScope();

  // Names made in the new scope start with `name` and a slash.
  Scope NewSubScope(std::string_view name) const;
  // Names the ops built in the new scope. A name that is taken gets a suffix: "x_1".
  Scope WithOpName(std::string_view name) const;
  // Ops built in the new scope also run `operations` first, and fail if one of those does.
  Scope WithControlDependencies(absl::Span<const Operation> operations) const;
  Scope WithNoControlDependencies() const;

  // The scope of a new body for an If or a Loop. Its ops may use this scope's Outputs.
  Scope NewBodyScope() const;

  bool ok() const { return status().ok(); }
  absl::Status status() const;
  void UpdateStatus(const absl::Status& status) const;

  // By the full name of a node, or by "name:1" for a further result.
  absl::StatusOr<Output> Find(std::string_view name) const;
  // The graph's Placeholders.
  std::vector<Output> inputs() const;
  // The outputs that the graph was saved with, and the results of new nodes that nothing uses.
  std::vector<Output> outputs() const;

  const std::shared_ptr<Graph>& graph() const { return context_->graph; }
  absl::Span<const Node* const> control_inputs() const { return context_->control_inputs; }
  // The name that an op would ask for here, if it has none of its own.
  std::string NameFor(std::string_view op) const;

 private:
  friend class Output;

  struct Context {
    std::shared_ptr<Graph> graph;
    std::string prefix;
    std::vector<const Node*> control_inputs;
    std::shared_ptr<const Context> outer;  // keeps the graphs around a body alive
  };

  explicit Scope(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  std::shared_ptr<const Context> context_;
  std::string op_name_;
};

// One result of an op: a value that a Session can compute. It keeps its graph alive.
class Output {
 public:
  Output() = default;  // invalid, as is the result of an op that failed to build
  Output(const Scope& scope, Endpoint endpoint) : context_(scope.context_), endpoint_(endpoint) {}

  bool ok() const { return endpoint_.node != nullptr; }
  DType dtype() const { return type().dtype; }
  const TensorShape& shape() const { return type().shape; }
  std::string name() const { return endpoint_.name(); }

  const Node* node() const { return endpoint_.node; }
  int index() const { return endpoint_.index; }
  Endpoint endpoint() const { return endpoint_; }
  Operation operation() const;
  // The scope that it was built in, less the op's name. A failed one if there is none.
  Scope scope() const;

  // Such as "y: complex64[?,256]".
  std::string ToString() const;

  friend bool operator==(const Output& a, const Output& b) { return a.endpoint_ == b.endpoint_; }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Output& output) {
    return Hash::combine(std::move(hash), output.endpoint_);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Output& output) {
    sink.Append(output.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const Output& output);

 private:
  const TensorType& type() const;

  std::shared_ptr<const Scope::Context> context_;
  Endpoint endpoint_;
};

using OutputList = std::vector<Output>;

// A node with all of its results.
class Operation {
 public:
  Operation() = default;
  Operation(Output any_output) : any_output_(std::move(any_output)) {}
  template <typename OpClass>
  requires std::is_base_of_v<Output, OpClass> Operation(const OpClass& op) : any_output_(op) {}

  const Node* node() const { return any_output_.node(); }
  int num_inputs() const { return node() ? static_cast<int>(node()->inputs.size()) : 0; }
  int num_outputs() const { return node() ? static_cast<int>(node()->outputs.size()) : 0; }
  // Invalid if there is no such input or output.
  Output input(int index) const;
  Output output(int index) const;
  OutputList outputs() const;

  friend bool operator==(const Operation& a, const Operation& b) { return a.node() == b.node(); }

 private:
  Output any_output_;
};

}  // namespace phasor

template <>
struct std::hash<phasor::Output> {
  size_t operator()(const phasor::Output& output) const noexcept {
    return std::hash<const phasor::Node*>()(output.node()) + output.index();
  }
};

#endif  // PHASOR_GRAPH_SCOPE_H_
