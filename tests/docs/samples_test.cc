// Compiles and runs the code samples of the README and the guide.

#include <unistd.h>

#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"

#undef assert
#define assert(...) ASSERT_TRUE((__VA_ARGS__))

namespace phasor {
namespace {

class Samples : public ::testing::Test {
  // The samples write files.
  void SetUp() override { ASSERT_EQ(chdir(::testing::TempDir().c_str()), 0); }
};

TEST_F(Samples, Readme) {
#include "tests/docs/readme.inc"

  ASSERT_TRUE(out.ok() && saved.ok() && loaded.ok());
  EXPECT_EQ(out->front().at(0), Number(0.5));
}

TEST_F(Samples, Guide) {
#include "tests/docs/guide.inc"
}

}  // namespace
}  // namespace phasor
