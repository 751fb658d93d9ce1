#include "phasor/graph/attributes.h"

#include <utility>

namespace phasor {

std::string_view AttrKindName(const AttrValue& value) {
  constexpr std::string_view kNames[] = {
      "a bool",    "an integer", "a number",           "a string",          "a type",
      "a shape",   "a tensor",   "a list of integers", "a list of numbers", "a list of types",
      "a subgraph"};
  static_assert(std::size(kNames) == std::variant_size_v<AttrValue>);
  return kNames[value.index()];
}

// Out of line, as the variant's code would otherwise be repeated in every file that names an op.
Attribute::Attribute(std::string_view name, AttrValue value)
    : name(name), value(std::move(value)) {}
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

Attributes::Attributes(std::initializer_list<Attribute> attributes) {
  for (const Attribute& attribute : attributes) Set(attribute.name, attribute.value);
}

Attributes& Attributes::Set(std::string_view name, AttrValue value) {
  for (Attribute& entry : entries_) {
    if (entry.name != name) continue;
    entry.value = std::move(value);
    return *this;
  }
  entries_.emplace_back(name, std::move(value));
  return *this;
}

const AttrValue* Attributes::Find(std::string_view name) const {
  for (const Attribute& entry : entries_) {
    if (entry.name == name) return &entry.value;
  }
  return nullptr;
}

}  // namespace phasor
