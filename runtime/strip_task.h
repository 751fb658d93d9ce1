#ifndef PHASOR_RUNTIME_STRIP_TASK_H_
#define PHASOR_RUNTIME_STRIP_TASK_H_

#include <memory>

#include "absl/status/statusor.h"
#include "phasor/runtime/task.h"

namespace phasor {

// Binds a map stage. There is no JIT: the task takes each short strip of a tile through a list of
// kernels that were looked up beforehand, with the values between them in the L1 cache.
absl::StatusOr<std::unique_ptr<Task>> BindStrips(const Binding& binding);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STRIP_TASK_H_
