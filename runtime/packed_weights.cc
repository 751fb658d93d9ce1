#include "phasor/runtime/packed_weights.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "phasor/graph/reclaimable_bytes.h"
#include "phasor/runtime/shared_cache.h"

namespace phasor {
namespace {

// A read stays within the weights, so it touches them all if its steps, in some order, are those of
// a dense array of as many elements.
bool ReadsAll(const Stage& stage, const Access& read, const Tensor& weights) {
  const Dims sizes = stage.SizesOf(read);
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && read.strides[i] != 0)
      axes.emplace_back(std::abs(read.strides[i]), sizes[i]);
  }
  std::sort(axes.begin(), axes.end());
  int64_t elements = 1;
  for (const auto& [stride, size] : axes) {
    if (stride != elements) return false;
    elements *= size;
  }
  return elements == weights.num_elements();
}

}  // namespace

bool IsWorthPacking(const Tensor& weights, size_t packed_bytes) {
  constexpr size_t kMostGrowth = 8;  // Winograd's 4, and as much again in padding
  constexpr size_t kNegligibleBytes = size_t{64} << 10;
  return packed_bytes <= kMostGrowth * weights.byte_size() + kNegligibleBytes;
}

absl::StatusOr<std::shared_ptr<const std::byte>> PackedWeights(
    const Binding& binding, int read, Dims layout, const std::array<size_t, 4>& packing,
    size_t packed_bytes, PackFunction pack, UnpackFunction unpack) {
  const Tensor& weights = *binding.operands[read].constant;
  const Access& access = binding.stage.reads[read];
  const int64_t first = access.offset * static_cast<int64_t>(SizeOf(weights.dtype()));
  layout.insert(layout.end(), packing.begin(), packing.end());
  const std::string key =
      KeyOf("packed", weights.address(), weights.dtype(), first, packed_bytes, layout);

  ReclaimableBytes::Lease lease(weights);
  auto packed = std::static_pointer_cast<const std::byte>(FindShared(key));
  if (packed == nullptr) {
    const std::shared_ptr<std::byte> bytes = AllocateBytes(packed_bytes);
    if (bytes == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("not enough memory for ", packed_bytes, " bytes of packed weights"));
    }
    pack(lease.data() + first, bytes.get());
    packed = std::static_pointer_cast<const std::byte>(Share(key, bytes));
    // The graph then holds the copy even after its sessions, so it must not be much larger. That
    // also leaves out a broadcast, which cannot be unpacked.
    if (unpack != nullptr && packed_bytes < 2 * weights.byte_size() &&
        ReadsAll(binding.stage, access, weights)) {
      lease.Reclaim([packed, first, unpack = std::move(unpack)](std::byte* to) {
        unpack(packed.get(), to + first);
      });
    }
  }
  struct Held {
    Tensor weights;  // keeps the address in the key from being reused, and so dies last
    std::shared_ptr<const std::byte> packed;
  };
  return std::shared_ptr<const std::byte>(std::make_shared<Held>(Held{weights, packed}),
                                          packed.get());
}

}  // namespace phasor
