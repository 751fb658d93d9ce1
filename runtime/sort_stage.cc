#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// An element's key in the high half and its index in the low half, so that plain order is stable.
template <typename Key>
using Entry = std::conditional_t<sizeof(Key) == 4, uint64_t, unsigned __int128>;

// An unsigned integer that is ordered as the value is, with -0 as 0 and every NaN last.
template <typename Key, typename T>
Key KeyOf(T value) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~Key{0};
    using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
    const auto bits = std::bit_cast<Key>(static_cast<Float>(value + 0));
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<Key>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Line {
  int64_t length;
  int64_t step;
  int64_t wanted;
  bool descending;
};

template <typename Key, typename T>
void MakeEntries(const Line& line, const std::byte* values, Entry<Key>* entries) {
  const Key flip = line.descending ? ~Key{0} : 0;
  for (int64_t i = 0; i < line.length; ++i) {
    const Key key = KeyOf<Key>(reinterpret_cast<const T*>(values)[i * line.step]) ^ flip;
    entries[i] = Entry<Key>{key} << 8 * sizeof(Key) | i;
  }
}

template <typename Key>
class SortTask final : public Task {
 public:
  explicit SortTask(const Binding& binding) : lines_(binding.extents[0]) {
    const Operand& in = binding.operands[0];
    line_ = {in.inner[0], in.strides[1], binding.result().inner[0],
             binding.primitive().As<prim::Sort>()->descending};
    in_step_ = in.strides[0] * static_cast<int64_t>(SizeOf(in.dtype));
    out_step_ = binding.result().strides[0];
    workspace_bytes = line_.length * sizeof(Entry<Key>);
    switch (in.dtype) {
      case DType::kInt8:
        make_ = MakeEntries<Key, int8_t>;
        break;
      case DType::kInt16:
        make_ = MakeEntries<Key, int16_t>;
        break;
      case DType::kInt32:
        make_ = MakeEntries<Key, int32_t>;
        break;
      case DType::kInt64:
        make_ = MakeEntries<Key, int64_t>;
        break;
      case DType::kUInt16:
        make_ = MakeEntries<Key, uint16_t>;
        break;
      case DType::kUInt32:
        make_ = MakeEntries<Key, uint32_t>;
        break;
      case DType::kUInt64:
        make_ = MakeEntries<Key, uint64_t>;
        break;
      case DType::kFloat32:
        make_ = MakeEntries<Key, float>;
        break;
      case DType::kFloat64:
        make_ = MakeEntries<Key, double>;
        break;
      default:
        make_ = MakeEntries<Key, uint8_t>;
    }
  }

  void Run(const Tile& tile) const override {
    auto* const entries = reinterpret_cast<Entry<Key>*>(tile.workspace);
    for (int64_t i = 0; i < lines_; ++i) {
      make_(line_, tile.data[0] + i * in_step_, entries);
      // A heap of the best so far rejects most elements with one comparison, if it is small.
      if (line_.wanted * 16 < line_.length) {
        std::partial_sort(entries, entries + line_.wanted, entries + line_.length);
      } else {
        std::sort(entries, entries + line_.length);
      }
      std::transform(entries, entries + line_.wanted,
                     reinterpret_cast<int64_t*>(tile.data[1]) + i * out_step_,
                     [](Entry<Key> entry) { return static_cast<Key>(entry); });
    }
  }

 private:
  Line line_;
  int64_t lines_, in_step_, out_step_;
  void (*make_)(const Line&, const std::byte*, Entry<Key>*);
};

}  // namespace

const StageKind kSortStage = {
    .describe = [](const Program& program, ValueId id) -> Stage {
      return {.extents = {program[id].dims[0]},
              .reads = {WholeValue(program, program[id].operands[0], {0})},
              .writes = {WholeValue(program, id, {0})}};
    },
    // An element takes several nanoseconds, as some hundreds of multiplications do.
    .flops =
        [](const Program& /*program*/, const Stage& stage) {
          return 256 * static_cast<double>(stage.extents[0] * stage.reads[0].inner[0]);
        },
    .bind =
        [](const Binding& binding) {
          const Operand& in = binding.operands[0];
          const bool narrow = SizeOf(in.dtype) <= sizeof(uint32_t) && in.inner[0] <= UINT32_MAX;
          return narrow ? BindAs<SortTask<uint32_t>>(binding) : BindAs<SortTask<uint64_t>>(binding);
        },
    .splits_axes = false};

}  // namespace phasor
