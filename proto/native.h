// Phasor's own format: graphs to and from the messages of graph.proto.

#ifndef PHASOR_PROTO_NATIVE_H_
#define PHASOR_PROTO_NATIVE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/scope.h"
#include "phasor/proto/container.h"
#include "phasor/proto/file_io.h"

namespace phasor::proto {

// The File message, in binary with its large tensors in `container`, or as text if that is null.
absl::StatusOr<std::string> EncodeGraph(const Scope& scope, absl::Span<const Output> outputs,
                                        ContainerWriter* container);

absl::StatusOr<Scope> DecodeBinaryGraph(Bytes file);
absl::StatusOr<Scope> DecodeTextGraph(std::string_view text);

// Splits "node:1" into its parts. Without such an ending, the index is -1.
struct ValueName {
  explicit ValueName(std::string_view text);

  std::string_view node;
  int index = -1;
};

}  // namespace phasor::proto

#endif  // PHASOR_PROTO_NATIVE_H_
