// Constant operands of Dot and Conv, in the order in which a kernel reads them. Each is packed once
// for all the plans that use it.

#ifndef PHASOR_RUNTIME_PACKED_WEIGHTS_H_
#define PHASOR_RUNTIME_PACKED_WEIGHTS_H_

#include <array>
#include <cstddef>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "phasor/graph/tensor.h"

namespace phasor {

// Whether `packed_bytes` are in proportion to `weights`, as those of a broadcast or of many tiny
// matrices are not.
bool IsWorthPacking(const Tensor& weights, size_t packed_bytes);

// `layout` and the kernel's `packing` hold all else that decides the bytes. If no plan has them
// yet, `pack` writes them.
absl::StatusOr<std::shared_ptr<const std::byte>> PackedWeights(
    const Tensor& weights, Dims layout, const std::array<size_t, 4>& packing, size_t packed_bytes,
    absl::FunctionRef<void(std::byte* packed)> pack);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_PACKED_WEIGHTS_H_
