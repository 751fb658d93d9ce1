#include "phasor/kernels/conv.h"

#include <array>
#include <cstddef>
#include <variant>

namespace phasor::kernels {

ConvKernel::ConvKernel(const ConvShape& shape)
    : method_(FirKernel::Suits(shape)         ? Method(FirKernel(shape))
              : DepthwiseKernel::Suits(shape) ? Method(DepthwiseKernel(shape))
                                              : Method(IndirectKernel(shape))) {}

size_t ConvKernel::scratch_bytes() const {
  return std::visit([](const auto& method) { return method.scratch_bytes(); }, method_);
}

std::array<size_t, 4> ConvKernel::packing() const {
  return std::visit([](const auto& method) { return method.packing(); }, method_);
}

size_t ConvKernel::packed_bytes() const {
  return std::visit([](const auto& method) { return method.packed_bytes(); }, method_);
}

void ConvKernel::Pack(const void* filter, void* packed) const {
  std::visit([&](const auto& method) { method.Pack(filter, packed); }, method_);
}

void ConvKernel::Unpack(const void* packed, void* filter) const {
  std::visit([&](const auto& method) { method.Unpack(packed, filter); }, method_);
}

void ConvKernel::Run(const ConvTile& tile) const {
  std::visit([&](const auto& method) { method.Run(tile); }, method_);
}

}  // namespace phasor::kernels
