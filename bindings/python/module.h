// The parts of the extension module phasor._core. phasor/_core.pyi declares what they define.

#ifndef PHASOR_BINDINGS_PYTHON_MODULE_H_
#define PHASOR_BINDINGS_PYTHON_MODULE_H_

#include "nanobind/nanobind.h"

namespace phasor::python {

void DefineGraph(nanobind::module_& module);
void DefineSession(nanobind::module_& module);
void DefineTransforms(nanobind::module_ module);

}  // namespace phasor::python

#endif  // PHASOR_BINDINGS_PYTHON_MODULE_H_
