#include "phasor/runtime/phase_planner.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "phasor/graph/lowering.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/bfloat16_products.h"
#include "phasor/runtime/planning_watch.h"
#include "phasor/runtime/reference.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// A phase computes a constant anew, so that it stays one, unless the chain behind it is longer.
constexpr int kDeepestRecomputed = 64;
// Room for any list of sizes.
constexpr int64_t kMostRememberedElements = kMaxRank;

bool IsSourceOfChange(const Primitive& primitive) {
  return primitive.Is<prim::Parameter>() || primitive.Is<prim::RunCount>() ||
         primitive.Is<prim::Loop>() || primitive.Is<prim::Call>();
}

class PhasePlanner final : public Oracle {
 public:
  PhasePlanner(const Engine& engine, PhaseHistory& history) : engine_(engine), history_(history) {}

  absl::Status Run(const Signature& signature) {
    std::vector<std::pair<Endpoint, ir::Value>> feeds;
    absl::flat_hash_set<Endpoint> fed;
    for (size_t i = 0; i < signature.feeds.size(); ++i) {
      if (!fed.insert(signature.feeds[i]).second) {
        return absl::InvalidArgumentError(
            absl::StrCat(DescribeNode(*signature.feeds[i].node), " is fed twice"));
      }
      const TensorType& type = signature.feed_types[i];
      feeds.emplace_back(signature.feeds[i], builder_.Parameter(type.dtype, type.shape.dims()));
    }
    num_parameters_ = builder_.num_parameters();
    const ir::Values fetches = LowerGraph(feeds, signature.fetches, builder_, *this);
    // A failure of an earlier phase is not that of the node which waited for it.
    PHASOR_RETURN_IF_ERROR(guard_status_);
    PHASOR_RETURN_IF_ERROR(builder_.status());
    if (num_phases_ == 0) return AppendPhase(std::move(builder_).Finish(fetches));
    std::vector<ValueId> ids;
    for (const ir::Value value : fetches) ids.push_back(value.id());
    return AppendPhase(Part(ids, PendingEffects()));
  }

  absl::StatusOr<Tensor> Evaluate(ir::Value value) override {
    if (const auto* constant = value.primitive().As<prim::Constant>()) return constant->value;
    if (&value.builder() != &builder_) {
      return absl::InternalError("a shape depends on a value within the body of a loop");
    }
    // A lowering may try again after an error, but no phase can follow one that did not run.
    PHASOR_RETURN_IF_ERROR(guard_status_);
    if (const auto found = known_.find(value.id()); found != known_.end()) return found->second;
    std::vector<ValueId> origins;
    Program part = Part({value.id()}, {}, &origins, /*for_reference=*/true);
    if (std::none_of(part.primitives.begin(), part.primitives.end(), IsSourceOfChange)) {
      return WorkOut(std::move(part), origins);
    }
    absl::StatusOr<Tensor> guard = EndPhase(value.id());
    guard_status_.Update(guard.status());
    return guard;
  }

  void CountUses(ir::Value value, int change) override {
    if (&value.builder() != &builder_ || value.id() < 0) return;
    TrackNewValues();
    AddWaiting(value.id(), change);
  }

  const CustomKernel* FindKernel(std::string_view name) const override {
    const auto found = engine_.options().kernels.find(name);
    return found == engine_.options().kernels.end() ? nullptr : &found->second;
  }

 private:
  struct Tracked {
    ValueId behind;   // past any views, which are cheap to make again
    int waiting = 0;  // its uses by nodes yet to be lowered, and by values yet to be computed
    bool computed = false;
  };

  void AddWaiting(ValueId id, int change) { values_[values_[id].behind].waiting += change; }

  void WaitForOperands(const Primitive& primitive, int change) {
    if (primitive.Is<prim::View>()) return;
    for (const ValueId operand : primitive.operands) AddWaiting(operand, change);
  }

  void TrackNewValues() {
    const Program& program = builder_.program();
    for (auto id = static_cast<ValueId>(values_.size()); id < program.size(); ++id) {
      const Primitive& primitive = program[id];
      values_.push_back({primitive.Is<prim::View>() ? values_[primitive.operands[0]].behind : id});
      if (primitive.Is<prim::Result>()) results_of_[primitive.operands[0]].push_back(id);
      WaitForOperands(primitive, 1);
    }
  }

  absl::Span<const ValueId> PendingEffects() const {
    return absl::MakeSpan(builder_.program().effects).subspan(effects_done_);
  }

  // What is left to compute for these values, given the earlier phases.
  Program Part(absl::Span<const ValueId> results, absl::Span<const ValueId> effects,
               std::vector<ValueId>* origins = nullptr, bool for_reference = false) const {
    const auto replace = [&](ValueId id, Primitive& primitive) {
      if (const auto known = known_.find(id); known != known_.end()) {
        primitive = ConstantOf(known->second, primitive.origin);
      } else if (const auto met = met_.find(id); for_reference && met != met_.end()) {
        primitive = ConstantOf(met->second, primitive.origin);
      } else if (const auto exported = exported_.find(id); exported != exported_.end()) {
        primitive = {prim::Parameter{exported->second}, primitive.dtype, primitive.dims};
      }
    };
    return Extract(builder_.program(), results, effects, replace, origins);
  }

  // The result of a part that has only constants behind it.
  absl::StatusOr<Tensor> WorkOut(Program part, absl::Span<const ValueId> origins) {
    for (ValueId id = 0; id < part.results[0]; ++id) {
      if (!part[id].operands.empty() && part[id].num_elements() <= kMostRememberedElements) {
        part.results.push_back(id);
      }
    }
    RunState run(nullptr, PlanningWatch::options(), 0);
    const auto results = EvaluateReference(part, {}, 0, [&] { return run.ShouldStop(); });
    PHASOR_RETURN_IF_ERROR(run.status());
    PHASOR_RETURN_IF_ERROR(results.status());
    for (size_t i = 1; i < results->size(); ++i) met_[origins[part.results[i]]] = (*results)[i];
    return known_[origins[part.results[0]]] = results->front();
  }

  absl::Status AppendPhase(Program program, std::vector<ValueId> exports = {}) {
    if (engine_.options().bfloat16_products && !engine_.options().reference) {
      program = UseBfloat16Products(program);
    }
    PHASOR_ASSIGN_OR_RETURN(const std::shared_ptr<Phase> phase,
                            Phase::Of(std::move(program), num_parameters_, engine_.num_threads(),
                                      engine_.options().reference));
    phase->exports = std::move(exports);
    history_.Append(phase);
    return absl::OkStatus();
  }

  // `origins` has the id in the whole program of each value of `part`.
  absl::Status AppendGuardPhase(ValueId guard, Program part, absl::Span<const ValueId> origins) {
    std::vector<ValueId> exports = {guard};
    std::vector<int> depths(origins.size());  // what varies counts as too deep
    for (ValueId id = 0; id < std::ssize(origins); ++id) {
      const Primitive& primitive = part[id];
      depths[id] = IsSourceOfChange(primitive) ? kDeepestRecomputed + 1 : 0;
      for (const ValueId operand : primitive.operands) {
        depths[id] = std::max(depths[id], depths[operand] + 1);
      }
      if (primitive.Is<prim::Loop>() || primitive.Is<prim::Call>()) {
        // It gives all its results at once, even those that the guard does not need.
        for (const ValueId other : results_of_[origins[id]]) {
          if (values_[other].computed || values_[other].waiting == 0) continue;
          Primitive result = builder_.program()[other];
          result.operands = {id};
          part.results.push_back(part.Add(std::move(result)));
          exports.push_back(other);
        }
      } else if (depths[id] > kDeepestRecomputed && !primitive.Is<prim::Parameter>() &&
                 values_[origins[id]].waiting > 0 && origins[id] != guard) {
        part.results.push_back(id);
        exports.push_back(origins[id]);
      }
    }
    return AppendPhase(std::move(part), std::move(exports));
  }

  absl::StatusOr<Tensor> EndPhase(ValueId guard) {
    // Effects go with the phase, so that a failed assertion comes before the errors that it
    // foresaw.
    std::vector<ValueId> origins;
    Program part = Part({guard}, PendingEffects(), &origins);
    TrackNewValues();
    for (const ValueId id : origins) {
      if (!std::exchange(values_[id].computed, true)) WaitForOperands(builder_.program()[id], -1);
    }
    const size_t index = num_phases_++;
    if (index == history_.num_phases()) {
      PHASOR_RETURN_IF_ERROR(AppendGuardPhase(guard, std::move(part), origins));
    }
    effects_done_ = builder_.program().effects.size();
    for (const ValueId id : history_.phase(index).exports) exported_[id] = num_parameters_++;
    PHASOR_ASSIGN_OR_RETURN(const Tensor value, history_.GuardOf(index));
    return known_[guard] = value.Snapshot();
  }

  const Engine& engine_;
  PhaseHistory& history_;
  ir::Builder builder_;

  size_t num_phases_ = 0;
  int num_parameters_ = 0;
  size_t effects_done_ = 0;
  absl::Status guard_status_;
  absl::flat_hash_map<ValueId, Tensor> known_;
  // Small values that were met on the way to known ones. Plans compute them with their own kernels.
  absl::flat_hash_map<ValueId, Tensor> met_;
  absl::flat_hash_map<ValueId, int> exported_;  // to the parameter that holds it
  std::vector<Tracked> values_;
  absl::flat_hash_map<ValueId, std::vector<ValueId>> results_of_;  // each Loop and Call
};

}  // namespace

absl::Status PlanPhases(const Engine& engine, const Signature& signature, PhaseHistory& history) {
  try {
    return PhasePlanner(engine, history).Run(signature);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory while planning");
  }
}

}  // namespace phasor
