// Phasor: lazy computation graphs in which complex numbers and FFTs are native.
//
//   Scope root = Scope::NewRootScope();
//   auto x = ops::Placeholder(root.WithOpName("x"), DType::kComplex64, {-1, 256, 256});
//   auto y = ops::Sigmoid(root, ops::IFFTND(root, ops::Conj(root, x), {256, 256}, {1, 2}));
//
//   Session session(root);
//   absl::StatusOr<std::vector<Tensor>> out = session.Run({{x, input}}, {y});

#ifndef PHASOR_PHASOR_H_
#define PHASOR_PHASOR_H_

// IWYU pragma: begin_exports
#include "phasor/graph/scope.h"
#include "phasor/graph/tensor.h"
#include "phasor/ops/ops.h"
#include "phasor/proto/graph_file.h"
#include "phasor/runtime/session.h"
#include "phasor/runtime/stream.h"
#include "phasor/transforms/transforms.h"
// IWYU pragma: end_exports

#endif  // PHASOR_PHASOR_H_
