#include "phasor/graph/input.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace phasor {

DType WiderLiteralType(DType a, DType b) {
  if (a == b) return a;
  if (IsInteger(a) && IsInteger(b))
    return std::max(a, b) == DType::kUInt64 ? DType::kUInt64 : DType::kInt64;
  const DType part = std::max(RealType(a), RealType(b));
  return IsComplex(a) || IsComplex(b) ? ComplexType(part) : part;
}

Literal::Literal() : dims_{0} {}

Literal::Literal(DType dtype, DimSpan dims, const void* values)
    : dtype_(dtype), dims_(dims.begin(), dims.end()), values_(NumElements(dims)) {
  for (size_t i = 0; i < values_.size(); ++i) {
    values_[i] = ReadElement(dtype, static_cast<const std::byte*>(values) + i * SizeOf(dtype));
  }
}

Literal::Literal(std::initializer_list<Literal> rows) {
  if (rows.size() > 0) {
    dtype_ = rows.begin()->dtype_;
    dims_ = rows.begin()->dims_;
  }
  for (const Literal& row : rows) {
    dtype_ = WiderLiteralType(dtype_, row.dtype_);
    ragged_ |= row.ragged_ || row.dims_ != dims_;
    values_.insert(values_.end(), row.values_.begin(), row.values_.end());
  }
  dims_.insert(dims_.begin(), static_cast<int64_t>(rows.size()));
}

absl::StatusOr<Tensor> Literal::ToTensor(DType dtype) const {
  if (ragged_) return absl::InvalidArgumentError("the rows of a literal differ in length");
  Tensor tensor = Tensor::FromNumbers(dtype, dims_, values_);
  if (!tensor.ok()) return tensor.status();
  if (IsFloat(RealType(dtype))) return tensor;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    if (tensor.at(i) == values_[i]) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the literal ", static_cast<double>(values_[i].real()), " is not a value of ",
                     dtype, "; Cast the other operand to a type that holds it"));
  }
  return tensor;
}

Input::Input() : value_(Literal()) {}
Input::Input(std::nullopt_t) {}
Input::Input(const Output& output, Location location) : value_(output), location_(location) {}
Input::Input(const Tensor& tensor) : value_(tensor) {}
Input::Input(Literal literal) : value_(std::move(literal)) {}
Input::Input(const Dims& values)
    : Input(Literal(DType::kInt64, {static_cast<int64_t>(values.size())}, values.data())) {}
Input::Input(const Input&) = default;
Input& Input::operator=(const Input&) = default;
Input::~Input() = default;

}  // namespace phasor
