"""Checks and times the cases of the ops. main.py runs it, once it has set the environment."""

import argparse
import dataclasses
import enum
import functools
import inspect
import json
import math
import statistics
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import array_cases
import interfaces
import math_cases
import network_cases
import numpy as np
import phasor
import scipy.fft
import signal_cases
import torch
from case import Array, Case, Peer
from main import parse_arguments
from timing import clock_for, least_times

SIDES = {"large": 1000, "small": 10}
HEAP_BYTES = 1 << 30
# The speed of the caches drifts by a fifth. So large cases under this ratio are timed twice more,
# later, and the run with the middle ratio counts.
CLOSE_RATIO = 1.2
# Most small cases show the same thing: what a call from Python costs.
SMALL_LISTED = 20
UNTIMED = {
    "does no work in a run": "Placeholder Rank Shape Size",
    "is in neither NumPy, SciPy nor PyTorch": "CropAndResize DeformConv NonMaxSuppression RoiAlign",
}
# Of the largest magnitude, by the bytes of a real number. Peers add long lists naively.
TOLERANCES = {2: 1e-2, 4: 2e-4, 8: 1e-9}


class Untimed(enum.Enum):
    NO_SUCH_TYPE = enum.auto()  # in Phasor, or in every peer
    WRONG = enum.auto()  # no peer has Phasor's answer


@dataclasses.dataclass
class Timing:
    op: str
    variant: str
    dtype: str
    size: str
    seconds: dict[str, float]  # by "phasor" and by each peer
    copy: float  # a copy with the traffic of the operands and the results

    @property
    def peer(self) -> str:
        return min(
            (name for name in self.seconds if name != "phasor"), key=self.seconds.__getitem__
        )

    @property
    def ratio(self) -> float:
        return self.seconds[self.peer] / self.seconds["phasor"]

    @property
    def key(self) -> tuple[str, ...]:
        return self.op, self.variant, self.dtype, self.size


def cases(side: int) -> Iterator[Case]:
    for module in (math_cases, array_cases, signal_cases, network_cases):
        for family in module.FAMILIES:
            yield from family(side)


def phasor_call(case: Case, dtype: str, arrays: list[Any], threads: int) -> Callable[[], Any]:
    scope, feeds, unused = phasor.Scope(), {}, iter(arrays)

    def place(operand: Any) -> Any:
        if not isinstance(operand, Array):
            return [place(item) for item in operand] if isinstance(operand, list) else operand
        array = next(unused)
        if operand.constant:
            return array
        fed = phasor.ops.Placeholder(scope, array.dtype, array.shape)
        feeds[fed] = array
        return operand.layout.in_graph(fed) if operand.layout else fed

    attributes = case.attributes | ({"dtype": dtype} if case.takes_dtype else {})
    build = case.build or getattr(phasor.ops, case.op)
    result = build(scope, *map(place, case.operands), **attributes)
    fetches = result.outputs()[: case.results]
    run = phasor.Session(scope, threads).run
    return functools.partial(run, feeds, fetches)


def as_arrays(results: Any) -> list[Any]:
    results = results if isinstance(results, tuple | list) else [results]
    return [np.asarray(x.resolve_conj() if torch.is_tensor(x) else x) for x in results]


def dense_copy(x: Any) -> Any:
    return x.clone(memory_format=torch.contiguous_format) if torch.is_tensor(x) else x.copy()


def copying(function: Peer) -> Peer:
    def call(*operands: Any) -> Any:
        results = function(*operands)
        return [*map(dense_copy, results)] if isinstance(results, tuple) else dense_copy(results)

    return call


def is_view(x: Any, arrays: list[Any]) -> bool:
    return not x.flags.c_contiguous or any(np.may_share_memory(x, array) for array in arrays)


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    if ours.shape != theirs.shape:
        return False
    is_whole = ours.dtype.kind in "biu"
    if is_whole and np.array_equal(ours, theirs.astype(ours.dtype, copy=False)):
        return True
    if not is_whole:
        tolerance = max(tolerance, TOLERANCES[ours.real.itemsize])
    # PyTorch, as NumPy's halves are slow.
    a, b = (torch.from_numpy(np.ascontiguousarray(x)) for x in (ours, theirs))
    if is_whole:
        a = a.double()
    b = b.to(a.dtype)
    if a.is_complex():
        a, b = torch.view_as_real(a), torch.view_as_real(b)
    return torch.equal(a, b) or bool((a - b).abs_().max() <= tolerance * b.abs().max())


def copy_seconds_per_byte(clock: Callable[[], float]) -> float:
    source, target = np.ones((2, 4 << 20), np.uint8)
    times = least_times({"copy": lambda: np.copyto(target, source)}, clock)
    return times["copy"] / (2 * int(source.nbytes))


def measure(case: Case, dtype: str, threads: int) -> tuple[dict[str, float], int] | Untimed:
    """The seconds that each side takes, and the bytes of the operands and results."""
    specs = list(case.arrays())
    arrays = [spec.make(dtype, seed) for seed, spec in enumerate(specs)]
    try:
        calls = {"phasor": phasor_call(case, dtype, arrays, threads)}
    except phasor.Error:
        return Untimed.NO_SUCH_TYPE
    clock = clock_for(threads)
    start = clock()
    ours = calls["phasor"]()
    first = {"phasor": clock() - start}
    is_right = False
    for name, function, wrap in [
        ("numpy", case.numpy, np.asarray),
        ("torch", case.torch, torch.from_numpy),
    ]:
        if function is None:
            continue
        operands = [
            spec.layout.in_peer(wrap(x)) if spec.layout else wrap(x)
            for spec, x in zip(specs, arrays, strict=True)
        ]
        start = clock()
        try:
            results = function(*operands)
            first[name] = clock() - start
            theirs = as_arrays(results)
        except (TypeError, RuntimeError):
            first.pop(name, None)
            continue  # it takes no such type
        # Phasor's results are new dense arrays, so a peer that gives views must copy them.
        if any(is_view(x, arrays) for x in theirs):
            function, first[name] = copying(function), math.inf
        calls[name] = functools.partial(function, *operands)
        pairs = zip(case.essence(ours), case.essence(theirs), strict=True)
        is_right = is_right or all(agree(a, b, case.tolerance) for a, b in pairs)
    if len(calls) == 1:
        return Untimed.NO_SUCH_TYPE
    if not is_right:
        return Untimed.WRONG
    return least_times(calls, clock, first), sum(x.nbytes for x in [*arrays, *ours])


def report(timings: list[Timing], below: float) -> None:
    for size in SIDES:
        group = sorted((t for t in timings if t.size == size), key=lambda t: t.ratio)
        if not group:
            continue
        print(f"\n{size + ' inputs':<68}  ratio    Phasor      peer          copy")
        for t in group[: SMALL_LISTED if size == "small" else None]:
            if t.ratio < below:
                ours, theirs, copy = 1e6 * np.array(
                    [t.seconds["phasor"], t.seconds[t.peer], t.copy]
                )
                figures = f"{t.ratio:7.2f}{ours:10.1f}{theirs:10.1f} {t.peer:<5}{copy:8.1f}"
                print(f"{t.op:<20}{t.variant:<37}{t.dtype:<11}{figures}")
        mean = statistics.geometric_mean(t.ratio for t in group)
        slower = sum(t.ratio < 1 for t in group)
        print(f"{len(group)} cases, with a geometric mean of {mean:.2f}x; {slower} are under 1x")


def chosen(options: argparse.Namespace) -> Iterator[tuple[Case, str, list[str]]]:
    """Each case with its size, and those of its types that the options ask for."""
    again = None
    if options.again:
        earlier = [Timing(**entry) for entry in json.loads(options.again.read_text())]
        again = {t.key for t in earlier if t.ratio < options.below}
    for size in options.sizes:
        for case in cases(SIDES[size]):
            if options.ops and case.op not in options.ops:
                continue
            types = [dtype for dtype in case.types if dtype in (options.types or case.types)]
            if again is not None:
                types = [dtype for dtype in types if (case.op, case.variant, dtype, size) in again]
            yield case, size, types


def main() -> int:
    options = parse_arguments()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    # The package's functions are written from the op table, but for those that take subgraphs.
    table = {
        name
        for name, item in vars(phasor.ops).items()
        if name[0].isupper() and inspect.isfunction(item)
    }
    table |= {"If", "Loop", "Scan"}
    if unknown := set(options.ops) - table - {"interfaces"}:
        sys.exit(f"no such op: {', '.join(sorted(unknown))}")
    is_whole_run = not (options.ops or options.again or options.types)

    np.ones(HEAP_BYTES, np.uint8)  # touched now, and free from here on
    per_byte = copy_seconds_per_byte(clock_for(1))
    runs: dict[tuple[str, ...], list[Timing]] = {}
    faults = []

    def is_due(key: tuple[str, ...], turn: int) -> bool:
        return turn == 0 or (
            key in runs and key[-1] == "large" and runs[key][0].ratio < CLOSE_RATIO
        )

    for turn in range(3):
        for case, size, types in chosen(options):
            due = [dtype for dtype in types if is_due((case.op, case.variant, dtype, size), turn)]
            with scipy.fft.set_workers(options.threads):
                outcomes = {dtype: measure(case, dtype, options.threads) for dtype in due}
            for dtype, outcome in outcomes.items():
                if outcome is Untimed.WRONG:
                    faults.append(f"WRONG ANSWER: {case.op}, {case.variant}, {dtype}, {size}")
                elif not isinstance(outcome, Untimed):
                    seconds, traffic = outcome
                    timing = Timing(case.op, case.variant, dtype, size, seconds, traffic * per_byte)
                    runs.setdefault(timing.key, []).append(timing)
            has_no_type = all(outcome is Untimed.NO_SUCH_TYPE for outcome in outcomes.values())
            if is_whole_run and turn == 0 and has_no_type:
                faults.append(f"RUNS IN NO TYPE: {case.op}, {case.variant}, {size}")
    timings = [sorted(some, key=lambda t: t.ratio)[len(some) // 2] for some in runs.values()]
    report(timings, options.below)
    if options.json:
        options.json.write_text(json.dumps([dataclasses.asdict(t) for t in timings], indent=1))

    if is_whole_run:
        print()
        for reason, names in UNTIMED.items():
            print(f"Not timed, as each {reason}: {names}")
        excused = " ".join(UNTIMED.values()).split()
        faults += [f"NO CASE: {op}" for op in sorted(table - {t.op for t in timings} - {*excused})]
    if is_whole_run or "interfaces" in options.ops:
        interfaces.report(options.built, options.threads, agree)
    print(*faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
