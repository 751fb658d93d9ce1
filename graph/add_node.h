#ifndef PHASOR_GRAPH_ADD_NODE_H_
#define PHASOR_GRAPH_ADD_NODE_H_

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "phasor/graph/attributes.h"
#include "phasor/graph/input.h"
#include "phasor/graph/node.h"
#include "phasor/graph/op_def.h"
#include "phasor/graph/scope.h"

namespace phasor {

// A Scope, and the line of the user's source that passed it. Ops take one in place of a Scope, so
// that their errors can name that line.
struct Site {
  Site(const Scope& scope, Location location = Location::Here())
      : scope(scope), location(location) {}

  const Scope& scope;
  Location location;
};

// Checks the operands and attributes, works out the results' types and adds the node. Gives its
// first result, or an invalid Output with the error in the scope's status. Optional operands at the
// end may be left off.
Output AddNode(Site site, const OpDef& op, absl::Span<const Input> inputs,
               const Attributes& attributes = {});

struct FinishedBody {
  std::shared_ptr<const Subgraph> subgraph;
  // What the node that holds the subgraph must pass for its captures.
  OutputList captured;
};

// Ends the building of `body`, which came from `outer.NewBodyScope()`. `inputs` are Placeholders of
// the body; `outputs` may also come from outside it. After an error the subgraph is null.
FinishedBody FinishBody(const Scope& outer, const Scope& body, absl::Span<const Output> inputs,
                        absl::Span<const Output> outputs);

}  // namespace phasor

#endif  // PHASOR_GRAPH_ADD_NODE_H_
