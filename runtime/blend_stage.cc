// The stage of Blend. Its free axes are `outer` and `m`, or parts of those.

#include <array>
#include <utility>
#include <vector>

#include "phasor/kernels/blend.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

enum Slot : uint8_t { kTable, kIndices, kWeights, kResult, kNumSlots };

// Finding the row of a tap costs what this many multiplications do.
constexpr double kFlopsPerTap = 32;

class BlendTask final : public Task {
 public:
  explicit BlendTask(const Binding& binding)
      : kernel_(kernels::FindBlend(LaneOf(binding.operands[kTable].dtype))),
        table_size_(static_cast<int64_t>(SizeOf(binding.operands[kTable].dtype))),
        size_(static_cast<int64_t>(SizeOf(binding.result().dtype))) {
    const std::vector<Operand>& operands = binding.operands;
    const size_t num_free = binding.extents.size();
    for (size_t i = 0; i < num_free; ++i) {
      LoopAxis& axis = outer_.emplace_back(LoopAxis{binding.extents[i]});
      for (const Operand& operand : operands) axis.strides.push_back(operand.strides[i]);
    }
    outer_ = MergeAxes(std::move(outer_));
    const bool has_rows = !outer_.empty() && outer_.back().strides[kTable] == 0;
    const LoopAxis rows = has_rows ? TakeLast(outer_, kNumSlots) : LoopAxis{1, {0, 0, 0, 0}};
    const bool has_layers = !outer_.empty() && outer_.back().strides[kIndices] == 0 &&
                            outer_.back().strides[kWeights] == 0;
    const LoopAxis layers = has_layers ? TakeLast(outer_, kNumSlots) : LoopAxis{1, {0, 0, 0, 0}};
    block_ = {.rows = static_cast<size_t>(rows.size),
              .width = static_cast<size_t>(operands[kTable].inner[1]),
              .taps = static_cast<size_t>(operands[kIndices].inner[0]),
              .indices = {rows.strides[kIndices], operands[kIndices].strides.back()},
              .weights = {rows.strides[kWeights], operands[kWeights].strides.back()},
              .size = operands[kTable].inner[0],
              .table_step = operands[kTable].strides[num_free],
              .result_step = rows.strides[kResult],
              .layers = static_cast<size_t>(layers.size),
              .table_layer_step = layers.strides[kTable],
              .result_layer_step = layers.strides[kResult]};
  }

  void Run(const Tile& tile) const override {
    ForEachOffset<kNumSlots>(outer_, [&](const std::array<int64_t, kNumSlots>& at) {
      kernel_(block_, tile.data[kTable] + at[kTable] * table_size_,
              reinterpret_cast<const int64_t*>(tile.data[kIndices]) + at[kIndices],
              tile.data[kWeights] + at[kWeights] * size_, tile.data[kResult] + at[kResult] * size_);
    });
  }

 private:
  const kernels::BlendKernel kernel_;
  const int64_t table_size_;  // of an element
  const int64_t size_;
  std::vector<LoopAxis> outer_;
  kernels::BlendBlock block_;
};

Stage Describe(const Program& program, ValueId id) {
  const Primitive& blend = program[id];
  return {.extents = {blend.dims[0], blend.dims[1]},
          .reads = {WholeValue(program, blend.operands[kTable], {0, kNoAxis}),
                    WholeValue(program, blend.operands[kIndices], {kNoAxis, 1}),
                    WholeValue(program, blend.operands[kWeights], {kNoAxis, 1})},
          .writes = {WholeValue(program, id, {0, 1})}};
}

bool Accepts(const Stage& /*stage*/, int read, const Access& access) {
  return read != kTable || access.strides.back() == 1 || access.inner.back() == 1;
}

double Flops(const Program& /*program*/, const Stage& stage) {
  return (kFlopsPerTap + 2 * static_cast<double>(stage.reads[kTable].inner[1])) *
         static_cast<double>(NumElements(stage.extents)) *
         static_cast<double>(stage.reads[kIndices].inner[0]);
}

}  // namespace

const StageKind kBlendStage = {
    .describe = Describe, .accepts = Accepts, .flops = Flops, .bind = BindAs<BlendTask>};

}  // namespace phasor
