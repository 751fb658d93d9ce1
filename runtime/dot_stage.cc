// A placeholder: replace this whole file. Until then such programs use the reference evaluator.
#include "phasor/runtime/task.h"

namespace phasor {

const StageKind kDotStage = {.describe = UntiledStage,
                             .bind = [](const Binding&) -> absl::StatusOr<std::unique_ptr<Task>> {
                               return absl::UnimplementedError("PENDING");
                             }};

}  // namespace phasor
