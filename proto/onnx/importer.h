// Imports ONNX models. docs/importing.md says what becomes of them.

#ifndef PHASOR_PROTO_ONNX_IMPORTER_H_
#define PHASOR_PROTO_ONNX_IMPORTER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/scope.h"
#include "phasor/proto/file_io.h"

namespace phasor::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

// `path` is where the model lies, if anywhere. Its external data is looked for beside it.
absl::StatusOr<Scope> Import(std::string_view bytes, const std::optional<std::string>& path);

// The same, but the weights are in memory only once. `file` is not a pipe.
absl::StatusOr<Scope> Import(const proto::InputFile& file, const std::string& path);

// The ops of the default domain that have a translation, in alphabetical order.
std::vector<std::string_view> SupportedOps();

}  // namespace phasor::onnx

#endif  // PHASOR_PROTO_ONNX_IMPORTER_H_
