#include "phasor/graph/scope.h"

#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/source_ops.h"
#include "phasor/graph/status_macros.h"

namespace phasor {

Scope Scope::NewRootScope() {
  return Scope(std::make_shared<Context>(Context{.graph = std::make_shared<Graph>()}));
}

Scope Scope::NewSubScope(std::string_view name) const {
  auto context = std::make_shared<Context>(*context_);
  if (!name.empty()) absl::StrAppend(&context->prefix, name, "/");
  return Scope(std::move(context));
}

Scope Scope::WithOpName(std::string_view name) const {
  Scope scope(context_);
  scope.op_name_ = name;
  return scope;
}

Scope Scope::WithControlDependencies(absl::Span<const Operation> operations) const {
  auto context = std::make_shared<Context>(*context_);
  for (const Operation& operation : operations) {
    const Endpoint control = operation.node() ? graph()->Import({operation.node()}) : Endpoint();
    if (control) {
      context->control_inputs.push_back(control.node);
    } else {
      UpdateStatus(absl::InvalidArgumentError("a control dependency is not an op of this graph"));
    }
  }
  return Scope(std::move(context)).WithOpName(op_name_);
}

Scope Scope::WithNoControlDependencies() const {
  if (context_->control_inputs.empty()) return *this;
  auto context = std::make_shared<Context>(*context_);
  context->control_inputs.clear();
  return Scope(std::move(context)).WithOpName(op_name_);
}

Scope Scope::NewBodyScope() const {
  if (graph()->depth() >= kMaxNesting) {
    UpdateStatus(absl::InvalidArgumentError(
        absl::StrCat("subgraphs are nested past the limit of ", kMaxNesting, " levels")));
    return *this;
  }
  return Scope(std::make_shared<Context>(
      Context{.graph = std::make_shared<Graph>(graph()), .outer = context_}));
}

absl::Status Scope::status() const { return graph()->status(); }

void Scope::UpdateStatus(const absl::Status& status) const { graph()->UpdateStatus(status); }

absl::StatusOr<Output> Scope::Find(std::string_view name) const {
  PHASOR_ASSIGN_OR_RETURN(const Endpoint endpoint, graph()->Find(name));
  return Output(*this, endpoint);
}

std::vector<Output> Scope::inputs() const {
  std::vector<Output> inputs;
  for (const Node* node : graph()->nodes()) {
    if (node->op == &PlaceholderOp()) inputs.emplace_back(*this, Endpoint{node});
  }
  return inputs;
}

std::vector<Output> Scope::outputs() const {
  std::vector<Output> outputs;
  for (const Endpoint endpoint : graph()->outputs()) outputs.emplace_back(*this, endpoint);
  return outputs;
}

std::string Scope::NameFor(std::string_view op) const {
  return absl::StrCat(context_->prefix, op_name_.empty() ? op : op_name_);
}

Operation Output::operation() const { return *this; }

Scope Output::scope() const {
  if (context_ != nullptr) return Scope(context_);
  Scope failed = Scope::NewRootScope();
  failed.UpdateStatus(absl::InvalidArgumentError("the Output was never given a value"));
  return failed;
}

const TensorType& Output::type() const {
  static const auto* const kUnknown = new TensorType();
  return ok() ? endpoint_.type() : *kUnknown;
}

std::string Output::ToString() const {
  return ok() ? absl::StrCat(name(), ": ", dtype(), shape()) : "invalid Output";
}

std::ostream& operator<<(std::ostream& out, const Output& output) {
  return out << output.ToString();
}

Output Operation::input(int index) const {
  const bool exists = index >= 0 && index < num_inputs();
  return {any_output_.scope(), exists ? node()->inputs[index] : Endpoint()};
}

Output Operation::output(int index) const {
  const bool exists = index >= 0 && index < num_outputs();
  return {any_output_.scope(), exists ? Endpoint{node(), index} : Endpoint()};
}

OutputList Operation::outputs() const {
  OutputList outputs;
  for (int i = 0; i < num_outputs(); ++i) outputs.push_back(output(i));
  return outputs;
}

}  // namespace phasor
