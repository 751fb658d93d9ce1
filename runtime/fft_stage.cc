#include "phasor/runtime/fft_stage.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/primitive.h"
#include "phasor/graph/status_macros.h"
#include "phasor/kernels/fft.h"
#include "phasor/runtime/shared_cache.h"
#include "phasor/runtime/stage.h"
#include "phasor/runtime/task.h"
#include "phasor/runtime/thread_pool.h"

namespace phasor {
namespace {

using kernels::FftKind;
using kernels::FftLines;
using kernels::FftPlan;
using kernels::FftSpec;

constexpr auto kMaxLength = static_cast<int64_t>(kernels::kMaxFftLength);

// The element steps of the input and of the output.
using Steps = std::array<int64_t, 2>;

// The values in a line of the input, with the zeros that are not read.
int64_t InputsOf(const Program& program, const Stage& stage) {
  return stage.reads[0].inner[0] + program[stage.value].As<prim::Fft>()->zeros;
}

int64_t LengthOf(const Program& program, const Stage& stage) {
  return std::max(InputsOf(program, stage), stage.writes[0].inner[0]);
}

// Whether a side's lines lie side by side along this axis.
bool AreAdjacent(int64_t line_step, int64_t step) { return line_step == 1 && step != 1; }

// Takes out the axis that one call of the kernels walks: one along which lines are adjacent, or
// else the longest.
LoopAxis TakeLineAxis(std::vector<LoopAxis>& axes, const Steps& steps) {
  axes = MergeAxes(std::move(axes));
  const auto merit = [&](const LoopAxis& axis) {
    return std::pair(
        AreAdjacent(axis.strides[0], steps[0]) + AreAdjacent(axis.strides[1], steps[1]), axis.size);
  };
  const auto best = std::max_element(
      axes.begin(), axes.end(), [&](const auto& a, const auto& b) { return merit(a) < merit(b); });
  if (best != axes.end()) std::rotate(best, best + 1, axes.end());
  return TakeLast(axes, 2);
}

// The lines of a stage, or of one of its tiles.
struct Batch {
  Batch(const Stage& stage, DimSpan extents, DimSpan from, DimSpan to)
      : steps{from.back(), to.back()} {
    for (size_t i = 0; i < extents.size(); ++i) outer.push_back({extents[i], {from[i], to[i]}});
    lines = stage.kind == &kTwistedFftStage ? TakeLast(outer, 2) : TakeLineAxis(outer, steps);
  }
  explicit Batch(const Stage& stage)
      : Batch(stage, stage.extents, stage.reads[0].strides, stage.writes[0].strides) {}

  Steps steps;
  std::vector<LoopAxis> outer;
  LoopAxis lines;
};

// Goes by the whole stage and never by a tile, so that the thread count changes no bit.
FftSpec SpecOf(const Program& program, const Stage& stage) {
  constexpr FftKind kKinds[] = {FftKind::kForward, FftKind::kInverse, FftKind::kRealToComplex,
                                FftKind::kComplexToReal};
  // More lines than this change no choice, and batches that differ then share their tables.
  constexpr int64_t kManyLines = 256;
  const prim::Fft& fft = *program[stage.value].As<prim::Fft>();
  const bool twisted = stage.kind == &kTwistedFftStage;
  const Batch batch(stage);
  return {.lane = LaneOf(RealType(program[stage.value].dtype)),
          .kind = kKinds[fft.kind],
          .length = static_cast<size_t>(LengthOf(program, stage)),
          .scale = fft.scale,
          .twisted = twisted,
          .edges = {fft.conjugates, static_cast<size_t>(fft.zeros),
                    static_cast<size_t>(fft.input_shift), static_cast<size_t>(fft.output_shift)},
          .lines = static_cast<size_t>(twisted ? batch.lines.size
                                               : std::min(batch.lines.size, kManyLines)),
          .input_lines_adjacent = AreAdjacent(batch.lines.strides[0], batch.steps[0]),
          .output_lines_adjacent = AreAdjacent(batch.lines.strides[1], batch.steps[1]),
          .output_step_is_round =
              batch.steps[1] * SizeOf(program[stage.value].dtype) % kernels::kFftRoundStep == 0};
}

std::shared_ptr<const FftPlan> SharedPlan(const FftSpec& spec) {
  return Shared<FftPlan>(
      KeyOf("fft", InstructionSetKey(), spec.lane, spec.kind, spec.length, spec.scale, spec.twisted,
            spec.edges.conjugates, spec.edges.zeros, spec.edges.input_shift,
            spec.edges.output_shift, spec.lines, spec.input_lines_adjacent,
            spec.output_lines_adjacent, spec.output_step_is_round),
      [&] { return std::shared_ptr<const FftPlan>(FftPlan::Create(spec)); });
}

// From main memory it always does. From the last-level cache, the CPU's own prefetching does as
// well on rows, unless they are read in long bursts.
bool PaysToPrefetch(const Operand& operand, const Primitive& value, bool is_read) {
  constexpr int64_t kPastL2Bytes = 512 << 10;
  constexpr int64_t kLongRowBytes = 4 << 10;
  const int64_t row_bytes = operand.inner[0] * static_cast<int64_t>(SizeOf(operand.dtype));
  const bool is_easy = operand.strides.back() == 1 && (!is_read || row_bytes < kLongRowBytes);
  return !operand.in_scratch && value.byte_size() >= (is_easy ? kMainMemoryBytes : kPastL2Bytes);
}

// The input or the output of a tile.
class Side {
 public:
  Side(const Binding& binding, size_t index, const Access& access, int64_t line_stride)
      : operand_(index) {
    const Operand& operand = binding.operands[index];
    const Primitive& value = binding.program[access.value];
    const auto part = static_cast<int64_t>(SizeOf(RealType(operand.dtype)));
    const bool interleaved = IsComplex(operand.dtype) && operand.plane_distance == 0;
    const int64_t parts = interleaved ? 2 : 1;
    element_bytes_ = parts * part;
    imag_offset_ = interleaved ? part : operand.plane_distance;
    lines_ = {.step = operand.strides.back() * parts,
              .line_step = line_stride * parts,
              .prefetch = PaysToPrefetch(operand, value, /*is_read=*/index == 0)};
  }

  bool is_fetched() const { return lines_.has_wishes(); }
  bool has_no_errand() const { return lines_.errand.bytes == 0; }
  int64_t element_bytes() const { return element_bytes_; }

  // The kernels fetch the lines that follow. Where the next tile has the same lines further along
  // another axis, it is those that are wanted.
  void FetchNextTile(const Binding& binding, const LoopAxis& lines) {
    const Operand& operand = binding.operands[operand_];
    if (!lines_.prefetch || operand.strides.back() != 1) return;
    for (int axis = binding.stage.num_free(); axis-- > 0;) {
      if (binding.extents[axis] == binding.stage.extents[axis]) continue;
      const int64_t line_step = lines.strides[operand_ != 0] * element_bytes_;
      errand_offset_ = binding.extents[axis] * operand.strides[axis] * element_bytes_;
      if (errand_offset_ >= line_step * lines.size || lines.size == 1) break;
      lines_.prefetch = false;
      lines_.errand = {.bytes = static_cast<size_t>(operand.inner[0] * element_bytes_),
                       .line_step = line_step};
      errand_operand_ = operand_;
      return;
    }
    errand_offset_ = 0;
  }

  // Shares out operand `index` among the lines of a tile, if its rows allow that.
  void TakeErrand(const Binding& binding, size_t index, int64_t lines) {
    const Operand& operand = binding.operands[index];
    const auto size = static_cast<int64_t>(SizeOf(operand.dtype));
    const int64_t rows = operand.inner[0];
    if (rows != 1 && rows != lines) return;
    errand_operand_ = index;
    const int64_t bytes = CeilDiv(rows * operand.inner[1] * size, lines);
    lines_.errand = {
        .bytes = static_cast<size_t>(bytes),
        .line_step = rows == 1 ? bytes : operand.strides[binding.extents.size()] * size};
  }

  // `line` counts the lines that the tile has done so far.
  FftLines At(const Tile& tile, int64_t offset, int64_t line) const {
    std::byte* data = tile.data[operand_];
    FftLines lines = lines_;
    if (lines.errand.bytes != 0) {
      lines.errand.address = errand_operand_ == operand_
                                 ? data + offset * element_bytes_ + errand_offset_
                                 : tile.data[errand_operand_] + line * lines.errand.line_step;
    }
    lines.real = data + offset * element_bytes_;
    if (imag_offset_ != 0) lines.imag = static_cast<std::byte*>(lines.real) + imag_offset_;
    return lines;
  }

 private:
  size_t operand_;
  size_t errand_operand_ = 0;
  int64_t errand_offset_ = 0;
  FftLines lines_;
  int64_t element_bytes_;
  int64_t imag_offset_;
};

class PoolThreads final : public kernels::FftThreads {
 public:
  explicit PoolThreads(ThreadPool& pool) : pool_(pool) {}

  size_t count() const override { return pool_.num_threads(); }
  void ForEach(size_t parts, Work work, const void* context) const override {
    pool_.ForEach(static_cast<int64_t>(parts),
                  [&](int thread, int64_t part) { work(context, thread, part); });
  }

 private:
  ThreadPool& pool_;
};

// Threads share tiles where there are several. They share the work on each line of a stage that is
// one tile, if that saves more than it costs to pass the line from cache to cache.
bool PaysToShareLines(const Binding& binding) {
  constexpr int64_t kLongLineBytes = 2 << 20;  // where it breaks even with no cache in common
  const Operand& result = binding.result();
  return binding.num_threads > 1 && binding.extents == binding.stage.extents &&
         result.inner[0] * static_cast<int64_t>(SizeOf(result.dtype)) >= kLongLineBytes;
}

class FftTask final : public Task {
 public:
  FftTask(const Binding& binding, const FftSpec& spec)
      : plan_(SharedPlan(spec)),
        batch_(binding.stage, binding.extents, binding.operands[0].strides,
               binding.result().strides),
        input_(binding, 0, binding.stage.reads[0], batch_.lines.strides[0]),
        output_(binding, binding.stage.reads.size(), binding.stage.writes[0],
                batch_.lines.strides[1]),
        twisted_axis_(spec.twisted ? binding.stage.num_free() - 1 : kNoAxis),
        shares_lines_(plan_->thread_bytes() != 0 && PaysToShareLines(binding)) {
    size_t errand = 1;
    for (Side* side : {&input_, &output_}) {
      side->FetchNextTile(binding, batch_.lines);
      if (side->is_fetched() || errand == binding.stage.reads.size()) continue;
      side->TakeErrand(binding, errand++, NumElements(binding.extents));
    }
    if (!spec.twisted && !shares_lines_ && input_.has_no_errand() && output_.has_no_errand()) {
      const LoopAxis groups = TakeLast(batch_.outer, 2);
      groups_ = {static_cast<size_t>(groups.size), groups.strides[0] * input_.element_bytes(),
                 groups.strides[1] * output_.element_bytes()};
    }
    workspace_bytes = plan_->workspace_bytes();
    if (shares_lines_) {
      workspace_bytes += (binding.num_threads - 1) * plan_->thread_bytes();
      not_real_time = "it shares work among threads; set num_threads to 1";
    }
    // Shared or not, the plan cache must count them: they can be far larger than the plan.
    own_bytes += plan_->table_bytes();
  }

  void Run(const Tile& tile) const override {
    if (batch_.outer.empty()) return RunAt(tile, {}, 0);
    int64_t line = 0;
    ForEachOffset<2>(batch_.outer, [&](const Steps& offsets) {
      RunAt(tile, offsets, line);
      line += batch_.lines.size;
    });
  }

 private:
  [[gnu::always_inline]] void RunAt(const Tile& tile, const Steps& offsets, int64_t line) const {
    const FftLines from = input_.At(tile, offsets[0], line);
    FftLines to = output_.At(tile, offsets[1], line);
    if (twisted_axis_ != kNoAxis) to.first_line = tile.origin(twisted_axis_);
    const size_t lines = batch_.lines.size;
    if (groups_.count > 1) {
      plan_->RunGroups(from, to, lines, groups_, tile.workspace);
    } else if (shares_lines_ && tile.run.pool != nullptr) {
      plan_->RunShared(from, to, lines, tile.workspace, PoolThreads(*tile.run.pool));
    } else {
      plan_->Run(from, to, lines, tile.workspace);
    }
  }

  std::shared_ptr<const FftPlan> plan_;
  Batch batch_;
  Side input_;
  Side output_;
  int twisted_axis_;
  bool shares_lines_;
  kernels::FftGroups groups_;  // an outer axis that the kernels walk
};

Stage Describe(const Program& program, ValueId id) {
  const Primitive& primitive = program[id];
  Stage stage;
  std::vector<int> free_axes;
  for (int axis = 0; axis < std::ssize(primitive.dims); ++axis) {
    if (axis == primitive.As<prim::Fft>()->axis) continue;
    free_axes.push_back(axis);
    stage.extents.push_back(primitive.dims[axis]);
  }
  stage.reads = {WholeValue(program, primitive.operands[0], free_axes)};
  stage.writes = {WholeValue(program, id, free_axes)};
  return stage;
}

int64_t Grain(const Program& program, const Stage& stage, int axis) {
  const bool walked = stage.kind == &kTwistedFftStage
                          ? axis == stage.num_free() - 1
                          : stage.writes[0].strides[axis] == Batch(stage).lines.strides[1];
  if (!walked || LengthOf(program, stage) > kMaxLength) return 1;
  return static_cast<int64_t>(FftPlan::Grain(SpecOf(program, stage)));
}

// By the usual count, which is half as much for a real transform.
double Flops(const Program& program, const Stage& stage) {
  const auto values =
      static_cast<double>(std::min(InputsOf(program, stage), stage.writes[0].inner[0]));
  return 5 * values * std::log2(LengthOf(program, stage)) *
         static_cast<double>(NumElements(stage.extents));
}

absl::StatusOr<std::unique_ptr<Task>> Bind(const Binding& binding) {
  const int64_t length = LengthOf(binding.program, binding.stage);
  if (length > kMaxLength) {
    return absl::InvalidArgumentError(
        absl::StrCat("an FFT of length ", length, " is past the limit of ", kMaxLength));
  }
  // At the worst, which is Bluestein's method, at four times the length.
  constexpr size_t kTableEntriesPerPoint = 12;
  const size_t entry = SizeOf(ComplexType(binding.primitive().dtype));
  const FftSpec spec = SpecOf(binding.program, binding.stage);
  // A twist has a factor for each vector of lines, which is at least two.
  const size_t entries = kTableEntriesPerPoint + (spec.twisted ? spec.lines / 2 : 0);
  PHASOR_RETURN_IF_ERROR(CheckRoomFor(entries * entry * length, "an FFT's tables"));
  return std::make_unique<FftTask>(binding, spec);
}

}  // namespace

const StageKind kFftStage = {
    .describe = Describe, .grain = Grain, .flops = Flops, .bind = Bind, .takes_planes = true};

const StageKind kTwistedFftStage = {.describe = nullptr,
                                    .grain = Grain,
                                    .flops = Flops,
                                    .bind = Bind,
                                    .splits_axes = false,
                                    .takes_planes = true};

}  // namespace phasor
