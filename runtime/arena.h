#ifndef PHASOR_RUNTIME_ARENA_H_
#define PHASOR_RUNTIME_ARENA_H_

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace phasor {

// Gives offsets within one block of memory to buffers that come and go. Each call takes log n time.
class Arena {
 public:
  // The smallest gap that fits, or else the end. Offsets are aligned.
  int64_t Take(int64_t bytes);
  void Release(int64_t offset, int64_t bytes);

  int64_t size() const { return size_; }

 private:
  void RemoveGap(std::map<int64_t, int64_t>::iterator gap);
  void AddGap(int64_t offset, int64_t bytes);

  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_;                // offset to size
  std::set<std::pair<int64_t, int64_t>> by_size_;  // size and offset
};

// `bytes` as an arena rounds them.
int64_t PaddedSize(int64_t bytes);

}  // namespace phasor

#endif  // PHASOR_RUNTIME_ARENA_H_
