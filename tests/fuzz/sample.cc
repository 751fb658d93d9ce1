#include "phasor/tests/fuzz/sample.h"

#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace phasor::fuzz {
namespace {

constexpr std::string_view kLetters = "bsuilfdcz";
constexpr DType kTypes[] = {DType::kBool,    DType::kInt8,      DType::kUInt8,
                            DType::kInt32,   DType::kInt64,     DType::kFloat32,
                            DType::kFloat64, DType::kComplex64, DType::kComplex128};

template <typename T>
std::vector<T> NumbersIn(std::string_view text) {
  std::vector<T> numbers;
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar("[,]"), absl::SkipEmpty())) {
    numbers.push_back(static_cast<T>(std::strtod(std::string(word).c_str(), nullptr)));
  }
  return numbers;
}

Tensor ParseTensor(std::string_view head, std::string_view values) {
  const DType dtype = kTypes[kLetters.find(absl::ascii_tolower(head[0]))];
  std::vector<int64_t> dims = NumbersIn<int64_t>(head.substr(1));
  if (values.empty()) return SampleTensor(dtype, dims);
  const std::vector<Number> numbers = NumbersIn<Number>(values);
  if (dims.empty() && values.starts_with('[')) dims = {std::ssize(numbers)};
  return Tensor::FromNumbers(dtype, dims, numbers);
}

AttrValue ParseAttribute(std::string_view text) {
  const bool has_point = text.find('.') != text.npos;
  if (text == "true" || text == "false") return text == "true";
  if (const std::optional<DType> dtype = DTypeFromName(text)) return *dtype;
  if (text.starts_with('[')) {
    return has_point ? AttrValue(NumbersIn<double>(text)) : AttrValue(NumbersIn<int64_t>(text));
  }
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  if (double number = 0; absl::SimpleAtod(text, &number)) return number;
  return std::string(text);
}

}  // namespace

Sample::Sample(std::string_view line, int serial) {
  int num_results = 1;
  for (const std::string_view word : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> halves = absl::StrSplit(word, '=');
    const auto& [head, value] = halves;
    const bool is_operand = kLetters.find(absl::ascii_tolower(head[0])) != kLetters.npos &&
                            (head.size() == 1 || head[1] == '[');
    if (op.empty()) {
      op = word;
    } else if (word == "-") {
      operands.emplace_back();
    } else if (word.starts_with("->")) {
      num_results = NumbersIn<int>(word.substr(2))[0];
    } else if (is_operand) {
      operands.push_back({absl::StrCat("x", serial, "_", operands.size()), ParseTensor(head, value),
                          absl::ascii_isupper(head[0])});
    } else {
      attributes.Set(head, ParseAttribute(value));
    }
  }
  for (int i = 0; i < num_results; ++i) results.push_back(absl::StrCat("y", serial, "_", i));
}

Tensor SampleTensor(DType dtype, DimSpan dims) {
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(dtype, dims);
  for (int64_t i = 0; tensor.ok() && i < tensor->num_elements(); ++i) {
    const Number value = IsFloat(RealType(dtype)) ? Number(0.25L * (1 + i % 7), 1) : (i + 1) % 2;
    WriteElement(dtype, value, tensor->mutable_data() + i * SizeOf(dtype));
  }
  return tensor.value_or(Tensor());
}

std::string ListOf(const Tensor& tensor) {
  std::vector<double> numbers;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    numbers.push_back(static_cast<double>(tensor.at(i).real()));
    if (IsComplex(tensor.dtype())) numbers.push_back(static_cast<double>(tensor.at(i).imag()));
  }
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

}  // namespace phasor::fuzz
