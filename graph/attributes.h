#ifndef PHASOR_GRAPH_ATTRIBUTES_H_
#define PHASOR_GRAPH_ATTRIBUTES_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "phasor/graph/dtype.h"
#include "phasor/graph/tensor.h"
#include "phasor/graph/tensor_shape.h"

namespace phasor {

struct Subgraph;

using AttrValue = std::variant<bool, int64_t, double, std::string, DType, TensorShape, Tensor,
                               std::vector<int64_t>, std::vector<double>, std::vector<DType>,
                               std::shared_ptr<const Subgraph>>;

// Such as "a list of integers", for messages.
std::string_view AttrKindName(const AttrValue& value);

struct Attribute {
  Attribute(std::string_view name, AttrValue value);
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  std::string name;
  AttrValue value;
};

// The settings of a node that are fixed when it is built, in the order in which they were set.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes);

  Attributes& Set(std::string_view name, AttrValue value);
  const AttrValue* Find(std::string_view name) const;

  // `T()` if there is no such attribute of this type. A node has every attribute of its op.
  template <typename T>
  const T& Get(std::string_view name) const {
    if (const T* value = std::get_if<T>(Find(name))) return *value;
    static const T* const kMissing = new T();
    return *kMissing;
  }

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Attribute> entries_;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_ATTRIBUTES_H_
