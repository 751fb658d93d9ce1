#include "phasor/tests/fuzz/document.h"

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/compiler/importer.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/text_format.h"
#include "phasor/proto/container.h"
#include "phasor/proto/reading.h"

namespace phasor::fuzz {
namespace {

namespace protobuf = ::google::protobuf;

class Schemas {
 public:
  Schemas() { files_.MapPath("", "proto"); }

  std::unique_ptr<protobuf::Message> New(Reader reader) {
    constexpr const char* kFiles[] = {"graph.proto", "onnx/model.proto",
                                      "tensorflow/graph_def.proto"};
    const protobuf::FileDescriptor* file = importer_.Import(kFiles[static_cast<int>(reader)]);
    if (file == nullptr) {
      absl::FPrintF(stderr, "cannot read the schemas in proto/ from this folder\n");
      std::abort();
    }
    return std::unique_ptr<protobuf::Message>(factory_.GetPrototype(file->message_type(0))->New());
  }

 private:
  protobuf::compiler::DiskSourceTree files_;
  protobuf::compiler::Importer importer_{&files_, nullptr};
  protobuf::DynamicMessageFactory factory_;
};

std::unique_ptr<protobuf::Message> NewMessage(Reader reader) {
  static auto* const kSchemas = new Schemas();
  return kSchemas->New(reader);
}

}  // namespace

std::optional<Document> Document::Parse(Reader reader, std::string_view file) {
  if (reader == Reader::kNpy) return std::nullopt;
  Document document{.reader = reader, .message = NewMessage(reader)};
  if (reader == Reader::kPhasor && proto::LooksLikeContainer(file)) {
    const absl::StatusOr<proto::Contents> contents = proto::OpenContainer(file);
    if (!contents.ok()) return std::nullopt;
    file = contents->message;
    document.data = contents->data;
  }
  if (document.message->ParseFromString(file)) return document;
  document.is_text = true;
  if (proto::ParseText(file, *document.message).ok()) return document;
  return std::nullopt;
}

std::string Document::Serialize() const {
  std::string bytes;
  if (is_text && reader != Reader::kOnnx) {
    protobuf::TextFormat::Printer printer;
    printer.SetSingleLineMode(true);
    printer.SetUseShortRepeatedPrimitives(true);
    if (!printer.PrintToString(*message, &bytes)) std::abort();
    return bytes;
  }
  bytes = message->SerializeAsString();
  if (reader != Reader::kPhasor) return bytes;
  proto::ContainerWriter container;
  if (!data.empty()) container.AddData(data);
  return absl::StrJoin(container.Finish(bytes), "");
}

std::string ToBinary(Reader reader, std::string_view text) {
  const Document document{.reader = reader, .message = NewMessage(reader)};
  if (const absl::Status status = proto::ParseText(text, *document.message); !status.ok()) {
    absl::FPrintF(stderr, "%s in the seed %s\n", status.message(), text);
    std::abort();
  }
  return document.Serialize();
}

}  // namespace phasor::fuzz
