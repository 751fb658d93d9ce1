// The functions of ND4J's class Transforms, for real and complex numbers. On an Output each adds to
// its graph, and on a Tensor it runs at once.
//
//   Output lazy = transforms::Pow(x, 2);
//   absl::StatusOr<Tensor> copy = transforms::Sigmoid(tensor);
//   absl::Status done = transforms::Max(tensor, 0.5, transforms::Dup::kOverwrite).status();
//
// Below, a complex number is a + bi. docs/moving.md lists where these depart from ND4J.

#ifndef PHASOR_TRANSFORMS_TRANSFORMS_H_
#define PHASOR_TRANSFORMS_TRANSFORMS_H_

#include "absl/status/statusor.h"
#include "phasor/graph/input.h"
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"
#include "phasor/transforms/forms.h"

namespace phasor::transforms {

// f(x), and for a Tensor also f(x, dup)

extern const UnaryMap Identity;
extern const UnaryMap Neg;
extern const UnaryMap Exp;
extern const UnaryMap Log;
extern const UnaryMap Sqrt;
extern const UnaryMap Tanh;
extern const UnaryMap Sigmoid;
extern const UnaryMap Abs;       // of x's type, so modulus + 0i
extern const UnaryMap Sign;      // always real: the sign of a, or that of b where a is 0
extern const UnaryMap Floor;     // of each part
extern const UnaryMap Round;     // of each part, with ties towards +infinity
extern const UnaryMap HardTanh;  // clamps a to [-1, 1], and keeps b

// f(x, y), and for a Tensor also f(x, y, dup). y is a number, or a tensor that broadcasts.

extern const BinaryMap Pow;
// Clamps a to where exp(a * y) is a normal float32, and keeps b. A y of 0 changes nothing.
extern const BinaryMap Stabilize;

// Likewise, and y is 0 if it is left out.

extern const BinaryMapWithDefault Max;  // of a, and keeps b
// These give 1 or 0 in x's type, and order complex numbers by a and then by b.
extern const BinaryMapWithDefault Eq;
extern const BinaryMapWithDefault Neq;
extern const BinaryMapWithDefault Gt;
extern const BinaryMapWithDefault Lt;

// f(x, sizes), on the disjoint blocks of those sizes

// Replaces each element by the sum of its block of the last axes, which may be partial.
extern const Resampling Pool;
// The mean of each whole block of the leading axes.
extern const Resampling DownSample;
// Repeats each element along the leading axes.
extern const Resampling UpSample;

// The largest element of each block of the last axes, less the partial ones if `ignore_border`.
Output MaxPool(const Output& x, const Input& sizes, bool ignore_border,
               Location location = Location::Here());
absl::StatusOr<Tensor> MaxPool(const Tensor& x, const Input& sizes, bool ignore_border,
                               Location location = Location::Here());

// f(x)

// (x - mean) / (s + 1e-12) along axis 0, where s is the standard deviation with divisor n - 1.
extern const Normalization NormalizeZeroMeanAndUnitVariance;
// x over the norm of all its elements. Zero stays zero.
extern const Normalization UnitVec;

// The real part of sum(conj(x) * y), over the two norms, or 0 if either is zero. x and y must have
// equally many elements.
Output CosineSim(const Output& x, const Input& y, Location location = Location::Here());
absl::StatusOr<double> CosineSim(const Tensor& x, const Tensor& y,
                                 Location location = Location::Here());

}  // namespace phasor::transforms

#endif  // PHASOR_TRANSFORMS_TRANSFORMS_H_
