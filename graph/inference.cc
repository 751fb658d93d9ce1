#include "phasor/graph/inference.h"

namespace phasor {

const TensorType& Inference::type(int operand) const {
  static const auto* const kUnknown = new TensorType();
  return has(operand) ? node_.inputs[operand].type() : *kUnknown;
}

std::optional<Dims> Inference::Ints(int operand) const {
  if (!has(operand)) return Dims();
  const Tensor* literal = node_.inputs[operand].node->literal.get();
  if (literal == nullptr || !IsInteger(literal->dtype())) return std::nullopt;
  return IntsOf(*literal);
}

Dims IntsOf(const Tensor& tensor) {
  Dims values(tensor.num_elements());
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    WriteElement(DType::kInt64, tensor.at(i), &values[i]);
  }
  return values;
}

}  // namespace phasor
