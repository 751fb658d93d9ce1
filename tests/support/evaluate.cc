#include "phasor/tests/support/evaluate.h"

#include <cmath>
#include <random>
#include <vector>

namespace phasor::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

bool Within(long double actual, long double expected, long double allowed) {
  if (std::isnan(expected)) return std::isnan(actual);
  return actual == expected || std::abs(actual - expected) <= allowed;
}

absl::StatusOr<Tensor> RunOnce(const Output& output, absl::Span<const Feed> feeds, bool reference) {
  const auto results = Session(output.scope(), {.reference = reference}).Run(feeds, {output});
  if (!results.ok()) return results.status();
  return results->front();
}

}  // namespace

Tensor RandomTensor(DType dtype, DimSpan dims, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::uniform_int_distribution<int> whole(IsSigned(dtype) ? -9 : 0, dtype == DType::kBool ? 1 : 9);
  Tensor tensor = *Tensor::Allocate(dtype, dims);
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    Number value = IsFloat(RealType(dtype)) ? normal(random) : whole(random);
    if (IsComplex(dtype)) value.imag(normal(random));
    WriteElement(dtype, value, tensor.mutable_data() + i * SizeOf(dtype));
  }
  return tensor;
}

AssertionResult Near(const Tensor& actual, const Input& expected, double tolerance) {
  if (!actual.ok()) return AssertionFailure() << actual;
  const absl::StatusOr<Tensor> wanted =
      expected.literal() ? expected.literal()->ToTensor(actual.dtype()) : *expected.tensor();
  if (!wanted.ok()) return AssertionFailure() << wanted.status();
  if (!wanted->ok() || actual.dtype() != wanted->dtype() || actual.dims() != wanted->dims() ||
      (expected.literal() && IsComplex(expected.literal()->dtype()) &&
       !IsComplex(actual.dtype()))) {
    return AssertionFailure() << "got " << actual << ", not " << *wanted;
  }
  long double allowed = 0;
  for (int64_t i = 0; IsFloat(RealType(actual.dtype())) && i < actual.num_elements(); ++i) {
    const long double magnitude = std::sqrt(std::norm(wanted->at(i)));
    if (std::isfinite(magnitude)) allowed = std::max(allowed, magnitude * tolerance);
  }
  for (int64_t i = 0; i < actual.num_elements(); ++i) {
    const Number got = actual.at(i);
    const Number want = wanted->at(i);
    if (Within(got.real(), want.real(), allowed) && Within(got.imag(), want.imag(), allowed))
      continue;
    return AssertionFailure() << "element " << i << " is " << got << ", not " << want << " within "
                              << allowed << "; got " << actual << ", expected " << *wanted;
  }
  return AssertionSuccess();
}

Tensor Evaluate(const Output& output, absl::Span<const Feed> feeds, double tolerance) {
  const absl::StatusOr<Tensor> planned = RunOnce(output, feeds, false);
  const absl::StatusOr<Tensor> reference = RunOnce(output, feeds, true);
  if (!planned.ok() || !reference.ok()) {
    ADD_FAILURE() << "planned: " << planned.status() << "\nreference: " << reference.status();
    return {};
  }
  EXPECT_TRUE(Near(*planned, *reference, tolerance)) << output << " differs from the reference";
  EXPECT_TRUE(output.dtype() == planned->dtype() && output.shape().Accepts(planned->dims()))
      << output << " gave " << *planned;
  return *planned;
}

AssertionResult Fails(const Output& output, std::string_view words, absl::Span<const Feed> feeds) {
  for (const bool reference : {false, true}) {
    const absl::Status status = RunOnce(output, feeds, reference).status();
    if (status.ok() || status.message().find(words) == std::string_view::npos) {
      return AssertionFailure() << "expected an error with \"" << words << "\", got " << status;
    }
  }
  return AssertionSuccess();
}

}  // namespace phasor::testing
