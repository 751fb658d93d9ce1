// The geometry that convolutions and pools share, as conv_ops.h describes it. Lowerings and shape
// rules both work with channels last.

#ifndef PHASOR_OPS_WINDOWS_H_
#define PHASOR_OPS_WINDOWS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/ir.h"
#include "phasor/graph/lowering.h"

namespace phasor::ops {

// Whether `data_format` puts channels second. The first also checks the attribute.
bool ChannelsFirst(Lowering& op);
bool ChannelsFirst(const Attributes& attributes);

// Between the op's data format and channels last.
ir::Value ToChannelsLast(Lowering& op, ir::Value x);
ir::Value FromChannelsLast(Lowering& op, ir::Value x);
Dims ToChannelsLast(const Attributes& attributes, Dims dims);
Dims FromChannelsLast(const Attributes& attributes, Dims dims);

// A list over the spatial axes or over all of them, as one over all with channels last. Entries
// that it lacks are `least`, which is also the least that any may be.
absl::StatusOr<Dims> ForEveryAxis(const Attributes& attributes, std::string_view name, DimSpan list,
                                  int rank, int64_t least);

enum class Padding : uint8_t { kValid, kSame, kSameLower, kExplicit };

// How a window moves along one axis.
struct Slide {
  int64_t reach() const { return (size - 1) * dilation + 1; }
  // The part of a total SAME padding that goes before the axis.
  int64_t SameBefore(int64_t total) const {
    return padding == Padding::kSame ? total / 2 : total - total / 2;
  }
  bool is_same() const { return padding == Padding::kSame || padding == Padding::kSameLower; }
  bool is_trivial() const { return size == 1 && stride == 1 && before == 0 && after == 0; }

  int64_t size;
  int64_t stride;
  int64_t dilation;
  Padding padding;
  int64_t before;
  int64_t after;
  int64_t count;  // of windows; unknown if the length of the axis is
};

// A Slide for each axis of an input of these `dims`, with channels last. `ksize` is a list as the
// attributes are.
absl::StatusOr<std::vector<Slide>> ReadSlides(const Attributes& attributes, DimSpan dims,
                                              DimSpan ksize);

// `x`, padded with `fill`, with each axis that a window moves along followed by one of the places
// within a window. With `trims`, places that only ever hold padding may be left out.
ir::Value WindowsOf(ir::Value x, absl::Span<const Slide> slides, ir::Term fill, bool trims);
// The same with each window in the last axis, which its own Slide must not cover.
ir::Value PatchesOf(ir::Value x, absl::Span<const Slide> slides, ir::Term fill);

// The attributes that ReadSlides needs, and `more`.
Attributes WindowAttributes(const Attributes& more);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_WINDOWS_H_
