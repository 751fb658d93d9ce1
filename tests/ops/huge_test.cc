// Faults that show only on inputs of gigabytes. Run with `./dev test //tests/ops:huge_test`.

#include <algorithm>
#include <cstdint>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

TEST(Huge, ASumDoesNotStall) {
  Tensor ones = *Tensor::Allocate(DType::kFloat32, {20'000'000, 3});
  std::fill_n(ones.mutable_values<float>().data(), ones.num_elements(), 1);
  const Scope scope = Scope::NewRootScope();
  const Output x = ops::Placeholder(scope, DType::kFloat32);
  const auto results = Session(scope).Run({{x, ones}}, {ops::Mean(scope, x, {0})});
  ASSERT_TRUE(results.ok()) << results.status();
  EXPECT_TRUE(Near(results->front(), {1, 1, 1}, 0));
}

TEST(Huge, AnIndexPassesTwoToThe31) {
  Tensor bytes = *Tensor::Zeros(DType::kInt8, {(int64_t{1} << 31) + 8});
  bytes.mutable_values<int8_t>().back() = 7;
  const Scope scope = Scope::NewRootScope();
  const Output x = ops::Placeholder(scope, DType::kInt8);
  const auto results = Session(scope).Run({{x, bytes}}, {ops::ArgMax(scope, x, 0)});
  ASSERT_TRUE(results.ok()) << results.status();
  EXPECT_TRUE(Near(results->front(), int64_t{2147483655}));
}

}  // namespace
}  // namespace phasor::testing
