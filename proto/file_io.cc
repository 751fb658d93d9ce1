#include "phasor/proto/file_io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/graph/tensor.h"

namespace phasor::proto {
namespace {

// A mapping faults if someone writes over its file, so it is kept for files whose copy would hurt.
constexpr size_t kSmallestMapped = size_t{256} << 20;

absl::Status Failed(std::string_view action) { return absl::ErrnoToStatus(errno, action); }

absl::StatusOr<std::shared_ptr<std::byte>> Allocate(size_t size) {
  if (std::shared_ptr<std::byte> block = AllocateBytes(size)) return block;
  return absl::ResourceExhaustedError(absl::StrCat("out of memory for a file of ", size, " bytes"));
}

// Stops short only at the end of the file.
absl::StatusOr<size_t> ReadUpTo(int file, char* bytes, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(file, bytes + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return Failed("cannot read it");
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

absl::StatusOr<Bytes> ReadPipe(int file) {
  std::string all;
  std::array<char, 1 << 14> chunk;
  while (all.size() < INT_MAX) {
    PHASOR_ASSIGN_OR_RETURN(const size_t count, ReadUpTo(file, chunk.data(), chunk.size()));
    if (count == 0) return CopyBytes(all);
    all.append(chunk.data(), count);
  }
  return absl::ResourceExhaustedError("it is past the limit of 2 GB for a pipe");
}

absl::Status WriteAll(int file, absl::Span<const std::string_view> pieces) {
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const ssize_t count = write(file, piece.data(), piece.size());
      if (count < 0 && errno != EINTR) return Failed("cannot write it");
      piece.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }
  return absl::OkStatus();
}

// A pipe or a device has no contents to keep, and must not be replaced by a file.
absl::Status WriteInPlace(const std::string& path, absl::Span<const std::string_view> pieces) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return Failed("cannot write it");
  const absl::Cleanup closer = [file] { close(file); };
  return WriteAll(file, pieces);
}

absl::Status CheckPath(const std::string& path) {
  if (path.find('\0') == path.npos) return absl::OkStatus();
  return absl::InvalidArgumentError("the path holds a NUL character");
}

}  // namespace

absl::StatusOr<Bytes> CopyBytes(std::string_view bytes) {
  PHASOR_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> block, Allocate(bytes.size()));
  auto* copy = reinterpret_cast<char*>(block.get());
  std::copy(bytes.begin(), bytes.end(), copy);
  return Bytes{{copy, bytes.size()}, block};
}

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  PHASOR_RETURN_IF_ERROR(CheckPath(path));
  InputFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.descriptor_ < 0) return Failed("cannot open it");
  struct stat facts {};
  if (fstat(file.descriptor_, &facts) != 0) return Failed("cannot read it");
  if (S_ISFIFO(facts.st_mode)) return file;
  if (!S_ISREG(facts.st_mode)) {
    return absl::InvalidArgumentError(S_ISDIR(facts.st_mode) ? "it is a folder, not a file"
                                                             : "it is not a file");
  }
  file.size_ = facts.st_size;
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string InputFile::Peek(size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(descriptor_, bytes.data(), count, 0), 0));
  return bytes;
}

absl::StatusOr<Bytes> InputFile::ReadAll() const {
  if (!size_) return ReadPipe(descriptor_);
  const size_t size = *size_;
  if (size >= kSmallestMapped) {
    // Packed weights may be unpacked to where they were, which never reaches the file.
    void* mapping =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_, 0);
    if (mapping == MAP_FAILED) return Failed("cannot map it");
    return Bytes{{static_cast<const char*>(mapping), size},
                 {mapping, [size](void* start) { munmap(start, size); }}};
  }
  PHASOR_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> block, Allocate(size));
  auto* bytes = reinterpret_cast<char*>(block.get());
  PHASOR_ASSIGN_OR_RETURN(const size_t count, ReadUpTo(descriptor_, bytes, size));
  return Bytes{{bytes, count}, block};
}

absl::Status Within(std::string_view context, const absl::Status& status) {
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

absl::StatusOr<Bytes> ReadFile(const std::string& path) {
  PHASOR_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  return file.ReadAll();
}

absl::StatusOr<StagedFile> StagedFile::Write(const std::string& path,
                                             absl::Span<const std::string_view> pieces) {
  PHASOR_RETURN_IF_ERROR(CheckPath(path));
  StagedFile staged;
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    PHASOR_RETURN_IF_ERROR(WriteInPlace(path, pieces));
    return staged;
  }
  if (exists && access(path.c_str(), W_OK) != 0) return Failed("cannot write it");
  if (!exists && lstat(path.c_str(), &old) == 0)
    return absl::NotFoundError("it is a link to a file that does not exist");
  // A link keeps pointing at its file.
  staged.target_ = RealPath(path).value_or(path);

  static std::atomic<uint64_t> serial = 0;
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  std::string temporary;
  int file = -1;
  do {
    temporary = absl::StrCat(FolderOf(staged.target_), ".phasor-", getpid(), "-", serial++, ".tmp");
    file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (file < 0 && errno == EEXIST);
  if (file < 0) return Failed("cannot create it");
  staged.temporary_ = std::move(temporary);

  if (exists) fchmod(file, mode);  // which the umask has narrowed
  absl::Status status = WriteAll(file, pieces);
  if (status.ok() && fsync(file) != 0) status = Failed("cannot write it");
  if (close(file) != 0) status.Update(Failed("cannot write it"));
  if (!status.ok()) return status;
  return staged;
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status StagedFile::Commit() {
  if (temporary_.empty()) return absl::OkStatus();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) return Failed("cannot replace it");
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status ReplaceFile(const std::string& path, absl::Span<const std::string_view> pieces) {
  PHASOR_ASSIGN_OR_RETURN(StagedFile staged, StagedFile::Write(path, pieces));
  return staged.Commit();
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == path.npos ? "./" : path.substr(0, slash + 1);
}

absl::StatusOr<std::string> RealPath(const std::string& path) {
  PHASOR_RETURN_IF_ERROR(CheckPath(path));
  std::array<char, PATH_MAX> resolved;
  if (realpath(path.c_str(), resolved.data()) == nullptr) return Failed("cannot open it");
  return std::string(resolved.data());
}

}  // namespace phasor::proto
