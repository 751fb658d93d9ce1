#include "phasor/bindings/python/module.h"

#include "phasor/bindings/python/convert.h"

NB_MODULE(_core, module) {
  // A host may well end with objects still alive, as when a daemon thread holds one.
  nanobind::set_leak_warnings(false);
  phasor::python::InitializeConversions(module);
  phasor::python::DefineGraph(module);
  phasor::python::DefineSession(module);
  phasor::python::DefineTransforms(module.def_submodule("transforms"));
}
