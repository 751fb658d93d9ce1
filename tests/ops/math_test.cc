// Special values, errors and the faults that other engines have shipped. numpy_test.cc has the
// ordinary values.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::testing {
namespace {

using C = std::complex<float>;
constexpr float kInf = INFINITY;
constexpr float kNan = NAN;

// A new graph for each use, as a scope keeps its first error.
Scope New() { return Scope::NewRootScope(); }

Tensor Floats(const std::vector<float>& values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}

// Feeds `op` one value of each of `operands` at every position of several lengths, among ones.
void ExpectAtEveryPosition(const std::string& op, DType dtype, const std::vector<Number>& operands,
                           Number expected, long double tolerance = 1e-6) {
  const Scope scope = New();
  std::vector<Input> inputs;
  inputs.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) inputs.emplace_back(ops::Placeholder(scope, dtype));
  const Output result = ops::Build(scope, op, inputs);
  ForEachInstructionSet([&] {
    const Session session(scope);
    for (const int64_t length : {1, 7, 16, 33}) {
      for (int64_t position = 0; position < length; ++position) {
        std::vector<Feed> feeds;
        for (size_t i = 0; i < operands.size(); ++i) {
          std::vector<Number> values(length, 1);
          values[position] = operands[i];
          feeds.push_back({*inputs[i].output(), Tensor::FromNumbers(dtype, {length}, values)});
        }
        const auto results = session.Run(feeds, {result});
        ASSERT_TRUE(results.ok()) << results.status();
        const Number actual = results->front().at(position);
        ASSERT_TRUE(std::isnan(expected.real())
                        ? std::isnan(actual.real())
                        : actual == expected ||
                              std::abs(actual - expected) <= tolerance * std::abs(expected))
            << op << operands[0] << " is " << actual << " at " << position << " of " << length;
      }
    }
  });
}

TEST(Faults, ComplexOverflowAndUnderflow) {
  constexpr DType kType = DType::kComplex64;
  ExpectAtEveryPosition("Sigmoid", kType, {{-200, 1}}, 0);
  ExpectAtEveryPosition("Tanh", kType, {{60, 2}}, 1);
  ExpectAtEveryPosition("Div", kType, {{6e25, 8e25}, {3e25, 4e25}}, 2);
  ExpectAtEveryPosition("Abs", kType, {{3e-25, 4e-25}}, 5e-25);
  ExpectAtEveryPosition("Sign", kType, {{3e38, -3e38}}, Number(1, -1) / std::sqrt(2.0L));
  ExpectAtEveryPosition("Sign", kType, {{-kInf, 5}}, -1);
  ExpectAtEveryPosition("Sign", kType, {0}, 0);
}

TEST(Faults, CancellationInALowering) {
  ExpectAtEveryPosition("Gelu", DType::kFloat32, {-5}, -1.433258e-6);
  const Number z(0.001F, 3.141F);
  ExpectAtEveryPosition("Sigmoid", DType::kComplex64, {z}, 1.0L / (1.0L + std::exp(-z)),
                        8 * 0x1p-24);
}

TEST(Faults, BranchCut) {
  ExpectAtEveryPosition("Sqrt", DType::kComplex64, {{-9, -0.0}}, {0, -3});
  const Scope s = New();
  EXPECT_TRUE(Near(Evaluate(ops::Sqrt(s, ops::Conj(s, C(-9, 0)))), C(0, -3)));
}

TEST(Faults, ConjIsNotLostInAProduct) {
  const Tensor a = Tensor::Of<C>({2, 2}, {C(0, 1), 2, 0, C(1, 1)});
  EXPECT_TRUE(Near(Evaluate(ops::MatMul(New(), a, a, ops::MatMul::AdjointB(true))),
                   {{5, C(2, -2)}, {C(2, 2), 2}}));
}

TEST(Faults, NanWinsWhereverItIs) {
  for (const char* op : {"Relu", "Relu6", "LeakyRelu", "Elu", "Celu", "Selu", "Mish", "Softplus",
                         "Softsign", "HardSigmoid", "HardSwish", "Sign"}) {
    ExpectAtEveryPosition(op, DType::kFloat32, {kNan}, kNan);
  }
  for (const char* op : {"Minimum", "Maximum"}) {
    ExpectAtEveryPosition(op, DType::kFloat32, {kNan, 5}, kNan);
    ExpectAtEveryPosition(op, DType::kFloat32, {5, kNan}, kNan);
  }
  const Scope s = New();
  const Output x = ops::Placeholder(s, DType::kFloat32);
  ForEachInstructionSet([&] {
    for (const int length : {3, 7, 16, 33}) {
      for (int position = 0; position < length; ++position) {
        std::vector<float> values(length, 1);
        values[(position + 1) % length] = 5;
        values[position] = kNan;
        const Feed feeds[] = {{x, Floats(values)}};
        EXPECT_TRUE(Near(Evaluate(ops::Max(s, x), feeds), kNan));
        EXPECT_TRUE(Near(Evaluate(ops::ArgMin(s, x), feeds), position));
      }
    }
  });
}

TEST(Faults, ApproximationsStayInRange) {
  ExpectAtEveryPosition("Sigmoid", DType::kFloat32, {-18.25}, 1.186112e-8);
  const Scope s = New();
  const Output ramp = ops::Range(s, 0.0F, 1.0F, 0x1p-12F);
  ForEachInstructionSet([&] {
    EXPECT_GT(Evaluate(ops::Min(s, ops::Sigmoid(s, 4 * ramp - 20))).at(0).real(), 0);
    EXPECT_LE(Evaluate(ops::Max(s, ops::Tanh(s, 2 * ramp + 7))).at(0).real(), 1);
  });
}

TEST(Faults, MaskedSoftmax) {
  std::vector<float> logits(42, -kInf);
  std::vector<float> odds(42, 0);
  logits[40] = logits[41] = 0;
  odds[40] = odds[41] = 0.5;
  ForEachInstructionSet(
      [&] { EXPECT_EQ(Evaluate(ops::Softmax(New(), Floats(logits))), Floats(odds)); });
}

TEST(Faults, VarianceDoesNotCancel) {
  const Tensor x = Floats({50000, 50001, 50002, 50003});
  EXPECT_TRUE(Near(Evaluate(ops::LayerNorm(New(), x)), {-1.341635, -0.447212, 0.447212, 1.341635}));
  EXPECT_TRUE(Near(Evaluate(ops::Variance(New(), x)), 1.25));
}

TEST(Faults, RewritesKeepValues) {
  const Scope s = New();
  const Output x = ops::Placeholder(s, DType::kFloat32);
  EXPECT_TRUE(Near(Evaluate(-ops::Log(s, (1 - x) + 1e-8), {{x, Floats({1})}}), {18.420681}));
  const Output whole = ops::Cast(s, ops::Cast(s, x, DType::kInt32), DType::kFloat32);
  EXPECT_TRUE(Near(Evaluate(whole, {{x, Floats({0.75, -1.5})}}), {0, -1}));
  EXPECT_TRUE(
      Near(Evaluate(ops::Concat(s, {x / 0.0, x / -0.0}, 0), {{x, Floats({2})}}), {kInf, -kInf}));
}

TEST(Faults, EmptyContraction) {
  const Tensor a = *Tensor::Zeros(DType::kFloat32, {2, 0});
  const Tensor b = *Tensor::Zeros(DType::kFloat32, {0, 3});
  EXPECT_TRUE(Near(Evaluate(ops::MatMul(New(), a, b)), {{0, 0, 0}, {0, 0, 0}}));
  EXPECT_TRUE(Near(Evaluate(ops::Einsum(New(), {a, b}, "ij,jk")), {{0, 0, 0}, {0, 0, 0}}));
}

TEST(Faults, IntegerTraps) {
  for (const char* op : {"Div", "FloorDiv"}) {
    ExpectAtEveryPosition(op, DType::kInt32, {INT32_MIN, -1}, INT32_MIN, 0);
    ExpectAtEveryPosition(op, DType::kInt64, {INT64_MIN, -1}, INT64_MIN, 0);
  }
  for (const char* op : {"Div", "FloorDiv", "Mod", "TruncateMod"}) {
    ExpectAtEveryPosition(op, DType::kInt32, {7, 0}, 0);
    ExpectAtEveryPosition(op, DType::kInt32, {-7, 0}, 0);
  }
  ExpectAtEveryPosition("Mod", DType::kInt32, {INT32_MIN, -1}, 0);
}

TEST(Math, FlooredDivisionIsNumPys) {
  const Tensor x = Floats({1, -1, 0, 6, -6, 5, -5, 1, kInf});
  const Tensor y = Floats({0.1, 0.1, -3, -3, 3, kInf, kInf, 0, 2});
  EXPECT_TRUE(Near(Evaluate(ops::FloorDiv(New(), x, y)), {9, -10, 0, -2, -2, 0, -1, kInf, kNan}));
  EXPECT_TRUE(Near(Evaluate(ops::Mod(New(), x, y)),
                   {0.09999999, 1.4901161e-8, 0, 0, 0, 5, kInf, kNan, kNan}));
  EXPECT_EQ(Evaluate(ops::Mod(New(), {6.0F, -6.0F}, {-3, 3})), Floats({-0.0, 0}));
  EXPECT_EQ(Evaluate(ops::FloorDiv(New(), {0.0F, -1.0F}, {-3, -3})), Floats({-0.0, 0}));
}

TEST(Math, ConstantPowersAgreeWithFedOnes) {
  const Scope s = New();
  const Tensor x = Floats({-kInf, -2, -0.0, 0, 0.5, kInf, kNan});
  const Output fed = ops::Placeholder(s, DType::kFloat32, {1, 1});
  for (int exponent = -3; exponent <= 5; ++exponent) {
    const Tensor y = Tensor::Of<float>({1, 1}, {static_cast<float>(exponent)});
    EXPECT_TRUE(Near(Evaluate(ops::Pow(s, x, y)), Evaluate(ops::Pow(s, x, fed), {{fed, y}}), 0));
  }
  const Output constant = ops::Const(s, 2.0F);
  EXPECT_TRUE(Near(Evaluate(ops::Pow(s, 3, constant), {{constant, Tensor::Scalar(3.0F)}}), 27));
}

TEST(Math, ActivationsAtTheInfinities) {
  const Tensor x = Floats({-kInf, kInf});
  for (const char* op : {"Softplus", "Mish", "HardSwish", "Silu", "Gelu"}) {
    EXPECT_TRUE(Near(Evaluate(ops::Build(New(), op, {x})), {0, kInf})) << op;
  }
  EXPECT_TRUE(Near(Evaluate(ops::Softsign(New(), x)), {-1, 1}));
  EXPECT_TRUE(Near(Evaluate(ops::LeakyRelu(New(), x, ops::LeakyRelu::Alpha(0.5))), {-kInf, kInf}));
  EXPECT_TRUE(Near(Evaluate(ops::HardSigmoid(New(), 3.0F, ops::HardSigmoid::Alpha(0))), 0.5));
}

TEST(Folds, NormsNeitherOverflowNorVanish) {
  for (const double unit : {1e300, 1e-310}) {
    EXPECT_TRUE(Near(Evaluate(ops::Norm(New(), {3 * unit, 4 * unit})), 5 * unit, 1e-12));
    EXPECT_TRUE(Near(Evaluate(ops::L2Normalize(New(), {3 * unit, 4 * unit})), {0.6, 0.8}, 1e-12));
  }
  EXPECT_TRUE(Near(Evaluate(ops::Norm(New(), {3e30F, 4e30F, 5e30F}, 0, ops::Norm::Ord(3))), 6e30));
  EXPECT_TRUE(Near(Evaluate(ops::LogSumExp(New(), {{1e3F, 1e3F}, {-kInf, -kInf}, {kInf, 0}}, 1)),
                   {1000.693147, -kInf, kInf}));
}

TEST(Folds, DistancesOfNearlyEqualRows) {
  const Tensor x = Tensor::Of<float>({1, 2}, {4096, 0});
  const Tensor y = Tensor::Of<float>({2, 2}, {4096, 0, 4096, 0.25});
  EXPECT_TRUE(Near(Evaluate(ops::EuclideanDistances(New(), x, y)), {{0, 0.25}}));
  EXPECT_TRUE(Near(Evaluate(ops::CosineDistances(New(), x, y)), {{0, 0x1p-29}}));
  EXPECT_TRUE(Near(Evaluate(ops::CosineDistances(New(), x, {{0, 0}, {-1, 0}})), {{1, 2}}));
  const Tensor bytes = Tensor::Of<uint8_t>({2, 1}, {3, 8});
  EXPECT_TRUE(Near(Evaluate(ops::ManhattanDistances(New(), bytes, bytes)), {{0, 5}, {5, 0}}));
}

TEST(Products, KeepWhatIsKnownOfShapes) {
  const Scope s = New();
  const Output a = ops::Placeholder(s, DType::kFloat32, {-1, 1, 4, -1});
  const Output b = ops::Placeholder(s, DType::kComplex64, {7, 5, 3});
  const Output product = ops::MatMul(s, a, b, ops::MatMul::TransposeB(true));
  EXPECT_EQ(product.shape(), TensorShape({-1, 7, 4, 5}));
  EXPECT_EQ(product.dtype(), DType::kComplex64);
  EXPECT_EQ(ops::Einsum(s, {a, b}, "... q d, ... k d -> ... q k").shape(), product.shape());
  EXPECT_EQ(ops::CosineDistances(s, a, b).shape(), product.shape());
  const Output any = ops::Placeholder(s, DType::kFloat32);
  EXPECT_EQ(ops::Einsum(s, {any, b}, "ij,kjl->lik").shape(), TensorShape({3, -1, 7}));
  EXPECT_FALSE(ops::Einsum(s, {any}, "...i->...").shape().has_rank());
  EXPECT_TRUE(s.ok()) << s.status();
}

TEST(Products, EinsumAvoidsAnOuterProduct) {
  // From left to right, the first product would have 2^64 elements.
  const Scope s = New();
  const Output big = ops::Placeholder(s, DType::kFloat32, {1 << 16, 1 << 16});
  EXPECT_EQ(ops::Einsum(s, {big, big, big, big}, "ab,cd,bc,da->").shape(), TensorShape());
  EXPECT_TRUE(s.ok()) << s.status();
}

TEST(Errors, NameTheirCause) {
  const Tensor m = *Tensor::Zeros(DType::kFloat32, {2, 3});
  EXPECT_TRUE(Fails(ops::Softmax(New(), {1, 2}), "floating-point numbers, not int32"));
  EXPECT_TRUE(Fails(ops::Softmax(New(), m, ops::Softmax::Axis(2)), "out of range"));
  EXPECT_TRUE(Fails(ops::LogicalAnd(New(), 1, 2), "bools"));
  EXPECT_TRUE(Fails(ops::Mod(New(), m, Tensor::Scalar(1.0)), "Cast"));
  EXPECT_TRUE(Fails(ops::Pow(New(), m, Tensor::Scalar(2.0)), "Cast"));
  EXPECT_TRUE(Fails(ops::AddN(New(), {}), "at least one"));
  EXPECT_TRUE(Fails(ops::Celu(New(), m, ops::Celu::Alpha(0)), "alpha"));
  EXPECT_TRUE(Fails(ops::Norm(New(), m, 0, ops::Norm::Ord(-1)), "ord"));
  EXPECT_TRUE(Fails(ops::ArgMax(New(), Floats({}), 0), "empty"));
  EXPECT_TRUE(Fails(ops::ArgMax(New(), m, {0, 1}), "one integer"));
  EXPECT_TRUE(Fails(
      ops::ArgMax(New(), Floats(std::vector<float>(129)), 0, ops::ArgMax::OutputType(DType::kInt8)),
      "holds 128"));
  EXPECT_TRUE(Fails(ops::Cumsum(New(), 1.0F, 0, ops::Cumsum::Exclusive(true)), "out of range"));
  EXPECT_TRUE(Fails(ops::LayerNorm(New(), m, {1, 2}), "cannot broadcast"));
  EXPECT_TRUE(Fails(ops::EuclideanDistances(New(), m, {{1}}), "one length"));
  EXPECT_TRUE(Fails(ops::MatMul(New(), m, m), "cannot multiply"));
  EXPECT_TRUE(Fails(ops::MatMul(New(), m, 2), "scalar"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m, m}, "ij,jk"), "'j' stands for both size 3 and size 2"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "ii"), "'i' stands for both"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "ij,jk"), "2 terms for 1"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "ijk"), "names 3 axes"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "i.->i"), "only letters"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "ij->ii"), "repeated"));
  EXPECT_TRUE(Fails(ops::Einsum(New(), {m}, "...j->j"), "needs a '...'"));
  EXPECT_TRUE(Fails(ops::RandomNormal(New(), {2}, DType::kInt32), "floating-point"));
  EXPECT_TRUE(Fails(ops::RandomUniform(New(), {-2}, DType::kFloat32), "negative"));
  EXPECT_TRUE(Fails(ops::RandomUniformInt(New(), {2}, 3, 3), "less than maxval"));
}

constexpr int kDraws = 1 << 14;

Tensor Draw(const Output& random) { return Session(random.scope()).Run({}, {random})->front(); }

// Expects the mean of `term(i)` within five standard errors of `expected`.
void ExpectMean(absl::FunctionRef<Number(int)> term, long double expected) {
  Number sum;
  long double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    sum += term(i) - expected;
    squares += std::norm(term(i) - expected);
  }
  EXPECT_LT(std::abs(sum), 5 * std::sqrt(squares)) << "the mean is not " << expected;
}

TEST(Random, HasTheRightMoments) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    const Scope s = New();
    const Tensor uniform = Draw(ops::RandomUniform(s, {kDraws}, dtype));
    ExpectMean([&](int i) { return uniform.at(i); }, 0.5);
    ExpectMean([&](int i) { return std::norm(uniform.at(i)); }, 1.0 / 3);
    EXPECT_LT(Evaluate(ops::Max(s, uniform)).at(0).real(), 1);
    const Tensor normal = Draw(ops::RandomNormal(s, {kDraws}, dtype));
    const Tensor other = Draw(ops::RandomNormal(s, {kDraws}, dtype));
    ExpectMean([&](int i) { return normal.at(i); }, 0);
    ExpectMean([&](int i) { return std::norm(normal.at(i)); }, 1);
    ExpectMean([&](int i) { return std::norm(std::norm(normal.at(i))); }, 3);
    ExpectMean([&](int i) { return normal.at(i) * normal.at((i + 1) % kDraws); }, 0);
    ExpectMean([&](int i) { return normal.at(i) * other.at(i); }, 0);
  }
  const Tensor z = Draw(ops::RandomNormal(New(), {kDraws}, DType::kComplex64));
  ExpectMean([&](int i) { return std::norm(z.at(i)); }, 1);
  ExpectMean([&](int i) { return z.at(i) * z.at(i); }, 0);
  const Tensor dice = Draw(ops::RandomUniformInt(New(), {kDraws}, -2, 4));
  for (int face = -2; face < 4; ++face) {
    ExpectMean([&](int i) { return dice.at(i).real() == face ? 1 : 0; }, 1.0 / 6);
  }
}

TEST(Random, DiffersByRunAndSeedAndRepeatsInANewSession) {
  const auto graph = [](int64_t seed) -> Output {
    return ops::RandomUniform(New(), {100}, DType::kFloat32, ops::RandomUniform::Seed(seed));
  };
  const auto two_runs = [](const Scope& scope) {
    const Session session(scope);
    const Tensor first = session.Run({}, scope.outputs())->front();
    return std::pair(first, session.Run({}, scope.outputs())->front());
  };
  const auto draws = two_runs(graph(1).scope());
  EXPECT_NE(draws.first, draws.second);
  EXPECT_EQ(draws, two_runs(graph(1).scope()));
  EXPECT_NE(draws.first, two_runs(graph(2).scope()).first);

  const std::string path = ::testing::TempDir() + "/random.pb";
  ASSERT_TRUE(SaveGraph(graph(1).scope(), path).ok());
  EXPECT_EQ(draws, two_runs(*LoadGraph(path)));
}

TEST(Custom, RunsAUsersKernel) {
  const Scope s = New();
  const Output x = ops::Placeholder(s, DType::kFloat32, {-1});
  const auto ends = ops::Custom(s, "Ends", {x * 2}, {DType::kFloat32, DType::kInt64});
  EXPECT_TRUE(Fails(ends, "kernel named 'Ends'", {{x, Floats({1})}}));

  SessionOptions options;
  options.kernels["Ends"] = {.shapes =
                                 [](absl::Span<const Dims> /*inputs*/) {
                                   return std::vector<Dims>{{2}, {}};
                                 },
                             .run =
                                 [](absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs) {
                                   const absl::Span<const float> values = inputs[0].values<float>();
                                   if (values.empty())
                                     return absl::OutOfRangeError("it has no ends");
                                   outputs[0].mutable_values<float>()[0] = values.front();
                                   outputs[0].mutable_values<float>()[1] = values.back();
                                   outputs[1].mutable_values<int64_t>()[0] = std::ssize(values);
                                   return absl::OkStatus();
                                 }};
  const Output misdeclared = ops::Custom(s, "Ends", {x}, {DType::kFloat32});
  for (const bool reference : {false, true}) {
    options.reference = reference;
    const Session session(s, options);
    const auto results = session.Run({{x, Floats({1, 2, 3})}}, {ends[0] + 1, ends[1]});
    ASSERT_TRUE(results.ok()) << results.status();
    EXPECT_TRUE(Near((*results)[0], {3, 7}));
    EXPECT_TRUE(Near((*results)[1], 3));
    EXPECT_TRUE(absl::IsOutOfRange(session.Run({{x, Floats({})}}, {ends}).status()));
    EXPECT_FALSE(session.Run({{x, Floats({1})}}, {misdeclared}).ok());
  }
}

// Most of this test is that it compiles.
TEST(OpClasses, FollowTheirRules) {
  static_assert(std::is_convertible_v<ops::Sum, Output> && std::is_convertible_v<ops::Sum, Input>);
  const Scope s = New();
  const Output x = ops::Placeholder::Create(s.WithOpName("x"), DType::kFloat32, {256, 256});
  auto y = ops::Sum(s, x, {0}, ops::Sum::KeepDims(true));
  y = y * 2;
  y = ops::Exp::Create(s, -y / C(0, 1) - 1.5);
  EXPECT_EQ(y.dtype(), DType::kComplex64);
  EXPECT_EQ(y.output(), y.operation().output(0));
  EXPECT_EQ(y.node()->name, y.name());

  EXPECT_EQ(ops::Sum(s, x, {}).shape(), x.shape());
  EXPECT_EQ(ops::Sum::Create(s, x, {0}).shape(), TensorShape({256}));
  EXPECT_EQ(ops::RandomNormal::Create(s, {256, 256}, DType::kFloat32).shape(), x.shape());
  EXPECT_EQ(ops::Add::Create(s, {{1}, {2}}, {3, 4}).shape(), TensorShape({2, 2}));
  EXPECT_EQ(ops::AddN::Create(s, {x, x, 1}).shape(), x.shape());
  EXPECT_EQ(ops::Einsum::Create(s, {x, x}, "ij,ij").shape(), TensorShape());
  EXPECT_EQ(
      ops::ArgMax::Create(s, x, 0, ops::ArgMax::LastIndex(true).OutputType(DType::kInt16)).dtype(),
      DType::kInt16);
  EXPECT_EQ((std::unordered_set<Output>{x, y, x}).size(), 2);
  EXPECT_EQ(::testing::PrintToString(x), "x: float32[256,256]");
  EXPECT_TRUE(s.ok()) << s.status();
}

}  // namespace
}  // namespace phasor::testing
