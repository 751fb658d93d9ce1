// Matrix products and convolutions of random shapes, against their definitions.

#include "phasor/kernels/dot.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/conv.h"
#include "phasor/kernels/conv_winograd.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

struct alignas(kCacheLineBytes) Line {
  char bytes[kCacheLineBytes];
};

// Filled with NaN, so that a kernel which relies on zeros there fails.
std::vector<Line> Scratch(size_t bytes) {
  Line line;
  std::fill_n(line.bytes, kCacheLineBytes, -1);
  return std::vector<Line>((bytes + kCacheLineBytes - 1) / kCacheLineBytes, line);
}

class Random {
 public:
  ptrdiff_t Between(ptrdiff_t low, ptrdiff_t high) {
    return low + static_cast<ptrdiff_t>(engine_() % static_cast<size_t>(high - low + 1));
  }
  ptrdiff_t OneOf(std::vector<ptrdiff_t> values) { return values[engine_() % values.size()]; }
  bool Coin() { return engine_() % 2 == 0; }

  // Small whole numbers, whose sums are exact in any order.
  template <typename T>
  std::vector<T> Whole(size_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(Between(-4, 4));
    return values;
  }
  std::vector<float> Fractions(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(Between(-999, 999)) / 997;
    return values;
  }
  // Cuts [0, size) into up to three pieces.
  std::vector<Interval> Pieces(ptrdiff_t size) {
    const auto a = static_cast<size_t>(Between(0, size));
    const auto b = static_cast<size_t>(Between(static_cast<ptrdiff_t>(a), size));
    std::vector<Interval> pieces = {{0, a}, {a, b}, {b, static_cast<size_t>(size)}};
    std::erase_if(pieces, [](Interval piece) { return piece.begin == piece.end; });
    return pieces;
  }
  // Row-major, padded, transposed, broadcast or overlapping.
  Steps Layout(ptrdiff_t rows, ptrdiff_t columns) {
    const Steps layouts[] = {{columns, 1}, {columns, 1}, {columns + 70, 1}, {1, rows}, {1, rows},
                             {0, 1},       {1, 1},       {2 * columns, 2}};
    return layouts[Between(0, 7)];
  }

 private:
  std::mt19937 engine_{7};
};

size_t Extent(ptrdiff_t rows, ptrdiff_t columns, Steps steps) {
  return (rows - 1) * steps.row + (columns - 1) * steps.column + 1;
}

template <typename T>
std::vector<T> MultiplyInTiles(const DotShape& shape, const std::vector<T>& left,
                               const std::vector<T>& right, const T* bias, const T* bounds,
                               Random& random) {
  const DotKernel dot(shape);
  std::vector<Line> scratch = Scratch(dot.scratch_bytes());
  std::vector<Line> packed = Scratch(dot.packed_bytes());
  if (shape.packed) dot.Pack(right.data(), packed.data());
  const auto columns = static_cast<ptrdiff_t>(shape.columns);
  std::vector<T> out(shape.rows * shape.columns, 77);
  for (const Interval rows : random.Pieces(static_cast<ptrdiff_t>(shape.rows))) {
    for (const Interval piece : random.Pieces(columns)) {
      dot.Run({.left = &left[rows.begin * shape.left.row],
               .right = shape.packed ? static_cast<const void*>(packed.data()) : right.data(),
               .out = &out[rows.begin * columns + piece.begin],
               .out_row_step = columns,
               .rows = rows.end - rows.begin,
               .columns = piece,
               .finish = {bias == nullptr ? nullptr : bias + piece.begin, bounds},
               .scratch = scratch.data()});
    }
  }
  return out;
}

DotShape RandomDot(Lane lane, Random& random) {
  const ptrdiff_t m = random.OneOf({1, 1, 2, 3, 4, 5, 7, 9, 13, 30, 151});
  const ptrdiff_t k = random.OneOf({1, 3, 8, 17, 64, m > 30 ? 9 : 801, m > 5 ? 33 : 2100});
  const ptrdiff_t n = random.OneOf({1, 2, 3, 4, 8, 16, 24, 25, 40, 53, 64, 85, 130});
  return {lane,
          static_cast<size_t>(m),
          static_cast<size_t>(k),
          static_cast<size_t>(n),
          random.Layout(m, k),
          random.Layout(k, n),
          random.Coin()};
}

template <typename T>
void CheckDots(Lane lane, int trials) {
  Random random;
  for (int trial = 0; trial < trials; ++trial) {
    const DotShape shape = RandomDot(lane, random);
    const auto left = random.Whole<T>(Extent(shape.rows, shape.depth, shape.left));
    const auto right = random.Whole<T>(Extent(shape.depth, shape.columns, shape.right));
    const auto bias = random.Whole<T>(shape.columns);
    const T bounds[] = {-9, 20};
    const bool finishes = std::is_floating_point_v<T> && random.Coin();
    std::vector<T> expected;
    for (size_t i = 0; i < shape.rows * shape.columns; ++i) {
      T sum = 0;
      for (size_t k = 0; k < shape.depth; ++k) {
        sum += left[i / shape.columns * shape.left.row + k * shape.left.column] *
               right[k * shape.right.row + i % shape.columns * shape.right.column];
      }
      expected.push_back(finishes ? std::clamp(sum + bias[i % shape.columns], bounds[0], bounds[1])
                                  : sum);
    }
    ASSERT_EQ(MultiplyInTiles(shape, left, right, finishes ? bias.data() : nullptr,
                              finishes ? bounds : nullptr, random),
              expected)
        << "trial " << trial;
  }
}

TEST(DotTest, MatchesTheDefinition) {
  ForEachInstructionSet([] {
    CheckDots<float>(Lane::kF32, 400);
    CheckDots<double>(Lane::kF64, 150);
    CheckDots<int32_t>(Lane::kI32, 40);
    CheckDots<int64_t>(Lane::kI64, 40);
  });
}

TEST(DotTest, TilingChangesNoBit) {
  ForEachInstructionSet([] {
    Random random;
    for (int trial = 0; trial < 200; ++trial) {
      const DotShape shape = RandomDot(Lane::kF32, random);
      const auto left = random.Fractions(Extent(shape.rows, shape.depth, shape.left));
      const auto right = random.Fractions(Extent(shape.depth, shape.columns, shape.right));
      ASSERT_EQ(MultiplyInTiles<float>(shape, left, right, nullptr, nullptr, random),
                MultiplyInTiles<float>(shape, left, right, nullptr, nullptr, random));
    }
  });
}

TEST(DotTest, LongSumsDoNotStall) {
  const DotKernel dot({.depth = 20'000'000, .columns = 16, .right = {0, 1}});
  std::vector<Line> scratch = Scratch(dot.scratch_bytes());
  const std::vector<float> ones(16, 1);
  std::vector<float> out(16);
  dot.Run({ones.data(), ones.data(), out.data(), 16, 1, {0, 16}, {}, scratch.data()});
  EXPECT_EQ(out, std::vector<float>(16, 2e7F));
}

TEST(DotTest, IntegersWrap) {
  ForEachInstructionSet([] {
    Random random;
    const DotShape shape{.lane = Lane::kI32, .depth = 2, .left = {2, 1}, .right = {1, 1}};
    EXPECT_EQ(MultiplyInTiles<int32_t>(shape, {1 << 30, -3}, {4, 5}, nullptr, nullptr, random),
              std::vector<int32_t>{-15});
  });
}

TEST(DotTest, ClampKeepsNan) {
  ForEachInstructionSet([] {
    Random random;
    const float bounds[] = {0, 6};
    for (const size_t depth : {1, 256}) {
      const DotShape shape{.depth = depth, .columns = 3, .left = {0, 1}};
      const std::vector<float> left(depth, std::numeric_limits<float>::quiet_NaN());
      for (const float value : MultiplyInTiles<float>(shape, left, {1}, nullptr, bounds, random)) {
        EXPECT_TRUE(std::isnan(value));
      }
    }
  });
}

ConvShape RandomConv(Lane lane, Random& random) {
  ConvShape shape{.lane = lane, .images = static_cast<size_t>(random.Between(1, 2))};
  const bool depthwise = random.Between(0, 3) == 0;
  shape.groups = depthwise ? random.OneOf({2, 7, 16, 40, 70}) : random.OneOf({1, 1, 1, 3, 11});
  const bool small = shape.groups == 11;  // so that several groups share a vector
  shape.channels = shape.groups * (depthwise ? 1
                                   : small   ? random.OneOf({1, 2, 3, 4, 8})
                                             : random.OneOf({1, 3, 12, 32, 100}));
  shape.features = shape.groups * (depthwise ? 1
                                   : small   ? random.OneOf({1, 2, 3, 4, 8, 13})
                                             : random.OneOf({1, 2, 9, 16, 70}));
  if (random.Between(0, 7) == 0) shape.groups = shape.channels = shape.features = 1;
  const bool square = depthwise && random.Coin();
  const bool narrow = square && random.Coin();  // so that the filter slides down the columns
  const ptrdiff_t side = random.OneOf({3, 3, 5, 7});
  const ptrdiff_t stride = random.OneOf({1, 1, 2, 3});
  const bool plain = square && random.Coin();
  const ptrdiff_t rank = square ? 2 : random.Between(1, 3);
  auto step = static_cast<ptrdiff_t>(shape.channels) + random.OneOf({0, 0, 0, 5});
  ptrdiff_t taps = 1;
  for (ptrdiff_t i = 2; i > 2 - rank; --i) {
    ConvAxis& axis = shape.axes[i];
    axis = {.input = random.Between(1, rank == 1 ? 300
                                       : square  ? 35
                                                 : 12 / rank),
            .taps = square ? side : random.OneOf({1, 1, 2, 3, 5}),
            .stride = plain ? stride : random.OneOf({1, 1, 2}),
            .dilation = plain ? 1 : random.OneOf({1, 1, 2}),
            .padding = random.OneOf({0, 0, 1, 3}),
            .step = step};
    if (!square && rank == 1 && shape.channels * shape.features < 5000 && random.Coin()) {
      axis.taps = random.OneOf({7, 17, 130});
    }
    if (!square && rank == 2 && shape.channels < 4 && i == 2)
      axis.input = random.OneOf({9, 70, 200});
    if (narrow && i == 2) axis.input = random.Between(1, 7);
    const ptrdiff_t room =
        axis.input + axis.padding + random.OneOf({0, 0, 2}) - 1 - (axis.taps - 1) * axis.dilation;
    axis.output = std::max<ptrdiff_t>(room, 0) / axis.stride + 1;
    step *= axis.input;
    taps *= axis.taps;
  }
  shape.image_step = step;
  const auto depth = static_cast<ptrdiff_t>(shape.channels / shape.groups);
  const auto features = static_cast<ptrdiff_t>(shape.features);
  const bool features_last = random.Coin();
  shape.filter_tap_step = features_last ? depth * features : 1;
  shape.filter = features_last ? Steps{features, 1} : Steps{taps, depth * taps};
  shape.packed = random.Coin();
  return shape;
}

template <typename T>
void AddPixel(const ConvShape& shape, const T* input, const T* filter, ptrdiff_t pixel, T* out) {
  const auto& axes = shape.axes;
  const size_t depth = shape.channels / shape.groups;
  for (ptrdiff_t tap = 0; tap < axes[0].taps * axes[1].taps * axes[2].taps; ++tap) {
    ptrdiff_t offset = 0;
    ptrdiff_t pixels_left = pixel;
    ptrdiff_t taps_left = tap;
    bool inside = true;
    for (int i = 2; i >= 0; --i) {
      const ConvAxis& axis = axes[i];
      const ptrdiff_t x = pixels_left % axis.output * axis.stride +
                          taps_left % axis.taps * axis.dilation - axis.padding;
      inside = inside && x >= 0 && x < axis.input;
      offset += x * axis.step;
      pixels_left /= axis.output;
      taps_left /= axis.taps;
    }
    for (size_t f = 0; inside && f < shape.features; ++f) {
      const T* channels = input + pixels_left * shape.image_step + offset +
                          f / (shape.features / shape.groups) * depth;
      const T* weights = filter + tap * shape.filter_tap_step + f * shape.filter.column;
      for (size_t c = 0; c < depth; ++c) out[f] += channels[c] * weights[c * shape.filter.row];
    }
  }
}

template <typename T>
void CheckConvs(Lane lane, int trials) {
  Random random;
  for (int trial = 0; trial < trials; ++trial) {
    const ConvShape shape = RandomConv(lane, random);
    const auto& [z, y, x] = shape.axes;
    const auto pixels = static_cast<ptrdiff_t>(shape.images) * z.output * y.output * x.output;
    const auto features = static_cast<ptrdiff_t>(shape.features);
    const auto input = random.Whole<T>(shape.images * shape.image_step);
    const auto filter =
        random.Whole<T>(z.taps * y.taps * x.taps * shape.channels / shape.groups * features);
    const auto bias = random.Whole<T>(features);
    const bool scaled = random.Coin();
    const auto scale = scaled ? random.Whole<T>(features) : std::vector<T>(features, 1);
    std::vector<T> expected(pixels * features);
    for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
      T* sums = &expected[pixel * features];
      AddPixel(shape, input.data(), filter.data(), pixel, sums);
      for (ptrdiff_t i = 0; i < features; ++i) sums[i] = sums[i] * scale[i] + bias[i];
    }
    ForEachInstructionSet([&] {
      const ConvKernel conv(shape);
      std::vector<Line> scratch = Scratch(conv.scratch_bytes());
      std::vector<Line> packed = Scratch(conv.packed_bytes());
      if (shape.packed) conv.Pack(filter.data(), packed.data());
      std::vector<T> out(expected.size(), 77);
      for (const Interval rows : random.Pieces(pixels)) {
        for (const Interval piece : random.Pieces(features)) {
          conv.Run(
              {.input = input.data(),
               .filter = shape.packed ? static_cast<const void*>(packed.data()) : filter.data(),
               .out = &out[rows.begin * features + piece.begin],
               .out_step = features,
               .pixels = rows,
               .features = piece,
               .finish = {.bias = &bias[piece.begin],
                          .scale = scaled ? &scale[piece.begin] : nullptr},
               .scratch = scratch.data()});
        }
      }
      ASSERT_EQ(out, expected) << "trial " << trial;
    });
  }
}

TEST(ConvTest, MatchesTheDefinition) {
  CheckConvs<float>(Lane::kF32, 600);
  CheckConvs<double>(Lane::kF64, 80);
}

ConvShape RandomThreeByThree(Random& random) {
  ConvShape shape{.images = static_cast<size_t>(random.Between(1, 2)),
                  .channels = static_cast<size_t>(random.OneOf({8, 19, 64})),
                  .features = static_cast<size_t>(random.OneOf({9, 32, 70})),
                  .packed = true};
  shape.image_step = static_cast<ptrdiff_t>(shape.channels);
  for (const int i : {2, 1}) {
    const ptrdiff_t input = random.Between(3, 25);
    const ptrdiff_t padding = random.Between(0, 2);
    shape.axes[i] = {input, input + 2 * padding - 2, 3, 1, 1, padding, shape.image_step};
    shape.image_step *= input;
  }
  shape.filter_tap_step = 1;
  shape.filter = {9, 9 * static_cast<ptrdiff_t>(shape.channels)};
  return shape;
}

std::vector<float> WinogradInTiles(const ConvShape& shape, size_t patch, const float* input,
                                   const float* filter, const float* bias, Random& random) {
  const WinogradKernel conv(shape, patch);
  std::vector<Line> scratch = Scratch(conv.scratch_bytes());
  std::vector<Line> packed = Scratch(conv.packed_bytes());
  conv.Pack(filter, packed.data());
  const auto features = static_cast<ptrdiff_t>(shape.features);
  const auto pixels =
      static_cast<ptrdiff_t>(shape.images) * shape.axes[1].output * shape.axes[2].output;
  std::vector<float> out(pixels * features, 77);
  for (const Interval rows : random.Pieces(pixels)) {
    for (const Interval piece : random.Pieces(features)) {
      conv.Run({input,
                filter,
                &out[rows.begin * features + piece.begin],
                features,
                rows,
                piece,
                {bias + piece.begin},
                scratch.data()},
               packed.data());
    }
  }
  return out;
}

TEST(WinogradTest, IsAccurateWhateverTheTilesAndKeepsInfinitiesLocal) {
  Random random;
  for (int trial = 0; trial < 24; ++trial) {
    const ConvShape shape = RandomThreeByThree(random);
    std::vector<float> input = random.Fractions(shape.images * shape.image_step);
    if (trial % 3 == 0) input[input.size() / 3] = std::numeric_limits<float>::infinity();
    std::vector<float> filter = random.Fractions(9 * shape.channels * shape.features);
    std::replace(filter.begin(), filter.end(), 0.0F, 1.0F);
    const std::vector<float> bias = random.Fractions(shape.features);
    std::vector<float> expected;
    for (size_t i = 0; i < shape.images * shape.axes[1].output * shape.axes[2].output; ++i) {
      expected.insert(expected.end(), bias.begin(), bias.end());
      AddPixel(shape, input.data(), filter.data(), static_cast<ptrdiff_t>(i),
               &expected[i * shape.features]);
    }
    // The largest outputs are about four times the square root of the channels.
    const float tolerance = 4e-5F * std::sqrt(static_cast<float>(shape.channels));
    ForEachInstructionSet([&] {
      const size_t patch = trial % 2 == 0 ? 4 : 2;
      const auto run = [&] {
        return WinogradInTiles(shape, patch, input.data(), filter.data(), bias.data(), random);
      };
      const std::vector<float> out = run();
      ASSERT_EQ(out, run()) << "trial " << trial;
      for (size_t i = 0; i < out.size(); ++i) {
        if (out[i] != expected[i]) {
          ASSERT_NEAR(out[i], expected[i], tolerance) << "trial " << trial;
        }
      }
    });
  }
}

}  // namespace
}  // namespace phasor::kernels
