// Scopes, Outputs, the building of ops, and files.

#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "phasor/bindings/python/convert.h"
#include "phasor/bindings/python/gil.h"
#include "phasor/bindings/python/module.h"
#include "phasor/graph/graph.h"
#include "phasor/ops/op_table.h"
#include "phasor/ops/operators.h"

namespace phasor::python {
namespace {

using nb::literals::operator""_a;
using Name = std::optional<std::string>;

// Runs `build` on a Site at the caller's line, and raises the error that it leaves in the scope.
template <typename Build>
auto Built(const Scope& scope, const Name& name, const Build& build) {
  const Scope named = name ? scope.WithOpName(*name) : scope;
  auto result = build(Site(named, CallerLocation()));
  Check(scope);
  return result;
}

// The attribute's default says which type it has.
AttrValue ToAttribute(const std::string& name, const AttrValue& standard, nb::handle value) {
  return std::visit(
      [&]<typename T>(const T&) -> AttrValue {
        if constexpr (std::is_same_v<T, DType>) {
          return ToDType(value);
        } else if constexpr (std::is_same_v<T, TensorShape>) {
          return ToShape(value);
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                             std::is_same_v<T, std::vector<int64_t>> ||
                             std::is_same_v<T, std::vector<double>>) {
          if (T converted{}; nb::try_cast(value, converted)) return converted;
        }
        throw nb::type_error(
            absl::StrCat("the attribute '", name, "' must be ", AttrKindName(standard)).c_str());
      },
      standard);
}

// The functions of phasor.ops call this, with all attributes in the order of the op's definition.
Output BuildOp(const Scope& scope, const std::string& op, const nb::list& operands,
               const nb::list& settings, const Name& name) {
  std::vector<Input> inputs;
  for (const nb::handle operand : operands) inputs.push_back(ToInput(operand));
  Attributes attributes;
  if (const OpDef* definition = ops::FindOp(op)) {
    size_t index = 0;
    for (const auto& [key, standard] : definition->attributes) {
      attributes.Set(key, ToAttribute(key, standard, settings[index++]));
    }
  }
  return Built(scope, name, [&](Site site) { return ops::Build(site, op, inputs, attributes); });
}

Output BuildOperator(const char* op, std::initializer_list<nb::handle> operands) {
  const Location location = CallerLocation();
  std::vector<Input> inputs;
  for (const nb::handle operand : operands) {
    if (std::string_view(op) == "Div" && nb::isinstance<Output>(operand) &&
        IsInteger(nb::cast<const Output&>(operand).dtype())) {
      throw nb::type_error("/ on integers would truncate; Cast first, or use // or ops.Div");
    }
    inputs.push_back(nb::isinstance<Output>(operand)
                         ? Input(nb::cast<const Output&>(operand), location)
                         : ToInput(operand));
  }
  Output result = ops::BuildOperator(op, inputs);
  Check(result.scope());

  return result;
}

OutputList ToOutputs(const Scope& scope, nb::handle values) {
  OutputList outputs;
  for (const nb::handle value : values) {
    const Input input = ToInput(value);
    outputs.push_back(Built(scope, {}, [&](Site site) -> Output {
      return input.output() != nullptr ? *input.output() : ops::Const(site, input).output();
    }));
  }
  return outputs;
}

// An Output, or the name of a value of `graph`.
Output ToValueOf(const Scope& graph, nb::handle value) {
  const Port port = ToPort(value);
  return port.by_name ? ValueOf(graph.Find(port.name)) : port.output;
}

// ops::Inline takes names, and an Output of another graph may share its name with a value of this.
std::string ToNameIn(const Scope& graph, nb::handle value) {
  const Output output = ToValueOf(graph, value);
  if (output.scope().graph() != graph.graph()) {
    throw nb::value_error(absl::StrCat("'", output.name(), "' is of another graph").c_str());
  }
  return output.name();
}

ops::Trip ToTrip(const Scope& body, const nb::object& trip) {
  if (!nb::hasattr(trip, "go_on")) throw nb::type_error("a body must return a phasor.Trip");
  const nb::object go_on = trip.attr("go_on");
  return {ToOutputs(body, trip.attr("carried")), ToOutputs(body, trip.attr("emitted")),
          go_on.is_none() ? Output() : ToOutputs(body, nb::make_tuple(go_on))[0]};
}

// Python gets copies, as it may keep them.
template <typename... Arguments>
nb::object Call(const nb::callable& function, const Arguments&... arguments) {
  return function(nb::cast(arguments, nb::rv_policy::copy)...);
}

void DefineOps(nb::module_& module) {
  const auto name = "name"_a = nb::none();
  module.def("build", BuildOp, "scope"_a, "op"_a, "operands"_a, "attributes"_a, name);
  module.def(
      "Const",
      [](const Scope& scope, nb::handle value, nb::handle dtype, const Name& name) {
        const Input input = ToInput(value);
        return Built(scope, name, [&](Site site) -> Output {
          return dtype.is_none() ? ops::Const(site, input)
                                 : ops::Const(site, input, ToDType(dtype));
        });
      },
      "scope"_a, "value"_a, "dtype"_a = nb::none(), nb::kw_only(), name);
  module.def(
      "If",
      [](const Scope& scope, nb::handle condition, const nb::callable& then_branch,
         const nb::callable& else_branch, const Name& name) {
        const auto branch = [](const nb::callable& function) {
          return [&function](const Scope& body) { return ToOutputs(body, Call(function, body)); };
        };
        return Built(scope, name, [&](Site site) {
          return ops::If(site, ToInput(condition), branch(then_branch), branch(else_branch))
              .outputs();
        });
      },
      "scope"_a, "condition"_a, "then_branch"_a, "else_branch"_a, nb::kw_only(), name);
  module.def(
      "Loop",
      [](const Scope& scope, nb::handle max_trips, nb::handle initial, const nb::callable& function,
         const Name& name) {
        const auto trip = [&](const Scope& body, Output count, const OutputList& carried) {
          return ToTrip(body, Call(function, body, count, carried));
        };
        const OutputList first = ToOutputs(scope.WithOpName(""), initial);
        return Built(scope, name, [&](Site site) {
          return ops::Loop(site, ToInput(max_trips), first, trip).outputs();
        });
      },
      "scope"_a, "max_trips"_a.none(), "initial"_a, "body"_a, nb::kw_only(), name);
  module.def(
      "Scan",
      [](const Scope& scope, nb::handle initial, nb::handle sequences, const nb::callable& function,
         const Name& name) {
        const auto trip = [&](const Scope& body, const OutputList& carried,
                              const OutputList& slices) {
          return ToTrip(body, Call(function, body, carried, slices));
        };
        const OutputList first = ToOutputs(scope.WithOpName(""), initial);
        const OutputList walked = ToOutputs(scope.WithOpName(""), sequences);
        return Built(scope, name,
                     [&](Site site) { return ops::Scan(site, first, walked, trip).outputs(); });
      },
      "scope"_a, "initial"_a, "sequences"_a, "body"_a, nb::kw_only(), name);
  module.def(
      "Inline",
      [](const Scope& scope, const Scope& graph, const nb::dict& values,
         const std::vector<nb::object>& wanted) {
        std::vector<ops::Binding> bindings;
        for (const auto [key, value] : values) {
          bindings.push_back({ToNameIn(graph, key), ToOutputs(scope, nb::make_tuple(value))[0]});
        }
        std::vector<std::string> fetches;
        fetches.reserve(wanted.size());
        for (const nb::object& fetch : wanted) fetches.push_back(ToNameIn(graph, fetch));
        return Built(scope, {},
                     [&](Site site) { return ops::Inline(site, graph, bindings, fetches); });
      },
      "scope"_a, "graph"_a, "bindings"_a, "fetches"_a = nb::tuple());
}

// A silent False for `x == 0` would pass for a mask.
bool IsSame(const Output& x, nb::handle other) {
  if (nb::isinstance<Output>(other)) return x == nb::cast<const Output&>(other);
  if (PyNumber_Check(other.ptr())) {  // as an array is, too
    throw nb::type_error("== tells whether two Outputs are one; ops.Equal compares elements");
  }
  return false;
}

void DefineOutput(nb::module_& module) {
  nb::class_<Output> output(module, "Output", "One result of an op, which a Session can compute.");
  output.def_prop_ro("name", &Output::name)
      .def_prop_ro("dtype", [](const Output& x) { return FromDType(x.dtype()); })
      .def_prop_ro("shape", [](const Output& x) { return FromShape(x.shape()); })
      .def_prop_ro("scope", &Output::scope)
      .def("outputs", [](const Output& x) { return x.operation().outputs(); })
      .def("__repr__",
           [](const Output& x) {
             return absl::StrCat("<phasor.Output ", absl::Utf8SafeCHexEscape(absl::StrCat(x)), ">");
           })
      .def("__eq__", IsSame, "other"_a.none())
      .def("__hash__", [](const Output& x) { return std::hash<Output>()(x); })
      .def("__bool__", [](const Output&) -> bool {
        throw nb::type_error("an Output has no value until a Session runs it; see ops.If");
      });
  // Has `array * output` call the Output's operator, and not one for each element.
  output.attr("__array_ufunc__") = nb::none();

  struct Operator {
    const char* op;
    const char* method;
    const char* reflected = nullptr;
  };
  for (const Operator& unary :
       {Operator{"Neg", "__neg__"}, {"Abs", "__abs__"}, {"Invert", "__invert__"}}) {
    output.def(unary.method, [op = unary.op](nb::handle x) { return BuildOperator(op, {x}); });
  }
  const Operator binaries[] = {{"Add", "__add__", "__radd__"},
                               {"Sub", "__sub__", "__rsub__"},
                               {"Mul", "__mul__", "__rmul__"},
                               {"Div", "__truediv__", "__rtruediv__"},
                               {"FloorDiv", "__floordiv__", "__rfloordiv__"},
                               {"Mod", "__mod__", "__rmod__"},
                               {"BitwiseAnd", "__and__", "__rand__"},
                               {"BitwiseOr", "__or__", "__ror__"},
                               {"BitwiseXor", "__xor__", "__rxor__"},
                               {"Pow", "__pow__", "__rpow__"},
                               {"MatMul", "__matmul__", "__rmatmul__"},
                               {"Less", "__lt__"},
                               {"LessEqual", "__le__"},
                               {"Greater", "__gt__"},
                               {"GreaterEqual", "__ge__"}};
  for (const Operator& binary : binaries) {
    output.def(binary.method, [op = binary.op](nb::handle x, nb::handle y) {
      return BuildOperator(op, {x, y});
    });
    if (binary.reflected == nullptr) continue;
    output.def(binary.reflected, [op = binary.op](nb::handle y, nb::handle x) {
      return BuildOperator(op, {x, y});
    });
  }
}

Scope LoadBytes(const nb::bytes& bytes) {
  const std::string_view view(bytes.c_str(), bytes.size());
  return ValueOf(WithoutGil([&] { return LoadGraphFromMemory(view); }));
}

void DefineScope(nb::module_& module) {
  nb::class_<Scope>(module, "Scope", "Where ops are built: a graph, and a prefix for names.")
      .def("__init__", [](Scope* self) { new (self) Scope(Scope::NewRootScope()); })
      .def(
          "sub_scope",
          [](const Scope& scope, const std::string& name) { return scope.NewSubScope(name); },
          "name"_a)
      .def(
          "with_control_dependencies",
          [](const Scope& scope, const OutputList& first) {
            const Scope after =
                scope.WithControlDependencies(std::vector<Operation>(first.begin(), first.end()));
            Check(scope);
            return after;
          },
          "first"_a)
      .def("__getitem__",
           [](const Scope& scope, const std::string& name) { return ValueOf(scope.Find(name)); })
      .def("__contains__",
           [](const Scope& scope, const std::string& name) { return scope.Find(name).ok(); })
      .def_prop_ro("inputs", &Scope::inputs)
      .def_prop_ro("outputs", &Scope::outputs)
      .def("__getstate__",
           [](const Scope& scope) {
             const std::string bytes =
                 ValueOf(WithoutGil([&] { return SaveGraphToMemory(scope); }));
             return nb::make_tuple(nb::bytes(bytes.data(), bytes.size()));
           })
      .def("__setstate__", [](Scope* self, const nb::tuple& state) {
        new (self) Scope(LoadBytes(nb::cast<nb::bytes>(state[0])));
      });

  module.def("loads", LoadBytes, "data"_a);
  module.def(
      "load",
      [](nb::handle path) {
        const std::string file = ToPath(path);
        return ValueOf(WithoutGil([&] { return LoadGraph(file); }));
      },
      "path"_a);
  module.def(
      "save",
      [](const Scope& scope, nb::handle path, const std::vector<nb::object>& wanted) {
        const std::string file = ToPath(path);
        OutputList outputs;
        for (const nb::object& value : wanted) outputs.push_back(ToValueOf(scope, value));
        Check(WithoutGil([&] { return SaveGraph(scope, file, outputs); }));
      },
      "scope"_a, "path"_a, "outputs"_a = nb::tuple());
}

}  // namespace

void DefineGraph(nb::module_& module) {
  DefineOutput(module);
  DefineScope(module);
  DefineOps(module);
}

}  // namespace phasor::python
