// 3x3 convolutions in float32 by Winograd's minimal filtering: patches of 4x4 outputs take a
// quarter of the multiplications, and those of 2x2 four ninths. An output errs by up to about 1e-5
// of the largest in its patch. One that comes out infinite or NaN is computed again directly, so
// those do not spread.
//
//   if (const size_t patch = WinogradKernel::BestPatch(shape)) {
//     const WinogradKernel conv(shape, patch);
//     conv.Pack(filter, packed);
//     conv.Run(tile, packed);  // The tile's filter is the original one.
//   }

#ifndef PHASOR_KERNELS_CONV_WINOGRAD_H_
#define PHASOR_KERNELS_CONV_WINOGRAD_H_

#include <array>
#include <cstddef>

#include "phasor/kernels/conv.h"
#include "phasor/kernels/conv_transform.h"
#include "phasor/kernels/dot.h"

namespace phasor::kernels {

// The methods mean what they do in DotKernel.
class WinogradKernel {
 public:
  // The side of the fastest patch, 2 or 4; or 0 if ConvKernel is faster or the shape does not suit.
  static size_t BestPatch(const ConvShape& shape);

  WinogradKernel(const ConvShape& shape, size_t patch);

  // Tiles are fastest if they hold a multiple of this many whole lines of the output.
  size_t line_grain() const;
  size_t scratch_bytes() const;
  std::array<size_t, 4> packing() const { return {~size_t{0}, panel_, patch_, 0}; }
  size_t packed_bytes() const;
  void Pack(const void* filter, void* packed) const;
  void Run(const ConvTile& tile, const void* packed) const;

 private:
  struct Corner;

  Corner CornerOf(size_t patch) const;
  void Advance(Corner& corner) const;
  void TransformInputs(const ConvTile& tile, Interval patches, const float* zeros, float* to) const;
  bool TransformOutputs(const ConvTile& tile, Interval patches, Interval features,
                        const float* from, float* unwanted) const;
  void MendNans(const ConvTile& tile) const;

  ConvShape shape_;
  size_t patch_;
  size_t points_;  // Values in a transformed patch.
  const WinogradTransforms* transforms_;
  size_t padded_channels_;
  size_t panel_;  // Features that are multiplied together.
  size_t patches_across_;
  size_t patches_down_;
  size_t pass_patches_;
  // Elements between the matrices of two points.
  size_t input_step_;
  size_t product_step_;
  DotKernel dot_;
  ConvKernel direct_;
};

}  // namespace phasor::kernels

#endif  // PHASOR_KERNELS_CONV_WINOGRAD_H_
