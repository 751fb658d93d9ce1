"""Times the workloads of workloads.cc beside NumPy, PyTorch, XLA, FFTW and MKL."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from report import (
    ROOT,
    Column,
    Row,
    Table,
    Target,
    format_ratio,
    format_time,
    note,
    output_of,
    print_verdicts,
    set_up,
)

PROGRAM = ROOT / "bazel-bin/tools/bench/workloads_bench"
PEERS = ["numpy", "mkl", "fftw", "xla", "torch", "inductor"]
TARGETS = {"fused": Target(3.0, 1.1), "fft": Target(2.0, 1.1), "spectral": Target(3.5, 2.0)}
# The peers' times include a Python call of up to 10 us, which would flatter Phasor here.
IN_NO_MEAN = {"gate_1k"}
# The figure that each of the program's metrics gives.
FIGURES = {"prepared": "median_us", "run": "run_us", "plan": "plan_us", "copy": "copy_us"}


def time_column(metric: str) -> Column:
    return Column(metric, 10, lambda row: format_time(row.phasor.get(FIGURES[metric])))


def fastest_time(row: Row) -> str:
    peer = row.fastest_peer()
    return f"{peer}{format_time(row.peers[peer]['median_us']):>10}" if peer else ""


def share_of_peak(row: Row) -> str:
    if "peak_gflops" not in row.phasor:
        return ""
    rate, peak = row.phasor["prepared_gflops"], row.phasor["peak_gflops"]
    return f"   {rate:.0f} GFLOP/s, {rate / peak:.0%} of the FMA peak ({peak:.0f})"


PEER_COLUMNS = [
    Column("fastest peer", 20, fastest_time),
    Column("ratio", 8, lambda row: format_ratio(row.ratio())),
    Column("of run", 8, lambda row: format_ratio(row.ratio(figure="run_us"))),
]


def all_rows() -> list[Row]:
    """Benchmarks are named GROUP/NAME/METRIC."""
    listing, _ = output_of(PROGRAM, "--benchmark_list_tests")
    known = dict.fromkeys(tuple(line.split("/")[:2]) for line in listing.split())
    return [Row(group, name) for group, name in known]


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
            if metric in FIGURES:
                row.phasor[FIGURES[metric]] = result["real_time"]
            if "flops" in result:
                row.phasor[f"{metric}_gflops"] = result["flops"] / 1e9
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
        command = [str(self.python), str(ROOT / "tools/bench/write_answers.py"), directory]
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
            by_name[result["workload"]].peers[peer] = {"median_us": result["median_us"]}
        return succeeded


def find_peers(cache: Path) -> Peers | None:
    shared = os.environ.get("PHASOR_SHARED_DIR")
    if not shared or not Path(shared, "bench/peers.py").exists():
        note("timing Phasor alone: the peers need bench/peers.py in ../shared or PHASOR_SHARED_DIR")
        return None
    set_up("install_environment", "peers")
    return Peers(cache / "peers", Path(shared, "bench"))


def run(rows: list[Row], args: argparse.Namespace) -> list[str]:
    """Fills in the rows and prints them. Gives the peers that failed."""
    compared = [row for row in rows if row.group in TARGETS]
    peers = find_peers(args.cache) if compared and not args.no_peers else None
    with tempfile.TemporaryDirectory() as answers:
        if peers:
            peers.write_answers(compared, answers)
        note("timing Phasor")
        for row in rows:
            time_phasor(row, args.threads, answers if peers and row in compared else None)
    failed_peers = []
    if peers:
        for peer in PEERS:
            note(f"timing {peer}")
            if not peers.time(peer, compared, args.threads):
                failed_peers.append(peer)

    columns = [*map(time_column, FIGURES), *(PEER_COLUMNS if peers else [])]
    table = Table([*columns, Column("", 0, share_of_peak)], [row.name for row in rows])
    for row in rows:
        table.print_row(row)
    print_verdicts([row for row in rows if row.name not in IN_NO_MEAN], TARGETS)
    return failed_peers
