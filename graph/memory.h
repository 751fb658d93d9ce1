// Linux promises more memory than it has, and kills a process that takes it at its word. So what a
// file or a graph may make large is first held against what the system can really give.
//
//   PHASOR_RETURN_IF_ERROR(CheckRoomFor(count * sizeof(Entry), "a table"));
//
// AllocateBytes does so itself. No public header includes this one.

#ifndef PHASOR_GRAPH_MEMORY_H_
#define PHASOR_GRAPH_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace phasor {

// Of one graph. Ten times the largest that users bring, and some gigabytes of nodes.
inline constexpr int64_t kMaxNodes = 10'000'000;

// For memory that is about to be written. Call it for each of many small pieces too: it asks the
// system only when they add up.
absl::Status CheckRoomFor(size_t bytes, std::string_view purpose);

// For a block that may lie untouched for a while, during which the system does not count it.
// False if there is no room. Otherwise it is counted until it is released.
bool ReserveMemory(size_t bytes);
void ReleaseMemory(size_t bytes);

// The least that the machine and each cgroup around the process have left, less the part of
// `reserved` that is still untouched. /proc and /sys are looked for under `root`.
int64_t SpareMemory(int64_t reserved, const std::string& root = "");

// Also refuses whatever would take the reserved memory past `bytes`. SIZE_MAX lifts the limit.
void LimitMemoryForTesting(size_t bytes);

}  // namespace phasor

#endif  // PHASOR_GRAPH_MEMORY_H_
