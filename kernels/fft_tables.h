// What FFT tables are made from: roots of unity, and aligned storage for them.

#ifndef PHASOR_KERNELS_FFT_TABLES_H_
#define PHASOR_KERNELS_FFT_TABLES_H_

#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <new>
#include <numbers>
#include <type_traits>
#include <vector>

namespace phasor::kernels::fft {

// The values scale * exp(-2 pi i k / order), or their conjugates, with enough spare precision to
// round correctly to T nearly always. Each is one product of two entries from tables of about
// sqrt(order), so errors do not build up, and whole quarter turns are exact.
template <typename T>
class Roots {
 public:
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  Roots(uint64_t order, bool inverse, double scale = 1)
      : order_(order), inverse_(inverse), shift_(std::bit_width(order) / 2) {
    const Wide unit = std::numbers::pi_v<Wide> / 2 / static_cast<Wide>(order);
    for (uint64_t k = 0; k < uint64_t{1} << shift_; ++k) {
      fine_.push_back(std::polar<Wide>(1, -unit * static_cast<Wide>(k)) * static_cast<Wide>(scale));
    }
    for (uint64_t k = 0; k < order; k += uint64_t{1} << shift_) {
      coarse_.push_back(std::polar<Wide>(1, -unit * static_cast<Wide>(k)));
    }
  }

  // `k` is below 2^62.
  std::complex<T> operator()(uint64_t k) const {
    const uint64_t quarters = 4 * k / order_;
    const uint64_t rest = 4 * k % order_;
    const std::complex<Wide> a = coarse_[rest >> shift_];
    const std::complex<Wide> b = fine_[rest & (fine_.size() - 1)];
    std::complex<T> z(static_cast<T>(a.real() * b.real() - a.imag() * b.imag()),
                      static_cast<T>(a.real() * b.imag() + a.imag() * b.real()));
    if (quarters & 1) z = {z.imag(), -z.real()};
    if (quarters & 2) z = -z;
    return inverse_ ? std::conj(z) : z;
  }

 private:
  uint64_t order_;
  bool inverse_;
  int shift_;
  std::vector<std::complex<Wide>> fine_;
  std::vector<std::complex<Wide>> coarse_;
};

constexpr size_t DivideUp(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t RoundUp(size_t value, size_t unit) { return DivideUp(value, unit) * unit; }

// Highway's allocator gives a vector a null pointer when memory runs out. This one fails as the
// standard one does, which the planner turns into an error.
template <typename T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};  // the widest vector

  // NOLINTBEGIN(readability-identifier-naming): the standard's names
  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kAlignment)); }
  void deallocate(T* block, size_t /*count*/) { operator delete(block, kAlignment); }
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const AlignedAllocator&) const = default;
};

template <typename T>
using AlignedVector = std::vector<T, AlignedAllocator<T>>;

// Complex values in slots of `lanes` each, zero until set. With one lane they are interleaved.
template <typename T>
class Table {
 public:
  Table() = default;
  Table(size_t count, size_t lanes) : lanes_(lanes), parts_(2 * RoundUp(count, lanes)) {}

  // `lanes` is a power of two.
  void Set(size_t index, std::complex<T> value) {
    const size_t real = 2 * index - (index & (lanes_ - 1));
    parts_[real] = value.real();
    parts_[real + lanes_] = value.imag();
  }

  void Negate(size_t index) {
    const size_t real = 2 * index - (index & (lanes_ - 1));
    Set(index, {-parts_[real], -parts_[real + lanes_]});
  }

  const T* data() const { return parts_.data(); }
  size_t bytes() const { return parts_.size() * sizeof(T); }

 private:
  size_t lanes_ = 1;
  AlignedVector<T> parts_;
};

}  // namespace phasor::kernels::fft

#endif  // PHASOR_KERNELS_FFT_TABLES_H_
