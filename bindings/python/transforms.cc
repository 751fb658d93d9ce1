// The functions of transforms.h: lazy on an Output, and eager on an array.

#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "phasor/bindings/python/convert.h"
#include "phasor/bindings/python/module.h"

namespace phasor::python {
namespace {

using nb::literals::operator""_a;
using transforms::Dup;

nb::object Apply(nb::handle x, bool overwrite,
                 absl::FunctionRef<Output(const Output&, Location)> lazy,
                 absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&, Dup)> eager) {
  if (nb::isinstance<Output>(x)) {
    if (overwrite) throw nb::type_error("only an array can be overwritten, not an Output");
    const auto& operand = nb::cast<const Output&>(x);
    Output result = lazy(operand, CallerLocation());
    Check(operand.scope());
    return nb::cast(std::move(result));
  }
  if (overwrite && IsLiteral(x)) throw nb::type_error("only an array can be overwritten");
  nb::object array = AsArray(x);
  const Borrowed borrowed = Borrow(array);
  const Dup dup = overwrite ? Dup::kOverwrite : Dup::kCopy;
  Tensor result = ValueOf(WithoutGil([&] { return eager(borrowed.tensor, dup); }));
  if (!overwrite) return ToArray(std::move(result));
  if (!borrowed.array.is(array)) array[nb::ellipsis()] = borrowed.array;  // it was a dense copy
  return array;
}

// For functions whose two forms take the same further arguments.
template <typename Function>
nb::object ApplyEither(nb::handle x, const Function& function) {
  return Apply(
      x, false, [&](const Output& operand, Location at) { return function(operand, at); },
      [&](const Tensor& operand, Dup) { return function(operand, Location::Here()); });
}

nb::object ApplyBinary(const transforms::BinaryMap& map, nb::handle x, nb::handle y,
                       bool overwrite) {
  Borrowed other;
  transforms::Operand operand(other.tensor);
  if (!nb::isinstance<Output>(x)) {
    other = Borrow(y);
    if (IsLiteral(y) && other.tensor.rank() == 0) {
      const Number number = other.tensor.at(0);
      operand = IsComplex(other.tensor.dtype()) ? transforms::Operand(number) : number.real();
    }
  }
  return Apply(
      x, overwrite, [&](const Output& first, Location at) { return map(first, ToInput(y), at); },
      [&](const Tensor& first, Dup dup) { return map(first, operand, dup); });
}

void Define(nb::module_& module, const char* name, const transforms::UnaryMap& map) {
  module.def(
      name,
      [&map](nb::handle x, bool overwrite) {
        return Apply(
            x, overwrite, [&](const Output& operand, Location at) { return map(operand, at); },
            [&](const Tensor& operand, Dup dup) { return map(operand, dup); });
      },
      "x"_a, nb::kw_only(), "overwrite"_a = false);
}

template <typename Map>
requires std::is_base_of_v<transforms::BinaryMap, Map>
void Define(nb::module_& module, const char* name, const Map& map) {
  const auto function = [&map](nb::handle x, nb::handle y, bool overwrite) {
    return ApplyBinary(map, x, y, overwrite);
  };
  if constexpr (std::is_same_v<Map, transforms::BinaryMapWithDefault>) {
    module.def(name, function, "x"_a, "y"_a = 0, nb::kw_only(), "overwrite"_a = false);
  } else {
    module.def(name, function, "x"_a, "y"_a, nb::kw_only(), "overwrite"_a = false);
  }
}

void Define(nb::module_& module, const char* name, const transforms::Resampling& resample) {
  module.def(
      name,
      [&resample](nb::handle x, nb::handle sizes) {
        const Input blocks = ToInput(sizes);
        return ApplyEither(
            x, [&](const auto& operand, Location at) { return resample(operand, blocks, at); });
      },
      "x"_a, "sizes"_a);
}

void Define(nb::module_& module, const char* name, const transforms::Normalization& normalize) {
  module.def(
      name, [&normalize](nb::handle x) { return ApplyEither(x, normalize); }, "x"_a);
}

nb::object MaxPool(nb::handle x, nb::handle sizes, bool ignore_border) {
  const Input blocks = ToInput(sizes);
  return ApplyEither(x, [&](const auto& operand, Location at) {
    return transforms::MaxPool(operand, blocks, ignore_border, at);
  });
}

nb::object CosineSim(nb::handle x, nb::handle y) {
  if (nb::isinstance<Output>(x)) {
    const auto& first = nb::cast<const Output&>(x);
    Output result = transforms::CosineSim(first, ToInput(y), CallerLocation());
    Check(first.scope());
    return nb::cast(std::move(result));
  }
  const Borrowed first = Borrow(x);
  const Borrowed second = Borrow(y);
  return nb::cast(
      ValueOf(WithoutGil([&] { return transforms::CosineSim(first.tensor, second.tensor); })));
}

}  // namespace

void DefineTransforms(nb::module_ module) {
  Define(module, "Identity", transforms::Identity);
  Define(module, "Neg", transforms::Neg);
  Define(module, "Exp", transforms::Exp);
  Define(module, "Log", transforms::Log);
  Define(module, "Sqrt", transforms::Sqrt);
  Define(module, "Tanh", transforms::Tanh);
  Define(module, "Sigmoid", transforms::Sigmoid);
  Define(module, "Abs", transforms::Abs);
  Define(module, "Sign", transforms::Sign);
  Define(module, "Floor", transforms::Floor);
  Define(module, "Round", transforms::Round);
  Define(module, "HardTanh", transforms::HardTanh);
  Define(module, "Pow", transforms::Pow);
  Define(module, "Stabilize", transforms::Stabilize);
  Define(module, "Max", transforms::Max);
  Define(module, "Eq", transforms::Eq);
  Define(module, "Neq", transforms::Neq);
  Define(module, "Gt", transforms::Gt);
  Define(module, "Lt", transforms::Lt);
  Define(module, "Pool", transforms::Pool);
  Define(module, "DownSample", transforms::DownSample);
  Define(module, "UpSample", transforms::UpSample);
  Define(module, "NormalizeZeroMeanAndUnitVariance", transforms::NormalizeZeroMeanAndUnitVariance);
  Define(module, "UnitVec", transforms::UnitVec);
  module.def("MaxPool", MaxPool, "x"_a, "sizes"_a, "ignore_border"_a);
  module.def("CosineSim", CosineSim, "x"_a, "y"_a);
}

}  // namespace phasor::python
