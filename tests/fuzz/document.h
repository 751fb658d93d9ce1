// A model file as a message that reflection can edit. The schemas are read from the .proto files,
// so the working folder must be the project's root.

#ifndef PHASOR_TESTS_FUZZ_DOCUMENT_H_
#define PHASOR_TESTS_FUZZ_DOCUMENT_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "google/protobuf/message.h"
#include "phasor/tests/fuzz/reader.h"

namespace phasor::fuzz {

struct Document {
  // Nothing if it does not parse. Text is taken for any format, though ONNX has none.
  static std::optional<Document> Parse(Reader reader, std::string_view file);

  // A Phasor file gets the right checksums.
  std::string Serialize() const;

  Reader reader;
  std::unique_ptr<google::protobuf::Message> message;
  bool is_text = false;
  std::string data;  // a binary Phasor file's large tensors
};

// The binary form of a text message that is known to be right.
std::string ToBinary(Reader reader, std::string_view text);

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_DOCUMENT_H_
