#ifndef PHASOR_GRAPH_NODE_H_
#define PHASOR_GRAPH_NODE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "phasor/graph/attributes.h"
#include "phasor/graph/dtype.h"
#include "phasor/graph/op_def.h"
#include "phasor/graph/tensor.h"
#include "phasor/graph/tensor_shape.h"

namespace phasor {

class Graph;
struct Node;

// A place in the user's source. As a default argument, `Here()` is the place of the call.
struct Location {
  static constexpr Location Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file = nullptr;  // null for a node that came from a saved graph
  int line = 0;
};

// What is known of a value before the graph runs.
struct TensorType {
  DType dtype = DType::kFloat32;
  TensorShape shape = TensorShape::Unknown();
};

// One result of a node. With no node, an optional operand that was left out.
struct Endpoint {
  const Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  const TensorType& type() const;
  // The node's name, followed by ":1" and so on for any result but the first.
  std::string name() const;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Endpoint& endpoint) {
    return Hash::combine(std::move(hash), endpoint.node, endpoint.index);
  }
};

// One use of an op. A graph hands out only const nodes, so any thread may read them.
struct Node {
  const Graph* graph = nullptr;
  int64_t id = 0;  // its place in the graph, after all of its inputs
  std::string name;
  const OpDef* op = nullptr;
  std::vector<Endpoint> inputs;
  std::vector<const Node*> control_inputs;
  Attributes attributes;
  std::vector<TensorType> outputs;
  // The value of its only output, if literals and static shapes decide it and nothing is fed.
  std::unique_ptr<const Tensor> literal;
  Location location;
};

inline const TensorType& Endpoint::type() const { return node->outputs[index]; }

// Such as "Add 'sum' of float32[2], float32[3] at main.cc:12". `operands` describes its inputs.
std::string DescribeNode(const Node& node, std::string_view operands = "");

// The body of an If or a Loop. The node that holds it passes a value for each input, and then one
// for each capture: a value that the body takes from the graph around it.
struct Subgraph {
  std::shared_ptr<const Graph> graph;
  std::vector<Endpoint> inputs;
  std::vector<Endpoint> captures;
  std::vector<Endpoint> outputs;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_NODE_H_
