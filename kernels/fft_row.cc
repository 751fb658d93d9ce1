#include "phasor/kernels/fft_row.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_lookahead.h"
#include "phasor/kernels/fft_loops.h"
#include "phasor/kernels/fft_tables.h"

namespace phasor::kernels::fft {
namespace {

// A way to do a transform, by the one size that decides it.
struct Option {
  size_t size = 0;
  double cost = Toolbox<float>::kImpossible;
};

// The four-step method, with the row as a matrix of `height` rows: transform its columns,
// transpose, multiply by twiddles, and transform the columns again. Both times adjacent columns
// fill the lanes. A height of one vector takes the first two steps in one pass. Of real values,
// only the lower half of the rows is kept after the first step.
template <typename T>
class MatrixFft final : public RowFft<T> {
 public:
  static Option BestHeight(Toolbox<T>& toolbox, const RowSpec& spec) {
    const size_t length = spec.length;
    Option best;
    if (toolbox.LaneCost(length) >= best.cost) return best;
    for (size_t factor = 1; factor * factor <= length; ++factor) {
      if (length % factor != 0) continue;
      for (const size_t height : {factor, length / factor}) {
        const double cost = Cost(toolbox, height, length / height, spec.real);
        if (cost < best.cost) best = {height, cost};
      }
    }
    return best;
  }

  // Shifts by whole rows, and conjugation, are only other twiddles: conj(z) is -i times z with its
  // parts swapped, and the first step gives the conjugates if it runs in the other direction.
  MatrixFft(Toolbox<T>& toolbox, const RowSpec& spec, size_t height, const FftEdges& edges = {})
      : butterflies_(toolbox.butterflies),
        moves_(toolbox.moves),
        lanes_(toolbox.lanes),
        height_(height),
        rows_(spec.real ? height / 2 + 1 : height),
        width_(spec.length / height),
        conjugates_(edges.conjugates),
        inverse_(spec.inverse != conjugates_),
        real_(spec.real),
        second_(toolbox, {width_, spec.inverse}),
        twiddles_(RoundUp(rows_, lanes_) * width_, lanes_),
        places_(second_.places(), second_.places() + width_),
        band_parts_(2 * lanes_ * (width_ + 1)),
        bands_parts_(DivideUp(rows_, lanes_) * band_parts_),
        strip_parts_(2 * lanes_ * std::max(height_, lanes_)) {
    if (height_ != lanes_) first_.emplace(toolbox, RowSpec{height_, inverse_, 1, spec.real});
    places_.resize(std::max(width_, lanes_), width_);  // missing columns go to a spare slot
    const Roots<T> roots(spec.length, spec.inverse, spec.scale);
    for (size_t row = 0; row < rows_; row += lanes_) {
      for (size_t column = 0; column < width_; ++column) {
        const size_t slot = row * width_ + second_.WeightPlace(column) * lanes_;
        for (size_t lane = 0; lane < lanes_; ++lane) {
          const std::complex<T> root =
              roots((Start(row, rows_) + lane) * (column + edges.input_shift) +
                    column * (spec.length - edges.output_shift));
          twiddles_.Set(slot + lane, conjugates_ ? std::complex(root.imag(), -root.real()) : root);
        }
      }
    }
  }

  void Run(const Rows<T>& from, const Rows<T>& to, T* workspace, Crew& crew) const override {
    crew.Share(width_, [&](Range columns, size_t thread, Lookahead& lookahead) {
      if (!first_ && width_ >= lanes_) {
        return butterflies_.transform_and_turn[from.format](
            {inverse_, columns.end - columns.begin, &places_[columns.begin], conjugates_},
            AsMatrix(from, width_, columns.begin), workspace, lookahead);
      }
      TransformColumns(from, columns, workspace, workspace + bands_parts_ + thread * thread_parts(),
                       lookahead);
    });
    crew.Share(rows_, [&](Range rows, size_t /*thread*/, Lookahead& lookahead) {
      TransformBands(workspace, rows, to, lookahead);
    });
  }

  size_t workspace_parts() const override { return bands_parts_ + strip_parts_; }

  // A CPU prefetches past the end of a strip, which must not take lines from another thread.
  size_t thread_parts() const override { return 2 * strip_parts_; }

  size_t visits() const override {
    return DivideUp(width_, lanes_) * StripVisits() + DivideUp(rows_, lanes_) * second_.visits();
  }

  size_t table_bytes() const override {
    return twiddles_.bytes() + places_.size() * sizeof(uint32_t) + second_.table_bytes() +
           (first_ ? first_->table_bytes() : 0);
  }

 private:
  static double Cost(Toolbox<T>& toolbox, size_t height, size_t width, bool real) {
    using Box = Toolbox<T>;
    const size_t lanes = toolbox.lanes;
    const size_t rows = real ? height / 2 + 1 : height;
    const auto side = static_cast<double>(lanes);
    const auto bands = static_cast<double>(DivideUp(rows, lanes));
    const auto strips = static_cast<double>(DivideUp(width, lanes));
    // Fused, the transform needs no loads, stores or calls of its own.
    double strip = height == lanes ? (toolbox.LaneCost(height) - 2 * Box::kCallCost) * 0.6
                                   : toolbox.LaneCost(height, real) + bands * Box::kCallCost;
    strip += bands * side * (Box::kTransposeCost + 1);
    if (width < lanes) strip += Box::kCopyCost * static_cast<double>(height) + Box::kCallCost;
    double band = toolbox.LaneCost(width);
    if (real || rows < lanes) band += Box::kCopyCost * static_cast<double>(width) + Box::kCallCost;
    // Stores that straddle cache lines.
    if (height % (lanes / 2) != 0) band += static_cast<double>(width);
    return (strips * strip + bands * band) * Imbalance(rows, width, lanes);
  }

  // A long line needs several bands, for threads to share. More bands keep each within the L2
  // cache, but past 16 the long steps down the columns cost more, until the bands are very long.
  static double Imbalance(size_t rows, size_t width, size_t lanes) {
    constexpr size_t kLongLineBytes = 512 << 10;
    constexpr size_t kCachedWidth = 2048;
    constexpr size_t kLongestWidth = 16384;
    constexpr double kLossForEachHalving = 0.15;
    const size_t size = rows * width;
    if (2 * sizeof(T) * size < kLongLineBytes) return 1;
    const auto ideal = static_cast<double>(
        std::max(std::clamp(size / kCachedWidth, 8 * lanes, 16 * lanes), size / kLongestWidth));
    return 1 + kLossForEachHalving * std::abs(std::log2(static_cast<double>(rows) / ideal));
  }

  size_t StripVisits() const {
    return (first_ ? first_->visits() : 0) + 2 * RoundUp(rows_, lanes_);
  }

  // From a column on.
  static Rows<T> AsMatrix(const Rows<T>& row, size_t width, size_t column = 0) {
    return {row.AtColumn(column).real, row.imag, row.AtColumn(width).real - row.real, row.format};
  }

  // The columns of a matrix.
  static Lines<T> AsLines(const Rows<T>& rows) {
    return {rows.real, rows.real + rows.imag, rows.step, rows.format == kInterleaved ? 2 : 1};
  }

  // The CPU cannot foresee the steps down a column, so a line that is far past the L2 cache has
  // each strip of a matrix fetched during the work on the one before.
  Scout ScoutFor(const Rows<T>& matrix, size_t rows, size_t visits) const {
    constexpr size_t kFarBytes = 3 << 20;
    if (bands_parts_ * sizeof(T) < kFarBytes) return {};
    Lines<T> plane = AsLines(matrix);
    const Stream real = StreamOf(plane, lanes_, rows);
    plane.real = plane.imag;
    return {real, matrix.format == kSplit ? StreamOf(plane, lanes_, rows) : Stream(), visits};
  }

  // The last vector of an extent overlaps the one before, rather than be partly filled.
  size_t Start(size_t next, size_t extent) const {
    return std::min(next, std::max(extent, lanes_) - lanes_);
  }

  // A strip of columns at a time, into one band of slots for each vector of rows.
  void TransformColumns(const Rows<T>& from, Range columns, T* bands, T* strip_slots,
                        Lookahead& lookahead) const {
    const auto lanes = static_cast<ptrdiff_t>(lanes_);
    const Rows<T> slots = {strip_slots, lanes, 2 * lanes, kSplit};
    if (rows_ < lanes_) std::fill(slots.AtRow(rows_).real, slots.AtRow(lanes_).real, T{0});
    const TurnLoop<T> turn = first_ ? butterflies_.turn : butterflies_.transform_and_turn[kSplit];
    const Scout scout = ScoutFor(AsMatrix(from, width_), height_, StripVisits());
    for (size_t next = columns.begin; next < columns.end; next += lanes_) {
      const size_t column = Start(next, width_);
      const Rows<T> strip = AsMatrix(from, width_, column);
      if (scout.is_active()) lookahead = scout.At(column + lanes_);
      if (width_ < lanes_) {
        moves_.gather({width_, height_, first_ ? first_->places() : nullptr}, AsLines(strip),
                      slots.real, lookahead);
      }
      if (first_) first_->Run(width_ < lanes_ ? nullptr : &strip, nullptr, slots.real, lookahead);
      T* band = bands;
      for (size_t row = 0; row < rows_; row += lanes_, band += band_parts_) {
        turn({inverse_, lanes_, &places_[column], conjugates_}, slots.AtRow(Start(row, rows_)),
             band, lookahead);
      }
    }
  }

  [[gnu::always_inline]] void TransformBands(T* bands, Range rows, const Rows<T>& to,
                                             Lookahead& lookahead) const {
    const bool direct = !real_ && rows_ >= lanes_;
    T* band = rows.begin == 0 ? bands : bands + rows.begin / lanes_ * band_parts_;
    const Scout scout = real_ ? Scout() : ScoutFor(AsMatrix(to, height_), width_, second_.visits());
    for (size_t next = rows.begin; next < rows.end; next += lanes_, band += band_parts_) {
      const size_t row = Start(next, rows_);
      const Rows<T> result = AsMatrix(to, height_, row);
      if (scout.is_active()) lookahead = scout.At(row + lanes_);
      second_.RunWeighted(twiddles_.data() + 2 * next * width_, direct ? &result : nullptr, band,
                          lookahead);
      if (real_) {
        moves_.fold_band[to.format](height_, width_, {row, std::min(row + lanes_, rows_)}, band,
                                    to);
      } else if (!direct) {
        moves_.scatter({height_, width_}, band, AsLines(result), lookahead);
      }
    }
  }

  const ButterflyLoops<T>& butterflies_;
  const MoveLoops<T>& moves_;
  size_t lanes_;
  size_t height_;
  size_t rows_;  // that are kept
  size_t width_;
  bool conjugates_;
  bool inverse_;  // of the first step
  bool real_;
  std::optional<LaneFft<T>> first_;
  LaneFft<T> second_;
  Table<T> twiddles_;
  std::vector<uint32_t> places_;
  size_t band_parts_;
  size_t bands_parts_;
  size_t strip_parts_;
};

bool IsSmooth(size_t length) {
  for (const size_t prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

// Bluestein's method, for lengths with a large prime factor. As 2 j k = j^2 + k^2 - (k - j)^2, the
// transform is a convolution with a chirp between two products with it; and a convolution can be
// done at any length that is long enough.
template <typename T>
class ChirpFft final : public RowFft<T> {
 public:
  static Option BestLength(Toolbox<T>& toolbox, const RowSpec& spec) {
    if (IsSmooth(spec.length)) return {};  // it does several times the work, so it cannot win
    const size_t least = spec.length + spec.outputs() - 1;
    Option best;
    // Doubled often enough, one of these comes within an eighth of any length.
    for (size_t length : {1, 3, 5, 7, 9, 15, 25}) {
      while (length < least) length *= 2;
      const size_t products = DivideUp(2 * length + spec.outputs(), toolbox.lanes);
      const double cost = 2 * MatrixFft<T>::BestHeight(toolbox, {length}).cost +
                          Toolbox<T>::kCopyCost * static_cast<double>(products) +
                          4 * Toolbox<T>::kCallCost;
      if (cost < best.cost) best = {length, cost};
    }
    return best;
  }

  ChirpFft(Toolbox<T>& toolbox, const RowSpec& spec, size_t padded)
      : moves_(toolbox.moves),
        spec_(spec),
        padded_(padded),
        pitch_(PlanePitch<T>(padded)),
        inner_(toolbox, {padded}, MatrixFft<T>::BestHeight(toolbox, {padded}).size),
        chirp_(spec.length, toolbox.lanes),
        filter_(padded, toolbox.lanes) {
    // The filter's spectrum is worked out in double precision, where its own error matters least.
    const Roots<double> roots(2 * spec.length, spec.inverse);
    std::vector<std::complex<double>> filter(padded);
    // A real row is read as if each value were both parts, which multiplies it by 1 + i.
    const std::complex<double> factor = spec.real ? std::complex<double>(0.5, -0.5) : 1;
    for (size_t j = 0; j < spec.length; ++j) {
      const std::complex<double> value = roots(uint64_t{j} * j);
      chirp_.Set(j, std::complex<T>(value));
      if (j < spec.outputs()) filter[j] = std::conj(value) * factor;
      if (j != 0) filter[padded - j] = std::conj(value) * factor;
    }
    TransformOnce(filter, spec.scale / static_cast<double>(padded));
    for (size_t k = 0; k < padded; ++k) filter_.Set(k, std::complex<T>(filter[k]));
  }

  void Run(const Rows<T>& from, const Rows<T>& to, T* workspace, Crew& crew) const override {
    const auto pitch = static_cast<ptrdiff_t>(pitch_);
    const Rows<T> planes = {workspace, pitch};
    // A forward transform of swapped parts is an inverse one.
    const Rows<T> swapped = {workspace + pitch, -pitch};
    T* inner_workspace = workspace + 2 * pitch;
    Multiply(spec_.length, chirp_, from, planes, crew);
    crew.Share(padded_ - spec_.length,
               [&](Range range, size_t /*thread*/, Lookahead& /*lookahead*/) {
                 for (T* plane : {planes.real + spec_.length, swapped.real + spec_.length}) {
                   std::fill(plane + range.begin, plane + range.end, T{0});
                 }
               });
    inner_.Run(planes, planes, inner_workspace, crew);
    Multiply(padded_, filter_, planes, planes, crew);
    inner_.Run(swapped, swapped, inner_workspace, crew);
    Multiply(spec_.outputs(), chirp_, planes, to, crew);
    if (spec_.real) to.real[to.imag] = 0;  // which has only rounding errors
  }

  size_t workspace_parts() const override { return 2 * pitch_ + inner_.workspace_parts(); }
  size_t thread_parts() const override { return inner_.thread_parts(); }
  size_t visits() const override { return 2 * inner_.visits(); }
  size_t table_bytes() const override {
    return inner_.table_bytes() + chirp_.bytes() + filter_.bytes();
  }

 private:
  void Multiply(size_t count, const Table<T>& factors, const Rows<T>& from, const Rows<T>& to,
                Crew& crew) const {
    crew.Share(count, [&](Range range, size_t /*thread*/, Lookahead& /*lookahead*/) {
      moves_.multiply_row[from.format][to.format](
          range.end - range.begin, factors.data() + 2 * range.begin, from.AtColumn(range.begin),
          to.AtColumn(range.begin));
    });
  }

  static void TransformOnce(std::vector<std::complex<double>>& values, double scale) {
    Toolbox<double> toolbox;
    const MatrixFft<double> fft(toolbox, {.length = values.size(), .scale = scale},
                                MatrixFft<double>::BestHeight(toolbox, {values.size()}).size);
    AlignedVector<double> workspace(fft.workspace_parts());
    const Rows<double> row = {reinterpret_cast<double*>(values.data()), 1, 0, kInterleaved};
    Crew alone;
    fft.Run(row, row, workspace.data(), alone);
  }

  const MoveLoops<T>& moves_;
  RowSpec spec_;
  size_t padded_;
  size_t pitch_;
  MatrixFft<T> inner_;
  Table<T> chirp_;
  Table<T> filter_;
};

}  // namespace

template <typename T>
std::unique_ptr<const RowFft<T>> RowFft<T>::Create(Toolbox<T>& toolbox, const RowSpec& spec,
                                                   FftEdges& edges, bool reads_input) {
  const Option matrix = MatrixFft<T>::BestHeight(toolbox, spec);
  const Option chirp = ChirpFft<T>::BestLength(toolbox, spec);
  if (chirp.cost < matrix.cost) return std::make_unique<ChirpFft<T>>(toolbox, spec, chirp.size);
  FftEdges taken = {.conjugates = reads_input && std::exchange(edges.conjugates, false)};
  if (edges.input_shift % (spec.length / matrix.size) == 0)
    std::swap(taken.input_shift, edges.input_shift);
  if (edges.output_shift % matrix.size == 0) std::swap(taken.output_shift, edges.output_shift);
  return std::make_unique<MatrixFft<T>>(toolbox, spec, matrix.size, taken);
}

template <typename T>
double RowFft<T>::Cost(Toolbox<T>& toolbox, const RowSpec& spec) {
  return std::min(MatrixFft<T>::BestHeight(toolbox, spec).cost,
                  ChirpFft<T>::BestLength(toolbox, spec).cost);
}

template class RowFft<float>;
template class RowFft<double>;

}  // namespace phasor::kernels::fft
