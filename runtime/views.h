#ifndef PHASOR_RUNTIME_VIEWS_H_
#define PHASOR_RUNTIME_VIEWS_H_

#include <cstdint>
#include <optional>

#include "phasor/graph/primitive.h"

namespace phasor {

struct Composition {
  // The same elements, numbered as in the view's operand, if strides can say that.
  std::optional<prim::View> walk;
  // Otherwise it may help to split this axis of the walk, into an inner part of this size.
  int split_axis = -1;
  int64_t split_size = 0;
};

// Looks through `view`, of sizes `view_dims`, for a `walk` over its elements with these `sizes`.
Composition ComposeViews(DimSpan sizes, const prim::View& walk, DimSpan view_dims,
                         const prim::View& view);

// Adds a View of `source`, looking through the views under it where it can. Gives the value behind
// them if nothing else is left.
ValueId AddView(Program& program, ValueId source, prim::View view, DimSpan dims);

// An Assemble as a view of its piece of these sizes, which holds for a walk that keeps to that
// piece.
prim::View ViewOfPiece(DimSpan dims, DimSpan origin);

// The lowest and the highest index on each axis of `dims` that a walk reaches, unless one of its
// axes runs across several of those.
struct Box {
  Dims low;
  Dims high;
};
std::optional<Box> BoundingBox(DimSpan sizes, const prim::View& walk, DimSpan dims);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_VIEWS_H_
