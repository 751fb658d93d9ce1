#ifndef PHASOR_RUNTIME_EPILOGUE_BUILDER_H_
#define PHASOR_RUNTIME_EPILOGUE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "phasor/graph/primitive.h"

namespace phasor {

// Gathers the maps that follow a product, for as long as they have the form
// clamp((sum + bias - mean) * scale + shift), in which any part may be missing.
class EpilogueBuilder {
 public:
  explicit EpilogueBuilder(ValueId product) : product_(product) {}

  // `map` has the product's value so far as its operand `place`.
  bool Absorb(Program& program, const Primitive& map, size_t place);

 private:
  struct Parts {
    enum Step : uint8_t { kNone, kBiased, kScaled, kShifted, kRaised, kLowered };

    bool Apply(Opcode opcode, const std::vector<std::vector<double>>& others, int64_t columns);
    bool Add(const std::vector<double>& values, double sign, int64_t columns);
    bool Multiply(const std::vector<double>& values, int64_t columns);
    bool Bound(const std::vector<double>& values, Step which);

    Step step = kNone;
    std::vector<double> scale;
    std::vector<double> bias;
    std::vector<double> bounds;
  };

  ValueId product_;
  Parts parts_;
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_EPILOGUE_BUILDER_H_
