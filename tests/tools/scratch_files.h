// Files in the test's own temporary folder.

#ifndef PHASOR_TESTS_TOOLS_SCRATCH_FILES_H_
#define PHASOR_TESTS_TOOLS_SCRATCH_FILES_H_

#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace phasor {

inline std::string Scratch(std::string_view name) { return testing::TempDir().append(name); }

inline void WriteScratch(std::string_view name, std::string_view contents) {
  std::ofstream(Scratch(name), std::ios::binary) << contents;
}

inline std::string ReadScratch(std::string_view name) {
  std::ifstream file(Scratch(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace phasor

#endif  // PHASOR_TESTS_TOOLS_SCRATCH_FILES_H_
