// The frame of a binary file: a checked header, the graph, and the aligned bytes of large tensors.
// graph.proto describes its fields.

#ifndef PHASOR_PROTO_CONTAINER_H_
#define PHASOR_PROTO_CONTAINER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace phasor::proto {

inline constexpr uint32_t kFormatVersion = 1;

absl::Status CheckVersion(uint32_t version);

// Whether `file` starts as a binary file does, or would but for slight damage.
bool LooksLikeContainer(std::string_view file);

struct Contents {
  std::string_view message;  // a File with only its graph
  std::string_view data;     // what the offsets of tensors count from
};

// An error says whether the file is truncated, corrupt or of a newer version.
absl::StatusOr<Contents> OpenContainer(std::string_view file);

class ContainerWriter {
 public:
  // Gives the offset of `bytes`, which must outlive the writer.
  uint64_t AddData(std::string_view bytes);

  // The file, in pieces that live as long as the writer and `message`.
  std::vector<std::string_view> Finish(std::string_view message);

 private:
  std::string header_;
  std::string data_header_;
  std::vector<std::string_view> data_;
  uint64_t data_size_ = 0;
};

}  // namespace phasor::proto

#endif  // PHASOR_PROTO_CONTAINER_H_
