// The parts of docs/ that are written from the op table and the importers' tables. Each lies
// between a line "<!-- generated: NAME -->" and a line "<!-- end -->".

#ifndef PHASOR_TOOLS_DOCS_GENERATED_H_
#define PHASOR_TOOLS_DOCS_GENERATED_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace phasor {

inline constexpr const char* kGeneratedPages[] = {"docs/importing.md", "docs/ops.md"};

// The page with each such part written anew. It must have one.
absl::StatusOr<std::string> Regenerate(std::string_view page);

}  // namespace phasor

#endif  // PHASOR_TOOLS_DOCS_GENERATED_H_
