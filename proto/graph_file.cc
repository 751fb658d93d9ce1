#include "phasor/proto/graph_file.h"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/container.h"
#include "phasor/proto/file_io.h"
#include "phasor/proto/native.h"
#include "phasor/proto/onnx/importer.h"
#include "phasor/proto/reading.h"
#include "phasor/proto/tensorflow/import.h"

namespace phasor {
namespace {

using proto::Invalid;

// Hands the file to `use`, in pieces, so that large tensors are never copied.
absl::Status Encode(const Scope& scope, GraphFormat format, absl::Span<const Output> outputs,
                    absl::FunctionRef<absl::Status(absl::Span<const std::string_view>)> use) try {
  proto::ContainerWriter container;
  const bool is_text = format == GraphFormat::kText;
  PHASOR_ASSIGN_OR_RETURN(const std::string message,
                          proto::EncodeGraph(scope, outputs, is_text ? nullptr : &container));
  return is_text ? use({message}) : use(container.Finish(message));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while saving a graph");
}

// The first bytes of a file, which tell its format.
constexpr size_t kExamined = 4096;

// A binary message soon has a tag that is a control character.
bool IsText(std::string_view file) {
  file = file.substr(0, kExamined);
  return std::none_of(file.begin(), file.end(),
                      [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

// The name of the first field of a text message.
std::string_view FirstWord(std::string_view text) {
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('#')) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  return text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
}

absl::StatusOr<Scope> DecodeText(std::string_view text) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");  // the byte order mark
  if (text.starts_with("version https://git-lfs")) {
    return Invalid("it is a Git LFS pointer, not the model; `git lfs pull` fetches that");
  }
  const std::string_view word = FirstWord(text);
  if (word == "node" || word == "library" || word == "versions") {
    return proto::tensorflow::ImportText(text);
  }
  if (word == "version" || word == "graph") return proto::DecodeTextGraph(text);
  if (std::string_view("version").starts_with(text)) return absl::DataLossError("it is truncated");
  return Invalid(
      "it is not a Phasor graph, an ONNX model or a TensorFlow frozen graph",
      text.substr(0, 2).find('\0') == text.npos ? "" : "; if it is text, save it as UTF-8");
}

// `text` starts with a byte order mark.
absl::StatusOr<std::string> Utf16ToUtf8(std::string_view text) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Invalid("it is UTF-16 text, which this system cannot convert; save it as UTF-8");
  }
  const absl::Cleanup closer = [converter] { iconv_close(converter); };
  std::string converted(text.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(text.data());
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  if (in_left > 0)
    return Invalid("it is not valid UTF-16 from byte ", text.size() - in_left, " on");
  converted.resize(converted.size() - out_left);
  return converted;
}

// Writers put fields in order. The first of an ONNX model is a number, and of a GraphDef a node.
constexpr char kFirstFieldAsNumber = 0x08;
constexpr char kFirstFieldAsMessage = 0x0a;

bool IsOnnx(std::string_view file) {
  return file.starts_with(kFirstFieldAsNumber) && !proto::LooksLikeContainer(file);
}

bool IsBinaryGraphDef(std::string_view file) {
  return file.starts_with(kFirstFieldAsMessage) && !proto::LooksLikeContainer(file) &&
         !IsText(file);
}

// `path` is where the file lies, if anywhere.
absl::StatusOr<Scope> Decode(const proto::Bytes& file, const std::optional<std::string>& path) {
  const std::string_view bytes = file.view;
  if (bytes.empty()) return absl::DataLossError("it is empty, or truncated to nothing");
  if (proto::LooksLikeContainer(bytes)) return proto::DecodeBinaryGraph(file);
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    PHASOR_ASSIGN_OR_RETURN(const std::string text, Utf16ToUtf8(bytes));
    return DecodeText(text);
  }
  if (IsText(bytes)) return DecodeText(bytes);
  if (IsOnnx(bytes)) return onnx::Import(bytes, path);
  if (IsBinaryGraphDef(bytes)) return proto::tensorflow::ImportBinary(bytes);
  return DecodeText(bytes);  // which points at a stray control character
}

absl::StatusOr<Scope> DecodeFile(const std::string& path) {
  PHASOR_ASSIGN_OR_RETURN(const proto::InputFile file, proto::InputFile::Open(path));
  const std::string start = file.Peek(kExamined);
  if (IsOnnx(start)) return onnx::Import(file, path);
  if (IsBinaryGraphDef(start)) return proto::tensorflow::ImportBinary(file);
  PHASOR_ASSIGN_OR_RETURN(const proto::Bytes bytes, file.ReadAll());
  return Decode(bytes, path);
}

// Names the file in an error.
absl::StatusOr<Scope> Load(std::optional<std::string_view> path,
                           absl::FunctionRef<absl::StatusOr<Scope>()> decode) try {
  absl::StatusOr<Scope> graph = decode();
  if (graph.ok()) return graph;
  return proto::Within(path ? proto::Quoted(*path) : "the graph in memory", graph.status());
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory while loading a graph");
}

}  // namespace

absl::Status SaveGraph(const Scope& scope, const std::string& path,
                       absl::Span<const Output> outputs) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) {
    return absl::UnimplementedError("Phasor does not write ONNX; name the file .pb or .pbtxt");
  }
  const bool is_text =
      absl::EndsWithIgnoreCase(path, ".pbtxt") || absl::EndsWithIgnoreCase(path, ".txtpb");
  const absl::Status status = Encode(
      scope, is_text ? GraphFormat::kText : GraphFormat::kBinary, outputs,
      [&](absl::Span<const std::string_view> pieces) { return proto::ReplaceFile(path, pieces); });
  return status.ok() ? status : proto::Within(proto::Quoted(path), status);
}

absl::StatusOr<std::string> SaveGraphToMemory(const Scope& scope, GraphFormat format,
                                              absl::Span<const Output> outputs) {
  std::string file;
  PHASOR_RETURN_IF_ERROR(
      Encode(scope, format, outputs, [&](absl::Span<const std::string_view> pieces) {
        file = absl::StrJoin(pieces, "");
        return absl::OkStatus();
      }));
  return file;
}

absl::StatusOr<Scope> LoadGraph(const std::string& path) {
  return Load(path, [&] { return DecodeFile(path); });
}

absl::StatusOr<Scope> LoadGraphFromMemory(std::string_view bytes) {
  return Load(std::nullopt, [&] { return Decode({bytes}, std::nullopt); });
}

}  // namespace phasor
