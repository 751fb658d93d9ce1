// One use of an op, written on one line in the same way for every format.
//
//   Conv f[1,2,5,5] F[3,2,3,3] - strides=[1,1] auto_pad=SAME_UPPER
//   TopK f[4,5] L=[2] largest=0 ->2
//
// An operand is a letter for its type, its shape unless it is a scalar or a list of given values,
// and perhaps its values. A small letter makes it an input and a capital a constant, and "-" leaves
// it out. An attribute is an integer, a number with a point, true or false, a list, a type or a
// string. "->2" asks for two results.

#ifndef PHASOR_TESTS_FUZZ_SAMPLE_H_
#define PHASOR_TESTS_FUZZ_SAMPLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "phasor/graph/attributes.h"
#include "phasor/graph/tensor.h"

namespace phasor::fuzz {

struct Sample {
  // `serial` sets its names apart, so that two samples can be joined into one graph.
  Sample(std::string_view line, int serial);

  struct Operand {
    std::string name;  // empty if it is left out
    Tensor value;
    bool is_constant = false;
  };

  std::string op;
  std::vector<Operand> operands;
  Attributes attributes;
  std::vector<std::string> results;
};

// Small positive floats, or ones and zeros, which are fit for indices.
Tensor SampleTensor(DType dtype, DimSpan dims);

// The elements as "[1, 2]", with both parts of complex ones.
std::string ListOf(const Tensor& tensor);

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_SAMPLE_H_
