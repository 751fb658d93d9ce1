#include "phasor/tests/support/shared_data.h"

#include <unistd.h>

#include <cstdlib>

#include "gtest/gtest.h"

namespace phasor {
namespace {

std::string Environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void ReportMissing(const std::string& path) {
  const std::string message = path + " is missing; set PHASOR_SHARED_DIR to the public data";
  if (Environment("CI", "") == "true") FAIL() << message;
  GTEST_SKIP() << message;
}

}  // namespace

std::string SharedPath(std::string_view relative_path) {
  return Environment("PHASOR_SHARED_DIR", "../shared").append("/").append(relative_path);
}

bool HaveSharedOrSkip(std::string_view relative_path) {
  const std::string path = SharedPath(relative_path);
  if (access(path.c_str(), R_OK) == 0) return true;
  ReportMissing(path);
  return false;
}

}  // namespace phasor
