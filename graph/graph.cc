#include "phasor/graph/graph.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/fork_safe_mutex.h"
#include "phasor/graph/source_ops.h"

namespace phasor {

absl::Status Graph::status() const {
  if (const auto parent = parent_.lock()) return parent->status();
  const std::lock_guard lock(ForkSafeMutex(this));
  return status_;
}

void Graph::UpdateStatus(const absl::Status& status) {
  if (const auto parent = parent_.lock()) return parent->UpdateStatus(status);
  const std::lock_guard lock(ForkSafeMutex(this));
  status_.Update(status);
}

absl::Status Graph::TakeStatus() {
  if (const auto parent = parent_.lock()) return parent->TakeStatus();
  const std::lock_guard lock(ForkSafeMutex(this));
  return std::exchange(status_, absl::OkStatus());
}

const Node* Graph::Add(Node node) {
  const std::lock_guard lock(ForkSafeMutex(this));
  if (const auto taken = names_.find(node.name); taken != names_.end()) {
    do {
      node.name = absl::StrCat(taken->first, "_", ++taken->second.last_suffix);
    } while (names_.contains(node.name));
  }
  node.graph = this;
  node.id = static_cast<int64_t>(nodes_.size());
  const Node& added = nodes_.emplace_back(std::move(node));
  names_.emplace(added.name, NameUse{&added});
  return &added;
}

Endpoint Graph::Import(Endpoint value) {
  if (value.node->graph == this) return value;
  const auto parent = parent_.lock();
  const Endpoint outer = parent ? parent->Import(value) : Endpoint();
  if (!outer) return {};
  {
    const std::lock_guard lock(ForkSafeMutex(this));
    if (const auto found = capture_of_.find(outer); found != capture_of_.end())
      return found->second;
  }
  const TensorType& type = outer.type();
  Node node{.name = absl::StrCat("captured/", outer.name()),
            .op = &CaptureOp(),
            .attributes = {{"dtype", type.dtype}, {"shape", type.shape}},
            .outputs = {type}};
  const Endpoint inner{Add(std::move(node))};
  const std::lock_guard lock(ForkSafeMutex(this));
  capture_of_.emplace(outer, inner);
  captures_.emplace_back(inner, outer);
  return inner;
}

std::vector<std::pair<Endpoint, Endpoint>> Graph::captures() const {
  const std::lock_guard lock(ForkSafeMutex(this));
  return captures_;
}

std::vector<const Node*> Graph::nodes() const {
  const std::lock_guard lock(ForkSafeMutex(this));
  std::vector<const Node*> nodes;
  nodes.reserve(nodes_.size());
  for (const Node& node : nodes_) nodes.push_back(&node);
  return nodes;
}

absl::StatusOr<Endpoint> Graph::Find(std::string_view name) const {
  const std::lock_guard lock(ForkSafeMutex(this));
  // The whole name comes first, since imported names may hold colons.
  auto found = names_.find(name);
  uint32_t index = 0;
  if (const size_t colon = name.rfind(':'); found == names_.end() && colon != name.npos &&
                                            absl::SimpleAtoi(name.substr(colon + 1), &index)) {
    found = names_.find(name.substr(0, colon));
  }
  if (found == names_.end() || index >= found->second.node->outputs.size()) {
    return absl::NotFoundError(
        absl::StrCat("the graph has no value named '", absl::Utf8SafeCHexEscape(name), "'"));
  }
  return Endpoint{found->second.node, static_cast<int>(index)};
}

std::vector<Endpoint> Graph::outputs() const {
  const std::lock_guard lock(ForkSafeMutex(this));
  std::vector<bool> used(nodes_.size());
  for (const Node& node : nodes_) {
    for (const Endpoint input : node.inputs) {
      if (input) used[input.node->id] = true;
    }
    for (const Node* control : node.control_inputs) used[control->id] = true;
  }
  std::vector<Endpoint> outputs = declared_outputs_;
  for (size_t id = nodes_when_declared_; id < nodes_.size(); ++id) {
    if (used[id]) continue;
    for (size_t i = 0; i < nodes_[id].outputs.size(); ++i) {
      outputs.push_back({&nodes_[id], static_cast<int>(i)});
    }
  }
  return outputs;
}

void Graph::DeclareOutputs(std::vector<Endpoint> outputs) {
  const std::lock_guard lock(ForkSafeMutex(this));
  declared_outputs_ = std::move(outputs);
  nodes_when_declared_ = nodes_.size();
}

}  // namespace phasor
