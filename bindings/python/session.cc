// Sessions and streams.

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "nanobind/stl/optional.h"
#include "phasor/bindings/python/convert.h"
#include "phasor/bindings/python/gil.h"
#include "phasor/bindings/python/module.h"

namespace phasor::python {
namespace {

using nb::literals::operator""_a;

// Most runs have so few feeds, and then need no allocation for them.
constexpr size_t kFewFeeds = 4;
// About 30 years, which a clock that counts nanoseconds can still add.
constexpr double kLongestTimeoutSeconds = 1e9;

// Only a number or a list needs the port's type, which takes a search to find.
Borrowed BorrowFeed(const Session& session, const Port& port, nb::handle value) {
  return IsLiteral(value) ? BorrowAs(value, ValueOf(session.Find(port)).dtype()) : Borrow(value);
}

Ports ToPorts(nb::handle fetches) {
  if (nb::isinstance<nb::str>(fetches) || nb::isinstance<Output>(fetches)) {
    throw nb::type_error("fetches must be a list, even of one");
  }
  Ports ports;
  for (const nb::handle fetch : fetches) ports.push_back(ToPort(fetch));
  return ports;
}

nb::list ToArrays(std::vector<Tensor> tensors) {
  nb::list arrays;
  for (Tensor& tensor : tensors) arrays.append(ToArray(std::move(tensor)));
  return arrays;
}

nb::list Run(const Session& session, const nb::dict& values, nb::handle fetches,
             std::optional<double> timeout) {
  absl::InlinedVector<Feed, kFewFeeds> feeds;
  absl::InlinedVector<nb::object, kFewFeeds> held;
  for (const auto [key, value] : values) {
    Port port = ToPort(key);
    Borrowed borrowed = BorrowFeed(session, port, value);
    held.push_back(std::move(borrowed.array));
    feeds.push_back({std::move(port), std::move(borrowed.tensor)});
  }
  const Ports ports = ToPorts(fetches);
  RunOptions options;
  if (timeout) {
    if (!(*timeout >= 0)) throw nb::value_error("timeout must be a number of seconds, 0 or more");
    const std::chrono::duration<double> seconds(std::min(*timeout, kLongestTimeoutSeconds));
    options.deadline = std::chrono::steady_clock::now() +
                       std::chrono::duration_cast<std::chrono::nanoseconds>(seconds);
  }
  return ToArrays(ValueOf(WithoutGil([&] { return session.Run(feeds, ports, options); })));
}

// With the GIL released, it takes a lock to keep a stream to one thread at a time.
class SharedStream {
 public:
  SharedStream(Session session, Ports feeds, Stream stream)
      : session_(std::move(session)), feeds_(std::move(feeds)), stream_(std::move(stream)) {}

  static SharedStream* Create(const Session& session, const nb::dict& shapes, nb::handle fetches,
                              const nb::dict& carried, const nb::dict& initial) {
    Ports ports;
    std::vector<FeedShape> feeds;
    for (const auto [key, shape] : shapes) {
      if (shape.is_none()) throw nb::type_error("a stream needs the shape of each feed");
      feeds.push_back({ports.emplace_back(ToPort(key)), ToShape(shape).dims()});
    }
    std::vector<StreamState> states;
    for (const auto [input, output] : carried) states.push_back({ToPort(input), ToPort(output)});
    for (const auto [key, value] : initial) {
      const Output input = ValueOf(session.Find(ToPort(key)));
      const auto state = std::find_if(states.begin(), states.end(), [&](const StreamState& state) {
        return ValueOf(session.Find(state.input)) == input;
      });
      if (state == states.end()) {
        throw nb::value_error(absl::StrCat("'", input.name(), "' is not a state").c_str());
      }
      state->initial = BorrowFeed(session, input, value).tensor.Snapshot();
    }
    const Ports fetched = ToPorts(fetches);
    return new SharedStream(
        session, ports,
        ValueOf(WithoutGil([&] { return Stream::Create(session, feeds, fetched, states); })));
  }

  SharedStream* NewStream() {
    return new SharedStream(session_, feeds_, ValueOf(Locked([&] { return stream_.NewStream(); })));
  }

  nb::list Step(const nb::args& values) {
    if (values.size() != feeds_.size()) {
      throw nb::type_error(
          absl::StrCat("a step takes ", feeds_.size(), " inputs, not ", values.size()).c_str());
    }
    absl::InlinedVector<Tensor, kFewFeeds> inputs;
    absl::InlinedVector<nb::object, kFewFeeds> held;
    for (const nb::handle value : values) {
      Borrowed borrowed = BorrowFeed(session_, feeds_[inputs.size()], value);
      held.push_back(std::move(borrowed.array));
      inputs.push_back(std::move(borrowed.tensor));
    }
    return ToArrays(ValueOf(Locked([&] { return stream_.Step(inputs); })));
  }

  void Reset() {
    Locked([&] { stream_.Reset(); });
  }

  nb::list States() {
    std::vector<Tensor> copies;
    Locked([&] {
      for (const Tensor& state : stream_.states()) copies.push_back(state.Clone());
    });
    return ToArrays(std::move(copies));
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work> Locked(const Work& work) {
    const ReleasedGil released;
    const std::lock_guard lock(mutex_);
    return work();
  }

  const Session session_;
  const Ports feeds_;
  std::mutex mutex_;
  Stream stream_;
};

}  // namespace

void DefineSession(nb::module_& module) {
  nb::class_<SharedStream>(module, "Stream", "A prepared run that carries states between steps.")
      .def("step", &SharedStream::Step)
      .def("reset", &SharedStream::Reset)
      .def("new_stream", &SharedStream::NewStream)
      .def("states", &SharedStream::States);

  nb::class_<Session>(module, "Session", "Plans and runs a graph, for any number of threads.")
      .def(
          "__init__",
          [](Session* self, const Scope& scope, int threads, bool flush_subnormals,
             bool bfloat16_products, bool reference) {
            if (threads < 0) throw nb::value_error("threads must not be negative");
            new (self) Session(scope, {.num_threads = threads,
                                       .reference = reference,
                                       .flush_subnormals = flush_subnormals,
                                       .bfloat16_products = bfloat16_products});
          },
          "scope"_a, "threads"_a = 0, nb::kw_only(), "flush_subnormals"_a = false,
          "bfloat16_products"_a = false, "reference"_a = false)
      .def("run", Run, "feeds"_a, "fetches"_a, nb::kw_only(), "timeout"_a = nb::none())
      .def("stream", SharedStream::Create, "shapes"_a, "fetches"_a, "states"_a = nb::dict(),
           "initial"_a = nb::dict());
}

}  // namespace phasor::python
