// Checks the message of an error.
//
//   EXPECT_TRUE(Says(LoadGraph("gone.pb"), "No such file"));

#ifndef PHASOR_TESTS_SUPPORT_SAYS_H_
#define PHASOR_TESTS_SUPPORT_SAYS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"

namespace phasor {

inline ::testing::AssertionResult Says(const absl::Status& status, std::string_view words) {
  return ::testing::AssertionResult(status.message().find(words) != std::string_view::npos)
         << "the status is " << status;
}

template <typename T>
::testing::AssertionResult Says(const absl::StatusOr<T>& result, std::string_view words) {
  return Says(result.status(), words);
}

}  // namespace phasor

#endif  // PHASOR_TESTS_SUPPORT_SAYS_H_
