#include "phasor/runtime/shared_cache.h"

#include <mutex>
#include <unordered_map>

#include "phasor/graph/fork_safe_mutex.h"
#include "phasor/kernels/map.h"

namespace phasor {
namespace {

struct Cache {
  // Not one of Abseil's, which an allocation that fails would leave corrupt for the whole process.
  std::unordered_map<std::string, std::weak_ptr<const void>> entries;
  size_t size_after_sweep = 0;
};

// Made under its lock, as a fork could interrupt the making of a local static.
Cache* the_cache = nullptr;

Cache& TheCache() {
  if (the_cache == nullptr) the_cache = new Cache();
  return *the_cache;
}

}  // namespace

uintptr_t InstructionSetKey() {
  return reinterpret_cast<uintptr_t>(kernels::FindMap("add", kernels::Lane::kF32));
}

std::shared_ptr<const void> FindShared(const std::string& key) {
  const std::lock_guard lock(ForkSafeMutex(&the_cache));
  Cache& cache = TheCache();
  const auto found = cache.entries.find(key);
  return found == cache.entries.end() ? nullptr : found->second.lock();
}

std::shared_ptr<const void> Share(const std::string& key, std::shared_ptr<const void> value) {
  const std::lock_guard lock(ForkSafeMutex(&the_cache));
  Cache& cache = TheCache();
  // Sweeping each time the size doubles takes constant time for each entry.
  if (cache.entries.size() > 2 * cache.size_after_sweep) {
    std::erase_if(cache.entries, [](const auto& entry) { return entry.second.expired(); });
    cache.size_after_sweep = cache.entries.size();
  }
  std::weak_ptr<const void>& entry = cache.entries[key];
  if (std::shared_ptr<const void> earlier = entry.lock()) return earlier;
  entry = value;
  return value;
}

}  // namespace phasor
