#include "phasor/tools/cli/output_files.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/graph/status_macros.h"

namespace phasor::cli {
namespace {

namespace fs = std::filesystem;

std::string FileNameFor(std::string_view name) {
  std::string file = absl::StrCat(name, ".npy");
  if (file.size() > NAME_MAX) {
    size_t kept = 200;
    while (kept > 0 && (name[kept] & 0xc0) == 0x80) --kept;  // to the start of a UTF-8 character
    file = absl::StrFormat("%s-%08x.npy", name.substr(0, kept),
                           static_cast<uint32_t>(absl::ComputeCrc32c(name)));
  }
  for (char& character : file) {
    if (character == '/' || character == ':' || absl::ascii_iscntrl(character)) character = '_';
  }
  return file;
}

// Only the file system knows whether it tells "x" from "X", so each name is tried in a new folder
// under the nearest one that exists.
absl::Status CheckFilesDiffer(const std::string& folder, absl::Span<const std::string> names) {
  std::error_code ignored;
  fs::path nearest = fs::absolute(folder, ignored);
  while (nearest.has_relative_path() && !fs::exists(nearest, ignored)) {
    nearest = nearest.parent_path();
  }
  std::string trial = nearest / ".phasor-XXXXXX";
  if (mkdtemp(trial.data()) == nullptr) {
    const int error = errno;
    return absl::ErrnoToStatus(
        error, (fs::is_directory(folder, ignored) ? "cannot write in " : "cannot make ") + folder);
  }
  const absl::Cleanup remover = [&] { fs::remove_all(trial, ignored); };
  const auto path_of = [&](const std::string& name) { return trial + "/" + FileNameFor(name); };
  for (const std::string& name : names) {
    // Any other error will come again when the file is written.
    if (fs::create_directory(path_of(name), ignored) || ignored) continue;
    const auto* first = std::find_if(names.begin(), &name, [&](const std::string& other) {
      return fs::equivalent(path_of(other), path_of(name), ignored);
    });
    return absl::InvalidArgumentError(
        absl::StrFormat("'%s' and '%s' would both be written to %s; --fetch them in separate runs",
                        *first, name, FileNameFor(name)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckIsNoSource(const std::string& path, absl::Span<const std::string> sources) {
  for (const std::string& source : sources) {
    if (std::error_code absent; !fs::equivalent(path, source, absent)) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "writing %s would replace %s, which this command reads; choose another path", path,
        source));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> OutputPaths(const std::string& folder,
                                                     absl::Span<const std::string> names,
                                                     absl::Span<const std::string> sources) {
  PHASOR_RETURN_IF_ERROR(CheckFilesDiffer(folder, names));
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    paths.push_back(fs::path(folder) / FileNameFor(name));
    PHASOR_RETURN_IF_ERROR(CheckIsNoSource(paths.back(), sources));
  }
  return paths;
}

absl::Status MakeFolder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return absl::ErrnoToStatus(error.value(), "cannot make " + folder);
}

}  // namespace phasor::cli
