// The table of translations, by family, and the steps that several of them share.

#ifndef PHASOR_PROTO_ONNX_RULES_H_
#define PHASOR_PROTO_ONNX_RULES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "phasor/proto/onnx/call.h"

namespace phasor::onnx {

struct Rule {
  // An op that is one of Phasor's, with the same operands and no attributes.
  Rule(std::string_view op, std::string_view same_as) : op(op), same_as(same_as) {}
  Rule(const char* op) : Rule(op, op) {}
  Rule(std::string_view op, Results (*translate)(Call& n)) : op(op), translate(translate) {}

  std::string_view op;
  std::string_view same_as;
  Results (*translate)(Call& n) = nullptr;
};

using Rules = std::vector<Rule>;

Rules ControlRules();
Rules IndexRules();
Rules ImageRules();
Rules MathRules();
Rules QuantizeRules();
Rules ReductionRules();
Rules SequenceRules();
Rules ShapeRules();
Rules SignalRules();
Rules WindowRules();

inline constexpr Rules (*kFamilies[])() = {ControlRules,  ImageRules,     IndexRules,    MathRules,
                                           QuantizeRules, ReductionRules, SequenceRules, ShapeRules,
                                           SignalRules,   WindowRules};

// Builds ops by name in the body of a loop, as Call::Op does outside it.
struct BodyOps {
  Output operator()(std::string_view op, absl::Span<const Input> inputs,
                    const Attributes& attributes = {}) const;

  const Scope& body;
};

// `x` itself if it is of that type.
Output CastTo(Call& n, const Output& x, DType dtype);
// Half types as float32, for a translation of several steps.
Output Widen(Call& n, const Output& x);
// The type to compute in, given an attribute that asks for a precision. Phasor's ops compute in
// float32 at the least, so only a request for float64 changes `dtype`.
DType WorkingType(Call& n, std::string_view attribute, DType dtype);
Output Scalar(Call& n, double value, DType dtype);
Output ReshapeTo(Call& n, const Input& x, const Input& shape);
// A matrix with the axes before `axis` in its rows, and the others in its columns.
Output Flatten(Call& n, const Output& x, int64_t axis);
// A list, or a scalar, with as many axes as `like` and running along `axis`.
Output Along(Call& n, const Output& list, const Output& like, int64_t axis);

// These are all int64.
Output ShapeOf(Call& n, const Output& x);
Output RankOf(Call& n, const Output& x);
Output SizeOn(Call& n, const Output& x, int64_t axis);  // a scalar
// Python's `x.shape[begin:end]`.
Output SizesOn(Call& n, const Output& x, int64_t begin, int64_t end = INT64_MAX);
// The axes of `x` from `first` on.
Output AxesFrom(Call& n, const Output& x, int64_t first);
// 0, 1, ... `count` - 1, for a scalar `count`.
Output Count(Call& n, const Input& count);
// Every position in a tensor of these sizes, in row-major order, as [count, rank].
Output Positions(Call& n, const Output& sizes);
// One list of all these scalars and lists.
Output Join(Call& n, absl::Span<const Input> parts);

// The attributes of Phasor's Conv for those of the node.
Attributes ConvAttributes(Call& n);

// An operand that older opsets pass as an attribute. Left out if it is neither.
Input OperandOrInts(Call& n, int input, std::string_view attribute, int64_t input_since);

}  // namespace phasor::onnx

#endif  // PHASOR_PROTO_ONNX_RULES_H_
