// What random_graph.cc, which chooses steps and their operands, shares with the steps themselves.

#ifndef PHASOR_TESTS_RANDOM_GENERATOR_H_
#define PHASOR_TESTS_RANDOM_GENERATOR_H_

#include <cstdint>
#include <initializer_list>
#include <random>
#include <set>
#include <string_view>

#include "absl/types/span.h"
#include "phasor/graph/attributes.h"
#include "phasor/graph/input.h"
#include "phasor/tests/random/random_graph.h"

namespace phasor::testing {

class Generator;

// Builds a few ops on `x`. It need not check that they suit it: a step that fails is dropped.
struct Step {
  std::string_view name;
  int weight;
  int least_rank;
  Output (*build)(Generator& g, const Output& x);
};

absl::Span<const Step> AllSteps();

class Generator {
 public:
  Generator(uint64_t seed, Tamper tamper);

  const RandomGraph& graph() const { return graph_; }
  const std::set<std::string_view>& steps_used() const { return steps_used_; }

  // The remainder of a draw, as the standard distributions differ between libraries.
  int64_t Below(int64_t end) { return end <= 1 ? 0 : static_cast<int64_t>(random_() % end); }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  Dims Permutation(int64_t size);
  // At least one axis of `x`, in any order.
  Dims SomeAxes(const Output& x);
  DType AnyDType();
  // Mostly small or near a vector's width, and from 1 to `most`.
  int64_t Size(int64_t most);
  // How many times larger than `x` a result may be.
  int64_t Room(const Output& x) const;

  Tensor Data(DType dtype, const Dims& dims);
  // A fed value or a constant.
  Output Source(const Tensor& value);
  // A value of this type and shape: an earlier one if any can be made to fit, or else a new one.
  Output Operand(DType dtype, const Dims& dims);
  // The same, with some axes left to broadcast.
  Output BroadcastOperand(const Output& x, DType dtype);
  // Integers that are valid as indices into `size` elements.
  Output Indices(const Dims& dims, int64_t size);
  // Takes a few steps from `start` in the body of an If or a Loop, and gives a value like `start`.
  Output Body(const Scope& body, const Output& start);

  const Scope& scope() const { return scope_; }
  Output Op(std::string_view name, absl::Span<const Input> inputs,
            const Attributes& attributes = {}) const;
  Output Cast(const Output& x, DType dtype) const;

 private:
  Dims AnyDims();
  // Gives an invalid Output if no step suits `x` in several tries.
  Output TakeStep(const Output& x);

  std::mt19937_64 random_;
  const Tamper tamper_;
  RandomGraph graph_;
  Scope scope_ = graph_.scope;
  int64_t elements_;  // of a typical value
  OutputList pool_;   // what steps may use, the newest last
  std::set<std::string_view> steps_used_;
};

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_RANDOM_GENERATOR_H_
