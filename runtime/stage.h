// A stage is one loop nest over buffers: a fused expression, an FFT, a matrix product. It names its
// free axes, along which it can be cut into independent tiles, and needs all other axes whole. That
// is all that the planner knows of it when it groups stages into regions.

#ifndef PHASOR_RUNTIME_STAGE_H_
#define PHASOR_RUNTIME_STAGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "phasor/graph/primitive.h"

namespace phasor {

struct Binding;
struct StageKind;
class Task;

// The elements of a value that a stage touches. They are numbered as in a dense array, wherever the
// value ends up.
struct Access {
  ValueId value = 0;
  int64_t offset = 0;
  Dims strides;  // for each free axis of the stage, and then for each inner axis
  Dims inner;    // the sizes of the axes that each tile touches whole

  bool operator==(const Access&) const = default;
};

// One value of a fused expression.
struct Term {
  ValueId value = 0;
  int read = -1;  // the read that it comes from, or -1 for a Map of earlier terms
  absl::InlinedVector<int, 3> operands;
};

struct Stage {
  const StageKind* kind = nullptr;
  ValueId value = 0;  // the primitive that it computes, or a part of
  Dims extents;       // of the free axes
  // These start as the primitive's operands. The planner then looks through views, so they may come
  // to have any strides that the kind accepts.
  absl::InlinedVector<Access, 2> reads;
  absl::InlinedVector<Access, 1> writes;
  // Of a map stage only. The last is written, or is folded over the reads' inner axes if `value` is
  // a Reduce.
  std::vector<Term> terms;

  int num_free() const { return static_cast<int>(extents.size()); }
  // The sizes of all the axes of an access.
  Dims SizesOf(const Access& access) const;
  // The last free axis of this extent along which the access has this stride, or -1.
  int FindAxis(const Access& access, int64_t extent, int64_t stride) const;
  // Replaces a free axis by two, of which the second has `size` steps.
  void SplitAxis(int axis, int64_t size);
};

// All that differs between kinds of stage.
struct StageKind {
  // The stage of a primitive, reading its operands and writing its value as dense arrays.
  Stage (*describe)(const Program& program, ValueId id);

  // Whether a read may take this form. If not, the view behind it is copied first. Null: any may.
  bool (*accepts)(const Stage& stage, int read, const Access& access) = nullptr;

  // Tiles along a free axis have a multiple of this size, but for the last. Null: any size will do.
  int64_t (*grain)(const Program& program, const Stage& stage, int axis) = nullptr;

  // The arithmetic of the whole stage. With its bytes, this decides whether threads pay. Null:
  // none.
  double (*flops)(const Program& program, const Stage& stage) = nullptr;

  absl::StatusOr<std::unique_ptr<Task>> (*bind)(const Binding& binding);

  // How much data a tile should touch. A region takes the largest wish among its stages.
  int64_t tile_bytes = 64 << 10;  // about an L1 cache
  // Its free axes mean nothing but their strides, so the planner may split them.
  bool splits_axes = true;
  // It can read and write complex values as two planes.
  bool takes_planes = false;
};

extern const StageKind kMapStage;  // Map, Reduce, and copies for View and Assemble
extern const StageKind kFftStage;
extern const StageKind kDotStage;
extern const StageKind kConvStage;
extern const StageKind kScanStage;
extern const StageKind kGatherStage;
extern const StageKind kBlendStage;
extern const StageKind kScatterStage;
extern const StageKind kSortStage;
extern const StageKind kCheckStage;
extern const StageKind kRunCountStage;
extern const StageKind kLoopStage;
extern const StageKind kCallStage;

// In an AxisMap, a free axis along which a value does not move.
inline constexpr int kNoAxis = -1;

// An access to all of a value. `axis_map` gives the value's axis for each free axis of the stage.
// The value's other axes become the inner ones, in order.
Access WholeValue(const Program& program, ValueId id, absl::Span<const int> axis_map);

// A stage with no free axes, which reads each operand whole and writes the primitive's value.
Stage UntiledStage(const Program& program, ValueId id);

// For `StageKind::accepts`: the inner axes lie in row-major order.
bool HasDenseInnerAxes(const Stage& stage, int read, const Access& access);

// Whether the index along `axis` is a digit of each element's number that nothing else changes. Two
// accesses with such axes of one stride and extent agree on which elements each index covers.
bool OwnsDigit(const Stage& stage, const Access& access, int axis);

// How many elements of an access lie in a tile of these extents, counting a broadcast one once.
int64_t ElementsTouched(const Access& access, DimSpan extents);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_STAGE_H_
