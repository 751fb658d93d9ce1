#include "phasor/kernels/conv_indirect.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "phasor/kernels/conv_shape.h"
#include "phasor/kernels/dot.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {
namespace {

// Runs this short spend too much of their time on starting and stopping.
constexpr size_t kShortRunChannels = 32;
// The most scratch that the table or the band takes, unless one block of rows needs more.
constexpr size_t kPassBytes = size_t{256} << 10;

bool IsPadded(const ConvAxis& axis) {
  const ptrdiff_t last = (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
  return axis.padding > 0 || last - axis.padding >= axis.input;
}

bool IsPointwise(const ConvShape& shape) {
  const ConvAxis& last = shape.axes[2];
  ptrdiff_t step = last.step * last.stride;
  for (size_t i = shape.axes.size(); i-- > 0;) {
    const ConvAxis& axis = shape.axes[i];
    if (axis.taps != 1 || axis.padding != 0 || IsPadded(axis)) return false;
    if (axis.output != 1 && axis.step * axis.stride != step) return false;
    step *= axis.output;
  }
  return shape.images == 1 || shape.image_step == step;
}

bool HasAdjacentTaps(const ConvShape& shape) {
  const ConvAxis& last = shape.axes[2];
  return shape.groups == 1 && last.step * last.dilation == static_cast<ptrdiff_t>(shape.channels);
}

// Short runs are worth joining even where that takes a copy with the padding in it.
bool WantsBand(const ConvShape& shape) {
  const ConvAxis& last = shape.axes[2];
  return shape.channels < kShortRunChannels && HasAdjacentTaps(shape) && IsPadded(last) &&
         last.dilation == 1 && last.stride <= last.taps;
}

// Walks some pixels of the output, a piece of one line at a time.
class LineWalk {
 public:
  LineWalk(const ConvShape& shape, Interval pixels)
      : total(static_cast<ptrdiff_t>(pixels.end - pixels.begin)), shape_(shape) {
    const auto& [planes, lines, last] = shape.axes;
    const auto begin = static_cast<ptrdiff_t>(pixels.begin);
    column = begin % last.output;
    line = begin / last.output % lines.output;
    plane_ = begin / last.output / lines.output % planes.output;
    image_ = begin / last.output / lines.output / planes.output;
  }

  ptrdiff_t count() const { return std::min(shape_.axes[2].output - column, total - done); }

  // The line of `input` under these taps, or null in the padding.
  const char* InputLine(const char* input, ptrdiff_t plane_tap, ptrdiff_t line_tap) const {
    const auto& [planes, lines, last] = shape_.axes;
    const ptrdiff_t z = plane_ * planes.stride + plane_tap * planes.dilation - planes.padding;
    const ptrdiff_t y = line * lines.stride + line_tap * lines.dilation - lines.padding;
    if (z < 0 || z >= planes.input || y < 0 || y >= lines.input) return nullptr;
    return input + (image_ * shape_.image_step + z * planes.step + y * lines.step) *
                       static_cast<ptrdiff_t>(shape_.element_size());
  }

  void Advance() {
    done += count();
    column = 0;
    if (++line < shape_.axes[1].output) return;
    line = 0;
    if (++plane_ < shape_.axes[0].output) return;
    plane_ = 0;
    ++image_;
  }

  const ptrdiff_t total;
  ptrdiff_t done = 0;
  ptrdiff_t column;
  ptrdiff_t line;

 private:
  const ConvShape& shape_;
  ptrdiff_t plane_;
  ptrdiff_t image_;
};

}  // namespace

IndirectKernel::IndirectKernel(const ConvShape& shape)
    : shape_(shape),
      columns_(shape.features / shape.groups),
      pointwise_(IsPointwise(shape)),
      banded_(WantsBand(shape)),
      run_taps_(banded_ || (HasAdjacentTaps(shape) && !IsPadded(shape.axes[2])) ? shape.axes[2].taps
                                                                                : 1),
      runs_(shape.taps() / run_taps_),
      dot_(ProductShape()) {
  if (pointwise_) return;
  const auto& [planes, lines, last] = shape.axes;
  const size_t pixel_bytes = shape.channels * shape.element_size();
  const size_t run_bytes = run_taps_ * pixel_bytes;
  const size_t fitting = kPassBytes / (runs_ * (banded_ ? run_bytes : sizeof(char*)));
  // Neighbouring bands copy some lines twice, so they should be few.
  const size_t most = (banded_ ? 4 : 1) * DotKernel::kRowsPerPass;
  pass_pixels_ = std::clamp(fitting - fitting % DotKernel::kRowGrain, kMaxBlockRows, most);
  if (banded_) {
    const size_t width = std::min<size_t>(last.output, pass_pixels_);
    pass_pixels_ -= pass_pixels_ % width;  // Whole lines copy the least.
    band_width_ = static_cast<ptrdiff_t>(width - 1) * last.stride + last.taps;
    const size_t most_lines =
        std::min(pass_pixels_ / width + 1, shape.images * planes.output * lines.output);
    padding_bytes_ = most_lines * runs_ * band_width_ * pixel_bytes;
  } else if (std::any_of(shape.axes.begin(), shape.axes.end(), IsPadded)) {
    padding_bytes_ = run_bytes;
  }
  table_bytes_ = WholeLines(pass_pixels_ * (banded_ ? 1 : runs_) * sizeof(char*));
}

DotShape IndirectKernel::ProductShape() const {
  const auto& axes = shape_.axes;
  return {.lane = shape_.lane,
          .rows = shape_.images * axes[0].output * axes[1].output * axes[2].output,
          .depth = shape_.taps() * (shape_.channels / shape_.groups),
          .columns = columns_,
          .left = {axes[2].step * axes[2].stride, 1},
          .right = shape_.filter,
          .packed = shape_.packed,
          .runs = runs_,
          .taps = shape_.taps(),
          .tap_step = shape_.filter_tap_step};
}

size_t IndirectKernel::scratch_bytes() const {
  return WholeLines(dot_.scratch_bytes()) + table_bytes_ + padding_bytes_;
}

ptrdiff_t IndirectKernel::FilterOffset(size_t group) const {
  return static_cast<ptrdiff_t>(group * columns_ * shape_.element_size()) * shape_.filter.column;
}

void IndirectKernel::Pack(const void* filter, void* packed) const {
  for (size_t i = 0; i < shape_.groups; ++i) {
    dot_.Pack(static_cast<const char*>(filter) + FilterOffset(i),
              static_cast<char*>(packed) + i * dot_.packed_bytes());
  }
}

void IndirectKernel::Unpack(const void* packed, void* filter) const {
  for (size_t i = 0; i < shape_.groups; ++i) {
    dot_.Unpack(static_cast<const char*>(packed) + i * dot_.packed_bytes(),
                static_cast<char*>(filter) + FilterOffset(i));
  }
}

// The table has a row of entries for each run, with one for each pixel.
void IndirectKernel::PointAtInput(const char* input, Interval pixels, const char** table,
                                  const char* zeros) const {
  const auto& [planes, lines, last] = shape_.axes;
  const ptrdiff_t stride = last.stride;
  const ptrdiff_t step = last.step * static_cast<ptrdiff_t>(shape_.element_size());
  for (LineWalk walk(shape_, pixels); walk.done < walk.total; walk.Advance()) {
    const char** entries = table + walk.done;
    for (ptrdiff_t i = 0; i < planes.taps; ++i) {
      for (ptrdiff_t j = 0; j < lines.taps; ++j) {
        const char* line = walk.InputLine(input, i, j);
        for (ptrdiff_t tap = 0; tap < last.taps; tap += run_taps_, entries += walk.total) {
          const ptrdiff_t x = walk.column * stride + tap * last.dilation - last.padding;
          ptrdiff_t begin = 0;
          ptrdiff_t end = walk.count();
          while (begin < end && (line == nullptr || x + begin * stride < 0))
            entries[begin++] = zeros;
          while (begin < end && x + (end - 1) * stride >= last.input) entries[--end] = zeros;
          for (ptrdiff_t k = begin; k < end; ++k) entries[k] = line + (x + k * stride) * step;
        }
      }
    }
  }
}

// The table has one entry for each pixel, whose runs lie in successive lines of the band.
void IndirectKernel::PointAtBand(const char* input, Interval pixels, const char** table,
                                 char* band) const {
  const auto& [planes, lines, last] = shape_.axes;
  const ptrdiff_t pixel_bytes = last.step * static_cast<ptrdiff_t>(shape_.element_size());
  const ptrdiff_t line_bytes = band_width_ * pixel_bytes;
  const ptrdiff_t step = last.stride * pixel_bytes;
  const bool whole_lines = static_cast<size_t>(last.output) <= pass_pixels_;
  // The first lines under one output line are the last under the one above.
  const ptrdiff_t shared_lines = whole_lines && planes.taps == 1 && lines.dilation == 1
                                     ? std::max<ptrdiff_t>(lines.taps - lines.stride, 0)
                                     : 0;
  for (LineWalk walk(shape_, pixels); walk.done < walk.total; walk.Advance()) {
    const ptrdiff_t first_column = whole_lines ? 0 : walk.column;
    for (ptrdiff_t i = 0; i < planes.taps; ++i) {
      for (ptrdiff_t j = walk.done > 0 && walk.line > 0 ? shared_lines : 0; j < lines.taps; ++j) {
        const char* line = walk.InputLine(input, i, j);
        CopyPadded(line, line != nullptr ? last.input : 0,
                   first_column * last.stride - last.padding, band_width_, pixel_bytes, band);
        band += line_bytes;
      }
    }
    const char* first = band - runs_ * line_bytes + (walk.column - first_column) * step;
    for (ptrdiff_t i = 0, count = walk.count(); i < count; ++i)
      table[walk.done + i] = first + i * step;
  }
}

void IndirectKernel::Run(const ConvTile& tile) const {
  char* const scratch = static_cast<char*>(tile.scratch) + WholeLines(dot_.scratch_bytes());
  auto* const table = reinterpret_cast<const char**>(scratch);
  char* const padding = scratch + table_bytes_;
  if (!banded_ && padding_bytes_ != 0) std::memset(padding, 0, padding_bytes_);
  const auto* const input = static_cast<const char*>(tile.input);
  const auto size = static_cast<ptrdiff_t>(shape_.element_size());
  const ConvAxis& last = shape_.axes[2];
  const size_t pass = pointwise_ ? tile.pixels.end - tile.pixels.begin : pass_pixels_;
  for (size_t pixel = tile.pixels.begin; pixel < tile.pixels.end; pixel += pass) {
    DotTile part{.out_row_step = tile.out_step,
                 .rows = std::min(pass, tile.pixels.end - pixel),
                 .scratch = tile.scratch,
                 .table = pointwise_ ? nullptr : table};
    if (pointwise_) {
      part.left = input + static_cast<ptrdiff_t>(pixel) * last.step * last.stride * size;
    } else if (banded_) {
      PointAtBand(input, {pixel, pixel + part.rows}, table, padding);
      part.run_step = band_width_ * last.step * size;
    } else {
      PointAtInput(input, {pixel, pixel + part.rows}, table, padding);
      part.table_step = part.rows;
    }
    for (size_t feature = tile.features.begin; feature < tile.features.end;) {
      const size_t group = feature / columns_;
      const size_t end = std::min((group + 1) * columns_, tile.features.end);
      const size_t offset = (feature - tile.features.begin) * size;
      part.left_offset = static_cast<ptrdiff_t>(group * (shape_.channels / shape_.groups)) * size;
      part.right = static_cast<const char*>(tile.filter) +
                   (shape_.packed ? static_cast<ptrdiff_t>(group * dot_.packed_bytes())
                                  : FilterOffset(group));
      part.out = static_cast<char*>(tile.out) + offset +
                 static_cast<ptrdiff_t>(pixel - tile.pixels.begin) * tile.out_step * size;
      part.columns = {feature - group * columns_, end - group * columns_};
      part.finish = tile.finish.After(offset);
      dot_.Run(part);
      feature = end;
    }
  }
}

}  // namespace phasor::kernels
