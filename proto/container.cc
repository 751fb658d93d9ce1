#include "phasor/proto/container.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"

namespace phasor::proto {
namespace {

// The first six fields of File as Protobuf encodes them: each is a tag and a fixed-width number.
struct [[gnu::packed]] Header {
  char magic[9] = {'\x09', '\x89', 'P', 'h', 'a', 's', 'o', 'r', '\x1a'};
  uint8_t version_tag = 0x15;
  uint32_t version = kFormatVersion;
  uint8_t size_tag = 0x19;
  uint64_t size = 0;
  uint8_t graph_end_tag = 0x21;
  uint64_t graph_end = 0;
  uint8_t checksum_tag = 0x2d;
  uint32_t checksum = 0;
  uint8_t header_checksum_tag = 0x35;
  uint32_t header_checksum = 0;
};

constexpr char kDataTag = 0x42;
constexpr size_t kLongestTagAndLength = 11;
constexpr uint64_t kDataAlignment = 64;  // a cache line, and the widest vector

uint64_t AlignUp(uint64_t offset) { return offset + -offset % kDataAlignment; }

uint64_t DataStart(uint64_t graph_end) { return AlignUp(graph_end + kLongestTagAndLength); }

uint32_t HeaderChecksum(const Header& header) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(
      {reinterpret_cast<const char*>(&header), offsetof(Header, header_checksum)}));
}

// The tag and length of the field `data`, and zeros up to DataStart. The length is written wider
// than it need be, since it counts those zeros and so depends on its own width.
std::string DataHeader(uint64_t graph_end, uint64_t file_size) {
  const int width = file_size >> 35 == 0 ? 5 : 10;  // Protobuf reads no length wider than 5
  std::string bytes(DataStart(graph_end) - graph_end, '\0');
  bytes[0] = kDataTag;
  uint64_t length = file_size - graph_end - 1 - width;
  for (int i = 1; i <= width; ++i, length >>= 7) {
    bytes[i] = static_cast<char>((length & 0x7f) | (i < width ? 0x80 : 0));
  }
  return bytes;
}

template <typename... Words>
absl::Status Damaged(const Words&... words) {
  return absl::DataLossError(absl::StrCat(words...));
}

}  // namespace

absl::Status CheckVersion(uint32_t version) {
  if (version == 0) return absl::InvalidArgumentError("there is no format version 0");
  if (version <= kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("it is of format version ", version,
                                                    ", which is newer than this Phasor reads (",
                                                    kFormatVersion, ")"));
}

bool LooksLikeContainer(std::string_view file) {
  const Header header;
  const size_t compared = std::min(file.size(), sizeof(header.magic));
  size_t wrong = 0;
  for (size_t i = 0; i < compared; ++i) wrong += file[i] != header.magic[i];
  return compared > 0 && wrong <= compared / 4;
}

absl::StatusOr<Contents> OpenContainer(std::string_view file) {
  Header header;
  if (file.size() < sizeof(header)) return Damaged("it is truncated within its header");
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.header_checksum != HeaderChecksum(header)) {
    return Damaged("it is corrupt: its header does not match its checksum");
  }
  PHASOR_RETURN_IF_ERROR(CheckVersion(header.version));
  const uint64_t size = header.size;
  const uint64_t graph_end = header.graph_end;
  if (file.size() < size) {
    return Damaged("it is truncated: it has ", file.size(), " of its ", size, " bytes");
  }
  if (file.size() > size) {
    return Damaged("it is corrupt: ", file.size() - size, " bytes follow its end");
  }
  if (graph_end < sizeof(header) || graph_end > size ||
      header.checksum != static_cast<uint32_t>(absl::ComputeCrc32c(file.substr(sizeof(header))))) {
    return Damaged("it is corrupt: its contents do not match their checksum");
  }
  return Contents{file.substr(sizeof(header), graph_end - sizeof(header)),
                  file.substr(std::min(DataStart(graph_end), size))};
}

uint64_t ContainerWriter::AddData(std::string_view bytes) {
  static constexpr char kZeros[kDataAlignment] = {};
  const uint64_t offset = AlignUp(data_size_);
  data_.emplace_back(kZeros, offset - data_size_);
  data_.push_back(bytes);
  data_size_ = offset + bytes.size();
  return offset;
}

std::vector<std::string_view> ContainerWriter::Finish(std::string_view message) {
  Header header;
  header.graph_end = header.size = sizeof(header) + message.size();
  if (!data_.empty()) {
    header.size = DataStart(header.graph_end) + data_size_;
    data_header_ = DataHeader(header.graph_end, header.size);
  }
  std::vector<std::string_view> pieces = {{}, message, data_header_};
  pieces.insert(pieces.end(), data_.begin(), data_.end());

  absl::crc32c_t checksum{0};
  for (const std::string_view piece : pieces) checksum = absl::ExtendCrc32c(checksum, piece);
  header.checksum = static_cast<uint32_t>(checksum);
  header.header_checksum = HeaderChecksum(header);
  pieces[0] = header_.assign(reinterpret_cast<const char*>(&header), sizeof(header));
  return pieces;
}

}  // namespace phasor::proto
