// ONNX's element types and tensors, inline or in external files.

#ifndef PHASOR_PROTO_ONNX_TENSORS_H_
#define PHASOR_PROTO_ONNX_TENSORS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "phasor/graph/tensor.h"
#include "phasor/proto/file_io.h"
#include "phasor/proto/reading.h"

namespace phasor::onnx {

namespace wire {
class Tensor;
}

// Unimplemented, with the type's name, if Phasor has no such type.
absl::StatusOr<DType> ReadDType(int64_t code);

class TensorReader {
 public:
  // `model` owns the messages that will be read. `path` is where its file lies, if anywhere.
  TensorReader(std::shared_ptr<const void> model, std::optional<std::string> path)
      : model_(std::move(model)), path_(std::move(path)) {}

  // Unimplemented if Phasor lacks the type. Any other error means that the model is broken.
  absl::StatusOr<Tensor> Read(const wire::Tensor& message);

 private:
  struct ExternalFile {
    proto::Bytes bytes;
    proto::TensorSource source{bytes.owner};
    size_t copied = 0;
  };

  absl::StatusOr<Tensor> Decode(const wire::Tensor& message);
  absl::StatusOr<Tensor> ReadExternal(const wire::Tensor& message, DType dtype);
  absl::StatusOr<ExternalFile*> Open(const std::string& location);

  proto::TensorSource model_;
  const std::optional<std::string> path_;
  std::unordered_map<std::string, ExternalFile> files_;
  absl::flat_hash_map<const wire::Tensor*, Tensor> read_;  // a function's are read at each call
};

}  // namespace phasor::onnx

#endif  // PHASOR_PROTO_ONNX_TENSORS_H_
