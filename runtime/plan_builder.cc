// Turns a program into a Plan: runs the passes, places each buffer and binds each stage.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/graph/node.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/arena.h"
#include "phasor/runtime/fft_edges.h"
#include "phasor/runtime/fft_stage.h"
#include "phasor/runtime/fold_constants.h"
#include "phasor/runtime/form_stages.h"
#include "phasor/runtime/layout.h"
#include "phasor/runtime/lookahead.h"
#include "phasor/runtime/plan.h"
#include "phasor/runtime/prepare_products.h"
#include "phasor/runtime/region.h"
#include "phasor/runtime/simplify.h"
#include "phasor/runtime/split_folds.h"

namespace phasor {
namespace {

using Address = Step::Address;

// In scratch, an axis along which tiles are cut is only as long as a tile.
struct Shrink {
  int64_t stride;
  int64_t extent;
  int64_t tile_size;

  // For an element's number or a stride, given that the axis owns a digit of the numbers.
  int64_t Apply(int64_t number) const {
    const int64_t period = stride * extent;
    return number / period * stride * tile_size + number % period;
  }
};

// A value that stages read or write.
struct Buffer {
  static constexpr int kUnplaced = -3;

  int base = kUnplaced;  // see Step::Address
  int64_t offset = 0;
  int64_t bytes = 0;  // while it holds a part of the arena or of the scratch
  int64_t plane_distance = 0;
  absl::InlinedVector<Shrink, 2> shrinks;  // outermost first

  int first_region = -1;
  int last_region = -1;
  int last_stage = -1;
  bool takes_planes = true;
};

// Unused bytes between the scratch of two threads. A CPU follows a strided loop far past its end,
// and would take lines away from the neighbour, which can cost all that the second thread gains.
int64_t GapAfter(int64_t scratch_bytes) {
  constexpr int64_t kLargestGap = 1 << 20;
  if (scratch_bytes > INT64_MAX / 2) return 0;  // it cannot be allocated anyway
  return 3 * std::min(scratch_bytes, PaddedSize(kLargestGap / 3));
}

template <typename Visit>
void ForEachAccess(const Stage& stage, Visit visit) {
  for (const Access& read : stage.reads) visit(read);
  for (const Access& write : stage.writes) visit(write);
}

// A step reads constants by their addresses, so packed weights must not take their place.
void KeepUsedConstants(const Binding& binding, const Task& task) {
  for (int read = 0; read < std::ssize(binding.stage.reads); ++read) {
    const Tensor* constant = binding.operands[read].constant;
    if (constant != nullptr &&
        std::count(task.unused_reads.begin(), task.unused_reads.end(), read) == 0) {
      constant->data();
    }
  }
}

std::string NameOf(const Program& program, const Stage& stage) {
  std::string name;
  const auto append = [&](std::string_view word) {
    absl::StrAppend(&name, name.empty() ? "" : " ", word);
  };
  for (const Term& term : stage.terms) {
    if (term.read < 0) append(program[term.value].name());
  }
  const Primitive& primitive = program[stage.value];
  if (const auto* reduce = primitive.As<prim::Reduce>()) {
    append(absl::StrCat("reduce_", InfoOf(reduce->opcode).name));
  } else if (stage.kind != &kMapStage) {
    append(primitive.name());
  }
  return name.empty() ? "copy" : name;
}

}  // namespace

class PlanBuilder {
 public:
  PlanBuilder(Program program, std::vector<Stage> stages, Schedule schedule, int num_parameters,
              int num_threads)
      : program_(std::move(program)),
        num_parameters_(num_parameters),
        num_threads_(num_threads),
        stages_(std::move(stages)),
        schedule_(std::move(schedule)),
        buffers_(program_.size()) {}

  absl::StatusOr<Plan> Build() && {
    FindLifetimes();
    PlaceGivenBuffers();
    plan_.steps_.reserve(schedule_.regions.size());
    for (int index = 0; index < std::ssize(schedule_.regions); ++index) {
      PHASOR_RETURN_IF_ERROR(AddStep(index));
    }
    plan_.workspace_bytes_ = arena_.size();
    FindOverwritableParameters();
    return std::move(plan_);
  }

 private:
  void FindLifetimes() {
    for (int index = 0; index < std::ssize(schedule_.regions); ++index) {
      for (const int stage : schedule_.regions[index].stages) {
        ForEachAccess(stages_[stage], [&](const Access& access) {
          Buffer& buffer = buffers_[access.value];
          if (buffer.first_region < 0) buffer.first_region = index;
          buffer.last_region = index;
          buffer.last_stage = stage;
          // Fold kernels take complex numbers whole.
          const Primitive& value = program_[stages_[stage].value];
          buffer.takes_planes &= stages_[stage].kind->takes_planes &&
                                 !(value.Is<prim::Reduce>() && IsComplex(value.dtype));
        });
      }
    }
  }

  void PlaceGivenBuffers() {
    for (ValueId id = 0; id < program_.size(); ++id) {
      Buffer& buffer = buffers_[id];
      if (buffer.first_region < 0) continue;
      if (const auto* parameter = program_[id].As<prim::Parameter>()) {
        buffer.base = Plan::kFirstParameterBase + parameter->index;
      } else if (const auto* constant = program_[id].As<prim::Constant>()) {
        buffer.base = Address::kAbsolute;
        buffer.offset =
            reinterpret_cast<intptr_t>(plan_.constants_.emplace_back(constant->value).address());
        plan_.own_bytes_ += sizeof(Tensor);
      } else if (program_[id].Is<prim::Iota>()) {
        buffer.base = Address::kAbsolute;  // never read: see the map stage
      }
    }
    for (int i = 0; i < std::ssize(program_.results); ++i) {
      if (program_[program_.results[i]].num_elements() == 0) continue;
      buffers_[program_.results[i]].base = Plan::kFirstParameterBase + num_parameters_ + i;
    }
  }

  // Places a value that the stage at `position` is the first to write.
  void Place(const Access& write, const Region& region, size_t position, Arena& scratch) {
    Buffer& buffer = buffers_[write.value];
    const Primitive& value = program_[write.value];
    if (buffer.first_region != buffer.last_region) {
      buffer.base = Plan::kWorkspaceBase;
      buffer.bytes = value.byte_size();
      buffer.offset = arena_.Take(buffer.bytes);
    } else {
      for (const TileAxis& axis : region.axes) {
        buffer.shrinks.push_back(
            {write.strides[axis.stage_axes[position]], axis.extent, axis.tile_size});
      }
      std::sort(buffer.shrinks.begin(), buffer.shrinks.end(),
                [](const Shrink& a, const Shrink& b) { return a.stride > b.stride; });
      int64_t elements = value.num_elements();
      for (const Shrink& shrink : buffer.shrinks) {
        elements = shrink.Apply(RoundUp(elements, shrink.stride * shrink.extent));
      }
      buffer.base = Address::kScratch;
      buffer.bytes = elements * static_cast<int64_t>(SizeOf(value.dtype));
      if (IsComplex(value.dtype) && buffer.takes_planes) {
        buffer.plane_distance = PaddedSize(buffer.bytes / 2);
        buffer.bytes = 2 * buffer.plane_distance;
      }
      buffer.offset = scratch.Take(buffer.bytes);
    }
    plan_.largest_buffer_bytes_ = std::max(plan_.largest_buffer_bytes_, buffer.bytes);
  }

  void AddOperand(const Access& access, const Region& region, size_t position, Binding& binding,
                  Step::Call& call) const {
    const Buffer& buffer = buffers_[access.value];
    const Primitive& value = program_[access.value];
    const auto* constant = value.As<prim::Constant>();
    Operand& operand = binding.operands.emplace_back(
        Operand{value.dtype, access.strides, access.inner, buffer.plane_distance,
                constant ? &constant->value : nullptr, buffer.base == Address::kScratch});
    int64_t first = access.offset;
    for (const Shrink& shrink : buffer.shrinks) {
      first = shrink.Apply(first);
      for (int64_t& stride : operand.strides) stride = shrink.Apply(stride);
    }
    const auto size = static_cast<int64_t>(
        SizeOf(buffer.plane_distance != 0 ? RealType(value.dtype) : value.dtype));
    Address& address =
        call.operands.emplace_back(Address{buffer.base, buffer.offset + first * size});
    for (size_t i = 0; buffer.base != Address::kScratch && i < region.axes.size(); ++i) {
      address.strides[i] = access.strides[region.axes[i].stage_axes[position]] * size;
    }
  }

  absl::Status AddCall(const Region& region, size_t position, int variants, Arena& scratch,
                       Step& step) {
    const Stage& stage = stages_[region.stages[position]];
    Step::Call& call = step.calls.emplace_back();
    Binding binding{program_, stage, stage.extents, {}, num_threads_};
    binding.operands.reserve(stage.reads.size() + stage.writes.size());
    ForEachAccess(
        stage, [&](const Access& access) { AddOperand(access, region, position, binding, call); });
    call.region_axes.assign(stage.num_free(), -1);

    size_t workspace_bytes = 0;
    for (int variant = 0; variant < variants; ++variant) {
      for (int i = 0; i < std::ssize(region.axes); ++i) {
        const TileAxis& axis = region.axes[i];
        const bool is_short = (variant & step.axes[i].short_bit) != 0;
        binding.extents[axis.stage_axes[position]] =
            is_short ? axis.extent % axis.tile_size : axis.tile_size;
        call.region_axes[axis.stage_axes[position]] = i;
      }
      PHASOR_ASSIGN_OR_RETURN(call.tasks.emplace_back(), stage.kind->bind(binding));
      const Task& task = *call.tasks.back();
      KeepUsedConstants(binding, task);
      workspace_bytes = std::max(workspace_bytes, task.workspace_bytes);
      plan_.own_bytes_ += task.own_bytes + sizeof(Step::Call);
      if (!task.not_real_time.empty()) plan_.not_real_time_ = task.not_real_time;
    }
    if (workspace_bytes > 0) {
      call.workspace_offset = scratch.Take(static_cast<int64_t>(workspace_bytes));
      scratch.Release(call.workspace_offset, static_cast<int64_t>(workspace_bytes));
    }
    return absl::OkStatus();
  }

  // Frees the buffers in `arena`, of this base, that the stage is the last to touch.
  void ReleaseAfter(int stage, int base, Arena& arena) {
    ForEachAccess(stages_[stage], [&](const Access& access) {
      Buffer& buffer = buffers_[access.value];
      if (buffer.base != base || buffer.last_stage != stage || buffer.bytes == 0) return;
      arena.Release(buffer.offset, std::exchange(buffer.bytes, 0));
    });
  }

  absl::Status AddStep(int index) {
    const Region& region = schedule_.regions[index];
    Step& step = plan_.steps_.emplace_back();
    step.parallel = region.parallel;
    step.calls.reserve(region.stages.size());
    int variants = 1;
    for (const TileAxis& axis : region.axes) {
      const bool has_short_tile = axis.extent % axis.tile_size != 0;
      step.axes.push_back(
          {CeilDiv(axis.extent, axis.tile_size), axis.tile_size, has_short_tile ? variants : 0});
      step.num_tiles *= step.axes.back().tiles;
      if (has_short_tile) variants *= 2;
    }

    Arena scratch;
    size_t most_operands = 0;
    for (const int stage : region.stages) {
      most_operands =
          std::max(most_operands, stages_[stage].reads.size() + stages_[stage].writes.size());
    }
    scratch.Take(static_cast<int64_t>(most_operands * sizeof(std::byte*)));
    for (size_t position = 0; position < region.stages.size(); ++position) {
      for (const Access& write : stages_[region.stages[position]].writes) {
        if (buffers_[write.value].base == Buffer::kUnplaced)
          Place(write, region, position, scratch);
      }
      PHASOR_RETURN_IF_ERROR(AddCall(region, position, variants, scratch, step));
      ReleaseAfter(region.stages[position], Address::kScratch, scratch);
    }

    AddStreams(region, stages_, program_, step);
    step.scratch_bytes = scratch.size();
    const int64_t copies = step.parallel ? std::min<int64_t>(num_threads_, step.num_tiles) : 1;
    if (copies > 1) plan_.not_real_time_ = "it shares work among threads; set num_threads to 1";
    if (copies > 1) step.scratch_bytes += GapAfter(scratch.size());
    const int64_t bytes = std::min(step.scratch_bytes, INT64_MAX / copies) * copies;
    step.scratch_offset = arena_.Take(bytes);
    arena_.Release(step.scratch_offset, bytes);
    for (const int stage : region.stages) ReleaseAfter(stage, Plan::kWorkspaceBase, arena_);
    AddNotes(region, step);
    return absl::OkStatus();
  }

  void AddNotes(const Region& region, const Step& step) {
    Plan::StepNotes& notes = plan_.notes_.emplace_back();
    const auto credit = [&](ValueId id) {
      const Node* node = program_[id].origin;
      if (node != nullptr && std::count(notes.nodes.begin(), notes.nodes.end(), node) == 0) {
        notes.nodes.push_back(node);
      }
    };
    std::string unfused;
    for (const int index : region.stages) {
      const Stage& stage = stages_[index];
      absl::StrAppend(&notes.stages, notes.stages.empty() ? "" : " > ", NameOf(program_, stage));
      for (const Term& term : stage.terms) {
        if (term.read < 0) credit(term.value);
      }
      credit(stage.value);
      if (stage.kind->flops != nullptr) notes.flops += stage.kind->flops(program_, stage);
      ForEachAccess(stage, [&](const Access& access) {
        const Primitive& value = program_[access.value];
        if (buffers_[access.value].base == Address::kScratch || value.Is<prim::Iota>()) return;
        if (stage.kind == &kFftStage && access.inner.size() > 1) return;  // only prefetched
        const int64_t elements =
            std::min(ElementsTouched(access, stage.extents), value.num_elements());
        notes.bytes += static_cast<double>(elements * SizeOf(value.dtype));
      });
      if (schedule_.reasons[index].empty()) continue;
      const Primitive& value = program_[stage.writes[0].value];
      absl::StrAppend(&unfused, "  ", value.dtype, DimsString(value.dims),
                      " goes through memory: ", schedule_.reasons[index], "\n");
    }
    notes.layout =
        absl::StrCat("  ", step.num_tiles, step.num_tiles == 1 ? " tile" : " tiles",
                     step.parallel ? " in parallel, " : ", ", static_cast<int64_t>(notes.bytes),
                     " bytes moved, ", step.scratch_bytes, " bytes of scratch\n", unfused);
    plan_.own_bytes_ += sizeof(Step) + sizeof(notes) + notes.stages.size() + notes.layout.size();
  }

  // A lone map stage reads each strip before it writes that strip. Stages before it may compute
  // scalars for it, from other parameters.
  void FindOverwritableParameters() {
    if (stages_.empty()) return;
    const Stage& stage = stages_.back();
    if (program_[stage.value].Is<prim::Reduce>() || stage.kind != &kMapStage) return;
    std::vector<ValueId> read_earlier;
    for (const Stage& earlier : absl::MakeConstSpan(stages_).first(stages_.size() - 1)) {
      if (program_[earlier.value].num_elements() != 1 || !program_[stage.value].Is<prim::Map>() ||
          program_.results.size() != 1 || !program_.effects.empty()) {
        return;
      }
      for (const Access& read : earlier.reads) read_earlier.push_back(read.value);
    }
    const Access& write = stage.writes[0];
    for (const Access& read : stage.reads) {
      const auto* parameter = program_[read.value].As<prim::Parameter>();
      const auto in_step = [&](const Access& other) {
        if (other.value != read.value) return true;
        for (int axis = 0; axis < stage.num_free(); ++axis) {
          if (stage.extents[axis] > 1 && other.strides[axis] != write.strides[axis]) return false;
        }
        return other.offset == write.offset;
      };
      if (parameter != nullptr && program_[read.value].dtype == program_[write.value].dtype &&
          std::count(read_earlier.begin(), read_earlier.end(), read.value) == 0 &&
          std::all_of(stage.reads.begin(), stage.reads.end(), in_step)) {
        plan_.overwritable_parameters_.push_back(parameter->index);
      }
    }
  }

  Program program_;
  const int num_parameters_;
  const int num_threads_;
  const std::vector<Stage> stages_;
  const Schedule schedule_;
  std::vector<Buffer> buffers_;
  Arena arena_;
  Plan plan_;
};

absl::StatusOr<Plan> Plan::Compile(Program program, int num_parameters, int num_threads) {
  size_t grown_bytes = 0;
  program = Simplify(program);
  PHASOR_ASSIGN_OR_RETURN(program, FoldConstants(std::move(program), grown_bytes));
  program = RideOnFfts(PrepareProducts(SinkTransposes(std::move(program))));
  absl::StatusOr<Plan> plan = Schedule(std::move(program), num_parameters, num_threads);
  if (plan.ok()) plan->own_bytes_ += grown_bytes;
  return plan;
}

absl::StatusOr<Plan> Plan::Schedule(Program program, int num_parameters, int num_threads) {
  Program prepared = PrepareMaps(std::exchange(program, {}));
  std::vector<Stage> stages = FormStages(prepared);
  stages = SplitLongFolds(prepared, std::move(stages));
  stages = SplitLongFfts(prepared, std::move(stages));
  auto schedule = FormRegions(prepared, stages);
  LayOutFftValues(prepared, stages, schedule);
  return PlanBuilder(std::move(prepared), std::move(stages), std::move(schedule), num_parameters,
                     num_threads)
      .Build();
}

}  // namespace phasor
