#include "phasor/bindings/c_api.h"

#include <exception>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"

namespace phasor {
namespace {

using absl::InvalidArgumentError;

// A type crosses the API as the number of its DType.
constexpr bool Is(DType dtype, int number) { return static_cast<int>(dtype) == number; }
static_assert(Is(DType::kBool, PHASOR_BOOL) && Is(DType::kInt8, PHASOR_INT8) &&
              Is(DType::kUInt8, PHASOR_UINT8) && Is(DType::kFloat16, PHASOR_FLOAT16) &&
              Is(DType::kFloat32, PHASOR_FLOAT32) && Is(DType::kComplex128, PHASOR_COMPLEX128));

// A Tensor of a higher rank allocates room for its sizes.
constexpr int kMostRealTimeAxes = 6;

// An array of phasor_tensor, with the names and sizes that it points to.
class Descriptions {
 public:
  Descriptions(std::vector<std::string> names, absl::Span<const TensorType> types)
      : names_(std::move(names)), types_(types.begin(), types.end()) {
    for (size_t i = 0; i < names_.size(); ++i) {
      const TensorShape& shape = types_[i].shape;
      tensors_.push_back({names_[i].c_str(), static_cast<int32_t>(types_[i].dtype), shape.rank(),
                          shape.dims().data(), nullptr});
    }
  }
  Descriptions(const Descriptions&) = delete;
  Descriptions& operator=(const Descriptions&) = delete;

  static Descriptions Of(const OutputList& values) {
    std::vector<std::string> names;
    std::vector<TensorType> types;
    for (const Output& value : values) {
      names.push_back(value.name());
      types.push_back(value.endpoint().type());
    }
    return {std::move(names), types};
  }

  const std::vector<std::string>& names() const { return names_; }
  void set_data(size_t index, void* data) { tensors_[index].data = data; }

  static const phasor_tensor* List(const Descriptions* list, size_t* count) {
    if (count != nullptr) *count = list == nullptr ? 0 : list->tensors_.size();
    return list == nullptr ? nullptr : list->tensors_.data();
  }

 private:
  std::vector<std::string> names_;
  std::vector<TensorType> types_;
  std::vector<phasor_tensor> tensors_;
};

}  // namespace
}  // namespace phasor

struct phasor_error {
  absl::StatusCode code;
  std::string message;
};

struct phasor_graph {
  phasor::Scope scope;
  phasor::Descriptions inputs = phasor::Descriptions::Of(scope.inputs());
  phasor::Descriptions outputs = phasor::Descriptions::Of(scope.outputs());
};

struct phasor_session {
  phasor::Session session;
};

struct phasor_results {
  std::vector<phasor::Tensor> tensors;
  phasor::Descriptions descriptions;
};

struct phasor_stream {
  phasor::Stream stream;
  std::vector<std::string> input_names;
  phasor::Descriptions descriptions;
  // Kept here, so that a step allocates nothing.
  std::vector<phasor::Tensor> inputs = std::vector<phasor::Tensor>(stream.input_types().size());
  std::vector<phasor::Tensor> outputs = std::vector<phasor::Tensor>(stream.output_types().size());
};

namespace phasor {
namespace {

// The message is short enough to need no allocation.
phasor_error* OutOfMemory() {
  static phasor_error error = {absl::StatusCode::kResourceExhausted, "out of memory"};
  return &error;
}

// Phasor throws nothing of its own, but the standard library does when a size cannot be allocated.
template <typename Body>
phasor_error* Guarded(const Body& body) noexcept {
  try {
    const absl::Status status = body();
    return status.ok() ? nullptr : new phasor_error{status.code(), std::string(status.message())};
  } catch (const std::exception&) {
    return OutOfMemory();
  }
}

absl::Status Require(const void* pointer, std::string_view what) {
  return pointer != nullptr ? absl::OkStatus()
                            : InvalidArgumentError(absl::StrCat(what, " is NULL"));
}

// Stores the handle that `make` gives, or NULL.
template <typename Handle, typename Make>
phasor_error* MakeHandle(Handle** handle, const Make& make) noexcept {
  return Guarded([&]() -> absl::Status {
    PHASOR_RETURN_IF_ERROR(Require(handle, "the pointer to the new handle"));
    *handle = nullptr;
    PHASOR_ASSIGN_OR_RETURN(*handle, make());
    return absl::OkStatus();
  });
}

template <typename T>
absl::StatusOr<absl::Span<const T>> Array(const T* items, size_t count, std::string_view what) {
  if (count > 0) PHASOR_RETURN_IF_ERROR(Require(items, what));
  return absl::MakeConstSpan(items, count);
}

// Once its type and its shape are found valid.
absl::StatusOr<DimSpan> DimsOf(const phasor_tensor& tensor) {
  if (tensor.dtype < 0 || tensor.dtype >= kNumDTypes) {
    return InvalidArgumentError(absl::StrCat("a tensor has the unknown dtype ", tensor.dtype));
  }
  if (tensor.rank < 0 || tensor.rank > kMaxRank) {
    return InvalidArgumentError(
        absl::StrCat("a tensor's rank must be from 0 to ", kMaxRank, ", not ", tensor.rank));
  }
  PHASOR_ASSIGN_OR_RETURN(const DimSpan dims, Array(tensor.dims, tensor.rank, "a tensor's dims"));
  PHASOR_RETURN_IF_ERROR(CheckDims(dims));
  return dims;
}

absl::StatusOr<Tensor> Borrow(const phasor_tensor& tensor,
                              Tensor::Storage storage = Tensor::Storage::kReadOnly) {
  PHASOR_ASSIGN_OR_RETURN(const DimSpan dims, DimsOf(tensor));
  return Tensor::Wrap(static_cast<DType>(tensor.dtype), dims, tensor.data, storage);
}

absl::StatusOr<std::vector<std::string>> FetchNames(const char* const* fetches, size_t count) {
  PHASOR_ASSIGN_OR_RETURN(const auto given, Array(fetches, count, "fetches"));
  std::vector<std::string> names;
  for (const char* name : given) {
    PHASOR_RETURN_IF_ERROR(Require(name, "the name of a fetch"));
    names.emplace_back(name);
  }
  return names;
}

absl::StatusOr<std::vector<StreamState>> StatesOf(const phasor_state* states, size_t count) {
  PHASOR_ASSIGN_OR_RETURN(const auto given, Array(states, count, "states"));
  std::vector<StreamState> converted;
  for (const phasor_state& state : given) {
    PHASOR_RETURN_IF_ERROR(Require(state.input, "the input of a state"));
    PHASOR_RETURN_IF_ERROR(Require(state.output, "the output of a state"));
    converted.push_back({state.input, state.output});
    if (state.initial == nullptr) continue;
    PHASOR_ASSIGN_OR_RETURN(converted.back().initial, Borrow(*state.initial));
  }
  return converted;
}

// Names are checked where they are given, as tensors of one type are easily swapped.
absl::Status BorrowAll(const phasor_tensor* tensors, size_t count, std::string_view what,
                       const std::vector<std::string>& names, Tensor::Storage storage,
                       std::vector<Tensor>& borrowed) {
  if (count != names.size()) {
    return InvalidArgumentError(absl::StrCat("the stream was prepared with ", names.size(), " ",
                                             what, ", but is given ", count));
  }
  PHASOR_ASSIGN_OR_RETURN(const auto given, Array(tensors, count, what));
  for (size_t i = 0; i < count; ++i) {
    if (given[i].name != nullptr && names[i] != given[i].name) {
      return InvalidArgumentError(absl::StrCat(
          "the ", what, " have '", absl::Utf8SafeCHexEscape(given[i].name),
          "' where the stream was prepared with '", absl::Utf8SafeCHexEscape(names[i]), "'"));
    }
    PHASOR_ASSIGN_OR_RETURN(borrowed[i], Borrow(given[i], storage));
  }
  return absl::OkStatus();
}

absl::StatusOr<phasor_graph*> NewGraph(const absl::StatusOr<Scope>& scope) {
  if (!scope.ok()) return scope.status();
  return new phasor_graph{*scope};
}

absl::StatusOr<phasor_stream*> NewStream(absl::StatusOr<Stream> stream,
                                         const std::vector<std::string>& inputs,
                                         const std::vector<std::string>& outputs) {
  if (!stream.ok()) return stream.status();
  const std::vector types(stream->output_types().begin(), stream->output_types().end());
  return new phasor_stream{*std::move(stream), inputs, {outputs, types}};
}

}  // namespace

// With C linkage these are the header's functions, whatever the namespace.
extern "C" {

int32_t phasor_error_code(const phasor_error* error) {
  return error == nullptr ? 0 : static_cast<int32_t>(error->code);
}

const char* phasor_error_message(const phasor_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void phasor_error_free(phasor_error* error) {
  if (error != nullptr && error != OutOfMemory()) delete error;
}

int64_t phasor_tensor_bytes(const phasor_tensor* tensor) {
  int64_t bytes = -1;
  phasor_error_free(Guarded([&]() -> absl::Status {
    PHASOR_RETURN_IF_ERROR(Require(tensor, "tensor"));
    PHASOR_ASSIGN_OR_RETURN(const DimSpan dims, DimsOf(*tensor));
    bytes = NumElements(dims) * static_cast<int64_t>(SizeOf(static_cast<DType>(tensor->dtype)));
    return absl::OkStatus();
  }));
  return bytes;
}

phasor_error* phasor_graph_load(const char* path, phasor_graph** graph) {
  return MakeHandle(graph, [&]() -> absl::StatusOr<phasor_graph*> {
    PHASOR_RETURN_IF_ERROR(Require(path, "path"));
    return NewGraph(LoadGraph(path));
  });
}

phasor_error* phasor_graph_load_bytes(const void* bytes, size_t size, phasor_graph** graph) {
  return MakeHandle(graph, [&]() -> absl::StatusOr<phasor_graph*> {
    PHASOR_RETURN_IF_ERROR(Require(bytes, "bytes"));
    return NewGraph(LoadGraphFromMemory({static_cast<const char*>(bytes), size}));
  });
}

const phasor_tensor* phasor_graph_inputs(const phasor_graph* graph, size_t* count) {
  return Descriptions::List(graph == nullptr ? nullptr : &graph->inputs, count);
}

const phasor_tensor* phasor_graph_outputs(const phasor_graph* graph, size_t* count) {
  return Descriptions::List(graph == nullptr ? nullptr : &graph->outputs, count);
}

void phasor_graph_free(phasor_graph* graph) { delete graph; }

phasor_error* phasor_session_new(const phasor_graph* graph, int32_t num_threads, uint32_t flags,
                                 phasor_session** session) {
  return MakeHandle(session, [&]() -> absl::StatusOr<phasor_session*> {
    PHASOR_RETURN_IF_ERROR(Require(graph, "graph"));
    if (num_threads < 0) return InvalidArgumentError("num_threads must not be negative");
    if (flags > (PHASOR_FLUSH_SUBNORMALS | PHASOR_BFLOAT16_PRODUCTS)) {
      return InvalidArgumentError("flags has an unknown bit");
    }
    return new phasor_session{
        Session(graph->scope, {.num_threads = num_threads,
                               .flush_subnormals = (flags & PHASOR_FLUSH_SUBNORMALS) != 0,
                               .bfloat16_products = (flags & PHASOR_BFLOAT16_PRODUCTS) != 0})};
  });
}

void phasor_session_free(phasor_session* session) { delete session; }

phasor_error* phasor_session_run(const phasor_session* session, const phasor_tensor* feeds,
                                 size_t num_feeds, const char* const* fetches, size_t num_fetches,
                                 phasor_results** results) {
  return MakeHandle(results, [&]() -> absl::StatusOr<phasor_results*> {
    PHASOR_RETURN_IF_ERROR(Require(session, "session"));
    PHASOR_ASSIGN_OR_RETURN(const auto given, Array(feeds, num_feeds, "feeds"));
    PHASOR_ASSIGN_OR_RETURN(const auto names, FetchNames(fetches, num_fetches));
    std::vector<Feed> borrowed;
    for (const phasor_tensor& feed : given) {
      PHASOR_RETURN_IF_ERROR(Require(feed.name, "the name of a feed"));
      PHASOR_ASSIGN_OR_RETURN(const Tensor value, Borrow(feed));
      borrowed.push_back({feed.name, value});
    }
    PHASOR_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, session->session.Run(borrowed, names));
    std::vector<TensorType> types;
    types.reserve(tensors.size());
    for (const Tensor& tensor : tensors) types.push_back({tensor.dtype(), tensor.shape()});
    auto* made = new phasor_results{std::move(tensors), {names, types}};
    for (size_t i = 0; i < num_fetches; ++i) {
      made->descriptions.set_data(i, made->tensors[i].mutable_data());
    }
    return made;
  });
}

const phasor_tensor* phasor_results_tensors(const phasor_results* results, size_t* count) {
  return Descriptions::List(results == nullptr ? nullptr : &results->descriptions, count);
}

void phasor_results_free(phasor_results* results) { delete results; }

phasor_error* phasor_session_prepare(const phasor_session* session, const phasor_tensor* feeds,
                                     size_t num_feeds, const char* const* fetches,
                                     size_t num_fetches, const phasor_state* states,
                                     size_t num_states, phasor_stream** stream) {
  return MakeHandle(stream, [&]() -> absl::StatusOr<phasor_stream*> {
    PHASOR_RETURN_IF_ERROR(Require(session, "session"));
    PHASOR_ASSIGN_OR_RETURN(const auto given, Array(feeds, num_feeds, "feeds"));
    PHASOR_ASSIGN_OR_RETURN(const auto outputs, FetchNames(fetches, num_fetches));
    PHASOR_ASSIGN_OR_RETURN(const auto carried, StatesOf(states, num_states));
    std::vector<FeedShape> shapes;
    std::vector<std::string> inputs;
    for (const phasor_tensor& feed : given) {
      PHASOR_RETURN_IF_ERROR(Require(feed.name, "the name of a feed"));
      PHASOR_ASSIGN_OR_RETURN(const DimSpan dims, DimsOf(feed));
      shapes.push_back({feed.name, {dims.begin(), dims.end()}});
      inputs.emplace_back(feed.name);
    }
    return NewStream(Stream::Create(session->session, shapes, outputs, carried), inputs, outputs);
  });
}

const phasor_tensor* phasor_stream_outputs(const phasor_stream* stream, size_t* count) {
  return Descriptions::List(stream == nullptr ? nullptr : &stream->descriptions, count);
}

phasor_error* phasor_stream_step(phasor_stream* stream, const phasor_tensor* inputs,
                                 size_t num_inputs, const phasor_tensor* outputs,
                                 size_t num_outputs) {
  return Guarded([&]() -> absl::Status {
    PHASOR_RETURN_IF_ERROR(Require(stream, "stream"));
    PHASOR_RETURN_IF_ERROR(BorrowAll(inputs, num_inputs, "inputs", stream->input_names,
                                     Tensor::Storage::kReadOnly, stream->inputs));
    PHASOR_RETURN_IF_ERROR(BorrowAll(outputs, num_outputs, "outputs", stream->descriptions.names(),
                                     Tensor::Storage::kMutable, stream->outputs));
    return stream->stream.Step(stream->inputs, absl::MakeSpan(stream->outputs));
  });
}

phasor_error* phasor_stream_real_time(const phasor_stream* stream) {
  return Guarded([&]() -> absl::Status {
    PHASOR_RETURN_IF_ERROR(Require(stream, "stream"));
    for (const auto types : {stream->stream.input_types(), stream->stream.output_types()}) {
      for (const TensorType& type : types) {
        if (type.shape.rank() <= kMostRealTimeAxes) continue;
        return absl::FailedPreconditionError(absl::StrCat(
            "the run is not real-time: a tensor has more than ", kMostRealTimeAxes, " axes"));
      }
    }
    return stream->stream.real_time();
  });
}

void phasor_stream_reset(phasor_stream* stream) {
  if (stream != nullptr) stream->stream.Reset();
}

phasor_error* phasor_stream_new_like(const phasor_stream* model, phasor_stream** stream) {
  return MakeHandle(stream, [&]() -> absl::StatusOr<phasor_stream*> {
    PHASOR_RETURN_IF_ERROR(Require(model, "model"));
    return NewStream(model->stream.NewStream(), model->input_names, model->descriptions.names());
  });
}

void phasor_stream_free(phasor_stream* stream) { delete stream; }

}  // extern "C"
}  // namespace phasor
