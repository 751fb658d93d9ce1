// Rewrites the generated parts of docs/.
//
//   ./dev bazel run //tools/docs:update

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/file_io.h"
#include "phasor/tools/docs/generated.h"

namespace phasor {
namespace {

absl::Status Update(const std::string& path) {
  PHASOR_ASSIGN_OR_RETURN(const proto::Bytes page, proto::ReadFile(path));
  PHASOR_ASSIGN_OR_RETURN(const std::string fresh, Regenerate(page.view));
  return proto::ReplaceFile(path, {fresh});
}

}  // namespace
}  // namespace phasor

int main() {
  const char* root = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  for (const char* page : phasor::kGeneratedPages) {
    const absl::Status status =
        phasor::Update(absl::StrCat(root != nullptr ? root : ".", "/", page));
    if (status.ok()) continue;
    absl::FPrintF(stderr, "%s: %s\n", page, status.message());
    return 1;
  }
  return 0;
}
