#include "phasor/proto/tensorflow/call.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/assembly_ops.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/op_table.h"
#include "phasor/ops/shape_ops.h"
#include "phasor/proto/reading.h"
#include "phasor/proto/tensorflow/wiring.h"

namespace phasor::proto::tensorflow {
namespace {

// The attribute, if the node has it. One of another kind is an error.
const AttrValue* Find(const Call& call, std::string_view name, AttrValue::ValueCase kind) {
  const AttrValue* value = FindAttr(call.node, name);
  if (value == nullptr || value->value_case() == kind) return value;
  call.Refuse(absl::StrCat("the attribute ", Quoted(name), " is of the wrong kind"));
  return nullptr;
}

// The attribute as the kind that `like` is.
phasor::AttrValue Convert(const Call& call, std::string_view name, const phasor::AttrValue& like) {
  if (std::holds_alternative<bool>(like)) return call.Bool(name);
  if (std::holds_alternative<int64_t>(like)) return call.Int(name);
  if (std::holds_alternative<double>(like)) return call.Float(name);
  if (std::holds_alternative<DType>(like)) return call.Type(name);
  if (std::holds_alternative<std::vector<int64_t>>(like)) return call.Ints(name);
  std::string text = call.String(name);
  // Phasor's two formats stand for any number of spatial axes.
  if (text == "NDHWC" || text == "CHANNELS_LAST") text = "NHWC";
  if (text == "NCDHW" || text == "CHANNELS_FIRST") text = "NCHW";
  return text;
}

Dims DimsOf(const ShapeProto& shape) {
  Dims dims;
  for (const ShapeProto::Dim& dim : shape.dim()) dims.push_back(dim.size());
  return dims;
}

std::string ListedBytes(const TensorProto& tensor, DType dtype) {
  const size_t size = SizeOf(RealType(dtype));
  switch (dtype) {
    case DType::kBool:
      return LowBytes(tensor.bool_val(), size);
    case DType::kInt64:
      return LowBytes(tensor.int64_val(), size);
    case DType::kUInt32:
      return LowBytes(tensor.uint32_val(), size);
    case DType::kUInt64:
      return LowBytes(tensor.uint64_val(), size);
    case DType::kFloat32:
      return LowBytes(tensor.float_val(), size);
    case DType::kFloat64:
      return LowBytes(tensor.double_val(), size);
    case DType::kComplex64:
      return LowBytes(tensor.scomplex_val(), size);
    case DType::kComplex128:
      return LowBytes(tensor.dcomplex_val(), size);
    default:
      return LowBytes(IsHalf(dtype) ? tensor.half_val() : tensor.int_val(), size);
  }
}

bool ListsAnyNumber(const TensorProto& tensor) {
  for (int dtype = 0; dtype < kNumDTypes; ++dtype) {
    if (!ListedBytes(tensor, static_cast<DType>(dtype)).empty()) return true;
  }
  return false;
}

absl::StatusOr<Output> BuildConst(const Call& call, const TensorProto& proto) {
  const std::optional<DType> dtype = DTypeFor(proto.dtype());
  if (!dtype) return Invalid("it has no tensor of its type");
  const Dims dims = DimsOf(proto.tensor_shape());
  PHASOR_RETURN_IF_ERROR(CheckDims(dims));
  if (!proto.tensor_content().empty()) {
    PHASOR_ASSIGN_OR_RETURN(const Tensor tensor,
                            call.module.tensors().TensorOf(*dtype, dims, proto.tensor_content()));
    return ops::Const(call.named, tensor);
  }
  const size_t size = SizeOf(*dtype);
  const int64_t count = NumElements(dims);
  std::string bytes = ListedBytes(proto, *dtype);
  if (bytes.empty() && ListsAnyNumber(proto)) {
    return Invalid("its elements are in the list of another type than ", *dtype);
  }
  if (bytes.empty() && count > 0) bytes.resize(size);
  const auto listed = static_cast<int64_t>(bytes.size() / size);
  // A long tail of repeats stays a view, so that a small file cannot claim much memory.
  constexpr int64_t kLongestStoredTail = 64;
  if (count - listed > kLongestStoredTail) {
    PHASOR_ASSIGN_OR_RETURN(const Tensor head, TensorOfBytes(*dtype, {listed}, bytes));
    const ops::Pad all(call.scope, head, {{int64_t{0}, count - listed}}, ops::Pad::Mode("edge"));
    return ops::Reshape(call.scope, all, dims);
  }
  for (int64_t i = listed; i < count && listed > 0; ++i) bytes += bytes.substr(bytes.size() - size);
  PHASOR_ASSIGN_OR_RETURN(const Tensor tensor, TensorOfBytes(*dtype, dims, bytes));
  return ops::Const(call.named, tensor);
}

}  // namespace

const Value& Call::value(size_t index) const {
  static const auto* const kMissing = new Value();
  if (index < inputs.size()) return inputs[index];
  Refuse("it has too few inputs");
  return *kMissing;
}

OutputList Call::tensors(size_t first, size_t dropped) const {
  OutputList all;
  for (size_t i = first; i + dropped < inputs.size(); ++i) all.push_back((*this)[i]);
  return all;
}

int64_t Call::Int(std::string_view name, int64_t omitted) const {
  const AttrValue* value = Find(*this, name, AttrValue::kI);
  return value == nullptr ? omitted : value->i();
}

double Call::Float(std::string_view name, double omitted) const {
  const AttrValue* value = Find(*this, name, AttrValue::kF);
  return value == nullptr ? omitted : value->f();
}

bool Call::Bool(std::string_view name, bool omitted) const {
  const AttrValue* value = Find(*this, name, AttrValue::kB);
  return value == nullptr ? omitted : value->b();
}

std::string Call::String(std::string_view name, std::string_view omitted) const {
  const AttrValue* value = Find(*this, name, AttrValue::kS);
  return std::string(value == nullptr ? omitted : value->s());
}

std::vector<int64_t> Call::Ints(std::string_view name) const {
  const AttrValue* value = Find(*this, name, AttrValue::kList);
  if (value == nullptr) return {};
  return {value->list().i().begin(), value->list().i().end()};
}

DType Call::Type(std::string_view name, DType omitted) const {
  const AttrValue* value = Find(*this, name, AttrValue::kType);
  if (value == nullptr) return omitted;
  const std::optional<DType> dtype = DTypeFor(value->type());
  if (!dtype) Refuse(absl::StrCat("the type ", DataType_Name(value->type()), " is not supported"));
  return dtype.value_or(omitted);
}

TensorShape Call::Shape(std::string_view name) const {
  const AttrValue* value = Find(*this, name, AttrValue::kShape);
  if (value == nullptr || value->shape().unknown_rank()) return TensorShape::Unknown();
  return DimsOf(value->shape());
}

Values Call::Invoke(std::string_view name, const Scope& where, const Values& arguments) const {
  const AttrValue* value = Find(*this, name, AttrValue::kFunc);
  return module.CallFunction(value == nullptr ? "" : value->func().name(), where, arguments);
}

Values Call::Build(absl::Span<const Output> operands, const Attributes& more) const {
  const std::string_view name = translation.op.empty() ? node.op() : translation.op;
  const OpDef* op = ops::FindOp(name);
  Attributes attributes = more;
  for (const std::string_view entry : absl::StrSplit(translation.attributes, ' ')) {
    const std::string_view theirs = entry.substr(0, entry.find('='));
    const std::string_view ours = entry.substr(entry.find('=') + 1);
    const phasor::AttrValue* like = op == nullptr ? nullptr : op->attributes.Find(ours);
    if (like == nullptr || FindAttr(node, theirs) == nullptr) continue;
    attributes.Set(ours, Convert(*this, theirs, *like));
  }
  std::vector<Input> given;
  for (const Output& operand : operands) {
    given.push_back(operand.ok() ? Input(operand) : Input(std::nullopt));
  }
  return ops::Build({named, {}}, name, given, attributes).operation().outputs();
}

Output Refuse(const Scope& scope, std::string_view reason) {
  scope.UpdateStatus(absl::UnimplementedError(reason));
  return {};
}

std::optional<DType> DTypeFor(int type) {
  constexpr std::pair<DataType, DType> kTypes[] = {
      {DT_FLOAT, DType::kFloat32},       {DT_DOUBLE, DType::kFloat64},
      {DT_HALF, DType::kFloat16},        {DT_BFLOAT16, DType::kBFloat16},
      {DT_COMPLEX64, DType::kComplex64}, {DT_COMPLEX128, DType::kComplex128},
      {DT_INT8, DType::kInt8},           {DT_INT16, DType::kInt16},
      {DT_INT32, DType::kInt32},         {DT_INT64, DType::kInt64},
      {DT_UINT8, DType::kUInt8},         {DT_UINT16, DType::kUInt16},
      {DT_UINT32, DType::kUInt32},       {DT_UINT64, DType::kUInt64},
      {DT_BOOL, DType::kBool},
  };
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

Values TranslateConst(const Call& call) {
  call.Type("dtype");  // refuses a variant or a resource
  if (!call.scope.ok()) return {};
  const AttrValue* value = FindAttr(call.node, "value");
  const absl::StatusOr<Output> constant =
      BuildConst(call, value == nullptr ? TensorProto::default_instance() : value->tensor());
  // Either of these two stops the import.
  const absl::Status& status = constant.status();
  if (absl::IsResourceExhausted(status)) call.scope.UpdateStatus(status);
  if (!status.ok()) call.scope.UpdateStatus(absl::DataLossError(status.message()));
  return constant.value_or(Output());
}

}  // namespace phasor::proto::tensorflow
