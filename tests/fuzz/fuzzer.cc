// The libFuzzer target of all readers, which `./dev fuzz` builds and runs.
//
//   fuzzer --reader=onnx [--seeds=FOLDER] [libFuzzer's flags] FOLDER_OR_FILE...
//
// With --seeds, it first writes the reader's seeds into that folder.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "phasor/tests/fuzz/exercise.h"
#include "phasor/tests/fuzz/mutator.h"
#include "phasor/tests/fuzz/seeds.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace phasor::fuzz {
namespace {

Reader reader = Reader::kPhasor;

void MutateBytes(std::string& bytes) {
  constexpr size_t kMostGrowth = 32;
  const size_t size = bytes.size();
  bytes.resize(size + kMostGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void WriteSeeds(std::string_view folder) {
  int count = 0;
  for (const std::string& seed : SeedsFor(reader)) {
    std::ofstream(absl::StrCat(folder, "/seed-", count++), std::ios::binary) << seed;
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (std::string_view word : absl::MakeSpan(*argv, *argc)) {
    if (absl::ConsumePrefix(&word, "--seeds=")) WriteSeeds(word);
    if (!absl::ConsumePrefix(&word, "--reader=")) continue;
    for (const Reader known : kReaders) reader = NameOf(known) == word ? known : reader;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<Depth> depth = Exercise(reader, {reinterpret_cast<const char*>(data), size});
  if (depth.ok()) return 0;
  absl::FPrintF(stderr, "Broken promise: %s\n", depth.status().message());
  std::abort();
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  static auto* const kMutator = new Mutator(reader, SeedsFor(reader), MutateBytes);
  const std::string file = kMutator->Mutate({reinterpret_cast<const char*>(data), size}, seed);
  if (file.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::copy(file.begin(), file.end(), data);
  return file.size();
}

}  // namespace phasor::fuzz
