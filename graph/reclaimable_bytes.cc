#include "phasor/graph/reclaimable_bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

#include "phasor/graph/fork_safe_mutex.h"

namespace phasor {
namespace {

// Only whole pages go, as the two at the ends may hold something else too. If the system refuses,
// as it does for locked memory, they stay as they are.
void DropPages(std::byte* data, size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
  if (size < skipped + page) return;
  const size_t length = (size - skipped) / page * page;
  // The system would otherwise fill the hole again, to make a huge page with its neighbours.
  madvise(data + skipped, length, MADV_NOHUGEPAGE);
  madvise(data + skipped, length, MADV_DONTNEED);
}

}  // namespace

void ReclaimableBytes::Mutex::lock() {
  BeginDelayingForks();
  mutex_.lock();
}

void ReclaimableBytes::Mutex::unlock() {
  mutex_.unlock();
  EndDelayingForks();
}

ReclaimableBytes::ReclaimableBytes(const Tensor& tensor)
    : data_(tensor.data_), size_(tensor.byte_size()), owner_(tensor.owner_) {}

Tensor ReclaimableBytes::Adopt(Tensor tensor) {
  if (tensor.byte_size() >= kSmallest && !tensor.is_reclaimable_) {
    tensor.owner_ = std::make_shared<ReclaimableBytes>(tensor);
    tensor.is_reclaimable_ = true;
  }
  return std::move(tensor).Freeze();
}

Tensor ReclaimableBytes::Holding(const std::shared_ptr<const Tensor>& tensor) {
  Tensor copy = *tensor;
  copy.owner_ = {tensor, tensor->owner_.get()};
  return copy;
}

ReclaimableBytes* ReclaimableBytes::Of(const Tensor& tensor) {
  if (!tensor.is_reclaimable_) return nullptr;
  return static_cast<ReclaimableBytes*>(const_cast<void*>(tensor.owner_.get()));
}

bool ReclaimableBytes::IsReclaimed(const Tensor& tensor) {
  ReclaimableBytes* bytes = Of(tensor);
  if (bytes == nullptr) return false;
  const std::lock_guard lock(bytes->mutex_);
  return bytes->restore_ != nullptr;
}

void ReclaimableBytes::Keep() {
  if (kept_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(mutex_);
  BringBack();
  kept_.store(true, std::memory_order_release);
}

void ReclaimableBytes::BringBack() {
  if (restore_ != nullptr) std::exchange(restore_, nullptr)(data_);
}

ReclaimableBytes::Lease::Lease(const Tensor& tensor) : tensor_(tensor), bytes_(Of(tensor)) {
  if (bytes_ != nullptr) lock_ = std::unique_lock(bytes_->mutex_);
}

const std::byte* ReclaimableBytes::Lease::data() {
  if (bytes_ != nullptr) bytes_->BringBack();
  return static_cast<const std::byte*>(tensor_.address());
}

void ReclaimableBytes::Lease::Reclaim(Restore restore) {
  if (bytes_ == nullptr || bytes_->kept_ || restore == nullptr) return;
  bytes_->restore_ = std::move(restore);
  DropPages(bytes_->data_, bytes_->size_);
}

}  // namespace phasor
