#ifndef PHASOR_GRAPH_GRAPH_H_
#define PHASOR_GRAPH_GRAPH_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "phasor/graph/node.h"

namespace phasor {

// Lowering and teardown recurse once for each level of nested subgraphs.
inline constexpr int kMaxNesting = 64;

// The nodes behind a tree of Scopes. It only grows, and all its methods are thread-safe.
class Graph {
 public:
  Graph() = default;
  // A body. It may use the values of `parent`, which it does not keep alive, while that lives.
  explicit Graph(const std::shared_ptr<Graph>& parent)
      : parent_(parent), depth_(parent->depth_ + 1) {}

  int depth() const { return depth_; }
  std::shared_ptr<const Graph> parent() const { return parent_.lock(); }

  // The first error of this graph or of any body within it.
  absl::Status status() const;
  void UpdateStatus(const absl::Status& status);
  // Gives the error and forgets it, so that an importer can go on past a node that it cannot build.
  absl::Status TakeStatus();

  // Gives the node its id, and a suffix if its name is taken.
  const Node* Add(Node node);

  // `value` as this graph sees it: itself, or a Capture node that stands for a value of a graph
  // around this one. Null if it belongs to neither.
  Endpoint Import(Endpoint value);
  // Each Capture node, with the value of the parent that it stands for.
  std::vector<std::pair<Endpoint, Endpoint>> captures() const;

  // In the order of their ids.
  std::vector<const Node*> nodes() const;
  // By a node's name, or by "name:index".
  absl::StatusOr<Endpoint> Find(std::string_view name) const;

  // The declared outputs, and the results of later nodes that nothing uses.
  std::vector<Endpoint> outputs() const;
  void DeclareOutputs(std::vector<Endpoint> outputs);

 private:
  struct NameUse {
    const Node* node;
    int64_t last_suffix = 0;
  };

  const std::weak_ptr<Graph> parent_;
  const int depth_ = 0;

  absl::Status status_;
  std::deque<Node> nodes_;
  absl::flat_hash_map<std::string_view, NameUse> names_;
  std::vector<std::pair<Endpoint, Endpoint>> captures_;
  absl::flat_hash_map<Endpoint, Endpoint> capture_of_;
  std::vector<Endpoint> declared_outputs_;
  size_t nodes_when_declared_ = 0;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_GRAPH_H_
