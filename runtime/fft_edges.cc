#include "phasor/runtime/fft_edges.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "phasor/runtime/rewrite.h"

namespace phasor {
namespace {

// A longer line may be split for threads, and a copy of it is no worse than a staged one.
constexpr int64_t kLongestLineBytes = 512 << 10;

// An Assemble that is a view of `source`, padded at the end of each axis and then rolled.
struct Placement {
  ValueId source;
  prim::View view;
  Dims zeros;
  Dims shifts;
  int uses = 1;  // how often its pieces use the source
};

std::optional<Placement> AsPadding(const Program& program, const Primitive& whole) {
  const auto is_core = [&](ValueId piece) { return !program.IsZeros(piece); };
  if (std::count_if(whole.operands.begin(), whole.operands.end(), is_core) != 1)
    return std::nullopt;
  const auto* core = std::find_if(whole.operands.begin(), whole.operands.end(), is_core);
  const Dims& dims = program[*core].dims;
  Placement padding{*core,
                    {0, DenseStrides(dims)},
                    whole.dims,
                    whole.As<prim::Assemble>()->origins[core - whole.operands.begin()]};
  for (size_t axis = 0; axis < dims.size(); ++axis) padding.zeros[axis] -= dims[axis];
  return padding;
}

std::optional<Placement> AsRoll(const Program& program, const Primitive& whole) {
  const std::vector<Dims>& origins = whole.As<prim::Assemble>()->origins;
  const size_t rank = whole.dims.size();
  // The piece in the far corner is the start of the source.
  const auto last = std::max_element(origins.begin(), origins.end()) - origins.begin();
  const Primitive& corner = program[whole.operands[last]];
  if (!corner.Is<prim::View>()) return std::nullopt;
  Placement roll{corner.operands[0], *corner.As<prim::View>(), Dims(rank), origins[last],
                 static_cast<int>(origins.size())};
  for (const ValueId id : whole.operands) {
    const auto* view = program[id].As<prim::View>();
    if (view == nullptr || program[id].operands[0] != roll.source) return std::nullopt;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (program[id].dims[axis] > 1) roll.view.strides[axis] = view->strides[axis];
    }
  }
  for (size_t i = 0; i < origins.size(); ++i) {
    const Primitive& piece = program[whole.operands[i]];
    const prim::View& view = *piece.As<prim::View>();
    int64_t offset = roll.view.offset;
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t size = whole.dims[axis];
      const int64_t start = (origins[i][axis] - roll.shifts[axis] + size) % size;
      if (start + piece.dims[axis] > size ||
          (piece.dims[axis] > 1 && view.strides[axis] != roll.view.strides[axis])) {
        return std::nullopt;
      }
      offset += start * roll.view.strides[axis];
    }
    if (offset != view.offset) return std::nullopt;
  }
  return roll;
}

// Works back from the results, so that a transform takes what is nearest to it first.
class Rider {
 public:
  explicit Rider(Program& program)
      : program_(program), uses_(CountUses(program)), last_user_(program.size(), kNone) {
    for (ValueId id = 0; id < program.size(); ++id) {
      if (uses_[id] == 0) continue;
      for (const ValueId operand : program[id].operands) last_user_[operand] = id;
    }
  }

  void Run() {
    for (ValueId id = program_.size(); id-- > 0;) {
      if (uses_[id] == 0) continue;
      if (program_[id].IsMap(Opcode::kConj)) VisitConj(id);
      if (program_[id].Is<prim::Assemble>()) VisitAssemble(id);
    }
  }

 private:
  static constexpr ValueId kNone = -1;

  prim::Fft& FftAt(ValueId id) { return std::get<prim::Fft>(program_.primitives[id].kind); }

  int64_t LengthOf(ValueId id) {
    const prim::Fft& fft = FftAt(id);
    if (fft.kind != prim::Fft::kRealToComplex) return program_[id].dims[fft.axis];
    return program_[program_[id].operands[0]].dims[fft.axis] + fft.zeros;
  }

  // `id` if it is a transform whose kernels can do more on their loads and stores.
  ValueId IfCarrier(ValueId id) {
    if (id == kNone || !program_[id].Is<prim::Fft>()) return kNone;
    const prim::Fft::Kind kind = FftAt(id).kind;
    const bool is_real = kind == prim::Fft::kRealToComplex || kind == prim::Fft::kComplexToReal;
    const int64_t length = LengthOf(id);
    const bool is_short =
        length * static_cast<int64_t>(SizeOf(program_[id].dtype)) <= kLongestLineBytes;
    return is_short && !(is_real && length % 2 != 0) ? id : kNone;
  }
  ValueId Next(ValueId id) { return uses_[id] == 1 ? IfCarrier(last_user_[id]) : kNone; }

  // Gives the one user of `id` another operand in its place.
  void Bypass(ValueId id, ValueId source, int lost_uses) {
    program_.primitives[last_user_[id]].operands[0] = source;
    last_user_[source] = last_user_[id];
    uses_[source] -= lost_uses - 1;
  }

  void VisitConj(ValueId id) {
    const ValueId source = program_[id].operands[0];
    // After another map it costs next to nothing where it is.
    if (Next(id) == kNone || program_[source].Is<prim::Map>() || !IsComplex(program_[id].dtype))
      return;
    // It is free only along the last axis. A transform of conjugates is the conjugate of the
    // transform in the other direction, so it can pass on to a later one.
    ValueId carrier = last_user_[id];
    while (FftAt(carrier).axis + 1 < std::ssize(program_[carrier].dims) && Next(carrier) != kNone &&
           FftAt(carrier).kind != prim::Fft::kComplexToReal) {
      prim::Fft::Kind& kind = FftAt(carrier).kind;
      kind = kind == prim::Fft::kForward ? prim::Fft::kInverse : prim::Fft::kForward;
      carrier = Next(carrier);
    }
    FftAt(carrier).conjugates ^= true;
    Bypass(id, source, 1);
  }

  void VisitAssemble(ValueId id) {
    Primitive& whole = program_.primitives[id];
    std::optional<Placement> placement = AsRoll(program_, whole);
    const bool is_roll = placement.has_value();
    if (!is_roll) placement = AsPadding(program_, whole);
    if (!placement) return;
    Dims dims = whole.dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] -= placement->zeros[axis];
    const bool is_whole_source =
        dims == program_[placement->source].dims && IsDense(dims, placement->view.strides);
    const bool is_only_user =
        is_whole_source && uses_[placement->source] == placement->uses &&
        std::all_of(whole.operands.begin(), whole.operands.end(),
                    [&](ValueId piece) { return !is_roll || uses_[piece] == 1; });

    if (RideOnLoads(id, *placement)) {
      if (is_only_user) return Bypass(id, placement->source, placement->uses);
    } else if (!is_roll || !is_only_user || !RideOnStores(*placement)) {
      return;
    }
    whole = {placement->view, whole.dtype, dims, {placement->source}, whole.origin};
  }

  // What some transforms still have to do, axis by axis.
  static bool IsDone(const Placement& left) {
    const auto is_zero = [](int64_t amount) { return amount == 0; };
    return std::all_of(left.zeros.begin(), left.zeros.end(), is_zero) &&
           std::all_of(left.shifts.begin(), left.shifts.end(), is_zero);
  }

  // Changes nothing unless the transforms after `id` can do all of it.
  bool RideOnLoads(ValueId id, Placement left) {
    std::vector<std::pair<ValueId, Primitive>> changed;
    while (!IsDone(left)) {
      id = Next(id);
      if (id == kNone) return false;
      Primitive& primitive = changed.emplace_back(id, program_[id]).second;
      auto& fft = std::get<prim::Fft>(primitive.kind);
      const int64_t zeros = std::exchange(left.zeros[fft.axis], 0);
      const int64_t shift = std::exchange(left.shifts[fft.axis], 0);
      for (size_t axis = 0; axis < left.zeros.size(); ++axis)
        primitive.dims[axis] -= left.zeros[axis];
      if (zeros == 0 && shift == 0) continue;
      if (fft.zeros != 0 || (fft.kind == prim::Fft::kComplexToReal && shift != 0) ||
          (fft.kind == prim::Fft::kRealToComplex && (zeros % 2 != 0 || shift % 2 != 0))) {
        return false;
      }
      fft.zeros = zeros;
      fft.input_shift = (fft.input_shift + shift) % LengthOf(id);
    }
    for (auto& [place, primitive] : changed) program_.primitives[place] = std::move(primitive);
    return !changed.empty();
  }

  // Likewise for the transforms before a roll.
  bool RideOnStores(Placement left) {
    std::vector<std::pair<ValueId, int64_t>> shifts;
    for (ValueId id = left.source; !IsDone(left); id = program_[id].operands[0]) {
      if (IfCarrier(id) == kNone || (id != left.source && uses_[id] != 1)) return false;
      const prim::Fft& fft = FftAt(id);
      const int64_t shift = std::exchange(left.shifts[fft.axis], 0);
      if ((fft.kind == prim::Fft::kRealToComplex && shift != 0) ||
          (fft.kind == prim::Fft::kComplexToReal && shift % 2 != 0)) {
        return false;
      }
      shifts.emplace_back(id, (fft.output_shift + shift) % LengthOf(id));
    }
    for (const auto& [id, shift] : shifts) FftAt(id).output_shift = shift;
    return true;
  }

  Program& program_;
  std::vector<int> uses_;  // never too low, though it may count users that are gone
  std::vector<ValueId> last_user_;
};

}  // namespace

Program RideOnFfts(Program program) {
  const auto is_fft = [](const Primitive& primitive) { return primitive.Is<prim::Fft>(); };
  if (std::any_of(program.primitives.begin(), program.primitives.end(), is_fft))
    Rider(program).Run();
  return program;
}

}  // namespace phasor
