#include "phasor/kernels/conv_depthwise.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "hwy/base.h"
#include "phasor/kernels/conv_line.h"
#include "phasor/kernels/conv_shape.h"
#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {
namespace {

// One call sums no more than this part of a filter, which stops long sums from stalling.
constexpr ptrdiff_t kMostLines = 16;
constexpr ptrdiff_t kMostTaps = 60;

// A block of outputs starts by loading its weights, which a short line does not repay.
bool SlidesDown(const ConvAxis& lines, const ConvAxis& last) {
  constexpr ptrdiff_t kShortLine = 8;
  return last.output <= kShortLine && lines.output >= 2 * last.output;
}

}  // namespace

bool DepthwiseKernel::Suits(const ConvShape& shape) {
  const size_t lanes = FindDotBlockKernels(DotForm::kOuter, shape.lane)->lanes;
  return shape.groups > 1 && 2 * shape.channels <= lanes * shape.groups &&
         shape.features < lanes * shape.groups;
}

DepthwiseKernel::DepthwiseKernel(const ConvShape& shape)
    : shape_(shape),
      slides_down_(SlidesDown(shape.axes[1], shape.axes[2])),
      slide_(FindSlidingLoop(shape.lane)),
      row_bytes_(WholeLines(shape.features * shape.element_size())) {
  const ConvAxis& along = shape.axes[slides_down_ ? 1 : 2];
  const ConvAxis& across = shape.axes[slides_down_ ? 2 : 1];
  if (shape.lane != Lane::kF32 || shape.channels != shape.groups ||
      shape.features != shape.groups || shape.axes[0].taps != 1 || along.taps != across.taps ||
      along.dilation != 1) {
    return;
  }
  if (const SlidingLoop square = FindSquareLoop(along.taps, along.stride, 1)) slide_ = square;
  if (across.stride == along.stride && across.dilation == 1) {
    slide_pair_ = FindSquareLoop(along.taps, along.stride, 2);
  }
}

size_t DepthwiseKernel::packed_bytes() const {
  return shape_.taps() * (shape_.channels / shape_.groups) * row_bytes_;
}

// Calls `visit(block, bytes into the filter, bytes into the packed one)` for each copy that packs.
template <typename Visitor>
void DepthwiseKernel::ForEachCopy(Interval features, const Visitor& visit) const {
  const auto size = static_cast<ptrdiff_t>(shape_.element_size());
  const auto depth = static_cast<ptrdiff_t>(shape_.channels / shape_.groups);
  const auto row = static_cast<ptrdiff_t>(row_bytes_) / size;
  const auto first = static_cast<ptrdiff_t>(features.begin);
  const Block block{shape_.taps(),
                    features.end - features.begin,
                    {shape_.filter_tap_step, shape_.filter.column},
                    {depth * row, 1}};
  for (ptrdiff_t i = 0; i < depth; ++i) {
    visit(block, (i * shape_.filter.row + first * shape_.filter.column) * size,
          (i * row + first) * size);
  }
}

void DepthwiseKernel::PackFeatures(const void* filter, Interval features, void* packed) const {
  ForEachCopy(features, [&](const Block& block, ptrdiff_t in_filter, ptrdiff_t in_packed) {
    FindCopy(shape_.element_size(), block)(block, static_cast<const char*>(filter) + in_filter,
                                           static_cast<char*>(packed) + in_packed);
  });
}

void DepthwiseKernel::Pack(const void* filter, void* packed) const {
  PackFeatures(filter, {0, shape_.features}, packed);
}

void DepthwiseKernel::Unpack(const void* packed, void* filter) const {
  ForEachCopy({0, shape_.features}, [&](Block block, ptrdiff_t in_filter, ptrdiff_t in_packed) {
    std::swap(block.from, block.to);
    FindCopy(shape_.element_size(), block)(block, static_cast<const char*>(packed) + in_packed,
                                           static_cast<char*>(filter) + in_filter);
  });
}

HWY_INLINE void DepthwiseKernel::RunLines(const ConvTile& tile, const char* weights, Place place,
                                          bool pair, SlidingLine& line) const {
  const ConvAxis& planes = shape_.axes[0];
  const ConvAxis& along = shape_.axes[slides_down_ ? 1 : 2];
  const ConvAxis& across = shape_.axes[slides_down_ ? 2 : 1];
  const auto size = static_cast<ptrdiff_t>(shape_.element_size());
  const auto tap_bytes = static_cast<ptrdiff_t>(line.group_channels * row_bytes_);
  SlidingLine::Source sources[kMostLines];
  line.sources = sources;
  line.source_count = 0;
  line.accumulate = false;
  const auto slide = [&](bool is_last) {
    for (ptrdiff_t tap = 0; tap < along.taps; tap += kMostTaps) {
      line.taps = std::min(kMostTaps, along.taps - tap);
      line.first_input = place.along * along.stride + tap * along.dilation - along.padding;
      line.weights = weights + tap * line.tap_step;
      line.finish = is_last && tap + kMostTaps >= along.taps ? tile.finish : DotFinish{};
      (pair ? slide_pair_ : slide_)(line);
      line.accumulate = true;
    }
    line.source_count = 0;
  };
  for (ptrdiff_t i = 0; i < planes.taps; ++i) {
    const ptrdiff_t z = place.plane * planes.stride + i * planes.dilation - planes.padding;
    for (ptrdiff_t j = 0; j < across.taps + (pair ? across.stride : 0); ++j) {
      const ptrdiff_t y = place.across * across.stride + j * across.dilation - across.padding;
      const bool inside = z >= 0 && z < planes.input && y >= 0 && y < across.input;
      const ptrdiff_t offset = place.image * shape_.image_step + z * planes.step + y * across.step;
      if (line.source_count == kMostLines) slide(/*is_last=*/false);
      sources[line.source_count++] = {
          inside ? static_cast<const char*>(tile.input) + offset * size : nullptr,
          (i * across.taps * along.taps + (slides_down_ ? j : j * along.taps)) * tap_bytes};
    }
  }
  slide(/*is_last=*/true);
}

void DepthwiseKernel::Run(const ConvTile& tile) const {
  if (!shape_.packed) PackFeatures(tile.filter, tile.features, tile.scratch);
  const auto* weights = static_cast<const char*>(shape_.packed ? tile.filter : tile.scratch);
  const auto& [planes, lines, last] = shape_.axes;
  const ConvAxis& along = slides_down_ ? lines : last;
  const auto size = static_cast<ptrdiff_t>(shape_.element_size());
  const size_t depth = shape_.channels / shape_.groups;
  const ptrdiff_t width = last.output;
  SlidingLine line{
      .input_step = along.step * size,
      .width = along.input,
      .stride = along.stride,
      .dilation = along.dilation,
      .tap_step = static_cast<ptrdiff_t>(depth * row_bytes_) * (slides_down_ ? last.taps : 1),
      .channel_step = static_cast<ptrdiff_t>(row_bytes_),
      .group_channels = depth,
      .group_features = shape_.features / shape_.groups,
      .features = tile.features,
      .out_step = tile.out_step * size * (slides_down_ ? width : 1),
      .out_line_step = tile.out_step * size * (slides_down_ ? 1 : width)};

  const auto begin = static_cast<ptrdiff_t>(tile.pixels.begin);
  const auto end = static_cast<ptrdiff_t>(tile.pixels.end);
  const ptrdiff_t plane_pixels = lines.output * width;
  for (ptrdiff_t plane = begin / plane_pixels; plane * plane_pixels < end; ++plane) {
    // The tile's part of this plane runs from `first` to just before `stop`.
    const auto first = std::div(std::max<ptrdiff_t>(begin - plane * plane_pixels, 0), width);
    const auto stop = std::div(std::min(end - plane * plane_pixels, plane_pixels), width);
    // The outputs that it has of a line.
    const auto span = [&](ptrdiff_t i) {
      if (slides_down_) {
        return std::pair(first.quot + (i < first.rem ? 1 : 0), stop.quot + (i < stop.rem ? 1 : 0));
      }
      return std::pair(i == first.quot ? first.rem : 0, i == stop.quot ? stop.rem : width);
    };
    const ptrdiff_t lines_end = slides_down_ ? width : stop.quot + 1;
    Place place{plane / planes.output, plane % planes.output, slides_down_ ? 0 : first.quot};
    while (place.across < lines_end) {
      const auto outputs = span(place.across);
      const bool pair = slide_pair_ != nullptr && place.across + 1 < lines_end &&
                        span(place.across + 1) == outputs;
      place.along = outputs.first;
      line.outputs = outputs.second - outputs.first;
      if (line.outputs > 0) {
        line.out = static_cast<char*>(tile.out) +
                   ((plane * plane_pixels - begin) * tile.out_step * size +
                    place.across * line.out_line_step + place.along * line.out_step);
        RunLines(tile, weights, place, pair, line);
      }
      place.across += pair ? 2 : 1;
    }
  }
}

}  // namespace phasor::kernels
