#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "phasor/graph/add_node.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/source_ops.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/op_table.h"
#include "phasor/proto/graph.pb.h"
#include "phasor/proto/native.h"
#include "phasor/proto/reading.h"

namespace phasor::proto {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

absl::StatusOr<DType> ReadDType(std::string_view name) {
  if (const std::optional<DType> dtype = DTypeFromName(name)) return *dtype;
  return Invalid(Quoted(name), " is not a type, such as 'float32', 'complex64' or 'int64'");
}

// The elements that a tensor lists as numbers.
absl::StatusOr<Tensor> ReadNumbers(DType dtype, DimSpan dims, const schema::Tensor& message) {
  const DType part = RealType(dtype);
  const int64_t count = message.ints_size() + message.floats_size();
  if (const int64_t needed = NumElements(dims) * (IsComplex(dtype) ? 2 : 1); count != needed) {
    return Invalid("a tensor of ", dtype, " with dims ", DimsString(dims), " needs ", needed,
                   " numbers, but has ", count);
  }
  if (!IsFloat(part) && message.floats_size() > 0) {
    return Invalid("a tensor of ", dtype, " lists its elements in `ints`, not `floats`");
  }
  PHASOR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, dims));
  for (int i = 0; i < count; ++i) {
    const long double value =
        message.ints_size() > 0 ? static_cast<long double>(message.ints(i)) : message.floats(i);
    std::byte* element = tensor.mutable_data() + i * SizeOf(part);
    WriteElement(part, value, element);
    const long double stored = ReadElement(part, element).real();
    if (IsFloat(part) ? std::isinf(stored) != std::isinf(value) : stored != value) {
      return Invalid(static_cast<double>(value), " is not a value of ", dtype);
    }
  }
  return std::move(tensor).Freeze();
}

// The out-of-line tensors of a file.
struct Data {
  Bytes bytes;
  // Tensors may not overlap, or a small file could ask for any number of copies.
  size_t unclaimed = bytes.view.size();
  TensorSource source{bytes.owner};
};

absl::StatusOr<Tensor> ReadTensor(const schema::Tensor& message, Data& data) {
  PHASOR_ASSIGN_OR_RETURN(const DType dtype, ReadDType(message.dtype()));
  const DimSpan dims(message.dims());
  PHASOR_RETURN_IF_ERROR(CheckDims(dims));
  const int ways = (message.ints_size() > 0) + (message.floats_size() > 0) + message.has_data() +
                   message.has_offset();
  if (ways > 1) return Invalid("a tensor gives its elements in more than one field");
  if (message.has_data()) return TensorOfBytes(dtype, dims, message.data());
  if (!message.has_offset()) return ReadNumbers(dtype, dims, message);
  const size_t size = NumElements(dims) * SizeOf(dtype);
  if (size > data.unclaimed || message.offset() > data.bytes.view.size() - size) {
    return Invalid("a tensor lies outside the file's data");
  }
  data.unclaimed -= size;
  return data.source.TensorOf(dtype, dims, data.bytes.view.substr(message.offset(), size));
}

// Builds the nodes of one graph. It recurses only into subgraphs, whose depth is limited.
class GraphReader {
 public:
  GraphReader(const schema::Graph& message, Scope scope, Data& data)
      : message_(message), scope_(std::move(scope)), data_(data), built_(message.node_size()) {}

  absl::Status ReadNodes() {
    std::vector<std::vector<int>> needs(message_.node_size());
    for (int i = 0; i < message_.node_size(); ++i) {
      const std::string& name = message_.node(i).name();
      if (name.empty()) return Invalid("node number ", i + 1, " has no name");
      if (!places_.emplace(name, i).second) return Invalid("two nodes are named ", Quoted(name));
    }
    for (int i = 0; i < message_.node_size(); ++i) {
      for (const Names* names : {&message_.node(i).input(), &message_.node(i).after()}) {
        for (const std::string& name : *names) {
          if (const int place = Locate(name).first; place >= 0) needs[i].push_back(place);
        }
      }
    }
    PHASOR_ASSIGN_OR_RETURN(const std::vector<int> order,
                            DependencyOrder(needs, [&](int i) { return message_.node(i).name(); }));
    for (const int i : order) {
      const absl::StatusOr<Output> output = ReadNode(message_.node(i));
      PHASOR_RETURN_IF_ERROR(scope_.status());
      if (!output.ok()) return Within("node " + Quoted(message_.node(i).name()), output.status());
      built_[i] = output->node();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Endpoint>> FindAll(const Names& names) const {
    std::vector<Endpoint> values;
    for (const std::string& name : names) {
      PHASOR_ASSIGN_OR_RETURN(values.emplace_back(), Find(name));
    }
    return values;
  }

 private:
  // The place of a value's node, or -1, and which of its results the value is.
  std::pair<int, int> Locate(std::string_view name) const {
    const ValueName split(name);
    if (const auto found = places_.find(split.node); found != places_.end()) {
      return {found->second, std::max(split.index, 0)};
    }
    const auto whole = places_.find(name);
    return {whole == places_.end() ? -1 : whole->second, 0};
  }

  absl::StatusOr<Endpoint> Find(std::string_view name) const {
    const auto [place, index] = Locate(name);
    if (place < 0 || std::cmp_greater_equal(index, built_[place]->outputs.size())) {
      return Invalid("there is no value named ", Quoted(name));
    }
    return Endpoint{built_[place], index};
  }

  absl::StatusOr<Output> ReadNode(const schema::Node& node) {
    const OpDef* op = ops::FindOp(node.op());
    if (op == nullptr) return Invalid("there is no op named ", Quoted(node.op()));
    std::vector<Input> inputs(node.input_size(), Input(std::nullopt));
    for (int i = 0; i < node.input_size(); ++i) {
      if (node.input(i).empty()) continue;
      PHASOR_ASSIGN_OR_RETURN(const Endpoint input, Find(node.input(i)));
      inputs[i] = Output(scope_, input);
    }
    Attributes attributes;
    for (const schema::Attribute& attribute : node.attr()) {
      const std::string& name = attribute.name();
      const AttrValue* standard = op->attributes.Find(name);
      if (standard == nullptr) return Invalid(op->name, " has no attribute ", Quoted(name));
      if (attributes.Find(name) != nullptr) return Invalid(Quoted(name), " is given twice");
      absl::StatusOr<AttrValue> value = ReadValue(attribute, *standard);
      if (!value.ok()) return Within("attribute " + Quoted(name), value.status());
      attributes.Set(name, *std::move(value));
    }
    Scope scope = scope_.WithOpName(node.name());
    if (node.after_size() > 0) {
      PHASOR_ASSIGN_OR_RETURN(const std::vector<Endpoint> after, FindAll(node.after()));
      std::vector<Operation> controls;
      for (const Endpoint control : after) controls.emplace_back(Output(scope_, control));
      scope = scope.WithControlDependencies(controls);
    }
    return AddNode({scope, Location()}, *op, inputs, attributes);
  }

  absl::StatusOr<AttrValue> ReadValue(const schema::Attribute& in, const AttrValue& standard) {
    const int fields = in.has_bool_() + in.has_int_() + in.has_float_() + in.has_string() +
                       in.has_dtype() + in.has_shape() + in.has_tensor() + in.has_graph() +
                       !in.ints().empty() + !in.floats().empty() + !in.dtypes().empty();
    if (fields > 1) return Invalid("it has more than one value");
    if (in.has_bool_()) return in.bool_();
    if (in.has_int_()) return in.int_();
    if (in.has_float_()) return in.float_();
    if (in.has_string()) return in.string();
    if (in.has_dtype()) return ReadDType(in.dtype());
    if (in.has_tensor()) return ReadTensor(in.tensor(), data_);
    if (in.has_graph()) return ReadSubgraph(in.graph());
    if (in.has_shape()) {
      if (!in.shape().unknown_rank()) return TensorShape(DimSpan(in.shape().dims()));
      if (in.shape().dims().empty()) return TensorShape::Unknown();
      return Invalid("a shape of unknown rank has no dims");
    }
    const bool is_empty = fields == 0;
    if (!in.ints().empty() || (is_empty && std::get_if<std::vector<int64_t>>(&standard))) {
      return std::vector<int64_t>(in.ints().begin(), in.ints().end());
    }
    if (!in.floats().empty() || (is_empty && std::get_if<std::vector<double>>(&standard))) {
      return std::vector<double>(in.floats().begin(), in.floats().end());
    }
    if (is_empty && !std::get_if<std::vector<DType>>(&standard)) return Invalid("it has no value");
    std::vector<DType> dtypes;
    for (const std::string& name : in.dtypes()) {
      PHASOR_ASSIGN_OR_RETURN(dtypes.emplace_back(), ReadDType(name));
    }
    return dtypes;
  }

  absl::StatusOr<AttrValue> ReadSubgraph(const schema::Graph& message) {
    const Scope body = scope_.NewBodyScope();
    PHASOR_RETURN_IF_ERROR(scope_.status());
    GraphReader reader(message, body, data_);
    PHASOR_RETURN_IF_ERROR(reader.ReadNodes());
    auto subgraph = std::make_shared<Subgraph>(Subgraph{.graph = body.graph()});
    PHASOR_ASSIGN_OR_RETURN(subgraph->inputs, reader.FindSources(message.input(), PlaceholderOp()));
    PHASOR_ASSIGN_OR_RETURN(subgraph->captures, reader.FindSources(message.capture(), CaptureOp()));
    PHASOR_ASSIGN_OR_RETURN(subgraph->outputs, reader.FindAll(message.output()));
    return std::shared_ptr<const Subgraph>(std::move(subgraph));
  }

  absl::StatusOr<std::vector<Endpoint>> FindSources(const Names& names, const OpDef& op) const {
    PHASOR_ASSIGN_OR_RETURN(std::vector<Endpoint> sources, FindAll(names));
    absl::flat_hash_set<Endpoint> seen;
    for (const Endpoint source : sources) {
      if (source.node->op != &op) return Invalid(Quoted(source.name()), " must be a ", op.name);
      if (!seen.insert(source).second) return Invalid(Quoted(source.name()), " is listed twice");
    }
    return sources;
  }

  const schema::Graph& message_;
  const Scope scope_;
  Data& data_;
  absl::flat_hash_map<std::string_view, int> places_;
  std::vector<const Node*> built_;
};

absl::StatusOr<Scope> ReadFileMessage(const schema::File& file, Data data) {
  if (!file.has_graph()) return absl::DataLossError("it is truncated before its graph");
  const schema::Graph& graph = file.graph();
  if (graph.input_size() + graph.capture_size() > 0) {
    return Invalid("only a subgraph lists inputs or captures; a graph's are its Placeholders");
  }
  Scope root = Scope::NewRootScope();
  GraphReader reader(graph, root, data);
  PHASOR_RETURN_IF_ERROR(reader.ReadNodes());
  PHASOR_ASSIGN_OR_RETURN(std::vector<Endpoint> outputs, reader.FindAll(graph.output()));
  root.graph()->DeclareOutputs(outputs.empty() ? root.graph()->outputs() : std::move(outputs));
  return root;
}

}  // namespace

ValueName::ValueName(std::string_view text) : node(text) {
  const size_t colon = text.rfind(':');
  if (colon == text.npos || colon + 1 == text.size() || !absl::ascii_isdigit(text[colon + 1])) {
    return;
  }
  if (int number = 0; absl::SimpleAtoi(text.substr(colon + 1), &number)) {
    node = text.substr(0, colon);
    index = number;
  }
}

absl::StatusOr<Scope> DecodeBinaryGraph(Bytes file) {
  if (file.owner == nullptr) {
    PHASOR_ASSIGN_OR_RETURN(file, CopyBytes(file.view));
  }
  PHASOR_ASSIGN_OR_RETURN(const Contents contents, OpenContainer(file.view));
  google::protobuf::Arena arena;
  schema::File& message = *google::protobuf::Arena::Create<schema::File>(&arena);
  PHASOR_RETURN_IF_ERROR(ParseBinary(contents.message, message));
  return ReadFileMessage(message, {{contents.data, file.owner}});
}

absl::StatusOr<Scope> DecodeTextGraph(std::string_view text) {
  google::protobuf::Arena arena;
  schema::File& message = *google::protobuf::Arena::Create<schema::File>(&arena);
  const absl::Status parsed = ParseText(text, message);
  // First, since a newer file may well hold fields that do not parse.
  if (message.has_version()) PHASOR_RETURN_IF_ERROR(CheckVersion(message.version()));
  PHASOR_RETURN_IF_ERROR(parsed);
  return ReadFileMessage(message, {});
}

}  // namespace phasor::proto
