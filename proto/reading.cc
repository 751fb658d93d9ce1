#include "phasor/proto/reading.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdint>
#include <iterator>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/reclaimable_bytes.h"
#include "phasor/graph/status_macros.h"
#include "phasor/proto/file_io.h"

namespace phasor::proto {
namespace {

namespace protobuf = ::google::protobuf;

static_assert(std::endian::native == std::endian::little, "files hold little-endian tensors");

// A subgraph lies three messages below its graph. The rest is room for a tensor or a type.
constexpr int kDeepestMessage = 3 * kMaxNesting + 16;

absl::Status CheckSize(size_t size) {
  if (size <= INT_MAX) return CheckRoomFor(size, "a file");
  return Invalid("it is past Protobuf's limit of 2 GB for one message");
}

absl::Status ParseStream(protobuf::io::CodedInputStream& stream, protobuf::MessageLite& message) {
  stream.SetRecursionLimit(kDeepestMessage);
  if (message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage()) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat(
      "it is truncated or corrupt, or nests subgraphs past the limit of ", kMaxNesting, " levels"));
}

class FirstError final : public protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, absl::string_view message) override {
    if (!text_.empty()) return;
    if (message.starts_with("Interpreting non ascii")) {
      message =
          "outside a string, only ASCII may stand; retype any curly quote, long dash or no-break "
          "space as a plain one";
    }
    text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ",
                         absl::StrReplaceAll(absl::CHexEscape(message), {{"\\\"", "\""}}));
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// Whether the text stops before it has opened and closed its braces.
bool EndsEarly(std::string_view text) {
  protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  protobuf::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(protobuf::io::Tokenizer::SH_COMMENT_STYLE);
  int64_t opened = 0;
  int64_t closed = 0;
  while (tokens.Next()) {
    opened += tokens.current().text == "{";
    closed += tokens.current().text == "}";
  }
  return opened == 0 || opened > closed;
}

}  // namespace

std::string Quoted(std::string_view name) {
  constexpr size_t kLongest = 200;  // so that messages stay in proportion to their file
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(name.substr(0, kLongest)),
                      name.size() > kLongest ? "...'" : "'");
}

Scope StepsScope(const Scope& scope, std::string_view name) {
  constexpr size_t kLongestPrefix = 128;  // as each step repeats it
  return scope.NewSubScope(absl::StrCat(name.substr(0, kLongestPrefix), "~"));
}

absl::Status ParseBinary(std::string_view bytes, protobuf::MessageLite& message) {
  PHASOR_RETURN_IF_ERROR(CheckSize(bytes.size()));
  protobuf::io::CodedInputStream coded(reinterpret_cast<const uint8_t*>(bytes.data()),
                                       static_cast<int>(bytes.size()));
  return ParseStream(coded, message);
}

absl::Status ParseBinary(const InputFile& file, protobuf::MessageLite& message) {
  PHASOR_RETURN_IF_ERROR(CheckSize(file.size().value_or(0)));
  constexpr int kPieceBytes = 128 << 10;  // few system calls, and a piece stays in cache
  protobuf::io::FileInputStream stream(file.descriptor(), kPieceBytes);
  protobuf::io::CodedInputStream coded(&stream);
  const absl::Status parsed = ParseStream(coded, message);
  return stream.GetErrno() == 0 ? parsed : absl::ErrnoToStatus(stream.GetErrno(), "cannot read it");
}

absl::Status ParseText(std::string_view text, protobuf::Message& message) {
  PHASOR_RETURN_IF_ERROR(CheckSize(text.size()));
  const std::string clean = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestMessage);
  if (parser.ParseFromString(clean, &message)) return absl::OkStatus();
  if (absl::StrContains(error.text(), "Message is too deep")) {
    return Invalid("subgraphs are nested past the limit of ", kMaxNesting, " levels");
  }
  if (!EndsEarly(clean)) return Invalid(error.text());
  return absl::DataLossError(
      absl::StrCat("it is truncated, or lacks a closing brace or quote: ", error.text()));
}

absl::StatusOr<Tensor> TensorOfBytes(DType dtype, DimSpan dims, std::string_view bytes) {
  return TensorSource(nullptr).TensorOf(dtype, dims, bytes);
}

absl::StatusOr<Tensor> TensorSource::TensorOf(DType dtype, DimSpan dims, std::string_view bytes) {
  PHASOR_RETURN_IF_ERROR(CheckDims(dims));
  if (const size_t needed = NumElements(dims) * SizeOf(dtype); bytes.size() != needed) {
    return Invalid("a tensor of ", dtype, DimsString(dims), " needs ", needed, " bytes, but has ",
                   bytes.size());
  }
  constexpr size_t kSmallestShared = 1024;  // below this, a copy costs less than what it frees
  // Bools are copied, which makes every true a 1.
  const bool share = owner_ != nullptr && bytes.size() >= kSmallestShared &&
                     dtype != DType::kBool &&
                     reinterpret_cast<uintptr_t>(bytes.data()) % SizeOf(dtype) == 0;
  Tensor tensor = ReclaimableBytes::Adopt(
      share ? Tensor::Wrap(dtype, dims, bytes.data(), Tensor::Storage::kImmutable, owner_)
            : Tensor::FromBytes(dtype, dims, bytes.data(), bytes.size()));
  PHASOR_RETURN_IF_ERROR(tensor.status());
  if (share) KeepIfShared(tensor, bytes);
  return tensor;
}

// Tensors may overlap in a file, and a function's are read at each call. Packing one of those must
// not take away the bytes of another, so their data() is taken.
void TensorSource::KeepIfShared(const Tensor& tensor, std::string_view bytes) {
  const char* begin = bytes.data();
  const char* end = begin + bytes.size();
  for (auto after = claims_.lower_bound(end); after != claims_.begin();) {
    const auto claim = std::prev(after);
    if (claim->second.end <= begin) break;
    claim->second.tensor.data();
    tensor.data();
    begin = std::min(begin, claim->first);
    end = std::max(end, claim->second.end);
    claims_.erase(claim);
  }
  claims_.emplace(begin, Claim{end, tensor});
}

absl::StatusOr<std::vector<int>> DependencyOrder(const std::vector<std::vector<int>>& needs,
                                                 absl::FunctionRef<std::string(int)> name) {
  if (needs.size() > kMaxNodes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it has ", needs.size(), " nodes, which is past the limit of ", kMaxNodes));
  }
  enum State : uint8_t { kUnseen, kOnPath, kPlaced };
  std::vector<State> states(needs.size(), kUnseen);
  std::vector<int> order;
  std::vector<std::pair<int, size_t>> path;  // a node, and how many of its needs have been seen
  for (size_t start = 0; start < needs.size(); ++start) {
    if (states[start] == kUnseen) path.emplace_back(start, 0);
    while (!path.empty()) {
      auto& [node, seen] = path.back();
      states[node] = kOnPath;
      if (seen == needs[node].size()) {
        states[node] = kPlaced;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const int needed = needs[node][seen++];
      if (states[needed] == kOnPath) {
        return Invalid("the node ", Quoted(name(needed)), " is part of a cycle");
      }
      if (states[needed] == kUnseen) path.emplace_back(needed, 0);
    }
  }
  return order;
}

}  // namespace phasor::proto
