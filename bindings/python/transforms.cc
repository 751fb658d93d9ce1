// The functions of transforms.h: lazy on an Output, and eager on an array.

#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "phasor/bindings/python/convert.h"
#include "phasor/bindings/python/gil.h"
#include "phasor/bindings/python/module.h"

namespace phasor::python {
namespace {

using nb::literals::operator""_a;
using transforms::Dup;

// An eager call's error needs no line of its own, as it is raised at the call.
constexpr Location kNoLine;

nb::object Lazy(nb::handle x, absl::FunctionRef<Output(const Output&, Location)> build) {
  const auto& operand = nb::cast<const Output&>(x);
  Output result = build(operand, CallerLocation());
  Check(operand.scope());
  return nb::cast(std::move(result));
}

// `eager` takes x and y, which is no tensor unless one is given.
nb::object Apply(
    nb::handle x, nb::handle y, bool overwrite,
    absl::FunctionRef<Output(const Output&, Location)> lazy,
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&, const Tensor&, Dup)> eager) {
  if (nb::isinstance<Output>(x) && !overwrite) return Lazy(x, lazy);
  nb::object array = AsArray(x);
  if (overwrite && !array.is(x) && array.attr("base").is_none()) {
    throw nb::type_error("only an array, or what lends NumPy its memory, can be overwritten");
  }
  const Borrowed first = Borrow(array);
  const Borrowed second = y ? BorrowAs(y, RealType(first.tensor.dtype())) : Borrowed();
  const Dup dup = overwrite ? Dup::kOverwrite : Dup::kCopy;
  Tensor result = ValueOf(WithoutGil([&] { return eager(first.tensor, second.tensor, dup); }));
  if (!overwrite) return ToArray(std::move(result));
  if (!first.array.is(array)) array[nb::ellipsis()] = first.array;  // it was a dense copy
  return array;
}

// For functions whose two forms take the same further arguments.
template <typename Function>
nb::object ApplyEither(nb::handle x, const Function& function) {
  return Apply(x, {}, false, function, [&](const Tensor& operand, const Tensor&, Dup) {
    return function(operand, kNoLine);
  });
}

nb::object ApplyBinary(const transforms::BinaryMap& map, nb::handle x, nb::handle y,
                       bool overwrite) {
  return Apply(
      x, y, overwrite, [&](const Output& a, Location at) { return map(a, ToInput(y), at); },
      [&](const Tensor& a, const Tensor& b, Dup dup) { return map(a, b, dup, kNoLine); });
}

void Define(nb::module_& module, const char* name, const transforms::UnaryMap& map) {
  module.def(
      name,
      [&map](nb::handle x, bool overwrite) {
        return Apply(x, {}, overwrite, map, [&](const Tensor& operand, const Tensor&, Dup dup) {
          return map(operand, dup, kNoLine);
        });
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
    return Lazy(
        x, [&](const Output& a, Location at) { return transforms::CosineSim(a, ToInput(y), at); });
  }
  const Borrowed a = Borrow(x);
  const Borrowed b = BorrowAs(y, RealType(a.tensor.dtype()));
  return nb::cast(
      ValueOf(WithoutGil([&] { return transforms::CosineSim(a.tensor, b.tensor, kNoLine); })));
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
