// The lowering of ConvTranspose.

#include <algorithm>
#include <numeric>

#include "phasor/graph/ir.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/array_lowerings.h"
#include "phasor/ops/conv_lowerings.h"

namespace phasor::ops {
namespace {

using ir::Value;
using ir::Values;

// Tap k of input i lands on place i * stride + k * dilation of the uncropped result. Seen as rows
// of `stride` places, each column of that result is an ordinary convolution with some of the taps.
// Neighbouring columns with equally many taps form a band, which is one convolution with the
// columns as further filters. Without dilation, an axis has at most two bands.
struct Band {
  int64_t first_column;
  int64_t columns;
  int64_t first_tap;  // of the first column; those of the others follow it
  int64_t taps;       // for each column
  int64_t tap_step;
  int64_t first_row;  // where the first tap of the first input lands
  int64_t row_step;
};

std::vector<Band> BandsOf(const Slide& slide) {
  const int64_t common = std::gcd(slide.stride, slide.dilation);
  const int64_t tap_step = slide.stride / common;
  const int64_t end = std::min(slide.size, tap_step);
  std::vector<Band> bands;
  for (int64_t tap = 0; tap < end; tap += bands.back().columns) {
    const int64_t longer = slide.size % tap_step;  // this many columns have one tap more
    const int64_t place = tap * slide.dilation;
    bands.push_back({.first_column = place % slide.stride,
                     .columns = slide.dilation > 1 ? 1 : (tap < longer ? longer : end) - tap,
                     .first_tap = tap,
                     .taps = (slide.size - tap - 1) / tap_step + 1,
                     .tap_step = tap_step,
                     .first_row = place / slide.stride,
                     .row_step = slide.dilation / common});
  }
  std::sort(bands.begin(), bands.end(),
            [](const Band& a, const Band& b) { return a.first_column < b.first_column; });
  return bands;
}

class TransposedConv {
 public:
  TransposedConv(Value input, Value filter, int64_t groups, Slides slides)
      : input_(input), filter_(filter), groups_(groups), slides_(std::move(slides)) {}

  Value Lower() {
    Value y = JoinBands();
    Dims dims = {input_.dim(0)};
    for (const Slide& slide : slides_) dims.push_back(Rows(slide) * slide.stride);
    dims.push_back(groups_ * filter_.dim(-2));
    y = ir::Reshape(y, dims);
    for (int i = 0; i < std::ssize(slides_); ++i) {
      y = ir::Slice(y, i + 1, slides_[i].before % slides_[i].stride, slides_[i].count);
    }
    return y;
  }

 private:
  // The rows that hold the cropped result.
  static int64_t Rows(const Slide& slide) {
    return std::max<int64_t>(slide.before % slide.stride + slide.count - 1, 0) / slide.stride + 1;
  }

  // [batch, rows, columns, rows, columns, ..., groups, filters], for the bands chosen so far and
  // all those of later axes.
  Value JoinBands() {
    const int axis = static_cast<int>(chosen_.size());
    if (axis == std::ssize(slides_)) return Convolve();
    const int column_axis = 2 * axis + 2;
    Values pieces;
    int64_t columns = 0;
    for (const Band& band : BandsOf(slides_[axis])) {
      chosen_.push_back(band);
      const Value piece = JoinBands();
      chosen_.pop_back();
      if (!piece.builder().ok()) return piece;
      Dims gap = piece.dims();
      gap[column_axis] = band.first_column - columns;
      pieces.insert(pieces.end(), {piece.builder().Fill(piece.dtype(), gap, 0), piece});
      columns = band.first_column + band.columns;
    }
    return ir::Resize(ir::Concat(pieces, column_axis), column_axis, slides_[axis].stride);
  }

  // The chosen taps, last first: [taps..., channels / groups, groups * columns... * filters].
  Value ChosenFilter() const {
    const int spatial = static_cast<int>(slides_.size());
    const Dims dense = DenseStrides(filter_.dims());
    const int64_t channels = input_.dim(-1) / groups_;
    Dims dims(2 * spatial + 3);
    Dims strides(dims.size());
    int64_t offset = 0;
    const auto set = [&](int axis, int64_t size, int64_t stride) {
      dims[axis] = size;
      strides[axis] = stride;
    };
    for (int i = 0; i < spatial; ++i) {
      const Band& band = chosen_[i];
      set(i, band.taps, band.taps > 1 ? -band.tap_step * dense[i] : 0);
      set(spatial + 2 + i, band.columns, dense[i]);
      offset += (band.first_tap + (band.taps - 1) * band.tap_step) * dense[i];
    }
    set(spatial, channels, 1);
    set(spatial + 1, groups_, channels);
    set(2 * spatial + 2, filter_.dim(-2), filter_.dim(-1));
    const Value taps = ir::Strided(filter_, dims, strides, offset);
    dims[spatial + 1] = NumElements(DimSpan(dims).subspan(spatial + 1));
    return ir::Reshape(taps, DimSpan(dims).first(spatial + 2));
  }

  Value Convolve() const {
    const int spatial = static_cast<int>(slides_.size());
    Value x = input_;
    prim::Conv conv{.strides = prim::Conv::ByAxis(spatial, 1), .groups = groups_};
    Dims after;
    Dims dims = {x.dim(0)};  // as the convolution gives them
    Dims order = {0};
    for (int i = 0; i < spatial; ++i) {
      const Band& band = chosen_[i];
      const int64_t lead = (band.taps - 1) * band.row_step;
      const int64_t first = slides_[i].before / slides_[i].stride - band.first_row - lead;
      const int64_t length = Rows(slides_[i]) + lead;
      const int64_t start = std::clamp<int64_t>(first, 0, x.dim(i + 1));
      const int64_t kept = std::clamp(first + length, start, x.dim(i + 1)) - start;
      x = ir::Slice(x, i + 1, start, kept);
      conv.dilations.push_back(band.row_step);
      conv.padding.push_back(kept > 0 ? start - first : 0);
      after.push_back(length - kept - conv.padding.back());
      dims.push_back(Rows(slides_[i]));
      order.insert(order.end(), {i + 1, spatial + 2 + i});
    }
    dims.push_back(groups_);
    for (const Band& band : chosen_) dims.push_back(band.columns);
    dims.push_back(filter_.dim(-2));
    order.insert(order.end(), {spatial + 1, 2 * spatial + 2});
    return ir::Transpose(ir::Reshape(ir::Conv(x, ChosenFilter(), conv, after), dims), order);
  }

  const Value input_;
  const Value filter_;
  const int64_t groups_;
  const Slides slides_;
  std::vector<Band> chosen_;  // one for each of the first few axes
};

}  // namespace

absl::Status FitTransposed(const Attributes& attributes, DimSpan input, DimSpan sizes,
                           Slides& slides) {
  const int rank = static_cast<int>(input.size());
  PHASOR_ASSIGN_OR_RETURN(const Dims wanted,
                          ForEveryAxis(attributes, "output_sizes", sizes, rank, 0));
  PHASOR_ASSIGN_OR_RETURN(
      const Dims extra,
      ForEveryAxis(attributes, "output_padding",
                   attributes.Get<std::vector<int64_t>>("output_padding"), rank, 0));
  for (int axis = 1; axis + 1 < rank; ++axis) {
    Slide& slide = slides[axis - 1];
    const int64_t length = input[axis];
    if (length > kMaxElements / slide.stride || slide.reach() > kMaxElements) {
      return absl::InvalidArgumentError("the result would be too large");
    }
    const int64_t whole = (length - 1) * slide.stride + slide.reach() + extra[axis];
    if (!sizes.empty()) {
      slide.count = wanted[axis];
    } else if (length != kUnknownSize) {
      slide.count = slide.is_same() ? length * slide.stride : whole - slide.before - slide.after;
      if (slide.count < 0) return absl::InvalidArgumentError("the padding is more than the result");
    }
    if (slide.is_same()) slide.before = slide.SameBefore(std::max<int64_t>(whole - slide.count, 0));
  }
  return absl::OkStatus();
}

Values LowerConvTranspose(Lowering& op) {
  const Attributes& attributes = op.node().attributes;
  const Value x = ToChannelsLast(op, op.operand(0));
  const Value filter = FilterOf(op);
  const Dims sizes = ToChannelsLast(attributes, op.Ints(3));
  absl::StatusOr<Slides> slides = SpatialSlides(attributes, x.dims(), filter.dims());
  const absl::Status fitted =
      slides.ok() ? FitTransposed(attributes, x.dims(), op.Ints(3), *slides) : slides.status();
  if (!fitted.ok() || !op.ok()) return op.builder().Fail(fitted);

  const bool all_sizes = std::ssize(sizes) == x.rank();
  int64_t groups = op.attr<int64_t>("groups");
  if (groups == 0) groups = all_sizes && filter.dim(-2) > 0 ? sizes.back() / filter.dim(-2) : 1;
  if (groups < 1 || groups > x.dim(-1) || x.dim(-1) % groups != 0 || x.dim(-1) != filter.dim(-1)) {
    return op.Fail(x.dim(-1), " input channels in ", groups, " groups do not suit ", filter.dim(-1),
                   " filters");
  }
  if (all_sizes && (sizes.front() != x.dim(0) || sizes.back() != groups * filter.dim(-2))) {
    return op.Fail("output_sizes has the wrong batch or channels");
  }
  // Real filters make a handful. The limit keeps a plan small whatever a file claims.
  constexpr int64_t kMostBands = 4096;
  int64_t bands = 1;
  for (const Slide& slide : *slides) {
    if (slide.dilation > 1) bands *= std::min(slide.size, slide.stride);
  }
  if (bands > kMostBands) {
    return op.Fail("a filter with strides and dilations is past the limit of ", kMostBands,
                   " taps");
  }
  return FinishConv(op, TransposedConv(x, filter, groups, *std::move(slides)).Lower());
}

}  // namespace phasor::ops
