#include "phasor/graph/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/reclaimable_bytes.h"

namespace phasor {
namespace {

absl::Status WrongCount(DimSpan dims, size_t count) {
  return absl::InvalidArgumentError(absl::StrCat("a tensor of shape ", DimsString(dims), " holds ",
                                                 NumElements(dims), " elements, not ", count));
}

const absl::Status& NoTensor() {
  static const auto* const kStatus =
      new absl::Status(absl::InvalidArgumentError("the tensor was never given a value"));
  return *kStatus;
}

// Large arrays are walked with long strides, which exhaust the TLB of small pages.
void AskForHugePages([[maybe_unused]] std::byte* bytes, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(bytes) % kHugePage;
  if (size < skipped + kHugePage) return;
  madvise(bytes + skipped, (size - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::shared_ptr<std::byte> AllocateBytes(size_t size) {
  if (!ReserveMemory(size)) return nullptr;
  // Aligning by hand keeps small blocks in malloc's fast bins, which aligned_alloc bypasses.
  auto* block = static_cast<std::byte*>(std::malloc(size + kAlignment));
  if (block == nullptr) {
    ReleaseMemory(size);
    return nullptr;
  }
  std::byte* bytes = block + -reinterpret_cast<uintptr_t>(block) % kAlignment;
  AskForHugePages(bytes, size);
  return {bytes, [block, size](std::byte*) {
            std::free(block);
            ReleaseMemory(size);
          }};
}

Tensor::Tensor() : status_(NoTensor()) {}
Tensor::Tensor(absl::Status status) : status_(std::move(status)) {}
Tensor::Tensor(const Tensor&) = default;
Tensor::Tensor(Tensor&&) noexcept = default;
Tensor& Tensor::operator=(const Tensor&) = default;
Tensor& Tensor::operator=(Tensor&&) noexcept = default;
Tensor::~Tensor() = default;

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, DimSpan dims) {
  Tensor tensor(CheckDims(dims));
  if (!tensor.ok()) return tensor.status();
  tensor.dtype_ = dtype;
  tensor.shape_ = TensorShape(dims);
  tensor.num_elements_ = NumElements(dims);
  std::shared_ptr<std::byte> bytes = AllocateBytes(tensor.byte_size());
  if (bytes == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory: ", dtype, DimsString(dims),
                                                     " needs ", tensor.byte_size(), " bytes"));
  }
  tensor.data_ = bytes.get();
  tensor.owner_ = std::move(bytes);
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, DimSpan dims) {
  absl::StatusOr<Tensor> tensor = Allocate(dtype, dims);
  if (tensor.ok()) std::memset(tensor->data_, 0, tensor->byte_size());
  return tensor;
}

Tensor Tensor::FromNumbers(DType dtype, DimSpan dims, absl::Span<const Number> values) {
  absl::StatusOr<Tensor> tensor = Allocate(dtype, dims);
  if (!tensor.ok()) return Tensor(tensor.status());
  if (std::cmp_not_equal(values.size(), tensor->num_elements_)) {
    return Tensor(WrongCount(dims, values.size()));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    WriteElement(dtype, values[i], tensor->data_ + i * SizeOf(dtype));
  }
  return *std::move(tensor);
}

Tensor Tensor::FromBytes(DType dtype, DimSpan dims, const void* bytes, size_t size) {
  if (absl::Status status = CheckDims(dims); !status.ok()) return Tensor(std::move(status));
  if (size != NumElements(dims) * SizeOf(dtype)) {
    return Tensor(WrongCount(dims, size / SizeOf(dtype)));
  }
  absl::StatusOr<Tensor> tensor = Allocate(dtype, dims);
  if (!tensor.ok()) return Tensor(tensor.status());
  std::copy_n(static_cast<const std::byte*>(bytes), size, tensor->data_);
  if (dtype == DType::kBool) {
    // To C++, a bool of any other value is undefined.
    for (std::byte& byte : absl::MakeSpan(tensor->data_, size)) byte = std::min(byte, std::byte{1});
  }
  return *std::move(tensor);
}

Tensor Tensor::Wrap(DType dtype, DimSpan dims, const void* data, Storage storage,
                    std::shared_ptr<const void> owner) {
  Tensor tensor(CheckDims(dims));
  if (!tensor.ok()) return tensor;
  if (data == nullptr && NumElements(dims) > 0) {
    return Tensor(absl::InvalidArgumentError("the tensor's data is a null pointer"));
  }
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(RealType(dtype)) != 0) {
    return Tensor(
        absl::InvalidArgumentError(absl::StrCat("the tensor's data is not aligned for ", dtype)));
  }
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  tensor.dtype_ = dtype;
  tensor.storage_ = storage;
  tensor.num_elements_ = NumElements(dims);
  tensor.shape_ = TensorShape(dims);
  tensor.owner_ = std::move(owner);
  return tensor;
}

void Tensor::KeepInMemory() const { ReclaimableBytes::Of(*this)->Keep(); }

Tensor Tensor::Clone() const {
  return ok() ? FromBytes(dtype_, dims(), data(), byte_size()) : *this;
}

Tensor Tensor::Snapshot() const {
  return storage_ == Storage::kImmutable ? *this : ReclaimableBytes::Adopt(Clone());
}

Tensor Tensor::Freeze() && {
  storage_ = Storage::kImmutable;
  return std::move(*this);
}

Tensor Tensor::Reshaped(DimSpan dims) const {
  if (!ok()) return *this;
  if (absl::Status status = CheckDims(dims); !status.ok()) return Tensor(std::move(status));
  if (NumElements(dims) != num_elements_) return Tensor(WrongCount(dims, num_elements_));
  Tensor reshaped = *this;
  reshaped.shape_ = TensorShape(dims);
  return reshaped;
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.ok() == b.ok() && a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         (a.data_ == b.data_ || std::equal(a.data(), a.data() + a.byte_size(), b.data()));
}

std::string Tensor::ToString() const {
  if (!ok()) return absl::StrCat("invalid tensor: ", status_.message());
  constexpr int64_t kShown = 12;
  std::string text = absl::StrCat(dtype_, shape_, " {");
  for (int64_t i = 0; i < std::min(num_elements_, kShown); ++i) {
    const Number value = at(i);
    if (i > 0) text += ", ";
    if (IsSigned(dtype_)) {
      absl::StrAppend(&text, static_cast<int64_t>(value.real()));
    } else if (IsInteger(dtype_)) {
      absl::StrAppend(&text, static_cast<uint64_t>(value.real()));
    } else {
      absl::StrAppend(&text, static_cast<double>(value.real()));
    }
    if (IsComplex(dtype_)) {
      absl::StrAppend(&text, std::signbit(value.imag()) ? "-" : "+",
                      std::abs(static_cast<double>(value.imag())), "i");
    }
  }
  return text + (num_elements_ > kShown ? ", ...}" : "}");
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << tensor.ToString();
}

}  // namespace phasor
