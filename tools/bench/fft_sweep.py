"""Times FFTs of many sizes on Phasor, FFTW, MKL and KissFFT, and draws their speeds.

Run it as `./dev fft-sweep`, which takes about five minutes. All four are called from C++, out of
place, on the same buffers, and each answer is checked. Phasor's time is that of a Callable. FFTW
plans with FFTW_MEASURE. KissFFT has one thread and one axis, and is left out where a large prime
makes it quadratic. A ratio is the fastest peer's median time over Phasor's.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "bazel-bin/tools/bench/fft_sweep"
LIBRARIES = Path(sys.prefix) / "lib"
COLOURS = {"Phasor": "#d55e00", "FFTW": "#0072b2", "MKL": "#009e73", "KissFFT": "#999999"}
# A batch has about this many values, so its input and output fit a last-level cache.
BATCH_VALUES = 2**17
LARGEST_KISSFFT_PRIME = 1009
TARGET = 0.8

Times = dict[str, dict[str, float]]  # microseconds by engine and case


@dataclass(frozen=True)
class Panel:
    title: str
    dtype: str
    sizes: list[int]
    axes: int = 1
    batched: bool = False
    prime: bool = False
    inverse: bool = False

    def lines(self, size: int) -> int:
        return max(1, BATCH_VALUES // size) if self.batched else 1

    def case(self, size: int) -> str:
        sizes = "x".join([str(size)] * self.axes)
        return f"{'inverse-' * self.inverse}{self.dtype}:{self.lines(size)}:{sizes}"

    def gflops(self, size: int, microseconds: float) -> float:
        """By the usual count: 5 n log2 n for a complex transform, and half for a real one."""
        points = size**self.axes
        factor = 5 if self.dtype.startswith("complex") else 2.5
        return float(factor * self.lines(size) * points * math.log2(points) / microseconds / 1e3)


def powers(first: int, last: int, step: int = 1) -> list[int]:
    return [2**exponent for exponent in range(first, last + 1, step)]


SMOOTH = [12, 60, 100, 360, 1000, 2187, 6000, 44100, 10**6]
ODD = [15, 63, 127, 441, 1009, 3375, 11025, 59049, 5**9]
PRIMES = [11, 31, 127, 257, 1009, 4099, 10007, 65537, 1000003]
PANELS = [
    Panel("one line, complex64", "complex64", powers(3, 11) + powers(12, 22, 2)),
    Panel("one line, float32", "float32", powers(4, 22, 2)),
    Panel("one line, complex128", "complex128", powers(4, 22, 2)),
    Panel("batch, complex64", "complex64", powers(3, 14), batched=True),
    Panel("batch, float32", "float32", powers(4, 14, 2), batched=True),
    Panel("batch, complex128", "complex128", powers(4, 14, 2), batched=True),
    Panel("batch, smooth lengths, complex64", "complex64", SMOOTH, batched=True),
    Panel("batch, smooth lengths, float64", "float64", SMOOTH, batched=True),
    Panel("batch, prime lengths, complex64", "complex64", PRIMES, batched=True, prime=True),
    Panel("batch, odd lengths, float32", "float32", ODD, batched=True),
    Panel("inverse, batch, odd lengths, float32", "float32", ODD, batched=True, inverse=True),
    Panel("inverse, batch, float32", "float32", powers(4, 22, 2), batched=True, inverse=True),
    Panel("2 axes, complex64", "complex64", [16, 64, 128, 320, 512, 1000, 2048], axes=2),
    Panel("2 axes, float32", "float32", [16, 64, 128, 320, 512, 1000, 2048], axes=2),
    Panel("3 axes, complex64", "complex64", [8, 16, 32, 64, 100, 128], axes=3),
]


def time_cases(engine: str, threads: int, cases: list[str]) -> dict[str, float]:
    """Each engine has a process of its own, so that no two thread pools compete."""
    if not cases:
        return {}
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    command = [str(PROGRAM), engine, str(threads), *cases]
    output = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout
    return {case: float(time) for case, time in map(str.split, output.splitlines())}


def measure(panel: Panel, threads: int, avx2: bool) -> Times:
    """Threads can slow a peer down, so with several it has the better of that and one."""
    # FFTW's own threads sleep between calls, and gain nothing on a short job.
    fftw = "libfftw3f_omp.so" if panel.dtype in ("float32", "complex64") else "libfftw3_omp.so"
    engines = {
        "Phasor": "phasor-avx2" if avx2 else "phasor",
        "FFTW": str(LIBRARIES / fftw),
        "MKL": str(LIBRARIES / "libmkl_rt.so"),
        "KissFFT": "kissfft",
    }
    times = {}
    for name, engine in engines.items():
        largest = LARGEST_KISSFFT_PRIME if panel.prime and name == "KissFFT" else math.inf
        cases = [panel.case(size) for size in panel.sizes if size <= largest]
        times[name] = time_cases(engine, threads, cases)
        if threads > 1 and name in ("FFTW", "MKL"):
            alone = time_cases(engine, 1, cases)
            times[name] = {case: min(time, alone[case]) for case, time in times[name].items()}
    return times


def report(times: Times) -> dict[str, float]:
    """Prints a row for each case, and gives the ratios."""
    ratios = {}
    for case, ours in times["Phasor"].items():
        row = [engine.get(case, math.inf) for engine in times.values()]
        ratios[case] = min(row[1:]) / ours
        cells = "".join(f"{time:12.3f}" if time < math.inf else f"{'-':>12}" for time in row)
        print(f"{case:32}{cells}{ratios[case]:8.2f}", flush=True)
    return ratios


def draw(results: list[tuple[Panel, Times]], threads: int, path: Path) -> None:
    columns = 3
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(12, 2.7 * rows + 0.5), layout="constrained")
    figure.suptitle(f"FFTs on {threads} thread{'s' * (threads > 1)}; higher is faster")
    for place, (panel, times) in enumerate(results):
        plot = figure.add_subplot(rows, columns, place + 1)
        for name, colour in COLOURS.items():
            sizes = [size for size in panel.sizes if panel.case(size) in times[name]]
            speeds = [panel.gflops(size, times[name][panel.case(size)]) for size in sizes]
            plot.plot(sizes, speeds, "o-", color=colour, label=name, markersize=3)
        plot.set_xscale("log", base=2)
        plot.set_ylim(bottom=0)
        plot.set_title(panel.title, fontsize="medium")
        plot.grid(alpha=0.25)
        if place % columns == 0:
            plot.set_ylabel("GFLOP/s, nominal")
        if place >= len(results) - columns:
            plot.set_xlabel("length of each axis")
        if place == 0:
            plot.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def selected(pattern: re.Pattern[str]) -> list[Panel]:
    panels = [
        replace(panel, sizes=[size for size in panel.sizes if pattern.search(panel.case(size))])
        for panel in PANELS
    ]
    return [panel for panel in panels if panel.sizes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fft-sweep", description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", type=re.compile, metavar="REGEX", help="the cases to time")
    parser.add_argument("--avx2", action="store_true", help="keep Phasor alone from AVX-512")
    parser.add_argument("--plot", type=Path, help="default: the manual's, for the plain sweep")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if not 1 <= arguments.threads <= len(cores):
        parser.error(f"--threads must be from 1 to {len(cores)}")
    os.sched_setaffinity(0, cores[: arguments.threads])
    panels = PANELS if arguments.only is None else selected(arguments.only)
    if not panels:
        parser.error("--only matches no case; they read as complex64:1:256x256")
    is_plain = arguments.threads == 1 and arguments.only is None and not arguments.avx2
    plot = arguments.plot or (ROOT / "docs/fft_sweep.png" if is_plain else None)

    print(f"{'microseconds':32}{''.join(f'{name:>12}' for name in COLOURS)}{'ratio':>8}")
    results = []
    ratios: dict[str, float] = {}
    for panel in panels:
        results.append((panel, measure(panel, arguments.threads, arguments.avx2)))
        ratios |= report(results[-1][1])
    slow = [case for case, ratio in ratios.items() if ratio < TARGET]
    print(
        f"geometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios.values()):.2f}"
    )
    print(f"under {TARGET}: {', '.join(slow) or 'none'}")
    (floor,) = time_cases("empty", arguments.threads, ["complex64:1:8"]).values()
    print(f"a run of Phasor with no step: {floor:.3f}")
    if plot is not None:
        draw(results, arguments.threads, plot)
        print(f"wrote {plot}")


if __name__ == "__main__":
    main()
