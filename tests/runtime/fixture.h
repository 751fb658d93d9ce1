// What the tests of sessions and callables share.

#ifndef PHASOR_TESTS_RUNTIME_FIXTURE_H_
#define PHASOR_TESTS_RUNTIME_FIXTURE_H_

#include <algorithm>
#include <iterator>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/math_ops.h"
#include "phasor/runtime/session.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/says.h"

namespace phasor::testing {

using Tensors = std::vector<Tensor>;

inline Tensor Floats(const std::vector<float>& values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}

inline Tensor Filled(DimSpan dims, float value) {
  Tensor tensor = *Tensor::Allocate(DType::kFloat32, dims);
  std::fill_n(tensor.mutable_values<float>().data(), tensor.num_elements(), value);
  return tensor;
}

// The results of a run that must work.
inline Tensors Must(const absl::StatusOr<Tensors>& results) {
  EXPECT_TRUE(results.ok()) << results.status();
  return results.value_or(Tensors(1));
}

// A graph with one input, a list of floats of any length.
class GraphFixture : public ::testing::Test {
 protected:
  const Scope root_ = Scope::NewRootScope();
  const Output x_ = ops::Placeholder(root_.WithOpName("x"), DType::kFloat32, {-1});
};

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_RUNTIME_FIXTURE_H_
