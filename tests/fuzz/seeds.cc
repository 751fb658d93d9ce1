#include "phasor/tests/fuzz/seeds.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "phasor/ops/op_table.h"
#include "phasor/proto/onnx/importer.h"
#include "phasor/proto/tensorflow/import.h"
#include "phasor/tests/fuzz/exercise.h"

namespace phasor::fuzz {
namespace {

constexpr std::string_view kCommonOperands[] = {
    "f[2,3]",        "f[2,3] f[3]",    "c[2,2,4]",      "i[2,3] i[3]", "i[2,3]",
    "b[2,3] b[3]",   "b[2,3]",         "f[2,3] I=1",    "b[2,3] I=1",  "f[2,2,4]",
    "f[2,3] f[3,2]", "f[2,3] I=[3,2]", "f[2,3] f[2,3]", "f[2,3] f f",  "b[2,3] f[2,3] f[2,3]",
    "I=6",           "I=[2,3]",        "f[1,4,4,2]"};

std::vector<std::string> ModelSeeds(Reader reader, const Recipe& recipe) {
  std::vector<std::string> seeds = recipe.whole_files;
  std::set<std::string, std::less<>> sampled;
  for (const std::string_view line : absl::StrSplit(recipe.samples, '\n', absl::SkipWhitespace())) {
    const Sample sample(line, static_cast<int>(seeds.size()));
    sampled.insert(sample.op);
    seeds.push_back(recipe.write(sample));
  }
  for (const std::string_view op : OpsOf(reader)) {
    if (sampled.contains(op)) continue;
    for (const std::string_view operands : kCommonOperands) {
      const std::string file =
          recipe.write({absl::StrCat(op, " ", operands), static_cast<int>(seeds.size())});
      if (Exercise(reader, file).value_or(Depth::kRan) != Depth::kRan) continue;
      seeds.push_back(file);
      break;
    }
  }
  return seeds;
}

std::vector<std::string> ArraySeeds() {
  constexpr const char* kShapes[] = {"()", "(3,)", "(2, 3)", "(2L, 1L, 2L)", "(0, 4)"};
  std::vector<std::string> seeds;
  for (const char* type : {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8",
                           "f16", "c8", "c16", "c32"}) {
    for (const char* byte_order : {"<", ">"}) {
      const size_t n = seeds.size();
      const std::string header = absl::StrCat("{'descr': '", byte_order, type,
                                              "', 'fortran_order': ", n % 4 == 1 ? "True" : "False",
                                              ", 'shape': ", kShapes[n % 5], ", }\n");
      const auto version = static_cast<char>(1 + n % 3);
      std::string preamble = {version, 0, static_cast<char>(header.size()), 0};
      if (version > 1) preamble.append(2, '\0');
      seeds.push_back(absl::StrCat("\x93NUMPY", preamble, header, std::string(256, '\x3f')));
    }
  }
  return seeds;
}

}  // namespace

const std::vector<std::string>& SeedsFor(Reader reader) {
  constexpr Recipe (*kRecipes[])() = {PhasorRecipe, OnnxRecipe, TensorFlowRecipe};
  static auto* const kSeeds = new std::vector<std::string>[std::size(kReaders)];
  const int index = static_cast<int>(reader);
  if (kSeeds[index].empty()) {
    kSeeds[index] = reader == Reader::kNpy ? ArraySeeds() : ModelSeeds(reader, kRecipes[index]());
  }
  return kSeeds[index];
}

std::vector<std::string_view> OpsOf(Reader reader) {
  if (reader == Reader::kOnnx) return onnx::SupportedOps();
  if (reader == Reader::kTensorFlow) return proto::tensorflow::SupportedOps();
  if (reader == Reader::kNpy) return {};
  std::vector<std::string_view> names;
  for (const ops::OpFamily& family : ops::OpFamilies()) {
    for (const OpDef* op : family.ops) names.push_back(op->name);
  }
  return names;
}

}  // namespace phasor::fuzz
