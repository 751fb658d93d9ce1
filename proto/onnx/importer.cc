#include "phasor/proto/onnx/importer.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/op.h"
#include "phasor/proto/onnx/call.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/proto/onnx/rules.h"
#include "phasor/proto/onnx/tensors.h"
#include "phasor/proto/reading.h"

namespace phasor::onnx {
namespace {

using google::protobuf::RepeatedPtrField;
using proto::Invalid;
using proto::Quoted;
using Nodes = RepeatedPtrField<wire::Node>;
using NameSet = absl::flat_hash_set<std::string_view>;

const absl::flat_hash_map<std::string_view, Rule>& RuleTable() {
  static const auto* const kTable = [] {
    auto* table = new absl::flat_hash_map<std::string_view, Rule>();
    for (const auto family : kFamilies) {
      for (const Rule& rule : family()) table->emplace(rule.op, rule);
    }
    return table;
  }();
  return *kTable;
}

bool IsDefaultDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t DefaultOpset(const RepeatedPtrField<wire::Opset>& imports, int64_t otherwise) {
  for (const wire::Opset& opset : imports) {
    if (IsDefaultDomain(opset.domain())) return opset.version();
  }
  return otherwise;
}

absl::StatusOr<TensorType> ReadType(const wire::Type& type) {
  if (!type.has_tensor_type()) {
    return absl::UnimplementedError(
        "sequences, maps, optionals and sparse tensors are not supported");
  }
  PHASOR_ASSIGN_OR_RETURN(const DType dtype, ReadDType(type.tensor_type().elem_type()));
  if (!type.tensor_type().has_shape()) return TensorType{dtype};
  Dims dims;
  for (const wire::Dimension& dim : type.tensor_type().shape().dim()) {
    dims.push_back(dim.has_dim_value() ? std::max(dim.dim_value(), kUnknownSize) : kUnknownSize);
  }
  return TensorType{dtype, dims};
}

// The names that a node takes from its graph: its inputs, and what its subgraphs do not define.
void AddUsedNames(const wire::Node& node, std::vector<std::string_view>& names) {
  names.insert(names.end(), node.input().begin(), node.input().end());
  for (const wire::Attribute& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const wire::Graph& graph = attribute.g();
    NameSet defined;
    std::vector<std::string_view> used;
    for (const wire::ValueInfo& input : graph.input()) defined.insert(input.name());
    for (const wire::Tensor& tensor : graph.initializer()) defined.insert(tensor.name());
    for (const wire::ValueInfo& output : graph.output()) used.push_back(output.name());
    for (const wire::Node& inner : graph.node()) {
      defined.insert(inner.output().begin(), inner.output().end());
      AddUsedNames(inner, used);
    }
    for (const std::string_view name : used) {
      if (!defined.contains(name)) names.push_back(name);
    }
  }
}

// The standard asks for sorted nodes, but graph editors do not always leave them so.
absl::StatusOr<std::vector<int>> Order(const Nodes& nodes) {
  absl::flat_hash_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) producers.emplace(name, i);
  }
  producers.erase("");
  std::vector<std::vector<int>> needs(nodes.size());
  std::vector<std::string_view> names;
  for (int i = 0; i < nodes.size(); ++i) {
    names.clear();
    AddUsedNames(nodes[i], names);
    for (const std::string_view name : names) {
      const auto found = producers.find(name);
      if (found != producers.end()) needs[i].push_back(found->second);
    }
  }
  return proto::DependencyOrder(needs, [&](int i) { return nodes[i].output(0); });
}

// A node's import takes time and memory in proportion to these. No cost passes its size in bytes.
constexpr int64_t kBytesPerCost = 64;

int64_t CostOf(const wire::Attribute& attribute) {
  if (attribute.has_t() && !attribute.has_g()) return 1;  // a tensor is read only once
  return 1 + static_cast<int64_t>(attribute.ByteSizeLong()) / kBytesPerCost;
}

int64_t CostOf(const wire::Node& node) {
  int64_t cost = 1 + (std::ssize(node.op_type()) + std::ssize(node.domain())) / kBytesPerCost;
  for (const auto* names : {&node.input(), &node.output()}) {
    for (const std::string& name : *names) cost += 1 + std::ssize(name) / kBytesPerCost;
  }
  for (const wire::Attribute& attribute : node.attribute()) cost += CostOf(attribute);
  return cost;
}

// What all graphs of one model share.
struct Model {
  TensorReader tensors;
  using FunctionName = std::tuple<std::string_view, std::string_view, std::string_view>;
  absl::flat_hash_map<FunctionName, const wire::Function*> functions;
  int64_t budget;      // of cost, which functions that call functions could multiply
  absl::Status fault;  // that stops the import, unlike a node that is not supported
};

struct Value {
  Output output;  // invalid for an optional input that was left out
  // It follows from an Opaque node whose type the model does not state, or Phasor lacks.
  bool type_is_guessed = false;
};

// Imports a graph, a subgraph or one call of a function. It recurses only into those.
class GraphImporter final : public Call::Context {
 public:
  GraphImporter(Model& model, Scope scope, int64_t opset)
      : model_(model), scope_(std::move(scope)), opset_(opset) {}

  absl::Status ImportModel(const wire::Graph& graph) {
    NameSet initialized;
    for (const wire::Tensor& tensor : graph.initializer()) initialized.insert(tensor.name());
    for (const wire::ValueInfo& input : graph.input()) {
      if (initialized.contains(input.name())) continue;
      const absl::StatusOr<TensorType> type = ReadType(input.type());
      if (!type.ok()) {
        DefineUnsupported(input.name(), "an input", type.status());
        continue;
      }
      const Attributes attributes = {{"dtype", type->dtype}, {"shape", type->shape}};
      Define(input.name(), {Build(input.name(), "Placeholder", {}, attributes)});
    }
    std::vector<Endpoint> outputs;
    for (const Output& output : ImportGraph(graph)) outputs.push_back(output.endpoint());
    PHASOR_RETURN_IF_ERROR(model_.fault);
    scope_.graph()->DeclareOutputs(std::move(outputs));
    return scope_.status();
  }

  int64_t opset() const override { return opset_; }

  absl::StatusOr<Tensor> ReadTensor(const wire::Tensor& message) override {
    absl::StatusOr<Tensor> tensor = model_.tensors.Read(message);
    if (!absl::IsUnimplemented(tensor.status())) model_.fault.Update(tensor.status());
    return tensor;
  }

  OutputList ImportBody(const wire::Graph& graph, const Scope& body,
                        const OutputList& inputs) override {
    if (std::cmp_not_equal(graph.input_size(), inputs.size())) {
      body.UpdateStatus(
          Invalid("its subgraph takes ", graph.input_size(), " inputs, not ", inputs.size()));
      return {};
    }
    GraphImporter inner = Nested(body, opset_);
    inner.outer_ = this;
    inner.arguments_ = arguments_;
    for (int i = 0; i < graph.input_size(); ++i) {
      Output input = inputs[i];
      // Some exporters declare a loop's counter and condition as lists of one.
      if (input.shape().rank() == 0 &&
          graph.input(i).type().tensor_type().shape().dim_size() == 1) {
        input = ops::Build({body, Location()}, "Reshape", {input, {1}});
      }
      inner.Define(graph.input(i).name(), {input});
    }
    return inner.ImportGraph(graph);
  }

 private:
  using Arguments = absl::flat_hash_map<std::string_view, const wire::Attribute*>;

  GraphImporter Nested(const Scope& scope, int64_t opset) {
    if (depth_ >= kMaxNesting) {
      Stop(
          Invalid("functions and subgraphs are nested past the limit of ", kMaxNesting, " levels"));
    }
    GraphImporter inner(model_, scope, opset);
    inner.depth_ = depth_ + 1;
    return inner;
  }

  void Stop(const absl::Status& status) { model_.fault.Update(status); }

  bool Spend(int64_t count) {
    model_.budget -= count;
    if (model_.budget < 0) Stop(Invalid("its functions expand to too many nodes"));
    return model_.fault.ok();
  }

  Output Build(std::string_view name, std::string_view op, absl::Span<const Input> inputs,
               const Attributes& attributes = {}) const {
    return ops::Build({scope_.WithOpName(name), Location()}, op, inputs, attributes);
  }

  void Define(std::string_view name, const Value& value) {
    Stop(scope_.status());
    if (name.empty()) Stop(Invalid("a value has no name"));
    if (!values_.emplace(name, value).second) Stop(Invalid("two values are named ", Quoted(name)));
    if (depth_ == 0 && value.output.name() != name) {
      Stop(Invalid("the name ", Quoted(name), " is one that Phasor needs for a step of its own"));
    }
  }

  void DefineUnsupported(std::string_view name, std::string_view what, const absl::Status& why) {
    const Attributes attributes = {{"dtypes", std::vector{DType::kFloat32}},
                                   {"reason", absl::StrCat(what, ": ", why.message())}};
    Define(name, {Build(name, "Opaque", {}, attributes), true});
  }

  Value Lookup(std::string_view name) {
    if (name.empty()) return {};
    for (const GraphImporter* graph = this; graph != nullptr; graph = graph->outer_) {
      if (const auto found = graph->values_.find(name); found != graph->values_.end()) {
        return found->second;
      }
    }
    Stop(Invalid("there is no value named ", Quoted(name)));
    return {};
  }

  OutputList ImportGraph(const wire::Graph& graph) {
    if (!Spend(graph.initializer_size() + graph.value_info_size() + graph.output_size())) return {};
    for (const auto* list : {&graph.value_info(), &graph.output()}) {
      for (const wire::ValueInfo& info : *list) declared_.emplace(info.name(), &info.type());
    }
    for (const wire::Tensor& message : graph.initializer()) {
      const absl::StatusOr<Tensor> tensor = ReadTensor(message);
      if (tensor.ok()) {
        Define(message.name(), {Build(message.name(), "Const", {}, {{"value", *tensor}})});
      } else {
        DefineUnsupported(message.name(), "an initializer", tensor.status());
      }
    }
    for (const wire::SparseTensor& sparse : graph.sparse_initializer()) {
      DefineUnsupported(sparse.values().name(), "an initializer",
                        absl::UnimplementedError("sparse tensors are not supported"));
    }
    ImportNodes(graph.node());
    OutputList outputs;
    for (const wire::ValueInfo& output : graph.output()) {
      outputs.push_back(Lookup(output.name()).output);
      if (!outputs.back().ok()) Stop(Invalid("the output ", Quoted(output.name()), " is missing"));
    }
    return outputs;
  }

  void ImportNodes(const Nodes& nodes) {
    if (!model_.fault.ok()) return;
    const absl::StatusOr<std::vector<int>> order = Order(nodes);
    if (!order.ok()) return Stop(order.status());
    for (const int i : *order) {
      const wire::Node& node = nodes[i];
      if (!Spend(CostOf(node))) return;
      if (node.output_size() > 0) ImportNode(node);
    }
  }

  // The node's attributes, with those of a function's call in place of references to them.
  std::vector<Call::Setting> SettingsOf(const wire::Node& node) {
    std::vector<Call::Setting> settings;
    for (const wire::Attribute& attribute : node.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        settings.push_back({attribute.name(), &attribute});
      } else if (arguments_ == nullptr) {
        Stop(Invalid("only a function's nodes may refer to its attributes"));
      } else if (const auto found = arguments_->find(attribute.ref_attr_name());
                 found != arguments_->end()) {
        Spend(CostOf(*found->second));
        settings.push_back({attribute.name(), found->second});
      }
    }
    return settings;
  }

  void ImportNode(const wire::Node& node) {
    std::vector<Value> inputs;
    for (const std::string& name : node.input()) inputs.push_back(Lookup(name));
    if (!model_.fault.ok()) return;
    const auto function = model_.functions.find({node.domain(), node.op_type(), node.overload()});
    if (function != model_.functions.end()) return Expand(node, *function->second, inputs);
    const auto rule = RuleTable().find(node.op_type());
    if (!IsDefaultDomain(node.domain()) || rule == RuleTable().end()) {
      return Refuse(node, inputs, "the op is not supported");
    }
    // The plain functions of one operand have meant the same since the first opset.
    const bool is_plain = rule->second.translate == nullptr && inputs.size() == 1;
    if (opset_ < (is_plain ? 1 : kOldestOpset) || opset_ > kNewestOpset) {
      return Refuse(node, inputs,
                    absl::StrCat("opset ", opset_, " is not supported, only ", kOldestOpset, " to ",
                                 kNewestOpset));
    }
    Translate(node, rule->second, inputs);
  }

  void Translate(const wire::Node& node, const Rule& rule, const std::vector<Value>& inputs) {
    // A result may take no more than its type from an input. If that type is a guess, the result
    // must still need the input, which fails unless it is fed in that very type.
    std::vector<Operation> guessed;
    OutputList operands;
    for (const Value& input : inputs) {
      operands.push_back(input.output);
      if (input.type_is_guessed) guessed.emplace_back(input.output);
    }
    const Scope scope = guessed.empty() ? scope_ : scope_.WithControlDependencies(guessed);
    Call call(*this, node, scope.WithOpName(node.output(0)), std::move(operands), SettingsOf(node));
    Results results = rule.translate != nullptr ? rule.translate(call)
                                                : call.Last(rule.same_as, InputList(call.inputs()));
    results.resize(node.output_size());
    for (int i = 0; scope_.ok() && i < node.output_size(); ++i) {
      if (call.wants(i) && !results[i].ok()) call.Refuse("output ", i, " is not supported");
    }
    const absl::Status status = scope_.graph()->TakeStatus();
    if (absl::IsResourceExhausted(status)) return Stop(status);
    if (const std::vector<std::string> problems = call.Problems(); !problems.empty()) {
      return Refuse(node, inputs, absl::StrJoin(problems, "; "));
    }
    if (!status.ok()) return Refuse(node, inputs, guessed.empty() ? status.message() : "");
    for (int i = 0; i < node.output_size(); ++i) {
      DefineOutput(scope, node.output(i), {results[i], !guessed.empty()});
    }
  }

  // Gives the value a node of this name, unless it has one, so that it can be fed and fetched.
  void DefineOutput(const Scope& scope, std::string_view name, Value value) {
    if (name.empty()) return;
    const Node* node = value.output.node();
    const bool is_named = node != nullptr && node->name == name && value.output.index() == 0;
    if (!is_named && (depth_ == 0 || !scope.control_inputs().empty())) {
      value.output = ops::Build({scope.WithOpName(name), Location()}, "Identity", {value.output});
    }
    Define(name, value);
  }

  // With no `reason`, the cause lies in an input.
  void Refuse(const wire::Node& node, const std::vector<Value>& inputs, std::string_view reason) {
    InputList operands;
    for (const Value& input : inputs) {
      if (input.output.ok()) operands.emplace_back(input.output);
    }
    std::vector<DType> dtypes;
    std::vector<bool> is_guess;
    for (const std::string& name : node.output()) {
      const auto declared = declared_.find(name);
      const absl::StatusOr<TensorType> type = ReadType(
          declared != declared_.end() ? *declared->second : wire::Type::default_instance());
      const DType guess = operands.empty() ? DType::kFloat32 : operands[0].output()->dtype();
      dtypes.push_back(type.ok() ? type->dtype : guess);
      is_guess.push_back(!type.ok());
    }
    const std::string description =
        absl::StrCat(IsDefaultDomain(node.domain()) ? "" : node.domain() + ".", node.op_type(),
                     node.name().empty() ? "" : " " + Quoted(node.name()), ": ", reason);
    const Operation opaque =
        Build(node.output(0), "Opaque", operands,
              {{"dtypes", dtypes}, {"reason", reason.empty() ? "" : description}});
    for (int i = 0; i < node.output_size(); ++i) {
      DefineOutput(scope_, node.output(i), {opaque.output(i), is_guess[i]});
    }
  }

  void Expand(const wire::Node& node, const wire::Function& function,
              const std::vector<Value>& inputs) {
    if (node.input_size() > function.input_size() || node.output_size() > function.output_size()) {
      return Refuse(node, inputs, "it has more inputs or outputs than its function");
    }
    if (!Spend(function.input_size() + function.attribute_size() +
               function.attribute_with_default_size() + function.opset_import_size())) {
      return;
    }
    Arguments arguments;
    NameSet parameters(function.attribute().begin(), function.attribute().end());
    for (const wire::Attribute& standard : function.attribute_with_default()) {
      arguments.emplace(standard.name(), &standard);
      parameters.insert(standard.name());
    }
    for (const Call::Setting& setting : SettingsOf(node)) {
      // A subgraph that is passed in would see the function's values in place of the caller's.
      if (!parameters.contains(setting.name) || setting.value->has_g()) {
        return Refuse(node, inputs, "the attribute " + Quoted(setting.name) + " is not supported");
      }
      arguments[setting.name] = setting.value;
    }
    GraphImporter inner = Nested(proto::StepsScope(scope_, node.output(0)),
                                 DefaultOpset(function.opset_import(), opset_));
    inner.arguments_ = &arguments;
    for (int i = 0; i < function.input_size(); ++i) {
      inner.Define(function.input(i), i < node.input_size() ? inputs[i] : Value());
    }
    inner.ImportNodes(function.node());
    for (int i = 0; model_.fault.ok() && i < node.output_size(); ++i) {
      DefineOutput(scope_, node.output(i), inner.Lookup(function.output(i)));
    }
  }

  Model& model_;
  const Scope scope_;
  const int64_t opset_;
  int depth_ = 0;
  const GraphImporter* outer_ = nullptr;  // of a subgraph, which sees its values
  const Arguments* arguments_ = nullptr;  // of the call of the function that this lies in
  absl::flat_hash_map<std::string_view, Value> values_;
  absl::flat_hash_map<std::string_view, const wire::Type*> declared_;
};

// `source` is bytes or a file, of `size` bytes.
template <typename Source>
absl::StatusOr<Scope> ImportFrom(const Source& source, size_t size,
                                 const std::optional<std::string>& path) {
  // Large weights stay where the parser put them, and keep the message alive.
  const auto parsed = proto::NewMessage<wire::Model>(
      [&](wire::Model& blank) { return proto::ParseBinary(source, blank); });
  if (!parsed.ok()) return proto::Within("as an ONNX model", parsed.status());
  const std::shared_ptr<wire::Model>& message = *parsed;
  // The opsets follow the graph, so a file that is cut between fields lacks them.
  if (!message->has_graph() || message->opset_import_size() == 0) {
    return absl::DataLossError(
        "as an ONNX model it is truncated, for it lacks a graph or an opset; if it is a TensorFlow "
        "SavedModel, freeze it first");
  }
  constexpr int64_t kSpareBudget = 1 << 19;  // many times what the largest exports expand to
  Model model{.tensors = {message, path}, .budget = kSpareBudget + static_cast<int64_t>(size)};
  for (const wire::Function& function : message->functions()) {
    model.functions[{function.domain(), function.name(), function.overload()}] = &function;
  }
  Scope root = Scope::NewRootScope();
  GraphImporter importer(model, root, DefaultOpset(message->opset_import(), 0));
  PHASOR_RETURN_IF_ERROR(importer.ImportModel(message->graph()));
  return root;
}

}  // namespace

absl::StatusOr<Scope> Import(std::string_view bytes, const std::optional<std::string>& path) {
  return ImportFrom(bytes, bytes.size(), path);
}

absl::StatusOr<Scope> Import(const proto::InputFile& file, const std::string& path) {
  return ImportFrom(file, file.size().value_or(0), path);
}

std::vector<std::string_view> SupportedOps() {
  std::vector<std::string_view> names;
  for (const auto& entry : RuleTable()) names.push_back(entry.first);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace phasor::onnx
