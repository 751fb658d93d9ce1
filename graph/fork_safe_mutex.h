// Locks that a forked child never finds held by a thread that it lacks.
//
//   const std::lock_guard lock(ForkSafeMutex(this));

#ifndef PHASOR_GRAPH_FORK_SAFE_MUTEX_H_
#define PHASOR_GRAPH_FORK_SAFE_MUTEX_H_

#include <mutex>

namespace phasor {

// The mutex that guards `object`. A fork waits until all are free. Objects may share one, so never
// hold two, and run no code of the user's under one, not even a Tensor's destructor.
std::mutex& ForkSafeMutex(const void* object);

// Around work under any other lock: a fork waits until it ends. These may nest.
void BeginDelayingForks();
void EndDelayingForks();

}  // namespace phasor

#endif  // PHASOR_GRAPH_FORK_SAFE_MUTEX_H_
