#include "phasor/runtime/fold_constants.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "phasor/graph/reclaimable_bytes.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/plan.h"
#include "phasor/runtime/planning_watch.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/shared_cache.h"
#include "phasor/runtime/simplify.h"

namespace phasor {
namespace {

// Room for windows, filter banks and position tables, which grow from a few scalars.
constexpr int64_t kLargestGrownElements = 1 << 18;
// Weights may grow a little, as when they are padded.
constexpr int64_t kMostGrowth = 4;
// A reduction or a product over more grown elements than this is left to a run, which can be
// stopped.
constexpr int64_t kMostGrownElementsRead = 1 << 22;
// Looking up anything smaller would cost more than computing it.
constexpr int64_t kSmallestSharedBytes = 4096;
// A longer recipe is not worth writing out as a key.
constexpr size_t kLongestKey = 1 << 14;

struct Folded {
  Tensor value;
  std::vector<Tensor> sources;  // whose addresses are in its key
};

// For each value that is to be known when planning, the elements of the constants behind it, and
// otherwise -1.
std::vector<int64_t> FindConstantValues(const Program& program) {
  std::vector<int64_t> behind(program.size(), -1);
  for (ValueId id = 0; id < program.size(); ++id) {
    const Primitive& primitive = program[id];
    if (primitive.Is<prim::Parameter>() || primitive.Is<prim::RunCount>() ||
        primitive.Is<prim::Check>() || primitive.Is<prim::Loop>() || primitive.Is<prim::Call>()) {
      continue;
    }
    int64_t elements = primitive.Is<prim::Constant>() ? primitive.num_elements() : 0;
    for (const ValueId operand : primitive.operands) {
      if (elements < 0 || behind[operand] < 0) {
        elements = -1;
      } else if (primitive.Is<prim::Assemble>()) {
        elements = std::min(elements + behind[operand], kMaxElements);
      } else {
        elements = std::max(elements, behind[operand]);
      }
    }
    const bool takes_no_memory = primitive.Is<prim::View>() || primitive.Is<prim::Iota>();
    const bool is_quick =
        std::all_of(primitive.operands.begin(), primitive.operands.end(), [&](ValueId operand) {
          return program[operand].num_elements() <=
                 std::max(kMostGrownElementsRead, kMostGrowth * elements);
        });
    if (takes_no_memory ||
        (is_quick &&
         primitive.num_elements() <= std::max(kLargestGrownElements, kMostGrowth * elements))) {
      behind[id] = elements;
    }
  }
  return behind;
}

// The constant values that the rest of the program needs in memory.
std::vector<ValueId> FindValuesToFold(const Program& program, size_t& grown_bytes) {
  const std::vector<int64_t> behind = FindConstantValues(program);
  enum Need : uint8_t { kNone, kStrided, kDense };
  std::vector<Need> needs(program.size(), kNone);
  for (const ValueId id : program.results) needs[id] = kStrided;
  for (const ValueId id : program.effects) needs[id] = kStrided;
  std::vector<ValueId> values;
  for (ValueId id = program.size(); id-- > 0;) {
    const Primitive& primitive = program[id];
    if (needs[id] == kNone || primitive.Is<prim::Constant>() || primitive.Is<prim::Iota>())
      continue;
    const bool stays_a_view =
        primitive.Is<prim::View>() &&
        (needs[id] == kStrided || primitive.num_elements() > kMostGrowth * behind[id]);
    if (behind[id] >= 0 && !stays_a_view) {
      values.push_back(id);
      if (primitive.num_elements() > kMostGrowth * behind[id]) grown_bytes += primitive.byte_size();
      continue;
    }
    // Views that are left after simplifying do not compose, and a loop takes its operands dense.
    const Need need = primitive.Is<prim::View>() || primitive.Is<prim::Loop>() ? kDense : kStrided;
    for (const ValueId operand : primitive.operands)
      needs[operand] = std::max(needs[operand], need);
  }
  return values;
}

// Says how a value is computed, in full. Empty if that is too long, or uses a primitive that
// weights seldom pass through.
std::string RecipeOf(const Program& program, ValueId value, std::vector<Tensor>& sources) {
  std::string key = KeyOf("folded", InstructionSetKey());
  std::vector<ValueId> pending = {value};
  while (!pending.empty()) {
    const Primitive& primitive = program[pending.back()];
    pending.pop_back();
    pending.insert(pending.end(), primitive.operands.begin(), primitive.operands.end());
    key += KeyOf(primitive.name(), primitive.dtype, primitive.dims, primitive.operands.size());
    if (const auto* constant = primitive.As<prim::Constant>()) {
      if (primitive.byte_size() <= static_cast<int64_t>(kAlignment)) {
        key.append(reinterpret_cast<const char*>(constant->value.data()), primitive.byte_size());
      } else {
        AppendToKey(key, sources.emplace_back(constant->value).address());
      }
    } else if (const auto* view = primitive.As<prim::View>()) {
      key += KeyOf("", view->offset, view->strides);
    } else if (const auto* assemble = primitive.As<prim::Assemble>()) {
      for (const Dims& origin : assemble->origins) AppendToKey(key, origin);
    } else if (const auto* reduce = primitive.As<prim::Reduce>()) {
      AppendToKey(key, reduce->opcode);
    } else if (!primitive.Is<prim::Map>() && !primitive.Is<prim::Iota>() &&
               !primitive.Is<prim::Dot>() && !primitive.Is<prim::Gather>()) {
      return "";
    }
    if (key.size() > kLongestKey) return "";
  }
  return key;
}

Tensor TensorOf(const std::shared_ptr<const void>& shared) {
  return ReclaimableBytes::Holding({shared, &static_cast<const Folded*>(shared.get())->value});
}

absl::StatusOr<std::vector<Tensor>> Compute(const Program& program, absl::Span<const ValueId> ids) {
  const Program part = Extract(program, ids, {}, [](ValueId, Primitive&) {});
  PHASOR_ASSIGN_OR_RETURN(const Plan plan, Plan::Schedule(part, 0, 1));
  const std::shared_ptr<std::byte> workspace = AllocateBytes(plan.workspace_bytes());
  if (workspace == nullptr) return absl::ResourceExhaustedError("out of memory for constants");
  std::vector<std::byte*> bases = {workspace.get()};
  std::vector<Tensor> values;
  for (const ValueId id : ids) {
    PHASOR_ASSIGN_OR_RETURN(values.emplace_back(),
                            Tensor::Allocate(program[id].dtype, program[id].dims));
    bases.push_back(values.back().mutable_data());
  }
  RunState run(nullptr, PlanningWatch::options(), 0);
  plan.Run(bases.data(), run);
  PHASOR_RETURN_IF_ERROR(run.status());
  return values;
}

}  // namespace

absl::StatusOr<Program> FoldConstants(Program program, size_t& grown_bytes) {
  std::vector<std::pair<ValueId, Tensor>> known;
  std::vector<ValueId> missing;
  std::vector<std::pair<std::string, Folded>> to_share;
  for (const ValueId id : FindValuesToFold(program, grown_bytes)) {
    Folded folded;
    std::string key =
        program[id].byte_size() < kSmallestSharedBytes ? "" : RecipeOf(program, id, folded.sources);
    if (const auto shared = key.empty() ? nullptr : FindShared(key)) {
      known.emplace_back(id, TensorOf(shared));
    } else {
      missing.push_back(id);
      to_share.emplace_back(std::move(key), std::move(folded));
    }
  }
  if (!missing.empty()) {
    absl::StatusOr<std::vector<Tensor>> computed = Compute(program, missing);
    // A bad index is left for a run to meet, as this may be the body of a loop of no trips.
    if (absl::IsOutOfRange(computed.status())) return program;
    PHASOR_ASSIGN_OR_RETURN(const std::vector<Tensor> values, std::move(computed));
    for (size_t i = 0; i < missing.size(); ++i) {
      auto& [key, folded] = to_share[i];
      folded.value = ReclaimableBytes::Adopt(values[i]);
      known.emplace_back(missing[i], key.empty()
                                         ? folded.value
                                         : TensorOf(Share(key, std::make_shared<Folded>(folded))));
    }
  }
  if (known.empty()) return program;
  for (const auto& [id, value] : known)
    program.primitives[id] = ConstantOf(value, program[id].origin);
  return Simplify(program);
}

}  // namespace phasor
