// What all op classes share. An op is built by constructing it, and is then the Output of its first
// result.
//
//   auto y = ops::Sum(scope, x, {0}, ops::Sum::KeepDims(true));
//   y = y * 2;
//   Output z = ops::Build(scope, "Sum", {x, 0}, {{"keep_dims", true}});  // by name

#ifndef PHASOR_OPS_OP_H_
#define PHASOR_OPS_OP_H_

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "phasor/graph/add_node.h"
#include "phasor/graph/attributes.h"
#include "phasor/graph/input.h"
#include "phasor/graph/scope.h"

namespace phasor::ops {

// Builds the op of this name, with its operands in the order of its definition.
Output Build(Site site, std::string_view op, absl::Span<const Input> inputs,
             const Attributes& attributes = {});

// The same, for an op whose last operand is a list.
Output Build(Site site, std::string_view op, absl::Span<const Input> inputs, const InputList& list,
             const Attributes& attributes);

template <typename Self>
class Op : public Output {
 public:
  Op(Output output) : Output(std::move(output)) {}

  Output output() const { return *this; }
  // For an op with several results.
  Output operator[](int index) const { return operation().output(index); }
  OutputList outputs() const { return operation().outputs(); }

  // The same as the constructor. Arguments in braces are Inputs.
  template <typename A = Input>
  static Self Create(Site site, const A& a) {
    return Self(site, a);
  }
  template <typename A = Input, typename B = Input>
  static Self Create(Site site, const A& a, const B& b) {
    return Self(site, a, b);
  }
  template <typename A = Input, typename B = Input, typename C = Input>
  static Self Create(Site site, const A& a, const B& b, const C& c) {
    return Self(site, a, b, c);
  }
  template <typename A = Input, typename B = Input, typename C = Input, typename D = Input,
            typename... Rest>
  static Self Create(Site site, const A& a, const B& b, const C& c, const D& d,
                     const Rest&... rest) {
    return Self(site, a, b, c, d, rest...);
  }
};

// The base of an op's `Attrs`, whose methods each give a copy with one attribute changed.
template <typename Self>
class AttrsOf : public Attributes {
 protected:
  Self With(std::string_view name, AttrValue value) const {
    Self changed = static_cast<const Self&>(*this);
    changed.Set(name, std::move(value));
    return changed;
  }
};

// Lets ops of one form share a class template: `using Exp = UnaryOp<"Exp">`.
template <size_t kSize>
struct OpName {
  constexpr OpName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize] = {};
};

template <OpName kName>
class UnaryOp : public Op<UnaryOp<kName>> {
 public:
  using Op<UnaryOp>::Op;
  UnaryOp(Site site, const Input& x) : Op<UnaryOp>(Build(site, kName.text, {x})) {}
};

template <OpName kName>
class BinaryOp : public Op<BinaryOp<kName>> {
 public:
  using Op<BinaryOp>::Op;
  BinaryOp(Site site, const Input& x, const Input& y)
      : Op<BinaryOp>(Build(site, kName.text, {x, y})) {}
};

template <OpName kName>
class TernaryOp : public Op<TernaryOp<kName>> {
 public:
  using Op<TernaryOp>::Op;
  TernaryOp(Site site, const Input& x, const Input& y, const Input& z)
      : Op<TernaryOp>(Build(site, kName.text, {x, y, z})) {}
};

}  // namespace phasor::ops

#endif  // PHASOR_OPS_OP_H_
