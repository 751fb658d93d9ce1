#include "phasor/proto/onnx/tensors.h"

#include <sys/stat.h>

#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/proto/reading.h"

namespace phasor::onnx {
namespace {

using proto::Invalid;
using proto::LowBytes;
using proto::Quoted;

// By ONNX's code. Those that Phasor has go by its own names for them.
constexpr std::string_view kTypeNames[] = {
    "undefined",      "float32",  "uint8",        "int8",           "uint16",
    "int16",          "int32",    "int64",        "string",         "bool",
    "float16",        "float64",  "uint32",       "uint64",         "complex64",
    "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
    "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
    "uint2",          "int2"};

constexpr int kExternalLocation = 1;

std::string ListedBytes(const wire::Tensor& message, DType dtype) {
  const DType part = RealType(dtype);
  const size_t width = SizeOf(part);
  if (part == DType::kFloat64) return LowBytes(message.double_data(), width);
  if (part == DType::kInt64) return LowBytes(message.int64_data(), width);
  if (part == DType::kUInt32 || part == DType::kUInt64) {
    return LowBytes(message.uint64_data(), width);
  }
  return LowBytes(message.int32_data(), width);
}

bool IsInside(const std::string& real_path, const std::string& folder) {
  const absl::StatusOr<std::string> real = proto::RealPath(folder);
  return real.ok() && real_path.starts_with(real->ends_with('/') ? *real : *real + "/");
}

}  // namespace

absl::StatusOr<DType> ReadDType(int64_t code) {
  const bool is_named = code >= 0 && code < std::ssize(kTypeNames);
  const std::string name = is_named ? std::string(kTypeNames[code]) : absl::StrCat(code);
  if (const std::optional<DType> dtype = DTypeFromName(name)) return *dtype;
  return absl::UnimplementedError(absl::StrCat("the type ", name, " is not supported"));
}

absl::StatusOr<Tensor> TensorReader::Read(const wire::Tensor& message) {
  if (const auto found = read_.find(&message); found != read_.end()) return found->second;
  const absl::StatusOr<Tensor> tensor = Decode(message);
  if (tensor.ok()) return read_[&message] = *tensor;
  if (absl::IsUnimplemented(tensor.status())) return tensor.status();
  return proto::Within("the tensor " + Quoted(message.name()), tensor.status());
}

absl::StatusOr<Tensor> TensorReader::Decode(const wire::Tensor& message) {
  PHASOR_ASSIGN_OR_RETURN(const DType dtype, ReadDType(message.data_type()));
  PHASOR_RETURN_IF_ERROR(CheckDims(message.dims()));
  if (message.data_location() == kExternalLocation) return ReadExternal(message, dtype);
  if (!message.raw_data().empty())
    return model_.TensorOf(dtype, message.dims(), message.raw_data());
  if (RealType(dtype) == DType::kFloat32) {  // as older exporters write weights
    const auto& numbers = message.float_data();
    return model_.TensorOf(
        dtype, message.dims(),
        {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)});
  }
  return proto::TensorOfBytes(dtype, message.dims(), ListedBytes(message, dtype));
}

absl::StatusOr<Tensor> TensorReader::ReadExternal(const wire::Tensor& message, DType dtype) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = NumElements(message.dims()) * SizeOf(dtype);
  for (const wire::Entry& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length)) {
      return Invalid("its ", entry.key(), " is not a size: ", Quoted(entry.value()));
    }
  }
  const std::string context = "its external data " + Quoted(location);
  const absl::StatusOr<ExternalFile*> opened = Open(location);
  if (!opened.ok()) return proto::Within(context, opened.status());
  ExternalFile& file = **opened;
  const size_t size = file.bytes.view.size();
  if (offset > size || length > size - offset) {
    return absl::DataLossError(
        absl::StrCat(context, " is truncated: it has only ", size, " bytes"));
  }
  const std::string_view bytes = file.bytes.view.substr(offset, length);
  PHASOR_ASSIGN_OR_RETURN(Tensor tensor, file.source.TensorOf(dtype, message.dims(), bytes));
  // Tensors may share bytes, but a small model must not ask for any number of copies of them.
  constexpr size_t kMostCopies = 16;
  constexpr size_t kAlwaysAllowed = 64 << 20;
  if (tensor.address() != bytes.data()) file.copied += length;
  if (file.copied > kMostCopies * size + kAlwaysAllowed) {
    return Invalid(context, " is shared by too many tensors that are not aligned");
  }
  return tensor;
}

absl::StatusOr<TensorReader::ExternalFile*> TensorReader::Open(const std::string& location) {
  if (!path_) return Invalid("a model in memory has no folder; load it from its path");
  absl::Status outside = absl::PermissionDeniedError("it must lie in the model's folder");
  if (location.starts_with('/') || ("/" + location + "/").find("/../") != location.npos) {
    return outside;
  }
  const std::string folder = proto::FolderOf(*path_);
  PHASOR_ASSIGN_OR_RETURN(const std::string real, proto::RealPath(folder + location));
  if (const auto found = files_.find(real); found != files_.end()) return &found->second;
  // Model caches keep a model and its data side by side, and hand out links to both.
  const std::string real_folder = proto::FolderOf(proto::RealPath(*path_).value_or(*path_));
  if (!IsInside(real, folder) && !IsInside(real, real_folder)) return outside;
  if (struct stat facts{}; stat(real.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    return Invalid("it is not a file");
  }
  PHASOR_ASSIGN_OR_RETURN(proto::Bytes bytes, proto::ReadFile(real));
  return &files_.emplace(real, ExternalFile{std::move(bytes)}).first->second;
}

}  // namespace phasor::onnx
