"""Draws docs/speed.png from the table of ratios in README.md. Run it as `./dev chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[2]
COLOURS = ["#1f5fa8", "#8dbbe8"]  # one for each column of ratios


def draw(table: str) -> Figure:
    """A row is the work, its peers, and then a ratio such as 2.4x for each column."""
    header, _, *rows = (
        [cell.strip(" *") for cell in line.strip("|").split("|")] for line in table.splitlines()
    )
    figure = Figure(figsize=(8, 0.52 * len(rows) + 0.9), layout="constrained")
    plot = figure.add_subplot()
    height = 0.76 / len(COLOURS)
    for column, (title, colour) in enumerate(zip(header[2:], COLOURS, strict=True)):
        cells = [row[2 + column] for row in rows]
        places = [row + (column - (len(COLOURS) - 1) / 2) * height for row in range(len(rows))]
        ratios = [float(cell.removesuffix("x")) for cell in cells]
        bars = plot.barh(places, ratios, height, color=colour, label=title)
        plot.bar_label(bars, cells, padding=3, fontsize="small")
    plot.axvline(1, color="black", linewidth=1, linestyle="--", label="the peers")
    plot.set_yticks(range(len(rows)), [row[0] for row in rows])
    plot.tick_params(left=False)
    plot.invert_yaxis()
    plot.margins(x=0.08, y=0.02)
    plot.set_xlabel("Phasor's speed over that of the table's peers")
    plot.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


def main() -> None:
    table = re.search(r"^\| Work \|.*\n(\|.*\n)+", (ROOT / "README.md").read_text(), re.MULTILINE)
    if table is None:
        raise SystemExit("chart: README.md has no table whose first column is 'Work'")
    # The picture keeps its table, so that a test can tell when it is out of date.
    draw(table[0]).savefig(ROOT / "docs/speed.png", dpi=100, metadata={"Description": table[0]})
    print("Wrote docs/speed.png.")


if __name__ == "__main__":
    main()
