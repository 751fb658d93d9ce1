#include "phasor/examples/mri.h"

#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace phasor::examples {
namespace {

using Point = std::complex<double>;

struct Ellipse {
  double brightness;  // added to what lies beneath
  Point centre;
  double half_width, half_height, degrees;

  bool Contains(Point point) const {
    const Point own = (point - centre) * std::polar(1.0, -degrees * std::numbers::pi / 180);
    return std::hypot(own.real() / half_width, own.imag() / half_height) <= 1;
  }
};

// Shepp and Logan's ellipses (1974), with Toft's stronger contrast (1996).
constexpr Ellipse kHead[] = {
    {1.0, {0, 0}, 0.69, 0.92, 0},        {-0.8, {0, -0.0184}, 0.6624, 0.874, 0},
    {-0.2, {0.22, 0}, 0.11, 0.31, -18},  {-0.2, {-0.22, 0}, 0.16, 0.41, 18},
    {0.1, {0, 0.35}, 0.21, 0.25, 0},     {0.1, {0, 0.1}, 0.046, 0.046, 0},
    {0.1, {0, -0.1}, 0.046, 0.046, 0},   {0.1, {-0.08, -0.605}, 0.046, 0.023, 0},
    {0.1, {0, -0.606}, 0.023, 0.023, 0}, {0.1, {0.06, -0.605}, 0.023, 0.046, 0},
};

// Where a pixel lies when the picture spans -1 to 1 both ways.
Point Position(int64_t pixel, int64_t size) {
  const auto coordinate = [&](int64_t index) { return (2.0 * index + 1) / size - 1; };
  return {coordinate(pixel % size), -coordinate(pixel / size)};
}

// A coil, just outside the picture, sees best what is near, and turns its phase by the direction.
Tensor Sensitivities(int64_t coils, int64_t size) {
  std::vector<std::complex<float>> values;
  for (int64_t coil = 0; coil < coils; ++coil) {
    const Point centre = std::polar(1.5, 2 * std::numbers::pi * coil / coils);
    for (int64_t pixel = 0; pixel < size * size; ++pixel) {
      values.emplace_back(1.0 / (Position(pixel, size) - centre));
    }
  }
  return Tensor::Of<std::complex<float>>({coils, size, size}, values);
}

}  // namespace

Output Reconstruct(const Scope& scope, const Output& kspace) {
  auto spectra = ops::IFFTShift(scope, kspace, {1, 2});
  auto views = ops::FFTShift(scope, ops::IFFTND(scope, spectra, {}, {1, 2}), {1, 2});
  auto power = ops::Real(scope, ops::Conj(scope, views) * views);
  return ops::Sqrt(scope.WithOpName("image"), ops::Sum(scope, power, {0}));
}

Tensor Phantom(int64_t size) {
  std::vector<float> pixels(size * size);
  for (int64_t pixel = 0; pixel < size * size; ++pixel) {
    for (const Ellipse& ellipse : kHead) {
      if (ellipse.Contains(Position(pixel, size))) pixels[pixel] += ellipse.brightness;
    }
  }
  return Tensor::Of<float>({size, size}, pixels);
}

absl::StatusOr<Tensor> SimulateScan(const Tensor& image, int64_t coils) {
  const Scope scope = Scope::NewRootScope();
  auto views = ops::Mul(scope, Sensitivities(coils, image.shape().dim(0)), image);
  auto spectra = ops::FFTND(scope, ops::IFFTShift(scope, views, {1, 2}), {}, {1, 2});
  auto kspace = ops::FFTShift(scope, spectra, {1, 2});
  absl::StatusOr<std::vector<Tensor>> results = Session(scope).Run({}, {kspace});
  if (!results.ok()) return results.status();
  return results->front();
}

}  // namespace phasor::examples
