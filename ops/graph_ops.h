// One graph inside another, and nodes that stand for what an importer could not translate.
//
//   absl::StatusOr<Scope> network = LoadGraph("denoiser.onnx");
//   OutputList clean = ops::Inline(root.NewSubScope("denoiser"), *network, {{"mix", spectrum}});

#ifndef PHASOR_OPS_GRAPH_OPS_H_
#define PHASOR_OPS_GRAPH_OPS_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "phasor/ops/op.h"

namespace phasor::ops {

// What stands in for the value of this name. As a feed does, it cuts the graph there.
struct Binding {
  std::string name;
  Output value;
};

// Copies into the scope what `fetches` need of `graph`, and gives their copies: by default, those
// of its outputs. Names stay, after the scope's prefix, and weights are shared. A Placeholder that
// is not bound is copied too. After an error the Outputs are invalid.
OutputList Inline(Site site, const Scope& graph, absl::Span<const Binding> bindings,
                  absl::Span<const std::string> fetches = {});

// A node that Phasor cannot compute, with one result of unknown shape for each of `dtypes`. It
// fails only a run that needs it, so its results can be fed.
class Opaque : public Op<Opaque> {
 public:
  using Op::Op;
  Opaque(Site site, const InputList& inputs, const std::vector<DType>& dtypes,
         const std::string& reason);
};

// A line for each Opaque node of the graph and its subgraphs, with its name and its reason. A node
// that has no reason, being opaque only because an input is, is left out.
std::vector<std::string> ListUnsupported(const Scope& graph);

}  // namespace phasor::ops

#endif  // PHASOR_OPS_GRAPH_OPS_H_
