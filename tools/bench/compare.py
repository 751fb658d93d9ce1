"""Times Phasor's workloads beside the peers, and prints the ratios against the targets.

Run it as `./dev bench`. Times are medians in microseconds. `prepared` is a Callable's run into the
caller's buffers, `run` is Session::Run, `plan` is Prepare on a new session, and `copy` is what one
thread needs to move as many bytes as the workload reads and writes. A ratio is the fastest peer's
time over Phasor's.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parents[1] / "bazel-bin/tools/bench/workloads_bench"
PEERS = ["numpy", "mkl", "fftw", "xla", "torch", "inductor"]
METRICS = ["prepared", "run", "plan", "copy"]
# By group: the geometric mean of the ratios, and the worst one.
TARGETS = {"fused": (3.0, 1.1), "fft": (2.0, 1.1), "spectral": (3.5, 2.0)}
# The peers' times include a Python call of up to 10 us, which would flatter Phasor here.
IN_NO_MEAN = {"gate_1k"}


@dataclass
class Row:
    group: str
    name: str
    times_us: dict[str, float] = field(default_factory=dict)
    gflops: dict[str, float] = field(default_factory=dict)
    peers_us: dict[str, float] = field(default_factory=dict)
    error: str = ""

    def ratio(self, metric: str) -> float:
        return min(self.peers_us.values()) / self.times_us[metric]


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def output_of(*command: str | Path, env: dict[str, str] | None = None) -> tuple[str, bool]:
    """What the command printed, and whether it succeeded."""
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True, env=env)
    return result.stdout, result.returncode == 0


def choose_rows(wanted: list[str]) -> list[Row]:
    """Benchmarks are named GROUP/NAME/METRIC."""
    listing, _ = output_of(PROGRAM, "--benchmark_list_tests")
    known = dict.fromkeys(tuple(line.split("/")[:2]) for line in listing.split())
    words = dict.fromkeys(word for pair in known for word in pair)
    for word in wanted:
        if word not in words:
            note(f"no workload or group is named {word!r}; there are: {' '.join(words)}")
            sys.exit(2)
    return [Row(group, name) for group, name in known if not wanted or {group, name} & set(wanted)]


def time_phasor(row: Row, threads: int, answers: str | None) -> None:
    """Each workload has a process of its own, so that a crash costs one row."""
    flags = [f"--benchmark_filter=^{row.group}/{re.escape(row.name)}/", f"--threads={threads}"]
    flags += [f"--answers={answers}"] if answers else []
    report, succeeded = output_of(PROGRAM, "--benchmark_format=json", *flags)
    try:
        results = json.loads(report)["benchmarks"]
    except json.JSONDecodeError:
        results = []
    for result in results:
        metric = result["name"].split("/")[2]
        if result.get("error_occurred"):
            row.error = result["error_message"]
        elif result.get("aggregate_name") == "median":
            row.times_us[metric] = result["real_time"]
            if "flops" in result:
                row.gflops[metric] = result["flops"] / 1e9
    if not succeeded and not row.error:
        row.error = "the benchmark crashed"


class Peers:
    """The peers' Python, and the public definitions of the workloads that it runs."""

    def __init__(self, prefix: Path, definitions: Path) -> None:
        self.prefix = prefix
        self.python = prefix / "bin/python"
        self.definitions = definitions
        # OpenBLAS overrides would hold a peer to an older instruction set.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        self.env |= {"PYTHONPATH": str(definitions), "PYTHONDONTWRITEBYTECODE": "1"}

    def write_answers(self, rows: list[Row], directory: str) -> None:
        command = [str(self.python), str(HERE / "write_answers.py"), directory]
        subprocess.run(command + [row.name for row in rows], check=True, env=self.env)

    def time(self, peer: str, rows: list[Row], threads: int) -> bool:
        by_name = {row.name: row for row in rows}
        # What Inductor compiles does not find conda-forge's SLEEF by itself.
        preload = {"LD_PRELOAD": str(self.prefix / "lib/libsleef.so")} if peer == "inductor" else {}
        script = self.definitions / "peers.py"
        report, succeeded = output_of(
            self.python, script, peer, f"--threads={threads}", *by_name, env=self.env | preload
        )
        for result in map(json.loads, report.splitlines()):
            by_name[result["workload"]].peers_us[peer] = result["median_us"]
        return succeeded


def format_time(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    return f"{microseconds:,.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def print_table(rows: list[Row]) -> None:
    heading = f"{'times in us':<20}" + "".join(f"{metric:>10}" for metric in METRICS)
    if any(row.peers_us for row in rows):
        heading += f"{'fastest peer':>20}{'ratio':>8}{'of run':>8}"
    print(heading)
    for row in rows:
        line = f"{row.name:<20}"
        if row.error:
            print(f"{line}FAILED: {row.error}")
            continue
        line += "".join(f"{format_time(row.times_us.get(metric)):>10}" for metric in METRICS)
        if row.peers_us:
            peer = min(row.peers_us, key=row.peers_us.__getitem__)
            line += f"{peer:>10}{format_time(row.peers_us[peer]):>10}"
            line += f"{row.ratio('prepared'):>7.2f}x{row.ratio('run'):>7.2f}x"
        if "peak" in row.gflops:
            rate, peak = row.gflops["prepared"], row.gflops["peak"]
            line += f"   {rate:.0f} GFLOP/s, {rate / peak:.0%} of the FMA peak ({peak:.0f})"
        print(line.rstrip())


def print_means(rows: list[Row]) -> None:
    for group, (mean_target, worst_target) in TARGETS.items():
        members = [row for row in rows if row.group == group and row.name not in IN_NO_MEAN]
        timed = [row for row in members if row.peers_us and not row.error]
        if not timed:
            continue
        mean = statistics.geometric_mean(row.ratio("prepared") for row in timed)
        run_mean = statistics.geometric_mean(row.ratio("run") for row in timed)
        worst = min(timed, key=lambda row: row.ratio("prepared"))
        worst_ratio = worst.ratio("prepared")
        print(
            f"\n{group}, over {len(timed)} workloads:\n"
            f"  geometric mean {mean:.2f}x, {'meets' if mean >= mean_target else 'MISSES'}"
            f" {mean_target:g}x (Session::Run: {run_mean:.2f}x)\n"
            f"  worst {worst_ratio:.2f}x, {'meets' if worst_ratio >= worst_target else 'MISSES'}"
            f" {worst_target:g}x ({worst.name})"
        )


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("only", nargs="*", metavar="NAME_OR_GROUP")
    parser.add_argument("--threads", type=int, default=1, choices=range(1, cores + 1), metavar="N")
    parser.add_argument("--no-peers", action="store_true", help="time Phasor alone")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every time to FILE")
    return parser.parse_intermixed_args()


def find_peers() -> Peers | None:
    """`./dev bench` installs the peers, and names their folder, where the definitions exist."""
    if "PHASOR_PEERS" not in os.environ:
        note("timing Phasor alone: the peers need bench/peers.py in ../shared or PHASOR_SHARED_DIR")
        return None
    return Peers(Path(os.environ["PHASOR_PEERS"]), Path(os.environ["PHASOR_SHARED_DIR"], "bench"))


def main() -> int:
    arguments = parse_arguments()
    # The same cores for everyone.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    rows = choose_rows(arguments.only)
    compared = [row for row in rows if row.group in TARGETS]
    peers = find_peers() if compared and not arguments.no_peers else None

    with tempfile.TemporaryDirectory() as answers:
        if peers:
            peers.write_answers(compared, answers)
        note("timing Phasor")
        for row in rows:
            time_phasor(row, arguments.threads, answers if peers and row in compared else None)
    failed_peers = []
    if peers:
        for peer in PEERS:
            note(f"timing {peer}")
            if not peers.time(peer, compared, arguments.threads):
                failed_peers.append(peer)

    print_table(rows)
    print_means(rows)
    if failed_peers:
        print(f"\nThe ratios are incomplete, as these peers failed: {', '.join(failed_peers)}")
    if arguments.json:
        report = {"threads": arguments.threads, "workloads": [asdict(row) for row in rows]}
        arguments.json.write_text(json.dumps(report, indent=1) + "\n")
    return 1 if failed_peers or any(row.error for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
