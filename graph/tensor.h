// A dense, row-major array. Copies share their storage, which may be owned, borrowed or mapped.
//
//   Tensor a = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
//   Tensor b = Tensor::Borrow(samples.data(), {frames, 512});  // no copy
//   absl::StatusOr<Tensor> c = Tensor::Zeros(DType::kComplex64, {256, 256});
//   for (float value : a.values<float>()) ...

#ifndef PHASOR_GRAPH_TENSOR_H_
#define PHASOR_GRAPH_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/dtype.h"
#include "phasor/graph/tensor_shape.h"

namespace phasor {

// Owned storage starts on a cache line, which is also the widest vector.
inline constexpr size_t kAlignment = 64;

// Aligned and uninitialised. Null if there is not enough memory.
std::shared_ptr<std::byte> AllocateBytes(size_t size);

class Tensor {
 public:
  // No tensor. The factories that return a plain Tensor give one like this when their arguments are
  // wrong; `status()` says why, and so does whatever it is passed to.
  Tensor();
  Tensor(const Tensor&);
  Tensor(Tensor&&) noexcept;
  Tensor& operator=(const Tensor&);
  Tensor& operator=(Tensor&&) noexcept;
  ~Tensor();

  // The elements are left uninitialised.
  static absl::StatusOr<Tensor> Allocate(DType dtype, DimSpan dims);
  static absl::StatusOr<Tensor> Zeros(DType dtype, DimSpan dims);

  template <Element T>
  static Tensor Of(DimSpan dims, absl::Span<const T> values) {
    return FromBytes(DTypeOf<T>(), dims, values.data(), values.size() * sizeof(T));
  }
  template <Element T>
  static Tensor Scalar(T value) {
    return FromBytes(DTypeOf<T>(), {}, &value, sizeof(T));
  }
  // Converts each value as WriteElement does.
  static Tensor FromNumbers(DType dtype, DimSpan dims, absl::Span<const Number> values);
  static Tensor FromBytes(DType dtype, DimSpan dims, const void* bytes, size_t size);

  // The caller keeps `data` alive. The tensor is read-only if `T` is const.
  template <typename T>
  static Tensor Borrow(T* data, DimSpan dims) {
    return Wrap(DTypeOf<std::remove_const_t<T>>(), dims, data,
                std::is_const_v<T> ? Storage::kReadOnly : Storage::kMutable);
  }

  enum class Storage : uint8_t {
    kMutable,
    kReadOnly,   // not through this tensor, but its owner may change it
    kImmutable,  // nobody changes it, and it lives as long as the tensor
  };
  // Someone else's storage, kept alive by `owner` if there is one.
  static Tensor Wrap(DType dtype, DimSpan dims, const void* data, Storage storage,
                     std::shared_ptr<const void> owner = nullptr);

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  DType dtype() const { return dtype_; }
  const TensorShape& shape() const { return shape_; }
  const Dims& dims() const { return shape_.dims(); }
  int rank() const { return shape_.rank(); }
  int64_t num_elements() const { return num_elements_; }
  size_t byte_size() const { return num_elements_ * SizeOf(dtype_); }
  bool is_mutable() const { return storage_ == Storage::kMutable; }

  const std::byte* data() const {
    if (is_reclaimable_) KeepInMemory();
    return data_;
  }
  // Where data() points, to tell storage apart. Only data() makes sure that the elements are there.
  const void* address() const { return data_; }
  // Null if the storage is read-only.
  std::byte* mutable_data() { return is_mutable() ? data_ : nullptr; }

  // Empty if `T` is not the tensor's type or, for the second, if the storage is read-only.
  template <Element T>
  absl::Span<const T> values() const {
    if (DTypeOf<T>() != dtype_) return {};
    return {reinterpret_cast<const T*>(data()), static_cast<size_t>(num_elements_)};
  }
  template <Element T>
  absl::Span<T> mutable_values() {
    if (DTypeOf<T>() != dtype_ || !is_mutable()) return {};
    return {reinterpret_cast<T*>(data_), static_cast<size_t>(num_elements_)};
  }

  // The element at a row-major index in [0, num_elements()), whatever its type. Slow.
  Number at(int64_t index) const { return ReadElement(dtype_, data() + index * SizeOf(dtype_)); }

  // A mutable copy in storage of its own.
  Tensor Clone() const;
  // An immutable tensor of today's values: a copy, unless this one is immutable already.
  Tensor Snapshot() const;
  // Makes this tensor immutable without a copy. Nobody may write to its storage afterwards.
  Tensor Freeze() &&;
  // The same storage under other sizes.
  Tensor Reshaped(DimSpan dims) const;

  // Same type, sizes and bits, so that NaN equals itself and 0 differs from -0.
  friend bool operator==(const Tensor& a, const Tensor& b);

  // Such as "float32[2] {1, 2.5}", with the first few elements.
  std::string ToString() const;
  friend std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

 private:
  friend class ReclaimableBytes;

  explicit Tensor(absl::Status status);
  void KeepInMemory() const;

  std::byte* data_ = nullptr;
  DType dtype_ = DType::kFloat32;
  Storage storage_ = Storage::kMutable;
  bool is_reclaimable_ = false;  // and then `owner_` is a ReclaimableBytes
  int64_t num_elements_ = 0;
  absl::Status status_;
  TensorShape shape_;
  std::shared_ptr<const void> owner_;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_TENSOR_H_
