#include "phasor/transforms/transforms.h"

#include <cmath>
#include <complex>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/says.h"

namespace phasor::testing {
namespace {

namespace t = transforms;
using C = std::complex<double>;
using t::Dup;

Tensor Or(const absl::StatusOr<Tensor>& result) {
  EXPECT_TRUE(result.ok()) << result.status();
  return result.value_or(Tensor());
}

// Checks the eager and the lazy form, in both precisions.
template <typename Function>
void Check(const Function& function, const Literal& input, const Input& expected) {
  for (const DType real : {DType::kFloat32, DType::kFloat64}) {
    const Tensor x = *input.ToTensor(IsComplex(input.dtype()) ? ComplexType(real) : real);
    SCOPED_TRACE(x.ToString());
    const Tensor eager = Or(function(x));
    EXPECT_EQ(RealType(eager.dtype()), real);
    EXPECT_TRUE(Near(eager, expected));
    const Output fed = ops::Placeholder(Scope::NewRootScope(), x.dtype());
    EXPECT_TRUE(Near(Evaluate(function(fed), {{fed, x}}), eager));
  }
}

// A function of two operands, with the second one fixed.
template <typename Function, typename Y>
struct With {
  auto operator()(const Tensor& x) const { return function(x, y); }
  Output operator()(const Output& x) const { return function(x, y); }

  const Function& function;
  Y y;
};

TEST(Transforms, FunctionsGivePrincipalValues) {
  const C z(-0.5, 2);
  Check(t::Identity, {z}, {z});
  Check(t::Neg, {z}, {-z});
  Check(t::Exp, {z}, {std::exp(z)});
  Check(t::Log, {z}, {std::log(z)});
  Check(t::Sqrt, {z}, {std::sqrt(z)});
  Check(t::Tanh, {z}, {std::tanh(z)});
  Check(t::Sigmoid, {z}, {1.0 / (1.0 + std::exp(-z))});
  Check(t::Log, {1, 0, -1}, {0, -INFINITY, NAN});
  Check(t::Sigmoid, {0, -INFINITY}, {0.5, 0});
  Check(With{t::Pow, 0.5}, {4, 9}, {2, 3});
  Check(With{t::Pow, 0}, {z, 0}, {1, 1});
  Check(With{t::Pow, C(1, 1)}, {z, 0}, {std::pow(z, C(1, 1)), 0});
}

TEST(Transforms, AbsIsComplexAndSignIsReal) {
  Check(t::Abs, {C(3, -4)}, {C(5, 0)});
  Check(t::Sign, {-2, 0, 3, NAN}, {-1, 0, 1, NAN});
  Check(t::Sign, {C(-2, 5), C(0, -3), C(0, 0)}, {-1, -1, 0});
  EXPECT_EQ(Or(t::Abs(Tensor::Scalar(C(1)))).dtype(), DType::kComplex128);
  EXPECT_EQ(Or(t::Sign(Tensor::Scalar(C(1)))).dtype(), DType::kFloat64);
}

TEST(Transforms, RoundAndClamp) {
  Check(t::Floor, {C(1.5, -1.5)}, {C(1, -2)});
  Check(t::Round, {0.5, -0.5, 2.5, -2.5, -2.6, 7, INFINITY, NAN},
        {1, 0, 3, -2, -3, 7, INFINITY, NAN});
  Check(t::Round, {C(0.5, -1.5)}, {C(1, -1)});
  EXPECT_TRUE(Near(Or(t::Round(Tensor::Scalar(0.49999999999999994))), 0));
  EXPECT_TRUE(Near(Or(t::Round(Tensor::Scalar(8388609.0F))), 8388609, 0));
  Check(t::HardTanh, {C(3, 5), C(-0.5, -7)}, {C(1, 5), C(-0.5, -7)});
  Check(t::Max, {-1, 2, NAN}, {0, 2, NAN});
  Check(With{t::Max, 1}, {C(0, -5), C(2, 3)}, {C(1, -5), C(2, 3)});
  Check(With{t::Stabilize, -2}, {100, -100, 1}, {43.66827, -43.66827, 1});
  Check(With{t::Stabilize, 2}, {C(100, 100)}, {C(43.66827, 100)});
  Check(With{t::Stabilize, 0}, {1e30, -INFINITY}, {1e30, -INFINITY});
}

TEST(Transforms, ComparisonsGiveNumbers) {
  const Literal z = {C(-1, 9), C(0, -1), C(0, 0), C(0, 1), C(1, -9)};
  Check(t::Eq, z, {0, 0, 1, 0, 0});
  Check(t::Neq, z, {1, 1, 0, 1, 1});
  Check(t::Gt, z, {0, 0, 0, 1, 1});
  Check(t::Lt, z, {1, 1, 0, 0, 0});
  const Tensor column = Tensor::Of<float>({2, 1}, {1, 3});
  EXPECT_TRUE(Near(Or(t::Gt(column, Tensor::Of<float>({2}, {0, 2}))), {{1, 0}, {1, 1}}));
}

TEST(Transforms, Blocks) {
  const Literal m = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const Dims two = {2, 2};
  Check([](const auto& x) { return t::MaxPool(x, {2, 2}, true); }, m, {{5}});
  Check([](const auto& x) { return t::MaxPool(x, {2, 2}, false); }, m, {{5, 6}, {8, 9}});
  Check(
      [](const auto& x) {
        return t::MaxPool(x, {1 << 30, 2}, false);
      },
      {{-INFINITY, -INFINITY, 4, NAN, -3}}, {{-INFINITY, NAN, -3}});
  Check(With{t::Pool, two}, m, {{12, 12, 9}, {12, 12, 9}, {15, 15, 9}});
  Check(With{t::DownSample, two}, m, {{3}});
  Check(With{t::UpSample, Tensor::Of<float>({2}, {2, 2})}, {{1, 2}}, {{1, 1, 2, 2}, {1, 1, 2, 2}});

  const Tensor x = *m.ToTensor(DType::kFloat32);
  EXPECT_TRUE(Says(t::UpSample(x, {1.5, 2}).status(), "whole numbers"));
  EXPECT_TRUE(Says(t::Pool(x, {0, 2}).status(), "whole numbers"));
  EXPECT_TRUE(Says(t::DownSample(x, {1, 1, 1}).status(), "does not fit rank 2"));
  EXPECT_TRUE(Says(t::MaxPool(*m.ToTensor(DType::kComplex64), two, true).status(), "real numbers"));
}

TEST(Transforms, Normalizations) {
  const auto& normalize = t::NormalizeZeroMeanAndUnitVariance;
  Check(normalize, {{1, 1e30}, {2, 2e30}, {3, 3e30}}, {{-1, -1}, {0, 0}, {1, 1}});
  Check(normalize, {0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}, {0, 0, 0, 0, 0, 0, 0});
  Check(normalize, {{4, 5}}, {{0, 0}});
  Check(normalize, {C(3, 4), C(0, 0), C(-3, -4)}, {C(0.6, 0.8), 0, C(-0.6, -0.8)});
  Check(t::UnitVec, {{2.4e38}, {C(0, 3.2e38)}}, {{0.6}, {C(0, 0.8)}});
  Check(t::UnitVec, {0, 0}, {0, 0});
}

TEST(Transforms, CosineSim) {
  const Tensor x = Tensor::Of<C>({2}, {C(0, 3), 4});
  EXPECT_EQ(t::CosineSim(x, x).value_or(NAN), 1);
  EXPECT_NEAR(t::CosineSim(x, Tensor::Of<C>({2, 1}, {C(0, -2), 0})).value_or(NAN), -0.6, 1e-15);
  EXPECT_EQ(t::CosineSim(x, Tensor::Of<C>({2}, {0, 0})).value_or(NAN), 0);
  EXPECT_FALSE(t::CosineSim(x, Tensor::Of<C>({1}, {1})).ok());
  EXPECT_TRUE(Near(Evaluate(t::CosineSim(ops::Const(Scope::NewRootScope(), x), {0, 1})), 0.8));
}

TEST(Transforms, OverwriteGivesWhatACopyDoes) {
  for (const DType dtype : {DType::kFloat32, DType::kComplex128}) {
    for (const int64_t size : {0, 1, 37, 5000}) {
      const Tensor x = RandomTensor(dtype, {size});
      for (const t::UnaryMap& map : {t::Identity, t::Neg, t::Exp, t::Log, t::Sqrt, t::Tanh,
                                     t::Sigmoid, t::Abs, t::Floor, t::Round, t::HardTanh}) {
        const Tensor target = x.Clone();
        EXPECT_EQ(Or(map(target, Dup::kOverwrite)).data(), target.data());
        EXPECT_EQ(target, Or(map(x)));
      }
      for (const t::BinaryMap& map :
           std::vector<t::BinaryMap>{t::Pow, t::Stabilize, t::Max, t::Eq, t::Lt}) {
        const Tensor target = x.Clone();
        Or(map(target, 0.5, Dup::kOverwrite));
        EXPECT_EQ(target, Or(map(x, 0.5)));
      }
      EXPECT_EQ(x, RandomTensor(dtype, {size}));
    }
  }
}

TEST(Transforms, OverwriteRefusesWhatDoesNotFit) {
  const float fixed[] = {1, 2};
  EXPECT_TRUE(Says(t::Exp(Tensor::Borrow(fixed, {2}), Dup::kOverwrite).status(), "read-only"));
  const Tensor z = Tensor::Scalar(C(1, 2));
  EXPECT_TRUE(Says(t::Sign(z, Dup::kOverwrite).status(), "with a result of float64"));
  EXPECT_TRUE(Says(t::Eq(z, Tensor::Of<C>({2}, {1, 2}), Dup::kOverwrite).status(), "[2]"));
  EXPECT_EQ(z, Tensor::Scalar(C(1, 2)));
}

TEST(Transforms, ErrorsNameTheCallersLine) {
  EXPECT_TRUE(Says(t::Exp(Tensor::Scalar(1)).status(), "transforms_test.cc"));
  EXPECT_TRUE(Says(t::Max(Tensor::Scalar(1), 0.5).status(), "cannot hold 0.5"));
  EXPECT_FALSE(t::Exp(Tensor()).ok());
}

TEST(Transforms, PlansAreNotConfused) {
  for (int round = 0; round < 2; ++round) {
    for (int size = 1; size < 50; ++size) {  // more than the cache holds
      const Tensor ones = Tensor::Of<float>({size}, std::vector<float>(size, 1));
      EXPECT_EQ(Or(t::Max(ones, size + round)).at(size - 1).real(), size + round);
      EXPECT_EQ(Or(t::UpSample(Tensor::Of<float>({1}, {1}), {size})), ones);
    }
  }
}

}  // namespace
}  // namespace phasor::testing
