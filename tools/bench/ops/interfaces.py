"""Times a spread of transforms through each interface, so that a copy or an overhead shows."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import phasor
from case import Array
from timing import clock_for, least_times

# By name, the further arguments and NumPy's way. interfaces.cc has the same list.
TRANSFORMS: dict[str, tuple[list[Any], Callable[[Any], Any]]] = {
    "Neg": ([], np.negative),
    "Exp": ([], np.exp),
    "Max": ([0.5], lambda x: np.maximum(x, 0.5)),
    "UnitVec": ([], lambda x: x / np.linalg.norm(x)),
    "UpSample": ([[2, 1]], lambda x: x.repeat(2, 0)),
}
COLUMNS = {
    "prepared": "Callable",
    "run": "Session",
    "eager": "eager",
    "c_step": "C step",
    "c_run": "C run",
    "python_run": "Py run",
    "python_eager": "Py eager",
    "numpy": "NumPy",
    "command": "command",
    "numpy_files": "NumPy",
    "numpy_start": "its start",
}


def measure(
    name: str,
    side: int,
    built: Path,
    threads: int,
    folder: Path,
    agree: Callable[[Any, Any, float], bool],
) -> dict[str, float]:
    arguments, in_numpy = TRANSFORMS[name]
    transform = getattr(phasor.transforms, name)
    x = Array(side, side).make("float32", 0)
    answer = in_numpy(x)
    scope = phasor.Scope()
    fed = phasor.ops.Placeholder(scope, x.dtype, x.shape, name="x")
    y = phasor.ops.Identity(scope, transform(fed, *arguments), name="y")
    model, x_file, answer_file = (folder / file for file in ("model.pb", "x.npy", "answer.npy"))
    phasor.save(scope, model, [y])
    np.save(x_file, x)
    np.save(answer_file, answer)

    session, feeds, fetches = phasor.Session(scope, threads), {fed: x}, [y]
    calls: dict[str, Callable[[], Any]] = {
        "python_run": lambda: session.run(feeds, fetches)[0],
        "python_eager": lambda: transform(x, *arguments),
        "numpy": lambda: in_numpy(x),
    }
    command: list[str | Path] = [built / "tools/cli/phasor", "run", model, "--input", f"x={x_file}"]
    command += ["--output-dir", folder, "--threads", str(threads)]
    with_files: dict[str, Callable[[], Any]] = {
        "command": lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL),
        "numpy_files": lambda: np.save(folder / "numpy.npy", in_numpy(np.load(x_file))),
        "numpy_start": lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True),
    }
    with_files["command"]()
    results = [call() for call in calls.values()] + [np.load(folder / "y.npy")]
    if not all(agree(result, answer, 0) for result in results):
        sys.exit(f"WRONG: {name}, through Python or the command")

    times: dict[str, float] = {}
    for group, clock in [(calls, clock_for(threads)), (with_files, time.perf_counter)]:
        times |= least_times(group, clock)
    native: list[str | Path] = [
        built / "tools/bench/ops/interfaces",
        name,
        model,
        x_file,
        answer_file,
        str(threads),
    ]
    return times | dict(json.loads(subprocess.check_output(native)))


def report(built: Path, threads: int, agree: Callable[[Any, Any, float], bool]) -> None:
    # Eager calls use all the cores that they are given.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    print(f"\n{'interfaces':<22}{'in memory':<80}from a file to a file")
    print(" " * 18 + "".join(f"{title:>10}" for title in COLUMNS.values()))
    with tempfile.TemporaryDirectory() as folder:
        for side in (4, 1000):
            for name in TRANSFORMS:
                times = measure(name, side, built, threads, Path(folder), agree)
                print(
                    f"{name:<9}{side * side:>9}"
                    + "".join(f"{1e6 * times[c]:10.2f}" for c in COLUMNS)
                )
