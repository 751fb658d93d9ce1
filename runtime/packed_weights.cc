#include "phasor/runtime/packed_weights.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/runtime/shared_cache.h"

namespace phasor {

bool IsWorthPacking(const Tensor& weights, size_t packed_bytes) {
  constexpr size_t kMostGrowth = 8;  // Winograd's 4, and as much again in padding
  constexpr size_t kNegligibleBytes = size_t{64} << 10;
  return packed_bytes <= kMostGrowth * weights.byte_size() + kNegligibleBytes;
}

absl::StatusOr<std::shared_ptr<const std::byte>> PackedWeights(
    const Tensor& weights, Dims layout, const std::array<size_t, 4>& packing, size_t packed_bytes,
    absl::FunctionRef<void(std::byte* packed)> pack) {
  struct Packed {
    Tensor weights;  // keeps the address in the key from being reused
    std::shared_ptr<std::byte> bytes;
  };
  layout.insert(layout.end(), packing.begin(), packing.end());
  const std::string key = KeyOf("packed", weights.data(), weights.dtype(), packed_bytes, layout);
  const std::shared_ptr<const Packed> packed = Shared<Packed>(key, [&] {
    std::shared_ptr<std::byte> bytes = AllocateBytes(packed_bytes);
    if (bytes == nullptr) return std::shared_ptr<Packed>();
    pack(bytes.get());
    return std::make_shared<Packed>(Packed{weights, std::move(bytes)});
  });
  if (packed == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("not enough memory for ", packed_bytes, " bytes of packed weights"));
  }
  return std::shared_ptr<const std::byte>(packed, packed->bytes.get());
}

}  // namespace phasor
