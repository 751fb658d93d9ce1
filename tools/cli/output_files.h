// Where `phasor run` writes its results. A model's names choose files in one folder, and no more.

#ifndef PHASOR_TOOLS_CLI_OUTPUT_FILES_H_
#define PHASOR_TOOLS_CLI_OUTPUT_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace phasor::cli {

// Fails if writing to `path` would replace one of `sources`: the model's file, or an input.
absl::Status CheckIsNoSource(const std::string& path, absl::Span<const std::string> sources);

// FOLDER/NAME.npy for each name, with '_' for each '/', ':' and control character, and a checksum
// in place of the end of a very long name. Fails if two would be one file, or if one would replace
// a file of `sources`. The folder need not exist yet.
absl::StatusOr<std::vector<std::string>> OutputPaths(const std::string& folder,
                                                     absl::Span<const std::string> names,
                                                     absl::Span<const std::string> sources);

// With any folders above it that are missing.
absl::Status MakeFolder(const std::string& folder);

}  // namespace phasor::cli

#endif  // PHASOR_TOOLS_CLI_OUTPUT_FILES_H_
