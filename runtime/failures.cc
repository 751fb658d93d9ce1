#include "phasor/runtime/failures.h"

#include <exception>

#include "absl/strings/str_cat.h"

namespace phasor {

absl::Status FailureAt(const Node* origin, std::string_view message, absl::StatusCode code) {
  if (origin == nullptr) return {code, message};
  return {code, absl::StrCat(DescribeNode(*origin), ": ", message)};
}

absl::Status IndexOutOfRange(const Node* origin, int64_t index, int64_t size) {
  return FailureAt(origin, absl::StrCat("index ", index, " is out of range for a size of ", size),
                   absl::StatusCode::kOutOfRange);
}

absl::Status RunCustomKernel(const Node* origin, const CustomKernel& kernel,
                             absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs) {
  try {
    const absl::Status status = kernel.run(inputs, outputs);
    return status.ok() ? status : FailureAt(origin, status.message(), status.code());
  } catch (const std::exception& error) {
    return FailureAt(origin, absl::StrCat("its kernel threw: ", error.what()),
                     absl::StatusCode::kUnknown);
  } catch (...) {
    return FailureAt(origin, "its kernel threw an exception", absl::StatusCode::kUnknown);
  }
}

}  // namespace phasor
