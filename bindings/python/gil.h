// Lets other Python threads run while Phasor works.
//
//   absl::StatusOr<Scope> scope = WithoutGil([&] { return LoadGraph(path); });

#ifndef PHASOR_BINDINGS_PYTHON_GIL_H_
#define PHASOR_BINDINGS_PYTHON_GIL_H_

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace phasor::python {

// Unlike nanobind's gil_scoped_release, it survives the end of the interpreter.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (const abi::__forced_unwind&) {
      // Once Python is exiting, it ends a daemon thread that asks for the GIL by unwinding it,
      // which would abort the process here. So the thread waits for the exit instead.
      while (true) pause();
    }
  }

 private:
  PyThreadState* const thread_ = PyEval_SaveThread();
};

template <typename Work>
auto WithoutGil(const Work& work) {
  const ReleasedGil released;
  return work();
}

}  // namespace phasor::python

#endif  // PHASOR_BINDINGS_PYTHON_GIL_H_
