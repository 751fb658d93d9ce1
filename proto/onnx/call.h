// One ONNX node, as its translation sees it.
//
//   Results Elu(Call& n) { return n.Last("Elu", {n.in(0)}, {{"alpha", n.Float("alpha", 1)}}); }
//
// A Call notes which inputs and attributes were read, and the importer refuses a node that has
// others. Errors go to the scope and all answers after one are harmless, so translations need no
// checks between steps. They must work whether or not shapes, or even ranks, are known.

#ifndef PHASOR_PROTO_ONNX_CALL_H_
#define PHASOR_PROTO_ONNX_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "phasor/graph/add_node.h"

namespace phasor::onnx {

namespace wire {
class Attribute;
class Graph;
class Node;
class Tensor;
}  // namespace wire

using IntList = std::vector<int64_t>;

// A value for each of a node's outputs. Those that it does not want may be invalid or left off.
struct Results : OutputList {
  Results(Output only) : OutputList{std::move(only)} {}
  Results(std::initializer_list<Output> all) : OutputList(all) {}
  Results(OutputList all) : OutputList(std::move(all)) {}
};

class Call {
 public:
  // What the graph around the node provides.
  class Context {
   public:
    virtual ~Context() = default;
    virtual int64_t opset() const = 0;
    virtual absl::StatusOr<Tensor> ReadTensor(const wire::Tensor& tensor) = 0;
    virtual OutputList ImportBody(const wire::Graph& graph, const Scope& body,
                                  const OutputList& inputs) = 0;
  };

  struct Setting {
    std::string_view name;
    const wire::Attribute* value;
    bool was_read = false;
  };

  // An invalid input is one that was left out. `scope` names the first output.
  Call(Context& context, const wire::Node& node, const Scope& scope, OutputList inputs,
       std::vector<Setting> settings);

  int64_t opset() const { return context_.opset(); }
  // For the nodes on the way to a result.
  Site site() const { return {steps_, Location()}; }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  bool has(int input) const { return input < num_inputs() && inputs_[input].ok(); }
  Output in(int input);
  Input optional(int input);
  OutputList inputs(int first = 0);
  int num_outputs() const;
  bool wants(int output) const;

  // Attributes. With no default, a missing one is an error.
  bool has(std::string_view name) const;
  int64_t Int(std::string_view name, std::optional<int64_t> standard = std::nullopt);
  bool Flag(std::string_view name, bool standard = false) { return Int(name, standard) != 0; }
  double Float(std::string_view name, double standard);
  std::string String(std::string_view name, std::string_view standard);
  // The second of the pair whose first is the attribute. The first pair is the default.
  using Choices = absl::Span<const std::pair<std::string_view, std::string_view>>;
  std::string Choice(std::string_view name, Choices choices);
  // 0, which is no type, stands for the default too.
  DType Type(std::string_view name, std::optional<DType> standard = std::nullopt);
  Tensor TensorValue(std::string_view name);
  // A missing list is empty.
  IntList Ints(std::string_view name);
  std::vector<double> Floats(std::string_view name);
  std::vector<std::string> Strings(std::string_view name);
  // Builds a graph attribute in `body`, and gives its outputs.
  OutputList Body(std::string_view name, const Scope& body, const OutputList& inputs);
  // For an attribute that cannot change the result.
  void Accept(std::string_view name);

  // Builds one of Phasor's ops by name.
  Output Op(std::string_view op, absl::Span<const Input> inputs, const Attributes& attributes = {});
  // The same for the last step, which takes the name of the output. Gives all of its results.
  Results Last(std::string_view op, absl::Span<const Input> inputs,
               const Attributes& attributes = {});

  template <typename... Words>
  Output Refuse(const Words&... words) {
    return AddProblem(absl::StrCat(words...));
  }
  // The refusals, and whatever was left unread.
  std::vector<std::string> Problems() const;

 private:
  Output AddProblem(std::string problem);
  // Null if it is missing, or is not of the `type` that `description` names.
  const wire::Attribute* Find(std::string_view name, int type, std::string_view description);

  Context& context_;
  const wire::Node& node_;
  const Scope scope_;
  const Scope steps_;
  const OutputList inputs_;
  std::vector<bool> input_was_read_;
  std::vector<Setting> settings_;
  std::vector<std::string> problems_;
};

}  // namespace phasor::onnx

#endif  // PHASOR_PROTO_ONNX_CALL_H_
