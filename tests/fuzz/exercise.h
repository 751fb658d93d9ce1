// Takes one file as far as it goes: through loading, saving, planning and running.

#ifndef PHASOR_TESTS_FUZZ_EXERCISE_H_
#define PHASOR_TESTS_FUZZ_EXERCISE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "phasor/tests/fuzz/reader.h"

namespace phasor::fuzz {

enum class Depth : uint8_t { kRefused, kLoaded, kPlanned, kRan };

// A file of 256 bytes that lies beside each model.
inline constexpr std::string_view kExternalData = "weights.bin";

// Any file may be refused at any step. An error means that Phasor broke a promise.
absl::StatusOr<Depth> Exercise(Reader reader, std::string_view file);

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_EXERCISE_H_
