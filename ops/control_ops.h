// Branches and loops. A body is built in a scope of its own, and may use any Output around it.
//
//   auto y = ops::If(
//       scope, is_loud, [&](const Scope& s) -> OutputList { return {ops::Tanh(s, x)}; },
//       [&](const Scope& s) -> OutputList { return {x}; });
//
//   auto power = ops::Loop(scope, n, {one}, [&](const Scope& s, Output, const OutputList& last) {
//     return ops::Trip{.carried = {ops::Mul(s, last[0], x)}};
//   });
//
// Each op has a result for each value that its body gives: `y[0]`, `y[1]` or `y.outputs()`.

#ifndef PHASOR_OPS_CONTROL_OPS_H_
#define PHASOR_OPS_CONTROL_OPS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "phasor/ops/op.h"

namespace phasor::ops {

// A loop is planned once, whatever its number of trips, unless the shapes within it change from
// trip to trip. Then each trip is planned apart, and there may be this many.
inline constexpr int64_t kMaxUnrolledTrips = 4096;

// Runs one of two branches, by a condition of one bool. Their results must agree in number and
// type, but not in shape.
class If : public Op<If> {
 public:
  using Branch = absl::FunctionRef<OutputList(const Scope& body)>;

  using Op::Op;
  If(Site site, const Input& condition, Branch then_branch, Branch else_branch);
  // The bodies have no inputs.
  If(Site site, const Input& condition, const FinishedBody& then_branch,
     const FinishedBody& else_branch);
};

// What one trip of a Loop or a Scan gives. The op's results are the last carried values, and then
// each emitted value stacked over the trips.
struct Trip {
  OutputList carried;
  OutputList emitted;
  Output go_on;  // one bool; left out, a Loop makes all its trips
};

// Runs a body until it has made `max_trips` trips (std::nullopt: no limit) or says not to go on.
class Loop : public Op<Loop> {
 public:
  // `trip` is an int64 scalar that counts from 0. If the carried shapes turn out to change, the
  // function is called again with those sizes unknown.
  using Body = absl::FunctionRef<Trip(const Scope& body, Output trip, const OutputList& carried)>;

  using Op::Op;
  Loop(Site site, const Input& max_trips, const OutputList& initial, Body body);
  // Makes no trip if `condition`, which may be left out, is false. The body takes
  // (trip, carried...) and gives (go_on, carried..., emitted...).
  Loop(Site site, const Input& max_trips, const Input& condition, const InputList& initial,
       const FinishedBody& body);
};

// Runs a body on each slice of some sequences of one length.
class Scan : public Op<Scan> {
 public:
  // Each list is empty, or has an entry for each sequence or for each emitted value.
  struct Attrs : AttrsOf<Attrs> {
    // The axes to walk and to stack along. 0 by default.
    Attrs InputAxes(const std::vector<int64_t>& axes) const { return With("input_axes", axes); }
    Attrs OutputAxes(const std::vector<int64_t>& axes) const { return With("output_axes", axes); }
    // 1 walks or stacks from the end.
    Attrs InputsReversed(const std::vector<int64_t>& flags) const {
      return With("inputs_reversed", flags);
    }
    Attrs OutputsReversed(const std::vector<int64_t>& flags) const {
      return With("outputs_reversed", flags);
    }
  };
  using Body = absl::FunctionRef<Trip(const Scope& body, const OutputList& carried,
                                      const OutputList& slices)>;

  using Op::Op;
  Scan(Site site, const OutputList& initial, const OutputList& sequences, Body body,
       const Attrs& attrs = {});
  // The body takes (carried..., slices...) and gives (carried..., emitted...).
  Scan(Site site, const InputList& initial, const InputList& sequences, const FinishedBody& body,
       const Attrs& attrs = {});
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_CONTROL_OPS_H_
