#include "phasor/tools/npy/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/file_io.h"

namespace phasor {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's code for each DType, less the byte order. It has none for bfloat16.
constexpr std::string_view kTypeCodes[kNumDTypes] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                                     "u8", "f2", "",   "f4", "f8", "c8", "c16"};

struct Header {
  DType dtype = DType::kFloat32;
  bool long_double = false;  // the file holds these, and `dtype` doubles
  bool big_endian = false;
  bool fortran_order = false;
  Dims dims;

  // A complex element has two parts, and any other one.
  int64_t num_parts() const { return NumElements(dims) * (IsComplex(dtype) ? 2 : 1); }
  int64_t part_bytes() const { return long_double ? sizeof(long double) : SizeOf(RealType(dtype)); }
};

// Removes the next `size` bytes from `file`, and returns them.
absl::StatusOr<std::string_view> Take(std::string_view& file, size_t size, std::string_view what) {
  if (file.size() < size) {
    return absl::DataLossError(absl::StrCat("it is truncated: its ", what, " needs ", size,
                                            " bytes, and ", file.size(), " are there"));
  }
  return std::exchange(file, file.substr(size)).substr(0, size);
}

absl::Status Corrupt(std::string_view key) {
  return absl::DataLossError(absl::StrCat("the header is corrupt: it has no valid '", key, "'"));
}

// The text of the header, a Python dict, from the value of `key` on. Empty if there is none.
std::string_view ValueOf(std::string_view dict, std::string_view key) {
  const size_t found = dict.find(absl::StrCat("'", key, "'"));
  if (found == std::string_view::npos) return {};
  dict = absl::StripLeadingAsciiWhitespace(dict.substr(found + key.size() + 2));
  return absl::ConsumePrefix(&dict, ":") ? absl::StripLeadingAsciiWhitespace(dict) : "";
}

std::optional<std::string_view> Between(char open, std::string_view text, char close) {
  const size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) return std::nullopt;
  return text.substr(1, end - 1);
}

absl::Status ParseType(std::string_view value, Header& header) {
  if (value.starts_with('[')) {
    return absl::InvalidArgumentError("it holds a structured array; save one numeric field of it");
  }
  const std::string_view descr = Between('\'', value, '\'').value_or("");
  if (descr.size() < 2 || descr.find_first_of("<>|=") != 0) return Corrupt("descr");
  header.big_endian = descr[0] == '>';
  std::string_view code = descr.substr(1);
  header.long_double = code == "f16" || code == "c32";
  if (header.long_double) code = code == "f16" ? "f8" : "c16";
  const auto* found = std::find(std::begin(kTypeCodes), std::end(kTypeCodes), code);
  if (found == std::end(kTypeCodes)) {
    return absl::InvalidArgumentError(
        absl::StrCat("its dtype '", absl::CHexEscape(descr), "' is not numeric"));
  }
  header.dtype = static_cast<DType>(found - kTypeCodes);
  return absl::OkStatus();
}

absl::StatusOr<Dims> ParseShape(std::string_view value) {
  const std::optional<std::string_view> sizes = Between('(', value, ')');
  if (!sizes) return Corrupt("shape");
  Dims dims;
  for (const std::string_view size : absl::StrSplit(*sizes, ',', absl::SkipWhitespace())) {
    // Python 2 wrote sizes as "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &dims.emplace_back())) {
      return Corrupt("shape");
    }
  }
  PHASOR_RETURN_IF_ERROR(CheckDims(dims));
  return dims;
}

absl::StatusOr<Header> TakeHeader(std::string_view& file) {
  if (file.starts_with("PK")) {
    return absl::InvalidArgumentError("it is an .npz archive; unzip it and pass one of its arrays");
  }
  if (!absl::ConsumePrefix(&file, kMagic)) {
    return absl::InvalidArgumentError("it is not an .npy file");
  }
  PHASOR_ASSIGN_OR_RETURN(const std::string_view version, Take(file, 2, "version"));
  const int major = static_cast<uint8_t>(version[0]);
  if (major < 1 || major > 3) {
    return absl::UnimplementedError(
        absl::StrCat("it has .npy version ", major, ", and only 1 to 3 are known"));
  }
  PHASOR_ASSIGN_OR_RETURN(const std::string_view length_bytes,
                          Take(file, major == 1 ? 2 : 4, "header's length"));
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  PHASOR_ASSIGN_OR_RETURN(const std::string_view dict, Take(file, length, "header"));

  Header header;
  PHASOR_RETURN_IF_ERROR(ParseType(ValueOf(dict, "descr"), header));
  PHASOR_ASSIGN_OR_RETURN(header.dims, ParseShape(ValueOf(dict, "shape")));
  const std::string_view order = ValueOf(dict, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) return Corrupt("fortran_order");
  return header;
}

// The elements in the file's order, as native values.
absl::StatusOr<Tensor> Decode(std::string_view data, const Header& header) {
  if (header.part_bytes() == 1 || (!header.big_endian && !header.long_double)) {
    return Tensor::FromBytes(header.dtype, header.dims, data.data(), data.size());
  }
  PHASOR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(header.dtype, header.dims));
  const size_t native_bytes = SizeOf(RealType(header.dtype));
  for (int64_t i = 0; i < header.num_parts(); ++i) {
    std::array<char, sizeof(long double)> part = {};
    data.copy(part.data(), header.part_bytes(), i * header.part_bytes());
    if (header.big_endian) std::reverse(part.begin(), part.begin() + header.part_bytes());
    if (header.long_double) {
      WriteElement(DType::kFloat64, std::bit_cast<long double>(part), part.data());
    }
    std::memcpy(tensor.mutable_data() + i * native_bytes, part.data(), native_bytes);
  }
  return tensor;
}

// `columns` has the right sizes, but its elements lie with the first axis varying fastest.
absl::StatusOr<Tensor> ToRowMajor(const Tensor& columns) {
  PHASOR_ASSIGN_OR_RETURN(Tensor rows, Tensor::Allocate(columns.dtype(), columns.dims()));
  const size_t size = SizeOf(rows.dtype());
  const Dims strides = DenseStrides(rows.dims());
  Dims position(rows.rank());
  int64_t offset = 0;
  for (int64_t i = 0; i < rows.num_elements(); ++i) {
    std::memcpy(rows.mutable_data() + offset * size, columns.data() + i * size, size);
    for (int axis = 0; axis < rows.rank(); ++axis) {
      offset += strides[axis];
      if (++position[axis] < rows.dims()[axis]) break;
      offset -= std::exchange(position[axis], 0) * strides[axis];
    }
  }
  return rows;
}

absl::StatusOr<Tensor> Read(const std::string& path) {
  PHASOR_ASSIGN_OR_RETURN(const proto::Bytes contents, proto::ReadFile(path));
  std::string_view file = contents.view;
  PHASOR_ASSIGN_OR_RETURN(const Header header, TakeHeader(file));
  PHASOR_ASSIGN_OR_RETURN(
      const std::string_view data,
      Take(file, header.num_parts() * header.part_bytes(), "shape " + DimsString(header.dims)));
  PHASOR_ASSIGN_OR_RETURN(const Tensor tensor, Decode(data, header));
  PHASOR_RETURN_IF_ERROR(tensor.status());
  return header.fortran_order ? ToRowMajor(tensor) : tensor;
}

std::string EncodeHeader(const Tensor& tensor) {
  std::string dict = absl::StrCat(
      "{'descr': '", SizeOf(tensor.dtype()) == 1 ? "|" : "<",
      kTypeCodes[static_cast<int>(tensor.dtype())], "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(tensor.dims(), ", "), tensor.rank() == 1 ? "," : "", "), }");
  // The format pads the header with spaces and a newline, so that the data can be mapped aligned.
  constexpr size_t kPreamble = kMagic.size() + 4;
  dict.append(-(kPreamble + dict.size() + 1) % kAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(dict.size()),
                                     static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length, 4), dict);
}

absl::StatusOr<proto::StagedFile> Stage(const std::string& path, const Tensor& tensor) {
  PHASOR_RETURN_IF_ERROR(tensor.status());
  Tensor written = tensor;
  if (tensor.dtype() == DType::kBFloat16) {
    PHASOR_ASSIGN_OR_RETURN(written, Tensor::Allocate(DType::kFloat32, tensor.dims()));
    std::transform(tensor.values<BFloat16>().begin(), tensor.values<BFloat16>().end(),
                   written.mutable_values<float>().begin(),
                   [](BFloat16 half) { return std::bit_cast<float>(uint32_t{half.bits} << 16); });
  }
  const std::string_view data(reinterpret_cast<const char*>(written.data()), written.byte_size());
  return proto::StagedFile::Write(path, {EncodeHeader(written), data});
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  absl::StatusOr<Tensor> tensor = Read(path);
  return tensor.ok() ? tensor : proto::Within(path, tensor.status());
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  return WriteNpyFiles({{path, tensor}});
}

absl::Status WriteNpyFiles(absl::Span<const std::pair<std::string, Tensor>> files) {
  std::vector<proto::StagedFile> staged;
  for (const auto& [path, tensor] : files) {
    absl::StatusOr<proto::StagedFile> file = Stage(path, tensor);
    if (!file.ok()) return proto::Within(path, file.status());
    staged.push_back(*std::move(file));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    PHASOR_RETURN_IF_ERROR(proto::Within(files[i].first, staged[i].Commit()));
  }
  return absl::OkStatus();
}

}  // namespace phasor
