#include "phasor/runtime/epilogue_builder.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "phasor/runtime/epilogue.h"

namespace phasor {
namespace {

// Far from overflow, which regrouping could otherwise cause or hide.
bool IsModest(const std::vector<double>& values) {
  constexpr double kLargest = 1e18;  // about the square root of the largest float32
  return std::all_of(values.begin(), values.end(),
                     [](double value) { return std::abs(value) < kLargest; });
}

// A constant that varies along the last axis at most: one value, or one for each column. Or none.
std::vector<double> ByColumn(const Program& program, ValueId id) {
  const Dims& dims = program[id].dims;
  const auto* view = program[id].As<prim::View>();
  const auto* constant = program[view ? program[id].operands[0] : id].As<prim::Constant>();
  if (constant == nullptr) return {};
  const prim::View walk = view != nullptr ? *view : prim::View{0, DenseStrides(dims)};
  for (size_t axis = 0; axis + 1 < dims.size(); ++axis) {
    if (dims[axis] > 1 && walk.strides[axis] != 0) return {};
  }
  const absl::Span<const float> singles = constant->value.values<float>();
  const absl::Span<const double> doubles = constant->value.values<double>();
  if (singles.empty() && doubles.empty()) return {};
  std::vector<double> values(walk.strides.back() == 0 ? 1 : dims.back());
  int64_t at = walk.offset;
  for (double& value : values) {
    value = singles.empty() ? doubles[at] : singles[at];
    at += walk.strides.back();
  }
  return values;
}

bool Store(const std::vector<double>& values, DType dtype, std::optional<Tensor>& to) {
  if (values.empty()) return true;
  to = dtype == DType::kFloat64
           ? Tensor::Of<double>({std::ssize(values)}, values)
           : Tensor::Of<float>({std::ssize(values)},
                               std::vector<float>(values.begin(), values.end()));
  return to->ok();
}

}  // namespace

bool EpilogueBuilder::Absorb(Program& program, const Primitive& map, size_t place) {
  Primitive& product = program.primitives[product_];
  if (map.dims.empty() || map.dims.back() != product.dims.back()) return false;
  std::vector<std::vector<double>> others;
  for (size_t i = 0; i < map.operands.size(); ++i) {
    if (i == place) continue;
    others.push_back(ByColumn(program, map.operands[i]));
    if (others.back().empty()) return false;
  }
  const Opcode opcode = map.As<prim::Map>()->opcode;
  if (place != 0 && (opcode == Opcode::kSub || opcode == Opcode::kClamp)) return false;
  Parts next = parts_;
  if (!next.Apply(opcode, others, product.dims.back())) return false;

  auto epilogue = std::make_shared<Epilogue>();
  if (!Store(next.scale, product.dtype, epilogue->scale) ||
      !Store(next.bias, product.dtype, epilogue->bias) ||
      !Store(next.bounds, product.dtype, epilogue->bounds)) {
    return false;
  }
  parts_ = std::move(next);
  if (auto* dot = std::get_if<prim::Dot>(&product.kind)) {
    dot->epilogue = std::move(epilogue);
  } else {
    std::get<prim::Conv>(product.kind).epilogue = std::move(epilogue);
  }
  return true;
}

bool EpilogueBuilder::Parts::Apply(Opcode opcode, const std::vector<std::vector<double>>& others,
                                   int64_t columns) {
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kSub:
      return Add(others[0], opcode == Opcode::kAdd ? 1 : -1, columns);
    case Opcode::kMul:
      return Multiply(others[0], columns);
    case Opcode::kMax:
      return Bound(others[0], kRaised);
    case Opcode::kMin:
      return Bound(others[0], kLowered);
    case Opcode::kClamp:
      return Bound(others[0], kRaised) && Bound(others[1], kLowered);
    default:
      return false;
  }
}

bool EpilogueBuilder::Parts::Add(const std::vector<double>& values, double sign, int64_t columns) {
  if (step != kNone && step != kScaled) return false;
  step = step == kNone ? kBiased : kShifted;
  bias.resize(columns);
  for (int64_t i = 0; i < columns; ++i) bias[i] += sign * values[values.size() == 1 ? 0 : i];
  return IsModest(bias);
}

bool EpilogueBuilder::Parts::Multiply(const std::vector<double>& values, int64_t columns) {
  if (std::exchange(step, kScaled) >= kScaled) return false;
  scale = values;
  scale.resize(columns, values[0]);
  for (size_t i = 0; i < bias.size(); ++i) bias[i] *= scale[i];
  return IsModest(scale) && IsModest(bias);
}

bool EpilogueBuilder::Parts::Bound(const std::vector<double>& values, Step which) {
  if (std::exchange(step, which) >= which || values.size() != 1) return false;
  if (bounds.empty()) bounds = {-HUGE_VAL, HUGE_VAL};
  bounds[which == kRaised ? 0 : 1] = values[0];
  return !std::isnan(values[0]);
}

}  // namespace phasor
