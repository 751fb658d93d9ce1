#include "phasor/tests/random/error_bounds.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "phasor/graph/lowering.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/reference.h"

namespace phasor::testing {
namespace {

using Doubles = std::vector<double>;
using Operands = std::vector<const Bounded*>;
// A number for an element, from its modulus and its error.
using Weight = absl::FunctionRef<double(double modulus, double error)>;

// Below this, no sum of products overflows in any order.
constexpr double kLargestSummand = 1e15;
// A long sum is split into parts, so that no addend passes through more additions than this.
constexpr int64_t kMostChainedAdditions = 4096;
// Winograd's method spreads rounding errors over a patch, and magnifies them.
constexpr double kWinogradUlps = 32;
// Twice the promised L2 error, as a share of a line's largest element.
constexpr double kFftUlps = 12;
constexpr double kDoubleFftUlps = 18;

bool IsExact(const Bounded& x) {
  return std::all_of(x.errors.begin(), x.errors.end(), [](double error) { return error == 0; });
}
Bounded Exact(const Tensor& value) { return {value, Doubles(value.num_elements())}; }
double Largest(const Doubles& values) { return *std::max_element(values.begin(), values.end()); }
double ErrorAlone(double /*modulus*/, double error) { return error; }

absl::StatusOr<Tensor> Decided(const Bounded& x) {
  if (IsExact(x)) return x.value;
  return absl::AbortedError("rounding may decide what is computed");
}

absl::StatusOr<Tensor> Apply(const Primitive::Kind& kind, DType dtype, DimSpan dims,
                             absl::Span<const Tensor> operands) {
  Program program;
  Primitive::Operands ids;
  for (const Tensor& operand : operands) {
    ids.push_back(program.Add({prim::Constant{operand}, operand.dtype(), operand.dims()}));
  }
  program.results = {program.Add({kind, dtype, dims, ids})};
  PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> results, EvaluateReference(program, {}));
  return results[0];
}

Tensor Weigh(const Bounded& x, Weight weight) {
  Doubles weights(x.errors.size());
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const auto modulus = static_cast<double>(Modulus(x.value.at(i)));
    weights[i] = weight(modulus < kLargestSummand ? modulus : kUnbounded, x.errors[i]);
  }
  return Tensor::Of<double>(x.value.dims(), weights);
}

// The bounds of one primitive other than a Map. Most come from running it on float64 weights.
class Propagation {
 public:
  Propagation(const Primitive& primitive, const Operands& in, const Tensor& out)
      : primitive_(primitive), in_(in), out_(out), precision_(out.dtype()) {}

  Doubles Run() const {
    Doubles errors = Errors();
    for (double& error : errors) error = std::isnan(error) ? kUnbounded : error;
    return errors;
  }

 private:
  bool HasIndices() const {
    return primitive_.Is<prim::Gather>() || primitive_.Is<prim::Blend>() ||
           primitive_.Is<prim::Scatter>();
  }
  bool IsInexactType() const { return IsFloat(RealType(out_.dtype())); }
  Doubles Everywhere(double error) const { return Doubles(out_.num_elements(), error); }

  Doubles On(const Primitive::Kind& kind, absl::Span<const Tensor> weights) const {
    const Tensor result = *Apply(kind, DType::kFloat64, out_.dims(), weights);
    return {result.values<double>().begin(), result.values<double>().end()};
  }

  Doubles Through(const Primitive::Kind& kind, Weight weight) const {
    std::vector<Tensor> weights;
    for (size_t i = 0; i < in_.size(); ++i) {
      weights.push_back(i == 1 && HasIndices() ? in_[i]->value : Weigh(*in_[i], weight));
    }
    return On(kind, weights);
  }

  Doubles Errors() const {
    const bool from_exact =
        std::all_of(in_.begin(), in_.end(), [](auto* x) { return IsExact(*x); });
    if (from_exact && !IsInexactType()) return Everywhere(0);
    if (HasIndices() && !IsExact(*in_[1])) return Everywhere(kUnbounded);
    const int64_t count = in_[0]->value.num_elements();
    if (const auto* reduce = primitive_.As<prim::Reduce>()) {
      const int64_t steps = count / out_.num_elements();
      return Fold<prim::Reduce>(reduce->opcode, std::min(steps, kMostChainedAdditions));
    }
    if (const auto* scan = primitive_.As<prim::Scan>()) {
      return Fold<prim::Scan>(scan->opcode, out_.dims()[1]);
    }
    if (const auto* scatter = primitive_.As<prim::Scatter>(); scatter && scatter->combiner) {
      return Fold<prim::Scatter>(*scatter->combiner, in_[1]->value.num_elements() + 1);
    }
    if (primitive_.Is<prim::Dot>()) return SumOfProducts(in_[0]->value.shape().dim(-1));
    if (primitive_.Is<prim::Blend>()) return SumOfProducts(in_[1]->value.dims()[0]);
    if (const auto* conv = primitive_.As<prim::Conv>()) return Conv(*conv);
    if (const auto* fft = primitive_.As<prim::Fft>()) return Fft(*fft);
    if (const auto* sort = primitive_.As<prim::Sort>()) return Sort(*sort);
    return from_exact ? Everywhere(0) : Through(primitive_.kind, ErrorAlone);
  }

  template <typename Kind>
  Doubles Fold(Opcode opcode, int64_t steps) const {
    if (!IsInexactType()) return Through(Kind{Opcode::kMax}, ErrorAlone);
    if (opcode == Opcode::kAdd || opcode == Opcode::kHypot) {
      const double share = precision_.epsilon * static_cast<double>(steps + 1) / 2;
      return Through(Kind{opcode}, [&](double modulus, double error) {
        return error + share * (modulus + error) + precision_.smallest;
      });
    }
    if (opcode != Opcode::kMul) {
      return Through(Kind{Opcode::kMax}, [&](double modulus, double error) {
        return modulus == 0 ? error + precision_.smallest : error;
      });
    }
    Doubles errors = Through(Kind{Opcode::kAdd}, [&](double modulus, double error) {
      return (error == 0 ? 0 : error / modulus) + 2 * precision_.epsilon;
    });
    // In some order, factors that span the range of exponents overflow or underflow.
    const Doubles spans = Through(Kind{Opcode::kAdd}, [](double modulus, double /*error*/) {
      return modulus == 0 ? 0 : std::abs(std::log(modulus));
    });
    for (int64_t i = 0; i < std::ssize(errors); ++i) {
      errors[i] = std::expm1(errors[i]) * static_cast<double>(Modulus(out_.at(i))) +
                  (spans[i] < -std::log(precision_.smallest) ? precision_.smallest : kUnbounded);
    }
    return errors;
  }

  // With `share` of each product lost to rounding.
  Doubles Bilinear(double share) const {
    const auto widest = [](double modulus, double error) { return modulus + error; };
    const auto lost = [&](double modulus, double error) { return error + share * modulus; };
    const auto product = [&](Weight first, Weight last) {
      std::vector<Tensor> weights = {Weigh(*in_[0], first), Weigh(*in_.back(), last)};
      if (HasIndices()) weights.insert(weights.begin() + 1, in_[1]->value);
      return On(primitive_.kind, weights);
    };
    Doubles errors = product(lost, widest);
    if (IsExact(*in_.back())) return errors;
    const Doubles more = product(widest, ErrorAlone);
    std::transform(errors.begin(), errors.end(), more.begin(), errors.begin(), std::plus());
    return errors;
  }

  Doubles SumOfProducts(int64_t depth) const {
    if (!IsInexactType()) return Everywhere(kUnbounded);
    // The further roundings are for the products, the reference and a folded scale.
    Doubles errors = Bilinear(precision_.epsilon * static_cast<double>(depth + 4) / 2);
    for (double& error : errors) error += precision_.smallest;
    return errors;
  }

  Doubles Conv(const prim::Conv& conv) const {
    if (conv.exact) {
      return Everywhere(IsExact(*in_[0]) && IsExact(*in_[1]) ? precision_.smallest : kUnbounded);
    }
    const int64_t depth = in_[1]->value.num_elements() / out_.shape().dim(-1);
    double spread = kWinogradUlps * precision_.epsilon * std::sqrt(depth);
    for (const Bounded* operand : in_) {
      const Tensor moduli = Weigh(*operand, std::plus());
      spread *= *std::max_element(moduli.values<double>().begin(), moduli.values<double>().end());
    }
    Doubles errors = SumOfProducts(depth);
    for (double& error : errors) error += spread;
    return errors;
  }

  Doubles Fft(const prim::Fft& fft) const {
    const Tensor moduli = Weigh(*in_[0], std::plus());
    const int64_t given = moduli.dims()[fft.axis];
    const int64_t wanted = out_.dims()[fft.axis];
    const int64_t inner = DenseStrides(out_.dims())[fft.axis];
    const double scale = std::abs(fft.scale) * (fft.kind == prim::Fft::kComplexToReal ? 2 : 1);
    const double ulps = RealType(out_.dtype()) == DType::kFloat64 ? kDoubleFftUlps : kFftUlps;
    Doubles errors(out_.num_elements());
    for (int64_t line = 0; line < out_.num_elements() / wanted; ++line) {
      const auto at = [&](int64_t length, int64_t k) {
        return (line / inner * length + k) * inner + line % inner;
      };
      double inherited = 0;
      double largest = 0;
      for (int64_t k = 0; k < given; ++k) {
        inherited += scale * in_[0]->errors[at(given, k)];
        largest = std::max(largest, scale * moduli.values<double>()[at(given, k)]);
      }
      for (int64_t k = 0; k < wanted; ++k) {
        largest = std::max(largest, static_cast<double>(Modulus(out_.at(at(wanted, k)))));
      }
      for (int64_t k = 0; k < wanted; ++k) {
        errors[at(wanted, k)] =
            inherited + ulps * precision_.epsilon * largest + precision_.smallest;
      }
    }
    return errors;
  }

  // A place in the order is certain if its key is well apart from those on either side.
  Doubles Sort(const prim::Sort& sort) const {
    const Bounded& keys = *in_[0];
    const int64_t length = keys.value.dims()[1];
    const int64_t kept = out_.dims()[1];
    const prim::Sort indices = {sort.descending};
    const Tensor order = *Apply(indices, DType::kInt64, keys.value.dims(), {keys.value});
    Doubles errors(out_.num_elements());
    for (int64_t line = 0; line < out_.dims()[0]; ++line) {
      const int64_t first = line * length;
      const double reach =
          2 * Largest({keys.errors.begin() + first, keys.errors.begin() + first + length});
      const auto key = [&](int64_t k) {
        return keys.value.at(first + order.values<int64_t>()[first + k]).real();
      };
      const auto may_swap = [&](int64_t k) {
        return k > 0 && k < length && reach > 0 && !(std::abs(key(k) - key(k - 1)) > reach);
      };
      for (int64_t k = 0; k < kept; ++k) {
        double& error = errors[line * kept + k];
        if (sort.kind == prim::Sort::kValues) {
          error = reach / 2;  // the k-th value moves no further than any key
        } else if (may_swap(k) || may_swap(k + 1)) {
          error = kUnbounded;
        }
      }
    }
    return errors;
  }

  const Primitive& primitive_;
  const Operands& in_;
  const Tensor& out_;
  const Precision precision_;
};

// Computes the values of a program as they are asked for. The program may grow meanwhile.
class Evaluator {
 public:
  Evaluator(const Program& program, const std::vector<Bounded>& parameters)
      : program_(program), parameters_(parameters) {}

  absl::StatusOr<const Bounded*> Get(ValueId id) {
    if (!values_.contains(id)) {
      PHASOR_ASSIGN_OR_RETURN(Bounded value, Compute(id));
      values_.emplace(id, std::move(value));
    }
    return &values_.at(id);
  }

 private:
  absl::StatusOr<Bounded> Compute(ValueId id) {
    const Primitive& primitive = program_[id];
    if (const auto* parameter = primitive.As<prim::Parameter>()) {
      return parameters_[parameter->index];
    }
    if (const auto* constant = primitive.As<prim::Constant>()) return Exact(constant->value);
    Operands operands;
    std::vector<Tensor> tensors;
    for (const ValueId operand : primitive.operands) {
      PHASOR_ASSIGN_OR_RETURN(operands.emplace_back(), Get(operand));
      tensors.push_back(operands.back()->value);
    }
    if (const auto* map = primitive.As<prim::Map>()) {
      return MapWithBounds(map->opcode, primitive.dtype, operands);
    }
    if (const auto* loop = primitive.As<prim::Loop>()) {
      return RunLoop(*loop, operands, loop_results_[id]);
    }
    if (const auto* result = primitive.As<prim::Result>()) {
      return loop_results_[primitive.operands[0]][result->index];
    }
    PHASOR_ASSIGN_OR_RETURN(const Tensor value,
                            Apply(primitive.kind, primitive.dtype, primitive.dims, tensors));
    if (operands.empty()) return Exact(value);
    return Bounded{value, Propagation(primitive, operands, value).Run()};
  }

  static absl::StatusOr<Bounded> RunLoop(const prim::Loop& loop, const Operands& operands,
                                         std::vector<Bounded>& results) {
    const Program& body = *loop.body;
    results.resize(body.results.size() - 1);
    for (size_t i = loop.num_carried; i < results.size(); ++i) {
      Dims dims = body[body.results[i + 1]].dims;
      dims.insert(dims.begin(), loop.capacity);
      results[i] = Exact(*Tensor::Zeros(body[body.results[i + 1]].dtype, dims));
    }
    std::vector<Bounded> arguments;
    for (const Bounded* operand : operands) arguments.push_back(*operand);
    PHASOR_ASSIGN_OR_RETURN(const Tensor most, Decided(arguments[0]));
    int64_t trip = 0;
    for (bool go_on = true; go_on && trip < std::min(most.values<int64_t>()[0], loop.capacity);
         ++trip) {
      arguments[0] = Exact(Tensor::Scalar(trip));
      Evaluator evaluator(body, arguments);
      Operands given;
      for (const ValueId id : body.results) {
        PHASOR_ASSIGN_OR_RETURN(given.emplace_back(), evaluator.Get(id));
      }
      PHASOR_ASSIGN_OR_RETURN(const Tensor verdict, Decided(*given[0]));
      go_on = verdict.at(0) != Number(0);
      for (int i = 1; i <= loop.num_carried; ++i) arguments[i] = *given[i];
      for (size_t i = loop.num_carried; i < results.size(); ++i) {
        const auto& [value, errors] = *given[i + 1];
        std::copy_n(value.data(), value.byte_size(),
                    results[i].value.mutable_data() + trip * value.byte_size());
        std::copy(errors.begin(), errors.end(),
                  results[i].errors.begin() + trip * value.num_elements());
      }
    }
    std::copy_n(arguments.begin() + 1, loop.num_carried, results.begin());
    return Exact(Tensor::Scalar(trip));
  }

  const Program& program_;
  const std::vector<Bounded>& parameters_;
  std::map<ValueId, Bounded> values_;
  std::map<ValueId, std::vector<Bounded>> loop_results_;
};

class BoundedOracle final : public Oracle {
 public:
  BoundedOracle(const ir::Builder& builder, Evaluator& evaluator)
      : builder_(builder), evaluator_(evaluator) {}

  absl::StatusOr<Tensor> Evaluate(ir::Value value) override {
    if (const auto* constant = value.primitive().As<prim::Constant>()) return constant->value;
    if (&value.builder() != &builder_) {
      return absl::FailedPreconditionError("the value may change from trip to trip");
    }
    PHASOR_ASSIGN_OR_RETURN(const Bounded* bounded, evaluator_.Get(value.id()));
    return Decided(*bounded);
  }

 private:
  const ir::Builder& builder_;
  Evaluator& evaluator_;
};

bool Within(long double actual, long double expected, double error) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (actual == expected) return error > 0 || std::signbit(actual) == std::signbit(expected);
  return std::abs(actual - expected) <= error;
}

std::string NumberString(Number x, DType dtype) {
  return IsComplex(dtype) ? absl::StrFormat("%.17g%+.17gi", x.real(), x.imag())
                          : absl::StrFormat("%.20g", x.real());
}

}  // namespace

absl::StatusOr<std::vector<Bounded>> EvaluateWithBounds(absl::Span<const Feed> feeds,
                                                        const OutputList& fetches) {
  ir::Builder builder;
  std::vector<Bounded> parameters;
  std::vector<std::pair<Endpoint, ir::Value>> bound;
  for (const auto& [port, value] : feeds) {
    parameters.push_back(Exact(value));
    bound.emplace_back(port.output.endpoint(), builder.Parameter(value.dtype(), value.dims()));
  }
  std::vector<Endpoint> targets;
  for (const Output& fetch : fetches) targets.push_back(fetch.endpoint());
  Evaluator evaluator(builder.program(), parameters);
  BoundedOracle oracle(builder, evaluator);
  const ir::Values values = LowerGraph(bound, targets, builder, oracle);
  PHASOR_RETURN_IF_ERROR(builder.status());
  std::vector<Bounded> results;
  for (const ir::Value value : values) {
    PHASOR_ASSIGN_OR_RETURN(const Bounded* result, evaluator.Get(value.id()));
    results.push_back(*result);
  }
  return results;
}

std::string FirstMismatch(const Tensor& actual, const Bounded& expected) {
  const Tensor& wanted = expected.value;
  if (!actual.ok() || actual.dtype() != wanted.dtype() || actual.dims() != wanted.dims()) {
    return absl::StrCat("got ", actual.ToString(), ", not ", wanted.ToString());
  }
  const size_t size = SizeOf(actual.dtype());
  std::string first;
  int64_t count = 0;
  for (int64_t i = 0; i < actual.num_elements(); ++i) {
    const double error = expected.errors[i];
    if (error == kUnbounded) continue;
    if (std::memcmp(actual.data() + i * size, wanted.data() + i * size, size) == 0) continue;
    const Number got = actual.at(i);
    const Number want = wanted.at(i);
    if (actual.dtype() == DType::kBool && got == want) continue;
    if (IsFloat(RealType(actual.dtype())) && Within(got.real(), want.real(), error) &&
        Within(got.imag(), want.imag(), error)) {
      continue;
    }
    if (count++ > 0) continue;
    first = absl::StrFormat("element %d is %s, not %s within %.3g", i,
                            NumberString(got, actual.dtype()), NumberString(want, actual.dtype()),
                            error);
  }
  return count == 0 ? "" : absl::StrFormat("%s (%d elements are wrong)", first, count);
}

}  // namespace phasor::testing
