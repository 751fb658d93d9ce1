// The error bounds of elementwise primitives. docs/accuracy.md has the promises behind them.

#include <algorithm>
#include <cmath>

#include "phasor/runtime/reference.h"
#include "phasor/tests/random/error_bounds.h"

namespace phasor::testing {
namespace {

// What is promised, and half an ulp for the rounding of the reference.
constexpr double kRealFunctionUlps = 4.5;
constexpr double kComplexFunctionUlps = 8.5;

// A curved function is probed only at the edge of its operand's error. That says enough while the
// error and its effect are small, and with this margin.
constexpr double kLargestProbedError = 0.05;
constexpr double kProbeMargin = 1.5;

bool IsFinite(Number x) { return std::isfinite(x.real()) && std::isfinite(x.imag()); }

class MapElement {
 public:
  MapElement(Opcode opcode, DType from, DType to)
      : opcode_(opcode), arity_(InfoOf(opcode).arity), from_(from), to_(to), precision_(to) {}

  void SetOperand(int index, Number value, double error) {
    x_[index] = value;
    errors_[index] = error;
  }

  // Writes the reference's value, and gives its bound.
  double Evaluate(std::byte* element) {
    exact_ = At(x_);
    WriteElement(to_, exact_, element);
    result_ = ReadElement(to_, element);
    const double error = Error();
    return std::isnan(error) ? kUnbounded : error;
  }

 private:
  Number At(const Number* x) const {
    return ReferenceMap(opcode_, from_, to_, {x, static_cast<size_t>(arity_)});
  }
  double TotalError() const { return errors_[0] + errors_[1] + errors_[2]; }
  bool MayBeZero(int index) const {
    return errors_[index] > 0 && Modulus(x_[index]) <= 4 * errors_[index];
  }
  bool IsComparison() const { return InfoOf(opcode_).result == OpcodeInfo::kBoolType; }

  double Error() const {
    if (opcode_ == Opcode::kSelect) {
      return errors_[0] > 0 ? kUnbounded : errors_[x_[0].real() != 0 ? 1 : 2];
    }
    if (TotalError() == kUnbounded) return kUnbounded;
    if (!IsFloat(RealType(from_))) return 0;
    switch (opcode_) {
      case Opcode::kReal:
      case Opcode::kImag:
      case Opcode::kConj:
      case Opcode::kNeg:
        return errors_[0];
      case Opcode::kComplex:
        return std::hypot(errors_[0], errors_[1]);
      case Opcode::kCast:
        return CastError();
      default:
        break;
    }
    if (IsComparison()) {
      return TotalError() > 0 && Modulus(x_[0] - x_[1]) <= TotalError() ? kUnbounded : 0;
    }
    if (IsUnspecified()) return kUnbounded;
    const double spread = Spread();
    if (!IsFinite(exact_)) return TotalError() == 0 && !IsComplex(from_) ? 0 : kUnbounded;
    if (Modulus(exact_) + spread > precision_.largest / 2) return kUnbounded;
    const double error = spread + Rounding(spread);
    return error == 0 && ZeroMayChangeSign() ? precision_.smallest : error;
  }

  double CastError() const {
    if (errors_[0] == 0 || !IsFinite(x_[0])) return 0;
    if (IsComplex(to_)) {
      const double reach = static_cast<double>(Modulus(x_[0])) + errors_[0];
      return reach > precision_.largest / 2
                 ? kUnbounded
                 : errors_[0] + precision_.epsilon * reach + precision_.smallest;
    }
    if (to_ == DType::kBool) return MayBeZero(0) ? kUnbounded : 0;
    long double error = 0;
    for (const long double step : {-errors_[0], errors_[0]}) {
      alignas(Number) std::byte element[sizeof(Number)];
      WriteElement(to_, x_[0] + step, element);
      const Number end = ReadElement(to_, element);
      if (end != result_) error = std::max(error, Modulus(end - result_));
    }
    if (IsInteger(to_)) return error > 0 ? kUnbounded : 0;
    return static_cast<double>(error) + (result_.real() == 0 ? precision_.smallest : 0);
  }

  // Nothing is promised, or an operand's error reaches a singularity.
  bool IsUnspecified() const {
    if (IsComplex(from_) && !std::all_of(x_, x_ + arity_, IsFinite)) return true;
    switch (opcode_) {
      case Opcode::kCopySign:
        return std::isnan(x_[1].real());
      case Opcode::kDiv:
        return MayBeZero(1);
      case Opcode::kAtan2:
        return MayBeZero(0) && x_[1].real() <= 4 * errors_[1];
      case Opcode::kPow:
        return MayBeZero(0) || (x_[0] == Number(0) && TotalError() > 0);
      case Opcode::kRem:
        return errors_[0] + errors_[1] * Modulus(x_[0] / x_[1].real()) > Modulus(x_[1]) / 8;
      default:
        return false;
    }
  }

  // How far the operands' errors can move the exact result.
  double Spread() const {
    if (TotalError() == 0) return 0;
    if (opcode_ == Opcode::kAdd || opcode_ == Opcode::kSub) return TotalError();
    if (opcode_ == Opcode::kMul || opcode_ == Opcode::kMulAdd) {
      return static_cast<double>((Modulus(x_[0]) + errors_[0]) * errors_[1] +
                                 Modulus(x_[1]) * errors_[0] + errors_[2]);
    }
    const bool is_complex = IsComplex(from_);
    double spread = 0;
    for (int index = 0; index < arity_; ++index) {
      if (errors_[index] == 0) continue;
      double farthest = 0;
      Number step = errors_[index];
      for (int turn = 0; turn < (is_complex ? 4 : 2); ++turn) {
        Number moved[] = {x_[0], x_[1], x_[2]};
        moved[index] += step;
        const auto distance = static_cast<double>(Modulus(At(moved) - exact_));
        if (std::isnan(distance)) return kUnbounded;
        farthest = std::max(farthest, distance);
        step = is_complex ? Number(-step.imag(), step.real()) : -step;
      }
      spread += farthest;
    }
    if (InfoOf(opcode_).cheap && !is_complex) return spread;  // it is linear or flat, in pieces
    const bool scales = InfoOf(opcode_).cheap || opcode_ == Opcode::kDiv ||
                        opcode_ == Opcode::kSqrt || opcode_ == Opcode::kLog;
    if (!scales && TotalError() > kLargestProbedError) return kUnbounded;
    // Such a jump lies beside a pole or a cut.
    if (spread > kLargestProbedError * (Modulus(exact_) + kLargestProbedError)) return kUnbounded;
    return kProbeMargin * spread;
  }

  double Rounding(double spread) const {
    const double ulp =
        precision_.epsilon * (static_cast<double>(Modulus(result_)) + spread) + precision_.smallest;
    const bool is_certain = TotalError() == 0;
    switch (opcode_) {
      case Opcode::kAdd:
      case Opcode::kSub:
      case Opcode::kDiv:
      case Opcode::kSqrt:
        if (IsComplex(from_) && !InfoOf(opcode_).by_parts) break;
        // The reference rounds twice, which only in double precision can matter.
        return is_certain && (RealType(to_) == DType::kFloat32 || exact_ == result_) ? 0 : ulp;
      case Opcode::kMul:
        if (IsComplex(from_)) break;
        // A product may go unrounded into a sum.
        return is_certain && IsExactProduct() ? 0 : ulp;
      case Opcode::kMulAdd:
        return ulp + precision_.epsilon * static_cast<double>(Modulus(x_[0] * x_[1].real()));
      case Opcode::kRem:
        return 0;
      case Opcode::kAbs:
        if (IsComplex(from_)) break;
        return 0;
      case Opcode::kPow:
        if (from_ != DType::kComplex128 || x_[0] == Number(0)) break;
        return kComplexFunctionUlps * ulp *
               (1 + static_cast<double>(Modulus(x_[1] * std::log(x_[0]))));
      default:
        if (InfoOf(opcode_).cheap) return 0;
    }
    return (IsComplex(from_) ? kComplexFunctionUlps : kRealFunctionUlps) * ulp;
  }

  bool IsExactProduct() const {
    return exact_ == result_ &&
           std::fma(static_cast<double>(x_[0].real()), static_cast<double>(x_[1].real()),
                    static_cast<double>(-result_.real())) == 0;
  }

  bool ZeroMayChangeSign() const {
    if (result_.real() != 0 && !(IsComplex(to_) && result_.imag() == 0)) return false;
    const bool chooses =
        opcode_ == Opcode::kMin || opcode_ == Opcode::kMax || opcode_ == Opcode::kClamp;
    return TotalError() > 0 || (chooses && std::count(x_, x_ + arity_, Number(0)) > 1);
  }

  const Opcode opcode_;
  const int arity_;
  const DType from_;
  const DType to_;
  const Precision precision_;
  Number x_[3];
  double errors_[3] = {};
  Number exact_;
  Number result_;
};

}  // namespace

Bounded MapWithBounds(Opcode opcode, DType dtype, absl::Span<const Bounded* const> operands) {
  Bounded result{*Tensor::Allocate(dtype, operands[0]->value.dims())};
  result.errors.resize(result.value.num_elements());
  MapElement element(opcode, operands.back()->value.dtype(), dtype);
  for (int64_t i = 0; i < result.value.num_elements(); ++i) {
    for (int k = 0; k < std::ssize(operands); ++k) {
      element.SetOperand(k, operands[k]->value.at(i), operands[k]->errors[i]);
    }
    result.errors[i] = element.Evaluate(result.value.mutable_data() + i * SizeOf(dtype));
  }
  return result;
}

}  // namespace phasor::testing
