// A file may hold any op with any operands and attributes. Each must give an error, or a result of
// the type and shape that its node claims.

#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/op_table.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

class Chooser {
 public:
  int Below(int count) { return static_cast<int>(random_() % count); }
  template <typename T>
  T Among(std::initializer_list<T> choices) {
    return choices.begin()[Below(static_cast<int>(choices.size()))];
  }

  DType Type() { return static_cast<DType>(Below(kNumDTypes)); }
  int64_t Int() { return Among<int64_t>({0, 0, 1, 1, -1, -1, 2, -2, 3, 70, INT64_MIN, INT64_MAX}); }

  Dims Sizes() {
    Dims dims(Below(4));
    for (int64_t& size : dims) size = Among({0, 1, 1, 2, 2, 2, 2, 3});
    return dims;
  }

  AttrValue Like(const AttrValue& standard) {
    if (std::holds_alternative<bool>(standard)) return Below(2) == 0;
    if (std::holds_alternative<int64_t>(standard)) return Int();
    if (std::holds_alternative<DType>(standard)) return Type();
    if (std::holds_alternative<double>(standard))
      return Among<double>({0, -1, 1e300, INFINITY, NAN});
    std::string equation;
    for (int i = Below(7); i > 0; --i)
      equation += Among({"a", "a", "b", "c", ",", "...", "->", "\xff"});
    return equation;
  }

 private:
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat.
};

// Whether the op ran.
bool Try(const OpDef& op, Chooser& choose) {
  const Scope scope = Scope::NewRootScope();
  const DType usual = choose.Type();
  std::vector<Input> operands;
  std::vector<Feed> feeds;
  for (const OperandSpec& spec : ParseOperands(op)) {
    for (int i = spec.is_list ? choose.Below(4) : 1; i > 0; --i) {
      if (spec.optional && choose.Below(3) == 0) {
        operands.emplace_back(std::nullopt);
      } else if (choose.Below(operands.empty() || spec.shares_type ? 8 : 2) == 0) {
        operands.push_back(choose.Below(2) == 0 ? Input(choose.Int())
                                                : Input({choose.Int(), choose.Int()}));
      } else {
        const Tensor value =
            RandomTensor(choose.Below(5) == 0 ? choose.Type() : usual, choose.Sizes());
        const TensorShape shape = choose.Among(
            {value.shape(), TensorShape::OfRank(value.rank()), TensorShape::Unknown()});
        feeds.push_back({ops::Placeholder(scope, value.dtype(), shape), value});
        operands.emplace_back(feeds.back().port.output);
      }
    }
  }
  Attributes attributes;
  for (const auto& [name, standard] : op.attributes) {
    if (choose.Below(3) > 0) attributes.Set(name, choose.Like(standard));
  }

  const Output result = ops::Build(scope, op.name, operands, attributes);
  const auto results = Session(scope).Run(feeds, {result});
  if (!results.ok()) {
    EXPECT_EQ(results.status().message().find("was built"), std::string_view::npos)
        << results.status();
    return false;
  }
  EXPECT_TRUE(result.shape().Accepts(results->front().dims()))
      << result << " gave " << results->front();
  return true;
}

TEST(HostileInput, GivesAnErrorOrWhatWasClaimed) {
  const std::set<std::string_view> titles = {"Maths",    "Activations", "Reductions",
                                             "Matrices", "Tilings",     "Random numbers"};
  Chooser choose;
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    if (!titles.contains(family.title)) continue;
    int runs = 0;
    for (int i = 0; i < 4000; ++i) runs += Try(*family.ops[i % family.ops.size()], choose) ? 1 : 0;
    EXPECT_GT(runs, 20) << family.title;
  }
}

}  // namespace
}  // namespace phasor::testing
