#include "phasor/runtime/failures.h"

#include <exception>
#include <vector>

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
                             absl::Span<const Tensor> inputs, absl::Span<const Tensor> outputs) {
  try {
    std::vector<Tensor> given(outputs.begin(), outputs.end());
    const absl::Status status = kernel.run(inputs, absl::MakeSpan(given));
    if (!status.ok()) return FailureAt(origin, status.message(), status.code());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (given[i].data() == outputs[i].data() || outputs[i].num_elements() == 0) continue;
      return FailureAt(origin, absl::StrCat("its kernel must fill output ", i, ", not replace it"));
    }
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return FailureAt(origin, absl::StrCat("its kernel threw: ", error.what()),
                     absl::StatusCode::kUnknown);
  } catch (...) {
    return FailureAt(origin, "its kernel threw an exception", absl::StatusCode::kUnknown);
  }
}

}  // namespace phasor
