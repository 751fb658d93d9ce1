#include "phasor/runtime/arena.h"

#include <algorithm>
#include <iterator>

#include "phasor/runtime/task.h"

namespace phasor {
namespace {

// No allocation of this size succeeds, and sums of a few such cannot overflow.
constexpr int64_t kHopelessBytes = int64_t{1} << 56;

}  // namespace

int64_t PaddedSize(int64_t bytes) {
  // A load waits on any earlier store to the same place in another page, so buffers of whole pages
  // are staggered.
  constexpr int64_t kPage = 4096;
  constexpr int64_t kStagger = 5 * kAlignment;
  const int64_t aligned = RoundUp(std::clamp<int64_t>(bytes, 1, kHopelessBytes), kAlignment);
  return aligned % kPage == 0 ? aligned + kStagger : aligned;
}

int64_t Arena::Take(int64_t bytes) {
  bytes = PaddedSize(bytes);
  if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
    const auto [size, offset] = *best;
    RemoveGap(gaps_.find(offset));
    if (size > bytes) AddGap(offset + bytes, size - bytes);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    RemoveGap(std::prev(gaps_.end()));
  }
  size_ = std::min(offset + bytes, 2 * kHopelessBytes);
  return offset;
}

void Arena::Release(int64_t offset, int64_t bytes) {
  if (size_ > kHopelessBytes) return;  // offsets may repeat by now
  bytes = PaddedSize(bytes);
  if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
    bytes += next->second;
    RemoveGap(next);
  }
  if (auto before = gaps_.lower_bound(offset);
      before != gaps_.begin() && std::prev(before)->first + std::prev(before)->second == offset) {
    --before;
    offset = before->first;
    bytes += before->second;
    RemoveGap(before);
  }
  AddGap(offset, bytes);
}

void Arena::RemoveGap(std::map<int64_t, int64_t>::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

void Arena::AddGap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

}  // namespace phasor
