#include "phasor/runtime/session.h"

#include <algorithm>
#include <mutex>
#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/fork_safe_mutex.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/runner.h"

namespace phasor {
namespace {

using Endpoints = absl::InlinedVector<Endpoint, 8>;

absl::StatusOr<Endpoint> Resolve(const Graph& graph, const Port& port) {
  if (port.by_name) return graph.Find(port.name);
  if (!port.output.ok()) {
    PHASOR_RETURN_IF_ERROR(port.output.scope().status());
    return absl::InvalidArgumentError("a feed or a fetch is an invalid Output");
  }
  if (port.output.node()->graph == &graph) return port.output.endpoint();
  return absl::InvalidArgumentError(absl::StrCat("'", absl::Utf8SafeCHexEscape(port.output.name()),
                                                 "' is not of this session's graph"));
}

absl::StatusOr<Endpoints> ResolveFetches(const Graph& graph, const Ports& ports) {
  PHASOR_RETURN_IF_ERROR(graph.status());
  Endpoints endpoints;
  for (const Port& port : ports) {
    PHASOR_ASSIGN_OR_RETURN(endpoints.emplace_back(), Resolve(graph, port));
  }
  return endpoints;
}

bool Matches(const Signature& signature, absl::Span<const Endpoint> fed,
             absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetched) {
  return fed == signature.feeds && fetched == signature.fetches &&
         std::equal(feeds.begin(), feeds.end(), signature.feed_types.begin(),
                    [](const Feed& feed, const TensorType& type) {
                      return feed.value.dims() == type.shape.dims();
                    });
}

}  // namespace

// Keeps one Runner for each run that has been in progress at once, whatever their shapes.
class Session::State {
 public:
  State(const Scope& scope, SessionOptions options)
      : scope(scope), engine(std::make_shared<Engine>(scope, std::move(options))) {}

  std::unique_ptr<Runner> TakeRunner() {
    const std::lock_guard lock(ForkSafeMutex(this));
    if (idle_.empty()) return std::make_unique<Runner>(engine);
    std::unique_ptr<Runner> runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }

  void GiveBack(std::unique_ptr<Runner> runner) {
    const std::lock_guard lock(ForkSafeMutex(this));
    idle_.push_back(std::move(runner));
  }

  const Scope scope;
  const std::shared_ptr<Engine> engine;

 private:
  std::vector<std::unique_ptr<Runner>> idle_;
};

Session::Session(const Scope& scope, SessionOptions options)
    : state_(std::make_shared<State>(scope, std::move(options))) {}

absl::StatusOr<std::vector<Tensor>> Session::Run(absl::Span<const Feed> feeds, const Ports& fetches,
                                                 const RunOptions& options) const try {
  const Graph& graph = state_->engine->graph();
  PHASOR_ASSIGN_OR_RETURN(const Endpoints fetched, ResolveFetches(graph, fetches));
  Endpoints fed;
  for (const Feed& feed : feeds) {
    PHASOR_ASSIGN_OR_RETURN(fed.emplace_back(), Resolve(graph, feed.port));
    PHASOR_RETURN_IF_ERROR(CheckTensor("feed", fed.back(), fed.back().type(), feed.value));
  }

  std::unique_ptr<Runner> runner = state_->TakeRunner();
  if (!Matches(runner->signature(), fed, feeds, fetched)) {
    Signature signature{.feeds = {fed.begin(), fed.end()},
                        .fetches = {fetched.begin(), fetched.end()}};
    for (const Feed& feed : feeds) {
      signature.feed_types.push_back({feed.value.dtype(), feed.value.shape()});
    }
    runner->SetSignature(std::move(signature));
  }
  for (size_t i = 0; i < feeds.size(); ++i) runner->SetInput(i, feeds[i].value);
  std::vector<Tensor> outputs(fetched.size());
  absl::Status status = runner->Run(absl::MakeSpan(outputs), options);
  runner->TrimWorkspace();
  state_->GiveBack(std::move(runner));
  if (!status.ok()) return status;
  return outputs;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory for the run");
}

absl::StatusOr<Callable> Session::Prepare(absl::Span<const FeedShape> feeds,
                                          const Ports& fetches) const try {
  const Graph& graph = state_->engine->graph();
  PHASOR_ASSIGN_OR_RETURN(const Endpoints fetched, ResolveFetches(graph, fetches));
  Signature signature{.fetches = {fetched.begin(), fetched.end()}};
  for (const FeedShape& feed : feeds) {
    PHASOR_ASSIGN_OR_RETURN(const Endpoint endpoint, Resolve(graph, feed.port));
    PHASOR_RETURN_IF_ERROR(CheckDims(feed.dims));
    if (!endpoint.type().shape.Accepts(feed.dims)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the feed '", absl::Utf8SafeCHexEscape(endpoint.name()), "' must have shape ",
          endpoint.type().shape, ", not ", DimsString(feed.dims)));
    }
    signature.feeds.push_back(endpoint);
    signature.feed_types.push_back({endpoint.type().dtype, feed.dims});
  }
  auto runner = std::make_unique<Runner>(state_->engine);
  runner->SetSignature(std::move(signature));
  PHASOR_RETURN_IF_ERROR(runner->Prepare());
  return Callable(std::move(runner));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while planning");
}

absl::StatusOr<Output> Session::Find(const Port& port) const {
  PHASOR_RETURN_IF_ERROR(state_->scope.status());
  PHASOR_ASSIGN_OR_RETURN(const Endpoint endpoint, Resolve(state_->engine->graph(), port));
  return Output(state_->scope, endpoint);
}

}  // namespace phasor
