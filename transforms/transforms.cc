#include "phasor/transforms/transforms.h"

#include "absl/functional/function_ref.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/math_ops.h"
#include "phasor/ops/reduction_ops.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/ops/slice_ops.h"
#include "phasor/ops/tiling_ops.h"

namespace phasor::transforms {
namespace {

// -log of the smallest normal float32, as ND4J rounds it.
constexpr double kLargestExponent = 87.33653998219289;
// Keeps a constant column from being divided by zero.
constexpr double kLeastDeviation = 1e-12;

template <typename Op>
Output Unary(Site site, const Output& x, const Output& /*y*/) {
  return Op(site, x);
}

template <typename Op>
Output Binary(Site site, const Output& x, const Output& y) {
  return Op(site, x, y);
}

template <typename Op>
Output Indicator(Site site, const Output& x, const Output& y) {
  return ops::Cast(site, Op(site, x, y), x.dtype());
}

Output OnRealPart(Site site, const Output& x, absl::FunctionRef<Output(const Output&)> change) {
  if (!IsComplex(x.dtype())) return change(x);
  return ops::Complex(site, change(ops::Real(site, x)), ops::Imag(site, x));
}

Output AbsOf(Site site, const Output& x, const Output& /*y*/) {
  return ops::Cast(site, ops::Abs(site, x), x.dtype());
}

Output SignOf(Site site, const Output& x, const Output& /*y*/) {
  if (!IsComplex(x.dtype())) return ops::Sign(site, x);
  const Output real = ops::Real(site, x);
  return ops::Sign(site, ops::Select(site, ops::Equal(site, real, 0), ops::Imag(site, x), real));
}

// Not floor(x + 0.5), whose sum rounds the last number below a half up to 1.
Output RoundOf(Site site, const Output& x, const Output& y) {
  if (IsComplex(x.dtype())) {
    return ops::Complex(site, RoundOf(site, ops::Real(site, x), y),
                        RoundOf(site, ops::Imag(site, x), y));
  }
  if (!IsFloat(x.dtype())) return ops::Floor(site, x);
  const Output below = ops::Floor(site, x);
  return ops::Select(site, ops::Less(site, ops::Sub(site, x, below), 0.5), below,
                     ops::Ceil(site, x));
}

Output HardTanhOf(Site site, const Output& x, const Output& /*y*/) {
  return OnRealPart(site, x, [&](const Output& a) { return ops::ClipByValue(site, a, -1, 1); });
}

Output MaxOf(Site site, const Output& x, const Output& least) {
  return OnRealPart(site, x, [&](const Output& a) { return ops::Maximum(site, a, least); });
}

Output StabilizeOf(Site site, const Output& x, const Output& k) {
  const Output limit = ops::Div(site, kLargestExponent, ops::Abs(site, k));
  return OnRealPart(site, x, [&](const Output& a) {
    return ops::ClipByValue(site, a, ops::Neg(site, limit), limit);
  });
}

template <bool kIgnoreBorder>
Output MaxPoolOf(Site site, const Output& x, const Output& sizes) {
  return ops::BlockMax(site, x, sizes, ops::BlockMax::IgnoreBorder(kIgnoreBorder));
}

Resampling MaxPooling(bool ignore_border) {
  return {ignore_border ? MaxPoolOf<true> : MaxPoolOf<false>};
}

Output StandardScores(Site site, const Output& x, const Output& y) {
  if (IsHalf(x.dtype())) {
    return ops::Cast(site, StandardScores(site, ops::Cast(site, x, DType::kFloat32), y), x.dtype());
  }
  const auto first = [&](const Output& all) { return ops::SliceAxes(site, all, {0}, {1}); };
  // From the first row, so that a constant column gives exact zeros whatever the mean's rounding.
  const Output shifted = ops::Sub(site, x, first(x));
  const Output centred = ops::Sub(site, shifted, ops::Mean(site, shifted, {0}));
  const Output rows = first(ops::Shape(site, x, ops::Shape::OutType(DType::kInt64)));
  const Output freedom =
      ops::Cast(site, ops::Maximum(site, ops::Sub(site, rows, 1), 1), RealType(x.dtype()));
  const Output deviation = ops::Div(site, ops::Norm(site, centred, {0}), ops::Sqrt(site, freedom));
  return ops::Div(site, centred, ops::Add(site, deviation, kLeastDeviation));
}

Output CosineOf(Site site, const Output& x, const Output& y) {
  const Output distance =
      ops::CosineDistances(site, ops::Reshape(site, x, {1, -1}), ops::Reshape(site, y, {1, -1}));
  // Rounding may carry the distance of opposite vectors past 2.
  return ops::Maximum(site, ops::Sub(site, 1, ops::Squeeze(site, distance, {0, 1})), -1);
}

}  // namespace

constinit const UnaryMap Identity = {Unary<ops::Identity>};
constinit const UnaryMap Neg = {Unary<ops::Neg>};
constinit const UnaryMap Exp = {Unary<ops::Exp>};
constinit const UnaryMap Log = {Unary<ops::Log>};
constinit const UnaryMap Sqrt = {Unary<ops::Sqrt>};
constinit const UnaryMap Tanh = {Unary<ops::Tanh>};
constinit const UnaryMap Sigmoid = {Unary<ops::Sigmoid>};
constinit const UnaryMap Abs = {AbsOf};
constinit const UnaryMap Sign = {SignOf};
constinit const UnaryMap Floor = {Unary<ops::Floor>};
constinit const UnaryMap Round = {RoundOf};
constinit const UnaryMap HardTanh = {HardTanhOf};

constinit const BinaryMap Pow = {Binary<ops::Pow>};
constinit const BinaryMap Stabilize = {StabilizeOf};

constinit const BinaryMapWithDefault Max = {{MaxOf}};
constinit const BinaryMapWithDefault Eq = {{Indicator<ops::Equal>}};
constinit const BinaryMapWithDefault Neq = {{Indicator<ops::NotEqual>}};
constinit const BinaryMapWithDefault Gt = {{Indicator<ops::Greater>}};
constinit const BinaryMapWithDefault Lt = {{Indicator<ops::Less>}};

constinit const Resampling Pool = {Binary<ops::BlockSum>};
constinit const Resampling DownSample = {Binary<ops::DownSample>};
constinit const Resampling UpSample = {Binary<ops::UpSample>};

constinit const Normalization NormalizeZeroMeanAndUnitVariance = {StandardScores};
constinit const Normalization UnitVec = {Unary<ops::L2Normalize>};

Output MaxPool(const Output& x, const Input& sizes, bool ignore_border, Location location) {
  return MaxPooling(ignore_border)(x, sizes, location);
}

absl::StatusOr<Tensor> MaxPool(const Tensor& x, const Input& sizes, bool ignore_border,
                               Location location) {
  return MaxPooling(ignore_border)(x, sizes, location);
}

Output CosineSim(const Output& x, const Input& y, Location location) {
  return BinaryMap{CosineOf}(x, y, location);
}

absl::StatusOr<double> CosineSim(const Tensor& x, const Tensor& y, Location location) {
  const absl::StatusOr<Tensor> cosine = BinaryMap{CosineOf}(x, y, Dup::kCopy, location);
  if (!cosine.ok()) return cosine.status();
  return static_cast<double>(cosine->at(0).real());
}

}  // namespace phasor::transforms
