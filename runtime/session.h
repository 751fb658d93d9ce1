// A Session plans, fuses and runs the graph of a Scope.
//
//   Session session(root);
//   absl::StatusOr<std::vector<Tensor>> out = session.Run({{x, input}}, {y, "filter/gain"});
//
// Only what the fetches need is run. Any value can be fed, which cuts the graph there. The first
// run with some feed shapes makes a plan, and later ones reuse it.

#ifndef PHASOR_RUNTIME_SESSION_H_
#define PHASOR_RUNTIME_SESSION_H_

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"
#include "phasor/runtime/callable.h"
#include "phasor/runtime/session_options.h"

namespace phasor {

// A value of a graph, given by its Output or by its name.
struct Port {
  Port(const Output& output) : output(output) {}
  Port(std::string name) : name(std::move(name)), by_name(true) {}
  Port(std::string_view name) : Port(std::string(name)) {}
  Port(const char* name) : Port(std::string(name)) {}

  Output output;
  std::string name;
  bool by_name = false;
};

struct Ports : absl::InlinedVector<Port, 2> {
  Ports() = default;
  Ports(std::initializer_list<Port> ports) : InlinedVector(ports) {}
  template <typename T>
  Ports(const std::vector<T>& ports) : InlinedVector(ports.begin(), ports.end()) {}
};

// The tensor must have the port's type, and fit its shape as far as that is known.
struct Feed {
  Port port;
  Tensor value;
};

struct FeedShape {
  Port port;
  Dims dims;
};

// Any number of threads may use one Session at once. It sees nodes that are added after it is made.
class Session {
 public:
  explicit Session(const Scope& scope, SessionOptions options = {});

  // Gives a new tensor for each fetch.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Feed> feeds, const Ports& fetches,
                                          const RunOptions& options = {}) const;

  absl::StatusOr<Callable> Prepare(absl::Span<const FeedShape> feeds, const Ports& fetches) const;

  // Fails unless the port is a value of this session's graph.
  absl::StatusOr<Output> Find(const Port& port) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_SESSION_H_
