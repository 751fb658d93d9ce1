#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "phasor/graph/primitive.h"
#include "phasor/kernels/fft.h"
#include "phasor/runtime/fft_stage.h"
#include "phasor/runtime/stage.h"

namespace phasor {
namespace {

// A shorter line is faster in one piece, with its tables and workspace in the last-level cache.
constexpr int64_t kLongLineBytes = 4 << 20;

bool HasSmallFactorsOnly(int64_t length) {
  for (int64_t factor = 2; factor <= static_cast<int64_t>(kernels::kMaxFftRadix); ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The length of the first transforms, or 0 if the stage is better left whole.
int64_t HeightFor(const Program& program, const Stage& stage) {
  if (stage.kind != &kFftStage) return 0;
  const Primitive& primitive = program[stage.value];
  const prim::Fft::Kind kind = primitive.As<prim::Fft>()->kind;
  const int64_t length = stage.writes[0].inner[0];
  if ((kind != prim::Fft::kForward && kind != prim::Fft::kInverse) ||
      length * static_cast<int64_t>(SizeOf(primitive.dtype)) < kLongLineBytes ||
      stage.writes[0].strides.back() != 1 || !HasSmallFactorsOnly(length)) {
    return 0;
  }
  // The first stage reads with a long step, which is fastest on few rows, until the second stage's
  // columns overflow the cache. From there on the matrix is square.
  constexpr double kShortHeight = 256;
  constexpr double kLongestWidth = 4096;
  constexpr int64_t kWidestVector = 16;
  const auto size = static_cast<double>(length);
  const double ideal = size <= kShortHeight * kLongestWidth ? kShortHeight : std::sqrt(size);
  const auto flaws = [&](int64_t height) {
    return std::abs(std::log2(static_cast<double>(height) / ideal)) +
           (height % kWidestVector != 0) + (length / height % kWidestVector != 0);
  };
  int64_t best = 0;
  for (int64_t height = kWidestVector; height * height <= length; ++height) {
    if (length % height == 0 && (best == 0 || flaws(height) < flaws(best))) best = height;
  }
  return best;
}

// Sees each line as a matrix of `width` columns, which become the last free axis.
Access AsColumns(Access access, int64_t width) {
  access.strides.push_back(access.strides.back() * width);
  access.inner[0] /= width;
  return access;
}

}  // namespace

std::vector<Stage> SplitLongFfts(Program& program, std::vector<Stage> stages) {
  std::vector<Stage> split;
  split.reserve(stages.size());
  for (Stage& stage : stages) {
    if (const int64_t height = HeightFor(program, stage); height != 0) {
      const int64_t width = stage.writes[0].inner[0] / height;
      Primitive halfway = program[stage.value];
      std::get<prim::Fft>(halfway.kind).scale = 1;

      // Each column of the input becomes a row of the halfway value.
      Stage& first = split.emplace_back(stage);
      first.kind = &kTwistedFftStage;
      first.value = program.Add(std::move(halfway));
      first.extents.push_back(width);
      first.reads[0] = AsColumns(stage.reads[0], width);
      Access& rows = first.writes[0];
      rows.value = first.value;
      rows.strides.back() = height;
      rows.strides.push_back(1);
      rows.inner = {height};

      stage.extents.push_back(height);
      stage.reads[0] = stage.writes[0] = AsColumns(stage.writes[0], height);
      stage.reads[0].value = first.value;
    }
    split.push_back(std::move(stage));
  }
  return split;
}

}  // namespace phasor
