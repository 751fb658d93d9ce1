#ifndef PHASOR_RUNTIME_BIND_STRIPS_H_
#define PHASOR_RUNTIME_BIND_STRIPS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "phasor/runtime/task.h"

namespace phasor {

// Binds a map stage: to one copy kernel if it only moves elements, and else to a StripTask.
absl::StatusOr<std::unique_ptr<Task>> BindStrips(const Binding& binding);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_BIND_STRIPS_H_
