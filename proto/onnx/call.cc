#include "phasor/proto/onnx/call.h"

#include <algorithm>
#include <utility>

#include "phasor/ops/core_ops.h"
#include "phasor/ops/op_table.h"
#include "phasor/proto/onnx/model.pb.h"
#include "phasor/proto/onnx/tensors.h"
#include "phasor/proto/reading.h"

namespace phasor::onnx {
namespace {

using proto::Quoted;

// ONNX's codes for the types of attributes.
enum AttributeType : uint8_t {
  kFloat = 1,
  kInt,
  kString,
  kTensor,
  kGraph,
  kFloats,
  kInts,
  kStrings
};

}  // namespace

Call::Call(Context& context, const wire::Node& node, const Scope& scope, OutputList inputs,
           std::vector<Setting> settings)
    : context_(context),
      node_(node),
      scope_(scope),
      steps_(proto::StepsScope(scope, node.output(0))),
      inputs_(std::move(inputs)),
      input_was_read_(inputs_.size()),
      settings_(std::move(settings)) {}

Output Call::in(int input) {
  if (!has(input)) return Refuse("input ", input, " is missing");
  input_was_read_[input] = true;
  return inputs_[input];
}

Input Call::optional(int input) { return has(input) ? Input(in(input)) : Input(std::nullopt); }

OutputList Call::inputs(int first) {
  OutputList list;
  for (int i = first; i < num_inputs(); ++i) list.push_back(in(i));
  return list;
}

int Call::num_outputs() const { return node_.output_size(); }

bool Call::wants(int output) const {
  return output < num_outputs() && !node_.output(output).empty();
}

bool Call::has(std::string_view name) const {
  return std::any_of(settings_.begin(), settings_.end(),
                     [&](const Setting& setting) { return setting.name == name; });
}

const wire::Attribute* Call::Find(std::string_view name, int type, std::string_view description) {
  for (Setting& setting : settings_) {
    if (setting.name != name) continue;
    setting.was_read = true;
    if (setting.value->type() == type) return setting.value;
    Refuse("the attribute '", name, "' must be ", description);
    break;
  }
  return nullptr;
}

int64_t Call::Int(std::string_view name, std::optional<int64_t> standard) {
  if (const auto* found = Find(name, kInt, "an integer")) return found->i();
  if (!standard && !has(name)) Refuse("the attribute '", name, "' is missing");
  return standard.value_or(1);
}

double Call::Float(std::string_view name, double standard) {
  const auto* found = Find(name, kFloat, "a number");
  return found != nullptr ? found->f() : static_cast<float>(standard);
}

std::string Call::String(std::string_view name, std::string_view standard) {
  const auto* found = Find(name, kString, "a string");
  return found != nullptr ? found->s() : std::string(standard);
}

std::string Call::Choice(std::string_view name, Choices choices) {
  const std::string given = String(name, choices[0].first);
  for (const auto& [theirs, ours] : choices) {
    if (given == theirs) return std::string(ours);
  }
  Refuse(name, " ", Quoted(given), " is not supported");
  return std::string(choices[0].second);
}

DType Call::Type(std::string_view name, std::optional<DType> standard) {
  const int64_t code = standard ? Int(name, 0) : Int(name);
  if (code == 0 && standard) return *standard;
  const absl::StatusOr<DType> dtype = ReadDType(code);
  if (!dtype.ok()) Refuse(dtype.status().message());
  return dtype.value_or(DType::kFloat32);
}

Tensor Call::TensorValue(std::string_view name) {
  const auto* found = Find(name, kTensor, "a tensor");
  if (found == nullptr) return {};
  const absl::StatusOr<Tensor> tensor = context_.ReadTensor(found->t());
  if (!tensor.ok()) Refuse(tensor.status().message());
  return tensor.value_or(Tensor());
}

IntList Call::Ints(std::string_view name) {
  const auto* found = Find(name, kInts, "a list of integers");
  if (found == nullptr) return {};
  return {found->ints().begin(), found->ints().end()};
}

std::vector<double> Call::Floats(std::string_view name) {
  const auto* found = Find(name, kFloats, "a list of numbers");
  if (found == nullptr) return {};
  return {found->floats().begin(), found->floats().end()};
}

std::vector<std::string> Call::Strings(std::string_view name) {
  const auto* found = Find(name, kStrings, "a list of strings");
  if (found == nullptr) return {};
  return {found->strings().begin(), found->strings().end()};
}

OutputList Call::Body(std::string_view name, const Scope& body, const OutputList& inputs) {
  const auto* found = Find(name, kGraph, "a graph");
  if (!has(name)) Refuse("the attribute '", name, "' is missing");
  return body.ok() ? context_.ImportBody(found->g(), body, inputs) : OutputList();
}

void Call::Accept(std::string_view name) {
  for (Setting& setting : settings_) setting.was_read |= setting.name == name;
}

Output Call::Op(std::string_view op, absl::Span<const Input> inputs, const Attributes& attributes) {
  return ops::Build(site(), op, inputs, attributes);
}

Results Call::Last(std::string_view op, absl::Span<const Input> inputs,
                   const Attributes& attributes) {
  const OpDef* definition = ops::FindOp(op);
  // A node that may yet be refused must leave the name to the Opaque node that would replace it.
  bool is_named = definition != nullptr && num_outputs() == 1 && Problems().empty();
  // A literal would become a Const among the model's own names, so it is made a step first.
  InputList operands(std::vector<Input>(inputs.begin(), inputs.end()));
  for (size_t i = 0; is_named && i < operands.size(); ++i) {
    if (operands[i].output() != nullptr || operands[i].is_omitted()) continue;
    const std::vector<OperandSpec> specs = ParseOperands(*definition);
    is_named = i < specs.size() && !specs[i].shares_type;  // or else the op must choose its type
    if (is_named) operands[i] = ops::Const(site(), operands[i]);
  }
  const Site where = is_named ? Site(scope_, Location()) : site();
  return ops::Build(where, op, operands, attributes).operation().outputs();
}

Output Call::AddProblem(std::string problem) {
  scope_.UpdateStatus(absl::UnimplementedError(problem));
  if (problems_.empty() || problems_.back() != problem) problems_.push_back(std::move(problem));
  return {scope_, {}};
}

std::vector<std::string> Call::Problems() const {
  std::vector<std::string> problems = problems_;
  for (const Setting& setting : settings_) {
    if (setting.was_read) continue;
    problems.push_back(absl::StrCat("the attribute ", Quoted(setting.name), " is not supported"));
  }
  for (int i = 0; problems_.empty() && i < num_inputs(); ++i) {
    if (has(i) && !input_was_read_[i])
      problems.push_back(absl::StrCat("input ", i, " is not supported"));
  }
  return problems;
}

}  // namespace phasor::onnx
