// Holds the ops to NumPy's results on the cases of numpy_cases.py. The reference evaluator shares
// the lowerings, so it cannot catch a wrong one.

#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "phasor/ops/op_table.h"
#include "phasor/phasor.h"
#include "phasor/tests/support/evaluate.h"

namespace phasor::testing {
namespace {

std::vector<std::string> GenerateCases(const std::string& file) {
  const std::string command = R"("${PHASOR_PYTHON:?run ./dev test}" -B tests/ops/)" + file;
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  FILE* script = popen(command.c_str(), "r");
  std::string text;
  std::string block(1 << 16, '\0');
  while (const size_t size = std::fread(block.data(), 1, block.size(), script)) {
    text.append(block, 0, size);
  }
  EXPECT_EQ(pclose(script), 0);
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

class CaseReader {
 public:
  explicit CaseReader(const std::string& line) : words_(line) {}

  std::string Word() {
    std::string word;
    words_ >> word;
    return word;
  }
  int64_t Int() { return std::stoll(Word()); }
  DType Type() { return DTypeFromName(Word()).value_or(DType::kBool); }

  std::vector<int64_t> List() {
    std::vector<int64_t> list(Int());
    for (int64_t& entry : list) entry = Int();
    return list;
  }

  Tensor Array() {
    const DType dtype = Type();
    const std::vector<int64_t> dims = List();
    std::string bytes;
    EXPECT_TRUE(absl::HexStringToBytes(Word().substr(1), &bytes));
    return Tensor::FromBytes(dtype, dims, bytes.data(), bytes.size());
  }

  AttrValue Attribute() {
    const std::string kind = Word();
    if (kind == "bool") return Int() != 0;
    if (kind == "int") return Int();
    if (kind == "float") return std::stod(Word());
    if (kind == "dtype") return Type();
    if (kind == "list") return List();
    return Word();
  }

 private:
  std::istringstream words_;
};

// Relative to the largest element. NumPy rounds too, in an order of its own.
double Tolerance(DType dtype) {
  if (IsHalf(dtype)) return 1e-3;
  return RealType(dtype) == DType::kFloat32 ? 1e-5 : 1e-13;
}

enum class Known : uint8_t { kSizes, kRank, kNothing };

void CheckCase(const std::string& line, Known known) {
  SCOPED_TRACE(line.substr(0, 160));
  CaseReader reader(line);
  const std::string op = reader.Word();
  Attributes attributes;
  for (int64_t count = reader.Int(); count > 0; --count) {
    const std::string name = reader.Word();
    attributes.Set(name, reader.Attribute());
  }

  const Scope scope = Scope::NewRootScope();
  std::vector<Input> operands;
  std::vector<Feed> feeds;
  for (int64_t count = reader.Int(); count > 0; --count) {
    const std::string role = reader.Word();
    if (role != "feed") {
      operands.push_back(role == "none" ? Input(std::nullopt) : Input(reader.Array()));
      continue;
    }
    const Tensor value = reader.Array();
    const TensorShape shapes[] = {value.shape(), TensorShape::OfRank(value.rank()),
                                  TensorShape::Unknown()};
    const Output input = ops::Placeholder(scope, value.dtype(), shapes[static_cast<int>(known)]);
    operands.emplace_back(input);
    feeds.push_back({input, value});
  }

  const OutputList results = ops::Build(scope, op, operands, attributes).operation().outputs();
  ASSERT_TRUE(scope.ok()) << scope.status();
  ASSERT_EQ(std::ssize(results), reader.Int());
  // The rank of GatherND follows from a size.
  const bool has_rank = known == Known::kSizes || (known == Known::kRank && op != "GatherND");
  for (const Output& result : results) {
    const double tolerance = Tolerance(result.dtype());
    EXPECT_TRUE(Near(Evaluate(result, feeds, tolerance), reader.Array(), tolerance));
    EXPECT_TRUE(result.shape().has_rank() || !has_rank);
  }
}

// The cases of `file` must cover every op of the `whole` families.
void CheckCases(const std::string& file, const std::set<std::string_view>& whole) {
  std::set<std::string, std::less<>> covered;
  for (const std::string& line : GenerateCases(file)) {
    covered.insert(line.substr(0, line.find(' ')));
    // By a hash and not in turn, as the ops come in turn too.
    CheckCase(line, static_cast<Known>(std::hash<std::string>()(line) % 3));
  }
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    if (!whole.contains(family.title)) continue;
    for (const OpDef* op : family.ops) EXPECT_TRUE(covered.contains(op->name)) << op->name;
  }
}

TEST(NumPy, AgreesOnRandomCases) {
  CheckCases("numpy_cases.py", {"Maths", "Activations", "Reductions", "Matrices", "Tilings"});
}

TEST(SciPy, AgreesOnRandomCases) {
  CheckCases("signal_cases.py", {"Fourier transforms", "Signal processing"});
}

}  // namespace
}  // namespace phasor::testing
