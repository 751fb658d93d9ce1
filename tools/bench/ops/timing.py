"""Times several calls side by side, frugally, on a machine that may be busy."""

import math
import time
from collections.abc import Callable, Mapping

# A sample is at least this long, to drown the cost of reading the clock.
SHORTEST_SAMPLE = 100e-6
# The calls take turns, as the speed of the caches drifts. Within a turn, samples follow each other
# so that the later ones find their own memory in the cache.
TURNS = 3
SAMPLES_PER_TURN = 4
SECONDS_PER_TURN = 0.005
# A slow peer that takes this many times longer than Phasor is not sampled again.
HOPELESS = 2


def least_times(
    calls: Mapping[str, Callable[[], object]],
    clock: Callable[[], float],
    first: Mapping[str, float] | None = None,
) -> dict[str, float]:
    """The least seconds that each call took. `first` has the times of calls already made."""
    least = dict(first or dict.fromkeys(calls, math.inf))
    for _ in range(TURNS):
        for name, call in calls.items():
            hopeless = max(HOPELESS * least.get("phasor", math.inf), SECONDS_PER_TURN)
            if hopeless < least[name] < math.inf:
                continue
            turn_ends = clock() + SECONDS_PER_TURN
            for _ in range(SAMPLES_PER_TURN):
                count = 1 + int(SHORTEST_SAMPLE / max(least[name], 1e-7))
                start = clock()
                for _ in range(count):
                    call()
                end = clock()
                least[name] = min(least[name], (end - start) / count)
                if end > turn_ends:
                    break
    return least


def clock_for(threads: int) -> Callable[[], float]:
    """One thread's own time leaves out that of other processes."""
    return time.thread_time if threads == 1 else time.perf_counter
