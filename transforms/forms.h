// The ways to call the functions of transforms.h. Each class makes a lazy and an eager form of one
// definition.
//
// An eager call reuses a plan from a small cache that each thread has. Its key is the function with
// the types and sizes of its operands, so a new value of a parameter costs nothing.

#ifndef PHASOR_TRANSFORMS_FORMS_H_
#define PHASOR_TRANSFORMS_FORMS_H_

#include <complex>
#include <cstdint>
#include <type_traits>

#include "absl/status/statusor.h"
#include "phasor/graph/add_node.h"
#include "phasor/graph/input.h"
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"

namespace phasor::transforms {

// Where an eager call puts its result.
enum class Dup : uint8_t {
  kCopy,  // in a new tensor
  // In x's own storage, which must be mutable and of the result's type and shape.
  kOverwrite,
};

// The second operand of an eager call: a tensor, or a number that takes the first one's precision.
struct Operand {
  Operand(const Tensor& tensor) : tensor(&tensor) {}
  template <typename T>
  requires std::is_arithmetic_v<T> Operand(T number) : number(static_cast<long double>(number)) {}
  template <typename T>
  Operand(std::complex<T> number) : number(number), is_complex(true) {}

  const Tensor* tensor = nullptr;
  Number number;
  bool is_complex = false;
};

// A function in terms of ops. For one of a single operand, `y` is an invalid Output.
using Definition = Output (*)(Site site, const Output& x, const Output& y);

struct Normalization {
  Output operator()(const Output& x, Location location = Location::Here()) const;
  absl::StatusOr<Tensor> operator()(const Tensor& x, Location location = Location::Here()) const;

  Definition definition;
};

struct UnaryMap {
  Output operator()(const Output& x, Location location = Location::Here()) const;
  absl::StatusOr<Tensor> operator()(const Tensor& x, Dup dup = Dup::kCopy,
                                    Location location = Location::Here()) const;

  Definition definition;
};

struct BinaryMap {
  Output operator()(const Output& x, const Input& y, Location location = Location::Here()) const;
  absl::StatusOr<Tensor> operator()(const Tensor& x, const Operand& y, Dup dup = Dup::kCopy,
                                    Location location = Location::Here()) const;

  Definition definition;
};

struct BinaryMapWithDefault : BinaryMap {
  using BinaryMap::operator();
  Output operator()(const Output& x, Location location = Location::Here()) const {
    return (*this)(x, 0, location);
  }
  absl::StatusOr<Tensor> operator()(const Tensor& x, Dup dup = Dup::kCopy,
                                    Location location = Location::Here()) const {
    return (*this)(x, 0, dup, location);
  }
};

// `sizes` decides the result's shape, so its value is part of the key.
struct Resampling {
  Output operator()(const Output& x, const Input& sizes,
                    Location location = Location::Here()) const;
  absl::StatusOr<Tensor> operator()(const Tensor& x, const Input& sizes,
                                    Location location = Location::Here()) const;

  Definition definition;
};

}  // namespace phasor::transforms

#endif  // PHASOR_TRANSFORMS_FORMS_H_
