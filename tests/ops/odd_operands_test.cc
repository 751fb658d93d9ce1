// Builds and runs every op on arbitrary operands and attributes, as a damaged file would. None may
// crash, and a shape rule may never contradict a run.

#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/op_table.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

// The choices for one use of an op. Its operands tend to be alike, so that more uses are valid.
class Dice {
 public:
  explicit Dice(std::mt19937_64& random) : random_(random) {}

  size_t Below(size_t count) { return random_() % count; }
  template <typename T>
  T Of(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  // Whether a run might be valid and yet take gigabytes.
  bool gave_large_size() const { return gave_large_size_; }

  Tensor Integers() {
    const Dims dims = Of<Dims>({{}, {}, {}, {0}, {1}, {1}, {2}, {2}, {3}, {1, 2}, {2, 2}});
    return Tensor::Of<int64_t>(dims, List(NumElements(dims)));
  }

  TensorType Type() {
    Dims dims(Below(4) > 0 ? usual_rank_ : Below(5));
    for (int64_t& size : dims) size = Size();
    return {Below(4) > 0 ? usual_dtype_ : AnyDType(), dims};
  }

  AttrValue Like(const AttrValue& standard) {
    if (std::holds_alternative<bool>(standard)) return Below(2) == 0;
    if (std::holds_alternative<int64_t>(standard)) return Integer();
    if (std::holds_alternative<std::vector<int64_t>>(standard)) return List(Below(5));
    if (std::holds_alternative<DType>(standard)) return AnyDType();
    if (std::holds_alternative<double>(standard)) {
      return Of<double>({0, -1, 0.5, 2, 1e300, INFINITY, NAN});
    }
    if (!std::holds_alternative<std::string>(standard)) return standard;
    if (std::get<std::string>(standard).empty()) return Equation();
    return Of<std::string>({"reflect", "wrap", "edge", "same", "valid", "ortho", "max", "htk",
                            "NCHW", "OIHW", "SAME", "EXPLICIT", "bidirectional", "linear", "cubic",
                            "CRD", "align_corners"});
  }

  TensorShape Vaguer(const TensorShape& shape) {
    if (Below(8) == 0) return TensorShape::Unknown();
    Dims dims = shape.dims();
    for (int64_t& size : dims) size = Below(3) == 0 ? kUnknownSize : size;
    return dims;
  }

 private:
  DType AnyDType() { return static_cast<DType>(Below(kNumDTypes)); }

  int64_t Large(int64_t size) {
    gave_large_size_ = true;
    return size;
  }

  int64_t Size() { return Below(30) == 0 ? Large(1 << 15) : Of({0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 4}); }

  int64_t Integer() {
    if (Below(30) == 0) return Large(Of<int64_t>({INT32_MAX, kMaxElements}));
    if (Below(12) == 0) return Of<int64_t>({INT64_MIN, INT64_MAX, -5, -2, 70});
    return Of({-1, 0, 0, 1, 1, 1, 2, 2, 3, 4});
  }

  std::vector<int64_t> List(size_t count) {
    std::vector<int64_t> list(count);
    for (int64_t& entry : list) entry = Integer();
    return list;
  }

  std::string Equation() {
    std::string equation;
    for (size_t i = Below(7); i > 0; --i) {
      equation += Of({"a", "a", "b", "c", ",", "...", "->", "\xff"});
    }
    return equation;
  }

  std::mt19937_64& random_;
  const size_t usual_rank_ = Below(5);
  const DType usual_dtype_ = Below(2) == 0 ? DType::kFloat32 : AnyDType();
  bool gave_large_size_ = false;
};

// One use of an op, built twice: with all known, and with some of that hidden until it runs.
struct Use {
  Use(const OpDef& op, Dice& dice) : described(op.name) {
    Attributes attributes;
    for (const auto& [name, standard] : op.attributes) {
      if (dice.Below(3) == 0) attributes.Set(name, dice.Like(standard));
    }
    for (const OperandSpec& spec : ParseOperands(op)) {
      for (size_t count = spec.is_list ? dice.Below(4) : 1; count > 0; --count) Add(spec, dice);
    }
    lowered = ops::Build(exact, op.name, known, attributes).operation().outputs();
    ruled = ops::Build(vague, op.name, hidden, attributes).operation().outputs();
  }

  void Add(const OperandSpec& spec, Dice& dice) {
    if (spec.optional && dice.Below(3) > 0) {
      known.emplace_back(std::nullopt);
      hidden.emplace_back(std::nullopt);
      described += " none";
    } else if (dice.Below(8) < (known.empty() || spec.shares_type ? 1 : 5)) {
      const Tensor value = dice.Integers();
      known.emplace_back(value);
      hidden.push_back(dice.Below(4) > 0 ? Input(value) : Fed(value.dtype(), value.shape(), value));
      described += " " + value.ToString();
    } else {
      const auto [dtype, shape] = dice.Type();
      const Tensor value = dice.gave_large_size() ? Tensor() : RandomTensor(dtype, shape.dims());
      known.emplace_back(ops::Placeholder(exact, dtype, shape));
      hidden.emplace_back(Fed(dtype, dice.Vaguer(shape), value));
      described += " " + std::string(DTypeName(dtype)) + shape.ToString();
    }
  }

  Output Fed(DType dtype, const TensorShape& shape, const Tensor& value) {
    feeds.push_back({ops::Placeholder(vague, dtype, shape), value});
    return feeds.back().port.output;
  }

  const Scope exact = Scope::NewRootScope();
  const Scope vague = Scope::NewRootScope();
  std::vector<Input> known;
  std::vector<Input> hidden;
  std::vector<Feed> feeds;
  std::string described;
  OutputList lowered;
  OutputList ruled;
};

void ExpectClaim(const Use& use, const Output& claim, const Tensor& result) {
  EXPECT_TRUE(claim.dtype() == result.dtype() && claim.shape().Accepts(result.dims()))
      << use.described << " gives " << result << ", but was built as " << claim;
}

// Whether it ran.
bool ExpectClaimsToHold(const Use& use) {
  if (!use.vague.ok()) return false;
  const auto results = Session(use.vague).Run(use.feeds, use.ruled);
  if (!results.ok()) {
    EXPECT_FALSE(absl::IsInternal(results.status())) << use.described << ": " << results.status();
    EXPECT_EQ(results.status().message().find("was built"), std::string_view::npos)
        << results.status();
    return false;
  }
  EXPECT_TRUE(use.exact.ok()) << use.described << " runs, but: " << use.exact.status();
  for (size_t i = 0; use.exact.ok() && i < results->size(); ++i) {
    ExpectClaim(use, use.lowered[i], (*results)[i]);
    ExpectClaim(use, use.ruled[i], (*results)[i]);
  }
  return true;
}

TEST(OddOperands, NeitherCrashNorMisleadShapeRules) {
  constexpr int kTrials = 500;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int trials = 0;
  int runs = 0;
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    for (const OpDef* op : family.ops) {
      for (int trial = 0; trial < kTrials && !HasFailure(); ++trial, ++trials) {
        Dice dice(random);
        const Use use(*op, dice);
        if (!dice.gave_large_size() && ExpectClaimsToHold(use)) ++runs;
      }
    }
  }
  EXPECT_GT(runs, trials / 5);
}

}  // namespace
}  // namespace phasor::testing
