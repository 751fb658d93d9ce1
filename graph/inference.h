#ifndef PHASOR_GRAPH_INFERENCE_H_
#define PHASOR_GRAPH_INFERENCE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/node.h"

namespace phasor {

// The types of an op's results. Most ops have one.
struct TensorTypes : std::vector<TensorType> {
  TensorTypes() = default;
  TensorTypes(TensorType type) : vector{std::move(type)} {}
  TensorTypes(std::vector<TensorType> types) : vector(std::move(types)) {}
};

// What a shape rule may know of a node as it is built. A rule must never claim a size that a run
// could contradict. It may leave errors to the lowering, which every run goes through.
class Inference {
 public:
  explicit Inference(const Node& node) : node_(node) {}

  const Node& node() const { return node_; }
  int num_operands() const { return static_cast<int>(node_.inputs.size()); }
  bool has(int operand) const { return operand < num_operands() && node_.inputs[operand]; }

  // Of an operand that was left out, nothing is known.
  const TensorType& type(int operand) const;
  DType dtype(int operand) const { return type(operand).dtype; }
  const TensorShape& shape(int operand) const { return type(operand).shape; }

  // The operand's elements, if it is a literal of integers. Empty if it was left out.
  std::optional<Dims> Ints(int operand) const;

  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attributes.Get<T>(name);
  }

  template <typename... Words>
  TensorType Fail(const Words&... words) {
    status_.Update(absl::InvalidArgumentError(absl::StrCat(words...)));
    return {};
  }
  const absl::Status& status() const { return status_; }

 private:
  const Node& node_;
  absl::Status status_;
};

// The elements of a tensor of integers. Unsigned ones saturate.
Dims IntsOf(const Tensor& tensor);

}  // namespace phasor

#endif  // PHASOR_GRAPH_INFERENCE_H_
