// Constant operands of Dot and Conv, in the order in which a kernel reads them. Each is packed once
// for all the plans that use it, and where nothing is lost by it, takes the place of the original.

#ifndef PHASOR_RUNTIME_PACKED_WEIGHTS_H_
#define PHASOR_RUNTIME_PACKED_WEIGHTS_H_

#include <array>
#include <cstddef>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "phasor/graph/tensor.h"
#include "phasor/runtime/task.h"

namespace phasor {

// Whether `packed_bytes` are in proportion to `weights`, as those of a broadcast or of many tiny
// matrices are not.
bool IsWorthPacking(const Tensor& weights, size_t packed_bytes);

// In both, `weights` is the first element of the read.
using PackFunction = absl::FunctionRef<void(const std::byte* weights, std::byte* packed)>;
// Writes back, bit for bit, each element of the read. It outlives the task, so it holds copies.
using UnpackFunction = std::function<void(const std::byte* packed, std::byte* weights)>;

// Packs a read of a constant, unless some plan has those bytes already. `layout` and the kernel's
// `packing` hold all else that decides them. `unpack` is null if packing loses something.
absl::StatusOr<std::shared_ptr<const std::byte>> PackedWeights(
    const Binding& binding, int read, Dims layout, const std::array<size_t, 4>& packing,
    size_t packed_bytes, PackFunction pack, UnpackFunction unpack);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PACKED_WEIGHTS_H_
