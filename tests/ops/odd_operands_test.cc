// Builds the structural and spectral ops on arbitrary operands and attributes, as a damaged file
// would. None may crash, and a shape rule may never contradict its lowering.

#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/ops/op_table.h"
#include "phasor/phasor.h"

namespace phasor::testing {
namespace {

class Dice {
 public:
  size_t Below(size_t count) { return random_() % count; }
  template <typename T>
  T Of(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  int64_t Integer() {
    if (Below(10) == 0) return Of<int64_t>({INT64_MIN, INT64_MAX, INT32_MAX, kMaxElements, -5, 70});
    return Of<int64_t>({-1, 0, 0, 1, 1, 1, 2, 2, 3, 4});
  }

  Tensor Integers() {
    const Dims dims = Of<Dims>({{}, {}, {}, {0}, {1}, {1}, {2}, {2}, {3}, {1, 2}, {2, 2}});
    Dims values(NumElements(dims));
    for (int64_t& value : values) value = Integer();
    return Tensor::Of<int64_t>(dims, values);
  }

  TensorType Type() {
    Dims dims(Of({0, 1, 1, 1, 2, 2, 3}));
    for (int64_t& size : dims) size = Of<int64_t>({0, 1, 2, 2, 2, 3, 3, 4, 1 << 15});
    return {Of({DType::kFloat32, DType::kFloat32, DType::kFloat32, DType::kComplex64,
                DType::kFloat16, DType::kInt64, DType::kInt64, DType::kBool}),
            dims};
  }

  AttrValue Like(const AttrValue& standard) {
    if (std::holds_alternative<bool>(standard)) return Below(2) == 0;
    if (std::holds_alternative<int64_t>(standard)) return Integer();
    if (std::holds_alternative<double>(standard)) return static_cast<double>(Integer());
    if (std::holds_alternative<DType>(standard)) return Type().dtype;
    return Of<std::string>({"reflect", "wrap", "edge", "same", "valid", "ortho", "max", "htk"});
  }

  TensorShape Vaguer(const TensorShape& shape) {
    if (Below(8) == 0) return TensorShape::Unknown();
    Dims dims = shape.dims();
    for (int64_t& size : dims) size = Below(3) == 0 ? kUnknownSize : size;
    return dims;
  }

 private:
  std::mt19937_64 random_{1};
};

// Builds one use twice: with all known, and with some of that hidden. Whether it was a valid one.
bool TryOnce(const OpDef& op, Dice& dice) {
  Attributes attributes;
  for (const auto& [name, standard] : op.attributes) {
    if (dice.Below(2) == 0) attributes.Set(name, dice.Like(standard));
  }
  const Scope exact = Scope::NewRootScope();
  const Scope vague = Scope::NewRootScope();
  std::vector<Input> known;
  std::vector<Input> hidden;
  std::string described(op.name);
  for (const OperandSpec& spec : ParseOperands(op)) {
    for (size_t count = spec.is_list ? dice.Below(3) : 1; count > 0; --count) {
      if (spec.optional && dice.Below(2) == 0) {
        known.emplace_back(std::nullopt);
        hidden.emplace_back(std::nullopt);
        described += " none";
      } else if (dice.Below(4) < (known.empty() ? 1 : 3)) {
        const Tensor value = dice.Integers();
        known.emplace_back(value);
        hidden.push_back(dice.Below(4) > 0 ? Input(value)
                                           : ops::Placeholder(vague, value.dtype(), value.shape()));
        described += " " + value.ToString();
      } else {
        const auto [dtype, shape] = dice.Type();
        known.emplace_back(ops::Placeholder(exact, dtype, shape));
        hidden.emplace_back(ops::Placeholder(vague, dtype, dice.Vaguer(shape)));
        described += " " + std::string(DTypeName(dtype)) + shape.ToString();
      }
    }
  }
  const OutputList lowered = ops::Build(exact, op.name, known, attributes).operation().outputs();
  const OutputList ruled = ops::Build(vague, op.name, hidden, attributes).operation().outputs();
  if (!exact.ok()) return false;
  // Otherwise it was not lowered, as it asked for the value of a placeholder.
  if (!lowered[0].shape().IsFullyKnown() || ruled.size() != lowered.size()) return true;
  for (size_t i = 0; i < lowered.size(); ++i) {
    if (!lowered[i].shape().IsFullyKnown()) continue;
    EXPECT_TRUE(ruled[i].dtype() == lowered[i].dtype() &&
                ruled[i].shape().Accepts(lowered[i].shape().dims()))
        << described << " gives " << DTypeName(lowered[i].dtype()) << lowered[i].shape()
        << ", but its rule says " << DTypeName(ruled[i].dtype()) << ruled[i].shape();
  }
  return true;
}

TEST(OddOperands, NeitherCrashNorMisleadShapeRules) {
  constexpr int kTrials = 1500;
  const std::set<std::string_view> families = {"Shapes",
                                               "Slices",
                                               "Assembly",
                                               "Indexing",
                                               "Fourier transforms",
                                               "Short-time transforms",
                                               "Signal processing"};
  Dice dice;
  int valid = 0;
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    if (!families.contains(family.title)) continue;
    for (const OpDef* op : family.ops) {
      for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) valid += TryOnce(*op, dice);
    }
  }
  EXPECT_GT(valid, 10 * kTrials);
}

}  // namespace
}  // namespace phasor::testing
