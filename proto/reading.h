// What the readers of all formats share.

#ifndef PHASOR_PROTO_READING_H_
#define PHASOR_PROTO_READING_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"
#include "phasor/proto/file_io.h"

namespace google::protobuf {
class Message;
class MessageLite;
}  // namespace google::protobuf

namespace phasor::proto {

// A name from a file, in quotes, and harmless to a terminal.
std::string Quoted(std::string_view name);

template <typename... Words>
absl::Status Invalid(const Words&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

// Where the steps towards the value of this name are built, so that their names are not a model's.
Scope StepsScope(const Scope& scope, std::string_view name);

absl::Status ParseBinary(std::string_view bytes, google::protobuf::MessageLite& message);

// Reads a piece at a time, so the file is never in memory beside the message.
absl::Status ParseBinary(const InputFile& file, google::protobuf::MessageLite& message);

// Takes any line endings. An error names its line, and leaves what came before it in `message`.
absl::Status ParseText(std::string_view text, google::protobuf::Message& message);

// A message on the heap, as `parse` fills it. If an allocation fails within the parser, the message
// is not fit to be destroyed, so until then nothing owns it.
template <typename Message>
absl::StatusOr<std::shared_ptr<Message>> NewMessage(
    absl::FunctionRef<absl::Status(Message&)> parse) {
  auto* const message = new Message();
  absl::Status status = parse(*message);
  std::shared_ptr<Message> owner(message);
  if (!status.ok()) return status;
  return owner;
}

// The low `width` bytes of each number, as files list narrow types, halves too, in wider fields.
template <typename List>
std::string LowBytes(const List& numbers, size_t width) {
  std::string bytes;
  bytes.reserve(numbers.size() * width);
  for (const auto& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

// An immutable tensor of a copy of little-endian `bytes`, which must be as many as it needs.
absl::StatusOr<Tensor> TensorOfBytes(DType dtype, DimSpan dims, std::string_view bytes);

// Makes tensors of the bytes of one file or message, and leaves large and aligned ones where they
// are. Once the graph is loaded, those bytes are the tensors' alone: see ReclaimableBytes.
class TensorSource {
 public:
  // Without an owner, all bytes are copied.
  explicit TensorSource(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

  // As TensorOfBytes, for bytes that the owner holds.
  absl::StatusOr<Tensor> TensorOf(DType dtype, DimSpan dims, std::string_view bytes);

 private:
  struct Claim {
    const char* end;
    Tensor tensor;  // the last to be made of these bytes
  };

  void KeepIfShared(const Tensor& tensor, std::string_view bytes);

  std::shared_ptr<const void> owner_;
  std::map<const char*, Claim> claims_;  // by their first bytes; none overlap
};

// Orders nodes so that each follows those that it `needs`, and otherwise keeps their order. An
// error names a node of a cycle.
absl::StatusOr<std::vector<int>> DependencyOrder(const std::vector<std::vector<int>>& needs,
                                                 absl::FunctionRef<std::string(int)> name);

}  // namespace phasor::proto

#endif  // PHASOR_PROTO_READING_H_
