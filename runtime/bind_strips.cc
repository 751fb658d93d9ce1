#include "phasor/runtime/bind_strips.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "phasor/graph/status_macros.h"
#include "phasor/kernels/copy.h"
#include "phasor/kernels/fold.h"
#include "phasor/runtime/lookahead.h"
#include "phasor/runtime/plane_code.h"
#include "phasor/runtime/strip_loops.h"
#include "phasor/runtime/strip_task.h"

namespace phasor {
namespace {

using kernels::Block;
using kernels::Steps;

// Long strips hide the cost of calls, while all their planes fit the L1 cache together.
constexpr int64_t kLongestStrip = 1024;
constexpr int64_t kShortestStrip = 256;
constexpr int64_t kStripBytes = 28 << 10;
// With no registers to keep in the cache, a kernel is given all that there is.
constexpr int64_t kWholeBlock = kMaxElements;

Steps StepsOf(const StripLoops& loops, size_t operand, int64_t scale = 1) {
  return {loops.rows.strides[operand] * scale,
          loops.columns.size == 1 ? 1 : loops.columns.strides[operand] * scale};
}

// Whether to write past the caches, as the result and what it is made from would not stay in them.
bool StreamsResult(const Binding& binding, const StripLoops& loops) {
  constexpr int64_t kShortestRowBytes = 1024;
  const Stage& stage = binding.stage;
  const Operand& result = binding.result();
  if (binding.program[stage.writes[0].value].byte_size() < kSmallestStreamedBytes / 2 ||
      result.in_scratch || FoldOf(binding) != nullptr || loops.transposes ||
      loops.columns.strides.back() != 1 ||
      loops.columns.size * static_cast<int64_t>(SizeOf(result.dtype)) < kShortestRowBytes) {
    return false;
  }
  // Costly functions leave memory time enough, and lose by the further pass.
  const auto is_cheap = [&](const Term& term) {
    return term.read >= 0 || InfoOf(binding.program[term.value].As<prim::Map>()->opcode).cheap;
  };
  return std::all_of(stage.terms.begin(), stage.terms.end(), is_cheap) &&
         BytesMoved(binding.program, stage) >=
             2 * NumElements(stage.extents) * static_cast<int64_t>(SizeOf(result.dtype));
}

// A stage that only moves elements, from memory to memory.
class CopyTask final : public Task {
 public:
  CopyTask(StripLoops loops, size_t element_size, bool streams)
      : outer_(std::move(loops.outer)),
        block_{static_cast<size_t>(loops.rows.size), static_cast<size_t>(loops.columns.size),
               StepsOf(loops, 0), StepsOf(loops, 1)},
        kernel_(streams ? kernels::FindStreamingCopy(element_size)
                        : kernels::FindCopy(element_size, block_)),
        size_(static_cast<int64_t>(element_size)) {
    streams_result = streams;
  }

  void Run(const Tile& tile) const override {
    if (tile.data[0] == tile.data[1]) return;  // an identity, run in place
    if (outer_.empty() && !streams_result) return kernel_(block_, tile.data[0], tile.data[1]);
    ForEachOffset<2>(outer_, [&](std::array<int64_t, 2> at) {
      kernel_(block_, tile.data[0] + at[0] * size_, tile.data[1] + at[1] * size_);
    });
    if (streams_result) kernels::FinishStreaming();
  }

 private:
  const std::vector<LoopAxis> outer_;
  const Block block_;
  const kernels::CopyKernel kernel_;
  const int64_t size_;
};

}  // namespace

// Finds each plane a place, and the transfers between those and the operands.
class StripTaskBuilder {
 public:
  StripTaskBuilder(const Binding& binding, StripLoops loops)
      : binding_(binding),
        result_(binding.operands.size() - 1),
        whole_numbers_(PlaneCode::KeepsNumbersWhole(binding)),
        loops_(std::move(loops)) {}

  absl::StatusOr<std::unique_ptr<Task>> Build() && {
    loops_.SetStripSize(StripElements());
    const auto* reduce = FoldOf(binding_);
    task_->streams_result = StreamsResult(binding_, loops_);
    PHASOR_ASSIGN_OR_RETURN(code_, PlaneCode::Of(binding_, loops_, whole_numbers_,
                                                 reduce != nullptr || task_->streams_result));
    placed_.resize(code_.planes.size());
    const bool folds_in_place = reduce != nullptr && CanFoldInPlace();
    if (folds_in_place) loops_.SetStripSize(kWholeBlock);
    task_->rows_ = loops_.rows.size;
    task_->columns_ = loops_.columns.size;
    task_->strip_rows_ = loops_.strip_rows;
    task_->strip_columns_ = loops_.strip_columns;

    for (PlaneCode::Plane& plane : code_.planes) {
      plane.is_scalar = plane.read >= 0 && loops_.IsUniform(plane.read) && !IsIota(plane.read) &&
                        !plane.is_interleaved;
    }
    code_.UseScalarForms();
    CountPauses();

    if (reduce != nullptr) {
      AddFold(folds_in_place);
    } else {
      AddStores();
    }
    for (size_t plane = 0; plane < code_.planes.size(); ++plane) {
      if (code_.planes[plane].read >= 0 && code_.planes[plane].last_use >= 0)
        AddLoad(plane, folds_in_place);
    }
    AddInstructions();
    PHASOR_RETURN_IF_ERROR(FillConstants());
    AddOuterLoops();
    if (reduce == nullptr && task_->homes_.empty() && task_->stores_.empty() &&
        task_->loads_.empty())
      LengthenStrips();
    task_->own_bytes += sizeof(StripTask) + constant_bytes_ + 64 * code_.planes.size();
    return std::move(task_);
  }

 private:
  const Operand& operand(size_t index) const { return binding_.operands[index]; }
  // Whether its parts must be split from each other, or merged.
  bool IsInterleaved(size_t index) const {
    return IsComplex(operand(index).dtype) && operand(index).plane_distance == 0 && !whole_numbers_;
  }
  bool IsIota(size_t index) const {
    return binding_.program[binding_.stage.reads[index].value].Is<prim::Iota>();
  }
  bool IsScalarConstant(size_t index) const {
    const Dims& strides = operand(index).strides;
    return operand(index).constant != nullptr &&
           std::all_of(strides.begin(), strides.end(), [](int64_t stride) { return stride == 0; });
  }
  // Whether kernels can work on the operand's own memory.
  bool IsDirect(size_t index) const {
    return loops_.IsDense(index) && !IsInterleaved(index) &&
           (index == result_ || (!IsIota(index) && !IsScalarConstant(index)));
  }

  int64_t StripElements() const {
    constexpr int kUsualRegisters = 2;
    int64_t bytes_each = 0;
    for (size_t i = 0; i < binding_.operands.size(); ++i) {
      const auto size = static_cast<int64_t>(SizeOf(operand(i).dtype));
      if (IsScalarConstant(i)) continue;
      bytes_each += size * (IsInterleaved(i) ? 2 : 1) + (i == result_ ? kUsualRegisters * size : 0);
    }
    size_t widest = 1;
    for (const Term& term : binding_.stage.terms) {
      widest = std::max(widest, SizeOf(binding_.program[term.value].dtype));
    }
    // Narrow types get as many bytes as floats do.
    int64_t elements = kLongestStrip * std::max<int64_t>(sizeof(float) / widest, 1);
    // From main memory, shorter strips keep more streams in flight.
    if (BytesMoved(binding_.program, binding_.stage) >= kSmallestStreamedBytes) elements /= 2;
    while (elements > kShortestStrip && elements * bytes_each > kStripBytes) elements /= 2;
    return elements;
  }

  bool CanFoldInPlace() const {
    if (code_.scales_rows) return true;
    const bool one_row = StripLoops::IsFolded(loops_.rows) && StripLoops::IsFolded(loops_.columns);
    return code_.instructions.empty() && !one_row &&
           std::all_of(code_.results.begin(), code_.results.end(), [&](uint16_t plane) {
             const int read = code_.planes[plane].read;
             return loops_.columns.strides[read] == 1 && !IsInterleaved(read) && !IsIota(read);
           });
  }

  int64_t ElementSize(size_t index) const {
    const DType dtype = operand(index).dtype;
    return static_cast<int64_t>(
        SizeOf(operand(index).plane_distance == 0 ? dtype : RealType(dtype)));
  }
  int64_t PartOffset(size_t index, int part) const {
    return part * (IsInterleaved(index) ? ElementSize(index) / 2 : operand(index).plane_distance);
  }
  Block StripBlock(Steps from, Steps to) const {
    return {static_cast<size_t>(loops_.strip_rows), static_cast<size_t>(loops_.strip_columns), from,
            to};
  }
  Steps DenseSteps() const { return {loops_.strip_columns, 1}; }
  int32_t RegisterBytes(uint16_t plane) const {
    return static_cast<int32_t>(RoundUp(
        loops_.strip_rows * loops_.strip_columns * code_.planes[plane].element_size, kAlignment));
  }

  uint16_t AddStream(size_t index, int part = 0) {
    task_->streams_.push_back({index, PartOffset(index, part),
                               loops_.rows.strides[index] * ElementSize(index),
                               loops_.columns.strides[index] * ElementSize(index)});
    return task_->streams_.size() - 1;
  }

  void PlaceDirect(uint16_t plane, size_t index, int part) {
    task_->directs_.push_back({plane, AddStream(index, part)});
    placed_[plane] = true;
  }

  int32_t NewRegister(uint16_t plane) {
    const auto offset = static_cast<int32_t>(task_->workspace_bytes);
    task_->workspace_bytes += RegisterBytes(plane);
    return offset;
  }

  // With no registers to keep in the cache, a strip is as long as memory runs on. The processor
  // then prefetches best on its own.
  void LengthenStrips() {
    task_->strip_columns_ = loops_.columns.size;
    if (loops_.strip_rows > 1) task_->strip_rows_ = loops_.rows.size;
    if (task_->strip_rows_ * task_->strip_columns_ > kLongestStrip) task_->pauses = 0;
  }

  void CountPauses() {
    task_->pauses = CeilDiv(loops_.rows.size, loops_.strip_rows) *
                    CeilDiv(loops_.columns.size, loops_.strip_columns) *
                    (std::ssize(code_.instructions) + 1);
    for (const LoopAxis& axis : loops_.outer) task_->pauses *= axis.size;
  }

  void AddStores() {
    const auto& results = code_.results;
    const Steps steps = StepsOf(loops_, result_);
    const Block block = StripBlock(DenseSteps(), steps);
    const size_t size = code_.planes[results[0]].element_size;
    if (task_->streams_result) {
      task_->stores_.push_back({AddStream(result_), results[0], 0, steps});
      task_->stores_.back().copy = kernels::FindStreamingCopy(size);
      return;
    }
    if (IsInterleaved(result_)) {
      task_->stores_.push_back({AddStream(result_), results[0], results[1], steps});
      task_->stores_.back().merge = kernels::FindMerge(size, block);
      return;
    }
    for (int part = 0; part < std::ssize(results); ++part) {
      const uint16_t plane = results[part];
      const int read = code_.planes[plane].read;
      const bool has_own_place =
          placed_[plane] || (read >= 0 && (IsDirect(read) || IsScalarConstant(read)));
      if (IsDirect(result_) && !has_own_place) {
        PlaceDirect(plane, result_, part);
      } else {
        task_->stores_.push_back({AddStream(result_, part), plane, 0, steps});
        task_->stores_.back().copy = kernels::FindCopy(size, block);
      }
    }
  }

  void AddFold(bool in_place) {
    StripTask::Fold& fold = task_->fold_;
    fold.values = code_.results.front();
    fold.factors = code_.results.back();
    if (in_place) {
      fold.values_row_step = loops_.rows.strides[code_.planes[fold.values].read];
      fold.factors_row_step = loops_.rows.strides[code_.planes[fold.factors].read];
    }
    fold.totals_stream = AddStream(result_);
    fold.folds_rows = StripLoops::IsFolded(loops_.rows);
    fold.folds_columns = StripLoops::IsFolded(loops_.columns);
    fold.totals_step = fold.folds_columns ? loops_.rows.strides[result_] : 1;
    fold.kernel = code_.fold;
  }

  void AddLoad(uint16_t plane, bool in_place) {
    const PlaneCode::Plane& info = code_.planes[plane];
    const size_t read = info.read;
    if (in_place || info.is_scalar || info.is_interleaved || IsDirect(read))
      return PlaceDirect(plane, read, info.part);
    if (IsScalarConstant(read)) {
      task_->homes_.push_back({plane, true, constant_bytes_});
      constant_bytes_ += RegisterBytes(plane);
      return;
    }
    // A plane that is loaded straight into the result is in a new place each time.
    const bool moves = placed_[plane];
    if (!moves) task_->homes_.push_back({plane, false, NewRegister(plane)});

    const uint16_t twin = info.part == 0 ? plane + 1 : plane - 1;
    const bool splits =
        IsInterleaved(read) && code_.planes[twin].last_use >= 0 && !code_.planes[twin].is_scalar;
    if (splits && info.part == 1) {
      task_->loads_.back().may_repeat &= !moves;
      return;
    }
    StripTask::Transfer load{AddStream(read, info.part), plane, twin,
                             StepsOf(loops_, read, IsInterleaved(read) && !splits ? 2 : 1)};
    const Dims& strides = operand(read).strides;
    load.may_repeat = !moves && std::count(strides.begin(), strides.end(), 0) > 0;
    const Block block = StripBlock(load.steps, DenseSteps());
    if (splits) {
      load.split = kernels::FindSplit(info.element_size, block);
    } else if (IsIota(read)) {
      load.iota = kernels::FindIota(info.element_size);
      load.iota_size = info.element_size;
    } else {
      load.copy = kernels::FindCopy(info.element_size, block);
    }
    task_->loads_.push_back(load);
  }

  // A result takes over the register of a computed plane of its element size that is no longer
  // used.
  void AddInstructions() {
    struct Register {
      int32_t offset;
      uint16_t holder;
    };
    absl::InlinedVector<Register, 8> registers;
    task_->instructions_.reserve(code_.instructions.size());
    for (int i = 0; i < std::ssize(code_.instructions); ++i) {
      const PlaneCode::Instruction& instruction = code_.instructions[i];
      const auto results = absl::MakeConstSpan(instruction.planes).last(instruction.num_results);
      for (const uint16_t plane : results) {
        if (placed_[plane]) continue;
        auto* reused = std::find_if(registers.begin(), registers.end(), [&](Register candidate) {
          const PlaneCode::Plane& holder = code_.planes[candidate.holder];
          return holder.last_use <= i && candidate.holder != results[0] &&
                 holder.element_size == code_.planes[plane].element_size;
        });
        if (reused == registers.end())
          reused = &registers.emplace_back(Register{NewRegister(plane)});
        reused->holder = plane;
        task_->homes_.push_back({plane, false, reused->offset});
      }
      StripTask::Instruction& bound =
          task_->instructions_.emplace_back(StripTask::Instruction{instruction.kernel});
      std::copy(instruction.planes.begin(), instruction.planes.end(), bound.planes);
    }
  }

  absl::Status FillConstants() {
    if (constant_bytes_ == 0) return absl::OkStatus();
    task_->constants_ = AllocateBytes(constant_bytes_);
    if (task_->constants_ == nullptr)
      return absl::ResourceExhaustedError("out of memory for a plan");
    for (const StripTask::Home& home : task_->homes_) {
      if (!home.is_constant) continue;
      const PlaneCode::Plane& plane = code_.planes[home.plane];
      const std::byte* scalar = operand(plane.read).constant->data() +
                                PartOffset(plane.read, plane.part) +
                                binding_.stage.reads[plane.read].offset * ElementSize(plane.read);
      const Block block = StripBlock({0, 0}, DenseSteps());
      kernels::FindCopy(plane.element_size, block)(block, scalar,
                                                   task_->constants_.get() + home.offset);
    }
    return absl::OkStatus();
  }

  void AddOuterLoops() {
    for (const LoopAxis& axis : loops_.outer) {
      auto& loop =
          task_->outer_.emplace_back(StripTask::OuterLoop{axis.size, StripLoops::IsFolded(axis)});
      for (const StripTask::Stream& stream : task_->streams_) {
        loop.strides.push_back(axis.strides[stream.operand] * ElementSize(stream.operand));
      }
    }
  }

  const Binding& binding_;
  const size_t result_;
  const bool whole_numbers_;
  StripLoops loops_;
  PlaneCode code_;
  std::vector<bool> placed_;
  int32_t constant_bytes_ = 0;
  std::unique_ptr<StripTask> task_ = std::make_unique<StripTask>();
};

absl::StatusOr<std::unique_ptr<Task>> BindStrips(const Binding& binding) {
  StripLoops loops(binding);
  const Operand& first = binding.operands[0];
  const bool only_moves = binding.stage.terms.size() == 1 && FoldOf(binding) == nullptr &&
                          !binding.program[binding.stage.reads[0].value].Is<prim::Iota>();
  if (only_moves && first.plane_distance == 0 && binding.result().plane_distance == 0) {
    const bool streams = loops.columns.strides[0] == 1 && StreamsResult(binding, loops);
    return std::make_unique<CopyTask>(std::move(loops), SizeOf(first.dtype), streams);
  }
  return StripTaskBuilder(binding, std::move(loops)).Build();
}

}  // namespace phasor
