"""Fetches or exports public models, and holds Phasor's results against ONNX Runtime's.

Each model lands in FOLDER/NAME/model.onnx, with the feeds of case N in inputs_N/.
"""

import argparse
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from phasor_command import run_phasor
from zoo import MODELS, Feeds, Model

TOLERANCE = 1e-4  # of the largest output


def fetch(model: Model, folder: Path) -> None:
    for number, feeds in enumerate(model.cases):
        inputs = folder / f"inputs_{number}"
        inputs.mkdir(parents=True, exist_ok=True)
        for name, value in feeds.items():
            np.save(inputs / f"{name}.npy", value)
    if not (folder / "model.onnx").exists():
        partial = folder / "model.partial"
        with warnings.catch_warnings(action="ignore"):
            model.write(partial, model.cases[0])
        partial.rename(folder / "model.onnx")


def run_peer(model: Any, feeds: Feeds, extra_fetches: list[str]) -> Feeds:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Messages that are written one after another merge.
    extra = onnx.ModelProto(graph={"output": [{"name": name} for name in extra_fetches]})
    serialized = model.SerializeToString() + extra.SerializeToString()
    session = onnxruntime.InferenceSession(serialized, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


def difference(actual: Feeds, expected: Feeds) -> float:
    """The largest error over the largest output. NaN if the shapes differ."""
    errors = [
        np.abs(actual[name] - value).max() / np.abs(value).max()
        if actual[name].shape == value.shape
        else np.nan
        for name, value in expected.items()
    ]
    return float(np.max(errors))


def compare(phasor: Path, path: Path, model: Any, feeds: Feeds, seams: list[Any]) -> float:
    fed = [name for node in seams for name in node.output]
    expected = run_peer(model, feeds, sorted({node.input[0] for node in seams}) + fed)
    feeds = feeds | {name: expected.pop(name) for name in fed}
    try:
        actual = run_phasor(phasor, path, feeds, list(expected))
    except subprocess.CalledProcessError as error:
        print(error.stderr, end="", file=sys.stderr)
        return float("nan")
    return difference(dict(zip(expected, actual, strict=True)), expected)


def check(phasor: Path, path: Path, recipe: Model) -> Iterator[bool]:
    model = onnx.load(path)
    seams = list(filter(recipe.is_seam, model.graph.node)) if recipe.is_seam else []
    for feeds in recipe.cases:
        error = compare(phasor, path, model, feeds, [])
        line = f"{path.parent.name:22} {next(iter(feeds.values())).shape!s:18} {error:8.1e}"
        if seams and not np.isnan(error):
            error = compare(phasor, path, model, feeds, seams)
            line += f" as a whole, and in parts {error:.1e}"
        print(line, "ok" if error <= TOLERANCE else "FAILED", flush=True)
        yield error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev check-onnx", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--fetch-only", action="store_true", help="check nothing")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--phasor", type=Path, required=True, help="the phasor command")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")

    verdicts: list[bool] = []
    for name in args.names or MODELS:
        folder = args.folder / name
        fetch(MODELS[name], folder)
        if not args.fetch_only:
            verdicts += check(args.phasor, folder / "model.onnx", MODELS[name])
    print(f"{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
