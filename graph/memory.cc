#include "phasor/graph/memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <initializer_list>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace phasor {
namespace {

// Asking the system takes about 0.1 ms, a hundredth of what faulting in this much does. As much
// again is left spare, to cover what is taken before the next question.
constexpr int64_t kTakenUnasked = 64 << 20;
// The allocator itself touches each page of smaller blocks.
constexpr size_t kSmallestCounted = 4096;
// No machine has this much, and sums of a few such cannot overflow.
constexpr int64_t kUnlimited = int64_t{1} << 56;
constexpr int64_t kProcUnit = 1024;

std::atomic<int64_t> reserved_bytes = 0;
std::atomic<int64_t> vouched_bytes = kTakenUnasked;  // may be reserved without asking
std::atomic<int64_t> testing_limit = kUnlimited;

int64_t Clamped(size_t bytes) { return static_cast<int64_t>(std::min<size_t>(bytes, kUnlimited)); }

// Nothing if the file is missing, or says "max".
std::optional<int64_t> NumberIn(const std::string& path) {
  int64_t number = 0;
  if (std::ifstream(path) >> number) return number;
  return std::nullopt;
}

// Adds up the lines "KEY NUMBER" that have one of these keys. Nothing if one is missing.
std::optional<int64_t> SumOfFields(const std::string& path,
                                   std::initializer_list<std::string_view> keys) {
  std::ifstream file(path);
  int64_t sum = 0;
  size_t found = 0;
  for (std::string key; found < keys.size() && file >> key;) {
    if (int64_t number = 0; std::count(keys.begin(), keys.end(), key) > 0 && file >> number) {
      sum += number;
      ++found;
    }
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return found == keys.size() ? std::optional(sum) : std::nullopt;
}

struct CgroupVersion {
  std::string_view marker;  // before the group's path in /proc/self/cgroup
  const char* mount;
  const char* limit;
  const char* usage;
  std::string_view file_caches[2];  // which count as used, but give way
};

constexpr CgroupVersion kCgroupVersions[] = {
    {"0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", {"active_file", "inactive_file"}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "/memory.limit_in_bytes",
     "/memory.usage_in_bytes",
     {"total_active_file", "total_inactive_file"}},
};

int64_t SpareInCgroup(const std::string& folder, const CgroupVersion& version) {
  const int64_t limit = NumberIn(folder + version.limit).value_or(kUnlimited);
  if (limit >= kUnlimited) return kUnlimited;
  const auto& [active, inactive] = version.file_caches;
  return limit - NumberIn(folder + version.usage).value_or(0) +
         SumOfFields(folder + "/memory.stat", {active, inactive}).value_or(0);
}

int64_t SpareInCgroups(const std::string& root) {
  int64_t spare = kUnlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupVersion& version : kCgroupVersions) {
      const size_t marker = line.find(version.marker);
      if (marker == line.npos) continue;
      std::string path = line.substr(marker + version.marker.size());
      if (!path.ends_with('/')) path += '/';
      while (path.starts_with('/')) {
        path.erase(path.rfind('/'));
        spare = std::min(spare, SpareInCgroup(absl::StrCat(root, version.mount, path), version));
      }
    }
  }
  return spare;
}

// Under `ulimit -v` or `ulimit -d`. Past those, allocations fail, which Abseil's hash tables do not
// survive, so there must always be room for the largest of them to double.
int64_t SpareAddresses() {
  constexpr int64_t kShareOfTables = 8;
  int64_t spare = kUnlimited;
  for (const auto& [resource, field] :
       {std::pair(RLIMIT_AS, "VmSize:"), {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const int64_t used = SumOfFields("/proc/self/status", {field}).value_or(0) * kProcUnit;
    spare = std::min(spare, Clamped(limit.rlim_cur) - used - used / kShareOfTables);
  }
  return spare;
}

bool SystemHasRoomFor(int64_t bytes, int64_t reserved) {
  return bytes + kTakenUnasked <= std::min(SpareMemory(reserved), SpareAddresses());
}

}  // namespace

int64_t SpareMemory(int64_t reserved, const std::string& root) {
  const std::optional<int64_t> machine =
      SumOfFields(root + "/proc/meminfo", {"MemAvailable:", "SwapFree:"});
  const int64_t spare = std::min(machine ? *machine * kProcUnit : kUnlimited, SpareInCgroups(root));
  if (reserved <= spare / 16) return spare - reserved;  // too little to be worth a closer look

  // No more of it can be untouched than of all the memory that the process has been promised.
  const std::string status = root + "/proc/self/status";
  const std::optional<int64_t> promised = SumOfFields(status, {"VmData:"});
  const std::optional<int64_t> touched = SumOfFields(status, {"RssAnon:", "VmSwap:"});
  if (!promised || !touched) return spare - reserved;
  return spare - std::clamp<int64_t>((*promised - *touched) * kProcUnit, 0, reserved);
}

absl::Status CheckRoomFor(size_t bytes, std::string_view purpose) {
  thread_local int64_t since_asking = 0;
  const int64_t wanted = Clamped(bytes);
  const int64_t reserved = reserved_bytes.load(std::memory_order_relaxed);
  bool has_room = reserved + wanted < testing_limit.load(std::memory_order_relaxed);
  since_asking += wanted;
  if (since_asking > kTakenUnasked) {
    since_asking = 0;
    has_room = has_room && SystemHasRoomFor(wanted, reserved);
  }
  if (has_room) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory for ", purpose,
                   wanted > kTakenUnasked ? absl::StrCat(" of about ", bytes, " bytes") : ""));
}

bool ReserveMemory(size_t bytes) {
  if (bytes < kSmallestCounted) return true;
  const int64_t wanted = Clamped(bytes);
  const int64_t before = reserved_bytes.load(std::memory_order_relaxed);
  if (before + wanted >= testing_limit.load(std::memory_order_relaxed)) return false;
  if (before + wanted > vouched_bytes.load(std::memory_order_relaxed)) {
    if (!SystemHasRoomFor(wanted, before)) return false;
    vouched_bytes.store(before + wanted + kTakenUnasked, std::memory_order_relaxed);
  }
  reserved_bytes.fetch_add(wanted, std::memory_order_relaxed);
  return true;
}

void ReleaseMemory(size_t bytes) {
  if (bytes < kSmallestCounted) return;
  const int64_t left =
      reserved_bytes.fetch_sub(Clamped(bytes), std::memory_order_relaxed) - Clamped(bytes);
  // Others may take what was given back.
  if (left + kTakenUnasked < vouched_bytes.load(std::memory_order_relaxed)) {
    vouched_bytes.store(left + kTakenUnasked, std::memory_order_relaxed);
  }
}

void LimitMemoryForTesting(size_t bytes) { testing_limit = Clamped(bytes); }

}  // namespace phasor
