#include "phasor/tools/cli/request.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "phasor/graph/status_macros.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::cli {
namespace {

absl::Status NoSuchValue(std::string_view name, std::string_view kind, const OutputList& choices) {
  constexpr size_t kMostListed = 50;
  return absl::NotFoundError(absl::StrFormat(
      "the model has nothing named '%s'; its %s are %s%s", name, kind,
      choices.empty() ? "none"
                      : absl::StrJoin(absl::MakeSpan(choices).subspan(0, kMostListed), ", "),
      choices.size() > kMostListed ? " and more, which `phasor show` lists" : ""));
}

absl::StatusOr<Tensor> ReadInput(const Output& input, const std::string& path) {
  PHASOR_ASSIGN_OR_RETURN(Tensor value, ReadNpy(path));
  // NumPy has no bfloat16, so float32 stands for it.
  const DType expected = input.dtype() == DType::kBFloat16 ? DType::kFloat32 : input.dtype();
  if (value.dtype() != expected || !input.shape().Accepts(value.dims())) {
    std::string message =
        absl::StrCat("input '", input.name(), "' expects ", expected, input.shape(), ", but ", path,
                     " holds ", value.dtype(), value.shape());
    if (value.dtype() != expected)
      absl::StrAppend(&message, "; save it with .astype(np.", expected, ")");
    return absl::InvalidArgumentError(message);
  }
  if (expected == input.dtype()) return value;
  PHASOR_ASSIGN_OR_RETURN(Tensor rounded, Tensor::Allocate(input.dtype(), value.dims()));
  for (int64_t i = 0; i < value.num_elements(); ++i) {
    WriteElement(input.dtype(), value.at(i), &rounded.mutable_values<BFloat16>()[i]);
  }
  return rounded;
}

// Both the name and the path may hold '=', so the model says where the name ends.
absl::Status AddFeed(const Scope& model, const std::string& name_and_path, Request& request) {
  const size_t first = name_and_path.find('=');
  for (size_t end = first; end != std::string::npos; end = name_and_path.find('=', end + 1)) {
    const absl::StatusOr<Output> input = model.Find(name_and_path.substr(0, end));
    if (!input.ok()) continue;
    request.files.push_back(name_and_path.substr(end + 1));
    PHASOR_ASSIGN_OR_RETURN(const Tensor value, ReadInput(*input, request.files.back()));
    request.feeds.push_back({*input, value});
    return absl::OkStatus();
  }
  return NoSuchValue(name_and_path.substr(0, first), "inputs", model.inputs());
}

}  // namespace

absl::StatusOr<Request> Request::Make(const Scope& model, const Arguments& arguments) {
  Request request{.files = {arguments.paths[0]}};
  for (const std::string& input : arguments.inputs) {
    PHASOR_RETURN_IF_ERROR(AddFeed(model, input, request));
  }
  // A name alone is not enough: "a:1" may be a node, and also the second result of "a".
  absl::flat_hash_set<std::pair<Endpoint, std::string>> seen;
  const auto fetch = [&](const Output& value, const std::string& name) {
    if (!seen.emplace(value.endpoint(), name).second) return;
    request.fetches.push_back(value);
    request.fetch_names.push_back(name);
  };
  for (const std::string& name : arguments.fetches) {
    const absl::StatusOr<Output> value = model.Find(name);
    if (!value.ok()) return NoSuchValue(name, "outputs", model.outputs());
    fetch(*value, name);
  }
  if (arguments.fetches.empty()) {
    for (const Output& output : model.outputs()) fetch(output, output.name());
  }
  return request;
}

std::vector<FeedShape> Request::shapes() const {
  std::vector<FeedShape> shapes;
  for (const Feed& feed : feeds) shapes.push_back({feed.port, feed.value.dims()});
  return shapes;
}

std::vector<Tensor> Request::inputs() const {
  std::vector<Tensor> inputs;
  for (const Feed& feed : feeds) inputs.push_back(feed.value);
  return inputs;
}

}  // namespace phasor::cli
