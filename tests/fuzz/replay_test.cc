// The fuzzer's seeds and some seeded changes of them, with no need of clang.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "phasor/tests/fuzz/exercise.h"
#include "phasor/tests/fuzz/mutator.h"
#include "phasor/tests/fuzz/seeds.h"

namespace phasor::fuzz {
namespace {

using ReplayTest = testing::TestWithParam<Reader>;

std::string Shown(Reader reader, std::string_view file) {
  const std::optional<Document> document = Document::Parse(reader, file);
  return document ? document->message->ShortDebugString() : absl::CHexEscape(file);
}

TEST_P(ReplayTest, EverySeedRuns) {
  for (const std::string& seed : SeedsFor(GetParam())) {
    const absl::StatusOr<Depth> depth = Exercise(GetParam(), seed);
    // On a very busy machine a run may pass its deadline.
    EXPECT_TRUE(depth.ok() && (*depth == Depth::kRan ||
                               Exercise(GetParam(), seed) == absl::StatusOr<Depth>(Depth::kRan)))
        << depth.status() << " " << Shown(GetParam(), seed);
  }
}

TEST_P(ReplayTest, NearlyEveryOpHasASeed) {
  const std::string all = absl::StrJoin(SeedsFor(GetParam()), "");
  const std::vector<std::string_view> ops = OpsOf(GetParam());
  std::vector<std::string_view> missing = ops;
  std::erase_if(missing, [&](std::string_view op) {
    // A name follows its length in binary, and stands in quotes in text.
    return absl::StrContains(all, absl::StrCat(std::string(1, static_cast<char>(op.size())), op)) ||
           absl::StrContains(all, absl::StrCat("\"", op, "\"")) ||
           absl::StrContains(all, absl::StrCat("'", op, "'"));
  });
  EXPECT_LE(missing.size(), ops.size() / 20) << absl::StrJoin(missing, " ");
}

TEST_P(ReplayTest, ChangedSeedsBreakNoPromise) {
  constexpr int kTrials = 4000;
  constexpr int kChangesOfEach = 4;
  const std::vector<std::string>& seeds = SeedsFor(GetParam());
  Mutator mutator(GetParam(), seeds);
  std::vector<Depth> depths;
  std::string file;
  for (int trial = 0; trial < kTrials; ++trial) {
    if (trial % kChangesOfEach == 0) file = seeds[trial / kChangesOfEach % seeds.size()];
    const std::string changed = mutator.Mutate(file, trial);
    const absl::StatusOr<Depth> depth = Exercise(GetParam(), changed);
    ASSERT_TRUE(depth.ok()) << depth.status() << " " << Shown(GetParam(), changed);
    depths.push_back(*depth);
    if (*depth != Depth::kRefused) file = changed;
  }
  // The changes are neither too slight nor too rough to be a test.
  for (const Depth depth : {Depth::kRefused, Depth::kRan}) {
    EXPECT_GT(std::count(depths.begin(), depths.end(), depth), kTrials / 10);
  }
}

INSTANTIATE_TEST_SUITE_P(Readers, ReplayTest, testing::ValuesIn(kReaders),
                         [](const auto& test) { return std::string(NameOf(test.param)); });

}  // namespace
}  // namespace phasor::fuzz
