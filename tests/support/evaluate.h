// Runs graphs and compares tensors, for tests.
//
//   EXPECT_TRUE(Near(Evaluate(ops::Exp(scope, {0.0f, 1.0f})), {1, 2.7182818}));
//   EXPECT_TRUE(Fails(ops::Add(scope, {1, 2}, {1, 2, 3}), "do not broadcast"));

#ifndef PHASOR_TESTS_SUPPORT_EVALUATE_H_
#define PHASOR_TESTS_SUPPORT_EVALUATE_H_

#include <cstdint>
#include <string_view>

#include "gtest/gtest.h"
#include "phasor/graph/input.h"
#include "phasor/runtime/session.h"

namespace phasor::testing {

// Standard normal floats, integers from -9 to 9 (or from 0), or fair bools.
Tensor RandomTensor(DType dtype, DimSpan dims, uint64_t seed = 0);

// Whether the sizes are equal, and each element is within `tolerance` times the largest finite
// magnitude in `expected`. Integers, NaNs and infinities must match exactly. A Tensor's type must
// match too, and a literal's need not.
::testing::AssertionResult Near(const Tensor& actual, const Input& expected,
                                double tolerance = 1e-6);

// The value that a planned run gives. The test fails unless that run works, is Near the reference
// evaluator's, and has the type and shape that `output` claims.
Tensor Evaluate(const Output& output, absl::Span<const Feed> feeds = {}, double tolerance = 1e-5);

// Whether building or running `output` gives an error that contains `words`.
::testing::AssertionResult Fails(const Output& output, std::string_view words,
                                 absl::Span<const Feed> feeds = {});

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_SUPPORT_EVALUATE_H_
