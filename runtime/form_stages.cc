#include "phasor/runtime/form_stages.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "phasor/runtime/map_stage.h"
#include "phasor/runtime/rewrite.h"
#include "phasor/runtime/views.h"

namespace phasor {
namespace {

// A cheap map is recomputed for at most this many uses.
constexpr size_t kMostRecomputations = 4;
// Up to about this size, the overhead of another stage costs more than repeating any map.
constexpr int64_t kTinyStageElements = 64;

// A stage is repeated for the pieces of a concatenation only if they are few, and it is large.
constexpr int kMostParts = 16;
constexpr int64_t kFewestElementsInParts = 1 << 14;

const StageKind* KindOf(const Primitive& primitive) {
  if (primitive.Is<prim::Fft>()) return &kFftStage;
  if (primitive.Is<prim::Dot>()) return &kDotStage;
  if (primitive.Is<prim::Conv>()) return &kConvStage;
  if (primitive.Is<prim::Scan>()) return &kScanStage;
  if (primitive.Is<prim::Gather>()) return &kGatherStage;
  if (primitive.Is<prim::Blend>()) return &kBlendStage;
  if (primitive.Is<prim::Scatter>()) return &kScatterStage;
  if (primitive.Is<prim::Sort>()) return &kSortStage;
  if (primitive.Is<prim::Check>()) return &kCheckStage;
  if (primitive.Is<prim::RunCount>()) return &kRunCountStage;
  if (primitive.Is<prim::Loop>()) return &kLoopStage;
  if (primitive.Is<prim::Call>()) return &kCallStage;
  return &kMapStage;
}

// Works back from the results. When a value's turn comes, every read of it is known.
class StageFormer {
 public:
  explicit StageFormer(Program& program) : program_(program) {}

  std::vector<Stage> Run() {
    ClaimResults();
    for (ValueId id = program_.size(); id-- > 0;) Visit(id);
    std::vector<std::pair<int, int>> order;
    order.reserve(drafts_.size());
    for (const Draft& draft : drafts_) order.emplace_back(draft.turn, order.size());
    std::sort(order.rbegin(), order.rend());
    std::vector<Stage> stages;
    stages.reserve(drafts_.size());
    for (const auto& [turn, index] : order) stages.push_back(Finish(std::move(drafts_[index])));
    return stages;
  }

 private:
  // Until a map stage is finished, its terms and its reads go one to one, and its first term is the
  // one that it writes.
  struct Draft {
    Stage stage;
    int turn;                  // counted from the end of the run
    int parts = 1;             // how many stages it has been cut into
    std::vector<int> same_as;  // for each term, itself or the twin that stands for it
  };

  struct Use {
    int draft;
    int read;
  };

  bool IsMapStage(Use use) const { return drafts_[use.draft].stage.kind == &kMapStage; }
  Access& ReadOf(Use use) { return drafts_[use.draft].stage.reads[use.read]; }

  void ClaimResults() {
    stored_.resize(program_.size());
    for (ValueId& result : program_.results) {
      if (program_[result].num_elements() == 0) continue;
      ValueId id = program_.WithoutReshapes(result);
      if (stored_[id] || program_[id].Is<prim::Parameter>() || program_[id].Is<prim::Constant>() ||
          program_[id].Is<prim::Iota>()) {
        id = program_.Add(ReshapeOf(program_, id, program_[id].dims));
        stored_.emplace_back();
      }
      stored_[id] = true;
      result = id;
    }
    uses_.resize(program_.size());
    needed_.resize(program_.size());
    for (const ValueId id : program_.effects) needed_[id] = true;
  }

  void Visit(ValueId id) {
    std::vector<Use> uses = std::move(uses_[id]);
    if (uses.empty() && !stored_[id] && !needed_[id]) return;
    const Primitive& primitive = program_[id];
    MergeTwins(uses);
    if (primitive.Is<prim::Parameter>() || primitive.Is<prim::Constant>()) return;

    if (primitive.Is<prim::Iota>()) {
      // Only a map stage can count for itself.
      for (const Use use : uses) stored_[id] = stored_[id] || !IsMapStage(use);
      if (stored_[id]) StoreIota(id, uses);
    } else if (primitive.Is<prim::View>()) {
      VisitView(id, uses);
    } else if (primitive.Is<prim::Map>()) {
      VisitMap(id, uses);
    } else if (primitive.Is<prim::Assemble>()) {
      if (!stored_[id] && !needed_[id] && ReadPieces(id, uses)) return;
      for (size_t piece = primitive.operands.size(); piece-- > 0;) {
        AddStage(id, kMapStage, DescribePiece(program_, id, piece));
      }
    } else if (primitive.Is<prim::Result>()) {
      needed_[primitive.operands[0]] = true;
      results_of_[primitive.operands[0]].push_back(id);
    } else {
      Stage stage = KindOf(primitive)->describe(program_, id);
      if (const auto results = results_of_.find(id); results != results_of_.end()) {
        for (const ValueId result : results->second) {
          stage.writes.push_back(WholeValue(program_, result, {}));
        }
      }
      AddStage(id, *KindOf(primitive), std::move(stage));
    }
  }

  // Leaves one of the reads that a map stage makes of the same elements.
  void MergeTwins(std::vector<Use>& uses) {
    std::sort(uses.begin(), uses.end(),
              [](Use a, Use b) { return std::pair(a.draft, a.read) < std::pair(b.draft, b.read); });
    size_t kept = 0;
    for (const Use use : uses) {
      size_t other = IsMapStage(use) ? kept : 0;
      while (other > 0 && uses[other - 1].draft == use.draft &&
             ReadOf(uses[other - 1]) != ReadOf(use)) {
        --other;
      }
      if (other > 0 && uses[other - 1].draft == use.draft) {
        drafts_[use.draft].same_as[use.read] = uses[other - 1].read;
      } else {
        uses[kept++] = use;
      }
    }
    uses.resize(kept);
  }

  int AddStage(ValueId id, const StageKind& kind, Stage stage) {
    stage.kind = &kind;
    stage.value = id;
    const int index = static_cast<int>(drafts_.size());
    Draft& draft = drafts_.emplace_back(Draft{std::move(stage), index});
    for (int read = 0; read < std::ssize(draft.stage.reads); ++read) {
      const ValueId source = draft.stage.reads[read].value;
      if (source != id) uses_[source].push_back({index, read});
    }
    if (&kind == &kMapStage) {
      draft.stage.terms = {{.read = 0}};
      draft.same_as = {0};
    }
    return index;
  }

  // A stage that writes a Map or a View, and so far reads that value itself.
  Use Store(ValueId id) { return {AddStage(id, kMapStage, kMapStage.describe(program_, id)), 0}; }

  void StoreIota(ValueId id, absl::Span<const Use> uses) {
    const ValueId copy = program_.Add(ReshapeOf(program_, id, program_[id].dims));
    Stage stage = kMapStage.describe(program_, id);
    stage.writes[0].value = copy;
    AddStage(id, kMapStage, std::move(stage));
    for (const Use use : uses) ReadOf(use).value = copy;
  }

  void VisitView(ValueId id, absl::Span<const Use> uses) {
    bool stored = stored_[id];
    for (const Use use : uses) stored = !LookThrough(id, use) || stored;
    if (stored) LookThrough(id, Store(id));
    if (needed_[id]) needed_[program_[id].operands[0]] = true;
  }

  bool LookThrough(ValueId id, Use use) {
    const Primitive& view = program_[id];
    Stage& stage = drafts_[use.draft].stage;
    for (;;) {
      const Access& read = stage.reads[use.read];
      const Composition composition = ComposeViews(stage.SizesOf(read), {read.offset, read.strides},
                                                   view.dims, *view.As<prim::View>());
      if (composition.walk) {
        Access through{view.operands[0], composition.walk->offset, composition.walk->strides,
                       read.inner};
        if (stage.kind->accepts && !stage.kind->accepts(stage, use.read, through)) return false;
        stage.reads[use.read] = std::move(through);
        uses_[view.operands[0]].push_back(use);
        return true;
      }
      if (composition.split_axis < 0 || !stage.kind->splits_axes) return false;
      if (composition.split_axis < stage.num_free()) {
        stage.SplitAxis(composition.split_axis, composition.split_size);
      } else if (IsMapStage(use)) {
        SplitFoldedAxis(stage, composition.split_axis - stage.num_free(), composition.split_size);
      } else {
        return false;
      }
    }
  }

  // Cuts the stages that read a concatenation into one for each piece, so that none is copied.
  bool ReadPieces(ValueId id, absl::Span<const Use> uses) {
    if (program_[id].num_elements() < kFewestElementsInParts || !AreOfOneValue(uses)) return false;
    std::vector<std::vector<Stage>> parts;
    for (const Use use : uses) {
      const Draft& draft = drafts_[use.draft];
      if (!IsMapStage(use) || draft.parts * std::ssize(program_[id].operands) > kMostParts ||
          parts.emplace_back(CutAlongPieces(program_, draft.stage, use.read)).empty()) {
        return false;
      }
    }
    for (size_t i = 0; i < uses.size(); ++i) Replace(id, uses[i], std::move(parts[i]));
    return true;
  }

  // Whether they are by a few stages that each compute a part of the same value.
  bool AreOfOneValue(absl::Span<const Use> uses) const {
    const auto differ = [&](Use a, Use b) {
      return a.draft == b.draft || drafts_[a.draft].stage.value != drafts_[b.draft].stage.value;
    };
    return uses.size() <= kMostParts &&
           std::adjacent_find(uses.begin(), uses.end(), differ) == uses.end();
  }

  // Puts `parts` in the place of the stage that reads `id`.
  void Replace(ValueId id, Use use, std::vector<Stage> parts) {
    Draft& draft = drafts_[use.draft];
    draft.parts *= static_cast<int>(parts.size());
    draft.stage = std::move(parts[0]);
    uses_[ReadOf(use).value].push_back(use);
    for (Stage& part : absl::MakeSpan(parts).subspan(1)) {
      const int index = static_cast<int>(drafts_.size());
      for (int read = 0; read < std::ssize(part.reads); ++read) {
        const bool is_open = part.terms[read].read >= 0 && draft.same_as[read] == read;
        const ValueId source = part.reads[read].value;
        if (is_open && source < id) uses_[source].push_back({index, read});
      }
      drafts_.push_back({std::move(part), draft.turn, draft.parts, draft.same_as});
    }
  }

  void VisitMap(ValueId id, absl::Span<const Use> uses) {
    if (needed_[id]) {
      for (const ValueId operand : program_[id].operands) needed_[operand] = true;
    }
    const auto can_inline = [&](Use use) { return CanInline(id, use); };
    const bool inlined = !stored_[id] && std::all_of(uses.begin(), uses.end(), can_inline) &&
                         (uses.size() <= 1 || AreParts(id, uses) ||
                          (uses.size() <= kMostRecomputations && IsCheap(id)));
    if (!inlined) return Inline(id, Store(id));
    for (const Use use : uses) Inline(id, use);
  }

  int64_t EvaluationsOf(Use use) {
    return NumElements(drafts_[use.draft].stage.extents) * NumElements(ReadOf(use).inner);
  }

  // Whether the uses share out a large value among the parts of one other, and so repeat nothing.
  bool AreParts(ValueId id, absl::Span<const Use> uses) {
    int64_t left = program_[id].num_elements();
    if (left < kFewestElementsInParts || !AreOfOneValue(uses)) return false;
    for (size_t i = 0; i < uses.size() && left >= 0; ++i) left -= EvaluationsOf(uses[i]);
    return left >= 0;
  }

  bool CanInline(ValueId id, Use use) {
    const Stage& stage = drafts_[use.draft].stage;
    if (!IsMapStage(use) || stage.terms.size() + 3 * kMostRecomputations > kMostTerms) return false;
    return EvaluationsOf(use) <= std::max(program_[id].num_elements(), kTinyStageElements);
  }

  // Recomputing it costs one instruction, and reads no more memory than its stored value would.
  bool IsCheap(ValueId id) const {
    const Primitive& map = program_[id];
    int64_t bytes = 0;
    for (ValueId operand : map.operands) {
      const int64_t size = program_[operand].byte_size();
      while (program_[operand].Is<prim::View>()) operand = program_[operand].operands[0];
      const Primitive& source = program_[operand];
      if (source.byte_size() * 2 <= size || source.Is<prim::Iota>()) continue;
      if (source.Is<prim::Map>()) return false;
      bytes += size;
    }
    const bool complex = IsComplex(program_[map.operands[0]].dtype);
    return InfoOf(map.As<prim::Map>()->opcode).cheap &&
           bytes <= map.byte_size() * (complex ? 2 : 1) &&
           !(complex && (map.IsMap(Opcode::kMul) || map.IsMap(Opcode::kAbs)));
  }

  void Inline(ValueId id, Use use) {
    Draft& draft = drafts_[use.draft];
    Stage& stage = draft.stage;
    stage.terms[use.read].read = -1;
    for (const ValueId operand : program_[id].operands) {
      const int term = static_cast<int>(stage.terms.size());
      Access read = stage.reads[use.read];
      read.value = operand;
      stage.reads.push_back(std::move(read));
      stage.terms.push_back({.read = term});
      stage.terms[use.read].operands.push_back(term);
      draft.same_as.push_back(term);
      uses_[operand].push_back({use.draft, term});
    }
  }

  // Puts the terms in an order in which they can be computed, and keeps only the reads that remain.
  Stage Finish(Draft draft) const {
    if (draft.stage.kind != &kMapStage) return std::move(draft.stage);
    const std::vector<Term> terms = std::exchange(draft.stage.terms, {});
    auto reads = std::exchange(draft.stage.reads, {});
    std::vector<int> order;
    for (int i = 0; i < std::ssize(terms); ++i) {
      if (draft.same_as[i] == i) order.push_back(i);
    }
    const auto rank = [&](int i) { return std::pair(terms[i].read < 0 ? reads[i].value : -1, i); };
    std::sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
    std::vector<int> renamed(terms.size());
    for (const int i : order) {
      renamed[i] = static_cast<int>(draft.stage.terms.size());
      Term& term = draft.stage.terms.emplace_back(Term{reads[i].value});
      for (int operand : terms[i].operands) {
        while (draft.same_as[operand] != operand) operand = draft.same_as[operand];
        term.operands.push_back(renamed[operand]);
      }
      if (terms[i].read < 0) continue;
      term.read = static_cast<int>(draft.stage.reads.size());
      draft.stage.reads.push_back(std::move(reads[i]));
    }
    return std::move(draft.stage);
  }

  Program& program_;
  std::deque<Draft> drafts_;
  std::vector<std::vector<Use>> uses_;
  std::vector<bool> stored_;  // it must be in memory
  std::vector<bool> needed_;  // whatever may fail on the way to it must run
  absl::flat_hash_map<ValueId, std::vector<ValueId>> results_of_;
};

}  // namespace

std::vector<Stage> FormStages(Program& program) { return StageFormer(program).Run(); }

}  // namespace phasor
