// Saves and loads graphs. LoadGraph also imports ONNX models and TensorFlow frozen graphs.
//
//   absl::Status saved = SaveGraph(root, "model.pb", {y});  // .pbtxt writes the text format
//   absl::StatusOr<Scope> loaded = LoadGraph("model.pb");
//   Session session(*loaded);
//   auto out = session.Run({{"x", input}}, loaded->outputs());

#ifndef PHASOR_PROTO_GRAPH_FILE_H_
#define PHASOR_PROTO_GRAPH_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/scope.h"

namespace phasor {

enum class GraphFormat : uint8_t { kBinary, kText };

// Writes every node of the scope's graph, as text if `path` ends in ".pbtxt" or ".txtpb". With no
// `outputs`, the file's outputs are `scope.outputs()`. The same graph gives the same bytes. Readers
// see the old file or the whole new one, and a failure leaves the old one as it was.
absl::Status SaveGraph(const Scope& scope, const std::string& path,
                       absl::Span<const Output> outputs = {});

absl::StatusOr<std::string> SaveGraphToMemory(const Scope& scope,
                                              GraphFormat format = GraphFormat::kBinary,
                                              absl::Span<const Output> outputs = {});

// Tells the format from the contents. What an importer cannot translate becomes Opaque nodes: see
// ops::ListUnsupported. The weights of a file of 256 MiB or more stay mapped from it, so while the
// graph lives such a file may be replaced or removed, but not written over.
absl::StatusOr<Scope> LoadGraph(const std::string& path);

// `bytes` need not outlive the call. An ONNX model's external data cannot be reached from here.
absl::StatusOr<Scope> LoadGraphFromMemory(std::string_view bytes);

}  // namespace phasor

#endif  // PHASOR_PROTO_GRAPH_FILE_H_
