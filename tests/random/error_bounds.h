// The reference evaluator's results, each element with the most that a right run may differ by.
//
//   absl::StatusOr<std::vector<Bounded>> expected = EvaluateWithBounds({{x, input}}, {y});
//   EXPECT_EQ(FirstMismatch(planned, (*expected)[0]), "");
//
// The bounds start from the accuracy that Phasor promises for each primitive, and are carried
// through the program element by element. They are 0 for moves and for integers. Where rounding may
// decide a comparison, an order or a branch cut, they are infinite, and so cannot fail by chance.

#ifndef PHASOR_TESTS_RANDOM_ERROR_BOUNDS_H_
#define PHASOR_TESTS_RANDOM_ERROR_BOUNDS_H_

#include <limits>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "phasor/graph/opcode.h"
#include "phasor/runtime/session.h"

namespace phasor::testing {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

struct Bounded {
  Tensor value;
  // For a complex element, a radius. An error of 0 fixes the sign of a zero too.
  std::vector<double> errors;
};

// Feeds go by Output. Gives an Aborted status if rounding may decide a shape or a branch.
absl::StatusOr<std::vector<Bounded>> EvaluateWithBounds(absl::Span<const Feed> feeds,
                                                        const OutputList& fetches);

// One Map primitive, of this result type.
Bounded MapWithBounds(Opcode opcode, DType dtype, absl::Span<const Bounded* const> operands);

// Empty if every element is within its bound.
std::string FirstMismatch(const Tensor& actual, const Bounded& expected);

// The limits of the arithmetic in which a type is computed.
struct Precision {
  explicit Precision(DType dtype)
      : Precision(RealType(dtype) == DType::kFloat64 ? Precision(0.0) : Precision(0.0F)) {}

  double epsilon;  // at least one ulp, relative to the value
  double smallest;
  double largest;

 private:
  template <typename T>
  explicit Precision(T /*example*/)
      : epsilon(std::numeric_limits<T>::epsilon()),
        // Subnormal bounds would be slow to compute with.
        smallest(std::numeric_limits<T>::min()),
        largest(std::numeric_limits<T>::max()) {}
};

// Quicker than std::abs, and long double has the range for it.
inline long double Modulus(Number x) {
  return x.imag() == 0 ? std::abs(x.real()) : std::sqrt(x.real() * x.real() + x.imag() * x.imag());
}

}  // namespace phasor::testing

#endif  // PHASOR_TESTS_RANDOM_ERROR_BOUNDS_H_
