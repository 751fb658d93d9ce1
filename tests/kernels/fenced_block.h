// Memory for one block of a kernel test, in which any stray access shows.

#ifndef PHASOR_TESTS_KERNELS_FENCED_BLOCK_H_
#define PHASOR_TESTS_KERNELS_FENCED_BLOCK_H_

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>

#include "phasor/kernels/copy.h"

namespace phasor::kernels {

// One end of the block, chosen at random, touches an inaccessible page. Its other end has guard
// bytes. These, the elements and the gaps between them all start out random.
class FencedBlock {
 public:
  FencedBlock(size_t rows, size_t columns, Steps steps, size_t element_size, std::mt19937& random)
      : steps_(steps), element_size_(static_cast<ptrdiff_t>(element_size)) {
    const ptrdiff_t down = Offset(rows - 1, 0);
    const ptrdiff_t across = Offset(0, columns - 1);
    size_ = std::abs(down) + std::abs(across) + element_size + kGuardBytes;
    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t usable = (size_ + page - 1) / page * page;
    mapped_size_ = usable + 2 * page;
    mapped_ = static_cast<char*>(
        mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapped_ + page, usable, PROT_READ | PROT_WRITE);
    const bool at_end = random() % 2 == 0;
    bytes_ = mapped_ + page + (at_end ? usable - size_ : 0);
    first_ =
        (at_end ? kGuardBytes : 0) - std::min<ptrdiff_t>(down, 0) - std::min<ptrdiff_t>(across, 0);
    // A linear congruential generator, as the Mersenne twister is slow when not optimised.
    uint32_t state = random();
    for (size_t i = 0; i < size_; ++i) {
      state = state * 1664525 + 1013904223;
      bytes_[i] = static_cast<char>(state >> 24);
    }
  }
  FencedBlock(const FencedBlock&) = delete;
  FencedBlock& operator=(const FencedBlock&) = delete;
  ~FencedBlock() { munmap(mapped_, mapped_size_); }

  char* At(size_t row = 0, size_t column = 0) const {
    return bytes_ + first_ + Offset(row, column);
  }

  // Starts an expectation: that nothing changes but what Expect() names.
  void Remember() { expected_.assign(bytes_, size_); }
  void Expect(size_t row, size_t column, const void* element) {
    std::memcpy(&expected_[first_ + Offset(row, column)], element, element_size_);
  }
  bool IsAsExpected() const { return std::memcmp(expected_.data(), bytes_, size_) == 0; }

 private:
  static constexpr ptrdiff_t kGuardBytes = 64;  // the widest vector

  ptrdiff_t Offset(size_t row, size_t column) const {
    return (static_cast<ptrdiff_t>(row) * steps_.row +
            static_cast<ptrdiff_t>(column) * steps_.column) *
           element_size_;
  }

  Steps steps_;
  ptrdiff_t element_size_;
  char* mapped_;
  size_t mapped_size_;
  char* bytes_;
  size_t size_;
  ptrdiff_t first_;
  std::string expected_;
};

// Sizes around the widths of vectors: narrow and tall, wide and flat, or in between.
inline Block RandomSizes(std::mt19937& random) {
  switch (random() % 8) {
    case 0:
    case 1:
      return {1 + random() % 300, 1 + random() % 4};
    case 2:
      return {1 + random() % 150, size_t{1} << random() % 7};
    case 3:
      return {1 + random() % 70, 1 + random() % 17};
    case 4:
    case 5:
      return {1 + random() % 4, 1 + random() % 600};
    default:
      return {1 + random() % 40, 1 + random() % 80};
  }
}

}  // namespace phasor::kernels

#endif  // PHASOR_TESTS_KERNELS_FENCED_BLOCK_H_
