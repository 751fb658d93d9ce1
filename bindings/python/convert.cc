#include "phasor/bindings/python/convert.h"

#include <cstdint>
#include <set>
#include <string_view>

#include "nanobind/stl/string.h"
#include "phasor/graph/graph.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include "numpy/arrayobject.h"

namespace phasor::python {
namespace {

PyObject* error_class = nullptr;

// In the order of DType.
constexpr int kNumPyTypes[kNumDTypes] = {NPY_BOOL,    NPY_INT8,      NPY_INT16,     NPY_INT32,
                                         NPY_INT64,   NPY_UINT8,     NPY_UINT16,    NPY_UINT32,
                                         NPY_UINT64,  NPY_FLOAT16,   NPY_NOTYPE,    NPY_FLOAT32,
                                         NPY_FLOAT64, NPY_COMPLEX64, NPY_COMPLEX128};

// Takes what a function of Python's C API returned.
nb::object Own(void* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

[[noreturn]] void RaiseTypeError(const char* format, nb::handle culprit) {
  PyErr_Format(PyExc_TypeError, format, culprit.ptr());
  throw nb::python_error();
}

DType DTypeOfDescription(PyArray_Descr* description) {
  int number = description->type_num;
  // To NumPy, `long long` is another type than `long`, though both have 64 bits.
  if (number == NPY_LONGLONG) number = NPY_INT64;
  if (number == NPY_ULONGLONG) number = NPY_UINT64;
  for (int i = 0; i < kNumDTypes; ++i) {
    if (kNumPyTypes[i] == number) return static_cast<DType>(i);
  }
  if (number == NPY_OBJECT) {
    throw nb::type_error(
        "a value must hold only numbers of up to 64 bits, not None, Outputs or other objects; "
        "ops.Const makes an Output of an array, and ops.Stack makes one of several");
  }
  RaiseTypeError("Phasor takes no array of type %S", reinterpret_cast<PyObject*>(description));
}

}  // namespace

void InitializeConversions(nb::module_& module) {
  if (_import_array() < 0) throw nb::python_error();
  error_class = PyErr_NewExceptionWithDoc(
      "phasor.Error", "Why something could not be built, read, written or run.", nullptr, nullptr);
  if (error_class == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(error_class);
}

void Check(const absl::Status& status) {
  if (status.ok()) return;
  const std::string message(status.message());
  const nb::object error = nb::handle(error_class)(
      Own(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace")));
  error.attr("code") = absl::StatusCodeToString(status.code());
  PyErr_SetObject(error_class, error.ptr());
  throw nb::python_error();
}

void Check(const Scope& scope) { Check(scope.graph()->TakeStatus()); }

Location CallerLocation() {
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  if (frame.is_valid() &&
      frame.attr("f_globals").attr("get")("__name__").equal(nb::str("phasor.ops"))) {
    frame = frame.attr("f_back");
  }
  if (!frame.is_valid() || frame.is_none()) return Location::Here();
  // Nodes keep only a pointer to the file's name.
  static auto* const kFiles = new std::set<std::string>();
  const std::string& file = *kFiles->insert(ToPath(frame.attr("f_code").attr("co_filename"))).first;
  return {file.c_str(), PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()))};
}

nb::object AsArray(nb::handle value) {
  if (PyArray_CheckExact(value.ptr())) return nb::borrow(value);
  if (nb::hasattr(value, "_mask")) {
    RaiseTypeError("a %R would lose its mask; pass its .filled(...)", value.type());
  }
  if (!PyArray_Check(value.ptr()) && nb::hasattr(value, "__dlpack__")) {
    return nb::module_::import_("numpy").attr("from_dlpack")(value);
  }
  return Own(PyArray_FROM_O(value.ptr()));
}

Borrowed Borrow(nb::handle value) {
  nb::object held = AsArray(value);
  auto* array = reinterpret_cast<PyArrayObject*>(held.ptr());
  const DType dtype = DTypeOfDescription(PyArray_DESCR(array));
  if (!PyArray_ISCARRAY_RO(array)) {
    held = Own(PyArray_FROM_OTF(held.ptr(), PyArray_TYPE(array), NPY_ARRAY_IN_ARRAY));
    array = reinterpret_cast<PyArrayObject*>(held.ptr());
  }
  Tensor tensor = Tensor::Wrap(
      dtype, DimSpan(PyArray_DIMS(array), PyArray_NDIM(array)), PyArray_DATA(array),
      PyArray_ISWRITEABLE(array) ? Tensor::Storage::kMutable : Tensor::Storage::kReadOnly);
  Check(tensor.status());
  return {std::move(held), std::move(tensor)};
}

Borrowed BorrowAs(nb::handle value, DType dtype) {
  if (!IsLiteral(value)) return Borrow(value);
  const Input input = ToInput(value);
  const Literal& literal = *input.literal();
  return {{}, ValueOf(literal.ToTensor(IsComplex(literal.dtype()) ? ComplexType(dtype) : dtype))};
}

nb::object ToArray(Tensor tensor) {
  Check(tensor.status());
  const int type = kNumPyTypes[static_cast<int>(tensor.dtype())];
  if (type == NPY_NOTYPE) throw nb::type_error("NumPy has no bfloat16; Cast the result");
  nb::object array =
      Own(PyArray_New(&PyArray_Type, tensor.rank(), tensor.dims().data(), type, nullptr,
                      const_cast<std::byte*>(tensor.data()), 0,
                      tensor.is_mutable() ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO, nullptr));
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr())) {
    throw nb::python_error();
  }
  return array;
}

bool IsLiteral(nb::handle value) {
  PyObject* object = value.ptr();
  return !PyArray_CheckExact(object) &&
         (PyList_Check(object) || PyTuple_Check(object) || PyArray_IsAnyScalar(object));
}

Input ToInput(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  if (nb::isinstance<Output>(value)) return nb::cast<const Output&>(value);
  const Borrowed borrowed = Borrow(value);
  const Tensor& tensor = borrowed.tensor;
  if (!IsLiteral(value)) return tensor.Snapshot();
  if (tensor.dims() == Dims{0}) return Literal();  // NumPy takes [] for floats
  return Literal(tensor.dtype(), tensor.dims(), tensor.data());
}

Port ToPort(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) {
    Py_ssize_t size = 0;
    const char* name = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
    if (name == nullptr) throw nb::python_error();
    return std::string_view(name, size);
  }
  if (nb::isinstance<Output>(value)) return nb::cast<const Output&>(value);
  RaiseTypeError("a value of a graph is named by an Output or a str, not by a %R", value.type());
}

DType ToDType(nb::handle value) {
  if (value.is_none()) throw nb::type_error("a dtype cannot be None");
  if (nb::isinstance<nb::str>(value)) {
    if (const auto dtype = DTypeFromName(nb::cast<std::string>(value))) return *dtype;
  }
  PyArray_Descr* description = nullptr;
  PyArray_DescrConverter(value.ptr(), &description);
  const nb::object held = Own(description);
  return DTypeOfDescription(description);
}

nb::object FromDType(DType dtype) {
  const int type = kNumPyTypes[static_cast<int>(dtype)];
  if (type == NPY_NOTYPE) return nb::cast(std::string(DTypeName(dtype)));
  return Own(PyArray_DescrFromType(type));
}

TensorShape ToShape(nb::handle value) {
  if (value.is_none()) return TensorShape::Unknown();
  Dims dims;
  for (const nb::handle size : value) {
    dims.push_back(size.is_none() ? kUnknownSize
                                  : PyNumber_AsSsize_t(size.ptr(), PyExc_OverflowError));
    if (PyErr_Occurred()) throw nb::python_error();
  }
  return dims;
}

nb::object FromShape(const TensorShape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list sizes;
  for (const int64_t size : shape.dims()) {
    sizes.append(size == kUnknownSize ? nb::none() : nb::cast(size));
  }
  return nb::tuple(sizes);
}

std::string ToPath(nb::handle value) {
  PyObject* encoded = nullptr;
  if (!PyUnicode_FSConverter(value.ptr(), &encoded)) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

}  // namespace phasor::python
