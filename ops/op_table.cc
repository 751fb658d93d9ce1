#include "phasor/ops/op_table.h"

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "phasor/graph/source_ops.h"
#include "phasor/ops/families.h"

namespace phasor::ops {
namespace {

struct Table {
  Table() {
    families.push_back({"Inputs", {&PlaceholderOp(), &ConstOp(), &CaptureOp()}});
    Add("Core", CoreOps());
    Add("Maths", MathOps());
    Add("Activations", ActivationOps());
    Add("Reductions", ReductionOps());
    Add("Matrices", MatrixOps());
    Add("Fourier transforms", FftOps());
    Add("Short-time transforms", StftOps());
    Add("Signal processing", SignalOps());
    Add("Shapes", ShapeOps());
    Add("Slices", SliceOps());
    Add("Assembly", AssemblyOps());
    Add("Indexing", IndexOps());
    Add("Tilings", TilingOps());
    Add("Random numbers", RandomOps());
    Add("Convolutions", ConvOps());
    Add("Pools", PoolOps());
    Add("Channel norms", ChannelNormOps());
    Add("Attention", AttentionOps());
    Add("Recurrent layers", RecurrentOps());
    Add("Quantization", QuantizeOps());
    Add("Resampling", ResampleOps());
    Add("Blocks", BlockOps());
    Add("Detection", DetectionOps());
    Add("Control flow", ControlOps());
    Add("Your own", CustomOps());
    Add("Imports", GraphOps());
    for (const OpFamily& family : families) {
      for (const OpDef* op : family.ops) by_name.emplace(op->name, op);
    }
  }

  void Add(std::string_view title, OpDefs ops) {
    families.push_back({title});
    for (OpDef& op : ops) families.back().ops.push_back(&definitions.emplace_back(std::move(op)));
  }

  std::deque<OpDef> definitions;
  std::vector<OpFamily> families;
  absl::flat_hash_map<std::string_view, const OpDef*> by_name;
};

const Table& TheTable() {
  static const auto* const kTable = new Table();
  return *kTable;
}

}  // namespace

const OpDef* FindOp(std::string_view name) {
  const auto found = TheTable().by_name.find(name);
  return found == TheTable().by_name.end() ? nullptr : found->second;
}

const std::vector<OpFamily>& OpFamilies() { return TheTable().families; }

}  // namespace phasor::ops
