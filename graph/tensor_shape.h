// Shapes, of which a graph may know only a part until it is run.
//
//   TensorShape images = {-1, 256, 256};  // any number of them
//   TensorShape anything = TensorShape::Unknown();

#ifndef PHASOR_GRAPH_TENSOR_SHAPE_H_
#define PHASOR_GRAPH_TENSOR_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace phasor {

// One number for each axis, outermost first: sizes, strides or a position.
using Dims = absl::InlinedVector<int64_t, 6>;
using DimSpan = absl::Span<const int64_t>;

inline constexpr int64_t kUnknownSize = -1;
inline constexpr int kMaxRank = 64;  // as in NumPy
// Far beyond any memory, and small enough that arithmetic on sizes in bytes cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Refuses negative sizes and whatever passes the limits above, where an empty axis counts as 1.
absl::Status CheckDims(DimSpan dims);

inline int64_t NumElements(DimSpan dims) {
  int64_t count = 1;
  for (const int64_t size : dims) count *= size;
  return count;
}

// The strides, in elements, of a row-major array.
Dims DenseStrides(DimSpan dims);

// `dims` with `sizes` in the place of the `count` axes from `axis` on, or of as many as there are.
Dims Splice(DimSpan dims, int axis, int count, DimSpan sizes);

// Such as "[2,3]".
std::string DimsString(DimSpan dims);

class TensorShape {
 public:
  TensorShape() = default;  // a scalar
  TensorShape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  TensorShape(Dims dims) : dims_(std::move(dims)) {}
  explicit TensorShape(DimSpan dims) : dims_(dims.begin(), dims.end()) {}

  static TensorShape Unknown();
  static TensorShape OfRank(int rank) { return Dims(rank, kUnknownSize); }

  bool has_rank() const { return has_rank_; }
  // -1 if unknown.
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  // Empty if the rank is unknown.
  const Dims& dims() const { return dims_; }
  // A negative axis counts from the end. kUnknownSize if there is no such axis.
  int64_t dim(int64_t axis) const;
  bool IsFullyKnown() const;
  // kUnknownSize unless the shape is fully known.
  int64_t num_elements() const { return IsFullyKnown() ? NumElements(dims_) : kUnknownSize; }

  // Whether a tensor of these sizes fits all that is known here.
  bool Accepts(DimSpan dims) const;
  // As CheckDims, but sizes may be unknown.
  absl::Status Check() const;

  // Such as "[?,256]", or "[...]" for an unknown rank.
  std::string ToString() const;

  friend bool operator==(const TensorShape&, const TensorShape&) = default;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorShape& shape) {
    sink.Append(shape.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const TensorShape& shape);

 private:
  Dims dims_;
  bool has_rank_ = true;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_TENSOR_SHAPE_H_
