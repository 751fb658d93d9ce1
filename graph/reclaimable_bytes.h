// Weights that leave memory while a reordered copy stands in for them, so that a model is held
// once. They keep their address. Tensor::data() puts them back, for good, so code that knows
// nothing of this is always right.
//
//   Tensor weights = ReclaimableBytes::Adopt(std::move(fresh));
//   ReclaimableBytes::Lease lease(weights);
//   Pack(lease.data(), packed.get());
//   lease.Reclaim([packed](std::byte* to) { Unpack(packed.get(), to); });

#ifndef PHASOR_GRAPH_RECLAIMABLE_BYTES_H_
#define PHASOR_GRAPH_RECLAIMABLE_BYTES_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "phasor/graph/tensor.h"

namespace phasor {

// Thread-safe.
class ReclaimableBytes {
  // Recursive, so that Tensor::data() works during a lease too. A fork waits until it is free.
  class Mutex {
   public:
    void lock();
    void unlock();

   private:
    std::recursive_mutex mutex_;
  };

 public:
  // Fewer bytes repay neither the system calls nor the entries in the table of mappings.
  static constexpr size_t kSmallest = size_t{64} << 10;

  // Writes every byte as it was. It cannot fail, and must not hold the tensor.
  using Restore = std::function<void(std::byte* to)>;

  // The tensor, made immutable without a copy. Its storage must be private and writable memory,
  // which nothing but the result and its copies will touch.
  static Tensor Adopt(Tensor tensor);

  // A copy of `*tensor`, reclaimable or not, that keeps the pointer alive.
  static Tensor Holding(const std::shared_ptr<const Tensor>& tensor);

  // Whether the tensor's elements are out of memory now.
  static bool IsReclaimed(const Tensor& tensor);

  // Reads any tensor without tying it to memory. Other threads wait to read a reclaimable one.
  class Lease {
   public:
    explicit Lease(const Tensor& tensor);

    // Valid until Reclaim, or the end of the lease.
    const std::byte* data();
    // Gives the memory to the system, unless the tensor is not reclaimable or its data() was taken.
    void Reclaim(Restore restore);

   private:
    const Tensor& tensor_;
    ReclaimableBytes* const bytes_;
    std::unique_lock<Mutex> lock_;
  };

  // For Adopt alone.
  explicit ReclaimableBytes(const Tensor& tensor);

 private:
  friend class Tensor;

  // Null if the tensor is not reclaimable.
  static ReclaimableBytes* Of(const Tensor& tensor);
  void Keep();
  void BringBack();

  std::byte* const data_;
  const size_t size_;
  const std::shared_ptr<const void> owner_;

  Mutex mutex_;
  std::atomic<bool> kept_ = false;
  // Set while the memory is gone. It dies before `owner_`, as the address may be its copy's key.
  Restore restore_;
};

}  // namespace phasor

#endif  // PHASOR_GRAPH_RECLAIMABLE_BYTES_H_
