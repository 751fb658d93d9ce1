// What the lowerings and the shape rule of the convolutions share.

#ifndef PHASOR_OPS_CONV_LOWERINGS_H_
#define PHASOR_OPS_CONV_LOWERINGS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/lowering.h"
#include "phasor/ops/windows.h"

namespace phasor::ops {

using Slides = std::vector<Slide>;

// The filter as [spatial..., channels / groups, filters].
ir::Value FilterOf(Lowering& op);

// The slides of the spatial axes alone. Both shapes have their channels last.
absl::StatusOr<Slides> SpatialSlides(const Attributes& attributes, DimSpan input, DimSpan filter);

// Adds the bias, and returns to the op's data format.
ir::Value FinishConv(Lowering& op, ir::Value y);

// For ConvTranspose: sets each slide's `count` to the length of the result, and its `before` to
// what is cropped. `sizes` is the operand output_sizes.
absl::Status FitTransposed(const Attributes& attributes, DimSpan input, DimSpan sizes,
                           Slides& slides);

ir::Values LowerConvTranspose(Lowering& op);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CONV_LOWERINGS_H_
