#include "phasor/kernels/conv_winograd.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "hwy/base.h"
#include "phasor/kernels/conv.h"
#include "phasor/kernels/conv_transform.h"
#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {
namespace {

using hwy::DivCeil;
using hwy::RoundUpTo;

constexpr size_t kTaps = 9;
constexpr size_t kMaxPoints = 36;
constexpr size_t kLineFloats = kCacheLineBytes / sizeof(float);
constexpr size_t kMaxPanel = kMaxBlockWidth * kLineFloats;

// With fewer channels or features, the transforms cost what the products save.
constexpr size_t kFewChannels = 8;
// The transformed inputs and products of one pass should leave room in a 1 MB cache for weights,
// which each pass reads anew and so needs enough patches for.
constexpr size_t kPassBytes = size_t{512} << 10;
constexpr size_t kFewestPassPatches = 28;
constexpr size_t kMostPassPatches = 56;

bool Suits(const ConvShape& shape) {
  const auto& [planes, lines, last] = shape.axes;
  const auto plain = [](const ConvAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return shape.lane == Lane::kF32 && shape.packed && shape.groups == 1 && plain(lines) &&
         plain(last) && IsUnused(planes) &&
         std::min(shape.channels, shape.features) >= kFewChannels;
}

// In vector multiply-adds. A patch of 1 stands for the direct method.
size_t Cost(const ConvShape& shape, size_t patch) {
  constexpr size_t kTransformCost = 8;  // Of one vector of one point.
  constexpr size_t kFetchCost = 14;     // Of one vector of weights from memory.
  const size_t lanes = FindWinogradTransforms(2)->lanes;
  const size_t points = (patch + 2) * (patch + 2);
  const size_t patches =
      shape.images * DivCeil(shape.axes[1].output, patch) * DivCeil(shape.axes[2].output, patch);
  const size_t vectors = DivCeil(shape.features, lanes);
  const size_t products = points * shape.channels * vectors * std::max(patches, kFetchCost);
  if (patch == 1) return products;
  return products + kTransformCost * points * patches * (DivCeil(shape.channels, lanes) + vectors);
}

// An odd number of cache lines, so that the points of a patch fall into different cache sets.
size_t PointStep(size_t elements) { return (DivCeil(elements, kLineFloats) | 1) * kLineFloats; }

ConvShape Unpacked(ConvShape shape) {
  shape.packed = false;
  return shape;
}

}  // namespace

// The first output of a patch.
struct WinogradKernel::Corner {
  ptrdiff_t image;
  ptrdiff_t y;
  ptrdiff_t x;
};

size_t WinogradKernel::BestPatch(const ConvShape& shape) {
  if (!Suits(shape)) return 0;
  const size_t patch = Cost(shape, 4) < Cost(shape, 2) ? 4 : 2;
  // The larger weights must buy a clear gain.
  return Cost(shape, patch) * 4 < Cost(shape, 1) * 3 ? patch : 0;
}

WinogradKernel::WinogradKernel(const ConvShape& shape, size_t patch)
    : shape_(shape),
      patch_(patch),
      points_((patch + 2) * (patch + 2)),
      transforms_(FindWinogradTransforms(patch)),
      padded_channels_(RoundUpTo(shape.channels, transforms_->lanes)),
      panel_(std::min(
          RoundUpTo(shape.features, transforms_->lanes),
          FindDotBlockKernels(DotForm::kOuter, Lane::kF32)->max_width * transforms_->lanes)),
      patches_across_(DivCeil(shape.axes[2].output, patch)),
      patches_down_(DivCeil(shape.axes[1].output, patch)),
      pass_patches_(
          std::min(std::clamp(kPassBytes / (points_ * (padded_channels_ + panel_) * sizeof(float)),
                              kFewestPassPatches, kMostPassPatches),
                   shape.images * patches_down_ * patches_across_)),
      input_step_(PointStep(pass_patches_ * padded_channels_)),
      product_step_(PointStep(pass_patches_ * panel_)),
      dot_({.rows = pass_patches_,
            .depth = shape.channels,
            .columns = panel_,
            .left = {static_cast<ptrdiff_t>(padded_channels_), 1},
            .right = {static_cast<ptrdiff_t>(panel_), 1}}),
      direct_(Unpacked(shape)) {}

size_t WinogradKernel::line_grain() const {
  return patch_ * std::clamp<size_t>(pass_patches_ / patches_across_, 1, patches_down_);
}

size_t WinogradKernel::scratch_bytes() const {
  const size_t floats = points_ * (input_step_ + product_step_) + padded_channels_ + kMaxPanel;
  const size_t mending = DotKernel::kRowsPerPass * kMaxPanel * sizeof(float);
  return std::max(WholeLines(dot_.scratch_bytes()) + floats * sizeof(float),
                  mending + direct_.scratch_bytes());
}

// The layout is [panels, points, channels, panel_].
size_t WinogradKernel::packed_bytes() const {
  return WholeLines(RoundUpTo(shape_.features, panel_) * points_ * shape_.channels * sizeof(float));
}

void WinogradKernel::Pack(const void* filter, void* packed) const {
  const size_t point_step = shape_.channels * panel_;
  auto* to = static_cast<float*>(packed);
  for (size_t first = 0; first < shape_.features; first += panel_, to += points_ * point_step) {
    const Block block{kTaps,
                      std::min(panel_, shape_.features - first),
                      {shape_.filter_tap_step, shape_.filter.column},
                      {static_cast<ptrdiff_t>(panel_), 1}};
    const CopyKernel copy = FindCopy(sizeof(float), block);
    const float* from =
        static_cast<const float*>(filter) + static_cast<ptrdiff_t>(first) * shape_.filter.column;
    float taps[kTaps * kMaxPanel] = {};
    for (size_t channel = 0; channel < shape_.channels; ++channel) {
      copy(block, from + static_cast<ptrdiff_t>(channel) * shape_.filter.row, taps);
      transforms_->filter(taps, panel_, to + channel * panel_, point_step);
    }
  }
}

WinogradKernel::Corner WinogradKernel::CornerOf(size_t patch) const {
  return {static_cast<ptrdiff_t>(patch / patches_across_ / patches_down_),
          static_cast<ptrdiff_t>(patch / patches_across_ % patches_down_ * patch_),
          static_cast<ptrdiff_t>(patch % patches_across_ * patch_)};
}

void WinogradKernel::Advance(Corner& corner) const {
  corner.x += static_cast<ptrdiff_t>(patch_);
  if (corner.x < shape_.axes[2].output) return;
  corner = {corner.image, corner.y + static_cast<ptrdiff_t>(patch_), 0};
  if (corner.y >= shape_.axes[1].output) corner = {corner.image + 1, 0, 0};
}

void WinogradKernel::TransformInputs(const ConvTile& tile, Interval patches, const float* zeros,
                                     float* to) const {
  const auto& [planes, lines, last] = shape_.axes;
  const auto side = static_cast<ptrdiff_t>(patch_ + 2);
  Corner corner = CornerOf(patches.begin);
  for (size_t i = patches.begin; i < patches.end; ++i, Advance(corner), to += padded_channels_) {
    const float* image = static_cast<const float*>(tile.input) + corner.image * shape_.image_step;
    const ptrdiff_t top = corner.y - lines.padding;
    const ptrdiff_t left = corner.x - last.padding;
    const float* pixels[kMaxPoints];
    const float** next = pixels;
    for (ptrdiff_t y = top; y < top + side; ++y) {
      const size_t width = y >= 0 && y < lines.input ? last.input : 0;
      for (ptrdiff_t x = left; x < left + side; ++x) {
        *next++ = static_cast<size_t>(x) < width ? image + y * lines.step + x * last.step : zeros;
      }
    }
    transforms_->input(pixels, shape_.channels, to, input_step_);
  }
}

bool WinogradKernel::TransformOutputs(const ConvTile& tile, Interval patches, Interval features,
                                      const float* from, float* unwanted) const {
  const auto& [planes, lines, last] = shape_.axes;
  const auto side = static_cast<ptrdiff_t>(patch_);
  const size_t skipped = features.begin - tile.features.begin;
  const size_t tile_pixels = tile.pixels.end - tile.pixels.begin;
  float* out = static_cast<float*>(tile.out) + skipped;
  const DotFinish finish = tile.finish.After(skipped * sizeof(float));
  bool any_nan = false;
  Corner corner = CornerOf(patches.begin);
  for (size_t i = patches.begin; i < patches.end; ++i, Advance(corner), from += panel_) {
    float* pixels[kMaxPoints];
    float** next = pixels;
    for (ptrdiff_t y = corner.y; y < corner.y + side; ++y) {
      const ptrdiff_t width = y < lines.output ? last.output : 0;
      const ptrdiff_t line = (corner.image * lines.output + y) * last.output -
                             static_cast<ptrdiff_t>(tile.pixels.begin);
      for (ptrdiff_t x = corner.x; x < corner.x + side; ++x) {
        const bool wanted = x < width && static_cast<size_t>(line + x) < tile_pixels;
        *next++ = wanted ? out + (line + x) * tile.out_step : unwanted;
      }
    }
    any_nan |=
        transforms_->output(from, product_step_, features.end - features.begin, finish, pixels);
  }
  return any_nan;
}

void WinogradKernel::MendNans(const ConvTile& tile) const {
  auto* direct = static_cast<float*>(tile.scratch);
  ConvTile part = tile;
  part.out = direct;
  part.out_step = kMaxPanel;
  part.scratch = direct + DotKernel::kRowsPerPass * kMaxPanel;
  for (size_t first = tile.features.begin; first < tile.features.end; first += kMaxPanel) {
    const size_t skipped = first - tile.features.begin;
    part.features = {first, std::min(first + kMaxPanel, tile.features.end)};
    part.finish = tile.finish.After(skipped * sizeof(float));
    for (size_t pixel = tile.pixels.begin; pixel < tile.pixels.end; ++pixel) {
      const size_t index = pixel - tile.pixels.begin;
      const size_t row = index % DotKernel::kRowsPerPass;
      if (row == 0) {
        part.pixels = {pixel, std::min(pixel + DotKernel::kRowsPerPass, tile.pixels.end)};
        direct_.Run(part);
      }
      float* out =
          static_cast<float*>(tile.out) + static_cast<ptrdiff_t>(index) * tile.out_step + skipped;
      for (size_t i = 0; i < part.features.end - first; ++i) {
        if (std::isnan(out[i])) out[i] = direct[row * kMaxPanel + i];
      }
    }
  }
}

void WinogradKernel::Run(const ConvTile& tile, const void* packed) const {
  auto* inputs =
      reinterpret_cast<float*>(static_cast<char*>(tile.scratch) + WholeLines(dot_.scratch_bytes()));
  float* products = inputs + points_ * input_step_;
  float* unwanted = products + points_ * product_step_;
  float* zeros = unwanted + kMaxPanel;
  std::fill_n(zeros, shape_.channels, 0.0F);

  // Patches lie on a grid fixed to the image, so tiling changes no bit.
  const auto first_patch_in_row = [&](size_t pixel) {
    const size_t line = pixel / shape_.axes[2].output;
    const size_t lines = shape_.axes[1].output;
    return (line / lines * patches_down_ + line % lines / patch_) * patches_across_;
  };
  const size_t begin = first_patch_in_row(tile.pixels.begin);
  const size_t end = first_patch_in_row(tile.pixels.end - 1) + patches_across_;
  const size_t pass = DivCeil(end - begin, DivCeil(end - begin, pass_patches_));
  const size_t weight_step = shape_.channels * panel_;
  bool any_nan = false;
  for (size_t patch = begin; patch < end; patch += pass) {
    const Interval patches{patch, std::min(patch + pass, end)};
    TransformInputs(tile, patches, zeros, inputs);
    for (size_t feature = tile.features.begin; feature < tile.features.end;) {
      const size_t panel = feature / panel_;
      const Interval features{feature, std::min((panel + 1) * panel_, tile.features.end)};
      const size_t column = feature - panel * panel_;
      // Whole vectors, as the transform reads them and the product reads the weights in place.
      const size_t aligned = column - column % transforms_->lanes;
      DotTile product{
          .out_row_step = static_cast<ptrdiff_t>(panel_),
          .rows = patches.end - patches.begin,
          .columns = {aligned, RoundUpTo(features.end - panel * panel_, transforms_->lanes)},
          .scratch = tile.scratch};
      for (size_t point = 0; point < points_; ++point) {
        product.left = inputs + point * input_step_;
        product.right = static_cast<const float*>(packed) + (panel * points_ + point) * weight_step;
        product.out = products + point * product_step_ + aligned;
        dot_.Run(product);
      }
      any_nan |= TransformOutputs(tile, patches, features, products + column, unwanted);
      feature = features.end;
    }
  }
  if (any_nan) MendNans(tile);
}

}  // namespace phasor::kernels
