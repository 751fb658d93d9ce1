#include "phasor/kernels/fft_row.h"

#include <algorithm>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/kernels/fft_lanes.h"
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
// fill the lanes. A height of one vector takes the first two steps in one pass.
template <typename T>
class MatrixFft final : public RowFft<T> {
 public:
  static Option BestHeight(Toolbox<T>& toolbox, size_t length) {
    Option best;
    if (toolbox.LaneCost(length) >= best.cost) return best;
    for (size_t factor = 1; factor * factor <= length; ++factor) {
      if (length % factor != 0) continue;
      for (const size_t height : {factor, length / factor}) {
        const double cost = Cost(toolbox, height, length / height);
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
        width_(spec.length / height),
        conjugates_(edges.conjugates),
        inverse_(spec.inverse != conjugates_),
        second_(toolbox, width_, spec.inverse, 1),
        twiddles_(RoundUp(height_, lanes_) * width_, lanes_),
        places_(second_.places(), second_.places() + width_) {
    if (height_ != lanes_) first_.emplace(toolbox, height_, inverse_, 1);
    places_.resize(std::max(width_, lanes_), width_);  // missing columns go to a spare slot
    const Roots<T> roots(spec.length, spec.inverse, spec.scale);
    for (size_t row = 0; row < height_; row += lanes_) {
      for (size_t column = 0; column < width_; ++column) {
        const size_t slot = row * width_ + second_.WeightPlace(column) * lanes_;
        for (size_t lane = 0; lane < lanes_; ++lane) {
          const std::complex<T> root =
              roots((Start(row, height_) + lane) * (column + edges.input_shift) +
                    column * (spec.length - edges.output_shift));
          twiddles_.Set(slot + lane, conjugates_ ? std::complex(root.imag(), -root.real()) : root);
        }
      }
    }
    band_parts_ = 2 * lanes_ * (width_ + 1);
    bands_parts_ = DivideUp(height_, lanes_) * band_parts_;
  }

  void Run(const Rows<T>& from, const Rows<T>& to, T* workspace,
           Lookahead& lookahead) const override {
    const Rows<T> matrix = AsMatrix(from, width_);
    if (!first_ && width_ >= lanes_) {
      butterflies_.transform_and_turn[from.format]({inverse_, width_, places_.data(), conjugates_},
                                                   matrix, workspace, lookahead);
    } else {
      TransformColumns(matrix, workspace, lookahead);
    }
    const Rows<T> result = AsMatrix(to, height_);
    if (height_ < lanes_) {
      second_.RunWeighted(twiddles_.data(), nullptr, workspace, lookahead);
      moves_.scatter({height_, width_}, workspace, AsLines(result), lookahead);
      return;
    }
    for (size_t row = 0; row < height_; row += lanes_, workspace += band_parts_) {
      const Rows<T> band = result.AtColumn(Start(row, height_));
      second_.RunWeighted(twiddles_.data() + 2 * row * width_, &band, workspace, lookahead);
    }
  }

  size_t workspace_parts() const override {
    return bands_parts_ + 2 * lanes_ * std::max(height_, lanes_);
  }

  size_t visits() const override {
    return DivideUp(width_, lanes_) *
               ((first_ ? first_->visits() : 0) + 2 * RoundUp(height_, lanes_)) +
           DivideUp(height_, lanes_) * second_.visits();
  }

  size_t table_bytes() const override {
    return twiddles_.bytes() + places_.size() * sizeof(uint32_t) + second_.table_bytes() +
           (first_ ? first_->table_bytes() : 0);
  }

 private:
  static double Cost(Toolbox<T>& toolbox, size_t height, size_t width) {
    using Box = Toolbox<T>;
    const size_t lanes = toolbox.lanes;
    const auto side = static_cast<double>(lanes);
    const auto bands = static_cast<double>(DivideUp(height, lanes));
    const auto strips = static_cast<double>(DivideUp(width, lanes));
    // Fused, the transform needs no loads, stores or calls of its own.
    double strip = height == lanes ? (toolbox.LaneCost(height) - 2 * Box::kCallCost) * 0.6
                                   : toolbox.LaneCost(height) + bands * Box::kCallCost;
    strip += bands * side * (Box::kTransposeCost + 1);
    if (width < lanes) strip += Box::kCopyCost * static_cast<double>(height) + Box::kCallCost;
    double band = toolbox.LaneCost(width);
    if (height < lanes) band += Box::kCopyCost * static_cast<double>(width) + Box::kCallCost;
    // Stores that straddle cache lines.
    if (height % (lanes / 2) != 0) band += static_cast<double>(width);
    return strips * strip + bands * band;
  }

  static Rows<T> AsMatrix(const Rows<T>& row, size_t width) {
    return {row.real, row.imag, row.AtColumn(width).real - row.real, row.format};
  }

  // The columns of a matrix.
  static Lines<T> AsLines(const Rows<T>& rows) {
    return {rows.real, rows.real + rows.imag, rows.step, rows.format == kInterleaved ? 2 : 1};
  }

  // The last vector of an extent overlaps the one before, rather than be partly filled.
  size_t Start(size_t next, size_t extent) const {
    return std::min(next, std::max(extent, lanes_) - lanes_);
  }

  // A strip of columns at a time, into one band of slots for each vector of rows.
  void TransformColumns(const Rows<T>& matrix, T* bands, Lookahead& lookahead) const {
    const auto lanes = static_cast<ptrdiff_t>(lanes_);
    const Rows<T> slots = {bands + bands_parts_, lanes, 2 * lanes, kSplit};
    if (height_ < lanes_) std::fill(slots.AtRow(height_).real, slots.AtRow(lanes_).real, T{0});
    const TurnLoop<T> turn = first_ ? butterflies_.turn : butterflies_.transform_and_turn[kSplit];
    for (size_t next = 0; next < width_; next += lanes_) {
      const size_t column = Start(next, width_);
      const Rows<T> strip = matrix.AtColumn(column);
      if (width_ < lanes_) {
        moves_.gather({width_, height_, first_ ? first_->places() : nullptr}, AsLines(strip),
                      slots.real, lookahead);
      }
      if (first_) first_->Run(width_ < lanes_ ? nullptr : &strip, nullptr, slots.real, lookahead);
      T* band = bands;
      for (size_t row = 0; row < height_; row += lanes_, band += band_parts_) {
        turn({inverse_, lanes_, &places_[column], conjugates_}, slots.AtRow(Start(row, height_)),
             band, lookahead);
      }
    }
  }

  const ButterflyLoops<T>& butterflies_;
  const MoveLoops<T>& moves_;
  size_t lanes_;
  size_t height_;
  size_t width_;
  bool conjugates_;
  bool inverse_;  // of the first step
  std::optional<LaneFft<T>> first_;
  LaneFft<T> second_;
  Table<T> twiddles_;
  std::vector<uint32_t> places_;
  size_t band_parts_ = 0;
  size_t bands_parts_ = 0;
};

// Bluestein's method, for lengths with a large prime factor. As 2 j k = j^2 + k^2 - (k - j)^2, the
// transform is a convolution with a chirp between two products with it; and a convolution can be
// done at any length that is long enough.
template <typename T>
class ChirpFft final : public RowFft<T> {
 public:
  static Option BestLength(Toolbox<T>& toolbox, const RowSpec& spec) {
    const size_t least = spec.inputs + spec.outputs - 1;
    Option best;
    // Doubled often enough, one of these comes within an eighth of any length.
    for (size_t length : {1, 3, 5, 7, 9, 15, 25}) {
      while (length < least) length *= 2;
      const size_t products = DivideUp(2 * length + spec.outputs, toolbox.lanes);
      const double cost = 2 * MatrixFft<T>::BestHeight(toolbox, length).cost +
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
        inner_(toolbox, {padded}, MatrixFft<T>::BestHeight(toolbox, padded).size),
        chirp_(spec.length, toolbox.lanes),
        filter_(padded, toolbox.lanes) {
    // The filter's spectrum is worked out in double precision, where its own error matters least.
    const Roots<double> roots(2 * spec.length, spec.inverse);
    std::vector<std::complex<double>> filter(padded);
    for (size_t j = 0; j < spec.length; ++j) {
      const std::complex<double> value = roots(uint64_t{j} * j);
      chirp_.Set(j, std::complex<T>(value));
      if (j < spec.outputs) filter[j] = std::conj(value);
      if (j < spec.inputs && j != 0) filter[padded - j] = std::conj(value);
    }
    TransformOnce(filter, spec.scale / static_cast<double>(padded));
    for (size_t k = 0; k < padded; ++k) filter_.Set(k, std::complex<T>(filter[k]));
  }

  void Run(const Rows<T>& from, const Rows<T>& to, T* workspace,
           Lookahead& lookahead) const override {
    const auto pitch = static_cast<ptrdiff_t>(pitch_);
    const Rows<T> planes = {workspace, pitch};
    // A forward transform of swapped parts is an inverse one.
    const Rows<T> swapped = {workspace + pitch, -pitch};
    T* inner_workspace = workspace + 2 * pitch;
    moves_.multiply_row[from.format][kSplit](spec_.inputs, chirp_.data(), from, planes);
    for (T* plane : {planes.real, swapped.real}) {
      std::fill(plane + spec_.inputs, plane + padded_, T{0});
    }
    inner_.Run(planes, planes, inner_workspace, lookahead);
    moves_.multiply_row[kSplit][kSplit](padded_, filter_.data(), planes, planes);
    inner_.Run(swapped, swapped, inner_workspace, lookahead);
    moves_.multiply_row[kSplit][to.format](spec_.outputs, chirp_.data(), planes, to);
  }

  size_t workspace_parts() const override { return 2 * pitch_ + inner_.workspace_parts(); }
  size_t visits() const override { return 2 * inner_.visits(); }
  size_t table_bytes() const override {
    return inner_.table_bytes() + chirp_.bytes() + filter_.bytes();
  }

 private:
  static void TransformOnce(std::vector<std::complex<double>>& values, double scale) {
    Toolbox<double> toolbox;
    const MatrixFft<double> fft(toolbox, {.length = values.size(), .scale = scale},
                                MatrixFft<double>::BestHeight(toolbox, values.size()).size);
    AlignedVector<double> workspace(fft.workspace_parts());
    const Rows<double> row = {reinterpret_cast<double*>(values.data()), 1, 0, kInterleaved};
    Lookahead none;
    fft.Run(row, row, workspace.data(), none);
  }

  const MoveLoops<T>& moves_;
  RowSpec spec_;
  size_t padded_;
  size_t pitch_;
  MatrixFft<T> inner_;
  Table<T> chirp_;
  Table<T> filter_;
};

// The chirp method does several times the work, so it never wins on a length with small factors.
bool IsSmooth(size_t length) {
  for (const size_t prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

}  // namespace

template <typename T>
std::unique_ptr<const RowFft<T>> RowFft<T>::Create(Toolbox<T>& toolbox, const RowSpec& spec,
                                                   FftEdges& edges, bool reads_input) {
  const Option matrix = MatrixFft<T>::BestHeight(toolbox, spec.length);
  const Option chirp = IsSmooth(spec.length) ? Option() : ChirpFft<T>::BestLength(toolbox, spec);
  if (chirp.cost < matrix.cost) return std::make_unique<ChirpFft<T>>(toolbox, spec, chirp.size);
  FftEdges taken = {.conjugates = reads_input && std::exchange(edges.conjugates, false)};
  if (edges.input_shift % (spec.length / matrix.size) == 0)
    std::swap(taken.input_shift, edges.input_shift);
  if (edges.output_shift % matrix.size == 0) std::swap(taken.output_shift, edges.output_shift);
  return std::make_unique<MatrixFft<T>>(toolbox, spec, matrix.size, taken);
}

template <typename T>
double RowFft<T>::Cost(Toolbox<T>& toolbox, const RowSpec& spec) {
  const double matrix = MatrixFft<T>::BestHeight(toolbox, spec.length).cost;
  if (IsSmooth(spec.length)) return matrix;
  return std::min(matrix, ChirpFft<T>::BestLength(toolbox, spec).cost);
}

template class RowFft<float>;
template class RowFft<double>;

}  // namespace phasor::kernels::fft
