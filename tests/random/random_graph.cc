#include "phasor/tests/random/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "phasor/graph/graph.h"
#include "phasor/ops/core_ops.h"
#include "phasor/tests/random/generator.h"

namespace phasor::testing {
namespace {

constexpr int kMostRank = 6;
constexpr int kTriesForStep = 8;

}  // namespace

Generator::Generator(uint64_t seed, Tamper tamper) : random_(seed), tamper_(std::move(tamper)) {
  int64_t steps = Between(3, 20);
  elements_ = OneIn(3) ? Between(200, 1500) : Between(1, 200);
  if (seed % 64 == 63) {
    steps = Between(3, 7);
    elements_ = Between(60'000, 150'000);
  } else if (seed % 8 == 7) {
    steps = Between(3, 10);
    elements_ = Between(4000, 20'000);
  }
  const DType dtype = AnyDType();
  const Tensor first = Data(dtype, AnyDims());
  pool_ = {ops::Placeholder(scope_, dtype, first.shape())};
  graph_.feeds.push_back({pool_[0], first});
  for (; steps > 0; --steps) {
    Output x = OneIn(4) ? pool_[Below(std::ssize(pool_))] : pool_.back();
    // Otherwise most of a graph would work on what is left after its first reduction.
    for (int i = 0; i < 2 && x.shape().num_elements() < elements_ / 16; ++i) {
      x = pool_[Below(std::ssize(pool_))];
    }
    if (const Output value = TakeStep(x); value.ok()) graph_.values.push_back(value);
  }
}

Output Generator::TakeStep(const Output& x) {
  int total_weight = 0;
  for (const Step& step : AllSteps()) total_weight += step.weight;
  for (int attempt = 0; attempt < kTriesForStep; ++attempt) {
    const Step* step = AllSteps().begin();
    for (int64_t draw = Below(total_weight); draw >= step->weight; ++step) draw -= step->weight;
    if (x.shape().rank() < step->least_rank) continue;
    Output value = step->build(*this, x);
    if (!scope_.graph()->TakeStatus().ok() || !value.ok()) continue;
    const bool is_known = value.shape().IsFullyKnown();
    if (is_known && (Room(value) == 0 || value.shape().rank() > kMostRank)) continue;
    if (!is_known && scope_.graph()->depth() > 0) continue;
    if (tamper_) value = tamper_(value);
    if (is_known) pool_.push_back(value);
    steps_used_.insert(step->name);
    return value;
  }
  return {};
}

Output Generator::Body(const Scope& body, const Output& start) {
  const Scope outer = std::exchange(scope_, body);
  const size_t outer_values = pool_.size();
  pool_.push_back(start);
  Output last = start;
  for (int64_t steps = Between(0, 3); steps > 0; --steps) {
    const Output newest = pool_.back();  // a copy, as the pool grows
    const Output value = TakeStep(newest);
    if (value.ok() && value.shape().num_elements() == start.shape().num_elements()) last = value;
  }
  if (last.shape() != start.shape()) last = Op("Reshape", {last, start.shape().dims()});
  last = Cast(last, start.dtype());
  pool_.resize(outer_values);
  scope_ = outer;
  return last;
}

Dims Generator::Permutation(int64_t size) {
  Dims order(size);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 1; i < size; ++i) std::swap(order[i], order[Below(i + 1)]);
  return order;
}

Dims Generator::SomeAxes(const Output& x) {
  Dims axes = Permutation(x.shape().rank());
  axes.resize(OneIn(2) ? 1 : Between(1, x.shape().rank()));
  return axes;
}

DType Generator::AnyDType() {
  if (OneIn(4)) return static_cast<DType>(Below(kNumDTypes));
  return OneOf({DType::kFloat32, DType::kFloat32, DType::kFloat32, DType::kFloat64, DType::kFloat64,
                DType::kComplex64, DType::kComplex128});
}

int64_t Generator::Size(int64_t most) {
  const int64_t size =
      OneIn(2)
          ? Between(1, 6)
          : OneOf<int64_t>({7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 67, 100, 128, 257});
  return size <= most ? size : Between(1, most);
}

int64_t Generator::Room(const Output& x) const {
  return (3 * elements_ + 32) / std::max<int64_t>(x.shape().num_elements(), 1);
}

Dims Generator::AnyDims() {
  const int64_t rank = elements_ < 8 ? Below(3) : OneOf<int64_t>({1, 2, 2, 2, 3, 3, 3, 4, 4, 5});
  Dims dims(rank);
  int64_t left = elements_;
  for (const int64_t axis : Permutation(rank)) {
    const bool is_last = std::count(dims.begin(), dims.end(), 0) == 1;
    dims[axis] = is_last ? left : Size(left);
    // The long axis has any length, which is often prime or nearly so, or else a round one.
    if (is_last && left > 32 && OneIn(2)) dims[axis] = left / 16 * 16;
    left /= dims[axis];
  }
  if (rank > 0 && elements_ < 200 && OneIn(20)) dims[Below(rank)] = 0;
  return dims;
}

Tensor Generator::Data(DType dtype, const Dims& dims) {
  Tensor tensor = *Tensor::Allocate(dtype, dims);
  // Whole numbers tie, and stay exact through arithmetic.
  const bool is_whole = !IsFloat(RealType(dtype)) || OneIn(5);
  const bool has_extremes = OneIn(IsInteger(dtype) ? 3 : 16);
  const auto draw = [&]() -> long double {
    if (dtype == DType::kBool) return Below(2) * Between(1, 255);  // any byte but 0 is true
    if (has_extremes && OneIn(16)) {
      return OneOf<long double>({Lowest(dtype), Highest(dtype), -0.0L, 1e-40L, 1e4L, NAN});
    }
    if (is_whole) return Between(Lowest(dtype) < 0 ? -5 : 0, 6);
    return static_cast<long double>(random_()) * 0x1p-62L - 2;
  };
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    WriteElement(dtype == DType::kBool ? DType::kUInt8 : dtype,
                 Number{draw(), IsComplex(dtype) ? draw() : 0},
                 tensor.mutable_data() + i * SizeOf(dtype));
  }
  return tensor;
}

Output Generator::Source(const Tensor& value) {
  if (OneIn(3)) return ops::Const(scope_, value);
  const Output input = ops::Placeholder(graph_.scope, value.dtype(), value.shape());
  if (input.ok()) graph_.feeds.push_back({input, value});
  return input;
}

Output Generator::Operand(DType dtype, const Dims& dims) {
  if (NumElements(dims) > 8 * elements_ + 4096) return {};
  OutputList fitting;
  for (const Output& value : pool_) {
    if (value.shape().num_elements() == NumElements(dims)) fitting.push_back(value);
  }
  if (fitting.empty() || OneIn(3)) return Source(Data(dtype, dims));
  const Output value = Cast(fitting[Below(std::ssize(fitting))], dtype);
  return value.shape().dims() == dims ? value : Op("Reshape", {value, dims});
}

Output Generator::BroadcastOperand(const Output& x, DType dtype) {
  Dims dims = x.shape().dims();
  if (OneIn(2)) return Operand(dtype, dims);
  for (int64_t& size : dims) {
    if (OneIn(2)) size = size == 1 ? Size(Room(x)) : 1;
  }
  if (OneIn(3)) dims.erase(dims.begin(), dims.begin() + Between(0, std::ssize(dims)));
  return Operand(dtype, dims);
}

Output Generator::Indices(const Dims& dims, int64_t size) {
  if (size == 0) return {};
  if (OneIn(8)) return Op("Mod", {Operand(DType::kInt64, dims), size});
  // Evenly spaced constants are planned as views.
  const int64_t step = OneIn(3) ? Between(-1, 2) : size;
  std::vector<Number> indices(NumElements(dims));
  int64_t index = Below(size);
  for (Number& element : indices) {
    element = step == size && OneIn(4) ? index - size : index;
    index = step == size ? Below(size) : (index + step + size) % size;
  }
  return Source(Tensor::FromNumbers(OneOf({DType::kInt32, DType::kInt64}), dims, indices));
}

Output Generator::Op(std::string_view name, absl::Span<const Input> inputs,
                     const Attributes& attributes) const {
  return ops::Build(scope_, name, inputs, attributes);
}

Output Generator::Cast(const Output& x, DType dtype) const {
  return x.dtype() == dtype ? x : ops::Cast(scope_, x, dtype).output();
}

RandomGraph MakeRandomGraph(uint64_t seed, const Tamper& tamper) {
  return Generator(seed, tamper).graph();
}

std::vector<std::string> UnusedSteps(uint64_t first_seed, uint64_t count) {
  std::set<std::string_view> unused;
  for (const Step& step : AllSteps()) unused.insert(step.name);
  for (uint64_t seed = first_seed; seed < first_seed + count && !unused.empty(); ++seed) {
    const Generator generator(seed, nullptr);
    for (const std::string_view name : generator.steps_used()) unused.erase(name);
  }
  return {unused.begin(), unused.end()};
}

}  // namespace phasor::testing
