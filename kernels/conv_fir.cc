#include "phasor/kernels/conv_fir.h"

#include <algorithm>
#include <cstddef>

#include "phasor/kernels/conv_line.h"
#include "phasor/kernels/conv_shape.h"
#include "phasor/kernels/copy.h"

namespace phasor::kernels {
namespace {

// The inputs of one line under a whole FirStretch.
ptrdiff_t FirSpan(const ConvAxis& axis) {
  return static_cast<ptrdiff_t>(kFirOutputs) + (axis.taps - 1) * axis.dilation;
}

size_t TableBytes(const ConvAxis& lines) { return WholeLines(lines.taps * sizeof(float*)); }

void CopyTaps(size_t taps, const void* from, ptrdiff_t from_step, void* to, ptrdiff_t to_step) {
  const Block block{1, taps, {0, from_step}, {0, to_step}};
  FindCopy(sizeof(float), block)(block, from, to);
}

}  // namespace

bool FirKernel::Suits(const ConvShape& shape) {
  // Longer filters fill vectors with their own taps, and shorter lines waste most of a stretch.
  constexpr ptrdiff_t kLongestSpan = 3 * kFirOutputs;
  constexpr ptrdiff_t kShortestLine = kFirOutputs / 8;
  const auto& [planes, lines, last] = shape.axes;
  return shape.lane == Lane::kF32 && shape.channels == 1 && shape.features == 1 &&
         IsUnused(planes) && last.step == 1 && last.stride == 1 && last.output >= kShortestLine &&
         FirSpan(last) <= kLongestSpan && lines.taps <= kLongestSpan;
}

// Where each line of the filter starts, and padded copies of those that cross an edge.
size_t FirKernel::scratch_bytes() const {
  const auto& [planes, lines, last] = shape_.axes;
  return TableBytes(lines) + lines.taps * FirSpan(last) * sizeof(float);
}

void FirKernel::Pack(const void* filter, void* packed) const {
  CopyTaps(shape_.taps(), filter, shape_.filter_tap_step, packed, 1);
}

void FirKernel::Unpack(const void* packed, void* filter) const {
  CopyTaps(shape_.taps(), packed, 1, filter, shape_.filter_tap_step);
}

void FirKernel::Run(const ConvTile& tile) const {
  const auto& [planes, lines, last] = shape_.axes;
  auto* const starts = static_cast<const float**>(tile.scratch);
  auto* const copies =
      reinterpret_cast<float*>(static_cast<char*>(tile.scratch) + TableBytes(lines));
  float spaced[kFirOutputs];
  FirStretch stretch{.lines = starts,
                     .line_count = static_cast<size_t>(lines.taps),
                     .taps = last.taps,
                     .dilation = last.dilation,
                     .weights = static_cast<const float*>(tile.filter),
                     .tap_step = shape_.packed ? 1 : shape_.filter_tap_step,
                     .finish = tile.finish};
  const ptrdiff_t span = FirSpan(last);
  const auto begin = static_cast<ptrdiff_t>(tile.pixels.begin);
  const auto end = static_cast<ptrdiff_t>(tile.pixels.end);
  for (ptrdiff_t pixel = begin; pixel < end;) {
    const ptrdiff_t row = pixel / last.output;
    const ptrdiff_t column = pixel % last.output;
    const ptrdiff_t count = std::min({ptrdiff_t{kFirOutputs}, last.output - column, end - pixel});
    const ptrdiff_t x = column - last.padding;
    const float* image =
        static_cast<const float*>(tile.input) + row / lines.output * shape_.image_step;
    ptrdiff_t y = row % lines.output * lines.stride - lines.padding;
    for (ptrdiff_t tap = 0; tap < lines.taps; ++tap, y += lines.dilation) {
      const ptrdiff_t width = y >= 0 && y < lines.input ? last.input : 0;
      const float* line = width > 0 ? image + y * lines.step : nullptr;
      if (x >= 0 && x + span <= width) {
        starts[tap] = line + x;
      } else {
        starts[tap] = copies + tap * span;
        CopyPadded(reinterpret_cast<const char*>(line), width, x, span, sizeof(float),
                   reinterpret_cast<char*>(copies + tap * span));
      }
    }
    float* out = static_cast<float*>(tile.out) + (pixel - begin) * tile.out_step;
    stretch.out = tile.out_step == 1 ? out : spaced;
    stretch.outputs = count;
    loop_(stretch);
    for (ptrdiff_t i = 0; tile.out_step != 1 && i < count; ++i) out[i * tile.out_step] = spaced[i];
    pixel += count;
  }
}

}  // namespace phasor::kernels
