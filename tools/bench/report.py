"""The rows, tables and targets that the workloads and the models of `./dev bench` share."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Figures = dict[str, float]


@dataclass
class Row:
    """Every engine that ran has a `median_us`, which for Phasor is that of a prepared run."""

    group: str
    name: str
    phasor: Figures = field(default_factory=dict)
    peers: dict[str, Figures] = field(default_factory=dict)
    error: str = ""

    def fastest_peer(self) -> str:
        return min(self.peers, key=lambda peer: self.peers[peer]["median_us"], default="")

    def ratio(self, peer: str = "", figure: str = "median_us") -> float | None:
        """A peer's time, by default the fastest one's, over one of Phasor's."""
        theirs = self.peers.get(peer or self.fastest_peer())
        return theirs["median_us"] / self.phasor[figure] if theirs and not self.error else None


@dataclass(frozen=True)
class Column:
    heading: str
    width: int
    cell: Callable[[Row], str]


@dataclass(frozen=True)
class Target:
    """For the ratios of a group: their geometric mean, and the worst one."""

    mean: float
    worst: float
    peer: str = ""  # by default the fastest


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def output_of(*command: str | Path, env: dict[str, str] | None = None) -> tuple[str, bool]:
    """What the command printed, and whether it succeeded."""
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True, env=env)
    return result.stdout, result.returncode == 0


def set_up(*command: str) -> None:
    """Calls a function of setup.sh, so that only what is to be timed gets installed."""
    script = 'set -euo pipefail; source "$0"; "$@"'
    if not output_of("bash", "-c", script, ROOT / "tools/env/setup.sh", *command)[1]:
        sys.exit(1)


def format_time(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    return f"{microseconds:,.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


class Table:
    """Prints its heading at once, and then each row as it comes."""

    def __init__(self, columns: Sequence[Column], names: Sequence[str]) -> None:
        corner = "times in us"
        self.columns = columns
        self.name_width = max(map(len, [corner, *names]))
        self.print_line(corner, [column.heading for column in columns])

    def print_line(self, name: str, cells: list[str]) -> None:
        line = "".join(cell.rjust(c.width) for cell, c in zip(cells, self.columns, strict=True))
        print(f"{name:<{self.name_width}}{line}".rstrip(), flush=True)

    def print_row(self, row: Row) -> None:
        if row.error:
            print(f"{row.name:<{self.name_width}}  FAILED: {row.error}", flush=True)
        else:
            self.print_line(row.name, [column.cell(row) for column in self.columns])


def print_verdicts(rows: list[Row], targets: dict[str, Target]) -> None:
    def verdict(value: float, wanted: float) -> str:
        return f"{value:.2f}x, {'meets' if value >= wanted else 'MISSES'} {wanted:g}x"

    for group, target in targets.items():
        members = [row for row in rows if row.group == group]
        ratios = {row.name: ratio for row in members if (ratio := row.ratio(target.peer))}
        if not ratios:
            continue
        worst = min(ratios, key=ratios.__getitem__)
        print(
            f"\n{group}, over {len(ratios)}, against {target.peer or 'the fastest peer'}:\n"
            f"  geometric mean {verdict(statistics.geometric_mean(ratios.values()), target.mean)}\n"
            f"  worst {verdict(ratios[worst], target.worst)} ({worst})"
        )
