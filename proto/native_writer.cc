#include <charconv>
#include <climits>
#include <cmath>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "google/protobuf/text_format.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/graph.pb.h"
#include "phasor/proto/native.h"
#include "phasor/proto/reading.h"

namespace phasor::proto {
namespace {

// Smaller tensors are not worth their alignment, and show up in `protoc --decode`.
constexpr size_t kSmallestOutOfLine = 1024;
// Nobody reads more numbers than this, and their bytes are quicker to print and parse.
constexpr int64_t kLongestSpelledOut = 4096;

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      "the graph is past Protobuf's limit of 2 GB, which only a binary file's tensors may pass");
}

// A node whose own name ends as "a:1" does is written "a:1:0".
std::string NameOf(Endpoint value) {
  if (value && ValueName(value.node->name).index >= 0) {
    return absl::StrCat(value.node->name, ":", value.index);
  }
  return value.name();
}

// 0.1 for 0.1f, and not 0.10000000149011612, where that is read back as the same float.
double Shortest(float value) {
  char text[32];
  double shortest = value;
  std::from_chars(text, std::to_chars(text, std::end(text), value).ptr, shortest);
  return static_cast<float>(shortest) == value ? shortest : value;
}

// Lists the elements as numbers, unless that would lose a bit.
bool SpellOut(const Tensor& tensor, schema::Tensor& message) {
  const DType part = RealType(tensor.dtype());
  for (size_t at = 0; at < tensor.byte_size(); at += SizeOf(part)) {
    const long double value = ReadElement(part, tensor.data() + at).real();
    if (std::isnan(value) || (!IsFloat(part) && value > INT64_MAX)) {
      message.clear_ints();
      message.clear_floats();
      return false;
    }
    if (!IsFloat(part)) {
      message.add_ints(static_cast<int64_t>(value));
    } else {
      message.add_floats(part == DType::kFloat32 ? Shortest(static_cast<float>(value))
                                                 : static_cast<double>(value));
    }
  }
  return true;
}

class Writer {
 public:
  explicit Writer(ContainerWriter* container) : container_(container) {}

  void WriteGraph(const Graph& graph, absl::Span<const Endpoint> outputs, schema::Graph& message) {
    for (const Node* node : graph.nodes()) WriteNode(*node, *message.add_node());
    for (const Endpoint output : outputs) message.add_output(NameOf(output));
  }

  const absl::Status& status() const { return status_; }

 private:
  void WriteNode(const Node& node, schema::Node& message) {
    message.set_name(node.name);
    message.set_op(node.op->name);
    for (const Endpoint input : node.inputs) message.add_input(NameOf(input));
    for (const Node* control : node.control_inputs) message.add_after(NameOf({control}));
    for (const auto& [name, value] : node.attributes) {
      // Tensors and subgraphs have no default that could be written.
      const auto* tensor = std::get_if<Tensor>(&value);
      const auto* subgraph = std::get_if<std::shared_ptr<const Subgraph>>(&value);
      if ((tensor != nullptr && !tensor->ok()) || (subgraph != nullptr && !*subgraph)) continue;
      schema::Attribute& attribute = *message.add_attr();
      attribute.set_name(name);
      WriteValue(value, attribute);
    }
  }

  void WriteValue(const AttrValue& any, schema::Attribute& out) {
    std::visit(
        absl::Overload{
            [&](bool value) { out.set_bool_(value); }, [&](int64_t value) { out.set_int_(value); },
            [&](double value) { out.set_float_(value); },
            [&](const std::string& value) { out.set_string(value); },
            [&](DType value) { out.set_dtype(DTypeName(value)); },
            [&](const TensorShape& value) {
              out.mutable_shape()->mutable_dims()->Add(value.dims().begin(), value.dims().end());
              if (!value.has_rank()) out.mutable_shape()->set_unknown_rank(true);
            },
            [&](const Tensor& value) { WriteTensor(value, *out.mutable_tensor()); },
            [&](const std::vector<int64_t>& list) {
              out.mutable_ints()->Add(list.begin(), list.end());
            },
            [&](const std::vector<double>& list) {
              out.mutable_floats()->Add(list.begin(), list.end());
            },
            [&](const std::vector<DType>& list) {
              for (const DType dtype : list) out.add_dtypes(DTypeName(dtype));
            },
            [&](const std::shared_ptr<const Subgraph>& value) {
              WriteSubgraph(*value, *out.mutable_graph());
            }},
        any);
  }

  void WriteTensor(const Tensor& tensor, schema::Tensor& message) {
    message.set_dtype(DTypeName(tensor.dtype()));
    message.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
    if (container_ != nullptr && bytes.size() >= kSmallestOutOfLine) {
      return message.set_offset(container_->AddData(bytes));
    }
    inline_bytes_ += bytes.size();
    if (inline_bytes_ > INT_MAX) {
      status_.Update(TooLarge());
    } else if (container_ != nullptr || tensor.num_elements() > kLongestSpelledOut ||
               !SpellOut(tensor, message)) {
      message.set_data(bytes);
    }
  }

  void WriteSubgraph(const Subgraph& subgraph, schema::Graph& message) {
    if (depth_ == kMaxNesting) {
      return status_.Update(
          Invalid("subgraphs are nested past the limit of ", kMaxNesting, " levels"));
    }
    ++depth_;
    WriteGraph(*subgraph.graph, subgraph.outputs, message);
    --depth_;
    for (const Endpoint input : subgraph.inputs) message.add_input(NameOf(input));
    for (const Endpoint capture : subgraph.captures) message.add_capture(NameOf(capture));
  }

  ContainerWriter* const container_;
  absl::Status status_;
  size_t inline_bytes_ = 0;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<std::string> EncodeGraph(const Scope& scope, absl::Span<const Output> outputs,
                                        ContainerWriter* container) {
  PHASOR_RETURN_IF_ERROR(scope.status());
  if (scope.graph()->depth() > 0) return Invalid("a body cannot be saved without its graph");
  std::vector<Endpoint> endpoints;
  for (const Output& output : outputs) {
    if (!output.ok() || output.node()->graph != scope.graph().get()) {
      return Invalid("the output ", Quoted(output.name()), " is not a value of this graph");
    }
    endpoints.push_back(output.endpoint());
  }
  if (outputs.empty()) endpoints = scope.graph()->outputs();

  google::protobuf::Arena arena;
  schema::File& file = *google::protobuf::Arena::Create<schema::File>(&arena);
  Writer writer(container);
  writer.WriteGraph(*scope.graph(), endpoints, *file.mutable_graph());
  PHASOR_RETURN_IF_ERROR(writer.status());
  if (file.ByteSizeLong() > INT_MAX) return TooLarge();
  if (container != nullptr) return file.SerializeAsString();

  file.set_version(kFormatVersion);
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  if (!printer.PrintToString(file, &text) || text.size() > INT_MAX) return TooLarge();
  return text;
}

}  // namespace phasor::proto
