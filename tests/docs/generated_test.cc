#include "phasor/tools/docs/generated.h"
#include "gtest/gtest.h"
#include "phasor/proto/file_io.h"

namespace phasor {
namespace {

TEST(GeneratedDocsTest, AreCurrent) {
  for (const char* path : kGeneratedPages) {
    const proto::Bytes page = proto::ReadFile(path).value();
    EXPECT_TRUE(Regenerate(page.view).value() == page.view)
        << path << " is out of date; run ./dev bazel run //tools/docs:update";
  }
}

TEST(GeneratedDocsTest, ReplacesOnlyTheMarkedPart) {
  const std::string page =
      Regenerate("a\n<!-- generated: onnx -->\nstale\n<!-- end -->\nb").value();
  EXPECT_TRUE(page.starts_with("a\n<!--") && page.ends_with("-->\nb")) << page;
  EXPECT_EQ(page.find("stale"), page.npos);
  EXPECT_NE(page.find("LSTM,"), page.npos);
}

}  // namespace
}  // namespace phasor
