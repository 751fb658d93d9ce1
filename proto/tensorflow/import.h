// TensorFlow's frozen graphs. docs/importing.md says what becomes of them.

#ifndef PHASOR_PROTO_TENSORFLOW_IMPORT_H_
#define PHASOR_PROTO_TENSORFLOW_IMPORT_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/scope.h"
#include "phasor/proto/file_io.h"

namespace phasor::proto::tensorflow {

absl::StatusOr<Scope> ImportBinary(std::string_view bytes);
absl::StatusOr<Scope> ImportBinary(const InputFile& file);
absl::StatusOr<Scope> ImportText(std::string_view text);

// The names of the ops that are translated, in alphabetical order.
std::vector<std::string_view> SupportedOps();

}  // namespace phasor::proto::tensorflow

#endif  // PHASOR_PROTO_TENSORFLOW_IMPORT_H_
