#ifndef PHASOR_RUNTIME_EPILOGUE_H_
#define PHASOR_RUNTIME_EPILOGUE_H_

#include <memory>
#include <optional>

#include "phasor/graph/tensor.h"
#include "phasor/kernels/dot_block.h"

namespace phasor {

// The elementwise steps that a Dot or a Conv takes before it stores a sum, in this order.
struct Epilogue {
  // Their first elements are one for each index of the result's last axis.
  std::optional<Tensor> scale;
  std::optional<Tensor> bias;
  std::optional<Tensor> bounds;  // the lowest and the highest result
};

// Points into `epilogue`, which may be null.
inline kernels::DotFinish FinishOf(const std::shared_ptr<const Epilogue>& epilogue) {
  if (epilogue == nullptr) return {};
  const auto data = [](const std::optional<Tensor>& part) { return part ? part->data() : nullptr; };
  return {data(epilogue->bias), data(epilogue->bounds), data(epilogue->scale)};
}

}  // namespace phasor

#endif  // PHASOR_RUNTIME_EPILOGUE_H_
