#include "phasor/graph/tensor_shape.h"

#include <algorithm>
#include <ostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace phasor {

absl::Status CheckDims(DimSpan dims) {
  if (dims.size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("rank ", dims.size(), " is past the limit of ", kMaxRank));
  }
  int64_t count = 1;
  for (const int64_t size : dims) {
    if (size < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("shape ", DimsString(dims), " has a negative size"));
    }
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMaxElements) {
      return absl::InvalidArgumentError(
          absl::StrCat("shape ", DimsString(dims), " is past the limit of 2^48 elements"));
    }
  }
  return absl::OkStatus();
}

Dims DenseStrides(DimSpan dims) {
  Dims strides(dims.size());
  uint64_t stride = 1;  // unsigned, as sizes that are yet to be checked may overflow
  for (size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= dims[axis];
  }
  return strides;
}

Dims Splice(DimSpan dims, int axis, int count, DimSpan sizes) {
  const int rank = static_cast<int>(dims.size());
  Dims spliced(dims.begin(), dims.begin() + std::clamp(axis, 0, rank));
  spliced.insert(spliced.end(), sizes.begin(), sizes.end());
  spliced.insert(spliced.end(), dims.begin() + std::clamp(axis + count, 0, rank), dims.end());
  return spliced;
}

std::string DimsString(DimSpan dims) { return absl::StrCat("[", absl::StrJoin(dims, ","), "]"); }

TensorShape TensorShape::Unknown() {
  TensorShape shape;
  shape.has_rank_ = false;
  return shape;
}

int64_t TensorShape::dim(int64_t axis) const {
  const auto rank = static_cast<int64_t>(dims_.size());
  if (axis < -rank || axis >= rank) return kUnknownSize;
  return dims_[axis < 0 ? axis + rank : axis];
}

bool TensorShape::IsFullyKnown() const {
  return has_rank_ && std::find(dims_.begin(), dims_.end(), kUnknownSize) == dims_.end();
}

bool TensorShape::Accepts(DimSpan dims) const {
  return !has_rank_ ||
         std::equal(dims_.begin(), dims_.end(), dims.begin(), dims.end(),
                    [](int64_t own, int64_t other) { return own == kUnknownSize || own == other; });
}

absl::Status TensorShape::Check() const {
  Dims smallest = dims_;
  std::replace(smallest.begin(), smallest.end(), kUnknownSize, int64_t{1});
  return CheckDims(smallest);
}

std::string TensorShape::ToString() const {
  if (!has_rank_) return "[...]";
  const auto append = [](std::string* out, int64_t size) {
    absl::StrAppend(out, size == kUnknownSize ? "?" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(dims_, ",", append), "]");
}

std::ostream& operator<<(std::ostream& out, const TensorShape& shape) {
  return out << shape.ToString();
}

}  // namespace phasor
