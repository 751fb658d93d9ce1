#include "phasor/graph/primitive.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace phasor {

// Out of line, as the variant's code would otherwise be repeated in every file that lowers an op.
Primitive::Primitive(Kind kind, DType dtype, DimSpan dims, Operands operands, const Node* origin)
    : kind(std::move(kind)),
      dtype(dtype),
      dims(dims.begin(), dims.end()),
      operands(std::move(operands)),
      origin(origin) {}
Primitive::Primitive(const Primitive&) = default;
Primitive::Primitive(Primitive&&) noexcept = default;
Primitive& Primitive::operator=(const Primitive&) = default;
Primitive& Primitive::operator=(Primitive&&) noexcept = default;
Primitive::~Primitive() = default;

std::string_view Primitive::name() const {
  constexpr std::string_view kNames[] = {"parameter", "constant", "iota",   "run_count", "map",
                                         "view",      "assemble", "reduce", "scan",      "dot",
                                         "conv",      "fft",      "gather", "blend",     "scatter",
                                         "sort",      "check",    "loop",   "call",      "result"};
  static_assert(std::size(kNames) == std::variant_size_v<Kind>);
  if (const auto* map = As<prim::Map>()) return InfoOf(map->opcode).name;
  return kNames[kind.index()];
}

ValueId Program::Add(Primitive primitive) {
  primitives.push_back(std::move(primitive));
  return size() - 1;
}

bool Program::IsReshape(ValueId id) const {
  const Primitive& value = primitives[id];
  const auto* view = value.As<prim::View>();
  return view != nullptr && IsDense(value.dims, view->strides) &&
         value.num_elements() == primitives[value.operands[0]].num_elements();
}

bool Program::IsZeros(ValueId id) const {
  while (primitives[id].Is<prim::View>()) id = primitives[id].operands[0];
  const auto* constant = primitives[id].As<prim::Constant>();
  if (constant == nullptr) return false;
  const std::byte* bytes = constant->value.data();
  return std::all_of(bytes, bytes + constant->value.byte_size(),
                     [](std::byte byte) { return byte == std::byte{0}; });
}

ValueId Program::WithoutReshapes(ValueId id) const {
  while (IsReshape(id)) id = primitives[id].operands[0];
  return id;
}

bool IsDense(DimSpan dims, DimSpan strides) {
  int64_t expected = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] != 1 && strides[axis] != expected) return false;
    expected *= dims[axis];
  }
  return true;
}

}  // namespace phasor
