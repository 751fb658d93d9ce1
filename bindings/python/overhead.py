"""Times a call of a graph that does next to nothing. Run it where Phasor is installed."""

import timeit
from collections.abc import Callable

import numpy as np
import phasor

# Rounds so short that, even on a busy machine, some run undisturbed.
CALLS = 500
ROUNDS = 200


def main() -> None:
    scope = phasor.Scope()
    phasor.ops.Neg(scope, phasor.ops.Placeholder(scope, "float32", [4], name="x"), name="y")
    session = phasor.Session(scope)
    stream = session.stream({"x": [4]}, ["y"])
    x = np.ones(4, np.float32)
    calls: dict[str, Callable[[], object]] = {
        "Session.run": lambda: session.run({"x": x}, ["y"]),
        "Stream.step": lambda: stream.step(x),
        "transforms.Neg": lambda: phasor.transforms.Neg(x),
        "numpy.negative": lambda: np.negative(x),
    }
    for name, call in calls.items():
        seconds = min(timeit.repeat(call, number=CALLS, repeat=ROUNDS)) / CALLS
        print(f"{name:16}{seconds * 1e6:.2f} us")


if __name__ == "__main__":
    main()
