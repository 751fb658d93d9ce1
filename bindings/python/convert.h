// Between Python's values and errors, and Phasor's. Everything here needs the GIL, and reports a
// failure by throwing what nanobind turns into a Python exception.

#ifndef PHASOR_BINDINGS_PYTHON_CONVERT_H_
#define PHASOR_BINDINGS_PYTHON_CONVERT_H_

#include <optional>
#include <string>
#include <utility>

#include "nanobind/nanobind.h"
#include "phasor/phasor.h"

namespace phasor::python {

namespace nb = nanobind;

// Imports NumPy, and defines the exception class `Error`.
void InitializeConversions(nb::module_& module);

// Raises phasor.Error unless the status is OK.
void Check(const absl::Status& status);
// Raises the scope's error, and clears it: unlike C++ programs, Python's go on after one.
void Check(const Scope& scope);

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// The line of Python, outside this package, that is being run.
Location CallerLocation();

// A tensor that is valid while `array` is held.
struct Borrowed {
  nb::object array;
  Tensor tensor;
};

// Takes a NumPy array, an object with __dlpack__ or whatever else NumPy does. It is copied only if
// it is not dense, row-major, aligned and in this machine's byte order, or has bools above 1.
Borrowed Borrow(nb::handle value);
// Likewise, but a number or a list takes `dtype`, or its complex form, if that holds it.
Borrowed BorrowAs(nb::handle value, DType dtype);
// A NumPy array of the value, with its own strides and no copy where it is an array already.
nb::object AsArray(nb::handle value);
// The array shares the tensor's storage.
nb::object ToArray(Tensor tensor);

// Numbers, lists and tuples, which have no type of their own to keep.
bool IsLiteral(nb::handle value);
// None is an operand that is left out. An array is copied.
Input ToInput(nb::handle value);
// An Output or a name.
Port ToPort(nb::handle value);

DType ToDType(nb::handle value);
nb::object FromDType(DType dtype);
// None stands for an unknown rank or size, and so does -1 for a size.
TensorShape ToShape(nb::handle value);
nb::object FromShape(const TensorShape& shape);
std::string ToPath(nb::handle value);

}  // namespace phasor::python

#endif  // PHASOR_BINDINGS_PYTHON_CONVERT_H_
