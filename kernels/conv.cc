#include "phasor/kernels/conv.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "hwy/base.h"
#include "phasor/kernels/conv_depthwise.h"
#include "phasor/kernels/copy.h"
#include "phasor/kernels/dot.h"
#include "phasor/kernels/dot_block.h"

namespace phasor::kernels {
namespace {

// Runs this short spend too much of their time on starting and stopping.
constexpr size_t kShortRunChannels = 32;
// The most scratch that the table and the copied edges take, unless one block of rows needs more.
constexpr size_t kPassBytes = size_t{256} << 10;

size_t WholeLines(size_t bytes) { return hwy::RoundUpTo(bytes, kCacheLineBytes); }

bool IsPadded(const ConvAxis& axis) {
  const ptrdiff_t last = (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation;
  return axis.padding > 0 || last - axis.padding >= axis.input;
}

size_t CountTaps(const ConvShape& shape) {
  return shape.axes[0].taps * shape.axes[1].taps * shape.axes[2].taps;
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

// Joining taps costs a copy of each run that crosses an edge.
bool JoinsTaps(const ConvShape& shape) {
  const ConvAxis& axis = shape.axes[2];
  return shape.groups == 1 && axis.step * axis.dilation == static_cast<ptrdiff_t>(shape.channels) &&
         (!IsPadded(axis) || (axis.dilation == 1 && shape.channels < kShortRunChannels));
}

// A slide starts by loading its weights, which a short line does not repay.
bool SlidesDown(const ConvAxis& lines, const ConvAxis& last) {
  constexpr ptrdiff_t kShortLine = 8;
  return last.output <= kShortLine && lines.output >= 2 * last.output && lines.dilation == 1 &&
         lines.stride <= last.stride;
}

// The inputs of one line under a whole FirStretch.
ptrdiff_t FirSpan(const ConvAxis& axis) {
  return static_cast<ptrdiff_t>(kFirOutputs) + (axis.taps - 1) * axis.dilation;
}

bool SuitsFir(const ConvShape& shape) {
  // Longer filters fill vectors with their own taps, and shorter lines waste most of a stretch.
  constexpr ptrdiff_t kLongestSpan = 3 * kFirOutputs;
  constexpr ptrdiff_t kShortestLine = kFirOutputs / 8;
  const auto& [planes, lines, last] = shape.axes;
  return shape.lane == Lane::kF32 && shape.channels == 1 && shape.features == 1 &&
         IsUnused(planes) && last.step == 1 && last.stride == 1 && last.output >= kShortestLine &&
         FirSpan(last) <= kLongestSpan && lines.taps <= kLongestSpan;
}

// Copies `count` pixels of `size` bytes, from pixel `first` on, with zeros for those outside.
void CopyPadded(const char* line, ptrdiff_t width, ptrdiff_t first, ptrdiff_t count, ptrdiff_t size,
                char* to) {
  const ptrdiff_t begin = std::max<ptrdiff_t>(first, 0);
  const ptrdiff_t end = std::min(first + count, width);
  std::memset(to, 0, count * size);
  if (begin < end)
    std::memcpy(to + (begin - first) * size, line + begin * size, (end - begin) * size);
}

}  // namespace

struct ConvKernel::Table {
  const char** entries;  // Where the next run of the current pixel goes.
  size_t step;
  const char* zeros;
  char* edges;  // Free space for copies of runs.
};

ConvKernel::ConvKernel(const ConvShape& shape)
    : shape_(shape),
      element_size_(FindDotBlockKernels(DotForm::kOuter, shape.lane)->element_size),
      depthwise_(shape.groups > 1 && shape.groups == shape.channels &&
                 shape.groups == shape.features),
      products_(depthwise_ ? 1 : shape.groups),
      columns_(shape.features / products_),
      pointwise_(!depthwise_ && IsPointwise(shape)),
      run_taps_(JoinsTaps(shape) ? shape.axes[2].taps : 1),
      runs_(CountTaps(shape) / run_taps_),
      dot_(ProductShape()) {
  const auto& [planes, lines, last] = shape.axes;
  if (depthwise_ && shape.lane == Lane::kF32 && shape.packed && IsUnused(planes) &&
      lines.taps == last.taps && last.dilation == 1) {
    slides_down_ = SlidesDown(lines, last);
    slide_ = FindSlidingKernel(last.taps, slides_down_ ? lines.stride : last.stride);
  }
  if (SuitsFir(shape)) {
    fir_ = FindFirKernel();
    table_bytes_ = WholeLines(lines.taps * sizeof(float*));
    edge_bytes_ = lines.taps * FirSpan(last) * sizeof(float);
    return;
  }
  if (pointwise_ || slide_ != nullptr) return;
  const size_t run_bytes = run_taps_ * shape.channels * element_size_;
  const size_t edge_bytes = run_taps_ > 1 && IsPadded(shape.axes[2]) ? run_bytes : 0;
  const size_t fitting = kPassBytes / (runs_ * (sizeof(char*) + edge_bytes));
  pass_pixels_ =
      std::clamp(fitting - fitting % DotKernel::kRowGrain, kMaxBlockRows, DotKernel::kRowsPerPass);
  table_bytes_ = WholeLines(pass_pixels_ * runs_ * sizeof(char*));
  if (std::any_of(shape.axes.begin(), shape.axes.end(), IsPadded)) {
    zero_bytes_ = WholeLines(run_bytes);
  }
  edge_bytes_ = pass_pixels_ * runs_ * edge_bytes;
}

DotShape ConvKernel::ProductShape() const {
  const auto& axes = shape_.axes;
  return {.lane = shape_.lane,
          .rows = shape_.images * axes[0].output * axes[1].output * axes[2].output,
          .depth = CountTaps(shape_) * (shape_.channels / shape_.groups),
          .columns = columns_,
          .left = {axes[2].step * axes[2].stride, 1},
          .right = shape_.filter,
          .packed = shape_.packed,
          .runs = runs_,
          .taps = CountTaps(shape_),
          .tap_step = shape_.filter_tap_step,
          .depthwise = depthwise_};
}

size_t ConvKernel::scratch_bytes() const {
  return WholeLines(dot_.scratch_bytes()) + table_bytes_ + zero_bytes_ + edge_bytes_;
}

const char* ConvKernel::Filter(const void* filter, size_t product) const {
  return static_cast<const char*>(filter) +
         static_cast<ptrdiff_t>(product * columns_ * element_size_) * shape_.filter.column;
}

std::array<size_t, 4> ConvKernel::packing() const {
  return slide_ != nullptr || fir_ != nullptr ? std::array<size_t, 4>{} : dot_.packing();
}

Block ConvKernel::PlainPacking() const {
  return {CountTaps(shape_),
          columns_,
          {shape_.filter_tap_step, shape_.filter.column},
          {static_cast<ptrdiff_t>(columns_), 1}};
}

void ConvKernel::Pack(const void* filter, void* packed) const {
  if (slide_ != nullptr || fir_ != nullptr) {
    const Block block = PlainPacking();
    FindCopy(element_size_, block)(block, filter, packed);
    return;
  }
  for (size_t i = 0; i < products_; ++i) {
    dot_.Pack(Filter(filter, i), static_cast<char*>(packed) + i * dot_.packed_bytes());
  }
}

void ConvKernel::Unpack(const void* packed, void* filter) const {
  if (slide_ != nullptr || fir_ != nullptr) {
    Block block = PlainPacking();
    std::swap(block.from, block.to);
    FindCopy(element_size_, block)(block, packed, filter);
    return;
  }
  for (size_t i = 0; i < products_; ++i) {
    dot_.Unpack(static_cast<const char*>(packed) + i * dot_.packed_bytes(),
                const_cast<char*>(Filter(filter, i)));
  }
}

// Adds the runs that `count` outputs from `first` on take from one line of the input, which is null
// if it lies in the padding.
void ConvKernel::PointAtLine(const char* line, ptrdiff_t first, ptrdiff_t count,
                             Table& table) const {
  const ConvAxis& axis = shape_.axes[2];
  const ptrdiff_t step = axis.step * static_cast<ptrdiff_t>(element_size_);
  const ptrdiff_t stride = axis.stride;
  const ptrdiff_t last_inside = axis.input - 1 - (run_taps_ - 1) * axis.dilation;
  const auto edge = [&](ptrdiff_t x) -> const char* {
    if (x + run_taps_ <= 0 || x >= axis.input) return table.zeros;
    char* copy = table.edges;
    table.edges += run_taps_ * step;
    CopyPadded(line, axis.input, x, run_taps_, step, copy);
    return copy;
  };
  for (ptrdiff_t tap = 0; tap < axis.taps; tap += run_taps_, table.entries += table.step) {
    const char** entries = table.entries;
    if (line == nullptr) {
      std::fill_n(entries, count, table.zeros);
      continue;
    }
    const ptrdiff_t x = first * stride + tap * axis.dilation - axis.padding;
    ptrdiff_t begin = 0;
    ptrdiff_t end = count;
    for (; begin < end && x + begin * stride < 0; ++begin) {
      entries[begin] = edge(x + begin * stride);
    }
    for (; begin < end && x + (end - 1) * stride > last_inside; --end) {
      entries[end - 1] = edge(x + (end - 1) * stride);
    }
    for (ptrdiff_t i = begin; i < end; ++i) entries[i] = line + (x + i * stride) * step;
  }
}

void ConvKernel::FillTable(const void* input, Interval pixels, Table& table) const {
  const auto& [planes, lines, last] = shape_.axes;
  const char** const entries = table.entries;
  const auto begin = static_cast<ptrdiff_t>(pixels.begin);
  const auto total = static_cast<ptrdiff_t>(pixels.end) - begin;
  ptrdiff_t column = begin % last.output;
  ptrdiff_t line = begin / last.output % lines.output;
  ptrdiff_t plane = begin / last.output / lines.output % planes.output;
  ptrdiff_t image = begin / last.output / lines.output / planes.output;
  // The first taps read input lines that the output line above has found, and copied the edges of.
  const ptrdiff_t line_runs = last.taps / run_taps_;
  const ptrdiff_t overlap =
      lines.dilation == 1 ? lines.taps - std::min(lines.stride, lines.taps) : 0;
  const ptrdiff_t above =
      (lines.taps - overlap) * line_runs * static_cast<ptrdiff_t>(table.step) - last.output;
  for (ptrdiff_t done = 0; done < total; column = 0) {
    const ptrdiff_t count = std::min(last.output - column, total - done);
    table.entries = entries + done;
    const ptrdiff_t shared_taps = line > 0 && done >= last.output ? overlap : 0;
    for (ptrdiff_t i = 0; i < planes.taps; ++i) {
      const ptrdiff_t z = plane * planes.stride + i * planes.dilation - planes.padding;
      for (ptrdiff_t j = 0; j < shared_taps; ++j) {
        for (ptrdiff_t run = 0; run < line_runs; ++run, table.entries += table.step) {
          std::copy_n(table.entries + above, count, table.entries);
        }
      }
      for (ptrdiff_t j = shared_taps; j < lines.taps; ++j) {
        const ptrdiff_t y = line * lines.stride + j * lines.dilation - lines.padding;
        const bool inside = z >= 0 && z < planes.input && y >= 0 && y < lines.input;
        const ptrdiff_t offset = (image * shape_.image_step + z * planes.step + y * lines.step) *
                                 static_cast<ptrdiff_t>(element_size_);
        PointAtLine(inside ? static_cast<const char*>(input) + offset : nullptr, column, count,
                    table);
      }
    }
    done += count;
    if (++line < lines.output) continue;
    line = 0;
    if (++plane < planes.output) continue;
    plane = 0;
    ++image;
  }
}

void ConvKernel::Slide(const ConvTile& tile) const {
  const auto& [planes, lines, last] = shape_.axes;
  const ConvAxis& along = slides_down_ ? lines : last;
  const ConvAxis& across = slides_down_ ? last : lines;
  const auto tap = static_cast<ptrdiff_t>(columns_);
  const ptrdiff_t width = last.output;
  SlidingLine line{
      .input_step = along.step,
      .width = along.input,
      .weights = static_cast<const float*>(tile.filter) + tile.features.begin,
      .tap_steps = slides_down_ ? Steps{tap, last.taps * tap} : Steps{last.taps * tap, tap},
      .out_step = slides_down_ ? width * tile.out_step : tile.out_step,
      .channels = tile.features.end - tile.features.begin,
      .finish = tile.finish};
  const auto begin = static_cast<ptrdiff_t>(tile.pixels.begin);
  const auto end = static_cast<ptrdiff_t>(tile.pixels.end);
  const auto slide_from = [&](ptrdiff_t pixel, ptrdiff_t outputs) {
    const ptrdiff_t row = pixel / width % lines.output;
    const ptrdiff_t column = pixel % width;
    const float* image = static_cast<const float*>(tile.input) + tile.features.begin +
                         pixel / width / lines.output * shape_.image_step;
    ptrdiff_t y = (slides_down_ ? column : row) * across.stride - across.padding;
    for (ptrdiff_t i = 0; i < across.taps; ++i, y += across.dilation) {
      line.lines[i] = y >= 0 && y < across.input ? image + y * across.step : nullptr;
    }
    line.first = (slides_down_ ? row : column) * along.stride - along.padding;
    line.out = static_cast<float*>(tile.out) + (pixel - begin) * tile.out_step;
    line.outputs = outputs;
    slide_(line);
  };
  // A stretch is the tile's part of one line or, when sliding down, of one image.
  const ptrdiff_t stretch = slides_down_ ? lines.output * width : width;
  for (ptrdiff_t first = begin; first < end;) {
    const ptrdiff_t stop = std::min(first - first % stretch + stretch, end);
    if (slides_down_) {
      for (ptrdiff_t top = first; top < std::min(first + width, stop); ++top) {
        slide_from(top, (stop - top + width - 1) / width);
      }
    } else {
      slide_from(first, stop - first);
    }
    first = stop;
  }
}

void ConvKernel::RunFir(const ConvTile& tile) const {
  const auto& [planes, lines, last] = shape_.axes;
  auto* const starts = static_cast<const float**>(tile.scratch);
  auto* const copies = reinterpret_cast<float*>(static_cast<char*>(tile.scratch) + table_bytes_);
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
    fir_(stretch);
    for (ptrdiff_t i = 0; tile.out_step != 1 && i < count; ++i) out[i * tile.out_step] = spaced[i];
    pixel += count;
  }
}

void ConvKernel::Run(const ConvTile& tile) const {
  if (fir_ != nullptr) return RunFir(tile);
  if (slide_ != nullptr) return Slide(tile);
  char* const scratch = static_cast<char*>(tile.scratch) + WholeLines(dot_.scratch_bytes());
  auto* const entries = reinterpret_cast<const char**>(scratch);
  char* const zeros = scratch + table_bytes_;
  if (zero_bytes_ != 0) std::memset(zeros, 0, zero_bytes_);
  const auto size = static_cast<ptrdiff_t>(element_size_);
  const size_t pass = pointwise_ ? tile.pixels.end - tile.pixels.begin : pass_pixels_;
  for (size_t pixel = tile.pixels.begin; pixel < tile.pixels.end; pixel += pass) {
    DotTile part{.out_row_step = tile.out_step,
                 .rows = std::min(pass, tile.pixels.end - pixel),
                 .scratch = tile.scratch};
    if (!pointwise_) {
      Table table{entries, part.rows, zeros, zeros + zero_bytes_};
      FillTable(tile.input, {pixel, pixel + part.rows}, table);
      part.table = entries;
    }
    for (size_t feature = tile.features.begin; feature < tile.features.end;) {
      const size_t product = feature / columns_;
      const size_t end = std::min((product + 1) * columns_, tile.features.end);
      const size_t offset = (feature - tile.features.begin) * element_size_;
      part.table_offset = static_cast<ptrdiff_t>(product * (shape_.channels / products_)) * size;
      if (pointwise_) {
        part.left =
            static_cast<const char*>(tile.input) + part.table_offset +
            static_cast<ptrdiff_t>(pixel) * shape_.axes[2].step * shape_.axes[2].stride * size;
      }
      part.right = shape_.packed
                       ? static_cast<const char*>(tile.filter) + product * dot_.packed_bytes()
                       : Filter(tile.filter, product);
      part.out = static_cast<char*>(tile.out) + offset +
                 static_cast<ptrdiff_t>(pixel - tile.pixels.begin) * tile.out_step * size;
      part.columns = {feature - product * columns_, end - product * columns_};
      part.finish = tile.finish.After(offset);
      dot_.Run(part);
      feature = end;
    }
  }
}

}  // namespace phasor::kernels
