#ifndef PHASOR_TESTS_FUZZ_READER_H_
#define PHASOR_TESTS_FUZZ_READER_H_

#include <cstdint>
#include <string_view>

namespace phasor::fuzz {

// Those for Phasor and TensorFlow take both binary and text.
enum class Reader : uint8_t { kPhasor, kOnnx, kTensorFlow, kNpy };

inline constexpr Reader kReaders[] = {Reader::kPhasor, Reader::kOnnx, Reader::kTensorFlow,
                                      Reader::kNpy};

constexpr std::string_view NameOf(Reader reader) {
  constexpr std::string_view kNames[] = {"phasor", "onnx", "tensorflow", "npy"};
  return kNames[static_cast<int>(reader)];
}

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_READER_H_
