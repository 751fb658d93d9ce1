// Whole files, read into aligned memory and replaced atomically.

#ifndef PHASOR_PROTO_FILE_IO_H_
#define PHASOR_PROTO_FILE_IO_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace phasor::proto {

// Puts `context` and a colon before the message of an error.
absl::Status Within(std::string_view context, const absl::Status& status);

// Private memory that starts at a multiple of kAlignment. Or bytes with no owner, which are only
// lent for the length of a call.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

absl::StatusOr<Bytes> CopyBytes(std::string_view bytes);

// A file or a pipe that is open for reading.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::string& path);
  InputFile(InputFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}
  ~InputFile();

  int descriptor() const { return descriptor_; }
  std::optional<size_t> size() const { return size_; }  // none for a pipe

  // Up to `count` of the first bytes, which stay unread. A pipe shows none.
  std::string Peek(size_t count) const;

  // Large files are mapped.
  absl::StatusOr<Bytes> ReadAll() const;

 private:
  explicit InputFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  std::optional<size_t> size_;
};

absl::StatusOr<Bytes> ReadFile(const std::string& path);

// New contents for a file, which lie beside it until they are committed, and are otherwise removed.
class StagedFile {
 public:
  // Writes the pieces one after another. A pipe or a device gets them at once.
  static absl::StatusOr<StagedFile> Write(const std::string& path,
                                          absl::Span<const std::string_view> pieces);
  StagedFile(StagedFile&& other) noexcept
      : target_(std::move(other.target_)), temporary_(std::exchange(other.temporary_, {})) {}
  ~StagedFile();

  absl::Status Commit();

 private:
  StagedFile() = default;

  std::string target_;
  std::string temporary_;  // empty if there is nothing to commit
};

// Stages the pieces and commits them.
absl::Status ReplaceFile(const std::string& path, absl::Span<const std::string_view> pieces);

// All of `path` up to its last slash, or "./".
std::string FolderOf(const std::string& path);

// The absolute path without links, "." or "..". The file must exist.
absl::StatusOr<std::string> RealPath(const std::string& path);

}  // namespace phasor::proto

#endif  // PHASOR_PROTO_FILE_IO_H_
