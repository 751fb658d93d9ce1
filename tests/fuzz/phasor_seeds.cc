// Phasor's own files: its ops that the importers do not reach, and every imported seed.

#include <optional>

#include "phasor/ops/core_ops.h"
#include "phasor/ops/op.h"
#include "phasor/proto/graph_file.h"
#include "phasor/tests/fuzz/document.h"
#include "phasor/tests/fuzz/seeds.h"

namespace phasor::fuzz {
namespace {

constexpr std::string_view kSamples = R"(
MatMul f[3,20] F[20,17]
FFT c[3,12] I=[67] norm=ortho
IRFFTND z[4,5] I=[4,9] I=[0,1]
RFFTND d[3,10] I=[10,3] I=[1,0] norm=forward
FFTShift f[4,5] I=[0]
FFTFreq I=8 F=0.5
Frame f[2,20] I=6 I=3 pad_end=true
OverlapAdd f[2,4,6] I=3
STFT f[2,32] I=8 I=4 F[8]
ISTFT c[2,5,5] I=8 I=4 F[8] I=14
StreamingSTFT f[2,8] f[2,4] I=8 I=4 F[8]
StreamingISTFT c[2,5,5] f[2,4] I=8 I=4 F[8]
KaiserWindow I=9 beta=8.0
MelFilterBank I=4 I=32 F=8000 F=20 F=4000 scale=htk
DCT f[3,8] I=1 type=3
IDCT f[3,8] I=0 norm=ortho
FFTConvolve f[2,12] F[1,5] I=[1] mode=same
FFTCorrelate f[12] f[5] mode=valid
Hilbert f[2,10] I=1
Sort f[3,5] I=0 descending=true
Variance f[3,4] I=[1] correction=1
BlockMax f[2,5,6] I=[2,2]
BlockSum f[2,4,6] I=[2,3]
DownSample f[2,4,6] I=[2,3]
UpSample f[2,2,3] I=[2,3]
Assert B=1 message=never
)";

// By turns as text, as binary, and as binary with its tensors' elements listed as numbers.
std::string Save(const Scope& graph) {
  std::string text = SaveGraphToMemory(graph, GraphFormat::kText).value_or("");
  if (text.size() % 4 == 0) return text;
  if (text.size() % 4 == 1) return *SaveGraphToMemory(graph);
  return ToBinary(Reader::kPhasor, text);
}

std::string Write(const Sample& sample) {
  const Scope graph = Scope::NewRootScope();
  std::vector<Input> inputs;
  for (const auto& [name, value, is_constant] : sample.operands) {
    const Scope named = graph.WithOpName(name);
    if (name.empty()) {
      inputs.emplace_back(std::nullopt);
    } else if (is_constant) {
      inputs.emplace_back(ops::Const(named, value));
    } else {
      inputs.emplace_back(ops::Placeholder(named, value.dtype(), value.shape()));
    }
  }
  ops::Build(graph.WithOpName(sample.results[0]), sample.op, inputs, sample.attributes);
  return Save(graph);
}

}  // namespace

Recipe PhasorRecipe() {
  Recipe recipe = {Write, kSamples};
  for (const Reader reader : {Reader::kOnnx, Reader::kTensorFlow}) {
    for (const std::string& seed : SeedsFor(reader)) {
      const absl::StatusOr<Scope> graph = LoadGraphFromMemory(seed);
      if (graph.ok()) recipe.whole_files.push_back(Save(*graph));
    }
  }
  // With weights that lie outside the graph.
  const Scope large = Scope::NewRootScope();
  ops::Build(large, "Sum", {SampleTensor(DType::kFloat64, {2, 80})});
  recipe.whole_files.push_back(*SaveGraphToMemory(large));
  return recipe;
}

}  // namespace phasor::fuzz
