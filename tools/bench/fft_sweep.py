"""Times forward FFTs of many sizes on Phasor, FFTW, MKL and KissFFT, and draws their speeds.

Run it as `./dev fft-sweep`, which takes about three minutes. All four are called from C++, out of
place, on the same buffers, and each answer is checked. Phasor's time is that of a Callable. FFTW
plans with FFTW_MEASURE. KissFFT has one thread and one axis, and is left out where a large prime
makes it quadratic. A ratio is the fastest peer's median time over Phasor's.
"""

import argparse
import math
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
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

    def lines(self, size: int) -> int:
        return max(1, BATCH_VALUES // size) if self.batched else 1

    def case(self, size: int) -> str:
        return f"{self.dtype}:{self.lines(size)}:{'x'.join([str(size)] * self.axes)}"

    def gflops(self, size: int, microseconds: float) -> float:
        """By the usual count: 5 n log2 n for a complex transform, and half for a real one."""
        points = size**self.axes
        factor = 5 if self.dtype.startswith("complex") else 2.5
        return float(factor * self.lines(size) * points * math.log2(points) / microseconds / 1e3)


def powers(first: int, last: int, step: int = 1) -> list[int]:
    return [2**exponent for exponent in range(first, last + 1, step)]


SMOOTH = [12, 60, 100, 360, 1000, 2187, 6000, 44100, 10**6]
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
    Panel("2 axes, complex64", "complex64", [16, 64, 128, 320, 512, 1000, 2048], axes=2),
    Panel("2 axes, float32", "float32", [16, 64, 128, 320, 512, 1000, 2048], axes=2),
    Panel("3 axes, complex64", "complex64", [8, 16, 32, 64, 100, 128], axes=3),
]


def measure(panel: Panel, threads: int) -> Times:
    """Each engine has a process of its own, so that no two thread pools compete."""
    fftw = (
        "libfftw3f_threads.so" if panel.dtype in ("float32", "complex64") else "libfftw3_threads.so"
    )
    engines = {
        "Phasor": "phasor",
        "FFTW": str(LIBRARIES / fftw),
        "MKL": str(LIBRARIES / "libmkl_rt.so"),
        "KissFFT": "kissfft",
    }
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    times = {}
    for name, engine in engines.items():
        largest = LARGEST_KISSFFT_PRIME if panel.prime and name == "KissFFT" else math.inf
        cases = [panel.case(size) for size in panel.sizes if size <= largest]
        command = [str(PROGRAM), engine, str(threads), *cases]
        output = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, env=environment
        ).stdout
        times[name] = {case: float(time) for case, time in map(str.split, output.splitlines())}
    return times


def report(times: Times) -> dict[str, float]:
    """Prints a row for each case, and gives the ratios."""
    ratios = {}
    for case, ours in times["Phasor"].items():
        row = [engine.get(case, math.inf) for engine in times.values()]
        ratios[case] = min(row[1:]) / ours
        cells = "".join(f"{time:12.3f}" if time < math.inf else f"{'-':>12}" for time in row)
        print(f"{case:28}{cells}{ratios[case]:8.2f}", flush=True)
    return ratios


def draw(results: list[tuple[Panel, Times]], threads: int, path: Path) -> None:
    columns = 3
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(12, 2.7 * rows + 0.5), layout="constrained")
    figure.suptitle(f"Forward FFTs on {threads} thread{'s' * (threads > 1)}; higher is faster")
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fft-sweep", description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--plot", type=Path, default=ROOT / "docs/fft_sweep.png")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if not 1 <= arguments.threads <= len(cores):
        parser.error(f"--threads must be from 1 to {len(cores)}")
    os.sched_setaffinity(0, cores[: arguments.threads])

    print(f"{'microseconds':28}{''.join(f'{name:>12}' for name in COLOURS)}{'ratio':>8}")
    results = []
    ratios: dict[str, float] = {}
    for panel in PANELS:
        results.append((panel, measure(panel, arguments.threads)))
        ratios |= report(results[-1][1])
    draw(results, arguments.threads, arguments.plot)
    slow = [case for case, ratio in ratios.items() if ratio < TARGET]
    print(
        f"geometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios.values()):.2f}"
    )
    print(f"under {TARGET}: {', '.join(slow) or 'none'}")
    print(f"wrote {arguments.plot}")


if __name__ == "__main__":
    main()
