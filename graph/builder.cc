#include "phasor/graph/builder.h"

#include "phasor/graph/ir.h"
#include "phasor/graph/memory.h"

namespace phasor::ir {

const Primitive& Value::primitive() const {
  static const auto* const kNothing = new Primitive(prim::Iota{}, DType::kFloat32, {});
  return id_ < 0 ? *kNothing : builder_->program()[id_];
}

int64_t Value::dim(int axis) const {
  if (axis < -rank() || axis >= rank()) return 1;
  return dims()[axis < 0 ? axis + rank() : axis];
}

Value Builder::Parameter(DType dtype, DimSpan dims) {
  return Add(prim::Parameter{num_parameters_++}, dtype, dims, {});
}

Value Builder::Constant(const Tensor& value) {
  if (!value.ok()) return Fail(value.status());
  return Add(prim::Constant{value}, value.dtype(), value.dims(), {});
}

Value Builder::Scalar(DType dtype, Number value) {
  return Constant(Tensor::FromNumbers(dtype, {}, {value}));
}

Value Builder::Fill(DType dtype, DimSpan dims, Number value) {
  return BroadcastTo(Scalar(dtype, value), dims);
}

Value Builder::Iota(DType dtype, int64_t size) {
  const bool narrow = dtype != DType::kInt64 && size <= INT32_MAX;
  return Cast(Add(prim::Iota{}, narrow ? DType::kInt32 : DType::kInt64, {size}, {}), dtype);
}

Value Builder::RunCount() { return Add(prim::RunCount{}, DType::kUInt64, {}, {}); }

Value Builder::Add(Primitive::Kind kind, DType dtype, DimSpan dims,
                   absl::Span<const Value> operands) {
  Primitive::Operands ids;
  for (const Value operand : operands) ids.push_back(Capture(operand).id());
  if (const absl::Status status = CheckDims(dims); !ok() || !status.ok()) return Fail(status);
  // As much again goes to what keeps track of it.
  const size_t bytes = 2 * sizeof(Primitive) + operands.size() * sizeof(Dims);
  if (const absl::Status room = CheckRoomFor(bytes, "the steps of a plan"); !room.ok()) {
    return Fail(room);
  }
  if (NumElements(dims) == 0) {
    kind = prim::Constant{Tensor::Wrap(dtype, dims, nullptr, Tensor::Storage::kImmutable)};
    ids.clear();
  }
  return {this, program_.Add({std::move(kind), dtype, dims, std::move(ids), origin_})};
}

void Builder::KeepEffect(Value value) {
  const ValueId id = Capture(value).id();
  if (ok()) program_.effects.push_back(id);
}

Value Builder::Capture(Value value) {
  if (!value.exists()) return Fail("an operand is missing");
  if (&value.builder() == this) return value;
  if (parent_ == nullptr) return Fail("a value is used outside its loop");
  const Value outer = parent_->Capture(value);
  const auto [entry, is_new] = capture_of_.try_emplace(outer.id());
  if (is_new) {
    entry->second = Parameter(outer.dtype(), outer.dims());
    captures_.push_back(outer);
  }
  return entry->second;
}

Value Builder::Fail(const absl::Status& status) {
  if (parent_ != nullptr) parent_->Fail(status);
  status_.Update(status);
  return {this, -1};
}

void Builder::ExplainError(std::string_view context) {
  if (parent_ != nullptr) return parent_->ExplainError(context);
  status_ = {status_.code(), absl::StrCat(context, ": ", status_.message())};
}

Program Builder::Finish(absl::Span<const Value> results) && {
  for (const Value result : results) program_.results.push_back(Capture(result).id());
  return std::move(program_);
}

Builder& BuilderOf(absl::Span<const Value> values) {
  Builder* innermost = nullptr;
  for (const Value value : values) {
    if (!value.exists() || &value.builder() == innermost) continue;
    if (innermost == nullptr || value.builder().depth() > innermost->depth()) {
      innermost = &value.builder();
    }
  }
  return *innermost;
}

std::optional<Tensor> ConstantOf(Value value) {
  if (value.id() < 0) return std::nullopt;
  const Program& program = value.builder().program();
  const auto* constant = program[program.WithoutReshapes(value.id())].As<prim::Constant>();
  if (constant == nullptr) return std::nullopt;
  return constant->value.Reshaped(value.dims());
}

}  // namespace phasor::ir
