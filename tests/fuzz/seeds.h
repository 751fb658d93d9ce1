// The files that fuzzing starts from: a small model for nearly every op of each format, some with
// branches, loops and functions, and an array of each type.

#ifndef PHASOR_TESTS_FUZZ_SEEDS_H_
#define PHASOR_TESTS_FUZZ_SEEDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "phasor/tests/fuzz/reader.h"
#include "phasor/tests/fuzz/sample.h"

namespace phasor::fuzz {

const std::vector<std::string>& SeedsFor(Reader reader);

// All that the reader translates.
std::vector<std::string_view> OpsOf(Reader reader);

// The seeds of one format.
struct Recipe {
  std::string (*write)(const Sample& sample);
  // One on each line. An op that has none is tried on some common operands.
  std::string_view samples;
  std::vector<std::string> whole_files;
};

Recipe OnnxRecipe();
Recipe PhasorRecipe();
Recipe TensorFlowRecipe();

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_SEEDS_H_
